"""What a card is measured against: no model, and a logistic regression on all the candidate features."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from lcpa.base.arrays import is_sparse
from lcpa.card.calibration import fit_coefficients, logit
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
    narrow = problem.n_features <= _MOST_NEWTON_FEATURES
    stays_sparse = is_sparse(problem.X) and not narrow
    rows, weights = _sample(
        problem, problem.X.nnz // problem.n_rows + 1 if stays_sparse else problem.n_features
    )
    X, events = (problem.X.tocsr() if is_sparse(problem.X) else problem.X)[rows], problem.y[rows]
    X, centres, spreads = _standardised(
        X.toarray() if is_sparse(X) and narrow else X, weights / weights.sum()
    )
    if narrow:
        intercept, *coef = fit_coefficients(X, weights, weights * events, ridge=1.0)[0]
    else:
        from sklearn.linear_model import LogisticRegression

        model = LogisticRegression(max_iter=1000).fit(X, events, weights)
        intercept, coef = model.intercept_[0], model.coef_[0]
    return LinearModel(coef / spreads, float(intercept - coef / spreads @ centres))


def _standardised(X: Any, shares: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray]:
    """(X - centres) / spreads, and those two. A 0/1 column keeps its unit, and a sparse matrix its zeros."""
    ones_or_zeros = np.asarray((X != 0).sum(axis=0) == (X == 1).sum(axis=0)).ravel()
    X = X.astype(np.float64)
    means = shares @ X
    if is_sparse(X):
        centres, variances = 0 * means, shares @ X.power(2) - means**2
    else:
        X -= (centres := means)
        variances = np.einsum("i,ij,ij->j", shares, X, X)
    constant = variances <= 1e-24 * means**2 + 1e-12 * (means - centres) ** 2  # but for rounding
    spreads = np.sqrt(np.where(ones_or_zeros | constant, 1.0, variances))
    return X.multiply(1 / spreads) if is_sparse(X) else np.divide(X, spreads, out=X), centres, spreads


def _sample(problem: Problem, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows to fit, with weights that stand in for those left out. A row takes `width` cells."""
    weights = np.ones(problem.n_rows) if problem.weights is None else problem.weights.copy()
    weights[weights > 0] = as_counts(weights[weights > 0])
    most, rng = max(_MOST_CELLS // width, _LEAST_ROWS), np.random.default_rng(0)
    for label in (problem.y, ~problem.y):
        rows = np.flatnonzero(label & (weights > 0))
        if len(rows) > most:
            total = weights[rows].sum()
            weights[rng.choice(rows, len(rows) - most, replace=False)] = 0
            weights[rows] *= total / weights[rows].sum()
    return np.flatnonzero(weights), weights[weights > 0]
