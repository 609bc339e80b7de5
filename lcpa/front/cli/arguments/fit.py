"""The flags of `fit` and `demo`, and of `check`, which verifies a fit's proof."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import Any

from lcpa.front.cli.arguments.evaluation import add_groups
from lcpa.front.cli.arguments.features import add_features
from lcpa.front.cli.arguments.label import add_label
from lcpa.front.cli.arguments.shared import (
    add_json,
    add_names,
    add_table,
    or_word,
    setting,
    several,
    share,
)


def add_fit(parser: argparse.ArgumentParser) -> None:
    add_table(parser)
    add_label(parser)
    add_features(parser)
    _add_problem(parser.add_argument_group("the card").add_argument)
    add_names(parser)
    _add_search(parser.add_argument_group("the search").add_argument)
    add = parser.add_argument_group("more than one card").add_argument
    add("--pool-size", **setting(int, "M", "also find the next best cards, M in all (1)"))
    add("--path", action="store_true", help="solve at each limit up to --max-variables, or else --max-size")
    add("--near-optimal", type=share, metavar="SHARE", help="list every card this near the best, such as 1%%")
    add("--limit", **setting(int, "N", "the most near-optimal cards to list (100,000)"))
    add = add_outputs(parser)
    add(
        "--cv-group", "--group", metavar="COLUMN", help="folds and resamples keep each of its groups together"
    )
    add("--cv-time", metavar="COLUMN", help="each fold holds out a period, and trains on the earlier rows")


def _add_problem(add: Callable[..., Any]) -> None:
    pair = {"nargs": 2, "type": int, "metavar": ("LOW", "HIGH"), "default": argparse.SUPPRESS}
    count = or_word(int, None, "none", "inf")
    summary = "fit the card to the risks of a smooth additive model, or with none to the labels"
    add(
        "--reference",
        type=str.lower,
        choices=("auto", "additive", "none"),
        default="auto",
        help=f"{summary} (additive with --binarize or --follow-up, or else none)",
    )
    add("--risks", metavar="COLUMN", help="fit the card to this column of another model's risks")
    add("--max-variables", **setting(count, "V", "most columns on the card, each with several bands (none)"))
    add("--max-size", **setting(count, "K", "most features on the card, or none (2 V, or else 5)"))
    add("--min-size", **setting(int, "K", "fewest features on the card (0)"))
    add("--variables", **several("NAME=COLUMN,...", "count these columns as one variable"))
    add("--coef-bounds", **pair, help="range of each feature's points (-5 5)")
    add("--intercept-bounds", **pair, help="range of the intercept (no limit)")
    summary = "cost of each feature used (the reference's price, or else 1e-6); or NAME=X for single ones"
    add("--l0-penalty", action="append", default=[], metavar="X", help=summary)
    add("--ridge", **setting(float, "X", "each feature's whole points cost X times their square"))
    add("--lasso", **setting(float, "X", "they cost X times their magnitude"))
    summary = "the only magnitudes that they may have, such as 1 2 5 10; it sets the default --coef-bounds"
    add("--allowed-points", nargs="+", **setting(int, "N", summary))
    add("--max-points", **setting(int, "N", "the magnitudes of all the points add up to at most N"))
    summary = "log-odds per point, or free to fit it (free with --binarize, or else 1)"
    add("--scale", **setting(or_word(float, "free", "free"), "X", summary))
    add("--sensitivity", **setting(share, "SHARE", "some cut-off must catch this share of the events"))
    add("--specificity", **setting(share, "SHARE", "and clear this share of the other rows"))
    add("--by", **setting(str, "COLUMN", "in each group of this column"))
    add("--max-difference", **setting(share, "SHARE", "and the groups' rates differ by at most this"))
    add("--from-zero", action="store_true", help="give each variable's lowest band 0 points")
    add("--constraints", metavar="FILE.toml", help="constraints, bounds and per-column options")


def _add_search(add: Callable[..., Any]) -> None:
    def switch(name: str, summary: str) -> None:
        add(f"--no-{name}", dest=name, action="store_false", default=argparse.SUPPRESS, help=summary)

    seconds = or_word(float, None, "none")
    add("--time-limit", **setting(seconds, "S", "seconds for each solve, or none (60)"))
    add("--gap", **setting(share, "SHARE", "stop at this relative gap (0)"))
    switch("certify", "heuristics only: quick, with no proof")
    add("--proof", **setting(str, "FILE", "write a proof that `lcpa check` verifies"))
    add("--checkpoint", **setting(str, "FILE", "save the search as it goes; if the file exists, resume it"))
    add("--threads", **setting(int, "N", "threads to use (all available cores)"))
    add("--scheduler", metavar="ADDRESS", help="spread the search over this Dask scheduler's workers")
    add("--seed", **setting(int, "N", "seed of the search, the folds and the resamples (0)"))
    add("--backend", **setting(str, "NAME", "native, scip, highs, ortools, gurobi, cplex or a plug-in"))
    add("--solver-option", **several("NAME=VALUE", "an option of the backend's own solver"))
    add("--max-rounds", **setting(int, "N", "stop a MIP backend after this many rounds of cuts"))
    add("--master-file", **setting(str, "FILE", "write a MIP backend's master and cuts, as .lp or .mps"))
    switch("heuristics", "search without the heuristics")
    switch("tightening", "search without bound tightening")
    add("--initial", **setting(str, "MODEL", "start from this saved card"))
    add("--verbose", action="store_true", default=argparse.SUPPRESS, help="log the search on standard error")


def add_outputs(parser: argparse.ArgumentParser) -> Callable[..., Any]:
    add = parser.add_argument_group("outputs").add_argument
    add("-o", "--output", metavar="model.json", help="save the card")
    add("--report", metavar="report.html", help="write a self-contained report with a calculator")
    add_groups(add)
    add_json(add)
    add = parser.add_argument_group(
        "validation, which repeats the binarising, the reference and the search"
    ).add_argument
    add("--cv", type=int, metavar="FOLDS", help="add held-out figures from cross-validation")
    add("--bootstrap", type=int, metavar="N", help="correct the figures for optimism, from N resamples")
    summary = "prove each fold's or resample's card, in place of taking the heuristics'"
    add("--certify-refits", action="store_true", help=summary)
    parser.set_defaults(cv_group=None, cv_time=None, path=False, near_optimal=None)
    return add


def add_check(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("proof", metavar="PROOF", help="a file from `lcpa fit --proof` or `solve(proof=...)`")
    add_table(parser)
    add_label(parser, " (the proof's)")
    add = parser.add_argument
    add("--risks", metavar="COLUMN", help="the column of risks that the card was fitted to (the proof's)")
    add("--time-limit", **setting(float, "S", "give up after this many seconds (3600)"))
    add("--threads", **setting(int, "N", "threads to use (all available cores)"))
    add("--model", metavar="model.json", help="also verify that this saved card is the proved one")
    add("--export", metavar="FOLDER", help="also write what a referee needs to check it without lcpa")
    add_json(add)
