"""What a card is measured against: no model, and a logistic regression on all the candidate features."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from lcpa.base.arrays import is_sparse
from lcpa.card.calibration import logit
from lcpa.core.problem import Problem
from lcpa.front.metrics import as_counts

#: By attribute and by title.
REFERENCES = {"no_model": "No model", "logistic": "Logistic, all features"}

# A class with more cells than this is sampled, to no fewer rows than these. Sampling adds about
# features / (2 x rows) to the held-out log loss: 0.0006 with 100 features.
_MOST_CELLS, _LEAST_ROWS = 4_000_000, 10_000
_MOST_NEWTON_FEATURES = 300  # past this, forming the Hessian costs more than the steps that it saves


class LinearModel(NamedTuple):
    """log-odds = x . coef + intercept."""

    coef: np.ndarray
    intercept: float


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
    X = (problem.X.tocsr() if is_sparse(problem.X) else problem.X)[rows]
    ones_or_zeros = np.asarray((X != 0).sum(axis=0) == (X == 1).sum(axis=0)).ravel()
    X, centres, spreads = X.astype(np.float64), np.zeros(X.shape[1]), np.ones(X.shape[1])
    if not ones_or_zeros.all():
        scaler = StandardScaler(with_mean=not is_sparse(X), copy=False).fit(X, sample_weight=weights)
        scaler.scale_[ones_or_zeros] = 1
        X, centres, spreads = scaler.transform(X), scaler.mean_ * scaler.with_mean, scaler.scale_
    solver = "newton-cholesky" if problem.n_features <= _MOST_NEWTON_FEATURES else "lbfgs"
    model = LogisticRegression(solver=solver, max_iter=1000).fit(X, problem.y[rows], weights)
    coef = model.coef_[0] / spreads
    return LinearModel(coef, float(model.intercept_[0] - coef @ centres))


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
