"""Read the keywords of `Problem` that speak of the card as a whole: its sizes, intercept and scale."""

import math
from numbers import Real
from typing import Any

from lcpa.base import limits

DEFAULT_MAX_SIZE = 5


def limit_or_none(value: Any, name: str) -> int | None:
    """A count. None and infinity are no limit."""
    unlimited = value is None or (isinstance(value, Real) and value == math.inf)
    return None if unlimited else limits.whole(value, name)


def sizes(min_size: Any, max_size: Any, max_variables: int | None, n_features: int) -> tuple[int, int]:
    """The fewest and the most features that a card may use."""
    if isinstance(max_size, str) and max_size == "auto":
        max_size = DEFAULT_MAX_SIZE if max_variables is None else 2 * max_variables
    least = limits.whole(min_size, "min_size", 0, limits.MAX_FEATURES)
    most = limit_or_none(max_size, "max_size")
    if most is not None and least > most:
        raise ValueError(f"the sizes are crossed: min_size={least} is above max_size={most}")
    return least, n_features if most is None else min(most, n_features)


def intercept_bounds(given: Any) -> tuple[int, int] | None:
    return None if given is None else limits.whole_range(given, "intercept_bounds", limits.MAX_INTERCEPT)


def scale(given: Any) -> float | str:
    if not isinstance(given, str):
        return limits.real(given, "scale", limits.MIN_SCALE, limits.MAX_SCALE)
    if given != "free":
        raise ValueError(f"scale must be a positive number or 'free', not {given!r}")
    return given
