"""Solve a labelled table and deliver the results: what `lcpa fit` and `lcpa demo` share."""

from __future__ import annotations

import signal
import sys
from argparse import Namespace
from collections.abc import Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass, field, replace
from typing import Any

import lcpa
from lcpa.base import limits
from lcpa.base.columns import Column
from lcpa.base.interrupts import on_ctrl_c
from lcpa.card.scorecard import Scorecard
from lcpa.card.wording import either
from lcpa.core.problem import Problem
from lcpa.core.result import Result
from lcpa.front.cli import summary
from lcpa.front.cli.console import Exit, complain, say, say_json, say_notices, with_flags
from lcpa.front.cli.inputs import Labels, given
from lcpa.front.cli.origin import origin_of
from lcpa.front.cli.progress import live_line
from lcpa.front.cli.summary import Findings
from lcpa.front.evaluation.figures import evaluate
from lcpa.front.evaluation.resampling import MAX_RESAMPLES
from lcpa.front.evaluation.splits import group_codes, split_rows
from lcpa.front.features.advice import PYTHON
from lcpa.front.features.notices import plain_notices
from lcpa.front.prepare import Prepared, prepare

#: Settings of the main solve that its repetitions in folds and resamples do not take.
_MAIN_SOLVE_ONLY = ("proof", "checkpoint", "master_file", "pool_size")


@dataclass(frozen=True, eq=False)
class Fitting:
    """A table's feature columns and labels, the keywords for `prepare`, and the folds' groups or time."""

    title: str
    columns: Mapping[str, Column]
    labels: Labels
    keywords: dict[str, Any]
    notices: tuple[str, ...] = ()
    folding: dict[str, Any] = field(default_factory=dict)

    def run(self, args: Namespace, settings: dict[str, Any]) -> Exit:
        """Solve, validate, write the files and print. Whatever was found survives a Ctrl-C."""
        self._check_validation(args)
        prepared = self._prepare()
        validating = args.cv is not None or args.bootstrap is not None
        # A warning from the validation goes at the top, unless a person is waiting to see what was read.
        described = not args.json and (not validating or sys.stdout.isatty())
        if described:
            self._describe(prepared)
        results = [prepared.attach(each) for each in _solve(prepared.problem, args, settings)]
        result = next((each for each in reversed(results) if each.model is not None), results[-1])
        found = Findings(result, results if args.path else [])
        status = Exit.INCOMPLETE if result.model is None else Exit.OK
        status = Exit.INTERRUPTED if any(each.stats.ctrl_c for each in results) else status

        # An impatient second Ctrl-C must not cost the user the outputs of a long solve.
        try:
            with on_ctrl_c(signal.SIG_IGN):
                if result.model is not None and args.output is not None:
                    result.model.save(args.output)
                if "proof" in settings:
                    from lcpa.proof.writer import attach_origin

                    attach_origin(args.proof, origin_of(args, self.labels, prepared))
                if result.model is not None:
                    found.training = evaluate(result.model, **self._rows(prepared))
            if validating and status == Exit.OK:
                status = self._validate(prepared, args, settings, found)
        finally:
            with on_ctrl_c(signal.SIG_IGN):
                self._print(args, prepared, found, described)
        with on_ctrl_c(signal.SIG_IGN):
            self._finish(args, prepared, found)
        return status

    def _check_validation(self, args: Namespace) -> None:
        events = self.labels.events
        if args.bootstrap is not None:
            limits.whole(args.bootstrap, "--bootstrap", 1, MAX_RESAMPLES)
        try:
            if args.cv is not None:
                split_rows(events, self.labels.weights, args.cv, seed=0, **self.folding)
            elif "groups" in self.folding:
                group_codes(self.folding["groups"], len(events))
        except ValueError as error:
            raise ValueError(f"{'--cv-group' if args.cv is None else '--cv'}: {error}") from None

    def _prepare(self) -> Prepared:
        labels = self.labels
        prepared = prepare(self.columns, labels.events, sample_weight=labels.weights, **self.keywords)
        prepared.problem.label_name, prepared.problem.event = labels.name, labels.event
        own = prepared.notices
        if not prepared.binarized:
            own = plain_notices(prepared.problem, self.keywords.get("advice", PYTHON))
        return replace(prepared, notices=self.notices + own)

    def _rows(self, prepared: Prepared) -> dict[str, Any]:
        """The training rows, as `evaluate` takes them."""
        X = self.columns if prepared.rules else prepared.problem.X
        return {"X": X, "y": self.labels.events, "positive": True, "sample_weight": self.labels.weights}

    def _validate(self, whole: Prepared, args: Namespace, settings: dict[str, Any], found: Findings) -> Exit:
        # A fold has too few rows to tell an identifier, so the folds take the whole table's word for it.
        kept = {rule.source.name for rule in whole.rules or ()} | set(self.keywords.get("columns", ()))
        columns = {name: self.columns[name] for name in self.columns if name in kept or not whole.binarized}
        binning = self.keywords["binarize"] and replace(self.keywords["binarize"], features=list(columns))
        keywords = {name: value for name, value in settings.items() if name not in _MAIN_SOLVE_ONLY}
        keywords |= self.keywords | {"binarize": binning, "sample_weight": self.labels.weights}
        events, groups = self.labels.events, self.folding.get("groups")
        try:
            with redirect_stdout(sys.stderr):
                if args.cv is not None:
                    found.cv = lcpa.cross_validate(columns, events, folds=args.cv, **self.folding, **keywords)
                if args.bootstrap is not None:
                    found.bootstrap = lcpa.bootstrap(
                        columns, events, args.bootstrap, groups=groups, **keywords
                    )
        except (KeyboardInterrupt, ValueError) as error:
            lost = "held-out" if args.cv is not None and found.cv is None else "bootstrap"
            complain(f"there are no {lost} figures: {with_flags(str(error)) or 'interrupted'}")
            return Exit.INCOMPLETE if isinstance(error, ValueError) else Exit.INTERRUPTED
        return Exit.OK

    def _describe(self, prepared: Prepared) -> None:
        say(summary.data(self.title, self.labels, prepared))
        say_notices(prepared.notices)

    def _print(self, args: Namespace, prepared: Prepared, found: Findings, described: bool) -> None:
        if args.json:
            say_json(summary.as_dict(found, self.labels, prepared))
            return
        if found.warning:
            say(f"\nWarning: {found.warning}" if described else f"Warning: {found.warning}\n")
        if not described:
            self._describe(prepared)
        say(summary.outcome(found, prepared.problem))
        say_notices(found.result.notices[len(prepared.notices) :])
        if found.training is not None:
            say(f"\n{summary.training_figures(found.training)}")
            say_notices(found.training.notices)
        for validation in (found.cv, found.bootstrap):
            if validation is not None:
                say(f"\n{validation.table()}")
                say_notices(validation.notices)
        if found.training is not None and args.cv is None and args.bootstrap is None:
            say_notices(["Training figures flatter a card. For held-out ones, use --cv 5."])

    def _finish(self, args: Namespace, prepared: Prepared, found: Findings) -> None:
        outputs = [name for name in (args.output, args.report) if name is not None]
        if found.result.model is None:
            if outputs:
                complain(f"there is no model, so {either(outputs, 'and')} could not be written")
            return
        if args.report is not None:
            validation: dict[str, Any] = {"cv": found.cv, "bootstrap": found.bootstrap}
            lcpa.write_report(
                args.report, found.result, **self._rows(prepared), **validation, source=self.title
            )
        outputs += given(args, ("proof", "master_file")).values()
        if outputs and not args.json:
            say(f"\nWrote {either(outputs, 'and')}")


def _solve(problem: Problem, args: Namespace, settings: dict[str, Any]) -> list[Result]:
    """Solve, with progress on standard error and nothing on standard output."""
    with live_line("Solving", not settings.get("verbose")) as callback, redirect_stdout(sys.stderr):
        settings = settings | {"callback": callback}
        if "initial" in settings:
            _check_initial(settings["initial"], problem)
        if args.path:
            return lcpa.solve_path(problem, summary.path_over(problem), **settings)
        if args.near_optimal is not None:
            return [lcpa.near_optimal(problem, args.near_optimal, **given(args, ["limit"]), **settings)]
        return [lcpa.solve(problem, **settings)]


def _check_initial(card: Scorecard, problem: Problem) -> None:
    """`solve` would match a card with other names by position, which means nothing for a saved one."""
    try:
        for name in card.points:
            problem.index_of(name)
    except ValueError as error:
        raise ValueError(f"--initial: {error}") from None
