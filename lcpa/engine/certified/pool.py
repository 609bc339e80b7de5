"""The best models so far, one for each support, and the cutoff that they set."""

import bisect
import math
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable

import numpy as np

from lcpa.base import limits
from lcpa.core import tolerances
from lcpa.core.problem import Problem
from lcpa.core.result import relative_gap
from lcpa.engine.certified.distinct import DistinctRisks
from lcpa.engine.certified.flagged_sets import support_tests
from lcpa.engine.clock import Clock
from lcpa.engine.data.solution import Points, Solution, Support

_TINY_SCALE = 1e-3  # below it, neighbouring intercepts start to tie
_MOST_VERDICTS = 100_000  # remembered, since a search can offer the same points again
# Models that are one model rewritten can fill a pool. It grows by at most this factor, plus this many.
_MOST_GROWTH, _MOST_EXTRA = 10, 2000


class Pool:
    """The kernels' host (see `lcpa_ext.records.Host`). Threads may share it."""

    def __init__(self, problem: Problem, wanted: int, clock: Clock) -> None:
        self.problem, self.wanted = problem, wanted
        self.size = wanted  # it grows if members turn out to be one model rewritten
        self.models: list[Solution] = []
        self.cutoff = math.inf
        self.cutoffs = np.full(2, math.inf)  # for the kernels: the cutoff, and where ties begin
        # If set, no model may be dropped merely because another is as good: that one may fail a rule.
        self.every_model = bool(problem.point_rules)
        self.lock = threading.RLock()
        self.on_change: Callable[[], None] = lambda: None
        self.support_tests = support_tests(problem)
        self._low, self._high = problem.low.tolist(), problem.high.tolist()
        self._required = set(np.flatnonzero((problem.low > 0) | (problem.high < 0)).tolist())
        self._by_key: dict[Hashable, Solution] = {}
        self._verdicts: dict[Hashable, bool] = {}
        self._distinct = DistinctRisks(problem, clock)
        # Without a penalty, or with a free or a tiny scale or real points, ties are too many to search
        # through. Nor can they be ruled out under a loss of which nothing is known.
        coarse = not problem.free_scale and problem.scale >= _TINY_SCALE and not problem.has_continuous
        self._keeps_ties = coarse and problem.least_penalty > 0 and problem.loss is None

    @property
    def objective(self) -> float:
        return self.models[0].objective if self.models else math.inf

    @property
    def by_support(self) -> bool:
        return self.size > 1 or self.every_model

    # Admitting a model

    def consider(self, support: Support, points: Points, intercept: float, scale: float, loss: float) -> bool:
        """Keep a model if it is feasible and among the best. `loss` must have been computed from the data."""
        objective = loss + self._penalty(support, points)
        if not math.isfinite(objective):
            return False
        model = Solution.of(support, points, intercept, scale, objective)
        return (
            self._beats(model, self._incumbent(self._key(model)))
            and self._is_within_limits(model)
            and self.meets_rows(support, points, (intercept, scale))
            and self._passes(support, points)
            and self._add(model)
        )

    def _penalty(self, support: Support, points: Points) -> float:
        """Infinite for a barred value. A point penalty is not asked about one that is out of range."""
        if self.problem.point_penalty and not self._are_in_range(support, points):
            return math.inf
        return self.problem.penalty(support, points)

    def allows(self, support: Support, points: Points) -> bool:
        """Whether the points meet every constraint that involves neither the intercept nor the scale."""
        return self.meets_rows(support, points) and self._passes(support, points)

    def meets_rows(self, support: Support, points: Points, fit: tuple[float, float] | None = None) -> bool:
        """Whether the linear constraints hold, and no value is barred.

        Risk ranges need `fit`, an intercept and a scale.
        """
        if self.problem.point_penalty and self._penalty(support, points) == math.inf:
            return False
        if not self.problem.rows:
            return True
        coef = defaultdict(int, zip(support, points, strict=True))
        return all(row.holds(coef, *(fit or (0, 1))) for row in self.problem.rows if fit or not row.logit)

    def _is_within_limits(self, model: Solution) -> bool:
        """Of the size, the points, the intercept and the scale."""
        problem, used = self.problem, set(model.support)
        if not (problem.min_size <= model.size == len(used) <= problem.max_size and self._required <= used):
            return False
        if not self._are_in_range(model.support, model.points):
            return False
        if problem.free_scale:
            return 0 < model.scale <= limits.MAX_FREE_SCALE
        low, high = problem.intercept_bounds or (-math.inf, math.inf)
        return model.scale == problem.scale and low <= model.intercept <= high and model.intercept % 1 == 0

    def _are_in_range(self, support: Support, points: Points) -> bool:
        for j, value in zip(support, points, strict=True):
            if value == 0 or not self._low[j] <= value <= self._high[j]:
                return False
            if value % 1 and not self.problem.continuous[j]:
                return False
        return True

    def _passes(self, support: Support, points: Points) -> bool:
        if not self.problem.point_tests:
            return True
        with self.lock:  # the user's function need not be safe for threads
            verdict = self._verdicts.get((support, points))
            if verdict is None:
                if len(self._verdicts) == _MOST_VERDICTS:
                    self._verdicts.clear()
                verdict = not any(test.has_ruled_out(support) for test in self.support_tests) and all(
                    test.passes(support, points) for test in self.problem.point_tests
                )
                self._verdicts[support, points] = verdict
            return verdict

    def _add(self, model: Solution) -> bool:
        """The model goes in before the one that it beats goes out, so a failed allocation loses neither."""
        with self.lock:
            key = self._key(model)
            incumbent = self._incumbent(key)
            if not self._beats(model, incumbent):
                return False
            beaten_key = None if incumbent is None else self._key(incumbent)
            bisect.insort(self.models, model)
            if incumbent is not None:
                del self.models[bisect.bisect_left(self.models, incumbent)]
                self._by_key.pop(beaten_key, None)
            self._by_key[key] = model
            self.reset_cutoff(self.cutoff)
            self.on_change()
            return True

    def _key(self, model: Solution) -> Hashable:
        """The pool holds one model for each value of this."""
        return model.support

    def _incumbent(self, key: Hashable) -> Solution | None:
        """The member that a model with this key has to beat."""
        with self.lock:
            return self._by_key.get(key) or (self.models[-1] if len(self.models) == self.size else None)

    def _beats(self, model: Solution, incumbent: Solution | None) -> bool:
        return incumbent is None or model < incumbent

    # The cutoff

    def reset_cutoff(self, cap: float = math.inf) -> None:
        """Make the cutoff the lower of `cap` and the members' own. It must not rise during a search."""
        self.cutoff = min(cap, self._cutoff_of_members())
        self.cutoffs[1] = self.floor_of(self.models[0]) if self._keeps_ties and self.models else math.inf
        self.cutoffs[0] = self.cutoff

    def _cutoff_of_members(self) -> float:
        return self._cutoff_from(self.models[-1]) if len(self.models) == self.size else math.inf

    def _cutoff_from(self, model: Solution) -> float:
        return (model.level + 1) * tolerances.TIE if self._keeps_ties else self.floor_of(model)

    def floor_of(self, model: Solution) -> float:
        """The bound that a finished search proves for models that compete with this one."""
        return model.level * tolerances.TIE if self._keeps_ties else model.objective - tolerances.GAIN

    def ceiling(self, support: Support) -> float:
        """The cutoff for models on this support."""
        if not all(test.possible(support) for test in self.support_tests):
            return -math.inf
        return self._cutoff_of_support(support)

    def _cutoff_of_support(self, support: Support) -> float:
        incumbent = self._incumbent(support)
        return self.cutoff if incumbent is None else min(self.cutoff, self._cutoff_from(incumbent))

    def outranks(self, bound: float, support: Support, points: float, intercept: float) -> bool:
        """No model on the support sorts before the best that these bounds allow, so none is kept."""
        incumbent = self._incumbent(support)
        best = (math.floor(bound / tolerances.TIE), len(support), support, points, intercept)
        return incumbent is not None and incumbent[:5] < best

    # What is reported

    def members(self) -> list[Solution]:
        """The best models, but for those with the same risks as a better one."""
        return list(self.models) if len(self.models) < 2 else self._distinct.first(self.wanted, self.models)

    def is_cut_short(self) -> bool:
        """Whether more models qualify than are reported."""
        return False

    def lacks_members(self) -> bool:
        """Whether the pool is full, but with too few different models."""
        return len(self.models) == self.size and len(self.members()) < self.wanted

    @property
    def most_size(self) -> int:
        return _MOST_GROWTH * self.wanted + _MOST_EXTRA

    def enlarge(self) -> None:
        """Make room for the members that are lacking. The cutoff must then be reset."""
        factor = min(1.25 * self.wanted / len(self.members()), 4)
        self.size = min(math.ceil(self.size * factor) + 2, self.most_size)

    def gap_of_last(self, searched: float, rounding: float) -> float:
        """The relative gap of the last member, if every model under `searched` has been offered."""
        if self._distinct.hurried:  # a model may have been left out that belongs in the list
            searched = min(searched, self.floor_of(self.models[0]))
        if len(self.models) < self.size and searched < math.inf:
            return math.inf
        last = self.models[-1]
        return relative_gap(last.objective, min(searched, self.floor_of(last)) * (1 - rounding))
