"""Raw columns of any frame, mapping or array, in one form.

A raw column is either a numeric array or `Cells`. Text is interpreted once per distinct cell, never once
per row, which is what makes a million rows quick. `Source.read` turns a raw column into a typed one.
"""

from __future__ import annotations

import itertools
import math
import numbers
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from lcpa.base.numerals import format_number, parse_numbers

#: Spellings of a missing value, in lower case. "none" and "unknown" are left out: they are real answers.
MISSING_MARKS = frozenset(
    {"", "?", "-", "--", "\u2013", "\u2014", ".", "na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "\\n"}
    | {"#n/a", "#na", "#null!", "#div/0!", "#value!", "#num!", "#ref!", "#name?"}
)
TRUTH = {"true": 1, "yes": 1, "1": 1, "1.0": 1, "false": 0, "no": 0, "0": 0, "0.0": 0}
_NON_ANSWER = re.compile(
    r"\b(refus\w+|declined|missing|unknown|unk|unsure|pending|inapplicable|iap|niu|skip(ped)?|n/?a|dk"
    r"|(do ?n.?t|do not|does not|can.?t|cannot) (know|say|remember|recall|apply|choose)|prefer not|rather not"
    r"|no (answer|response|data|opinion)|not (answered|applicable|ascertained|asked|assessed|available|done"
    r"|given|in universe|known|measured|recorded|reported|specified|stated|sure|tested))\b",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class Cells:
    """A column of text: row i holds `texts[codes[i]]`, trimmed, with "" for an empty cell.

    numbers: where the texts are a file's value labels, the number that each stands for.
    decimal: the decimal mark, if it is known.
    categorical: the table declares the texts to be categories, even if they spell numbers.
    ordered: it declares their order too, which is that of `texts`.
    """

    codes: np.ndarray
    texts: Sequence[str]
    numbers: np.ndarray | None = None
    decimal: str | None = None
    categorical: bool = False
    ordered: bool = False

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> Cells:
        """Select rows, forgetting the texts that they do not hold, unless those have a place in an order."""
        if isinstance(rows, slice) and rows == slice(None):
            return self
        codes = self.codes[rows]
        present = (np.bincount(codes, minlength=len(self.texts)) > 0) | self.ordered
        kept = np.flatnonzero(present)
        return replace(
            self,
            codes=(np.cumsum(present) - 1).astype(codes.dtype)[codes],
            texts=[self.texts[k] for k in kept.tolist()],
            numbers=None if self.numbers is None else self.numbers[kept],
        )

    @cached_property
    def values(self) -> np.ndarray:
        """The number in each distinct text, or NaN. A value label has its code's, unless it is a category."""
        if self.numbers is None or self.categorical:
            return parse_numbers(self.texts, self.decimal)
        return self.numbers

    def as_array(self) -> np.ndarray:
        """Numbers, with NaN for a blank, if every other cell is one. Otherwise the texts."""
        blank = np.array([text.lower() in MISSING_MARKS for text in self.texts], dtype=bool)
        if self.numbers is None and not np.isnan(self.values[~blank]).any():
            return np.asarray(self.values[self.codes])
        return np.asarray(np.array(self.texts, dtype=object)[self.codes])


Column: TypeAlias = "np.ndarray | Cells"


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


def unquoted(text: str) -> str:
    """A text without the single quotes that some programs write around it."""
    return text[1:-1] if len(text) > 2 and text[0] == text[-1] == "'" else text


def is_non_answer(text: str) -> bool:
    """Whether a text such as "Refused" or "not done" stands in for a value that is not known."""
    return _NON_ANSWER.search(text.replace("_", " ")) is not None


def as_cells(column: Column) -> Cells:
    """Any raw column as text."""
    if isinstance(column, Cells):
        return column
    distinct = np.unique(column)
    return Cells(np.searchsorted(distinct, column), [cell_text(cell) for cell in distinct])


def code_cells(cells: Sequence[Any]) -> Cells:
    """Python objects as a text column."""
    index: defaultdict[Any, int] = defaultdict(itertools.count().__next__)
    try:
        codes = np.fromiter(map(index.__getitem__, cells), np.intp, len(cells))
    except TypeError:  # lists and dicts cannot be keys
        return code_cells([cell_text(cell) for cell in cells])
    return Cells(codes, [cell_text(cell) for cell in index])


def as_frame(table: Any) -> Any:
    """`table` as a narwhals frame, or None if it is no pandas, Polars, Arrow or other such frame."""
    if not hasattr(type(table), "columns"):
        return None
    import narwhals as nw

    try:
        frame = nw.from_native(table, pass_through=True)
    except nw.exceptions.DuplicateError:
        name, count = Counter(getattr(table, "column_names", table.columns)).most_common(1)[0]
        raise ValueError(f"duplicate feature name: {name!r} names {count} columns") from None
    if isinstance(frame, nw.LazyFrame):
        raise ValueError("the table is a lazy frame or a query: collect its rows first")
    return frame if isinstance(frame, nw.DataFrame) else None


def is_frame(table: Any) -> bool:
    """Whether `table` is a pandas, Polars, Arrow or other such frame."""
    if not hasattr(type(table), "columns"):
        return False
    from narwhals.dependencies import is_into_dataframe

    return is_into_dataframe(table)


def as_series(values: Any) -> Any:
    """`values` as a narwhals series, or None if it is no pandas, Polars, Arrow or other such series."""
    if isinstance(values, np.ndarray | list | tuple):
        return None
    import narwhals as nw

    arrow, pandas = nw.dependencies.get_pyarrow(), nw.dependencies.get_pandas()
    if pandas and isinstance(values, pandas.api.extensions.ExtensionArray):
        values = pandas.Series(values)
    if pandas and isinstance(getattr(values, "dtype", None), pandas.ArrowDtype):
        values = arrow.array(values)
    if arrow and isinstance(values, arrow.Array):
        values = arrow.chunked_array([values])
    series = nw.from_native(values, series_only=True, pass_through=True)
    return series if isinstance(series, nw.Series) else None


def as_column(values: Any) -> Column:
    """A series, an array or a list as a raw column. A duration becomes a number of days."""
    if isinstance(values, Cells):
        return values
    numeric = isinstance(kind := getattr(values, "dtype", None), np.dtype) and kind.kind in "biuf"
    if not numeric and (series := as_series(values)) is not None:
        return _from_series(series)
    array = np.asarray(unmasked(values), dtype=object if isinstance(values, list | tuple) else None)
    if array.ndim != 1:
        raise ValueError(f"a column must be one-dimensional, got shape {array.shape}")
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind == "m":
        return as_days(array)
    return code_cells((array.astype(str) if array.dtype.kind in "MS" else array).tolist())


def unmasked(values: Any) -> Any:
    """A masked array with NaN in place of its mask; anything else as it is."""
    if not isinstance(values, np.ndarray) or not hasattr(values, "mask"):
        return values
    return np.ma.filled(values if values.dtype.kind == "f" else values.astype(object), np.nan)


def series_values(series: Any) -> np.ndarray:
    """A narwhals series as an array. NumPy has no decimals or 128-bit integers, so those become floats."""
    import narwhals as nw

    if series.dtype in (nw.Decimal, nw.Int128, nw.UInt128):
        series = series.cast(nw.String).cast(nw.Float64)  # through text, which rounds correctly
    if series.dtype == nw.Categorical and series.null_count():  # Arrow would put a category for each null
        return np.array(series.to_list(), dtype=object)
    values = np.asarray(series.to_numpy())
    return as_days(values) if values.dtype.kind == "m" else values


def as_days(durations: np.ndarray) -> np.ndarray:
    """Durations as numbers."""
    return np.asarray(durations / np.timedelta64(1, "D"))


def _from_series(series: Any) -> Column:
    import narwhals as nw

    kind, native = series.dtype, series.to_native()
    if (
        kind.is_numeric()
        or kind in (nw.Duration, nw.Unknown)
        or (kind == nw.Boolean and not series.null_count())
    ):
        return as_column(series_values(series))
    if kind in (nw.Object, nw.Binary) or kind.is_nested():
        return code_cells(series.to_list())
    # Each library codes its own text several times faster than a join through narwhals would.
    if kind == nw.Enum and series.implementation.is_pandas_like():
        codes, distinct = native.cat.codes.to_numpy(), kind.categories
    elif series.implementation.is_pandas_like():
        codes, distinct = native.factorize()
    elif series.implementation.is_pyarrow():
        coded = native.dictionary_encode().combine_chunks()
        codes = coded.indices.cast("int64").fill_null(-1).to_numpy()
        distinct = (_time_texts(coded.dictionary) if kind == nw.Datetime else coded.dictionary).to_pylist()
    else:
        text = series.cast(nw.String)
        distinct = (
            kind.categories if kind == nw.Enum else text.drop_nulls().unique(maintain_order=True).to_list()
        )
        codes = text.cast(nw.Enum(distinct)).to_native().to_physical().cast(int).fill_null(-1).to_numpy()
    texts = [cell_text(cell) for cell in distinct]
    if (codes < 0).any():
        codes, texts = np.where(codes < 0, np.intp(len(texts)), codes), [*texts, ""]
    declared = kind in (nw.Categorical, nw.Enum)
    ordered = kind == nw.Enum or (series.implementation.is_pyarrow() and nw.is_ordered_categorical(series))
    return Cells(codes.astype(np.min_scalar_type(len(texts))), texts, categorical=declared, ordered=ordered)


def _time_texts(times: Any) -> Any:
    """Arrow's timestamps as Python prints them, which would take seconds for a million objects."""
    import pyarrow.compute as pc

    texts = pc.strftime(times, "%Y-%m-%d %H:%M:%S%Ez") if times.type.tz else times.cast("string")
    return pc.replace_substring_regex(texts, r"\.0+($|[-+])", r"\1")


class Columns(Mapping[str, Column]):
    """The raw columns of a frame, a mapping or a 2-D array, by name. Each is converted when it is asked for.

    An array's columns are column1, column2, ..., and a mapping of single values is one row. `names` renames
    the columns, in order.
    """

    def __init__(self, table: Any, names: Sequence[str] | None = None) -> None:
        self._get: Callable[[Any], Any]
        if isinstance(table, Mapping):
            keys, self._get = list(table), table.__getitem__
        elif (frame := as_frame(table)) is not None:
            quickest = table.__getitem__ if frame.implementation.is_pandas() else frame.get_column
            table, keys, self._get = frame, frame.columns, quickest
        else:
            table = np.asanyarray(table, dtype=object if isinstance(table, list | tuple) else None)
            if table.ndim != 2:
                raise ValueError(
                    f"expected a frame, a mapping of columns or a 2-D array, got shape {table.shape}"
                )
            keys, self._get = list(range(table.shape[1])), table.T.__getitem__
            names = [f"column{k + 1}" for k in keys] if names is None else names
        given = [str(name) for name in (keys if names is None else names)]
        self._keys = dict(zip(given, keys, strict=False))
        if not len(self._keys) == len(keys) == len(given):
            raise ValueError(f"the table needs {len(keys):,} different names, one for each column")
        self.shape = (count_rows(table), len(keys))

    def __getitem__(self, name: str) -> Column:
        column = as_column(_listed(self._get(self._keys[name])))
        if len(column) != self.shape[0]:
            raise ValueError(
                f"the columns differ in length: {name!r} has {len(column):,} rows, not {self.shape[0]:,}"
            )
        return column

    def __contains__(self, name: object) -> bool:
        return name in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)


def column_names(table: Any) -> list[str]:
    """The names of a table's columns."""
    return list(Columns(table))


def get_columns(table: Any, names: Sequence[str]) -> dict[str, Column]:
    """The named columns of a table. Nothing is asked of its other columns."""
    if isinstance(table, Mapping):
        keys = {str(key): key for key in table}
        table = {name: table[keys[name]] for name in names if name in keys}
    elif hasattr(table, "iloc") and not table.columns.is_unique:
        table = table.loc[:, table.columns.astype(str).isin(names)]
    columns = Columns(table)
    if absent := [name for name in names if name not in columns]:
        raise ValueError(f"the table has no column {', '.join(map(repr, absent))}")
    return {name: columns[name] for name in names}


def rows_of(table: Any, rows: np.ndarray) -> Any:
    """Some rows of a frame or a matrix, by position, in the same type."""
    frame = as_frame(table)
    return table[rows] if frame is None else frame[rows].to_native()


def count_rows(table: Any) -> int:
    """The number of rows of a frame, a mapping of columns or an array."""
    if hasattr(table, "shape"):
        return int(table.shape[0])
    if isinstance(table, Mapping):
        return len(_listed(next(iter(table.values()), [])))
    return len(table)


def _listed(values: Any) -> Any:
    return [values] if isinstance(values, str) or not hasattr(values, "__len__") else values
