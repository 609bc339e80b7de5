"""A problem's data in the kernels' form. It depends on no setting, so solves on the same data share it."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lcpa.core.problem import Problem
from lcpa.engine.packing import pack, weight_units
from lcpa.engine.pool import Pool
from lcpa.engine.self_check import check_kernels
from lcpa.engine.spec import make_spec
from lcpa_ext import kernels
from lcpa_ext.records import Stopped


class Instance:
    """Packed columns with equal rows merged. Building one raises `Stopped` if the host stops."""

    def __init__(self, problem: Problem, host: Pool | None = None) -> None:
        check_kernels(kernels)
        self.problem = problem
        pool = host or Pool(problem, 1, math.inf)

        def check() -> None:
            if pool.stopped():
                raise Stopped

        columns = pack(problem.X, check)
        self.ranges = [(column.least, column.most, column.whole) for column in columns]
        self.least, self.most, _ = np.array(self.ranges).T
        self.sizes = np.maximum(-self.least, self.most)
        events, units = np.ascontiguousarray(problem.y), weight_units(problem.y, problem.weights)
        self.table = kernels.MergedTable(
            columns, events.view(np.uint8), problem.weights, units, pool, pool.shared
        )

    def searcher(self, pool: Pool) -> kernels.Searcher:
        """Kernels for one thread, which search the pool's problem and offer it their models."""
        return kernels.Searcher(self.table, pool, pool.shared, make_spec(pool, self.sizes))

    @cached_property
    def _evaluator(self) -> kernels.Searcher:
        return self.searcher(Pool(self.problem, 1, math.inf))

    def loss_and_gradient(self, point: ArrayLike) -> tuple[float, NDArray[np.float64]]:
        """At real coefficients followed by the intercept, under the problem's fixed scale."""
        point = np.ascontiguousarray(point, dtype=np.float64)
        if point.shape != (self.problem.n_features + 1,):
            raise ValueError(
                f"a point has one entry per feature and one for the intercept, not {point.shape}"
            )
        gradient = np.empty(len(point))
        return self._evaluator.loss(point, self.problem.scale, gradient), gradient
