"""Costs on points, `MaxPoints`, continuous features and offsets, in the native search."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from promises import (
    UNAIDED,
    VARIANTS,
    assert_matches_enumeration,
    assert_valid,
    planted,
    same,
    solve,
    switches,
    variants,
)

import lcpa
from lcpa import Problem, Scorecard
from lcpa.constraints import Accept, AtLeast, Linear, MaxPoints, OperatingPoint
from lcpa.testing import brute_force, problems
from lcpa.testing.variants import RowLoss

few = settings(max_examples=settings.default.max_examples // 2)


@pytest.mark.parametrize("scale", ["fixed", "free"])
@pytest.mark.parametrize("variant", VARIANTS)
@given(data=st.data(), pool_size=st.sampled_from([1, 1, 3]), aids=switches)
def test_the_optimum_and_the_pool(variant, scale, data, pool_size, aids):
    assert_matches_enumeration(data.draw(variants(variant, scale=scale)), pool_size, **aids)


@few
@given(
    problems(
        scale="any", constraints=[OperatingPoint, Accept], point_penalty=None, offset=None, max_models=100
    )
)
def test_rules_on_the_points(problem):
    assert_matches_enumeration(problem)


@few
@given(variants(), st.booleans())
def test_threads_and_executors(problem, threads):
    with ThreadPoolExecutor(2) as executor:
        assert_matches_enumeration(
            problem, **UNAIDED, **({"threads": 3} if threads else {"executor": executor})
        )


@few
@given(variants(max_features=4), st.sampled_from([1, 2]))
def test_the_size_path(problem, pool_size):
    problem = problem.replace(min_size=0)
    results = lcpa.solve_path(problem, threads=1, time_limit=None, pool_size=pool_size)
    for size, result in enumerate(results, start=1):
        oracle = brute_force(smaller := problem.replace(max_size=size))
        assert_valid(smaller, result, oracle.objective)
        assert (result.status, result.objective) == (oracle.status, same(oracle.objective))


@given(variants(), st.integers(0, 3))
def test_heuristics_and_starting_cards_are_feasible_and_claim_no_more(problem, rank):
    oracle = brute_force(problem, rank + 1)
    start = oracle.pool[-1] if oracle.pool else None
    for keywords in ({"certify": False}, {"time_limit": 0, "initial": start}):
        result = solve(problem, **keywords)
        assert_valid(problem, result, oracle.objective)
        assert (result.model is None) == (start is None) and result.objective >= oracle.objective - 1e-9
    assert start is None or result.objective <= start.objective + 1e-9


@pytest.mark.parametrize("scale", [1.0, "free"])
@pytest.mark.parametrize("column", [0, 3], ids=["binary", "real"])
def test_continuous_coefficients_and_an_offset_match_statsmodels(scale, column):
    api = pytest.importorskip("statsmodels.api")
    X, y = planted(400, 8, "mixed", seed=1)
    offset, real = np.random.default_rng(0).normal(size=400), [column, 7]
    bounds = dict.fromkeys(real, (-100, 100))
    problem = Problem(X, y, offset=offset, continuous=real, coef_bounds=bounds, scale=scale, max_size=6)
    card = solve(problem.replace(constraints=[AtLeast(real, 2)])).model
    whole = X @ np.where(problem.continuous, 0, card.coef)
    if scale == "free":
        fit = api.Logit(y, np.column_stack([X[:, real], whole, np.ones(400)]), offset=offset).fit(disp=0)
    else:
        fit = api.Logit(y, X[:, real], offset=offset + whole + card.intercept).fit(disp=0)
    assert card.scale * card.coef[real] == pytest.approx(fit.params[:2], abs=1e-3)
    assert card.log_loss == pytest.approx(-fit.llf / 400, abs=1e-8)
    assert card.predict_proba(X, offset=offset)[:, 1] == pytest.approx(fit.predict(), abs=1e-3)


@pytest.mark.parametrize("target", ["labels", "risks", "censored risks"])
def test_the_card_records_its_whole_penalty_and_its_loss_on_the_labels(target):
    (X, y), rng = planted(200, 5), np.random.default_rng(0)
    keywords = {"offset": rng.normal(size=200), "point_penalty": lambda p: 0.002 * p * p, "scale": 0.5}
    if target != "labels":
        keywords["risks"] = 0.15 + 0.7 * y
    if target == "censored risks":
        keywords |= {"follow_up": rng.uniform(0, 10, 200), "horizon": [3, 6]}
    problem = Problem(X, y, **keywords)
    card = solve(problem).model
    risks = card.predict_proba(X, offset=problem.offset)[np.arange(200), problem.y.astype(int)]
    assert card.size > 0 and card.penalty == pytest.approx(0.002 * (card.coef**2).sum() + 1e-6 * card.size)
    assert card.log_loss == pytest.approx(np.average(-np.log(risks), weights=problem.label_weights))
    with pytest.raises(ValueError, match="offset"):
        card.predict_proba(X)


def test_a_start_with_fractions_is_only_a_hint_for_whole_points():
    problem = Problem(*planted(100, 3), max_size=2)
    result = assert_matches_enumeration(problem, initial=Scorecard([0.5, 0, 1.25], 0, continuous=[0, 2]))
    assert "The initial model is not feasible: it breaks coef_bounds." in result.notices


ODD = {"point_penalty": lambda p: 0 if abs(p) in (3, 5) else math.inf}
CONFLICTS = [
    ({**ODD, "coef_bounds": {0: (1, 2)}}, {"point_penalty", "coef_bounds"}),
    ({**ODD, "min_size": 2, "constraints": [MaxPoints(5)]}, {"point_penalty", "min_size", MaxPoints(5)}),
    ({"min_size": 4, "constraints": [MaxPoints(3)]}, {"min_size", MaxPoints(3)}),
    (
        {"continuous": [0], "coef_bounds": {0: (1.5, 2)}, "constraints": [MaxPoints(1)]},
        {"coef_bounds", MaxPoints(1)},
    ),
]


@pytest.mark.parametrize(("keywords", "causes"), CONFLICTS)
def test_a_conflict_names_its_causes(keywords, causes):
    result = solve(Problem(*planted(100, 40), **keywords))
    assert (result.status, set(result.conflict)) == ("infeasible", causes)


def test_what_needs_whole_points_or_the_logistic_loss_is_refused(tmp_path):
    X, y = planted(30, 3)
    with pytest.raises(ValueError, match="near_optimal.* needs whole points, but 'x1' is continuous"):
        lcpa.near_optimal(Problem(X, y, continuous=[1]))
    problem = Problem(X, loss=RowLoss("squares", tuple(y.astype(float))))
    with pytest.raises(ValueError, match="near_optimal needs the logistic loss"):
        lcpa.near_optimal(problem)
    for keywords in ({"backend": "native"}, {"proof": tmp_path / "p"}, {"checkpoint": tmp_path / "c"}):
        with pytest.raises(ValueError, match="needs the logistic loss"):
            lcpa.solve(problem, **keywords)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("rule", [MaxPoints(1), Linear({1: 1}, high=0)])
def test_a_free_scale_cannot_magnify_the_tolerance_of_a_row(rule):
    X = np.random.default_rng(0).integers(0, 2, (60, 2))
    y = (X[:, 0] == 0) & (X[:, 1] == 1)  # which the first column decides only in part
    problem = Problem(X, y, continuous=[1], scale="free", constraints=[rule])
    assert problem.violated([-1, 1e-10], -5e-11, 1e12) == [rule]
    assert assert_matches_enumeration(problem).objective > 0.1
