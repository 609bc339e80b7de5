"""`lcpa inspect`, and the flags of `lcpa fit` that pose other questions than the best card of a size."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lcpa
from lcpa.constraints import OperatingPoint
from lcpa.core.problem import PROBLEM_KEYWORDS
from lcpa.core.settings import SOLVE_KEYWORDS
from lcpa.front.cli.arguments import build_parser

RAW = "fit raw.csv --target died --binarize"
CLEAN = "fit clean.csv --target died --max-size 2"


def problem(drop=(), **keywords):
    frame = pd.read_csv("clean.csv")
    return lcpa.Problem(frame.drop(columns=["died", *drop]), frame.died, **{"max_size": 2} | keywords)


def test_every_keyword_that_can_be_typed_has_a_flag():
    fit = build_parser()._subparsers._group_actions[0].choices["fit"]
    objects = {"executor", "callback", "stop", "user_cuts", "user_heuristic", "point_penalty"}
    assert (PROBLEM_KEYWORDS | SOLVE_KEYWORDS).keys() - {action.dest for action in fit._actions} == objects


def test_inspect(run, patients):
    patients.assign(again=patients.age, odd=patients.age.where(patients.index > 0, np.inf)).rename(
        columns={"again": "smoker"}
    ).to_csv("t.csv", index=False)
    found = {column["name"]: column for column in run("inspect t.csv --target died --json").json["columns"]}
    assert list(found) == [*patients, "odd"] and found["chol"]["blanks"] == patients.chol.isna().sum()
    assert found["odd"]["kind"] == "number" and "infinity" in found["odd"]["notices"][0]
    assert found["pain"]["kind"] == "categories" and "pain = sharp" in found["pain"]["features"]
    reasons = {"id": "identifier", "died": "the label", "smoker": "more than one"}
    assert all(reason in found[name]["left_out"] for name, reason in reasons.items())
    lines = run("inspect raw.csv").out.splitlines()
    assert [line.split()[0] for line in lines[3:9]] == list(patients)


def test_inspect_counts_the_features_of_fit(run):
    flags = "raw.csv --target died --bins 4 --drop smoker --json"
    features = [name for column in run(f"inspect {flags}").json["columns"] for name in column["features"]]
    assert len(features) == run(f"fit {flags} --binarize --max-size 1").json["features"]


def test_a_binarised_card_predicts_its_own_events(run, patients):
    events = (patients.died == "yes").sum()
    assert f"{events} observed, {events} predicted" in run(f"{RAW} --max-size 2").out
    assert f"{events} observed, " in run(CLEAN).out


def test_variables(run):
    found = run(f"{RAW} --max-variables 2 --path --json -o m.json").json
    assert [step["max_variables"] for step in found["path"]] == [1, 2]
    assert set(lcpa.Scorecard.load("m.json").columns) == {"age", "pain"}
    best = lcpa.testing.brute_force(problem(max_variables=1, variables={"both": ["old", "sharp"]}))
    found = run(f"{CLEAN} --max-variables 1 --variables both=old,sharp --json").json
    assert found["objective"] == pytest.approx(best.objective) and len(found["points"]) == 2


def test_penalties_by_name(run):
    expected = lcpa.testing.brute_force(problem(l0_penalty={"old": 0.5}))
    Path("c.toml").write_text("[l0_penalty]\nold = 0.5\n")
    for flags in ("--l0-penalty old=0.5", "--constraints c.toml"):
        found = run(f"{CLEAN} {flags} --json").json
        assert found["objective"] == pytest.approx(expected.objective) and "old" not in found["points"]


def test_an_operating_point_by_a_column_that_is_no_feature(run, patients):
    rule = OperatingPoint(0.85, 0.3, by=patients.smoker.to_numpy())
    expected = lcpa.testing.brute_force(problem(["smoker"], constraints=[rule]))
    Path("c.toml").write_text('[operating_point]\nsensitivity = 0.85\nspecificity = 0.3\nby = "smoker"\n')
    for flags in ("--sensitivity 85% --specificity 0.3 --by SMOKER", "--constraints c.toml"):
        found = run(f"{CLEAN} --drop smoker {flags} --json").json
        assert found["objective"] == pytest.approx(expected.objective) and "cutoff" in found


def test_near_optimal(run):
    expected = lcpa.near_optimal(problem(), within=0.1)
    found = run(f"{CLEAN} --near-optimal 10% --json").json
    assert [card["points"] for card in found["pool"]] == [card.points for card in expected.pool]
    assert f"{len(expected.pool)} near-optimal cards (all" in run(f"{CLEAN} --near-optimal 0.1").out
    assert "raise --limit" in run(f"{CLEAN} --near-optimal 0.1 --limit 2").out


def test_names_and_units(run):
    out = run(f"{RAW} --max-size 2 --name 'age=Age at entry' --unit age=years --outcome 'early death'").out
    assert all(text in out for text in ("Age at entry", "years", "early death"))


@pytest.mark.parametrize(("flag", "keyword"), [("--cv-group", "groups"), ("--cv-time", "time")])
def test_folds_by_a_column(run, flag, keyword):
    frame = pd.read_csv("clean.csv")
    X = frame.drop(columns=["died", "count"])
    expected = lcpa.cross_validate(X, frame.died, folds=2, max_size=2, **{keyword: frame["count"]})
    found = run(f"{CLEAN} --cv 2 {flag} count --json").json
    assert found["features"] == 3 and found["cv"]["log_loss"] == pytest.approx(expected.log_loss)


def test_bootstrap(run):
    frame = pd.read_csv("clean.csv")
    expected = lcpa.bootstrap(frame.drop(columns="died"), frame.died, resamples=4, max_size=2)
    found = run(f"{CLEAN} --bootstrap 4 --json").json["bootstrap"]
    assert found["corrected"]["auc"] == pytest.approx(expected.corrected.auc)
    assert "Card, corrected" in run(f"{CLEAN} --bootstrap 4 --report r.html").out


def test_a_card_that_does_not_beat_no_model_is_warned_of_first(run):
    rng = np.random.default_rng(0)
    pd.DataFrame(rng.integers(0, 2, (60, 21))).add_prefix("x").to_csv("noise.csv", index=False)
    out = run("fit noise.csv --target x0 --max-size 3 --cv 3").out
    assert out.startswith("Warning: The card does not beat no model")
    assert "no model  " in out.lower() and "\n  additive reference" in out.lower()


def test_figures_that_could_mislead(run, patients):
    assert "100.00%" not in run(f"{CLEAN} --no-certify").out
    patients.assign(died=patients.pain == "sharp").to_csv("raw.csv", index=False)
    assert any("separat" in notice for notice in run(f"{RAW} --max-size 1 --json").json["notices"])
