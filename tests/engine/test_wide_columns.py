"""Columns whose range dwarfs the differences that matter, and weights at the ends of their range."""

import numpy as np
import pytest

import lcpa
from lcpa.constraints import Linear, RiskRange
from lcpa.testing import brute_force

TOPS = [1e5, 1.7e9, 2.0**38]


def with_missing_times(top, seed, spread=1):
    """A time that is 0 where missing, and three 0/1 columns. No row without a time is an event."""
    rng = np.random.default_rng(seed)
    known, later, others = rng.random(80) < 0.7, rng.integers(0, spread, 80), rng.integers(0, 2, (80, 3))
    y = later / 2 + others @ [2, -2, 1] + rng.choice([0.01, 1]) * rng.logistic(size=80) > spread / 4 + 0.5
    weights = 10 ** rng.uniform(-3, 0, 80) if seed % 2 else None
    return np.column_stack([known * (top + later), others]), y & known, weights


@pytest.mark.parametrize("heuristics", [False, True])
@pytest.mark.parametrize("spread", [1, 8])
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("top", TOPS)
def test_a_free_scale_sees_fine_differences_beside_a_wide_column(top, seed, spread, heuristics):
    """Any card on the narrow table has its twin on the wide one, with the missing rows no worse off."""
    settings = {"scale": "free", "coef_bounds": (-2, 2), "max_size": 3}
    X, y, weights = with_missing_times(1000, seed, spread=spread)
    narrow = lcpa.solve(lcpa.Problem(X, y, sample_weight=weights, **settings), threads=1).model
    wide = lcpa.Problem(with_missing_times(top, seed, spread=spread)[0], y, sample_weight=weights, **settings)
    twin = wide.objective(narrow.coef, narrow.intercept - narrow.coef[0] * (top - 1000), narrow.scale)
    result = lcpa.solve(wide, heuristics=heuristics, threads=1, time_limit=None)
    assert result.lower_bound <= twin + 1e-9
    assert result.status == "optimal" or top > 2e9


@pytest.mark.parametrize("heuristics", [False, True])
@pytest.mark.parametrize("scale", [0.3, 1])
def test_large_terms_that_cancel_leave_the_loss_exact(scale, heuristics):
    results = []
    for top in [1000, *TOPS]:
        X, y, _ = with_missing_times(top, 0, spread=8)
        problem = lcpa.Problem(X + np.array([0, 0, 0, 0.3]), y, scale=scale, max_size=3)
        results.append(lcpa.solve(problem, heuristics=heuristics, threads=1, time_limit=None))
        assert results[-1].status == "optimal" and results[-1].stats.nodes < 20_000
        assert results[-1].lower_bound == pytest.approx(results[0].lower_bound, abs=2e-10)
        assert list(results[-1].model.coef) == list(results[0].model.coef)


@pytest.mark.parametrize("scale", [1e-3, 0.05, 1, 30])
@pytest.mark.parametrize("rules", [(), (RiskRange({0: 1}, 0.2, 0.999),)])
@pytest.mark.parametrize("y", [[0, 1, 1, 1], [0, 0, 1, 1], [1, 0, 0, 0]])
def test_the_intercept_is_the_best_and_of_those_the_nearest_to_zero(scale, rules, y):
    X = np.array([[0], [0], [1], [1]]) * 200 / min(scale, 1)
    problem = lcpa.Problem(X, y, scale=scale, coef_bounds=(-1, 1), constraints=rules)
    found, best = lcpa.solve(problem, heuristics=False, threads=1), brute_force(problem)
    assert found.objective == pytest.approx(best.objective, abs=2e-10)
    for step in (-1, 1):
        coef, other = found.model.coef, found.model.intercept + step
        if not problem.violated(coef, other):
            levels = [problem.objective(coef, b) // 2**-33 for b in (found.model.intercept, other)]
            assert (levels[0], abs(found.model.intercept)) < (levels[1], abs(other))


@pytest.mark.parametrize("size", [2, 3])
@pytest.mark.parametrize("seed", range(4))
def test_a_dominant_column_in_the_best_card_loses_none_of_its_companions(seed, size):
    """The first model is the second best, so a split on the column's sign has to find the best itself."""
    rng = np.random.default_rng(seed)
    X, z = rng.integers(0, 2, (40, 5)), rng.normal(size=40)
    y = X @ rng.normal(0, 0.5, 5) + (-1) ** seed * 2 * z + rng.logistic(size=40) > 0
    X = np.column_stack([X, np.rint([30, 3000][seed // 2] * z)])
    problem = lcpa.Problem(X, y, scale="free", coef_bounds=(-1, 1), max_size=size)
    best, second = brute_force(problem, 2).pool
    result = lcpa.solve(problem, initial=second, heuristics=False, threads=1)
    assert result.status == "optimal" and result.objective == pytest.approx(best.objective, abs=1e-8)


def test_a_wide_column_of_two_values_hides_no_slope():
    rows = [(0, 0, 0, 1), (0, 0, 0, 0), (0, 1, 0, 0), (0, 1, 0, 1), (1, 0, 0, 0), (1, 0, 0, 1)]
    rows += [(1, 0, 1, 0), (1, 0, 1, 1), (1, 1, 0, 0), (1, 1, 0, 1), (1, 1, 1, 0), (1, 1, 1, 1)]
    X = np.array(rows) * [2**38, 1, 1, 1] + [1983, 0, 0, 0]
    y = [0, 0, 0, 0, 1, 0, 1, 0, 1, 1, 1, 1]
    weights = [142, 0.12, 0.1, 120, 112, 11.3, 111, 123, 0.002, 11.1, 100, 0.11]
    problem = lcpa.Problem(
        np.column_stack([X, X[:, 0] < 2000]), y, sample_weight=weights, scale="free", coef_bounds=(-1, 1)
    )
    separating = problem.objective([1, 1, 0, -1, 0], 0.5 - 2**38 - 1983, 200)
    for heuristics in (False, True):
        result = lcpa.solve(problem.replace(max_size=3), tightening=False, heuristics=heuristics)
        assert result.lower_bound <= separating < 4e-6


@pytest.mark.parametrize("effect", [0.3, 2])
@pytest.mark.parametrize("column", ["income", "date"])
def test_a_raw_column_adds_little_to_a_free_scale_search(column, effect):
    rng = np.random.default_rng(1)
    X, z = rng.integers(0, 2, (1000, 16)), rng.normal(size=1000)
    raw = np.rint(4e4 * np.exp(z / 2)) if column == "income" else 20240115 + np.rint(np.clip(5 * z, -14, 13))
    y = X @ np.linspace(-1, 1, 16) + effect * z + rng.logistic(size=1000) > 0
    plain, both = (
        lcpa.solve(lcpa.Problem(table, y, scale="free", max_size=4), threads=1, time_limit=None)
        for table in (X, np.column_stack([X, raw]))
    )
    assert both.status == "optimal" and both.objective <= plain.objective + 1e-8
    assert both.stats.nodes < 3 * plain.stats.nodes + 300


@pytest.mark.parametrize("scale", [1, "free"])
@pytest.mark.parametrize("weights", [(1, 1e7), (1e15, 1), (1, 1e25), (1e37, 1), (1e-100, 1), (1e-100, 1e100)])
def test_class_weights_across_their_range(weights, scale, kernel):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (400, 6))
    y = X[:, 0] + X[:, 1] + rng.logistic(size=400) > 1
    ranges = {"coef_bounds": (-1, 1)} | ({} if scale == "free" else {"intercept_bounds": (-2, 2)})
    problem = lcpa.Problem(X, y, max_size=2, scale=scale, sample_weight=np.take(weights, y), **ranges)
    result, best = lcpa.solve(problem, heuristics=False, threads=1), brute_force(problem).objective
    assert result.status == "optimal" and result.lower_bound <= best + 1e-12
    assert result.objective == pytest.approx(best, abs=1e-8)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [1e-181, 1e-320])
def test_a_tiny_column_in_a_linear_row_overflows_nothing(size):
    X, y, _ = with_missing_times(1, 0)
    problem = lcpa.Problem(X * [size, 1, 1, 1], y, max_size=2, constraints=[Linear({0: 1e12, 1: 1}, high=1)])
    assert lcpa.solve(problem).objective == pytest.approx(brute_force(problem).objective, abs=1e-8)


def test_a_tiny_column_is_not_lost_beside_a_far_one_and_a_constant():
    """The best card has two features. A bound from the support with all three would be a penalty too high."""
    far, tiny = 4e11, 2.0**-28
    X = [
        [far + first, 1.3e6, tiny * last] for first, last in [(0, 0), (0, 0), (0, 1), (0, 1), (1, 0), (1, 1)]
    ]
    y, weights = [0, 1, 0, 1, 0, 0], [24, 2.3e6, 0.8, 3.5e6, 5, 0.4]
    settings = {"scale": "free", "coef_bounds": (-2, 2), "min_size": 1, "sample_weight": weights}
    centred = lcpa.Problem(np.array(X) - [far, 0, 0], y, **settings)
    result = lcpa.solve(lcpa.Problem(X, y, **settings), threads=1)
    assert result.lower_bound <= centred.objective([-1, 0, 1], 11.47 / 1.02e9, 1.02e9)
