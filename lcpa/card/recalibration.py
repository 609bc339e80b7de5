"""A card's points, with risks fitted to some labelled rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from lcpa.base.censoring import kaplan_meier
from lcpa.card.data import CardData
from lcpa.card.editing import calibration_of
from lcpa.card.horizons import fit_shares
from lcpa.card.labelled import totals_by_score
from lcpa.card.outcomes import Outcomes


def calibration_on(
    card: CardData,
    scores: np.ndarray,
    outcomes: Outcomes,
    intercept_only: bool = False,
    higher_is_safer: bool | None = None,
) -> dict[str, Any]:
    """The card's new fields: the scale and the intercept, and with follow-up the risks by each horizon.

    `scores` are the card's own, without any offset.
    """
    weights = outcomes.weights
    offset = card.checked_offset(outcomes.offset, len(scores)) if card.has_offset else None
    known: Any = slice(None) if weights is None else weights > 0
    fields = calibration_of(
        card,
        scores[known],
        outcomes.events[known],
        None if weights is None else weights[known],
        None if offset is None else offset[known],
        intercept_only,
        higher_is_safer,
    )
    fields["scores_only"] = False
    if outcomes.times is None:
        return fields
    scores = scores if offset is None else scores + offset / fields["scale"]
    distinct, rows, _ = totals_by_score(scores, outcomes.events, outcomes.given_weights)
    curve = kaplan_meier(outcomes.times, outcomes.labels, outcomes.given_weights)
    shares = fit_shares(fields["scale"] * (distinct + fields["intercept"]), rows, curve, outcomes.horizons)
    return fields | {"horizons": outcomes.horizons, "hazard_shares": shares}
