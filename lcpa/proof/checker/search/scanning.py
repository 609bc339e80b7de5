"""The search under a minorant: block by block and then point by point, with no look at the cells."""

import numpy as np
from numpy import ndarray as Array

from ..rules.boxes import Boxes, Replaced
from ..rules.listing import MOST_VALUES, Most
from . import blocking, reaches
from .agenda import Agenda
from .branching import Cuts
from .notes import ASSESS, CLOSE, MINORISE, RELAX, SCAN, Notes, Predicted
from .planning import TOLERANCE
from .reaches import Centres

_LEAST_GAP = 2e-4  # a minorant's limit is at least this far above its centre, to leave room for its margin
_ATTEMPTS = 3
_FLATTENING_ACCEPTED = 1.15
_LEAST_TIGHTNESS = 0.3

# A box with more parts than this gets a minorant of its own first. It goes by the blocks that are left, and
# is for a minorant that has lost a fifth of the curvature.
_MOST_PARTS = (100, 50, 25, 15)
_MOST_PARTS_IN_MEMORY = 200
_MOST_TRIED = 2**22  # starts times values, in one listing
_MOST_UNDER_ANOTHER = Most(starts=200, points=0)  # under the minorant of a larger box
_MOST_UNDER_OWN = Most(starts=5000, points=100)


def minorise(agenda: Agenda, boxes: Boxes, notes: Notes) -> None:
    """Fit each box on all its columns. That closes it, or gives the centre of a minorant to scan it under."""
    limits = agenda.planner.claim * (1 + 1e-14) - agenda.space.least_penalty(boxes)
    centres = reaches.fit(agenda.space, boxes, notes.point.coef, limits)
    notes.point.coef[:] = centres.coef
    hopeful = np.flatnonzero(centres.loss > limits - TOLERANCE)
    if len(hopeful):
        agenda.plane(boxes, hopeful, centres.risks[hopeful])
    for batch, own in agenda.sort(boxes, np.where(agenda.planner.is_closed(boxes), CLOSE, MINORISE)):
        _scan_under_own(agenda, batch, notes.take(own), centres.take(own), limits[own])


def _scan_under_own(agenda: Agenda, boxes: Boxes, notes: Notes, centres: Centres, limits: Array) -> None:
    limits = np.maximum(limits, centres.loss + _LEAST_GAP)
    gaps = limits - centres.loss
    reach = reaches.first_guess(centres, gaps)
    for _ in range(_ATTEMPTS):
        boxes, made = agenda.cover.minorise(boxes, centres.coef, reach, limits)
        holds = made.minorants.limit > 0
        if np.mean(holds & (made.flattening < _FLATTENING_ACCEPTED)) > 0.7:
            break
        reach = reaches.improved(centres, gaps, reach, made.leverages)
    notes.tightness = np.where(holds, made.curvature / made.flattening / centres.curvature, 0)

    # A first box whose minorant is too loose goes back for another way, which its ranks then tell.
    otherwise = ASSESS if notes.ranks is None else RELAX
    is_tight = notes.tightness > _LEAST_TIGHTNESS
    notes.ranks = blocking.ranks(agenda.space, boxes, centres.coef, agenda.planner.families(boxes))
    for batch, own in agenda.sort(boxes, is_tight.astype(int)):
        if is_tight[own[0]]:
            _first_step(agenda, batch, notes.take(own))
        else:
            _leave(agenda, batch, notes.take(own), otherwise)


def _first_step(agenda: Agenda, boxes: Boxes, notes: Notes) -> None:
    """No tighter minorant is to be had, so what this step leaves undivided goes on by fits, as do points."""
    is_last = (boxes.may_use == boxes.must_use).all()
    parts, parent, stayed = _step(agenda, boxes, notes, np.inf, _MOST_UNDER_OWN)
    notes = notes.take(parent)
    if is_last or stayed.any():
        _leave(agenda, parts, notes, RELAX)
    else:
        notes.action[:] = SCAN
        agenda.push(parts, notes)


def scan(agenda: Agenda, boxes: Boxes, notes: Notes) -> None:
    """Go on under the minorant of a larger box."""
    n_blocks = len(np.unique(_numbers(boxes, notes))) - 1
    usual = _MOST_PARTS[min(n_blocks, len(_MOST_PARTS)) - 1]
    most_parts = np.minimum(usual * 0.2 / np.maximum(1 - notes.tightness, 0.02), _MOST_PARTS_IN_MEMORY)
    parts, parent, stayed = _step(agenda, boxes, notes, most_parts, _MOST_UNDER_ANOTHER)
    notes = notes.take(parent)
    notes.action = np.where(stayed, MINORISE, SCAN)
    agenda.push(parts, notes)


def _numbers(boxes: Boxes, notes: Notes) -> Array:
    """[column]: its block, or -1 if it is decided. The boxes of a scan have decided the same columns."""
    assert notes.ranks is not None
    return np.where(boxes.may_use[0] > boxes.must_use[0], notes.ranks[boxes.columns[0]], -1)


def _step(
    agenda: Agenda, boxes: Boxes, notes: Notes, most_parts: Array | float, most_listed: Most
) -> Replaced:
    """Decide one more block; or if none is left, list the points."""
    blocks = blocking.blocks(boxes, _numbers(boxes, notes))
    notes.point.coef[:] = blocks.points
    notes.entry[:] = -1
    if (blocks.numbers >= 0).any():
        most = np.broadcast_to(most_parts, len(boxes))
        new = agenda.cover.split_by_block(boxes, blocks, agenda.planner.claim, most)
    else:
        order = blocking.listing_order(boxes, blocks.points)
        n_values = min(boxes.most_points.max() - boxes.least_points.min() + 1, MOST_VALUES)
        starts = min(most_listed.starts, int(_MOST_TRIED / (len(boxes) * n_values)))
        new = agenda.cover.list_points(boxes, order, agenda.planner.claim, Most(starts, most_listed.points))
    agenda.n_closed += len(boxes) - len(np.unique(new.parent))
    return new


def _leave(agenda: Agenda, boxes: Boxes, notes: Notes, action: int) -> None:
    """A split with no cuts narrows the points to the features that the scan has left."""
    notes.predicted = Predicted.NOTHING
    if len(boxes):
        no_cuts = np.zeros((len(boxes), 0), int)
        agenda.split(boxes, notes, Cuts(no_cuts, no_cuts), action, notes.entry[:, None])
    else:
        agenda.push(boxes, notes)
