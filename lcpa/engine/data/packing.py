"""Pack a matrix for the kernels: a bit for two values, one or two bytes for short decimals, else a double."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcpa.base.arrays import Matrix, is_sparse
from lcpa.base.bits import BitMatrix
from lcpa_ext import kernels
from lcpa_ext.records import Kind, Packed

_CHUNK = 1 << 16  # values widened to doubles at a time
_SHORT_ROWS = 1024  # fewer rows of doubles stay in the cache anyway
_BATCH = 1 << 23  # values of real columns that are held as doubles before they are shrunk
_DENSE_BYTES = 1 << 26  # a sparse matrix is stored densely only while that stays this small, or is smaller


def pack(X: Matrix, check: Callable[[], None]) -> list[Packed]:
    """The columns of `X`. `check` is called often, and may raise to stop the work."""
    if isinstance(X, BitMatrix):
        return [_from_bits(bits, len(X)) for bits in X.columns]
    return _pack_sparse(X, check) if is_sparse(X) else _pack_dense(X, check)


def weight_units(events: NDArray[np.bool_], weights: NDArray[np.float64] | None) -> tuple[float, float]:
    """A weight that all non-events are a small multiple of, and one for the events; else zeros."""
    if weights is None:
        return 1.0, 1.0
    units = []
    for part in (weights[~events], weights[events]):
        for unit in (float(part.min(where=part > 0, initial=np.inf)), 1.0):
            counts = part / unit
            if counts.sum() < min(1024 * len(part), 2**29) and np.allclose(counts, np.rint(counts), 4e-15, 0):
                units.append(unit)
                break
    return (units[0], units[1]) if len(units) == 2 else (0.0, 0.0)


def _padded(rows: int) -> int:
    return -(-rows // 64) * 64


def _chunks(X: NDArray[Any], check: Callable[[], None], width: int) -> Iterator[tuple[int, NDArray[Any]]]:
    step = _padded(max(_CHUNK // width, 1))
    for start in range(0, len(X), step):
        check()
        yield start, X[start : start + step]


def _pack_dense(X: NDArray[Any], check: Callable[[], None]) -> list[Packed]:
    rows, width = X.shape
    summary = np.zeros((4, max(width, 8)))
    summary[0, :width], summary[1], summary[2] = X[0], np.inf, -np.inf
    bits = np.zeros((summary.shape[1], _padded(rows) // 32), np.uint32)
    for start, chunk in _chunks(X, check, width):
        if width < 8:
            chunk = np.hstack([chunk, np.zeros((len(chunk), 8 - width))])
        kernels.scan_rows(np.ascontiguousarray(chunk, dtype=np.float64), summary, bits, start)
    columns, many_valued = [], []
    for j, (first, least, most, fraction) in enumerate(summary.T[:width].tolist()):
        if least < most:
            many_valued.append(j)
            columns.append(_many_valued(min(first, least), max(first, most), fraction == 0))
        else:
            columns.append(_two_valued(first, least if least == most else first, bits[j]))
    for kind, dtype in ((Kind.BYTES, np.uint8), (Kind.REALS, np.float64)):
        shrink = _without_gaps if kind == Kind.BYTES else _as_decimals
        every = [j for j in many_valued if columns[j].kind == kind]
        batch = max(_BATCH // rows, 1) if kind == Kind.REALS else width
        for which in (every[first : first + batch] for first in range(0, len(every), batch)):
            data = np.zeros((len(which), _padded(rows)), dtype)
            bottom = np.array([[columns[j].bottom] for j in which])
            for start, chunk in _chunks(X, check, len(which)):
                data[:, start : start + len(chunk)] = chunk.T[which] - bottom
            for j, values in zip(which, data, strict=True):
                columns[j] = shrink(columns[j]._replace(data=values))
    return columns


def _from_bits(bits: NDArray[np.uint8], rows: int) -> Packed:
    ones = int(np.bitwise_count(bits.view(np.uint64)).sum())
    return _two_valued(float(ones == rows), float(ones > 0), bits)


def _two_valued(bottom: float, top: float, bits: NDArray[Any]) -> Packed:
    whole = bottom.is_integer() and top.is_integer()
    kind, levels = (Kind.CONSTANT, 1) if bottom == top else (Kind.BITS, 2)
    least, most = (bottom, top) if bottom <= top else (top, bottom)
    return Packed(kind, bits, None, levels, bottom, top, top - bottom, least, most, whole)


def _many_valued(least: float, most: float, whole: bool) -> Packed:
    if whole and most - least < 256:
        return Packed(Kind.BYTES, None, None, int(most - least) + 1, least, most, 1, least, most, True)
    return Packed(Kind.REALS, None, None, 0, 0, 0, 0, least, most, whole)


def _without_gaps(column: Packed) -> Packed:
    """Values such as 0, 10 and 20 are three levels, not 21."""
    if column.levels <= 4 or column.data is None or np.gcd.reduce(column.data[:64]) == 1:
        return column
    step = int(np.gcd.reduce(column.data))
    return column._replace(data=column.data // step, step=step, levels=(column.levels - 1) // step + 1)


def _finest(values: NDArray[np.float64]) -> float:
    magnitudes = np.abs(values)
    return float(magnitudes.min(where=magnitudes > 0, initial=np.inf))


def _as_decimals(column: Packed) -> Packed:
    """Use 16-bit codes if they give each value to within its own rounding, which every bound allows for."""
    assert column.data is not None
    data, column = column.data, column._replace(finest=_finest(column.data))
    span, size = column.most - column.least, max(-column.least, column.most)
    if not (len(data) >= _SHORT_ROWS and 1e-3 < span <= 2 * size < 65000):
        return column
    per_unit = 10.0 ** math.floor(math.log10(65000 / (max(column.most, 0) - min(column.least, 0))))
    for values in (data[:64], data):
        scaled = values * per_unit
        codes = np.rint(scaled)
        if np.abs(scaled - codes).max() > 2.3e-16 * size * per_unit:
            return column
    lowest = min(round(column.least * per_unit), 0)
    data = (codes - lowest).astype(np.uint16)
    return column._replace(kind=Kind.SHORTS, data=data, bottom=lowest / per_unit, step=1 / per_unit)


def _pack_sparse(X: Matrix, check: Callable[[], None]) -> list[Packed]:
    rows, width = X.shape
    columns = []
    for j in range(width):
        check()
        span = slice(X.indptr[j], X.indptr[j + 1])
        places, values = X.indices[span].astype(np.intc), X.data[span].astype(np.float64)
        least, most = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
        one_value, whole = least == most, bool((values == np.rint(values)).all())
        if one_value and len(values) in (0, rows):
            columns.append(_two_valued(least, least, values[:0]))
            continue
        if len(values) < rows:
            least, most = min(least, 0.0), max(most, 0.0)
        column = _many_valued(least, most, whole)
        dense_bytes = rows / 8 if one_value else rows if column.kind == Kind.BYTES else np.inf
        if dense_bytes > max(12 * len(values), _DENSE_BYTES / width):
            column = Packed(Kind.SPARSE, values, places, 0, 0, 0, 0, least, most, whole, _finest(values))
        elif one_value:
            marks = np.zeros(_padded(rows), np.bool_)
            marks[places] = True
            column = _two_valued(0.0, least + most, np.packbits(marks, bitorder="little"))
        else:
            codes = np.zeros(_padded(rows), np.uint8)
            codes[:rows], codes[places] = max(-least, 0), values - least
            column = _without_gaps(column._replace(data=codes))
        columns.append(column)
    return columns
