"""What a run asks of the kernels' `Searcher`, answered for a user's loss."""

import copy
import math
from collections.abc import Iterable, Sequence

import numpy as np

from lcpa.core.problem import Problem
from lcpa.core.user_loss import Floats
from lcpa.engine.data.design import Design
from lcpa.engine.data.instance import Instance
from lcpa.engine.data.solution import used_points
from lcpa.engine.own_loss.boxes import Box
from lcpa.engine.own_loss.branching import by_gain, row_to_split
from lcpa.engine.own_loss.curvature import Curvature
from lcpa.engine.own_loss.descent import Descent
from lcpa.engine.own_loss.fitting import Fitter
from lcpa.engine.own_loss.relaxing import Relaxer
from lcpa.engine.own_loss.tangents import Plane, Tangents
from lcpa_ext import kernels
from lcpa_ext.records import HIGH, LOW, VALUE, Host, Step, Stopped, Task, Timer

# A continuous feature that must be used, and is best at 0, moves a score by this much.
_NEARLY_ZERO = 1e-12


class LossSearcher:
    """See `lcpa_ext.Searcher` for what each call means. The table of `instance` has no weight, so its kernels
    only propagate the constraints."""

    weight_error, logging = 0.0, False

    def __init__(
        self, problem: Problem, instance: Instance, design: Design, host: Host, timer: Timer
    ) -> None:
        self._problem, self._host, self._timer = problem, host, timer
        self._propagator = Instance.searcher(instance, problem, None, timer)
        self._tangents = Tangents(problem, design, instance.sizes)
        self._curvature = Curvature(problem, design, self._tangents)
        self._fitter = Fitter(self._tangents, self._curvature)
        whole_columns = all(whole for _, _, whole in instance.ranges)
        self._relaxer = Relaxer(problem, self._tangents, self._fitter, whole_columns, host, timer)
        self._descent = Descent(problem, self._tangents, self._curvature, self._allows, self._offer, timer)
        self._least_model_loss = math.inf
        self.nodes = 0

    @property
    def work(self) -> float:
        """In rough nanoseconds."""
        return self._tangents.calls * (1e5 + self._problem.n_rows * (20 + self._problem.n_features / 4))

    def take_log(self) -> list[Step]:
        return []

    def _box(self, task: Task) -> Box | None:
        """None if the task holds no feasible model."""
        if self._timer.stopped():
            raise Stopped
        narrower = kernels.probe_features(self._propagator, task._replace(bound=0.0))
        if narrower is None:
            return None
        return Box(narrower._replace(bound=task.bound), self._problem, self._tangents.sizes)

    # Single points

    def loss(self, point: Floats, scale: float, gradient: None) -> float:
        return self._tangents.at(point).value

    def model_loss(
        self, support: Sequence[int], points: Sequence[float], intercept: float, scale: float
    ) -> float:
        point = np.zeros(self._problem.n_features + 1)
        point[list(support)], point[-1] = points, intercept
        tangent = self._tangents.at(point)
        if tangent.value < self._least_model_loss:
            self._least_model_loss = tangent.value
            self._tangents.check_against_all(tangent)
        return tangent.value

    def _offer(self, point: Floats) -> None:
        model = *used_points(point[:-1]), float(point[-1]), self._problem.scale
        self._host.consider(*model, self.model_loss(*model))

    def _allows(self, point: Floats) -> bool:
        support, points = used_points(point[:-1])
        return len(support) >= self._problem.min_size and self._host.allows(support, points)

    def cut(self, point: Floats, scale: float, reach: Floats, lattice: bool, gradient: Floats) -> float:
        return self._for_master(self._relaxer.usable_plane(point), reach, gradient)

    def _for_master(self, plane: Plane, reach: Floats, gradient: Floats) -> float:
        """Fill `gradient`, and return a constant that allows for the slopes' rounding within `reach`."""
        gradient[:] = plane.slopes
        return plane.constant - plane.error * float(self._tangents.sizes @ reach)

    # Relaxations

    def deepest_plane(
        self, task: Task, reach: Floats, accuracy: float, gradient: Floats
    ) -> tuple[float, Task, float, float, int] | None:
        """See `lcpa_ext.deepest_plane`."""
        if (box := self._box(task)) is None:
            return None
        cutoff = float(self._host.cutoffs[0])
        plane, bound, point, _, price = self._relaxer.on_lattice(box, cutoff, accuracy)
        box.narrow(plane, cutoff)
        row = None if box.has_free or bound >= cutoff else row_to_split(box, point, self._curvature)
        split = -1 if row is None else int(box.features[row])
        return self._for_master(plane, reach, gradient), box.task_at(point), bound - cutoff, price, split

    def probe(self, task: Task, least_size: float, work: float) -> Task | None:
        """It only propagates the ranges. After a stop it still gives a bound, which a master needs."""
        try:
            box = self._box(task)
        except Stopped:
            plane = self._tangents.lowest.plane
            everything = Box(task._replace(chosen=len(task.ranges)), self._problem, self._tangents.sizes)
            return task._replace(bound=max(task.bound, everything.least_loss(plane)))
        if box is None:
            return None
        relaxed = self._relaxer.relax(box, math.inf, 0.0, with_costs=False)
        if relaxed.bound == math.inf:  # the constraints cannot hold together
            return None
        return box.task_at(relaxed.point)._replace(bound=max(task.bound, relaxed.bound))

    def plan(self, task: Task, with_tail: bool) -> tuple[list[int], int]:
        """It proves no tail."""
        if (box := self._box(task)) is None:
            return [], 0
        taken = box.only(np.arange(box.first_plain))
        fit = self._fitter.roughly(taken, self._tangents.lowest.point[taken.features], None, steps=1)
        return by_gain(box, fit or self._tangents.lowest, self._curvature), 0

    # The search of a support

    def _search(self, task: Task, cap: float, work: float, *_: int) -> tuple[list[Task], float]:
        """A plain branch and bound, for the few supports that a solver's planes cannot settle."""
        tasks, unproved, last_work = [task], math.inf, self.work + work
        while tasks and self.work <= last_work:
            self.nodes += 1
            if (box := self._box(tasks.pop())) is None:
                continue
            if not (box.has_free or (box.low < box.high).any()):
                self._offer(box.point_of(box.low))
                continue
            relaxed = self._relaxer.relax(box, self._limit(box, cap), accuracy=1.0)
            if relaxed.bound < self._limit(box, cap):
                if box.has_free or (box.whole & (box.low < box.high)).any():
                    box.narrow(relaxed.plane, self._limit(box, cap))
                    tasks += self._parts(box, relaxed.point)
                else:
                    unproved = min(unproved, self._settle_continuous(box, cap))
        return tasks[::-1], unproved

    def _limit(self, box: Box, cap: float) -> float:
        """The objective that a model of the box must be under to be kept."""
        if box.has_free:
            return min(cap, float(self._host.cutoffs[0]))
        return min(cap, self._host.ceiling(tuple(sorted(box.features[1:].tolist()))))

    def _parts(self, box: Box, point: Floats) -> list[Task]:
        """Tasks that together hold the box's models, the most promising last."""
        task = box.task_at(point)
        if box.has_free:
            row = box.chosen + int(np.abs(task.ranges[box.chosen :, VALUE]).argmax())
            dropped, taken = np.delete(task.ranges, row, axis=0), task.ranges.copy()
            taken[[box.chosen, row]] = taken[[row, box.chosen]]
            return [task._replace(ranges=dropped), task._replace(ranges=taken, chosen=box.chosen + 1)]
        if (split := row_to_split(box, point, self._curvature)) is None:
            return [task]
        middle = np.clip(np.rint(point[box.features[split]]), box.low[split], box.high[split])
        ranges = (box.low[split], middle - 1), (middle + 1, box.high[split]), (middle, middle)
        return [_with_range(task, split, low, high) for low, high in ranges if low <= high]

    def _settle_continuous(self, box: Box, cap: float) -> float:
        """Offer the best continuous coefficients. Return the box's bound if that leaves it open."""
        cost = self._problem.penalty(box.features[1:].tolist(), box.low[1:].tolist())
        relaxed = self._relaxer.relax(box, math.inf, 0.0, with_costs=False)
        self._offer(self._with_all_used(box, relaxed.point))
        if relaxed.bound + cost < self._limit(box, cap):
            relaxed = self._relaxer.within_constraints(box, relaxed, self._limit(box, cap) - cost)
            self._offer(self._with_all_used(box, relaxed.point))
        if self._timer.stopped():
            raise Stopped
        return relaxed.bound + cost if relaxed.bound + cost < self._limit(box, cap) else math.inf

    def _with_all_used(self, box: Box, point: Floats) -> Floats:
        values = point[box.features]
        least = _NEARLY_ZERO / np.maximum(self._tangents.scale * self._tangents.sizes[box.features], 1)
        nudged = np.clip(np.where(box.high > 0, least, -least), box.low, box.high)
        return box.point_of(np.where(box.whole | (values != 0), values, nudged))

    # The heuristics

    def with_gain_factors(self, task: Task) -> Task:
        return task

    def beam_search(
        self, task: Task, width: int, pool_size: int, thorough: bool = True, widest: int = 0
    ) -> None:
        """From the card with the fewest features, and from the features that weigh most in a fit on all."""
        if (box := self._box(task)) is None:
            return
        start = self._tangents.lowest.point
        starts = self._rounded_fit(box, [], start)
        roomy = copy.copy(box)
        roomy.room = len(box.features)
        if (
            fit := self._fitter.roughly(roomy, start[box.features], self._relaxer.costs, steps=6)
        ) is not None:
            starts += self._rounded_fit(box, self._descent.weightiest(box, fit), fit.point)
        self._descent.run(box, starts, patience=width + pool_size)

    def improve(
        self, task: Task, values: dict[int, float], intercept: float, scale: float, whole: bool
    ) -> None:
        if (box := self._box(task)) is None:
            return
        start = np.zeros(self._problem.n_features + 1)
        start[list(values)] = np.array(list(values.values())) / (1 if whole else scale)
        start[-1] = intercept / scale
        starts = self._rounded_fit(box, values, start)
        if whole:
            starts.append(np.append(start[:-1], np.clip(np.rint(start[-1]), box.low[0], box.high[0])))
        self._descent.run(box, starts, patience=1)

    def _rounded_fit(self, box: Box, features: Iterable[int], start: Floats) -> list[Floats]:
        """On these features and the box's chosen ones. There is none if the loss overflows."""
        wanted = np.isin(box.features, list(features))
        wanted[: box.chosen] = True
        support = box.only(np.flatnonzero(wanted))
        fit = self._fitter.roughly(support, start[support.features], self._relaxer.costs, steps=3)
        return [] if fit is None else [self._descent.rounded(support, fit)]


def _with_range(task: Task, row: int, low: float, high: float) -> Task:
    ranges = task.ranges.copy()
    ranges[row, LOW], ranges[row, HIGH] = low, high
    return task._replace(ranges=ranges)
