"""The oracle's costs, continuous features, offsets and losses, against other calculations."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from scipy import optimize

from lcpa import Problem
from lcpa.base.limits import MAX_OFFSET
from lcpa.constraints import AtLeast, Linear, MaxPoints, RiskRange
from lcpa.testing import brute_force, problems
from lcpa.testing.variants import RowLoss

CLASSES = [MaxPoints, Linear, RiskRange, AtLeast]
SMALL = {"max_features": 3, "max_rows": 20}
few = settings(max_examples=settings.default.max_examples // 2)


def assert_members_are_as_stated(problem, result):
    for card in result.pool:
        model = card.coef, card.intercept, card.scale
        assert problem.violated(*model) == []
        assert problem.objective(*model) == pytest.approx(card.objective, rel=1e-10, abs=1e-9)


@given(problems(point_penalty=None, offset=None, loss=None, constraints=CLASSES, max_models=30, **SMALL))
def test_whole_points_match_a_loop_over_every_model(problem):
    problem = problem.replace(intercept_bounds=(-3, 3))
    vectors = itertools.product(*(range(a, b + 1) for a, b in zip(*problem.coef_bounds, strict=True)))
    models = [model for model in itertools.product(vectors, range(-3, 4)) if not problem.violated(*model)]
    result = brute_force(problem, pool_size=4)
    least = min((problem.objective(*model) for model in models), default=math.inf)
    assert result.objective == pytest.approx(least, rel=1e-11, abs=1e-11)
    assert_members_are_as_stated(problem, result)


@few
@given(problems(scale="any", continuous=True, offset=None, constraints=CLASSES, max_models=6, **SMALL))
def test_no_nearby_or_whole_coefficient_beats_a_continuous_one(problem):
    result = brute_force(problem, pool_size=3)
    assert_members_are_as_stated(problem, result)
    low, high = (ends.copy() for ends in problem.coef_bounds)
    rng, real = np.random.default_rng(0), problem.continuous
    for spread in (1, 1e-3):
        centre = result.model.coef if result.model else 0
        tried = np.clip(centre + spread * rng.normal(size=len(low)), low, high)
        held = dict(enumerate(zip(np.where(real, tried, low), np.where(real, tried, high), strict=True)))
        assert result.objective <= brute_force(problem.replace(coef_bounds=held)).objective + 1e-9


def table(n_rows=80):
    rng = np.random.default_rng(3)
    X, offset = (
        np.column_stack([rng.normal(size=(n_rows, 2)), rng.integers(0, 2, n_rows)]),
        rng.normal(size=n_rows),
    )
    return X, X @ [0.7, -0.4, 1.5] + offset + rng.logistic(size=n_rows) > 1, offset


@pytest.mark.parametrize("continuous", [[0, 1], [0, 1, 2]])
def test_a_free_scale_with_continuous_features_is_logistic_regression(continuous):
    api = pytest.importorskip("statsmodels.api")
    X, y, offset = table()
    fit = api.Logit(y, api.add_constant(X), offset=offset).fit(disp=0)
    keywords = {"coef_bounds": {2: (1, 1)}, "min_size": 3, "l0_penalty": 0, "scale": "free"}
    result = brute_force(Problem(X, y, continuous=continuous, offset=offset, **keywords))
    card = result.model
    assert result.objective == pytest.approx(-fit.llf / len(y), abs=1e-10)
    assert card.scale * np.append(card.intercept, card.coef) == pytest.approx(fit.params, abs=1e-4)


@pytest.mark.parametrize("size", [1, 30, MAX_OFFSET - 5])
def test_a_free_scale_does_not_multiply_the_offset(size):
    X, y, offset = table()
    offset = offset + size * X[:, 2]  # which a negative point can cancel
    problem = Problem(X[:, 2:], y, offset=offset, scale="free", coef_bounds=(-1, 1), l0_penalty=0)
    by_cell = [Problem(X[rows], y[rows], offset=offset[rows]) for rows in (X[:, 2] == 0, X[:, 2] == 1)]
    least = sum(cell.no_model_loss * cell.n_rows for cell in by_cell) / len(y)
    assert brute_force(problem).objective == pytest.approx(least, abs=1e-9)


@pytest.mark.parametrize("continuous", [None, [0]])
def test_the_logistic_loss_as_a_function_has_the_same_optimum(continuous):
    X, y, offset = table(30)
    keywords = {"offset": offset, "continuous": continuous, "coef_bounds": (-1, 1), "max_size": 2}
    given = Problem(X, loss=RowLoss("logistic", tuple(y.astype(float))), **keywords)
    expected = brute_force(Problem(X, y, **keywords), 3)
    objectives = [card.objective for card in brute_force(given, 3).pool]
    assert objectives == pytest.approx([card.objective for card in expected.pool], abs=1e-10)


def test_an_intercept_far_from_zero_is_found_under_a_loss():
    X, _, _ = table(30)
    result = brute_force(Problem(X[:, 2:], loss=RowLoss("squares", tuple(5000 + 2 * X[:, 2])), scale=0.5))
    assert (result.model.intercept, result.model.points) == (10_000, {"x0": 4})
    assert result.model.scores_only


def test_a_kink_is_no_obstacle_to_a_continuous_coefficient():
    X, y, _ = table(30)
    signs, keywords = 2.0 * y - 1, {"intercept_bounds": (0, 0), "l0_penalty": 0, "continuous": [0, 1]}
    result = brute_force(Problem(X[:, :2], loss=RowLoss("hinge", tuple(y.astype(float))), **keywords))
    rows = np.hstack([-signs[:, None] * X[:, :2], -np.eye(30)])
    linear = optimize.linprog(
        [0, 0, *[1 / 30] * 30], rows, -np.ones(30), bounds=[(-5, 5)] * 2 + [(0, None)] * 30
    )
    assert result.objective == pytest.approx(linear.fun, abs=1e-9)


def test_what_cannot_be_listed_is_refused():
    X, y, _ = table()
    with pytest.raises(ValueError, match="needs whole points, but 'x0' is continuous"):
        brute_force(Problem(X, y, continuous=[0]), within=0.1)
    with pytest.raises(ValueError, match="over 50,000 models"):
        brute_force(Problem(X, y, continuous=[0], coef_bounds=(-200, 200)))
    with pytest.raises(ValueError, match="at most 6 continuous"):
        brute_force(Problem(np.tile(X, 3), y, continuous=range(7), max_size=7, coef_bounds=(0, 1)))
