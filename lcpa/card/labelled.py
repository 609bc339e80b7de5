"""Cards' scores on labelled rows: what evaluating, comparing and recalibrating all start from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lcpa.base import limits
from lcpa.base.arrays import as_vector, as_weights
from lcpa.base.censoring import as_endings, as_horizons, as_times, check_horizon
from lcpa.base.labels import as_events, label_key
from lcpa.card import scoring
from lcpa.card.data import CardData
from lcpa.card.outcomes import Outcomes
from lcpa.card.unseen import FILLS, advice, check_choice
from lcpa.card.wording import either

_BLOCK_ROWS = 1 << 20  # sorting takes some 50 bytes a row, so a long table is counted block by block
_LEAST_LOG_ODDS = -700.0  # for a risk of 0, which a card gives by a horizon before its first training event


class LabelledScores(NamedTuple):
    """The rows that have weight and that every card can score. `usable` marks them in the table.

    `skipped` says why each other row with weight could not be scored, by position. `filled` says the same
    of the rows that `unseen` gave a score. `event` holds the labels that meant the event.
    """

    scores: list[np.ndarray]  # of each card, without any offset
    outcomes: Outcomes
    usable: np.ndarray
    skipped: dict[int, str]
    event: tuple[Any, ...]
    filled: dict[int, str]


def labelled_scores(
    cards: Sequence[CardData],
    X: Any,
    y: Any,
    positive: Any,
    sample_weight: Any,
    unseen: str,
    follow_up: Any = None,
    horizon: Any = None,
    offset: Any = None,
) -> LabelledScores:
    """The arguments are those of `lcpa.evaluate`. The event is that of the first card that names one."""
    for card in cards:
        if not isinstance(card, CardData):
            raise ValueError(f"card must be a Scorecard, such as result.model, not a {type(card).__name__}")
    check_choice(unseen, "error", "skip")
    horizons = _horizons(cards, follow_up, horizon)
    scored = [scoring.scores_and_notes(card, X, unseen if unseen in FILLS else "nan") for card in cards]
    n_rows = len(scored[0][0])
    own_event = next((card.event for card in cards if card.event), ())
    labels, event = _events(own_event, y, positive, n_rows, as_endings if horizons else as_events)
    times = as_times(follow_up, n_rows) if horizons else None
    weights = as_weights(sample_weight, n_rows)
    # A card that gives no risks is judged by its scores, so it can do without its offset.
    takers = [card for card in cards if card.has_offset and (card.calibrated or offset is not None)]
    offset = (takers or cards)[0].checked_offset(offset, n_rows) if takers or offset is not None else None
    usable = np.ones(n_rows, dtype=bool) if weights is None else weights > 0
    noted = {row: note for _, notes in reversed(scored) for row, note in notes.items() if usable[row]}
    skipped, filled = ({}, noted) if unseen in FILLS else (noted, {})
    usable[list(skipped)] = False
    if skipped and (unseen == "error" or not usable.any()):
        raise ValueError(
            f"{len(skipped):,} of {n_rows:,} rows cannot be scored: in data row {min(skipped) + 1}, "
            f"{skipped[min(skipped)]}. {advice(cards)}"
            + '. With unseen="skip" such rows are left out'
            * bool(usable.any())
        )
    kept = slice(None) if usable.all() else usable  # a slice makes no copies
    outcomes = Outcomes(labels, weights, times=times, horizons=horizons, offset=offset)[kept]
    if outcomes.times is not None:
        check_horizon(outcomes.times, None, horizons[-1])
    return LabelledScores([each[kept] for each, _ in scored], outcomes, usable, skipped, event, filled)


def _horizons(cards: Sequence[CardData], follow_up: Any, horizon: Any) -> tuple[float, ...]:
    """Those given, or else the ones that all the cards with horizons share. None without follow-up."""
    timed = [card for card in cards if card.horizons]
    if follow_up is None:
        if timed:
            raise ValueError(
                f"the card gives the risk by {timed[0].horizon}, so it needs each row's time of follow-up: "
                "pass follow_up beside y"
            )
        if horizon is not None:
            raise ValueError("horizon needs follow_up, each row's time until the event or censoring")
        return ()
    if horizon is not None:
        return as_horizons(horizon)
    if not timed:
        raise ValueError("the card has no horizon of its own, so follow_up needs a horizon")
    return shared_horizons(timed)


def shared_horizons(timed: Sequence[CardData]) -> tuple[float, ...]:
    """The horizons that all these cards have, of which there must be one."""
    if shared := tuple(h for h in timed[0].horizons if all(h in card.horizons for card in timed)):
        return shared
    raise ValueError(
        f"the cards have no horizon in common: one gives risks by {either(timed[0].horizons)}, and the other "
        f"by {either(timed[-1].horizons)}. Recalibrate one of them for the other's horizon"
    )


def with_offset(card: CardData, scores: np.ndarray, outcomes: Outcomes) -> np.ndarray:
    """The scores plus any offset of the card's, in points. Each then has one risk, as every figure needs."""
    if not (card.has_offset and card.calibrated):
        return scores
    assert outcomes.offset is not None  # `labelled_scores` and `calibration_on` ask for it
    return np.asarray(scores + outcomes.offset / card.scale)


def log_odds_by(card: CardData, horizon: float | None) -> Callable[[np.ndarray], np.ndarray]:
    """From scores `with_offset` to log-odds by a horizon, which a card without horizons is taken to be for.

    They are NaN for a card that gives no risks.
    """
    if not card.calibrated:
        return lambda scores: np.full(len(scores), np.nan)
    log_odds = partial(card.log_odds, offset=0.0 if card.has_offset else None)
    if not card.horizons or horizon == card.horizon:
        return log_odds
    return lambda scores: np.maximum(log_odds(scores, horizon), _LEAST_LOG_ODDS)


def totals_by_score(
    scores: np.ndarray, events: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct scores in ascending order, and the weight of each one's rows and of its events."""
    if len(scores) <= _BLOCK_ROWS:
        return _merged(scores, weights, events if weights is None else events * weights)
    blocks = [slice(start, start + _BLOCK_ROWS) for start in range(0, len(scores), _BLOCK_ROWS)]
    parts = [totals_by_score(scores[b], events[b], None if weights is None else weights[b]) for b in blocks]
    return _merged(*map(np.concatenate, zip(*parts, strict=True)))


def _merged(
    scores: np.ndarray, rows: np.ndarray | None, events: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    distinct, slots = np.unique(scores, return_inverse=True)
    return distinct, np.bincount(slots, rows).astype(float), np.bincount(slots, events)


def _events(
    event: tuple[Any, ...],
    y: Any,
    positive: Any,
    n_rows: int,
    read: Callable[..., tuple[np.ndarray, tuple[Any, ...]]],
) -> tuple[np.ndarray, tuple[Any, ...]]:
    """The card's own event, however this table spells it. Under other labels, only True is evidently it."""
    if positive is not None or not event:
        return read(y, positive, n_rows)
    values = set(as_vector(y, "y", n_rows).tolist())
    if not set(map(label_key, event)).isdisjoint(map(label_key, values)):
        return read(y, event, n_rows, all_occur=False)
    if values <= {0, 1}:
        return read(y, None, n_rows)
    raise ValueError(
        f"y is never the card's event, {limits.listing(event)}; it has "
        f"{limits.listing(sorted(values, key=repr))}. Name the event with positive"
    )
