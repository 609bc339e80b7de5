"""The best model at each size, so that one can see what each further feature buys."""

from dataclasses import replace
from math import inf
from typing import Any

from lcpa.core.problem import Problem
from lcpa.core.result import Result, Stats, Status
from lcpa.core.settings import Settings
from lcpa.engine.solve import Solver
from lcpa_ext import kernels


def solve_path(problem: Problem, **settings: Any) -> list[Result]:
    """Solve at each size limit from 1 to the problem's `max_size`. The keywords are those of `solve`.

    The data is packed once, each size starts from the models before it, and the native search skips the
    sizes that are already proved. The time limit covers the whole call: each size gets an equal share of
    what is left. After an interruption the list ends with the interrupted size.
    """
    started, solver, given = kernels.clock(), Solver(problem), Settings(**settings)
    results: list[Result] = []
    proved = 0
    for size in range(1, problem.max_size + 1):
        share = given
        if given.time_limit is not None:
            left = max(given.time_limit - (kernels.clock() - started), 0.0)
            share = replace(given, time_limit=left / (problem.max_size + 1 - size))
        if size < problem.min_size:
            results.append(
                Result(Status.INFEASIBLE, inf, inf, None, [], [], Stats(), (), ("min_size", "max_size"))
            )
            continue
        known = results[-1].pool if results else ()
        results.append(solver.solve(problem.replace(max_size=size), share, known, proved and proved + 1))
        if results[-1].status == Status.INTERRUPTED or results[-1].stats.ctrl_c:
            break
        if results[-1].status == Status.OPTIMAL:
            proved = size
    return results
