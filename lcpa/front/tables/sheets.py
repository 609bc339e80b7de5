"""A workbook's sheets as grids, read by calamine."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from lcpa.base import limits
from lcpa.base.columns import Cells, cell_text, code_cells
from lcpa.front.tables.grid import HEAD_ROWS, RowMask, narrowed
from lcpa.front.tables.header import row_with_names


class SheetGrid:
    """One sheet of a workbook."""

    delimiter = ""

    def __init__(self, rows: list[list[Any]]) -> None:
        self._cells = np.array(rows, dtype=object)
        self.n_rows, self.n_columns = self._cells.shape
        self.head = [list(self.row(index)) for index in range(min(HEAD_ROWS, len(rows)))]
        self.ragged: dict[int, list[str]] = {}

    def row(self, index: int) -> Iterator[str]:
        return map(cell_text, self._cells[index])

    def holding(self, position: int, rows: RowMask, text: str) -> RowMask:
        found = rows.copy()
        found[rows] = [cell_text(cell) == text for cell in self._cells[rows, position]]
        return found

    def cells(self, position: int, rows: RowMask) -> Cells:
        return code_cells(self._cells[rows, position].tolist())

    def numbers(self, position: int, rows: RowMask, decimal: str) -> np.ndarray | None:
        cells = [np.nan if cell == "" else cell for cell in self._cells[rows, position]]
        return narrowed(np.array(cells, dtype=float)) if set(map(type, cells)) <= {int, float} else None


def read_sheet(path: Path, name: str | None, expect: Sequence[str]) -> tuple[SheetGrid, list[str]]:
    """The named sheet, or else the only visible one that has the expected columns; and notices."""
    sheets = _read_sheets(path, name)
    if not sheets:
        raise ValueError(f"the {'workbook' if name is None else 'sheet'} is empty")
    tables = [name for name, grid in sheets.items() if grid.n_columns > 1] or list(sheets)
    fitting = [name for name in tables if row_with_names(sheets[name].head, expect) is not None] or tables
    if len(fitting) > 1:
        raise ValueError(
            f"it has several sheets ({limits.listing(fitting)}); choose one, as with sheet={fitting[0]!r}"
        )
    return sheets[fitting[0]], [f"Read sheet {fitting[0]!r}, of {len(sheets)}."] if len(sheets) > 1 else []


def _read_sheets(path: Path, only: str | None) -> dict[str, SheetGrid]:
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        if only is not None and only not in book.sheet_names:
            raise ValueError(f"it has no sheet {only!r}; it has {', '.join(map(repr, book.sheet_names))}")
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        merges = path.suffix.lower() != ".ods"  # calamine knows no merged cells in that format
        sheets = {
            name: _sheet_rows(book.get_sheet_by_name(name, load_merged_cells=merges), merges)
            for name in (visible if only is None else [only])
        }
    except CalamineError as error:
        raise ValueError(f"cannot read it as a spreadsheet: {error}") from None
    return {name: SheetGrid(rows) for name, rows in sheets.items() if rows}


def _sheet_rows(sheet: Any, merges: bool) -> list[list[Any]]:
    rows: list[list[Any]] = sheet.to_python()
    # A cell merged down a column shows its value beside every row, but stores it only in the first.
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if merges and rows else ():
        first, column = top - sheet.start[0], left - sheet.start[1]
        if left == right and 0 <= first < len(rows) and 0 <= column < len(rows[0]):
            for row in rows[first : first + bottom - top + 1]:
                row[column] = rows[first][column]
    return rows
