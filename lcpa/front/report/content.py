"""The report's tables of figures and the calculator's data, as plain values that the template escapes."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lcpa.base.numerals import format_number
from lcpa.card.conditions import apply_rules
from lcpa.card.layout import VariableText, percent
from lcpa.card.scorecard import Scorecard
from lcpa.card.scoring import raw_table
from lcpa.card.wording import counted, share
from lcpa.front.charts import MAX_SCORES
from lcpa.front.evaluation.figures import Evaluation, Figures
from lcpa.front.evaluation.folds import CrossValidation
from lcpa.front.evaluation.reporting import LINE_METRICS, no_model_title, time_metrics
from lcpa.front.evaluation.resampling import Bootstrap
from lcpa.front.evaluation.risk_groups import RiskGroup, group_figures
from lcpa.front.metrics import UNDEFINED, Estimate
from lcpa.front.text import figure, score_range


class FigureRow(NamedTuple):
    """A model on some rows. A cell is a figure, then its interval or range if it has one."""

    title: str
    where: str
    cells: list[tuple[str, str]]
    reference: bool = False


def figure_rows(
    names: Sequence[str],
    figures: Figures,
    label: str,
    cv: CrossValidation | None,
    bootstrap: Bootstrap | None,
) -> list[FigureRow]:
    """The figures called `names`. No model and the references stand beside the log loss."""
    references = "log_loss" in names
    rows = [FigureRow("Card", label.lower(), [_cell(*getattr(figures, name)) for name in names])]
    if references and not (cv or bootstrap):
        cells = [_cell(figures.no_model(name)) for name in names]
        rows.append(FigureRow(no_model_title(figures.card), label.lower(), cells, True))
    if cv:
        cells = [_cell(*cv.estimate(name)) for name in names]
        rows.append(FigureRow("Card", "held out", cells))
        for title, means in cv.references().items() if references else ():
            rows.append(FigureRow(title, "held out", _cells(means, names), True))
    if bootstrap:
        cells = [_cell(*bootstrap.intervals.get(name, UNDEFINED)) for name in names]
        rows.append(FigureRow("Card", "bootstrap", cells))
        for title, corrected in bootstrap.references().items() if references else ():
            rows.append(FigureRow(title, "bootstrap", _cells(corrected, names), True))
    return rows


def _cells(values: Mapping[str, float], names: Sequence[str]) -> list[tuple[str, str]]:
    return [_cell(values[name]) for name in names]


def _cell(value: float, low: float = math.nan, high: float = math.nan) -> tuple[str, str]:
    return figure(value), "" if math.isnan(low) else f"{figure(low)} to {figure(high)}"


def is_noisy(figures: Figures) -> bool:
    """Whether calibration error is taken over more groups than the page shows."""
    return figures.counts.whole and len(figures.counts.scores) > MAX_SCORES


def _score_positions(figures: Figures) -> tuple[np.ndarray, int]:
    """Each row's line in the table by score, and the number of lines."""
    highest, sign = figures.all_counts.groups(MAX_SCORES).highest, figures.counts.sign
    return np.searchsorted(sign * highest, sign * figures.scores), len(highest)


def score_counts(figures: Figures) -> dict[str, np.ndarray]:
    """By title, the columns of counts in the table by score.

    "Rows" and "Events" mean what they do in the figures. With weights, the others give what these leave out,
    so that each count and each rate can be found again in the user's table.
    """
    groups, outcomes = figures.all_counts.groups(MAX_SCORES), figures.outcomes
    if figures.weights_are is None and figures.horizon is None:
        return {"Rows": groups.rows, "Events": groups.events}
    positions, count = _score_positions(figures)
    marked: dict[str, Any] = {"Rows": 1, "Events": outcomes.events} | (
        {"Censored": outcomes.censored} if figures.horizon else {}
    )
    columns = {title: np.bincount(positions, outcomes.cases * rows, count) for title, rows in marked.items()}
    if figures.weights_are == "counts":
        columns["Lines in the table"] = np.bincount(positions)
    elif figures.weights_are:
        columns |= {"Weight": groups.rows, "Weight of events": groups.events}
    return columns


def score_rows(figures: Figures) -> list[dict[str, Any]]:
    """The rates at each score that occurs, with a predicted one for each horizon.

    A bar's parts are percentages of the longest bar.
    """
    groups = figures.all_counts.groups(MAX_SCORES)
    if figures.horizon is None:
        predicted = [[risk] for risk in groups.predicted]
        observed = list(map(Estimate, groups.observed, *groups.interval))
    else:
        timed = group_figures(figures.card, figures.scores, figures.outcomes, *_score_positions(figures))
        predicted = [[risk.predicted for risk in group.risks()] for group in timed]
        observed = [group.observed for group in timed]
    return [
        {
            "score": score_range(groups.lowest[k], groups.highest[k]),
            "predicted": list(map(percent, predicted[k])),
            "observed": share(observed[k].value),
            "interval": _whole_percents(observed[k]),
            "bar": [f"{100 * part[k] / groups.rows.max():.2f}" for part in (groups.rows, groups.events)],
        }
        for k in range(len(groups.rows))
    ]


def _whole_percents(rate: Estimate) -> str:
    return "" if math.isnan(rate.value) else f"{rate.low:.0%} to {rate.high:.0%}"


def cutoff_rows(figures: Figures) -> list[tuple[str, list[tuple[str, str]], bool]]:
    """Each cut-off, its cells (the risk there, and rates with intervals), and whether it is the card's."""
    return [
        (
            format_number(score),
            [
                (percent(figures.risk(score)), ""),
                *(
                    (share(rate.value), _whole_percents(rate).replace(" to ", "\u2013").replace("%", ""))
                    for rate in rates
                ),
                (share(cutoff.flagged), ""),
            ],
            score == figures.card.cutoff and not figures.includes_offset,
        )
        for cutoff, (score, *rates) in zip(figures.listed_cutoffs(), figures.cutoff_intervals(), strict=True)
    ]


def at_risk(group: RiskGroup, times: Sequence[float]) -> list[float]:
    """The weight of a group's rows that were still followed, and free of the event, just before each time."""
    if group.curve is None:
        return [0.0] * len(times)
    return list(np.append(group.curve.at_risk, 0.0)[np.searchsorted(group.curve.times, times)])


def subgroup_metrics(figures: Figures) -> dict[str, str]:
    """The figures in the table by subgroup, by attribute and by title."""
    slope, intercept = LINE_METRICS
    ranking = {"auc": "AUC"} | time_metrics(figures.outcomes)
    return ranking | {"log_loss": "Log loss", slope: "Slope", intercept: "Intercept"}


def group_rows(figures: Evaluation) -> list[tuple[str, list[tuple[str, str]]]]:
    """For all rows and then each subgroup: rows, events, observed and predicted rates, and the figures."""
    return [
        (
            name,
            [
                *((f"{count:,}", "") for count in (each.rows, each.events)),
                *((share(rate), "") for rate in (each.observed, each.predicted)),
                *(_cell(*getattr(each, metric)) for metric in subgroup_metrics(figures)),
            ],
        )
        for name, each in [("All rows", figures), *figures.groups.items()]
    ]


def left_out(cards: Sequence[Scorecard], X: Any, skipped: Mapping[int, str]) -> str:
    """How many rows were skipped, and for which columns. Their cells stay off the page."""
    if not skipped:
        return ""
    causes: dict[str, set[int]] = {}
    for card in cards:
        try:
            faults = apply_rules(card.used_rules, raw_table(card, X)).faults
        except ValueError:  # the page's table need not have the columns of the card that it was compared with
            continue
        for fault in faults:
            name, blank = fault.source.name, fault.typed.blank
            for cause, rows in (
                ("is blank", fault.rows[blank]),
                ("is new or unreadable", fault.rows[~blank]),
            ):
                causes.setdefault(f"{name} {cause}", set()).update(skipped.keys() & rows.tolist())
    counts = "; ".join(f"{cause} in {len(rows):,}" for cause, rows in causes.items() if rows)
    who = "the card" if len(cards) == 1 else "one card or the other"
    total = f"The figures leave out {counted(len(skipped), 'row')} that {who} cannot score"
    return f"{total}{': ' if counts else ''}{counts}. Such rows may differ from the rest."


def intervals(variable: VariableText) -> list[tuple[float | None, bool, int]]:
    """For the calculator: each band's upper end, if any, whether that is included, and its points."""
    return [
        (None if band.high == math.inf else band.high, band.high_closed, band.points)
        for band in variable.bands
    ]
