"""The oracle's inner step where a model uses continuous features: their best coefficients for given points.

The unknowns are in log-odds: the intercept and the coefficients, each times the scale, and then a free scale.
The loss is convex in these, and every limit on them is linear.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from lcpa.core import tolerances
from lcpa.core.problem import Problem
from lcpa.testing.calibration import Floats
from lcpa.testing.ellipsoid import minimise
from lcpa.testing.losses import Rows
from lcpa.testing.meanings import RiskRanges, limits_on

_SATURATED = 40.0  # log-odds at which a risk is 0 or 1 to rounding
_FINEST = 1e-3  # a free scale may saturate a difference this many times a column's finest step
# Under a free scale, how far a limit may be missed, in points and in log-odds. It gives an equation a volume.
_SLACK = tolerances.ROW / 10
_LEAST_SCALE = 1e-30  # as a share of the greatest


class ContinuousBatch:
    """Many vectors of points that use the same continuous `features`, whose own entries are ignored."""

    def __init__(
        self, problem: Problem, rows: Rows, ranges: RiskRanges, coefs: Floats, features: Sequence[int]
    ) -> None:
        self._problem, self._rows, self._features = problem, rows, list(features)
        self._whole = coefs.astype(np.float64)
        self._whole[:, self._features] = 0
        self._ends = [ends[self._features] for ends in problem.coef_bounds]
        self._design = self._terms(rows.values)
        self._reach = float(np.abs(np.vstack([rows.values, ranges.examples])).max())
        groups = list(self._linear_limits(ranges, coefs))
        limits = np.hstack([np.broadcast_to(ends, weights.shape[:2]) for weights, ends in groups])
        finite = limits[0] < np.inf
        self._weights = np.hstack([weights for weights, _ in groups])[:, finite]
        self._limits = limits[:, finite]

    def _linear_limits(self, ranges: RiskRanges, coefs: Floats) -> Iterator[tuple[Floats, Floats]]:
        """Groups of limits that read weights @ (intercept, coefficients, scale) <= limit, for each vector."""
        examples, free = self._terms(ranges.examples), self._problem.free_scale
        slack = _SLACK if free else tolerances.ROW
        yield examples, ranges.highs + slack
        yield -examples, slack - ranges.lows
        weights, most = limits_on(self._problem, coefs, self._features)
        on_sign = (np.count_nonzero(weights, axis=1) == 1) & (most == 0)
        weights, zeros = np.broadcast_to(weights, (len(coefs), *weights.shape)), np.zeros(most.shape)
        yield np.dstack([zeros, weights, -most - _SLACK * free]), zeros
        if free:  # a used coefficient is not 0, so a limit on its sign is strict
            yield np.dstack([zeros, weights, -most]), np.where(on_sign, -(_SLACK**2), _SLACK)

    def _terms(self, values: Floats) -> Floats:
        """By vector and row, what each unknown is multiplied by."""
        shared = np.column_stack([np.ones(len(values)), values[:, self._features]])
        return np.dstack([np.broadcast_to(shared, (len(self._whole), *shared.shape)), self._whole @ values.T])

    def _largest_score(self) -> Floats:
        """For each vector, at scale 1."""
        return (np.abs(self._whole).sum(axis=1) + np.abs(self._ends).max(axis=0).sum()) * self._reach

    def fit_free_scale(self) -> tuple[Floats, Floats, Floats, Floats]:
        """(loss, intercept, scale, coefficients). The loss is infinite where the limits cannot all hold."""
        steps = np.diff(np.sort(self._rows.values, axis=0), axis=0)
        finest = steps.min(where=steps > 0, initial=1.0) * min(np.abs(self._ends).max(axis=0).min(), 1.0)
        saturated = _SATURATED + 2 * np.abs(self._rows.offset).max()
        scale = saturated / (_FINEST * finest)
        reach = scale * self._largest_score() + 10 * saturated
        low = self._by_vector(-reach, *scale * np.minimum(self._ends[0], 0), _LEAST_SCALE * scale)
        high = self._by_vector(reach, *scale * np.maximum(self._ends[1], 0), scale)
        loss, best = self._minimise(low, high, slice(None))
        return self._models(loss, best)

    def fit_intercept(self, bounds: tuple[Floats, Floats]) -> tuple[Floats, Floats, Floats, Floats]:
        """The same under a fixed scale. The least loss is convex in the intercept, so the best whole one is
        next to the best real one."""
        scale = self._problem.scale
        reach = np.ceil((10 * _SATURATED + np.abs(self._rows.offset).max()) / scale + self._largest_score())
        least, most = np.clip(-reach, *bounds), np.clip(reach, *bounds)
        low = self._by_vector(least - 0.25, *self._ends[0], 1) * scale  # a range of one value needs a volume
        high = self._by_vector(most + 0.25, *self._ends[1], 1) * scale
        real = self._minimise(low, high, slice(-1))[1][:, 0] / scale
        fits = []
        for intercept in np.clip([np.floor(real), np.ceil(real)], least, most):
            low[:, 0] = intercept * scale
            loss, _, scales, coefs = self._models(*self._minimise(low, high, slice(1, -1)))
            fits.append((loss, intercept, scales, coefs))
        down = fits[0][0] <= fits[1][0]
        loss, intercept, scales, coefs = (np.where(down, a.T, b.T).T for a, b in zip(*fits, strict=True))
        return loss, intercept, scales, coefs

    def _by_vector(self, *columns: Any) -> Floats:
        return np.column_stack([np.full(len(self._whole), column, np.float64) for column in columns])

    def _minimise(self, low: Floats, high: Floats, unknown: slice) -> tuple[Floats, Floats]:
        """The other unknowns are held at `low`."""
        held = low.copy()
        held[:, unknown] = 0
        known = np.vecdot(self._design, held[:, None]) + self._rows.offset
        design = np.ascontiguousarray(self._design[:, :, unknown])

        def function(which: Any, points: Floats) -> tuple[Floats, Floats]:
            terms = design[which]
            values, slopes = self._rows.losses((terms @ points[:, :, None])[:, :, 0] + known[which])
            if (values == math.inf).any():
                raise ValueError("with continuous features, brute_force needs a loss that does not overflow")
            return values, (slopes[:, None] @ terms)[:, 0]

        limits = self._limits - np.vecdot(self._weights, held[:, None])
        weights = self._weights[:, :, unknown]
        loss, held[:, unknown] = minimise(function, low[:, unknown], high[:, unknown], weights, limits)
        return loss, held

    def _models(self, loss: Floats, unknowns: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        coefs, scales = self._whole.copy(), unknowns[:, -1]
        coefs[:, self._features] = np.clip(unknowns[:, 1:-1] / scales[:, None], *self._ends)
        return loss, unknowns[:, 0] / scales, scales, coefs
