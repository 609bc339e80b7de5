"""Turn the arguments that subcommands share into a table, labels and weights."""

from __future__ import annotations

import os
import re
from argparse import Namespace
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lcpa.base import limits
from lcpa.base.censoring import as_horizons, by_horizon, check_horizon, sole_event
from lcpa.base.columns import Column, is_non_answer
from lcpa.base.files import check_writable
from lcpa.base.labels import choose_event, label_values
from lcpa.card import unseen
from lcpa.card.conditions import Source
from lcpa.card.horizons import time_text
from lcpa.card.scorecard import Scorecard
from lcpa.card.wording import counted, either
from lcpa.front.cli.console import WORDS, Exit, complain, say, say_notices, with_flags
from lcpa.front.tables import Table, read_table
from lcpa.front.tables.header import name_key
from lcpa.front.text import weight

READING_FLAGS = ("header", "delimiter", "quotes", "decimal", "encoding", "sheet")
_INPUTS = ("table", "model", "other", "constraints", "initial")
_OUTPUTS = ("output", "report", "proof", "checkpoint", "master_file")


def given(args: Namespace, names: Iterable[str]) -> dict[str, Any]:
    """Those of these settings that were typed."""
    return {name: getattr(args, name) for name in names if hasattr(args, name)}


def flag(name: str) -> str:
    """The flag that sets a keyword."""
    return "--" + name.replace("_", "-")


def check_outputs(args: Namespace) -> None:
    """Refuse, before any work, an output that cannot be written or that would replace another file in use."""
    inputs = [path for path in given(args, _INPUTS).values() if path is not None]
    seen: dict[str, str] = {}
    for name, path in given(args, _OUTPUTS).items():
        if path is not None:
            if (first := seen.setdefault(os.path.realpath(path), name)) != name:
                raise ValueError(f"{flag(first)} and {flag(name)} are the same file, {path}")
            check_writable(path, inputs)


def pair(text: str, name: str, form: str, known: Collection[str] = ()) -> tuple[str, str]:
    """The two sides of a flag's NAME=VALUE. A name among `known` may itself hold an equals sign."""
    splits = [(text[:k].strip(), text[k + 1 :].strip()) for k, mark in enumerate(text) if mark == "=" and k]
    if not splits:
        raise ValueError(f"{flag(name)} takes {form}, not {text!r}")
    return next((split for split in splits if split[0] in known), splits[0])


def open_table(args: Namespace, expect: Iterable[str | None]) -> Table:
    """The table named on the command line, with notices on only the columns that the command uses."""
    options = given(args, READING_FLAGS)
    options["decimal"] = WORDS["decimal"].get(args.decimal)
    names = [name for name in expect if name is not None]
    table = read_table(args.table, **options, expect=names)
    features = getattr(args, "features", None)  # empty for all of them; None if the command takes a card's
    if features is None or features:
        used = set(map(name_key, [*names, *(features or ())]))
        table.keep_notices(lambda name: name_key(name) in used)
    else:
        dropped = set(map(name_key, args.drop))
        table.keep_notices(lambda name: name_key(name) not in dropped)
    return table


class Timing(NamedTuple):
    """The column of follow-up, its times in the labelled rows, and the horizons."""

    name: str
    times: np.ndarray
    horizons: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Labels:
    """The label column, for the labelled `rows` of a table. With `timing`, it says how follow-up ended."""

    name: str
    rows: Any  # an index into the table's columns
    events: np.ndarray
    event: tuple[Any, ...]
    other: tuple[Any, ...]
    weights: np.ndarray | None
    notices: tuple[str, ...]
    timing: Timing | None = None
    offset_name: str | None = None
    offset: np.ndarray | None = None

    @property
    def follow_up(self) -> dict[str, Any]:
        """The keywords `follow_up` and `horizon`, or none."""
        return (
            {} if self.timing is None else {"follow_up": self.timing.times, "horizon": self.timing.horizons}
        )

    def to_dict(self) -> dict[str, Any]:
        """The rows on each side of the label; with follow-up, as far as is known at the last horizon."""
        if self.timing is None:
            n_events = int(self.events.sum())
            return {"rows": len(self.events), "events": n_events, "non_events": len(self.events) - n_events}
        name, times, horizons = self.timing
        events, weights = by_horizon(times, self.events, self.weights, horizons[-1])
        censored = ~events & (times < horizons[-1])
        return {
            "rows": len(events),
            "events": int(events.sum()),
            "non_events": int((~events & ~censored).sum()),
            "censored": int(censored.sum()),
            "follow_up": name,
            "horizons": list(horizons),
            "kaplan_meier_risk": float(np.average(events, weights=weights)),
        }

    def __str__(self) -> str:
        if self.timing is not None:
            found = self.to_dict()
            when = time_text(self.timing.horizons[-1:], self.timing.name, None)
            event = either(self.event, most=6)
            return (
                f"By {when}: {counted(found['events'], 'event')} ({self.name} = {event}), "
                f"{found['non_events']:,} with none, and {found['censored']:,} censored before then\n"
                f"Kaplan-Meier risk{', by weight' * (self.weights is not None)}: "
                f"{found['kaplan_meier_risk']:.1%}"
            )
        n_rows, n_events, n_others = self.to_dict().values()
        text = (
            f"{counted(n_events, 'event')} ({self.name} = {either(self.event, most=6)}; "
            f"{n_events / n_rows:.1%}) "
            f"and {counted(n_others, 'non-event')} ({either(self.other, most=6)})"
        )
        if self.weights is not None and (total := self.weights.sum()) > 0:
            hits = self.weights[self.events].sum()
            text += f"\nBy weight: {weight(hits)} events of {weight(total)} ({hits / total:.1%})"
        return text


def read_labels(
    table: Table, target: str, args: Namespace, usual_event: Sequence[Any] | None = None
) -> Labels:
    """Read the label and what goes with it. `usual_event` is a card's; the table may lack some of it."""
    if args.weight is None and getattr(args, "weights_are", None):
        raise ValueError("--weights-are needs --weight")
    name = table.find(target)
    values, slots = label_values(table[name])
    labelled = slots >= 0
    notices = []
    if not labelled.all():
        missing, first = int((~labelled).sum()), labelled.argmin() + 1
        if not (args.drop_unlabelled and labelled.any()):
            raise ValueError(
                f"the label {name!r} is missing in {counted(missing, 'row')}, first in data row {first}. "
                "Fill in or remove such rows, or leave them out with --drop-unlabelled"
            )
        notices.append(f"Left out {counted(missing, 'row')} with no label.")
    rows = slice(None) if labelled.all() else np.flatnonzero(labelled)

    positive, typed = args.positive or usual_event or None, bool(args.positive)
    timed = getattr(args, "follow_up", None) is not None
    event = sole_event(np.array(values, dtype=object), positive) if timed else ()
    event = event or choose_event(values, positive, f"the label {name!r}", "--positive", all_occur=typed)
    events = np.array([value in event for value in values])[slots[rows]]
    other = tuple(value for value in values if value not in event)
    if unknown := [value for value in other if len(other) > 1 and _means_unknown(value)]:
        count = np.isin(slots, [values.index(value) for value in unknown]).sum()
        notices.append(
            f"The label {name!r} is {either(map(repr, unknown), most=6)} in {counted(count, 'row')}, "
            f"each counted as {'censored' if timed else 'a non-event'}. If the outcome is not known there, "
            "make those cells blank and use --drop-unlabelled."
        )
    weights = None if args.weight is None else read_weights(table, table.find(args.weight), rows)
    timing = _timing(table, name, args, rows, weights)
    labels = Labels(name, rows, events, event, other, weights, tuple(notices), timing)
    if getattr(args, "offset", None) is None:
        return labels
    if (column := table.find(args.offset)) in (name, timing and timing.name):
        raise ValueError(f"column {column!r} is the label or the follow-up, so it cannot hold the offset")
    span = (-limits.MAX_OFFSET, limits.MAX_OFFSET)
    offset = _read_amounts(table, column, rows, "offset", span, "the row's log-odds")
    return replace(labels, offset_name=column, offset=offset)


def offset_column(args: Namespace, cards: Sequence[Scorecard]) -> str | None:
    """The column that --offset names, or else the one that the cards with an offset were fitted with."""
    names = {card.offset_name for card in cards if card.has_offset}
    if args.offset is not None and not names:
        raise ValueError("the card was fitted without an offset, so it takes no --offset")
    if args.offset is None and (None in names or len(names) > 1):
        raise ValueError("the card gives no risks without its offset; name that column with --offset")
    return args.offset or next(iter(names), None)


def find_offset(table: Table, name: str) -> str:
    """`table.find`, with a message that says why the column is needed."""
    try:
        return table.find(name)
    except ValueError as error:
        raise ValueError(f"the card needs an offset, whose column --offset names, but {error}") from None


def _timing(
    table: Table, label: str, args: Namespace, rows: Any, weights: np.ndarray | None
) -> Timing | None:
    column, typed = getattr(args, "follow_up", None), getattr(args, "horizon", None)
    if column is None and not typed:
        return None
    if column is None:
        raise ValueError("--horizon needs --follow-up: the column of times to the event or to last contact")
    if not typed:
        raise ValueError("--follow-up needs --horizon: the time by which the event counts")
    name = table.find(column)
    if name == label or (args.weight is not None and name == table.find(args.weight)):
        raise ValueError(f"column {name!r} is the label or the weight, so it cannot hold the follow-up")
    horizons = as_horizons([time for text in typed for time in _horizons(str(text))])
    times = _read_amounts(table, name, rows, "follow-up", (0, limits.MAX_WHOLE), "a number, 0 or more")
    check_horizon(times, weights, horizons[-1])
    return Timing(name, times, horizons)


def _horizons(text: str) -> list[float]:
    """One time, or a list with commas. 1,825 and 2,5 may each be one number, and so are refused."""
    with suppress(ValueError):
        if not re.fullmatch(r"\d,(\d{3}|5)", text):
            return [float(part) for part in text.split(",")]
    raise ValueError(f"--horizon takes numbers such as 2.5 or 1825, with spaces between them, not {text!r}")


def _means_unknown(label: Any) -> bool:
    """Whether a label is a word such as "Refused", or a code such as -9 or 99."""
    return is_non_answer(text := str(label)) or re.match(r"(-[2-9]|-?9+[7-9])\b(?![.]\d)", text) is not None


def read_risks(table: Table, column: str, rows: Any) -> np.ndarray:
    """The risks that `--risks` names. A fit and the check of its proof must read them alike."""
    return _read_amounts(table, table.find(column), rows, "risk", (0, 1), "a number from 0 to 1")


def read_weights(table: Table, name: str, rows: Any) -> np.ndarray:
    return _read_amounts(table, name, rows, "weight", (0, np.inf), "a number, 0 or more")


def _read_amounts(
    table: Table, name: str, rows: Any, role: str, span: tuple[float, float], wanted: str
) -> np.ndarray:
    values, _, censored = Source(name).read(table[name])
    amounts = np.where(censored is not None and censored != 0, np.nan, values.astype(float))  # as for >90
    allowed = (amounts[rows] >= span[0]) & (amounts[rows] <= span[1])
    for row in np.arange(len(amounts))[rows][~allowed][:1]:
        text = table.text(name)[row : row + 1].texts[0]
        found = repr(text) if text else "blank"
        raise ValueError(f"the {role} {name!r} is {found} in data row {row + 1}; it must be {wanted}")
    return amounts[rows]


def card_columns(table: Table, cards: Iterable[Scorecard], rows: Any = slice(None)) -> dict[str, Column]:
    """The columns that these cards need, under the cards' names for them."""
    columns: dict[str, Column] = {}
    for card in cards:
        texts = {rule.source.name for rule in card.rules or () if rule and rule.source.needs_text}
        for name in card.columns:
            if name not in columns:
                try:
                    found = table.find(name, [*card.columns, card.label_name or ""])
                except ValueError as error:
                    raise ValueError(
                        f"the card needs {limits.listing(card.columns, 20)}, but {error}"
                    ) from None
                columns[name] = (table.text(found) if name in texts else table[found])[rows]
    # A card with no features reads no column, but still scores every row.
    return columns or {"": np.zeros(table.shape[0], dtype=np.uint8)[rows]}


class LabelledRows(NamedTuple):
    """A table on which saved cards are judged. `keywords` are the X, y and so on of `lcpa.evaluate`."""

    title: str
    table: Table
    labels: Labels
    keywords: dict[str, Any]

    @classmethod
    def read(cls, args: Namespace, cards: Sequence[Scorecard]) -> LabelledRows:
        """The label, event and follow-up are those of the first card that has them, unless typed."""
        target = args.target or next(filter(None, (card.label_name for card in cards)), None)
        if target is None:
            raise ValueError(f"{args.model} does not name its label column; name it with --target")
        if timed := next((card for card in cards if card.horizons), None):
            args.follow_up = args.follow_up or timed.follow_up_name
            args.horizon = args.horizon or timed.horizons
            if args.follow_up is None:
                raise ValueError(
                    f"{args.model} does not name its column of follow-up; name it with --follow-up"
                )
        args.offset = offset_column(args, cards)
        table = open_table(args, [target, args.follow_up, args.offset, *cards[0].columns])
        if args.offset is not None:
            find_offset(table, args.offset)
        labels = read_labels(table, target, args, next(filter(None, (card.event for card in cards)), None))
        keywords = {"X": card_columns(table, cards, labels.rows), "y": labels.events, "positive": True}
        keywords |= {"sample_weight": labels.weights, "unseen": args.unseen, **given(args, ["weights_are"])}
        return cls(
            Path(args.table).name, table, labels, keywords | labels.follow_up | {"offset": labels.offset}
        )

    @property
    def notices(self) -> list[str]:
        return [*self.table.notices, *self.labels.notices]

    def to_dict(self) -> dict[str, Any]:
        """What was read, ready for JSON."""
        return {"label": self.labels.name, "event": list(self.labels.event), "notices": self.notices}

    def describe(self) -> None:
        """Print what was read."""
        say(f"{self.title}: {counted(len(self.labels.events), 'row')}\n{self.labels}")
        say_notices(self.notices)


def skipped_status(skipped: Mapping[int, str], cards: Sequence[Scorecard] = ()) -> Exit:
    """Say so if rows that a card cannot score were left out."""
    if skipped:
        complain(
            f"left out {counted(len(skipped), 'row')} that the card cannot score; in one, "
            f"{skipped[min(skipped)]}. {with_flags(unseen.advice(cards))}"
        )
    return Exit.INCOMPLETE if skipped else Exit.OK
