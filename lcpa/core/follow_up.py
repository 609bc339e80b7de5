"""The follow-up behind a problem whose event is "by the horizon"."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from lcpa.base.arrays import as_weights
from lcpa.base.censoring import (
    Flags,
    Floats,
    as_endings,
    as_horizons,
    as_times,
    by_horizon,
    check_horizon,
    kaplan_meier,
)
from lcpa.base.labels import label_name
from lcpa.card.horizons import fit_shares


@dataclass(frozen=True, eq=False)
class FollowUp:
    """Each row's `times` of follow-up, whether that `ended` in the event, and its given `weights`.

    name, event: the column of the times, and the labels that mean the event.
    labels, label_weights: whether the event came by the last of `horizons`, and the weights under which those
        labels allow for censoring.
    """

    times: Floats
    ended: Flags
    weights: Floats | None
    horizons: tuple[float, ...]
    name: str | None
    event: tuple[Any, ...]
    labels: Flags
    label_weights: Floats

    def card_fields(self, blocks: Iterable[tuple[slice, Floats]]) -> dict[str, Any]:
        """What a card records of its horizons, given its log-odds on these rows block by block."""
        fields: dict[str, Any] = {"horizons": self.horizons, "follow_up_name": self.name}
        if len(self.horizons) > 1:
            log_odds = np.concatenate([part for _, part in blocks])
            distinct, slots = np.unique(log_odds, return_inverse=True)
            curve = kaplan_meier(self.times, self.ended, self.weights)
            rows = np.bincount(slots, self.weights).astype(np.float64)
            fields["hazard_shares"] = fit_shares(distinct, rows, curve, self.horizons)
        return fields


def read_follow_up(
    follow_up: Any, horizon: Any, y: Any, positive: Any, sample_weight: Any, n_rows: int
) -> FollowUp | None:
    """Check the keywords of `Problem` that have these names. None if there is no time to event."""
    if follow_up is None and horizon is None:
        return None
    if horizon is None:
        raise ValueError("follow_up needs a horizon: the time by which the card is to predict the event")
    if follow_up is None:
        raise ValueError("horizon needs follow_up: each row's time to the event, or to its last contact")
    horizons, times = as_horizons(horizon), as_times(follow_up, n_rows)
    ended, event = as_endings(y, positive, n_rows)
    weights = as_weights(sample_weight, n_rows)
    check_horizon(times, weights, horizons[-1])
    labels, label_weights = by_horizon(times, ended, weights, horizons[-1])
    if not label_weights.any(where=labels & (times <= horizons[0])):
        raise ValueError(
            f"no row had the event by the horizon, {horizons[0]:.12g}, so there is no risk to estimate. "
            "Give a later horizon, in the same unit as the follow-up"
        )
    if not label_weights.any(where=~labels):
        raise ValueError(
            f"no row is known to be free of the event at the horizon, {horizons[-1]:.12g}. "
            "Give an earlier horizon"
        )
    return FollowUp(times, ended, weights, horizons, label_name(follow_up), event, labels, label_weights)
