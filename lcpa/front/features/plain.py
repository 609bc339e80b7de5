"""Columns that are used as they are: all of a table that is not binarised, and any that is continuous."""

from __future__ import annotations

import numpy as np

from lcpa.base.arrays import NotNumeric
from lcpa.base.columns import Cells, Column, Columns, cell_text
from lcpa.card.conditions import Rule, Source
from lcpa.card.wording import either
from lcpa.front.features.advice import OptionWording
from lcpa.front.features.options import Binning
from lcpa.front.features.profiles import unit_of


def plain_features(
    table: Columns, binning: Binning, advice: OptionWording
) -> tuple[tuple[Rule, ...], np.ndarray]:
    """Each column as it is, in the narrowest type that holds them all."""
    for name, option in binning.columns.items():
        if given := option.needs_binarizing:
            raise ValueError(
                f"column {name!r}: the options that it has ({either(given, 'and')}) need {advice.binarize()}"
            )
    remedy = f"For text, blanks and infinity use {advice.binarize()}, or "
    vectors = dict(
        _plain_numbers(name, table[name], remedy + advice.drop(name)) for name in binning.chosen(table)
    )
    if not vectors:
        raise ValueError("the table has no feature columns")
    sources = list(vectors)
    X = np.empty((table.shape[0], len(vectors)), np.result_type(*{v.dtype for v in vectors.values()}), "F")
    for j, source in enumerate(sources):
        X[:, j] = vectors.pop(source)
    return tuple(map(Rule, sources)), X


def continuous_feature(name: str, column: Column) -> tuple[Rule, np.ndarray]:
    """The one feature of a continuous column in a binarised table, and its values."""
    remedy = "A continuous column can have no text, blanks or infinity: correct it, or let it have bands"
    source, values = _plain_numbers(name, column, remedy)
    return Rule(source), values


def _plain_numbers(name: str, column: Column, remedy: str) -> tuple[Source, np.ndarray]:
    if isinstance(column, np.ndarray) and column.dtype.kind in "biu":
        return Source(name), column
    source = Source(name, unit=unit_of(column) if isinstance(column, Cells) else "")
    values, blank, censored = source.read(column)
    for row in np.flatnonzero(np.isnan(values) | (censored is not None and censored != 0))[:1]:
        cell = column.texts[column.codes[row]] if isinstance(column, Cells) else cell_text(column[row])
        found = "a blank" if blank[row] else repr(cell)
        raise NotNumeric(
            f"column {name!r} has {found} in data row {row + 1}, where a finite number is needed. {remedy}"
        )
    return source, values
