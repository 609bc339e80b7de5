"""`lcpa evaluate`: how a saved card does on a labelled table."""

from __future__ import annotations

from argparse import ArgumentTypeError, Namespace
from typing import Any

import lcpa
from lcpa.card.scorecard import Scorecard
from lcpa.front.cli.arguments.shared import share
from lcpa.front.cli.console import Exit, say, say_json
from lcpa.front.cli.inputs import LabelledRows, check_outputs, flag, skipped_status
from lcpa.front.evaluation.risk_groups import as_grouping


def run(args: Namespace) -> Exit:
    """Print the figures. Rows that cannot be scored are left out, and the exit status says so."""
    check_outputs(args)
    named = group_keywords(args)
    card = Scorecard.load(args.model)
    card = card if args.pool else card.replace(alternatives=())
    others: Any = card.alternatives
    rows = LabelledRows.read(args, [card, *others])
    columns = {name: rows.table.text(name)[rows.labels.rows] for name in map(rows.table.find, args.by)}
    by_name, by = next(iter(columns.items())) if len(columns) == 1 else (None, columns or None)
    figures = lcpa.evaluate(card, **rows.keywords, **named, by=by, pool=args.pool)
    if args.report is not None:
        lcpa.write_report(
            args.report,
            card,
            **rows.keywords,
            evaluation=figures,
            by_name=by_name,
            notices=rows.notices,
            source=rows.title,
        )
    if args.json:
        say_json(rows.to_dict() | figures.to_dict() | {"notices": rows.notices + figures.notices})
    else:
        rows.describe()
        say(f"\n{figures}")
        for name in ("details", "bands", "cutoffs"):
            if getattr(args, name):
                say("\n" + getattr(figures, f"{name}_text")())
    return skipped_status(figures.skipped, [card, *others])


def group_keywords(args: Namespace) -> dict[str, Any]:
    """`risk_groups` and `score_groups`, checked, from words such as: low medium=10% high=30%."""
    keywords = {name: _starts(name, getattr(args, name)) or None for name in ("risk_groups", "score_groups")}
    as_grouping(**keywords)
    return keywords


def _starts(keyword: str, words: list[str]) -> dict[str, float | None]:
    by_risk = keyword == "risk_groups"
    example = "low medium=10% high=30%" if by_risk else "low medium=3 high=6"
    fault = ValueError(
        f"{flag(keyword)} takes the lowest group's name and then each other's name and start, as in: "
        f"{flag(keyword)} {example}"
    )
    starts: dict[str, float | None] = {}
    for word in words:
        name, mark, start = word.rpartition("=") if "=" in word else (word, "", "")
        if not name or name in starts or len(words) == 1:
            raise fault
        try:
            starts[name] = (share(start) if by_risk else float(start)) if mark else None
        except (ValueError, ArgumentTypeError):
            raise fault from None
    if list(starts.values()).count(None) > 1:
        raise fault
    return starts
