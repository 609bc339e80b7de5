"""Raw columns of pandas, Polars or a mapping, in one form, and what their cells mean.

A raw column is either a numeric array or `Cells`. Text is interpreted once per distinct cell, never once
per row, which is what makes a million rows quick.
"""

from __future__ import annotations

import itertools
import math
import numbers
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

#: Spellings of a missing value, in lower case. "none" and "unknown" are left out: they are real answers.
MISSING_MARKS = frozenset(
    {"", "?", "-", "--", "\u2013", "\u2014", ".", "na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "\\n"}
    | {"#n/a", "#na", "#null!", "#div/0!", "#value!", "#num!", "#ref!", "#name?"}
)
TRUTH = {"true": 1.0, "yes": 1.0, "1": 1.0, "false": 0.0, "no": 0.0, "0": 0.0}


@dataclass(frozen=True, eq=False)
class Cells:
    """A column of text: row i holds `texts[codes[i]]`, trimmed, with "" for an empty cell.

    `numbers` gives each text's value (NaN if it has none) where the reader of a file knows better than
    `float`, as with decimal commas.
    """

    codes: np.ndarray
    texts: Sequence[str]
    numbers: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> Cells:
        """Select rows, forgetting the texts that they do not hold."""
        if isinstance(rows, slice) and rows == slice(None):
            return self
        codes = self.codes[rows]
        present = np.bincount(codes, minlength=len(self.texts)) > 0
        kept = np.flatnonzero(present)
        values = None if self.numbers is None else self.numbers[kept]
        return Cells((np.cumsum(present) - 1)[codes], [self.texts[k] for k in kept.tolist()], values)

    @cached_property
    def values(self) -> np.ndarray:
        """The number in each distinct text, or NaN."""
        return parse_numbers(self.texts) if self.numbers is None else self.numbers


Column: TypeAlias = "np.ndarray | Cells"


def format_number(value: float) -> str:
    """The shortest text that reads back as exactly this number: 60, 0.25."""
    value = float(value)
    return str(int(value)) if value.is_integer() and abs(value) < 1e16 else repr(value)


def parse_number(text: str) -> float:
    """The number that a text spells, or NaN."""
    try:
        # float() reads 1_2 as 12, but in a table that is a code.
        return math.nan if "_" in text else float(text)
    except ValueError:
        return math.nan


def parse_numbers(texts: Sequence[str]) -> np.ndarray:
    """`parse_number` of each text."""
    return np.fromiter(map(parse_number, texts), np.float64, len(texts))


def cell_text(cell: Any) -> str:
    """One cell of a frame as trimmed text."""
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell.strip("\0").strip())
    if cell is None:
        return ""
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    if isinstance(cell, numbers.Integral):
        return str(cell)
    if isinstance(cell, numbers.Real | Decimal):
        return "" if math.isnan(cell) else format_number(float(str(cell)))
    return str(cell).strip()


def spelling_key(text: str) -> str:
    """What "Male", "male" and "MALE." share. Single letters are codes, in which case can matter."""
    return text if len(text) < 2 else unicodedata.normalize("NFKC", text).casefold().removesuffix(".")


def label_key(label: Any) -> Any:
    """What a typed or saved label shares with the same label in a table: 1 and "1.0", True and "TRUE"."""
    text = cell_text(label)
    number = TRUTH.get(text.lower(), parse_number(text))
    return spelling_key(text) if math.isnan(number) else number


def as_cells(column: Column) -> Cells:
    """Any raw column as text."""
    if isinstance(column, Cells):
        return column
    distinct = np.unique(column)
    codes = np.searchsorted(distinct, column)
    return Cells(codes, [cell_text(cell) for cell in distinct])


def as_column(values: Any) -> Column:
    """A pandas or Polars series, an array or a list as a raw column."""
    if isinstance(values, Cells):
        return values
    library = type(values).__module__.partition(".")[0]
    if library == "pandas":
        return _from_pandas(values)
    if library == "polars":
        return _from_polars(values)
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if array.ndim != 1:
        raise ValueError(f"a column must be one-dimensional, got shape {array.shape}")
    if array.dtype.kind in "biuf":
        return array
    return code_cells((array.astype(str) if array.dtype.kind in "MmS" else array).tolist())


def code_cells(cells: Sequence[Any]) -> Cells:
    """Python objects as a text column."""
    index: defaultdict[Any, int] = defaultdict(itertools.count().__next__)
    codes = np.fromiter(map(index.__getitem__, cells), np.intp, len(cells))
    return Cells(codes, [cell_text(cell) for cell in index])


def _from_pandas(series: Any) -> Column:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf":
        return np.asarray(series)
    if series.dtype.kind in "iuf":
        narrow = series.dtype.kind == "f" and series.dtype.itemsize == 4
        return np.asarray(series.to_numpy(dtype=np.float32 if narrow else np.float64, na_value=np.nan))
    codes, distinct = series.factorize()
    texts = [cell_text(cell) for cell in distinct.tolist()]
    if (codes < 0).any():
        return Cells(np.where(codes < 0, len(texts), codes), [*texts, ""])
    return Cells(codes, texts)


def _from_polars(series: Any) -> Column:
    import polars as pl

    if series.dtype.is_integer() or series.dtype.is_float():
        return np.asarray(series.to_numpy())
    if series.dtype == pl.Object or series.dtype.is_nested():
        return code_cells([cell_text(cell) for cell in series.to_list()])
    text = series.cast(pl.String).fill_null("")
    distinct = text.unique(maintain_order=True)
    codes = text.cast(pl.Enum(distinct)).to_physical().to_numpy()
    return Cells(codes, [cell_text(cell) for cell in distinct.to_list()])


def column_names(table: Any) -> list[str]:
    """The names of a frame's or a mapping's columns; column1, column2, ... for a 2-D array."""
    if isinstance(table, Mapping):
        return [str(key) for key in table]
    if hasattr(table, "columns"):
        return [str(key) for key in table.columns]
    shape = np.shape(table)
    if len(shape) != 2:
        raise ValueError(f"expected a frame, a mapping of columns or a 2-D array, got shape {shape}")
    return [f"column{k + 1}" for k in range(shape[1])]


def get_columns(table: Any, names: Sequence[str]) -> dict[str, Column]:
    """The named columns of a table, all of one length. A mapping of single values is one row."""
    positions = defaultdict(list)
    for position, name in enumerate(column_names(table)):
        positions[name].append(position)
    if absent := [name for name in names if name not in positions]:
        raise ValueError(f"the table has no column {', '.join(map(repr, absent))}")
    if repeated := [name for name in names if len(positions[name]) > 1]:
        raise ValueError(f"the table has more than one column named {repeated[0]!r}")
    if isinstance(table, Mapping) or hasattr(table, "columns"):
        keys = list(table if isinstance(table, Mapping) else table.columns)
        raw = {name: table[keys[positions[name][0]]] for name in names}
    else:
        array = np.asarray(table, dtype=object if isinstance(table, list | tuple) else None)
        raw = {name: array[:, positions[name][0]] for name in names}
    columns = {name: as_column(_listed(values)) for name, values in raw.items()}
    lengths = {name: len(column) for name, column in columns.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"the columns differ in length: {lengths}")
    return columns


def count_rows(table: Any) -> int:
    """The number of rows of a frame, a mapping of columns or an array."""
    if hasattr(table, "shape"):
        return int(table.shape[0])
    if isinstance(table, Mapping):
        return len(_listed(next(iter(table.values()), [])))
    return len(table)


def _listed(values: Any) -> Any:
    return [values] if isinstance(values, str) or not hasattr(values, "__len__") else values
