"""Say how `lcpa check` read a table, wherever a feature's name alone would not tell.

The rules come from the proof, which anyone can edit. So what they did to the cells is found by applying them,
nothing is cut short, and whatever cannot be put into words is refused.
"""

from __future__ import annotations

import dataclasses
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from lcpa.base.columns import Cells, Column, as_cells
from lcpa.base.numerals import parse_measurement, single_precision
from lcpa.card.conditions import BLANK, COMPARISONS, Rule, Source, TypedColumn, by_column
from lcpa.front.cli.inputs import READING_FLAGS, Labels, flag
from lcpa.proof.checker.readers import ProofError
from lcpa.proof.checker.wording import number, quoted

#: The fields whose effect on a feature is printed here or in its name, or that have none.
#: Any other must keep its default. So must `others`, which would let unlisted categories pass as 0.
KNOWN_FIELDS = {
    Rule: {"source", "test", "value"},
    Source: {
        "name",
        "kind",
        "levels",
        "blanks",
        "missing",
        "spellings",
        "ordered",
        "unit",
        "censored",
        "span",
        "infinite",
        "special",
        "unseen_special",
        "merged",
    },
}
_KINDS = {"number": "numbers", "text": "categories", "boolean": "yes or no"}


def table_lines(args: Namespace, labels: Labels) -> Iterator[str]:
    """The label, weights, risks, offset and reading flags, whether they were typed or came from the proof."""
    events = ", ".join(map(repr, labels.event))
    yield f"The event is that {labels.name!r} is {'one of ' * (len(labels.event) > 1)}{events}."
    if labels.timing is not None:
        yield (
            f"It counts if {labels.timing.name!r} is at most {number(labels.timing.horizons[-1])}. "
            "A row with no event and an earlier time is censored."
        )
    if args.weight is not None:
        yield f"The rows are weighted by {args.weight!r}."
    if args.risks is not None:
        yield f"The given risks are the column {args.risks!r}."
    if args.offset is not None:
        yield f"The offset is the column {args.offset!r}."
    for name in READING_FLAGS:
        if getattr(args, name) is not None:
            yield f"The table was read with {flag(name)} set to {getattr(args, name)!r}."


def column_lines(rules: Sequence[Rule], columns: Mapping[str, Column]) -> list[str]:
    """Every cell of `columns` must be one that the rules can score."""
    by_kind: dict[str, list[str]] = {}
    lines = []
    any_blank = False
    for name, numbered in by_column(rules).items():
        own = list(numbered.values())
        source = own[0].source
        _refuse_unknown(source, name)
        for rule in own:
            _refuse_unknown(rule, name)
        typed = source.read(columns[name])
        by_kind.setdefault(_KINDS[source.kind], []).append(name)
        any_blank = any_blank or bool(typed.blank.any())

        facts = list(_blanks(source, columns[name], typed))
        if source.kind == "number":
            facts += _numbers(source, own, columns[name], typed)
        else:
            facts += _categories(source, own, as_cells(columns[name]))
        if facts:
            lines.append(f"  {quoted(name)}: {'; '.join(facts)}.")

    kinds = [f"Read as {kind}: {_all(names)}." for kind, names in by_kind.items() if kind != "numbers"]
    if "numbers" in by_kind:
        kinds.append(f"{'The other' if kinds else 'All'} columns were read as numbers.")
    if any_blank:
        kinds.append('A blank meets no condition but "is missing".')
    return [*kinds, *lines]


def _refuse_unknown(described: Rule | Source, column: str) -> None:
    for field in dataclasses.fields(described):
        value = getattr(described, field.name)
        if field.name not in KNOWN_FIELDS[type(described)] and value != field.default:
            raise ProofError(
                f"the proof reads column {column!r} with {field.name} set to {value!r:.80}, "
                "which a check cannot vouch for"
            )


def _blanks(source: Source, column: Column, typed: TypedColumn) -> Iterator[str]:
    found = []
    if typed.blank.any():
        cells = as_cells(column[np.flatnonzero(typed.blank)])
        found = [cells.texts[code] for code in np.unique(cells.codes)]
    marks = [text for text in dict.fromkeys([*source.missing, *found]) if text]
    if marks:
        yield f"read as a blank: {_all(marks)}"


def _categories(source: Source, rules: Sequence[Rule], cells: Cells) -> Iterator[str]:
    for k, level in enumerate(source.levels):
        position = source.position(level)
        if position >= 0 and position != k:
            raise ProofError(f"the proof reads {level!r} in column {source.name!r} as another category")
    for code in source.missing:
        if source.position(code) != BLANK:
            raise ProofError(f"the proof has {code!r} in column {source.name!r} as a blank and as a category")

    if source.ordered:
        yield "the order is " + " < ".join(map(quoted, source.levels[: source.ordered]))
        if source.ordered < len(source.levels):
            yield f"outside that order, and so meeting no threshold: {_all(source.levels[source.ordered :])}"
    if any(rule.test == "value" for rule in rules):
        yield f"{quoted(source.levels[0])} is 0 and {quoted(source.levels[1])} is 1"

    seen = set()
    for code in np.unique(cells.codes):
        text = cells.texts[code]
        position = source.position(text)
        if position >= 0:
            level = source.levels[int(position)]
            seen.add(level)
            if text != level:
                yield f"{quoted(text)} is read as {quoted(level)}"
    if len(seen) < len(source.levels):
        yield f"in no row: {_all(level for level in source.levels if level not in seen)}"


def _numbers(source: Source, rules: Sequence[Rule], column: Column, typed: TypedColumn) -> Iterator[str]:
    if source.unit:
        yield f"the unit {source.unit!r} after a number is left off"
    if source.special:
        yield f"special codes, which meet no threshold: {_all(map(number, source.special))}"
    if np.isinf(typed.values).any():
        yield "infinity counts as a number"
    if isinstance(column, Cells):
        yield from _words_as_numbers(source, column, typed)
    for value in dict.fromkeys(rule.operand for rule in rules if rule.test in COMPARISONS):
        narrow = single_precision(value)
        if narrow != value and (typed.values == narrow).any():
            yield f"{number(narrow)} is read as {number(value)}"
    absent = [level for level in source.levels if not (typed.values == level).any()]
    if absent:
        yield f"in no row: {_all(map(number, absent))}"


def _words_as_numbers(source: Source, cells: Cells, typed: TypedColumn) -> Iterator[str]:
    """The cells that were read as a number that they do not plainly spell."""
    codes, rows = np.unique(cells.codes, return_index=True)
    changed = ~typed.blank[rows] & (typed.values[rows] != cells.values[codes])
    limit = None
    for code, row in zip(codes[changed], rows[changed], strict=True):
        text = cells.texts[code]
        written = parse_measurement(text, cells.decimal)
        if typed.censored is not None and typed.censored[row]:
            limit = text
        elif not (written and written.unit == source.unit and written.number == typed.values[row]):
            yield f"{quoted(text)} is read as {number(typed.values[row])}"
    if limit is not None:
        yield f"a limit such as {limit!r} meets the conditions that every number within it meets"


def _all(texts: Iterable[str]) -> str:
    return ", ".join(map(quoted, texts))
