"""True proofs are accepted, with the bound that the solve reported."""

import dataclasses
import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import clinic
import examples
import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import lcpa
from lcpa.base import limits
from lcpa.constraints import Accept, AtLeast, AtMost, MaxPoints, OperatingPoint, RiskRange
from lcpa.core import tolerances
from lcpa.engine.certified import tightening
from lcpa.engine.native import tuning
from lcpa.front.cli import main
from lcpa.proof import checker, saved_card, writer
from lcpa.proof.checker import readers, verdict
from lcpa.testing import brute_force


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("proofs") / "card.proof"


def proved(problem, path, **options):
    result = lcpa.solve(problem, proof=path, **{"threads": 1, "time_limit": None} | options)
    checked = lcpa.check_proof(path, problem)
    assert checked.lower_bound == pytest.approx(result.lower_bound, rel=2e-12, abs=1e-8)
    assert checked.objective == pytest.approx(result.objective, abs=1e-9)
    return result, checked


@settings(max_examples=80)
@given(examples.small_problems(max_features=7, max_rows=150, max_models=None))
def test_the_verified_bound_is_the_enumerated_optimum(path, problem):
    optimum = brute_force(problem).objective
    _, checked = proved(problem, path)
    assert optimum - 2e-8 <= checked.lower_bound <= optimum + 1e-10


@pytest.mark.parametrize("kind", examples.KINDS)
@settings(max_examples=3)
@given(seed=st.integers(0, 10**6), threads=st.sampled_from([1, 2]), heuristics=st.booleans())
def test_the_checker_confirms_optima_that_cannot_be_enumerated(path, kind, seed, threads, heuristics):
    result, checked = proved(examples.KINDS[kind](seed), path, threads=threads, heuristics=heuristics)
    assert result.status == "optimal"
    assert checked.optimal


def test_a_proof_holds_the_search_tree(path):
    problem = examples.thresholds(0, max_variables=4, max_size=7, scale="free")
    proved(problem, path)
    tree = checker.load(path)["tree"]
    assert {entry[0] for entry in tree} >= {"split", "blocks", "leaf"}
    assert tree[0][0] == "split"
    assert tree[0][1][0] >= 2 * problem.n_features + 2  # the root is split on a variable


@pytest.mark.parametrize("scale", [0.5, "free"])
def test_a_proof_changes_nothing_of_the_search_and_holds_its_choices(path, scale):
    problem = examples.thresholds(1, max_size=4, scale=scale)
    result, checked = proved(problem, path)
    assert result.stats.nodes == lcpa.solve(problem, threads=1, time_limit=None).stats.nodes
    assert checked.optimal
    assert any(entry[0] == "choose" for entry in checker.load(path)["tree"])


def test_an_executor_gives_a_proof(path):
    with ThreadPoolExecutor(2) as executor:
        assert proved(examples.real(1), path, executor=executor)[1].optimal


@pytest.mark.parametrize("scale", [1.0, "free"])
@pytest.mark.parametrize(
    "options",
    [{"gap": 0.05}, {"certify": False}, {"time_limit": 0}, {"callback": lambda entry: entry.lower_bound > 0}],
    ids=["gap", "heuristics", "no time", "callback"],
)
def test_an_early_stop_proves_its_own_bound(path, scale, options):
    problem = examples.binary(2, features=40, scale=scale)
    result, checked = proved(problem, path, **options)
    assert checked.lower_bound <= lcpa.solve(problem).objective
    assert checked.optimal == (result.status == "optimal")
    assert str(checked).startswith("Verified" if checked.optimal else "Not proved optimal")
    assert ("Verified" in str(checked)) == checked.optimal


@pytest.mark.parametrize(
    "settings",
    [{"l0_penalty": 0.01}, {"point_penalty": examples.ridge}, {"constraints": [MaxPoints(12)]}],
    ids=["penalty", "ridge", "most points"],
)
def test_an_early_stop_proves_the_bound_that_charges_for_points(path, monkeypatch, settings):
    raised, bound_by_size_budget = [], tightening.bound_by_size_budget

    def record(run, work):
        before = run.lower_bound
        bound_by_size_budget(run, work)
        raised.append(run.lower_bound - before)
        run.state.clock.interrupt()

    monkeypatch.setattr(tightening, "bound_by_size_budget", record)
    monkeypatch.setattr(tuning, "PENALISED_PLANE_AFTER", 0)
    problem = examples.binary(0, 150, 70, max_size=20, **settings)
    result, _ = proved(problem, path)
    assert raised[0] > 0.02 and result.gap > 0


def test_a_resumed_search_gives_a_proof(path, tmp_path):
    problem, checkpoint = examples.binary(3, features=30), tmp_path / "search"
    proved(problem, path, checkpoint=checkpoint, gap=0.05)
    assert proved(problem, path, checkpoint=checkpoint)[1].optimal


@pytest.mark.parametrize("scale", [1.0, "free"])
@pytest.mark.parametrize(
    "rules",
    [
        [AtLeast([0, 1, 2], 2), AtMost([0, 1], 0)],
        [RiskRange({}, low=0.6), RiskRange({0: 1}, high=0.4), AtMost([0], 0)],
    ],
)
def test_infeasibility_is_proved(path, scale, rules):
    _, checked = proved(examples.binary(0, 100, 4, max_size=2, scale=scale, constraints=rules), path)
    assert checked.lower_bound == checked.objective == math.inf
    assert str(checked).startswith("Verified: no model of the problem below is feasible")


@pytest.mark.parametrize("scale", [1.0, "free"])
@pytest.mark.parametrize(("unit", "offset"), [(1, 1.7e9), (3e7, 1.7e9), (1e5, 0), (1e-9, 0)])
def test_columns_of_any_unit_and_origin(path, scale, unit, offset):
    plain = examples.binary(4, 200, 5)
    X = plain.X.copy()
    X[:, 0] = (X[:, 0] + np.arange(200) % 3) * unit + offset
    assert proved(lcpa.Problem(X, plain.y, max_size=3, scale=scale), path)[1].optimal


def test_a_free_scale_with_one_sided_points_on_a_feature_of_events_only(path):
    plain = examples.binary(5, 70, 5)
    X = plain.X.copy()
    X[:, 4] *= plain.y
    problem = lcpa.Problem(X, plain.y, max_size=2, coef_bounds=(0, 1), scale="free")
    proved(problem, path)
    writer.save(path, checker.load(path) | {"tree": [["leaf"]]})
    assert lcpa.check_proof(path, problem).optimal


def test_a_proof_fits_any_storage_and_names_of_its_table(path):
    problem = examples.binary(0, 100, 6)
    result, _ = proved(problem, path)
    for X in (problem.X.astype(bool), np.asfortranarray(problem.X), scipy.sparse.csr_array(problem.X)):
        same = lcpa.Problem(X, problem.y, max_size=4, feature_names=list("abcdef"))
        assert lcpa.check_proof(path, same).objective == pytest.approx(result.objective)


def test_the_words_state_the_problem(path):
    rules = [AtMost(["a", "b"], 1), RiskRange({"c": 2}, high=0.5)]
    problem = examples.binary(
        0, 100, 3, feature_names=list("abc"), coef_bounds={"b": (0, 2)}, constraints=rules, scale=0.5
    )
    result, checked = proved(problem, path)
    for words in (
        f"100 rows, {problem.y.sum()} events",
        "Size: 0 to 3 features",
        "each has points from -5 to 5 and a penalty of 1e-06",
        "b (points from 0 to 2 and a penalty of 1e-06)",
        "One variable each: a, c",
        "0.5 log-odds a point",
        "at most 1: the number used of [a, b].",
        "at most 1e-09: scale x (intercept + 2 x the total points of [c])",
        f"under {result.objective:.7f}"[:-1],
        "optimal",
    ):
        assert words in str(checked)


@pytest.mark.parametrize(
    ("rules", "options", "cause"),
    [
        ([], {"backend": "highs"}, "MIP backend"),
        ([], {"pool_size": 2}, "pool"),
        ([OperatingPoint(sensitivity=0.9)], {}, "OperatingPoint"),
        ([Accept(lambda points: True)], {}, "Accept"),
        ([], {"proof": "no/such/folder/card.proof"}, "cannot write"),
    ],
)
def test_what_cannot_be_proved_is_refused_before_the_search(tmp_path, rules, options, cause):
    entries, problem = [], examples.binary(0, 50, 4, constraints=rules)
    with pytest.raises(ValueError, match=cause):
        lcpa.solve(problem, callback=entries.append, **{"proof": tmp_path / "card.proof"} | options)
    assert not entries
    assert not list(tmp_path.iterdir())


def test_continuous_features_and_a_loss_are_refused_before_the_search(path):
    plain, entries = examples.binary(0, 50, 4), []
    with pytest.raises(ValueError, match="a proof needs whole points, but 'x1' is continuous"):
        lcpa.solve(plain.replace(continuous=[1]), proof=path, callback=entries.append)
    with pytest.raises(ValueError, match="proof.* needs the logistic loss"):
        lcpa.solve(lcpa.Problem(plain.X, loss=lambda s: (s @ s, 2 * s)), proof=path, callback=entries.append)
    assert not entries


def test_a_table_too_wide_to_check_is_refused(path):
    with pytest.raises(ValueError, match="at most 2,000 features"):
        lcpa.solve(lcpa.Problem(scipy.sparse.eye_array(4, 2001), [0, 1, 0, 1]), proof=path)


def test_the_checker_runs_alone(path, tmp_path):
    problem = examples.with_offset(0, point_penalty=examples.ridge, constraints=[MaxPoints(5)])
    _, checked = proved(problem, path)
    lcpa.check_proof(path, problem, export=tmp_path)
    without_lcpa = "import runpy, sys; sys.modules['lcpa'] = sys.modules['scipy'] = None; "
    command = [sys.executable, "-c", without_lcpa + "runpy.run_path('checker.py', run_name='__main__')"]

    def run(proof):
        files = [proof, "table.csv", "statement.json"]
        return subprocess.run([*command, *files], cwd=tmp_path, capture_output=True, text=True)

    assert run(path).stdout.strip() == str(checked)
    refused = run("table.csv")
    assert (refused.returncode, refused.stdout) == (1, "")
    assert refused.stderr.startswith("Not verified: cannot use table.csv as a proof")
    with pytest.raises(ValueError, match="exists already"):
        lcpa.check_proof(path, problem, export=tmp_path)


def test_the_checkers_limits_are_the_solvers():
    pairs = [
        (readers.MOST_VALUE, limits.MAX_VALUE),
        (readers.MOST_WEIGHT, limits.MAX_WEIGHT),
        (readers.LEAST_TOTAL_WEIGHT, limits.MIN_TOTAL_WEIGHT),
        (readers.MOST_SIZE, limits.MAX_FEATURES),
        (readers.MOST_POINTS, limits.MAX_POINTS),
        (readers.MOST_INTERCEPT, limits.MAX_INTERCEPT),
        (readers.LEAST_SCALE, limits.MIN_SCALE),
        (readers.MOST_SCALE, limits.MAX_SCALE),
        (readers.MOST_PENALTY, limits.MAX_PENALTY),
        (readers.MOST_IN_MODEL, limits.MAX_FREE_SCALE),
        (readers.MOST_COSTS, limits.MAX_COSTS),
        (readers.MOST_OFFSET, limits.MAX_OFFSET),
        (verdict.OPTIMAL, tolerances.OPTIMAL),
    ]
    assert all(own == solvers for own, solvers in pairs)


def stored_problem():
    """Made by arithmetic, which unlike a random generator cannot change."""
    rows = np.arange(400)[:, None]
    values = (rows * np.array([37, 53, 71, 89, 101, 113, 131, 151]) + rows**2 * np.arange(1, 9)) % 211
    X = (values[:, :, None] > np.array([50, 100, 150])).reshape(400, -1)
    y = values @ np.array([3, -2, 2, 1, -1, 1, 0, 0]) + 4 * (rows[:, 0] * 61 % 199) > 820
    return lcpa.Problem(
        X,
        y,
        sample_weight=1 + rows[:, 0] % 3 / 2,
        variables={f"v{g}": range(3 * g, 3 * g + 3) for g in range(8)},
        max_variables=3,
        scale="free",
        constraints=[AtMost([0, 1, 2], 2), RiskRange({}, high=0.2)],
    )


def test_a_stored_proof_of_version_1_is_verified():
    stored = Path(__file__).with_name("version1.proof")
    checked = lcpa.check_proof(stored, stored_problem())
    assert checked.optimal
    assert checked.objective == pytest.approx(lcpa.solve(stored_problem()).objective, abs=1e-8)
    assert {entry[0] for entry in checker.load(stored)["tree"]} == {"split", "plane", "leaf"}


@pytest.mark.parametrize(
    ("name", "write"), [("binarized", clinic.write_clinic), ("plain", clinic.write_plain)]
)
def test_a_stored_proof_of_version_1_with_an_origin_is_verified(tmp_path, capsys, name, write):
    """Release 0.2.0 wrote these proofs and model files, with `lcpa fit` and the flags in clinic.py."""
    stored = Path(__file__).with_name(f"version1_{name}")
    write(tmp_path / "table.csv")
    assert main(["check", f"{stored}.proof", str(tmp_path / "table.csv"), "--model", f"{stored}.json"]) == 0
    assert capsys.readouterr().out.startswith("Verified: the card is optimal")


def test_the_statement_has_a_line_for_each_variable(path):
    names = [f"column {g} >= {cut}" for g in range(8) for cut in (10, 20, 30)]
    _, checked = proved(examples.banded(0, feature_names=names), path)
    assert "\n  'column 7' >= {10, 20, 30}\n" in checked.statement
    assert checked.statement.endswith("at most 3: the number of variables used.")
    assert checked.statement.count("column 7") == 1


def test_a_given_card_must_be_the_proved_one(path, tmp_path):
    problem = examples.binary(0, 200, 5, scale="free")
    card = proved(problem, path)[0].model
    card.save(tmp_path / "model.json")
    for model in (card, tmp_path / "model.json", card.with_names(outcome="relapse")):
        assert "is this card" in lcpa.check_proof(path, problem, model=model).verdict
    numbers = {"intercept": card.intercept, "scale": card.scale}
    for other, cause in [
        (card.replace(coef=-card.coef, **numbers), "its points for"),
        (card.replace(coef=card.coef), "no scale"),
        (card.replace(intercept=card.intercept + 1e-9), "log-odds"),
        (card.replace(scale=card.scale * 1.01), "log-odds"),
        (card.replace(base_points=1), "log-odds"),
        (card.replace(feature_names=list("abcde")), "its points for"),
        (card.replace(event=[False]), "its event"),
        (card.replace(has_offset=True), "it adds an offset"),
    ]:
        with pytest.raises(lcpa.ProofError, match=f"not the proved one: .*{cause}"):
            lcpa.check_proof(path, problem, model=other)
    with pytest.raises(ValueError, match="model must be"):
        lcpa.check_proof(path, problem, model=card.points)
    writer.save(path, checker.load(path) | {"model": None})
    with pytest.raises(lcpa.ProofError, match="holds no card"):
        lcpa.check_proof(path, problem, model=card)


def test_a_card_with_an_offset_must_add_it(path):
    problem = examples.with_offset(0)
    card = proved(problem, path)[0].model
    checked = lcpa.check_proof(path, problem, model=card)
    assert checked.model.has_offset and ") + offset, where" in checked.card
    with pytest.raises(lcpa.ProofError, match="it adds no offset"):
        lcpa.check_proof(path, problem, model=card.replace(has_offset=False))
    for offset in (None, problem.offset[::-1]):
        with pytest.raises(lcpa.ProofError, match="it was written for other"):
            lcpa.check_proof(path, lcpa.Problem(problem.X, problem.y, offset=offset, max_size=3))


def test_each_attribute_of_a_card_is_compared_or_known_not_to_matter():
    attributes = {field.name for field in dataclasses.fields(lcpa.Scorecard)}
    assert attributes == saved_card.COMPARED | saved_card.REMARKED | saved_card.RECORDS
