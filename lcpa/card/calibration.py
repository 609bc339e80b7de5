"""The link from a score to a risk, and the small logistic regressions that fit and test it.

Each value, or row of values, has a weight of `rows`, and of `events` among them. The fits are in NumPy
because importing scikit-learn would take most of the time of a command on a small table.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_MAX_STEPS = 200  # Newton's method takes about ten
_LEAST_STEP = 1e-12  # in log-odds; a shorter step ends the fit of a shift
_LEAST_GAIN = 1e-12  # of the loss; a step that promises less is the last
_JITTER = 1e-12  # of the information's diagonal, which keeps it invertible


class Fitted(NamedTuple):
    """A maximum-likelihood estimate and its standard error."""

    value: float
    error: float


def sigmoid(log_odds: Floats) -> Floats:
    """Probabilities, to full relative precision however small."""
    with np.errstate(over="ignore", under="ignore"):
        return 1 / (1 + np.exp(-log_odds))


def logit(probability: float) -> float:
    """The inverse of `sigmoid`."""
    return math.log(probability) - math.log1p(-probability)


def fit_shift(log_odds: Floats, rows: Floats, events: Floats) -> Fitted | None:
    """What to add to every log-odds so that the expected events equal the observed. None with one class."""
    if not 0 < events.sum() < rows.sum():
        return None
    target = logit(events.sum() / rows.sum())
    # At `low` no row's risk is above the event rate, and at `high` none is below it.
    low, high = target - log_odds.max(), target - log_odds.min()
    shift = min(max(0.0, low), high)
    for _ in range(_MAX_STEPS):
        risks = sigmoid(log_odds + shift)
        excess, information = float(rows @ risks - events.sum()), float(rows @ (risks * (1 - risks)))
        step = -excess / information if information else math.inf
        if abs(step) < _LEAST_STEP or not excess:
            break
        low, high = (low, shift) if excess > 0 else (shift, high)
        shift = shift + step if low < shift + step < high else (low + high) / 2
    return Fitted(float(shift), 1 / math.sqrt(information) if information else math.inf)


def fit_line(x: Floats, rows: Floats, events: Floats) -> tuple[Fitted, float] | None:
    """The slope and the intercept of the log-odds in `x`.

    None where no finite line is best: with one class, one value of `x`, or an `x` that separates the classes.
    """
    hit, missed = x[events > 0], x[rows > events]
    if not (len(hit) and len(missed) and hit.min() < missed.max() and missed.min() < hit.max()):
        return None
    centre = float(np.average(x, weights=rows))
    spread = float(np.abs(x - centre).max())
    line, information = fit_coefficients(((x - centre) / spread)[:, np.newaxis], rows, events)
    slope = Fitted(float(line[1] / spread), math.sqrt(np.linalg.inv(information)[1, 1]) / spread)
    return slope, float(line[0] - slope.value * centre)


def fit_coefficients(X: Floats, rows: Floats, events: Floats, ridge: float = 0.0) -> tuple[Floats, Floats]:
    """The intercept and then the coefficients, by Newton's method, and their information matrix.

    They minimise the total loss plus `ridge` / 2 times the sum of the squared coefficients.
    """
    design, penalties = np.column_stack([np.ones(len(X)), X]), np.append(0.0, np.full(X.shape[1], ridge))

    def loss(point: Floats) -> float:
        log_odds = design @ point
        total = events @ np.maximum(-log_odds, 0) + (rows - events) @ np.maximum(log_odds, 0)
        with np.errstate(under="ignore"):
            total += rows @ np.log1p(np.exp(-np.abs(log_odds)))
        return float(total + penalties @ point**2 / 2)

    point = np.append(logit(events.sum() / rows.sum()), np.zeros(X.shape[1]))
    least = loss(point)
    for _ in range(_MAX_STEPS):
        risks = sigmoid(design @ point)
        scaled = design * np.sqrt(rows * risks * (1 - risks))[:, np.newaxis]
        information = scaled.T @ scaled
        information += np.diag(penalties + _JITTER * information.diagonal() + np.finfo(float).tiny)
        descent = design.T @ (events - rows * risks) - penalties * point
        step = np.linalg.solve(information, descent)
        if descent @ step <= _LEAST_GAIN * least:
            return point + step, information
        while (lower := loss(point + step)) > least:
            step /= 2
        point, least = point + step, lower
    return point, information
