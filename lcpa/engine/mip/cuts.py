"""The cut layer that all drivers share: from a point of the master to new rows and incumbents."""

import math
from collections import Counter, deque
from collections.abc import Iterable

import numpy as np

from lcpa.core.adapter import AdapterError, Model, Row, Vector
from lcpa.engine.certified.claims import ACCEPT, Claims
from lcpa.engine.certified.run import LossPlane
from lcpa.engine.mip import audit, queries
from lcpa.engine.mip.hooks import Hooks
from lcpa.engine.mip.master import Master
from lcpa.engine.mip.supports import RefutedSupports, Region

# A fractional point is cut only if that closes this share of its distance to the cutoff. At 0.25 SCIP needed
# twice the cuts on breastcancer and mammo, and at 2 twice the nodes.
WORTH_CUTTING = 0.9
# Rounding is tried less often while it fails, down to once in this many points.
RAREST_POLISH = 256
# The points met are forgotten at this many. One that keeps coming back is still noticed.
MOST_SEEN = 100_000
# A lazy solver may forget a plane, so a point gets its plane again this often before that is given up.
MOST_RETURNS = 20


class Cuts:
    """The rows found so far. Each holds for every model under the cutoff that has not been offered yet."""

    def __init__(self, master: Master, lazy: bool) -> None:
        self.run, self.master, self.lazy = master.run, master, lazy
        self.mode = self.run.settings.cuts
        # Then each point's support is searched, since a plane cannot rule out a model that is to be kept.
        self.searches_supports = self.mode == "all" or self.run.state.pool_size > 1
        self.supports, self.hooks = RefutedSupports(self.run), Hooks(master)
        self.claims = Claims(self.run, master, self._audit_bound)
        # A lazy solver is handed each plane once, and decides itself how long to keep it.
        self.planes: deque[Row] = deque(maxlen=0 if lazy and self.run.settings.master_file is None else None)
        self._first: list[Row] = []
        self._regions: dict[Region, Row] = {}
        self._seen: Counter[int] = Counter()
        self._relaxed_without: frozenset[int] | None = None
        self._polish_wait = self._polish_every = 1

    def model(self) -> Model:
        """The master as it stands."""
        queries.tighten(self.run)
        rows = [
            *self.master.limit_rows(),
            *self._first,
            *self.planes,
            *self._regions.values(),
            *self.hooks.rows,
        ]
        return self.master.model(rows, self._ranking_cost() if self.master.supports_only else None)

    def _audit_bound(self, cost: float) -> None:
        audit.check_bound(self.model(), cost, self.master.witnesses())

    def check_claims(self) -> None:
        """A model found under an earlier bound shows that the bound was false."""
        if self.claims.is_belied():
            raise AdapterError(
                f"the backend's bound, {self.claims.highest:.12g}, is above a feasible objective, "
                f"{self.run.cutoff:.12g}. {audit.OWN_ROWS}"
            )

    def _ranking_cost(self) -> Vector:
        """A cost that rewards strong features. It steers the solver, and bounds nothing."""
        cost = np.zeros(len(self.master.cost))
        for j, place in self.supports.ranks().items():
            cost[self.master.used[j]] = -math.ceil(1000 / (place + 1))
        return cost

    # Integer points

    def accepts(self, x: Vector) -> bool:
        """Offer the model at `x`. A solver may prune by any cost that reaches the cutoff, feasible or not."""
        if self.claims.exhaustive:
            return False
        point = self.master.model_at(x)
        if queries.offer_point(self.run, point):
            queries.polish(self.run, point)
        return self.master.objective(float(self.master.cost @ x)) >= self.run.cutoff - ACCEPT

    def cut_off(self, x: Vector) -> list[Row]:
        """Rows that rule out the integer point `x`."""
        point, support = self.master.model_at(x), self.master.support(x)
        users = self.hooks.consult(x)
        if self.master.supports_only:
            return self._cut_support(support) + users
        queries.offer_point(self.run, point)
        self.polish(point)
        # A plane may miss a point by less than the solver's tolerance. An iterated solver then brings it
        # back, but a lazy one may accept it without a word. Searching the point's support moves either on.
        row, returns = self.master.loss_row(*self.plane_at(point)), self._count_return(x)
        if self.lazy:
            deep = audit.clearly_cuts_off(row, x) and returns <= MOST_RETURNS
        else:
            deep = audit.miss(row, x) > 0 and not returns
        rows = [self.keep(row)] if deep else []
        if not returns:
            rows += self._planes_at_refit(point)
        if self.searches_supports or not deep:
            rows += self._cut_support(support)
        return rows + users

    def _planes_at_refit(self, point: Vector) -> list[Row]:
        """The plane at the best continuous coefficients gives all of their values that best loss, which
        planes at the solver's own points only approach (Duran and Grossmann's outer approximation)."""
        if not point[:-1][self.run.problem.continuous].any():
            return []
        fitted = queries.refit(self.run, point)
        return [] if fitted is None else [self.keep(self.master.loss_row(*self.plane_at(fitted)))]

    def _count_return(self, x: Vector) -> int:
        """How often this point was cut off before, with any values of the continuous coefficients."""
        if len(self._seen) == MOST_SEEN:
            self._seen.clear()
        key = audit.fingerprint(x[~self.master.real] if self.run.problem.has_continuous else x)
        self._seen[key] += 1
        return self._seen[key] - 1

    def _cut_support(self, support: list[int]) -> list[Row]:
        """Rows that rule out every point with this support."""
        used, widely = frozenset(support), self.mode == "all"
        regions = self.supports.refute_near(support) if widely else []
        if not any(region.chosen <= used and not region.excluded & used for region in regions):
            exact = self.supports.refute(support, widen=widely)
            self.claims.stuck |= not exact
            regions += exact
        return self._keep_regions(regions)

    # Fractional points

    def separate(self, x: Vector) -> list[Row]:
        """Rows that help at the solution of a relaxation."""
        master, point = self.master, self.master.decode(x)
        rows = self.hooks.consult(x)
        if not master.supports_only:
            self.polish(point)
            row = master.loss_row(*self.plane_at(point))
            distance = min(self.run.cutoff - master.objective(float(master.cost @ x)), master.enlargement)
            worthwhile = audit.miss(row, x) > master.unit * WORTH_CUTTING * distance
            if worthwhile and audit.clearly_cuts_off(row, x):
                rows.append(self.keep(row))
        if self.mode == "all":
            used = x[master.used]
            leading = np.argsort(-used, kind="stable")[: self.run.domain.max_size]
            rows += self._keep_regions(self.supports.refute_near(leading[used[leading] > 1e-3].tolist()))
        return rows

    def polish(self, point: Vector) -> None:
        """Round a point and descend from it, now and then."""
        self._polish_wait -= 1
        if self._polish_wait == 0:
            helped = queries.polish(self.run, point)
            self._polish_wait = self._polish_every = (
                1 if helped else min(2 * self._polish_every, RAREST_POLISH)
            )

    # Rows

    def plane_at(self, point: Vector) -> LossPlane:
        return self.run.cut(point, lattice=self.mode != "loss")

    def touch_best(self) -> None:
        """Make the master exact at the best model. Planes from nearby miss it by too little to cut it off."""
        for point in queries.pool_points(self.run, 1):
            self._first.append(self.master.loss_row(*self.plane_at(point)))
            queries.count_cut(self.run, "lattice")

    def keep(self, plane: Row) -> Row:
        queries.count_cut(self.run, "loss" if self.mode == "loss" else "lattice")
        self.planes.append(plane)
        return plane

    def _keep_regions(self, regions: Iterable[Region]) -> list[Row]:
        rows = []
        for region in regions:
            if not region.excluded:  # it covers every region that chooses more
                self._regions = {r: row for r, row in self._regions.items() if not region.chosen <= r.chosen}
            rows.append(self.master.support_row(*region))
            self._regions[region] = rows[-1]
            queries.count_cut(self.run, "support")
        return rows + self._without_refuted_features() if self.mode == "all" else rows

    def _without_refuted_features(self) -> list[Row]:
        """Rows from the relaxation without the features that are refuted on their own."""
        supports = self.supports
        if supports.refuted_features == self._relaxed_without or self.run.stopped():
            return []
        self._relaxed_without = supports.refuted_features
        point = self.claims.relax_without(sorted(supports.refuted_features))
        planes = [] if self.master.supports_only else [self.keep(self.master.loss_row(*self.plane_at(point)))]
        return planes + self._keep_regions(supports.refute((), widen=True))
