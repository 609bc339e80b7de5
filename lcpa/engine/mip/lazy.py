"""The oracle that a lazy adapter calls back. It guards the cut layer from the solver, and the reverse."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from lcpa.core.adapter import Model, Row, Vector
from lcpa.engine.mip import audit
from lcpa.engine.mip.cuts import Cuts

# A bound is passed on when it closes this share of the gap, which keeps the trace to a few hundred entries.
REPORT_STEP = 0.01
# The limits are sent again when the least loss has risen by this share of its range.
RESEND_STEP = 0.25


class CutOracle:
    """Implements `lcpa.core.adapter.Oracle`."""

    def __init__(self, cuts: Cuts, model: Model) -> None:
        self.cuts, self.run, self.model = cuts, cuts.run, model
        self.seconds = 0.0  # spent in here
        self.error: BaseException | None = None  # kept in case the solver swallows it
        self.bound = -math.inf  # the best reported, in the master's units
        self._sent = self._limits()
        self._suggested = self.run.objective

    def stop(self) -> bool:
        return self.error is not None or self.cuts.closed or self.cuts.stuck or self.run.stopped()

    def accepts(self, point: Vector) -> bool:
        with self._guard():
            return self.cuts.accepts(audit.as_point(self.model, point))

    def enforce(self, point: Vector) -> Sequence[Row]:
        with self._guard():
            x = audit.as_point(self.model, point)
            return [] if self.cuts.accepts(x) else self._with_limits(self.cuts.cut_off(x))

    def separate(self, point: Vector) -> Sequence[Row]:
        with self._guard():
            return (
                []
                if self.stop()
                else self._with_limits(self.cuts.separate(audit.as_point(self.model, point)))
            )

    def suggest(self) -> Vector | None:
        if self.cuts.exhaustive or self.run.objective == self._suggested:
            return None
        with self._guard():
            self._suggested = self.run.objective
            x = self.cuts.encode(self.run.pool_points()[0])
            return x if audit.flaw(self.cuts.model(), x) is None else None

    def progress(self, bound: float) -> None:
        if not bound > self.bound or self.cuts.stuck:
            return
        with self._guard():
            self.bound, run = bound, self.run
            target = run.cutoff if run.cutoff < math.inf else run.lower_bound + 1
            if self.cuts.master.objective(bound) - run.lower_bound > REPORT_STEP * (target - run.lower_bound):
                self.cuts.believe(bound)

    def _with_limits(self, rows: list[Row]) -> list[Row]:
        """Add the bound chain's rows if it has moved."""
        self.run.tighten()
        (*sent, sent_low), (*now, low) = self._sent, self._limits()
        if self.cuts.stuck or (now == sent and low - sent_low <= RESEND_STEP * (self.run.cutoff - sent_low)):
            return rows
        self._sent = self._limits()
        return rows + self.cuts.master.limit_rows()

    def _limits(self) -> tuple[float, ...]:
        domain = self.run.domain
        return self.run.cutoff, domain.min_size, domain.max_size, domain.loss_low

    @contextmanager
    def _guard(self) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
            self.cuts.check_claims()
        except BaseException as error:
            self.error = self.error or error
            raise
        finally:
            self.seconds += time.perf_counter() - start
