"""Apply a card to rows, in whichever form they come."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcpa.base.arrays import Matrix, default_names, is_frame, is_sparse, score_blocks
from lcpa.base.columns import column_names
from lcpa.card.calibration import sigmoid
from lcpa.card.conditions import Features, apply_rules
from lcpa.card.data import CardData

_ADVICE = 'With unseen="nan" such a row gets NaN, and with unseen="zero" such a cell gets no points.'


def probabilities(log_odds: NDArray[np.float64]) -> NDArray[np.float64]:
    """One row (against, for) for each of the log-odds."""
    return np.column_stack([sigmoid(-log_odds), sigmoid(log_odds)])


def scores(card: CardData, X: Any, unseen: str) -> NDArray[np.float64]:
    """See `Scorecard.scores`."""
    if unseen not in ("error", "nan", "zero"):
        raise ValueError(f"unseen must be 'error', 'nan' or 'zero', not {unseen!r}")
    totals, features = _apply(card, X)
    if unseen == "error":
        features.check(_ADVICE)
    elif unseen == "nan":
        totals[features.unscorable] = np.nan
    return totals


def scores_and_notes(card: CardData, X: Any) -> tuple[NDArray[np.float64], dict[int, str]]:
    """See `Scorecard.score_rows`."""
    totals, features = _apply(card, X)
    totals[features.unscorable] = np.nan
    return totals, features.notes()


def _apply(card: CardData, X: Any) -> tuple[NDArray[np.float64], Features]:
    """The scores, in which a faulty cell has no points, and the faults."""
    if is_frame(X) or isinstance(X, Mapping):
        X = _named(card, X)
    elif getattr(X, "ndim", None) == 1 and hasattr(X, "to_dict"):
        X = X.to_dict()  # one row of a pandas frame
    elif card.rules is None:
        X = _checked_matrix(X, len(card.coef))
        if X.dtype.kind in "biuf" and np.isfinite(totals := _totals(X, card.coef)).all():
            return totals, Features(np.empty((len(totals), 0)), ())
        column = (lambda j: X[:, [j]].toarray()[:, 0]) if is_sparse(X) else (lambda j: X[:, j])
        X = {card.feature_names[j]: column(j) for j in card.support} or X
    elif is_sparse(X):
        raise ValueError("this card has rules, so it takes the raw table and not a sparse matrix")
    features = apply_rules(card.used_rules, X)
    totals = _totals(features.values, card.coef[card.coef != 0])
    for row in np.flatnonzero(~np.isfinite(totals))[:1]:
        raise ValueError(f"the values in data row {row + 1} are so large that the score overflows")
    return totals, features


def _named(card: CardData, table: Any) -> Any:
    """A card fitted without names has only positions to go by, unless the table uses its x0, x1, ..."""
    count = len(card.coef)
    if card.rules is not None or not is_frame(table) or table.shape[1] != count:
        return table
    if card.feature_names != default_names(count) or set(column_names(table)) & set(card.feature_names):
        return table
    return by_position(table, card.feature_names, card.columns)


def by_position(table: Any, names: tuple[str, ...], wanted: tuple[str, ...]) -> Any:
    """The `wanted` columns of a frame or an array whose columns are, in order, those called `names`."""
    cells = getattr(table, "iloc", table)
    return {name: cells[:, names.index(name)] for name in wanted} or table


def _checked_matrix(X: Any, n_features: int) -> Matrix:
    if is_sparse(X):
        X = X if X.format == "csc" else X.tocsr()
    elif isinstance(X, np.ma.MaskedArray):
        X = np.where(X.mask, np.nan if X.dtype.kind in "biuf" else None, X.data)  # type: ignore[arg-type]
    else:
        try:
            X = np.asarray(X)
        except ValueError:
            raise ValueError("the rows of X differ in length") from None
    if X.ndim != 2 or X.shape[1] != n_features:
        raise ValueError(
            f"X must have one row per case and {n_features:,} columns, one per feature of the card, but its "
            f"shape is {X.shape}. A frame or a mapping needs only the columns that the card uses"
        )
    return X


def _totals(X: Matrix, coef: NDArray[np.int64]) -> NDArray[np.float64]:
    totals = np.empty(X.shape[0])
    with np.errstate(over="ignore", invalid="ignore"):
        for rows, block in score_blocks(X, coef):
            totals[rows] = block
    return totals
