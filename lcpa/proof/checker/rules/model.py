"""The proof's own model: whether it is feasible, and its loss.

Its scale and intercept can be huge, so that any rounding of a score would be multiplied. So every sum of
terms here is exact until it is rounded, once.
"""

import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np
from numpy import ndarray as Array

from ..readers import Model, Statement, Table
from .arithmetic import UNIT, exact_dot
from .boxes import equal_rows
from .space import LARGEST_INTERCEPT
from .targets import Weights

_CHUNK = 2**16  # values that are held as Python numbers at a time


def broken_limits(statement: Statement, model: Model) -> Iterator[str]:
    """The name of each part of the statement that the model breaks."""
    points = model.points
    used = points != 0
    if ((points % 1 != 0) | (points < statement.points.low) | (points > statement.points.high)).any():
        yield "the ranges of points"
    elif math.inf in _costs(statement, model):
        yield "a bar on some points"
    if not statement.size.low <= used.sum() <= statement.size.high:
        yield "the size"

    if statement.scale:
        if model.scale != statement.scale:
            yield "the scale"
        whole = model.intercept % 1 == 0 and abs(model.intercept) <= LARGEST_INTERCEPT
        if not (whole and statement.intercept.low <= model.intercept <= statement.intercept.high):
            yield "the range of the intercept"

    used_groups = statement.groups[:, used].any(axis=1)
    coordinates = np.concatenate([points, used, used_groups, abs(points)])
    rows = np.hstack([statement.rows, statement.magnitudes])
    for weights, low, high in zip(rows, *statement.row_limits, strict=True):
        if not float(low) <= exact_dot(weights, coordinates) <= float(high):
            yield "a constraint"

    for example, low, high in zip(statement.examples, *statement.example_limits, strict=True):
        score = Fraction(model.intercept) + exact_dot(example, points)
        log_odds = float(Fraction(model.scale) * score)
        last_digit = 4 * UNIT * abs(log_odds)  # a solver rounds the score, and then the product
        if not low - last_digit <= log_odds <= high + last_digit:
            yield "a risk range"


def objective(table: Table, statement: Statement, model: Model, weights: Weights) -> float:
    penalties = [*statement.penalty[model.points != 0], *_costs(statement, model)]
    return mean_loss(table, model, weights) + math.fsum(penalties)


def _costs(statement: Statement, model: Model) -> list[float]:
    """The points must be whole, and within their ranges."""
    places = (model.points - statement.points.low).astype(int)
    return [costs[place] for costs, place in zip(statement.costs, places, strict=True) if costs]


def mean_loss(table: Table, model: Model, weights: Weights) -> float:
    """The weighted mean loss of a model whose points are whole.

    All the terms of the last sums are positive, so the result is right to about 1e-15 of itself. An offset
    can cancel a score, which adds 2 UNIT of the offset: at most 2e-10.
    """
    used = np.flatnonzero(model.points)
    values = table.values[:, used]
    offsets = np.zeros(len(values)) if table.offsets is None else table.offsets
    order, starts = equal_rows(np.column_stack([values, offsets]))
    event_shares = np.add.reduceat(weights.events[order], starts) / table.total_weight
    other_shares = np.add.reduceat(weights.others[order], starts) / table.total_weight

    log_odds = model.scale * _scores(values[order[starts]], model.points[used], model.intercept)
    log_odds += offsets[order[starts]]
    losses = event_shares * np.logaddexp(0, -log_odds) + other_shares * np.logaddexp(0, log_odds)
    return math.fsum(losses)


def _scores(values: Array, points: Array, intercept: float) -> Array:
    """intercept + values . points for each row, rounded once.

    A value is the exact sum of its first 24 bits and a rest of at most 29. Points have at most 14 bits, so
    their products with both parts fit a double. `math.fsum` adds those exactly.
    """
    scores: list[float] = []
    step = _CHUNK // (len(points) + 1)
    for start in range(0, len(values), step):
        rows = values[start : start + step]
        mantissas, exponents = np.frexp(rows)
        leading = np.ldexp(np.trunc(mantissas * 2**24), exponents - 24)
        rest = rows - leading
        terms = np.column_stack([np.full(len(rows), intercept), leading * points, rest * points])
        scores += map(math.fsum, terms.tolist())
    return np.array(scores)
