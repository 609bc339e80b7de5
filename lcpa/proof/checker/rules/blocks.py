"""The Blocks rule, which splits boxes by the features that they use of one block, and bounds the parts.

Let Q be a box's minorant, with the matrix M. Take any point y, and any D with a block for each of some
disjoint sets of columns, such that M - D is positive definite. Then

    Q(x) >= the tangent plane of Q at y + the sum over the blocks of (x - y)' D (x - y) / 2.

So each block can find its best subset of each size alone, and a knapsack shares out the room that is left.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from .arithmetic import UNIT
from .boxes import Boxes, Minorants, Replaced, times_own, unchanged
from .space import Space

MOST_IN_BLOCK = 10


class Blocks(NamedTuple):
    """What the search chooses."""

    numbers: Array  # [column]: of its block, or negative. The split is on the block with the lowest.
    curvatures: Array  # [minorant, column, column], which holds the blocks of D
    points: Array  # [box, column]: y


class _Subsets(NamedTuple):
    """Of one block, in order of size."""

    members: Array  # [subset, column of the block]
    starts: Array  # [size]: the first subset that has it
    costs: Array  # [box, subset]: what each adds to the objective at least


def split(space: Space, boxes: Boxes, blocks: Blocks, enough: float, most_parts: Array) -> Replaced:
    """Blocks: make a box for each subset of the first block, unless its objective is at least `enough`.

    A box that would have more than its `most_parts` stays as it is. So do all where the rule does not apply.
    """
    minorants = boxes.minorants
    in_block = (boxes.may_use > boxes.must_use).all(axis=0) & (blocks.numbers >= 0)
    columns = [np.flatnonzero(in_block & (blocks.numbers == n)) for n in np.unique(blocks.numbers[in_block])]
    fits = 0 < max(map(len, columns), default=0) <= MOST_IN_BLOCK
    if minorants is None or not fits or (boxes.columns != boxes.columns[0]).any():
        return unchanged(boxes)
    curvatures = [_symmetric(blocks.curvatures[:, block[:, None], block]) for block in columns]
    if not _fit_under(minorants.matrix, columns, curvatures):
        return unchanged(boxes)
    holds = minorants.limit[minorants.of_box] + space.least_penalty(boxes) >= enough
    least = _least_of_tangent(boxes, minorants, blocks.points) + space.paid(boxes)
    spare = np.where(holds, enough - least, np.inf)  # for the blocks

    # later[n, box] is the least that the blocks so far add with up to n features. A NaN never closes a box.
    room = boxes.room.astype(int).clip(0)
    later = np.zeros((room.max() + 1, len(boxes)))
    left = np.flatnonzero(~(spare <= 0))
    for block, curvature in zip(columns[::-1], curvatures[::-1], strict=True):
        after = later[:, left]
        subsets = _subsets(space, boxes, left, block, curvature, blocks.points)
        later[:, left] = _with_block(after, subsets)
        is_left = ~(later[room[left], left] >= spare[left])
        left = left[is_left]

    # Those of the first block are still at hand.
    room_after = room[left, None] - subsets.members.sum(axis=1)  # [box, subset]
    costs = subsets.costs[is_left] + np.take_along_axis(after.T[is_left], room_after.clip(0), axis=1)
    is_open = (room_after >= 0) & ~(costs >= spare[left, None])
    stays = is_open.sum(axis=1) > most_parts[left]
    box, subset = np.nonzero(is_open & ~stays[:, None])

    parent = np.append(left[box], left[stays])
    parts = boxes.take(parent)
    parts.must_use[: len(box), columns[0]] = subsets.members[subset]
    parts.may_use[: len(box), columns[0]] = subsets.members[subset]
    return Replaced(parts, parent, stayed=np.arange(len(parent)) >= len(box))


def _least_of_tangent(boxes: Boxes, minorants: Minorants, points: Array) -> Array:
    """What slope is left on the columns that may be used counts against the plane. The margin for rounding
    does not cover a point with larger terms than a model's."""
    own = minorants.of_box
    terms = minorants.terms[own]
    bend = times_own(points, minorants.matrix, own)
    at_zero = minorants.constant[own] - np.vecdot(points, bend) / 2
    steepest = (abs(minorants.slope[own] + bend) * boxes.may_use).max(axis=1)
    return np.where(abs(points).sum(axis=1) <= terms, at_zero - terms * steepest, -np.inf)


def _fit_under(matrices: Array, columns: list[Array], curvatures: list[Array]) -> bool:
    """Whether M - D is positive definite; and each block too, with so much to spare that no pivot fails
    whichever of its columns are eliminated."""
    rest = matrices.copy()
    for block, curvature in zip(columns, curvatures, strict=True):
        rest[:, block[:, None], block] -= curvature
    to_spare = 4 * MOST_IN_BLOCK**2 * UNIT * matrices[:, :1, :1]
    lowered = [curvature - to_spare * np.eye(curvature.shape[1]) for curvature in curvatures]
    return all(map(_is_positive_definite, [rest, *lowered]))


def _symmetric(matrices: Array) -> Array:
    return (matrices + matrices.mT) / 2


def _is_positive_definite(matrices: Array) -> bool:
    try:
        return bool(np.isfinite(np.linalg.cholesky(matrices)).all())
    except np.linalg.LinAlgError:
        return False


def _subsets(
    space: Space, boxes: Boxes, which: Array, block: Array, curvature: Array, points: Array
) -> _Subsets:
    """The subsets of one block that some of the boxes have room for.

    With x at 0, (x - y)' D (x - y) is y' D y. Each column that is then let go takes a square off its least.
    """
    assert boxes.minorants is not None
    needed, own = np.unique(boxes.minorants.of_box[which], return_inverse=True)
    curvature = curvature[needed] / 2
    columns = boxes.columns[0]
    y = points[which[:, None], block]
    costs = times_own(y, _last_factors(curvature), own)  # [box, subset], which is numbered by its bits
    costs *= costs
    costs[:, 0] = np.vecdot(y, np.vecdot(curvature[own], y[:, None]))
    for j, penalty in enumerate(space.penalty[columns[block]]):
        with_j = costs[:, 2**j : 2 ** (j + 1)]  # a view
        np.subtract(costs[:, : 2**j] + penalty, with_j, out=with_j)

    # No model leaves the block empty if it has all the columns of a group that must be used.
    only_here = ~np.delete(space.member[columns], block, axis=0).any(axis=0)
    costs[boxes.must_use_group[which[:, None], only_here].any(axis=1), 0] = np.inf

    order, members, starts = _by_size(len(block), int(boxes.room[which].max(initial=0)))
    return _Subsets(members, starts, costs.take(order, axis=1))


def _last_factors(matrices: Array) -> Array:
    """[matrix, column, subset]: the last row of the Cholesky factor, when the subset's columns are eliminated
    in order. Subsets that start alike share that work."""
    n_matrices, size, _ = matrices.shape
    factors = np.zeros((n_matrices, size, 2**size))
    rows = matrices[..., None]  # [matrix, row from j on, column, subset of the columns before j]
    for j in range(size):
        factor = rows[:, 0] / np.sqrt(rows[:, 0, j, None])
        factors[..., 2**j : 2 ** (j + 1)] = factor
        later = rows[:, 1:]
        rows = np.concatenate([later, later - factor[:, j + 1 :, None] * factor[:, None]], axis=3)
    return factors


@cache
def _by_size(n_columns: int, most: int) -> tuple[Array, Array, Array]:
    """The numbers of the subsets of at most `most` columns, and their `members` and `starts`."""
    sizes = np.bitwise_count(np.arange(2**n_columns))
    order = np.argsort(sizes, kind="stable")[: np.count_nonzero(sizes <= most)]
    members = order[:, None] >> np.arange(n_columns) & 1
    return order, members, np.unique(sizes[order], return_index=True)[1]


def _with_block(later: Array, subsets: _Subsets) -> Array:
    """One step of the knapsack."""
    by_size = np.minimum.reduceat(subsets.costs, subsets.starts, axis=1)
    result = np.full(later.shape, np.inf)
    for size, least in enumerate(by_size.T):
        np.minimum(result[size:], least + later[: len(later) - size], out=result[size:])
    return result
