"""Puts rows into numbers that a solver takes, never losing a point that met them."""

import math

import numpy as np

from lcpa.core.adapter import Row, Vector

# Solvers drop entries up to 1e-9 without moving the sides, which can make a row invalid. We drop them first.
TINY = 1e-8
# Relative room for the rounding of a dot product and a few other operations.
ROUNDING = 8 * float(np.finfo(float).eps)


def relaxed(row: Row, reach: Vector, whole: bool, tiny: float = TINY) -> Row:
    """A row with no tiny entries that every point of `row` meets, given abs(x) <= reach.

    With `whole`, the columns are integer and so is every number returned. Its sides may then be crossed.
    """
    values = np.rint(row.values) if whole else np.where(np.abs(row.values) < tiny, 0.0, row.values)
    reach = reach[row.indices]
    extent = float(np.abs(values) @ reach)
    # Changing entries moves the activity by at most this, so the sides move outwards by as much.
    slack = float(np.abs(row.values - values) @ reach) + ROUNDING * extent
    # A side out of the activity's reach means the same when brought to just outside it.
    low = -math.inf if row.low - slack <= -extent else min(row.low - slack, 2 * extent + 1)
    high = math.inf if row.high + slack >= extent else max(row.high + slack, -2 * extent - 1)
    if whole:  # the activity is an integer
        low, high = float(np.ceil(low)), float(np.floor(high))
    kept = values != 0
    return Row(row.indices[kept], values[kept], low, high)


def normalised(row: Row, reach: Vector, whole: bool, on_integers: bool = True) -> Row:
    """`relaxed` for a row whose entries may have any size. `on_integers` says that its columns are whole."""
    sizes = np.abs(row.values)
    if not sizes.any() or (on_integers and np.all((sizes == np.rint(sizes)) & (sizes <= 2**20))):
        return relaxed(row, reach, whole=True)
    # Either the activity fills 40 bits, or the largest entry is about 1. A power of two scales exactly.
    target = 2.0**40 / float(sizes @ np.maximum(reach[row.indices], 1)) if whole else 1 / float(sizes.max())
    factor = 2.0 ** math.floor(math.log2(min(target, 1e200)))
    return relaxed(Row(row.indices, row.values * factor, row.low * factor, row.high * factor), reach, whole)
