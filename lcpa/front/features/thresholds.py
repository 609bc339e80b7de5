"""Choose readable thresholds near the quantiles of a numeric column."""

from __future__ import annotations

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

import numpy as np

#: A threshold may move by this part of a bin's rows to reach a rounder number.
SLACK = 0.2


def choose_thresholds(distinct: np.ndarray, counts: np.ndarray, bins: int, min_count: float) -> list[float]:
    """Ascending thresholds that split the rows in different ways, with `min_count` rows on either side.

    `distinct` holds the column's values, ascending, and `counts` their weights.
    """
    total = counts.sum()
    below = np.cumsum(counts) - counts
    # Split k separates distinct[k - 1] from distinct[k].
    splits = np.flatnonzero((below >= min_count) & (total - below >= min_count) & (below > 0))
    if len(splits) == 0:
        return []
    shares = below[splits] / total
    if len(distinct) <= bins:
        nearest = set(range(len(splits)))
    else:
        nearest = {int(np.abs(shares - q / bins).argmin()) for q in range(1, bins)}
    # An extreme that fills a bin by itself, such as a 0 or a 999, gets a split right beside it.
    heavy = counts >= total / bins
    ends = ((splits == 1) & heavy[0]) | ((splits == len(distinct) - 1) & heavy[-1])
    nearest |= set(np.flatnonzero(ends).tolist())
    pinned = ends | (len(distinct) <= bins)
    chosen: dict[int, float] = {}
    for k in sorted(nearest):
        reach = 0.0 if pinned[k] else SLACK * min(1 / bins, shares[k], 1 - shares[k])
        window = splits[np.abs(shares - shares[k]) <= reach]
        low, value, high = (_decimal(distinct[at]) for at in (window[0] - 1, splits[k], window[-1]))
        keep = pinned[k] and len(value.normalize().as_tuple().digits) <= 3
        threshold = float(value if keep else roundest(low, high, value))
        chosen.setdefault(int(np.searchsorted(distinct, distinct.dtype.type(threshold))), threshold)
    return sorted(chosen.values())


def roundest(low: Decimal, high: Decimal, near: Decimal) -> Decimal:
    """The number in (low, high] with the fewest digits, a final 5 counting half, and closest to `near`.

    `near` lies in that interval, so whole numbers give a whole number.
    """
    for power in range(math.floor(math.log10(max(abs(low), abs(high)))) + 1, near.adjusted() - 17, -1):
        for step in (Decimal(1).scaleb(power), Decimal(5).scaleb(power - 1)):
            around = [(near / step).to_integral_value(way) * step for way in (ROUND_FLOOR, ROUND_CEILING)]
            if inside := [number for number in around if float(low) < float(number) <= float(high)]:
                return min(inside, key=lambda number: abs(number - near)) + 0  # adding 0 turns -0 into 0
    return near


def _decimal(value: np.floating) -> Decimal:
    return Decimal(str(value))  # as the value prints in its own precision
