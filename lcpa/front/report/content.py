"""The report's tables of figures and the calculator's data, as plain values that the template escapes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from lcpa.base.numerals import format_number
from lcpa.card.layout import VariableText, percent
from lcpa.card.wording import share
from lcpa.front.charts import MAX_SCORES
from lcpa.front.evaluation.figures import LINE_METRICS, Figures
from lcpa.front.evaluation.folds import CrossValidation
from lcpa.front.evaluation.references import REFERENCES
from lcpa.front.evaluation.resampling import Bootstrap
from lcpa.front.metrics import wilson
from lcpa.front.text import figure, weight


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
    """The figures called `names`. No model and the logistic regression stand beside the log loss."""
    references = REFERENCES if "log_loss" in names else {}
    rows = [FigureRow("Card", label.lower(), [_cell(*getattr(figures, name)) for name in names])]
    if references and not (cv or bootstrap):
        cells = [_cell({"auc": 0.5, "log_loss": figures.no_model_log_loss}[name]) for name in names]
        rows.append(FigureRow(REFERENCES["no_model"], label.lower(), cells, True))
    if cv:
        cells = [_cell(*(getattr(cv, name) if name in LINE_METRICS else cv.summary(name))) for name in names]
        rows.append(FigureRow("Card", "held out", cells))
        for model, title in references.items():
            rows.append(FigureRow(title, "held out", _cells(getattr(cv, model), names), True))
    if bootstrap:
        rows.append(FigureRow("Card", "bootstrap", _cells(bootstrap.corrected, names)))
        for model, title in references.items():
            rows.append(FigureRow(title, "bootstrap", _cells(getattr(bootstrap, model), names), True))
    return rows


def _cells(values: Any, names: Sequence[str]) -> list[tuple[str, str]]:
    return [_cell(getattr(values, name, math.nan)) for name in names]


def _cell(value: float, low: float = math.nan, high: float = math.nan) -> tuple[str, str]:
    return figure(value), "" if math.isnan(low) else f"{figure(low)} to {figure(high)}"


def is_noisy(figures: Figures) -> bool:
    """Whether calibration error is taken over more groups than the page shows."""
    return figures.counts.whole and len(figures.counts.scores) > MAX_SCORES


def score_rows(figures: Figures) -> list[dict[str, Any]]:
    """Rows and events for each score that occurs. A bar's parts are percentages of the longest bar."""
    groups = figures.counts.groups(MAX_SCORES)
    low, high = wilson(groups.observed, groups.rows)
    return [
        {
            "score": " to ".join(dict.fromkeys(map(_score, sorted([groups.lowest[k], groups.highest[k]])))),
            "rows": weight(groups.rows[k]),
            "events": weight(groups.events[k]),
            "predicted": percent(groups.predicted[k]),
            "observed": share(groups.observed[k]),
            "interval": f"{low[k]:.0%} to {high[k]:.0%}",
            "bar": [f"{100 * part[k] / groups.rows.max():.2f}" for part in (groups.rows, groups.events)],
        }
        for k in range(len(groups.rows))
    ]


def _score(score: float) -> str:
    # Rounded, so that the ends of a range of real-valued scores do not give away one case's value.
    return f"{score:z.0f}" if score % 1 == 0 or abs(score) >= 1000 else f"{score:.3g}"


def cutoff_rows(figures: Figures) -> list[tuple[str, list[str], bool]]:
    """Each cut-off, its rates, and whether it flags the same rows as the card's own."""
    own, sign = figures.card.cutoff, figures.counts.sign
    rows = list(figures.listed_cutoffs())
    if own is not None:
        rows = [row for row in rows if row.score != own] + list(figures.counts.cutoffs([own]))
    rows.sort(key=lambda row: sign * row.score)
    return [(format_number(score), list(map(share, rates)), score == own) for score, *rates in rows]


def intervals(variable: VariableText) -> list[tuple[float | None, bool, int]]:
    """For the calculator: each band's upper end, if any, whether that is included, and its points."""
    return [
        (None if band.high == math.inf else band.high, band.high_closed, band.points)
        for band in variable.bands
    ]
