"""Rounding and polishing under a user's loss. They only find models, and prove nothing."""

import heapq
import math
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from lcpa.core import tolerances
from lcpa.core.problem import Problem
from lcpa.core.user_loss import Floats
from lcpa.engine.data.cost_table import CostTable
from lcpa.engine.own_loss.boxes import Box
from lcpa.engine.own_loss.curvature import MOST_COLUMNS, Curvature
from lcpa.engine.own_loss.tangents import Tangent, Tangents
from lcpa_ext.records import Timer

# Of a model's neighbours, the loss is computed at this many, and the constraints are tried on this many.
_EVALUATED, _TRIED = 6, 200
# Only this many of a model's features, in turn, are dropped or moved as the first half of a move.
_MOST_FIRST = 12
# One search looks at the neighbours of at most this many, since along a straight loss it can creep.
_MOST_MODELS = 200


class Descent:
    """A best-first search from model to model. A move changes up to two features and the intercept. A
    quadratic estimate ranks the moves, so that the loss is called only for the best few."""

    def __init__(
        self,
        problem: Problem,
        tangents: Tangents,
        curvature: Curvature,
        allows: Callable[[Floats], bool],
        offer: Callable[[Floats], object],
        timer: Timer,
    ) -> None:
        self._problem, self._tangents, self._curvature = problem, tangents, curvature
        self._allows, self._offer, self._costs = allows, offer, CostTable(problem)
        self._whole = ~np.append(problem.continuous, False)
        self._timer = timer
        self._expanded: set[bytes] = set()

    def weightiest(self, box: Box, fit: Tangent) -> list[int]:
        """As many free features as there is room for. The one that the fit needs least goes, in turn."""
        rows = self._curvature.rows_to_move(box, fit)
        columns = box.features[rows]
        spread = np.linalg.inv(self._curvature.known(columns, fit.point))
        values, free = fit.point[columns], np.flatnonzero(rows >= box.chosen).tolist()
        while len(free) > max(self._problem.max_size - (box.chosen - 1), 0):
            variances = np.maximum(spread.diagonal(), 1e-100)
            row = free.pop(int((values[free] ** 2 / variances[free]).argmin()))
            values = values - spread[row] * values[row] / variances[row]
            spread = spread - np.outer(spread[row], spread[row] / variances[row])
        return columns[free].tolist()

    def rounded(self, box: Box, fit: Tangent) -> Floats:
        """Round one chosen feature after another, and let the others make up for each (Babai's method)."""
        columns, values = box.features[:MOST_COLUMNS], fit.point[box.features]
        spread = np.linalg.inv(self._curvature.known(columns, fit.point))
        for row in np.argsort(spread.diagonal()).tolist():
            wanted = min(max(values[row], box.low[row]), box.high[row])
            taken = round(wanted) if self._whole[columns[row]] else wanted
            if spread[row, row] > 0:
                values[: len(columns)] += spread[row] * (taken - values[row]) / spread[row, row]
                spread = spread - np.outer(spread[row], spread[row] / spread[row, row])
            values[row] = taken
        return box.point_of(np.clip(np.where(box.whole, np.rint(values), values), box.low, box.high))

    def run(self, box: Box, starts: Iterable[Floats], patience: int) -> None:
        """Search the box until `patience` models in a row have had no neighbour better than all before."""
        queue: list[tuple[float, bytes]] = []
        seen: set[bytes] = set()
        best, left = (True, math.inf), patience

        def visit(point: Floats) -> None:
            nonlocal best, left
            seen.add(point.tobytes())
            loss, features = self._tangents.at(point).value, box.features[1:]
            objective = loss + float(self._costs.of(features, point[features]).sum())
            self._offer(point)
            if loss < math.inf:
                heapq.heappush(queue, (objective, point.tobytes()))
            infeasible = not self._allows(point)
            if (infeasible, objective + tolerances.GAIN * (1 + abs(objective))) < best:
                best, left = (infeasible, objective), patience

        for start in starts:
            visit(start + 0.0)  # adding 0 turns -0.0 into 0.0
        for _ in range(_MOST_MODELS):
            if not (queue and left) or self._timer.stopped():
                return
            _, key = heapq.heappop(queue)
            is_best, left = left == patience, left - 1
            if key not in self._expanded:
                self._expanded.add(key)
                for point in self._best_neighbours(box, np.frombuffer(key), seen, is_best):
                    visit(point)

    def _best_neighbours(self, box: Box, point: Floats, seen: set[bytes], afresh: bool) -> list[Floats]:
        """From a model that meets the constraints, only neighbours that do."""
        tangent = self._tangents.at(point)
        slopes, rows = tangent.plane.slopes, self._curvature.rows_to_move(box, tangent)
        columns = box.features[rows]
        hessian = (self._curvature.at if afresh else self._curvature.known)(columns, point)
        moves = self._moves(columns, point[columns], slopes[columns], hessian, box.low[rows], box.high[rows])
        strict, found = self._allows(point), list[Floats]()
        for values in moves:
            near = point.copy()
            near[columns] = values + 0.0
            if near.tobytes() not in seen and (not strict or self._allows(near)):
                seen.add(near.tobytes())
                found.append(near)
                if len(found) == _EVALUATED:
                    break
        return found

    def _moves(
        self,
        columns: NDArray[np.intp],
        values: Floats,
        slopes: Floats,
        hessian: Floats,
        low: Floats,
        high: Floats,
    ) -> Iterable[Floats]:
        """The values after each of the most promising moves. The first column is the intercept."""
        problem, whole = self._problem, self._whole[columns]
        # The first half of a move: nothing, or a used feature is dropped or goes by one point.
        used = 1 + np.flatnonzero(values[1:])
        units = np.eye(len(values))[np.roll(used, len(self._expanded))[:_MOST_FIRST]]
        firsts = values + np.vstack([0 * values, -units * values, units, -units])
        firsts = firsts[((low <= firsts) & (firsts <= high)).all(axis=1)]
        pulls = slopes + (firsts - values) @ hessian
        changes = ((slopes + pulls) * (firsts - values)).sum(axis=1, keepdims=True) / 2

        # The second half of a move: a feature goes to its best value, or by one point.
        own, shared, free = hessian.diagonal()[1:], hessian[0, 1:], low[0] < high[0]
        ratio = shared / hessian[0, 0] * free
        now = firsts[:, 1:]
        ideal = now - (pulls[:, 1:] - ratio * pulls[:, :1]) / np.maximum(own - ratio * shared, 1e-100)
        ends = [np.where(whole[1:], np.floor(ideal), ideal), np.ceil(ideal), now - 1, now + 1]
        targets = np.clip(ends, low[1:], high[1:])
        steps = targets - now
        intercept_pulls = pulls[:, :1] + steps * shared
        shifts = np.clip(np.rint(-intercept_pulls / hessian[0, 0]), low[0] - values[0], high[0] - values[0])
        changes = changes + steps * (pulls[:, 1:] + steps * own / 2)
        changes += shifts * (intercept_pulls + shifts * hessian[0, 0] / 2)

        # The other features keep their costs. If one of those is barred, so is the move.
        costs = self._costs.of(columns[1:], now)
        barred = costs == math.inf
        costs[barred] = 0
        changes += costs.sum(axis=1, keepdims=True) - costs + self._costs.of(columns[1:], targets)
        changes[:, barred.sum(axis=1, keepdims=True) > barred] = math.inf
        sizes = np.count_nonzero(now, axis=1, keepdims=True) - (now != 0) + (targets != 0)
        changes[(sizes > problem.max_size) | (sizes < min(problem.min_size, len(used) + 1))] = math.inf
        for place in np.argsort(changes, axis=None, kind="stable")[:_TRIED].tolist():
            index = np.unravel_index(place, changes.shape)
            if not changes[index] < math.inf:
                return
            moved = firsts[index[1]].copy()
            moved[0], moved[1 + index[2]] = values[0] + shifts[index], targets[index]
            yield moved
