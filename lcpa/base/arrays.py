"""Turn the caller's features and weights into checked arrays, copying and widening as little as possible.

SciPy is never imported here: a sparse matrix can exist only if it is loaded.
"""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lcpa.base.bits import BitMatrix
from lcpa.base.columns import Cells, as_frame, as_series, series_values
from lcpa.base.limits import MAX_FEATURES, MAX_OFFSET, MAX_VALUE, MAX_WEIGHT, MIN_TOTAL_WEIGHT

Matrix: TypeAlias = Any  # a 2-D ndarray, a BitMatrix, or a canonical scipy.sparse.csc_array

_BLOCK_ROWS = 1 << 16
_ENCODE = "; encode the column as numbers, or binarize the table (binarize=True in the estimator)"


class NotNumeric(ValueError):
    """A column holds text or blanks, which only binarising can use."""


def is_sparse(X: Any) -> bool:
    """Whether `X` is a SciPy sparse matrix or array."""
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(X))


def default_names(n_features: int) -> tuple[str, ...]:
    """The names of columns that have none: x0, x1, ..."""
    return tuple(f"x{j}" for j in range(n_features))


def as_matrix(X: Any, feature_names: Sequence[str] | None = None) -> tuple[Matrix, tuple[str, ...]]:
    """Return `X` as a matrix of finite numbers within the limits, and the names of its columns."""
    if (frame := as_frame(X)) is not None:
        feature_names = frame.columns if feature_names is None else feature_names
    elif not is_sparse(X) and not isinstance(X, BitMatrix):
        X = _as_array(X, "X")
    _check_shape(X.shape)
    names = _checked_names(feature_names, X.shape[1])
    if isinstance(X, BitMatrix):
        return X, names
    if is_sparse(X):
        matrix = _from_sparse(X)
    elif frame is not None:
        matrix = _from_frame(frame, names)
    elif X.dtype.kind in "biuf":
        matrix = _native(X)
    else:
        matrix = _from_columns(list(X.T), names)
    _check_values(matrix, names)
    return matrix, names


def as_vector(values: Any, name: str, n_rows: int) -> NDArray[Any]:
    """Return `values` as a 1-D array with one entry per row of X."""
    if is_sparse(values):
        raise ValueError(f"{name} must be dense, not a sparse matrix")
    if isinstance(values, Cells):
        values = values.as_array()
    series = None if isinstance(getattr(values, "dtype", None), np.dtype) else as_series(values)
    vector = _as_array(values, name) if series is None else series_values(series)
    if vector.ndim == 2 and vector.shape[1] == 1:
        vector = vector[:, 0]
    if vector.ndim != 1:
        raise ValueError(f"{name} must have one value per row, but its shape is {vector.shape}")
    if len(vector) != n_rows:
        raise ValueError(f"{name} has length {len(vector):,}, but X has {n_rows:,} rows")
    return vector


def as_numbers(values: Any, name: str, n_rows: int) -> NDArray[np.float64]:
    """Return one number a row, as contiguous float64."""
    return np.ascontiguousarray(_numeric(as_vector(values, name, n_rows), name), dtype=np.float64)


def as_weights(sample_weight: Any, n_rows: int) -> NDArray[np.float64] | None:
    """Return the weights as contiguous float64, or None if there are none."""
    if sample_weight is None:
        return None
    weights = as_numbers(sample_weight, "sample_weight", n_rows)
    if not (weights.min() >= 0 and weights.max() <= MAX_WEIGHT):
        row = int(np.argmin((weights >= 0) & (weights <= MAX_WEIGHT)))
        fault = (
            f"a negative value, {weights[row]:g}," if weights[row] < 0 else _fault(weights[row], MAX_WEIGHT)
        )
        raise ValueError(f"sample_weight has {fault} at row index {row}")
    if not weights.any():
        raise ValueError("sample_weight is all zero: at least one row of each class needs a non-zero weight")
    if weights.sum() < MIN_TOTAL_WEIGHT:
        raise ValueError(f"sample_weight sums to less than the limit of {MIN_TOTAL_WEIGHT:g}; rescale it")
    return weights


def as_risks(risks: Any, n_rows: int, weights: NDArray[np.float64] | None) -> NDArray[np.float64] | None:
    """Return the risks as contiguous float64, or None if there are none."""
    if risks is None:
        return None
    values = as_numbers(risks, "risks", n_rows)
    if not (values.min() >= 0 and values.max() <= 1):
        row = int(np.argmin((values >= 0) & (values <= 1)))
        if np.isnan(values[row]):
            raise ValueError(f"risks has a blank at row index {row}; every row needs a risk")
        advice = "; if they are percentages, divide them by 100" if 1 < values[row] <= 100 else ""
        raise ValueError(f"risks has {values[row]:g} at row index {row}, which is not from 0 to 1{advice}")
    for end, share in ((0, values), (1, 1 - values)):
        if not (share if weights is None else share * weights).any():
            raise ValueError(f"risks is {end} on every row that has weight, so no card can be fitted to it")
    return values


def as_offset(offset: Any, n_rows: int) -> NDArray[np.float64] | None:
    """Return each row's log-odds as contiguous float64, or None. A single number stands for every row."""
    if offset is None:
        return None
    if isinstance(offset, str):
        raise ValueError(f"offset must be each row's log-odds, such as table[{offset!r}], not a name")
    values = as_numbers(np.full(n_rows, offset) if np.ndim(offset) == 0 else offset, "offset", n_rows)
    for row in np.flatnonzero(~(np.abs(values) <= MAX_OFFSET))[:1]:
        raise ValueError(
            f"offset has {_fault(values[row], MAX_OFFSET)} at row index {row}; it is each row's log-odds"
        )
    return values


def score_blocks(X: Matrix, coef: NDArray[Any]) -> Iterator[tuple[slice, NDArray[np.float64]]]:
    """Yield (rows, X[rows] @ coef) block by block, reading only the columns with a non-zero coefficient."""
    used = np.flatnonzero(coef)
    points = coef[used].astype(np.float64)
    columns = X[:, used].tocsr() if is_sparse(X) else None
    for start in range(0, X.shape[0], _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        if columns is not None:
            yield rows, columns[rows] @ points
            continue
        scores = np.zeros(min(_BLOCK_ROWS, X.shape[0] - start))
        for j, point in zip(used, points, strict=True):
            scores += np.multiply(X[rows, j], point, dtype=np.float64)
        yield rows, scores


def column_means(X: Matrix, columns: Iterable[int], weights: NDArray[np.float64] | None) -> dict[int, float]:
    """The weighted mean of each of these columns, which are read block by block."""
    chosen = sorted(columns)
    if not chosen:
        return {}
    if is_sparse(X):
        part = X[:, chosen].astype(np.float64)
        sums = part.sum(axis=0) if weights is None else weights @ part
    else:
        sums = np.zeros(len(chosen))
        step = max(16 * _BLOCK_ROWS // len(chosen), 1024)
        for start in range(0, X.shape[0], step):
            rows = slice(start, start + step)
            block = X[rows, chosen]
            sums += block.sum(axis=0, dtype=np.float64) if weights is None else weights[rows] @ block
    total = X.shape[0] if weights is None else weights.sum()
    return dict(zip(chosen, (sums / total).tolist(), strict=True))


def _as_array(values: Any, name: str) -> NDArray[Any]:
    if "numpy.ma" in sys.modules and np.ma.is_masked(values):
        raise ValueError(f"{name} has masked (missing) values")
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"the rows of {name} differ in length") from None
    if array.dtype.kind in "US" and isinstance(values, list | tuple):
        return np.array(values, dtype=object)  # NumPy would turn a NaN or a number among words into a word
    return array


def _check_shape(shape: tuple[int, ...]) -> None:
    if shape and shape[0] == 0:
        raise ValueError("X has no rows")
    if len(shape) != 2:
        raise ValueError(f"X must be 2-D, with rows and columns, but its shape is {shape}")
    if shape[1] == 0:
        raise ValueError("X has no features")
    if shape[1] > MAX_FEATURES:
        raise ValueError(f"X has {shape[1]:,} features; the limit is {MAX_FEATURES:,}")


def _checked_names(given: Sequence[str] | None, n_features: int) -> tuple[str, ...]:
    if given is None:
        return default_names(n_features)
    if isinstance(given, str | set | frozenset) or not hasattr(given, "__iter__"):
        raise ValueError(f"feature_names must be a list with one name per column, not {given!r}")
    names = tuple(str(name) for name in given)
    if len(names) != n_features:
        raise ValueError(f"feature_names has {len(names):,} names, but X has {n_features:,} columns")
    if len(set(names)) < n_features:
        name, count = Counter(names).most_common(1)[0]
        raise ValueError(f"duplicate feature name: {name!r} names {count} columns")
    return names


def _native(array: NDArray[Any]) -> NDArray[Any]:
    """`array` in a type that C has: the machine's byte order, and floats of 32 or 64 bits."""
    if array.dtype.kind == "f":
        with np.errstate(over="ignore"):
            return array.astype(np.float32 if array.itemsize <= 4 else np.float64, copy=False)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _numeric(column: NDArray[Any], name: str, advice: str = "") -> NDArray[Any]:
    """A 1-D array as numbers. Text is refused even if it spells a number, since "1,500" has two readings."""
    if column.dtype.kind in "biuf":
        return _native(column)
    if column.dtype.kind not in "OUST":
        raise ValueError(f"{name} holds {column.dtype} values, not real numbers")
    for row, value in enumerate(column):
        if is_missing(value):
            raise NotNumeric(f"{name} has a missing value (NaN) at row index {row}{advice}")
        if not isinstance(value, Real | Decimal | np.bool_):
            raise NotNumeric(f"{name} has {str(value)!r} at row index {row}, which is not a number{advice}")
    try:
        return column.astype(np.float64)
    except OverflowError:
        raise ValueError(f"{name} has a value past the limit of {MAX_VALUE:g}") from None


def is_missing(value: Any) -> bool:
    """Whether a single value is None, NaN, NaT or pandas' NA."""
    if value is None or type(value).__name__ == "NAType":
        return True
    unequal = value != value
    return unequal is True or unequal is np.True_


def _from_columns(columns: list[NDArray[Any]], names: tuple[str, ...]) -> NDArray[Any]:
    columns = [_numeric(c, f"column {name!r} of X", _ENCODE) for c, name in zip(columns, names, strict=True)]
    matrix = np.empty((len(columns[0]), len(columns)), np.result_type(*{c.dtype for c in columns}), order="F")
    for j, column in enumerate(columns):
        matrix[:, j] = column
    return matrix


def _from_frame(frame: Any, names: tuple[str, ...]) -> Matrix:
    if frame.implementation.is_pandas():  # which may hold one sparse or dense matrix already
        native = frame.to_native()
        kinds = set(native.dtypes)
        if all(getattr(kind, "fill_value", None) == 0 for kind in kinds):
            return _from_sparse(native.sparse.to_coo())
        if len(kinds) == 1 and all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in kinds):
            return _native(native.to_numpy())
    return _from_columns([series_values(series) for series in frame.iter_columns()], names)


def _from_sparse(X: Any) -> Matrix:
    """Canonical CSC: sorted, with no duplicate and no stored zero. The caller's matrix is not changed."""
    if X.dtype.kind not in "biuf":
        raise ValueError(f"X holds {X.dtype} values, not real numbers")
    matrix = sys.modules["scipy.sparse"].csc_array(X)
    if not matrix.has_canonical_format or np.count_nonzero(matrix.data) < len(matrix.data):
        matrix = matrix.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    matrix.data = _native(matrix.data)
    return matrix


def _within_limit(values: NDArray[Any]) -> bool:
    """Two passes and no temporary array. A NaN spreads to the minimum and fails the comparison."""
    if values.size == 0 or (values.dtype.kind != "f" and values.itemsize <= 4):
        return True
    return float(values.min()) >= -MAX_VALUE and float(values.max()) <= MAX_VALUE


def _check_values(X: Matrix, names: tuple[str, ...]) -> None:
    sparse = is_sparse(X)
    if _within_limit(X.data if sparse else X):
        return
    for j, name in enumerate(names):
        column = X.data[X.indptr[j] : X.indptr[j + 1]] if sparse else X[:, j]
        if not _within_limit(column):
            at = int(np.argmin(np.abs(column, dtype=np.float64) <= MAX_VALUE))
            row = X.indices[X.indptr[j] + at] if sparse else at
            fault = f"column {name!r} of X has {_fault(column[at], MAX_VALUE)} at row index {row}"
            raise NotNumeric(fault + _ENCODE) if np.isnan(column[at]) else ValueError(fault)


def _fault(value: float, limit: float) -> str:
    if np.isnan(value):
        return "a missing value (NaN)"
    if np.isinf(value):
        return f"an infinite value ({value})"
    return f"{value:g}, past the limit of {limit:g} in magnitude,"
