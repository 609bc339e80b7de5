"""Repeat the whole fit, binarising included, on some of a table's rows: the step of folds and resamples."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from inspect import signature
from typing import Any, NamedTuple, TypeVar

import numpy as np

from lcpa.base import limits
from lcpa.base.arrays import as_offset, as_risks, as_weights, is_sparse
from lcpa.base.censoring import as_endings, as_horizons, as_times, check_horizon
from lcpa.base.columns import count_rows, is_frame, rows_of
from lcpa.base.groups import group_codes
from lcpa.base.labels import as_events, label_name
from lcpa.base.weights import weight_kind
from lcpa.card.conditions import Rule, Source, apply_rules
from lcpa.card.outcomes import Outcomes
from lcpa.card.scorecard import Scorecard
from lcpa.constraints import Accept, Constraint
from lcpa.core.problem import Problem
from lcpa.core.result import Result, Status
from lcpa.core.risk_source import RiskSource
from lcpa.core.settings import SOLVE_KEYWORDS, Settings
from lcpa.engine.checkpoint import path_for
from lcpa.engine.native.workers import thread_count
from lcpa.front.evaluation.parallel import can_start_processes, counter, on_processes, on_threads
from lcpa.front.evaluation.references import REFERENCES, References, fit_references
from lcpa.front.evaluation.row_figures import Figures
from lcpa.front.metrics import log_odds_of
from lcpa.front.prepare import Prepared, prepare, prepare_matrix, take_rows
from lcpa.front.targets import chosen_reference

T = TypeVar("T")

_PROBLEM_KEYWORDS = signature(Problem).parameters.keys() - {"X", "y"}
_RAW_KEYWORDS = signature(prepare).parameters.keys() - signature(prepare_matrix).parameters.keys() - {"table"}
_FILE_KEYWORDS = ("proof", "checkpoint", "master_file")  # each belongs to one problem, so to one fit
_CELLS_AT_ONCE = 50_000_000  # each running fit copies its rows, so larger tables run fewer at a time
_CELLS_IN_BLOCK = 4_000_000  # of features, made at one time for the references to score
_MAX_WORKERS = 32
# A fit to a small table is mostly Python, which threads run one at a time. From this many, processes repay
# their start. Above that size, the compiled steps take most of the time, and copies would take memory.
_FITS_FOR_PROCESSES, _CELLS_TO_COPY = 50, 1_000_000


class Rows(NamedTuple):
    """Some rows of the table, with their outcomes.

    `risks` are the given ones, if any. `as_given` holds the rows in the table's own type, for a classifier.
    """

    X: Any
    outcomes: Outcomes
    risks: np.ndarray | None
    as_given: Any


class Refit(NamedTuple):
    """One fit on some rows: the card's figures, each reference's log-odds, and a count of unseen rows."""

    figures: Figures
    references: dict[str, np.ndarray]
    unseen: int


@dataclass(frozen=True, eq=False)
class Fit:
    """A card and its references, fitted to the same rows. `rules` made their features, if any did.

    `means` gives the training mean of each feature in a list of them. `reference` is the model whose risks
    the card was fitted to, if any.
    """

    result: Result
    card: Scorecard
    rules: tuple[Rule, ...] | None
    references: References
    means: Callable[[Iterable[int]], dict[int, float]]
    reference: Any

    def on(self, rows: Rows) -> Refit:
        """A cell that the fit has no basis to score is taken as average."""
        X, outcomes = rows.X, rows.outcomes
        scores, notes = self.card.score_rows(X, unseen="average")
        step = max(_CELLS_IN_BLOCK // self.references.n_features, 1)
        blocks = (slice(start, start + step) for start in range(0, len(scores), step))
        parts = [self.references.log_odds(self._features(X, part), outcomes[part].offset) for part in blocks]
        logits = np.concatenate(parts, axis=1)
        unseen = round(outcomes.cases[list(notes)].sum())
        return Refit(
            Figures.of(self.card, scores, outcomes), dict(zip(REFERENCES, logits, strict=True)), unseen
        )

    def of_other_reference(self, rows: Rows) -> np.ndarray | None:
        """The log-odds that the card was fitted to, on these rows, if they were given or a classifier's."""
        risks = rows.risks
        if rows.as_given is not None:
            risks = self.reference.new_risks(rows.as_given, lambda: self._features(rows.X, slice(None)))
        return None if risks is None else log_odds_of(risks)

    def _features(self, X: Any, rows: slice) -> Any:
        if self.rules is None:
            return X[rows]
        found = apply_rules(self.rules, take_rows(X, rows))
        values = found.values.astype(np.float64) if found.faults else found.values
        for fault in found.faults:
            means = self.means(
                j for j, rule in enumerate(self.rules) if rule.source.name == fault.source.name
            )
            for j, mean in means.items():
                values[fault.rows, j] = mean
        return values


class Refitter:
    """A labelled table, and the keywords of `prepare`, `Problem` and `solve` that make a card from it."""

    def __init__(
        self,
        caller: str,
        X: Any,
        y: Any,
        positive: Any,
        sample_weight: Any,
        groups: Any,
        keywords: dict[str, Any],
    ) -> None:
        known = {*SOLVE_KEYWORDS, *_PROBLEM_KEYWORDS, *_RAW_KEYWORDS, "reference", "follow_up", "horizon"}
        for name in keywords.keys() - known:
            raise ValueError(f"{caller} has no keyword {name!r}; {limits.suggestion(name, known)}")
        if keywords.pop("loss", None) is not None:
            raise ValueError(f"{caller} judges risks against labels, so it cannot take a loss of your own")
        offset = keywords.pop("offset", None)
        follow_up, horizons = keywords.pop("follow_up", None), as_horizons(keywords.pop("horizon", None))
        if (follow_up is None) != (not horizons):
            raise ValueError("follow_up and horizon go together: each row's time, and the time that counts")
        self._solve = {name: keywords.pop(name) for name in keywords.keys() & SOLVE_KEYWORDS}
        self.settings, n_rows = Settings(**self._solve), count_rows(X)
        labels, self._event = (as_endings if horizons else as_events)(y, positive, n_rows)
        self.weights = as_weights(sample_weight, n_rows)
        self._label = keywords.pop("label_name", label_name(y))
        self._follow_up_name = keywords.pop("follow_up_name", None) or label_name(follow_up)
        self.kind = weight_kind(self.weights, keywords.pop("weights_are", None))
        times = as_times(follow_up, n_rows) if horizons else None
        if times is not None:
            check_horizon(times, self.weights, horizons[-1])
        # Weights of unknown kind get the wider intervals.
        kind, self._offset_name = self.kind or "sampling", label_name(offset)
        self.outcomes = Outcomes(labels, self.weights, kind, times, horizons, as_offset(offset, n_rows))
        risks = keywords.pop("risks", None)
        self.risks, self._risks_name = as_risks(risks, n_rows, self.weights), label_name(risks)
        self.groups = None if groups is None else group_codes(groups, n_rows)
        reference = chosen_reference(
            keywords.get("reference", "auto"), False, {"risks": risks, "offset": offset}
        )
        self._as_given = None
        if hasattr(reference, "fit"):
            self._as_given = X if isinstance(X, Mapping) or is_frame(X) else _matrix(X)
        if isinstance(X, Mapping) or is_frame(X) or any(map(keywords.get, _RAW_KEYWORDS)):
            self._X: Any = take_rows(X, slice(None), keywords.pop("feature_names", None))
            self._cells = n_rows * len(self._X)
        else:
            self._X = _matrix(X)
            self._cells = self._X.size
        given = keywords.pop("constraints", None) or ()
        self._constraints = list(given) if isinstance(given, list | tuple | set | Iterator) else [given]
        self._keywords, self._threads = keywords, self.settings.threads

    def rows(self, positions: np.ndarray, weights: np.ndarray | None) -> Rows:
        """The rows at `positions`, with these weights, which are of the same kind as the table's."""
        X, risks, as_given = (_part(each, positions) for each in (self._X, self.risks, self._as_given))
        return Rows(X, replace(self.outcomes[positions], given_weights=weights), risks, as_given)

    def each(
        self,
        task: Callable[[int, threading.Event], T],
        count: int,
        title: str,
        progress: Any,
        uncounted: int = 0,
    ) -> list[T]:
        """Run `count` tasks that call `fit`, and share the cores. `progress` skips the first `uncounted`."""
        settings, threads = self.settings, thread_count(self.settings, len(self.outcomes))
        # A MIP solver or an executor brings its own parallelism, and logs must not interleave.
        alone = settings.backend != "native" or settings.executor is not None or settings.verbose
        workers = (
            1 if alone else min(threads, count, _MAX_WORKERS, max(_CELLS_AT_ONCE // (self._cells or 1), 1))
        )
        share = -(-threads // workers) if count < 2 * workers else threads // workers
        # A fit that runs alone keeps the default of `solve`, which counts its rows after merging equal ones.
        self._threads = share if workers > 1 else settings.threads
        separate = (
            workers > 1 and count >= _FITS_FOR_PROCESSES and self._can_be_copied and can_start_processes()
        )
        running = (
            on_processes(task, count, workers)
            if separate
            else on_threads(task, count, workers, settings.stop)
        )
        results: list[T] = []
        with counter(progress, title) as report, closing(running):
            report(0, count - uncounted)
            for result in running:
                results.append(result)
                if len(results) > uncounted:
                    report(len(results) - uncounted, count - uncounted)
        return results

    @property
    def _can_be_copied(self) -> bool:
        """Whether another process can do a fit: the table is small, and no live object is needed."""
        settings = self.settings
        shared = settings.callback or settings.stop or settings.checkpoint  # a checkpoint is saved at a stop
        return not (
            shared or self._cells > _CELLS_TO_COPY or any(isinstance(c, Accept) for c in self._constraints)
        )

    @property
    def _heuristics_suffice(self) -> bool:
        """Whether the heuristics' card stands for a refit's optimum.

        A proof says nothing of new rows and can take a hundred times as long, so it has to be asked for: by
        `certify`, or by a setting that only the search heeds.
        """
        settings = self.settings
        for_search = (
            settings.gap or settings.executor or any(getattr(settings, name) for name in _FILE_KEYWORDS)
        )
        return settings.native and settings.heuristics and not (for_search or "certify" in self._solve)

    def fit(self, name: str, tag: str, halt: threading.Event, positions: np.ndarray, rows: Rows) -> Fit:
        """Fit to `rows`, which stand at `positions`. Messages call this fit `name`, and its files `tag`.

        With no tag it is the fit to all rows, which is solved as any other card is.
        """
        settings: dict[str, Any] = self._solve | {"stop": halt, "threads": self._threads}
        for keyword in _FILE_KEYWORDS:
            if tag and settings.get(keyword) is not None:
                settings[keyword] = path_for(settings[keyword], tag)
        try:
            prepared = self._prepare(positions, rows)
            prepared.problem.label_name, prepared.problem.event = self._label, self._event
            prepared.problem.offset_name = self._offset_name
            if rows.risks is not None:
                prepared.problem.risk_source = RiskSource(name=self._risks_name)
            if self.settings.initial is not None and prepared.rules is not None:
                settings["initial"] = _over_features(self.settings.initial, prepared.problem)
            quick = bool(tag) and self._heuristics_suffice
            result = prepared.solve(**(settings | {"certify": False} if quick else settings))
            if quick and result.status == Status.HEURISTIC and result.model is None:
                result = prepared.solve(**settings)  # few cards meet the constraints, so search for one
        except ValueError as error:
            raise ValueError(f"in {name}: {error}") from error
        if halt.is_set() or result.stats.ctrl_c:
            raise KeyboardInterrupt
        if result.model is None:
            raise ValueError(f"{name} found no card: its status is {result.status.value}")
        rules = prepared.rules
        if rules is None and isinstance(rows.X, Mapping):
            rules = tuple(Rule(Source(column)) for column in prepared.problem.feature_names)
        references = fit_references(prepared)
        return Fit(result, result.model, rules, references, prepared.problem.means, prepared.reference)

    def _prepare(self, positions: np.ndarray, rows: Rows) -> Prepared:
        outcomes = rows.outcomes
        constraints = [c.for_rows(positions) if isinstance(c, Constraint) else c for c in self._constraints]
        keywords: dict[str, Any] = self._keywords | {
            "constraints": constraints,
            "sample_weight": outcomes.given_weights,
            "weights_are": self.kind,
            "risks": rows.risks,
            "offset": outcomes.offset,
            "seed": self.settings.seed,
        }
        if outcomes.times is not None:
            keywords |= {"follow_up": outcomes.times, "horizon": outcomes.horizons}
        if self.groups is not None:
            keywords["groups"] = self.groups[positions]
        elif self.weights is None:  # any weights are a resample's, whose rows are separate cases
            keywords["groups"] = positions
        if isinstance(rows.X, Mapping):
            table = rows.X if rows.as_given is None else rows.as_given
            keywords["follow_up_name"] = self._follow_up_name
            return prepare(table, outcomes.labels, feature_names=list(rows.X), **keywords)
        plain = {name: value for name, value in keywords.items() if name not in _RAW_KEYWORDS}
        return prepare_matrix(rows.X, outcomes.labels, **plain)


def _matrix(X: Any) -> Any:
    return X.tocsr() if is_sparse(X) else np.asarray(X)


def _part(table: Any, positions: np.ndarray) -> Any:
    if table is None:
        return None
    return take_rows(table, positions) if isinstance(table, Mapping) else rows_of(table, positions)


def _over_features(card: Scorecard, problem: Problem) -> Scorecard:
    """The card's points on those of its features that this fit has too: each learns its own thresholds."""
    points = card.points
    coef = [points.get(name, 0) for name in problem.feature_names]
    continuous = np.flatnonzero(problem.continuous).tolist()
    return Scorecard(coef, card.intercept, card.scale, problem.feature_names, continuous=continuous)
