"""`lcpa fit`: from a file to a `Fitting`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lcpa.base import limits
from lcpa.base.labels import label_values
from lcpa.card.scorecard import Scorecard
from lcpa.constraints import MaxPoints, OperatingPoint
from lcpa.core.problem import PROBLEM_KEYWORDS
from lcpa.core.settings import SOLVE_KEYWORDS, Settings
from lcpa.front.cli.console import Exit
from lcpa.front.cli.features import (
    FlagAdvice,
    binning,
    column_options,
    comma_list,
    continuous_columns,
    feature_columns,
)
from lcpa.front.cli.fitting import Fitting
from lcpa.front.cli.inputs import check_outputs, flag, given, open_table, pair, read_labels, read_risks
from lcpa.front.constraints_file import ConstraintsFile, load_constraints
from lcpa.front.tables import Table
from lcpa.front.usual_costs import UsualCosts

SCHEDULER_SECONDS = 10


def run(args: Namespace) -> Exit:
    """Check everything that can be checked, then read, solve and write."""
    check_outputs(args)
    _check_flags(args)
    settings = _settings(args)
    file = ConstraintsFile() if args.constraints is None else load_constraints(args.constraints)
    table = open_table(args, [args.target, args.risks, args.follow_up, args.offset])
    if args.target is None:
        candidates = limits.listing(_two_valued_columns(table), 30) or "none"
        raise ValueError(f"name the column to predict with --target. Columns with two values: {candidates}")
    labels, names = read_labels(table, args.target, args), feature_columns(table, args)
    rates = given(args, ("sensitivity", "specificity", "by", "max_difference"))
    constraints = [*file.constraints, *([OperatingPoint(**rates)] if rates else [])]
    constraints += map(MaxPoints, given(args, ["max_points"]).values())
    variables = (pair(text, "variables", "NAME=COLUMN,...") for text in args.variables)
    keywords = _point_costs(args, file) | given(args, PROBLEM_KEYWORDS)
    keywords |= {
        "binarize": args.binarize and binning(args, names),
        "columns": column_options(table, args, file.columns),
        "constraints": [_with_groups(each, table, labels.rows) for each in constraints],
        "feature_bounds": file.feature_bounds,
        "l0_penalty": _penalty(args.l0_penalty, file.l0_penalty),
        "continuous": continuous_columns(table, args, file.continuous) or None,
        "variables": (file.variables or {}) | {name: comma_list(parts) for name, parts in variables} or None,
        "reference": None if args.reference == "none" else args.reference,
        "risks": None if args.risks is None else _risks(table, args, labels.rows),
        **labels.follow_up,
        "offset": labels.offset,
        "outcome": args.outcome,
        "from_zero": args.from_zero,
        "advice": FlagAdvice(listed=bool(args.features)),
    }
    folding = {
        keyword: table.text(table.find(name))[labels.rows]
        for keyword, name in {"groups": args.cv_group, "time": args.cv_time}.items()
        if name is not None
    }
    notices = (*table.notices, *labels.notices)
    columns = table.select(names, labels.rows)
    risks_name = None if args.risks is None else table.find(args.risks)
    fitting = Fitting(Path(args.table).name, columns, labels, keywords, notices, folding, risks_name)
    with _executor(args.scheduler) as executor:
        return fitting.run(args, {**settings, "executor": executor})


def _check_flags(args: Namespace) -> None:
    """A flag that would be ignored is an error."""
    typed = {name for name, value in vars(args).items() if value is not False and value not in (None, [])}
    needs = {
        **dict.fromkeys(("bins", "min_count", "min_band"), ("binarize",)),
        **dict.fromkeys(("cv_group", "certify_refits"), ("cv", "bootstrap")),
        "cv_time": ("cv",),
        "by": ("sensitivity", "specificity"),
        "max_difference": ("by",),
        "limit": ("near_optimal",),
    }
    for name in typed & needs.keys():
        if typed.isdisjoint(needs[name]):
            raise ValueError(f"{flag(name)} needs {' or '.join(map(flag, needs[name]))}")
    if "max_difference" in typed and not all(
        getattr(args, name, 0) for name in ("sensitivity", "specificity")
    ):
        raise ValueError(
            "--max-difference needs both --sensitivity and --specificity above 0, or any card meets it by "
            "flagging nobody or everybody"
        )
    if args.risks is not None and args.reference != "auto":
        raise ValueError("--risks and --reference both say what the card is fitted to; leave one of them out")
    if {"path", "near_optimal"} <= typed:
        raise ValueError("--path and --near-optimal cannot be used together")


def _settings(args: Namespace) -> dict[str, Any]:
    settings = given(args, SOLVE_KEYWORDS)
    if "initial" in settings:
        settings["initial"] = Scorecard.load(args.initial)
    if not Settings(**settings).native:
        from lcpa.engine.mip.registry import resolve

        options = dict(pair(text, "solver_option", "NAME=VALUE") for text in args.solver_option)
        adapter = resolve(args.backend, options)
        settings["backend"] = adapter if options else args.backend
    elif args.solver_option:
        raise ValueError("the native backend has no --solver-option; choose another with --backend")
    return settings


def _risks(table: Table, args: Namespace, rows: Any) -> np.ndarray:
    name = table.find(args.risks)
    if name in (table.find(other) for other in (args.target, args.weight) if other is not None):
        raise ValueError(f"column {name!r} is the label or the weight, so it cannot hold the risks")
    return read_risks(table, name, rows)


def _penalty(texts: list[str], from_file: dict[str, float]) -> float | dict[str, float] | None:
    costs = dict(from_file)
    for name, _, cost in (text.rpartition("=") for text in texts):
        try:
            costs[name.strip()] = float(cost)
        except ValueError:
            raise ValueError(f"--l0-penalty takes a number or NAME=NUMBER, not {cost!r}") from None
    if "" in costs and len(costs) > 1:
        raise ValueError("give one --l0-penalty for all features, or penalties by name, but not both")
    return costs.get("", costs) if costs else None


def _point_costs(args: Namespace, file: ConstraintsFile) -> dict[str, Any]:
    """`point_penalty`, in which the file's entries come before the flags; and the bounds that those imply."""
    costs: dict[Any, UsualCosts] = dict(file.point_penalty)
    typed = given(args, ("ridge", "lasso", "allowed_points"))
    shared = UsualCosts(**{name.removesuffix("_points"): value for name, value in typed.items()})
    keywords: dict[str, Any] = {"point_penalty": (costs | {None: shared} if typed else costs) or None}
    return keywords | ({"coef_bounds": shared.bounds} if shared.bounds else {})


def _with_groups(constraint: Any, table: Table, rows: Any) -> Any:
    """An operating point's groups come from the whole table, since their column need not be a feature."""
    if not isinstance(constraint, OperatingPoint) or not isinstance(constraint.by, str):
        return constraint
    name = table.find(constraint.by)
    cells = table.text(name)[rows]
    return replace(constraint, by=np.array(cells.texts, dtype=object)[cells.codes], name=name)


def _two_valued_columns(table: Table) -> Iterator[str]:
    top = table.select(table, slice(20_000))  # enough to rule out most columns
    for name in table:
        with suppress(ValueError):
            if len(label_values(top[name])[0]) <= 2 == len(label_values(table[name])[0]):
                yield name


@contextmanager
def _executor(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("--scheduler needs Dask: pip install 'lcpa[dask]'") from None
    try:
        client = Client(address, timeout=SCHEDULER_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        yield client
