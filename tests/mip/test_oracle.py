"""The oracle's promises, tried on solvers that behave as Gurobi and CPLEX do."""

from dataclasses import replace

import numpy as np
import pytest

import lcpa
from lcpa.core.adapter import Ending
from lcpa.engine.mip import audit, lazy
from lcpa.engine.mip.master import Master
from lcpa.solvers.highs import HighsAdapter
from lcpa.testing import brute_force

BARE = {"heuristics": False, "tightening": False}
SMALL = {"max_size": 2, "coef_bounds": (-2, 2), "intercept_bounds": (-2, 2)}


class Tolerant(HighsAdapter):
    """Accepts a candidate if the rows that it is given miss it only slightly, and never asks again."""

    lazy = True

    def solve(self, model, limits, oracle=None):
        while True:
            outcome = super().solve(model, limits)
            if outcome.status is not Ending.OPTIMAL:
                return replace(outcome, points=())
            x = outcome.points[-1]
            rows = oracle.enforce(x)
            if all(audit.miss(row, x) <= max(5e-4, 1e-6 * np.abs(row.values).max()) for row in rows):
                return replace(outcome, points=[x])
            model = replace(model, rows=[*model.rows, *rows])


@pytest.mark.parametrize("cuts", ["lattice", "loss"])
@pytest.mark.parametrize("fault", ["a wide column", "shallow planes"])
def test_a_candidate_is_cut_off_by_more_than_a_solvers_tolerance(planted, monkeypatch, cuts, fault):
    problem = planted(3, **SMALL)
    if fault == "a wide column":
        problem = lcpa.Problem(problem.X * [1, 1, 1e4], problem.y, **SMALL)
    else:  # the first plane at a point falls short by 2e-8, so that the next misses it by that much
        row, met = Master.loss_row, set()

        def shallow(master, constant, gradient):
            first = gradient.tobytes() not in met
            met.add(gradient.tobytes())
            return row(master, constant - 2e-8 * first, gradient)

        monkeypatch.setattr(Master, "loss_row", shallow)
    result = lcpa.solve(problem, backend=Tolerant(), cuts=cuts, **BARE)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(brute_force(problem).objective, abs=1e-8)
    assert fault == "a wide column" or result.stats.cuts["support"]


@pytest.mark.parametrize("noise", [0.0, 1e-3])
def test_separation_ends_for_a_solver_that_keeps_asking(planted, cuts, noise):
    """It asks for cuts at the root for as long as it gets some, and its point hardly moves."""
    answers = []

    class Insistent(Tolerant):
        def solve(self, model, limits, oracle=None):
            x, rng = (model.low + 2 * model.high) / 3, np.random.default_rng(0)
            x[model.names.index("loss")] = 0
            while model.rows and (rows := oracle.separate(x + noise * rng.random(len(x)))):
                answers.append(rows)
                assert len(answers) <= (lazy.LONGEST_RUN if noise else 1)
            return super().solve(model, limits, oracle)

    problem = planted(3, **SMALL)
    result = lcpa.solve(problem, backend=Insistent(), cuts=cuts, tightening=False)
    assert answers and result.status == "optimal"
    assert result.objective == pytest.approx(brute_force(problem).objective, abs=1e-8)
