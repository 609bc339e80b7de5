"""Lattice planes for a user's loss that is a sum over the rows, on whole columns.

Every model then gives each row a whole total, and rows with the same features, a *cell*, the same total. A
cell's loss F is convex, so its slopes at a few scores bound each step F(k + 1) - F(k) from both sides. Take
any total k, and any slope q from the step into k to the step out of it. Then F(t) >= F(k) + q (t - k) at
every whole t. Summed over the cells this is a plane, whose height is one call of the loss.

That the loss is such a sum is tested, and not proved: on random cards, at each total of the table, and
at each plane.
"""

import math
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lcpa.core.centring import column
from lcpa.core.problem import Problem
from lcpa.core.user_loss import Floats, LossError
from lcpa.engine.own_loss.row_test import SAME_SLOPE, RowTest
from lcpa.engine.own_loss.tangents import CONTRADICTION, Plane, Tangents, refuse_depth
from lcpa_ext.records import Stopped, Timer

# The most slopes taken between two totals. The bounds on a step are apart by the slope's rise over this.
# With 16, compas needs three times the nodes.
_SAMPLES = 40
# Limits on the totals that are tabulated, and on the numbers in the table or in the cells' features.
_FEWEST_TOTALS, _MOST_TOTALS, _MOST_NUMBERS = 24, 1024, 30_000_000

# What the table holds for a total and a cell:
INTO, OUT_OF = 0, 1  # at least the step into the total, and at most the step out of it
BEFORE, AT, AFTER = 2, 3, 4  # the slopes at the total before, at this one and at the next
DOUBT, LOSS = 5, 6  # for steering only: how far apart the bounds on a step are, and about the cell's loss
_ENTRIES = 7


class Lattice:
    """`columns` has a row for each feature and then the intercept, with its value in each cell.

    Building it and extending its table may raise `Stopped`.
    """

    def __init__(
        self,
        tangents: Tangents,
        row_test: RowTest,
        cell_of_row: NDArray[np.intp],
        columns: Floats,
        timer: Timer,
    ) -> None:
        self._tangents, self._row_test, self._timer = tangents, row_test, timer
        self._cell_of_row, self.columns = cell_of_row, columns
        self._offset = np.zeros(len(cell_of_row)) if tangents.offset is None else tangents.offset
        self._cells = np.arange(columns.shape[1])
        capacity = min(_MOST_TOTALS, _MOST_NUMBERS // (_ENTRIES * len(self._cells)))
        self._table = np.empty((capacity * len(self._cells), _ENTRIES))
        centre = round(float(tangents.lowest.point @ columns.mean(axis=1)))
        self._origin = centre - capacity // 2  # the total of the table's first row
        self._ends = self._origin, self._origin + capacity - 1  # of the totals that it may reach
        self._first, self._last = centre, centre - 1  # of those that it holds
        self._slopes: dict[int, tuple[float, Floats]] = {}
        self._steps: dict[int, tuple[Floats, Floats]] = {}
        self._usual_rise = 0.0

    @classmethod
    def of(cls, problem: Problem, tangents: Tangents, whole_columns: bool, timer: Timer) -> Self | None:
        """None unless every total is whole, the loss acts as a sum over rows, and the tables are small."""
        if problem.has_continuous or not whole_columns:
            return None
        if not (row_test := RowTest(tangents)).passes_on_random_cards():
            return None
        keys = tangents.totals(np.random.default_rng(0).random(problem.n_features + 1))
        _, members, cell_of_row = np.unique(keys, return_index=True, return_inverse=True)
        if len(members) * max(problem.n_features, _ENTRIES * _FEWEST_TOTALS) > _MOST_NUMBERS:
            return None
        columns = np.ones((problem.n_features + 1, len(members)))
        for j in range(problem.n_features):
            values = column(problem.X, j)
            columns[j] = values[members]
            if timer.stopped():
                raise Stopped
            if (columns[j][cell_of_row] != values).any():  # rows that differ had the same key
                return None
        return cls(tangents, row_test, cell_of_row, columns, timer)

    def entries(self, totals: Floats) -> Floats | None:
        """The table's entries for each cell at its whole total. None if one is out of the table's reach."""
        least, most = int(np.minimum.reduce(totals)), int(np.maximum.reduce(totals))
        if least < self._ends[0] or most > self._ends[1]:
            return None
        while most > self._last:
            if not self._tabulate(self._last + 1, -1):
                self._ends = self._ends[0], self._last
                return None
            self._last += 1
        while least < self._first:
            if not self._tabulate(self._first - 1, 1):
                self._ends = self._first, self._ends[1]
                return None
            self._first -= 1
        places = (totals - self._origin).astype(np.intp) * len(self._cells) + self._cells
        return self._table.take(places, axis=0).T

    def plane(self, totals: Floats, entries: Floats, slopes: Floats) -> Plane | None:
        """With about these slopes, through the loss at these totals. None if that overflows."""
        tangents = self._tangents
        value, gradient = tangents.of_scores(tangents.scale * totals[self._cell_of_row] + self._offset)
        if not value < 1e200:
            return None
        steepness = float(np.abs(gradient).sum())
        if np.abs(self._by_cell(gradient) - entries[AT]).max() > SAME_SLOPE * tangents.scale * steepness:
            raise LossError(
                "the loss acted as a sum over the rows when it was tested, and now does not, so its lattice "
                "planes may not hold. Use cuts='loss'"
            )
        slopes, excess = allowed_slopes(entries, slopes)
        # The slopes' rounding counts over the way from 0 to these totals, and then over a model's own terms.
        steepest = tangents.scale * steepness + float(np.abs(entries[BEFORE : AFTER + 1]).sum())
        furthest = 1 + float(np.abs(totals).max()) + tangents.largest_offset / tangents.scale
        error, rounding = tangents.rounding * steepest, tangents.rounding * (abs(value) + steepest * furthest)
        return Plane(value - float(slopes @ totals) - excess - 2 * rounding, self.columns @ slopes, 2 * error)

    def _by_cell(self, gradient: Floats) -> Floats:
        """Each cell's slope, for one point."""
        return np.multiply(np.bincount(self._cell_of_row, gradient), self._tangents.scale, dtype=np.float64)

    def _slopes_at(self, total: float) -> Floats:
        """With every row at this total."""
        if self._timer.stopped():
            raise Stopped
        return self._by_cell(self._tangents.of_scores(self._offset + self._tangents.scale * total)[1])

    def _at_whole(self, total: int) -> tuple[float, Floats]:
        """The loss and the cells' slopes with every row at this total. The loss is given as infinite if it
        overflows there, or does not act by row, so that the table ends before it."""
        if total not in self._slopes:
            value, gradient = self._row_test.answer_if_by_row(self._offset + self._tangents.scale * total)
            self._slopes[total] = (value, self._by_cell(gradient)) if value < 1e100 else (math.inf, gradient)
        return self._slopes[total]

    def _step_from(self, total: int) -> tuple[Floats, Floats]:
        """At most and at least each cell's step to the next total. The step is the mean of a rising slope, so
        it lies between the means of the slopes at the starts and at the ends of equal parts."""
        if total not in self._steps:
            (start, first), (end, last) = self._at_whole(total), self._at_whole(total + 1)
            rise = float((last - first).sum())
            self._usual_rise = self._usual_rise or rise
            share = min(rise / self._usual_rise, 1.0) if rise > 0 and self._usual_rise > 0 else 0.0
            parts = max(math.ceil(_SAMPLES * math.sqrt(share)), 1)
            slopes = np.array([first, *(self._slopes_at(total + i / parts) for i in range(1, parts)), last])
            least, most = slopes[:-1].mean(axis=0), slopes[1:].mean(axis=0)
            allowed = CONTRADICTION * (1 + abs(start) + abs(end) + float(np.abs(slopes).max(axis=0).sum()))
            falls = float(np.maximum(-np.diff(slopes, axis=0), 0).sum()) / parts
            refuse_depth(max(falls, least.sum() - (end - start), end - start - most.sum()) - allowed)
            self._steps[total] = least, most
        return self._steps[total]

    def _tabulate(self, total: int, towards_known: int) -> bool:
        """Return False if the table cannot reach the totals next to this one."""
        values, slopes = zip(*map(self._at_whole, (total - 1, total, total + 1)), strict=True)
        if math.inf in values:
            return False
        (least_into, into), (out_of, most_out_of) = self._step_from(total - 1), self._step_from(total)
        if self._last < self._first:
            loss = np.full(len(into), values[1] / len(into))
        else:
            step = (least_into + into) / 2 if towards_known < 0 else -(out_of + most_out_of) / 2
            loss = self._table[self._span(total + towards_known), LOSS] + step
            loss += (values[1] - loss.sum()) / len(loss)
        doubt = (into - least_into + most_out_of - out_of) / 2
        self._table[self._span(total)].T[:] = into, out_of, *slopes, doubt, loss
        return True

    def _span(self, total: int) -> slice:
        start = (total - self._origin) * len(self._cells)
        return slice(start, start + len(self._cells))


def allowed_slopes(entries: Floats, slopes: Floats) -> tuple[Floats, float]:
    """The nearest slopes that a plane can have, and what to take off its height for them.

    A slope may lie beyond its bound on a step, up to the slope at the next total. The line is then too high
    by at most that excess at the next total, and by no more further out.
    """
    slopes = np.minimum(np.maximum(slopes, entries[BEFORE]), entries[AFTER])
    excess = np.maximum(np.maximum(slopes - entries[OUT_OF], entries[INTO] - slopes), 0)
    return slopes, float(np.add.reduce(excess))
