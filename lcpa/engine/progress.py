"""The state of one solve that its user can see: models, bound, clock, trace and the reason to stop."""

import math
import sys
from contextlib import AbstractContextManager
from typing import Any

from lcpa.base.interrupts import on_ctrl_c
from lcpa.core import tolerances
from lcpa.core.constraints import Constraint
from lcpa.core.problem import Problem
from lcpa.core.result import Stats, Status, TraceEntry, relative_gap
from lcpa.core.settings import Settings
from lcpa.engine.distinct import DistinctRisks
from lcpa.engine.pool import Pool, Solution
from lcpa_ext import KERNEL, kernels

# Models that are one model rewritten can fill a pool. It grows by at most this factor, plus this many.
_MOST_GROWTH, _MOST_EXTRA = 10, 2000
_GRACE = 0.2  # seconds after a stop in which the members' risks may still be compared


class Progress(Pool):
    """A pool that also keeps the lower bound, and reports each change."""

    def __init__(self, problem: Problem, settings: Settings) -> None:
        self.started = kernels.clock()
        limit = math.inf if settings.time_limit is None else settings.time_limit
        super().__init__(problem, settings.pool_size, self.started + limit)
        self.settings, self.stats = settings, Stats(kernel=KERNEL)
        self.trace: list[TraceEntry] = []
        self.notices: list[str] = []
        self.lower_bound = 0.0  # no loss is negative
        self.searched = 0.0  # every model that belongs in the pool and is under this has been offered
        self.rounding = 0.0  # the relative error of a computed objective
        self.interrupted = False
        self.ruled_out: Constraint | None = None  # a rule that no points can pass
        self._distinct, self._stopped_at = DistinctRisks(problem, self._past_grace), math.inf
        self.proof_steps: list[Any] = []  # from the search that gave the bound

    @property
    def objective(self) -> float:
        return self.models[0].objective if self.models else math.inf

    def add(self, model: Solution) -> bool:
        with self.lock:
            changed = super().add(model)
            self._record()
            return changed

    def members(self) -> list[Solution]:
        """The models to report: the best, but for those with the same risks as a better one."""
        if len(self.models) < 2:
            return self.models
        members = self._distinct.first(self.settings.pool_size, self.models)
        if self._distinct.hurried:
            self.searched = min(self.searched, self.lower_bound)  # so the list is not called complete
        return members

    def make_room(self) -> bool:
        """Enlarge a full pool that holds too few members. If it does, the search must start anew."""
        wanted = self.settings.pool_size
        if len(self.models) < self.size or (found := len(self.members())) == wanted:
            return False
        most = _MOST_GROWTH * wanted + _MOST_EXTRA
        if self.size == most:
            self.notices.append(
                f"The {most:,} best sets of features give only {found:,} different models, so the pool ends "
                "there. Leave out columns that are constant, or copies of others."
            )
            return False
        self.size = min(math.ceil(self.size * min(1.25 * wanted / found, 4)) + 2, most)
        self.reset_cutoff()
        return True

    def simplifies(self) -> bool:
        """Whether to offer plainer forms of the members when the search ends."""
        return True

    def _past_grace(self) -> bool:
        if self.halted():
            self._stopped_at = min(self._stopped_at, kernels.clock())
        return kernels.clock() > self._stopped_at + _GRACE

    def raise_bound(self, value: float) -> None:
        """Take it as proved that no model that belongs in the pool is under both `value` and the cutoff."""
        with self.lock:
            self.searched = max(self.searched, min(value, self.cutoff))
            bound = min(self.searched, self.floor_of(self.models[0])) if self.models else self.searched
            self.lower_bound = max(self.lower_bound, bound * (1 - self.rounding))
            self._record()

    def _record(self) -> None:
        objective = min(
            self.objective, self.trace[-1].objective if self.trace else math.inf
        )  # a tie is no change
        state = objective, min(self.lower_bound, objective)
        if state != (self.trace[-1][1:] if self.trace else (math.inf, 0.0)):
            entry = TraceEntry(
                kernels.clock() - self.started, *state, self.stats.nodes, sum(self.stats.cuts.values())
            )
            if self.settings.verbose:
                self._print(entry)
            self.trace.append(entry)
            if self.settings.callback is not None and self.settings.callback(entry):
                self.interrupt()

    def _print(self, entry: TraceEntry) -> None:
        if not self.trace:
            print(
                f"{'seconds':>9} {'objective':>14} {'lower bound':>14} {'gap':>9} {'nodes':>12} {'cuts':>9}",
                file=sys.stderr,
            )
        gap = f"{entry.gap:.2%}" if math.isfinite(entry.gap) else "-"
        print(
            f"{entry.seconds:9.3f} {entry.objective:14.8f} {entry.lower_bound:14.8f} {gap:>9} "
            f"{entry.nodes:12,} {entry.cuts:9,}",
            file=sys.stderr,
        )

    def interrupt(self) -> None:
        self.interrupted = True
        self.halt()

    def halt(self) -> None:
        """Make every kernel of this solve raise `Stopped` at its next look at the clock."""
        self.shared.set_deadline(-math.inf)

    def _on_ctrl_c(self, *_: object) -> None:
        self.stats.ctrl_c = True
        self.interrupt()

    def taking_ctrl_c(self) -> AbstractContextManager[None]:
        """Ctrl-C interrupts the solve, where it would otherwise raise KeyboardInterrupt."""
        return on_ctrl_c(self._on_ctrl_c)

    def halted(self) -> bool:
        """Whether the time is up, or the user has asked to stop."""
        if self.settings.stop is not None and self.settings.stop.is_set():
            self.interrupt()
        return self.interrupted or super().stopped()

    def stopped(self) -> bool:
        return self.halted() or (self.settings.gap > 0 and self.gap() <= self.settings.gap)

    def gap(self) -> float:
        """The relative gap of the pool's last member, which is the largest."""
        with self.lock:
            if not self.models:
                return math.inf
            if len(self.models) < self.size and self.searched < math.inf:
                return math.inf
            last = self.models[-1]
            bound = min(self.searched, self.floor_of(last)) * (1 - self.rounding)
            return max(relative_gap(last.objective, bound), relative_gap(self.objective, self.lower_bound))

    def gap_cap(self) -> float:
        """A search that finds every model under this meets `settings.gap`. Infinite if that is 0."""
        with self.lock:
            if not self.settings.gap or len(self.models) < self.size:
                return math.inf
            cap = self.models[-1].objective * (1 - self.settings.gap) / (1 - self.rounding)
            return cap + tolerances.GAIN  # a free scale's bound can end a little under the cap

    def status(self) -> Status:
        if self.lower_bound == math.inf:
            return Status.INFEASIBLE
        if self.settings.certify and self.gap() == 0:
            assert self.objective - self.lower_bound <= tolerances.OPTIMAL
            return Status.OPTIMAL
        if self.interrupted:
            return Status.INTERRUPTED
        if self.settings.certify and self.gap() <= self.settings.gap:
            return Status.GAP_LIMIT
        if super().stopped():
            return Status.TIME_LIMIT
        if self.stats.rounds >= (self.settings.max_rounds or math.inf):
            return Status.ROUND_LIMIT
        return Status.NUMERICAL_LIMIT if self.settings.certify else Status.HEURISTIC


class Trial(Progress):
    """A side search of another problem on the same data. It is silent, and stops when `parent` is halted."""

    def __init__(self, parent: Progress, problem: Problem, size: int = 1) -> None:
        left = max(parent.deadline - kernels.clock(), 0)
        super().__init__(problem, Settings(pool_size=size, time_limit=left, certify=False))
        self._parent = parent

    def halted(self) -> bool:
        return self._parent.halted()
