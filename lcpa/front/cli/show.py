"""`lcpa show`: a saved card as text, Markdown, HTML, Python or SQL."""

from __future__ import annotations

from argparse import Namespace

from lcpa.card.scorecard import Scorecard
from lcpa.front.cli.console import Exit, say


def run(args: Namespace) -> Exit:
    """Print the card in the format asked for."""
    if args.dialect is not None and args.format != "sql":
        raise ValueError("--dialect needs --format sql")
    if args.score and args.format not in ("python", "sql"):
        raise ValueError("--score needs --format python or --format sql")
    card = Scorecard.load(args.model)
    output = "score" if args.score or not card.calibrated else "risk"
    if args.format == "text":
        say(card)
    elif args.format == "sql":
        print(card.to_sql(args.dialect, output))
    elif args.format == "python":
        print(card.to_python(output, output=output))
    else:
        print(getattr(card, f"to_{args.format}")())
    return Exit.OK
