"""Every card that is nearly as good as the best."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from lcpa.base import limits
from lcpa.core.problem import Problem
from lcpa.core.result import Result, Status, Usage, UsageTables
from lcpa.core.settings import Settings
from lcpa.engine.certified import earlier
from lcpa.engine.data.solution import Solution
from lcpa.engine.solve import Solver, new_state

_KEYWORDS = (
    "time_limit",
    "threads",
    "heuristics",
    "tightening",
    "initial",
    "seed",
    "verbose",
    "callback",
    "stop",
)


def near_optimal(problem: Problem, within: float = 0.01, limit: int = 100_000, **settings: Any) -> Result:
    """List every vector of points whose objective is at most ``(1 + within)`` times the optimum.

    The result's `pool` holds them, best first, each with its best intercept, and `usage` sums them up. Under
    a free scale, multiples of a vector count once. Status "optimal" means that the list is complete, and
    "pool_limit" that there are more than `limit`, of which it holds the best.

    The other keywords are those of `solve` that suit the native search in this process: time_limit, threads,
    heuristics, tightening, initial, seed, verbose, callback and stop.
    """
    solver, given, usual = Solver(problem), Settings(**settings), Settings()
    problem.require_logistic_loss("near_optimal")
    problem.require_whole_points("near_optimal, which lists every vector of points,")
    for name in settings.keys() - set(_KEYWORDS):
        if getattr(given, name) != getattr(usual, name):
            raise ValueError(f"near_optimal cannot take {name}; its keywords are {', '.join(_KEYWORDS)}")
    within = limits.real(within, "within", 0, limits.MAX_WITHIN)
    limit = limits.whole(limit, "limit", 1, limits.MAX_NEAR_OPTIMAL)
    listing = replace(given, heuristics=False, initial=None)
    state = new_state(problem, listing, near_optimal=(within, limit))
    # The optimum comes first, so that no time goes to cards that are only near a poor one.
    first = replace(given, time_limit=given.time_limit and given.time_limit / 2, verbose=False, callback=None)
    best = solver.solve(problem, new_state(problem, first))
    earlier.take_lower_bound(state, best.lower_bound)
    state.stats = best.stats
    state.notices += best.notices
    if best.status == Status.INTERRUPTED or best.stats.ctrl_c:
        state.clock.interrupt()
    result = solver.solve(problem, state, best.pool)
    return replace(result, usage=_usage(problem, state.members()))


def _usage(problem: Problem, models: Sequence[Solution]) -> UsageTables:
    by_support = defaultdict(list)
    for model in models:
        by_support[model.support].append(model.points)
    ends = {
        support: dict(zip(support, ((min(v), max(v)) for v in zip(*vectors, strict=True)), strict=True))
        for support, vectors in by_support.items()
    }

    def table(groups: Mapping[str, Sequence[int]]) -> dict[str, Usage]:
        owner = {j: name for name, members in groups.items() for j in members}
        counts, seen = dict.fromkeys(groups, 0), defaultdict[str, set[int]](set)
        for support, vectors in by_support.items():
            for name in {owner[j] for j in support}:
                counts[name] += len(vectors)
            for j in support:
                seen[owner[j]].update(ends[support][j])
        return {
            name: Usage(count / max(len(models), 1), min(seen[name], default=0), max(seen[name], default=0))
            for name, count in sorted(counts.items(), key=lambda item: -item[1])
        }

    features = {name: (j,) for j, name in enumerate(problem.feature_names)}
    return UsageTables(table(features), table(problem.variables))
