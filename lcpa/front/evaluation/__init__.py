"""How well a card predicts: on a labelled table, and by cross-validation."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from inspect import signature
from typing import Any

import numpy as np

from lcpa.base import limits
from lcpa.base.arrays import as_vector, as_weights, is_frame, is_sparse
from lcpa.base.columns import as_cells, as_column, count_rows, label_key, parse_number
from lcpa.base.labels import as_events
from lcpa.card.calibration import sigmoid
from lcpa.card.scorecard import Scorecard
from lcpa.core.problem import Problem
from lcpa.core.result import Result, Status, finite_or_none
from lcpa.core.settings import Settings
from lcpa.front.metrics import Estimate, Tally
from lcpa.front.prepare import Prepared, prepare, take_rows
from lcpa.front.text import aligned, counted, points_line

#: The figures, by attribute and by title.
METRICS = {"auc": "AUC", "log_loss": "log loss", "calibration_error": "calibration error"}
MAX_GROUPS = 200

_SETTINGS = signature(Settings).parameters.keys()
_RAW_KEYWORDS = ("binarize", "columns", "feature_bounds")  # those that `prepare` adds to `Problem`'s
_KEYWORDS = {*_SETTINGS, *signature(Problem).parameters, *_RAW_KEYWORDS}


@dataclass(frozen=True, eq=False, repr=False)
class Figures:
    """One card on one set of rows. `observed` and `predicted` are the event rate and the mean risk."""

    card: Scorecard
    rows: int
    events: int
    observed: float
    predicted: float
    auc: Estimate
    log_loss: Estimate
    calibration_error: Estimate
    tally: Tally

    @staticmethod
    def of(card: Scorecard, scores: np.ndarray, events: np.ndarray, weights: np.ndarray | None) -> Figures:
        tally = Tally.of(scores, card.log_odds(scores), events, weights)
        observed, predicted = np.array([tally.events.sum(), tally.rows @ tally.risks]) / tally.rows.sum()
        estimates = tally.auc(), tally.log_loss(), tally.calibration_error()
        return Figures(
            card, len(events), int(events.sum()), float(observed), float(predicted), *estimates, tally
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON. A figure that the rows do not define is None."""
        data = {name: getattr(self, name) for name in ("rows", "events", "observed", "predicted")}
        for name in METRICS:
            value, *interval = map(finite_or_none, getattr(self, name))
            data |= {name: value, f"{name}_interval": interval}
        return data

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={getattr(self, name).value:.4f}" for name in METRICS)
        return f"{type(self).__name__}(rows={self.rows}, {shown})"


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Figures):
    """A card's figures on a table, then on each subgroup, then those of each card in its pool.

    `skipped` says why each row that was left out could not be scored, by position.
    """

    groups: dict[str, Figures] = field(default_factory=dict)
    pool: tuple[Figures, ...] = ()
    skipped: dict[int, str] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        data = super().to_dict() | {"skipped": len(self.skipped)}
        if self.groups:
            data["groups"] = {name: figures.to_dict() for name, figures in self.groups.items()}
        if self.pool:
            data["pool"] = [{"points": figures.card.points} | figures.to_dict() for figures in self.pool]
        return data

    def __str__(self) -> str:
        titles = ("", "rows", "observed", "predicted", *METRICS.values())
        lines = [
            (name, f"{each.rows:,}", f"{each.observed:.1%}", f"{each.predicted:.1%}", *_intervals(each))
            for name, each in [("All rows", self), *self.groups.items()]
        ]
        parts = ["Figures, with 95% confidence intervals\n" + aligned([titles, *lines], words=0)]
        if self.pool:
            ranks = [
                (str(k), *_intervals(each), points_line(each.card)) for k, each in enumerate(self.pool, 1)
            ]
            parts.append("Pool\n" + aligned([("rank", *METRICS.values(), "points"), *ranks]))
        return "\n\n".join(parts)


def evaluate(
    card: Scorecard,
    X: Any,
    y: Any,
    *,
    positive: Any = None,
    sample_weight: Any = None,
    by: Any = None,
    pool: bool = False,
    unseen: str = "error",
) -> Evaluation:
    """AUC, log loss and calibration error of a card on labelled rows, with 95% confidence intervals.

    Parameters
    ----------
    positive : the event's label or labels; by default the card's own
    by : one value per row; each distinct one is a subgroup with its own figures
    pool : also evaluate each of the card's alternatives, on the same rows
    unseen : for a row that cannot be scored: "error", "skip", or "zero" to give the cell no points
    """
    if not isinstance(card, Scorecard):
        raise ValueError(f"card must be a Scorecard, such as result.model, not a {type(card).__name__}")
    if unseen not in ("error", "skip", "zero"):
        raise ValueError(f"unseen must be 'error', 'skip' or 'zero', not {unseen!r}")
    cards = [card, *card.alternatives] if pool else [card]
    scored = [(each.scores(X, "zero"), {}) if unseen == "zero" else each.score_rows(X) for each in cards]
    n_rows = len(scored[0][0])
    events, weights = _events(card, y, positive, n_rows), as_weights(sample_weight, n_rows)
    usable = np.ones(n_rows, dtype=bool) if weights is None else weights > 0
    skipped = {row: note for _, notes in reversed(scored) for row, note in notes.items() if usable[row]}
    usable[list(skipped)] = False
    if skipped and (unseen == "error" or not usable.any()):
        raise ValueError(
            f"{len(skipped):,} of {n_rows:,} rows cannot be scored: in data row {min(skipped) + 1}, "
            f"{skipped[min(skipped)]}" + '. With unseen="skip" such rows are left out' * bool(usable.any())
        )

    def figures(k: int, rows: np.ndarray) -> Figures:
        return Figures.of(
            cards[k], scored[k][0][rows], events[rows], None if weights is None else weights[rows]
        )

    overall = [figures(k, usable) for k in range(len(cards))]
    groups = {} if by is None else {name: figures(0, rows) for name, rows in _subgroups(by, usable).items()}
    return Evaluation(**vars(overall[0]), groups=groups, pool=tuple(overall) if pool else (), skipped=skipped)


def _events(card: Scorecard, y: Any, positive: Any, n_rows: int) -> np.ndarray:
    """The card's own event, however this table spells it. Under other labels, only True is evidently it."""
    if positive is None and card.event:
        labels, keys = as_vector(y, "y", n_rows), set(map(label_key, card.event))
        values = set(labels.tolist())
        positive = [value for value in values if label_key(value) in keys] or None
        if positive is None and not values <= {0, 1}:
            raise ValueError(
                f"y is never the card's event, {limits.listing(card.event)}; it has "
                f"{limits.listing(sorted(values, key=repr))}. Name the event with positive"
            )
    return as_events(y, positive, n_rows)[0]


def _subgroups(by: Any, usable: np.ndarray) -> dict[str, np.ndarray]:
    cells = as_cells(as_column(by))
    if len(cells) != len(usable):
        raise ValueError(f"by has length {len(cells):,}, but X has {len(usable):,} rows")
    names = sorted(set(cells.texts), key=lambda text: (np.nan_to_num(parse_number(text), nan=math.inf), text))
    if len(names) > MAX_GROUPS:
        raise ValueError(
            f"that makes {len(names):,} subgroups; the limit is {MAX_GROUPS}, so band the values"
        )
    slots = np.array([names.index(text) for text in cells.texts], dtype=np.uint8)[cells.codes]
    rows = {name or "(blank)": np.flatnonzero((slots == k) & usable) for k, name in enumerate(names)}
    return {name: found for name, found in rows.items() if len(found)}


def with_interval(estimate: Estimate) -> str:
    """0.812 (0.790-0.833)."""
    return "-" if math.isnan(estimate.value) else "{:.3f} ({:.3f}-{:.3f})".format(*estimate)


def _intervals(figures: Figures) -> list[str]:
    return [with_interval(getattr(figures, name)) for name in METRICS]


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation:
    """Each fold's solve, and its card's figures on the rows that it never saw.

    `risks` holds each row's held-out risk, and `tally` pools them. `unseen` counts the held-out rows with a
    category or blank that their fold's training rows lacked; such a cell got no points.
    """

    results: tuple[Result, ...]
    folds: tuple[Figures, ...]
    risks: np.ndarray
    tally: Tally
    unseen: int
    seed: int

    def summary(self, metric: str) -> tuple[float, float, float]:
        """The mean over the folds of "auc", "log_loss" or "calibration_error", its least and its greatest."""
        values = [getattr(fold, metric).value for fold in self.folds]
        return float(np.mean(values)), min(values), max(values)

    @property
    def auc(self) -> float:
        return self.summary("auc")[0]

    @property
    def log_loss(self) -> float:
        return self.summary("log_loss")[0]

    @property
    def calibration_error(self) -> float:
        return self.summary("calibration_error")[0]

    @property
    def notices(self) -> list[str]:
        """What qualifies the figures."""
        unproved = sum(result.status != Status.OPTIMAL for result in self.results)
        notices = [f"{unproved} of the {len(self.folds)} folds' cards were not proved optimal."] * bool(
            unproved
        )
        if self.unseen:
            notices.append(
                f"{counted(self.unseen, 'held-out row')} had a category or blank that the fold's training "
                "rows lacked; that cell got no points."
            )
        return notices

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON: the means, then each fold."""
        folds = [
            {"status": result.status.value, "points": fold.card.points} | fold.to_dict()
            for result, fold in zip(self.results, self.folds, strict=True)
        ]
        means = {name: self.summary(name)[0] for name in METRICS}
        return means | {"seed": self.seed, "unseen": self.unseen, "folds": folds}

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={self.summary(name)[0]:.4f}" for name in METRICS)
        return f"CrossValidation(folds={len(self.folds)}, {shown})"

    def __str__(self) -> str:
        shown = (f"{title} {with_interval(Estimate(*self.summary(name)))}" for name, title in METRICS.items())
        heading = f"Held out, mean (range) of {len(self.folds)} folds:"
        return "\n".join([heading, "  " + ", ".join(shown), *(f"Note: {notice}" for notice in self.notices)])


def cross_validate(
    X: Any, y: Any, *, folds: int = 5, positive: Any = None, sample_weight: Any = None, **keywords: Any
) -> CrossValidation:
    """Solve on all folds but one and score that one, for each of `folds` shuffled, stratified folds.

    `keywords` are those of `Problem` and `solve`, and `binarize`. Thresholds and categories are learned
    inside each fold, `seed` also fixes the folds, and the time limit applies to each.
    """
    for name in keywords.keys() - _KEYWORDS:
        raise ValueError(f"cross_validate has no keyword {name!r}; {limits.suggestion(name, _KEYWORDS)}")
    settings = {name: keywords.pop(name) for name in keywords.keys() & _SETTINGS}
    if isinstance(keywords.get("constraints"), Iterator):
        keywords["constraints"] = list(keywords["constraints"])  # or the first fold would use them up
    seed, n_rows = Settings(**settings).seed, count_rows(X)
    events, weights = as_events(y, positive, n_rows)[0], as_weights(sample_weight, n_rows)
    assigned = assign_folds(events, weights, folds, seed)
    if isinstance(X, Mapping) or is_frame(X) or any(map(keywords.get, _RAW_KEYWORDS)):
        X = take_rows(X, slice(None), keywords.pop("feature_names", None))
    else:
        X = X.tocsr() if is_sparse(X) else np.asarray(X)
    results, figures, logits, unseen = [], [], np.empty(n_rows), 0
    for fold in range(folds):
        train, test = np.flatnonzero(assigned != fold), np.flatnonzero(assigned == fold)
        try:
            result = _prepare(_rows(X, train), events[train], _rows(weights, train), keywords).solve(
                **settings
            )
        except ValueError as error:
            raise ValueError(f"in fold {fold + 1} of {folds}: {error}") from error
        if result.status == Status.INTERRUPTED or result.stats.ctrl_c:
            raise KeyboardInterrupt
        if result.model is None:
            raise ValueError(f"fold {fold + 1} of {folds} found no card: its status is {result.status.value}")
        held_out = _rows(X, test)
        scores, notes = result.model.score_rows(held_out)
        scores = result.model.scores(held_out, unseen="zero") if notes else scores
        logits[test], unseen = result.model.log_odds(scores), unseen + len(notes)
        results.append(result)
        figures.append(Figures.of(result.model, scores, events[test], _rows(weights, test)))
    risks = sigmoid(logits)
    return CrossValidation(
        tuple(results), tuple(figures), risks, Tally.of(risks, logits, events, weights), unseen, seed
    )


def assign_folds(events: np.ndarray, weights: np.ndarray | None, folds: int, seed: int) -> np.ndarray:
    """Each row's fold. Shuffled rows are dealt out class by class, so every fold gets its share of each."""
    strata = events if weights is None else np.where(weights > 0, events, 2)
    rarer = min(np.count_nonzero(strata == 0), np.count_nonzero(strata == 1))
    if not 2 <= limits.whole(folds, "folds") <= rarer:
        raise ValueError(f"there can be from 2 to {rarer:,} folds (the rows of the rarer class), not {folds}")
    order = np.random.default_rng(seed).permutation(len(events))
    assigned = np.empty(len(events), dtype=np.intp)
    assigned[order[np.argsort(strata[order], kind="stable")]] = np.arange(len(events)) % folds
    return assigned


def _rows(data: Any, rows: np.ndarray) -> Any:
    if data is None:
        return None
    return take_rows(data, rows) if isinstance(data, Mapping) else data[rows]


def _prepare(X: Any, events: np.ndarray, weights: np.ndarray | None, keywords: dict[str, Any]) -> Prepared:
    if isinstance(X, Mapping):
        return prepare(X, events, sample_weight=weights, **keywords)
    plain = {name: value for name, value in keywords.items() if name not in _RAW_KEYWORDS}
    return Prepared(Problem(X, events, sample_weight=weights, **plain), None, ())
