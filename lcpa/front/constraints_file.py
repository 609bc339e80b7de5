"""Read constraints, bounds, penalties and per-column options from a TOML file."""

import os
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from lcpa.base import limits
from lcpa.card.data import int_if_whole
from lcpa.constraints import AtLeast, AtMost, Implies, Linear, MaxGroups, MaxPoints, OperatingPoint, RiskRange
from lcpa.front.features.options import ColumnOptions, column_options
from lcpa.front.usual_costs import UsualCosts

MAX_CHARACTERS = 10_000_000

_Names = str | int | list[str | int]
_Numbers = dict[str, float]
_RANGE = {"low": float, "high": float}
#: For each section: its constraint, the keys that it needs, and those that it may have.
KINDS: dict[str, tuple[type, dict[str, Any], dict[str, Any]]] = {
    "at_most": (AtMost, {"features": _Names, "n": float}, {}),
    "at_least": (AtLeast, {"features": _Names, "n": float}, {}),
    "implies": (Implies, {"feature": str | int, "any_of": _Names}, {}),
    "max_groups": (MaxGroups, {"groups": list[_Names] | dict[str, _Names], "n": float}, {}),
    "max_points": (MaxPoints, {"n": float}, {}),
    "risk_range": (RiskRange, {"example": dict[str, float | bool | str]}, _RANGE),
    "linear": (Linear, {}, {"coef": _Numbers, "used": _Numbers, **_RANGE}),
    "operating_point": (
        OperatingPoint,
        {},
        {"sensitivity": float, "specificity": float, "by": str, "max_difference": float},
    ),
}
_TABLES = {
    "coef_bounds": dict[str, Any],
    "l0_penalty": _Numbers,
    "point_penalty": dict[str, dict[str, Any]],
    "continuous": list[str],
    "variables": dict[str, list[str]],
    "columns": dict[str, Any],
}


@dataclass(frozen=True)
class ConstraintsFile:
    """What a file holds, under the names of `prepare`'s keywords."""

    constraints: list[Any] = field(default_factory=list)
    feature_bounds: dict[str, tuple[float, float]] = field(default_factory=dict)
    l0_penalty: dict[str, float] = field(default_factory=dict)
    variables: dict[str, list[str]] | None = None
    columns: dict[str, ColumnOptions] = field(default_factory=dict)
    point_penalty: dict[str, UsualCosts] = field(default_factory=dict)
    continuous: list[str] = field(default_factory=list)


def load_constraints(path: str | os.PathLike[str]) -> ConstraintsFile:
    """Read a constraints file. Any fault is a ValueError that names the file and the entry."""
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARACTERS + 1)
        if len(text) > MAX_CHARACTERS:
            raise ValueError(f"it is larger than the limit of {MAX_CHARACTERS:,} characters")
        return parse_constraints(text)
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise ValueError(f"{path} is not UTF-8 text, as TOML must be") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def parse_constraints(text: str) -> ConstraintsFile:
    """`load_constraints` for the text of a file."""
    try:
        document = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ValueError(f"not valid TOML: {error}") from None
    if not document:
        raise ValueError("the file is empty: it has no constraints, bounds or column options")
    given = _checked(document, {}, _TABLES | dict.fromkeys(KINDS, list[dict[str, Any]] | dict[str, Any]))
    found = []
    for kind in filter(KINDS.__contains__, document):
        for number, entry in enumerate(given[kind] if isinstance(given[kind], list) else [given[kind]], 1):
            try:
                found.append(_constraint(kind, entry))
            except ValueError as error:
                raise ValueError(f"[[{kind}]] number {number}: {error}") from None
    costs = {name: _costs(name, entry) for name, entry in given.get("point_penalty", {}).items()}
    bounds = {name: each.bounds for name, each in costs.items() if each.bounds} | given.get("coef_bounds", {})
    return ConstraintsFile(
        found,
        {name: _bounds(name, pair) for name, pair in bounds.items()},
        given.get("l0_penalty", {}),
        given.get("variables"),
        {name: column_options(name, options) for name, options in given.get("columns", {}).items()},
        costs,
        given.get("continuous", []),
    )


def _bounds(name: str, pair: Any) -> tuple[float, float]:
    """The problem checks that they are whole, since a flag may make the column continuous."""
    low, high = limits.real_range(pair, f"coef_bounds[{name!r}]", limits.MAX_POINTS)
    return int_if_whole(low), int_if_whole(high)


def _costs(name: str, entry: dict[str, Any]) -> UsualCosts:
    try:
        return UsualCosts(**_checked(entry, {}, {"ridge": float, "lasso": float, "allowed": list[int]}))
    except ValueError as error:
        raise ValueError(f"point_penalty[{name!r}]: {error}") from None


def _checked(
    given: Collection[str], needed: Mapping[str, Any], optional: Mapping[str, Any]
) -> dict[str, Any]:
    """A TOML table whose keys are known and whose values have the right types."""
    known = [*needed, *optional]
    for key in given:
        if key not in known:
            raise ValueError(f"unknown key {key!r}; {limits.suggestion(key, known)}")
    keys = [*needed.items(), *((key, kind) for key, kind in optional.items() if key in given)]
    try:
        return msgspec.structs.asdict(msgspec.convert(given, msgspec.defstruct("Entry", keys)))
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None


def _constraint(kind: str, entry: dict[str, Any]) -> Any:
    constraint, needed, optional = KINDS[kind]
    entry = _checked(entry, needed, optional)
    if "low" in optional and not entry.keys() & _RANGE:
        raise ValueError("it limits nothing: give low, high or both")
    if "example" in entry:
        # sex = "Male" stands for the feature "sex = Male".
        pairs = ((f"{k} = {v}", 1) if isinstance(v, str) else (k, v) for k, v in entry["example"].items())
        entry["example"] = dict(pairs)
    return constraint(**entry)
