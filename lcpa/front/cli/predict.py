"""`lcpa predict`: a score and a risk for every row."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Callable, Iterator

import numpy as np

from lcpa.base.columns import Cells
from lcpa.base.files import atomic_path
from lcpa.base.numerals import format_number
from lcpa.card.conditions import Rule, Source, apply_rules
from lcpa.card.exports import risk_names
from lcpa.card.fitted_to import nothing_found
from lcpa.card.reasons import ranked_reasons
from lcpa.card.scorecard import Scorecard
from lcpa.card.spreadsheet import csv_field
from lcpa.card.unseen import FILLS, advice
from lcpa.card.wording import counted
from lcpa.front.cli.console import Exit, complain, say, say_notices, with_flags, write_data
from lcpa.front.cli.inputs import card_columns, check_outputs, find_offset, offset_column, open_table
from lcpa.front.tables import Table

BLOCK_ROWS = 100_000


def run(args: Namespace) -> Exit:
    """Write one CSV row per input row. A row with a cell that cannot be scored gets a note."""
    card = Scorecard.load(args.model)
    check_outputs(args)
    offset_name = offset_column(args, [card]) if card.calibrated else None
    table = open_table(args, [*card.columns, offset_name])
    say_notices(table.notices, sys.stderr)
    columns = card_columns(table, [card])
    unseen = args.unseen if args.unseen in FILLS else "nan"
    scores, notes = card.score_rows(columns, unseen)
    distinct, positions = np.unique(scores, return_inverse=True)
    own = {"score": _number_fields(distinct, format_number)[positions]}
    no_offset: dict[int, str] = {}
    if card.calibrated:
        if offset_name is not None:
            offset, no_offset = _read_offset(table, find_offset(table, offset_name))
            distinct, positions = np.unique(scores + offset / card.scale, return_inverse=True)
        for name, horizon in {"risk": card.horizon, **risk_names(card)}.items():
            risks = card.risk(distinct, horizon, offset=0.0 if card.has_offset else None)
            own[name] = _number_fields(risks, repr)[positions]
    else:
        say_notices(["The card gives scores but no risks; `lcpa recalibrate` fits those."], sys.stderr)
    if nothing := nothing_found(card):
        say_notices([nothing], sys.stderr)
    explained = card.explain(columns, unseen) if args.explain else {}
    for variable, points in explained.items():
        distinct, positions = np.unique(points, return_inverse=True)
        own[f"points: {variable}"] = _number_fields(distinct, format_number)[positions]
    if args.reasons is not None:
        names = np.array([*map(csv_field, card.variables), ""], dtype=object)
        for rank, ranked in enumerate(ranked_reasons(card, columns, args.reasons, unseen).T, 1):
            own[f"reason {rank}"] = names[ranked]
    far = card.far_values(columns)
    if remarks := _joined(notes, no_offset, far):
        own["note"] = np.full(len(scores), "", dtype=object)
        own["note"][list(remarks)] = [csv_field(note) for note in remarks.values()]

    kept = [table.find(name) for name in args.keep]
    for name in {*own, "risk", "note"}.intersection(kept):
        raise ValueError(f"--keep cannot copy {name!r}, as the output has its own column of that name")
    _write({name: _text_fields(table.text(name)) for name in kept} | own, args.output)
    for noted in filter(None, [far, notes if unseen in FILLS else {}]):
        first = f"in data row {min(noted) + 1}, {noted[min(noted)]}"
        say_notices([f"See the note column for {counted(len(noted), 'row')}: {first}."], sys.stderr)
    unscored = {} if unseen in FILLS else notes
    if not (empty := _joined(unscored, no_offset)):
        return Exit.OK
    complain(
        f"{len(empty):,} of {counted(len(scores), 'row')} could not be scored and got an empty risk: see the "
        f"note column. In data row {min(empty) + 1}, {empty[min(empty)]}."
        + f" {with_flags(advice([card]))}"
        * bool(unscored)
    )
    return Exit.INCOMPLETE


def _read_offset(table: Table, name: str) -> tuple[np.ndarray, dict[int, str]]:
    """Each row's offset, and a note on each cell that holds none. Its offset is NaN."""
    found = apply_rules([Rule(Source(name))], {name: table[name]})
    notes = dict.fromkeys(np.flatnonzero(found.unscorable).tolist(), f"the offset {name} is not a number")
    return np.where(found.unscorable, np.nan, found.values[:, 0]), notes


def _joined(*notes: dict[int, str]) -> dict[int, str]:
    """All the notes on each row."""
    return {row: "; ".join(each[row] for each in notes if row in each) for row in set().union(*notes)}


def _text_fields(cells: Cells) -> np.ndarray:
    return np.array([csv_field(text) for text in cells.texts], dtype=object)[cells.codes]


def _number_fields(values: np.ndarray, spell: Callable[[float], str]) -> np.ndarray:
    return np.array(["" if value != value else spell(value) for value in values.tolist()], dtype=object)


def _blocks(output: dict[str, np.ndarray]) -> Iterator[str]:
    yield ",".join(map(csv_field, output)) + "\n"
    for start in range(0, len(output["score"]), BLOCK_ROWS):
        rows = zip(*(column[start : start + BLOCK_ROWS].tolist() for column in output.values()), strict=True)
        yield "\n".join(map(",".join, rows)) + "\n"


def _write(output: dict[str, np.ndarray], path: str | None) -> None:
    if path is None:
        write_data(_blocks(output))
        return
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        file.writelines(block.encode() for block in _blocks(output))
    say(f"Wrote {counted(len(output['score']), 'row')} to {path}", sys.stderr)
