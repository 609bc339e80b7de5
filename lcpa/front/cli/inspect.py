"""`lcpa inspect`: how each column is read, and the features that it gives."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import numpy as np

from lcpa.base.weights import as_rows
from lcpa.card.rendering import aligned
from lcpa.card.wording import counted
from lcpa.front.cli.console import Exit, say, say_json, say_notices, with_flags
from lcpa.front.cli.features import FlagAdvice, binning, column_options, continuous_columns, feature_columns
from lcpa.front.cli.inputs import open_table, read_labels
from lcpa.front.constraints_file import ConstraintsFile, load_constraints
from lcpa.front.features.binarize import ColumnSummary, inspect_columns
from lcpa.front.features.plain import continuous_feature

_FEATURES_SHOWN = 12
_FACTS = ("name", "kind", "blanks", "distinct", "features", "left_out", "notices")


def run(args: Namespace) -> Exit:
    """One line for each column, as `lcpa fit --binarize` would take it. No column stops the others."""
    file = ConstraintsFile() if args.constraints is None else load_constraints(args.constraints)
    table = open_table(args, [args.target])
    labels = None if args.target is None else read_labels(table, args.target, args)
    names, options = feature_columns(table, args), column_options(table, args, file.columns)
    chosen = replace(binning(args, names), columns=options)
    offered, advice = set(chosen.chosen(names)), FlagAdvice(listed=bool(args.features))
    columns = table.select(names, slice(None) if labels is None else labels.rows)
    events = None if labels is None else labels.events
    weights = None if labels is None else as_rows(labels.weights, getattr(args, "weights_are", None))

    continuous = continuous_columns(table, args, file.continuous)

    def summarise(name: str) -> ColumnSummary:
        if name not in offered:
            role = "the label" if labels and name == labels.name else "not among the features"
            return ColumnSummary(name, "", 0, 0, left_out=f"it is {role}")
        own = replace(chosen, features=chosen.features and [name], columns={name: chosen.options(name)})
        try:
            if name in continuous:
                rule, values = continuous_feature(name, columns[name])
                return ColumnSummary(name, "continuous", 0, len(np.unique(values)), (rule,))
            return inspect_columns({name: columns[name]}, own, events, weights, advice)[0]
        except ValueError as error:
            return ColumnSummary(name, "", 0, 0, left_out=f"it stops a fit: {with_flags(str(error))}")

    summaries = list(map(summarise, table))
    notices = [*table.notices, *(labels.notices if labels else ())]
    if args.json:
        facts = [{key: getattr(each, key) for key in _FACTS} for each in summaries]
        say_json({"rows": columns.shape[0], "columns": facts, "notices": notices})
        return Exit.OK
    sizes = {"row": columns.shape[0], "column": len(table), "feature": sum(len(s.rules) for s in summaries)}
    say(f"{Path(args.table).name}: {', '.join(counted(n, noun) for noun, n in sizes.items())}")
    if labels:
        say(labels)
    lines = [("column", "kind", "blanks", "values", "features"), *map(_line, summaries)]
    say("\n" + aligned(lines, words=(0, 1, 4)))
    if notices := notices + [notice for each in summaries for notice in each.notices]:
        say()
        say_notices(notices)
    return Exit.OK


def _line(column: ColumnSummary) -> tuple[str, ...]:
    counts = (f"{column.blanks:,}", f"{column.distinct:,}") if column.kind else ("", "")
    shown = [feature.removeprefix(f"{column.name} ") for feature in column.features[:_FEATURES_SHOWN]]
    more = f" and {len(column.rules) - len(shown):,} more" if len(column.rules) > len(shown) else ""
    outcome = ", ".join(shown) + more if column.left_out is None else f"left out: {column.left_out}"
    return column.name, column.kind, *counts, outcome
