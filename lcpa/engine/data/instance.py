"""A problem's data in the kernels' form. It depends on no setting, so solves on the same data share it."""

from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lcpa.core.problem import Problem
from lcpa.engine.clock import Clock
from lcpa.engine.data.packing import pack, weight_units
from lcpa.engine.data.self_check import check_kernels
from lcpa.engine.data.spec import make_spec
from lcpa_ext import kernels
from lcpa_ext.records import Host, Kind, Packed, Stopped, Timer


class Instance:
    """Packed columns with equal rows merged."""

    def __init__(self, problem: Problem, columns: list[Packed], table: kernels.MergedTable) -> None:
        self.problem, self.table = problem, table
        self.ranges = [(column.least, column.most, column.whole) for column in columns]
        self.least = np.array([column.least for column in columns], np.float64)
        self.most = np.array([column.most for column in columns], np.float64)
        self.sizes = np.maximum(-self.least, self.most)

    @classmethod
    def of(cls, problem: Problem, clock: Clock | None = None) -> Self:
        """Pack the problem's rows. This raises `Stopped` if the clock stops meanwhile."""
        check_kernels(kernels)
        timer = clock or Clock()

        def check() -> None:
            if timer.stopped():
                raise Stopped

        columns = pack(problem.X, check)
        events = np.ascontiguousarray(problem.y).view(np.uint8)
        units = weight_units(problem.y, problem.weights) if problem.risks is None else (0.0, 0.0)
        offset = [] if problem.offset is None else pack(problem.offset[:, None], check)
        table = kernels.MergedTable(
            columns + offset, events, problem.risks, problem.weights, units, timer, has_offset=bool(offset)
        )
        return cls(problem, columns, table)

    @classmethod
    def without_weight(cls, problem: Problem) -> Self:
        """One row of weight 0, on which every model's loss is 0."""
        columns = [Packed(Kind.CONSTANT, None, None, 1, 1, 1, 0, 1, 1, False)] * problem.n_features
        table = kernels.MergedTable(columns, np.zeros(1, np.uint8), None, np.zeros(1), (0, 0), Clock())
        return cls(problem, columns, table)

    def searcher(self, problem: Problem, host: Host | None, timer: Timer) -> kernels.Searcher:
        """Kernels for one thread, which search `problem` on this data and offer `host` their models."""
        return kernels.Searcher(self.table, make_spec(problem, self.sizes), host, timer)

    @cached_property
    def _evaluator(self) -> kernels.Searcher:
        return self.searcher(self.problem, None, Clock())

    def loss_and_gradient(self, point: ArrayLike) -> tuple[float, NDArray[np.float64]]:
        """At real coefficients followed by the intercept, under the problem's fixed scale."""
        point = np.ascontiguousarray(point, dtype=np.float64)
        if point.shape != (self.problem.n_features + 1,):
            raise ValueError(
                f"a point has one entry per feature and one for the intercept, not {point.shape}"
            )
        gradient = np.empty(len(point))
        return self._evaluator.loss(point, self.problem.scale, gradient), gradient
