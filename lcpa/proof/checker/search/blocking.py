"""The arguments of the Blocks and List rules."""

from itertools import pairwise

import numpy as np
from numpy import ndarray as Array

from ..rules.blocks import MOST_IN_BLOCK, Blocks
from ..rules.boxes import Boxes, Minorants, times_own
from ..rules.space import Space

# Of the curvature that is left for a block, in each turn. Small shares come first, so that one block does not
# take what the others could use better. In the end the block that is split on takes nearly all of its own.
_SHARES = (0.5, 0.6)
_LAST_SHARE = 0.98
# Inverses need a larger ridge than a minorant has, where columns depend on others. It is taken out again.
_RIDGE = 3e-10
_FLOOR = 1e-13  # more than the rule asks a block to have, and less than a minorant's ridge


def ranks(space: Space, boxes: Boxes, coef: Array, families: Array) -> Array:
    """[column of the table]: the number of its block. A family is a block, or is cut into equal ones.

    A family comes early if its terms vary much, and its best single line misses much of that. Deciding it
    turns the most of the bound from a guess into an exact value.
    """
    assert boxes.minorants is not None
    columns = boxes.columns[0]
    optional = boxes.may_use[0] > boxes.must_use[0]
    matrix = boxes.minorants.matrix[0]
    member = families[:, None] == np.unique(families[optional])
    member &= optional[:, None]
    within = (matrix - np.outer(matrix[0], matrix[0]) / matrix[0, 0]) * (member @ member.T)
    pull = coef @ within  # [box, column]
    spread = (pull * coef) @ member  # [box, family]
    single = np.where(member, (pull * pull / within.diagonal())[..., None], 0).max(axis=1)
    priority = np.nan_to_num(spread * (spread - single + 1e-14)).mean(axis=0)

    numbers = np.full(space.n_columns, -1)
    first = 0
    for family in np.argsort(-priority):
        own = columns[member[:, family]]
        n_parts = -(-len(own) // MOST_IN_BLOCK)
        numbers[own] = first + np.arange(len(own)) * n_parts // len(own)
        first += n_parts
    return numbers


def blocks(boxes: Boxes, numbers: Array) -> Blocks:
    """The columns that are in no block are all decided."""
    minorants = boxes.minorants
    assert minorants is not None
    return Blocks(numbers, _curvatures(minorants.matrix, numbers), _least_points(boxes, minorants, numbers))


def _least_points(boxes: Boxes, minorants: Minorants, numbers: Array) -> Array:
    """The intercept and the blocks are eliminated once for each minorant, and then each box's own columns."""
    shared = np.append(0, np.flatnonzero(numbers >= 0))
    decided = np.flatnonzero((numbers < 0) & boxes.must_use.any(axis=0))[1:]
    matrix = minorants.matrix
    across = matrix[:, shared[:, None], decided]
    sides = np.concatenate([across, minorants.slope[:, shared, None]], axis=2)
    solved = np.linalg.solve(matrix[:, shared[:, None], shared], sides)
    eliminated = across.mT @ solved
    reduced = matrix[:, decided[:, None], decided] - eliminated[..., :-1]
    pull = eliminated[..., -1] - minorants.slope[:, decided]

    used = boxes.must_use[:, decided]
    counts = used.sum(axis=1)
    coef = np.zeros((len(boxes), len(decided) + 1))
    coef[:, -1] = 1
    for count in np.unique(counts[counts > 0]):
        which = np.flatnonzero(counts == count)
        own = np.nonzero(used[which])[1].reshape(len(which), -1)
        of_box = minorants.of_box[which, None]
        matrices = reduced[of_box[..., None], own[..., None], own[:, None]]
        coef[which[:, None], own] = np.linalg.solve(matrices, pull[of_box, own][..., None])[..., 0]
    points = np.zeros(boxes.must_use.shape)
    points[:, decided] = coef[:, :-1]
    points[:, shared] = -times_own(coef, solved.mT, minorants.of_box)
    return points


def _curvatures(matrices: Array, numbers: Array) -> Array:
    """D. Each block in turn takes a share of the curvature that M - D has on it alone."""
    curvatures = np.zeros_like(matrices)
    later = np.argsort(numbers, kind="stable")[np.count_nonzero(numbers < 0) :]
    if not len(later):
        return curvatures
    starts = np.flatnonzero(np.diff(numbers[later], prepend=-1)).tolist()
    spans = [slice(start, end) for start, end in pairwise([*starts, len(later)])]
    ridge = _RIDGE * matrices[:, :1, :1] * np.eye(len(numbers))
    inverse = np.linalg.inv(matrices + ridge)[:, later[:, None], later]

    taken = np.zeros_like(inverse)
    turns = [(span, share) for share in _SHARES for span in reversed(spans)][:-1] if len(spans) > 1 else []
    for span, share in turns:
        alone = np.linalg.inv(inverse[:, span, span])
        taken[:, span, span] += share * alone
        inverse += (inverse[..., span] @ (share / (1 - share) * alone)) @ inverse[:, span]
    taken[:, spans[0], spans[0]] += _LAST_SHARE * np.linalg.inv(inverse[:, spans[0], spans[0]])

    # This leaves a large curvature as it is, and makes one of the ridge's size 10,000 times smaller.
    for span in spans:
        block = (taken[:, span, span] + taken[:, span, span].mT) / 2
        block = block @ np.linalg.solve(block + 1e4 * ridge[:, span, span], block)
        curvatures[:, later[span, None], later[span]] = block + _FLOOR / _RIDGE * ridge[:, span, span]
    return curvatures


def listing_order(boxes: Boxes, coef: Array) -> Array:
    """The largest coefficient is listed first, since its range limits the scale; and then those that are
    large and that the cells determine well. Columns with no points fill the rows, and are listed last."""
    minorants = boxes.minorants
    assert minorants is not None
    sizes = abs(coef) * boxes.may_use
    sizes[:, 0] = 0
    keys = minorants.matrix.diagonal(0, 1, 2)[minorants.of_box] * sizes
    keys[np.arange(len(boxes)), sizes.argmax(axis=1)] = np.inf
    keys[boxes.may_use == 0] = -1
    keys[:, 0] = -2  # the intercept is not listed
    n_listed = int(boxes.may_use.sum(axis=1).max()) - 1
    return np.argsort(keys, axis=1)[:, boxes.n_columns - n_listed :]
