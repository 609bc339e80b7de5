"""Heuristics that look for cards that pass `OperatingPoint` and `Accept`. They prove nothing."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from lcpa.engine import heuristics
from lcpa.engine.pool import Solution
from lcpa.engine.progress import Trial
from lcpa.engine.run import Run
from lcpa_ext.records import FEATURE, HIGH, LOW, Stopped

Points = dict[int, int]  # by used feature

# These trade time for the chance of finding a card, which an exhaustive search would find later anyway.
_STARTS = 24  # the best supports without the rules
_MOST_FEATURES = 64  # that a move may bring in
_MOST_VALUES = 10  # that a move may give a feature
_STEPS = 60  # of the local search, over all starts


def find_passing(run: Run) -> float:
    """Offer cards that pass. Return the best objective that the heuristics reach without the rules."""
    trial = Trial(run.progress, run.problem.without_point_rules(), _STARTS)
    heuristics.start(Run(trial, run.instance))
    if trial.lower_bound == math.inf:
        run.raise_bound(math.inf)
    starts = trial.models
    for start in starts:
        run.progress.consider(start.support, start.points, start.intercept, start.scale, trial.loss_of(start))
    if starts and run.objective > trial.objective:
        _LocalSearch(run, starts).run_from(starts)
    return trial.objective


class _LocalSearch:
    """A move sets one feature's points, perhaps in place of another feature."""

    def __init__(self, run: Run, starts: Sequence[Solution]) -> None:
        self._run, self._problem, self._steps_left = run, run.problem, _STEPS
        problem = run.problem
        usable = np.flatnonzero((problem.low < 0) | (problem.high > 0))[:_MOST_FEATURES].tolist()
        features = list(dict.fromkeys([*(j for start in starts for j in start.support), *usable]))
        self._values = {j: _some_values(problem.low[j], problem.high[j]) for j in features}
        self._newcomers = features[:_MOST_FEATURES]
        self._visited: set[frozenset[tuple[int, int]]] = set()

    def run_from(self, starts: Sequence[Solution]) -> None:
        """Move from each start until cards pass, and then among those that do until none is better."""
        for start in starts:
            points: Points | None = dict(zip(start.support, start.points, strict=True))
            shortfall = math.inf
            while points is not None and shortfall > 0:
                points, shortfall = self._step(points, shortfall)
            if self._run.progress.models:
                break
        while models := self._run.progress.models:
            best = models[0]
            self._step(dict(zip(best.support, best.points, strict=True)), 0)
            if models[0] == best:
                break

    def _step(self, points: Points, shortfall: float) -> tuple[Points | None, float]:
        """Offer the neighbours that pass. Return the neighbour nearest to passing, if it is nearer."""
        if not self._steps_left or (key := frozenset(points.items())) in self._visited:
            return None, shortfall
        self._visited.add(key)
        self._steps_left -= 1
        nearest = None
        for support, vectors in self._neighbours(points):
            if self._run.stopped():
                raise Stopped
            shortfalls = sum(test.shortfalls(support, vectors) for test in self._problem.point_tests)
            for i in np.argsort(shortfalls, kind="stable"):
                missed, vector = np.asarray(shortfalls)[i], tuple(vectors[i].tolist())
                if missed > 0 and missed >= shortfall:
                    break
                if self._run.progress.meets_rows(support, vector):
                    nearest, shortfall = dict(zip(support, vector, strict=True)), missed
                    if missed == 0:
                        self._offer(nearest)
        return nearest, shortfall

    def _neighbours(self, points: Points) -> Iterator[tuple[tuple[int, ...], NDArray[np.int64]]]:
        """Supports, each with rows of points."""
        problem = self._problem
        optional = [j for j in points if problem.low[j] <= 0 <= problem.high[j]]
        for dropped in [None, *optional]:
            rest = {j: value for j, value in points.items() if j != dropped}
            if dropped is not None and len(rest) >= problem.min_size:
                yield tuple(sorted(rest)), np.array([[rest[j] for j in sorted(rest)]], np.int64)
            newcomers = [j for j in self._newcomers if j not in points and len(rest) < problem.max_size]
            for j in newcomers + (list(rest) if dropped is None else []):
                support = tuple(sorted({*rest, j}))
                vectors = np.tile([rest.get(k, 0) for k in support], (len(self._values[j]), 1))
                vectors[:, support.index(j)] = self._values[j]
                yield support, vectors

    def _offer(self, points: Points) -> None:
        """A search of these points alone fits their intercept, and their scale if that is free."""
        task = self._run.domain.task(points)
        ranges = task.ranges[: task.chosen]
        ranges[1:, LOW] = ranges[1:, HIGH] = [points[int(j)] for j in ranges[1:, FEATURE]]
        self._run.searcher.search(task._replace(ranges=ranges), math.inf, math.inf)


def _some_values(low: int, high: int) -> NDArray[np.int64]:
    values = np.unique(np.linspace(low, high, _MOST_VALUES + 1).round().astype(np.int64))
    return values[values != 0]
