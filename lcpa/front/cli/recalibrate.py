"""`lcpa recalibrate`: a saved card's points, with risks for another site or another prevalence."""

from __future__ import annotations

from argparse import Namespace

import lcpa
from lcpa.card.rendering import aligned
from lcpa.card.scorecard import Scorecard
from lcpa.card.wording import share
from lcpa.front.cli.console import Exit, say, say_notices
from lcpa.front.cli.edit import deliver
from lcpa.front.cli.inputs import LabelledRows, check_outputs, given, skipped_status
from lcpa.front.evaluation.row_figures import filled_notices
from lcpa.front.text import figure


def run(args: Namespace) -> Exit:
    """Fit the scale and the intercept to a table's rows, or with no table shift the intercept."""
    check_outputs(args)
    card = Scorecard.load(args.model)
    if args.table is None:
        if args.prevalence is None or args.from_prevalence is None:
            raise ValueError("name a labelled table, or give both --prevalence and --from-prevalence")
        deliver(card.for_prevalence(args.prevalence, args.from_prevalence), args.output, card)
        return Exit.OK
    if args.from_prevalence is not None:
        raise ValueError("with a table its own event rate is used, so leave out --from-prevalence")
    rows = LabelledRows.read(args, [card])
    options = given(args, ("intercept_only", "prevalence", "higher_is_safer"))
    new = card.recalibrate(**rows.keywords, **options)
    new = new.replace(label_name=rows.labels.name, event=rows.labels.event)
    new = new.replace(offset_name=rows.labels.offset_name)
    if rows.labels.timing is not None:
        new = new.replace(follow_up_name=rows.labels.timing.name)
    lines = [("", "observed", "predicted", "log loss")]
    keywords = rows.keywords.copy()
    keywords["weights_are"] = "sampling"  # no interval is shown, so either kind gives these figures
    # The old card has no risks to show by a horizon that is new to it.
    comparable = not card.horizons or new.horizon in card.horizons
    if new.horizon is not None:
        keywords["horizon"] = new.horizon
    for title, each in [("Before", card)] * comparable + [("After", new)]:
        figures = lcpa.evaluate(each, **keywords)
        lines.append(
            (title, share(figures.observed), share(figures.predicted), figure(figures.log_loss.value))
        )
    rows.describe()
    say_notices(filled_notices(figures.filled, args.unseen))
    say(f"\n{aligned(lines, words=0)}\n")
    if args.prevalence is not None:
        say(f"The new risks are for an event rate of {share(args.prevalence)}, not for that of these rows.\n")
    deliver(new, args.output, card)
    return skipped_status(figures.skipped, [card])
