"""The flags that turn columns into features, and those of `inspect`, which shows the result."""

from __future__ import annotations

import argparse
from contextlib import suppress
from typing import Any

from lcpa.front.cli.arguments.label import add_label
from lcpa.front.cli.arguments.shared import (
    add_json,
    add_table,
    setting,
    several,
    share,
)


def add_inspect(parser: argparse.ArgumentParser) -> None:
    add_table(parser)
    add_label(parser)
    add_features(parser)
    parser.add_argument("--constraints", metavar="FILE.toml", help="take per-column options from this file")
    add_json(parser.add_argument)


def add_features(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("features")
    which = group.add_mutually_exclusive_group()
    which.add_argument("--features", **several("COLUMN", "use only these columns, even identifiers"))
    which.add_argument("--drop", **several("COLUMN", "use all columns but these"))
    add = group.add_argument
    summary = "turn numbers into thresholds, text and blanks into indicators"
    add("--binarize", "--binarise", action="store_true", help=summary)
    add("--bins", **setting(int, "N", "cut a column of numbers into about N bands (10)"))
    summary = "fewest rows, or least share of them, on each side of a condition (0.5%%, at least 5)"
    add("--min-count", **setting(_count_or_share, "N", summary))
    add("--keep", **several("COLUMN", "use these columns too, though they look like identifiers or dates"))
    add("--categorical", **several("COLUMN", "these columns' numbers are codes, not quantities"))
    add("--quantity", **several("COLUMN", "these columns' numbers are quantities, whatever their names"))
    add("--continuous", **several("COLUMN", "these columns stay numbers, and take any real coefficient"))
    add("--order", **several("COLUMN=LOW,...,HIGH", "rank a column's categories, to give it thresholds"))
    add("--missing", **several("COLUMN=CODE", "a column's own code for a blank, such as chol=0"))
    add("--merge", **several("COLUMN=GROUP=A,B,...", "count these categories as one, such as job=other=a,b"))
    add = parser.add_argument_group("bands").add_argument
    summary = "a column's own thresholds; or all, lattice or loss, the cuts that a MIP backend gets (all)"
    add("--cuts", nargs="+", action=_Cuts, **setting(str, "COLUMN=A,B,...", summary))
    parser.set_defaults(column_cuts=[])
    summary = "fewest rows, or least share of them, in a band of an ordered column"
    add("--min-band", **setting(_count_or_share, "N", summary))
    summary = "how the points move as a column rises: increasing, decreasing, auto (either) or none"
    add("--direction", **several("[COLUMN=]WAY", f"{summary}. With no COLUMN, for every ordered column"))
    add("--special", **several("COLUMN=CODE,...", "codes that each get a band, and meet no threshold"))
    add("--required", **several("COLUMN", "the card must use these columns"))


class _Cuts(argparse.Action):
    """Thresholds and a MIP solver's planes are both called cuts. Only the former have an equals sign."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        for text in values:
            if "=" in text:
                namespace.column_cuts = [*namespace.column_cuts, text]
            elif text in ("all", "lattice", "loss"):
                namespace.cuts = text
            else:
                raise argparse.ArgumentError(
                    self, f"expected COLUMN=A,B,... or all, lattice or loss, not {text!r}"
                )


def _count_or_share(text: str) -> int | float:
    """An int for a count, and a float below 1 for a share."""
    with suppress(ValueError):
        return int(text)
    with suppress(argparse.ArgumentTypeError):
        if 0 < (value := share(text)) < 1:
            return value
    raise argparse.ArgumentTypeError(
        f"expected a number of rows, or a share such as 0.05 or 5%, not {text!r}"
    )
