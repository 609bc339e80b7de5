"""Read constraints, bounds and per-column options from a TOML file."""

from __future__ import annotations

import os
import tomllib
from dataclasses import MISSING, dataclass, field, fields
from pathlib import Path
from typing import Any

from lcpa.base import limits
from lcpa.constraints import AtLeast, AtMost, Constraint, Implies, Linear, MaxGroups, RiskRange
from lcpa.front.features.options import ColumnOptions, column_options

KINDS: dict[str, Any] = {
    "at_most": AtMost,
    "at_least": AtLeast,
    "implies": Implies,
    "max_groups": MaxGroups,
    "risk_range": RiskRange,
    "linear": Linear,
}
MAX_BYTES = 10_000_000


@dataclass(frozen=True)
class ConstraintsFile:
    """What a file holds, under the names of `prepare`'s keywords."""

    constraints: list[Constraint] = field(default_factory=list)
    feature_bounds: dict[str, tuple[int, int]] = field(default_factory=dict)
    columns: dict[str, ColumnOptions] = field(default_factory=dict)


def load_constraints(path: str | os.PathLike[str]) -> ConstraintsFile:
    """Read a constraints file. Any fault is a ValueError that names the file and the entry."""
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_BYTES:,} characters")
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
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"not valid TOML: {error}") from None
    except RecursionError:
        raise ValueError("not valid TOML: it is nested too deeply") from None
    if not document:
        raise ValueError("the file is empty: it has no constraints, bounds or column options")
    _check_keys(document, [*KINDS, "coef_bounds", "columns"], "section")
    return ConstraintsFile(
        [constraint for kind in document if kind in KINDS for constraint in _entries(kind, document[kind])],
        {
            name: limits.whole_range(pair, f"coef_bounds[{name!r}]", limits.MAX_POINTS)
            for name, pair in _table(document, "coef_bounds").items()
        },
        {name: column_options(name, given) for name, given in _table(document, "columns").items()},
    )


def _table(document: dict[str, Any], key: str) -> dict[str, Any]:
    section = document.get(key, {})
    if not isinstance(section, dict):
        raise ValueError(f"{key} must be a table with an entry for each name, not {section!r:.60}")
    return section


def _check_keys(given: dict[str, Any], known: list[str], what: str) -> None:
    for key in given:
        if key not in known:
            raise ValueError(f"unknown {what} {key!r}; {limits.suggestion(key, known)}")


def _entries(kind: str, section: Any) -> list[Constraint]:
    constraints = []
    for number, entry in enumerate(section if isinstance(section, list) else [section], 1):
        try:
            constraints.append(_constraint(KINDS[kind], entry))
        except ValueError as error:
            raise ValueError(f"[[{kind}]] number {number}: {error}") from None
    return constraints


def _constraint(kind: Any, entry: Any) -> Constraint:
    keys = fields(kind)
    if not isinstance(entry, dict):
        raise ValueError(f"expected keys ({', '.join(key.name for key in keys)}), not {entry!r:.60}")
    _check_keys(entry, [key.name for key in keys], "key")
    for key in keys:
        if key.name not in entry and key.default is MISSING and key.default_factory is MISSING:
            raise ValueError(f"the key {key.name!r} is missing")
    for name in ("features", "any_of"):
        if isinstance(entry.get(name), dict):
            raise ValueError(f"{name} must be a list of names, not {entry[name]!r:.60}")
    if kind in (RiskRange, Linear) and not entry.keys() & {"low", "high"}:
        raise ValueError("it limits nothing: give low, high or both")
    if kind is RiskRange and isinstance(entry["example"], dict):
        # sex = "Male" stands for the feature "sex = Male".
        pairs = ((f"{k} = {v}", 1) if isinstance(v, str) else (k, v) for k, v in entry["example"].items())
        entry = {**entry, "example": dict(pairs)}
    return kind(**entry)
