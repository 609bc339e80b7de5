"""Read a CSV, TSV, Excel or Parquet file as a mapping of raw columns."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from lcpa.base import limits
from lcpa.base.columns import MISSING_MARKS, Cells, Column, as_cells, cell_text
from lcpa.front.tables.grids import Grid, ParquetFile, TextGrid, read_sheets
from lcpa.front.tables.header import Layout, find_layout, name_key, row_with_names
from lcpa.front.tables.numerals import NumberStyle, marks_that_fit

SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")

#: Loads a column: as text if given True, and otherwise as numbers where that loses nothing.
Loader = Callable[[bool], Column]


class Table(Mapping[str, Column]):
    """A file's columns by name. A column is decoded, and can be found at fault, only when it is asked for."""

    def __init__(
        self, loaders: Sequence[tuple[str, Loader]], n_rows: int, notices: Sequence[str] = ()
    ) -> None:
        self._loaders = dict(loaders)
        names = [name for name, _ in loaders]
        self._repeated = (
            {n for n in names if names.count(n) > 1} if len(self._loaders) < len(names) else set()
        )
        self._columns: dict[str, Column] = {}
        self.shape = (n_rows, len(self._loaders))
        self.notices = list(notices)

    def __getitem__(self, name: str) -> Column:
        if name not in self._columns:
            self._columns[name] = self._load(name, False)
        return self._columns[name]

    def __contains__(self, name: object) -> bool:
        return name in self._loaders

    def __iter__(self) -> Iterator[str]:
        return iter(self._loaders)

    def __len__(self) -> int:
        return len(self._loaders)

    def text(self, name: str) -> Cells:
        """A column as it is spelled in the file, so that a code such as 007 keeps its zeros."""
        return as_cells(self._load(name, True))

    def find(self, name: str) -> str:
        """The column of this name, or the only one like it but for case and spacing."""
        if name in self:
            return name
        close = [other for other in self if name_key(other) == name_key(cell_text(name))]
        if len(close) == 1:
            return close[0]
        if "column1" in self and "column2" in self:
            advice = (
                f"its columns are column1 to {list(self)[-1]}. If the first row holds names, use --header"
            )
        elif name.removeprefix("column").isdecimal():
            advice = f"it has {limits.listing(self)}. If that row is data, use --no-header"
        elif all(part.strip() in self for part in name.split(",")):
            advice = "separate names with spaces, not commas"
        else:
            advice = limits.suggestion(name, self)
        raise ValueError(f"the table has no column {name!r}; {advice}")

    def _load(self, name: str, as_text: bool) -> Column:
        if name in self._repeated:
            raise ValueError(f"the table has more than one column named {name!r}; rename or remove them")
        return self._loaders[name](as_text)


def read_table(
    path: str | os.PathLike[str],
    *,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
    sheet: str | None = None,
    expect: Sequence[str] = (),
) -> Table:
    """Read a table, going by its extension. What is left as None is worked out, or is a ValueError.

    `expect` names columns that the table should have, which helps to find the header and the sheet.
    """
    path = Path(path)
    if not path.exists() or path.is_dir():
        raise ValueError(
            f"cannot read {path}: {'it is a folder' if path.is_dir() else 'there is no such file'}"
        )
    if path.is_file() and path.stat().st_size == 0:
        raise ValueError(f"{path}: the file is empty")
    if sheet is not None and path.suffix.lower() not in SPREADSHEETS:
        raise ValueError(f"{path} is not a spreadsheet, so it has no sheet {sheet!r}")
    if path.suffix.lower() in PARQUET:
        return _parquet_table(path)
    grid: Grid
    if path.suffix.lower() in SPREADSHEETS:
        grid, notices = _choose_sheet(path, sheet, expect)
    else:
        grid, notices = TextGrid(path, delimiter, encoding), []
    try:
        layout = find_layout(grid, header, expect, sniffed=delimiter is None and isinstance(grid, TextGrid))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return _grid_table(grid, layout, decimal, expect, notices + layout.notices)


def _parquet_table(path: Path) -> Table:
    file = ParquetFile(path)
    if file.n_rows == 0:
        raise ValueError(f"{path}: the table has no rows")

    def load(name: str, as_text: bool) -> Column:
        return file.column(name)

    return Table([(cell_text(name), partial(load, name)) for name in file.names], file.n_rows)


def _choose_sheet(path: Path, sheet: str | None, expect: Sequence[str]) -> tuple[Grid, list[str]]:
    sheets = read_sheets(path, sheet)
    if not sheets:
        raise ValueError(f"{path}: the {'workbook' if sheet is None else 'sheet'} is empty")
    if len(sheets) == 1:
        return next(iter(sheets.values())), []
    tables = [name for name, grid in sheets.items() if grid.n_columns > 1] or list(sheets)
    fitting = [name for name in tables if row_with_names(sheets[name].head, expect) is not None] or tables
    if len(fitting) > 1:
        raise ValueError(f"{path} has several sheets ({limits.listing(fitting)}); choose one with --sheet")
    return sheets[fitting[0]], [f"Read sheet {fitting[0]!r}, of {len(sheets)}."]


def _grid_table(
    grid: Grid, layout: Layout, decimal: str | None, expect: Sequence[str], notices: list[str]
) -> Table:
    rows = layout.rows
    sample = [grid.head[index] for index in rows[: len(grid.head)] if index < len(grid.head)]
    style = NumberStyle.of((cell for row in sample[:100] for cell in row[:500]), grid.delimiter, decimal)

    def seen(position: int) -> set[str]:
        cells = {row[position] for row in sample if position < len(row)}
        return {cell for cell in cells if cell.lower() not in MISSING_MARKS}

    def load(name: str, position: int, as_text: bool) -> Column:
        if as_text:
            return grid.cells(position, rows)
        top = seen(position)
        if top and not any(map(marks_that_fit, top)):
            return grid.cells(position, rows)
        numbers = grid.numbers(position, rows, "." if style.points else style.decimal or "")
        return style.interpret(name, grid.cells(position, rows)) if numbers is None else _narrowed(numbers)

    names = {
        position: name or f"column{position + 1}"
        for position, name in enumerate(layout.names)
        if name
        or f"column{position + 1}" in expect
        or seen(position)
        or any(grid.cells(position, rows).texts)
    }
    if len(layout.gaps):
        # In a table with nothing but the wanted columns, bare separators are a case with every value blank.
        if set(map(name_key, names.values())) <= set(map(name_key, expect)):
            rows = np.union1d(rows, layout.gaps)
        else:
            notices.append(f"Skipped {len(layout.gaps):,} empty row(s) within the table.")
    return Table([(name, partial(load, name, k)) for k, name in names.items()], len(rows), notices)


def _narrowed(values: np.ndarray) -> np.ndarray:
    """Counts and indicators as bytes, which makes a large table eight times smaller."""
    if values.min() >= 0 and values.max() <= 255 and np.array_equal(values.astype(np.uint8), values):
        return values.astype(np.uint8)
    return values
