"""The report's plots as matplotlib functions. Each draws on `ax` or a new figure, and returns the axes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from lcpa.core.result import Result
from lcpa.front import charts
from lcpa.front.evaluation.figures import Figures
from lcpa.front.evaluation.folds import CrossValidation

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["bounds", "calibration", "roc"]


def calibration(
    evaluation: Figures, cv: CrossValidation | None = None, *, label: str = "All rows", ax: Axes | None = None
) -> Axes:
    """Observed against predicted risk, from `lcpa.evaluate` and optionally `lcpa.cross_validate`."""
    return _draw(charts.calibration(evaluation, cv, label), ax)


def roc(
    evaluation: Figures, cv: CrossValidation | None = None, *, label: str = "All rows", ax: Axes | None = None
) -> Axes:
    """The ROC curve, from `lcpa.evaluate`, and optionally each fold's from `lcpa.cross_validate`."""
    return _draw(charts.roc(evaluation, cv, label), ax)


def bounds(result: Result, *, ax: Axes | None = None) -> Axes:
    """The best objective and the lower bound during a solve."""
    return _draw(charts.bounds(result), ax)


def _draw(chart: charts.Chart, ax: Axes | None) -> Axes:
    from matplotlib import pyplot, ticker

    if ax is None:
        ax = pyplot.subplots(figsize=(4.8 if chart.shares else 6.4, 4.6), layout="constrained")[1]
    for series in chart.series:
        style = {"line": "-", "dashed": "--", "dots": "o"}[series.style]
        width = 1.8 if series.style == "line" else 0.9
        ax.plot(series.x, series.y, style, color=series.colour, linewidth=width, label=series.label or None)
        if series.interval is not None:
            ax.vlines(series.x, *series.interval, color=series.colour, alpha=0.4)
    ax.set(title=chart.title, xlabel=chart.x_label, ylabel=chart.y_label)
    if chart.shares:
        ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_formatter(ticker.PercentFormatter(1))
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(loc="lower right", frameon=False)
    return ax
