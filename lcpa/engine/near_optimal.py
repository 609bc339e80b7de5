"""Every card that is nearly as good as the best."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from lcpa.base import limits
from lcpa.core import tolerances
from lcpa.core.problem import Problem
from lcpa.core.result import Result, Status, Usage, UsageTables
from lcpa.core.settings import Settings
from lcpa.engine.pool import Solution
from lcpa.engine.progress import Progress
from lcpa.engine.solve import Solver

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
    for name in settings.keys() - set(_KEYWORDS):
        if getattr(given, name) != getattr(usual, name):
            raise ValueError(f"near_optimal cannot take {name}; its keywords are {', '.join(_KEYWORDS)}")
    within = limits.real(within, "within", 0, limits.MAX_WITHIN)
    limit = limits.whole(limit, "limit", 1, limits.MAX_NEAR_OPTIMAL)
    listing = replace(given, heuristics=False, initial=None)
    collector = Collector(solver.searched_form(problem, given), listing, within, limit)
    # The optimum comes first, so that no time goes to cards that are only near a poor one.
    half = given.time_limit and given.time_limit / 2
    best = solver.solve(problem, replace(given, time_limit=half, verbose=False, callback=None))
    collector.lower_bound, collector.stats = best.lower_bound, best.stats
    collector.notices += best.notices
    if best.status == Status.INTERRUPTED or best.stats.ctrl_c:
        collector.interrupt()
    result = solver.finish(problem, collector, best.pool)
    return replace(result, usage=_usage(problem, collector.members()))


class Collector(Progress):
    """Keeps every vector of points that is under a cutoff, which follows the best objective."""

    def __init__(self, problem: Problem, settings: Settings, within: float, limit: int) -> None:
        super().__init__(problem, settings)
        self.size, self._within = limit + 1, within  # one more shows that the list is cut short
        self.every_model, self._keeps_ties = True, False

    def _key(self, model: Solution) -> Hashable:
        support, points = model.support, model.points
        factor = math.gcd(*points) if self.problem.free_scale else 1
        return support, points if factor <= 1 else tuple(value // factor for value in points)

    def _beats(self, model: Solution, incumbent: Solution | None) -> bool:
        if model.objective >= self._threshold():
            return False
        if incumbent and incumbent.points != model.points and self._key(incumbent) == self._key(model):
            return (
                model.magnitude < incumbent.magnitude
            )  # their objectives differ only by the error of the fit
        return super()._beats(model, incumbent)

    def _threshold(self) -> float:
        """The slack admits the ties of a card that is exactly at the limit."""
        slack = tolerances.GAIN if self.problem.free_scale else tolerances.TIE
        return self.objective * (1 + self._within) + slack

    def _cutoff_of_members(self) -> float:
        return min(super()._cutoff_of_members(), self._threshold())

    def _cutoff_of_support(self, support: tuple[int, ...]) -> float:
        return self.cutoff

    def outranks(self, bound: float, support: tuple[int, ...], points: float, intercept: float) -> bool:
        return False

    def make_room(self) -> bool:
        return False

    def simplifies(self) -> bool:
        return False

    def _under_threshold(self) -> list[Solution]:
        threshold = self._threshold()
        return [model for model in self.models if model.objective < threshold]

    def members(self) -> list[Solution]:
        return self._under_threshold()[: self.size - 1]

    def gap(self) -> float:
        complete = self.models and self.searched >= self.cutoff - tolerances.GAIN
        return 0.0 if complete and self.objective - self.lower_bound <= tolerances.OPTIMAL else math.inf

    def status(self) -> Status:
        status = super().status()
        cut_short = status == Status.OPTIMAL and len(self._under_threshold()) == self.size
        return Status.POOL_LIMIT if cut_short else status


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
