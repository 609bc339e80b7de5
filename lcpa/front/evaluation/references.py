"""What a card is measured against: no model, and a logistic regression on all the candidate features."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from lcpa.base.arrays import is_sparse
from lcpa.card.calibration import logit
from lcpa.core.problem import Problem
from lcpa.front.metrics import ScoreCounts, as_counts

#: By attribute and by title.
REFERENCES = {"no_model": "No model", "logistic": "Logistic, all features"}

_MOST_CELLS = 10_000_000  # of one class, in doubles; a larger class is sampled
_LEAST_ROWS = 2000  # that such a sample has
_MOST_NEWTON_FEATURES = 300  # past this, forming the Hessian costs more than the steps that it saves
_BLOCK_CELLS = 1_000_000


@dataclass(frozen=True, eq=False)
class LinearModel:
    """log-odds = x . coef + intercept."""

    coef: np.ndarray
    intercept: float

    def counts(self, X: Any, events: np.ndarray, weights: np.ndarray | None) -> ScoreCounts:
        """Its predictions for labelled rows of features."""
        logits, step = np.full(len(events), self.intercept), max(_BLOCK_CELLS // X.shape[1], 1)
        for start in range(0, len(events) if self.coef.any() else 0, step):
            logits[start : start + step] += X[start : start + step] @ self.coef
        return ScoreCounts.of(logits, logits, events, weights)


def fit_references(problem: Problem) -> dict[str, LinearModel]:
    """Each of `REFERENCES`, fitted to the problem's rows."""
    rate = float(np.average(problem.y, weights=problem.weights))
    return {
        "no_model": LinearModel(np.zeros(problem.n_features), logit(rate)),
        "logistic": _logistic(problem),
    }


def _logistic(problem: Problem) -> LinearModel:
    """With scikit-learn's default ridge penalty: with none, rare categories make it too easy to beat."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    rows, weights = _sample(problem)
    X = (problem.X.tocsr() if is_sparse(problem.X) else problem.X)[rows].astype(np.float64)
    binary = np.asarray(abs(X.multiply(X) - X if is_sparse(X) else X * X - X).sum(axis=0)).ravel() == 0
    scaler = StandardScaler(with_mean=not is_sparse(X), copy=False).fit(X, sample_weight=weights)
    scaler.scale_[binary] = 1
    solver = "newton-cholesky" if problem.n_features <= _MOST_NEWTON_FEATURES else "lbfgs"
    model = LogisticRegression(solver=solver, max_iter=1000).fit(
        scaler.transform(X), problem.y[rows], weights
    )
    coef = model.coef_[0] / scaler.scale_
    return LinearModel(coef, float(model.intercept_[0] - (coef @ scaler.mean_ if scaler.with_mean else 0)))


def _sample(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """The rows to fit, with weights that stand in for those left out."""
    weights = np.ones(problem.n_rows) if problem.weights is None else problem.weights.copy()
    weights[weights > 0] = as_counts(weights[weights > 0])
    width = problem.X.nnz // problem.n_rows + 1 if is_sparse(problem.X) else problem.n_features
    most, rng = max(_MOST_CELLS // width, _LEAST_ROWS), np.random.default_rng(0)
    for label in (problem.y, ~problem.y):
        rows = np.flatnonzero(label & (weights > 0))
        if len(rows) > most:
            total = weights[rows].sum()
            weights[rng.choice(rows, len(rows) - most, replace=False)] = 0
            weights[rows] *= total / weights[rows].sum()
    return np.flatnonzero(weights), weights[weights > 0]
