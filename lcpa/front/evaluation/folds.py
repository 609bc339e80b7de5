"""Cross-validation of the whole fit, beside no model and a logistic regression."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lcpa.card.calibration import sigmoid
from lcpa.card.rendering import aligned
from lcpa.card.wording import counted
from lcpa.core.result import Result, Status, finite_or_none
from lcpa.front.evaluation.figures import LINE_METRICS, METRICS, Figures, estimate_dict, no_better, plain_dict
from lcpa.front.evaluation.references import REFERENCES
from lcpa.front.evaluation.refitting import Refit, Refitter
from lcpa.front.evaluation.splits import split_rows
from lcpa.front.metrics import Estimate, ScoreCounts
from lcpa.front.text import figure, with_interval


class FoldMeans(NamedTuple):
    """A reference model's held-out figures, as means over the folds."""

    auc: float
    log_loss: float
    calibration_error: float


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation:
    """Each fold's solve, and its card's figures on the rows that it never saw.

    Attributes
    ----------
    risks : each row's risk from the first fold that held it out, or NaN if none did; `counts` pools them
    no_model, logistic : the same folds' figures for the training event rate, and for a logistic regression
    unseen : the held-out rows with a category or blank that their fold's training rows lacked
    method : how the folds were made, in words
    """

    results: tuple[Result, ...]
    folds: tuple[Figures, ...]
    risks: np.ndarray
    counts: ScoreCounts
    no_model: FoldMeans
    logistic: FoldMeans
    unseen: int
    seed: int
    method: str

    def summary(self, metric: str) -> tuple[float, float, float]:
        """A figure's mean, least and greatest value over the folds that define it."""
        return _spread(getattr(fold, metric).value for fold in self.folds)

    @property
    def auc(self) -> float:
        return self.summary("auc")[0]

    @property
    def log_loss(self) -> float:
        return self.summary("log_loss")[0]

    @property
    def calibration_error(self) -> float:
        return self.summary("calibration_error")[0]

    @cached_property
    def calibration_slope(self) -> Estimate:
        """Of all the held-out risks together."""
        return self.counts.calibration_slope()

    @cached_property
    def calibration_intercept(self) -> Estimate:
        """Of all the held-out risks together."""
        return self.counts.calibration_intercept()

    @property
    def warning(self) -> str | None:
        """What to say first if the card does not beat no model."""
        size = max(fold.card.size for fold in self.folds)
        return no_better("on held-out rows", self.log_loss, self.no_model.log_loss, size)

    @property
    def notices(self) -> list[str]:
        """What qualifies the figures."""
        notices = []
        if unproved := sum(result.status != Status.OPTIMAL for result in self.results):
            notices.append(f"{unproved} of the {len(self.folds)} folds' cards were not proved optimal.")
        if self.unseen:
            notices.append(
                f"{counted(self.unseen, 'held-out row')} had a category or blank that the fold's training "
                "rows lacked; that cell got no points."
            )
        if one_class := sum(math.isnan(fold.auc.value) for fold in self.folds):
            notices.append(f"The AUC leaves out {counted(one_class, 'fold')} that held out one class only.")
        return notices

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON: the means, the references, then each fold."""
        data: dict[str, Any] = {name: finite_or_none(self.summary(name)[0]) for name in METRICS}
        for name in LINE_METRICS:
            data |= estimate_dict(name, getattr(self, name))
        data |= {name: plain_dict(getattr(self, name)) for name in REFERENCES}
        data |= {name: getattr(self, name) for name in ("warning", "method", "seed", "unseen")}
        data["folds"] = [
            {"status": result.status.value, "points": fold.card.points} | fold.to_dict()
            for result, fold in zip(self.results, self.folds, strict=True)
        ]
        return data

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={self.summary(name)[0]:.4f}" for name in METRICS)
        return f"CrossValidation(folds={len(self.folds)}, {shown})"

    def table(self) -> str:
        """The figures as text, without the warning and the notices."""
        rows = [
            ("", *METRICS.values()),
            ("Card", *(with_interval(Estimate(*self.summary(name))) for name in METRICS)),
            *((title, *map(figure, getattr(self, name))) for name, title in REFERENCES.items()),
        ]
        slope, intercept = (with_interval(getattr(self, name), 2) for name in LINE_METRICS)
        return (
            f"Held out, mean (range) of {len(self.folds)} {self.method}\n{aligned(rows, words=0)}\n"
            f"  Calibration slope {slope} and intercept {intercept}, with 95% intervals"
        )

    def __str__(self) -> str:
        warnings = [f"Warning: {self.warning}"] if self.warning else []
        return "\n".join([*warnings, self.table(), *(f"Note: {notice}" for notice in self.notices)])


def cross_validate(
    X: Any,
    y: Any,
    *,
    folds: Any = 5,
    groups: Any = None,
    time: Any = None,
    positive: Any = None,
    sample_weight: Any = None,
    progress: Any = None,
    **keywords: Any,
) -> CrossValidation:
    """For each fold, binarise and solve on its training rows, and score the rows that it holds out.

    Parameters
    ----------
    folds : a number of shuffled, stratified folds; a scikit-learn splitter; or (train, test) pairs
    groups : one value per row, such as a patient or a site. No group is both trained on and held out.
    time : one number or date per row. Each fold holds out one period, and trains on those before it.
    progress : whether to count the folds on standard error, by default if that is a terminal; or a function
        of (done, total)
    keywords : those of `Problem` and `solve`, and `binarize`. `seed` also fixes the folds, `threads` are
        shared among them, and each has the whole time limit.
    """
    refitter = Refitter("cross_validate", X, y, positive, sample_weight, keywords)
    events, weights, seed = refitter.events, refitter.weights, refitter.settings.seed
    splits, method = split_rows(events, weights, folds, seed, groups, time)

    def run(k: int, halt: threading.Event) -> tuple[Result, Refit]:
        train, test = splits[k]
        fit = refitter.fit(
            f"fold {k + 1} of {len(splits)}", f"fold{k + 1}", halt, train, refitter.rows(train)
        )
        return fit.result, fit.on(refitter.rows(test))

    results, outcomes = zip(*refitter.each(run, len(splits), "Cross-validating", progress), strict=True)
    logits = np.full(len(events), np.nan)
    for split, outcome in zip(splits[::-1], outcomes[::-1], strict=True):
        logits[split.test] = outcome.figures.card.log_odds(outcome.scores)
    risks, held = sigmoid(logits), ~np.isnan(logits)
    pooled = ScoreCounts.of(logits[held], events[held], None if weights is None else weights[held])
    references = {name: _means([outcome.references[name] for outcome in outcomes]) for name in REFERENCES}
    figures, unseen = tuple(each.figures for each in outcomes), sum(each.unseen for each in outcomes)
    return CrossValidation(
        results, figures, risks, pooled, **references, unseen=unseen, seed=seed, method=method
    )


def _means(folds: list[ScoreCounts]) -> FoldMeans:
    return FoldMeans(*(_spread(getattr(fold, name)().value for fold in folds)[0] for name in METRICS))


def _spread(values: Iterable[float]) -> tuple[float, float, float]:
    defined = [value for value in values if not math.isnan(value)] or [math.nan]
    return float(np.mean(defined)), min(defined), max(defined)
