"""Sets of models, held in batches so that NumPy can work on many at once."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array


@dataclass(frozen=True, eq=False)
class Minorants:
    """A quadratic Q(x) = constant + slope . x + x' matrix x / 2 for each box. A box's parts share its own.

    Take any model of the box whose loss is under `limit`. There is an x with its points, at some scale of 0
    or more and some intercept, whose magnitudes add up to at most `terms`, and at which Q is below that loss.
    The constant includes a margin for the rounding in the rules that use it.
    """

    of_box: Array  # [box]: which minorant is its own
    constant: Array  # [minorant]
    slope: Array  # [minorant, k]
    matrix: Array  # [minorant, k, k]
    terms: Array  # [minorant]
    limit: Array  # [minorant]; -infinity where nothing was shown

    def take(self, which: Array) -> "Minorants":
        kept, of_box = np.unique(self.of_box[which], return_inverse=True)
        return Minorants(
            of_box,
            self.constant[kept],
            self.slope[kept],
            self.matrix[kept],
            self.terms[kept],
            self.limit[kept],
        )


@dataclass(frozen=True, eq=False)
class Boxes:
    """A box gives a range to each whole coordinate of a model. With k columns, the coordinates are:

        k          the points of each column
        k          1 if the column is used, else 0
        the next   for each group, 1 if a feature of it is used, else 0
        the last   the number of features used

    Column 0 is the intercept: all its values are 1, and it always counts as used. Column 1 + j is feature j.
    A feature that is not among a box's `columns` has no points there.

    A cell stands for rows of the table that are equal on the columns, and in their offsets.
    """

    columns: Array  # [box, k]
    low: Array  # [box, coordinate]
    high: Array  # [box, coordinate]
    bound: Array  # [box]: no feasible model in the box has a lower loss
    floor: Array  # [box]: nor a lower objective
    cells: Array  # [cell, k]
    offsets: Array  # [cell], in log-odds
    event_weights: Array  # [box, cell], or [1, cell] for all the boxes
    other_weights: Array  # the same, for non-events
    choices: Array  # [box, choice, k]: disjoint sets of columns. A model uses some of each that is not empty.
    minorants: Minorants | None = None

    def __len__(self) -> int:
        return len(self.columns)

    @property
    def n_columns(self) -> int:
        return self.columns.shape[1]

    @property
    def least_points(self) -> Array:
        return self.low[:, : self.n_columns]

    @property
    def most_points(self) -> Array:
        return self.high[:, : self.n_columns]

    @property
    def must_use(self) -> Array:
        return self.low[:, self.n_columns : 2 * self.n_columns]

    @property
    def may_use(self) -> Array:
        return self.high[:, self.n_columns : 2 * self.n_columns]

    @property
    def must_use_group(self) -> Array:
        return self.low[:, 2 * self.n_columns : -1]

    @property
    def may_use_group(self) -> Array:
        return self.high[:, 2 * self.n_columns : -1]

    @property
    def least_size(self) -> Array:
        return self.low[:, -1]

    @property
    def most_size(self) -> Array:
        return self.high[:, -1]

    @property
    def room(self) -> Array:
        """How many features each box can use beside those that it must. The intercept takes no room."""
        return self.most_size + 1 - self.must_use.sum(axis=1)

    def take(self, which: Array) -> "Boxes":
        """A copy of some of the boxes, chosen by an array of positions or a mask."""
        weighted: Any = slice(None) if len(self.event_weights) == 1 else which
        return Boxes(
            columns=self.columns[which],
            low=self.low[which],
            high=self.high[which],
            bound=self.bound[which],
            floor=self.floor[which],
            cells=self.cells,
            offsets=self.offsets,
            event_weights=self.event_weights[weighted],
            other_weights=self.other_weights[weighted],
            choices=self.choices[which],
            minorants=self.minorants and self.minorants.take(which),
        )


class Replaced(NamedTuple):
    """What a rule has put in the place of some boxes."""

    boxes: Boxes
    parent: Array  # [box]: which of the old boxes it came from
    stayed: Array  # [box]: whether it is that box, unchanged


def unchanged(boxes: Boxes) -> Replaced:
    return Replaced(boxes, np.arange(len(boxes)), np.ones(len(boxes), bool))


def times_own(vectors: Array, matrices: Array, own: Array) -> Array:
    """Each vector times its `own` matrix. That is quick where the vectors with one matrix adjoin."""
    products = np.empty((len(vectors), matrices.shape[2]))
    starts = np.flatnonzero(np.diff(own, prepend=-1)).tolist()
    for start, end in pairwise([*starts, len(vectors)]):
        np.matmul(vectors[start:end], matrices[own[start]], out=products[start:end])
    return products


def coordinates(chosen: Array, n_columns: int, n_groups: int) -> Array:
    """Where the coordinates of the `chosen` columns [box, k] lie, among those of `n_columns` columns."""
    k = chosen.shape[1]
    places = np.empty((len(chosen), 2 * k + n_groups + 1), int)
    places[:, :k] = chosen
    places[:, k : 2 * k] = n_columns + chosen
    places[:, 2 * k :] = 2 * n_columns + np.arange(n_groups + 1)
    return places


def equal_rows(rows: Array) -> tuple[Array, Array]:
    """An order of the rows, and where each run of equal ones starts in it.

    The sort key only brings equal rows together. Runs end wherever neighbours differ, whatever the key.
    """
    if rows.dtype == bool:  # eight to a byte
        rows = np.packbits(rows, axis=1)
    key = rows @ np.cos(np.arange(rows.shape[1]) ** 2)
    order = np.argsort(key)
    ordered = rows.take(order, axis=0)
    differs = (ordered[1:] != ordered[:-1]).any(axis=1)
    return order, np.flatnonzero(np.append(True, differs))
