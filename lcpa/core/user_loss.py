"""A loss that the user gives as a function of the rows' scores."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lcpa.base import limits

Floats: TypeAlias = NDArray[np.float64]
LossFunction: TypeAlias = Callable[[Floats], tuple[float, Any]]

# A sum of the gradient that is under this share of the sum of its magnitudes is rounding.
_LEVEL = 1e-10


class LossError(ValueError):
    """The user's loss did something that no convex function with its gradient does."""


def evaluate(loss: LossFunction, scores: Floats) -> tuple[float, Floats]:
    """The checked value and gradient. The loss may change `scores`, and may reuse the array that it returns.

    A value of infinity stands for an overflow, and its gradient means nothing.
    """
    with np.errstate(all="ignore"):
        answer = loss(scores)
    try:
        value, gradient = (np.asarray(part, np.float64) for part in answer)
    except (TypeError, ValueError):
        raise LossError(
            f"the loss must return a pair, (value, gradient), of real numbers, and not {answer!r:.80}"
        ) from None
    if value.shape:
        raise LossError(f"the loss returned a value of shape {value.shape}, but it must be one number")
    if gradient.shape != scores.shape:
        raise LossError(
            f"the loss returned a gradient of shape {gradient.shape}, but it must have the shape of the "
            f"scores, {scores.shape}"
        )
    number = float(value)
    if math.isfinite(number) and math.isfinite(np.add.reduce(gradient)):
        return number, gradient
    if math.isnan(number) or number == -math.inf or (number < math.inf and np.isnan(gradient).any()):
        fault = "a gradient with NaN" if math.isfinite(number) else "NaN" if math.isnan(number) else "-inf"
        raise LossError(
            f"the loss returned {fault} at scores from {scores.min():.6g} to {scores.max():.6g}. It must be "
            "defined at any scores, and may return inf where it overflows: np.logaddexp and "
            "scipy.special.expit help with that"
        )
    return math.inf, gradient


def intercept_range(
    loss: LossFunction,
    offset: Floats,
    scale: float,
    reach: float,
    bounds: tuple[int, int] | None,
) -> tuple[int, int]:
    """The intercepts to search, if the points add at most `reach` to a row's total in either direction.

    A loss that ignores the intercept gets one. Otherwise they are `bounds`, or those within reach of the
    empty card's best. That holds the best intercept for any points if the loss is a sum over rows: beyond it
    every row's score is past the empty card's, so its slope is at least as high, and so is their sum.
    """
    if _ignores_intercept(loss, offset):
        only = 0 if bounds is None else min(max(0, bounds[0]), bounds[1])
        return only, only
    if bounds is not None:
        return bounds
    centre, width = _best_intercept(loss, offset, scale), math.ceil(reach * (1 + 1e-9)) + 1
    return max(centre - width, -limits.MAX_WHOLE), min(centre + width, limits.MAX_WHOLE)


def _ignores_intercept(loss: LossFunction, offset: Floats) -> bool:
    """Judged at a few scores. A loss that is flat at all of them, as a hinge can be, tells nothing."""
    uneven, slopes = np.cos(np.arange(len(offset))), False
    for shift in (0.0, -1.0, 1.0, -40.0, 40.0, -1e6, 1e6):
        try:
            value, gradient = evaluate(loss, offset + uneven + shift)
        except LossError:
            if abs(shift) < 1e6:
                raise
            continue  # no card need have such scores
        if value < math.inf:
            size = float(np.abs(gradient).sum())
            if abs(gradient.sum()) > _LEVEL * max(1.0, abs(shift) / 40) * size:
                return False
            slopes |= size > 0
    return slopes


def _best_intercept(loss: LossFunction, offset: Floats, scale: float) -> int:
    """A whole intercept next to the empty card's best, where the slope changes sign."""

    def slope(intercept: int, at_overflow: float) -> float:
        value, gradient = evaluate(loss, offset + scale * intercept)
        return float(gradient.sum()) if value < math.inf else at_overflow

    at_zero = slope(0, math.nan)
    if math.isnan(at_zero):
        raise LossError("the loss is infinite on the card with no points: give intercept_bounds")
    side = -1 if at_zero > 0 else 1
    near, far = 0, side
    while at_zero and side * slope(far, side) < 0:
        near, far = far, 2 * far
        if abs(far) > limits.MAX_WHOLE // 4:
            raise LossError("the loss falls without end as the intercept moves: give intercept_bounds")
    while abs(far - near) > 1:
        middle = (near + far) // 2
        near, far = (middle, far) if side * slope(middle, side) < 0 else (near, middle)
    return near
