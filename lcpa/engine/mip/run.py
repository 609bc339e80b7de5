"""What the MIP drivers ask of the engine, beyond what every driver does."""

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lcpa.engine import heuristics, tightening
from lcpa.engine.run import Point, Run
from lcpa_ext.records import FEATURE, HIGH, LOW, Stopped

_SATURATED = 30.0  # log-odds at which a risk is all but 0 or 1


class LossPlane(NamedTuple):
    """loss(v) >= constant + gradient . v at every feasible v in the domain."""

    constant: float
    gradient: Point

    def at(self, point: Point) -> float:
        return self.constant + float(self.gradient @ point)


class MipRun(Run):
    """No method raises at a stop: it returns the answer that claims nothing."""

    def count_cut(self, kind: str) -> None:
        self.stats.cuts[kind] = self.stats.cuts.get(kind, 0) + 1

    def count_round(self) -> None:
        self.stats.rounds += not self.out_of_rounds()

    def out_of_rounds(self) -> bool:
        return self.settings.max_rounds is not None and self.stats.rounds >= self.settings.max_rounds

    def cut(self, point: ArrayLike, lattice: bool) -> LossPlane:
        """The tangent plane at `point`. With `lattice` it is lifted as far as whole scores allow."""
        return LossPlane(*super().cut(point, lattice))

    def reach(self) -> Point:
        return np.maximum(-self.domain.low, self.domain.high).astype(np.float64)

    def pool_points(self, most: int | None = None) -> list[Point]:
        points = []
        for model in self.progress.models[:most]:
            points.append(np.zeros(self.problem.n_features + 1))
            points[-1][[*model.support, -1]] = [*model.points, model.intercept]
        return points

    def loss(self, point: ArrayLike) -> float:
        return self.searcher.loss(self.as_point(point), self.problem.scale, None)

    def offer(self, point: ArrayLike) -> bool:
        """Keep a whole point if it is feasible and among the best. Return whether the pool changed."""
        whole = np.rint(self.as_point(point))
        return self.offer_model(whole[:-1], float(whole[-1]), self.problem.scale)

    def offer_points(self, points: ArrayLike) -> None:
        """Offer these whole points, which must be in the domain, with their best intercept and scale."""
        task = self.domain.task()
        held = np.append(points, 0)[task.ranges[1:, FEATURE].astype(int)]
        task.ranges[1:, LOW] = task.ranges[1:, HIGH] = held
        with suppress(Stopped):
            self.searcher.search(task, math.inf, math.inf)

    def polish(self, point: ArrayLike) -> bool:
        """Round a fractional point, descend and offer the result. Return whether the pool changed."""
        before = list(self.progress.models)
        if self.settings.heuristics:
            with suppress(Stopped):
                heuristics.from_fractional(self, self.as_point(point))
        return self.progress.models != before

    def tighten(self) -> None:
        if self.settings.tightening:
            tightening.chain(self)

    def narrow_intercept(self) -> None:
        """A plane far out on either side rises steeply with the intercept. No model under the cutoff has one
        that lifts the plane to the cutoff even when every feature lowers it most."""
        domain = self.domain
        for side in (-1, 1):
            far = np.append(np.zeros(self.problem.n_features), side * _SATURATED / self.problem.scale)
            constant, gradient = self.cut(far, lattice=False)
            lowest = float(np.minimum(gradient * domain.low, gradient * domain.high)[:-1].sum())
            if side * gradient[-1] > 0 and self.cutoff < math.inf:
                # The margins cover the rounding here, and keep a best model that is just over the cutoff.
                room = (
                    self.cutoff
                    - constant
                    - lowest
                    + 1e-8
                    + 1e-10 * (self.cutoff + abs(constant) + abs(lowest))
                )
                end = np.clip(np.ceil(room / abs(gradient[-1])) * side, domain.low[-1], domain.high[-1])
                (domain.high if side > 0 else domain.low)[-1] = end

    def exhaust(self, chosen: Iterable[int], excluded: Iterable[int] = (), work: float = math.inf) -> bool:
        """Search the models that use all of `chosen` and none of `excluded`. Return whether that finished."""
        tasks, end = [self.domain.task(chosen, excluded)], self.searcher.work + work
        with suppress(Stopped):
            while tasks and self.searcher.work <= end:
                leftovers, _ = self.searcher.search(tasks.pop(), math.inf, end - self.searcher.work)
                tasks += leftovers
            return not tasks
        return False

    def ranking(self, chosen: Iterable[int] = (), excluded: Iterable[int] = ()) -> list[int]:
        """The other features that those models may use, strongest first."""
        return self._plan(chosen, excluded, with_tail=False)[0]

    def tail(self, chosen: Iterable[int], excluded: Iterable[int] = ()) -> list[int]:
        """Features such that no model under the cutoff uses all of `chosen`, some of these, and no others."""
        order, tail = self._plan(chosen, excluded, with_tail=True)
        return order[len(order) - tail :]

    def _plan(self, chosen: Iterable[int], excluded: Iterable[int], with_tail: bool) -> tuple[list[int], int]:
        with suppress(Stopped):
            return self.searcher.plan(self.domain.task(chosen, excluded), with_tail)
        return [], 0
