"""Whether the constraints can hold at all, and if not, which of them conflict.

This is the native search on a table without weight: every model's loss is 0, so a bound above 0 shows that a
node holds no feasible model, and the first model found ends the search.
"""

import math
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from lcpa.core.by_feature import DEFAULT_COEF_BOUNDS
from lcpa.core.problem import Problem
from lcpa.engine.certified.conclusions import declare_none_left
from lcpa.engine.certified.run import Run
from lcpa.engine.certified.state import State
from lcpa.engine.data.instance import Instance
from lcpa.engine.data.solution import Solution
from lcpa_ext.records import Stopped

_WORK = 2e8  # in rough nanoseconds, after which the search gives up
_ABOVE_ZERO = 1e-6  # a cap that every feasible model is under


class _Finding(NamedTuple):
    model: Solution | None
    infeasible: bool  # this is proved


def _search(problem: Problem, state: State) -> _Finding:
    trial = state.trial(problem.without_costs())
    run = Run(trial, Instance.without_weight(problem), _ABOVE_ZERO)
    # Features that no row names differ only in their bounds, so `min_size` of them are as good as all. Points
    # never help to meet a limit on magnitudes, so that tells features apart only if some must be used.
    named = {j for row in problem.rows for j in (*row.coef, *row.used, *sum(row.groups, ()))}
    if problem.min_size:
        named.update(*(row.magnitude for row in problem.rows))
    optional = (problem.low <= 0) & (problem.high >= 0) & (problem.low < problem.high)
    spare = [j for j in np.flatnonzero(optional).tolist() if j not in named]
    task = run.domain.task((), spare[problem.min_size :])
    searched = run.explore(task._replace(by_value=True, bound=0.0), _WORK)
    if trial.models:
        return _Finding(trial.models[0], infeasible=False)
    return _Finding(None, infeasible=not searched.open_tasks and searched.unproved == math.inf)


def find_model(run: Run) -> Solution | None:
    """Any feasible model. If the search shows that there is none, the run is told so."""
    finding = _search(run.problem, run.state)
    if finding.infeasible:
        declare_none_left(run)
    return finding.model


def conflict(state: State) -> tuple[Any, ...]:
    """Constraints and settings of an infeasible problem that cannot hold together.

    Where a rule on the points has a part, nothing is left out: that would take a whole search for each.
    """
    problem = state.problem
    if state.ruled_out is not None:
        return (state.ruled_out,)
    linear = problem.without_point_rules()
    if linear is problem or _search(linear, state).infeasible:
        return _least_conflict(linear, state)
    limiting = {"max_size": problem.max_size < problem.n_features, "min_size": problem.min_size > 0}
    limiting |= {"max_variables": problem.max_variables is not None, "coef_bounds": True}
    limiting |= {"point_penalty": bool(problem.costs.bars())}
    return (*problem.constraints, *(name for name, limits in limiting.items() if limits))


def _least_conflict(problem: Problem, state: State) -> tuple[Any, ...]:
    """Each cause that is returned was needed, as far as time allowed to tell."""
    problem = problem.without_costs()  # so that wider bounds ask the user's function nothing new
    loosened: dict[str, Any] = {"min_size": 0, "max_size": None}
    (lows, highs), (low, high) = problem.coef_bounds, DEFAULT_COEF_BOUNDS
    if (lows != low).any() or (highs != high).any():
        loosened["coef_bounds"] = min(low, math.floor(lows.min())), max(high, math.ceil(highs.max()))
    if problem.point_penalty:
        loosened["point_penalty"] = None
    if (
        problem.intercept_bounds is not None
        and any(row.logit for row in problem.rows)
        and not problem.free_scale
    ):
        loosened["intercept_bounds"] = None
    if problem.max_variables is not None:
        loosened["max_variables"] = None
    causes: list[Any] = [*problem.constraints, *loosened]
    with suppress(Stopped):
        for cause in reversed(causes.copy()):
            others = [other for other in causes if other is not cause]
            settings = {name: value for name, value in loosened.items() if name not in others}
            settings.setdefault("max_size", max(problem.max_size, problem.min_size))  # not "auto"
            rest = problem.replace(constraints=[c for c in others if not isinstance(c, str)], **settings)
            if others and _search(rest, state).infeasible:
                causes = others
    return tuple(causes)


def check_without_point_rules(run: Run) -> None:
    """A problem is infeasible if its linear constraints alone are."""
    if _search(run.problem.without_point_rules(), run.state).infeasible:
        declare_none_left(run)
