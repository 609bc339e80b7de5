"""The ellipsoid method, for many small convex problems at once.

It is slow, but it needs only gradients, and it ends with a bound: the minimum is always in the ellipsoid.
So it cannot stop short, at a kink, on a thin feasible set or on separable classes.
"""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from lcpa.testing.calibration import Floats

# From the numbers of some of the problems and a point for each, to the values and the gradients there.
Function: TypeAlias = Callable[[NDArray[np.intp], Floats], tuple[Floats, Floats]]

_ERROR = 1e-11  # of a least value
_DIGITS = 60  # by which the ellipsoid may have to shrink along each axis


def minimise(
    function: Function, low: Floats, high: Floats, weights: Floats, limits: Floats
) -> tuple[Floats, Floats]:
    """The least value of each problem, and its point, over low <= x <= high and weights @ x <= limits.

    Each array has one entry for each problem. The value is infinite if the feasible set has no volume.
    """
    count, size = low.shape
    box = np.broadcast_to(np.eye(size), (count, size, size))
    weights, limits = np.hstack([weights, box, -box]), np.hstack([limits, high, -low])
    centres = low + (high - low) * (0.5 + 1 / (100 * math.pi))  # not quite the middle, which is often 0
    axes = box * (1.01 * math.sqrt(size) * (high - low) / 2)[:, None, :]
    least, best, live = np.full(count, np.inf), centres.copy(), np.arange(count)
    for _ in range(math.ceil(2 * size * (size + 1) * _DIGITS * math.log(10))):
        # The cut is the row that the centre breaks most, or else the function's tangent plane.
        excesses = _times(weights, centres) - limits
        rows = np.arange(len(live)), excesses.argmax(axis=1)
        normals, excess = weights[rows], excesses[rows]
        if (feasible := excess <= 0).any():
            which, points = live[feasible], centres[feasible]
            values, normals[feasible] = function(which, points)
            lower = values < least[which]
            least[which[lower]], best[which[lower]] = values[lower], points[lower]
            excess[feasible] = values - least[which]
        slopes = _times(axes.mT, normals)
        fall = np.sqrt(np.vecdot(slopes, slopes))  # the most that the plane falls within the ellipsoid
        if not (going := fall > excess + _ERROR * feasible).all():
            parts = live, weights, limits, centres, axes, slopes, fall, excess
            live, weights, limits, centres, axes, slopes, fall, excess = (part[going] for part in parts)
            if not len(live):
                break
        centres, axes = _cut(centres, axes, slopes / fall[:, None], (excess / fall)[:, None])
    return least, best


def _cut(centres: Floats, axes: Floats, directions: Floats, depths: Floats) -> tuple[Floats, Floats]:
    """The least ellipsoid that holds what a cut leaves of {centre + axes @ u: |u| <= 1}. The cut keeps the u
    with direction . u <= -depth."""
    size, steps = centres.shape[1], _times(axes, directions)
    along = size * (1 - depths) / (size + 1)
    across = size * np.sqrt((1 - depths**2) / (size**2 - 1)) if size > 1 else along
    axes = across[:, :, None] * axes + ((along - across) * steps)[:, :, None] * directions[:, None, :]
    return centres - (1 - along) * steps, axes


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return (matrices @ vectors[:, :, None])[:, :, 0]
