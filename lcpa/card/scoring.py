"""Apply a card to rows, in whichever form they come."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcpa.base.arrays import Matrix, column_means, default_names, is_sparse, score_blocks
from lcpa.base.columns import Columns, column_names, get_columns, is_frame, unmasked
from lcpa.base.numerals import format_number
from lcpa.card.calibration import sigmoid
from lcpa.card.conditions import Features, among, apply_rules, by_column
from lcpa.card.data import CardData
from lcpa.card.unseen import FILLS, advice, check_choice, fill

#: A number is far outside the training range if it is past an end by this part of the range's width.
#: So is one under a quarter of the least value, if that is not negative: 0.175 in place of 17.5%.
_FAR = 0.5


def probabilities(log_odds: NDArray[np.float64]) -> NDArray[np.float64]:
    """One row (against, for) for each of the log-odds."""
    return np.column_stack([sigmoid(-log_odds), sigmoid(log_odds)])


def scores(card: CardData, X: Any, unseen: str) -> NDArray[np.float64]:
    """See `Scorecard.scores`."""
    return _screened(card, *_apply(card, X, unseen), unseen)


def scores_and_notes(card: CardData, X: Any, unseen: str) -> tuple[NDArray[np.float64], dict[int, str]]:
    """See `Scorecard.score_rows`."""
    totals, found = _apply(card, X, unseen)
    notes = found.notes()
    if unseen in FILLS:
        notes = {row: f"{note}; such a cell got {FILLS[unseen]}" for row, note in notes.items()}
    return _screened(card, totals, found, unseen), notes


def features(card: CardData, X: Any, unseen: str) -> NDArray[np.float64]:
    """The values of the used features, one column each. The arguments are those of `scores`."""
    found = _features(card, X, unseen)
    return _screened(card, found.values.astype(np.float64, copy=False), found, unseen)


def with_means(card: CardData, X: Any, usable: np.ndarray, weights: np.ndarray | None) -> dict[int, float]:
    """The card's means, and for each column that lacks them, those of the usable rows that it can read."""
    means, support = dict(card.means), card.support
    for rules in by_column(card.used_rules).values():
        if any(support[k] not in means for k in rules):
            found = apply_rules(list(rules.values()), raw_table(card, X))
            read = ~found.unscorable[usable] * (1.0 if weights is None else weights)
            if read.any():
                own = column_means(found.values[usable], range(len(rules)), read).values()
                means.update(zip((support[k] for k in rules), own, strict=True))
    return means


def range_notes(card: CardData, X: Any) -> dict[int, str]:
    """By row, a note on each number far outside the training range."""
    spans = {
        rule.source: span
        for j, rule in zip(card.support, card.used_rules, strict=True)
        if (span := rule.source.span or (card.ranges.get(j) if rule.test == "value" else None))
    }
    columns = get_columns(raw_table(card, X), [source.name for source in spans])
    notes: dict[int, list[str]] = {}
    for source, (least, most, *_) in spans.items():
        values, margin = source.read(columns[source.name]).values, _FAR * (most - least)
        lowest = max(least - margin, least / 4) if least >= 0 else least - margin
        seen = f"far outside the training range of {format_number(least)} to {format_number(most)}"
        for row in np.flatnonzero(
            ((values < lowest) | (values > most + margin))
            & np.isfinite(values)
            & ~among(values, source.special)
        ).tolist():
            notes.setdefault(row, []).append(f"{source.name} is {values[row]:.7g}, {seen}")
    return {row: "; ".join(parts) for row, parts in sorted(notes.items())}


def raw_table(card: CardData, X: Any) -> Any:
    """Rows in any form that `scores` takes, as a table that has the card's columns by name."""
    if _is_matrix(card, X):
        X = _checked_matrix(X, len(card.coef))
        column = (lambda j: X[:, [j]].toarray()[:, 0]) if is_sparse(X) else (lambda j: X[:, j])
        return {card.feature_names[j]: column(j) for j in card.support} or X
    if is_sparse(X):
        raise ValueError("this card has rules, so it takes the raw table and not a sparse matrix")
    if _is_row(X):
        return X.to_dict()
    # A card fitted without names has only positions to go by, unless the table uses its x0, x1, ...
    names = card.feature_names
    unnamed = (
        card.rules is None and is_frame(X) and X.shape[1] == len(names) and names == default_names(len(names))
    )
    return by_position(X, names, card.columns) if unnamed and set(names).isdisjoint(column_names(X)) else X


def by_position(table: Any, names: tuple[str, ...], wanted: tuple[str, ...]) -> Any:
    """The `wanted` columns of a frame or an array whose columns are, in order, those called `names`."""
    columns = Columns(table, names)
    return {name: columns[name] for name in wanted} or table


def _screened(
    card: CardData, values: NDArray[np.float64], found: Features, unseen: str
) -> NDArray[np.float64]:
    check_choice(unseen, "error", "nan")
    if unseen == "error" and found.faults:
        found.check(f'{advice([card])}. With unseen="nan" such a row gets NaN.')
    elif unseen == "nan":
        values[found.unscorable] = np.nan
    return values


def _features(card: CardData, X: Any, unseen: str) -> Features:
    found = apply_rules(card.used_rules, raw_table(card, X))
    if found.faults and unseen in tuple(FILLS):
        fill(card, found, unseen)
    return found


def _apply(card: CardData, X: Any, unseen: str) -> tuple[NDArray[np.float64], Features]:
    """The scores, in which a faulty cell has any points that `unseen` gives it, and the faults."""
    if _is_matrix(card, X):
        X = _checked_matrix(X, len(card.coef))
        if X.dtype.kind in "biuf" and np.isfinite(totals := _totals(X, card.coef, card.base_points)).all():
            return totals, Features(np.empty((len(totals), 0)), ())
    found = _features(card, X, unseen)
    totals = _totals(found.values, card.coef[card.coef != 0], card.base_points)
    for row in np.flatnonzero(~np.isfinite(totals))[:1]:
        raise ValueError(f"the values in data row {row + 1} are so large that the score overflows")
    return totals, found


def _is_row(X: Any) -> bool:
    """Whether `X` is one row of a pandas frame."""
    return getattr(X, "ndim", None) == 1 and hasattr(X, "to_dict")


def _is_matrix(card: CardData, X: Any) -> bool:
    """Whether `X` is to have one column for each feature."""
    return card.rules is None and not (isinstance(X, Mapping) or hasattr(type(X), "columns") or _is_row(X))


def _checked_matrix(X: Any, n_features: int) -> Matrix:
    if is_sparse(X):
        X = X if X.format == "csc" else X.tocsr()
    else:
        try:
            X = np.asarray(unmasked(X))
        except ValueError:
            raise ValueError("the rows of X differ in length") from None
    if X.ndim != 2 or X.shape[1] != n_features:
        raise ValueError(
            f"X must have one row per case and {n_features:,} columns, one per feature of the card, but its "
            f"shape is {X.shape}. A frame or a mapping needs only the columns that the card uses"
        )
    return X


def _totals(X: Matrix, coef: NDArray[Any], base_points: int) -> NDArray[np.float64]:
    totals = np.empty(X.shape[0])
    with np.errstate(over="ignore", invalid="ignore"):
        for rows, block in score_blocks(X, coef):
            totals[rows] = block + base_points
    return totals
