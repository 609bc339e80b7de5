"""Newton's step within a box and its size budget, under the costs of points. It only steers."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dposv, dpotrs

from lcpa.core.problem import Problem
from lcpa.core.user_loss import Floats
from lcpa.engine.own_loss.boxes import Box

_PASSES = 8  # of a step's search for the columns that stop at an end


class SmoothedCosts:
    """For each column, `kink * |v|`, plus `bend * (|v| - 1)^2` beyond 1: a convex function under its costs.
    With it a fit ends where its plane gains most from those costs."""

    def __init__(self, problem: Problem) -> None:
        reach = np.maximum(-problem.low, problem.high)
        self.kink = np.append(problem.penalties / np.where(reach > 0, reach, math.inf), 0)
        self.bend, self.varies = np.zeros(len(self.kink)), np.zeros(len(self.kink), bool)
        for j, extra in problem.extra_costs.items():
            sizes = np.abs(np.arange(problem.low[j], problem.high[j] + 1))
            costs = problem.penalties[j] + extra
            self.kink[j], self.varies[j] = (costs[sizes > 0] / sizes[sizes > 0]).min(), True
            far = (sizes > 1) & (costs < math.inf)
            if far.any():
                self.bend[j] = ((costs - self.kink[j] * sizes)[far] / (sizes[far] - 1) ** 2).min()


class Stepper:
    """Moves the values of some of a box's rows. A free feature takes up a share of a place on the card, in
    step with its value, and those shares must fit in the room that is left."""

    def __init__(self, box: Box, rows: NDArray[np.intp], costs: SmoothedCosts | None) -> None:
        self.columns, self._low, self._high = box.features[rows], box.low[rows], box.high[rows]
        self._fixed_cost, self._charged = box.least_cost, costs is not None
        if costs is not None:
            # A chosen feature has paid for its place, so only costs that vary hold its points back.
            chosen = rows < box.chosen
            self._kink = costs.kink[self.columns] * (costs.varies[self.columns] | ~chosen)
            self._bend = costs.bend[self.columns]
            self._fixed_cost -= float(self._kink[chosen].sum())
        self._room, self._crowded = box.room, len(box.features) - box.first_plain > box.room
        if self._crowded:
            self._free, ends = rows >= box.first_plain, np.array([self._low, self._high])
            self._shares = np.divide(self._free, ends, out=np.zeros(ends.shape), where=ends != 0)
        self.price = 0.0  # of a place, in the latest step

    def inside(self, values: Floats) -> Floats:
        return np.minimum(np.maximum(values, self._low), self._high)

    def feasible(self, values: Floats) -> Floats:
        """Inside the ranges, and shrunk to the budget."""
        values = self.inside(values)
        if self._is_over_budget(values):
            values[self._free] *= self._room / self._places_taken(values)
        return values

    def _places_taken(self, values: Floats) -> float:
        return float(np.where(values < 0, *self._shares) @ values)

    def _is_over_budget(self, values: Floats) -> bool:
        return self._crowded and self._places_taken(values) > self._room

    def cost(self, values: Floats) -> float:
        if not self._charged:
            return self._fixed_cost
        sizes = np.abs(values)
        return self._fixed_cost + float(self._kink @ sizes + self._bend @ np.maximum(sizes - 1, 0) ** 2)

    def step(self, values: Floats, slopes: Floats, hessian: Floats) -> tuple[Floats, float]:
        """From the loss's derivatives: the step, and how much the objective falls along it at first order."""
        low, high = self._low, self._high
        if self._charged or self._crowded:
            sides = np.where(values != 0, np.sign(values), -np.sign(slopes))
        if self._charged:
            beyond = np.maximum(np.abs(values) - 1, 0)
            slopes = slopes + sides * (self._kink + 2 * self._bend * beyond)
            hessian = hessian + np.diag(2 * self._bend * (beyond > 0))
            low, high = _on_one_side(low, high, sides * (self._kink > 0))
        if not self.price:
            step = self._newton(values, slopes, hessian, low, high, None)
        if self.price or self._is_over_budget(values + step):
            shares, ends = np.where(sides < 0, *self._shares), _on_one_side(low, high, sides * self._free)
            step = self.feasible(values + self._newton(values, slopes, hessian, *ends, shares)) - values
        if not (fall := -float(slopes @ step)) > 0:
            step = self.feasible(np.clip(values - slopes / hessian.diagonal(), low, high)) - values
            fall = -float(slopes @ step)
        return step, fall

    def _newton(
        self,
        values: Floats,
        slopes: Floats,
        hessian: Floats,
        low: Floats,
        high: Floats,
        shares: Floats | None,
    ) -> Floats:
        """With `shares`, the places that each column takes for one point, it also sets the price."""
        below, above = low - values, high - values
        priced = slopes if shares is None else slopes + self.price * shares
        (moving,) = np.where(priced > 0, below < 0, above > 0).nonzero()
        step, pull = np.zeros(len(values)), -slopes
        for passes_left in range(_PASSES, 0, -1):
            if not len(moving):
                break
            factor, step[moving], failed = dposv(hessian.take(moving, 0).take(moving, 1), pull[moving])
            if failed:
                return np.zeros(len(values))
            if shares is not None:
                per_price = dpotrs(factor, shares[moving])[0]
                excess, give = float(shares @ (values + step)) - self._room, float(shares[moving] @ per_price)
                self.price = excess / give if excess > 0 and give > 0 else 0.0
                step[moving] -= self.price * per_price
            allowed = np.minimum(np.maximum(step, below), above)
            if not (cut_short := allowed != step).any():
                break
            # The columns that meet their ends first stay there; in the last passes, all that meet them.
            parts = np.divide(allowed, step, out=np.ones(len(step)), where=cut_short)[moving]
            stops = parts <= parts.min() if passes_left > _PASSES - 2 else parts < 1
            step, stopped, moving = allowed, moving[stops], moving[~stops]
            pull = pull - hessian[:, stopped] @ step[stopped]
        return step


def _on_one_side(low: Floats, high: Floats, sides: Floats) -> tuple[Floats, Floats]:
    """The ranges, each cut at 0 if it has a side, so that no step crosses a kink."""
    return np.where(sides > 0, np.maximum(low, 0), low), np.where(sides < 0, np.minimum(high, 0), high)
