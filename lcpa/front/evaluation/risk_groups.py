"""Named runs of scores, such as low, medium and high, and what happened in each."""

from __future__ import annotations

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from lcpa.base import limits
from lcpa.base.censoring import Curve
from lcpa.base.numerals import format_number
from lcpa.card.calibration import sigmoid
from lcpa.card.labelled import log_odds_by
from lcpa.card.outcomes import Outcomes
from lcpa.card.rendering import aligned
from lcpa.card.scorecard import Scorecard
from lcpa.card.wording import share
from lcpa.core.result import finite_or_none
from lcpa.front.evaluation.rates import curve_of, members, risks_by
from lcpa.front.evaluation.reporting import estimate_dict
from lcpa.front.metrics import UNDEFINED, Estimate, ScoreCounts
from lcpa.front.text import score_range, share_with_interval

MAX_RISK_GROUPS = 10
_USUAL_NAMES = {1: ("all",), 2: ("lower", "higher"), 3: ("lower", "middle", "higher")}
_CURVE_POINTS = 200  # in `to_dict`, so that its size does not grow with the table's


class Grouping(NamedTuple):
    """Each group's name and its least risk or least score, in rising order of those."""

    names: tuple[str, ...]
    starts: tuple[float, ...]
    by_risk: bool


class GroupRisk(NamedTuple):
    """A group's mean predicted risk, and its observed one."""

    predicted: float
    observed: Estimate


class RiskGroup(NamedTuple):
    """One group. `lowest` and `highest` are the scores that occur in it, and NaN if it has no rows.

    With follow-up, `observed` is Kaplan and Meier's risk by the last horizon, `by_horizon` has both risks by
    each, and `curve` is the group's curve up to the last.
    """

    lowest: float
    highest: float
    rows: int
    events: int
    predicted: float
    observed: Estimate
    by_horizon: dict[float, GroupRisk]
    curve: Curve | None

    def risks(self) -> list[GroupRisk]:
        """By each horizon, or without follow-up the one."""
        return list(self.by_horizon.values()) or [GroupRisk(self.predicted, self.observed)]

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        data = {name: finite_or_none(getattr(self, name)) for name in ("lowest", "highest")}
        data |= {"rows": self.rows, "events": self.events, **_risk_dict(self.risks()[-1])}
        if not self.by_horizon:
            return data
        by_horizon = [{"horizon": horizon} | _risk_dict(risk) for horizon, risk in self.by_horizon.items()]
        curve = None
        if self.curve is not None:
            times = curve_times(self.curve, _CURVE_POINTS)
            curve = {"times": times.tolist(), "risk": self.curve.risk_by(times).tolist()}
        return data | {"by_horizon": by_horizon, "curve": curve}


def _risk_dict(risk: GroupRisk) -> dict[str, Any]:
    return {"predicted": finite_or_none(risk.predicted)} | estimate_dict("observed", risk.observed)


def curve_times(curve: Curve, most: int) -> np.ndarray:
    """The times of a curve's steps and its end; or if they are over `most`, that many evenly spaced ones."""
    times = np.union1d(curve.times[curve.events > 0], curve.times[-1:])
    return times if len(times) <= most else np.linspace(0, times[-1], most)


def as_grouping(risk_groups: Any, score_groups: Any) -> Grouping | None:
    """The checked keywords of `evaluate`, or None if neither is given."""
    if risk_groups is not None and score_groups is not None:
        raise ValueError("give the groups by risk or by score, but not both")
    by_risk = risk_groups is not None
    keyword, given = ("risk_groups", risk_groups) if by_risk else ("score_groups", score_groups)
    if given is None:
        return None
    if not isinstance(given, Mapping) or not 2 <= len(given) <= MAX_RISK_GROUPS:
        example = "{'low': 0, 'medium': 0.1, 'high': 0.3}" if by_risk else "{'low': None, 'high': 4}"
        raise ValueError(
            f"{keyword} must give 2 to {MAX_RISK_GROUPS} groups' names and where each starts, as in {example}"
        )
    starts = {}
    for name, start in given.items():
        least = -math.inf if start is None else limits.real(start, f"the start of group {name!r}")
        if by_risk and start is not None and not 0 <= least < 1:
            raise ValueError(
                f"group {name!r} must start at a risk, such as 0.1 for 10%, and not at {least:g}"
            )
        starts[str(name)] = max(least, 0.0) if by_risk else least
    names = sorted(starts, key=starts.__getitem__)
    for first, second in pairwise(names):
        if starts[first] == starts[second]:
            raise ValueError(f"groups {first!r} and {second!r} start at the same place")
    if by_risk and starts[names[0]] > 0:
        raise ValueError(f"no group has the risks under {starts[names[0]]:g}; name one that starts at 0")
    return Grouping(tuple(names), tuple(starts[name] for name in names), by_risk)


def place(
    card: Scorecard, scores: np.ndarray, outcomes: Outcomes, grouping: Grouping | None
) -> tuple[tuple[str, ...], np.ndarray]:
    """The groups' names by rising risk, and each row's position among them. By default they are thirds."""
    grouping = grouping or _thirds(scores, outcomes, card.higher_is_safer)
    values = scores
    if grouping.by_risk:
        card.check_calibrated()
        values = sigmoid(log_odds_by(card, outcomes.horizon)(scores))
    positions = np.searchsorted(grouping.starts, values, side="right") - 1
    if positions.min() < 0:
        raise ValueError(
            f"no group has the score {format_number(float(values.min()))}, since the first starts at "
            f"{format_number(grouping.starts[0])}; start it lower, or give it no start"
        )
    if card.higher_is_safer and not grouping.by_risk:
        return grouping.names[::-1], len(grouping.names) - 1 - positions
    return grouping.names, positions


def _thirds(scores: np.ndarray, outcomes: Outcomes, higher_is_safer: bool) -> Grouping:
    """Up to three groups, as near in size as the scores allow."""
    counts = ScoreCounts.of(scores, outcomes.events, outcomes.given_weights)
    before = np.cumsum(counts.rows)[:-1] / counts.rows.sum()
    cuts = sorted({int(np.abs(before - k / 3).argmin()) + 1 for k in (1, 2)}) if len(before) else []
    names = _USUAL_NAMES[len(cuts) + 1][:: -1 if higher_is_safer else 1]
    return Grouping(names, (-math.inf, *counts.scores[cuts].tolist()), False)


def group_figures(
    card: Scorecard, scores: np.ndarray, outcomes: Outcomes, positions: np.ndarray, count: int
) -> list[RiskGroup]:
    """Of each of `count` runs of scores, given each row's."""
    return [_figures(card, scores[own], outcomes[own]) for own in members(positions, count)]


def _figures(card: Scorecard, scores: np.ndarray, outcomes: Outcomes) -> RiskGroup:
    horizons = outcomes.horizons
    if not len(scores):
        nothing = GroupRisk(math.nan, UNDEFINED)
        return RiskGroup(math.nan, math.nan, 0, 0, *nothing, dict.fromkeys(horizons, nothing), None)
    predicted = [outcomes.mean(sigmoid(log_odds_by(card, each)(scores))) for each in horizons or [None]]
    curve = None
    if horizons:
        curve = curve_of(outcomes)
        observed = risks_by(outcomes, curve, horizons)
    else:
        whole = ScoreCounts.on(np.zeros(len(scores)), outcomes).groups()
        observed = [Estimate(*(float(part[0]) for part in (whole.observed, *whole.interval)))]
    risks = list(map(GroupRisk, predicted, observed))
    totals = outcomes.total(), outcomes.total(outcomes.events)
    by_horizon = dict(zip(horizons, risks, strict=False))
    return RiskGroup(float(scores.min()), float(scores.max()), *totals, *risks[-1], by_horizon, curve)


def risk_groups_text(groups: Mapping[str, RiskGroup], with_offset: bool) -> str:
    """A line for each group, or for each of its horizons."""
    horizons = [format_number(horizon) for horizon in next(iter(groups.values())).by_horizon]
    lines = [
        (
            "",
            "scores" + " with offset" * with_offset,
            "rows",
            "events",
            *["by"] * bool(horizons),
            "predicted",
            "observed",
        )
    ]
    for name, group in groups.items():
        first = (name, score_range(group.lowest, group.highest), f"{group.rows:,}", f"{group.events:,}")
        for k, (predicted, observed) in enumerate(group.risks()):
            start = ("",) * len(first) if k else first
            lines.append((*start, *horizons[k : k + 1], share(predicted), share_with_interval(observed)))
    title = "Risk groups, with " + "Kaplan-Meier risks and " * bool(horizons) + "95% intervals"
    return f"{title}\n{aligned(lines, words=0)}"
