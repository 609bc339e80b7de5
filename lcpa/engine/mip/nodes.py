"""What `cuts="lattice"` tells a solver about a node of its own tree: a plane, narrower bounds and a branch.

Nothing here searches below the node. The plane holds for every feasible model, at any node. The bounds come
from propagation and probing, which drop only values that no model under the cutoff takes in this node. A
branch is a guess, and its two sides cover the node.
"""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from lcpa.core.adapter import Advice, Branch, Vector
from lcpa.engine.data.solution import Solution
from lcpa.engine.mip import queries
from lcpa.engine.mip.cuts import Cuts
from lcpa.engine.mip.relaxations import MOST_REMEMBERED, Relaxations, Relaxed, chosen_in
from lcpa_ext import kernels
from lcpa_ext.records import FEATURE, HIGH, LOW, VALUE, Stopped, Task

# A solver's bound on an integer may be this far from a whole number.
NEARLY_WHOLE = 1e-6
# More than the relative error of a computed loss, and far less than a certificate's tolerance.
ROUNDING_OF_LOSS = 1e-11
# For probing the ranges of one support, in rough nanoseconds.
PROBING_WORK = 1e7
# The size budget steers the branching once a place on the card is worth this share of the distance to the
# cutoff. At 0.5 mushroom needs three times the nodes, and at 0.05 ilpd, which then gets few choices.
BUDGET_MATTERS = 0.3


class Nodes:
    def __init__(self, cuts: Cuts, relaxations: Relaxations) -> None:
        self.cuts, self.run, self.master, self.relaxations = cuts, cuts.run, cuts.master, relaxations
        self._orders: dict[frozenset[int], list[int]] = {}  # of the free features, by those taken
        self._choice_of = {j: group for group in self.master.choices for j in group}
        self._best: Sequence[Solution] = []
        self._witnesses: list[Vector] = []

    def advise(self, low: Vector, high: Vector) -> Advice:
        tightening = self.run.settings.tightening
        with suppress(Stopped):
            task = self._task(low, high)
            relaxed = None if task is None else self._relaxed(task)
            least, most = self._bounds(low, high, relaxed) if tightening else (low, high)
            if relaxed is None:
                return Advice([], least, most, None)
            branch = self._branch(relaxed, low)
            row = self.cuts.keep(self.master.loss_row(*relaxed.plane))
            return Advice([row], self._with_exact_loss(least, most), most, branch)
        return Advice([], low, high, None)

    def _task(self, low: Vector, high: Vector) -> Task | None:
        """It holds each model whose point of the master is within the bounds. None if a range is empty."""
        domain, count = self.run.domain, len(self.master.weights)
        used = slice(count, self.master.loss)
        real = self.master.real[:count]  # these keep their whole ranges, which only adds models
        least = np.where(real, domain.low, np.maximum(np.ceil(low[:count] - NEARLY_WHOLE), domain.low))
        most = np.where(real, domain.high, np.minimum(np.floor(high[:count] + NEARLY_WHOLE), domain.high))
        (unused,) = (high[used] < 0.5).nonzero()
        least[unused], most[unused] = np.maximum(least[unused], 0), np.minimum(most[unused], 0)
        taken = [group for group, column in self.master.choices.items() if low[column] > 0.5]
        choices = tuple(tuple(j for j in group if least[j] or most[j]) for group in taken)
        if (least > most).any() or not all(choices):
            return None
        chosen = low[used] > 0.5
        ranges = np.array([self.master.weights, least, most, np.zeros(count), domain.gain_factors]).T
        order = np.concatenate([[count - 1], *chosen.nonzero(), *(~chosen).nonzero()])
        first = np.count_nonzero(chosen) + 1
        task = Task(ranges[order], int(first), domain.min_size, False, domain.scale, domain.loss_low)
        return task._replace(choices=choices)

    def _relaxed(self, task: Task) -> Relaxed | None:
        """None if no model of the task is feasible, or with tightening if none is under the cutoff."""
        if not self.run.settings.tightening:
            return self.relaxations.solve(task)
        if self.run.problem.loss is None:
            probed = self._probed(task)
            return None if probed is None else self.relaxations.solve(probed)
        # Under a user's loss a probe costs as much as the node that it might save, so the node is the probe.
        relaxed = self.relaxations.solve(task)
        if relaxed is not None and relaxed.excess >= 0:
            return None
        return relaxed

    def _probed(self, task: Task) -> Task | None:
        """Probe the features if there is room for just one more, and the ranges once the support is known."""
        probed = kernels.probe_features(self.run.searcher, task)
        if probed is None or probed.chosen < len(probed.ranges):
            return probed
        return self.run.searcher.probe(probed, 0, PROBING_WORK)

    def _bounds(self, low: Vector, high: Vector, relaxed: Relaxed | None) -> tuple[Vector, Vector]:
        """The task's ranges, as bounds on the master's columns. With no task they are crossed."""
        count, end = len(self.master.weights), self.master.loss
        least, most = low.copy(), high.copy()
        if relaxed is None:
            least[:end], most[:end] = high[:end] + 1, low[:end] - 1
        else:
            ranges = relaxed.task.ranges
            features = ranges[:, FEATURE].astype(int)
            least[:count] = most[:end] = 0
            least[features], most[features] = ranges[:, LOW], ranges[:, HIGH]
            least[count + features[1 : relaxed.task.chosen]] = most[count + features[1:]] = 1
            (real,) = self.master.real[:count].nonzero()
            least[real], most[real] = low[real], high[real]
        # The best models stay, even if they are not under the cutoff, so that they can belie a false bound.
        if self._best != (best := self.run.state.models[:3]):
            self._best, self._witnesses = best, self.master.witnesses()
        for x in self._witnesses:
            if ((low - NEARLY_WHOLE <= x) & (x <= high + NEARLY_WHOLE))[:end].all():
                least, most = np.minimum(least, x), np.maximum(most, x)
        return np.maximum(least, low), np.minimum(most, high)

    def _with_exact_loss(self, low: Vector, high: Vector) -> Vector:
        """If the bounds leave one model, its loss is a bound on L. No plane can do that job: an LP meets one
        by moving a column within its tolerance, which can be worth more than a certificate's."""
        master = self.master
        point = np.rint(low[master.weights])
        moves = np.abs(np.array([low, high])[:, master.weights] - point) > NEARLY_WHOLE
        (real,) = master.real[master.weights].nonzero()
        moves[:, real], point[real] = high[master.used[real]] > 0.5, 0
        if moves.any():
            return low
        low, loss = low.copy(), queries.loss_at(self.run, point)
        exact = master.height_of(loss * (1 - math.copysign(ROUNDING_OF_LOSS, loss)))
        low[master.loss] = max(low[master.loss], exact - master.whole)
        return low

    def _branch(self, relaxed: Relaxed, low: Vector) -> Branch | None:
        """On the use of features while some are free, and then on a range of points."""
        task = relaxed.task
        if task.chosen < len(task.ranges):
            return Branch(self._indicator(relaxed, low), 0.5)
        # If a plane that should close the node does not, rounding has spoilt it, and would spoil those below.
        if relaxed.excess >= 0:
            return None
        self.cuts.polish(relaxed.point)
        if relaxed.split < 0 or self.master.real[relaxed.split] or not self.master.integer[relaxed.split]:
            return None
        (row,) = task.ranges[task.ranges[:, FEATURE] == relaxed.split]
        below = min(max(math.floor(relaxed.point[relaxed.split]), row[LOW]), row[HIGH] - 1)
        return Branch(relaxed.split, float(below) + 0.5)

    def _indicator(self, relaxed: Relaxed, low: Vector) -> int:
        """The column to branch on. With room for at most one more feature, a choice that was taken is split.
        Otherwise it is the feature that takes most of a budget that binds, or else the strongest one with its
        alternatives."""
        task, master = relaxed.task, self.master
        alternatives = {j for choice in task.choices for j in choice}
        others = task.ranges[task.chosen :]
        free = others[[j not in alternatives for j in others[:, FEATURE].tolist()]]
        room = self.run.domain.max_size - (task.chosen - 1) - len(task.choices)
        if task.choices and (room <= 1 or not len(free)):
            sizes = np.abs(relaxed.point).tolist()
            loosest = max(task.choices, key=lambda choice: sum(sorted(sizes[j] for j in choice)[:-1]))
            return int(master.used[max(loosest, key=sizes.__getitem__)])
        if relaxed.price >= BUDGET_MATTERS * -relaxed.excess:
            ends = np.where(free[:, VALUE] > 0, free[:, HIGH], -free[:, LOW])
            shares = np.abs(free[:, VALUE]) / np.maximum(ends, 1)
            return int(master.used[int(free[shares.argmax(), FEATURE])])
        features = set(free[:, FEATURE].astype(int).tolist())
        strongest = self._strongest(task, features)
        group = self._choice_of.get(strongest, ())
        if len(features.intersection(group)) > 1 and low[master.choices[group]] < 0.5:
            return master.choices[group]
        return int(master.used[strongest])

    def _strongest(self, task: Task, features: set[int]) -> int:
        """The first of these free features in the native order."""
        taken = chosen_in(task)
        if features.isdisjoint(self._orders.get(taken, ())):
            if len(self._orders) * len(self.master.weights) > MOST_REMEMBERED:
                self._orders.clear()
            self._orders[taken] = self.run.searcher.plan(task, False)[0]
        return next((j for j in self._orders[taken] if j in features), min(features))
