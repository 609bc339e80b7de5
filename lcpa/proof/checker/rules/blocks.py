"""The Blocks rule, which splits boxes by the features that they use of one block, and bounds the parts.

Let Q be a box's minorant, with the matrix M. Take any point y, and any D with a block for each of some
disjoint sets of columns, such that M - D is positive definite. Then

    Q(x) >= the tangent plane of Q at y + the sum over the blocks of (x - y)' D (x - y) / 2.

So each block can find its best subset of each size alone, and a knapsack shares out the room that is left.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from .boxes import Boxes, Replaced, times_own, unchanged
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
    rest = minorants.matrix.copy()
    for block, curvature in zip(columns, curvatures, strict=True):
        rest[:, block[:, None], block] -= curvature
    if not all(map(_is_positive_definite, [rest, *curvatures])):
        return unchanged(boxes)

    # The tangent plane. What slope is left on the columns that may be used counts against it.
    own = minorants.of_box
    bend = times_own(blocks.points, minorants.matrix, own)
    slope = (abs(minorants.slope[own] + bend) * boxes.may_use).max(axis=1)
    least = minorants.constant[own] - np.vecdot(blocks.points, bend) / 2 - minorants.terms[own] * slope
    holds = (abs(blocks.points).sum(axis=1) <= minorants.terms[own]) & (
        minorants.limit[own] + space.least_penalty(boxes) >= enough
    )
    spare = np.where(holds, enough - space.paid(boxes) - least, np.inf)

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

    If x is 0 outside a subset, the least of (x - y)' D (x - y) is y' P y, where P is what is left of D when
    the subset's columns are eliminated. A subset is first numbered by its bits.
    """
    assert boxes.minorants is not None
    needed, own = np.unique(boxes.minorants.of_box[which], return_inverse=True)
    size = len(block)
    forms = np.empty((len(needed), size, size, 2**size))  # [minorant, column, column, subset]
    forms[..., 0] = curvature[needed]
    for j in range(size):
        without = forms[..., : 2**j]
        pivots = np.where(without[:, j, j] > 0, without[:, j, j], np.nan)
        taken = without[:, :, j, None] * (without[:, j] / pivots[:, None])[:, None]
        np.subtract(without, taken, out=forms[..., 2**j : 2 ** (j + 1)])

    sizes = np.bitwise_count(np.arange(2**size))
    most = boxes.room[which].max(initial=0)
    order = np.argsort(sizes, kind="stable")[: np.count_nonzero(sizes <= most)]
    members = order[:, None] >> np.arange(size) & 1
    y = points[which[:, None], block]
    products = (y[..., None] * y[:, None] / 2).reshape(len(y), size * size)
    costs = times_own(products, forms.take(order, axis=3).reshape(len(needed), size * size, len(order)), own)
    columns = boxes.columns[0]
    costs += members @ space.penalty[columns[block]]

    # No model leaves the block empty if it has all the columns of a group that must be used.
    only_here = ~np.delete(space.member[columns], block, axis=0).any(axis=0)
    costs[boxes.must_use_group[which[:, None], only_here].any(axis=1), 0] = np.inf
    return _Subsets(members, np.flatnonzero(np.diff(sizes[order], prepend=255)), costs)


def _with_block(later: Array, subsets: _Subsets) -> Array:
    """One step of the knapsack."""
    by_size = np.minimum.reduceat(subsets.costs, subsets.starts, axis=1)
    result = np.full(later.shape, np.inf)
    for size, least in enumerate(by_size.T):
        np.minimum(result[size:], least + later[: len(later) - size], out=result[size:])
    return result
