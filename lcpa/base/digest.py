"""A digest that names a table of numbers in proofs and checkpoints. Those are stored, so it never changes."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from lcpa.base.arrays import Matrix, is_sparse

_BLOCK = 1 << 20  # values that are widened to doubles at a time


def data_digest(X: Matrix, events: NDArray[np.bool_], weights: NDArray[np.float64] | None) -> str:
    """The same for equal numbers, whatever their type, layout or sparsity.

    It is the SHA-256 of five SHA-256 digests, of these little-endian arrays: the shape (int64), the positions
    of X's non-zero values, counted along the rows (int64), those values (float64), the events (uint8), and
    the weights (float64; 1 if there are none).
    """
    rows, columns = X.shape
    positions, values = hashlib.sha256(), hashlib.sha256()
    if is_sparse(X):
        entries = X.tocsr().tocoo()
        positions.update((entries.row.astype("<i8") * columns + entries.col).data)
        values.update(entries.data.astype("<f8").data)
    else:
        step = max(_BLOCK // columns, 1)
        for start in range(0, rows, step):
            block = X[start : start + step].ravel()
            places = np.flatnonzero(block != 0)
            positions.update((places.astype("<i8") + start * columns).data)
            values.update(block[places].astype("<f8").data)
    parts = [
        hashlib.sha256(np.array(X.shape, "<i8").data),
        positions,
        values,
        hashlib.sha256(events.astype("u1").data),
        hashlib.sha256(((np.ones(rows) if weights is None else weights) + 0.0).astype("<f8").data),
    ]
    return hashlib.sha256(b"".join(part.digest() for part in parts)).hexdigest()
