"""The command line's grammar. Settings that are not typed are left out, so each default has one home."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import Any, NoReturn

import lcpa

_EPILOG = """\
examples:
  lcpa demo
  lcpa fit patients.csv --target died --binarize --max-size 4 --output model.json --report report.html
  lcpa predict model.json new.csv --output risks.csv
  lcpa evaluate model.json other_hospital.csv --by sex

exit status: 0 done, 1 no model or some rows not scored, 2 bad input, 130 interrupted"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"lcpa: error: {message} (see `{self.prog} --help`)\n")


def build_parser() -> argparse.ArgumentParser:
    """The parser of `lcpa` and its subcommands."""
    parser = _Parser(
        prog="lcpa",
        description="Risk scores with small integer points, proved optimal.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"lcpa {lcpa.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, usage: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            usage=f"%(prog)s {usage}[options]",
        )

    _add_outputs(command("demo", "prove a scorecard on a table that comes with scikit-learn", ""))
    _add_fit(command("fit", "find the best scorecard for a table", "TABLE --target COLUMN "))
    _add_predict(command("predict", "score the rows of a table with a saved card", "MODEL TABLE "))
    _add_evaluate(command("evaluate", "validate a saved card on a labelled table", "MODEL TABLE "))
    show = command("show", "print a saved card, or export it as Markdown, Python or SQL", "MODEL ")
    show.add_argument("model", metavar="MODEL", help="a file from `lcpa fit --output`")
    show.add_argument("--format", choices=("text", "markdown", "python", "sql"), default="text")
    return parser


def _add_fit(parser: argparse.ArgumentParser) -> None:
    _add_table(parser)
    _add_label(parser)
    group = parser.add_argument_group("features")
    which = group.add_mutually_exclusive_group()
    which.add_argument("--features", **_several("COLUMN", "use only these columns, even identifiers"))
    which.add_argument("--drop", **_several("COLUMN", "use all columns but these"))
    add = group.add_argument
    add(
        "--binarize",
        "--binarise",
        action="store_true",
        help="turn numbers into thresholds, text and blanks into indicators",
    )
    add("--bins", **_setting(int, "N", "thresholds lie near the quantiles of N equal parts (10)"))
    add("--min-count", **_setting(int, "N", "fewest rows on each side of a condition (0.5%%, at least 5)"))
    add("--categorical", **_several("COLUMN", "these columns' numbers are codes, not quantities"))
    add("--missing", **_several("COLUMN=CODE", "a column's own code for a blank, such as chol=0"))
    _add_problem(parser.add_argument_group("the card").add_argument)
    _add_search(parser.add_argument_group("the search").add_argument)
    _add_outputs(parser)


def _add_problem(add: Callable[..., Any]) -> None:
    pair = {"nargs": 2, "type": int, "metavar": ("LOW", "HIGH"), "default": argparse.SUPPRESS}
    add("--max-size", **_setting(_or_word(int, "none", None), "K", "most features on the card, or none (5)"))
    add("--min-size", **_setting(int, "K", "fewest features on the card (0)"))
    add("--coef-bounds", **pair, help="range of each feature's points (-5 5)")
    add("--intercept-bounds", **pair, help="range of the intercept (-100 100)")
    add("--l0-penalty", **_setting(float, "X", "cost of each feature used (1e-6)"))
    add(
        "--scale",
        **_setting(_or_word(float, "free", "free"), "X", "log-odds per point, or free to fit it (1)"),
    )
    add("--constraints", metavar="FILE.toml", help="constraints, bounds and per-column options")


def _add_search(add: Callable[..., Any]) -> None:
    def switch(name: str, summary: str) -> None:
        add(f"--no-{name}", dest=name, action="store_false", default=argparse.SUPPRESS, help=summary)

    seconds = _or_word(float, "none", None)
    add("--time-limit", **_setting(seconds, "S", "seconds for each solve, or none (60)"))
    add("--gap", **_setting(float, "X", "stop at this relative gap (0)"))
    switch("certify", "heuristics only: quick, with no proof")
    add("--pool-size", **_setting(int, "M", "also find the next best cards, M in all (1)"))
    add(
        "--path",
        action="store_true",
        help="solve every size up to --max-size, to show what each feature buys",
    )
    add("--threads", **_setting(int, "N", "threads to use (all available cores)"))
    add("--scheduler", metavar="ADDRESS", help="spread the search over this Dask scheduler's workers")
    add("--seed", **_setting(int, "N", "seed of the search and the folds (0)"))
    add("--backend", **_setting(str, "NAME", "native, scip, highs, ortools or a plug-in (native)"))
    add("--solver-option", **_several("NAME=VALUE", "an option of the backend's own solver"))
    add("--cuts", **_setting(str, "KIND", "all, or loss for plain loss cuts only (all)"))
    switch("heuristics", "search without the heuristics")
    switch("tightening", "search without bound tightening")
    add("--initial", metavar="MODEL", help="start from this saved card")
    add("--verbose", action="store_true", default=argparse.SUPPRESS, help="log the search on standard error")


def _add_outputs(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("outputs").add_argument
    add("--cv", type=int, metavar="FOLDS", help="add held-out figures from cross-validation")
    add("-o", "--output", metavar="model.json", help="save the card")
    add("--report", metavar="report.html", help="write a self-contained report with a calculator")
    add("--json", action="store_true", help="print one JSON object instead of text")


def _add_predict(parser: argparse.ArgumentParser) -> None:
    _add_scoring(parser, ("blank", "zero"), "leave its risk empty")
    parser.add_argument("--keep", **_several("COLUMN", "copy these columns, such as an id, to the output"))
    parser.add_argument("-o", "--output", metavar="risks.csv", help="write here, not to standard output")


def _add_evaluate(parser: argparse.ArgumentParser) -> None:
    _add_scoring(parser, ("skip", "zero"), "leave it out")
    _add_label(parser, " (the card's)")
    parser.add_argument("--by", metavar="COLUMN", help="also report each subgroup of this column")
    parser.add_argument("--pool", action="store_true", help="also report each alternative card in the file")
    parser.add_argument("--json", action="store_true", help="print one JSON object instead of text")


def _add_scoring(parser: argparse.ArgumentParser, rules: tuple[str, str], usual: str) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from `lcpa fit --output`")
    _add_table(parser)
    parser.add_argument(
        "--unseen",
        choices=rules,
        default=rules[0],
        help=f"for a row with a new category or an unexpected blank: {usual} and exit with status 1 "
        f"({rules[0]}), or give that cell no points (zero)",
    )


def _add_table(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", metavar="TABLE", help="CSV or TSV (also compressed), Excel or Parquet")
    add = parser.add_argument_group("reading the table (worked out from the file unless given)").add_argument
    add("--header", action=argparse.BooleanOptionalAction, help="whether a row holds the columns' names")
    add(
        "--delimiter",
        type=lambda text: "\t" if text in ("tab", "\\t") else text,
        metavar="CHAR",
        help="the character between columns, or tab",
    )
    add("--decimal", choices=("point", "comma"), help="the decimal mark")
    add("--encoding", metavar="NAME", help="of a text file, such as cp1252 (UTF-8)")
    add("--sheet", metavar="NAME", help="of a workbook")


def _add_label(parser: argparse.ArgumentParser, default: str = "") -> None:
    add = parser.add_argument_group("the label").add_argument
    add("--target", metavar="COLUMN", help=f"the column to predict{default}")
    add("--positive", **_several("VALUE", f"its values that mean the event{default or ' (1, yes or true)'}"))
    add(
        "--drop-unlabelled", "--drop-unlabeled", action="store_true", help="leave out rows with a blank label"
    )
    add("--weight", "--sample-weight", metavar="COLUMN", help="row weights: 2 is the same as a repeated row")


def _several(metavar: str, summary: str) -> dict[str, Any]:
    return {"nargs": "+", "action": "extend", "default": [], "metavar": metavar, "help": summary}


def _setting(kind: Callable[[str], Any], metavar: str, summary: str) -> dict[str, Any]:
    return {"type": kind, "default": argparse.SUPPRESS, "metavar": metavar, "help": summary}


def _or_word(kind: type, word: str, meaning: Any) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        try:
            return meaning if text.lower() == word else kind(text)
        except ValueError:
            wanted = "a whole number" if kind is int else "a number"
            raise argparse.ArgumentTypeError(f"expected {wanted} or {word}, not {text!r}") from None

    return parse
