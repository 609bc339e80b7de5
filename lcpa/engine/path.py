"""The best model at each size, so that one can see what each further feature buys."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf
from typing import Any

from lcpa.base.lazy import LazySequence
from lcpa.core.problem import Problem
from lcpa.core.result import Result, Stats, Status
from lcpa.engine.certified import earlier
from lcpa.engine.checkpoint import path_for
from lcpa.engine.clock import Clock
from lcpa.engine.solve import Solver, new_state, settings_for


def solve_path(problem: Problem, over: str = "size", **settings: Any) -> list[Result]:
    """Solve at each size limit from 1 to the problem's `max_size`. The keywords are those of `solve`.

    With ``over="variables"``, solve at each limit on the variables from 1 to `max_variables` instead.

    The data is packed once, each step starts from the models before it, and the native search skips the
    sizes that are already proved. The time limit covers the whole call: each step gets an equal share of
    what is left. After an interruption the list ends with the interrupted step.
    """
    solver, given = Solver(problem), settings_for(problem, settings)
    clock = Clock(given.time_limit)
    for name in ("proof", "master_file"):
        if getattr(given, name) is not None:
            raise ValueError(f"solve_path cannot take {name}, which is for one problem: solve each by itself")
    steps = _steps(problem, over)
    results: list[Result] = []
    for limit, step in enumerate(steps, start=1):
        if step is None:
            conflict = ("min_size", "max_size")
            results.append(Result(Status.INFEASIBLE, inf, inf, None, [], [], Stats(), (), conflict))
            continue
        share = replace(given, checkpoint=path_for(given.checkpoint, f"{over}{limit}"))
        if given.time_limit is not None:
            share = replace(share, time_limit=clock.remaining() / (len(steps) + 1 - limit))
        state = new_state(step, share)
        if results and over == "size":
            earlier.take_smaller_sizes(state, results[-1], limit - 1)
        result = solver.solve(step, state, results[-1].pool if results else ())
        results.append(result)
        if result.status == Status.INTERRUPTED or result.stats.ctrl_c:
            break
    return results


def _steps(problem: Problem, over: str) -> Sequence[Problem | None]:
    """None stands for a step whose size limit is under `min_size`."""
    if over not in ("size", "variables"):
        raise ValueError(f"over must be 'size' or 'variables', not {over!r}")
    if over == "variables" and problem.max_variables is None:
        raise ValueError("a path over variables needs a problem with max_variables")
    last = problem.max_size if over == "size" else min(problem.max_variables or 0, len(problem.variables))

    def step(limit: int) -> Problem | None:
        keyword = {"max_size" if over == "size" else "max_variables": limit}
        if problem.replace(min_size=0, **keyword).max_size < problem.min_size:
            return None
        return problem.replace(**keyword)

    return LazySequence(range(1, last + 1), step)
