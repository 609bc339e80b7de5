"""Rules that replace boxes by others, which hold the same feasible models. None changes its arguments."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from .arithmetic import UNIT
from .boxes import Boxes, coordinates, equal_rows
from .space import Space


class Parts(NamedTuple):
    boxes: Boxes
    parent: Array  # [box]: which of the boxes that were split it came from
    number: Array  # [box]: which of that one's parts it is


def split(space: Space, boxes: Boxes, places: Array, cuts: Array) -> Parts:
    """Split: a whole coordinate is at least t, or at most t - 1.

    Part i of a box has coordinate places[box, i] >= cuts[box, i], and is in no earlier part. The last part is
    the rest. Each keeps the box's bound. Parts with no feasible model may be left out.
    """
    cuts = cuts.astype(np.int64).clip(-(2**52), 2**52)  # so that t and t - 1 are whole, and exact as doubles
    n_cuts = places.shape[1]
    each = np.arange(len(boxes))
    low = np.repeat(boxes.low[None], n_cuts + 1, axis=0)  # [part, box, coordinate]
    high = np.repeat(boxes.high[None], n_cuts + 1, axis=0)
    for i in range(n_cuts):
        place = places[:, i]
        low[i, each, place] = np.maximum(low[i, each, place], cuts[:, i])
        high[i + 1 :, each, place] = np.minimum(high[i, each, place], cuts[:, i] - 1)

    number, parent = np.nonzero((low <= high).all(axis=2))
    parts = replace(boxes.take(parent), low=low[number, parent], high=high[number, parent])
    parts, possible = propagate(space, parts)
    return Parts(parts.take(possible), parent[possible], number[possible])


def choose(space: Space, box: Boxes, sets: Array) -> Parts:
    """Choose: a model uses some feature of a set, or none.

    Part i of one box uses some of the columns in sets[i], and none in an earlier set. The last part is the
    rest. Columns that are decided, or in a choice already, are taken out, so that choices stay disjoint.
    """
    (is_free,) = (box.may_use > box.must_use) & ~box.choices.any(axis=1)
    sets = np.vstack([(sets != 0) & is_free, np.zeros_like(is_free)])
    earlier = sets.cumsum(axis=0) > sets
    sets &= ~earlier
    number = np.append(np.flatnonzero(sets.any(axis=1)), len(sets) - 1)
    parts = box.take(np.zeros_like(number))
    parts.may_use[earlier[number]] = 0
    parts = replace(parts, choices=np.concatenate([parts.choices, sets[number, None]], axis=1))
    parts, possible = propagate(space, parts)
    return Parts(parts.take(possible), np.zeros_like(number)[possible], number[possible])


def propagate(space: Space, boxes: Boxes) -> tuple[Boxes, Array]:
    """Propagate: a value goes only if a constraint fails with it even when every other coordinate helps most.

    Return the narrowed boxes, and a mask that is False only for boxes with no feasible model.
    """
    boxes = replace(boxes, low=boxes.low.copy(), high=boxes.high.copy(), choices=boxes.choices.copy())
    columns = boxes.columns
    if (columns == columns[:1]).all():
        columns = columns[:1]  # one copy serves all the boxes
    member = space.member[columns]  # [box, column, group]
    _link(boxes, member)
    boxes, possible = _narrow_by_constraints(space, boxes, columns)
    if len(space.limits):
        _link(boxes, member)
    possible &= _settle_choices(boxes)
    _link_size(space, boxes, member)
    _link(boxes, member)
    possible &= (boxes.low <= boxes.high).all(axis=1)
    return replace(boxes, choices=boxes.choices[:, boxes.choices.any(axis=(0, 2))]), possible


def _narrow_by_constraints(space: Space, boxes: Boxes, columns: Array) -> tuple[Boxes, Array]:
    """As `propagate`, for the limits of the space alone."""
    if not len(space.limits):
        return boxes, np.ones(len(boxes), bool)
    terms = space.terms[coordinates(columns, space.n_columns, space.n_groups)]  # [box, coordinate, limit]

    # A sum is least with each coordinate at its low end if its weight is positive, else at its high end.
    low = boxes.low
    high = boxes.high
    rising = np.maximum(terms, 0)
    falling = np.maximum(-terms, 0)
    least = _times(low, rising) - _times(high, falling)

    # A term on the magnitude of some points is least with the fewest that they can have.
    on_magnitudes = space.magnitude_terms[columns]  # [box, column, limit]
    fewest = np.maximum(np.maximum(boxes.least_points, -boxes.most_points), boxes.must_use)
    from_magnitudes = _times(fewest, on_magnitudes)

    # The slack is raised to cover rounding: a UNIT of the magnitudes for each term, six more for the other
    # steps, and a little for underflow.
    magnitude = _times(abs(low), rising) + _times(abs(high), falling) + abs(space.limits)
    n_terms = np.count_nonzero(terms, axis=1) + np.count_nonzero(on_magnitudes, axis=1)
    rounding = (n_terms + 6) * UNIT * (magnitude + from_magnitudes) + 1e-300
    slack = space.limits - least - from_magnitudes + rounding

    # A coordinate can leave its best end only by as many whole steps as the slack pays for.
    boxes = replace(
        boxes,
        low=np.fmax(low, high - _steps(slack, falling)),
        high=np.fmin(high, low + _steps(slack, rising)),
    )
    if on_magnitudes.any():
        most = fewest + _steps(slack, on_magnitudes)
        np.fmax(boxes.least_points, -most, out=boxes.least_points)
        np.fmin(boxes.most_points, most, out=boxes.most_points)
    return boxes, (slack >= 0).all(axis=1)


def _steps(slack: Array, weights: Array) -> Array:
    """[box, coordinate]: the whole steps that every limit's slack pays for; NaN where none has a weight."""
    steps = np.full((len(slack), weights.shape[1]), np.nan)
    for i in np.flatnonzero(weights.any(axis=(0, 1))):
        np.fmin(steps, slack[:, i, None] / np.where(weights[..., i] > 0, weights[..., i], np.nan), out=steps)
    return np.floor(steps)


def _settle_choices(boxes: Boxes) -> Array:
    """Narrow these boxes in place by their choices, and empty those that are met. The mask is as above."""
    choices = boxes.choices
    unmet = choices.any(axis=2) & ~(choices & (boxes.must_use > 0)[:, None]).any(axis=2)
    choices &= unmet[..., None] & (boxes.may_use > 0)[:, None]
    n_left = choices.sum(axis=2)  # [box, choice]

    # The only feature that is left of a choice must be used.
    boxes.must_use[(choices & (n_left == 1)[..., None]).any(axis=1)] = 1
    choices[n_left == 1] = False
    return ~(unmet & (n_left == 0)).any(axis=1)


def _link_size(space: Space, boxes: Boxes, member: Array) -> None:
    """Narrow these boxes in place, by the definition of the size. Their choices must be settled.

    The features that must be used, the choices, and the required groups that touch none of those are disjoint
    sets, of each of which a model uses some. If that fills the size, it uses no other feature.
    """
    in_a_set = (boxes.must_use > 0) | boxes.choices.any(axis=1)
    n_sets = boxes.must_use.sum(axis=1) - 1 + boxes.choices.any(axis=2).sum(axis=1)
    if space.groups_are_disjoint and boxes.must_use_group.any():
        untouched = (boxes.must_use_group > 0) & (_times(in_a_set, member) == 0)
        in_a_set |= _times(untouched, member.mT) > 0
        n_sets += untouched.sum(axis=1)
    boxes.may_use[(n_sets == boxes.most_size)[:, None] & ~in_a_set] = 0
    np.maximum(boxes.least_size, n_sets, out=boxes.least_size)

    # If the least size takes every feature that may be used, all of them must be.
    n_usable = boxes.may_use.sum(axis=1) - 1
    np.minimum(boxes.most_size, n_usable, out=boxes.most_size)
    all_needed = boxes.least_size == n_usable
    boxes.must_use[all_needed] = np.maximum(boxes.must_use, boxes.may_use)[all_needed]


def _link(boxes: Boxes, member: Array) -> None:
    """Narrow these boxes in place, by the definitions of the coordinates. The intercept is left alone."""
    low = boxes.least_points[:, 1:].copy()  # copies are contiguous, and so quicker to work on
    high = boxes.most_points[:, 1:].copy()
    member = member[:, 1:]

    # A feature is used exactly if its points are not 0.
    must = (boxes.must_use[:, 1:] > 0) | (low > 0) | (high < 0)
    may = (boxes.may_use[:, 1:] > 0) & ((low != 0) | (high != 0))

    # A group is used exactly if one of its features is.
    if member.size:
        may &= _times(boxes.may_use_group < 1, member.mT) == 0
    np.maximum(boxes.must_use_group, _times(must, member) > 0, out=boxes.must_use_group)
    np.minimum(boxes.may_use_group, _times(may, member) > 0, out=boxes.may_use_group)
    np.maximum(boxes.must_use[:, 1:], must, out=boxes.must_use[:, 1:])
    np.minimum(boxes.may_use[:, 1:], may, out=boxes.may_use[:, 1:])

    # So a used feature's range cannot end at 0, and an unused one's holds nothing else.
    low += must & (low == 0)
    high -= must & (high == 0)
    boxes.least_points[:, 1:] = low * (may | (low > 0))
    boxes.most_points[:, 1:] = high * (may | (high < 0))


def _times(vectors: Array, matrices: Array) -> Array:
    """Each box's vector times its own matrix, or times the only one."""
    if len(matrices) == 1:
        return vectors @ matrices[0]
    return (vectors[:, None] @ matrices)[:, 0]


def merge(space: Space, boxes: Boxes) -> Boxes:
    """Merge: cells that are equal on the columns that may be used get one score, so their weights add up.

    Their offsets must be equal too. The other columns have no points in any of the boxes, and are left out.
    """
    kept = np.flatnonzero(boxes.may_use.any(axis=0))
    places = coordinates(kept[None], boxes.n_columns, space.n_groups)[0]
    cells = boxes.cells.take(kept, axis=1)
    binary = space.binary[boxes.columns[:, kept]].all()
    if space.largest_offset:
        order, starts = equal_rows(np.column_stack([cells, boxes.offsets]))
    else:
        order, starts = equal_rows(cells == 1 if binary else cells)
    return Boxes(
        columns=boxes.columns[:, kept],
        low=boxes.low[:, places],
        high=boxes.high[:, places],
        bound=boxes.bound.copy(),
        floor=boxes.floor.copy(),
        cells=cells.take(order[starts], axis=0),
        offsets=boxes.offsets[order[starts]],
        event_weights=np.add.reduceat(boxes.event_weights[:, order], starts, axis=1),
        other_weights=np.add.reduceat(boxes.other_weights[:, order], starts, axis=1),
        choices=boxes.choices[..., kept],
    )
