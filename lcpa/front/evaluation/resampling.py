"""The bootstrap's correction for optimism (Efron; Harrell), with the whole fit repeated in each resample.

A card fitted to a resample does better on that resample than on the table. The mean of that difference
estimates how much the table's own card flatters itself, and is taken off its figures. The spread of
the difference estimates how far the corrected figure may still lie from the card's figure on new rows.
"""

from __future__ import annotations

import math
import threading
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lcpa.base import limits
from lcpa.base.weights import known_weight_kind
from lcpa.card.rendering import aligned
from lcpa.card.scorecard import Scorecard
from lcpa.card.unseen import FILLS
from lcpa.card.wording import counted
from lcpa.core.result import Result, finite_or_none
from lcpa.front.evaluation.references import REFERENCES, reference_figures, reference_titles
from lcpa.front.evaluation.refitting import Refit, Refitter
from lcpa.front.evaluation.reporting import (
    FINISHED,
    FURTHER_METRICS,
    GIVEN_RISKS,
    LINE_METRICS,
    Reported,
    estimate_dict,
    finite_dict,
    models_table,
    plain_dict,
    time_metrics,
)
from lcpa.front.metrics import Estimate

MAX_RESAMPLES = 100_000
_LISTED = 20  # variables, in the text
#: What each figure can be, where that is not from 0 to 1.
_RANGES = {"log_loss": (0, math.inf), "gini": (-1, 1)} | dict.fromkeys(LINE_METRICS, (-math.inf, math.inf))


class Performance(NamedTuple):
    """The main figures that the bootstrap corrects. NaN stands for one that the rows do not define."""

    auc: float
    log_loss: float
    calibration_slope: float


class _Resample(NamedTuple):
    """One fit. `figures` has a row for the card and for each reference; for a resample, their optimism.

    Its columns are those of `Performance`, and then others that only the card has.
    """

    figures: np.ndarray
    variables: list[str]
    finished: bool
    unseen: int
    result: Result | None  # kept for the whole table only


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(Reported):
    """The figures of the card fitted to all rows, before and after the correction for optimism.

    Attributes
    ----------
    result : the solve on all rows
    apparent, corrected : that card's figures on those rows, and what to expect on new ones
    intervals : by name, the corrected figures with 95% intervals. Beside those of `Performance`, they are
        calibration_intercept, brier, ks, gini, and with follow-up concordance.
    no_model, logistic : the corrected figures of the event rate alone, and of the smooth reference
    chosen : for each variable that any card used, the share of resamples that chose it; highest first
    optimism : one row for each resample, with the columns of `Performance`
    """

    result: Result
    apparent: Performance
    corrected: Performance
    no_model: Performance
    logistic: Performance
    chosen: dict[str, float]
    optimism: np.ndarray
    seed: int
    intervals: dict[str, Estimate]
    _apparent: dict[str, float]
    _beside: dict[str, dict[str, float]]
    _notices: tuple[str, ...]

    @property
    def card(self) -> Scorecard:
        assert self.result.model is not None
        return self.result.model

    @property
    def resamples(self) -> int:
        return len(self.optimism)

    @property
    def notices(self) -> tuple[str, ...]:
        return self._notices

    def references(self) -> dict[str, dict[str, float]]:
        """The corrected figures of what stands beside the card, by title."""
        titles = reference_titles(self.card)
        return {title: self._beside[model] for model, title in titles.items()}

    def _against_no_model(self) -> tuple[str, float, float, Scorecard]:
        return "corrected for optimism", self.corrected.log_loss, self.no_model.log_loss, self.card

    def _values(self) -> dict[str, Any]:
        data: dict[str, Any] = {key: plain_dict(getattr(self, key)) for key in ("apparent", "corrected")}
        data |= {model: finite_dict(figures) for model, figures in self._beside.items()}
        data["intervals"] = {
            name: {"apparent": finite_or_none(self._apparent[name])} | estimate_dict("corrected", estimate)
            for name, estimate in self.intervals.items()
        }
        return data | {name: getattr(self, name) for name in ("chosen", "resamples", "seed")}

    def __repr__(self) -> str:
        return f"Bootstrap(resamples={self.resamples}, corrected={self.corrected})"

    def table(self) -> str:
        timed = "concordance" in self.intervals
        names = [*Performance._fields, *["concordance"] * timed]
        models: dict[str, Any] = {
            "Card, apparent": [self._apparent[name] for name in names],
            "Card, corrected (95%)": [self.intervals[name] for name in names],
        }
        models |= {title: [own[name] for name in names] for title, own in self.references().items()}
        figures = models_table(names, models)
        used = self.card.variables
        chosen = [
            (name, f"{share:.0%}", "yes" if name in used else "")
            for k, (name, share) in enumerate(self.chosen.items())
            if k < _LISTED or name in used
        ]
        return (
            f"Bootstrap of {counted(self.resamples, 'resample')} (seed {self.seed}), corrected for optimism\n"
            f"{figures}\n\n{aligned([('variable', 'chosen', 'on the card'), *chosen], words=0)}"
        )


def bootstrap(
    X: Any,
    y: Any,
    resamples: int = 200,
    *,
    groups: Any = None,
    positive: Any = None,
    sample_weight: Any = None,
    weights_are: str | None = None,
    follow_up: Any = None,
    horizon: Any = None,
    progress: Any = None,
    **keywords: Any,
) -> Bootstrap:
    """Fit a card to all rows, and correct its figures by repeating the whole fit, reference included.

    Each resample draws as many rows as the table has, with replacement. Counts are drawn as their rows
    would be, and a row keeps its sampling weight. With `groups` (one value per row) it draws whole groups.
    The other keywords are those of `cross_validate`.
    """
    resamples = limits.whole(resamples, "resamples", 1, MAX_RESAMPLES)
    keywords |= {"weights_are": weights_are, "follow_up": follow_up, "horizon": horizon}
    refitter = Refitter("bootstrap", X, y, positive, sample_weight, groups, keywords)
    weights, seed = refitter.weights, refitter.settings.seed
    live = np.arange(len(refitter.outcomes)) if weights is None else np.flatnonzero(weights)
    units = live if refitter.groups is None else refitter.groups[live]
    units = np.unique(units, return_inverse=True)[1]
    whole = refitter.rows(live, None if weights is None else weights[live])
    outcomes, counts = whole.outcomes, None
    shared = [*Performance._fields, *time_metrics(outcomes)]  # which the references have too
    names = [*shared, "calibration_intercept", *FURTHER_METRICS]
    if groups is None and known_weight_kind(weights, weights_are) == "counts":
        counts = outcomes.given_weights
    if not units.any():
        raise ValueError("groups has one value only, so every resample would be the table itself")

    def run(k: int, halt: threading.Event) -> _Resample:
        """Number 0 is the table itself. It comes first, and so names any fault in the keywords."""
        if k == 0:
            fit = refitter.fit("the fit to all rows", "", halt, live, whole)
            return _Resample(
                _figures(fit.on(whole), names, shared), list(fit.card.variables), True, 0, fit.result
            )
        repeats = draw(units, outcomes.events, seed, k, counts, outcomes.censored).astype(float)
        if counts is None and outcomes.given_weights is not None:
            repeats *= outcomes.given_weights
        positions = live[repeats > 0]
        drawn = refitter.rows(positions, repeats[repeats > 0])
        fit = refitter.fit(f"resample {k} of {resamples}", f"resample{k}", halt, positions, drawn)
        tested, finished = fit.on(whole), fit.result.status in FINISHED
        optimism = _figures(fit.on(drawn), names, shared) - _figures(tested, names, shared)
        return _Resample(optimism, list(fit.card.variables), finished, tested.unseen, None)

    first, *others = refitter.each(run, resamples + 1, "Bootstrap", progress, uncounted=1)
    assert first.result is not None
    optimism = np.array([each.figures for each in others])
    corrected = first.figures - np.ma.masked_invalid(optimism).mean(axis=0).filled(np.nan)
    main = len(Performance._fields)
    card, no_model, logistic = map(Performance._make, corrected[:, :main].tolist())
    intervals = {name: _interval(name, corrected[0, k], optimism[:, 0, k]) for k, name in enumerate(names)}
    times = Counter(dict.fromkeys(first.variables, 0))
    times.update(name for each in others for name in each.variables)
    chosen = {name: count / resamples for name, count in times.most_common()}
    apparent, notices = first.figures[0].tolist(), _notices(others)
    if refitter.risks is not None:
        notices = (GIVEN_RISKS, *notices)
    return Bootstrap(
        first.result,
        Performance._make(apparent[:main]),
        card,
        no_model,
        logistic,
        chosen,
        optimism[:, 0, :main],
        seed,
        intervals,
        dict(zip(names, apparent, strict=True)),
        {
            model: dict(zip(shared, own, strict=False))
            for model, own in zip(REFERENCES, corrected[1:].tolist(), strict=True)
        },
        notices,
    )


def _interval(name: str, corrected: float, optimism: np.ndarray) -> Estimate:
    """For the figure that this card will have on new rows.

    The table's own optimism is taken as one more draw like the resamples', which gives Student's interval for
    a new draw. That alone is too narrow on small tables, where the correction is itself rough, so the
    correction's size is added to it in quadrature.
    """
    from scipy.special import stdtrit

    draws, value = optimism[np.isfinite(optimism)], float(corrected)
    if len(draws) < 2:
        return Estimate(value, math.nan, math.nan)
    reach = float(stdtrit(len(draws) - 1, 0.975) * draws.std(ddof=1) * math.sqrt(1 + 1 / len(draws)))
    reach = math.hypot(reach, draws.mean())
    least, most = _RANGES.get(name, (0, 1))
    return Estimate(value, min(max(value - reach, least), value), max(min(value + reach, most), value))


def draw(
    units: np.ndarray,
    events: np.ndarray,
    seed: int,
    number: int,
    counts: np.ndarray | None = None,
    censored: Any = False,
) -> np.ndarray:
    """How often one resample holds each row, or each row's count. A draw that lacks a class is made again.

    A `censored` row is of neither class.
    """
    rng, n_units = np.random.default_rng([seed, number]), int(units.max()) + 1
    while True:
        if counts is None or counts.max() == 1:
            repeats = np.bincount(rng.integers(n_units, size=n_units), minlength=n_units)[units]
        else:
            repeats = rng.multinomial(round(counts.sum()), counts / counts.sum())
        if repeats[events].any() and repeats[~(events | censored)].any():
            return repeats


def _figures(refit: Refit, names: list[str], shared: list[str]) -> np.ndarray:
    figures = np.full((1 + len(REFERENCES), len(names)), np.nan)
    figures[0] = [getattr(refit.figures, name).value for name in names]
    for row, model in zip(figures[1:], REFERENCES, strict=True):
        own = reference_figures(refit.references[model], refit.figures.outcomes, shared)
        row[: len(shared)] = list(own.values())
    return figures


def _notices(resamples: list[_Resample]) -> tuple[str, ...]:
    counts = {
        "the card was not proved optimal": sum(not each.finished for each in resamples),
        f"the table had a category or blank that the resample lacked; that cell got {FILLS['average']}": sum(
            each.unseen > 0 for each in resamples
        ),
        "the card had no calibration slope, because it was empty or separated the classes": sum(
            bool(np.isnan(each.figures[0, Performance._fields.index("calibration_slope")]))
            for each in resamples
        ),
    }
    return tuple(
        f"In {n:,} of {counted(len(resamples), 'resample')} {what}." for what, n in counts.items() if n
    )
