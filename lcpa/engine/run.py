"""What every driver works with: the data, the domain, the incumbents and the kernels."""

import math
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lcpa.engine.domain import Domain
from lcpa.engine.instance import Instance
from lcpa.engine.progress import Progress
from lcpa_ext import kernels
from lcpa_ext.records import Stopped

Point = NDArray[np.float64]


class Run:
    """A point holds each feature's points, then the intercept's. Methods on points need a fixed scale.

    No method raises at a stop: it returns the answer that claims nothing.
    """

    def __init__(self, progress: Progress, instance: Instance) -> None:
        self.progress, self.instance = progress, instance
        self.problem, self.settings, self.stats = progress.problem, progress.settings, progress.stats
        self.domain = Domain.of(self.problem)
        self.searcher = instance.searcher(progress)
        self.stopped, self.raise_bound = progress.stopped, progress.raise_bound
        progress.rounding = self.searcher.weight_error

    @property
    def objective(self) -> float:
        return self.progress.objective

    @property
    def cutoff(self) -> float:
        return self.progress.cutoff

    @property
    def lower_bound(self) -> float:
        return self.progress.lower_bound

    def remaining(self) -> float:
        return max(self.progress.deadline - kernels.clock(), 0.0)

    def cut(self, point: ArrayLike, lattice: bool) -> tuple[float, Point]:
        """(constant, gradient) with loss(v) >= constant + gradient . v at every whole v in the domain."""
        reach = np.maximum(-self.domain.low, self.domain.high).astype(np.float64)
        gradient = np.empty(len(reach))
        return self.searcher.cut(self.as_point(point), self.problem.scale, reach, lattice, gradient), gradient

    def as_point(self, point: ArrayLike) -> Point:
        return np.ascontiguousarray(point, dtype=np.float64).reshape(self.problem.n_features + 1)

    def offer_model(self, coef: ArrayLike, intercept: float, scale: float) -> bool:
        if self.problem.violated(coef, intercept, scale):
            return False
        support = np.flatnonzero(coef)
        features, points = tuple(support.tolist()), tuple(np.asarray(coef, dtype=np.int64)[support].tolist())
        loss = self.searcher.model_loss(features, points, intercept, scale)
        return self.progress.consider(features, points, intercept, scale, loss)

    def relax(self, chosen: Iterable[int], excluded: Iterable[int] = ()) -> tuple[float, Point]:
        """A bound on the objective of those models under the cutoff, and their relaxation's point."""
        task = self.domain.task(chosen, excluded)
        with suppress(Stopped):
            if (relaxed := self.searcher.probe(task, math.inf, 0)) is None:
                return self.cutoff, self.domain.point_of(task)
            task = relaxed
        penalty = self.problem.l0_penalty * max(task.chosen - 1, task.min_size)
        return task.bound + penalty, self.domain.point_of(task)
