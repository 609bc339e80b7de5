"""The least that a plane allows the models of a task."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lcpa.core.problem import Problem
from lcpa.core.user_loss import Floats
from lcpa.engine.own_loss.tangents import Plane
from lcpa_ext.records import FEATURE, HIGH, LOW, VALUE, Task

_ROUNDING = 1e-12  # far more than that of the few operations which narrow a range


class Box:
    """A propagated task. Its arrays go by the task's rows: the intercept, the chosen features, the others."""

    def __init__(self, task: Task, problem: Problem, sizes: Floats) -> None:
        self.task, self.problem, self.sizes, self.chosen = task, problem, sizes, task.chosen
        self.features = task.ranges[:, FEATURE].astype(np.intp)
        self.low, self.high = task.ranges[:, LOW].copy(), task.ranges[:, HIGH].copy()
        self.has_free = task.chosen < len(self.features)
        self._reach = np.maximum(-self.low, self.high)
        self.extent = float(sizes[self.features] @ self._reach)
        self._penalties = np.zeros(len(self.features))
        self._penalties[1:] = problem.penalties[self.features[1:]]
        # A task lists the alternatives of its choices first among its free features.
        self.first_plain = task.chosen + sum(map(len, task.choices))
        self.room = max(problem.max_size - (task.chosen - 1) - len(task.choices), 0)
        self._costly = self._extra_costs() if problem.extra_costs else []

    @cached_property
    def whole(self) -> NDArray[np.bool_]:
        """Which rows take only whole values."""
        return np.append(True, ~self.problem.continuous[self.features[1:]])

    @property
    def start(self) -> Floats:
        """The task's values, in points."""
        return self.task.ranges[:, VALUE] / self.task.scale

    def point_of(self, values: Floats) -> Floats:
        """Values by row, as each feature's and then the intercept's."""
        point = np.zeros(len(self.sizes))
        point[self.features] = values
        return point

    def task_at(self, point: Floats) -> Task:
        self.task.ranges[:, VALUE] = self.task.scale * point[self.features]
        return self.task

    def only(self, rows: NDArray[np.intp]) -> "Box":
        """Without the other rows, which must be free features that are in no choice."""
        return Box(self.task._replace(ranges=self.task.ranges[rows]), self.problem, self.sizes)

    @property
    def least_cost(self) -> float:
        """Each chosen feature pays at least its least penalty."""
        return float(self._penalties[: self.chosen].sum())

    def least_loss(self, plane: Plane) -> float:
        slopes = plane.slopes[self.features]
        return self._total(plane, np.minimum(slopes * self.low, slopes * self.high))

    def least_objective(self, plane: Plane) -> float:
        return self._total(plane, self._terms(plane.slopes[self.features]) + self._penalties)

    def narrow(self, plane: Plane, limit: float) -> None:
        """Drop the whole values of chosen features at which the plane reaches `limit`: those whose own term
        is above the least by as much as the plane's bound is under that."""
        slopes, spare = plane.slopes[self.features], limit - self.least_objective(plane)
        if not 0 < spare < math.inf:
            return
        most = self._terms(slopes) + spare + _ROUNDING * (abs(limit) + np.abs(slopes) * self._reach)
        for row in np.flatnonzero(
            (np.maximum(slopes * self.low, slopes * self.high) > most) & self.whole
        ).tolist():
            if row < self.chosen and slopes[row] > 0:
                self.task.ranges[row, HIGH] = self.high[row] = math.floor(most[row] / slopes[row])
            elif row < self.chosen:
                self.task.ranges[row, LOW] = self.low[row] = math.ceil(most[row] / slopes[row])

    def _terms(self, slopes: Floats) -> Floats:
        """For each row, the least of slope * points + extra cost over its values but 0."""
        terms = np.minimum(slopes * self.low, slopes * self.high)
        for row, values, costs in self._costly:
            terms[row] = (slopes[row] * values + costs).min(initial=np.inf)
        return terms

    def _total(self, plane: Plane, terms: Floats) -> float:
        """A chosen feature always has its term. Any number of alternatives may, and since each choice takes a
        place, only as many of the others as there is room for."""
        total = plane.constant - plane.error * self.extent + float(np.add.reduce(terms[: self.chosen]))
        if self.has_free:
            gains = np.minimum(terms, 0)
            gains[self.first_plain :].sort()
            total += float(np.add.reduce(gains[self.chosen : self.first_plain + self.room]))
        return total

    def _extra_costs(self) -> list[tuple[int, Floats, Floats]]:
        """For each row whose values differ in cost: the row, its values but 0, and their extra costs."""
        problem, costly = self.problem, []
        for row, j in enumerate(self.features.tolist()):
            if j in problem.extra_costs:
                values = np.arange(self.low[row], self.high[row] + 1)
                values = values[values != 0]
                costly.append((row, values, problem.extra_costs[j][(values - problem.low[j]).astype(int)]))
        return costly
