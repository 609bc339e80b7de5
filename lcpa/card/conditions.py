"""Rules that turn the columns of a raw table into features, exactly as a card prints them.

A `Source` is what training saw of one column, and a `Rule` is one feature made from it. A blank meets no
rule but `is missing`. A cell that training gives no basis to score is a `Fault`, never a silent zero.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np

from lcpa.base.columns import (
    MISSING_MARKS,
    TRUTH,
    Cells,
    Column,
    as_cells,
    count_rows,
    format_number,
    get_columns,
    parse_number,
    spelling_key,
)

Kind = Literal["number", "text", "boolean"]
Test = Literal["value", "at_least", "equals", "missing"]


@dataclass(frozen=True)
class Source:
    """One raw column as training saw it.

    levels: the categories seen: strings for text, floats for numbers marked categorical, and the spellings
        of (false, true) for a boolean. Empty for a column of quantities. Texts that differ only as
        "Male" and "male" do are one category, named by the first.
    blanks: whether training had blanks, without which a blank cannot be scored.
    missing: the column's own codes for a blank, such as "0" for a cholesterol, as text.
    """

    name: str
    kind: Kind = "number"
    levels: tuple[Any, ...] = ()
    blanks: bool = False
    missing: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise ValueError(f"a column's name must be text, got {self.name!r}")
        wanted = _is_number if self.kind == "number" else lambda level: isinstance(level, str)
        checks = {
            "kind": self.kind in get_args(Kind),
            "levels": all(map(wanted, self.levels))
            and len(set(self.levels)) == len(self.levels)
            and (self.kind != "boolean" or len(self.levels) == 2),
            "blanks": isinstance(self.blanks, bool),
            "missing": all(isinstance(code, str) for code in self.missing),
        }
        for field, holds in checks.items():
            if not holds:
                raise ValueError(f"column {self.name!r} has invalid {field}: {getattr(self, field)!r:.80}")

    @property
    def missing_numbers(self) -> list[float]:
        """The missing codes that are numbers."""
        return [value for value in map(parse_number, self.missing) if math.isfinite(value)]

    @cached_property
    def positions(self) -> dict[Any, int]:
        """For each level, the position in `levels` of the spelling that names its category."""
        if self.kind != "text":
            return {level: k for k, level in enumerate(self.levels)}
        first: dict[str, int] = {}
        return {level: first.setdefault(spelling_key(level), k) for k, level in enumerate(self.levels)}

    def read(self, column: Column) -> tuple[np.ndarray, np.ndarray]:
        """Each row's number, or its level's position for text and booleans, and whether it is blank.

        The number is NaN for a blank and for a cell that is not understood.
        """
        if self.kind == "number" and not isinstance(column, Cells):
            return self._screen(column, column != column)
        cells = as_cells(column)
        if self.kind == "number":
            values = cells.values.copy()
        elif self.kind == "boolean":
            values = np.array([TRUTH.get(text.lower(), np.nan) for text in cells.texts], dtype=float)
        else:
            values = np.array([self.positions.get(text, np.nan) for text in cells.texts], dtype=float)
        blank = np.zeros(len(values), dtype=bool)
        for k in np.flatnonzero(np.isnan(values)).tolist():
            word = cells.texts[k].lower()
            blank[k] = word in MISSING_MARKS or cells.texts[k] in self.missing
            if self.kind == "number" and word in ("true", "false"):
                values[k] = TRUTH[word]
        if self.kind == "number":
            values, blank = self._screen(values, blank)
        return values[cells.codes], blank[cells.codes]

    def _screen(self, values: np.ndarray, blank: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # float32 stays float32, so that a cell shown as 0.7 meets ">= 0.7".
        values = values if values.dtype == np.float32 else values.astype(np.float64, copy=False)
        if self.missing:
            blank = blank | np.isin(values, np.array(self.missing_numbers, dtype=values.dtype))
        known = np.isin(values, np.array(self.levels, values.dtype)) if self.levels else np.isfinite(values)
        known &= ~blank
        return (values if known.all() else np.where(known, values, np.nan)), blank


@dataclass(frozen=True)
class Rule:
    """One feature: a column's own value, or 1 where `>= value`, `= value` or `is missing` holds."""

    source: Source
    test: Test = "value"
    value: Any = None

    def __post_init__(self) -> None:
        source = self.source
        valid = {
            "value": self.value is None and source.kind != "text" and not source.blanks,
            "at_least": source.kind == "number" and _is_number(self.value),
            "equals": not isinstance(self.value, bool) and self.value in source.levels,
            "missing": self.value is None,
        }
        if not isinstance(self.test, str) or not valid.get(self.test):
            raise ValueError(
                f"{source.kind} column {source.name!r} cannot have the rule {self.test!r:.40} "
                f"with value {self.value!r:.40}"
            )

    @property
    def name(self) -> str:
        """The feature's name, which is the rule itself: `age >= 60`."""
        if self.test == "value":
            return self.source.name
        if self.test == "missing":
            return f"{self.source.name} is missing"
        shown = self.value if isinstance(self.value, str) else format_number(self.value)
        return f"{self.source.name} {'>=' if self.test == 'at_least' else '='} {shown}"

    @property
    def operand(self) -> float:
        """The value to compare with, on the scale of `Source.read`."""
        return float(self.value if self.source.kind == "number" else self.source.positions[self.value])

    @property
    def matches(self) -> tuple[Any, ...]:
        """The levels that meet an `equals` rule."""
        positions = self.source.positions
        return tuple(level for level, k in positions.items() if k == positions[self.value])

    def apply(self, values: np.ndarray, blank: np.ndarray) -> np.ndarray:
        """This feature's column, from what `Source.read` returned."""
        if self.test == "value":
            return np.nan_to_num(values)
        if self.test == "missing":
            return blank
        return np.asarray(values >= self.operand if self.test == "at_least" else values == self.operand)


@dataclass(frozen=True, eq=False)
class Fault:
    """The rows in which one column cannot be scored, and their cells."""

    source: Source
    rows: np.ndarray
    blank: np.ndarray
    cells: Cells

    def note(self, k: int) -> str:
        """What is wrong in `rows[k]`."""
        name, text = self.source.name, self.cells.texts[self.cells.codes[k]]
        if self.blank[k]:
            return f"{name} is blank, and training had no blanks there"
        if self.source.kind == "number" and not self.source.levels:
            return f"{name} is {text!r}, which is not a finite number"
        return f"{name} is {text!r}, a category not seen in training"


@dataclass(frozen=True, eq=False)
class Features:
    """Rules applied to a table: `values[row, rule]`, where a faulty cell meets no rule and has value 0."""

    values: np.ndarray
    faults: tuple[Fault, ...]

    @property
    def unscorable(self) -> np.ndarray:
        """True for each row with a fault."""
        mask = np.zeros(len(self.values), dtype=bool)
        for fault in self.faults:
            mask[fault.rows] = True
        return mask

    def notes(self) -> dict[int, str]:
        """What is wrong with each unscorable row, by position."""
        notes: dict[int, str] = {}
        for fault in self.faults:
            for k, row in enumerate(fault.rows.tolist()):
                notes[row] = f"{notes[row]}; {fault.note(k)}" if row in notes else fault.note(k)
        return notes

    def check(self, advice: str = "") -> None:
        """Raise a ValueError that names the first fault, if there is one."""
        if self.faults:
            first = min(self.faults, key=lambda fault: fault.rows[0])
            raise ValueError(
                f"{self.unscorable.sum():,} of {len(self.values):,} rows cannot be scored: in data row "
                f"{first.rows[0] + 1}, {first.note(0)}. {advice}".rstrip()
            )


def sources_of(rules: Iterable[Rule]) -> list[Source]:
    """The distinct columns that these rules read, in order of first use."""
    return list({rule.source.name: rule.source for rule in rules}.values())


def apply_rules(rules: Sequence[Rule], table: Any) -> Features:
    """Make one column per rule from a pandas or Polars frame or a mapping, matching columns by name.

    Only the rules' own columns are read. The values are uint8, or float64 if any rule is a plain value.
    """
    sources = sources_of(rules)
    columns = get_columns(table, [source.name for source in sources])
    n_rows = len(columns[sources[0].name]) if sources else count_rows(table)
    dtype = np.float64 if any(rule.test == "value" for rule in rules) else np.uint8
    matrix = np.empty((n_rows, len(rules)), dtype=dtype, order="F")
    positions: dict[str, list[int]] = {source.name: [] for source in sources}
    for j, rule in enumerate(rules):
        positions[rule.source.name].append(j)
    faults = []
    for source in sources:
        values, blank = source.read(columns[source.name])
        for j in positions[source.name]:
            matrix[:, j] = rules[j].apply(values, blank)
        rows = np.flatnonzero(np.isnan(values) & ~blank if source.blanks else np.isnan(values))
        if len(rows):
            faults.append(Fault(source, rows, blank[rows], as_cells(columns[source.name][rows])))
    return Features(matrix, tuple(faults))


def rules_to_json(rules: Sequence[Rule]) -> dict[str, Any]:
    """The rules as JSON-ready data, with each column described once."""
    return {
        "columns": [
            {**asdict(source), "levels": list(source.levels), "missing": list(source.missing)}
            for source in sources_of(rules)
        ],
        "features": [{"column": rule.source.name, "test": rule.test, "value": rule.value} for rule in rules],
    }


def rules_from_json(data: Any) -> tuple[Rule, ...]:
    """The inverse of `rules_to_json`. Anything else is a ValueError."""
    _expect(data, "rules", columns=list, features=list)
    sources: dict[str, Source] = {}
    for item in data["columns"]:
        _expect(item, "a rule's column", name=str, kind=str, levels=list, blanks=bool, missing=list)
        if item["name"] in sources:
            raise ValueError(f"the rules describe column {item['name']!r} twice")
        fields = {**item, "levels": tuple(item["levels"]), "missing": tuple(item["missing"])}
        sources[item["name"]] = Source(**fields)
    for item in data["features"]:
        _expect(item, "a rule", column=str, test=str, value=object)
        if item["column"] not in sources:
            raise ValueError(f"a rule reads column {item['column']!r}, which the rules do not describe")
    return tuple(Rule(sources[item["column"]], item["test"], item["value"]) for item in data["features"])


def _expect(data: Any, what: str, **fields: type) -> None:
    if not isinstance(data, dict) or data.keys() != fields.keys():
        raise ValueError(f"{what} must have exactly the fields {', '.join(fields)}")
    for name, wanted in fields.items():
        if not isinstance(data[name], wanted):
            raise ValueError(f"field {name!r} of {what} must be a {wanted.__name__}, got {data[name]!r:.80}")


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1.79e308
