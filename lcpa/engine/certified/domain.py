"""The ranges that every model under the cutoff lies in."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lcpa.core.problem import Problem
from lcpa_ext.records import FEATURE, HIGH, LOW, VALUE, Task


@dataclass(frozen=True)
class Domain:
    """The arrays hold each feature, then the intercept. A free scale's intercept has no range.

    They are integers, unless the problem has a continuous feature. Only its ends can then be fractions.
    """

    low: NDArray[Any]
    high: NDArray[Any]
    min_size: int
    max_size: int
    scale: float  # the fixed one, or 1 to start a free one from
    # Each column's real gain in loss over a second-order estimate. They only steer, so anyone may write them.
    gain_factors: NDArray[np.float64]
    loss_low: float = 0.0
    loss_high: float = math.inf

    def __post_init__(self) -> None:
        self.low.flags.writeable = self.high.flags.writeable = False

    @classmethod
    def of(cls, problem: Problem) -> "Domain":
        low, high = map(np.append, (problem.low, problem.high), problem.intercept_range)
        scale = 1.0 if problem.free_scale else problem.scale
        return cls(
            low, high, problem.min_size, problem.max_size, scale, np.ones(len(low)), problem.least_loss
        )

    @cached_property
    def reach(self) -> NDArray[np.float64]:
        """The largest magnitude in each range."""
        return np.maximum(-self.low, self.high).astype(np.float64)

    def is_empty(self) -> bool:
        return bool((self.low > self.high).any()) or self.min_size > self.max_size

    def task(self, chosen: Iterable[int] = (), excluded: Iterable[int] = ()) -> Task:
        """The models that use all of `chosen` and none of `excluded`."""
        count = len(self.low)
        ranges = np.array([np.arange(count), self.low, self.high, np.zeros(count), self.gain_factors]).T
        if barred := list(excluded):
            ranges[barred, LOW] = np.maximum(ranges[barred, LOW], 0)
            ranges[barred, HIGH] = np.minimum(ranges[barred, HIGH], 0)
        first = dict.fromkeys([count - 1, *map(int, chosen)])
        order = [*first, *(j for j in range(count) if j not in first)]
        return Task(ranges[order], len(first), self.min_size, False, self.scale, self.loss_low)

    def task_of_points(self, points: ArrayLike) -> Task:
        """The models with just these points, which must be in the domain, and any intercept and scale."""
        support = np.flatnonzero(points)
        task = self.task(support.tolist())
        ranges = task.ranges[: task.chosen]
        ranges[1:, LOW] = ranges[1:, HIGH] = np.asarray(points)[support]
        return task._replace(ranges=ranges)

    def within(self, task: Task) -> Task:
        """The task's models that are in the domain."""
        ranges = task.ranges.copy()
        features = ranges[:, FEATURE].astype(int)
        ranges[:, LOW] = np.maximum(ranges[:, LOW], self.low[features])
        ranges[:, HIGH] = np.minimum(ranges[:, HIGH], self.high[features])
        return task._replace(ranges=ranges, bound=max(task.bound, self.loss_low))

    def point_of(self, task: Task) -> NDArray[np.float64]:
        """A task's relaxed values in points: each feature's, then the intercept's."""
        point = np.zeros(len(self.low))
        point[task.ranges[:, FEATURE].astype(int)] = task.ranges[:, VALUE] / self.scale
        return point
