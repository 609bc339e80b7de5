"""`lcpa fit`: from a file to a `Job`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from lcpa.base import limits
from lcpa.base.columns import Column
from lcpa.core.settings import Settings
from lcpa.front.cli.console import Exit
from lcpa.front.cli.inputs import open_table, read_labels, two_valued_columns
from lcpa.front.cli.job import Job, check_outputs
from lcpa.front.constraints_file import ConstraintsFile, load_constraints
from lcpa.front.features.options import Binning, ColumnOptions
from lcpa.front.tables import Table

PROBLEM_FLAGS = ("max_size", "min_size", "coef_bounds", "intercept_bounds", "l0_penalty", "scale")
SCHEDULER_SECONDS = 10


def run(args: Namespace) -> Exit:
    """Check everything that can be checked, then read, solve and write."""
    check_outputs(args, [args.table, args.constraints, args.initial])
    settings = _settings(args)
    file = ConstraintsFile() if args.constraints is None else load_constraints(args.constraints)
    table = open_table(args, [args.target])
    if args.target is None:
        candidates = limits.listing(two_valued_columns(table), 30) or "none"
        raise ValueError(f"name the column to predict with --target. Columns with two values: {candidates}")
    labels = read_labels(table, args.target, args.positive, args, all_occur=True)
    columns = {name: table[name][labels.rows] for name in _feature_columns(table, args)}
    keywords = {
        **_given(args, PROBLEM_FLAGS),
        "binarize": _binning(args, columns),
        "columns": _column_options(table, args, file),
        "constraints": file.constraints,
        "feature_bounds": file.feature_bounds,
    }
    job = Job(Path(args.table).name, columns, labels, keywords, (*table.notices, *labels.notices))
    del table  # the file's text is no longer needed
    with _executor(args.scheduler) as executor:
        return job.run(args, {**settings, "executor": executor}, path=args.path, initial=args.initial)


def _given(args: Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names if hasattr(args, name)}


def _settings(args: Namespace) -> dict[str, Any]:
    settings = _given(args, (*Settings().to_dict(), "verbose"))
    if Settings(**settings).backend != "native":
        from lcpa.engine.mip.registry import resolve

        options = dict(_pair(text, "--solver-option", "NAME=VALUE") for text in args.solver_option)
        adapter = resolve(args.backend, options)
        settings["backend"] = adapter if options else args.backend
    elif args.solver_option:
        raise ValueError("the native backend has no --solver-option; choose another with --backend")
    return settings


def _pair(text: str, flag: str, form: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise ValueError(f"{flag} takes {form}, not {text!r}")
    return name.strip(), value.strip()


def _feature_columns(table: Table, args: Namespace) -> list[str]:
    reserved = {table.find(name) for name in (args.target, args.weight) if name is not None}
    if args.features:
        names = [table.find(name) for name in args.features]
        for name in reserved.intersection(names):
            raise ValueError(f"column {name!r} is the label or the weight, so it cannot be among --features")
        return names
    reserved.update(map(table.find, args.drop))
    return [name for name in table if name not in reserved]


def _binning(args: Namespace, columns: dict[str, Column]) -> Binning | bool:
    given = _given(args, ("bins", "min_count"))
    if args.binarize:
        return Binning(features=list(columns) if args.features else None, **given)
    for name in given:
        raise ValueError(f"--{name.replace('_', '-')} needs --binarize")
    return False


def _column_options(table: Table, args: Namespace, file: ConstraintsFile) -> dict[str, ColumnOptions]:
    options = {table.find(name): option for name, option in file.columns.items()}
    for name in map(table.find, args.categorical):
        options[name] = replace(options.get(name, ColumnOptions()), categorical=True)
    for text in args.missing:
        column, code = _pair(text, "--missing", "COLUMN=CODE")
        option = options.get(table.find(column), ColumnOptions())
        options[table.find(column)] = replace(option, missing=(*option.missing, code))
    return options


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
