"""The report's sentences and table rows, as plain text that the template escapes."""

from __future__ import annotations

from typing import Any, NamedTuple

from lcpa.card.layout import percent
from lcpa.card.scorecard import Scorecard
from lcpa.card.wording import counted
from lcpa.core.result import Result, Status
from lcpa.front.charts import MAX_SCORES
from lcpa.front.evaluation.figures import METRICS, Figures
from lcpa.front.evaluation.folds import CrossValidation
from lcpa.front.metrics import Estimate, wilson

_EXPLAINED = {
    "auc": "The chance that an event scores above a non-event. 0.5 is a coin toss and 1 is perfect.",
    "log_loss": "What the search minimised: how surprised the card is by the outcomes. Lower is better.",
    "calibration_error": "The mean distance between predicted risk and observed event rate. Lower is better.",
}
_STOPPED = {
    Status.GAP_LIMIT: "The search stopped at the gap that was asked for.",
    Status.TIME_LIMIT: "The search ran out of time.",
    Status.INTERRUPTED: "The search was interrupted.",
    Status.HEURISTIC: "Only the heuristics ran: no proof was asked for.",
    Status.NUMERICAL_LIMIT: "Rounding error kept the search from finishing its proof.",
}


def badge(result: Result) -> str:
    """The status in a few words."""
    return (
        "Proved optimal" if result.status == Status.OPTIMAL else f"Not proved optimal: gap {result.gap:.2%}"
    )


def verdict(result: Result, card: Scorecard) -> list[str]:
    """The status and the gap in plain words, then what they do not cover."""
    among = f"from these {counted(len(card.coef), 'candidate feature')} and within these settings"
    if result.status == Status.OPTIMAL:
        claim = f"No card {among} has a better training objective. The gap is zero."
    else:
        claim = (
            f"{_STOPPED[result.status]} A better card may exist, but none {among} has an objective more than "
            f"{result.gap:.2%} below this one's. That is the gap."
        )
    scope = (
        "This covers the objective alone: log loss on the training rows, plus a penalty for each feature "
        "used. It says nothing of other features or thresholds, of new cases, or of causes."
    )
    return [claim, scope]


class Metric(NamedTuple):
    title: str
    meaning: str
    given: Estimate
    held_out: tuple[float, float, float] | None


def metrics(figures: Figures, cv: CrossValidation | None) -> list[Metric]:
    """One row for each figure."""
    return [
        Metric(
            title[0].upper() + title[1:],
            _EXPLAINED[name],
            getattr(figures, name),
            cv.summary(name) if cv else None,
        )
        for name, title in METRICS.items()
    ]


def is_noisy(figures: Figures) -> bool:
    """Whether calibration error is taken over more groups than the page shows."""
    return figures.counts.whole and len(figures.counts.scores) > MAX_SCORES


def score_rows(figures: Figures) -> list[dict[str, Any]]:
    """Rows and events for each score that occurs. A bar's parts are percentages of the longest bar."""
    groups = figures.counts.groups(MAX_SCORES)
    low, high = wilson(groups.observed, groups.rows)
    return [
        {
            "score": " to ".join(dict.fromkeys(map(_score, (groups.lowest[k], groups.highest[k])))),
            "rows": _count(groups.rows[k]),
            "events": _count(groups.events[k]),
            "predicted": percent(groups.predicted[k]),
            "observed": f"{groups.observed[k]:.1%}",
            "interval": f"{low[k]:.0%} to {high[k]:.0%}",
            "bar": [f"{100 * part[k] / groups.rows.max():.2f}" for part in (groups.rows, groups.events)],
        }
        for k in range(len(groups.rows))
    ]


def _score(score: float) -> str:
    # Rounded, so that the ends of a range of real-valued scores do not give away one case's value.
    return f"{score + 0:.0f}" if score % 1 == 0 or abs(score) >= 1000 else f"{score:.3g}"


def _count(weight: float) -> str:
    return f"{weight:,.1f}".removesuffix(".0")


def settings(card: Scorecard) -> list[tuple[str, str]]:
    """The settings within which the certificate holds."""
    given = card.settings
    if not given:
        return []
    rows = [
        ("Features used", f"{given['min_size']} to {given['max_size']}"),
        ("Points per feature", "{} to {}".format(*given["coef_bounds"])),
        (
            "Log-odds per point",
            f"{card.scale:.4g}, fitted" if given["scale"] == "free" else f"{card.scale:g}",
        ),
        ("Penalty per feature", f"{given['l0_penalty']:g}"),
    ]
    if given["scale"] != "free" and given["intercept_bounds"]:
        rows.insert(2, ("Intercept", "{} to {}".format(*given["intercept_bounds"])))
    return rows
