"""The oracle is itself checked, against slower and plainer calculations."""

import itertools
import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from scipy import optimize, sparse

from lcpa import Problem
from lcpa.constraints import AtLeast, AtMost, RiskRange
from lcpa.testing import brute_force, problems


def entropy(p):
    return -p * math.log(p) - (1 - p) * math.log(1 - p)


def vectors(problem):
    return itertools.product(*(range(a, b + 1) for a, b in zip(problem.low, problem.high, strict=True)))


@given(problems(max_features=3, max_rows=20, max_models=60))
def test_fixed_scale_matches_a_loop_over_every_intercept(problem):
    low, high = problem.intercept_bounds or (-6, 6)
    problem = problem.replace(intercept_bounds=(max(low, -6), min(high, 6)))
    best = {}
    for coef, intercept in itertools.product(vectors(problem), range(-6, 7)):
        if not problem.violated(coef, intercept):
            support = tuple(np.flatnonzero(coef))
            best[support] = min(best.get(support, math.inf), problem.objective(coef, intercept))
    result = brute_force(problem, pool_size=4)
    assert result.status == ("optimal" if best else "infeasible")
    assert result.objective == pytest.approx(min(best.values(), default=math.inf), rel=1e-12, abs=1e-12)
    for card in result.pool:
        assert card.objective == pytest.approx(best[card.support], rel=1e-12, abs=1e-12)


@given(problems(scale="any", max_models=150))
def test_every_pool_member_is_feasible_and_has_its_objective(problem):
    for card in brute_force(problem, pool_size=50).pool:
        model = card.coef, card.intercept, card.scale
        assert problem.violated(*model) == []
        assert problem.objective(*model) == pytest.approx(card.objective, rel=1e-10, abs=1e-9)


@given(problems(scale="free", constraints=[RiskRange], max_features=2, max_rows=20, max_models=9))
def test_free_scale_is_not_beaten_by_a_general_optimiser(problem):
    optimum = brute_force(problem).objective
    for coef in map(np.array, vectors(problem)):
        slopes = [[sum(weight * coef[j] for j, weight in row.coef.items()), 1] for row in problem.rows]
        lows, highs = [row.low + 1e-8 for row in problem.rows], [row.high - 1e-8 for row in problem.rows]
        scale, offset = optimize.minimize(
            lambda v, coef=coef: problem.objective(coef, v[1] / v[0], v[0]),
            [1.0, 0.0],
            method="SLSQP",
            bounds=[(1e-6, 100), (-500, 500)],
            constraints=optimize.LinearConstraint(slopes, lows, highs),
            tol=1e-12,
        ).x
        if not problem.violated(coef, offset / scale, scale):
            assert optimum <= problem.objective(coef, offset / scale, scale) + 1e-10


def two_cells(size=1.0, **settings):
    """One feature: 2 events in 10 rows without it, and 7 in 10 with it."""
    y = [1] * 2 + [0] * 8 + [1] * 7 + [0] * 3
    return Problem([[0]] * 10 + [[size]] * 10, y, scale="free", l0_penalty=0, **settings)


@pytest.mark.parametrize("size", [1.0, 1e-6, 1e8])
def test_a_free_scale_reaches_the_entropy_of_two_cells(size):
    assert brute_force(two_cells(size)).objective == pytest.approx(
        (entropy(0.2) + entropy(0.7)) / 2, abs=1e-12
    )


def test_a_forced_feature_of_the_wrong_sign_does_as_well_as_none():
    result = brute_force(two_cells(coef_bounds=(-3, -1)))
    assert result.objective == pytest.approx(entropy(0.45), abs=1e-11)
    assert result.model.scale > 0


def test_risk_ranges_pin_the_risks_of_a_free_scale():
    result = brute_force(two_cells(constraints=[RiskRange({0: 1}, low=0.9), RiskRange({}, high=0.1)]))
    by_hand = -(2 * math.log(0.1) + 8 * math.log(0.9) + 7 * math.log(0.9) + 3 * math.log(0.1)) / 20
    assert result.objective == pytest.approx(by_hand, abs=1e-11)


def test_a_small_column_separates_the_rows_that_a_large_one_ties():
    X = [[-1e4, 0], [0, 0], [0, 2**-10], [1e4, 0]]
    result = brute_force(Problem(X, [0, 0, 1, 1], scale="free", l0_penalty=0, coef_bounds=(-1, 1)))
    assert result.objective < 1e-12
    assert math.isfinite(result.model.scale)


def test_an_empty_model_has_scale_one():
    assert brute_force(two_cells(max_size=0)).model.scale == 1


def test_an_infeasible_problem_has_no_model():
    result = brute_force(two_cells(constraints=[AtLeast([0], 1), AtMost([0], 0)]))
    assert (result.status, result.model, result.pool) == ("infeasible", None, [])
    assert result.objective == result.lower_bound == result.gap == math.inf


def test_sparse_input_gives_the_dense_answer():
    X, y = np.tri(6, 3), [0, 1, 0, 1, 1, 1]
    assert brute_force(Problem(sparse.csr_array(X), y)).objective == brute_force(Problem(X, y)).objective


def test_a_large_problem_is_refused():
    with pytest.raises(ValueError, match="too many"):
        brute_force(Problem(np.eye(500), np.arange(500) % 2, max_size=None))


def test_it_needs_neither_hypothesis_nor_the_engine():
    code = """
import sys, lcpa
lcpa.testing.brute_force(lcpa.Problem([[0], [1]], [0, 1]))
assert not [name for name in sys.modules if name.startswith(("hypothesis", "lcpa.engine", "lcpa_ext"))]
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
def test_a_wide_column_costs_the_fractions_of_another_no_digits(layout):
    rng = np.random.default_rng(0)
    known, small = np.arange(60) % 5 > 0, rng.normal(size=60)
    y = known & (small + rng.logistic(size=60) > 0)
    bounds = {"coef_bounds": {0: (1, 1), 1: (-2, 2)}, "scale": 0.7}
    narrow, wide = (Problem(layout(np.c_[known * top, small]), y, **bounds) for top in (100, 5e11))
    expected, result = brute_force(narrow).objective, brute_force(wide)
    assert result.objective == pytest.approx(expected, abs=1e-13)
    assert wide.objective(result.model.coef, result.model.intercept) == pytest.approx(expected, abs=1e-13)


@pytest.mark.parametrize(("points", "label"), [(1, [0, 1]), (-1, [1, 0])])
def test_of_two_intercepts_that_tie_the_one_nearer_zero_wins(points, label):
    assert brute_force(Problem([[0], [1]], label, coef_bounds=(points, points))).model.intercept == 0
    beside_a_constant = Problem([[0, 1], [1, 1]], label, coef_bounds=[(points, points), (3, 3)])
    assert brute_force(beside_a_constant).model.intercept == (-3 if points > 0 else -2)
