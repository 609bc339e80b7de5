"""A bound from several planes at once, where no single tangent gives it: at a kink of the loss, or where a
constraint holds a continuous coefficient back.

A weighted mean of planes is a plane, and a price times a constraint's slack is never positive for a feasible
model. A small LP proposes the weights and the prices, and the bound is then computed from those alone.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lcpa.core.user_loss import Floats
from lcpa.engine.own_loss.boxes import Box
from lcpa.engine.own_loss.tangents import Plane

# HiGHS's tightest. A bound has to come within 1e-8 of the loss.
_LP_OPTIONS = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
# The share of a row's tolerance that a card leaves unused. The bound covers all of the tolerance, so under a
# steep loss a larger share would keep the gap from closing.
_INSIDE = 1 / 64
# The LP may break a row by its own tolerance. In a row times this, that is less than the unused share.
_ROW_FACTOR = 64
_ROUNDING = 1e-14  # of the sums here, relative to their terms


class Mixture(NamedTuple):
    plane: Plane
    bound: float  # on the loss of the box's feasible models; infinite if there is none
    values: Floats  # by row of the box: where the planes allow the least loss


class Mixer:
    """The LP's columns are the positive and the negative parts of the box's values, and then the loss."""

    def __init__(self, box: Box) -> None:
        self._box = box
        self._low = np.maximum(np.append(box.low, -box.high), 0)
        self._high = np.maximum(np.append(box.high, -box.low), 0)
        self._rows, self._limits, self._inner_limits = self._constraints()

    def _constraints(self) -> tuple[Floats, Floats, Floats]:
        """Rows, their upper limits, and limits that are just inside those. A row that counts features is left
        out while some are free, which only lowers the bound."""
        box, rows, limits = self._box, [], []
        features = box.features.tolist()
        for row in box.problem.rows:
            if (row.used or row.groups) and box.has_free:
                continue
            counted = sum(row.used.get(j, 0.0) for j in features)
            counted += sum(not set(group).isdisjoint(features) for group in row.groups)
            coef, magnitude = (
                np.array([part.get(j, 0.0) for j in features]) for part in (row.coef, row.magnitude)
            )
            weights = np.append(magnitude + coef, magnitude - coef)
            for sign, limit, end in ((-1, row.limits[0], row.low), (1, row.limits[1], row.high)):
                if weights.any() and math.isfinite(limit):
                    factor, inner = sign * _ROW_FACTOR, limit + _INSIDE * (end - limit)
                    rows.append(factor * weights)
                    limits.append((factor * (limit - counted), factor * (inner - counted)))
        outer_limits, inner_limits = np.reshape(limits, (-1, 2)).T
        return np.reshape(rows, (-1, len(self._low))), outer_limits, inner_limits

    def mix(self, planes: Sequence[Plane], level: float) -> Mixture | None:
        """`level` is near the least loss. None if the LP fails."""
        from scipy.optimize import linprog  # slow to import, and seldom needed

        count, features = len(planes), self._box.features
        constants, slopes, errors = (np.array(part) for part in zip(*planes, strict=True))
        on_parts = np.hstack([slopes[:, features], -slopes[:, features]])
        matrix = np.vstack([on_parts, self._rows])
        solved = linprog(
            np.append(np.zeros(len(self._low)), 1),
            np.column_stack([matrix, np.append(-np.ones(count), np.zeros(len(self._rows)))]),
            np.append(level - constants, self._inner_limits),
            bounds=np.column_stack([np.append(self._low, -np.inf), np.append(self._high, np.inf)]),
            options=_LP_OPTIONS,
        )
        if solved.status == 2 and self._is_infeasible():
            return Mixture(planes[0], math.inf, self._box.low)
        if solved.status != 0:
            return None
        duals = np.maximum(-solved.ineqlin.marginals, 0)
        if not duals[:count].any():
            return None
        duals /= duals[:count].sum()
        weights, prices = duals[:count], duals[count:]
        constant = float(weights @ (constants - _ROUNDING * np.abs(constants)))
        plane = Plane(constant, weights @ slopes, 2 * float(weights @ errors))
        bound = constant - plane.error * self._box.extent + self._least(weights @ on_parts, prices)
        positive, negative = np.split(solved.x[:-1], 2)
        return Mixture(plane, bound, np.clip(positive - negative, self._box.low, self._box.high))

    def _least(self, slopes: Floats, prices: Floats) -> float:
        """Of slopes . parts + prices . (rows @ parts - limits), over the ranges."""
        priced = slopes + prices @ self._rows
        rounding = _ROUNDING * float(prices @ (np.abs(self._rows) @ self._high + np.abs(self._limits)))
        return (
            float(np.minimum(priced * self._low, priced * self._high).sum() - prices @ self._limits)
            - rounding
        )

    def _is_infeasible(self) -> bool:
        """Whether some sum of the constraints fails everywhere in the ranges."""
        from scipy.optimize import linprog

        solved = linprog(
            np.append(np.zeros(len(self._low)), 1),
            np.column_stack([self._rows, -np.ones(len(self._rows))]),
            self._limits,
            bounds=np.column_stack([np.append(self._low, 0), np.append(self._high, np.inf)]),
            options=_LP_OPTIONS,
        )
        prices = np.maximum(-solved.ineqlin.marginals, 0) if solved.status == 0 else 0 * self._limits
        return self._least(np.zeros(len(self._low)), prices) > 0
