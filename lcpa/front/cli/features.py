"""The flags that choose and describe feature columns, which `lcpa fit` and `lcpa inspect` share."""

from __future__ import annotations

import csv
import math
import shlex
from argparse import Namespace
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from lcpa.base.numerals import parse_number
from lcpa.card.wording import either
from lcpa.front.cli.inputs import flag, given, pair
from lcpa.front.features.advice import OptionWording
from lcpa.front.features.options import DIRECTIONS, Binning, ColumnOptions
from lcpa.front.tables import Table


@dataclass(frozen=True)
class FlagAdvice(OptionWording):
    """Words that can be added to the command as they stand. `listed`: the command has --features."""

    listed: bool = False

    def keep(self, name: str) -> str:
        return _words("keep", name)

    def drop(self, name: str) -> str:
        return f"--features without {name!r}" if self.listed else _words("drop", name)

    def missing(self, name: str, codes: Sequence[str]) -> str:
        return _words("missing", *(f"{name}={code}" for code in codes))

    def special(self, name: str, codes: Sequence[str]) -> str:
        return _words("special", f"{name}={','.join(codes)}")

    def categorical(self, name: str) -> str:
        return _words("categorical", name)

    def quantity(self, name: str) -> str:
        return _words("quantity", name)

    def order(self, name: str) -> str:
        return _words("order", f"{name}=LOWEST,...,HIGHEST")

    def binarize(self) -> str:
        return "--binarize"

    def min_count(self) -> str:
        return "--min-count 1"


def _words(name: str, *values: str) -> str:
    if values[0].startswith("-"):  # which would be taken for a flag
        return " ".join(f"{flag(name)}={shlex.quote(value)}" for value in values)
    return shlex.join([flag(name), *values])


def feature_columns(table: Table, args: Namespace) -> list[str]:
    """The columns to offer: by default none that has another role, such as the label or the weights."""
    roles = given(args, ("target", "weight", "risks", "follow_up", "offset", "cv_group", "cv_time"))
    reserved = {table.find(name): role for role, name in roles.items() if name is not None}
    if not args.features:
        dropped = {*reserved, *map(table.find, args.drop)}
        return [name for name in table if name not in dropped]
    names = [table.find(name) for name in args.features]
    for name in names:
        if reserved.get(name) in ("target", "weight"):
            raise ValueError(f"column {name!r} is the label or the weight, so it cannot be among --features")
        if (role := reserved.get(name)) in ("risks", "follow_up"):
            held = role.replace("_", "-")
            raise ValueError(f"column {name!r} holds the {held}, so it cannot be among --features")
    return names


def continuous_columns(table: Table, args: Namespace, from_file: Sequence[str]) -> list[str]:
    """Those that the constraints file or the flag names."""
    return [table.find(name) for name in (*from_file, *args.continuous)]


def binning(args: Namespace, names: Sequence[str]) -> Binning:
    """How to binarise these columns."""
    shared = [way for way in args.direction if "=" not in way]
    if len(set(shared)) > 1 or not set(shared) <= set(DIRECTIONS):
        raise ValueError(
            f"--direction takes one of {either(DIRECTIONS)} for all columns, and such as age=increasing for "
            f"single ones, not {' '.join(shared)!r}"
        )
    return Binning(
        features=names if args.features else None,
        direction=shared[0] if shared else None,
        **given(args, ("bins", "min_count", "min_band")),
    )


def column_options(
    table: Table, args: Namespace, from_file: Mapping[str, ColumnOptions]
) -> dict[str, ColumnOptions]:
    """The file's options, then the flags'. A column that is dropped needs none."""
    options = {table.find(name): option for name, option in from_file.items()}

    def change(name: str, **changes: Any) -> None:
        try:
            options[name] = replace(options.get(name, ColumnOptions()), **changes)
        except ValueError as error:
            raise ValueError(f"column {name!r}: {error}") from None

    def pairs(name: str, form: str, texts: Sequence[str] | None = None) -> list[tuple[str, str]]:
        texts = getattr(args, name, ()) if texts is None else texts
        found = (pair(text, name, form, table) for text in texts)
        return [(table.find(column), value) for column, value in found]

    for name in args.keep:
        change(table.find(name), keep=True)
    for names, categorical in ((args.categorical, True), (args.quantity, False)):
        for name in names:
            change(table.find(name), categorical=categorical)
    for name, code in pairs("missing", "COLUMN=CODE"):
        change(name, missing=(*options.get(name, ColumnOptions()).missing, code))
    for name, levels in pairs("order", "COLUMN=LOW,...,HIGH"):
        change(name, order=comma_list(levels))
    for name, cuts in pairs("cuts", "COLUMN=A,B,...", args.column_cuts):
        change(name, cuts=[_cut(text, name) for text in comma_list(cuts)])
    for name, codes in pairs("special", "COLUMN=CODE,..."):
        change(name, special=(*options.get(name, ColumnOptions()).special, *comma_list(codes)))
    for name, text in pairs("merge", "COLUMN=GROUP=A,B,..."):
        change(name, merge={**(options.get(name, ColumnOptions()).merge or {}), **_group(text)})
    ways = [way for way in args.direction if "=" in way]
    if len(ways) < len(args.direction) and args.command == "fit" and not args.binarize:
        raise ValueError("--direction needs --binarize, or a column, as in --direction age=increasing")
    for name, way in pairs("direction", "COLUMN=WAY", ways):
        change(name, direction=way)
    for name in args.required:
        change(table.find(name), required=True)
    for name, text in pairs("name", "COLUMN=TEXT"):
        change(name, label=text)
    for name, text in pairs("unit", "COLUMN=TEXT"):
        change(name, unit=text)
    dropped = set(map(table.find, args.drop))
    return {name: option for name, option in options.items() if name not in dropped or option.required}


def _cut(text: str, column: str) -> float:
    if math.isnan(cut := parse_number(text)):
        raise ValueError(f"--cuts takes numbers, as in age=50,70, but {column!r} is given {text!r}")
    return cut


def _group(text: str) -> dict[str, list[str]]:
    """From GROUP=A,B."""
    name, named, members = text.partition("=")
    if not (named and name.strip()):
        raise ValueError(f"--merge takes COLUMN=GROUP=A,B,..., so {text!r} needs a name, as in other={text}")
    return {name.strip(): comma_list(members)}


def comma_list(text: str) -> list[str]:
    """The items of a,b,"c, d"."""
    return [item.strip() for item in next(csv.reader([text], skipinitialspace=True), [])]
