"""The centre and the reaches of a minorant."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from ..rules.boxes import Boxes
from ..rules.minorant import RIDGE, usable_columns
from ..rules.space import Space

_NEWTON_STEPS = 8
_TO_SPARE = 1.08  # on each reach, since the other cells' curvatures will change too
_LONGEST_REACH = 30  # a cell that needs more is left out


class Centres(NamedTuple):
    """Each box's fit on all its usable columns, with no limit on the points."""

    coef: Array  # [box, column]
    loss: Array  # [box]
    scores: Array  # [box, cell]
    leverages: Array  # [box, cell], under the loss's own curvature
    curvature: Array  # [box]: of the loss, along the intercept
    risks: Array  # [box, cell], which leave no slope

    def take(self, which: Array) -> "Centres":
        return Centres(*(each[which] for each in self))


def fit(space: Space, boxes: Boxes, start: Array, limits: Array) -> Centres:
    """Newton's method, until a step gains little beside the distance to the limit."""
    own, values = usable_columns(boxes)
    events = boxes.event_weights / space.total_weight
    weights = events + boxes.other_weights / space.total_weight
    coef = np.take_along_axis(np.nan_to_num(start) * boxes.may_use, own, axis=1).clip(-100, 100)
    for steps_left in reversed(range(_NEWTON_STEPS)):
        scores = ((coef[:, None] @ values)[:, 0] + boxes.offsets).clip(-200, 200)
        odds = np.exp(-scores)
        risks = 1 / (1 + odds)
        rise = odds * risks * risks
        loss = np.vecdot(weights - events, scores) - np.vecdot(weights, np.log(risks))
        poor = ~(loss < 0.7 + space.largest_offset)
        if poor.any() and steps_left:
            coef[poor] = 0
            continue
        scaled = values * np.sqrt(weights * rise)[:, None]
        hessian = scaled @ scaled.mT
        curvature = hessian[:, 0, 0].copy()
        hessian += (RIDGE * curvature + 1e-100)[:, None, None] * np.eye(own.shape[1])
        inverse = np.linalg.inv(np.linalg.cholesky(hessian))
        pull = inverse @ (values @ (events - weights * risks)[..., None])
        gain = (pull * pull).sum(axis=(1, 2)) / 2
        step = (inverse.mT @ pull)[..., 0]
        if (gain < 0.1 * abs(limits - loss + gain)).all():
            break
        coef += step * np.minimum(1, 0.2 / np.sqrt(gain))[:, None]

    change = (step[:, None] @ values)[:, 0]
    solved = inverse @ values
    centres = np.zeros(start.shape)
    np.put_along_axis(centres, own, coef + step, axis=1)
    leverages = np.einsum("bpc,bpc->bc", solved, solved)
    return Centres(centres, loss - gain, scores + change, leverages, curvature, risks + rise * change)


def first_guess(centres: Centres, gaps: Array) -> Array:
    """[box, cell]: the reach that each cell would need, if all curvatures fell as its own does."""
    return _consistent(centres.scores, 2 * gaps[:, None] * centres.leverages)


def improved(centres: Centres, gaps: Array, reaches: Array, leverages: Array) -> Array:
    """The same, from the leverages under some earlier reaches."""
    kept = _kept_share(centres.scores, reaches.clip(0.01, _LONGEST_REACH))
    better = _consistent(centres.scores, 2 * gaps[:, None] * leverages * kept)
    return np.where(reaches < np.inf, better, np.inf)


def _consistent(scores: Array, squares: Array) -> Array:
    """Solve R^2 = squares / the share of the curvature that is kept at R, which is about 1 / (1 + c R)."""
    squares = squares * _TO_SPARE**2
    half = squares * _decay(scores) / 2
    reaches = half + np.sqrt(half * half + squares)
    return np.where(reaches < _LONGEST_REACH, reaches, np.inf)


def _decay(scores: Array) -> Array:
    return np.minimum(0.2 + 0.1 * abs(scores), 0.4)


def _kept_share(scores: Array, reaches: Array) -> Array:
    return 1 / (1 + _decay(scores) * reaches)
