"""A model as the engine holds it."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lcpa.card.data import int_if_whole
from lcpa.card.scorecard import Scorecard
from lcpa.core import tolerances

Support = tuple[int, ...]  # features, in rising order
Points = tuple[Any, ...]  # of those features: ints, and perhaps floats in a problem with continuous ones


class Solution(NamedTuple):
    """Solutions sort best first. The fields after `level` are the rule for ties."""

    level: int  # the objective, in steps of tolerances.TIE
    size: int
    support: Support
    magnitude: float  # the sum of the points' absolute values
    intercept_magnitude: float
    points: Points
    intercept: float
    scale: float
    objective: float

    @classmethod
    def of(cls, support: Support, points: Points, intercept: float, scale: float, objective: float) -> Self:
        level, magnitude = math.floor(objective / tolerances.TIE), sum(map(abs, points))
        return cls(
            level, len(support), support, magnitude, abs(intercept), points, intercept, scale, objective
        )

    def coef(self, n_features: int) -> NDArray[Any]:
        """The points of every feature: integers, unless some are not whole."""
        coef = np.zeros(n_features, np.float64 if any(value % 1 for value in self.points) else np.int64)
        coef[list(self.support)] = self.points
        return coef


def used_points(coef: ArrayLike) -> tuple[Support, Points]:
    """The features with points, and those points, as ints where they are whole."""
    support = np.flatnonzero(coef)
    return tuple(support.tolist()), tuple(map(int_if_whole, np.asarray(coef)[support].tolist()))


def bare_card(coef: ArrayLike, intercept: float, scale: float) -> Scorecard:
    """A card that only carries a model from one step of a solve to another."""
    return Scorecard(coef, intercept, scale, continuous=np.flatnonzero(np.asarray(coef) % 1).tolist())
