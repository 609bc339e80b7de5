"""A card by variable: each column's exclusive bands, and the points that a row gets from each.

A card's features are cumulative (`age >= 50`, `age >= 70`). Its bands are not: a cell lies in exactly one.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np

from lcpa.base.numerals import format_number
from lcpa.card import scoring
from lcpa.card.conditions import Rule, Source, by_column
from lcpa.card.data import CardData, Range, int_if_whole
from lcpa.card.partition import Part, partition
from lcpa.card.wording import either

_MOST_NAMED = 8  # categories in the band that no feature names; more are "any other"
_OWN_LABELS = ("blank", "not blank", "any other")  # a category with such a name is quoted, to tell it apart


@dataclass(frozen=True)
class Band:
    """Some of a column's values, each of which gets ``points + per_unit * value``.

    A band is a `blank`; or some `categories`, and with `other` any that no band lists; or else the numbers
    from `low` to `high`. `per_unit` is 0 unless the card uses the column's value itself, and is whole unless
    that is continuous. A `special` band has one code as its category, which no other band holds, even one
    whose ends enclose it.
    """

    label: str
    points: int
    per_unit: float = 0
    low: float = -math.inf
    high: float = math.inf
    low_closed: bool = False
    high_closed: bool = False
    categories: tuple[Any, ...] = ()
    other: bool = False
    blank: bool = False
    special: bool = False


@dataclass(frozen=True, eq=False)
class ColumnTerms:
    """What one column adds to the score: its conditions, and `per_unit` times its value.

    `features` are the conditions' indices in `coef`, and each of `parts` says which of them it meets.
    """

    source: Source
    features: list[int]
    parts: tuple[Part, ...]
    per_unit: float
    span: Range | None  # of the value, where `per_unit` is not 0 and training recorded it

    @property
    def meets(self) -> np.ndarray:
        """1 where a part (row) meets a condition (column)."""
        return np.array([part.meets for part in self.parts], dtype=np.int64)

    def lowest(self, coef: np.ndarray) -> int:
        """The points of the lowest band, less the most that the value itself took off in training."""
        ends = [self.per_unit * end for end in self.span[:2]] if self.span else []
        return int((self.meets @ coef[self.features]).min()) + math.floor(min([0, *ends]))


def column_terms(card: CardData) -> list[ColumnTerms]:
    """One for each used column, in the order of the card's features."""
    groups, support = by_column(card.used_rules).values(), card.support
    return [_terms(card, {support[k]: rule for k, rule in rules.items()}) for rules in groups]


def _terms(card: CardData, rules: dict[int, Rule]) -> ColumnTerms:
    source = next(iter(rules.values())).source
    value = next((j for j, rule in rules.items() if rule.test == "value" and source.kind == "number"), None)
    if value is None:
        return ColumnTerms(source, list(rules), partition(list(rules.values())), 0, None)
    span = card.ranges.get(value)
    zero_or_one = set(source.levels) == {0, 1} or (span and span[2] and span[0] >= 0 and span[1] <= 1)
    if zero_or_one and len(rules) == 1 and value not in card.continuous:
        return ColumnTerms(
            source, [value], (Part((False,), levels=(0,)), Part((True,), levels=(1,))), 0, None
        )
    conditions = {j: rule for j, rule in rules.items() if j != value}
    parts = partition(list(conditions.values())) if conditions else (Part(()),)
    return ColumnTerms(source, list(conditions), parts, int_if_whole(card.coef.item(value)), span)


def bands(card: CardData) -> dict[str, tuple[Band, ...]]:
    """See `Scorecard.bands`."""
    columns = column_terms(card)
    found = {}
    for terms, share in zip(columns, _base_shares(card, columns), strict=True):
        points = (terms.meets @ card.coef[terms.features].astype(np.int64) + share).tolist()
        parts = [
            Band(
                "",
                worth,
                terms.per_unit,
                p.low,
                p.high,
                p.low_closed,
                p.high_closed,
                p.levels,
                p.other,
                p.blank,
                p.special,
            )
            for p, worth in zip(terms.parts, points, strict=True)
        ]
        values = [band for band in parts if not (band.blank or band.special)]
        merged = (
            _category_bands(values, terms)
            if values[0].categories or values[0].other
            else _intervals(values, terms)
        )
        merged += [
            replace(band, label=f"code {format_number(*band.categories)}") for band in parts if band.special
        ]
        blank = either(["blank", *terms.source.missing], most=6)
        found[terms.source.name] = (*merged, *(replace(band, label=blank) for band in parts if band.blank))
    return found


def explain(card: CardData, X: Any, unseen: str) -> dict[str, np.ndarray]:
    """See `Scorecard.explain`."""
    values, points, rules = scoring.features(card, X, unseen), card.coef[card.coef != 0], card.used_rules
    columns = column_terms(card)
    shares = dict(zip((terms.source.name for terms in columns), _base_shares(card, columns), strict=True))
    return {
        name: values[:, own] @ points[own]
        + sum(shares[column] for column in {rules[k].source.name for k in own})
        for name, own in card.variables.items()
    }


def zero_base(card: CardData) -> int:
    """The base points with which each column's lowest band has 0 points."""
    return -sum(terms.lowest(card.coef) for terms in column_terms(card))


def _base_shares(card: CardData, columns: Sequence[ColumnTerms]) -> list[int]:
    """The base points, shared out so that the columns' lowest bands get about the same points."""
    lowest = [terms.lowest(card.coef) for terms in columns]
    if not columns or (card.base_points == 0 and sum(lowest) != 0):
        return [0] * len(columns)
    each, extra = divmod(card.base_points + sum(lowest), len(columns))
    return [each + (k < extra) - least for k, least in enumerate(lowest)]


def _intervals(parts: Sequence[Band], terms: ColumnTerms) -> list[Band]:
    """Neighbours with equal points are one band."""
    runs = [list(run) for _, run in groupby(parts, key=lambda band: band.points)]
    merged = [replace(run[0], high=run[-1].high, high_closed=run[-1].high_closed) for run in runs]
    if len(merged) == 1 and terms.source.special:
        return [replace(merged[0], label="any other value")]
    return [replace(band, label=interval_label(band, terms.source.unit)) for band in merged]


def interval_label(band: Band, unit: str) -> str:
    low, high = (
        format_number(end) + (unit if unit == "%" else f" {unit}".rstrip()) for end in (band.low, band.high)
    )
    if band.low == -math.inf:
        return (
            "any value"
            if band.high == math.inf
            else f"{high} or less"
            if band.high_closed
            else f"under {high}"
        )
    if band.high == math.inf:
        return f"{low} or more" if band.low_closed else f"over {low}"
    if band.low == band.high:
        return f"exactly {low}"
    return f"{'' if band.low_closed else 'over '}{low} to {'' if band.high_closed else 'under '}{high}"


def _category_bands(parts: Sequence[Band], terms: ColumnTerms) -> list[Band]:
    """Categories with equal points are one band; ranked ones only if they are neighbours."""
    source = terms.source
    ranked = [list(run) for _, run in groupby(parts[: source.ordered], key=lambda band: band.points)]
    unranked: dict[int, list[Band]] = {}
    for band in parts[source.ordered :]:
        unranked.setdefault(band.points, []).append(band)
    largest = max(unranked.values(), key=len, default=None)
    found = []
    for group in [*ranked, *unranked.values()]:
        categories, other = tuple(level for band in group for level in band.categories), group[-1].other
        names = [_category_name(level, terms) for level in categories]
        categories += tuple(category for category, level in source.merged if level in categories)
        if other:
            label = either([*names, "any other"]) if len(parts) > 1 else "not blank"
        elif group in ranked and len(names) > 2:
            label = f"{names[0]} to {names[-1]}"
        elif group is largest and len(names) > _MOST_NAMED and not source.others:
            label = f"any of the other {len(names):,} in training"
        else:
            label = either(names)
        rest = other or label.startswith("any of the other")
        found.append((rest, replace(group[0], label=label, categories=categories, other=other)))
    return [band for _, band in sorted(found, key=lambda pair: pair[0])]


def _category_name(level: Any, terms: ColumnTerms) -> str:
    if isinstance(level, str):
        name = f'"{level}"' if level.lower() in _OWN_LABELS else level
        members = [category for category, group in terms.source.merged if group == level]
        return f"{name} ({either(members, most=_MOST_NAMED)})" if members else name
    if terms.source.levels and set(terms.source.levels) != {0, 1}:
        return format_number(level)
    return "1 (yes)" if level else "0 (no)"
