"""Where to split a box that no plane has closed."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from ..rules.boxes import Boxes
from ..rules.space import Space
from .newton import Expansion, Point
from .quadratic import Elimination

IDLE_CUT = 2  # no coordinate of a use reaches this, so the cut's part is empty


class Cuts(NamedTuple):
    """The arguments of the Split rule."""

    places: Array  # [box, cut]
    values: Array  # [box, cut]


def on_features(
    boxes: Boxes, taken: Array, here: Expansion, slack: Array, observed_gain: Array, coarse: Array
) -> Cuts:
    """Cut on the use of the strongest features, until a plane can be expected to close the rest.

    taken: [box, column], the features that must be used, and the alternatives of choices
    here: the loss at their fit
    slack: by how much that loss exceeds the goal
    observed_gain: what all the optional features gained in a relaxation that failed; NaN if none was tried
    coarse: [box, column], those for which even one point is likely too much
    """
    order, gains = _weakest_first(boxes, taken > 0, here, coarse)
    total = np.cumsum(gains.clip(0), axis=1) + 1e-300
    failed = ~np.isnan(observed_gain)
    caution = 1.1 * np.where(failed, (observed_gain / total[:, -1]).clip(0.3, 10), 1)
    affordable = total * caution[:, None] <= slack[:, None]
    is_cut = ~(gains < 0) & ~affordable  # which a NaN makes true

    # After a failure, at least the strongest is cut.
    strongest = boxes.may_use.sum(axis=1).astype(int) - 1
    is_cut[np.arange(len(boxes)), strongest] |= failed

    needed = np.flatnonzero(is_cut.any(axis=0))[::-1]
    return Cuts(boxes.n_columns + order[:, needed], np.where(is_cut[:, needed], 1, IDLE_CUT))


def _weakest_first(boxes: Boxes, required: Array, here: Expansion, coarse: Array) -> tuple[Array, Array]:
    """Eliminate the required columns, then always the one that gains least in the quadratic model.

    Return their order and their gains, with -1 for a column that is not optional. This overwrites `here`.
    """
    slope = here.slope
    hessian = here.hessian
    pivots = hessian.diagonal(0, 1, 2)  # a view, which follows the elimination
    floor = 1e-9 * pivots + 1e-300
    postponed = coarse & ~required
    left = boxes.may_use > 0
    each = np.arange(len(boxes))
    order = np.zeros(left.shape, int)
    gains = np.zeros(left.shape)
    for i in range(boxes.n_columns):
        pivot = np.maximum(pivots, 0) + floor
        gain = np.where(required, -1, slope * slope / (2 * pivot))
        j = np.where(left, gain + postponed, np.inf).argmin(axis=1)
        order[:, i] = j
        gains[:, i] = np.where(left[each, j], gain[each, j], -1)
        left[each, j] = False

        row = hessian[each, j]
        factor = row / pivot[each, j, None]
        slope -= factor * slope[each, j, None]
        hessian -= factor[..., None] * row[:, None]
    return order, gains


def on_alternatives(boxes: Boxes) -> Cuts:
    """Cut on the use of each feature of the largest choice."""
    if not boxes.choices.size:
        return Cuts(np.zeros((len(boxes), 0), int), np.zeros((len(boxes), 0)))
    largest = boxes.choices[np.arange(len(boxes)), boxes.choices.sum(axis=2).argmax(axis=1)]
    columns = np.argsort(~largest, axis=1, kind="stable")[:, : largest.sum(axis=1).max()]
    return Cuts(
        boxes.n_columns + columns, np.where(np.take_along_axis(largest, columns, axis=1), 1, IDLE_CUT)
    )


def by_elimination(steps: Elimination, places: Array, needed: Array, margin: Array, failed: Array) -> Cuts:
    """Cut on the strongest columns, until the loss without them can be expected to reach the goal.

    places: [column], the coordinate that says whether the column, or its group, is used
    needed: [box], the excess over the quadratic model's least loss that would close the box
    margin: [box], how much more to ask for
    failed: [box], whether a plane was tried on all of it, so that at least one cut is due
    """
    latest = np.where(steps.optional, np.arange(steps.order.shape[1]), 0).argmax(axis=1)
    reached = steps.excess[np.arange(len(needed)), latest]
    wanted = np.where(failed, np.maximum(needed, reached) + 3 * margin, needed + margin)
    is_cut = steps.optional & ~(steps.excess >= wanted[:, None])  # which a NaN makes true
    is_cut[np.arange(len(needed)), latest] |= failed

    # The columns of a group are next to each other, and need one cut.
    coordinate = places[steps.order]
    is_cut[:, :-1] &= ~is_cut[:, 1:] | (coordinate[:, :-1] != coordinate[:, 1:])
    strongest_first = np.argsort(is_cut, axis=1, kind="stable")[:, ::-1][:, : is_cut.sum(axis=1).max()]
    values = np.where(np.take_along_axis(is_cut, strongest_first, axis=1), 1, IDLE_CUT)
    return Cuts(np.take_along_axis(coordinate, strongest_first, axis=1), values)


def on_points(space: Space, boxes: Boxes, fit: Point, hessian: Array) -> Cuts:
    """Cut around the points that cost most to round. Where a free scale has no value yet, give `fit` one."""
    low = boxes.least_points
    high = boxes.most_points
    each = np.arange(len(boxes))
    unfixed = low < high

    # While every range holds 0, the largest coefficient sets the scale, as if it had the most points.
    largest = np.where(unfixed, abs(fit.coef), -1).argmax(axis=1)
    unscaled = ((low <= 0) & (high >= 0)).all(axis=1) & (space.scale == 0)
    most_points = np.maximum(abs(np.where(fit.coef > 0, high, low)), 1)
    fit.scale[unscaled] = abs(fit.coef / most_points)[each, largest][unscaled]

    points = np.nan_to_num(fit.coef / fit.scale[:, None]).clip(low, high)
    cannot_be_zero = (boxes.must_use > 0) & (abs(points) < 1)
    distance = np.where(cannot_be_zero, 1 - abs(points), abs(points - np.rint(points)))
    matrix = hessian * unfixed[:, None]
    ridge = np.eye(boxes.n_columns) * (1e-6 * matrix + 1e-100)
    variance = np.linalg.inv(matrix + ridge).diagonal(0, 1, 2)
    cost = np.where(unfixed, (distance + 0.2) ** 2 / abs(variance), -1)
    place = np.where(unscaled, largest, cost.argmax(axis=1))

    # The nearest value is a part of its own. A very wide range is halved too.
    nearest = np.rint(points[each, place])
    middle = (low + high)[each, place] // 2
    wide = (high - low)[each, place] > 1e5
    values = np.column_stack([nearest + 1, nearest, np.where(wide, middle, nearest)])
    return Cuts(np.column_stack([place] * 3), np.sort(values)[:, ::-1])


def strongest_group(space: Space, boxes: Boxes, fit: Point, hessian: Array) -> Array:
    """The coordinate of the undecided group whose terms vary most in each box's fit."""
    terms = fit.coef[..., None] * space.member[boxes.columns]  # [box, column, group]
    product = hessian @ terms
    variance = abs((terms * product).sum(axis=1) - product[:, 0] ** 2 / hessian[:, 0, :1])
    undecided = boxes.must_use_group < boxes.may_use_group
    return 2 * boxes.n_columns + np.where(undecided, variance, -1).argmax(axis=1)
