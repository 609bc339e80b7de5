"""What a cut-off can flag on a support, whatever the points. Both tests close supports for `OperatingPoint`.

A cut-off flags whole cells: rows that are equal on the support. `shares` has a row for each cell, and a
column for each class of each group, with the cell's share of that class.
"""

from collections.abc import Iterator
from functools import cache
from itertools import product

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

MOST_LISTED = 5  # two-valued features. They have 94,572 threshold functions; six have 15 million.
_LARGEST_WEIGHT = 5  # that a threshold function of so many needs
_CHUNK = 2048
_SINGLE = 1e-5  # above the relative error of a sum of 32 shares in single precision


def best_sensitivity(events: Floats, others: Floats, false_alarms: float) -> float:
    """No set of cells that holds this share of the others holds more of the events: the best ROC curve takes
    the cells in order of their ratio (Neyman and Pearson's lemma)."""
    order = np.argsort(np.arctan2(others, events))
    curve = np.zeros((2, len(order) + 1))
    curve[0, 1:], curve[1, 1:] = others[order], events[order]
    return float(np.interp(false_alarms, *curve.cumsum(axis=1)))


def threshold_sets(
    corners: NDArray[np.intp], size: int, shares: Floats, least: float, most: float
) -> Iterator[Floats]:
    """The shares of each set of cells that some weights and cut-off flag on `size` two-valued features.

    They come in chunks of rows. Sets with under `least` of the first class or over `most` of the last may
    be left out. `corners` gives each cell as a number with one bit for each feature.
    """
    every = np.arange(2**size)
    by_corner = np.zeros((2**size, shares.shape[1]))
    by_corner[corners] = shares
    reflected, sets = by_corner[every[:, None] ^ every], _rising_sets(size)  # a weight's sign swaps a bit
    first, last = (reflected[:, :, k].astype(np.float32) for k in (0, -1))
    found = np.flatnonzero((sets @ first >= least * (1 - _SINGLE)) & (sets @ last <= most * (1 + _SINGLE)))
    for start in range(0, len(found), _CHUNK):
        which, signs = np.divmod(found[start : start + _CHUNK], 2**size)
        yield (sets[which, None].astype(np.float64) @ reflected[signs])[:, 0]


@cache
def _rising_sets(size: int) -> NDArray[np.float32]:
    """A row of 0 and 1, by corner, for each threshold function with no negative weight."""
    bits = np.arange(2**size)
    weights = np.array(list(product(range(_LARGEST_WEIGHT + 1), repeat=size)), np.int64)
    scores = weights @ (bits >> np.arange(size)[:, None] & 1)
    codes = np.unique([(scores >= cutoff) @ (1 << bits) for cutoff in range(_LARGEST_WEIGHT * size + 2)])
    return (codes[:, None] >> bits & 1).astype(np.float32)
