"""The search in which one quadratic model of the loss chooses the splits and the planes of many boxes."""

import numpy as np
from numpy import ndarray as Array

from ..rules.boxes import Boxes
from . import branching, quadratic, scanning
from .agenda import Agenda
from .notes import ASSESS, CHOOSE, ESTIMATE, FOLLOW, RELAX, Notes, Predicted
from .quadratic import Quadratic

# A quadratic model is used while the models that matter are within so many log-odds of its fit.
_MOST_SPREAD = 0.6


def assess(agenda: Agenda, box: Boxes, notes: Notes) -> None:
    """Choose how to search one box: under a minorant, by a quadratic model, or by the tree and fits."""
    notes.model = None
    notes.relaxed[:] = np.nan
    if notes.ranks is None and agenda.planner.scannable(box):
        scanning.minorise(agenda, box, notes)
        return
    wanted = agenda.planner.predictable(box)
    if wanted is not Predicted.NOTHING and _model_suits(agenda, box, notes):
        notes.predicted = wanted
        notes.action[:] = CHOOSE
    else:
        notes.predicted = Predicted.NOTHING
        notes.model = None
        notes.action[:] = FOLLOW if notes.entry[0] >= 0 else RELAX
    agenda.push(box, notes)


def _model_suits(agenda: Agenda, box: Boxes, notes: Notes) -> bool:
    space = agenda.space
    model = _model(agenda, box, notes)
    notes.point.coef[:] = model.coef
    (needed,) = _needed(agenda, box, model)
    if needed < 0:
        agenda.plane(box, np.arange(1), model.risks[None])
    if not 2 * needed < _MOST_SPREAD**2 * model.hessian[0, 0]:
        return False

    # The model knows of no limit on the points or the risks, and of no costs. Those must matter little.
    points = model.coef / (space.scale or 1e40)
    within = (box.least_points <= points) & (points <= box.most_points)
    is_free = not len(space.examples) and not agenda.fitter.ridge.any()
    if is_free and within[0, 1:].all() and (within[0, 0] or not space.scale):
        return True
    (limited,) = agenda.fitter.fit(box, notes.point, box.may_use).loss
    return bool(limited - model.loss < needed / 4)


def _model(agenda: Agenda, boxes: Boxes, notes: Notes) -> Quadratic:
    if notes.model is None:
        events, others = agenda.fitter.shares(boxes)
        start = notes.point.coef.mean(axis=0)
        notes.model = quadratic.fit(boxes.cells, boxes.offsets, events, others, start)
    return notes.model


def _needed(agenda: Agenda, boxes: Boxes, model: Quadratic) -> Array:
    """The excess over the model's least loss that would close each box."""
    return agenda.planner.goal(boxes) - model.loss - agenda.fitter.lift(boxes) * model.hessian[0, 0] / 2


def predict(agenda: Agenda, boxes: Boxes, notes: Notes) -> None:
    """Split on the use of the groups or features that the quadratic model finds strongest."""
    model = _model(agenda, boxes, notes)
    needed = _needed(agenda, boxes, model)
    k = boxes.n_columns
    if notes.predicted is Predicted.GROUPS:
        assert agenda.planner.variable_of is not None
        group_of = agenda.planner.variable_of[boxes.columns[0]]
        required = (group_of < 0) | (boxes.must_use_group[:, group_of] > 0)
        try:
            steps = quadratic.by_groups(model, required, boxes.may_use > 0, group_of, needed)
        except np.linalg.LinAlgError:  # the model is too ill-conditioned to be of use
            notes.predicted = Predicted.NOTHING
            notes.action[:] = RELAX
            agenda.push(boxes, notes)
            return
        places = 2 * k + group_of
    else:
        steps = quadratic.by_features(model, boxes.must_use > 0, boxes.may_use > 0)
        places = k + np.arange(k)

    # The further the step, the more the model overstates what its plane gains.
    spread = np.sqrt(2 * abs(needed) / model.hessian[0, 0])
    margin = abs(needed) * (0.02 + spread**2 / 2)
    cuts = branching.by_elimination(steps, places, needed, margin, failed=~np.isnan(notes.relaxed))
    agenda.split(boxes, notes, cuts, [CHOOSE] * cuts.places.shape[1] + [ESTIMATE])


def estimate(agenda: Agenda, boxes: Boxes, notes: Notes) -> None:
    """Try the plane of each box's fit in the quadratic model."""
    model = _model(agenda, boxes, notes)
    coef, excess = quadratic.own_fits(model, boxes.may_use > 0)
    needed = _needed(agenda, boxes, model)
    # A share s of the step gains (2 - s) s of the excess. A short step keeps the risks moderate.
    share = 1 - np.sqrt(1 - (2 * needed / excess).clip(0.01, 1))
    hopeful = np.flatnonzero(excess > 0.9 * needed)
    n_cells = len(boxes.cells)
    at_once = max(2**16 // n_cells, min(2**20 // n_cells, 32), 1)
    for start in range(0, len(hopeful), at_once):
        own = hopeful[start : start + at_once]
        agenda.plane(boxes, own, quadratic.risks_towards(model, coef[own], share[own]))

    # What stays open is cut again. It gets a fit instead, if that should close it or no cut is left.
    undecided = agenda.planner.undecided(boxes)
    notes.point.coef[:] = coef
    notes.relaxed[:] = np.fmax(model.loss + excess, 0)
    notes.action[:] = np.where(undecided.features & ~(excess > 1.5 * needed), CHOOSE, RELAX)
    if notes.predicted is Predicted.GROUPS:
        notes.action[~undecided.groups] = ASSESS
    agenda.push(boxes, notes)
