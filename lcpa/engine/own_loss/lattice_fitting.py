"""Newton's method on the loss at whole totals, joined by straight lines. It proposes lattice planes.

Each kink is rounded over a width that shrinks from one stage to the next. The fit reads only the lattice's
table, so it does not call the user's function.
"""

import math
from typing import NamedTuple

import numpy as np

from lcpa.core.user_loss import Floats
from lcpa.engine.own_loss.boxes import Box
from lcpa.engine.own_loss.lattice import DOUBT, INTO, LOSS, OUT_OF, Lattice, allowed_slopes
from lcpa.engine.own_loss.steps import Stepper
from lcpa.engine.own_loss.tangents import Plane

_WIDTHS = (1.0, 0.25, 0.06)  # at 1 the loss is smooth
# A stage ends once its step would gain under this share of the distance to the limit. At 0.3 more nodes stay
# open that could be closed.
_ACCURACY = 0.08
# A cell between two kinks counts with this share of a kink's curvature, since a step may carry it over one.
_BETWEEN_KINKS = 0.2
_MOST_STEPS = 25  # in a stage
_MOST_SHORTENINGS = 8
_LONGEST_MOVE = 16.0  # of a total in one step, since each new total has to be tabulated


class Proposal(NamedTuple):
    values: Floats  # by row of the box
    objective: float  # about that of the values, with the kinks
    totals: Floats  # whole, by cell
    entries: Floats
    slopes: Floats  # by cell


class _Place:
    """Values, with each cell's nearest whole total, the table's entries there, and its slope at a width."""

    def __init__(
        self, values: Floats, totals: Floats, fractions: Floats, entries: Floats, width: float
    ) -> None:
        self.values, self.totals, self.entries, self._fractions = values, totals, entries, fractions
        self._rises = entries[OUT_OF] - entries[INTO]
        self.round_kinks(width)

    def round_kinks(self, width: float) -> None:
        self.width, self._positions = width, self._fractions / width + 0.5
        self._shares = np.minimum(np.maximum(self._positions, 0), 1)
        self.slopes = self.entries[INTO] + self._rises * self._shares + self.entries[DOUBT] * self._fractions

    def curvatures(self) -> Floats:
        on_kink = self._shares == self._positions
        return self.entries[DOUBT] + self._rises * np.where(on_kink, 1 / self.width, _BETWEEN_KINKS)

    def loss(self) -> float:
        """With the kinks."""
        straight = self.entries[INTO] @ self._fractions + self._rises @ np.maximum(self._fractions, 0)
        return float(np.add.reduce(self.entries[LOSS]) + straight)


def propose(lattice: Lattice, box: Box, stepper: Stepper, limit: float) -> Proposal | None:
    """It ends once its plane should reach `limit`, or none can. None if a total is beyond the table."""
    fit, best, highest = _Fit(lattice, box, stepper), None, -math.inf
    place = fit.place_of(stepper.feasible(box.start), _WIDTHS[0])
    for width in _WIDTHS:
        if place is not None and place.width != width:
            place.round_kinks(width)
        for _ in range(_MOST_STEPS):
            if place is None:
                return best
            slopes, curvatures = place.slopes, place.curvatures()
            step, fall = fit.step(place, slopes, curvatures)
            moves, objective = step @ fit.columns, place.loss() + stepper.cost(place.values)
            is_near = not fall > _ACCURACY * min(abs(limit - objective), abs(objective) + 1)
            if is_near or objective - fall > limit:
                # Slopes that move as the step would leave the plane level along each column that is free to.
                proposal = Proposal(
                    place.values, objective, place.totals, place.entries, slopes + curvatures * moves
                )
                if (bound := fit.bound(proposal)) > highest:
                    best, highest = proposal, bound
                if bound >= limit or objective < limit:
                    return best
                if is_near:
                    break
            place = fit.along(place, step, moves, float(slopes @ moves), fall)
    return best


class _Fit:
    def __init__(self, lattice: Lattice, box: Box, stepper: Stepper) -> None:
        self._lattice, self._box, self._stepper = lattice, box, stepper
        self.columns = lattice.columns[box.features]

    def place_of(self, values: Floats, width: float) -> _Place | None:
        exact = values @ self.columns
        totals = np.rint(exact)
        entries = self._lattice.entries(totals)
        return None if entries is None else _Place(values, totals, exact - totals, entries, width)

    def step(self, place: _Place, slopes: Floats, curvatures: Floats) -> tuple[Floats, float]:
        hessian = (self.columns * curvatures) @ self.columns.T
        diagonal = hessian.ravel()[:: len(hessian) + 1]
        diagonal += 1e-7 * diagonal + (1e-12 * diagonal[0] + 1e-100)  # for columns that depend on one another
        return self._stepper.step(place.values, self.columns @ slopes, hessian)

    def along(self, place: _Place, step: Floats, moves: Floats, slope: float, fall: float) -> _Place | None:
        """The objective's slope along the step rises from `-fall`. Stop not far beyond where it passes 0."""
        length = _LONGEST_MOVE / max(float(np.maximum.reduce(np.abs(moves))), _LONGEST_MOVE)
        for _ in range(_MOST_SHORTENINGS):
            trial = self.place_of(place.values + length * step, place.width)
            if trial is None or (rise := float(trial.slopes @ moves) - slope) <= 1.8 * fall:
                break
            length *= max(fall / rise, 0.1)
        return trial

    def bound(self, proposal: Proposal) -> float:
        """About what its plane would give."""
        slopes, excess = allowed_slopes(proposal.entries, proposal.slopes)
        height = float(np.add.reduce(proposal.entries[LOSS]) - slopes @ proposal.totals) - excess
        return self._box.least_objective(Plane(height, self._box.point_of(self.columns @ slopes), 0.0))
