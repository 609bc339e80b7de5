"""Newton's method on each box's relaxation. The risks that a step predicts are offered as a plane."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from ..rules.boxes import Boxes
from ..rules.cover import Cover
from ..rules.space import Space
from .newton import Expansion, Point, Region, expand, newton_step, times
from .planning import TOLERANCE, Planner
from .progress import Progress

STIFFNESS = 200.0  # of the augmented Lagrangian that holds an example within its limits
HUGE_SCALE = 1e40  # stands for a free scale that no range of points restrains
MOST_STEPS = 60


class Fit(NamedTuple):
    loss: Array  # [box]; infinite where the fit did not get back to a fixed scale
    hessian: Array  # [box, column, column]


class _Step(NamedTuple):
    move: Point
    prices: Array  # [box, risk range]: the multipliers after the move
    excess: Array  # [box]: the Lagrangian's charge, before it, for examples outside their limits


class Fitter:
    def __init__(self, cover: Cover, planner: Planner, progress: Progress) -> None:
        self.planner = planner
        self.cover = cover
        self.space = cover.space
        self.progress = progress
        # Earlier fits of the other columns: from 0, Newton's method crawls where a column has a long tail.
        self.recalled = np.zeros(self.space.n_columns)
        self.ridge = _ridge(self.space)

    def goal(self, boxes: Boxes) -> Array:
        """What a fit must reach to prove the claim. The cost of the fewest points is not counted twice."""
        goal = self.planner.goal(boxes)
        if not self.ridge.any():
            return goal
        fewest_points = np.maximum(np.maximum(boxes.least_points, -boxes.most_points), boxes.must_use)
        return goal + np.vecdot(self.ridge[boxes.columns], (self.space.scale * fewest_points) ** 2)

    def with_ridge(self, here: Expansion, columns: Array, coef: Array) -> Expansion:
        if not self.ridge.any():
            return here
        ridge = self.ridge[columns]
        return here._replace(
            loss=here.loss + np.vecdot(ridge, coef * coef),
            slope=here.slope + 2 * ridge * coef,
            hessian=here.hessian + 2 * ridge[:, None] * np.eye(columns.shape[1]),
        )

    def lift(self, boxes: Boxes) -> float:
        """The most that whole scores add to a plane, per unit of curvature."""
        return self.space.scale**2 / 8 if self.space.whole[boxes.columns].all() else 0.0

    def shares(self, boxes: Boxes) -> tuple[Array, Array]:
        """The weights of events and of non-events, as shares of the total."""
        return boxes.event_weights / self.space.total_weight, boxes.other_weights / self.space.total_weight

    def fit(self, boxes: Boxes, best: Point, allowed: Array) -> Fit:
        """Fit the `allowed` columns, until it is clear whether the loss reaches the goal.

        `best` holds the starts, and is left with the results. Planes are offered only if the allowed columns
        are all that the boxes may use.
        """
        space = self.space
        goal = self.goal(boxes)
        least_penalty = space.least_penalty(boxes)
        entire = np.array_equal(allowed, boxes.may_use)
        region, restart_scale = self._start(boxes, best, allowed)
        lift = self.lift(boxes)
        all_events, all_others = self.shares(boxes)
        cells = np.asfortranarray(boxes.cells)  # so that a box's own columns are quick to take

        trial = Point(best.coef.copy(), best.scale.copy())
        value = np.full(len(boxes), np.inf)  # what a trial must not exceed
        hessians = np.zeros((len(boxes), boxes.n_columns, boxes.n_columns))
        paid = np.zeros((len(boxes), len(space.examples)))  # the multipliers of the risk ranges
        rows = np.arange(len(boxes))  # the boxes that are still being fitted

        for attempt in range(MOST_STEPS):
            self.progress.check_time()
            own_region = region.take(rows)
            point = _within(trial.take(rows), own_region)
            events = all_events if len(all_events) == 1 else all_events[rows]
            others = all_others if len(all_others) == 1 else all_others[rows]
            here = expand(cells, boxes.offsets, events, others, point.coef, allowed[rows])
            here = self.with_ridge(here, boxes.columns[rows], point.coef)
            old_prices = paid[rows]
            move, prices, excess = self._step(boxes.columns[rows], point, own_region, here, old_prices)

            # What the step would gain, and the share of it that moves the log-odds no further than is safe.
            fall = np.vecdot(move.coef, here.slope + times(here.hessian, move.coef) / 2)
            gain = abs(fall + np.vecdot(prices, prices) / (2 * STIFFNESS) - excess)
            change = move.coef @ cells.T
            safe_length = 2 + np.vecdot(abs(point.coef), space.magnitude[boxes.columns[rows]])
            share = 1 / np.maximum(np.vecdot(events + others, abs(change)) / safe_length, 1)

            loss = here.loss + excess
            improved = loss <= value[rows] + 1e-14
            better = rows[improved]
            best.put(better, point.take(improved))
            value[better] = (loss + np.vecdot(prices, prices) / 50)[improved]  # new prices can add this much
            hessians[better] = here.hessian[improved]
            paid[better] = (share[:, None] * prices)[improved]

            # A plane is worth its cost only if the loss would still reach the goal after the step.
            repricing = np.vecdot(prices - old_prices, prices - old_prices) / STIFFNESS
            gap = goal[rows] - loss - lift * here.hessian[:, 0, 0]
            gap += np.vecdot(old_prices, old_prices) / (2 * STIFFNESS)
            hopeful = improved & (gap + np.minimum(gain, loss / 2) <= TOLERANCE + repricing)
            if entire and hopeful.any():
                risks = here.risk[hopeful] + share[hopeful, None] * here.rise[hopeful] * change[hopeful]
                self.cover.plane(boxes, rows[hopeful], risks, prices[hopeful])

            gain += 10 * repricing
            missing = self.planner.aim - np.maximum(boxes.bound + least_penalty, boxes.floor)[rows]
            converged = gain < 1e-20
            decided = (gain < 0.03 * abs(gap)) & ((gap > TOLERANCE) | (not entire))
            out_of_reach = np.maximum(gain, loss - goal[rows] + missing) < 0.03 * missing
            reached = missing < np.where(gain < 1e-13, TOLERANCE, 1e-11)
            done = improved & (converged | decided | out_of_reach | reached)

            # Go on from a trial that improved, and back off from one that did not.
            onward = Point(point.coef + share[:, None] * move.coef, point.scale + share * move.scale)
            trial.put(rows, onward)
            if not improved.all():
                worse = rows[~improved]
                trial.coef[worse] = 0.7 * best.coef[worse] + 0.3 * point.coef[~improved]
                trial.scale[worse] = 0.7 * best.scale[worse] + 0.3 * point.scale[~improved]

            # After a poor start, begin again at a scale that keeps the risks moderate.
            if attempt == 0:
                poor = rows[loss > 1 + space.largest_offset]
                trial.coef[poor] = 0
                trial.scale[poor] = restart_scale[poor]
                value[poor] = np.inf
                paid[poor] = 0

            # From there, return to a fixed scale in stages.
            staged = rows[done & (point.scale < space.scale)]
            if len(staged):
                trial.scale[staged] = np.minimum(30 * trial.scale[staged], space.scale)
                trial.coef[staged] *= (trial.scale[staged] / best.scale[staged])[:, None]
                value[staged] = np.inf

            restarted = (missing > 0) & np.isinf(value[rows])
            rows = rows[~done | restarted]
            if not len(rows):
                break

        memorable = (allowed > 0) & ~space.binary[boxes.columns] & (value < 1)[:, None]
        self.recalled[boxes.columns[memorable]] = best.coef[memorable]
        return Fit(np.where(best.scale < space.scale, np.inf, value), hessians)

    def _start(self, boxes: Boxes, start: Point, allowed: Array) -> tuple[Region, Array]:
        """Complete `start`. Return the region of the fit, and a scale to restart at."""
        space = self.space
        low = boxes.least_points * allowed
        high = boxes.most_points * allowed
        start.coef[:] = np.where(start.coef == 0, self.recalled[boxes.columns], start.coef)
        if space.scale:
            start.scale[:] = space.scale
            fewest_points = np.maximum(low, -high).clip(0)
            forced_score = np.vecdot(fewest_points, space.magnitude[boxes.columns])
            return Region(low, high, np.zeros(len(boxes), bool)), np.fmin(space.scale, 3 / forced_score)

        # If every range holds 0, any large scale will do.
        scale_moves = ((low > 0) | (high < 0)).any(axis=1)
        moderate = np.where(start.scale < HUGE_SCALE, start.scale, 1)
        start.scale[:] = np.where(scale_moves, moderate, HUGE_SCALE)
        low[:, 0] = -np.inf
        high[:, 0] = np.inf
        return Region(low, high, scale_moves), np.where(scale_moves, 0, HUGE_SCALE)

    def _step(self, columns: Array, point: Point, region: Region, here: Expansion, prices: Array) -> _Step:
        """A Newton step on the augmented Lagrangian, by guessing the risk ranges that bind after it."""
        hessian = here.hessian * (1 + 1e-12 * np.eye(columns.shape[1]))
        if not len(self.space.examples):
            return _Step(newton_step(point, region, here.slope, hessian), prices, np.zeros(len(columns)))

        low, high = self.space.example_limits
        examples = self.space.examples.T[columns]  # [box, column, risk range]
        before = times(examples.mT, point.coef) + prices / STIFFNESS
        after = before
        for _ in range(5):
            ends = after.clip(low, high)
            binds = after != ends
            stiff = STIFFNESS * binds[:, None] * examples
            slope = here.slope + times(stiff, before - ends)
            move = newton_step(point, region, slope, hessian + stiff @ examples.mT)
            after = before + times(examples.mT, move.coef)
            if (np.where(binds, ends, after) == after.clip(low, high)).all():
                break
        outside = before - before.clip(low, high)
        return _Step(move, STIFFNESS * (after - ends) * binds, STIFFNESS * np.vecdot(outside, outside) / 2)


def _ridge(space: Space) -> Array:
    """[column]: a weight on the square of its coefficient, which stands in for the costs of its points.

    Only under a fixed scale do the coefficients tell the points. The few nearest to 0 matter most.
    """
    ridge = np.zeros(space.n_columns)
    for table in space.costs.tables if space.scale else ():
        near = np.flatnonzero(table.costs < np.inf)
        near = near[np.argsort(abs(table.values[near]), kind="stable")[:6]]
        squares = (space.scale * table.values[near]) ** 2
        rises = squares - squares.min(initial=np.inf)
        ridge[table.has_it] = table.costs[near] @ rises / (rises @ rises) if rises.any() else 0
    return ridge


def _within(point: Point, region: Region) -> Point:
    scale = np.maximum(point.scale, 1e-300)
    return Point(point.coef.clip(scale[:, None] * region.low, scale[:, None] * region.high), scale)
