"""`Problem(X, loss=f)` finds what enumeration finds, and a broken function proves nothing."""

import itertools
import math
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

import lcpa
from lcpa.constraints import AtLeast, Implies, Linear, MaxGroups, MaxPoints
from lcpa.core.user_loss import LossError
from lcpa.engine.mip import registry
from lcpa.engine.own_loss import curvature, lattice
from lcpa.engine.own_loss.row_test import RowTest
from lcpa.engine.own_loss.searcher import LossSearcher
from lcpa.losses import Cox, Poisson
from lcpa.testing import brute_force, problems

DRIVERS = list(itertools.product(["scip", "highs", "ortools"], ["lattice", "loss"]))
SMALL = {"max_size": 2, "coef_bounds": (-2, 2)}
ROWS = 80
rng = np.random.default_rng(0)
X = rng.integers(0, 2, (ROWS, 4))
SIGNAL = X @ [1.4, -1, 0.6, 0]
Y = (SIGNAL + rng.logistic(size=ROWS) > 0.5).astype(float)
COUNTS = rng.poisson(np.exp(SIGNAL))


def logistic(scores):
    return np.mean(np.logaddexp(0, scores) - Y * scores), (expit(scores) - Y) / ROWS


def squares(targets):
    return lambda scores: (np.mean((scores - targets) ** 2), 2 * (scores - targets) / ROWS)


def absolute(scores):
    return np.mean(np.abs(scores - SIGNAL)), np.sign(scores - SIGNAL) / ROWS


def times(factor, loss, constant=0.0):
    def scaled(scores):
        value, gradient = loss(scores)
        return factor * value + constant, factor * gradient

    return scaled


def assert_matches_enumeration(problem, pool_size=1, **options):
    oracle = brute_force(problem, pool_size)
    result = lcpa.solve(problem, pool_size=pool_size, time_limit=None, **options)
    rounding = 1e-13 * abs(oracle.objective) if oracle.pool else 0
    assert result.status == oracle.status
    assert all(entry.lower_bound <= oracle.objective + 1e-12 + rounding for entry in result.trace)
    expected = [card.objective for card in oracle.pool]
    assert [card.objective for card in result.pool] == pytest.approx(expected, abs=1e-8 + rounding, rel=0)
    return result


@pytest.mark.parametrize(("backend", "cuts"), DRIVERS)
@settings(max_examples=settings.default.max_examples // 2)
@given(
    problem=problems(
        loss=True,
        constraints=[MaxPoints, Linear, AtLeast, Implies, MaxGroups],
        point_penalty=None,
        continuous=None,
        offset=None,
        max_features=4,
        max_rows=60,
        max_models=60,
    ),
    aided=st.booleans(),
)
def test_every_driver_finds_what_enumeration_finds(backend, cuts, problem, aided):
    assert_matches_enumeration(problem, backend=backend, cuts=cuts, heuristics=aided, tightening=aided)


AWKWARD = {
    "negative": lambda: lcpa.Problem(X, loss=times(1, logistic, -1000), **SMALL),
    "huge": lambda: lcpa.Problem(X, loss=times(1e7, logistic), **SMALL),
    "a far intercept": lambda: lcpa.Problem(X, loss=squares(3e6 + 40 * SIGNAL), **SMALL),
    "kinks": lambda: lcpa.Problem(X / 2, loss=absolute, **SMALL),
    "overflow": lambda: lcpa.Problem(X * [1, 1, 1, 900], loss=Poisson(COUNTS), **SMALL),
}


@pytest.mark.parametrize(("backend", "cuts"), DRIVERS)
@pytest.mark.parametrize("kind", AWKWARD)
def test_the_master_stays_sound_under_an_awkward_loss(kind, backend, cuts):
    problem = AWKWARD[kind]().replace(coef_bounds=(-1, 1))
    assert_matches_enumeration(problem, backend=backend, cuts=cuts, heuristics=backend == "highs")


@pytest.mark.parametrize("cuts", ["lattice", "loss"])
def test_the_logistic_loss_as_a_function_gives_the_built_in_pool(cuts):
    options = {"max_variables": 2, "variables": {"a": [0, 3]}, "coef_bounds": (-2, 2)}
    result = lcpa.solve(lcpa.Problem(sparse.csr_array(X), loss=logistic, **options), cuts=cuts, pool_size=4)
    built_in = lcpa.solve(lcpa.Problem(X, Y, **options), pool_size=4)
    assert result.status == "optimal"
    assert [card.points for card in result.pool] == [card.points for card in built_in.pool]


@pytest.mark.parametrize("slope", [30, -30])
@pytest.mark.parametrize("columns", [1, 2])
def test_the_gap_closes_where_a_steep_loss_presses_on_a_constraint(columns, slope):
    table = X[:, :columns]
    options = {"continuous": range(columns), "intercept_bounds": (0, 0), "constraints": [MaxPoints(3)]}
    problem = lcpa.Problem(table, loss=squares(slope * table.sum(axis=1)), **options)
    result = lcpa.solve(problem, backend="highs", cuts="loss", heuristics=False, tightening=False)
    assert result.status == "optimal"
    assert sum(result.model.points.values()) == pytest.approx(math.copysign(3, slope))


def test_a_constraint_can_hold_continuous_coefficients_back():
    rule = Linear({0: 1, 1: -1}, high=1.1)
    options = {"continuous": [0, 1], "intercept_bounds": (0, 0), "l0_penalty": 0, "constraints": [rule]}
    result = lcpa.solve(lcpa.Problem(X[:, :2], loss=logistic, **options))
    on_the_limit = minimize(lambda w: logistic(X[:, :2] @ [w[0], w[0] - 1.1])[0], [0.0], tol=1e-12)
    assert (result.status, result.objective) == ("optimal", pytest.approx(on_the_limit.fun, abs=1e-8))


def test_a_continuous_year_is_proved_though_it_cannot_be_centred():
    years = np.column_stack([2000 + 10 * X[:, 0] + np.arange(ROWS) % 7, X[:, 1]])
    problem = lcpa.Problem(years, loss=logistic, continuous=[0], **SMALL)
    result, built_in = lcpa.solve(problem), lcpa.solve(lcpa.Problem(years, Y, continuous=[0], **SMALL))
    assert (result.status, result.objective) == ("optimal", pytest.approx(built_in.objective, abs=1e-8))


@pytest.mark.parametrize("tightening", [False, True])
def test_constraints_that_fail_only_together_are_infeasible(tightening):
    rules = [Linear({a: 1, b: -1}, low=0.01) for a, b in ((0, 1), (1, 2), (2, 0))]
    problem = lcpa.Problem(X / 2, loss=absolute, continuous=[0, 1, 2], constraints=rules)
    assert lcpa.solve(problem, heuristics=False, tightening=tightening).status == "infeasible"


def test_a_table_wider_than_a_fit_moves_is_proved_too(monkeypatch):
    for module in ("curvature", "descent", "branching", "relaxing"):
        monkeypatch.setattr(f"lcpa.engine.own_loss.{module}.MOST_COLUMNS", 3)
    assert X.shape[1] > curvature.MOST_COLUMNS
    assert_matches_enumeration(lcpa.Problem(X, loss=logistic, **SMALL))


def test_a_path_of_sizes_and_the_heuristics_alone():
    problem = lcpa.Problem(X, loss=times(1, Poisson(COUNTS), -5), **SMALL)
    best = [brute_force(problem.replace(max_size=size)).objective for size in (1, 2)]
    assert [result.objective for result in lcpa.solve_path(problem)] == pytest.approx(best)
    quick = lcpa.solve(problem, certify=False)
    assert (quick.status, quick.objective) == ("heuristic", pytest.approx(best[1]))
    assert quick.lower_bound <= best[1]


@pytest.mark.parametrize("cuts", ["lattice", "loss"])
def test_a_stop_at_any_call_leaves_a_valid_bound(cuts):
    loss, stop, left = times(1, logistic, -3), threading.Event(), [math.inf]

    def counted(scores):
        left[0] -= 1
        if left[0] <= 0:
            stop.set()
        return loss(scores)

    problem = lcpa.Problem(X, loss=counted, **SMALL)
    optimum, bounds = brute_force(problem).objective, set()
    for left[0] in (1, 20, 40, 60, 80, 120):
        stop.clear()
        result = lcpa.solve(problem, cuts=cuts, stop=stop)
        assert result.lower_bound <= optimum <= result.objective + 1e-12
        bounds.add(result.lower_bound > -math.inf)
    assert bounds == {False, True}


# Lattice planes


@pytest.mark.parametrize(
    ("loss", "options"),
    [
        (logistic, {}),
        (absolute, {"scale": 0.7}),
        (Poisson(COUNTS), {"offset": np.linspace(-1, 0.4, ROWS), "point_penalty": lambda p: 0.01 * p * p}),
    ],
    ids=["logistic", "kinks", "an offset"],
)
def test_a_lattice_plane_is_under_every_model_and_above_the_smooth_loss(monkeypatch, loss, options):
    problem, planes, deepest = lcpa.Problem(X, loss=loss, **SMALL | options), [], LossSearcher.deepest_plane

    def watched(searcher, task, reach, accuracy, gradient):
        if found := deepest(searcher, task, reach, accuracy, gradient):
            point = np.zeros(5)
            point[found[1].ranges[:, 0].astype(int)] = found[1].ranges[:, 3] / problem.scale
            planes.append((found[0], gradient.copy(), point))
        return found

    def loss_at(point):
        return problem.model_loss(point[:-1], point[-1], problem.scale)

    monkeypatch.setattr(LossSearcher, "deepest_plane", watched)
    assert_matches_enumeration(problem, heuristics=False)
    models = np.array(list(itertools.product(range(-2, 3), repeat=5)), float)
    losses = np.array(list(map(loss_at, models)))
    assert all((constant + models @ slopes <= losses).all() for constant, slopes, _ in planes)
    assert any(constant + slopes @ point > loss_at(point) + 1e-3 for constant, slopes, point in planes)


def with_a_limit_on_the_mean(scores):
    """A sum over the rows, but only while the mean score is low."""
    value, gradient = logistic(scores)
    excess = max(scores.mean() - 0.2, 0)
    return value + excess**2, gradient + 2 * excess / ROWS


@pytest.mark.parametrize("loss", [Cox(COUNTS, Y), with_a_limit_on_the_mean], ids=["Cox", "partly a sum"])
def test_a_loss_that_joins_rows_gets_no_lattice_planes(monkeypatch, loss):
    monkeypatch.delattr(lattice.Lattice, "plane")
    assert_matches_enumeration(lcpa.Problem(X, loss=loss, **SMALL))


@pytest.fixture
def seeming_a_sum(monkeypatch):
    monkeypatch.setattr(RowTest, "passes_on_random_cards", lambda test: True)


def test_the_table_of_slopes_ends_where_the_loss_stops_being_a_sum(seeming_a_sum):
    assert_matches_enumeration(lcpa.Problem(X, loss=with_a_limit_on_the_mean, **SMALL), heuristics=False)


def test_a_loss_that_only_seemed_a_sum_is_an_error_whose_advice_works(seeming_a_sum):
    contrast = (X[:, 0] - X[:, 0].mean()) / X[:, 0].var() / ROWS

    def with_a_limit_on_a_difference(scores):
        (value, gradient), excess = logistic(scores), max(contrast @ scores - 1.5, 0)
        return value + excess**2 / 100, gradient + excess * contrast / 50

    problem = lcpa.Problem(X, loss=with_a_limit_on_a_difference, **SMALL)
    with pytest.raises(LossError, match="acted as a sum.*cuts='loss'"):
        lcpa.solve(problem, heuristics=False)
    assert_matches_enumeration(problem, cuts="loss")


# Functions that break their promises


def with_gradient(change):
    return lambda scores: (logistic(scores)[0], change(logistic(scores)[1]))


def wavy(scores):
    value, gradient = logistic(scores)
    return value + np.mean(np.sin(2 * scores)), gradient + 2 * np.cos(2 * scores) / ROWS


BELOW = "below one of its own tangent planes"
BROKEN = {
    "NaN": (lambda scores: (math.nan, scores), "returned NaN"),
    "NaN later": (lambda s: (math.nan, s) if np.ptp(s) > 2.1 else logistic(s), "returned NaN"),
    "NaN in the gradient": (with_gradient(lambda g: g * np.nan), "gradient with NaN"),
    "minus infinity": (lambda scores: (-math.inf, scores), "returned -inf"),
    "always infinite": (lambda scores: (math.inf, scores), "infinite on the card with no points"),
    "no gradient": (lambda scores: 1.0, "must return a pair"),
    "a value a row": (lambda scores: (scores, scores), r"value of shape \(80,\)"),
    "a column": (with_gradient(lambda g: g[:, None]), r"gradient of shape \(80, 1\)"),
    "a sum's gradient": (with_gradient(lambda g: g * ROWS), BELOW),
    "half the gradient": (with_gradient(lambda g: g / 2), BELOW),
    "a zero gradient": (with_gradient(lambda g: g * 0), BELOW),
    "not convex": (wavy, BELOW),
    "no best intercept": (lambda s: (s.mean(), np.full(ROWS, 1 / ROWS)), "give intercept_bounds"),
}


@pytest.mark.parametrize(("backend", "cuts"), [("scip", "lattice"), ("scip", "loss"), ("highs", "lattice")])
@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_function_stops_the_solve(fault, backend, cuts):
    loss, message = BROKEN[fault]
    with pytest.raises(LossError, match=message):
        lcpa.solve(lcpa.Problem(X, loss=loss, **SMALL), backend=backend, cuts=cuts, heuristics=False)


def test_the_functions_own_error_reaches_the_caller_from_inside_the_solver():
    calls = itertools.count()

    def failing(scores):
        return logistic(scores) if next(calls) < 90 else 1 / 0

    with pytest.raises(ZeroDivisionError):
        lcpa.solve(lcpa.Problem(X, loss=failing), cuts="loss", heuristics=False)


def test_a_function_may_write_to_its_argument_and_reuse_its_answer():
    buffer = np.empty(ROWS)

    def thrifty(scores):
        value, buffer[:] = logistic(scores)
        scores[:] = np.nan
        return value, buffer

    result = lcpa.solve(lcpa.Problem(X, loss=thrifty, **SMALL))
    assert result.objective == pytest.approx(lcpa.solve(lcpa.Problem(X, Y, **SMALL)).objective)
    assert result.status == "optimal"


# Settings


def test_the_default_is_an_installed_solver_or_advice(monkeypatch):
    problem = lcpa.Problem(X, loss=logistic, **SMALL)
    assert lcpa.solve(problem).model.settings["backend"] == "scip"
    monkeypatch.setattr(registry, "unavailable", lambda name: None if name == "ortools" else "absent")
    assert lcpa.solve(problem).model.settings["backend"] == "ortools"
    monkeypatch.setattr(registry, "unavailable", lambda name: "absent")
    with pytest.raises(ValueError, match="pip install pyscipopt"):
        lcpa.solve(problem)


def test_support_cuts_are_refused():
    with pytest.raises(ValueError, match="needs the logistic loss.*cuts='lattice'"):
        lcpa.solve(lcpa.Problem(X, loss=logistic), cuts="all")
