"""The Count rule, which replaces a box by one for each small set of its 0/1 features, and bounds those."""

from itertools import product
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from .bounds import cell_mean, height, rounding_share
from .boxes import Boxes, coordinates, equal_rows
from .space import Space

# The entropy h(q) is concave, and log 2 at a half. So it is at least this times the smaller of q and 1 - q.
_CHORD = 1.386
_ROWS = 1024  # at a time, which a cache holds


class Counted(NamedTuple):
    boxes: Boxes
    rest: float  # a bound on the loss of the models that are in none of those


def count(space: Space, box: Boxes, enough: float) -> Counted:
    """Count: cover one box by every way to keep as many optional 0/1 features as there is room for.

    A model with room for r more features uses a subset of some r of them, so it is in one of the new boxes.
    Those r meet each of its choices, since the subset does.
    A new box's columns divide the rows into cells, and no model beats the best log-odds for each cell on its
    own, which give the loss w h(e / w). Where the rule does not apply, as with an offset, the result is the
    box as it was.

    A box is not made if the chord under h already bounds its loss by `enough`.
    """
    (must_use,) = box.must_use
    (may_use,) = box.may_use
    required = np.flatnonzero(must_use)
    optional = np.flatnonzero(may_use > must_use)
    (room,) = box.room.astype(int).tolist()
    if (
        not 0 < room <= len(optional)
        or not space.binary[box.columns[0][optional]].all()
        or space.largest_offset
    ):
        return Counted(box, np.inf)
    optional = optional[np.argsort(space.magnitude[box.columns[0][optional]])]  # the rarest first is quickest
    values = (box.cells == 1).take([*optional, 0], axis=1)  # the last column is all ones

    # A new cell is a pattern of the kept features, within a run of cells that are equal on the required ones.
    kept = _subsets(len(optional), room)  # [new box, room]
    for choice in box.choices[0]:
        if choice.any() and not choice[required].any():
            kept = kept[choice[optional][kept].any(axis=1)]
    patterns = np.array(list(product((0, 1), repeat=room)))  # [pattern, room]
    required_values = box.cells[:, required]
    order, starts = equal_rows(required_values)
    runs = np.split(order, starts[1:])
    run_values = required_values[order[starts]]
    cells = np.hstack([np.tile(run_values, (len(patterns), 1)), patterns.repeat(len(runs), axis=0)])
    places = [_places_of_ones(kept, pattern, values.shape[1]) for pattern in patterns]
    events, others = _in_least_precision(np.vstack([box.event_weights[0], box.other_weights[0]]))
    event_weights = _weights_by_pattern(values, events, runs, places, room)  # [cell, new box]
    other_weights = _weights_by_pattern(values, others, runs, places, room)

    # The sum of weights is exact, and _CHORD is far enough under 2 log 2 to cover the rest.
    rare_weights = np.minimum(event_weights, other_weights)
    by_chord = _CHORD * rare_weights.sum(axis=0).astype(float) / space.total_weight
    is_left_out = by_chord >= enough
    rest = float(by_chord[is_left_out].min(initial=np.inf))
    made = np.flatnonzero(~is_left_out)
    event_weights = event_weights.T[made].astype(float)  # [new box, cell]
    other_weights = other_weights.T[made].astype(float)

    # A cell with only events, or none, is bounded by 0.
    losses = np.minimum(event_weights, other_weights, order="C")
    mixed = losses > 0
    weights = event_weights[mixed] + other_weights[mixed]
    losses[mixed] = weights * height(space, box, losses[mixed] / weights)
    bound = cell_mean(space, losses, np.ones(len(cells))) - rounding_share(space, len(cells))

    chosen = np.hstack([np.tile(required, (len(made), 1)), optional[kept[made]]])
    own = coordinates(chosen, box.n_columns, space.n_groups)
    boxes = Boxes(
        columns=box.columns[0][chosen],
        low=box.low[0][own],
        high=box.high[0][own],
        bound=np.fmax(box.bound, bound),
        floor=box.floor.repeat(len(made)),
        cells=cells,
        offsets=np.zeros(len(cells)),
        event_weights=event_weights,
        other_weights=other_weights,
        choices=np.zeros((len(made), 0, chosen.shape[1]), bool),
    )
    return Counted(boxes, rest)


def _in_least_precision(weights: Array) -> Array:
    """The weights total under 1. If they are multiples of 2^-24, as counts usually are, then every sum and
    difference of them is exact in single precision too, which is twice as fast."""
    multiples = weights * 2**24
    return weights.astype(np.float32) if (np.rint(multiples) == multiples).all() else weights


def _subsets(n: int, size: int) -> Array:
    """[subset, size]: every way to choose `size` of the numbers under n, each in rising order."""
    subsets = np.arange(n)[:, None]
    for _ in range(size - 1):
        shorter, added = np.nonzero(subsets[:, -1:] < np.arange(n))
        subsets = np.column_stack([subsets.take(shorter, axis=0), added])
    return subsets


def _places_of_ones(kept: Array, pattern: Array, n_columns: int) -> Array:
    """[new box]: where `_weights_of_ones`, flattened, has the kept features that are 1 in the pattern.

    The last column, which is all ones, stands in for the others.
    """
    columns = [kept[:, feature] for feature in np.flatnonzero(pattern)]
    columns += [np.full(len(kept), n_columns - 1)] * (len(pattern) - len(columns))
    places = np.zeros(len(kept), int)
    for column in columns:
        places = places * n_columns + column
    return places


def _weights_by_pattern(
    values: Array, weights: Array, runs: list[Array], places: list[Array], room: int
) -> Array:
    """[cell, new box]: the weight of the rows that have each pattern on the kept features, in each run."""
    # First, the weight of the rows with a 1 wherever the pattern has one.
    sums = np.empty((len(places), len(runs), len(places[0])), weights.dtype)
    for i, run in enumerate(runs):
        rows = run[weights[run] > 0]
        ones = _weights_of_ones(values.take(rows, axis=0), weights[rows], room)
        for pattern, own in enumerate(places):
            sums[pattern, i] = ones.take(own)

    # Then, feature by feature: the rows with a 0 are those with anything, less those with a 1. This is exact.
    for feature in range(room):
        halves = sums.reshape(2**feature, 2, -1)  # a view
        halves[:, 0] -= halves[:, 1]
    return sums.reshape(-1, len(places[0]))


def _weights_of_ones(values: Array, weights: Array, size: int) -> Array:
    """At each `size` columns in rising order, the weight of the rows that have a 1 in all of them."""
    if size == 1:
        return weights @ values
    sums = np.zeros((values.shape[1],) * size, weights.dtype)
    if size == 2:
        for start in range(0, len(values), _ROWS):
            numbers = values[start : start + _ROWS].astype(weights.dtype)
            sums += (numbers * weights[start : start + _ROWS, None]).T @ numbers
        return sums
    for first, has_it in enumerate(np.ascontiguousarray(values.T)):
        (rows,) = has_it.nonzero()
        if len(rows):
            later = (slice(first, None),) * (size - 1)
            own = values.take(rows, axis=0)[:, first:]
            sums[first][later] = _weights_of_ones(own, weights[rows], size - 1)
    return sums
