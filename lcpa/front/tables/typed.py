"""Files whose columns already have names and types: Parquet, SPSS, SAS, Stata and ARFF."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from lcpa.base import limits
from lcpa.base.columns import Cells, Column, as_column, cell_text, code_cells
from lcpa.front.tables.table import Table

#: pyreadstat's function for each extension.
STATISTICAL = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


def read_parquet(path: Path) -> Table:
    """A Parquet file, without the unnamed index that pandas may have saved in it."""
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    def load(position: int, as_text: bool) -> Column:
        return as_column(file.reader.read_column(position))

    try:
        file = ParquetFile(pa.OSFile(str(path)))
    except pa.ArrowException as error:
        raise ValueError(f"cannot read it as Parquet: {error}") from None
    names = enumerate(map(cell_text, file.schema_arrow.names))
    loaders = [(name, partial(load, k)) for k, name in names if not name.startswith("__index_level_")]
    return Table(loaders, file.metadata.num_rows)


def read_statistical(path: Path, encoding: str | None) -> Table:
    """An SPSS, SAS or Stata file with its value labels. The values that it declares missing are blanks."""
    import pyreadstat

    suffix = path.suffix.lower()
    if suffix == ".xpt" and path.stat().st_size % 80:  # the format has records of 80 bytes, but no row count
        raise ValueError("it is not a whole SAS transport file")
    try:
        keywords = {} if encoding is None else {"encoding": encoding}
        data, about = getattr(pyreadstat, STATISTICAL[suffix])(path, output_format="dict", **keywords)
        labels = about.variable_value_labels
        # SAS keeps value labels in a catalogue beside the data.
        for catalogue in (path.with_name("formats.sas7bcat"), path.with_suffix(".sas7bcat")):
            if suffix == ".sas7bdat" and catalogue.exists():
                formats = pyreadstat.read_sas7bcat(catalogue, output_format="dict")[1].value_labels
                keys = {name: key.rstrip(".0123456789") for name, key in about.variable_to_label.items()}
                labels |= {name: formats[key] for name, key in keys.items() if key in formats}
    except UnicodeError:
        raise ValueError("its text cannot be decoded; name its encoding, as with encoding='cp1252'") from None
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise ValueError(f"cannot read it as a {suffix} file: {error}") from None
    columns, notices = dict[str, Column](), []
    for name in list(data):
        cells, named = data.pop(name), labels.get(name, {})
        held = set(cells) - {None, ""}
        if 2 * len(held & named.keys()) > len(held):
            columns[name] = _labelled(cells, held, named, about.variable_measure.get(name) == "ordinal")
        elif all(isinstance(cell, int | float) for cell in held):
            single = about.readstat_variable_types[name] == "float"
            numbers = np.array(
                [None if cell == "" else cell for cell in cells], np.float32 if single else float
            )
            columns[name] = numbers
            if some := [f"{cell_text(code)} = {named[code]}" for code in sorted(held & named.keys())]:
                notices.append(
                    f"Column {name!r} is read as numbers, as only some have labels: {limits.listing(some)}. "
                    "Name any that means a blank as the column's missing code."
                )
        else:
            columns[name] = code_cells(cells)
    return _table(columns, notices)


def _labelled(cells: list[Any], held: set[Any], labels: dict[Any, str], ordered: bool) -> Cells:
    """Codes as their labels, in the order of the codes."""
    spelled = {code: cell_text(labels.get(code, code)) or cell_text(code) for code in sorted(held)}
    positions = {text: k for k, text in enumerate(dict.fromkeys([*spelled.values(), ""]))}
    codes = np.fromiter((positions[spelled.get(cell, "")] for cell in cells), np.int32, len(cells))
    return Cells(codes, list(positions), categorical=True, ordered=ordered)[np.arange(len(cells))]


def read_arff(path: Path, encoding: str) -> Table:
    """A dense ARFF file of numeric, nominal and date attributes."""
    from scipy.io import arff

    from lcpa.front.tables.streams import open_text

    with open_text(path, encoding) as file:
        try:
            data, about = arff.loadarff(file)
        except UnicodeDecodeError:
            raise
        except (arff.ArffError, ValueError, IndexError, NotImplementedError, StopIteration) as error:
            raise ValueError(
                f"cannot read it as ARFF ({str(error) or 'it has no @data line'}). Every row must have every "
                "attribute; with string attributes, sparse rows or text outside ASCII, save it as CSV"
            ) from None
    columns = {name: as_column(data[name]) for name in about.names()}
    for name, column in columns.items():
        if about[name][0] == "nominal" and isinstance(column, Cells):
            columns[name] = replace(column, categorical=True)
    return _table(columns, [])


def _table(columns: dict[str, Column], notices: list[str]) -> Table:
    def load(name: str, as_text: bool) -> Column:
        return columns[name]

    n_rows = len(next(iter(columns.values()), ()))
    return Table([(cell_text(name), partial(load, name)) for name in columns], n_rows, notices)
