"""One card's figures on labelled rows."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lcpa.base.columns import as_cells, as_column
from lcpa.base.numerals import format_number, parse_number
from lcpa.card.labelled import labelled_scores
from lcpa.card.rendering import aligned
from lcpa.card.scorecard import Scorecard
from lcpa.card.wording import share
from lcpa.core.result import finite_or_none
from lcpa.front.metrics import Cutoff, DecisionCurve, Estimate, ScoreCounts
from lcpa.front.text import figure, points_line, weight, with_interval

#: The main figures, and those of the calibration line, by attribute and by title.
METRICS = {"auc": "AUC", "log_loss": "log loss", "calibration_error": "calibration error"}
LINE_METRICS = {"calibration_slope": "calibration slope", "calibration_intercept": "calibration intercept"}
MAX_GROUPS = 200
#: With more distinct scores than this, or real-valued ones, a printed table has round cut-offs.
MAX_CUTOFFS = 60


@dataclass(frozen=True, eq=False, repr=False)
class Figures:
    """One card on one set of rows. Each figure is computed when it is first read."""

    card: Scorecard
    rows: int
    events: int
    counts: ScoreCounts

    @staticmethod
    def of(card: Scorecard, scores: np.ndarray, events: np.ndarray, weights: np.ndarray | None) -> Figures:
        log_odds = card.log_odds if card.calibrated else lambda at: np.full(len(at), np.nan)
        counts = ScoreCounts.of(scores, events, weights, log_odds, -1 if card.higher_is_safer else 1)
        return Figures(card, len(events), int(events.sum()), counts)

    @property
    def observed(self) -> float:
        """The event rate."""
        return self.counts.event_rate

    @property
    def predicted(self) -> float:
        """The mean risk."""
        return float(np.average(self.counts.risks, weights=self.counts.rows))

    @cached_property
    def auc(self) -> Estimate:
        return self.counts.auc()

    @cached_property
    def log_loss(self) -> Estimate:
        return self.counts.log_loss()

    @cached_property
    def calibration_error(self) -> Estimate:
        return self.counts.calibration_error()

    @cached_property
    def calibration_slope(self) -> Estimate:
        return self.counts.calibration_slope()

    @cached_property
    def calibration_intercept(self) -> Estimate:
        return self.counts.calibration_intercept()

    @property
    def no_model_log_loss(self) -> float:
        """Of giving every row these rows' own event rate."""
        return self.counts.constant_log_loss(self.observed)

    @cached_property
    def cutoffs(self) -> tuple[Cutoff, ...]:
        """One record for each distinct score, by rising risk."""
        return self.counts.cutoffs()

    def listed_cutoffs(self) -> tuple[Cutoff, ...]:
        """`cutoffs` if a table can hold them; else those at rounded scores, about 5% of the rows apart."""
        counts = self.counts
        if counts.whole and len(counts.scores) <= MAX_CUTOFFS:
            return self.cutoffs
        steps = counts.scores[
            np.searchsorted(np.cumsum(counts.rows), np.arange(1, 20) / 20 * counts.rows.sum())
        ]
        digits = 0 if counts.whole else 2 - math.floor(math.log10(np.ptp(steps) or abs(steps[0]) or 1))
        return counts.cutoffs(np.unique(steps.round(digits))[:: counts.sign])

    def decision_curve(self, thresholds: ArrayLike | None = None) -> DecisionCurve:
        """Net benefit at these risk thresholds: by default 1%, 2%, ..., 99%."""
        self.card.check_calibrated()
        at = np.arange(1, 100) / 100 if thresholds is None else np.atleast_1d(np.asarray(thresholds, float))
        if at.ndim != 1 or not ((at >= 0) & (at < 1)).all():
            raise ValueError("thresholds must be a list of risks, from 0 to under 1")
        return self.counts.decision_curve(at)

    @property
    def fitted_rows(self) -> bool:
        """Whether these are the rows and weights of the card's solve, in that they give its objective."""
        card, settings = self.card, self.card.settings
        own = settings.get("feature_penalties") or {}
        penalty = sum(own.get(name, settings.get("l0_penalty", 0.0)) for name in card.points)
        return card.objective is not None and math.isclose(
            self.log_loss.value + penalty, card.objective, rel_tol=1e-6, abs_tol=1e-8
        )

    @property
    def warning(self) -> str | None:
        """What to say first if the card does not beat no model."""
        if not 0 < self.events < self.rows:
            return None
        return no_better("on these rows", self.log_loss.value, self.no_model_log_loss, self.card.size)

    @property
    def notices(self) -> list[str]:
        """What qualifies the figures."""
        varied = self.card.calibrated and 0 < self.events < self.rows and len(self.counts.scores) > 1
        if varied and math.isnan(self.calibration_slope.value):
            return [
                "A cut-off on the score separates the events from the other rows, ties aside. Do not "
                "trust risks near 0% or 100%: the rows may be too few, or a column may give the outcome away."
            ]
        return []

    def events_line(self) -> str:
        """Observed against predicted events."""
        total = self.counts.rows.sum()
        predicted = f", {weight(self.predicted * total)} predicted" if self.card.calibrated else ""
        return f"Events: {weight(self.observed * total)} observed{predicted}"

    def cutoffs_text(self) -> str:
        """The table of cut-offs, then the decision curve at round thresholds."""
        side = "at most" if self.card.higher_is_safer else "at least"
        titles = (f"score {side}", "sensitivity", "specificity", "PPV", "NPV", "flagged")
        lines = [(format_number(score), *map(share, rates)) for score, *rates in self.listed_cutoffs()]
        parts = ["Cut-offs\n" + aligned([titles, *lines], words=())]
        if self.card.calibrated:
            curve = self.decision_curve([0.01, 0.02, 0.05, *(np.arange(1, 10) / 10)])
            lines = [(f"{at:.0%}", figure(card), figure(all_)) for at, card, all_ in zip(*curve, strict=True)]
            table = aligned([("risk at least", "by the card", "on everyone"), *lines], words=())
            parts.append(f"Net benefit of acting, per row (acting on no one gives 0)\n{table}")
        return "\n\n".join(parts)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON. A figure that the rows do not define is None."""
        data: dict[str, Any] = {"rows": self.rows, "events": self.events}
        data |= {
            key: finite_or_none(getattr(self, key)) for key in ("observed", "predicted", "no_model_log_loss")
        }
        for name in METRICS | LINE_METRICS:
            data |= estimate_dict(name, getattr(self, name))
        return data

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={getattr(self, name).value:.4f}" for name in METRICS)
        return f"{type(self).__name__}(rows={self.rows}, {shown})"


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Figures):
    """A card's figures on a table, then on each subgroup, then those of each card in its pool.

    `skipped` says why each row that was left out could not be scored, by position.
    """

    groups: dict[str, Figures] = field(default_factory=dict)
    pool: tuple[Figures, ...] = ()
    skipped: dict[int, str] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        data = super().to_dict() | {"skipped": len(self.skipped), "warning": self.warning}
        data["cutoffs"] = [plain_dict(cutoff) for cutoff in self.listed_cutoffs()]
        if self.card.calibrated:
            data["decision_curve"] = {key: v.tolist() for key, v in self.decision_curve()._asdict().items()}
        if self.groups:
            data["groups"] = {name: figures.to_dict() for name, figures in self.groups.items()}
        if self.pool:
            data["pool"] = [{"points": figures.card.points} | figures.to_dict() for figures in self.pool]
        return data

    def __str__(self) -> str:
        named = [("All rows", self), *self.groups.items()]
        first = [(name, f"{each.rows:,}", *_intervals(each, "auc", "log_loss")) for name, each in named]
        first.insert(1, ("  with no model", "", figure(0.5), figure(self.no_model_log_loss)))
        parts = [f"Warning: {self.warning}"] if self.warning else []
        parts.append(
            "Figures, with 95% confidence intervals\n" + aligned([("", "rows", "AUC", "log loss"), *first], 0)
        )
        if self.card.calibrated:
            second = [
                (
                    name,
                    share(each.observed),
                    share(each.predicted),
                    *_intervals(each, "calibration_error", *LINE_METRICS),
                )
                for name, each in named
            ]
            titles = ("", "observed", "predicted", "calibration error", "slope", "intercept")
            parts.append(f"Calibration\n{aligned([titles, *second], 0)}")
        else:
            parts.append("The card gives no risks until it is recalibrated, so only its ranking is judged.")
        parts += [f"Note: {notice}" for notice in self.notices]
        if self.pool:
            ranks = [
                (str(k), *_intervals(each, *METRICS), points_line(each.card))
                for k, each in enumerate(self.pool, 1)
            ]
            parts.append("Pool\n" + aligned([("rank", *METRICS.values(), "points"), *ranks]))
        return "\n\n".join(parts)


def evaluate(
    card: Scorecard,
    X: Any,
    y: Any,
    *,
    positive: Any = None,
    sample_weight: Any = None,
    by: Any = None,
    pool: bool = False,
    unseen: str = "error",
) -> Evaluation:
    """A card's discrimination, calibration and cut-offs on labelled rows, with 95% confidence intervals.

    Parameters
    ----------
    positive : the event's label or labels; by default the card's own
    by : one value per row; each distinct one is a subgroup with its own figures
    pool : also evaluate each of the card's alternatives, on the same rows
    unseen : for a row that cannot be scored: "error", "skip", or "zero" to give the cell no points
    """
    cards = [card, *getattr(card, "alternatives", ())] if pool else [card]
    scores, events, weights, usable, skipped, _ = labelled_scores(
        cards, X, y, positive, sample_weight, unseen
    )
    overall = [Figures.of(each, own, events, weights) for each, own in zip(cards, scores, strict=True)]
    groups = {
        name: Figures.of(card, scores[0][rows], events[rows], None if weights is None else weights[rows])
        for name, rows in ({} if by is None else _subgroups(by, usable)).items()
    }
    first = overall[0]
    return Evaluation(
        card, first.rows, first.events, first.counts, groups, tuple(overall) if pool else (), skipped
    )


def no_better(where: str, log_loss: float, no_model: float, size: int) -> str | None:
    """The warning on a card whose log loss is not below that of giving every row the event rate."""
    if not size:
        return "The card does not beat no model: it uses no features."
    if not log_loss >= no_model * (1 - 1e-9):  # the margin takes in rounding; a card with no risks has NaN
        return None
    digits = 3 if no_model >= 0.01 else 6
    return (
        f"The card does not beat no model: its log loss {where} is {figure(log_loss, digits)}, against "
        f"{figure(no_model, digits)} for giving every row the same risk."
    )


def estimate_dict(name: str, estimate: Estimate) -> dict[str, Any]:
    """A figure and its interval, ready for JSON."""
    value, *interval = map(finite_or_none, estimate)
    return {name: value, f"{name}_interval": interval}


def plain_dict(numbers: Any) -> dict[str, float | None]:
    """A named tuple of numbers, ready for JSON."""
    return {name: finite_or_none(value) for name, value in numbers._asdict().items()}


def _intervals(figures: Figures, *names: str) -> list[str]:
    return [with_interval(getattr(figures, name)) for name in names]


def _subgroups(by: Any, usable: np.ndarray) -> dict[str, np.ndarray]:
    """Each subgroup's positions among the usable rows."""
    cells = as_cells(as_column(by))
    if len(cells) != len(usable):
        raise ValueError(f"by has length {len(cells):,}, but X has {len(usable):,} rows")
    names = sorted(set(cells.texts), key=lambda text: (np.nan_to_num(parse_number(text), nan=math.inf), text))
    if len(names) > MAX_GROUPS:
        raise ValueError(
            f"that makes {len(names):,} subgroups; the limit is {MAX_GROUPS}, so band the values"
        )
    slots = np.array([names.index(text) for text in cells.texts], dtype=np.uint8)[cells.codes[usable]]
    rows = {name or "(blank)": np.flatnonzero(slots == k) for k, name in enumerate(names)}
    return {name: found for name, found in rows.items() if len(found)}
