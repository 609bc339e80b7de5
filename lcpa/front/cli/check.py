"""`lcpa check`: rebuild a proof's numeric table from the raw one, and run the checker on it."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lcpa.card.conditions import Rule, Source, apply_rules
from lcpa.card.scorecard import Scorecard
from lcpa.core.problem import Problem
from lcpa.core.result import finite_or_none
from lcpa.front.cli.console import Exit, say, say_json, say_notices
from lcpa.front.cli.inputs import LabelledRows, card_columns, given, open_table, read_labels, read_risks
from lcpa.front.cli.origin import Origin, card_of
from lcpa.front.cli.origin_text import column_lines, table_lines
from lcpa.proof.checker.readers import IN_TABLE, reading
from lcpa.proof.checker.wording import formula
from lcpa.proof.checking import check_table, read_origin, read_statement


def run(args: Namespace) -> Exit:
    """Print the verdict, the card, the problem and how the table was read. A proof that fails is an error."""
    statement = read_statement(args.proof)
    names = list(statement.features)
    with reading(f"the record of its table in {args.proof}"):
        origin = Origin.read(read_origin(args.proof))
        recorded = origin.rules(names)
    for name, value in origin.flags().items():
        if getattr(args, name) in (None, []) or (name == "drop_unlabelled" and value):
            setattr(args, name, value)
    if args.target is None:
        raise ValueError(f"{args.proof} does not name its label column; name it with --target")
    if statement.risks == IN_TABLE and args.risks is None:
        raise ValueError(
            f"{args.proof} is for a column of risks, which it does not name; name it with --risks"
        )
    if statement.risks != IN_TABLE and args.risks is not None:
        raise ValueError(f"{args.proof} is not for a column of risks, such as {args.risks!r}")
    if statement.horizon is not None:
        args.horizon = args.horizon or [statement.horizon]
        if args.follow_up is None:
            raise ValueError(f"{args.proof} does not name its column of follow-up; name it with --follow-up")
    elif args.follow_up is not None or args.horizon:
        raise ValueError(f"{args.proof} is not for a time to event, so it has no follow-up or horizon")

    if statement.offset and args.offset is None:
        raise ValueError(f"{args.proof} does not name its column of offsets; name it with --offset")
    if not statement.offset and args.offset is not None:
        raise ValueError(f"{args.proof} is not for a problem with an offset, such as {args.offset!r}")

    rules = recorded or [Rule(Source(name)) for name in names]
    args.features = [rule.source.name for rule in rules]  # so that the notices on these columns are kept
    table = open_table(args, [args.target, args.risks, args.follow_up, args.offset])
    labels = read_labels(table, args.target, args)
    columns = card_columns(table, [card_of(rules)], labels.rows)
    features = apply_rules(rules, columns)
    # A cell that cannot be read meets no condition, so it would pass for a 0 in each of its features.
    features.check(f"So {args.proof} is not a proof about this table.")
    reading_lines = [*table_lines(args, labels), *column_lines(rules, columns)]

    risks = None if args.risks is None else read_risks(table, args.risks, labels.rows)
    data = Problem(
        features.values,
        labels.events,
        risks=risks,
        offset=labels.offset,
        sample_weight=labels.weights,
        feature_names=names,
        **labels.follow_up,
    )
    data.label_name = labels.name
    data.offset_name = labels.offset_name
    data.event = labels.event
    if data.follow_up is not None and labels.timing is not None:
        data.follow_up = replace(data.follow_up, name=labels.timing.name)
    options = given(args, ("model", "time_limit", "export", "threads"))
    checked = check_table(args.proof, data, rules=recorded, progress=True, **options)
    checked = replace(
        checked,
        card="" if checked.model is None else _by_bands(checked.model, rules),
        statement="\n".join([checked.statement, "", *reading_lines]),
    )

    rows = LabelledRows(Path(args.table).name, table, labels, {})
    if args.json:
        bounds = {name: finite_or_none(getattr(checked, name)) for name in ("lower_bound", "objective")}
        say_json({"optimal": checked.optimal, **bounds, "statement": str(checked)} | rows.to_dict())
    else:
        say(checked)
        say_notices(rows.notices)
    return Exit.OK


def _by_bands(model: Scorecard, rules: Sequence[Rule]) -> str:
    """A recorded span or unit would print as a fact about the table, and nothing has checked it."""
    bare = [replace(rule, source=replace(rule.source, span=None, unit="")) for rule in rules]
    return f"{model.replace(rules=bare)}\nExactly, {formula(model.scale, model.intercept, model.has_offset)}."
