"""The search that suits any box: a fit of its own, and then a split on features, groups or points."""

import numpy as np
from numpy import ndarray as Array

from ..readers import ProofError
from ..rules.boxes import Boxes
from ..rules.dividing import propagate
from . import branching
from .agenda import Agenda
from .branching import IDLE_CUT
from .newton import expand
from .notes import ASSESS, CHOOSE, CLOSE, DECIDE, RELAX, Notes, Predicted
from .planning import TOLERANCE


def count(agenda: Agenda, box: Boxes, notes: Notes) -> None:
    counted = agenda.cover.count(box, agenda.planner.goal(box)[0])
    labels = np.where(agenda.planner.is_closed(counted), CLOSE, RELAX)
    for batch, _ in agenda.sort(counted, labels):
        agenda.push(batch, Notes.blank(batch, RELAX))


def choose(agenda: Agenda, boxes: Boxes, notes: Notes) -> None:
    """Fit the features that must be used and the alternatives of choices. Split on the strongest others."""
    fitter = agenda.fitter
    taken = np.maximum(boxes.must_use, boxes.choices.any(axis=1))
    loss = fitter.fit(boxes, notes.point, taken).loss
    events, others = fitter.shares(boxes)
    here = expand(boxes.cells, boxes.offsets, events, others, notes.point.coef, boxes.may_use)
    slack = loss + fitter.lift(boxes) * here.hessian[:, 0, 0] / 2 - fitter.goal(boxes)
    here = fitter.with_ridge(here, boxes.columns, notes.point.coef)
    coarse = agenda.planner.coarse[boxes.columns]
    cuts = branching.on_features(boxes, taken, here, slack, loss - notes.relaxed, coarse)
    actions = np.tile([CHOOSE] * cuts.places.shape[1] + [RELAX], (len(boxes), 1))

    # Where the alternatives alone leave a box open, it is split by them instead.
    too_loose = boxes.choices.any(axis=(1, 2)) & ~(slack > 0)
    cuts.values[too_loose] = IDLE_CUT
    actions[too_loose] = DECIDE
    agenda.split(boxes, notes, cuts, actions)


def decide(agenda: Agenda, boxes: Boxes, notes: Notes) -> None:
    """Split each box's largest choice by the first alternative that a model uses."""
    notes.relaxed[:] = np.nan
    agenda.split(boxes, notes, branching.on_alternatives(boxes), CHOOSE)


def relax(agenda: Agenda, boxes: Boxes, notes: Notes) -> None:
    """Try a plane. A single model is closed at whatever bound that gives; other boxes may need more."""
    fit = agenda.fitter.fit(boxes, notes.point, boxes.may_use)
    notes.relaxed = fit.loss
    single = (boxes.least_points == boxes.most_points).all(axis=1)
    better = single & (fit.loss < agenda.fitter.goal(boxes) - 2 * TOLERANCE)
    if better.any():
        _, feasible = propagate(agenda.space, boxes.take(better))
        if feasible.any():
            raise ProofError("the proof's claim is false: a feasible model is better than its bound")
    closing = (single & ~better) | agenda.planner.is_closed(boxes)
    for batch, own in agenda.sort(boxes, np.where(closing, CLOSE, RELAX)):
        _branch(agenda, batch, notes.take(own), fit.hessian[own])


def _branch(agenda: Agenda, boxes: Boxes, notes: Notes, hessian: Array) -> None:
    """Split on points or on a group. A box with features or alternatives to choose among goes on uncut."""
    undecided = agenda.planner.undecided(boxes)
    cuts = branching.on_points(agenda.space, boxes, notes.point, hessian)
    if undecided.groups.any():
        group = branching.strongest_group(agenda.space, boxes, notes.point, hessian)
        cuts.places[undecided.groups] = group[undecided.groups, None]
        cuts.values[undecided.groups] = 1
    to_choose = undecided.features | (undecided.groups & (notes.predicted is Predicted.GROUPS))
    actions = np.select([to_choose, boxes.choices.any(axis=(1, 2))], [CHOOSE, DECIDE], RELAX)
    cuts.places[actions != RELAX] = boxes.n_columns
    cuts.values[actions != RELAX] = IDLE_CUT
    if not agenda.space.scale and notes.ranks is None:
        actions[undecided.groups & (actions == RELAX)] = ASSESS  # with fewer groups, a quicker way may suit
    agenda.split(boxes, notes, cuts, actions[:, None])
