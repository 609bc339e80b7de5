"""Whether the constraints can hold at all, and if not, which of them conflict.

This is the native search on a table without weight: every model's loss is 0, so a bound above 0 shows that a
node holds no feasible model, and the first model found ends the search.
"""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from lcpa.core.by_feature import DEFAULT_COEF_BOUNDS
from lcpa.core.problem import Problem
from lcpa.engine.domain import Domain
from lcpa.engine.pool import Pool, Solution
from lcpa.engine.spec import make_spec
from lcpa_ext import kernels
from lcpa_ext.records import Kind, Packed, Stopped

UNKNOWN = Solution(0, 0, (), 0, 0, (), 0, 1, math.nan)  # the search gave up
_WORK = 2e8


class _Host(Pool):
    def __init__(self, problem: Problem, clock: Pool) -> None:
        super().__init__(problem.replace(l0_penalty=0), 1, clock.deadline)
        self._clock = clock

    def stopped(self) -> bool:
        return self._clock.stopped()


def find_model(problem: Problem, clock: Pool) -> Solution | None:
    """A feasible model; None if there is none; UNKNOWN if that takes too long to tell."""
    host, count = _Host(problem, clock), problem.n_features
    columns = [Packed(Kind.CONSTANT, None, None, 1, 1, 1, 0, 1, 1, False)] * count
    table = kernels.MergedTable(columns, np.zeros(1, np.uint8), np.zeros(1), (0, 0), host, host.shared)
    searcher = kernels.Searcher(table, host, host.shared, make_spec(host, np.ones(count)))
    # Features that no row names differ only in their bounds, so `min_size` of them are as good as all.
    named = {j for row in problem.rows for j in (*row.coef, *row.used, *sum(row.groups, ()))}
    optional = (problem.low <= 0) & (problem.high >= 0) & (problem.low < problem.high)
    spare = [j for j in np.flatnonzero(optional).tolist() if j not in named]
    tasks, unproved = (
        [Domain.of(problem).task((), spare[problem.min_size :])._replace(by_value=True)],
        math.inf,
    )
    while tasks and searcher.work < _WORK and not host.models:
        leftovers, bound = searcher.search(tasks.pop(), 1e-6, _WORK)
        tasks, unproved = tasks + leftovers, min(unproved, bound)
    return host.models[0] if host.models else UNKNOWN if tasks or unproved < math.inf else None


def conflict(problem: Problem, clock: Pool) -> tuple[Any, ...]:
    """Constraints and settings that cannot hold together. Each was needed, as far as time allowed to tell."""
    loosened: dict[str, Any] = {"min_size": 0, "max_size": None}
    if (problem.low != DEFAULT_COEF_BOUNDS[0]).any() or (problem.high != DEFAULT_COEF_BOUNDS[1]).any():
        low, high = DEFAULT_COEF_BOUNDS
        loosened["coef_bounds"] = min(low, int(problem.low.min())), max(high, int(problem.high.max()))
    if problem.intercept_bounds is not None and not problem.free_scale:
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
            if others and find_model(rest, clock) is None:
                causes = others
    return tuple(causes)
