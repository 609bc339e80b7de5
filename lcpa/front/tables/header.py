"""Find the table within a grid: its header, and the rows that are data."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lcpa.base import limits
from lcpa.base.columns import MISSING_MARKS, Cells
from lcpa.base.numerals import marks_that_fit, parse_number, parse_numbers
from lcpa.front.tables.grid import Grid, RowMask

_SUMMARY = re.compile(
    r"(grand |sub)?(total(s|e|en)?|totaal|sum(me|a)?|gesamt|mean|average)\b[\s:]*", re.IGNORECASE
)
_MOST_TRIMMED = 10  # further header rows, and footnotes or totals


@dataclass(frozen=True, eq=False)
class Extent:
    """names: one per column, "" if it has none. rows: the data. gaps: the empty rows among the data."""

    names: list[str]
    rows: RowMask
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


def find_extent(grid: Grid, header: bool | None, expect: Sequence[str]) -> Extent:
    """Set titles, units, empty rows, totals and footnotes aside, and check that the other rows are whole.

    A row that can be a case is a case. `header` says whether there is one, if the user did; `expect` holds
    names that it should have.
    """
    head = grid.head
    if not any(map(any, head)):
        raise ValueError("the file is empty")
    top = None if header is False else row_with_names(head, expect)
    if top is None:
        top = _first_full_row(head)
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
    if header and grid.delimiter == " " and len(names) == grid.n_columns - 1:
        names.insert(0, "")
        notices.append("The header has one name too few, so the first column was taken for R's row names.")
    rows = np.ones(grid.n_rows, dtype=bool)
    rows[: top + header] = False
    empty = _rows_equal_to(grid, rows, [])
    if header and len(names) > 1 and top + 1 < len(head) and not "".join(head[top + 1]).strip("-=_\u2013"):
        empty[top + 1] = True  # a rule under the header, or a row of units that names none
    rows &= ~empty
    if header and len(names) > 1:
        notices += _drop_further_headers(grid, rows, head[top])
    notices += _drop_footnotes(grid, rows) + _drop_totals(grid, rows)
    if not rows.any():
        raise ValueError("the table has a header but no rows")
    _check_widths(grid, names, rows)
    gaps = [index for index in np.flatnonzero(empty[: _last(rows)]).tolist() if index not in grid.ragged]
    return Extent(names, rows, np.array(gaps, dtype=np.intp), notices)


def _last(rows: RowMask) -> int:
    return len(rows) - 1 - int(rows[::-1].argmax())


def _rows_equal_to(grid: Grid, rows: RowMask, cells: list[str]) -> RowMask:
    """Those of `rows` that hold these cells, and nothing after them."""
    rows = rows.copy()
    for index, row in grid.ragged.items():
        rows[index] &= not any(row[max(len(cells), grid.n_columns) :])
    for position in range(grid.n_columns):
        if rows.any():
            rows = grid.holding(position, rows, cells[position] if position < len(cells) else "")
    return rows


def _filled(row: list[str]) -> int:
    return len(row) - row.count("")


def _first_full_row(head: list[list[str]]) -> int:
    counts = sorted(filter(None, map(_filled, head)))
    typical = counts[len(counts) * 3 // 4]
    return next(index for index, row in enumerate(head) if len(row) >= typical and _filled(row) > typical / 2)


def _may_be_data(row: list[str], below: list[str]) -> bool:
    """Whether a sparse row above a table with no header is a case with many blanks rather than a title."""
    return len(row) == len(below) and (_filled(row) > 1 or any(map(marks_that_fit, row)) or not any(row))


def _cells_under(position: int, below: list[list[str]]) -> list[str]:
    cells = [row[position] for row in below[:100] if position < len(row)]
    blanks = {cell for cell in set(cells) if cell.lower() in MISSING_MARKS}
    return [cell for cell in cells if cell not in blanks] if blanks else cells


def _mostly_numbers(cells: list[str]) -> bool:
    some = cells[:: len(cells) // 8 + 1]
    return sum(map(_is_number, some)) > len(some) / 2


def _is_number(cell: str) -> bool:
    return cell.replace(".", "", 1).isdecimal() or (not cell[:2].isalpha() and bool(marks_that_fit(cell)))


def _is_header(row: list[str], below: list[list[str]], expect: Sequence[str]) -> bool:
    """Each column votes on whether its first cell is like the cells under it."""
    like, unlike = 0, 0
    for position, cell in enumerate(row[:60]):
        cells = _cells_under(position, below)
        if cell.lower() in MISSING_MARKS or not cells:
            continue
        if _mostly_numbers(cells):
            is_number = _is_number(cell)
            like, unlike = like + is_number, unlike + (not is_number)
        elif cell in cells:
            like += 1
        elif len(set(cells)) <= len(cells) / 10:
            unlike += 1
        if 3 * (min(like, unlike) + len(row[position + 1 : 60])) < max(like, unlike):
            break  # the other columns cannot change the outcome
    if like == unlike == 0:
        by_position = bool(expect) and all(re.fullmatch(r"column\d+", name) for name in expect)
        return not by_position and not any(map(marks_that_fit, row))
    if 3 * min(like, unlike) > max(like, unlike):
        raise ValueError(
            f"it is unclear whether the first row ({', '.join(row[:5])[:80]}, ...) holds names or data: "
            "say which with header=True or header=False"
        )
    return unlike > like


def _drop_further_headers(grid: Grid, rows: RowMask, header: list[str]) -> list[str]:
    """Take out copies of the header, as joined files have, and units or questions just below it."""
    notices = []
    copies = _rows_equal_to(grid, rows, header)
    if copies.any() and not all(map(marks_that_fit, header)):
        notices.append(f"Skipped {np.count_nonzero(copies):,} row(s) that repeat the header.")
        rows &= ~copies
    for index in np.flatnonzero(rows[: len(grid.head)])[:_MOST_TRIMMED]:
        row, below = grid.head[index], grid.head[index + 1 :]
        if len(below) < 5 or not _describes_columns(row, below):
            break
        # The row's words may return further down than `below` reaches.
        filled = [(k, cell) for k, cell in enumerate(row[: grid.n_columns][:200]) if cell]
        if any(np.count_nonzero(grid.holding(k, rows, cell)) > 1 for k, cell in filled):
            break
        notices.append(f"Skipped a row that continues the header: {limits.listing(filter(None, row), 4)}.")
        rows[index] = False
    return notices


def _describes_columns(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row has nothing that a case would have, and is out of place in two or more columns."""
    over_numbers = over_categories = blanks = 0
    for position, cell in enumerate(row[:200]):
        cells = _cells_under(position, below)
        if cell.lower() in MISSING_MARKS:
            blanks += len(cells) == len(below[:100])
        elif marks_that_fit(cell) or cell in cells:
            return False
        elif _mostly_numbers(cells):
            over_numbers += 1
        else:
            over_categories += len(set(cells)) <= len(cells) / 5
    return over_numbers + over_categories + (over_numbers > 0 and blanks > 0 and len(row) > 2) >= 2


def _drop_footnotes(grid: Grid, rows: RowMask) -> list[str]:
    """Take out last rows that hold just a phrase: with no separator, below an empty row or under numbers."""
    start = max(_last(rows) - 10 * _MOST_TRIMMED, 0)
    last = (start + np.flatnonzero(rows[start:]))[::-1][: _MOST_TRIMMED + 1 if grid.n_columns > 1 else 0]
    first_note, count = "", 0
    for k, (index, above) in enumerate(itertools.pairwise(last), 1):
        if next(grid.row(index)).count(" ") < 2 or _filled(line := list(grid.row(index))) > 1:
            break
        apart = index - above > 1 or _mostly_numbers(_cells_under(0, grid.head))
        if len(line) == 1 or (apart and grid.n_columns > 2):
            first_note, count = line[0], k
    rows[last[:count]] = False
    return [f"Skipped {count} line(s) below the table, starting {first_note[:40]!r}."] if count else []


def _drop_totals(grid: Grid, rows: RowMask) -> list[str]:
    """Take out last rows that sum up the others."""
    others, candidates = rows.copy(), dict[int, list[str]]()
    while np.count_nonzero(others) > 2 and len(candidates) < _MOST_TRIMMED:
        index = _last(others)
        if not _SUMMARY.match(next(filter(None, grid.row(index)), "")):
            break
        others[index], candidates[index] = False, list(grid.row(index))[: grid.n_columns]
    totals = list(itertools.takewhile(lambda index: _sums_up(grid, candidates[index], others), candidates))
    rows[totals] = False
    labels = [next(filter(None, candidates[index])) for index in totals]
    return [f"Skipped a last row that sums up the others: it says {label!r}." for label in labels]


def _sums_up(grid: Grid, row: list[str], others: RowMask) -> bool:
    """Whether a row that starts with a word such as "Total" cannot be a case, as "Total knee" can.

    It cannot if the word stands under numbers or identifiers, or if the row holds the others' sum or mean.
    """
    filled = [(position, cell) for position, cell in enumerate(row) if cell]
    label, above = filled[0][1], grid.cells(filled[0][0], others)
    words = [text for text in above.texts[:1000] if text and not _SUMMARY.match(text)]
    if _mostly_numbers(words):
        return True
    if label in above.texts or not all(marks_that_fit(cell) for _, cell in filled[1:]):
        return False
    bare = _SUMMARY.fullmatch(label) is not None
    if bare and len(above.texts) == len(above) > 20:
        return True
    return any(_is_total(cell, grid.cells(position, others), bare) for position, cell in filled[1:20])


def _is_total(cell: str, column: Cells, or_mean: bool) -> bool:
    for mark in marks_that_fit(cell):
        values = parse_numbers(column.texts, mark)[column.codes]
        values, given = values[np.isfinite(values)], parse_number(cell, mark)
        if np.count_nonzero(values) > 2 and given not in values:
            totals = [values.sum(), values.mean()] if or_mean and given % 1 else [values.sum()]
            if np.isclose(given, totals, rtol=1e-3).any():
                return True
    return False


def _check_widths(grid: Grid, names: list[str], rows: RowMask) -> None:
    """A row with too few or too many fields has values under the wrong names, or has lost some."""
    named = max((k + 1 for k, name in enumerate(names) if name), default=len(names))
    wrong = rows.copy() if named > grid.n_columns else np.zeros_like(rows)
    for position in range(len(names), grid.n_columns):
        wrong |= rows & ~grid.holding(position, rows, "")
    for index, row in grid.ragged.items():
        wrong[index] = rows[index] and (len(row) < named or any(row[min(len(names), grid.n_columns) :]))
    if wrong.any():
        index = int(wrong.argmax())
        cells, other = list(grid.row(index)), "," if grid.delimiter == ";" else ";"
        raise ValueError(
            f"data row {np.count_nonzero(rows[:index]) + 1} has {len(cells)} field(s) where the first row "
            f"has {len(names)}: {grid.delimiter.join(cells)[:80]!r}. Correct or remove it. Text with "
            f"{grid.delimiter!r} in it needs quotes around it, and a quote within those is written twice. "
            f"Or name another separator, as with delimiter={other!r}, or give "
            'quotes=False if " is plain text'
        )
