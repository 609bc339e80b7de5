"""Turn the arguments that subcommands share into a table, labels and weights."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lcpa.base import limits
from lcpa.base.columns import Column
from lcpa.base.labels import as_events, label_key, label_values
from lcpa.card.conditions import Source
from lcpa.card.scorecard import Scorecard
from lcpa.card.wording import counted, either
from lcpa.front.features.profiles import profile_column
from lcpa.front.tables import Table, read_table


def open_table(args: Namespace, expect: Iterable[str | None]) -> Table:
    """The table named on the command line."""
    return read_table(
        args.table,
        header=args.header,
        delimiter=args.delimiter,
        decimal={"point": ".", "comma": ",", None: None}[args.decimal],
        encoding=args.encoding,
        sheet=args.sheet,
        expect=[name for name in expect if name is not None],
    )


@dataclass(frozen=True, eq=False)
class Labels:
    """The label column, for the labelled `rows` of a table."""

    name: str
    rows: Any  # an index into the table's columns
    events: np.ndarray
    event: tuple[Any, ...]
    other: tuple[Any, ...]
    weights: np.ndarray | None
    notices: tuple[str, ...]

    def to_dict(self) -> dict[str, int]:
        """The rows on each side of the label."""
        n_events = int(self.events.sum())
        return {"rows": len(self.events), "events": n_events, "non_events": len(self.events) - n_events}

    def __str__(self) -> str:
        n_rows, n_events, n_others = self.to_dict().values()
        return (
            f"{counted(n_events, 'event')} ({self.name} = {either(self.event, most=6)}; "
            f"{n_events / n_rows:.1%}) "
            f"and {counted(n_others, 'non-event')} ({either(self.other, most=6)})"
        )


def read_labels(
    table: Table, target: str, positive: Sequence[Any], args: Namespace, all_occur: bool
) -> Labels:
    """Read the label and the weights. Unless `all_occur`, some of the `positive` values may be absent."""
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

    event = _event(name, values, positive, all_occur)
    events = np.array([value in event for value in values])[slots[rows]]
    other = tuple(value for value in values if value not in event)
    weights = None if args.weight is None else _read_weights(table, table.find(args.weight), rows)
    return Labels(name, rows, events, event, other, weights, tuple(notices))


def _event(name: str, values: list[Any], positive: Sequence[Any], all_occur: bool) -> tuple[Any, ...]:
    if len(values) == 1:
        raise ValueError(f"the label {name!r} has only one class: it is {values[0]!r} in every row")
    if not positive:
        try:
            return as_events(np.array(values, dtype=object), None, len(values))[1]
        except ValueError:
            raise ValueError(
                f"the label {name!r} has {len(values):,} values ({limits.listing(values)}). "
                "Say which of them mean the event with --positive"
            ) from None
    found = {label_key(value) for value in values}
    absent = [value for value in positive if label_key(value) not in found]
    if absent and (all_occur or len(absent) == len(positive)):
        raise ValueError(
            f"the label {name!r} is never {absent[0]!r}; it has {limits.listing(values)}. "
            "Name the event's values with --positive, separated by spaces"
        )
    event = tuple(value for value in values if label_key(value) in set(map(label_key, positive)))
    if len(event) == len(values):
        raise ValueError(f"every value of the label {name!r} means the event, which leaves only one class")
    return event


def _read_weights(table: Table, name: str, rows: Any) -> np.ndarray:
    weights = Source(name).read(table[name])[0].astype(float)
    for row in np.arange(len(weights))[rows][~(weights[rows] >= 0)][:1]:
        text = table.text(name)[row : row + 1].texts[0]
        raise ValueError(
            f"the weight {name!r} is {text!r} in data row {row + 1}; it must be a number, 0 or more"
        )
    return weights[rows]


def two_valued_columns(table: Table) -> list[str]:
    """The columns that could be a label as they are."""

    def is_two_valued(name: str) -> bool:
        try:
            return len(profile_column(name, table[name]).distinct) == 2
        except ValueError:
            return False

    return list(filter(is_two_valued, table))


def card_columns(table: Table, cards: Iterable[Scorecard]) -> dict[str, Column]:
    """The columns that these cards need, under the cards' names for them."""
    columns: dict[str, Column] = {}
    for card in cards:
        texts = {rule.source.name for rule in card.rules or () if rule and rule.source.kind == "text"}
        for name in card.columns:
            if name not in columns:
                try:
                    found = table.find(name)
                except ValueError as error:
                    raise ValueError(
                        f"the card needs {limits.listing(card.columns, 20)}, but {error}"
                    ) from None
                columns[name] = table.text(found) if name in texts else table[found]
    # A card with no features reads no column, but still scores every row.
    return columns or {"": np.zeros(table.shape[0], dtype=np.uint8)}
