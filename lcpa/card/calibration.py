"""The link from a score to a risk, and the logistic regression behind calibration and the baselines.

Each row of values has a weight of `rows`, and of `events` among them. The fit is in NumPy because importing
scikit-learn would take most of the time of a command on a small table.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcpa.base.arrays import Matrix, is_sparse

Floats = NDArray[np.float64]

_MAX_STEPS = 200  # Newton's method takes about ten
_LEAST_STEP = 1e-12  # in log-odds; a shorter step ends the fit of a shift
_LEAST_GAIN = 1e-12  # of the loss; a step that promises less is the last
_LEAST_LOSS = 1e-12  # of the loss with no features; separable rows get there with finite coefficients
_JITTER = 1e-12  # of the information's diagonal, which keeps it invertible
_MOST_DENSE_FEATURES = 300  # up to this many, a dense copy of a sparse matrix is quicker


class Fitted(NamedTuple):
    """A maximum-likelihood estimate and its standard error."""

    value: float
    error: float


class Squares(NamedTuple):
    """For each value, the sum of the squared weights of its events, and of its other rows."""

    events: Floats
    others: Floats

    def residuals(self, risks: Floats) -> Floats:
        """For each value, the sum over its rows of (weight * (label - risk))^2."""
        return self.events * (1 - risks) ** 2 + self.others * risks**2


class LinearModel(NamedTuple):
    """log-odds = x . coef + intercept."""

    coef: Floats
    intercept: float


def sigmoid(log_odds: Floats) -> Floats:
    """Probabilities, to full relative precision however small."""
    with np.errstate(over="ignore", under="ignore"):
        return 1 / (1 + np.exp(-log_odds))


def logit(probability: float) -> float:
    """The inverse of `sigmoid`."""
    return math.log(probability) - math.log1p(-probability)


def fit_shift(
    log_odds: Floats, rows: Floats, events: Floats, squares: Squares | None = None
) -> Fitted | None:
    """What to add to every log-odds so that the expected events equal the observed. None with one class."""
    if not 0 < events.sum() < rows.sum():
        return None
    target = logit(events.sum() / rows.sum())
    # At `low` no row's risk is above the event rate, and at `high` none is below it.
    low, high = target - log_odds.max(), target - log_odds.min()
    shift = min(max(0.0, low), high)
    for _ in range(_MAX_STEPS):
        risks = sigmoid(log_odds + shift)
        expected = rows * risks  # summed here, since a dot product would wake all of BLAS's threads
        excess, information = float(expected.sum() - events.sum()), float((expected * (1 - risks)).sum())
        step = -excess / information if information else math.inf
        if abs(step) < _LEAST_STEP or not excess:
            break
        low, high = (low, shift) if excess > 0 else (shift, high)
        shift = shift + step if low < shift + step < high else (low + high) / 2
    return Fitted(float(shift), _error(np.ones(len(rows)), risks, rows, squares))


def fit_line(
    x: Floats, rows: Floats, events: Floats, squares: Squares | None = None, offset: Floats | float = 0.0
) -> tuple[Fitted, float] | None:
    """The slope and the intercept of the log-odds in `x`, to which `offset` is added.

    None where no finite line is best: with one class, one value of `x`, or an `x` that separates the classes.
    """
    hit, missed = x[events > 0], x[rows > events]
    if not (len(hit) and len(missed) and hit.min() < missed.max() and missed.min() < hit.max()):
        return None
    (slope,), intercept = fit_logistic(x[:, np.newaxis], rows, events, offset)
    risks = sigmoid(slope * x + intercept + offset)
    # Centred like this, `x` has no information in common with the intercept.
    centred = x - np.average(x, weights=rows * (risks * (1 - risks) + 1e-100))
    return Fitted(float(slope), _error(centred, risks, rows, squares)), intercept


def _error(x: Floats, risks: Floats, rows: Floats, squares: Squares | None) -> float:
    """The standard error of the coefficient of `x`: Wald's, or with `squares` Huber and White's sandwich."""
    information = float(rows * risks * (1 - risks) @ x**2)
    if not information:
        return math.inf
    if squares is None:
        return 1 / math.sqrt(information)
    return math.sqrt(squares.residuals(risks) @ x**2) / information


def fit_logistic(X: Matrix, rows: Floats, events: Floats, offset: Floats | float = 0.0) -> LinearModel:
    """The model with the least total loss. Separable rows get large but finite coefficients."""
    X = X.toarray() if is_sparse(X) and X.shape[1] <= _MOST_DENSE_FEATURES else X
    X, centres, factors = _standardised(X, rows / rows.sum())
    coef, intercept = _newton(X, rows, events, offset)
    return LinearModel(coef * factors, float(intercept - coef * factors @ centres))


def _standardised(X: Matrix, shares: Floats) -> tuple[Matrix, Floats, Floats]:
    """(X - centres) * factors, and those two. A constant column becomes 0, and sparse zeros stay."""
    X = X.astype(np.float64)
    means = shares @ X
    if is_sparse(X):
        centres, variances = 0 * means, shares @ X.power(2) - means**2
    else:
        X -= (centres := means)
        variances = np.einsum("i,ij,ij->j", shares, X, X)
    constant = variances <= 1e-28 * means**2 + 1e-12 * (means - centres) ** 2  # but for rounding
    factors = ~constant / np.sqrt(np.where(constant, 1.0, variances))
    return X.multiply(factors).tocsr() if is_sparse(X) else np.multiply(X, factors, out=X), centres, factors


def _newton(X: Matrix, rows: Floats, events: Floats, offset: Floats | float) -> LinearModel:
    """A point is the intercept and then the coefficients."""

    def loss(point: Floats) -> float:
        log_odds = X @ point[1:] + (point[0] + offset)
        total = events @ np.maximum(-log_odds, 0) + (rows - events) @ np.maximum(log_odds, 0)
        with np.errstate(under="ignore"):
            total += rows @ np.log1p(np.exp(-np.abs(log_odds)))
        return float(total)

    start = logit(events.sum() / rows.sum()) - float(np.median(offset))
    point = np.append(start, np.zeros(X.shape[1]))
    least = first = loss(point)
    for _ in range(_MAX_STEPS):
        risks = sigmoid(X @ point[1:] + (point[0] + offset))
        information, residuals = _information(X, rows * risks * (1 - risks)), events - rows * risks
        information += np.diag(_JITTER * information.diagonal() + np.finfo(float).tiny)
        descent = np.append(residuals.sum(), residuals @ X)
        step = np.linalg.solve(information, descent)
        if descent @ step <= _LEAST_GAIN * least or least <= _LEAST_LOSS * first:
            point = point + step
            break
        while (lower := loss(point + step)) > least:
            step /= 2
        point, least = point + step, lower
    return LinearModel(point[1:], float(point[0]))


def _information(X: Matrix, curvatures: Floats) -> Floats:
    """The loss's second derivatives in the intercept and the coefficients."""
    roots = np.sqrt(curvatures)[:, np.newaxis]
    scaled = X.multiply(roots) if is_sparse(X) else X * roots
    products, sums = scaled.T @ scaled, (curvatures @ X)[np.newaxis]
    return np.block([[curvatures.sum(), sums], [sums.T, products.toarray() if is_sparse(X) else products]])
