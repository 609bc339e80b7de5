"""The pool of `near_optimal`."""

import math
from collections.abc import Hashable

from lcpa.core import tolerances
from lcpa.core.problem import Problem
from lcpa.engine.certified.pool import Pool
from lcpa.engine.clock import Clock
from lcpa.engine.data.solution import Solution, Support


class NearOptimalPool(Pool):
    """Keeps every vector of points whose objective is within a share of the best, up to `limit` of them."""

    def __init__(self, problem: Problem, limit: int, clock: Clock, within: float) -> None:
        super().__init__(problem, limit, clock)
        self.size, self._within = limit + 1, within  # one more shows that the list is cut short
        self.every_model, self._keeps_ties = True, False

    def _threshold(self) -> float:
        """The slack admits the ties of a card that is exactly at the limit."""
        slack = tolerances.GAIN if self.problem.free_scale else tolerances.TIE
        return self.objective * (1 + self._within) + slack

    def _key(self, model: Solution) -> Hashable:
        """Under a free scale, multiples of a vector are one model."""
        support, points = model.support, model.points
        factor = math.gcd(*points) if self.problem.free_scale else 1
        return support, points if factor <= 1 else tuple(value // factor for value in points)

    def _beats(self, model: Solution, incumbent: Solution | None) -> bool:
        if model.objective >= self._threshold():
            return False
        if incumbent and incumbent.points != model.points and self._key(incumbent) == self._key(model):
            # They are multiples of one vector, whose losses differ only by the error of the fit.
            costs = [self.problem.penalty(each.support, each.points) for each in (model, incumbent)]
            return (costs[0], model.magnitude) < (costs[1], incumbent.magnitude)
        return super()._beats(model, incumbent)

    def _cutoff_of_members(self) -> float:
        return min(super()._cutoff_of_members(), self._threshold())

    def _cutoff_of_support(self, support: Support) -> float:
        return self.cutoff

    def outranks(self, bound: float, support: Support, points: float, intercept: float) -> bool:
        return False

    def members(self) -> list[Solution]:
        threshold = self._threshold()
        return [model for model in self.models[: self.wanted] if model.objective < threshold]

    def is_cut_short(self) -> bool:
        return len(self.models) == self.size and self.models[-1].objective < self._threshold()

    def lacks_members(self) -> bool:
        return False

    def gap_of_last(self, searched: float, rounding: float) -> float:
        return 0.0 if searched >= self._cutoff_of_members() - tolerances.GAIN else math.inf
