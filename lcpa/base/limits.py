"""The limits on input, and the checks that hold a single argument to them.

Each limit is far above real use. Input past one is refused before anything of its size is allocated.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Set
from difflib import get_close_matches
from numbers import Real
from typing import Any

MAX_FEATURES = 100_000
MAX_POINTS = 10_000  # magnitude of a coefficient bound
MIN_REAL_BOUND = 1e-30  # magnitude of a continuous coefficient's bound, unless that is 0
MAX_INTERCEPT = 1_000_000  # magnitude of an intercept bound
MAX_WHOLE = 2**53 - 1  # magnitude of any whole intercept: past it, doubles skip whole numbers
MAX_VALUE = 1e12  # magnitude of an entry of X, or of a number in a constraint
MAX_OFFSET = 1e3  # magnitude of a row's offset, in log-odds
MIN_SCALE = 1e-12
MAX_SCALE = 1e6
MAX_FREE_SCALE = 1e100  # the most that a card holds
MAX_PENALTY = 1e6
MAX_COSTS = 5_000_000  # that a point penalty gives: one for each value of each feature
MAX_WEIGHT = 1e100  # with the limits above, no weighted sum of squares can overflow
MIN_TOTAL_WEIGHT = 1e-100  # nor can a division by the total
MAX_POOL_SIZE = 10_000
MAX_NEAR_OPTIMAL = 1_000_000  # cards in one list
MAX_WITHIN = 1e6
MAX_GROUPS = 100  # of an OperatingPoint
MAX_THREADS = 1024
MAX_SEED = 2**31 - 1  # the largest that every MIP solver takes


def real(value: Any, name: str, low: float = -math.inf, high: float = math.inf) -> float:
    """Return `value` as a float, if it is a number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, (float, int, Real)) or value != value:
        raise ValueError(f"{name} must be a number, not {value!r}")
    given: Any = value
    if given < low:
        raise ValueError(f"{name} must be at least {low:.10g}, not {value}")
    if given > high:
        raise ValueError(f"{name} must be at most {high:.10g}, not {value}")
    try:
        return float(value)
    except OverflowError:
        raise ValueError(f"{name} is too large") from None


def whole(value: Any, name: str, low: float = 0, high: float = math.inf) -> int:
    """Return `value` as an int, if it is a whole number from `low` to `high`."""
    if not real(value, name, low, high).is_integer():
        raise ValueError(f"{name} must be a whole number, not {value}")
    return int(value)


def whole_range(bounds: Any, name: str, limit: int) -> tuple[int, int]:
    """Return `bounds` as a (low, high) pair of ints, each at most `limit` in magnitude."""
    return _range(bounds, name, limit, whole)


def real_range(bounds: Any, name: str, limit: int) -> tuple[float, float]:
    """The same, as floats."""
    ends = _range(bounds, name, limit, real)
    for end in ends:
        if 0 < abs(end) < MIN_REAL_BOUND:
            raise ValueError(
                f"an end of {name} must be 0 or at least {MIN_REAL_BOUND} in magnitude, not {end}"
            )
    return ends


def _range(bounds: Any, name: str, limit: int, read: Callable[..., Any]) -> tuple[Any, Any]:
    if isinstance(bounds, Set | Mapping):
        raise ValueError(
            f"{name} must be a (low, high) pair, which allows every whole number between, not {bounds!r}"
        )
    try:
        low, high = bounds
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a (low, high) pair, not {bounds!r}") from None
    low = read(low, f"the lower end of {name}", -limit, limit)
    high = read(high, f"the upper end of {name}", -limit, limit)
    if low > high:
        raise ValueError(f"{name} is crossed: the lower end {low} is above the upper end {high}")
    return low, high


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the closest known one, or the first few."""
    folded = {other.casefold(): other for other in known}
    for match in get_close_matches(name.casefold(), folded, n=1, cutoff=0.5):
        return f"did you mean {folded[match]!r}?"
    return f"choose from {listing(folded.values())}"


def listing(values: Iterable[Any], most: int = 8) -> str:
    """The first few of `values`, for a message."""
    values = list(values)
    shown = ", ".join(repr(value) for value in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"
