"""One pass of a solve over packed data: its domain, its kernels, and the ways to offer it models."""

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lcpa.engine.certified.domain import Domain
from lcpa.engine.certified.searching import Searched, Terms, search
from lcpa.engine.certified.state import State
from lcpa.engine.data.instance import Instance
from lcpa.engine.data.solution import Solution, used_points
from lcpa_ext import kernels
from lcpa_ext.records import Stopped, Task

Point = NDArray[np.float64]  # each feature's points, then the intercept's


class LossPlane(NamedTuple):
    """loss(v) >= constant + gradient . v at every feasible v in the domain."""

    constant: float
    gradient: Point

    def at(self, point: Point) -> float:
        return self.constant + float(self.gradient @ point)


class Run:
    """The cutoff only falls during a run, so whatever is dropped by it stays dropped. It can rise only as a
    new run begins, with the whole domain again; an earlier run can then prove nothing more.

    Methods on points need a fixed scale. No method raises at a stop: its answer then claims nothing.
    """

    def __init__(self, state: State, instance: Instance, cap: float = math.inf) -> None:
        """Only models under `cap` are sought, so the run proves no more than that."""
        self.state, self.instance = state, instance
        self.problem, self.settings, self.stats = state.problem, state.settings, state.stats
        self.stopped = state.stopped
        self._number = state._runs = state._runs + 1
        if state.lacks_members() and state.can_grow():
            state._pool.enlarge()
        state._pool.reset_cutoff(cap)
        self._domain = Domain.of(self.problem)
        self.searcher = self.new_searcher()
        state._bound.rounding = self.searcher.weight_error

    def new_searcher(self) -> kernels.Searcher:
        """Kernels for one more thread."""
        return self.instance.searcher(self.problem, self.state._pool, self.state)

    @property
    def domain(self) -> Domain:
        return self._domain

    @property
    def objective(self) -> float:
        return self.state.objective

    @property
    def cutoff(self) -> float:
        return self.state.cutoff

    @property
    def lower_bound(self) -> float:
        return self.state.lower_bound

    def is_complete(self) -> bool:
        """Whether every model under the cutoff has been offered."""
        return self.state.searched >= self.cutoff

    def lower_cutoff(self, cap: float) -> None:
        """From now on seek only models under `cap`. The run then proves no more than that."""
        with self.state._pool.lock:
            self.state._pool.reset_cutoff(min(cap, self.cutoff))

    def offer(self, coef: ArrayLike, intercept: float, scale: float) -> bool:
        """Keep a model if it is feasible and among the best. Return whether the pool changed."""
        if self.problem.violated(coef, intercept, scale):
            return False
        support, points = used_points(coef)
        loss = self.searcher.model_loss(support, points, intercept, scale)
        return self.state._pool.consider(support, points, intercept, scale, loss)

    def offer_solutions(self, models: Iterable[Solution], searcher: kernels.Searcher | None = None) -> None:
        """Models of another pool on the same data, scored anew. Another thread gives its own searcher."""
        held = set(self.state.snapshot().models)
        for model in models:
            if model not in held:
                parts = model.support, model.points, model.intercept, model.scale
                self.state._pool.consider(*parts, (searcher or self.searcher).model_loss(*parts))

    def explore(self, task: Task, work: float = math.inf) -> Searched:
        """Search a task only for the models that it may offer. The bound learns nothing of it."""
        return search(self.searcher, [task], Terms(work=work))

    def exhaust(self, chosen: Iterable[int], excluded: Iterable[int] = (), work: float = math.inf) -> bool:
        """Search the models that use all of `chosen` and none of `excluded`. Return whether that finished.

        If so they may count as refuted: where rounding left a part open, no later bound can pass that part's.
        """
        searched = self.explore(self.domain.task(chosen, excluded), work)
        if not searched.open_tasks:
            self.state._bound.unproved = min(self.state._bound.unproved, searched.unproved)
        return not searched.open_tasks

    def relax(self, chosen: Iterable[int], excluded: Iterable[int] = ()) -> tuple[float, Point]:
        """A bound on the objective of those models under the cutoff, and their relaxation's point."""
        task = self.domain.task(chosen, excluded)
        with suppress(Stopped):
            if (relaxed := self.searcher.probe(task, math.inf, 0)) is None:
                return self.cutoff, self.domain.point_of(task)
            task = relaxed
        return self.bound_of(task), self.domain.point_of(task)

    def bound_of(self, task: Task) -> float:
        """On a task's objectives: the bound on its loss, and the least penalty of as many as it must use."""
        return task.bound + self.problem.least_penalty * max(task.chosen - 1, task.min_size)

    def cut(self, point: ArrayLike, lattice: bool) -> LossPlane:
        """The tangent plane at `point`. With `lattice` it is lifted as far as whole scores allow."""
        gradient = np.empty(self.problem.n_features + 1)
        scale, reach = self.problem.scale, self.domain.reach
        return LossPlane(self.searcher.cut(self.as_point(point), scale, reach, lattice, gradient), gradient)

    def as_point(self, point: ArrayLike) -> Point:
        return np.ascontiguousarray(point, dtype=np.float64).reshape(self.problem.n_features + 1)
