"""The ranges that every model under the cutoff lies in."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from lcpa.core.problem import Problem
from lcpa_ext.records import FEATURE, HIGH, LOW, VALUE, Task


@dataclass
class Domain:
    """The arrays hold each feature, then the intercept. A free scale's intercept has no range."""

    low: NDArray[np.int64]
    high: NDArray[np.int64]
    min_size: int
    max_size: int
    scale: float  # the fixed one, or 1 to start a free one from
    loss_low: float = 0.0
    loss_high: float = math.inf
    gain_factors: NDArray[np.float64] = field(init=False)  # see Column in lcpa_ext/base/nodes.pxi

    def __post_init__(self) -> None:
        self.gain_factors = np.ones(len(self.low))

    @classmethod
    def of(cls, problem: Problem) -> "Domain":
        low, high = map(np.append, (problem.low, problem.high), problem.intercept_range)
        return cls(
            low, high, problem.min_size, problem.max_size, 1.0 if problem.free_scale else problem.scale
        )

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

    def narrow_to(self, task: Task) -> None:
        """Take over the ranges and the bound of a task that holds every model under the cutoff."""
        features = task.ranges[:, FEATURE].astype(int)
        self.low, self.high = np.zeros_like(self.low), np.zeros_like(self.high)
        self.low[features], self.high[features] = task.ranges[:, LOW], task.ranges[:, HIGH]
        self.min_size, self.loss_low = max(self.min_size, task.chosen - 1), max(self.loss_low, task.bound)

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
