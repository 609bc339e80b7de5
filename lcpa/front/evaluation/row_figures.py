"""One card's figures on one set of labelled rows."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lcpa.base.censoring import check_horizon
from lcpa.base.numerals import format_number
from lcpa.base.weights import WeightKind, effective_rows, known_weight_kind, weight_kind
from lcpa.card.calibration import sigmoid
from lcpa.card.horizons import time_text
from lcpa.card.labelled import LabelledScores, log_odds_by, with_offset
from lcpa.card.layout import percent
from lcpa.card.outcomes import Outcomes
from lcpa.card.rendering import aligned
from lcpa.card.scorecard import Scorecard
from lcpa.card.unseen import FILLS
from lcpa.card.wording import counted, share
from lcpa.core.logistic import best_constant
from lcpa.core.result import finite_or_none
from lcpa.front.evaluation.calibration_curve import CalibrationCurve, calibration_curve
from lcpa.front.evaluation.concordance import Concordance, concordance
from lcpa.front.evaluation.reporting import (
    FURTHER_METRICS,
    LINE_METRICS,
    METRICS,
    Reported,
    estimates_dict,
    models_table,
    no_model_title,
    time_metrics,
)
from lcpa.front.metrics import UNDEFINED, Cutoff, CutoffIntervals, DecisionCurve, Estimate, ScoreCounts
from lcpa.front.text import figure, share_range, weight

#: With more distinct scores than this, or real-valued ones, a printed table has round cut-offs.
MAX_CUTOFFS = 60


@dataclass(frozen=True, eq=False, repr=False)
class Figures(Reported):
    """One card on one set of rows. Each figure is computed when it is first read.

    `rows` and `events` add up counts, but under sampling weights they are rows of the table. With follow-up,
    the events are those seen by the `horizon`, and `censored` counts the rows that were lost before it.
    `scores` include any offset of the card's, in points: see `with_offset`.
    """

    card: Scorecard
    scores: np.ndarray
    outcomes: Outcomes

    @staticmethod
    def of(card: Scorecard, scores: np.ndarray, outcomes: Outcomes) -> Figures:
        """From the card's own scores, to which any offset is still to be added."""
        return Figures(card, with_offset(card, scores, outcomes), outcomes)

    @property
    def includes_offset(self) -> bool:
        """Whether each score, and so each cut-off, includes its row's offset."""
        return self.card.has_offset and self.card.calibrated

    @cached_property
    def counts(self) -> ScoreCounts:
        """By score, with weights that allow for censoring."""
        return self._counted(self.outcomes)

    @cached_property
    def all_counts(self) -> ScoreCounts:
        """`counts` with the censored rows too, for what does not depend on the outcome."""
        outcomes = self.outcomes
        if not outcomes.any_censored:
            return self.counts
        return self._counted(Outcomes(outcomes.events, outcomes.given_weights))

    def _counted(self, outcomes: Outcomes) -> ScoreCounts:
        log_odds = log_odds_by(self.card, self.horizon)
        return ScoreCounts.on(self.scores, outcomes, log_odds, -1 if self.card.higher_is_safer else 1)

    def risk(self, score: float) -> float:
        """The card's risk at a score, by the horizon of these figures."""
        return float(sigmoid(log_odds_by(self.card, self.horizon)(np.array([score])))[0])

    @cached_property
    def rows(self) -> int:
        return self.outcomes.total()

    @cached_property
    def events(self) -> int:
        return self.outcomes.total(self.outcomes.events)

    @cached_property
    def censored(self) -> int:
        return self.outcomes.total(self.outcomes.censored)

    @property
    def horizon(self) -> float | None:
        return self.outcomes.horizon

    @property
    def weights_are(self) -> WeightKind | None:
        """None with no weights."""
        return None if self.outcomes.given_weights is None else self.outcomes.kind

    @property
    def effective_rows(self) -> float:
        """The number of unweighted rows that would tell as much."""
        weights = self.outcomes.given_weights
        return self.rows if weights is None else effective_rows(weights, self.outcomes.kind)

    @property
    def observed(self) -> float:
        """The event rate, which with follow-up is Kaplan and Meier's risk by the horizon."""
        return self.counts.event_rate if self.outcomes.reached else math.nan

    @property
    def predicted(self) -> float:
        """The mean risk."""
        return float(np.average(self.all_counts.risks, weights=self.all_counts.rows))

    def _by_horizon(self, name: str) -> Estimate:
        """A subgroup whose follow-up ends before the horizon defines none of these."""
        estimate: Estimate = getattr(self.counts, name)() if self.outcomes.reached else UNDEFINED
        return estimate

    @cached_property
    def auc(self) -> Estimate:
        return self._by_horizon("auc")

    @cached_property
    def gini(self) -> Estimate:
        return self._by_horizon("gini")

    @cached_property
    def ks(self) -> Estimate:
        return self._by_horizon("ks")

    @cached_property
    def log_loss(self) -> Estimate:
        return self._by_horizon("log_loss")

    @cached_property
    def brier(self) -> Estimate:
        return self._by_horizon("brier")

    @cached_property
    def calibration_error(self) -> Estimate:
        return self._by_horizon("calibration_error")

    @cached_property
    def calibration_slope(self) -> Estimate:
        return self._by_horizon("calibration_slope")

    @cached_property
    def calibration_intercept(self) -> Estimate:
        return self._by_horizon("calibration_intercept")

    @cached_property
    def concordance(self) -> Estimate:
        """Harrell's C, over all follow-up. It is undefined without follow-up."""
        return self.ranked_pairs.estimate() if self.horizon else UNDEFINED

    @cached_property
    def ranked_pairs(self) -> Concordance:
        """What `concordance` and a paired test of it are made from."""
        return concordance(-self.scores if self.card.higher_is_safer else self.scores, self.outcomes)

    @cached_property
    def calibration_curve(self) -> CalibrationCurve | None:
        """None where `calibration_slope` is undefined."""
        return calibration_curve(self.counts) if self.outcomes.reached else None

    @property
    def no_model_log_loss(self) -> float:
        """Of giving every row these rows' own event rate, or else its offset plus the best constant."""
        return self.no_model("log_loss")

    def no_model(self, name: str) -> float:
        """A main figure, or Harrell's C, of the model that `no_model_log_loss` is of."""
        if self._offset_alone is not None:
            return float(getattr(self._offset_alone, name).value)
        if name == "log_loss":
            return self.counts.constant_log_loss(self.observed) if self.outcomes.reached else math.nan
        return 0.0 if name == "calibration_error" else 0.5

    @cached_property
    def _offset_alone(self) -> Figures | None:
        outcomes = self.outcomes
        if outcomes.offset is None or not (self.includes_offset and self._has_both_classes):
            return None
        weights = np.ones(len(outcomes)) if outcomes.weights is None else outcomes.weights
        constant = best_constant(outcomes.offset, weights * ~outcomes.events, weights * outcomes.events)
        return Figures(Scorecard([1], constant), outcomes.offset, outcomes)

    @cached_property
    def cutoffs(self) -> tuple[Cutoff, ...]:
        """One record for each distinct score, by rising risk."""
        return self._cutoffs(self.all_counts.scores)

    def _cutoffs(self, at: np.ndarray) -> tuple[Cutoff, ...]:
        cutoffs = self._reached_counts().cutoffs(at)
        if not self.outcomes.any_censored:
            return cutoffs
        flagged = self.all_counts.flagged(at).tolist()
        return tuple(
            Cutoff._make((*cutoff[:-1], part)) for cutoff, part in zip(cutoffs, flagged, strict=True)
        )

    def _reached_counts(self) -> ScoreCounts:
        if self.outcomes.times is not None and not self.outcomes.reached:
            check_horizon(self.outcomes.times, self.outcomes.given_weights, self.outcomes.horizons[-1])
        return self.counts

    def cutoff_intervals(self, scores: ArrayLike | None = None) -> tuple[CutoffIntervals, ...]:
        """Sensitivity, specificity, PPV and NPV with intervals; by default at `listed_cutoffs`."""
        at = self._listed_scores() if scores is None else np.atleast_1d(np.asarray(scores, dtype=float))
        if at.ndim != 1 or np.isnan(at).any():
            raise ValueError("scores must be a list of numbers")
        return self._reached_counts().cutoff_intervals(at)

    def listed_cutoffs(self) -> tuple[Cutoff, ...]:
        """`cutoffs` if a table can hold them; else those at rounded scores, about 5% of the rows apart.

        The card's own cut-off is among them, unless they include an offset, which it does not.
        """
        return self._cutoffs(self._listed_scores())

    def _listed_scores(self) -> np.ndarray:
        counts = self.all_counts
        at = counts.scores
        if not counts.whole or len(at) > MAX_CUTOFFS:
            steps = at[np.searchsorted(np.cumsum(counts.rows), np.arange(1, 20) / 20 * counts.rows.sum())]
            digits = 0 if counts.whole else 2 - math.floor(math.log10(np.ptp(steps) or abs(steps[0]) or 1))
            at = steps.round(digits)
        own = [] if self.card.cutoff is None or self.includes_offset else [self.card.cutoff]
        return np.union1d(at, own)[:: counts.sign]

    def decision_curve(self, thresholds: ArrayLike | None = None) -> DecisionCurve:
        """Net benefit at these risk thresholds: by default 1%, 2%, ..., 99%."""
        self.card.check_calibrated()
        at = np.arange(1, 100) / 100 if thresholds is None else np.atleast_1d(np.asarray(thresholds, float))
        if at.ndim != 1 or not ((at >= 0) & (at < 1)).all():
            raise ValueError("thresholds must be a list of risks, from 0 to under 1")
        return self._reached_counts().decision_curve(at)

    @property
    def fitted_rows(self) -> bool:
        """Whether these are the rows and weights of the card's solve, in that they give its log loss."""
        card, recorded = self.card, self.card.log_loss
        if card.objective is None:
            return False
        if card.horizons and self.horizon not in (None, card.horizon):
            at_last = replace(self.outcomes, horizons=card.horizons)
            return Figures(card, self.scores, at_last).fitted_rows
        if recorded is None:  # a model file before version 3 has only the objective, which was on labels
            recorded = card.objective - card.penalty
        return math.isclose(self.log_loss.value, recorded, rel_tol=1e-6, abs_tol=1e-8)

    @property
    def _has_both_classes(self) -> bool:
        return self.outcomes.reached and 0 < self.events < self.rows - self.censored

    def _against_no_model(self) -> tuple[str, float, float, Scorecard] | None:
        if not self._has_both_classes:
            return None
        return "on these rows", self.log_loss.value, self.no_model_log_loss, self.card

    @property
    def notices(self) -> list[str]:
        """What qualifies the figures."""
        if not self.outcomes.reached:
            return [
                "The follow-up of these rows ends before the horizon, so their risk by then is not known."
            ]
        varied = self.card.calibrated and self._has_both_classes and len(self.counts.scores) > 1
        if varied and math.isnan(self.calibration_slope.value):
            return [
                "A cut-off on the score separates the events from the other rows, ties aside. Do not "
                "trust risks near 0% or 100%: the rows may be too few, or a column may give the outcome away."
            ]
        return []

    @property
    def _horizon_text(self) -> str:
        return time_text(
            self.outcomes.horizons[-1:],
            self.card.follow_up_name,
            self.card.units.get(self.card.follow_up_name or ""),
        )

    def events_line(self) -> str:
        """Observed against predicted events."""
        if self.horizon is not None:
            predicted = f", {share(self.predicted)} predicted" if self.card.calibrated else ""
            observed = f"{share(self.observed)} observed (Kaplan-Meier)"
            return f"Risk by {self._horizon_text}: {observed}{predicted}"
        total = self.counts.rows.sum()
        predicted = f", {weight(self.predicted * total)} predicted" if self.card.calibrated else ""
        title = "Events, by weight" if self.weights_are == "sampling" else "Events"
        return f"{title}: {weight(self.observed * total)} observed{predicted}"

    def weights_line(self) -> str:
        """What the weights were taken to mean, or "" if there are none."""
        if self.weights_are == "sampling":
            return (
                f"The weights are sampling weights, which make the {counted(self.rows, 'row')} worth "
                f"{self.effective_rows:,.0f} of equal weight."
            )
        return f"The weights are counts, of {counted(self.rows, 'row')} in all." if self.weights_are else ""

    def censoring_line(self) -> str:
        """How follow-up was allowed for, or "" if there is none."""
        if self.horizon is None:
            return ""
        return (
            f"By {self._horizon_text} there were {counted(self.events, 'event')} and "
            f"{counted(self.censored, 'censored row')}"
            + ", which the figures allow for" * bool(self.censored)
            + "."
        )

    def table(self) -> str:
        return self.brief_table()

    def brief_table(self) -> str:
        """The main figures beside those of no model, without intervals."""
        names = METRICS | time_metrics(self.outcomes)
        own = [getattr(self, name).value for name in names]
        models = models_table(names, {"Card": own, no_model_title(self.card): map(self.no_model, names)})
        return f"{models}\n  {self.events_line()}"

    def cutoffs_text(self) -> str:
        """The table of cut-offs and that of their intervals, then the decision curve at round thresholds."""
        card = self.card
        side, risk = "at most" if card.higher_is_safer else "at least", ["risk"] * card.calibrated
        titles = (f"score {side}", *risk, "sensitivity", "specificity", "PPV", "NPV", "flagged")
        lines = [
            (format_number(score), *(percent(self.risk(score)) for _ in risk), *map(share, rates))
            for score, *rates in self.listed_cutoffs()
        ]
        parts = [
            f"Cut-offs{', on the score plus the offset in points' * self.includes_offset}\n"
            + aligned([titles, *lines], words=())
        ]
        lines = [
            (format_number(score), *map(share_range, rates)) for score, *rates in self.cutoff_intervals()
        ]
        parts.append("Their 95% intervals\n" + aligned([(titles[0], *titles[-5:-1]), *lines], words=()))
        if self.card.calibrated:
            curve = self.decision_curve([0.01, 0.02, 0.05, *(np.arange(1, 10) / 10)])
            lines = [(f"{at:.0%}", figure(own), figure(all_)) for at, own, all_ in zip(*curve, strict=True)]
            table = aligned([("risk at least", "by the card", "on everyone"), *lines], words=())
            parts.append(f"Net benefit of acting, per row (acting on no one gives 0)\n{table}")
        return "\n\n".join(parts)

    def _values(self) -> dict[str, Any]:
        data: dict[str, Any] = {"rows": self.rows, "events": self.events}
        if self.weights_are is not None:
            data |= {"weights_are": self.weights_are, "effective_rows": self.effective_rows}
        if self.horizon is not None:
            data |= {"horizon": self.horizon, "censored": self.censored}
        data |= {
            key: finite_or_none(getattr(self, key)) for key in ("observed", "predicted", "no_model_log_loss")
        }
        return data | estimates_dict(
            self, METRICS | LINE_METRICS | FURTHER_METRICS | time_metrics(self.outcomes)
        )

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={getattr(self, name).value:.4f}" for name in METRICS)
        return f"{type(self).__name__}(rows={self.rows}, {shown})"


def with_known_kind(cards: Sequence[Scorecard], rows: LabelledScores, weights_are: Any) -> Outcomes:
    """The outcomes, with what their weights mean: on a card's training rows, what its fit was told."""
    weights = rows.outcomes.given_weights
    if weight_kind(weights, weights_are) is None:
        for card, scores in zip(cards, rows.scores, strict=False):
            told = card.settings.get("weights_are")
            if told and Figures.of(card, scores, rows.outcomes).fitted_rows:
                weights_are = told
    return replace(rows.outcomes, kind=known_weight_kind(weights, weights_are))


def filled_notices(filled: Mapping[int, str], unseen: str) -> list[str]:
    """A notice if `unseen` gave any row its score. It quotes no cell, since a report holds no rows."""
    if not filled:
        return []
    return [f"{counted(len(filled), 'row')} had a cell that cannot be scored, which got {FILLS[unseen]}."]
