"""Many planes at once, for a solver that cannot pass its nodes' bounds under `cuts="lattice"`.

A master is dear to solve, and each solve finds only a few points that the planes so far let under the cutoff.
So walk from those to their neighbours, and cut off every such point on the way. The walk only chooses where
to make planes: it may miss any point, and the solver still has to prove that none is left.
"""

import math
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from lcpa.core.adapter import Row
from lcpa.engine.certified.run import LossPlane, Point
from lcpa.engine.data.cost_table import CostTable
from lcpa.engine.mip import queries
from lcpa.engine.mip.cuts import Cuts
from lcpa.engine.mip.relaxations import Relaxations, Relaxed
from lcpa_ext.records import Stopped

# Planes in one walk. A longer one saves rounds, but holds back the next bound.
MOST_PLANES = 200
# A step may bring in any of this many of the strongest features, and at most this many steps are looked at.
MOST_FEATURES = 64
MOST_NEIGHBOURS = 4000
# Only the latest planes are looked at, which bounds the memory of a step.
MOST_CONSULTED = 1000
# Newton steps from a point towards the cutoff's contour.
CONTOUR_STEPS = 3
# A loss that every solver can tell from 0, in the master's units.
CLEARANCE = 1e-5


class Walk:
    def __init__(self, cuts: Cuts, relaxations: Relaxations) -> None:
        self.cuts, self.run, self.relaxations = cuts, cuts.run, relaxations
        self._planes = np.empty((0, len(cuts.master.weights) + 1))  # the slopes, then the constant
        self._fits: dict[tuple[int, ...], Point] = {}  # by support
        self._costs = CostTable(cuts.run.problem)
        self._visited: set[bytes] = set()
        self._strongest: list[int] = []
        self.begun = False
        self._rows: list[Row] = []

    def around(self, points: Iterable[Point]) -> list[Row]:
        """The planes of a walk from these whole points. The first also has the plane of the root."""
        self._rows, stack = [], [point[:-1] for point in points]
        with suppress(Stopped):
            if not self.begun:
                self.begun, self._strongest = True, queries.ranking(self.run)[:MOST_FEATURES]
                if (root := self.relaxations.solve(self.run.domain.task())) is not None:
                    self._add(root.plane)
            # With no cutoff every point is under it, and a pool's support cuts rule out such points better.
            while (
                stack and self.run.cutoff < math.inf and not (self.cuts.searches_supports or self._enough())
            ):
                stack += self._cut_neighbours(stack.pop())
        return self._rows

    def _enough(self) -> bool:
        return len(self._rows) >= MOST_PLANES or self.run.stopped()

    def _add(self, plane: LossPlane) -> None:
        self._planes = np.vstack([self._planes[-MOST_CONSULTED:], np.append(plane.gradient, plane.constant)])
        self._rows.append(self.cuts.keep(self.cuts.master.loss_row(*plane)))

    # Finding points

    def _cut_neighbours(self, coef: Point) -> list[Point]:
        """Cut off the neighbours that are under the cutoff on every plane, and return them."""
        problem, found, tries = self.run.problem, [], 0
        features = np.union1d(np.flatnonzero(coef), self._strongest).astype(int)
        near = self._neighbours(coef[features], features)
        while not self._enough() and tries < MOST_FEATURES:
            low, high = self._open_intercepts(near, features)
            near, low, high = near[low <= high], low[low <= high], high[low <= high]
            if not len(near):
                break
            widest, point = (high - low).argmax(), np.zeros(len(coef) + 1)
            point[features], point[-1] = near[widest], (low[widest] + high[widest]) // 2
            if point.tobytes() in self._visited or (problem.rows and problem.violated(point[:-1], point[-1])):
                near, tries = np.delete(near, widest, axis=0), tries + 1
                continue
            self._visited.add(point.tobytes())
            self._add(self._plane_against(point))
            found.append(point[:-1])
        return found

    def _neighbours(self, coef: Point, features: NDArray[np.intp]) -> NDArray[np.float64]:
        """Drop a used feature or move it by 1, or neither; then move any feature by 1, or none."""
        domain, unit = self.run.domain, np.eye(len(coef))
        steps, used = np.vstack([0 * coef, unit, -unit]), unit[coef != 0]
        firsts = coef + np.vstack([0 * coef, -used * coef, used, -used])
        near = np.concatenate(firsts[: 1 + MOST_NEIGHBOURS // len(steps), None] + steps)
        sizes = np.count_nonzero(near, axis=1)
        inside = ((domain.low[features] <= near) & (near <= domain.high[features])).all(axis=1)
        return near[inside & (domain.min_size <= sizes) & (sizes <= domain.max_size)]

    def _open_intercepts(self, near: NDArray[np.float64], features: NDArray[np.intp]) -> tuple[Point, Point]:
        """For each row of points, the range of intercepts that no plane lifts to the cutoff."""
        planes, domain = self._planes, self.run.domain
        limits = self.run.cutoff - self._costs.of(features, near).sum(axis=1) - CLEARANCE / 100
        slopes = np.where(np.abs(planes[:, -2]) < 1e-15, 1e-15, planes[:, -2])
        ends = (limits[:, None] - near @ planes[:, features].T - planes[:, -1]) / slopes
        low = ends[:, slopes < 0].max(axis=1, initial=domain.low[-1])
        high = ends[:, slopes > 0].min(axis=1, initial=domain.high[-1])
        return np.ceil(low), np.floor(high)

    # Choosing planes

    def _plane_against(self, point: Point) -> LossPlane:
        """One that rules out a whole set of features if it can, and else the point with those beyond it."""
        support = tuple(np.flatnonzero(point[:-1]).tolist())
        if support not in self._fits:
            fit = self._fit(support, support)
            self._fits[support] = point if fit is None else fit.point
            if fit is not None and fit.excess >= 0:
                return self._widest(support, fit).plane
        queries.offer_point(self.run, point)
        return self._at_contour(
            point,
            self._fits[support],
            self.run.cutoff - self.run.problem.penalty(support, point[list(support)]),
        )

    def _fit(self, chosen: Iterable[int], allowed: Iterable[int]) -> Relaxed | None:
        excluded = set(range(self.run.problem.n_features)).difference(allowed)
        return self.relaxations.solve(self.run.domain.task(chosen, sorted(excluded)))

    def _widest(self, support: tuple[int, ...], fit: Relaxed) -> Relaxed:
        """The fit on the support and as many weak features as leave it above the cutoff."""
        order = queries.ranking(self.run, support[: max(self.run.domain.max_size - 1, 0)])
        weakest = [j for j in reversed(order) if j not in support]
        least, most = 0, len(weakest)
        while least < most:
            middle = (least + most + 1) // 2
            wider = self._fit((), [*support, *weakest[:middle]])
            if wider is not None and wider.excess >= 0:
                least, fit = middle, wider
            else:
                most = middle - 1
        return fit

    def _at_contour(self, point: Point, centre: Point, limit: float) -> LossPlane:
        """The plane where the line from `point` to `centre` meets the limit on loss. It rules out more than
        the plane at the point does (Veinott's supporting hyperplane)."""
        plane, at = self.cuts.plane_at(point), point
        for _ in range(CONTOUR_STEPS):
            here, there = plane.at(at), plane.at(centre)
            if not there < limit < here:
                break
            at = at + (centre - at) * (here - limit) / (here - there)
            if (closer := self.cuts.plane_at(at)).at(point) < limit + CLEARANCE:
                break
            plane = closer
        return plane
