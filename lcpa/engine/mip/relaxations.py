"""Convex relaxations for `cuts="lattice"`, each started from a similar one that was solved before."""

from typing import NamedTuple

import numpy as np

from lcpa.engine.certified.run import LossPlane, Point, Run
from lcpa.engine.mip import queries
from lcpa_ext.records import FEATURE, VALUE, Task

# The share of its distance to the cutoff that a relaxation may leave ungained. From 0.1 to 0.4 the trees are
# the same size on the public tables.
ACCURACY = 0.3
# Starts are forgotten when they hold this many numbers.
MOST_REMEMBERED = 2_000_000


class Relaxed(NamedTuple):
    """Only the plane and the task's ranges are proved. The rest chooses what to try."""

    plane: LossPlane  # at the optimum, so that it gives the relaxation's whole bound
    task: Task  # after propagation
    point: Point  # the optimum
    excess: float  # of the plane's bound over the cutoff
    price: float  # what one more place on the card would take off the loss
    split: int  # the feature, or the intercept, whose range is best to split; -1 if there is none


class Relaxations:
    def __init__(self, run: Run) -> None:
        self.run, self._reach = run, run.domain.reach
        self._latest = np.zeros(len(self._reach))
        self._by_chosen: dict[frozenset[int], Point] = {}

    def solve(self, task: Task) -> Relaxed | None:
        """Minimise the loss over the task's ranges and the size budget. None if no model is feasible."""
        chosen, gradient = chosen_in(task), np.empty(len(self._reach))
        similar = (self._by_chosen.get(key) for key in (chosen, *(chosen - {j} for j in chosen)))
        start = next((point for point in similar if point is not None), self._latest)
        task.ranges[:, VALUE] = task.scale * start[task.ranges[:, FEATURE].astype(int)]
        found = queries.deepest_plane(self.run, task, self._reach, ACCURACY, gradient)
        if found is None:
            return None
        constant, task, excess, price, split = found
        if len(self._by_chosen) * len(gradient) > MOST_REMEMBERED:
            self._by_chosen.clear()
        self._latest = self._by_chosen[chosen] = self.run.domain.point_of(task)
        return Relaxed(LossPlane(constant, gradient), task, self._latest, excess, price, split)


def chosen_in(task: Task) -> frozenset[int]:
    """Its chosen features, and the first alternative of each choice."""
    chosen = task.ranges[1 : task.chosen, FEATURE].astype(int).tolist()
    return frozenset([*chosen, *map(min, task.choices)])
