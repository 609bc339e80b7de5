"""The best models so far, one for each support, and the cutoff that they set."""

import bisect
import math
import threading
from collections import defaultdict
from typing import NamedTuple

from lcpa.core import tolerances
from lcpa.core.problem import Problem
from lcpa_ext import kernels


class Solution(NamedTuple):
    """A feasible model. Solutions sort best first. The fields after `level` are the rule for ties."""

    level: int  # the objective, in steps of tolerances.TIE
    size: int
    support: tuple[int, ...]
    magnitude: float  # the sum of the points' absolute values
    offset: float  # the intercept's absolute value
    points: tuple[int, ...]
    intercept: float
    scale: float
    objective: float


class Pool:
    """The kernels' host (see `lcpa_ext.records.Host`). Threads may share it."""

    every_model = False  # if set, no model may be dropped merely because another is as good

    def __init__(self, problem: Problem, size: int, deadline: float) -> None:
        self.problem, self.size, self.deadline = problem, size, deadline
        self.models: list[Solution] = []
        self.cutoff = math.inf
        self.shared = kernels.Shared(deadline)
        self.lock = threading.RLock()
        self._by_support: dict[tuple[int, ...], Solution] = {}
        # Without a penalty, or with a free scale, ties are too many to search through.
        self._keeps_ties = problem.l0_penalty > 0 and not problem.free_scale

    def stopped(self) -> bool:
        return kernels.clock() >= self.deadline

    def consider(
        self, support: tuple[int, ...], points: tuple[int, ...], intercept: float, scale: float, loss: float
    ) -> bool:
        """Keep a model within the bounds and size limits, if it meets the rows and is among the best."""
        objective = loss + self.problem.penalty(support)
        if not math.isfinite(objective):
            return False
        if self.problem.rows:
            coef = defaultdict(int, zip(support, points, strict=True))
            if not all(row.holds(coef, intercept, scale) for row in self.problem.rows):
                return False
        level, magnitude = math.floor(objective / tolerances.TIE), sum(map(abs, points))
        return self.add(
            Solution(
                level, len(support), support, magnitude, abs(intercept), points, intercept, scale, objective
            )
        )

    def allows(self, support: tuple[int, ...], points: tuple[int, ...]) -> bool:
        """Whether the points meet every rule that involves neither the intercept nor the scale."""
        coef = defaultdict(int, zip(support, points, strict=True))
        return all(row.logit or row.holds(coef, 0, 1) for row in self.problem.rows)

    def add(self, model: Solution) -> bool:
        """Return whether the pool changed."""
        with self.lock:
            rival = self._rival(model.support)
            if rival is not None:
                if rival <= model:
                    return False
                self.models.remove(self._by_support.pop(rival.support))
            self._by_support[model.support] = model
            bisect.insort(self.models, model)
            if len(self.models) == self.size:
                self.cutoff = min(self.cutoff, self._cutoff_from(self.models[-1]))
            ties_from = self.floor_of(self.models[0]) if self._keeps_ties else math.inf
            self.shared.set_cutoff(self.cutoff, ties_from)
            return True

    def _rival(self, support: tuple[int, ...]) -> Solution | None:
        """The member that a model on this support has to beat."""
        with self.lock:
            return self._by_support.get(support) or (
                self.models[-1] if len(self.models) == self.size else None
            )

    def _cutoff_from(self, model: Solution) -> float:
        return (model.level + 1) * tolerances.TIE if self._keeps_ties else self.floor_of(model)

    def floor_of(self, model: Solution) -> float:
        """The bound that a finished search proves for models that compete with this one."""
        return model.level * tolerances.TIE if self._keeps_ties else model.objective - tolerances.GAIN

    def ceiling(self, support: tuple[int, ...]) -> float:
        rival = self._rival(support)
        return math.inf if rival is None else self._cutoff_from(rival)

    def outranks(self, bound: float, support: tuple[int, ...], points: float, intercept: float) -> bool:
        """No model on the support sorts before the best that these bounds allow, so none beats the rival."""
        rival = self._rival(support)
        best = (math.floor(bound / tolerances.TIE), len(support), support, points, intercept)
        return rival is not None and rival[:5] < best
