"""`lcpa predict`: a score and a risk for every row."""

from __future__ import annotations

import re
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator

import numpy as np

from lcpa.base.columns import Cells
from lcpa.base.files import atomic_path, check_writable
from lcpa.base.numerals import format_number
from lcpa.card.scorecard import Scorecard
from lcpa.card.wording import counted
from lcpa.front.cli.console import Exit, complain, say, say_notices
from lcpa.front.cli.inputs import card_columns, open_table
from lcpa.front.tables.numerals import marks_that_fit

BLOCK_ROWS = 100_000
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def run(args: Namespace) -> Exit:
    """Write one CSV row per input row. A row that cannot be scored gets a note instead of a risk."""
    card = Scorecard.load(args.model)
    if args.output is not None:
        check_writable(args.output, [args.model, args.table])
    for name in {"score", "risk", "note"}.intersection(args.keep):
        raise ValueError(f"--keep cannot copy {name!r}, as the output has its own column of that name")
    table = open_table(args, card.columns)
    say_notices(table.notices, sys.stderr)
    output = {name: _text_fields(table.text(name)) for name in map(table.find, args.keep)}
    columns = card_columns(table, [card])
    scores, notes = (
        (card.scores(columns, unseen="zero"), {}) if args.unseen == "zero" else card.score_rows(columns)
    )

    distinct, positions = np.unique(scores, return_inverse=True)
    output["score"] = _number_fields(distinct, format_number)[positions]
    output["risk"] = _number_fields(card.risk(distinct), repr)[positions]
    if notes:
        output["note"] = np.full(len(scores), "", dtype=object)
        output["note"][list(notes)] = [_field(note) for note in notes.values()]
    _write(output, args.output)
    if notes:
        row = min(notes)
        complain(
            f"{len(notes):,} of {counted(len(scores), 'row')} could not be scored and got an empty risk: "
            f"see the note column. In data row {row + 1}, {notes[row]}"
        )
    return Exit.INCOMPLETE if notes else Exit.OK


def _field(text: str) -> str:
    """One CSV field, which a spreadsheet will not run as a formula."""
    if text.startswith(("=", "+", "-", "@")) and not marks_that_fit(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _text_fields(cells: Cells) -> np.ndarray:
    return np.array([_field(text) for text in cells.texts], dtype=object)[cells.codes]


def _number_fields(values: np.ndarray, spell: Callable[[float], str]) -> np.ndarray:
    return np.array(["" if value != value else spell(value) for value in values.tolist()], dtype=object)


def _blocks(output: dict[str, np.ndarray]) -> Iterator[bytes]:
    yield (",".join(map(_field, output)) + "\n").encode()
    for start in range(0, len(output["risk"]), BLOCK_ROWS):
        rows = zip(*(column[start : start + BLOCK_ROWS].tolist() for column in output.values()), strict=True)
        yield ("\n".join(map(",".join, rows)) + "\n").encode()


def _write(output: dict[str, np.ndarray], path: str | None) -> None:
    if path is not None:
        with atomic_path(path) as temporary, temporary.open("wb") as file:
            file.writelines(_blocks(output))
        say(f"Wrote {counted(len(output['risk']), 'row')} to {path}", sys.stderr)
    elif sys.stdout.isatty() or not hasattr(sys.stdout, "buffer"):
        for block in _blocks(output):
            say(block.decode().removesuffix("\n"))
    else:
        sys.stdout.buffer.writelines(_blocks(output))
