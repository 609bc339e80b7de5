"""A 0/1 matrix in one bit a value, for tables whose features would not fit in memory as bytes."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray


def pack_column(values: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """A column as `BitMatrix` stores it."""
    bits = np.packbits(values, bitorder="little")
    return np.concatenate([bits, np.zeros(-len(bits) % 8, np.uint8)])


class BitMatrix:
    """Read-only. `X[rows]` and `X[rows, columns]` give uint8 arrays, and `np.asarray(X)` the whole.

    `columns[j]` holds column j with row i at bit i % 8 of byte i // 8, and zeros up to a multiple of 64 rows.
    Two lists of indices select every pairing, as `np.ix_` would.
    """

    dtype, ndim = np.dtype(np.uint8), 2

    def __init__(self, columns: list[NDArray[np.uint8]], n_rows: int) -> None:
        self.columns, self.shape = columns, (n_rows, len(columns))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> NDArray[np.uint8]:
        rows, columns = index if isinstance(index, tuple) else (index, slice(None))
        chosen = np.arange(self.shape[1])[columns]
        span = range(len(self))[rows] if isinstance(rows, slice) else None
        if span is not None and span.step == 1:
            first, size = span.start // 8, (len(span) + 7) // 8 + 1
            parts = [self.columns[j][first : first + size] for j in chosen.flat]
            bits = np.unpackbits(np.array(parts, np.uint8, ndmin=2), axis=1, bitorder="little")
            values = bits[: chosen.size, span.start % 8 :][:, : len(span)]
            return values.reshape(*chosen.shape, len(span)).T
        at = np.arange(len(self))[rows] if span is None else np.arange(span.start, span.stop, span.step)
        byte, shift = at // 8, (at % 8).astype(np.uint8)
        values = np.array([self.columns[j][byte] >> shift & 1 for j in chosen.flat], np.uint8)
        return values.reshape(chosen.shape + at.shape).T

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return self[:].astype(dtype or self.dtype, copy=False)

    def astype(self, dtype: Any) -> NDArray[Any]:
        """The whole matrix as an array."""
        return np.asarray(self, dtype)

    def min(self) -> int:
        """The least value."""
        return int(all(np.bitwise_count(column).sum() == len(self) for column in self.columns))

    def max(self) -> int:
        """The greatest value."""
        return int(any(column.any() for column in self.columns))
