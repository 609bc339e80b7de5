"""Solve a labelled table and deliver the results: what `lcpa fit` and `lcpa demo` share."""

from __future__ import annotations

import os
import signal
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import lcpa
from lcpa.base import limits
from lcpa.base.columns import Column
from lcpa.base.groups import group_codes
from lcpa.base.interrupts import on_ctrl_c
from lcpa.base.weights import known_weight_kind
from lcpa.card.outcomes import Outcomes
from lcpa.card.scorecard import Scorecard
from lcpa.card.wording import either
from lcpa.core.problem import Problem
from lcpa.core.result import Result
from lcpa.core.risk_source import RiskSource
from lcpa.front.cli import summary
from lcpa.front.cli.console import Exit, complain, describe_error, say, say_json, say_notices
from lcpa.front.cli.evaluate import group_keywords
from lcpa.front.cli.inputs import Labels, given
from lcpa.front.cli.origin import origin_of
from lcpa.front.cli.progress import live_line
from lcpa.front.cli.summary import Findings
from lcpa.front.evaluation.figures import Evaluation, evaluate
from lcpa.front.evaluation.reporting import Reported
from lcpa.front.evaluation.resampling import MAX_RESAMPLES
from lcpa.front.evaluation.splits import make_folds
from lcpa.front.features.advice import PYTHON
from lcpa.front.features.notices import plain_notices
from lcpa.front.prepare import Prepared, prepare

R = TypeVar("R", bound=Reported)

#: Settings of the main solve that its repetitions in folds and resamples do not take.
_MAIN_SOLVE_ONLY = ("proof", "checkpoint", "master_file", "pool_size")


@dataclass
class _Delivery:
    """The steps after the search, of which one that fails must not stop the others."""

    status: Exit
    written: list[str] = field(default_factory=list)

    @contextmanager
    def step(self, loss: str, path: str | None = None) -> Iterator[None]:
        """A step that writes `path`, if any. If it fails, `loss` says what the user lacks."""
        try:
            yield
        except KeyboardInterrupt:
            self.status = Exit.INTERRUPTED
            complain(f"{loss}: interrupted")
        except Exception as error:
            self.failed(f"{loss}: {describe_error(error)}", path)
        else:
            self.written += [] if path is None else [path]

    def failed(self, message: str, path: str | None) -> None:
        """A file that cannot be written has the same status as when that is found before the search."""
        self.status = max(self.status, Exit.INCOMPLETE if path is None else Exit.BAD_INPUT)
        complain(message)


@dataclass(frozen=True, eq=False)
class Fitting:
    """A table's feature columns and labels, the keywords for `prepare`, and the folds' groups or time.

    `risks_name` is the column of the risks among the keywords, if there are any.
    """

    title: str
    columns: Mapping[str, Column]
    labels: Labels
    keywords: dict[str, Any]
    notices: tuple[str, ...] = ()
    folding: dict[str, Any] = field(default_factory=dict)
    risks_name: str | None = None

    def run(self, args: Namespace, settings: dict[str, Any]) -> Exit:
        """Solve, validate, write the files and print. What was found survives a Ctrl-C or a failed step."""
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
        delivery = _Delivery(Exit.INTERRUPTED if any(each.stats.ctrl_c for each in results) else status)
        validating = validating and delivery.status == Exit.OK

        # An impatient second Ctrl-C must not cost the user the outputs of a long solve.
        try:
            with on_ctrl_c(signal.SIG_IGN):
                self._save(args, prepared, found, delivery)
            if validating:
                self._validate(prepared, args, settings, found, delivery)
        finally:
            with on_ctrl_c(signal.SIG_IGN):
                try:
                    self._print(args, prepared, found, described)
                finally:
                    self._write_report(args, prepared, found, delivery)
        if delivery.written and not args.json:
            say(f"\nWrote {either(delivery.written, 'and')}")
        return delivery.status

    def _check_validation(self, args: Namespace) -> None:
        weights, weights_are, timing = (
            self.labels.weights,
            self.keywords.get("weights_are"),
            self.labels.timing,
        )
        outcomes = Outcomes(self.labels.events, weights)
        if timing is not None:
            outcomes = replace(outcomes, times=timing.times, horizons=timing.horizons)
        if group_keywords(args)["score_groups"] and self.labels.offset is not None:
            raise ValueError(
                "with --offset a score has no one risk, so use --risk-groups, not --score-groups"
            )
        if args.bootstrap is not None:
            limits.whole(args.bootstrap, "--bootstrap", 1, MAX_RESAMPLES)
        if args.report is not None or (args.bootstrap is not None and "groups" not in self.folding):
            known_weight_kind(weights, weights_are)
        try:
            if args.cv is not None:
                make_folds(
                    outcomes.events,
                    weights,
                    weights_are,
                    args.cv,
                    seed=0,
                    censored=outcomes.censored,
                    **self.folding,
                )
            elif "groups" in self.folding:
                group_codes(self.folding["groups"], len(outcomes))
        except ValueError as error:
            raise ValueError(f"{'--cv-group' if args.cv is None else '--cv'}: {error}") from None

    def _prepare(self) -> Prepared:
        labels = self.labels
        own: dict[str, Any] = {
            "sample_weight": labels.weights,
            "follow_up_name": labels.timing and labels.timing.name,
        }
        prepared = prepare(self.columns, labels.events, **own, **self.keywords)
        prepared.problem.label_name, prepared.problem.event = labels.name, labels.event
        prepared.problem.offset_name = labels.offset_name
        if self.risks_name is not None:
            prepared.problem.risk_source = RiskSource(name=self.risks_name)
        notices = self.notices + prepared.notices
        if not prepared.binarized:
            notices += plain_notices(prepared.problem, self.keywords.get("advice", PYTHON))
        return replace(prepared, notices=notices)

    def _rows(self, args: Namespace, prepared: Prepared) -> dict[str, Any]:
        """The training rows, as `evaluate` takes them."""
        X = self.columns if prepared.rules else prepared.problem.X
        # Weights of unknown kind get the wider intervals, which only --json shows.
        weights = {
            "sample_weight": self.labels.weights,
            "weights_are": prepared.problem.weights_are or "sampling",
        }
        timed = {} if self.labels.timing is None else {"follow_up": self.labels.timing.times}
        rows = {"X": X, "y": self.labels.events, "positive": True, "offset": self.labels.offset}
        return rows | weights | timed | group_keywords(args)

    def _save(self, args: Namespace, prepared: Prepared, found: Findings, delivery: _Delivery) -> None:
        """Save the card, complete the proof, and work out the training figures."""
        card = found.result.model
        if card is not None and args.output is not None:
            with delivery.step(f"the card is not saved in {args.output}", args.output):
                card.save(args.output)
        for name, path in given(args, ("proof", "master_file")).items():
            if not os.path.exists(path):
                # A search that stops early has no master to write, which is no fault of the file.
                delivery.failed(f"{path} could not be written", path if name == "proof" else None)
            elif name == "master_file":
                delivery.written.append(path)
            else:
                with delivery.step(f"{path} does not record how the table was read", path):
                    from lcpa.proof.writer import attach_origin

                    attach_origin(path, origin_of(args, self.labels, prepared))
        if card is not None:
            with delivery.step("there are no training figures"):
                found.training = _worked_out(evaluate(card, **self._rows(args, prepared)))

    def _validate(
        self, whole: Prepared, args: Namespace, settings: dict[str, Any], found: Findings, delivery: _Delivery
    ) -> None:
        # A fold has too few rows to tell an identifier, so the folds take the whole table's word for it.
        kept = {rule.source.name for rule in whole.rules or ()} | set(self.keywords.get("columns", ()))
        columns = {name: self.columns[name] for name in self.columns if name in kept or not whole.binarized}
        binning = self.keywords["binarize"] and replace(self.keywords["binarize"], features=list(columns))
        keywords = {name: value for name, value in settings.items() if name not in _MAIN_SOLVE_ONLY}
        keywords |= self.keywords | {"binarize": binning, "sample_weight": self.labels.weights}
        if args.certify_refits:
            keywords["certify"] = True
        if self.labels.timing is not None:  # the follow-up is no column of the folds, so it has no options
            own = self.keywords.get("columns", {})
            keywords["columns"] = {name: own[name] for name in own if name in columns}
        events, groups = self.labels.events, self.folding.get("groups")
        if args.cv is not None:
            with delivery.step("there are no held-out figures"), redirect_stdout(sys.stderr):
                found.cv = _worked_out(
                    lcpa.cross_validate(columns, events, folds=args.cv, **self.folding, **keywords)
                )
        if args.bootstrap is not None and delivery.status != Exit.INTERRUPTED:
            with delivery.step("there are no bootstrap figures"), redirect_stdout(sys.stderr):
                found.bootstrap = lcpa.bootstrap(columns, events, args.bootstrap, groups=groups, **keywords)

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
            say(f"\nTraining rows\n{found.training.brief_table()}")
            say_notices(found.training.notices)
            if isinstance(found.training, Evaluation) and found.training.grouping is not None:
                say(f"\n{found.training.risk_groups_text()}")
        for validation in (found.cv, found.bootstrap):
            if validation is not None:
                say(f"\n{validation.table()}")
                say_notices(validation.notices)
        if found.training is not None and args.cv is None and args.bootstrap is None:
            say_notices(["Training figures flatter a card. For held-out ones, use --cv 5."])

    def _write_report(
        self, args: Namespace, prepared: Prepared, found: Findings, delivery: _Delivery
    ) -> None:
        if found.result.model is None:
            if outputs := [name for name in (args.output, args.report) if name is not None]:
                complain(f"there is no model, so {either(outputs, 'and')} could not be written")
        elif args.report is not None:
            validation: dict[str, Any] = {"cv": found.cv, "bootstrap": found.bootstrap}
            if len(found.result.pool) == 1:  # the training figures have none for the rest of a pool
                validation["evaluation"] = found.training
            with delivery.step(f"the report is not written to {args.report}", args.report):
                lcpa.write_report(
                    args.report, found.result, **self._rows(args, prepared), **validation, source=self.title
                )


def _worked_out(figures: R) -> R:
    """Figures are computed when they are first read. If that fails, it must be before any printing."""
    figures.to_dict()
    return figures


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
