"""Learn the rules that turn a raw table into 0/1 features."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from lcpa.base import limits
from lcpa.base.columns import cell_text, column_names, get_columns, parse_number
from lcpa.card.conditions import Rule
from lcpa.front.features.profiles import (
    UNIQUE_TEXT,
    Profile,
    day_number_notices,
    giveaway_notices,
    is_bulk_text,
    profile_column,
    reason_to_skip,
    spelling_notices,
)
from lcpa.front.features.thresholds import choose_thresholds
from lcpa.front.metrics import as_counts

DIRECTIONS = ("increasing", "decreasing")
MAX_BINS = 1000


@dataclass(frozen=True)
class ColumnOptions:
    """How to treat one raw column.

    cuts: its own thresholds, instead of those near the quantiles.
    direction: "increasing" or "decreasing": how risk may move as the value grows, or turns true.
    max_thresholds: the most of its thresholds or categories that a card may use.
    categorical: its numbers are codes, not quantities.
    required: a card must use it.
    missing: its own codes for a blank.
    """

    cuts: Sequence[float] | None = None
    direction: str | None = None
    max_thresholds: int | None = None
    categorical: bool = False
    required: bool = False
    missing: Any = ()

    def __post_init__(self) -> None:
        checked: dict[str, Any] = {
            "missing": tuple(cell_text(code) for code in _scalars(self.missing, "missing"))
        }
        if self.cuts is not None:
            cuts = (limits.real(cut, "each of cuts", -1e300, 1e300) for cut in _scalars(self.cuts, "cuts"))
            checked["cuts"] = tuple(sorted(set(cuts)))
            if not checked["cuts"]:
                raise ValueError("cuts is empty: give at least one number")
            if self.categorical:
                raise ValueError("a categorical column cannot have cuts")
        if self.max_thresholds is not None:
            checked["max_thresholds"] = limits.whole(self.max_thresholds, "max_thresholds")
        if self.direction is not None and self.direction not in DIRECTIONS:
            raise ValueError(f"direction must be 'increasing' or 'decreasing', not {self.direction!r}")
        for name in ("categorical", "required"):
            if not isinstance(getattr(self, name), bool | np.bool_):
                raise ValueError(f"{name} must be true or false, not {getattr(self, name)!r}")
        self.__dict__.update(checked)


@dataclass(frozen=True)
class Binning:
    """How to binarise a table.

    columns: `ColumnOptions`, or a dict of its fields, by column name.
    bins: thresholds lie near the quantiles of this many equal parts.
    min_count: the fewest rows that must meet a rule, and fail it. None: 0.5% of the rows, and at least 5.
    features: the only columns to use, even if they look like identifiers.
    """

    columns: Mapping[str, Any] = field(default_factory=dict)
    bins: int = 10
    min_count: int | None = None
    features: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.columns, Mapping):
            raise ValueError(f"columns must map a column's name to its options, not be {self.columns!r}")
        self.__dict__.update(
            columns={str(name): column_options(name, given) for name, given in self.columns.items()},
            bins=limits.whole(self.bins, "bins", 2, MAX_BINS),
            min_count=None if self.min_count is None else limits.whole(self.min_count, "min_count", 1),
            features=None if self.features is None else tuple(map(str, _scalars(self.features, "features"))),
        )

    def options(self, name: str) -> ColumnOptions:
        """One column's options."""
        return self.columns.get(name) or ColumnOptions()

    def chosen(self, table: Any) -> list[str]:
        """The columns to consider, after checking every name given."""
        names = column_names(table)
        for name in [*(self.features or ()), *self.columns]:
            if name not in names:
                raise ValueError(f"there is no feature column {name!r}; {limits.suggestion(name, names)}")
            if self.features is not None and name not in self.features:
                raise ValueError(f"column {name!r} has options, but is not among the features")
        return names if self.features is None else list(dict.fromkeys(self.features))


def column_options(name: str, given: Any) -> ColumnOptions:
    """`ColumnOptions` from itself or from a dict, with errors that name the column."""
    if isinstance(given, ColumnOptions):
        return given
    known = [option.name for option in fields(ColumnOptions)]
    try:
        if not isinstance(given, Mapping):
            raise ValueError(f"expected a table of options ({', '.join(known)}), not {given!r}")
        for key in given.keys() - known:
            dotted = "put a name with dots in quotes" if isinstance(given[key], Mapping) else ""
            raise ValueError(f"unknown option {key!r}; {dotted or limits.suggestion(str(key), known)}")
        return ColumnOptions(**given)
    except ValueError as error:
        raise ValueError(f"column {name!r}: {error}") from None


def learn_rules(
    table: Any,
    binning: Binning,
    events: np.ndarray | None = None,
    weights: np.ndarray | None = None,
    named: Collection[str] = (),
) -> tuple[tuple[Rule, ...], tuple[str, ...]]:
    """The candidate features of a table, and notices about its columns.

    `events` only serves to spot a column that gives away the label: no rule depends on it. A feature in
    `named`, such as "age >= 63", is made even where the quantiles or the minimum count would not give it.
    """
    columns = get_columns(table, binning.chosen(table))
    if weights is not None:
        live = weights > 0
        columns = {name: column[live] for name, column in columns.items()}
        events = None if events is None else events[live]
        weights = as_counts(weights[live])
    rules: list[Rule] = []
    notices: list[str] = []
    for name, column in columns.items():
        options = binning.options(name)
        wanted = binning.features is not None or name in binning.columns or name in named
        reason = UNIQUE_TEXT if not wanted and is_bulk_text(name, column) else None
        if reason is None:
            profile = profile_column(name, column, options.missing, options.categorical)
            reason = None if wanted else reason_to_skip(profile)
        if reason is not None:
            notices.append(f"Left out {name!r}: {reason}. Naming it in --features keeps it.")
            continue
        made = _column_rules(profile, profile.tally(weights), binning, named)
        if not made:
            notices.append(f"Left out {name!r}: {_why_no_rules(profile)}.")
            continue
        rules += made
        notices += spelling_notices(profile.source) + day_number_notices(profile)
        if events is not None:
            notices += giveaway_notices(profile, events, weights)
    return tuple(rules), tuple(notices)


def _column_rules(
    profile: Profile, tally: np.ndarray, binning: Binning, named: Collection[str]
) -> list[Rule]:
    source, cuts, total = profile.source, binning.options(profile.source.name).cuts, tally.sum()
    least = binning.min_count or max(math.ceil(total / 200), min(5, total // 10), 1)

    def keep(rule: Rule, count: float) -> bool:
        return least <= count <= total - least or rule.name in named

    if cuts is not None and source.kind != "number":
        raise ValueError(f"column {source.name!r} has cuts, but holds text such as {source.levels[0]!r}")
    if source.levels and cuts is None:
        counts = dict(zip(profile.distinct.tolist(), tally.tolist(), strict=False))
        rules = [
            rule for rule in _level_rules(profile, named) if keep(rule, counts.get(_key(rule, profile), 0))
        ]
    else:
        if cuts is None:
            cuts = choose_thresholds(profile.distinct, tally[:-1], binning.bins, least)
        prefix = f"{source.name} >= "
        asked = [parse_number(name.removeprefix(prefix)) for name in named if name.startswith(prefix)]
        rules = [Rule(source, "at_least", cut) for cut in sorted({*cuts, *filter(math.isfinite, asked)})]
    blank = Rule(source, "missing")
    return [*rules, blank] if keep(blank, tally[-1]) else rules


def _level_rules(profile: Profile, named: Collection[str]) -> list[Rule]:
    source = profile.source
    levels = [level for level, k in source.positions.items() if source.levels[k] == level]
    rules = [Rule(source, "equals", level) for level in (sorted(levels) if source.kind == "text" else levels)]
    if len(rules) == 2 and not source.blanks and rules[0].name not in named:
        return rules[1:]  # the first is its complement, whose work the intercept does
    return rules


def _key(rule: Rule, profile: Profile) -> float:
    return float(profile.distinct.dtype.type(rule.operand))


def _why_no_rules(profile: Profile) -> str:
    if len(profile.distinct) == 0:
        return "it is empty"
    if len(profile.distinct) == 1 and not profile.source.blanks:
        return "it is the same in every row"
    return "no condition on it has enough rows on both sides (--min-count)"


def _scalars(given: Any, name: str) -> list[Any]:
    several = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
    values = list(given) if several else [given]
    for value in values:
        if not isinstance(value, str | int | float | np.generic):
            raise ValueError(f"{name} takes numbers or text, not {value!r}")
    return values
