"""Files as grids of cells, before anything is known of headers or types.

DuckDB sniffs and parses delimited text and reads Parquet; calamine reads spreadsheets.
"""

from __future__ import annotations

import bz2
import glob
import gzip
import io
import lzma
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Any, Protocol

import duckdb
import numpy as np

from lcpa.base.columns import MISSING_MARKS, Cells, Column, cell_text, code_cells

#: The rows at the top of a grid in which the header and the style of numbers are looked for.
HEAD_ROWS = 300
_LONG = 20_000  # rows, from which the cost per row outweighs the cost per query
QUOTE_ADVICE = 'Quotes must pair up, and a quote within a quoted text is written ""'


class Grid(Protocol):
    """Rows of trimmed text, with titles, header and empty rows still in place."""

    delimiter: str
    n_rows: int
    n_columns: int
    head: list[list[str]]

    def row(self, index: int) -> list[str]:
        """One row's cells. A short line gives a short list."""

    def empty_rows(self) -> np.ndarray:
        """The positions of the rows with no text."""

    def short_rows(self, width: int) -> np.ndarray:
        """The positions of the rows with fewer than `width` fields."""

    def cells(self, position: int, rows: np.ndarray) -> Cells:
        """Part of a column, as text."""

    def numbers(self, position: int, rows: np.ndarray, decimal: str) -> np.ndarray | None:
        """Part of a column, if it is all blanks and plain numbers; `decimal` is their mark, if any."""


def _connect() -> duckdb.DuckDBPyConnection:
    # Reading a table must neither fetch an extension nor spill rows into the working folder.
    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""})
    connection.execute("SET enable_progress_bar = false")
    return connection


def _literal(text: object) -> str:
    # Bound parameters would be neater, but make DuckDB import pandas, which takes longer than most reads.
    return "'" + str(text).replace("'", "''") + "'"


@contextmanager
def _explained(path: Path, what: str) -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        lines = str(error).partition("Possible ")[0].partition("The search space")[0].split("\n")
        cause = " ".join(line[:200] for line in lines[:4] if line).partition(": ")[2]
        if "sniffing" in cause:
            cause = f"its lines do not split into columns. {QUOTE_ADVICE}"
        raise ValueError(f"cannot read {path} as {what}: {cause}") from None


class TextGrid:
    """A delimited text file, perhaps compressed, held by DuckDB as text."""

    def __init__(self, path: Path, delimiter: str | None, encoding: str) -> None:
        self._db = _connect()
        self._ahead: dict[tuple[int, str], np.ndarray] = {}
        with tempfile.TemporaryDirectory() as folder, _explained(path, "delimited text"):
            plain = _plain_copy(path, Path(folder), encoding)
            # Only the delimiter and the width are left to the sniffer, which skips odd lines without a word.
            file = f"""{_literal(glob.escape(str(plain)))}, header=false, quote='"', escape='"', comment=''"""
            given = "" if delimiter is None else f", delim={_literal(delimiter)}"
            sniffer = f"sniff_csv({file}{given}, all_varchar=true, null_padding=true)"
            self.delimiter, width = self._db.sql(f"SELECT Delimiter, len(Columns) FROM {sniffer}").fetchall()[
                0
            ]
            if width == 1:
                _name_unmatched_quote(path, plain)
            self._names = [f"c{k}" for k in range(width)]
            columns = ", ".join(f"{name}: 'VARCHAR'" for name in self._names)
            # With no spelling of NULL, an empty cell is '' and NULL marks the padding of a short line.
            # In a single column, an empty line is a blank cell, which only the usual NULL keeps.
            nulls = "null_padding=true, nullstr=chr(1)" if width > 1 else "nullstr=''"
            self._db.execute(
                f"CREATE TABLE grid AS FROM read_csv({file}, delim={_literal(self.delimiter)}, "
                f"columns={{{columns}}}, auto_detect=false, {nulls}, "
                "parallel=false, hive_partitioning=false)"
            )
        self.n_rows, self.n_columns = self._db.table("grid").shape
        self.head = self._rows(f"rowid < {HEAD_ROWS}")

    def _rows(self, condition: str) -> list[list[str]]:
        rows = self._db.sql(f"FROM grid WHERE {condition}").fetchall()
        text = cache(cell_text)
        return [[text(cell) for cell in row if cell is not None] for row in rows]

    def _fetch(self, expression: str, condition: str = "true") -> np.ndarray:
        return self._db.sql(f"SELECT {expression} AS x FROM grid WHERE {condition}").fetchnumpy()["x"]

    def row(self, index: int) -> list[str]:
        return self._rows(f"rowid = {index}")[0]

    def empty_rows(self) -> np.ndarray:
        no_text = "regexp_full_match(concat({}), '[\\s\\pZ\\x1a]*')"
        first, every = no_text.format(self._names[0]), no_text.format(", ".join(self._names))
        return self._fetch("rowid", f"CASE WHEN {first} THEN {every} ELSE false END")

    def short_rows(self, width: int) -> np.ndarray:
        return self._fetch("rowid", f"{self._names[width - 1]} IS NULL")

    def cells(self, position: int, rows: np.ndarray) -> Cells:
        cell = f"coalesce({self._names[position]}, '')"
        if self.n_rows < _LONG or self._fetch(f"approx_count_distinct({cell})")[0] > _LONG / 10:
            return code_cells(self._fetch(cell)[rows].tolist())
        # A long column of few texts is coded by DuckDB, which saves making a Python string for every row.
        self._db.execute(f"CREATE TYPE texts AS ENUM (SELECT DISTINCT {cell} FROM grid ORDER BY ALL)")
        texts = self._db.sql("SELECT enum_range(NULL::texts)").fetchall()[0][0]
        codes = self._fetch(f"enum_code({cell}::texts)")
        self._db.execute("DROP TYPE texts")
        return Cells(codes, [cell_text(text) for text in texts])[rows]

    def numbers(self, position: int, rows: np.ndarray, decimal: str) -> np.ndarray | None:
        if (position, decimal) not in self._ahead:
            # A query has a fixed cost that grows with the table's width, so short columns share one.
            block = range(position, min(position + 1 + min(_LONG * 10 // self.n_rows, 50), self.n_columns))
            casts = ", ".join(f"{_as_number(self._names[k], decimal)} AS x{k}" for k in block)
            fetched = self._db.execute(f"SELECT {casts} FROM grid").fetchnumpy()
            self._ahead = {(k, decimal): fetched[f"x{k}"] for k in block}
        values = self._ahead.pop((position, decimal))[rows]
        return None if np.ma.is_masked(values) else np.asarray(values)


def _as_number(cell: str, decimal: str) -> str:
    """SQL for a cell's value: NaN for a blank, and NULL unless it is a plain number."""
    barred = f"contains({cell}, '_')" + ("" if decimal == "." else f" OR contains({cell}, '.')")
    pointed = f"replace({cell}, ',', '.')" if decimal == "," else cell
    marks = _literal("|".join(map(re.escape, sorted(MISSING_MARKS))))
    blank = f"CASE WHEN regexp_full_match(lower(trim({cell})), {marks}) THEN 'nan'::DOUBLE END"
    return f"CASE WHEN NOT ({barred}) THEN coalesce(TRY_CAST({pointed} AS DOUBLE), {blank}) END"


def _name_unmatched_quote(path: Path, plain: Path) -> None:
    """One unmatched quote makes a whole table come out as a single column, and DuckDB does not say where."""
    with plain.open("rb") as file:
        for number, line in enumerate(file if plain.suffix == ".csv" else (), 1):
            if line.count(b'"') % 2 and any(mark in line for mark in b",;\t"):
                raise ValueError(f"{path}: line {number} has an unmatched quote. {QUOTE_ADVICE}")


def _plain_copy(path: Path, folder: Path, encoding: str) -> Path:
    """The file's text in UTF-8 with one kind of line end, which is what DuckDB needs."""
    if path.suffix.lower() == ".zst":
        return Path(shutil.copyfile(path, folder / "table.csv.zst"))
    copy = folder / "table.csv"
    try:
        with (
            _open_bytes(path) as raw,
            io.TextIOWrapper(raw, encoding=encoding) as source,
            copy.open("w", encoding="utf-8", newline="") as target,
        ):
            shutil.copyfileobj(source, target, 1 << 20)
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding.removesuffix('-sig').upper()} text. Name its encoding with --encoding "
            "(cp1252 or utf-16 are usual from Windows), or save it as UTF-8"
        ) from None
    except LookupError:
        raise ValueError(f"unknown text encoding {encoding!r}") from None
    except (EOFError, gzip.BadGzipFile, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"cannot decompress {path}: {error}") from None
    return copy


def _open_bytes(path: Path) -> IO[bytes]:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = [
                name for name in archive.namelist() if not name.startswith("__MACOSX") and name[-1] != "/"
            ]
            if len(names) != 1:
                raise ValueError(f"{path} holds {len(names)} files; extract the table first")
            return archive.open(names[0])
    openers: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
    return openers.get(path.suffix.lower(), open)(path, "rb")


class SheetGrid:
    """One sheet of a workbook."""

    delimiter = ""

    def __init__(self, rows: list[list[Any]]) -> None:
        self._cells = np.array(rows, dtype=object).reshape(len(rows), len(rows[0]) if rows else 0)
        self.n_rows, self.n_columns = self._cells.shape
        self.head = [self.row(index) for index in range(min(HEAD_ROWS, len(rows)))]

    def row(self, index: int) -> list[str]:
        return [cell_text(cell) for cell in self._cells[index]]

    def empty_rows(self) -> np.ndarray:
        return np.flatnonzero([not any(map(cell_text, row)) for row in self._cells])

    def short_rows(self, width: int) -> np.ndarray:
        return np.zeros(0, dtype=np.intp)

    def cells(self, position: int, rows: np.ndarray) -> Cells:
        return code_cells(self._cells[rows, position].tolist())

    def numbers(self, position: int, rows: np.ndarray, decimal: str) -> np.ndarray | None:
        cells = [np.nan if cell == "" else cell for cell in self._cells[rows, position]]
        return np.array(cells, dtype=float) if set(map(type, cells)) <= {int, float} else None


def read_sheets(path: Path, only: str | None) -> dict[str, SheetGrid]:
    """The named sheet of a workbook, or all its visible sheets that hold something."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        if only is not None and only not in book.sheet_names:
            raise ValueError(f"{path} has no sheet {only!r}; it has {', '.join(map(repr, book.sheet_names))}")
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        names = visible if only is None else [only]
        merges = path.suffix.lower() != ".ods"  # calamine knows no merged cells in that format
        grids = {
            name: _sheet_grid(book.get_sheet_by_name(name, load_merged_cells=merges), merges)
            for name in names
        }
    except CalamineError as error:
        raise ValueError(f"cannot read {path} as a spreadsheet: {error}") from None
    return {name: grid for name, grid in grids.items() if grid.n_rows}


def _sheet_grid(sheet: Any, merges: bool) -> SheetGrid:
    rows = sheet.to_python()
    # A cell merged down a column shows its value beside every row, but stores it only in the first.
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if merges and rows else ():
        first, column = top - sheet.start[0], left - sheet.start[1]
        if left == right and 0 <= first < len(rows) and 0 <= column < len(rows[0]):
            for row in rows[first : first + bottom - top + 1]:
                row[column] = rows[first][column]
    return SheetGrid(rows)


class ParquetFile:
    """A Parquet file, whose columns already have names and types."""

    def __init__(self, path: Path) -> None:
        self._path, self._db = path, _connect()
        with _explained(path, "Parquet"):
            where = _literal(glob.escape(str(path.absolute())))
            self._relation = self._db.sql(f"FROM read_parquet({where}, hive_partitioning=false)")
            self.n_rows = len(self._relation)
        self._types = dict(
            zip(self._relation.columns, (kind.id for kind in self._relation.types), strict=True)
        )
        self.names = [name for name in self._types if not name.startswith("__index_level_")]

    def column(self, name: str) -> Column:
        """One column, in its own type if that is numeric."""
        kind, quoted = self._types[name], '"' + name.replace('"', '""') + '"'
        if kind in ("float", "double", "decimal") or kind.endswith(("int", "integer")):
            values = self._fetch(f"{quoted}::DOUBLE" if kind in ("decimal", "hugeint") else quoted)
            if np.ma.is_masked(values):
                values = np.ma.filled(values if kind == "float" else values.astype(float), np.nan)
            return np.asarray(values)
        return code_cells(self._fetch(f"coalesce({quoted}::VARCHAR, '')").tolist())

    def _fetch(self, expression: str) -> np.ndarray:
        with _explained(self._path, "Parquet"):
            return self._relation.select(f"{expression} AS x").fetchnumpy()["x"]
