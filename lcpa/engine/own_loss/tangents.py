"""The user's loss as a function of the points, with each answer checked against the earlier ones."""

import math
from typing import NamedTuple

import numpy as np

from lcpa.core.problem import Problem
from lcpa.core.user_loss import Floats, LossError, evaluate
from lcpa.engine.data.design import Design

# A value is under a plane if it is lower by this much, plus this share of the numbers that went into both.
# Less could be the user's rounding, and is within a certificate's tolerance for a loss of ordinary size.
CONTRADICTION = 1e-10
# Each answer is checked against this many of the latest, and against the lowest.
_RECENT = 256
# The answers that are kept for the check of a best model hold at most this many numbers.
_MOST_KEPT = 1 << 21
_EPSILON = float(np.finfo(float).eps)
_MOST_CACHED = 64  # answers, for points that are asked about twice
_PROBED_FEATURES = 8  # along which the gradient is tested before any bound rests on it


class Plane(NamedTuple):
    """loss(v) >= constant + slopes . v - error * (sizes . |v|), at any points and intercept v.

    `sizes` holds each column's largest magnitude, so the last term covers the rounding of the slopes.
    """

    constant: float
    slopes: Floats
    error: float


class Tangent(NamedTuple):
    """The loss at a point. If that is finite, the plane touches it there, and is under it by convexity."""

    point: Floats
    value: float
    plane: Plane


class Tangents:
    """Points hold each feature's value and then the intercept's."""

    def __init__(self, problem: Problem, design: Design, sizes: Floats) -> None:
        assert problem.loss is not None
        self._loss, self._design, self.offset = problem.loss, design, problem.offset
        self.scale, self.sizes = float(problem.scale), np.append(sizes, 1.0)
        count = len(self.sizes)
        self._intercept_first, self._intercept_last = (np.roll(np.arange(count), step) for step in (1, -1))
        self.largest_offset = 0.0 if problem.offset is None else float(np.abs(problem.offset).max())
        # Of a sum over the rows or the features, whose errors add up about as a random walk's steps do.
        self.rounding = _EPSILON * (32 + math.sqrt(problem.n_rows + count))
        self.calls = 0
        self._cache: dict[bytes, Tangent] = {}
        # A row of `_planes` times a row of `_points` is positive only if that point is under that plane.
        capacity = max(_MOST_KEPT // (count + 3), _RECENT)
        self._planes, self._points = np.empty((capacity, count + 3)), np.empty((capacity, count + 3))
        self._kept = 0
        self._lowest_row: Floats | None = None
        self.lowest = self._first_tangent(problem)
        self._probe(problem)

    def totals(self, point: Floats) -> Floats:
        """Each row's points and intercept, added up."""
        return self._design.scores(point[self._intercept_first])

    def scores(self, point: Floats) -> Floats:
        scores = self.totals(self.scale * point)
        return scores if self.offset is None else scores + self.offset

    def of_scores(self, scores: Floats) -> tuple[float, Floats]:
        """The user's answer, checked for its form only."""
        self.calls += 1
        return evaluate(self._loss, scores)

    def at(self, point: Floats) -> Tangent:
        """Raises `LossError` if the answer and an earlier one cannot both be a convex function's."""
        key = point.tobytes()
        if (tangent := self._cache.get(key)) is None:
            if len(self._cache) == _MOST_CACHED:
                del self._cache[next(iter(self._cache))]
            tangent = self._cache[key] = self._evaluate(point.copy())
        return tangent

    def _evaluate(self, point: Floats) -> Tangent:
        scores = self.scores(point)
        # Rounding a large score changes its slope too, however well the function is written.
        blur = _EPSILON * float(np.maximum.reduce(np.abs(scores)))
        value, gradient = self.of_scores(scores)
        if not value < 1e200:  # the products below could overflow
            return Tangent(point, math.inf, Plane(-math.inf, np.zeros(len(point)), 0.0))
        slopes = self.scale * self._design.sums(gradient)[self._intercept_last]
        steepness, extent = float(np.abs(gradient).sum()), float(self.sizes @ np.abs(point))
        size = abs(value) + steepness * (self.scale * extent + self.largest_offset)
        constant = value - float(slopes @ point)
        rounding, allowed = self.rounding + blur, CONTRADICTION + 500 * blur
        plane = Plane(constant - 2 * rounding * size, slopes, rounding * self.scale * steepness)
        tangent = Tangent(point, value, plane)

        place = self._kept % len(self._planes)
        self._kept += 1
        as_plane, as_point = self._planes[place], self._points[place]
        as_plane[:-3], as_point[:-3] = slopes, point
        as_plane[-3:] = constant - allowed * (1 + size), -allowed * self.scale * steepness, -1
        as_point[-3:] = 1, extent, value + CONTRADICTION * abs(value)
        recent = slice(max(place - _RECENT, 0), place)
        _refuse_if_under(self._planes[recent] @ as_point)
        _refuse_if_under(self._points[recent] @ as_plane)
        if self._lowest_row is not None:
            _refuse_if_under(as_plane[None] @ self._lowest_row)
        if self._lowest_row is None or value < self.lowest.value:
            self.lowest, self._lowest_row = tangent, as_point.copy()
        return tangent

    def check_against_all(self, tangent: Tangent) -> None:
        """For a model that a certificate may be about."""
        extent, value = float(self.sizes @ np.abs(tangent.point)), tangent.value
        as_point = np.append(tangent.point, [1, extent, value + CONTRADICTION * abs(value)])
        _refuse_if_under(self._planes[: self._kept] @ as_point)

    def towards_lowest(self, point: Floats, low: float, high: float) -> Tangent:
        """The tangent at `point`, unless the loss there is above `high`. Then one on the way to the lowest
        point known, where the loss is from `low` to `high`. The loss rises along that line, so this plane is
        still above `low` at `point`, and its numbers are of a size that a solver can use."""
        tangent, inner, outer = self.at(point), self.lowest, point
        for _ in range(200):
            if tangent.value <= high and (tangent.value >= low or outer is point):
                return tangent
            if tangent.value > high:
                outer = tangent.point
            else:
                inner = tangent
            tangent = self.at((inner.point + outer) / 2)
        return inner

    def _first_tangent(self, problem: Problem) -> Tangent:
        point = np.zeros(len(self.sizes))
        for point[-1] in (sum(problem.intercept_range) // 2, *problem.intercept_range, 0):
            if (tangent := self.at(point)).value < math.inf:
                return tangent
        raise LossError("the loss is infinite on the card with no points, so the search has nowhere to start")

    def _probe(self, problem: Problem) -> None:
        """A gradient that is wrong, even by a factor, has a plane above the loss on one side of its point.
        A search can end before it looks there."""
        centre, last = self.lowest.point, problem.n_features
        for j in {last, *np.linspace(0, last - 1, _PROBED_FEATURES).astype(int).tolist()}:
            for step in (-0.01, 0.01):
                point = centre.copy()
                point[j] += step / (self.scale * max(self.sizes[j], 1e-100))
                self.at(point)


def _refuse_if_under(depths: Floats) -> None:
    if len(depths):
        refuse_depth(np.maximum.reduce(depths))


def refuse_depth(depth: float) -> None:
    """Raise if the loss was seen this far below a plane."""
    if depth > 0:
        raise LossError(
            f"the loss lies {depth:.3g} below one of its own tangent planes, so no bound on it would hold. "
            "Either it is not convex, or its gradient is not that of its value, or it changes from call to "
            "call, or it is not computed in double precision"
        )
