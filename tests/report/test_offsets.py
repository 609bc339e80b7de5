"""With an offset, every figure is that of the whole risk, and none can be had without it."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

import lcpa
from lcpa import Scorecard

RNG = np.random.default_rng(0)
X, OFFSET = RNG.integers(0, 2, (500, 2)), RNG.normal(0, 1.5, 500)
CARD = Scorecard([2, -1], -1, 0.5, has_offset=True)
RISKS = expit(0.5 * (X @ [2, -1] - 1) + OFFSET)
Y = RNG.random(500) < RISKS


def logistic(*columns):
    design = np.column_stack([np.ones(len(Y)), *columns])
    return sm.GLM(Y, design, sm.families.Binomial(), offset=OFFSET).fit(tol=1e-12)


def test_the_figures_are_those_of_the_whole_risk():
    found = lcpa.evaluate(CARD, X, Y, offset=OFFSET, by=X[:, 0], risk_groups={"low": 0, "high": 0.5})
    assert found.auc.value == pytest.approx(roc_auc_score(Y, RISKS))
    assert found.log_loss.value == pytest.approx(log_loss(Y, RISKS))
    assert found.groups["1"].predicted == pytest.approx(RISKS[X[:, 0] == 1].mean())
    assert found.risk_groups["high"].predicted == pytest.approx(RISKS[RISKS >= 0.5].mean())
    assert found.no_model_log_loss == pytest.approx(-logistic().llf / len(Y))
    assert found.no_model("auc") == pytest.approx(roc_auc_score(Y, OFFSET))
    for cutoff in found.listed_cutoffs():
        assert cutoff.flagged == pytest.approx(np.mean(found.risk(cutoff.score) <= RISKS))
    assert "with the offset alone" in str(found) and "plus the offset" in found.cutoffs_text()


def test_nothing_is_judged_without_it(tmp_path):
    for step in (
        lambda: lcpa.evaluate(CARD, X, Y),
        lambda: lcpa.compare(CARD.replace(has_offset=False), CARD, X, Y),
        lambda: lcpa.compare(CARD.with_points({"x0": 1}), RISKS, X, Y),
        lambda: CARD.recalibrate(X, Y),
        lambda: CARD.with_points({"x0": 1}).recalibrate(X, Y),
        lambda: lcpa.write_report(tmp_path / "report.html", CARD, X, Y),
    ):
        with pytest.raises(ValueError, match="no risks without one"):
            step()
    with pytest.raises(ValueError, match="takes none"):
        lcpa.evaluate(CARD.replace(has_offset=False), X, Y, offset=OFFSET)
    with pytest.raises(ValueError, match="by risk"):
        lcpa.evaluate(CARD, X, Y, offset=OFFSET, score_groups={"low": None, "high": 1})


def test_recalibrating_leaves_it_unscaled():
    scores = CARD.scores(X)
    new = CARD.with_points({}).recalibrate(X, Y, offset=OFFSET)
    assert [new.scale * new.intercept, new.scale] == pytest.approx(logistic(scores).params)
    shifted = CARD.recalibrate(X, Y, offset=OFFSET, intercept_only=True)
    assert shifted.scale == 0.5 and shifted.risk(scores, offset=OFFSET).sum() == pytest.approx(Y.sum())


def test_a_comparison_gives_it_to_the_card_that_has_one():
    plain = CARD.replace(has_offset=False)
    found = lcpa.compare(CARD, plain, X, Y, offset=OFFSET)
    assert found.log_loss.value == pytest.approx(log_loss(Y, RISKS) - log_loss(Y, plain.predict_proba(X)))
    assert lcpa.compare(CARD, RISKS, X, Y, offset=OFFSET).auc.value == pytest.approx(0)
