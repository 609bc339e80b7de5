"""The costs of points, for many models at once."""

import numpy as np
from numpy.typing import NDArray

from lcpa.core.problem import Problem

Floats = NDArray[np.float64]


class CostTable:
    def __init__(self, problem: Problem) -> None:
        self._least, extra = problem.penalties, problem.extra_costs
        # The extra costs stand end to end, after one 0 that serves every feature without any.
        self._extra = np.concatenate([[0.0], *extra.values()])
        self._varies = np.zeros(problem.n_features, bool)
        self._place_of_zero = np.zeros(problem.n_features)
        start = 1
        for j, costs in extra.items():
            self._varies[j], self._place_of_zero[j] = True, start - problem.low[j]
            start += len(costs)

    def of(self, features: NDArray[np.intp], points: Floats) -> Floats:
        """The cost of each entry of `points`, which is within its feature's range; infinite if barred."""
        costs = (points != 0) * self._least[features]
        if len(self._extra) > 1:
            places = self._place_of_zero[features] + points * self._varies[features]
            costs += self._extra[places.astype(np.intp)]
        return costs
