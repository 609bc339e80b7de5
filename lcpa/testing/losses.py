"""The oracle's view of a loss: the rows that it is taken over, and its value and gradient on them."""

import math
from typing import NamedTuple

import numpy as np

from lcpa.base import limits
from lcpa.core.problem import Problem
from lcpa.core.user_loss import LossFunction, evaluate
from lcpa.testing.calibration import Floats
from lcpa.testing.meanings import dense

_SAME_LOSS = 1e-13  # two values closer than this share of them, or of 1, differ only by rounding


class Rows(NamedTuple):
    """Under the logistic loss, the distinct rows, with each one's share of the weight as an event and as a
    non-event. Under a user's `loss`, all the rows, whose shares only add up to equal weights."""

    values: Floats
    offset: Floats
    events: Floats
    others: Floats
    loss: LossFunction | None

    def losses(self, log_odds: Floats) -> tuple[Floats, Floats]:
        """The value and the gradient at each row of log-odds."""
        if self.loss is not None:
            values, gradients = np.empty(len(log_odds)), np.empty(log_odds.shape)
            for i, scores in enumerate(log_odds):
                values[i], gradients[i] = evaluate(self.loss, scores.copy())
            return values, gradients
        small = np.exp(-np.abs(log_odds))
        values = np.log1p(small) @ (self.events + self.others)
        values += np.maximum(-log_odds, 0) @ self.events + np.maximum(log_odds, 0) @ self.others
        slopes = np.where(log_odds > 0, self.others - small * self.events, small * self.others - self.events)
        return values, slopes / (1 + small)


def rows_of(problem: Problem) -> Rows:
    offset = np.zeros(problem.n_rows) if problem.offset is None else problem.offset
    if problem.loss is not None:
        halves = np.full(problem.n_rows, 0.5 / problem.n_rows)
        return Rows(dense(problem), offset, halves, halves, problem.loss)
    weights = np.ones(problem.n_rows) if problem.weights is None else problem.weights
    kept = weights > 0
    rows, which = np.unique(np.column_stack([dense(problem), offset])[kept], axis=0, return_inverse=True)
    shares = weights[kept] / weights.sum()
    risks = (problem.y if problem.risks is None else problem.risks)[kept].astype(np.float64)
    events, others = (
        np.bincount(which.ravel(), shares * part).astype(np.float64) for part in (risks, 1 - risks)
    )
    return Rows(rows[:, :-1], rows[:, -1], events, others, None)


def best_whole_intercept(
    rows: Rows, scores: Floats, scale: float, bounds: tuple[float, float]
) -> tuple[float, float]:
    """(value, intercept) under a user's loss, from its values alone.

    The step doubles after a gain and halves after none. A convex function is least where a step of 1 gains
    nothing either way.
    """
    low, high = max(bounds[0], -limits.MAX_WHOLE), min(bounds[1], limits.MAX_WHOLE)

    def at(intercept: float) -> tuple[float, float]:
        assert rows.loss is not None
        intercept = min(max(intercept, low), high)
        return evaluate(rows.loss, scale * (scores + intercept) + rows.offset)[0], intercept

    start, step = float(np.rint(-scores.mean())), math.ceil(1 / scale)
    least, best = at(start)
    while least == math.inf and step < limits.MAX_WHOLE:  # after an overflow
        (least, best), step = min(at(start - step), at(start + step)), 2 * step
    while step and least < math.inf:
        value, intercept = min(at(best - step), at(best + step))
        if value < least - _SAME_LOSS * max(abs(least), 1):
            least, best, step = value, intercept, 2 * step
        else:
            step //= 2
    return least, best
