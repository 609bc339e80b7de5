"""The best models so far, one for each support, and the cutoff that they set."""

import bisect
import math
import threading
from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcpa.base import limits
from lcpa.core import tolerances
from lcpa.core.problem import Problem
from lcpa_ext import kernels

_TINY_SCALE = 1e-3  # below it, neighbouring intercepts start to tie
_MOST_VERDICTS = 100_000  # remembered, since a search can offer the same points again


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

    def coef(self, n_features: int) -> NDArray[np.int64]:
        """The points of every feature."""
        coef = np.zeros(n_features, np.int64)
        coef[list(self.support)] = self.points
        return coef


class Pool:
    """The kernels' host (see `lcpa_ext.records.Host`). Threads may share it."""

    def __init__(self, problem: Problem, size: int, deadline: float) -> None:
        self.problem, self.size, self.deadline = problem, size, deadline
        self.models: list[Solution] = []
        self.cutoff = math.inf
        # If set, no model may be dropped merely because another is as good: that one may fail a rule.
        self.every_model = bool(problem.point_rules)
        self.shared = kernels.Shared(deadline)
        self.lock = threading.RLock()
        self._by_key: dict[Hashable, Solution] = {}
        self._verdicts: dict[Hashable, bool] = {}
        # Without a penalty, or with a free or a tiny scale, ties are too many to search through.
        self._keeps_ties = problem.l0_penalty > 0 and not problem.free_scale and problem.scale >= _TINY_SCALE

    def stopped(self) -> bool:
        return kernels.clock() >= self.deadline

    def consider(
        self, support: tuple[int, ...], points: tuple[int, ...], intercept: float, scale: float, loss: float
    ) -> bool:
        """Keep a model within the bounds and size limits, if it is among the best and feasible."""
        objective = loss + self.problem.penalty(support)
        if not math.isfinite(objective) or scale > limits.MAX_FREE_SCALE:
            return False
        level, magnitude = math.floor(objective / tolerances.TIE), sum(map(abs, points))
        model = Solution(
            level, len(support), support, magnitude, abs(intercept), points, intercept, scale, objective
        )
        return (
            self._beats(model, self._incumbent(self._key(model)))
            and self.meets_rows(support, points, (intercept, scale))
            and self._passes(support, points)
            and self.add(model)
        )

    def allows(self, support: tuple[int, ...], points: tuple[int, ...]) -> bool:
        """Whether the points meet every constraint that involves neither the intercept nor the scale."""
        return self.meets_rows(support, points) and self._passes(support, points)

    def meets_rows(
        self, support: tuple[int, ...], points: tuple[int, ...], fit: tuple[float, float] | None = None
    ) -> bool:
        """Whether the linear constraints hold. Risk ranges need `fit`, an intercept and a scale."""
        if not self.problem.rows:
            return True
        coef = defaultdict(int, zip(support, points, strict=True))
        return all(row.holds(coef, *(fit or (0, 1))) for row in self.problem.rows if fit or not row.logit)

    def _passes(self, support: tuple[int, ...], points: tuple[int, ...]) -> bool:
        if not self.problem.point_tests:
            return True
        with self.lock:  # the user's function need not be safe for threads
            verdict = self._verdicts.get((support, points))
            if verdict is None:
                if len(self._verdicts) == _MOST_VERDICTS:
                    self._verdicts.clear()
                verdict = all(test.passes(support, points) for test in self.problem.point_tests)
                self._verdicts[support, points] = verdict
            return verdict

    def add(self, model: Solution) -> bool:
        """Return whether the pool changed."""
        with self.lock:
            key = self._key(model)
            incumbent = self._incumbent(key)
            if not self._beats(model, incumbent):
                return False
            if incumbent is not None:
                del self._by_key[self._key(incumbent)]
                del self.models[bisect.bisect_left(self.models, incumbent)]
            self._by_key[key] = model
            bisect.insort(self.models, model)
            self.reset_cutoff(self.cutoff)
            return True

    def reset_cutoff(self, most: float = math.inf) -> None:
        """Make the cutoff the lower of `most` and the members' own. It must not rise during a search."""
        self.cutoff = min(most, self._cutoff_of_members())
        ties_from = self.floor_of(self.models[0]) if self._keeps_ties and self.models else math.inf
        self.shared.set_cutoff(self.cutoff, ties_from)

    def _key(self, model: Solution) -> Hashable:
        """The pool holds one model for each value of this."""
        return model.support

    def _incumbent(self, key: Hashable) -> Solution | None:
        """The member that a model with this key has to beat."""
        with self.lock:
            return self._by_key.get(key) or (self.models[-1] if len(self.models) == self.size else None)

    def _beats(self, model: Solution, incumbent: Solution | None) -> bool:
        return incumbent is None or model < incumbent

    def _cutoff_of_members(self) -> float:
        return self._cutoff_from(self.models[-1]) if len(self.models) == self.size else math.inf

    def _cutoff_from(self, model: Solution) -> float:
        return (model.level + 1) * tolerances.TIE if self._keeps_ties else self.floor_of(model)

    def floor_of(self, model: Solution) -> float:
        """The bound that a finished search proves for models that compete with this one."""
        return model.level * tolerances.TIE if self._keeps_ties else model.objective - tolerances.GAIN

    def ceiling(self, support: tuple[int, ...]) -> float:
        if not all(test.possible(support) for test in self.problem.point_tests):
            return -math.inf
        return self._cutoff_of_support(support)

    def _cutoff_of_support(self, support: tuple[int, ...]) -> float:
        incumbent = self._incumbent(support)
        return self.cutoff if incumbent is None else min(self.cutoff, self._cutoff_from(incumbent))

    def loss_of(self, model: Solution) -> float:
        return model.objective - self.problem.penalty(model.support)

    def outranks(self, bound: float, support: tuple[int, ...], points: float, intercept: float) -> bool:
        """No model on the support sorts before the best that these bounds allow, so none is kept."""
        incumbent = self._incumbent(support)
        best = (math.floor(bound / tolerances.TIE), len(support), support, points, intercept)
        return incumbent is not None and incumbent[:5] < best
