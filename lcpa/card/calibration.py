"""The link from a score to a risk, and the logistic regression on one number that fits it.

The arguments describe distinct values: each has a weight of rows, and of events among them.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_MAX_STEPS = 200  # Newton's method takes about ten
_LEAST_STEP = 1e-12  # in log-odds; a shorter step ends the fit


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
    others = rows - events
    hit, missed = x[events > 0], x[others > 0]
    if not (len(hit) and len(missed) and hit.min() < missed.max() and missed.min() < hit.max()):
        return None
    centre = float(np.average(x, weights=rows))
    spread = float(np.abs(x - centre).max())
    design = np.stack([np.ones(len(x)), (x - centre) / spread])

    def loss(line: Floats) -> float:
        return float(events @ np.logaddexp(0, -line @ design) + others @ np.logaddexp(0, line @ design))

    line = np.array([logit(events.sum() / rows.sum()), 0.0])
    least = loss(line)
    for _ in range(_MAX_STEPS):
        risks = sigmoid(line @ design)
        covariance = np.linalg.pinv((design * (rows * risks * (1 - risks))) @ design.T)
        step = covariance @ (design @ (events - rows * risks))
        while (lower := loss(line + step)) > least * (1 + 1e-14):
            step /= 2
        line, least = line + step, lower
        if np.abs(step).max() < _LEAST_STEP * max(1.0, np.abs(line).max()):
            break
    slope = Fitted(float(line[1] / spread), math.sqrt(covariance[1, 1]) / spread)
    return slope, float(line[0] - slope.value * centre)
