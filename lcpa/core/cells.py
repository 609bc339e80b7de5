"""Merge a table's rows into the cells of one support after another, in NumPy."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcpa.base.arrays import Matrix
from lcpa.core.centring import column

MOST_MERGED = 200  # features of a table whose equal rows are worth merging first


class CodedRows:
    """Rows that each have a class and a weight. A column is coded by its levels when it is first needed."""

    def __init__(
        self,
        X: Matrix,
        classes: NDArray[np.intp],
        n_classes: int,
        weights: NDArray[np.float64] | None,
        offset: NDArray[np.float64] | None = None,
    ) -> None:
        """If there are more classes than rows, they go through the rows again, so a row can be in several."""
        self._X, self._classes, self._n_classes, self._weights = X, classes, n_classes, weights
        self._offset = offset
        self._last = [] if offset is None else [X.shape[1]]  # the offset is coded as one more column
        self._coded: dict[int, tuple[NDArray[np.float64], NDArray[Any]]] = {}
        if X.shape[1] <= MOST_MERGED:
            cell, _ = self._cell_of_rows([*range(X.shape[1]), *self._last])
            _, kept, merged = np.unique(cell * n_classes + classes, return_index=True, return_inverse=True)
            self._classes, self._weights = classes[kept], np.bincount(merged, weights).astype(np.float64)
            self._coded = {j: (levels, codes[kept]) for j, (levels, codes) in self._coded.items()}

    def cells(self, support: Sequence[int]) -> tuple[NDArray[np.float64], NDArray[Any]]:
        """(values by feature and cell, weights by cell and class) of the cells that have any weight.

        With an offset the cells are equal in that too, and it is the last row of the values.
        """
        support = [*support, *self._last]
        (cell, count), n_classes = self._cell_of_rows(support), self._n_classes
        weights = np.bincount(cell * n_classes + self._classes, self._weights, count * n_classes)
        weights = weights.reshape(count, n_classes)
        member = np.empty(count, np.intp)
        member[cell] = np.arange(len(cell))
        filled = weights.any(axis=1)
        member = member[filled]
        values = [levels[codes[member]] for levels, codes in map(self._codes, support)]
        return np.array(values).reshape(len(support), len(member)), weights[filled]

    def log_odds(self, values: NDArray[np.float64], points: Any, intercepts: Any, scales: Any) -> Any:
        """Of the cells with these values: for one model, or a row for each if the last two are columns."""
        if self._offset is None:
            return scales * (points @ values + intercepts)
        return scales * (points @ values[:-1] + intercepts) + values[-1]

    def _cell_of_rows(self, support: Sequence[int]) -> tuple[NDArray[np.intp], int]:
        """A number for each row's cell, and a limit on those numbers that is at most the number of rows."""
        cell, count = np.zeros(len(self._classes), np.intp), 1
        for place, j in enumerate(support, start=1):
            levels, codes = self._codes(j)
            cell *= len(levels)
            cell += codes
            count *= len(levels)
            if count > (len(cell) if place == len(support) else 2**62 // len(cell)):
                kept, cell = np.unique(cell, return_inverse=True)
                count = len(kept)
        return cell, count

    def _codes(self, j: int) -> tuple[NDArray[np.float64], NDArray[Any]]:
        if j not in self._coded:
            values = self._offset if self._offset is not None and j in self._last else column(self._X, j)
            levels = np.unique(values)
            codes = np.searchsorted(levels, values).astype(np.min_scalar_type(len(levels)))
            self._coded[j] = levels, np.resize(codes, len(self._classes))
        return self._coded[j]
