"""The subset bound, the size budget and dropping by slopes lose no support, however near the cap it is."""

from collections import Counter

import numpy as np
import pytest
from banded import (
    MARGIN,
    assert_finds_each_under_its_cap,
    banded_problem,
    banded_table,
    least_objectives,
    search,
)

import lcpa
from lcpa.testing import brute_force


def test_small_banded_tables_against_enumeration(kernel):
    counts = Counter()
    for seed in range(16):
        counts.update(assert_finds_each_under_its_cap(banded_problem(seed, False)))
    assert counts["closed by subset bound"] > 100 and counts["Hessians by histogram"] > 0


@pytest.mark.parametrize("seed", range(6))
def test_wide_ranges_of_points_against_a_search_of_each_support(seed):
    """Fine points leave the best supports just above their real fits, where the bound is tightest."""
    rng = np.random.default_rng(seed)
    X, y, _ = banded_table(rng, 600, [4, 3, 4, 3, 4, 2])
    scale = {"scale": "free"} if seed % 2 else {"scale": 0.05, "coef_bounds": (-100 * (seed != 4), 100)}
    problem = lcpa.Problem(X, y, max_size=4, **scale)
    cap = lcpa.solve(problem, threads=1, time_limit=None).objective + 0.002
    expected = least_objectives(problem, cap)
    for objective in sorted(expected.values())[:40:8]:
        found, counts = search(problem, objective + MARGIN)
        assert {support for support, value in expected.items() if value <= objective} <= set(found)
    assert counts["closed by subset bound"] > 0


@pytest.mark.parametrize("seed", range(3))
def test_the_size_budget_on_separable_tables(seed):
    rng = np.random.default_rng(seed)
    X = rng.random((48, 60)) < 0.4
    y = X[:, :5] @ [3, -3, 2, 2, -2] + 0.3 * rng.logistic(size=48) > 0.5
    bounds = dict.fromkeys(range(60), (0, 1)) | dict.fromkeys([1, 4, 7], (-1, 0))
    weights = rng.uniform(0.5, 2, 48) if seed else None
    problem = lcpa.Problem(X, y, max_size=3, coef_bounds=bounds, scale=3.0, sample_weight=weights)
    oracle = brute_force(problem, 20).pool
    for card in oracle[::6]:
        found, counts = search(problem, card.objective + MARGIN)
        assert {other.support for other in oracle if other.objective <= card.objective} <= set(found)
        assert counts["size budget nodes"] > 0 and counts["dropped by slope"] > 0


@pytest.mark.parametrize("seed", range(6))
def test_a_last_real_feature_is_dropped_only_by_what_its_whole_range_can_gain(seed):
    """At a small scale the loss is nearly linear, so the plane is nearly exact at the ends of a range."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(100, 10))
    y = X @ rng.normal(size=10) + rng.logistic(size=100) > 0
    bounds = {j: [(-2, 2), (0, 2), (-2, 1)][j % 3] for j in range(10)}
    problem = lcpa.Problem(X, y, max_size=2, coef_bounds=bounds, scale=[1e-3, 0.05][seed % 2])
    oracle, dropped = brute_force(problem, 12).pool, 0
    for card in oracle:
        found, counts = search(problem, card.objective + MARGIN)
        assert {other.support for other in oracle if other.objective <= card.objective} <= set(found)
        dropped += counts["dropped by slope"]
    assert dropped > 0
