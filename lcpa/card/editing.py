"""New points, calibrations and names for a card. Each function returns the fields that change."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from lcpa.base import limits
from lcpa.card.calibration import fit_line, fit_shift, logit
from lcpa.card.data import CardData


def calibration_of(
    card: CardData,
    scores: np.ndarray,
    events: np.ndarray,
    weights: np.ndarray | None,
    intercept_only: bool = False,
    higher_is_safer: bool | None = None,
) -> dict[str, Any]:
    """The scale and the intercept with the least log loss on rows with these scores."""
    if intercept_only and not card.calibrated:
        raise ValueError(
            "this card has no scale to keep: fit the scale too, or give it a scale and an intercept"
        )
    distinct, slots = np.unique(scores, return_inverse=True)
    weights = np.ones(len(scores)) if weights is None else weights / weights.max()
    rows, hits = np.bincount(slots, weights), np.bincount(slots, weights * events)
    if events.all() or not events.any():
        raise ValueError("the rows that the card can score are all of one class, so they give no calibration")
    if intercept_only or len(distinct) == 1:
        scale = card.scale or 1.0
        shift = fit_shift(scale * distinct, rows, hits)
        assert shift is not None
        return {"scale": scale, "intercept": shift.value / scale}
    line = fit_line(distinct, rows, hits)
    if line is None:
        raise ValueError(
            "a cut-off on the score separates the events from the other rows, so no finite scale fits best. "
            "Use more rows, or keep a scale and fit the intercept only"
        )
    scale, safer = line[0].value, card.higher_is_safer if higher_is_safer is None else higher_is_safer
    if abs(scale) * np.ptp(distinct) < 1e-12:
        raise ValueError("in these rows the risk does not change with the score, so they give no scale")
    if (scale < 0) != safer:
        raise ValueError(
            f"in these rows the risk {'rises' if safer else 'falls'} as the score rises. Check which label "
            f"is the event; if the card is meant so, recalibrate it with higher_is_safer={not safer}"
        )
    return {"scale": scale, "intercept": line[1] / scale}


def prevalence_shift(card: CardData, new: float, old: float) -> dict[str, Any]:
    """By Bayes' rule, if each class keeps its distribution of scores, every log-odds moves by one amount."""
    card.check_calibrated()
    for rate in (new, old):
        if not 0 < limits.real(rate, "a prevalence") < 1:
            raise ValueError(f"a prevalence is a share between 0 and 1, such as 0.05 for 5%, not {rate:g}")
    return {"intercept": card.intercept + (logit(new) - logit(old)) / card.scale}


def naming(
    card: CardData, names: Mapping[str, str], units: Mapping[str, str], outcome: str | None
) -> dict[str, Any]:
    """The names and units, added to the card's own. A column that the card does not use may have them too."""
    known = [rule.source.name for rule in card.rules or () if rule] or list(card.feature_names)
    known += [card.label_name] if card.label_name else []
    for column in sorted({*names, *units} - {*known}, key=str):
        # A saved card keeps no record of its unused columns, but their features' names begin with theirs.
        if not any(feature.startswith(f"{column} ") for feature in card.feature_names):
            raise ValueError(f"the card has no column {column!r}; {limits.suggestion(str(column), known)}")
    return {
        "display_names": card.display_names | dict(names),
        "units": card.units | dict(units),
        "outcome": card.outcome if outcome is None else outcome,
    }
