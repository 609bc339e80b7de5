"""Tell models that differ from those that are one model rewritten, as through a column's complement."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise, product

import numpy as np
from numpy.typing import NDArray

from lcpa.card.calibration import sigmoid
from lcpa.core import tolerances
from lcpa.core.centring import column
from lcpa.core.problem import Problem
from lcpa.engine.clock import Clock
from lcpa.engine.data.solution import Solution

# Two models' risks are compared in full only if a random projection of them is this close. The projection
# of a difference is normal, with the difference's root mean square as its standard deviation.
_PROJECTION_STEP = 10 * tolerances.SAME_RISK
_GRACE = 0.2  # seconds after a stop in which risks may still be compared


class DistinctRisks:
    """Two models are the same if their losses are within `OPTIMAL` and their risks within `SAME_RISK`.

    Under a user's loss the scores stand in for the risks, less their mean, which such a loss may ignore.
    """

    def __init__(self, problem: Problem, clock: Clock) -> None:
        self._problem, self._clock, self._stopped_at = problem, clock, math.inf
        self._projections: dict[Solution, float] = {}
        self._compared: dict[tuple[Solution, Solution], bool] = {}
        self.hurried = False  # a model was left out for its loss alone

    def first(self, count: int, solutions: Sequence[Solution]) -> list[Solution]:
        """The first `count` of the solutions that are not the same as an earlier one."""
        losses = [each.objective - self._problem.penalty(each.support, each.points) for each in solutions]
        tied = set()
        for a, b in pairwise(sorted(range(len(losses)), key=losses.__getitem__)):
            if losses[b] - losses[a] <= tolerances.OPTIMAL:
                tied |= {a, b}
        kept: list[Solution] = []
        by_loss: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        for i, solution in enumerate(solutions):
            if len(kept) == count:
                break
            if i in tied:
                step = math.floor(losses[i] / tolerances.OPTIMAL)
                near = [by_loss[s] for s in (step - 1, step, step + 1) if s in by_loss]
                late = solution not in self._projections and self._out_of_time()
                if late and near:
                    self.hurried = True
                    continue
                place = 0 if late else math.floor(self._projection(solution) / _PROJECTION_STEP)
                if any(
                    abs(losses[i] - losses[k]) <= tolerances.OPTIMAL and self._same(solution, solutions[k])
                    for places, at in product(near, (place - 1, place, place + 1))
                    for k in places.get(at, ())
                ):
                    continue
                by_loss[step][place].append(i)
            kept.append(solution)
        return kept

    def _out_of_time(self) -> bool:
        if self._clock.stopped():
            self._stopped_at = min(self._stopped_at, self._clock.elapsed())
        return self._clock.elapsed() > self._stopped_at + _GRACE

    @cached_property
    def _root_weights(self) -> NDArray[np.float64] | float:
        weights = self._problem.weights
        return self._problem.n_rows**-0.5 if weights is None else np.sqrt(weights / weights.sum())

    @cached_property
    def _direction(self) -> NDArray[np.float64]:
        return np.random.default_rng(0).normal(size=self._problem.n_rows) * self._root_weights

    def _risks(self, solution: Solution) -> NDArray[np.float64]:
        scores = np.full(self._problem.n_rows, float(solution.intercept))
        for j, points in zip(solution.support, solution.points, strict=True):
            scores += points * column(self._problem.X, j)
        scores *= solution.scale
        if self._problem.loss is not None:
            return scores - scores.mean()
        return sigmoid(scores if self._problem.offset is None else scores + self._problem.offset)

    def _projection(self, solution: Solution) -> float:
        if solution not in self._projections:
            self._projections[solution] = float(self._direction @ self._risks(solution))
        return self._projections[solution]

    def _same(self, one: Solution, other: Solution) -> bool:
        if (one, other) not in self._compared:
            difference = (self._risks(one) - self._risks(other)) * self._root_weights
            self._compared[one, other] = bool(np.linalg.norm(difference) <= tolerances.SAME_RISK)
        return self._compared[one, other]
