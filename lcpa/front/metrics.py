"""Discrimination, calibration and the worth of decisions, with 95% confidence intervals.

Everything is computed from counts at the distinct scores, so a million rows cost one sort. The intervals
are formulas, not resamples: they need no seed. A weight counts as that many repeated rows.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lcpa.base.arrays import as_vector, as_weights
from lcpa.base.labels import as_events
from lcpa.card.calibration import Fitted, fit_line, fit_shift, logit, sigmoid
from lcpa.card.labelled import totals_by_score

Z = 1.959963984540054  # the normal quantile of a two-sided 95% interval
BINS = 10


class Estimate(NamedTuple):
    """A figure and its 95% confidence interval. All are NaN where the rows do not define it."""

    value: float
    low: float
    high: float


UNDEFINED = Estimate(math.nan, math.nan, math.nan)


class Cutoff(NamedTuple):
    """The rule "flag a row with at least this score" ("at most", where a higher score is safer).

    `flagged` is the share of rows. `ppv` is the event rate among them, and `npv` the rate of non-events among
    the rest. A rate of no rows is NaN.
    """

    score: float
    sensitivity: float
    specificity: float
    ppv: float
    npv: float
    flagged: float


class DecisionCurve(NamedTuple):
    """Net benefit per row of acting where the risk reaches each threshold, and of acting on every row."""

    thresholds: np.ndarray
    card: np.ndarray
    everyone: np.ndarray


class RiskGroups(NamedTuple):
    """Runs of neighbouring scores, each with its total weight, and that of its actual and expected events."""

    lowest: np.ndarray
    highest: np.ndarray
    rows: np.ndarray
    events: np.ndarray
    expected: np.ndarray

    @property
    def predicted(self) -> np.ndarray:
        return self.expected / self.rows

    @property
    def observed(self) -> np.ndarray:
        return self.events / self.rows


@dataclass(frozen=True, eq=False)
class ScoreCounts:
    """The distinct scores by rising risk, with each one's log-odds and its weight of rows and events.

    `whole` says that the scores are whole numbers, each of which is its own calibration group. The log-odds
    are NaN for a card that gives no risks, and so is every figure that needs them.
    """

    scores: np.ndarray
    logits: np.ndarray
    rows: np.ndarray
    events: np.ndarray
    whole: bool
    sign: int  # -1 where the scores fall as the risk rises, else 1

    @classmethod
    def of(
        cls,
        scores: np.ndarray,
        events: np.ndarray,
        weights: np.ndarray | None,
        log_odds: Callable[[np.ndarray], np.ndarray] = np.asarray,
        sign: int = 1,
    ) -> ScoreCounts:
        """Count rows, of which at least one has weight. By default the scores are their own log-odds."""
        if weights is not None:
            live = weights > 0
            scores, events, weights = scores[live], events[live], as_counts(weights[live])
        distinct, rows, hits = (part[::sign] for part in totals_by_score(scores, events, weights))
        return cls(distinct, log_odds(distinct), rows, hits, not (distinct % 1).any(), sign)

    @cached_property
    def risks(self) -> np.ndarray:
        return sigmoid(self.logits)

    @property
    def has_risks(self) -> bool:
        return not math.isnan(self.logits[0])

    @property
    def event_rate(self) -> float:
        return float(self.events.sum() / self.rows.sum())

    @property
    def others(self) -> np.ndarray:
        """The weight of each score's non-events."""
        return np.maximum(self.rows - self.events, 0.0)

    def groups(self, most: float = math.inf) -> RiskGroups:
        """The calibration groups: each whole score, unless there are over `most`, or ten bins of risk."""
        starts = self._starts(most)
        ends = np.append(starts[1:], len(self.scores)) - 1
        sums = (np.add.reduceat(part, starts) for part in (self.rows, self.events, self.rows * self.risks))
        return RiskGroups(self.scores[starts], self.scores[ends], *sums)

    def _starts(self, most: float = math.inf) -> np.ndarray:
        if self.whole and len(self.scores) <= most:
            return np.arange(len(self.scores))
        # With no risks to bin by, each bin takes a tenth of the rows.
        shares = self.risks if self.has_risks else (np.cumsum(self.rows) - self.rows) / self.rows.sum()
        return np.unique(np.minimum(shares * BINS, BINS - 1).astype(int), return_index=True)[1]

    def roc(self) -> tuple[np.ndarray, np.ndarray]:
        """The false and the true positive rate as the cut-off falls through the scores."""
        false, true = (np.append(0.0, np.cumsum(part[::-1])) for part in (self.others, self.events))
        return false / false[-1], true / true[-1]

    def cutoffs(self, at: ArrayLike | None = None) -> tuple[Cutoff, ...]:
        """The rates at each distinct score, or `at` these."""
        scores = self.scores if at is None else np.asarray(at, dtype=float)
        first = np.searchsorted(self.sign * self.scores, self.sign * scores)
        caught, alarms = (_sums_from(part)[first] for part in (self.events, self.others))
        missed, cleared = (np.append(0.0, np.cumsum(part))[first] for part in (self.events, self.others))
        pairs = (caught, missed), (cleared, alarms), (caught, alarms), (cleared, missed)
        with np.errstate(invalid="ignore"):
            rates = [a / (a + b) for a, b in (*pairs, (caught + alarms, missed + cleared))]
        return tuple(map(Cutoff._make, np.column_stack([scores, *rates]).tolist()))

    def decision_curve(self, thresholds: np.ndarray) -> DecisionCurve:
        """Vickers and Elkin's net benefit: true positives, less false ones times the threshold's odds."""
        first, odds = np.searchsorted(self.risks, thresholds), thresholds / (1 - thresholds)
        caught, alarms = (_sums_from(part) / self.rows.sum() for part in (self.events, self.others))
        return DecisionCurve(thresholds, caught[first] - odds * alarms[first], caught[0] - odds * alarms[0])

    def placements(self) -> tuple[np.ndarray, np.ndarray]:
        """At each score, the share of non-events that it outranks, and of events that outrank it."""
        beats = (np.cumsum(self.others) - self.others / 2) / self.others.sum()
        return beats, 1 - (np.cumsum(self.events) - self.events / 2) / self.events.sum()

    def auc(self) -> Estimate:
        """The chance that an event outscores a non-event, a tie counting half; DeLong's variance."""
        n_events, n_others = self.events.sum(), self.others.sum()
        if not (n_events and n_others):
            return UNDEFINED
        beats, beaten = self.placements()
        value = min(float(self.events @ beats / n_events), 1.0)
        variance = variance_of_mean(beats, self.events) + variance_of_mean(beaten, self.others)
        # Wilson's interval for as many trials as give this variance. A perfect ranking shows no variance,
        # and a lone case none of its own, so these take the bound: one trial per row of the rarer class.
        fewest = min(n_events, n_others)
        if fewest <= 1 or not 1e-12 < value < 1 - 1e-12:
            return Estimate(value, *map(float, wilson(value, fewest)))
        return Estimate(value, *map(float, wilson(value, value * (1 - value) / max(variance, 1e-300))))

    def log_loss(self) -> Estimate:
        """The mean of -log(the risk given to what happened), with the normal interval of a mean."""
        if not self.has_risks:
            return UNDEFINED
        losses = np.logaddexp(0.0, np.concatenate([-self.logits, self.logits]))
        weights = np.concatenate([self.events, self.others])
        value = float(np.average(losses, weights=weights))
        # Rows of one class with one score all lose alike, but the card itself says how much they could vary.
        expected = self.rows @ (self.risks * (1 - self.risks) * self.logits**2) / weights.sum() ** 2
        reach = Z * math.sqrt(max(variance_of_mean(losses, weights), expected))
        return Estimate(value, max(value - reach, 0.0), value + reach)

    def calibration_error(self) -> Estimate:
        """The weighted mean of |predicted - observed| over the calibration groups.

        Noise alone gives a perfect card some error, so the interval reaches down by that much more.
        """
        if not self.has_risks:
            return UNDEFINED
        groups, total, risks = self.groups(), self.rows.sum(), self.risks
        value = float(np.abs(groups.expected - groups.events).sum() / total)
        seen, expected = (
            self.events * (1 - risks) ** 2 + self.others * risks**2,
            self.rows * risks * (1 - risks),
        )
        spread = np.sqrt(np.add.reduceat(np.maximum(seen, expected), self._starts())) / total
        reach, noise = Z * float(np.linalg.norm(spread)), math.sqrt(2 / math.pi) * float(spread.sum())
        return Estimate(value, max(value - reach - noise, 0.0), min(value + reach, 1.0))

    def calibration_slope(self) -> Estimate:
        """Of a logistic regression of the labels on the log-odds. Under 1, risks are too extreme."""
        line = fit_line(self.logits, self.rows, self.events) if self.has_risks else None
        return _wald(line[0] if line else None)

    def calibration_intercept(self) -> Estimate:
        """What the log-odds lack on average, with the slope held at 1. Above 0, risks are too low."""
        return _wald(fit_shift(self.logits, self.rows, self.events) if self.has_risks else None)

    def constant_log_loss(self, risk: float) -> float:
        """The log loss of giving every row one risk."""
        if not 0 < risk < 1:
            return 0.0 if risk == self.event_rate else math.inf
        return float(np.logaddexp(0.0, logit(risk)) - self.event_rate * logit(risk))


def _wald(fitted: Fitted | None) -> Estimate:
    if fitted is None:
        return UNDEFINED
    return Estimate(fitted.value, fitted.value - Z * fitted.error, fitted.value + Z * fitted.error)


def _sums_from(weights: np.ndarray) -> np.ndarray:
    """The total from each position on, and a last 0."""
    return np.append(np.cumsum(weights[::-1])[::-1], 0.0)


def as_counts(weights: np.ndarray) -> np.ndarray:
    """Positive weights as repeated rows, scaled up if they are so small that they can only be shares."""
    return weights / min(1.0, weights.mean())


def wilson(rate: Any, trials: Any) -> tuple[Any, Any]:
    """Wilson's 95% interval for a proportion."""
    pull = Z**2 / trials
    centre, reach = rate + pull / 2, np.sqrt(np.maximum(pull * rate * (1 - rate), 0.0) + pull**2 / 4)
    return np.clip((centre - reach) / (1 + pull), 0, rate), np.clip((centre + reach) / (1 + pull), rate, 1)


def variance_of_mean(values: np.ndarray, weights: np.ndarray) -> float:
    """The sampling variance of a mean, where a weight counts as that many rows."""
    squares = (values - np.average(values, weights=weights)) ** 2
    return float(np.average(squares, weights=weights) / max(weights.sum() - 1, 1.0))


def auc(y: Any, risk: Any, *, sample_weight: Any = None) -> float:
    """The area under the ROC curve of any model's risks."""
    return _counts(y, risk, None, sample_weight).auc().value


def log_loss(y: Any, risk: Any, *, sample_weight: Any = None) -> float:
    """The mean logistic loss of any model's risks. A risk of 0 or 1 counts as 1e-15 away from it."""
    return _counts(y, risk, None, sample_weight).log_loss().value


def calibration_error(y: Any, risk: Any, *, scores: Any = None, sample_weight: Any = None) -> float:
    """The weighted mean of |predicted - observed| over distinct `scores`, if these are whole numbers.

    With real-valued scores, or none, the groups are ten bins of risk, each 0.1 wide.
    """
    return _counts(y, risk, scores, sample_weight).calibration_error().value


def _counts(y: Any, risk: Any, scores: Any, sample_weight: Any) -> ScoreCounts:
    n_rows = len(y)
    risks = as_vector(risk, "risk", n_rows).astype(float)
    if not ((risks >= 0) & (risks <= 1)).all():
        raise ValueError("risk must hold probabilities, from 0 to 1")
    inside = np.clip(risks, 1e-15, 1 - 1e-15)
    keys = risks if scores is None else as_vector(scores, "scores", n_rows).astype(float)
    events, weights = as_events(y, None, n_rows)[0], as_weights(sample_weight, n_rows)
    distinct, first = np.unique(keys, return_index=True)
    logits = (np.log(inside) - np.log1p(-inside))[first]
    return ScoreCounts.of(keys, events, weights, lambda at: logits[np.searchsorted(distinct, at)])
