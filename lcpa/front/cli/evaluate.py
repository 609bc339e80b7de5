"""`lcpa evaluate`: how a saved card does on a labelled table."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from lcpa.card.scorecard import Scorecard
from lcpa.card.wording import counted
from lcpa.front.cli.console import Exit, complain, say, say_json, say_notices
from lcpa.front.cli.inputs import card_columns, open_table, read_labels
from lcpa.front.evaluation.figures import evaluate


def run(args: Namespace) -> Exit:
    """Print the figures. Rows that cannot be scored are left out, and the exit status says so."""
    card = Scorecard.load(args.model)
    target = args.target or card.label_name
    if target is None:
        raise ValueError(f"{args.model} does not name its label column; name it with --target")
    table = open_table(args, [target, *card.columns])
    labels = read_labels(
        table, target, args.positive or card.event or (), args, all_occur=bool(args.positive)
    )
    cards = [card, *card.alternatives] if args.pool else [card]
    columns = {name: column[labels.rows] for name, column in card_columns(table, cards).items()}
    groups = None if args.by is None else table.text(table.find(args.by))[labels.rows]
    figures = evaluate(
        card,
        columns,
        labels.events,
        positive=True,
        sample_weight=labels.weights,
        by=groups,
        pool=args.pool,
        unseen=args.unseen,
    )

    notices = [*table.notices, *labels.notices]
    if args.json:
        say_json({"label": labels.name, "event": list(labels.event), "notices": notices, **figures.to_dict()})
    else:
        say(f"{Path(args.table).name}: {counted(len(labels.events), 'row')}\n{labels}")
        say_notices(notices)
        say(f"\n{figures}")
    notes = figures.skipped
    if notes:
        complain(
            f"left out {counted(len(notes), 'row')} that the card cannot score; in one, {notes[min(notes)]}"
        )
    return Exit.INCOMPLETE if notes else Exit.OK
