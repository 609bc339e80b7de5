"""`lcpa edit`: type in a card, or change a saved one."""

from __future__ import annotations

import math
from argparse import Namespace
from collections.abc import Collection

from lcpa.base.numerals import format_number, parse_number
from lcpa.card.scorecard import Scorecard
from lcpa.card.wording import counted
from lcpa.front.cli.console import Exit, say, say_notices
from lcpa.front.cli.inputs import check_outputs, pair


def run(args: Namespace) -> Exit:
    """Change the points, then the scaling, then the cut-off and the names."""
    check_outputs(args)
    if args.model is None and not args.points:
        raise ValueError("name a saved card, or type one in with --points 'age >= 65=2' 'sex = M=1'")
    if args.scale is not None and args.intercept is None:
        raise ValueError("--scale needs --intercept")
    card = Scorecard.from_points({}) if args.model is None else Scorecard.load(args.model)
    continuous = {card.feature_names[j] for j in card.continuous}
    points = dict(_points(text, continuous) for text in args.points)
    if args.cutoff is not None:
        card = card.replace(cutoff=None, rates=())
    old = card
    if args.intercept is not None:
        card = card.with_points(points, intercept=args.intercept, scale=_scale(card, args))
    elif points:
        card = card.with_points(points)
    if args.credit is not None:
        card = card.to_credit_scale(*args.credit)
    if args.from_zero:
        card = card.from_zero()
    if args.cutoff is not None:
        card = card.replace(cutoff=_cutoff(args.cutoff))
    names, units = (
        dict(pair(text, name, "COLUMN=TEXT", card.columns) for text in getattr(args, name))
        for name in ("name", "unit")
    )
    deliver(card.with_names(names, units=units, outcome=args.outcome), args.output, old)
    return Exit.OK


def deliver(card: Scorecard, path: str | None, old: Scorecard | None = None) -> None:
    """Print a changed card and what it lost of the `old` one, and save it if there is a path."""
    if path is not None:
        card.save(path)
    say(f"{card}\n")
    if old is not None:
        say_notices(_losses(old, card))
    if not card.calibrated:
        say_notices([f"For risks, run `lcpa recalibrate {path or 'MODEL'} TABLE --output NEW`."])
    say("Nothing was saved; use --output FILE." if path is None else f"Wrote {path}")


def _losses(old: Scorecard, new: Scorecard) -> list[str]:
    losses = []
    if old.cutoff is not None and new.cutoff is None:
        losses.append(
            f"The cut-off of {format_number(old.cutoff)} was dropped, since it would now flag other cases. "
            "`lcpa evaluate --cutoffs` helps to choose one, and `lcpa edit --cutoff SCORE` sets it."
        )
    if old.alternatives and not new.alternatives:
        others = counted(len(old.alternatives), "other card")
        losses.append(f"The new card comes without the old one's pool of {others}.")
    return losses


def _scale(card: Scorecard, args: Namespace) -> float:
    """The log-odds per point that go with a typed intercept."""
    if args.scale is not None:
        return float(args.scale)
    if card.calibrated and not args.points:
        return float(card.scale)
    if card.higher_is_safer:
        raise ValueError("on this card a higher score is safer, so --intercept needs a negative --scale")
    return 1.0


def _cutoff(text: str) -> float | None:
    if text.strip().lower() == "none":
        return None
    if not math.isfinite(cutoff := parse_number(text)):
        raise ValueError(f"--cutoff takes a score, or none, not {text!r}")
    return cutoff


def _points(text: str, continuous: Collection[str]) -> tuple[str, float]:
    condition, _, points = text.rpartition("=")
    try:
        if condition.strip() and not condition.rstrip().endswith(("<", ">", "!")):
            return condition.strip(), (float if condition.strip() in continuous else int)(points)
    except ValueError:
        pass
    raise ValueError(f"--points takes a condition, = and whole points, as in 'age >= 65=2', not {text!r}")
