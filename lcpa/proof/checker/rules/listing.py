"""The List rule, which finds the whole points at which a minorant is under a limit, at some scale.

Elimination writes the minorant as its least value plus half a sum of squares, one for each column, and each
square involves only its own column and the later ones. Points are given to the columns from the last. At the
scale s, the squares so far add up to a s^2 + 2 b s + c, and the others are not negative. So a start whose
least over s >= 0 is over the limit has no completion under it. This is Fincke and Pohst's enumeration (1985),
in a cone.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from .boxes import Boxes, Minorants, Replaced, unchanged
from .space import Space

MOST_VALUES = 128  # in the ranges of the listed columns


class Most(NamedTuple):
    """A box that has more stays as it is."""

    starts: int  # of any one length
    points: int  # in the end


def list_points(space: Space, boxes: Boxes, order: Array, enough: float, most: Most) -> Replaced:
    """List: make a box for each way to give the features points, unless its objective is at least `enough`.

    order: [box, place], different features' columns, among them all that the box may use
    """
    minorants = boxes.minorants
    order = order % boxes.n_columns
    n_boxes, n_places = order.shape
    each = np.arange(n_boxes)[:, None]
    low = boxes.least_points[each, order]
    high = boxes.most_points[each, order]
    if minorants is None or not order.size or not high.max() - low.min() < MOST_VALUES:
        return unchanged(boxes)
    try:
        factor, least = _as_squares(minorants, order)
    except np.linalg.LinAlgError:
        return unchanged(boxes)

    values = np.arange(low.min(), high.max() + 1)[:, None]  # [value, 1]
    tried = values[..., None]
    allowed = np.where(tried == 0, boxes.must_use[each, order] == 0, boxes.may_use[each, order] > 0)
    allowed &= (low <= tried) & (tried <= high)  # [value, box, place]
    paid = space.least_penalty(boxes)
    spare = 2 * (enough - paid - least)  # for the squares

    times_listed = (order[..., None] == np.arange(1, boxes.n_columns)).sum(axis=1)
    holds = ((boxes.may_use[:, 1:] <= times_listed) & (times_listed <= 1)).all(axis=1)
    holds &= (order > 0).all(axis=1)
    holds &= (minorants.limit[minorants.of_box] + paid >= enough) & np.isfinite(spare)

    # A start is one box's points for the places after p. `sums` has their part in each square up to p.
    box = np.flatnonzero(holds & (spare > 0))  # [start]
    a = b = np.zeros(len(box))
    sums = np.zeros((n_places, len(box)))
    points = np.zeros((0, len(box)), np.int16)
    for p in reversed(range(n_places)):
        target = factor[-1, p]
        spare = spare - target * target  # which takes c off it
        term = sums[p] + values * factor[p, p, box]  # [value, start]
        a = a + term * term
        b = b + term * target[box]

        # The least of a s^2 + 2 b s over s >= 0 is -b^2 / a if b is negative, and otherwise 0.
        is_over = np.minimum(b, 0) ** 2 + spare[box] * a < 0
        value, start = np.nonzero(allowed[..., p][:, box] & ~is_over)
        holds &= np.bincount(box[start], minlength=n_boxes) <= (most.starts if p else most.points)
        goes_on = holds[box[start]]
        value = value[goes_on]
        start = start[goes_on]

        box = box[start]
        a = a[value, start]
        b = b[value, start]
        sums = sums[:p, start] + values[value, 0] * factor[p, :p].take(box, axis=1)
        points = np.vstack([values[value, 0].astype(np.int16), points[:, start]])

    parent = np.append(box, np.flatnonzero(~holds))
    parts = boxes.take(parent)
    listed = np.arange(len(box))[:, None]
    parts.least_points[listed, order[box]] = points.T
    parts.most_points[listed, order[box]] = points.T
    return Replaced(parts, parent, stayed=np.arange(len(parent)) >= len(box))


def _as_squares(minorants: Minorants, order: Array) -> tuple[Array, Array]:
    """L [place, square, box] and the least value of Q. At its best intercept, Q is that value plus half the
    squares of L' (x, 1).

    The intercept is eliminated first, and the 1 last. Adding 1 to the last entry keeps its pivot positive.
    """
    order = np.insert(order, 0, 0, axis=1)
    n_boxes, n_places = order.shape
    own = minorants.of_box[:, None]
    form = np.empty((n_boxes, n_places + 1, n_places + 1))
    form[:, :-1, :-1] = minorants.matrix[own[..., None], order[..., None], order[:, None]]
    form[:, -1, :-1] = form[:, :-1, -1] = minorants.slope[own, order]
    form[:, -1, -1] = 2 * minorants.constant[minorants.of_box] + 1
    factor = np.linalg.cholesky(form)
    return factor[:, 1:, 1:].transpose(1, 2, 0).copy(), (factor[:, -1, -1] ** 2 - 1) / 2
