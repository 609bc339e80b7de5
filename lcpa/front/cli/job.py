"""Solve a labelled table and deliver the results: what `lcpa fit` and `lcpa demo` share."""

from __future__ import annotations

import os
import signal
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import lcpa
from lcpa.base.columns import Column
from lcpa.base.files import check_writable
from lcpa.base.interrupts import on_ctrl_c
from lcpa.card.scorecard import Scorecard
from lcpa.core.problem import Problem
from lcpa.core.result import Result
from lcpa.front.cli import summary
from lcpa.front.cli.console import Exit, complain, say, say_json, say_notices
from lcpa.front.cli.inputs import Labels
from lcpa.front.cli.progress import live_line
from lcpa.front.evaluation.figures import evaluate
from lcpa.front.evaluation.folds import CrossValidation, cross_validate
from lcpa.front.evaluation.splits import assign_folds
from lcpa.front.features.notices import plain_notices
from lcpa.front.prepare import Prepared, prepare


def check_outputs(args: Namespace, inputs: Iterable[str | None]) -> None:
    """Refuse, before any work, an output that cannot be written or that would replace another file in use."""
    outputs = [path for path in (args.output, args.report) if path is not None]
    if len(set(map(os.path.realpath, outputs))) < len(outputs):
        raise ValueError(f"--output and --report are the same file, {args.output}")
    inputs = list(inputs)
    for path in outputs:
        check_writable(path, [source for source in inputs if source is not None])


@dataclass(frozen=True, eq=False)
class Job:
    """A table's feature columns and labels, and the keywords for `prepare`."""

    title: str
    columns: dict[str, Column]
    labels: Labels
    keywords: dict[str, Any]
    notices: tuple[str, ...] = ()

    def run(
        self, args: Namespace, settings: dict[str, Any], path: bool = False, initial: str | None = None
    ) -> Exit:
        """Solve, cross-validate, write the files and print. Whatever was found survives a Ctrl-C."""
        self._check_folds(args.cv)
        prepared = self._prepare()
        start = {} if initial is None else {"initial": _aligned(Scorecard.load(initial), prepared.problem)}
        if not args.json:
            say(summary.data(self.title, self.labels, prepared))
            say_notices(prepared.notices)
        with _solving("Solving", {**settings, **start}) as keywords:
            found = (
                lcpa.solve_path(prepared.problem, **keywords)
                if path
                else [lcpa.solve(prepared.problem, **keywords)]
            )
        results = [prepared.attach(result) for result in found]
        result = next((each for each in reversed(results) if each.model is not None), results[-1])
        interrupted = any(each.stats.ctrl_c for each in results)

        # An impatient second Ctrl-C must not cost the user the outputs of a long solve.
        with on_ctrl_c(signal.SIG_IGN):
            if not args.json:
                say(summary.outcome(result, results if path else []))
                say_notices(result.notices[len(prepared.notices) :])
            if result.model is not None and args.output is not None:
                result.model.save(args.output)
        status = Exit.INTERRUPTED if interrupted else Exit.INCOMPLETE if result.model is None else Exit.OK
        held_out = None
        try:
            if args.cv is not None and status == Exit.OK:
                held_out = self._cross_validate(prepared, args.cv, settings)
        except KeyboardInterrupt:
            status = Exit.INTERRUPTED
            complain("cross-validation was interrupted, so there are no held-out figures")
        except ValueError as error:
            status = Exit.INCOMPLETE
            complain(f"there are no held-out figures: {error}")
        # An impatient second Ctrl-C must not cost the user the outputs of a long solve.
        with on_ctrl_c(signal.SIG_IGN):
            self._finish(args, prepared, result, results if path else [], held_out)
        return status

    def _check_folds(self, folds: int | None) -> None:
        try:
            if folds is not None:
                assign_folds(self.labels.events, self.labels.weights, folds, seed=0)
        except ValueError as error:
            raise ValueError(f"--cv: {error}") from None

    def _prepare(self) -> Prepared:
        prepared = prepare(
            self.columns, self.labels.events, sample_weight=self.labels.weights, **self.keywords
        )
        prepared.problem.label_name, prepared.problem.event = self.labels.name, self.labels.event
        own = prepared.notices if prepared.rules else plain_notices(prepared.problem)
        return replace(prepared, notices=self.notices + own)

    def _cross_validate(self, whole: Prepared, folds: int, settings: dict[str, Any]) -> CrossValidation:
        # A fold has too few rows to tell an identifier, so the folds take the whole table's word for it.
        kept = {rule.source.name for rule in whole.rules or ()} | set(self.keywords.get("columns", ()))
        columns = {name: column for name, column in self.columns.items() if name in kept or not whole.rules}
        binning = self.keywords["binarize"] and replace(self.keywords["binarize"], features=list(columns))
        with _solving("Cross-validating", settings) as keywords:
            keywords |= self.keywords | {"binarize": binning, "sample_weight": self.labels.weights}
            return cross_validate(columns, self.labels.events, folds=folds, **keywords)

    def _finish(
        self,
        args: Namespace,
        prepared: Prepared,
        result: Result,
        path: list[Result],
        held_out: CrossValidation | None,
    ) -> None:
        outputs, training = [name for name in (args.output, args.report) if name is not None], None
        if result.model is not None:
            X, events = self.columns if prepared.rules else prepared.problem.X, self.labels.events
            rows: dict[str, Any] = {"positive": True, "sample_weight": self.labels.weights}
            training = evaluate(result.model, X, events, **rows)
            if args.report is not None:
                from lcpa.front.report import write_report

                write_report(args.report, result, X, events, cv=held_out, source=self.title, **rows)
        if args.json:
            say_json(summary.as_dict(result, self.labels, prepared, path, training, held_out))
        elif training is not None:
            say(f"\n{summary.figures_table(training, held_out)}")
            say_notices(() if held_out is None else held_out.notices)
            if outputs:
                say(f"\nWrote {' and '.join(outputs)}")
        if result.model is None and outputs:
            complain(f"there is no model, so {' and '.join(outputs)} could not be written")


@contextmanager
def _solving(title: str, settings: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield `solve`'s keywords, with progress on standard error and nothing on standard output."""
    with live_line(title, not settings.get("verbose")) as callback, redirect_stdout(sys.stderr):
        yield {**settings, "callback": callback}


def _aligned(card: Scorecard, problem: Problem) -> Scorecard:
    """A saved card over this problem's features."""
    coef = np.zeros(problem.n_features, dtype=np.int64)
    try:
        for name, points in card.points.items():
            coef[problem.index_of(name)] = points
    except ValueError as error:
        raise ValueError(f"--initial: {error}") from None
    return Scorecard(coef, card.intercept, card.scale, problem.feature_names)
