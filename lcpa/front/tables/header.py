"""Find the table within a grid: its header, and the rows that are data."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lcpa.base import limits
from lcpa.base.columns import MISSING_MARKS
from lcpa.front.tables.grids import QUOTE_ADVICE, Grid
from lcpa.front.tables.numerals import marks_that_fit

_TOTAL = re.compile(r"(grand |sub)?(totals?|sum)\b.{0,20}", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Layout:
    """names: one per column, "" if it has none. rows: the data. gaps: the empty rows among the data."""

    names: list[str]
    rows: np.ndarray
    gaps: np.ndarray
    notices: list[str]


def name_key(name: str) -> str:
    """What is left of a column's name without its letter case, spaces and underscores."""
    return "".join(name.casefold().replace("_", "").split())


def row_with_names(head: list[list[str]], names: Sequence[str]) -> int | None:
    """The fullest row that holds all these column names. A number proves nothing, as data holds those."""
    wanted = {name_key(name) for name in names if not marks_that_fit(name)}
    rows = [index for index, row in enumerate(head[:50]) if wanted and wanted <= set(map(name_key, set(row)))]
    return max(rows, key=lambda index: _filled(head[index]), default=None)


def find_layout(grid: Grid, header: bool | None, expect: Sequence[str], sniffed: bool) -> Layout:
    """Set titles, units, empty rows, totals and footnotes aside, and check that the other rows are whole.

    `header` says whether there is one, if the user did; `expect` holds names that it should have.
    `sniffed` says that the delimiter is the reader's guess.
    """
    head = grid.head
    if not any(map(any, head)):
        raise ValueError("the file is empty")
    top = None if header is False else row_with_names(head, expect)
    if top is None:
        top = _first_full_row(head)
        if sniffed:
            _check_split(head[top:], grid.delimiter)
        header = _is_header(head[top], head[top + 1 :], expect) if header is None else header
        while not header and top > 0 and _may_be_data(head[top - 1], head[top]):
            top -= 1
    else:
        header = True
    notices = []
    if titles := [row for row in head[:top] if any(row)]:
        first = next(cell for cell in titles[0] if cell)
        notices.append(f"Skipped {len(titles)} line(s) above the table, starting {first[:40]!r}.")

    names = [" ".join(cell.split()) for cell in head[top]] if header else [""] * len(head[top])
    is_data = np.arange(grid.n_rows) >= top + header
    empty = grid.empty_rows()
    is_data[empty] = False
    rows = np.flatnonzero(is_data)
    rows = _without_trimmings(grid, rows, header and len(names) > 1, notices)
    if len(rows) == 0:
        raise ValueError("the table has a header but no rows")
    _check_widths(grid, names, rows)
    gaps = empty[(empty >= top + header) & (empty < rows[-1])]
    if grid.n_columns > 1:
        gaps = np.setdiff1d(gaps, grid.short_rows(len(names)))  # a blank line is no row at all
    return Layout(names, rows, gaps, notices)


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _first_full_row(head: list[list[str]]) -> int:
    counts = sorted(filter(None, map(_filled, head)))
    typical = counts[len(counts) * 3 // 4]
    return next(index for index, row in enumerate(head) if len(row) >= typical and _filled(row) > typical / 2)


def _check_split(rows: list[list[str]], delimiter: str) -> None:
    """A separator that is left in every row is likely the true one, outvoted by decimal commas or a quote."""
    lines = ["".join(row) for row in rows if any(row)]
    whole = max(map(len, rows)) == 1
    for mark in ",;\t" if whole else ";\t" if delimiter == "," else "":
        if all(mark in line for line in lines):
            name = "tab" if mark == "\t" else repr(mark)
            raise ValueError(
                f"its lines do not split at their {name}. {QUOTE_ADVICE}"
                if whole
                else f"it is unclear whether ',' or {name} separates the columns: say which with --delimiter"
            )


def _may_be_data(row: list[str], below: list[str]) -> bool:
    """Whether a sparse row above a table with no header is a case with many blanks rather than a title."""
    return len(row) == len(below) and (_filled(row) > 1 or any(map(marks_that_fit, row)) or not any(row))


def _cells_under(position: int, below: list[list[str]]) -> list[str]:
    cells = (row[position] for row in below[:100] if position < len(row))
    return [cell for cell in cells if cell.lower() not in MISSING_MARKS]


def _mostly_numbers(cells: list[str]) -> bool:
    return sum(map(bool, map(marks_that_fit, cells))) > len(cells) / 2


def _is_header(row: list[str], below: list[list[str]], expect: Sequence[str]) -> bool:
    """Each column votes on whether its first cell is like the cells under it."""
    like, unlike = 0, 0
    for position, cell in enumerate(row[:200]):
        cells = _cells_under(position, below)
        if cell.lower() in MISSING_MARKS or not cells:
            continue
        if _mostly_numbers(cells):
            is_number = bool(marks_that_fit(cell))
            like, unlike = like + is_number, unlike + (not is_number)
        elif cell in cells:
            like += 1
        elif len(set(cells)) <= len(cells) / 10:
            unlike += 1
    if like == unlike == 0:
        by_position = bool(expect) and all(re.fullmatch(r"column\d+", name) for name in expect)
        return not by_position and not any(map(marks_that_fit, row))
    if 3 * min(like, unlike) > max(like, unlike):
        raise ValueError(
            f"it is unclear whether the first row ({', '.join(row[:5])[:80]}, ...) holds names or data: "
            "say which with --header or --no-header"
        )
    return unlike > like


def _without_trimmings(grid: Grid, rows: np.ndarray, header: bool, notices: list[str]) -> np.ndarray:
    """The rows without units above them, or totals and footnotes below. Each of those adds a notice."""
    if header and len(rows) > 5 and _holds_units(grid.row(rows[0]), grid.head[rows[0] + 1 :]):
        notices.append(
            f"Skipped a row of units below the header: {limits.listing(filter(None, grid.row(rows[0])), 4)}."
        )
        rows = rows[1:]
    if count := _count_footnotes(grid, rows):
        notices.append(
            f"Skipped {count} line(s) below the table, starting {grid.row(rows[-count])[0][:40]!r}."
        )
        rows = rows[:-count]
    if len(rows) > 2 and (label := _total_label(grid, rows)):
        notices.append(f"Skipped the last row, which is a total: it says {label!r}.")
        rows = rows[:-1]
    return rows


def _holds_units(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row has words over two or more columns of numbers, and nothing that a case would have."""
    words = 0
    for position, cell in enumerate(row[:200]):
        cells = _cells_under(position, below)
        if cell.lower() not in MISSING_MARKS:
            if marks_that_fit(cell) or cell in cells:
                return False
            words += _mostly_numbers(cells)
    return words >= 2


def _count_footnotes(grid: Grid, rows: np.ndarray) -> int:
    """The number of last rows that hold just a phrase, and either no separator or an empty row above them."""
    found = 0
    for count in range(1, min(len(rows), 11) if grid.n_columns > 2 else 0):
        line = grid.row(rows[-count])
        if _filled(line) > 1 or line[0].count(" ") < 2:
            break
        if len(line) == 1 or rows[-count] - rows[-count - 1] > 1:
            found = count
    return found


def _total_label(grid: Grid, rows: np.ndarray) -> str | None:
    """The word that marks the last row as totals: its first cell, found nowhere else in that column."""
    position, label = next(((k, cell) for k, cell in enumerate(grid.row(rows[-1])) if cell), (0, ""))
    if _TOTAL.fullmatch(label) and not any(map(_TOTAL.fullmatch, grid.cells(position, rows[:-1]).texts)):
        return label
    return None


def _check_widths(grid: Grid, names: list[str], rows: np.ndarray) -> None:
    """A row with too few or too many fields has values under the wrong names, or has lost some."""
    named = max((k + 1 for k, name in enumerate(names) if name), default=len(names))
    wrong = np.isin(rows, grid.short_rows(named))
    for position in range(len(names), grid.n_columns):
        extra = grid.cells(position, rows)
        wrong |= np.array([text != "" for text in extra.texts])[extra.codes]
    for k in np.flatnonzero(wrong)[:1]:
        cells = grid.row(rows[k])
        raise ValueError(
            f"data row {k + 1} has {len(cells)} field(s) where the first row has {len(names)}: "
            f"{grid.delimiter.join(cells)[:80]!r}. Correct or remove it; text with {grid.delimiter!r} in it "
            "needs quotes, and --delimiter names another separator"
        )
