"""What a printed card says, in no particular format: the points, the score-to-risk table and the notes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lcpa.base.numerals import format_number
from lcpa.card.conditions import Rule, Source, sources_of
from lcpa.card.data import CardData, Range
from lcpa.card.wording import either

MAX_ROWS = 60  # of a table that lists every score
_STEPS = 25  # at most about this many, in a table that cannot
_LEAST_RISK = 1e-4  # a smaller risk prints as "<0.01%", and likewise near 100%
_MAX_SCORES = 2000  # past this many, the possible scores are not enumerated


class Item(NamedTuple):
    """One used feature. Unless it is `binary`, its points are multiplied by its value."""

    name: str
    points: int
    binary: bool
    rule: Rule

    @property
    def worth(self) -> str:
        """The points as printed: "+2", or "+2 x value"."""
        return f"{self.points:+d}" if self.binary else f"{self.points:+d} x value"


@dataclass(frozen=True)
class CardText:
    """The parts of a card, as plain text that a format must escape."""

    title: str
    instruction: str
    items: tuple[Item, ...]  # most points first
    table: tuple[tuple[str, str], ...]  # score and risk, by rising score
    formula: str
    notes: tuple[str, ...]


def lay_out(card: CardData) -> CardText:
    """Everything that a reader needs to work out any row's risk."""
    spans = [_span(rule, card.ranges.get(j)) for j, rule in zip(card.support, card.used_rules, strict=True)]
    items = [
        Item(name, points, span is not None and span[2] and span[0] >= 0 and span[1] <= 1, rule)
        for (name, points), span, rule in zip(card.points.items(), spans, card.used_rules, strict=True)
    ]
    possible = _possible_scores(items, spans)
    complete = None if possible is None else _every_score(card, possible)
    table = complete or _round_scores(card, items, spans)
    notes = _notes_on_blanks(card)
    if not (complete and all(item.binary for item in items)):
        notes.insert(0, "For a score that is not in the table, use the formula.")
    ranked = tuple(sorted(items, key=lambda item: -item.points))
    return CardText(card.title, _instruction(items), ranked, tuple(table), _formula(card), tuple(notes))


def percent(risk: float) -> str:
    """A risk as a card prints it, which is never as 0% or 100%."""
    if risk < _LEAST_RISK:
        return f"<{_LEAST_RISK:.2%}"
    if risk > 1 - _LEAST_RISK:
        return f">{1 - _LEAST_RISK:.2%}"
    return f"{risk:.1%}" if 0.01 <= risk <= 0.99 else f"{risk:.2%}"


def _instruction(items: Sequence[Item]) -> str:
    if not items:
        return "This card uses no features: every row has score 0."
    if all(item.binary for item in items):
        return "Add the points of each line that holds, then look up the score."
    if any(item.binary for item in items):
        return "Add points x value where shown, and the points of each other line that holds."
    return "Add points x value for each line, then look up the score."


def _formula(card: CardData) -> str:
    # Enough digits that rounding moves the log-odds by about 1e-6, even when score and intercept cancel.
    digits = min(6 + math.ceil(math.log10(max(abs(card.scale * card.intercept), 1))), 17)
    size = abs(card.intercept)
    shift = f"{'-' if card.intercept < 0 else '+'} {size if isinstance(size, int) else f'{size:.{digits}g}'}"
    factor = "" if card.scale == 1 else f"{card.scale:.{digits}g} * "
    return f"risk = 1 / (1 + exp(-{factor}{f'(score {shift})' if card.intercept else 'score'}))"


def _notes_on_blanks(card: CardData) -> list[str]:
    notes, never_blank = [], []
    for source in sources_of(card.used_rules):
        subject = f"{source.name} (or {', '.join(source.missing)})" if source.missing else source.name
        if not source.blanks:
            never_blank.append(subject)
        elif (line := Rule(source, "missing")) in card.used_rules:
            notes.append(f'A blank {subject} gets the points of "{line.name}", and no others for it.')
        else:
            notes.append(f"A blank {subject} gets no points.")
    if never_blank:
        where = f"in {either(never_blank)} " if notes else ""
        notes.append(f"A row with a blank {where}cannot be scored: training had none.")
    return notes


def _span(rule: Rule, recorded: Range | None) -> Range | None:
    """The values that a feature takes, or None if they are not known."""
    return recorded if rule.test == "value" and rule.source.kind == "number" else (0.0, 1.0, True)


def _possible_scores(items: Sequence[Item], spans: Sequence[Range | None]) -> list[float] | None:
    """Every score that the columns' values can add up to, or None if there are too many to list."""
    parts = []
    for item, span in zip(items, spans, strict=True):
        if span is None or not span[2] or span[1] - span[0] > _MAX_SCORES or max(map(abs, span)) > 1e9:
            return None
        if item.rule.test == "value":
            least, most = (0, 1) if item.binary else span[:2]
            parts.append(item.points * np.arange(least, most + 1))
    conditions = [item for item in items if item.rule.test != "value"]
    for source in sources_of(item.rule for item in conditions):
        parts.append(_column_totals(source, [item for item in conditions if item.rule.source == source]))
    totals = np.zeros(1)
    for part in parts:
        totals = np.unique(np.add.outer(totals, part))
        if len(totals) > _MAX_SCORES:
            return None
    return list(totals.tolist())


def _column_totals(source: Source, items: Sequence[Item]) -> np.ndarray:
    """What one column can add: its thresholds are nested, and its categories exclude each other."""
    if source.levels:
        cells = [Rule(source, "equals", level).operand for level in source.levels]
    else:
        cells = [-math.inf, *(item.rule.operand for item in items if item.rule.test == "at_least")]
    values = np.array(cells + [math.nan] * source.blanks)
    return np.unique(sum(item.points * item.rule.apply(values, np.isnan(values)) for item in items))


def _every_score(card: CardData, scores: Sequence[float]) -> list[tuple[str, str]] | None:
    rows = _rows(card, scores)
    rows = rows if len(rows) <= _STEPS else _with_tails_merged(rows)
    return rows if len(rows) <= MAX_ROWS else None


def _round_scores(
    card: CardData, items: Sequence[Item], spans: Sequence[Range | None]
) -> list[tuple[str, str]]:
    """Evenly spaced round scores, out to the ends of the range or to where the risk stops changing."""
    low = high = 0.0
    for item, span in zip(items, spans, strict=True):
        ends = (-math.inf, math.inf) if span is None else (item.points * span[0], item.points * span[1])
        low, high = low + min(ends), high + max(ends)
    reach = 1.001 * math.log(1 / _LEAST_RISK - 1) / card.scale
    first, last = (min(max(end, -card.intercept - reach), -card.intercept + reach) for end in (low, high))
    whole = all(span is not None and span[2] for span in spans)
    step = _round_step(max((last - first) / _STEPS, 1e-11 * abs(first), 1e-11 * abs(last), 1e-200, whole))
    multiples = range(math.floor(first / step), math.ceil(last / step) + 1)
    scores = [float(f"{k * step:.14g}") for k in multiples]
    rows = _rows(card, scores)
    if low < first:
        rows[0] = f"{rows[0][0]} or less", rows[0][1]
    if high > last:
        rows[-1] = f"{rows[-1][0]} or more", rows[-1][1]
    return rows


def _round_step(least: float) -> float:
    """The smallest of 1, 2 and 5 times a power of ten that is at least `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(step for step in (power, 2 * power, 5 * power, 10 * power) if step >= least)


def _rows(card: CardData, scores: Sequence[float]) -> list[tuple[str, str]]:
    return list(zip(map(format_number, scores), map(percent, card.risk(scores).tolist()), strict=True))


def _with_tails_merged(rows: list[tuple[str, str]]) -> list[tuple[str, str]]:
    low = [row for row in rows if row[1] == percent(0)]
    high = [row for row in rows if row[1] == percent(1)]
    middle = rows[len(low) : len(rows) - len(high)]
    first = [(f"{low[0][0]} to {low[-1][0]}", percent(0))] if len(low) > 1 else low
    last = [(f"{high[0][0]} to {high[-1][0]}", percent(1))] if len(high) > 1 else high
    return first + middle + last
