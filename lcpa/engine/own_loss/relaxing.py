"""The best plane for a box. The fits only propose planes, and each bound is the box's own for one of them."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lcpa.core import tolerances
from lcpa.core.problem import Problem
from lcpa.core.user_loss import Floats
from lcpa.engine.own_loss import lattice_fitting
from lcpa.engine.own_loss.boxes import Box
from lcpa.engine.own_loss.curvature import MOST_COLUMNS
from lcpa.engine.own_loss.fitting import Fitter
from lcpa.engine.own_loss.lattice import Lattice
from lcpa.engine.own_loss.mixtures import Mixer
from lcpa.engine.own_loss.steps import SmoothedCosts, Stepper
from lcpa.engine.own_loss.tangents import Plane, Tangents
from lcpa_ext.records import Host, Timer

# A relaxation is exact once its bound is this close to its value, or this share of it for a large loss.
_EXACT, _EXACT_SHARE = tolerances.GAIN / 4, 1e-12
# A plane is taken no higher than this many times the cutoff's height above the lowest loss, or than this.
_STEEPEST = 64.0
# Rounds of the LP that mixes planes: for a bound that is only useful, and for one that a proof needs.
_FEW_MIXTURES, _MOST_MIXTURES = 30, 300
# A penalty under this share of the loss's steepest slope would hardly move a fit, and is left out of it.
_SLIGHT = 1e-4


class Relaxation(NamedTuple):
    plane: Plane
    bound: float  # on the objective of the box's models, or on their loss if the costs were left out
    point: Floats
    value: float  # about the most that such a bound can be
    price: float = 0.0  # what one more place on the card would take off it


class Relaxer:
    """Once the clock stops `on_lattice` may raise `Stopped`, and the others give the plane that they have."""

    def __init__(
        self,
        problem: Problem,
        tangents: Tangents,
        fitter: Fitter,
        whole_columns: bool,
        host: Host,
        timer: Timer,
    ) -> None:
        self._problem, self._tangents, self._fitter = problem, tangents, fitter
        self._whole_columns, self._host, self._timer = whole_columns, host, timer
        costs, slight = SmoothedCosts(problem), _SLIGHT * np.abs(tangents.lowest.plane.slopes).max()
        self.costs = costs if costs.kink.max() > slight or costs.bend.any() else None

    @cached_property
    def _lattice(self) -> Lattice | None:
        return Lattice.of(self._problem, self._tangents, self._whole_columns, self._timer)

    def usable_plane(self, point: Floats) -> Plane:
        """The tangent at `point`, or if the loss is huge there, one that still lifts it above the cutoff."""
        lowest, cutoff = self._tangents.lowest.value, float(self._host.cutoffs[0])
        height = max(cutoff - lowest, 1.0) if cutoff < math.inf else 1e6 * (1 + abs(lowest))
        return self._tangents.towards_lowest(point, lowest + 2 * height, lowest + _STEEPEST * height).plane

    def on_lattice(self, box: Box, limit: float, accuracy: float) -> Relaxation:
        """As `relax`, but with lattice planes where the loss and the columns allow them."""
        if (lattice := self._lattice) is not None and len(box.features) <= MOST_COLUMNS:
            stepper = Stepper(box, np.arange(len(box.features)), self.costs)
            proposal = lattice_fitting.propose(lattice, box, stepper, limit)
            if proposal and (plane := lattice.plane(proposal.totals, proposal.entries, proposal.slopes)):
                point = box.point_of(proposal.values)
                return Relaxation(plane, box.least_objective(plane), point, proposal.objective, stepper.price)
        return self.relax(box, limit, accuracy)

    def relax(self, box: Box, limit: float, accuracy: float, with_costs: bool = True) -> Relaxation:
        """It ends once the bound reaches `limit`, or what is left to gain is under `accuracy` times the
        distance to that."""
        least = box.least_objective if with_costs else box.least_loss
        best, planes = None, []
        for tangent, objective in self._fitter.steps(box, box.start, self.costs if with_costs else None):
            planes.append(tangent.plane)
            bound, value = least(tangent.plane), objective if with_costs else tangent.value
            if best is None or bound > best.bound:
                best = Relaxation(tangent.plane, bound, tangent.point, value)
            else:
                best = best._replace(point=tangent.point, value=value)
            distance = limit - value if limit < math.inf else 1 + abs(value)
            near_enough = value - best.bound <= accuracy * distance
            if near_enough or self._is_settled(best, limit):
                return best
        if best is None:  # the loss overflows
            point = box.point_of(np.clip(0, box.low, box.high))
            plane = self.usable_plane(point)
            return Relaxation(plane, least(plane), point, math.inf)
        if accuracy and limit == math.inf:  # there is nothing to close the box against
            return best
        return self._mix(box, best, planes, limit, with_costs, exact=False)

    def within_constraints(self, box: Box, relaxed: Relaxation, limit: float) -> Relaxation:
        """Go on from a relaxation of the loss whose point may break a constraint, to an exact one whose point
        does not, or until the bound reaches `limit`."""
        unknown = relaxed._replace(value=math.inf)
        return self._mix(box, unknown, [relaxed.plane], limit, with_costs=False, exact=True)

    def _is_settled(self, relaxed: Relaxation, limit: float) -> bool:
        exact = relaxed.value - relaxed.bound <= max(_EXACT, _EXACT_SHARE * abs(relaxed.bound))
        return relaxed.bound >= limit or exact or self._timer.stopped()

    def _mix(
        self, box: Box, best: Relaxation, planes: list[Plane], limit: float, with_costs: bool, exact: bool
    ) -> Relaxation:
        """Add tangents where the planes so far allow the least loss, and keep the best mixture of them."""
        mixer, tried = Mixer(box), set[bytes]()
        least, cost = (box.least_objective, box.least_cost) if with_costs else (box.least_loss, 0.0)
        rounds = _MOST_MIXTURES if exact else _FEW_MIXTURES
        for _ in range(rounds if len(box.features) <= MOST_COLUMNS else 0):
            if not exact and best.value < limit < math.inf:  # no plane can close the box
                break
            if (mixture := mixer.mix(planes, self._tangents.at(best.point).value)) is None:
                break
            if (bound := max(mixture.bound + cost, least(mixture.plane))) > best.bound:
                best = best._replace(plane=mixture.plane, bound=bound)
            if best.bound == math.inf:
                break
            point = box.point_of(mixture.values)
            if point.tobytes() in tried:  # its plane is there already, so the LP can do no better
                break
            tried.add(point.tobytes())
            planes.append(self.usable_plane(point))
            if (value := self._tangents.at(point).value + cost) < best.value:
                best = best._replace(point=point, value=value)
            if self._is_settled(best, limit):
                break
        return best
