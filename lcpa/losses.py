"""Losses for `Problem(X, loss=...)`. Each is a mean negative log likelihood over the rows.

Called with the rows' scores, each returns its value and its gradient. A higher score means an earlier event,
a higher category or a higher count.
"""

import math
from collections.abc import Sized
from typing import Any

import numpy as np
from scipy.linalg import solve_banded
from scipy.special import expit, gammaln, logit

from lcpa.base.arrays import as_numbers, as_vector
from lcpa.base.censoring import as_endings
from lcpa.core.user_loss import Floats, LossError

__all__ = ["Cox", "Ordinal", "Poisson"]

_MOST_NEWTON_STEPS = 500
# The cut-points are fitted once no slope is above this, times 1 plus the spread of the scores.
_LEVEL = 1e-14


class Cox:
    """Cox's partial likelihood, with Breslow's rule for ties. It ignores the intercept.

    Parameters
    ----------
    time : each row's time of follow-up
    event : whether that ended in the event
    positive : the event's label or labels; not needed for two numbers, booleans, yes/no or true/false
    """

    def __init__(self, time: Any, event: Any, positive: Any = None) -> None:
        times = _finite_numbers(time, "time")
        _require_all(times >= 0, times, "time", "must not be negative")
        if _length(event, "event") != len(times):
            raise ValueError(f"time has {len(times):,} rows, but event has {len(event):,}")
        if not np.any(as_vector(event, "event", len(times)).astype(object) != 0) and positive is None:
            raise ValueError("no row had the event, so every card has the same partial likelihood")
        try:
            ended, _ = as_endings(event, positive, len(times))
        except ValueError as error:
            raise ValueError(f"Cox reads event as Problem reads y, and {error}") from None
        self._latest_first = np.argsort(-times, kind="stable")
        self._ended = ended[self._latest_first].astype(np.float64)
        order = -times[self._latest_first]
        event_times, self._deaths = np.unique(order[self._ended > 0], return_counts=True)
        # In that order the rows at risk at an event time come first, and a row is at risk at the last few.
        self._last_at_risk = np.searchsorted(order, event_times, side="right") - 1
        self._first_time = np.searchsorted(event_times, order)
        self._log_deaths = np.log(self._deaths)

    def __call__(self, scores: Any) -> tuple[float, Floats]:
        """Sums of exponentials are kept as logarithms, so no score is too large."""
        count = len(self._ended)
        ordered = _checked_scores(scores, count, self)[self._latest_first]
        ordered -= ordered.max()
        log_at_risk = np.logaddexp.accumulate(ordered)[self._last_at_risk]
        log_hazards = np.logaddexp.accumulate((self._log_deaths - log_at_risk)[::-1])[::-1]
        expected = np.exp(ordered + np.append(log_hazards, -np.inf)[self._first_time])
        gradient = np.empty(count)
        gradient[self._latest_first] = (expected - self._ended) / count
        return float(self._deaths @ log_at_risk - self._ended @ ordered) / count, gradient


class Ordinal:
    """The proportional odds model: P(y <= k) = sigmoid(cut_points[k] - score). It ignores the intercept.

    The loss is the least over the cut-points, which is convex in the scores since it is convex in both.

    Parameters
    ----------
    y : numbers, of which only the order counts; or an ordered pandas Categorical
    """

    def __init__(self, y: Any) -> None:
        categories = getattr(y, "cat", y)
        if getattr(categories, "ordered", False):
            codes = np.asarray(categories.codes)
            y = np.where(codes < 0, np.nan, codes)
        elif _length(y, "y") and isinstance(as_vector(y, "y", len(y))[0], str):
            raise ValueError(
                "the order of y's categories is not known: give their ranks as numbers, or an ordered pandas "
                "Categorical"
            )
        _, self._ranks, self._counts = np.unique(
            _finite_numbers(y, "y"), return_inverse=True, return_counts=True
        )
        if len(self._counts) < 2:
            raise ValueError("y has only one category")

    def __call__(self, scores: Any) -> tuple[float, Floats]:
        """At the best cut-points their own slopes are 0, so the gradient is that with them held there."""
        scores = _checked_scores(scores, len(self._ranks), self)
        scores = scores - scores.mean()
        cut_points = self._fit(scores)
        above, below = self._margins(scores, cut_points)
        return self._value(scores, cut_points), (expit(above) - expit(below)) / len(scores)

    def cut_points(self, scores: Any) -> Floats:
        """The best for these scores, one between each category that occurs and the next."""
        scores = _checked_scores(scores, len(self._ranks), self)
        return self._fit(scores - scores.mean()) + scores.mean()

    def _margins(self, scores: Floats, cut_points: Floats) -> tuple[Floats, Floats]:
        """How far each score is above its category's upper cut-point, and below its lower one."""
        ends = np.concatenate([[-np.inf], cut_points, [np.inf]])
        return scores - ends[1:][self._ranks], ends[:-1][self._ranks] - scores

    def _value(self, scores: Floats, cut_points: Floats) -> float:
        """sigmoid(a) - sigmoid(b) is the product of sigmoid(a), sigmoid(-b) and 1 - exp(b - a)."""
        widths = np.diff(cut_points)
        if not (widths > 0).all():
            return math.inf
        sides = np.logaddexp(0, self._margins(scores, cut_points)).sum()
        return float(sides - self._counts[1:-1] @ np.log(-np.expm1(-widths))) / len(scores)

    def _fit(self, scores: Floats) -> Floats:
        """Newton's method, damped so that no step is much longer than the spread of the scores."""
        count, ranks = len(scores), np.cumsum(self._counts)[:-1]
        cut_points, spread = np.sort(scores)[ranks] / 2 + logit(ranks / count), 1 + float(np.ptp(scores))
        value = self._value(scores, cut_points)
        for _ in range(_MOST_NEWTON_STEPS):
            slopes, bands = self._derivatives(scores, cut_points)
            steepest = float(np.abs(slopes).max())
            # One unit in the last place of a cut-point changes its slope by that times the curvature.
            if steepest <= _LEVEL * spread * max(1.0, bands[1].max()):
                return cut_points
            bands[1] += steepest / (4 * spread)
            step = solve_banded((1, 1), bands, -slopes, check_finite=False)
            while (trial := self._value(scores, cut_points + step)) > value * (1 + 1e-14) + slopes @ step / 4:
                step /= 2
            cut_points, value = cut_points + step, trial
        raise LossError(f"Ordinal could not fit its cut-points to scores that span {spread:.3g}")

    def _derivatives(self, scores: Floats, cut_points: Floats) -> tuple[Floats, Floats]:
        """In the cut-points: the slopes, and the three bands of the Hessian."""
        above, below = expit(self._margins(scores, cut_points))
        widths, inner = np.diff(cut_points), self._counts[1:-1]
        odds = np.exp(-widths) / -np.expm1(-widths)
        push, stiffness = (np.concatenate([[0], inner * part, [0]]) for part in (odds, odds * (1 + odds)))

        def sums(values: Floats) -> Floats:
            return np.asarray(np.bincount(self._ranks, values), np.float64)

        slopes = (sums(below) + push)[1:] - (sums(above) + push)[:-1]
        diagonal = (sums(below * (1 - below)) + stiffness)[1:] + (sums(above * (1 - above)) + stiffness)[:-1]
        return slopes / len(scores), np.array([-stiffness[:-1], diagonal, -stiffness[1:]]) / len(scores)


class Poisson:
    """Counts with mean exp(score). Give the log of each row's exposure to `Problem` as its `offset`.

    Parameters
    ----------
    counts : one whole number a row
    """

    def __init__(self, counts: Any) -> None:
        self._counts = _finite_numbers(counts, "counts")
        _require_all(self._counts >= 0, self._counts, "counts", "must not be negative")
        advice = "must be whole. For a rate, give the count, and Problem(offset=np.log(exposure))"
        _require_all(self._counts % 1 == 0, self._counts, "counts", advice)
        if not self._counts.any():
            raise ValueError("every count is 0, so no intercept is best")
        self._constant = float(gammaln(self._counts + 1).mean())

    def __call__(self, scores: Any) -> tuple[float, Floats]:
        """The value is infinite where a mean overflows."""
        scores = _checked_scores(scores, len(self._counts), self)
        with np.errstate(over="ignore"):
            means = np.exp(scores)
            value = float((means - self._counts * scores).mean())
        return value + self._constant, (means - self._counts) / len(scores)


def _length(values: Any, name: str) -> int:
    if isinstance(values, str) or not isinstance(values, Sized) or getattr(values, "ndim", 1) == 0:
        raise ValueError(f"{name} must have one value a row, and not be {values!r:.80}")
    return len(values)


def _finite_numbers(values: Any, name: str) -> Floats:
    """A copy, so that the loss stays the same function."""
    if not _length(values, name):
        raise ValueError(f"{name} has no rows")
    numbers = as_numbers(values, name, len(values)).copy()
    _require_all(np.isfinite(numbers), numbers, name, "must be finite, and none may be missing")
    return numbers


def _require_all(holds: Any, values: Floats, name: str, rule: str) -> None:
    for row in np.flatnonzero(~holds)[:1]:
        raise ValueError(f"{name} has {values[row]:g} at row index {row}, but its values {rule}")


def _checked_scores(scores: Any, count: int, loss: object) -> Floats:
    scores = np.asarray(scores, np.float64)
    if scores.shape != (count,):
        raise ValueError(
            f"this {type(loss).__name__} loss is for {count:,} rows, but got scores of shape {scores.shape}. "
            "It must be built from the same rows as X"
        )
    return scores
