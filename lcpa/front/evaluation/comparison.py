"""A card against another, or against a model's risks, on the same rows.

Pairing removes the noise that the rows give to both.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from lcpa.base import limits
from lcpa.base.arrays import as_risks
from lcpa.base.labels import label_key, label_name
from lcpa.card.calibration import sigmoid
from lcpa.card.data import CardData
from lcpa.card.fitted_to import fitted_risks, risks_name
from lcpa.card.labelled import labelled_scores
from lcpa.card.recalibration import calibration_on
from lcpa.card.rendering import aligned
from lcpa.card.scorecard import Scorecard
from lcpa.core.result import Status, finite_or_none
from lcpa.front.evaluation.reporting import TITLES, estimates_dict, time_metrics
from lcpa.front.evaluation.row_figures import Figures, filled_notices, with_known_kind
from lcpa.front.metrics import UNDEFINED, Estimate, Z, log_odds_of, variance_of_mean
from lcpa.front.text import figure, with_interval


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Each difference is the first card's figure less the second's, with a 95% confidence interval.

    Against given risks, `risks_name` says which, and `second.card` is one whose score is their log-odds.
    """

    first: Figures
    second: Figures
    auc: Estimate
    log_loss: Estimate
    brier: Estimate
    concordance: Estimate
    skipped: dict[int, str]
    notices: tuple[str, ...]
    risks_name: str | None = None

    @property
    def _paired(self) -> list[str]:
        return ["auc", "log_loss", "brier", *time_metrics(self.first.outcomes)]

    @property
    def p_values(self) -> dict[str, float]:
        """For each difference, the two-sided normal test of its being 0. For the AUC this is DeLong's."""
        return {name: _p_value(getattr(self, name)) for name in self._paired}

    @property
    def cost(self) -> float:
        """The share by which the first card's log loss exceeds the second's."""
        least = self.second.log_loss.value
        return self.log_loss.value / least if least else math.nan

    def cost_line(self) -> str:
        """`cost` in words. It names the optimum where one card was proved best on these labels."""
        names, pair = ["the first card", "the second card"], [self.first, self.second]
        if self.risks_name is not None:
            names = ["the card", self.risks_name]
        proved = [
            each.fitted_rows
            and each.card.certificate.get("status") == Status.OPTIMAL
            and not fitted_risks(each.card)
            for each in pair
        ]
        if proved == [True, False]:
            names, pair = names[::-1], pair[::-1]
        loss, reference = (each.log_loss.value for each in pair)
        excess = (loss - reference) / reference if reference else math.nan
        line = (
            f"The log loss of {names[0]} is {abs(excess):.2%} {'below' if excess < 0 else 'above'} that of "
        )
        line += "the proved optimum" if any(proved) else names[1]
        return line + (", which holds only within its own settings." if any(proved) and excess < 0 else ".")

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        differences = estimates_dict(self, self._paired)
        differences |= {f"{name}_p": finite_or_none(p_value) for name, p_value in self.p_values.items()}
        return {
            "first": self.first.to_dict(),
            "second": self.second.to_dict(),
            "difference": differences,
            "cost": finite_or_none(self.cost),
            "skipped": len(self.skipped),
            "risks": self.risks_name,
            "notices": list(self.notices),
        }

    def table(self, brier: bool = False) -> list[tuple[str, ...]]:
        """The figures as text, under a row of titles."""
        sides = ("first card", "second card") if self.risks_name is None else ("card", "given risks")
        lines: list[tuple[str, ...]] = [("", *sides, "difference (95% interval)", "p")]
        for name, p_value in self.p_values.items():
            if name == "brier" and not brier:
                continue
            own = (figure(getattr(each, name).value, 4) for each in (self.first, self.second))
            shown = "<0.001" if p_value < 0.001 else figure(p_value)
            lines.append((TITLES[name], *own, with_interval(getattr(self, name), 4), shown))
        return lines

    def __repr__(self) -> str:
        return f"Comparison(auc={self.auc.value:+.4f}, log_loss={self.log_loss.value:+.4f})"

    def text(self, brier: bool = False) -> str:
        """As it prints, or with the Brier score too."""
        who = "Two cards" if self.risks_name is None else f"The card and {self.risks_name}"
        heading = f"{who} on the same {self.first.rows:,} rows"
        notes = (f"Note: {notice}" for notice in self.notices)
        table = aligned(self.table(brier), words=0)
        return "\n".join(
            filter(None, [heading, table, self.first.censoring_line(), self.cost_line(), *notes])
        )

    def __str__(self) -> str:
        return self.text()


def compare(
    card: Scorecard,
    other: Any,
    X: Any,
    y: Any,
    *,
    positive: Any = None,
    sample_weight: Any = None,
    weights_are: str | None = None,
    follow_up: Any = None,
    horizon: Any = None,
    offset: Any = None,
    unseen: str = "error",
) -> Comparison:
    """The paired differences between a card and `other`, on the rows that both can score.

    `other` is a card, or another model's risk for each row. The keywords are those of `evaluate`. A card that
    gives no risks is first calibrated on these rows. The `offset` goes to each card that has one.
    """
    is_card = isinstance(other, CardData)
    if not is_card and (isinstance(other, str) or not np.iterable(other)):
        raise ValueError(
            "other must be a Scorecard, such as result.model, or one risk for each row, such as "
            f"table['risk'], not a {type(other).__name__}"
        )
    cards = [card, other] if is_card else [card]
    rows = labelled_scores(cards, X, y, positive, sample_weight, unseen, follow_up, horizon, offset)
    outcomes, notices = with_known_kind(cards, rows, weights_are), filled_notices(rows.filled, unseen)
    if is_card and positive is None:
        _check_same_event(card, other)
    figures = []
    names = ("The first card", "The second card") if is_card else ("The card",)
    for name, each, scores in zip(names, cards, rows.scores, strict=True):
        calibrated = each
        if not each.calibrated:
            calibrated = each.replace(**calibration_on(each, scores, outcomes))
            notices.append(f"{name} gave no risks, so its scale and intercept were fitted to these rows.")
        figures.append(Figures.of(calibrated, scores, outcomes))
        if figures[-1].fitted_rows:
            notices.append(f"{name} was fitted to these rows, which favours it. New rows are a fairer test.")
            if aim := fitted_risks(each):
                notices.append(f"{name} aims at {aim}, so it need not be the best on these labels.")
    given = None
    if not is_card:
        risks = as_risks(other, len(rows.usable), None)
        assert risks is not None
        as_card = Scorecard([1], 0, 1.0, ["log-odds of the given risk"])
        figures.append(Figures(as_card, log_odds_of(risks[rows.usable]), outcomes))
        given = risks_name("given", label_name(other))
    first, second = figures
    return Comparison(first, second, *_differences(first, second), rows.skipped, tuple(notices), given)


def _differences(first: Figures, second: Figures) -> tuple[Estimate, Estimate, Estimate, Estimate]:
    """In the AUC, the log loss, the Brier score and Harrell's C."""
    outcomes, z = first.outcomes, first.counts.z
    weights = np.ones(len(outcomes)) if outcomes.weights is None else outcomes.weights
    known = weights > 0
    events, weights, squares = outcomes.events[known], weights[known], outcomes.squares(weights)[known]
    placements, *losses = _by_row(first, known) - _by_row(second, known)
    auc = concordance = UNDEFINED
    if events.any() and not events.all():
        variance = sum(
            variance_of_mean(placements[side], weights[side], squares[side]) for side in (events, ~events)
        )
        auc = _normal(first.auc.value - second.auc.value, variance, z)
    log_loss, brier = (
        _normal(float(np.average(each, weights=weights)), variance_of_mean(each, weights, squares), z)
        for each in losses
    )
    if outcomes.horizons:
        own, rival = first.ranked_pairs, second.ranked_pairs
        concordance = _normal(own.value - rival.value, own.variance(own.influence - rival.influence), own.z)
    return auc, log_loss, brier, concordance


def _check_same_event(card: Scorecard, other: Scorecard) -> None:
    if card.event and other.event and set(map(label_key, card.event)) != set(map(label_key, other.event)):
        raise ValueError(
            f"the cards predict different events, {limits.listing(card.event)} and "
            f"{limits.listing(other.event)}. If these mean the same, name the event with positive"
        )


def _by_row(figures: Figures, rows: np.ndarray) -> np.ndarray:
    """Each row's placement value, which is its part of the AUC, its log loss and its squared error."""
    counts, events = figures.counts, figures.outcomes.events[rows]
    slots = np.unique(counts.sign * figures.scores[rows], return_inverse=True)[1]
    with np.errstate(invalid="ignore"):  # one class has no placements
        beats, beaten = counts.placements()
    against = np.where(events, -1, 1) * counts.logits[slots]  # the log-odds of what did not happen
    placements = np.where(events, beats[slots], beaten[slots])
    return np.stack([placements, np.logaddexp(0.0, against), sigmoid(against) ** 2])


def _normal(value: float, variance: float, z: float) -> Estimate:
    reach = z * math.sqrt(variance)
    return Estimate(value, value - reach, value + reach)


def _p_value(difference: Estimate) -> float:
    error = (difference.high - difference.value) / Z
    if not error:  # every row differs alike, so the rows show no noise to test against
        return math.nan if difference.value else 1.0
    return math.erfc(abs(difference.value) / error / math.sqrt(2))
