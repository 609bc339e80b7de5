"""Costs of points, MaxPoints, continuous coefficients and offsets in the master, against enumeration."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from model_readers import READERS
from scipy.optimize import linprog

import lcpa
from lcpa.constraints import AtLeast, Implies, Linear, MaxGroups, MaxPoints, RiskRange
from lcpa.core.adapter import UserCut
from lcpa.core.settings import Settings
from lcpa.engine.certified.run import Run
from lcpa.engine.certified.state import State
from lcpa.engine.data.instance import Instance
from lcpa.engine.mip import audit
from lcpa.engine.mip.master import INTEGER_UNIT, PRICE, UNIT, Master
from lcpa.testing import brute_force, problems

SMALL = {"coef_bounds": (-2, 3), "intercept_bounds": (-2, 1), "max_size": 2}
COSTS = {
    "ridge": lambda p: 0.01 * p * p,
    "lasso": lambda p: 0.02 * abs(p),
    "one-sided": lambda p: 0.03 * max(p, 0),
    "concave": lambda p: 0.02 * math.sqrt(abs(p)),
    "a set": lambda p: 0.0 if p in (-2, 1, 3) else math.inf,
}
VARIANTS = {"point_penalty": None, "continuous": None, "offset": None}
RULES = [MaxPoints, Linear, AtLeast, Implies, MaxGroups, RiskRange]


def master_of(problem, integers_only=False):
    run = Run(State(problem, Settings()), Instance.of(problem))
    return Master(run, integers_only, supports_only=False, stop=lambda: False)


def least_cost(master, held):
    """Of the LP relaxation, with some columns held, as an objective."""
    model = master.model([])
    matrix, low, high = model.matrix()
    sides, both = np.append(high, -low), np.vstack([matrix.toarray(), -matrix.toarray()])
    bounds = np.c_[model.low, model.high]
    bounds[list(held)] = np.array(list(held.values()))[:, None]
    solved = linprog(model.cost, both[np.isfinite(sides)], sides[np.isfinite(sides)], bounds=bounds)
    return master.objective(solved.fun) if solved.status == 0 else math.inf


@pytest.mark.parametrize("integers_only", [False, True])
@pytest.mark.parametrize("cost", COSTS)
def test_the_master_holds_exactly_the_feasible_models_at_their_cost(planted, cost, integers_only):
    problem = planted(2, point_penalty=COSTS[cost], constraints=[MaxPoints(4)], **SMALL)
    master = master_of(problem, integers_only)
    model = master.model([])
    for coef in map(np.array, itertools.product(range(-2, 4), repeat=2)):
        x = master.encode(np.append(coef, 0.0), 0.0)
        assert (audit.flaw(model, x, 0.0) is None) == (not problem.violated(coef, 0))
        if not problem.violated(coef, 0):
            penalty = problem.penalty(np.flatnonzero(coef), coef[coef != 0])
            assert penalty - 1e-9 <= master.objective(model.cost @ x) <= penalty


@pytest.mark.parametrize("cost", COSTS)
def test_the_lp_charges_the_convex_hull_of_the_costs(planted, cost):
    problem = planted(1, point_penalty=COSTS[cost], l0_penalty=0.005, **SMALL)
    values = [p for p in range(-2, 4) if not p or COSTS[cost](p) < math.inf]
    costs = [COSTS[cost](p) + 0.005 if p else 0 for p in values]
    for points in (-2, -0.5, 0, 0.25, 1.5, 2, 3):
        hull = linprog(costs, A_eq=[values, np.ones(len(values))], b_eq=[points, 1]).fun
        assert least_cost(master_of(problem), {0: points}) == pytest.approx(hull, abs=1e-9)


@pytest.mark.parametrize("integers_only", [False, True])
def test_no_row_loses_a_continuous_coefficient(planted, integers_only):
    """Whole weights would let a row on whole points round its sides inwards, and 1/3 is on no grid."""
    rules = [Linear({0: 1, 1: 2}, high=1.7), MaxPoints(3), RiskRange({0: 1}, high=0.9), AtLeast([0], 1)]
    bounds = {0: (-1 / 3, 1.7), 1: (0, 2), 2: (0.1, 0.1)}
    problem = planted(3, continuous=[0, 2], coef_bounds=bounds, constraints=rules, scale=0.9)
    master, rng = master_of(problem, integers_only), np.random.default_rng(0)
    points = [np.array([real, whole, 0.1, -1]) for real in (-1 / 3, -0.3, 1e-9, 0.7, 1.7) for whole in (0, 1)]
    planes = [master.run.cut(point + rng.choice([0, 0.1], 4), lattice=True) for point in points]
    model = master.model([*master.limit_rows(), *(master.loss_row(*plane) for plane in planes)])
    feasible = [point for point in points if not problem.violated(point[:-1], point[-1])]
    assert len(feasible) == 7
    for point in feasible:
        x = master.encode(point, problem.model_loss(point[:-1], point[-1], 0.9))
        assert audit.flaw(model, x, 1e-15) is None
        assert master.model_at(x) == pytest.approx(point, abs=1e-4)


@settings(max_examples=settings.default.max_examples // 2)
@given(
    problem=problems(constraints=RULES, max_features=4, **VARIANTS),
    aided=st.booleans(),
    pool_size=st.sampled_from([1, 1, 2]),
)
@pytest.mark.parametrize("backend", ["scip", "highs", "ortools"])
@pytest.mark.parametrize("cuts", ["all", "lattice", "loss"])
def test_every_mode_finds_what_enumeration_finds(backend, cuts, problem, aided, pool_size):
    oracle = brute_force(problem, pool_size)
    aids = {"heuristics": aided, "tightening": aided, "time_limit": None}
    result = lcpa.solve(problem, backend=backend, cuts=cuts, pool_size=pool_size, **aids)
    assert result.status == oracle.status and result.lower_bound <= oracle.objective + 1e-12
    expected = [card.objective for card in oracle.pool]
    assert [card.objective for card in result.pool] == pytest.approx(expected, abs=1e-8)


@pytest.fixture(scope="module")
def everything(planted):
    problem = planted(
        4,
        feature_names=list("abcd"),
        coef_bounds={"a": (-0.75, 0.6), "b": (-2, 3), "c": (-2, 3), "d": (-2, 3)},
        continuous=["a"],
        point_penalty={"b": COSTS["ridge"], "c": COSTS["a set"]},
        constraints=[MaxPoints(4)],
        offset=np.linspace(-0.5, 1, 120),
        intercept_bounds=(-3, 3),
    )
    return problem, brute_force(problem)


def test_all_of_them_at_once(everything, backend, cuts):
    problem, best = everything
    result = lcpa.solve(problem, backend=backend, cuts=cuts, heuristics=False)
    assert (result.status, result.objective) == ("optimal", pytest.approx(best.objective, abs=1e-8))
    assert result.model.coef[0] % 1


@pytest.mark.parametrize("suffix", ["lp", "mps"])
@pytest.mark.parametrize(("writer", "unit"), [("highs", UNIT * PRICE), ("ortools", INTEGER_UNIT)])
def test_a_written_master_has_them_all(everything, tmp_path, writer, unit, suffix):
    problem, path = everything[0].replace(continuous=None, coef_bounds=(-2, 3)), tmp_path / f"m.{suffix}"
    best = lcpa.solve(problem, backend=writer, cuts="loss", master_file=path, heuristics=False)
    cost, values = READERS["highs"](str(path))
    assert cost / unit == pytest.approx(best.objective, abs=1e-7)
    assert [values[f"points({name})"] for name in "abcd"] == pytest.approx(best.model.coef)
    assert {"cost(b)", "has(c_minus2)", "has(c_3)", "magnitude(d)"} <= set(values)
    assert "has(c_2)" not in values


def test_a_written_master_keeps_a_coefficient_continuous(planted, tmp_path):
    problem, path = planted(2, continuous=[0], coef_bounds={0: (0.25, 0.75)}), tmp_path / "m.lp"
    best = lcpa.solve(problem, backend="scip", cuts="loss", master_file=path, certify=False)
    cost, values = READERS["scip"](str(path))
    assert 0.25 <= values["points(x0)"] <= 0.75 and cost / (UNIT * PRICE) <= best.objective


@pytest.mark.parametrize("backend", ["scip", "ortools"])
def test_the_users_hooks_see_a_continuous_coefficient_in_points(everything, backend):
    (problem, best), seen = everything, []
    near = best.model.coef[0]

    def around_the_best(values):
        seen.append(values["points[a]"])
        return UserCut({"points[a]": 1}, near - 0.01, near + 0.01)

    hooks = {"user_cuts": around_the_best, "user_heuristic": lambda values: {"a": -0.3, "d": 1}}
    result = lcpa.solve(problem, backend=backend, cuts="loss", initial=best.model, **hooks)
    assert (result.status, result.objective) == ("optimal", pytest.approx(best.objective, abs=1e-8))
    assert seen and all(-0.75 - 1e-6 <= value <= 0.6 + 1e-6 for value in seen)
