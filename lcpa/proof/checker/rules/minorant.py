"""The Minorant rule: a quadratic that is below the loss of every model whose loss is under a limit.

Take any centre with a loss under the limit, and any reach R for each cell. While a cell's log-odds stay
within R of the centre's, its loss is above a parabola that touches it there. The parabolas add up to a
quadratic Q, which is below the loss while every cell is within its reach.

Suppose that wherever Q is under the limit, every cell is strictly within its reach. The loss is convex, so it
is under the limit on the whole segment from the centre to a model that is. That segment cannot leave the
reaches, since Q would be under the limit where it did. So Q is below the model's loss.

A convex loss stays above the line through the parabola's ends, so a parabola with 1 / k of the curvature
holds for k times the reach. The log-odds can then move only the root of k further. So any reaches will do,
once the curvature is flattened enough.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from .arithmetic import UNIT
from .bounds import BLOCK, entropy, rounding_share
from .boxes import Boxes, Minorants
from .space import Space

SHORTEST_REACH = 1e-3
RIDGE = 1e-12  # a share of the total curvature, which lets columns that depend on others be eliminated
SPARE = 1.02  # the gap and the reaches are checked with this factor to spare, which must cover all rounding


class Made(NamedTuple):
    minorants: Minorants
    # For the search to choose better reaches by:
    leverages: Array  # [box, cell]
    flattening: Array  # [box]: the k above
    curvature: Array  # [box]: of all the parabolas together, before they are flattened


def usable_columns(boxes: Boxes) -> tuple[Array, Array]:
    """The columns [box, place] that each box may use, in order, and their values [box, place, cell].

    Other columns fill its row. They have no points, so their values may as well be 0.
    """
    most = int(boxes.may_use.sum(axis=1).max())
    own = np.argsort(-boxes.may_use, axis=1, kind="stable")[:, :most]
    values = np.ascontiguousarray(boxes.cells.T)[own]
    values[np.take_along_axis(boxes.may_use, own, axis=1) == 0] = 0
    return own, values


def least_curvature(log_odds: Array, reaches: Array) -> Array:
    """Of the parabola that stays below a loss of weight 1, within the reach of these log-odds.

    The loss's curvature only falls away from 0, so the parabola that meets it again at R further from 0 will
    do. With p the smaller of the two risks, the loss is there p R + log(1 - p + p exp(-R)) over its tangent.
    Even at the shortest reach that difference keeps eleven digits, so 1e-9 of it covers its rounding.
    """
    rare = 1 / (1 + np.exp(abs(log_odds)))
    rise = rare * reaches + np.log1p(rare * np.expm1(-reaches))
    return (2 - 2e-9) * rise / (reaches * reaches)


def make(space: Space, boxes: Boxes, centres: Array, reaches: Array, limits: Array) -> Made:
    """Minorant: one for each box, from any `centres` [box, column], `reaches` [box, cell] and `limits` [box].

    A cell with an infinite reach is left out, and counts with its entropy, which is its least possible loss.
    """
    own, values = usable_columns(boxes)
    centres = np.take_along_axis(centres, own, axis=1).clip(-1000, 1000)
    centres = np.rint(centres * 2**30) / 2**30  # so that their sums are exact
    scores = (centres[:, None] @ values)[:, 0]
    kept = reaches < np.inf
    reaches = np.where(kept, np.maximum(reaches, SHORTEST_REACH), 1)

    loss, slope, matrix = _parabolas(space, boxes, values, scores + boxes.offsets, reaches, kept)
    curvature = matrix[:, 0, 0].copy()
    matrix += (RIDGE * curvature + 1e-100)[:, None, None] * np.eye(own.shape[1])
    gap = limits - loss

    # Let L L' be the matrix, and r the length of L' d for a step d. A cell's log-odds move by at most r times
    # the root of its leverage, and the slope takes off at most r * pull. So where the flattened Q is under
    # the limit, r <= 2 k pull + sqrt(2 k gap). This k makes that too short to move any cell by k reaches.
    inverse, drift = _inverse_factor(matrix)
    solved = inverse @ values
    leverages = np.einsum("bpc,bpc->bc", solved, solved)
    pull = np.linalg.norm(inverse @ slope[..., None], axis=(1, 2))
    share = SPARE * np.sqrt((kept * leverages / (reaches * reaches)).max(axis=1))
    room = 1 - 2 * share * pull
    flattening = np.maximum(2 * SPARE * gap * (share / room) ** 2, 1)

    largest_score = (kept * (abs(scores) + flattening[:, None] * reaches)).max(axis=1)
    terms = _most_terms(boxes, largest_score) + abs(centres).sum(axis=1)
    margin = _margin(space, boxes, curvature, terms)
    holds = (gap > 0) & (room > 0.01) & space.binary[boxes.columns].all()  # as the margins assume
    holds &= margin + drift * terms * abs(slope).max(axis=1) < (SPARE - 1) * gap
    holds &= drift * terms < (1 - 1 / SPARE) / 2 * np.where(kept, reaches, np.inf).min(axis=1)

    # State Q in the coefficients themselves, on all the columns. No model has points on the others.
    matrix /= flattening[:, None, None]
    bend = (matrix @ centres[..., None])[..., 0]
    constant = loss - np.vecdot(slope - bend / 2, centres) - margin
    each = np.arange(len(boxes))[:, None]
    full_slope = np.zeros(boxes.may_use.shape)
    full_slope[each, own] = slope - bend
    full_matrix = matrix[:, :1, :1] * np.eye(boxes.n_columns)
    full_matrix[each[..., None], own[..., None], own[:, None]] = matrix
    minorants = Minorants(
        each[:, 0], constant, full_slope, full_matrix, terms, np.where(holds, limits, -np.inf)
    )
    return Made(minorants, leverages, flattening, curvature)


def _parabolas(
    space: Space, boxes: Boxes, values: Array, scores: Array, reaches: Array, kept: Array
) -> tuple[Array, Array, Array]:
    """The value [box], slope [box, place] and matrix [box, place, place] of their sum at the centre."""
    events = boxes.event_weights
    others = boxes.other_weights
    weights = events + others
    losses = weights * np.log1p(np.exp(-abs(scores))) + np.where(scores > 0, others, events) * abs(scores)
    if not kept.all():
        rare = np.minimum(events, others) / np.maximum(weights, UNIT)
        losses = np.where(kept, losses, weights * entropy(rare))
    residuals = kept * (weights / (1 + np.exp(-scores)) - events)
    roots = np.sqrt(kept * weights * least_curvature(scores, reaches))

    n_boxes, n_places, n_cells = values.shape
    loss = np.zeros(n_boxes)
    slope = np.zeros((n_boxes, n_places))
    matrix = np.zeros((n_boxes, n_places, n_places))
    for start in range(0, n_cells, BLOCK):
        cells = slice(start, start + BLOCK)
        loss += losses[:, cells].sum(axis=1)
        slope += (values[..., cells] @ residuals[:, cells, None])[..., 0]
        scaled = values[..., cells] * roots[:, None, cells]
        matrix += scaled @ scaled.mT
    return loss / space.total_weight, slope / space.total_weight, matrix / space.total_weight


def _inverse_factor(matrix: Array) -> tuple[Array, Array]:
    """About the inverse A of the Cholesky factor L, and its drift [box].

    For a vector x with entries up to 1 in size, L times the computed A x is within the drift of x. So x . d
    is (A x) . (L' d), give or take the drift times the magnitudes of d.
    """
    n_places = matrix.shape[1]
    factor = np.linalg.cholesky(matrix)
    inverse = np.linalg.inv(factor)
    missed = abs(np.eye(n_places) - factor @ inverse).sum(axis=2)
    rounded = 3 * n_places * UNIT * (abs(factor) @ abs(inverse).sum(axis=2, keepdims=True))[..., 0]
    return inverse, (missed + rounded).max(axis=1)


def _most_terms(boxes: Boxes, largest_score: Array) -> Array:
    """A limit on the magnitudes of the coefficients t x, for any share t of the way to a model x.

    While the way is within the reaches, the scores of t x are within twice `largest_score` of 0. Whole scores
    that differ do so by a whole scale, which limits t times the scale to their range. If they do not differ,
    a scale of 0 gives the same ones. The intercept is at most a score and all the other terms.
    """
    points = np.maximum(-boxes.least_points, boxes.most_points)[:, 1:]
    total_points = np.minimum(points.sum(axis=1), boxes.most_size * points.max(axis=1, initial=0))
    return largest_score * (2 + 8 * total_points)


def _margin(space: Space, boxes: Boxes, curvature: Array, terms: Array) -> Array:
    """By how much Q may be too high, here and in the rules that use it.

    No entry of the matrix exceeds the total curvature C, and none of the slope exceeds 1. So if each is off
    by a share e of that, then Q is off by e (T + C T^2 / 2) at coefficients whose magnitudes add up to T. The
    ridge and the sums over cells act so, and the loss at the centre is at most 1 + T plus the largest offset.

    Elimination with positive pivots gives the exact result for a matrix whose entries are off by a UNIT for
    each place, as a share of the roots of their diagonal entries (Higham, Accuracy and Stability of Numerical
    Algorithms, chapter 10). A product with a vector errs likewise. No bound passes through more than eight
    such steps, each on a difference of two points, whose magnitudes add up to 2 T. The last factors of a
    block, and their squares, add under 128 operations to a term.
    """
    linear = 1 + space.largest_offset + 2 * terms
    sums = rounding_share(space, len(boxes.cells)) * (linear + curvature * terms**2 / 2)
    ridge = (RIDGE * curvature + 1e-100) * terms**2 / 2
    steps = (8 * boxes.n_columns + 128) * UNIT * (2 * linear + 2 * curvature * terms**2)
    return sums + ridge + steps
