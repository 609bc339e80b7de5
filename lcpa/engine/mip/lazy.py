"""The oracle that a lazy adapter calls back. It guards the cut layer from the solver, and the reverse."""

import math
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from lcpa.core.adapter import Advice, Model, Row, Vector
from lcpa.engine.mip import audit, queries
from lcpa.engine.mip.cuts import Cuts
from lcpa.engine.mip.nodes import Nodes
from lcpa.engine.mip.relaxations import Relaxations
from lcpa.engine.mip.walk import Walk

# A bound is passed on when it closes this share of the gap, which keeps the trace to a few hundred entries.
REPORT_STEP = 0.01
# The limits are sent again when the least loss has risen by this share of its range.
RESEND_STEP = 0.25
# `separate` gives nothing after this many answers in a row, so that a solver's loop over it always ends.
LONGEST_RUN = 50


class CutOracle:
    """Implements `lcpa.core.adapter.Oracle`."""

    def __init__(self, cuts: Cuts, model: Model) -> None:
        self.cuts, self.claims, self.run, self.model = cuts, cuts.claims, cuts.run, model
        self.seconds = 0.0  # spent in here
        self.error: BaseException | None = None  # kept in case the solver swallows it
        self.bound = -math.inf  # the best reported, in the master's units
        self._sent = self._limits()
        self._suggested = self.run.objective
        self._answered: deque[int] = deque(maxlen=LONGEST_RUN)  # the latest points that `separate` cut
        self._run_length = 0

    def stop(self) -> bool:
        return self.error is not None or self.claims.finished()

    def accepts(self, point: Vector) -> bool:
        with self._guard():
            return self.cuts.accepts(audit.as_point(self.model, point))

    def enforce(self, point: Vector) -> Sequence[Row]:
        with self._guard():
            x = audit.as_point(self.model, point)
            return [] if self.cuts.accepts(x) else self._round(self._cut_off(x))

    def _cut_off(self, x: Vector) -> list[Row]:
        return self.cuts.cut_off(x)

    def separate(self, point: Vector) -> Sequence[Row]:
        with self._guard():
            x = audit.as_point(self.model, point)
            key = audit.fingerprint(x)
            declined = self._run_length >= LONGEST_RUN or key in self._answered or self.stop()
            rows = [] if declined else self._round(self._separate(x))
            self._run_length = self._run_length + 1 if rows else 0
            if rows:
                self._answered.append(key)
            return rows

    def _separate(self, x: Vector) -> list[Row]:
        return self.cuts.separate(x)

    def suggest(self) -> Vector | None:
        if self.claims.exhaustive or self.run.objective == self._suggested:
            return None
        with self._guard():
            self._suggested = self.run.objective
            x = self.cuts.master.witnesses()[0]
            return x if audit.flaw(self.cuts.model(), x) is None else None

    def progress(self, bound: float) -> None:
        if not bound > self.bound or self.claims.stuck:
            return
        with self._guard():
            self.bound, run = bound, self.run
            target = run.cutoff if run.cutoff < math.inf else run.lower_bound + 1
            if self.cuts.master.objective(bound) - run.lower_bound > REPORT_STEP * (target - run.lower_bound):
                self.claims.believe(bound)

    def _round(self, rows: list[Row]) -> list[Row]:
        """Count a round of cuts, and add the bound chain's rows if it has moved."""
        if rows:
            queries.count_round(self.run)
        queries.tighten(self.run)
        (*sent, sent_low), (*now, low) = self._sent, self._limits()
        if self.claims.stuck or (
            now == sent and low - sent_low <= RESEND_STEP * (self.run.cutoff - sent_low)
        ):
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


class LatticeOracle(CutOracle):
    """Implements `lcpa.core.adapter.NodeOracle`."""

    def __init__(self, cuts: Cuts, model: Model) -> None:
        super().__init__(cuts, model)
        relaxations = Relaxations(cuts.run)
        self.nodes, self.walk = Nodes(cuts, relaxations), Walk(cuts, relaxations)
        self._advising = False  # the adapter passes its nodes' bounds

    def advise(self, low: Vector, high: Vector) -> Advice:
        with self._guard():
            self._advising = True
            advice = self.nodes.advise(audit.as_point(self.model, low), audit.as_point(self.model, high))
            return advice._replace(rows=self._round(list(advice.rows)))

    def separate(self, point: Vector) -> Sequence[Row]:
        return [] if self._advising and not self.cuts.hooks.given else super().separate(point)

    def _separate(self, x: Vector) -> list[Row]:
        """A plane at the LP's point is never deeper than the node's own."""
        if self._advising:
            return self.cuts.hooks.consult(x)
        return self.cuts.separate(x) + (
            [] if self.walk.begun else self.walk.around(queries.pool_points(self.run, 1))
        )

    def _cut_off(self, x: Vector) -> list[Row]:
        rows = self.cuts.cut_off(x)
        return rows if self._advising else rows + self.walk.around([self.cuts.master.model_at(x)])


class AcceptingOracle:
    """The oracle of a model that leaves no row out."""

    def enforce(self, point: Vector) -> Sequence[Row]:
        return []

    def accepts(self, point: Vector) -> bool:
        return True

    def separate(self, point: Vector) -> Sequence[Row]:
        return []

    def suggest(self) -> Vector | None:
        return None

    def progress(self, bound: float) -> None:
        pass
