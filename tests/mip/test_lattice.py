"""`cuts="lattice"`: what the oracle says of a node is true, and the solver's own tree makes the proof."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linprog, minimize

import lcpa
from lcpa.constraints import Accept, AtLeast, Linear, MaxGroups, MaxPoints, RiskRange
from lcpa.core.adapter import Adapter, Ending, NodeOracle, Outcome
from lcpa.engine.certified.run import Run
from lcpa.engine.mip import audit, choices, queries
from lcpa.solvers.scip import ScipAdapter
from lcpa.testing import brute_force

RANGES = {"coef_bounds": (-1, 2), "intercept_bounds": (-2, 1), "max_size": 3}
KINDS = {
    "plain": {},
    "no penalty": {"l0_penalty": 0},
    "penalties": {"l0_penalty": {0: 0.03, 3: 0.004}, "min_size": 1},
    "one-sided": {"coef_bounds": {0: (0, 2), 1: (-2, 0), 2: (1, 2), 3: (-1, 1), 4: (-1, 1)}},
    "groups": {"constraints": [MaxGroups([[0, 1], [2, 3]], 1), AtLeast([3, 4], 1)]},
    "priced": {"constraints": [RiskRange({0: 1}, 0.1, 0.4), Linear({1: 1, 2: 1}, high=0)], "scale": 0.6},
    "ridge": {"point_penalty": lambda p: 0.004 * p * p, "constraints": [MaxPoints(4)]},
    "barred": {"point_penalty": lambda p: math.inf if p == 1 else 0.002},
    "offset": {"offset": np.linspace(-1, 0.7, 150)},
}


def table(columns, seed):
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(150, 5)) + 0.6 * rng.normal(size=(150, 1))
    X = {"binary": latent > 0, "whole": np.rint(latent), "real": np.round(latent, 2)}[columns]
    return X, X @ [1.5, -1, 1, 0.5, 0] + rng.logistic(size=150) > 1


class Asking(Adapter):
    """Hands its model and oracle to a function, and proves nothing."""

    lazy = True

    def __init__(self, ask):
        self.ask = ask

    def solve(self, model, limits, oracle=None):
        if isinstance(oracle, NodeOracle):
            self.ask(model, oracle)
        return Outcome(Ending.STOPPED)


def random_node(model, rng, features):
    """Bounds with some features used, some unused and some ranges narrowed."""
    low, high = model.low.copy(), model.high.copy()
    for j in range(features):
        used, draw = features + 1 + j, rng.random()
        if draw < 0.4:
            low[used] = 1
        elif draw < 0.6 and low[used] == 0:
            high[used] = 0
    for j in np.flatnonzero(rng.random(features + 1) < 0.15):
        low[j], high[j] = np.sort(rng.integers(low[j], high[j] + 1, 2))
    for j, name in enumerate(model.names):
        low[j] += name.startswith("choice") and rng.random() < 0.5
    return low, high


@pytest.mark.parametrize("columns", ["binary", "whole", "real"])
@pytest.mark.parametrize("kind", KINDS)
def test_advice_loses_no_model_under_the_cutoff(monkeypatch, columns, kind):
    monkeypatch.setattr("lcpa.engine.mip.drivers.similar_features", lambda run: [(0, 3), (1, 4)])
    problem = lcpa.Problem(*table(columns, len(kind)), **RANGES | KINDS[kind])
    ends = zip([*problem.low, -2], [*problem.high, 1], strict=True)
    points = np.array(list(itertools.product(*(range(low, high + 1) for low, high in ends))), dtype=float)
    points = points[np.count_nonzero(points[:, :-1], axis=1) <= 3]
    points = points[[not problem.violated(point[:-1], point[-1]) for point in points]]
    logits = problem.scale * (points[:, :-1] @ problem.X.T + points[:, -1:]) + KINDS[kind].get("offset", 0)
    losses = np.logaddexp(0, np.where(problem.y, -logits, logits)).mean(axis=1)
    objectives = losses + [problem.penalty(np.flatnonzero(p), p[p != 0]) for p in points[:, :-1]]
    start = points[np.argsort(objectives)[12]]  # so that a dozen models are under the cutoff
    seen = set()

    def ask(model, oracle):
        master, rng = oracle.cuts.master, np.random.default_rng(0)
        wanted = objectives < oracle.run.cutoff
        xs = np.array([master.encode(*pair) for pair in zip(points[wanted], losses[wanted], strict=True)])
        for _ in range(40):
            low, high = random_node(model, rng, 5)
            advice = oracle.advise(low, high)
            assert max((audit.miss(row, x) for row in advice.rows for x in xs), default=0) <= 1e-9
            assert (advice.low >= low).all() and (advice.high <= high).all()
            inside = xs[((low <= xs) & (xs <= high)).all(axis=1)]
            assert ((advice.low <= inside) & (inside <= advice.high)).all()
            if advice.branch and not advice.empty:
                column, value = advice.branch
                assert advice.low[column] < value < advice.high[column] and value % 1 == 0.5
                seen.add("branch")
            if len(inside) and (advice.high < high).any():
                seen.add("narrowed")

    initial = lcpa.Scorecard(start[:-1].astype(int), start[-1], problem.scale, problem.feature_names)
    lcpa.solve(problem, backend=Asking(ask), cuts="lattice", heuristics=False, initial=initial)
    assert seen == {"branch", "narrowed"}


def thresholds(seed, variables=5, rows=400):
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(rows, variables))
    X = np.hstack([latent[:, [j]] > [-0.6, -0.2, 0.2, 0.6] for j in range(variables)])
    return X, latent @ rng.normal(size=variables) + rng.logistic(size=rows) > 0


def test_the_thresholds_of_a_variable_form_a_choice():
    found = []
    backend = Asking(lambda model, oracle: found.extend(oracle.cuts.master.choices))
    lcpa.solve(lcpa.Problem(*thresholds(0)), backend=backend, cuts="lattice", tightening=False)
    assert sorted(found) == [tuple(range(first, first + 4)) for first in range(0, 20, 4)]


@pytest.mark.parametrize("aided", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_tree_on_choices_finds_the_optimum(monkeypatch, seed, aided):
    monkeypatch.setattr(choices, "MOST_FEATURES", 17 + seed)
    problem = lcpa.Problem(*thresholds(seed), max_size=3, coef_bounds=(-2, 2))
    result = lcpa.solve(problem, backend="scip", cuts="lattice", heuristics=aided, tightening=aided)
    assert (result.status, result.objective) == ("optimal", pytest.approx(lcpa.solve(problem).objective))


@pytest.mark.parametrize("max_size", [1, 3, 30])
def test_one_plane_gives_the_lp_the_bound_of_the_relaxation(max_size):
    """With 30 real columns the working set has to grow, and at a small size the budget binds."""
    rng = np.random.default_rng(1)
    X = rng.normal(size=(300, 30))
    y = X @ rng.normal(size=30) + 2 * rng.logistic(size=300) > 0
    problem = lcpa.Problem(X, y, max_size=max_size, coef_bounds=(-1, 1), l0_penalty=0)
    bounds = []

    def ask(model, oracle):
        rows = [*model.rows, *oracle.advise(model.low, model.high).rows]
        matrix, low, high = replace(model, rows=rows).matrix()
        sides, both = np.append(high, -low), np.vstack([matrix.toarray(), -matrix.toarray()])
        finite = np.isfinite(sides)
        solved = linprog(model.cost, both[finite], sides[finite], bounds=np.c_[model.low, model.high])
        bounds.append(oracle.cuts.master.objective(solved.fun))

    def loss(parts):
        signs = np.where(y, -1, 1)
        margins = signs * (X @ (parts[:30] - parts[30:60]) + parts[60])
        slopes = signs / (1 + np.exp(-margins)) / len(y)
        return np.logaddexp(0, margins).mean(), np.r_[slopes @ X, -slopes @ X, slopes.sum()]

    lcpa.solve(problem, backend=Asking(ask), cuts="lattice", tightening=False)
    budget = {"type": "ineq", "fun": lambda parts: max_size - parts[:60].sum()}
    limits = [(0, 1)] * 60 + [(None, None)]
    least = minimize(loss, np.zeros(61), jac=True, bounds=limits, constraints=budget, tol=1e-10).fun
    assert 0.97 * least <= bounds[0] <= least + 1e-8


@pytest.mark.parametrize("aided", [False, True])
def test_the_proof_needs_no_native_search(planted, monkeypatch, backend, aided):
    problem = planted(9, rows=300, max_size=3, coef_bounds=(-2, 2))
    optimum = lcpa.solve(problem).objective
    monkeypatch.delattr(Run, "exhaust")
    monkeypatch.delattr(queries, "tail")
    result = lcpa.solve(problem, backend=backend, cuts="lattice", heuristics=aided, tightening=aided)
    assert (result.status, result.objective) == ("optimal", pytest.approx(optimum, abs=1e-8))
    assert set(result.stats.cuts) == {"lattice"}


@pytest.mark.parametrize("aided", [False, True])
def test_an_lps_tolerance_at_a_single_model_calls_for_no_support_cut(planted, aided):
    for seed in range(8):
        problem = planted(6, rows=400, seed=seed, max_size=3)
        result = lcpa.solve(problem, backend="scip", cuts="lattice", heuristics=aided, tightening=aided)
        assert (result.status, set(result.stats.cuts)) == ("optimal", {"lattice"})


def test_a_lazy_adapter_that_asks_for_no_advice_still_proves(planted):
    class Plain:
        def __init__(self, oracle):
            for name in ("enforce", "accepts", "separate", "suggest", "progress"):
                setattr(self, name, getattr(oracle, name))

    class Old(ScipAdapter):
        def solve(self, model, limits, oracle=None):
            return super().solve(model, limits, Plain(oracle))

    problem = planted(6, **RANGES)
    result = lcpa.solve(problem, backend=Old(), cuts="lattice")
    assert (result.status, result.objective) == ("optimal", pytest.approx(brute_force(problem).objective))


def test_a_rule_that_is_not_linear_needs_support_cuts(planted, backend):
    problem = planted(4, constraints=[Accept(lambda points: sum(map(abs, points.values())) == 3)], **RANGES)
    result = lcpa.solve(problem, backend=backend)
    assert (result.status, result.objective) == ("optimal", pytest.approx(brute_force(problem).objective))
    for cuts in ("lattice", "loss"):
        with pytest.raises(ValueError, match="cannot express Accept.*cuts='all'"):
            lcpa.solve(problem, backend=backend, cuts=cuts)


def test_variables_and_their_penalties_reach_the_master(planted, backend, cuts):
    variables = {"a": [0, 1], "b": [2, 3]}
    problem = planted(5, variables=variables, max_variables=2, coef_bounds=(-1, 2), l0_penalty={1: 0.05})
    result = lcpa.solve(problem, backend=backend, cuts=cuts, heuristics=False)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(brute_force(problem).objective, abs=1e-8)
