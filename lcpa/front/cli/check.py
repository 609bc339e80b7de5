"""`lcpa check`: rebuild a proof's numeric table from the raw one, and run the checker on it."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

import msgspec
import numpy as np

from lcpa.base import limits
from lcpa.card.conditions import Rule, Source, apply_rules, sources_of
from lcpa.card.scorecard import Scorecard
from lcpa.core.problem import Problem
from lcpa.core.result import finite_or_none
from lcpa.front.cli.console import Exit, say, say_json, say_notices
from lcpa.front.cli.inputs import LabelledRows, card_columns, given, open_table, read_labels
from lcpa.front.cli.origin import Origin
from lcpa.proof.checking import check_table, read_features, read_origin


def run(args: Namespace) -> Exit:
    """Say what was read, then what was proved. A proof that fails is an error."""
    recorded = read_origin(args.proof)
    try:
        origin = msgspec.convert(recorded or {}, Origin)
        stated = None if origin.card is None else Scorecard.from_dict(origin.card).rules
    except (msgspec.ValidationError, ValueError) as error:
        raise ValueError(f"{args.proof} has a damaged record of its table: {error!s:.300}") from None
    for name, value in origin.flags().items():
        if getattr(args, name) in (None, []) or (name == "drop_unlabelled" and value):
            setattr(args, name, value)
    if args.target is None:
        raise ValueError(f"{args.proof} does not name its label column; name it with --target")
    plain = [Rule(Source(name)) for name in read_features(args.proof)]
    rules = [rule for rule in stated if rule is not None] if stated else plain
    # Each feature is named by its own condition, so the statement cannot call it something else.
    names = [rule.name for rule in rules]
    if names != [rule.name for rule in plain]:
        raise ValueError(f"{args.proof} names other features than its conditions give")

    table = open_table(args, [args.target])
    labels = read_labels(table, args.target, args)
    every = Scorecard(np.ones(len(rules), dtype=np.int64), 0, 1.0, names, rules=rules)
    X = apply_rules(rules, card_columns(table, [every], labels.rows)).values
    data = Problem(X, labels.events, sample_weight=labels.weights, feature_names=names)
    checked = check_table(args.proof, data, **given(args, ("time_limit", "export")))

    rows = LabelledRows(Path(args.table).name, table, labels, {})
    notices = [] if args.weight is None else [f"The rows are weighted by {args.weight!r}."]
    notices += [
        f"In column {source.name!r}, {limits.listing(source.missing)} was read as a blank."
        for source in sources_of(rules)
        if source.missing
    ]
    if args.json:
        bounds = {name: finite_or_none(getattr(checked, name)) for name in ("lower_bound", "objective")}
        verdict = {"optimal": checked.optimal, **bounds, "statement": str(checked)}
        say_json(verdict | rows.to_dict() | {"notices": rows.notices + notices})
    else:
        rows.describe()
        say_notices(notices)
        say(f"\n{checked}")
    return Exit.OK
