"""No false certificate anywhere within the documented limits."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from promises import BACKENDS, StopAfter, assert_valid, model_of, planted, same, solve, switches, variants
from scipy import sparse

import lcpa
from lcpa import Problem
from lcpa.constraints import Linear, RiskRange
from lcpa.testing import brute_force, problems

KINDS = ["binary", "integer", "real", "mixed"]


def assert_no_false_claim(problem, **keywords):
    """A search that is slow at some extreme is cut short: its claims must hold all the same."""
    oracle, result = brute_force(problem), solve(problem, stop=StopAfter(100), **keywords)
    assert_valid(problem, result, oracle.objective)
    assert result.status in (oracle.status, "numerical_limit", "interrupted")
    if result.status == "optimal":
        assert result.objective == same(oracle.objective)


@pytest.mark.parametrize("scale", ["fixed", "free"])
@settings(max_examples=4 * settings.default.max_examples)
@given(data=st.data(), aids=switches)
def test_the_native_search_over_every_range(scale, data, aids):
    problem = data.draw(problems(scale=scale, extreme=True, max_features=5, max_rows=70, max_models=150))
    assert_no_false_claim(problem, **aids)


@settings(max_examples=2 * settings.default.max_examples)
@given(variants(extreme=True, continuous=False, max_features=4, max_models=100), switches)
def test_costs_and_offsets_over_every_range(problem, aids):
    assert_no_false_claim(problem, **aids)


@given(variants(extreme=True, continuous=True, max_features=3, max_models=10), switches)
def test_continuous_features_over_every_range(problem, aids):
    """At such extremes the oracle's fit may be short of the optimum, but its card is still a witness."""
    card, result = brute_force(problem).model, solve(problem, stop=StopAfter(100), **aids)
    feasible = card is not None and not problem.violated(*model_of(card))
    assert_valid(problem, result, problem.objective(*model_of(card)) if feasible else math.inf)


@pytest.mark.parametrize("backend", BACKENDS)
@given(problem=problems(extreme=True, constraints=[Linear], max_features=4, max_rows=20, max_models=100))
def test_large_linear_rows_that_are_met_exactly(backend, problem):
    assert_no_false_claim(problem, backend=backend)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("unit", [1, 1e5])
def test_a_budget_in_cents_is_met_exactly_and_not_exceeded(backend, unit):
    costs = [round(cost * unit, 2) for cost in (1234567.89, 7654321.07, 3141592.65)]
    problem, total = Problem(*planted(200, 3), min_size=3), round(sum(costs), 2)
    for high, status in [(total, "optimal"), (total - 0.01, "infeasible")]:
        budget = Linear(used=dict(enumerate(costs)), high=high)
        assert solve(problem.replace(constraints=[budget]), backend=backend).status == status


@pytest.mark.parametrize("scale", [1.0, "free"])
@pytest.mark.parametrize("kind", KINDS)
def test_shifted_columns_give_the_same_card_by_the_same_search(kind, scale):
    X, y = planted(1500, 12, kind)
    X = (X - X.min(axis=0)).astype(float)
    shift = np.resize([1.7e9, -20240101, 0, 1000], 12)
    weights = np.where(y, 1e5, 1) if kind == "binary" else None
    plain, shifted = (
        Problem(table, y, max_size=4, scale=scale, sample_weight=weights) for table in (X, X + shift)
    )
    expected, result = solve(plain), solve(shifted)
    assert_valid(shifted, result, expected.objective)
    assert (result.status, result.objective) == ("optimal", same(expected.objective))
    assert result.model.points == expected.model.points and result.stats.nodes == expected.stats.nodes
    assert result.model.predict_proba(X + shift) == pytest.approx(expected.model.predict_proba(X), abs=1e-5)
    for j in result.model.support:
        assert result.model.ranges[j][0] <= shift[j] <= result.model.ranges[j][1]


@pytest.mark.parametrize("scale", [1.0, "free"])
@pytest.mark.parametrize("layout", [np.int64, np.uint32, np.float32, sparse.csr_array])
def test_a_shift_carries_risk_ranges_starts_and_paths(layout, scale):
    X, y = planted(200, 4)
    shift = np.array([16_000_000, 0, 2024, 0])

    def limited(table, shift):
        rule = RiskRange(dict(enumerate((shift + 1.0).tolist())), 0.25, 0.3)
        return Problem(table, y, max_size=3, scale=scale, constraints=[rule])

    expected, problem = solve(limited(X, 0 * shift)), limited(layout(X + shift), shift)
    result = lcpa.solve_path(problem, threads=1, time_limit=None)[-1]
    assert_valid(problem, result, expected.objective)
    assert (result.status, result.objective) == ("optimal", same(expected.objective))
    restarted = solve(problem, initial=result.model, certify=False, heuristics=False)
    assert model_of(restarted.model) == model_of(result.model) and not restarted.notices


def test_an_intercept_with_too_many_digits_is_not_called_optimal():
    X, y = planted(200, 1)
    problem = Problem(X * 2.0**-13 + 9e11, y, scale="free")
    optimum, result = solve(Problem(X, y, scale="free")).objective, solve(problem)
    assert_valid(problem, result, optimum)
    assert result.status == "numerical_limit" and result.objective > optimum + 1e-8


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("scale", "points"), [(np.log(2) / 50, 100), (1e-9, 2)])
def test_the_default_intercept_never_binds(backend, scale, points):
    X, y = planted(300, 1)
    problem = Problem(X, y & (np.arange(300) % 9 == 0), scale=scale, coef_bounds=(-points, points))
    result = solve(problem, backend=backend)
    assert result.objective == same(brute_force(problem).objective)
    assert result.model.intercept < -100 and not result.notices


@settings(max_examples=2 * settings.default.max_examples)
@given(problems(constraints=False, max_models=500), st.sampled_from([(-2, 2), (0, 0), (1, 3), (-1, 4)]))
def test_intercept_bounds_get_a_notice_if_and_only_if_they_bind(problem, bounds):
    result = solve(problem.replace(intercept_bounds=bounds))
    gain = result.objective - brute_force(problem.replace(intercept_bounds=None)).objective
    if not 1e-9 < gain < 1e-7:
        assert any("intercept bounds" in notice for notice in result.notices) == (gain > 1e-8)
