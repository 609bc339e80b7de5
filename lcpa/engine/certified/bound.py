"""The lower bound of one solve, and the gap that it leaves."""

import math

from lcpa.core import tolerances
from lcpa.core.constraints import Constraint
from lcpa.core.result import relative_gap
from lcpa.engine.certified.pool import Pool


class Bound:
    """Threads may share it, since it changes only under the pool's lock."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self.lower_bound = pool.problem.least_loss  # on the optimum; no penalty is negative
        # Every model that belongs in the pool and is under this has been offered.
        self.searched = self.lower_bound
        self.unproved = math.inf  # the least bound of a region that counts as refuted, but stayed open
        self.rounding = 0.0  # the relative error of a computed objective
        self.ruled_out: Constraint | None = None  # a rule that no points can pass
        self.solved_sizes = -1  # the pool holds the best models with up to this many features

    def raise_to(self, value: float) -> None:
        """Take it as proved that no model that belongs in the pool is under both `value` and the cutoff."""
        pool = self._pool
        with pool.lock:
            self.searched = max(self.searched, min(value, pool.cutoff, self.unproved))
            bound = min(self.searched, pool.floor_of(pool.models[0])) if pool.models else self.searched
            self.lower_bound = max(self.lower_bound, bound * (1 - self.rounding))
            pool.on_change()

    def gap(self) -> float:
        """The largest relative gap of any member of the pool."""
        pool = self._pool
        with pool.lock:
            if not pool.models:
                return math.inf
            of_best = relative_gap(pool.objective, self.lower_bound)
            return max(of_best, pool.gap_of_last(self.searched, self.rounding))

    def cap_for_gap(self, gap: float) -> float:
        """A search that finds every model under this leaves at most that gap. Infinite if the gap is 0."""
        pool = self._pool
        with pool.lock:
            if not gap or len(pool.models) < pool.size:
                return math.inf
            last = pool.models[-1].objective
            cap = last * (1 - math.copysign(gap, last)) / (1 - self.rounding)
            return cap + tolerances.GAIN  # a free scale's bound can end a little under the cap
