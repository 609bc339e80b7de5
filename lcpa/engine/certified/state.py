"""What one solve has found and proved so far, as the rest of the engine may see it."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lcpa.core import tolerances
from lcpa.core.constraints import Constraint
from lcpa.core.problem import Problem
from lcpa.core.result import Stats, Status
from lcpa.core.settings import Settings
from lcpa.engine.certified.bound import Bound
from lcpa.engine.certified.near_optimal_pool import NearOptimalPool
from lcpa.engine.certified.pool import Pool
from lcpa.engine.clock import Clock
from lcpa.engine.data.solution import Points, Solution, used_points
from lcpa_ext import KERNEL
from lcpa_ext.records import Step


class Snapshot(NamedTuple):
    """The state at one moment. A model above the cutoff may have left the pool."""

    models: list[Solution]
    cutoff: float
    searched: float
    lower_bound: float


class State:
    """The pool and the bound, to be read. With `near_optimal`, a pair of a share and a limit, the pool lists
    every model within that share of the best. `pool_size` overrides that of the settings."""

    def __init__(
        self,
        problem: Problem,
        settings: Settings,
        clock: Clock | None = None,
        near_optimal: tuple[float, int] | None = None,
        pool_size: int | None = None,
    ) -> None:
        self.problem, self.settings = problem, settings
        self.clock = clock or Clock(settings.time_limit, settings.stop)
        self.deadline = self.clock.deadline  # with `stopped`, this makes it the kernels' timer
        self.stats = Stats(kernel=KERNEL)
        self.notices: list[str] = []
        self.proof_steps: list[Step] = []  # from the search that gave the bound
        self.lists_near_optimal = near_optimal is not None
        if near_optimal is None:
            self._pool = Pool(problem, pool_size or settings.pool_size, self.clock)
        else:
            within, limit = near_optimal
            self._pool = NearOptimalPool(problem, limit, self.clock, within)
        self._bound = Bound(self._pool)
        self._runs = 0  # that have begun

    def trial(self, problem: Problem, pool_size: int = 1) -> "State":
        """For a side search of another problem on the same data, which stops when this solve's clock does."""
        return State(problem, Settings(pool_size=pool_size, certify=False), self.clock)

    def watch(self, on_change: Callable[[], None]) -> None:
        """Call this, from one thread at a time, whenever the models or the bound may have changed."""
        self._pool.on_change = on_change

    # The models

    @property
    def models(self) -> Sequence[Solution]:
        """Best first."""
        return self._pool.models

    @property
    def objective(self) -> float:
        return self._pool.objective

    @property
    def cutoff(self) -> float:
        return self._pool.cutoff

    @property
    def pool_size(self) -> int:
        return self._pool.size

    @property
    def every_model(self) -> bool:
        """Whether no model may be dropped merely because another is as good."""
        return self._pool.every_model

    def members(self) -> list[Solution]:
        """The models to report."""
        return self._pool.members()

    def lacks_members(self) -> bool:
        """Whether the pool is full of too few different models. The next `Run` then enlarges it."""
        return self._pool.lacks_members()

    def can_grow(self) -> bool:
        return self._pool.size < self._pool.most_size

    def meets_rows(self, support: tuple[int, ...], points: Points) -> bool:
        """Whether no value is barred, and the linear constraints that involve only the points hold."""
        return self._pool.meets_rows(support, points)

    def offer(self, coef: ArrayLike, intercept: float, scale: float) -> bool:
        """As `Run.offer`, for when the rows could not be packed: NumPy computes the loss."""
        if self.problem.violated(coef, intercept, scale):
            return False
        support, points = used_points(coef)
        loss = self.problem.model_loss(np.asarray(coef), intercept, scale)
        return self._pool.consider(support, points, intercept, scale, loss)

    # The bound

    @property
    def lower_bound(self) -> float:
        return self._bound.lower_bound

    @property
    def searched(self) -> float:
        """Every model that belongs in the pool and is under this has been offered."""
        return self._bound.searched

    @property
    def ruled_out(self) -> Constraint | None:
        """A rule that no points can pass, if one was found."""
        return self._bound.ruled_out

    def cap_for_gap(self) -> float:
        """A search that finds every model under this meets `settings.gap`. Infinite if that is 0."""
        return self._bound.cap_for_gap(self.settings.gap)

    def snapshot(self) -> Snapshot:
        with self._pool.lock:
            return Snapshot(list(self.models), self.cutoff, self.searched, self.lower_bound)

    # The end

    def stopped(self) -> bool:
        """Whether the clock has stopped, or the gap that was asked for is reached."""
        return self.clock.stopped() or (self.settings.gap > 0 and self._bound.gap() <= self.settings.gap)

    def out_of_rounds(self) -> bool:
        return self.stats.rounds >= (self.settings.max_rounds or math.inf)

    def status(self) -> Status:
        # A pool that has yet to grow says nothing of the members that it lacks.
        gap = math.inf if self.lacks_members() and self.can_grow() else self._bound.gap()
        certify = self.settings.certify
        if self.lower_bound == math.inf:
            return Status.INFEASIBLE
        if certify and gap == 0:
            assert self.objective - self.lower_bound <= tolerances.OPTIMAL
            return Status.POOL_LIMIT if self._pool.is_cut_short() else Status.OPTIMAL
        if self.clock.interrupted:
            return Status.INTERRUPTED
        if certify and gap <= self.settings.gap:
            return Status.GAP_LIMIT
        if self.clock.out_of_memory:
            return Status.MEMORY_LIMIT
        if self.clock.remaining() == 0:
            return Status.TIME_LIMIT
        if self.out_of_rounds():
            return Status.ROUND_LIMIT
        return Status.NUMERICAL_LIMIT if certify else Status.HEURISTIC
