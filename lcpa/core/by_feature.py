"""Read the keywords of `Problem` that can differ from feature to feature, such as bounds and penalties."""

from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcpa.base import limits
from lcpa.core.constraints import IndexOf, by_index, checked_features

DEFAULT_COEF_BOUNDS = (-5, 5)
DEFAULT_PENALTY = 1e-6


def continuous(given: Any, names: Sequence[str], index_of: IndexOf) -> NDArray[np.bool_]:
    """For each feature, whether it takes any real coefficient. Such a mask may also be given."""
    if isinstance(given, np.ndarray) and given.dtype == bool and given.shape == (len(names),):
        return given.copy()
    mask = np.zeros(len(names), bool)
    features = () if given is None else checked_features(given, "continuous")
    try:
        for feature in features:
            mask[index_of(feature)] = True
    except ValueError as error:
        raise ValueError(f"continuous: {error}") from None
    return mask


def coef_bounds(
    given: Any, names: Sequence[str], index_of: IndexOf, continuous: NDArray[np.bool_]
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The least and the most points of each feature: integers, or floats if any feature is continuous."""
    if isinstance(given, Mapping):
        shared, own = DEFAULT_COEF_BOUNDS, indexed(given, "coef_bounds", index_of)
    elif _is_list(given) and any(map(_is_list, given)):
        shared, own = DEFAULT_COEF_BOUNDS, dict(enumerate(_pairs(given, len(names))))
    else:
        shared, own = given, {}
    count = np.count_nonzero(continuous)
    read = limits.real_range if count == len(names) else limits.whole_range
    ends = read(shared, "coef_bounds", limits.MAX_POINTS)
    low, high = (np.full(len(names), end, np.float64 if count else np.int64) for end in ends)
    for j, pair in own.items():
        read = limits.real_range if continuous[j] else limits.whole_range
        low[j], high[j] = read(pair, f"coef_bounds[{names[j]!r}]", limits.MAX_POINTS)
    return low, high


def _pairs(given: Any, count: int) -> list[Any]:
    """One (low, high) for each feature, from (lows, highs) or from a list of pairs."""
    if len(given) != 2:
        if len(given) != count:
            raise ValueError(f"coef_bounds has {len(given):,} pairs, but there are {count:,} features")
        return list(given)
    for end in given:
        if _is_list(end) and len(end) != count:
            raise ValueError(f"an end of coef_bounds has {len(end):,} values for {count:,} features")
    pairs = list(zip(*(end if _is_list(end) else [end] * count for end in given), strict=True))
    if count != 2 or not all(map(_is_list, given)):
        return pairs
    # With two features either reading may fit. A tuple marks the pair; failing that, the order of the ends.
    rows, inner_tuples = [tuple(end) for end in given], all(isinstance(end, tuple) for end in given)
    if isinstance(given, tuple) != inner_tuples:
        return rows if inner_tuples else pairs
    readings = [reading for reading in (rows, pairs) if all(low <= high for low, high in reading)]
    if len(readings) == 2 and rows != pairs:
        raise ValueError(
            "with two features, coef_bounds could be (lows, highs) or a pair for each feature; "
            "give {feature: (low, high)}"
        )
    return readings[0] if readings else rows


def penalties(given: Any, names: Sequence[str], index_of: IndexOf) -> NDArray[np.float64]:
    """The cost of using each feature."""
    if hasattr(given, "items"):
        shared, own = DEFAULT_PENALTY, indexed(given, "l0_penalty", index_of)
    elif _is_list(given):
        if len(given) != len(names):
            raise ValueError(f"l0_penalty has {len(given):,} values, but there are {len(names):,} features")
        shared, own = DEFAULT_PENALTY, dict(enumerate(given))
    else:
        shared, own = given, {}
    costs = np.full(len(names), limits.real(shared, "l0_penalty", 0, limits.MAX_PENALTY))
    for j, cost in own.items():
        costs[j] = limits.real(cost, f"l0_penalty[{names[j]!r}]", 0, limits.MAX_PENALTY)
    return costs


def variables(given: Any, names: Sequence[str], index_of: IndexOf) -> dict[str, tuple[int, ...]]:
    """Each variable's features, in the order of the columns. Any other feature is a variable of its own."""
    if given is not None and not isinstance(given, Mapping):
        raise ValueError(f"variables must map each variable's name to its features, not be {given!r:.80}")
    if not given:
        return {name: (j,) for j, name in enumerate(names)}
    owners: dict[int, str] = {}
    taken = {str(name) for name in given}
    if len(taken) < len(given):
        raise ValueError("variables: two variables have the same name")
    for name, features in given.items():
        try:
            members = [index_of(feature) for feature in checked_features(features, "a variable")]
        except ValueError as error:
            raise ValueError(f"variables[{name!r}]: {error}") from None
        for j in members:
            if owners.setdefault(j, str(name)) != str(name):
                raise ValueError(f"variables: {names[j]!r} is in both {owners[j]!r} and {name!r}")
    found: dict[str, list[int]] = {}
    for j, name in enumerate(names):
        if j not in owners:
            while name in taken:
                name += " (feature)"
            taken.add(name)
        found.setdefault(owners.get(j, name), []).append(j)
    return {name: tuple(members) for name, members in found.items()}


def _is_list(value: Any) -> bool:
    return np.iterable(value) and hasattr(value, "__len__") and not isinstance(value, str | Set | Mapping)


def indexed(given: Any, keyword: str, index_of: IndexOf) -> dict[int, Any]:
    """The mapping that was given for `keyword`, keyed by column index."""
    try:
        return by_index(given, index_of)
    except ValueError as error:
        raise ValueError(f"{keyword}: {error}") from None
