"""The Plane rule, which bounds the loss of every feasible model in a box. It does not change its arguments.

At log-odds s, a cell with weight w, of which e is events, has the loss w log(1 + exp(s)) - e s.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from .arithmetic import UNIT
from .boxes import Boxes
from .space import LARGEST_TERM, Space

BLOCK = 512  # sums over cells run in blocks of this many, which limits their rounding


class Bounds(NamedTuple):
    loss: Array  # [box]
    objective: Array  # [box]


def entropy(rare: Array) -> Array:
    """Of risks up to a half."""
    return rare * np.log(1 / rare.clip(1e-300, 1) - 1) - np.log(1 - rare)


def height(space: Space, boxes: Boxes, rare: Array, offsets: Array | float = 0.0) -> Array:
    """h(q), the least of log(1 + exp(s)) - q s over the log-odds s that the boxes' models can give.

    With `rare` the smaller of q and 1 - q, that is the least of log(1 + exp(-t)) + rare t, where t is s if
    q is over a half and otherwise -s. `offsets` must have t's sign. Over all t the least is the entropy.
    Where every score is whole, t is an offset plus a multiple of the scale, and a convex function is least at
    one of the two such values beside its real minimum.
    """
    if not (space.scale > 0 and space.whole[boxes.columns].all()):
        return entropy(rare)
    best = np.log(1 / rare.clip(1e-300, 1) - 1)
    if space.largest_offset:
        below = offsets + np.floor((best - offsets) / space.scale) * space.scale
        above = below + space.scale
        return np.minimum(np.logaddexp(0, -below) + rare * below, np.logaddexp(0, -above) + rare * above)
    below = np.floor(best / space.scale) * space.scale  # which is not negative, so nothing overflows
    odds = np.exp(-below)
    at_below = np.log(1 + odds)
    at_above = np.log(1 + odds * math.exp(-space.scale)) + rare * space.scale
    return np.minimum(at_below, at_above) + rare * below


def cell_mean(space: Space, weighted: Array, values: Array) -> Array:
    """`weighted` [box, cell] times `values` [cell] or [cell, column], over the total weight."""
    total = weighted[:, :BLOCK] @ values[:BLOCK]
    for start in range(BLOCK, len(values), BLOCK):
        total += weighted[:, start : start + BLOCK] @ values[start : start + BLOCK]
    return total / space.total_weight


def rounding_share(space: Space, n_cells: int) -> float:
    """The share of its terms' magnitudes by which a bound can be off.

    In any order, a sum errs by at most a UNIT for each addition that a term passes through: those of a block,
    one for each block, and one for each column and risk range. 64 more cover the operations within a term.
    """
    additions = min(n_cells, BLOCK) + n_cells / BLOCK + space.n_columns + len(space.examples)
    return (additions + 64) * UNIT


def plane(space: Space, boxes: Boxes, risks: Array, prices: Array, point_price: float) -> Bounds:
    """Plane: each box's bounds by weak duality, from any `risks` [box, cell] and `prices` [box, risk range].

    For any risk q, a cell's loss is at least w h(q) + (w q - e) s, by the definition of h. A feasible model
    has each example's log-odds within its limits, so price * (log-odds - limit) is never positive, with the
    high limit for a positive price and the low one for a negative price. Adding all these gives

        loss >= constant + scale * (slope . points),

    which is linear in the points, so it is least at the ends of their ranges. Offsets go into the constant.
    """
    risks = risks.clip(0, 1)
    weights = boxes.event_weights + boxes.other_weights
    rounding = rounding_share(space, len(boxes.cells))

    signed_offsets = np.where(risks > 0.5, boxes.offsets, -boxes.offsets) if space.largest_offset else 0.0
    heights = height(space, boxes, np.minimum(risks, 1 - risks), signed_offsets)
    constant = cell_mean(space, weights * heights, np.ones(len(boxes.cells)))
    constant -= rounding  # no height exceeds 1 plus the magnitude of its offset
    residuals = weights * risks - boxes.event_weights
    if space.largest_offset:
        constant += cell_mean(space, residuals, boxes.offsets)
        constant -= rounding * (3 * cell_mean(space, weights, abs(boxes.offsets)) + space.scale)
    slope = cell_mean(space, residuals, boxes.cells)
    slope_error = rounding * space.magnitude[boxes.columns]

    if len(space.examples):
        limits = np.where(prices < 0, space.example_limits.low, space.example_limits.high)
        paid = np.where(prices == 0, 0, prices * limits)
        constant -= paid.sum(axis=1) + rounding * abs(paid).sum(axis=1)
        priced = space.examples.T[boxes.columns] * prices[:, None]  # [box, column, risk range]
        slope += priced.sum(axis=2)
        slope_error += rounding * abs(priced).sum(axis=2)

    # Each column's least term, with the slope's error counted against it.
    at_low = slope * boxes.least_points - slope_error * abs(boxes.least_points)
    at_high = slope * boxes.most_points - slope_error * abs(boxes.most_points)
    terms = np.minimum(at_low, at_high)
    least = _least_sum(boxes, terms)
    if space.scale:
        charged = _with_penalties(space, boxes, space.scale * slope, space.scale * slope_error, point_price)
        return Bounds(constant + space.scale * least, constant + charged)

    # A free scale's intercept is any real number up to LARGEST_TERM log-odds.
    constant -= LARGEST_TERM * (abs(slope[:, 0]) + slope_error[:, 0])
    loss = constant + _least_at_any_scale(space, boxes, terms, least)
    return Bounds(loss, loss)


def _with_penalties(space: Space, boxes: Boxes, slope: Array, slope_error: Array, price: float) -> Array:
    """Under a fixed scale, the least of slope . points plus the penalties and the costs.

    Under a limit on the points' magnitudes, a price times their excess over it is never positive, so it may
    be added. A share of 1e-12 covers its rounding. A used feature's term is then linear on each side of 0,
    and so least at an end of its range, or at 1 or -1. A cost need not be, so there every value is tried.
    """
    low = boxes.least_points
    high = boxes.most_points
    price = price if price > 0 and space.most_points < math.inf else 0.0
    per_point = price * (1 - 1e-12) * (boxes.columns > 0) - 2 * slope_error
    terms = np.minimum(slope * low + per_point * abs(low), slope * high + per_point * abs(high))
    for points in (np.clip(-1, low, high), np.clip(1, low, high)) if price else ():
        np.minimum(terms, slope * points + per_point * abs(points), out=terms)
    if space.costs.tables:
        priced = space.costs.applies[boxes.columns] & (boxes.may_use > 0)
        terms[priced] = space.costs.least(boxes, priced, slope[priced], per_point[priced])
    allowance = price * (1 + 1e-12) * abs(space.most_points) if price else 0.0
    return _least_sum(boxes, terms + space.penalty[boxes.columns]) - allowance


def _least_sum(boxes: Boxes, terms: Array) -> Array:
    """The columns that must be used add their terms. Of the others, only as many as there is room for can
    add anything, and at worst those are the most negative."""
    required = terms.sum(axis=1, where=boxes.must_use > 0)
    optional = np.sort(np.minimum(terms, 0) * (1 - boxes.must_use), axis=1)
    fits = np.arange(boxes.n_columns) < boxes.room[:, None]
    return required + (optional * fits).sum(axis=1)


def _least_at_any_scale(space: Space, boxes: Boxes, terms: Array, least: Array) -> Array:
    """A bound on scale * (slope . points) over the covered scales. The worst is 0, or the largest.

    A model that uses a feature is covered only if scale * |points| * magnitude <= LARGEST_TERM, which caps
    its scale. So each term is at least its own cap times its negative part. And the whole sum is at least
    the negative part of `least`, times the lowest cap of a feature that must be used.
    """
    fewest_points = np.maximum(np.maximum(boxes.least_points, -boxes.most_points), 1)
    caps = (LARGEST_TERM / (space.magnitude[boxes.columns] * fewest_points))[:, 1:]
    one_by_one = np.vecdot(np.minimum(terms[:, 1:], 0), caps)
    lowest_cap = caps.min(axis=1, where=boxes.must_use[:, 1:] > 0, initial=np.inf)
    together = np.minimum(least, 0) * lowest_cap
    return np.fmax(one_by_one, together)
