"""`evaluate`: a card's figures on a table, then by subgroup, by band and by risk group."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lcpa.card.band_rows import BandRows, band_positions
from lcpa.card.fitted_to import no_model_name
from lcpa.card.labelled import labelled_scores, log_odds_by, with_offset
from lcpa.card.layout import column_title, percent
from lcpa.card.rendering import aligned
from lcpa.card.scorecard import Scorecard
from lcpa.card.wording import counted, either, share
from lcpa.core.result import finite_or_none
from lcpa.front.evaluation import band_table
from lcpa.front.evaluation import risk_groups as grouped
from lcpa.front.evaluation.band_table import BandFigures
from lcpa.front.evaluation.reporting import (
    FURTHER_METRICS,
    LINE_METRICS,
    METRICS,
    TITLES,
    curve_dict,
    estimates_dict,
    plain_dict,
    time_metrics,
)
from lcpa.front.evaluation.row_figures import Figures, filled_notices, with_known_kind
from lcpa.front.evaluation.subgroups import subgroups
from lcpa.front.metrics import CutoffIntervals, Estimate
from lcpa.front.text import figure, points_line, share_with_interval, with_interval

__all__ = ["Evaluation", "Figures", "evaluate"]

_CURVE_STEP = 5  # the text has every fifth point of the calibration curve


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Figures):
    """A card's figures on a table, then on each subgroup, then those of each card in its pool.

    `skipped` says why each row that was left out could not be scored, by position. `filled` says the same
    of each row that `unseen` gave a score. `grouping` holds the risk groups, if any were named.
    """

    groups: dict[str, Figures]
    pool: tuple[Figures, ...]
    skipped: dict[int, str]
    filled: dict[int, str]
    unseen: str
    grouping: grouped.Grouping | None
    _band_rows: dict[str, BandRows]

    @cached_property
    def bands(self) -> dict[str, tuple[BandFigures, ...]]:
        """For each variable, a record for each of its bands."""
        return {name: band_table.band_figures(rows, self.outcomes) for name, rows in self._band_rows.items()}

    @property
    def information_value(self) -> dict[str, float]:
        """For each variable, over its bands on the card."""
        return {name: band_table.information_value(bands) for name, bands in self.bands.items()}

    @cached_property
    def risk_groups(self) -> dict[str, grouped.RiskGroup]:
        """By rising risk: the groups that were named, or else about thirds of the rows."""
        names, positions = grouped.place(self.card, self.scores, self.outcomes, self.grouping)
        figures = grouped.group_figures(self.card, self.scores, self.outcomes, positions, len(names))
        return dict(zip(names, figures, strict=True))

    @property
    def notices(self) -> list[str]:
        notices = super().notices + filled_notices(self.filled, self.unseen)
        if short := [name for name, each in self.groups.items() if not each.outcomes.reached]:
            notices.append(
                f"In {counted(len(short), 'subgroup')} ({either(short, 'and', most=5)}) the follow-up ends "
                "before the horizon, so the risk by then is not known."
            )
        return notices

    def _values(self) -> dict[str, Any]:
        data = super()._values()
        data |= {"skipped": len(self.skipped), "filled": len(self.filled)}
        data["cutoffs"] = [
            plain_dict(cutoff) | estimates_dict(intervals, CutoffIntervals._fields[1:])
            for cutoff, intervals in zip(self.listed_cutoffs(), self.cutoff_intervals(), strict=True)
        ]
        if self.card.calibrated:
            for cutoff in data["cutoffs"]:
                cutoff["risk"] = self.risk(cutoff["score"])
            data["decision_curve"] = curve_dict(self.decision_curve())
            data["calibration_curve"] = curve_dict(self.calibration_curve)
        data["bands"] = {name: [band.to_dict() for band in bands] for name, bands in self.bands.items()}
        data["information_value"] = {name: finite_or_none(v) for name, v in self.information_value.items()}
        data["risk_groups"] = {name: group.to_dict() for name, group in self.risk_groups.items()}
        if self.groups:
            data["groups"] = {name: figures.to_dict() for name, figures in self.groups.items()}
        if self.pool:
            data["pool"] = [{"points": figures.card.points} | figures.to_dict() for figures in self.pool]
        return data

    @property
    def _named(self) -> list[tuple[str, Figures]]:
        return [("All rows", self), *self.groups.items()]

    def table(self) -> str:
        """The main figures with their intervals, and any named risk groups."""
        names = ["auc", "log_loss", *time_metrics(self.outcomes)]
        first = [(name, f"{each.rows:,}", *_intervals(each, *names)) for name, each in self._named]
        no_model = [figure(self.no_model(name)) for name in names]
        first.insert(1, (f"  with {no_model_name(self.card)}", "", *no_model))
        main = aligned([("", "rows", *(TITLES[name] for name in names)), *first], 0)
        under = [f"  {line}" for line in (self.weights_line(), self.censoring_line()) if line]
        parts = ["\n".join(["Figures, with 95% confidence intervals", main, *under])]
        if self.card.calibrated:
            second = [
                (
                    name,
                    share(each.observed),
                    share(each.predicted),
                    *_intervals(each, "calibration_error", *LINE_METRICS),
                )
                for name, each in self._named
            ]
            titles = ("", "observed", "predicted", "calibration error", "slope", "intercept")
            parts.append(f"Calibration\n{aligned([titles, *second], 0)}")
        else:
            parts.append("The card gives no risks until it is recalibrated, so only its ranking is judged.")
        if self.grouping is not None:
            parts.append(self.risk_groups_text())
        if self.pool:
            ranks = [
                (str(k), *_intervals(each, *METRICS), points_line(each.card))
                for k, each in enumerate(self.pool, 1)
            ]
            parts.append("Pool\n" + aligned([("rank", *METRICS.values(), "points"), *ranks]))
        return "\n\n".join(parts)

    def details_text(self) -> str:
        """The Brier score, KS and Gini, the calibration curve, and the risk groups if `table` lacks them."""
        lines = [(name, *_intervals(each, *FURTHER_METRICS)) for name, each in self._named]
        parts = [f"Further figures\n{aligned([('', *FURTHER_METRICS.values()), *lines], 0)}"]
        if self.calibration_curve is not None:
            points = np.column_stack(self.calibration_curve)[::_CURVE_STEP].tolist()
            lines = [(percent(risk), share_with_interval(Estimate(*observed))) for risk, *observed in points]
            parts.append(f"Smooth calibration curve\n{aligned([('predicted', 'observed'), *lines], ())}")
        if self.grouping is None:
            parts.append(self.risk_groups_text())
        return "\n\n".join(parts)

    def bands_text(self) -> str:
        """The table by band."""
        return band_table.bands_text({column_title(self.card, name): own for name, own in self.bands.items()})

    def risk_groups_text(self) -> str:
        """The table by risk group."""
        return grouped.risk_groups_text(self.risk_groups, self.includes_offset)


def evaluate(
    card: Scorecard,
    X: Any,
    y: Any,
    *,
    positive: Any = None,
    sample_weight: Any = None,
    weights_are: str | None = None,
    follow_up: Any = None,
    horizon: Any = None,
    offset: Any = None,
    by: Any = None,
    risk_groups: Any = None,
    score_groups: Any = None,
    pool: bool = False,
    unseen: str = "error",
) -> Evaluation:
    """A card's discrimination, calibration, cut-offs and bands on labelled rows, with 95% intervals.

    Parameters
    ----------
    positive : the event's label or labels; by default the card's own
    weights_are : "counts" or "sampling". Whole numbers need it, unless the card was told it for these rows.
    follow_up : each row's time until the event or censoring. `y` then says which of the two it was.
    horizon : the time by which the event counts, by default the card's. Of a list, the figures are for the
        last, and the risk groups have each.
    offset : each row's, for a card that `has_offset`. The scores in the figures then include it, in points.
    by : one value per row, or a table of such columns; each distinct value of each is a subgroup
    risk_groups, score_groups : each group's name and its least risk, or its least score (None for no limit)
    pool : also evaluate each of the card's alternatives, on the same rows
    unseen : for a row that cannot be scored: "error", "skip", or "average", "worst" or "zero" as in
        `Scorecard.scores`
    """
    grouping = grouped.as_grouping(risk_groups, score_groups)
    cards = [card, *getattr(card, "alternatives", ())] if pool else [card]
    rows = labelled_scores(cards, X, y, positive, sample_weight, unseen, follow_up, horizon, offset)
    for each in rows.outcomes.horizons:
        log_odds_by(card, each)(np.zeros(1))  # which raises if the card has other horizons
    outcomes = with_known_kind(cards, rows, weights_are)
    scores = with_offset(card, rows.scores[0], outcomes)
    if grouping is not None and not grouping.by_risk and card.has_offset and card.calibrated:
        raise ValueError("this card has an offset, so a score has no one risk: give the groups by risk")
    if grouping is not None:
        grouped.place(card, scores, outcomes, grouping)  # which raises if they do not suit the card or rows
    groups = {
        name: Figures(card, scores[own], outcomes[own]) for name, own in subgroups(by, rows.usable).items()
    }
    pooled = tuple(
        Figures.of(each, own, outcomes) for each, own in zip(cards, rows.scores, strict=True) if pool
    )
    bands = {
        name: own._replace(positions=own.positions[rows.usable])
        for name, own in band_positions(card, X).items()
    }
    return Evaluation(
        card, scores, outcomes, groups, pooled, rows.skipped, rows.filled, unseen, grouping, bands
    )


def _intervals(figures: Figures, *names: str) -> list[str]:
    return [with_interval(getattr(figures, name)) for name in names]
