"""Decide which rows are events."""

from collections.abc import Iterable
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcpa.base.arrays import as_vector, is_frame, is_missing
from lcpa.base.limits import listing

_WORD_PAIRS = {frozenset({"yes", "no"}): "yes", frozenset({"true", "false"}): "true"}


def label_name(y: Any) -> str | None:
    """The name of a Series, or of a one-column DataFrame."""
    name = y.columns[0] if is_frame(y) else getattr(y, "name", None)
    return None if name is None or name == "" else str(name)


def as_events(y: Any, positive: Any, n_rows: int) -> tuple[NDArray[np.bool_], tuple[Any, ...]]:
    """Return which rows are events, and the labels that mean the event."""
    labels = as_vector(y, "y", n_rows)
    name = "y" if label_name(y) is None else f"y ({label_name(y)!r})"
    values = _distinct(labels, name)
    if len({_meaning(value) for value in values}) == 1:
        raise ValueError(f"{name} has only one class, {values[0]!r}; both events and non-events are needed")
    event = _evident_event(values, name) if positive is None else _named_event(values, positive, name)
    events = np.zeros(n_rows, dtype=np.bool_)
    for value in event:
        events |= labels == value
    return events, event


def _distinct(labels: NDArray[Any], name: str) -> list[Any]:
    """The distinct labels as plain Python values, in a fixed order."""
    if labels.dtype.kind in "biuf":
        low, high = labels.min(), labels.max()
        if np.count_nonzero(labels == low) + np.count_nonzero(labels == high) == len(labels):
            values = [low.item(), high.item()]  # the usual case, which needs no sort
        else:
            values = np.unique(labels).tolist()
    elif labels.dtype.kind in "OUT":
        values = _distinct_objects(labels, name)
    else:
        raise ValueError(f"{name} must hold numbers, booleans or text, not {labels.dtype} values")
    if any(_is_blank(value) for value in values):
        row = next(i for i, value in enumerate(labels) if _is_blank(value))
        raise ValueError(f"{name} has a missing label (NaN or blank) at row index {row}; drop or fill it")
    if np.inf in values or -np.inf in values:
        raise ValueError(f"{name} has an infinite label")
    return values


def _distinct_objects(labels: NDArray[Any], name: str) -> list[Any]:
    try:
        values = {value.item() if isinstance(value, np.generic) else value for value in set(labels)}
    except TypeError:
        raise ValueError(f"{name} must hold numbers, booleans or text") from None
    for value in values:
        if not isinstance(value, str | Real | Decimal) and not is_missing(value):
            raise ValueError(f"{name} must hold numbers, booleans or text, not {value!r}")
    return sorted(values, key=repr)


def _is_blank(value: Any) -> bool:
    return is_missing(value) or (isinstance(value, str) and not value.strip())


def _meaning(value: Any) -> Any:
    """What is left of a label without its letter case and padding. Digits mean their number."""
    if not isinstance(value, str):
        return value
    word = value.strip().casefold()
    return int(word) if word.removeprefix("-").isdecimal() else word


def _evident_event(values: list[Any], name: str) -> tuple[Any, ...]:
    meanings = frozenset(_meaning(value) for value in values)
    if len(meanings) == 2 and not any(isinstance(meaning, str) for meaning in meanings):
        event = max(meanings)
    elif meanings in _WORD_PAIRS:
        event = _WORD_PAIRS[meanings]
    else:
        raise ValueError(
            f"{name} has {len(values):,} labels ({listing(values)}), and it is unclear which is the event: "
            "name it with positive"
        )
    return tuple(value for value in values if _meaning(value) == event)


def _named_event(values: list[Any], positive: Any, name: str) -> tuple[Any, ...]:
    several = isinstance(positive, Iterable) and not isinstance(positive, str | bytes)
    named = list(positive) if several else [positive]
    if not named:
        raise ValueError("positive is empty: name at least one label")
    for label in named:
        if np.ndim(label) or is_missing(label) or label not in values:
            raise ValueError(f"positive={label!r} is not a label of {name}, which has {listing(values)}")
    event = tuple(value for value in values if value in named)
    if len(event) == len(values):
        raise ValueError(f"positive names every label of {name}, which leaves only one class")
    spellings = {_meaning(value): value for value in event}
    for value in values:
        if value not in event and _meaning(value) in spellings:
            raise ValueError(
                f"{name} has both {spellings[_meaning(value)]!r} and {value!r}, but positive names only the "
                "first: name both, or make the labels distinct"
            )
    return event
