"""A quasi-Newton method over a box. It proposes points, at which planes are then taken."""

import math
from collections.abc import Iterator

import numpy as np

from lcpa.core.user_loss import Floats
from lcpa.engine.own_loss.boxes import Box
from lcpa.engine.own_loss.curvature import Curvature
from lcpa.engine.own_loss.steps import SmoothedCosts, Stepper
from lcpa.engine.own_loss.tangents import Tangent, Tangents

_MOST_STEPS = 60
# The curvature is estimated anew after this many steps, since it changes as the scores move.
_STEPS_PER_ESTIMATE = 4
_MOST_SHORTENINGS = 12


class Fitter:
    """BFGS, from an estimate of the Hessian."""

    def __init__(self, tangents: Tangents, curvature: Curvature) -> None:
        self._tangents, self._curvature = tangents, curvature

    def steps(self, box: Box, start: Floats, costs: SmoothedCosts | None) -> Iterator[tuple[Tangent, float]]:
        """Each tangent on the way from the values `start`, with about the objective there. It ends when no
        step helps, and gives nothing if the loss overflows wherever it tries to start."""
        tangent = self._first_tangent(box, start)
        if tangent.value == math.inf:
            return
        stepper = Stepper(box, self._curvature.rows_to_move(box, tangent), costs)
        columns, point = stepper.columns, tangent.point.copy()
        point[columns] = stepper.feasible(point[columns])
        if (within_budget := self._tangents.at(point)).value < math.inf:
            tangent = within_budget
        objective = tangent.value + stepper.cost(tangent.point[columns])
        yield tangent, objective
        hessian = self._curvature.known(columns, tangent.point)
        for count in range(1, _MOST_STEPS):
            values, slopes = tangent.point[columns], tangent.plane.slopes[columns]
            step, fall = stepper.step(values, slopes, hessian)
            for _ in range(_MOST_SHORTENINGS):
                if not fall > 0:
                    return
                point = tangent.point.copy()
                point[columns] = stepper.inside(values + step)
                trial = self._tangents.at(point)
                rise = trial.value + stepper.cost(point[columns]) - objective
                if rise <= 4e-16 * abs(objective):  # near the end the slopes still improve, but not the value
                    break
                share = max(fall / (2 * (rise + fall)), 0.1)
                step, fall = share * step, share * fall
            else:
                return
            tangent, objective = trial, objective + rise
            yield tangent, objective
            if count % _STEPS_PER_ESTIMATE == 0:
                hessian = self._curvature.at(columns, tangent.point)
            _update(hessian, tangent.point[columns] - values, tangent.plane.slopes[columns] - slopes)

    def roughly(self, box: Box, start: Floats, costs: SmoothedCosts | None, steps: int) -> Tangent | None:
        """Where so many steps lead."""
        tangents = [
            tangent for _, (tangent, _) in zip(range(steps + 1), self.steps(box, start, costs), strict=False)
        ]
        return tangents[-1] if tangents else None

    def _first_tangent(self, box: Box, start: Floats) -> Tangent:
        for values in (start, self._tangents.lowest.point[box.features], np.zeros(len(start))):
            tangent = self._tangents.at(box.point_of(np.minimum(np.maximum(values, box.low), box.high)))
            if tangent.value < math.inf:
                break
        return tangent


def _update(hessian: Floats, step: Floats, change: Floats) -> None:
    """Make the estimate agree with the change in the slopes over a step, unless that shows no curvature."""
    expected = hessian @ step
    seen, foreseen = float(change @ step), float(expected @ step)
    if foreseen > 0 and 1e-3 * foreseen < seen < 1e6 * foreseen:
        hessian += change[:, None] * (change / seen) - expected[:, None] * (expected / foreseen)
