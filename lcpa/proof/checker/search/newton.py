"""The loss's derivatives, and one Newton step within bounds, for many boxes at once."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

_GUESSES = 8  # at the bounds that bind
_RELEASING_GUESSES = 3  # the later ones release no bound, so that they cannot cycle


class Expansion(NamedTuple):
    """The loss around each box's coefficients."""

    loss: Array  # [box]
    slope: Array  # [box, column]
    hessian: Array  # [box, column, column]
    risk: Array  # [box, cell]
    rise: Array  # [box, cell]: the derivative of the risk


class Point(NamedTuple):
    coef: Array  # [box, column], in log-odds
    scale: Array  # [box]

    def take(self, which: Array) -> "Point":
        return Point(self.coef[which], self.scale[which])

    def put(self, which: Array, other: "Point") -> None:
        self.coef[which] = other.coef
        self.scale[which] = other.scale


class Region(NamedTuple):
    """Each coefficient lies from scale * low to scale * high."""

    low: Array  # [box, column]
    high: Array
    scale_moves: Array  # [box]

    def take(self, which: Array) -> "Region":
        return Region(self.low[which], self.high[which], self.scale_moves[which])


def times(matrices: Array, vectors: Array) -> Array:
    return (matrices @ vectors[..., None])[..., 0]


def expand(
    cells: Array, offsets: Array, events: Array, others: Array, coef: Array, active: Array
) -> Expansion:
    """`events` and `others` are shares of the total weight. The Hessian need hold only `active` columns."""
    scores = coef @ cells.T
    scores += offsets
    weights = events + others
    positive = scores > 0
    sizes = abs(scores)
    odds = np.exp(-sizes.clip(0, 200))  # against the likelier label
    likelier = 1 / (1 + odds)

    loss = np.vecdot(np.where(positive, others, events), sizes) - np.vecdot(weights, np.log(likelier))
    risk = np.maximum(odds, positive) * likelier
    rise = odds * likelier * likelier
    slope = (weights * risk - events) @ cells
    return Expansion(loss, slope, _hessians(cells, weights * rise, active), risk, rise)


def _hessians(cells: Array, curvature: Array, active: Array) -> Array:
    """For many boxes, one product with all pairs of columns is quickest. For few, each takes its own."""
    n_boxes, k = active.shape
    columns = cells.T
    hessians = np.zeros((n_boxes, k, k))
    if active.sum() > k * k / 2:
        for j in range(k):
            products = curvature @ (columns[j:] * columns[j]).T
            hessians[:, j, j:] = products
            hessians[:, j:, j] = products
        return hessians
    for hessian, root, own in zip(hessians, np.sqrt(curvature), active > 0, strict=True):
        scaled = columns[own]
        scaled *= root
        hessian[np.outer(own, own)] = (scaled @ scaled.T).ravel()
    return hessians


def newton_step(point: Point, region: Region, slope: Array, hessian: Array) -> Point:
    """The step that minimises a quadratic over the region, found by guessing the bounds that bind.

    A scale that moves takes the bound coefficients along. It may stop at 0, the apex of the region.
    """
    at_high = (point.coef >= point.scale[:, None] * region.high) & (slope <= 0)
    at_low = (point.coef <= point.scale[:, None] * region.low) & (slope > 0)
    side = at_high.astype(float) - at_low  # +1 or -1 where a coefficient is held at a bound
    at_apex = np.zeros(len(side), bool)
    steps = Point(np.zeros_like(point.coef), np.zeros_like(point.scale))
    unsettled = np.arange(len(side))

    for guess in range(_GUESSES):
        low, high, scale_moves = region
        held = side != 0
        tied = np.where(side > 0, high, np.where(held, low, 0))  # the points of the held coefficients
        step = _step_with_held(point, held, tied, scale_moves, at_apex, slope, hessian)
        steps.put(unsettled, step)

        # Hold what has left the region, and release what now pulls into it.
        pull = slope + times(hessian, step.coef)
        coef = point.coef + step.coef
        scale = point.scale + step.scale
        positive_scale = np.maximum(scale, 1e-300)[:, None]
        outside = (coef > positive_scale * high).astype(float) - (coef < positive_scale * low)
        stays = (side * pull <= 0) | (low == high) | (guess >= _RELEASING_GUESSES)
        next_side = np.where(held, side * stays, outside)
        next_apex = scale_moves & np.where(at_apex, np.vecdot(pull, tied) >= 0, scale < 0)

        changed = (next_side != side).any(axis=1) | (next_apex != at_apex)
        if not changed.any():
            break
        unsettled = unsettled[changed]
        side = next_side[changed]
        at_apex = next_apex[changed]
        point = point.take(changed)
        region = region.take(changed)
        slope = slope[changed]
        hessian = hessian[changed]
    return steps


def _step_with_held(
    point: Point, held: Array, tied: Array, scale_moves: Array, at_apex: Array, slope: Array, hessian: Array
) -> Point:
    """First step onto the guessed bounds. Then solve for the other coefficients and the scale."""
    n_boxes, k = held.shape
    scale_step = -point.scale * at_apex
    coef_step = ((point.scale + scale_step)[:, None] * tied - point.coef) * held
    pull = slope + times(hessian, coef_step)

    # The unknowns are the k coefficients, then the scale.
    along = times(hessian, tied)
    matrix = np.empty((n_boxes, k + 1, k + 1))
    matrix[:, :k, :k] = hessian
    matrix[:, :k, k] = along
    matrix[:, k, :k] = along
    matrix[:, k, k] = np.vecdot(along, tied)
    gradient = np.column_stack([pull, np.vecdot(pull, tied)])

    moves = np.column_stack([~held, scale_moves & ~at_apex])
    matrix *= moves[:, None] & moves[..., None]
    diagonal = np.einsum("bii->bi", matrix)  # a view
    diagonal += 2e-15 * abs(diagonal) + 1e-100
    move = -np.linalg.solve(matrix, (gradient * moves)[..., None])[..., 0]
    return Point(coef_step + move[:, :k] + tied * move[:, k:], scale_step + move[:, k])
