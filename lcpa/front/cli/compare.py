"""`lcpa compare`: the paired differences between two saved cards."""

from __future__ import annotations

from argparse import Namespace

import lcpa
from lcpa.base.labels import label_key
from lcpa.card.scorecard import Scorecard
from lcpa.front.cli.console import Exit, say, say_json
from lcpa.front.cli.inputs import LabelledRows, check_outputs, skipped_status


def run(args: Namespace) -> Exit:
    """Compare on the rows that both cards can score."""
    check_outputs(args)
    card, other = cards = [Scorecard.load(path).replace(alternatives=()) for path in (args.model, args.other)]
    if not args.positive and len({frozenset(map(label_key, each.event)) for each in cards if each.event}) > 1:
        raise ValueError("the cards predict different events. If they mean the same, name it with --positive")
    rows = LabelledRows.read(args, cards)
    comparison = lcpa.compare(card, other, **rows.keywords)
    if args.report is not None:
        lcpa.write_report(args.report, card, **rows.keywords, comparison=comparison, source=rows.title)
    if args.json:
        data = comparison.to_dict()
        say_json(rows.to_dict() | data | {"notices": rows.notices + data["notices"]})
    else:
        rows.describe()
        say(f"\nThe first card is {args.model}, and the second {args.other}.\n{comparison}")
    return skipped_status(comparison.skipped)
