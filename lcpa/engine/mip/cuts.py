"""The cut layer that both drivers share: from a point of the master to new rows, incumbents and bounds."""

import math
from collections import deque
from collections.abc import Iterable

import numpy as np

from lcpa.core import tolerances
from lcpa.core.adapter import AdapterError, Ending, Model, Row, Vector
from lcpa.engine.mip import audit
from lcpa.engine.mip.master import Master
from lcpa.engine.mip.run import MipRun
from lcpa.engine.mip.supports import Region, Supports

# A point of the master whose cost is this close to the cutoff needs no cut.
ACCEPT = tolerances.OPTIMAL / 10
# A fractional point is cut only if that closes this share of its distance to the cutoff.
WORTH_CUTTING = 0.25
# Rounding is tried less often while it fails, down to once in this many points.
RAREST_POLISH = 256
# The points met are forgotten at this many. One that keeps coming back is still noticed.
MOST_SEEN = 100_000


class Cuts:
    """The rows found so far. Each holds for every model under the cutoff that has not been offered yet."""

    def __init__(self, run: MipRun, master: Master, lazy: bool) -> None:
        self.run, self.master, self.supports = run, master, Supports(run)
        self.strong = run.settings.cuts == "all"
        # Then the proof is that the master runs out of points, so no point of it is accepted.
        self.exhaustive = self.strong or run.settings.pool_size > 1
        self.closed = False  # the proof is complete
        self.stuck = False  # a point could not be cut off, so the solver's later bounds mean nothing
        # A lazy solver is handed each plane once, and decides itself how long to keep it.
        self._planes: deque[Row] = deque(maxlen=0 if lazy else None)
        self._regions: dict[Region, Row] = {}
        self._seen: set[int] = set()
        self._relaxed_without: frozenset[int] | None = None
        self._claimed = -math.inf
        self._polish_wait = self._polish_every = 1

    def model(self) -> Model:
        """The master as it stands."""
        self.run.tighten()
        rows = [*self.master.limit_rows(), *self._planes, *self._regions.values()]
        return self.master.model(rows, self._ranking_cost() if self.master.supports_only else None)

    def _ranking_cost(self) -> Vector:
        """A cost that rewards strong features. It steers the solver, and bounds nothing."""
        cost = np.zeros(len(self.master.cost))
        for j, place in self.supports.ranks().items():
            cost[self.master.used[j]] = -math.ceil(1000 / (place + 1))
        return cost

    def witnesses(self) -> list[Vector]:
        """The best models known, as points that the master may or may not still hold."""
        return [self.encode(point) for point in self.run.pool_points()[:3]]

    def encode(self, point: Vector) -> Vector:
        return self.master.encode(
            np.asarray(point, dtype=float), 0.0 if self.master.supports_only else self.run.loss(point)
        )

    # Integer points

    def accepts(self, x: Vector) -> bool:
        """Offer the model at `x`. A solver may prune by any cost that reaches the cutoff, feasible or not."""
        if self.exhaustive:
            return False
        point = np.rint(self.master.decode(x))
        if self.run.offer(point):
            self.run.polish(point)
        return self.master.objective(float(self.master.cost @ x)) >= self.run.cutoff - ACCEPT

    def cut_off(self, x: Vector) -> list[Row]:
        """Rows that rule out the integer point `x`, and as much else as the cut mode allows."""
        point, support = np.rint(self.master.decode(x)), self.master.support(x)
        if self.master.supports_only:
            return self.cut_support(support)
        self.run.offer(point)
        self._polish(point)
        # A plane may miss a point by less than the solver's tolerance, or the point may break a constraint by
        # as little. Then it comes back, and searching its support moves the solver on.
        key = hash((point.tobytes(), tuple(support), round(float(x[self.master.loss]), 5)))
        repeated = key in self._seen
        if len(self._seen) == MOST_SEEN:
            self._seen.clear()
        self._seen.add(key)
        plane = self._plane_at(point)
        rows = [self._keep(plane)] if not repeated and _shortfall(plane, x) > 0 else []
        if self.exhaustive or not rows:
            rows += self.cut_support(support)
        return rows

    def cut_support(self, support: list[int]) -> list[Row]:
        """Rows that rule out every point with this support."""
        used = frozenset(support)
        regions = self.supports.refute_near(support) if self.strong else []
        if not any(region.chosen <= used and not region.excluded & used for region in regions):
            exact = self.supports.refute(support, widen=self.strong)
            self.stuck |= not exact
            regions += exact
        return self._keep_regions(regions)

    # Fractional points

    def separate(self, x: Vector) -> list[Row]:
        """Rows that help at the solution of a relaxation."""
        master, point = self.master, self.master.decode(x)
        rows = []
        if not master.supports_only:
            self._polish(point)
            plane = self._plane_at(point)
            distance = min(self.run.cutoff - master.objective(float(master.cost @ x)), 1.0)
            if _shortfall(plane, x) > master.unit * max(WORTH_CUTTING * distance, ACCEPT):
                rows.append(self._keep(plane))
        if self.strong:
            used = x[master.used]
            leading = np.argsort(-used, kind="stable")[: self.run.domain.max_size]
            rows += self._keep_regions(self.supports.refute_near(leading[used[leading] > 1e-3].tolist()))
        return rows

    def _polish(self, point: Vector) -> None:
        self._polish_wait -= 1
        if self._polish_wait == 0:
            helped = self.run.polish(point)
            self._polish_wait = self._polish_every = (
                1 if helped else min(2 * self._polish_every, RAREST_POLISH)
            )

    # Rows

    def _plane_at(self, point: Vector) -> Row:
        return self.master.loss_row(*self.run.cut(point, lattice=self.strong))

    def _keep(self, plane: Row) -> Row:
        self._count("lattice" if self.strong else "loss")
        self._planes.append(plane)
        return plane

    def _keep_regions(self, regions: Iterable[Region]) -> list[Row]:
        rows = []
        for region in regions:
            if not region.excluded:  # it covers every region that chooses more
                self._regions = {r: row for r, row in self._regions.items() if not region.chosen <= r.chosen}
            rows.append(self.master.support_row(*region))
            self._regions[region] = rows[-1]
            self._count("support")
        return rows + self._without_refuted_features() if self.strong else rows

    def _without_refuted_features(self) -> list[Row]:
        """Models with a refuted feature have been offered, so the fit without those bounds all the others."""
        supports = self.supports
        if supports.refuted_features == self._relaxed_without or self.run.stopped():
            return []
        self._relaxed_without = supports.refuted_features
        bound, point = self.run.relax(sorted(supports.forced), sorted(supports.refuted_features))
        self.prove(bound)
        planes = [] if self.master.supports_only else [self._keep(self._plane_at(point))]
        return planes + self._keep_regions(supports.refute((), widen=True))

    def _count(self, kind: str) -> None:
        cuts = self.run.stats.cuts
        cuts[kind] = cuts.get(kind, 0) + 1

    # Bounds

    def believe(self, cost: float, ending: Ending = Ending.STOPPED) -> None:
        """Take a solver's bound on the master, unless a known model belies it."""
        if self.stuck or (self.master.supports_only and cost < math.inf):
            return
        bound, cutoff = self.master.objective(cost), self.run.cutoff
        if bound > self.run.objective or bound == math.inf:
            audit.check_bound(self.model(), cost, self.witnesses())
        # An unfinished search does not get to claim the whole proof by a bound that no witness could check.
        if ending is not Ending.STOPPED or bound <= cutoff + tolerances.OPTIMAL:
            self._claimed = max(self._claimed, min(bound, cutoff))
            self.prove(bound)

    def prove(self, bound: float) -> None:
        """Pass on a bound on every model that has not been offered."""
        cutoff = self.run.cutoff
        self.closed |= (
            bound > cutoff or bound == math.inf or (not self.exhaustive and bound >= cutoff - 2 * ACCEPT)
        )
        self.run.raise_bound(math.inf if bound > cutoff else bound)

    def check_claims(self) -> None:
        """A model found under an earlier bound shows that the bound was false."""
        cutoff = self.run.cutoff
        if cutoff < self._claimed - tolerances.OPTIMAL * max(1.0, cutoff):
            raise AdapterError(
                f"the backend's bound, {self._claimed:.12g}, is above a feasible objective, {cutoff:.12g}"
            )


def _shortfall(row: Row, x: Vector) -> float:
    return row.low - float(row.values @ x[row.indices])
