"""Costs on points, continuous columns and an offset, from the flags to each command and the estimator."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

import lcpa
from lcpa import Scorecard

FIT = "fit raw.csv --target died --features age pain smoker --binarize --max-size 3 -o m.json"


@pytest.fixture
def table(patients):
    table = patients.assign(prior=2.0 * (patients.pain == "sharp") + np.sin(np.arange(len(patients))))
    table.to_csv("raw.csv", index=False)
    return table


def test_the_flags_give_the_costs_and_limits(run, table):
    assert run(FIT, "--allowed-points", 6, 10, "--max-points", 17).status == 0
    sizes = np.abs(list(Scorecard.load("m.json").points.values()))
    assert len(sizes) == 2 and set(sizes) <= {6, 10} and sizes.sum() <= 17
    Path("c.toml").write_text("[point_penalty]\nage = { lasso = 0.004 }\n[[max_points]]\nn = 6\n")
    assert (
        run(FIT, "--ridge", 0.001, "--l0-penalty", 0, "--constraints", "c.toml", "--report", "r.html").status
        == 0
    )
    assert "5 (cost 0.02) for each of: the features of age." in Path("r.html").read_text()
    card = Scorecard.load("m.json")
    costs = [0.004 * abs(p) if name.startswith("age") else 0.001 * p * p for name, p in card.points.items()]
    assert card.size == 3 and card.penalty == pytest.approx(sum(costs))
    assert "magnitudes" in run(FIT, "--allowed-points", 0).err


@pytest.mark.parametrize("scale", ["free", "1"])
def test_a_continuous_column_in_a_binarised_table(run, table, scale):
    flags = f"--continuous age --ridge 1e-4 --scale {scale} --cv 2 --pool-size 2 --report r.html"
    done = run(f"{FIT} {flags}")
    card = Scorecard.load("m.json")
    assert done.status == 0 and "x value" in done.out and 0.02 < card.scale * card.points["age"] < 0.06
    assert card.log_loss == pytest.approx(log_loss(table.died == "yes", card.predict_proba(table)))
    assert "any real number" in Path("r.html").read_text()
    assert run("inspect raw.csv --continuous age --json").json["columns"][1]["features"] == ["age"]
    assert run("edit m.json --points age=0.25 -o e.json").status == 0
    assert Scorecard.load("e.json").points["age"] == 0.25


@pytest.mark.parametrize("scale", ["free", "1"])
def test_an_offset_reaches_every_command(run, table, scale):
    found = run(f"{FIT} --offset prior --scale {scale} --cv 2 --bootstrap 2 --report r.html --json").json
    card = Scorecard.load("m.json")
    risks = expit(card.scale * (card.scores(table) + card.intercept) + table.prior)
    loss = log_loss(table.died == "yes", risks)
    assert card.offset_name == "prior" and card.log_loss == pytest.approx(loss)
    assert found["training"]["log_loss"] == pytest.approx(loss)
    assert found["training"]["no_model_log_loss"] == pytest.approx(found["fitted_to"]["no_model_log_loss"])
    offset_alone = roc_auc_score(table.died, table.prior)
    assert found["cv"]["no_model"]["auc"] == pytest.approx(offset_alone, abs=0.02) and offset_alone > 0.55
    assert found["cv"]["log_loss"] == pytest.approx(loss, rel=0.1)
    assert found["bootstrap"]["apparent"]["log_loss"] == pytest.approx(loss)
    assert run("evaluate m.json raw.csv --json").json["log_loss"] == pytest.approx(loss)
    assert run("recalibrate m.json raw.csv -o new.json").status == 0
    assert run("compare new.json m.json raw.csv --json").json["difference"]["log_loss"] <= 0

    table.assign(other=table.pop("prior").mask(table.index == 1)).to_csv("new.csv", index=False)
    for command in ("predict", "evaluate", "recalibrate"):
        assert "--offset" in run(f"{command} m.json new.csv").err
    done = run("predict m.json new.csv --offset other")
    written = pd.read_csv(io.StringIO(done.out))
    assert done.status == 1 and "offset" in written.note[1]
    np.testing.assert_allclose(written.risk, risks.mask(table.index == 1))


def test_the_estimator_takes_the_offset_of_its_event(table):
    X, y = table[["age", "smoker"]], table.died.replace({"yes": "died", "no": "lived"})
    model = lcpa.RiskScoreClassifier(positive="died", binarize=True, max_size=2).fit(X, y, offset=table.prior)
    risks = model.scorecard_.predict_proba(X, offset=table.prior)[:, 1]
    assert model.predict_proba(X, offset=table.prior)[:, 0] == pytest.approx(risks)
    assert model.score(X, y, offset=table.prior) == np.mean((risks > 0.5) == (y == "died"))
    for method in (model.predict, model.predict_proba, model.predict_log_proba, model.predict_risks):
        with pytest.raises(ValueError, match="no risks without one"):
            method(X)
