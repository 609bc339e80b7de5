"""Cross-validation of the whole fit, beside no model and the reference."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lcpa.card.calibration import sigmoid
from lcpa.card.fitted_to import fitted_risks
from lcpa.card.labelled import log_odds_by
from lcpa.card.outcomes import Outcomes
from lcpa.card.scorecard import Scorecard
from lcpa.card.unseen import FILLS
from lcpa.card.wording import counted
from lcpa.core.result import Result, finite_or_none
from lcpa.front.evaluation.calibration_curve import CalibrationCurve, calibration_curve
from lcpa.front.evaluation.references import REFERENCES, reference_figures, reference_titles
from lcpa.front.evaluation.refitting import Refit, Refitter
from lcpa.front.evaluation.reporting import (
    FINISHED,
    FURTHER_METRICS,
    GIVEN_RISKS,
    LINE_METRICS,
    METRICS,
    UNKNOWN_WEIGHTS,
    Reported,
    curve_dict,
    estimate_dict,
    estimates_dict,
    finite_dict,
    models_table,
    time_metrics,
)
from lcpa.front.evaluation.row_figures import Figures
from lcpa.front.evaluation.splits import Fold, make_folds
from lcpa.front.metrics import Estimate, ScoreCounts
from lcpa.front.text import with_interval


class FoldMeans(NamedTuple):
    """A reference model's held-out figures: means over the folds, and the pooled rows' calibration error."""

    auc: float
    log_loss: float
    calibration_error: float


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Reported):
    """Each fold's solve, and its card's figures on the rows that it never saw.

    Attributes
    ----------
    risks : each row's risk from the first fold that held it out, or NaN if none did; `counts` pools them,
        with each part of a divided count at its own fold's risk
    no_model, logistic : the same folds' figures for the training event rate, or any offset alone; and for
        the additive reference, or with follow-up the hazards reference
    reference : those for the risks that the cards were fitted to, which may be the last; None for labels
    unseen : the held-out rows with a category or blank that their fold's training rows lacked
    method : how the folds were made, in words
    weights_known : False if the weights are whole numbers that could be of either kind
    """

    results: tuple[Result, ...]
    folds: tuple[Figures, ...]
    risks: np.ndarray
    counts: ScoreCounts
    _beside: dict[str, dict[str, float]]
    unseen: int
    seed: int
    method: str
    weights_known: bool

    @property
    def no_model(self) -> FoldMeans:
        return self._means("no_model")

    @property
    def logistic(self) -> FoldMeans:
        return self._means("logistic")

    @property
    def reference(self) -> FoldMeans | None:
        return self._means("reference") if "reference" in self._beside else None

    def _means(self, model: str) -> FoldMeans:
        return FoldMeans(*(self._beside[model][name] for name in FoldMeans._fields))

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
    def brier(self) -> float:
        return self.summary("brier")[0]

    @property
    def ks(self) -> float:
        """Of all the held-out risks together, since the largest gap in a small fold is flattered."""
        return self.counts.ks().value

    @property
    def gini(self) -> float:
        return self.summary("gini")[0]

    @property
    def concordance(self) -> float:
        return self.summary("concordance")[0]

    @property
    def calibration_error(self) -> float:
        """Of all the held-out risks together, since that of one fold is mostly noise."""
        return self.counts.calibration_error().value

    @cached_property
    def calibration_curve(self) -> CalibrationCurve | None:
        """Of all the held-out risks together."""
        return calibration_curve(self.counts)

    def estimate(self, metric: str) -> Estimate:
        """A calibration figure or KS of the pooled rows with its 95% interval, or any other's `summary`."""
        pooled = metric in ("calibration_error", "ks", *LINE_METRICS)
        return getattr(self.counts, metric)() if pooled else Estimate(*self.summary(metric))

    @cached_property
    def calibration_slope(self) -> Estimate:
        """Of all the held-out risks together."""
        return self.counts.calibration_slope()

    @cached_property
    def calibration_intercept(self) -> Estimate:
        """Of all the held-out risks together."""
        return self.counts.calibration_intercept()

    @property
    def _time_metrics(self) -> dict[str, str]:
        return time_metrics(self.folds[0].outcomes)

    @property
    def _fitted_to(self) -> dict[str, Any]:
        return dict(self.folds[0].card.settings["fitted_to"])

    def references(self) -> dict[str, dict[str, float]]:
        """The figures of what stands beside the card, by title."""
        titles = reference_titles(self.folds[0].card)
        models = {title: self._beside[name] for name, title in titles.items()}
        kind, name = self._fitted_to["kind"], self._fitted_to["name"]
        if kind in ("given", "classifier"):
            models["Given risks" if kind == "given" else name] = self._beside["reference"]
        return models

    def _against_no_model(self) -> tuple[str, float, float, Scorecard]:
        largest = max((fold.card for fold in self.folds), key=lambda card: card.size)
        return "on held-out rows", self.log_loss, self.no_model.log_loss, largest

    @property
    def notices(self) -> list[str]:
        notices = [GIVEN_RISKS] if self._fitted_to["kind"] == "given" else []
        if 0 < (empty := sum(not fold.card.size for fold in self.folds)) < len(self.folds):
            notices.append(f"In {empty} of the {len(self.folds)} folds the card was empty.")
        if unproved := sum(result.status not in FINISHED for result in self.results):
            notices.append(f"{unproved} of the {len(self.folds)} folds' cards were not proved optimal.")
        if self.unseen:
            notices.append(
                f"{counted(self.unseen, 'held-out row')} had a category or blank that the fold's training "
                f"rows lacked; that cell got {FILLS['average']}."
            )
        if one_class := sum(math.isnan(fold.auc.value) for fold in self.folds):
            notices.append(f"The AUC leaves out {counted(one_class, 'fold')} that held out one class only.")
        if not self.weights_known:
            notices.append(UNKNOWN_WEIGHTS)
        return notices

    def _values(self) -> dict[str, Any]:
        means = METRICS | FURTHER_METRICS | self._time_metrics
        data: dict[str, Any] = {name: finite_or_none(getattr(self, name)) for name in means}
        data |= estimate_dict("calibration_error", self.estimate("calibration_error"))
        data |= estimate_dict("ks", self.estimate("ks"))
        data |= estimates_dict(self, LINE_METRICS)
        data["calibration_curve"] = curve_dict(self.calibration_curve)
        data["reference"] = None
        data |= {model: finite_dict(figures) for model, figures in self._beside.items()}
        data |= {name: getattr(self, name) for name in ("method", "seed", "unseen")}
        data["folds"] = [
            {"status": result.status.value, "points": fold.card.points} | fold.to_dict()
            for result, fold in zip(self.results, self.folds, strict=True)
        ]
        return data

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={getattr(self, name):.4f}" for name in METRICS)
        return f"CrossValidation(folds={len(self.folds)}, {shown})"

    def table(self) -> str:
        names = METRICS | self._time_metrics
        own = [
            self.calibration_error if name == "calibration_error" else self.estimate(name) for name in names
        ]
        models: dict[str, Any] = {"Card": own}
        models |= {title: [means[name] for name in names] for title, means in self.references().items()}
        slope, intercept = (with_interval(getattr(self, name), 2) for name in LINE_METRICS)
        return (
            f"Held out, mean (range) of {len(self.folds)} {self.method}\n{models_table(names, models)}\n"
            f"  Calibration slope {slope} and intercept {intercept}, with 95% intervals; rows pooled"
        )


def cross_validate(
    X: Any,
    y: Any,
    *,
    folds: Any = 5,
    groups: Any = None,
    time: Any = None,
    positive: Any = None,
    sample_weight: Any = None,
    weights_are: str | None = None,
    follow_up: Any = None,
    horizon: Any = None,
    progress: Any = None,
    **keywords: Any,
) -> CrossValidation:
    """For each fold, repeat the whole fit on its training rows, and score the rows that it holds out.

    Parameters
    ----------
    folds : a number of shuffled, stratified folds; a scikit-learn splitter; or (train, test) pairs
    groups : one value per row, such as a patient or a site. No group is both trained on and held out.
    time : one number or date per row. Each fold holds out one period, and trains on those before it.
    weights_are : "counts" are divided among the folds as their rows would be. With "sampling" weights a row
        stays whole. Whole numbers need it, unless the folds keep each row whole either way.
    follow_up, horizon : for a time to event. Each fold's figures allow for its own censoring.
    progress : whether to count the folds on standard error, by default if that is a terminal; or a function
        of (done, total)
    keywords : those of `Problem` and `solve`, `binarize` and `reference`. `seed` also fixes the folds,
        `threads` are shared among them, and each has the whole time limit. A fold's card is the
        heuristics', unless `certify=True` or a setting of the search, such as `gap`, is given.
    """
    keywords |= {"weights_are": weights_are, "follow_up": follow_up, "horizon": horizon}
    refitter = Refitter("cross_validate", X, y, positive, sample_weight, groups, keywords)
    outcomes, seed = refitter.outcomes, refitter.settings.seed
    made, method = make_folds(
        outcomes.events, refitter.weights, weights_are, folds, seed, groups, time, outcomes.censored
    )

    def run(k: int, halt: threading.Event) -> tuple[Result, Refit, np.ndarray | None]:
        train, test, train_weights, test_weights = made[k]
        rows = refitter.rows(train, train_weights)
        fit = refitter.fit(f"fold {k + 1} of {len(made)}", f"fold{k + 1}", halt, train, rows)
        held_out = refitter.rows(test, test_weights)
        return fit.result, fit.on(held_out), fit.of_other_reference(held_out)

    results, refits, others = zip(*refitter.each(run, len(made), "Cross-validating", progress), strict=True)
    figures = tuple(refit.figures for refit in refits)
    logits = [log_odds_by(each.card, each.horizon)(each.scores) for each in figures]
    risks = np.full(len(outcomes), np.nan)
    for fold, own in zip(made[::-1], logits[::-1], strict=True):
        risks[fold.test] = sigmoid(own)
    pooled = _pooled(made, outcomes)
    means = {
        name: _means([refit.references[name] for refit in refits], figures, pooled) for name in REFERENCES
    }
    if others[0] is not None:
        means["reference"] = _means(others, figures, pooled)
    elif fitted_risks(figures[0].card):
        means["reference"] = means["logistic"]
    return CrossValidation(
        results,
        figures,
        risks,
        ScoreCounts.on(np.concatenate(logits), pooled),
        means,
        unseen=sum(refit.unseen for refit in refits),
        seed=seed,
        method=method,
        weights_known=refitter.kind is not None,
    )


def _pooled(folds: list[Fold], outcomes: Outcomes) -> Outcomes:
    """The held-out rows together. Folds may overlap, so no row counts for more than its weight."""
    left = np.ones(len(outcomes)) if outcomes.given_weights is None else outcomes.given_weights.copy()
    parts = []
    for fold in folds:
        parts.append(np.minimum(left[fold.test], 1.0 if fold.test_weights is None else fold.test_weights))
        left[fold.test] -= parts[-1]
    held_out = outcomes[np.concatenate([fold.test for fold in folds])]
    return replace(held_out, given_weights=np.concatenate(parts))


def _means(logits: Sequence[np.ndarray], folds: Sequence[Figures], pooled: Outcomes) -> dict[str, float]:
    """Of a model with these log-odds on each fold's held-out rows."""
    names = ["auc", "log_loss", *time_metrics(pooled)]
    by_fold = [reference_figures(own, fold.outcomes, names) for own, fold in zip(logits, folds, strict=True)]
    means = {name: _spread(each[name] for each in by_fold)[0] for name in names}
    return means | reference_figures(np.concatenate(logits), pooled, ["calibration_error"])


def _spread(values: Iterable[float]) -> tuple[float, float, float]:
    defined = [value for value in values if not math.isnan(value)] or [math.nan]
    return float(np.mean(defined)), min(defined), max(defined)
