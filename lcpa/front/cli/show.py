"""`lcpa show`: a saved card as text, Markdown, Python or SQL."""

from __future__ import annotations

from argparse import Namespace

from lcpa.card.scorecard import Scorecard
from lcpa.front.cli.console import Exit, say


def run(args: Namespace) -> Exit:
    """Print the card in the format asked for."""
    card = Scorecard.load(args.model)
    if args.format == "text":
        say(card)
    else:
        print(getattr(card, f"to_{args.format}")())
    return Exit.OK
