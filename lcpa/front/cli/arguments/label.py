"""The flags that say what each row's outcome, offset and weight are."""

from __future__ import annotations

import argparse

from lcpa.front.cli.arguments.shared import (
    several,
)


def add_label(parser: argparse.ArgumentParser, default: str = "") -> None:
    add = parser.add_argument_group("the label").add_argument
    add("--target", metavar="COLUMN", help=f"the column to predict{default}")
    add("--positive", **several("VALUE", f"its values that mean the event{default or ' (1, yes or true)'}"))
    summary = f"each row's time to the event, or to its last contact if it had none{default}"
    add("--follow-up", metavar="COLUMN", help=summary)
    summary = f"predict the event by this time; of several, the points are for the last{default}"
    add("--horizon", **several("TIME", summary))
    add("--offset", metavar="COLUMN", help=f"log-odds that are added to each row, and never scaled{default}")
    summary = "leave out rows with a blank label"
    add("--drop-unlabelled", "--drop-unlabeled", action="store_true", help=summary)
    add("--weight", "--sample-weight", metavar="COLUMN", help="a column of row weights")
    summary = "a weight is so many rows (counts), or one row that stands for more (sampling)"
    add("--weights-are", choices=("counts", "sampling"), default=argparse.SUPPRESS, help=summary)
