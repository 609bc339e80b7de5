"""Columns that lie far from 0, such as Unix times, and how to move them there without rounding.

Taking c off a column and adding its points times c to the intercept changes no risk. It does change the
arithmetic: far from 0 a column is nearly a multiple of the intercept's, and sums of it lose its variation.
"""

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcpa.base.arrays import Matrix, is_sparse, score_blocks

_FAR = 4  # a column is far if its distance from 0 is over this many times its span
_LARGE_INTERCEPT = 1000  # below it, plain sums lose at most 1e-13 where they cancel it
_SAMPLE = 32  # rows that rule most columns out


def find_shifts(X: Matrix, whole: bool) -> NDArray[np.float64]:
    """The least value of each far column, rounded down if `whole`; 0 for the others.

    Every value is within a factor of 2 of its shift, so the subtraction is exact (Sterbenz's lemma).
    """
    if is_sparse(X):
        candidates = np.flatnonzero(np.diff(X.indptr) == X.shape[0])
    else:
        sample = X[:: max(len(X) // _SAMPLE, 1)]
        candidates = np.flatnonzero(
            _is_far(sample.min(axis=0).astype(float), sample.max(axis=0).astype(float))
        )
    shifts = np.zeros(X.shape[1])
    for j in candidates.tolist():
        values = column(X, j)
        least, most = float(values.min()), float(values.max())
        shift = math.floor(least) if whole else least
        if _is_far(shift, most) and not least == most == 1:  # a column of ones is not worth a copy of X
            shifts[j] = shift
    return shifts


def _is_far(least: NDArray[np.float64] | float, most: NDArray[np.float64] | float) -> NDArray[np.bool_]:
    return np.maximum(least, -most) > _FAR * (most - least)


def column(X: Matrix, j: int) -> NDArray[np.float64]:
    """One column, dense."""
    if not is_sparse(X):
        return X[:, j].astype(np.float64)
    values, stored = np.zeros(X.shape[0]), slice(X.indptr[j], X.indptr[j + 1])
    values[X.indices[stored]] = X.data[stored]
    return values


def subtract(X: Matrix, shifts: NDArray[np.float64]) -> Matrix:
    """A copy of `X`, of the same type, with the shifts taken off its columns."""
    if not is_sparse(X):
        return X - shifts.astype(X.dtype)
    X = X.copy()
    X.data -= np.repeat(shifts.astype(X.dtype), np.diff(X.indptr))
    X.eliminate_zeros()
    return X


def totals(X: Matrix, coef: NDArray[Any], intercept: float) -> Iterator[tuple[slice, NDArray[np.float64]]]:
    """Yield (rows, X[rows] @ coef + intercept). Where a large intercept cancels a wide column, the whole
    parts are summed first, which is exact, so that the fractions keep their digits."""
    if abs(intercept) < _LARGE_INTERCEPT or X.dtype.kind != "f":
        yield from ((rows, scores + intercept) for rows, scores in score_blocks(X, coef))
        return
    used = np.flatnonzero(coef)
    whole = X[:, used].rint() if is_sparse(X) else np.rint(X[:, used])
    parts = score_blocks(whole, coef[used]), score_blocks(X[:, used] - whole, coef[used])
    for (rows, wholes), (_, fractions) in zip(*parts, strict=True):
        yield rows, (wholes + intercept) + fractions


def exact_sum(constant: float, terms: Iterable[tuple[float, float]]) -> Fraction:
    """`constant` plus the products of the pairs, with no rounding."""
    return sum((Fraction(a) * Fraction(b) for a, b in terms if a and b), Fraction(float(constant)))
