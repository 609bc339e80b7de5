"""The flags of the commands that use a saved card and need no labels."""

from __future__ import annotations

import argparse

from lcpa.front.cli.arguments.shared import (
    MODEL_HELP,
    add_json,
    add_names,
    add_table,
    add_unseen,
    several,
)


def add_predict(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    add_table(parser)
    add_unseen(parser, "blank", "leave its risk empty")
    summary = "each row's log-odds, for a card that was fitted with an offset (the card's)"
    parser.add_argument("--offset", metavar="COLUMN", help=summary)
    parser.add_argument("--keep", **several("COLUMN", "copy these columns, such as an id, to the output"))
    parser.add_argument("--explain", action="store_true", help="add each variable's points")
    summary = "add the N variables that add most risk against their safest band (3)"
    parser.add_argument("--reasons", nargs="?", type=int, const=3, metavar="N", help=summary)
    parser.add_argument("-o", "--output", metavar="risks.csv", help="write here, not to standard output")


def add_stability(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help=MODEL_HELP)
    add_table(parser)
    add("new", metavar="NEW", nargs="?", help="a later table, to compare with the first")
    add(
        "--by",
        metavar="COLUMN",
        help="compare each period of these dates with TABLE, or without NEW with the first",
    )
    periods = ("day", "week", "month", "quarter", "year")
    add("--period", choices=periods, help="(month, unless that gives one period or over 24)")
    summary = "whether 01/02/2024 is in February, if the dates allow both"
    add("--day-first", action=argparse.BooleanOptionalAction, help=summary)
    add("--weight", "--sample-weight", metavar="COLUMN", help="a column of row weights, in each table")
    summary = "a weight is so many rows (counts), or one row that stands for more (sampling)"
    add("--weights-are", choices=("counts", "sampling"), default=argparse.SUPPRESS, help=summary)
    add_unseen(parser, "skip", "leave it out of the score's index")
    add("--bands", action="store_true", help="also print each band's share of the old and the new rows")
    add("--report", metavar="report.html", help="write a self-contained page")
    add_json(add)


def add_edit(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", nargs="?", help=f"{MODEL_HELP}; without one, the card is new")
    add("--points", **several("CONDITION=N", "such as 'age >= 65=2' or 'sex = M=1'; 0 removes a condition"))
    add("--intercept", type=float, metavar="X", help="in points. Without it, new points give no risks")
    add(
        "--scale",
        type=float,
        metavar="X",
        help="log-odds per point, with --intercept (the card's own if its points stay, else 1)",
    )
    add(
        "--cutoff",
        metavar="SCORE",
        help="flag from this score, on the new card's scale; none removes the cut-off",
    )
    summary = "rescale for credit: SCORE at ODDS to 1, and DOUBLE points double the odds, as in 600 50 20"
    add("--credit", nargs=3, type=float, metavar=("SCORE", "ODDS", "DOUBLE"), help=summary)
    add("--from-zero", action="store_true", help="give each variable's lowest band 0 points")
    add("-o", "--output", metavar="new.json", help="save the card")
    add_names(parser)


def add_show(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help=MODEL_HELP)
    add("--format", choices=("text", "markdown", "html", "csv", "python", "sql", "pmml"), default="text")
    add("--dialect", metavar="NAME", help="of the SQL: sqlite, duckdb, postgres, mysql, ...")
    add("--score", action="store_true", help="the Python or SQL gives the score, not the risk")
    add(
        "--horizon",
        type=float,
        metavar="H",
        help="the Python or SQL gives the risk by this horizon (the last)",
    )
