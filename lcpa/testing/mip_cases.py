"""Small integer programs with known optima, for the conformance suite."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lcpa.core.adapter import Model, Row


class Case(NamedTuple):
    name: str
    model: Model
    optimum: float  # inf when infeasible


def solvable(integers_only: bool) -> Iterator[Case]:
    """Cases that any solver finishes in milliseconds."""
    yield Case("no rows", _model([-3, 2, 4], [5, 7, 4], [1, -1, 2], []), -2.0)
    # Each row holds back a column of its own, so that the loss of any one row changes the optimum.
    rows = [_row(np.eye(6)[j] * (2 + j) + np.eye(6)[5], high=1 + (2 + j) * j) for j in range(5)]
    yield Case("every row binds", _model([0] * 5 + [1], [9] * 5 + [1], [-1] * 5 + [0], rows), -10.0)
    # The columns are alike until a lazy row tells them apart, which traps symmetry handling.
    for j in range(4):
        rows = [_row([1, 1, 1, 1], high=1), _row(1 - np.eye(4)[j], high=0)]
        yield Case("alike columns", _model([0] * 4, [1] * 4, [-1] * 4, rows), -1.0)
    # The best point is better than the start by one part in a million, so a default gap misses it.
    knapsack = _model([0] * 4 + [1], [1] * 5, [-6, -5, -5, -1, 10**6], [_row([5, 4, 4, 3, 0], high=8)])
    yield Case("a nearly optimal start", replace(knapsack, start=np.array([1.0, 0, 0, 1, 1])), 10**6 - 10.0)
    if integers_only:
        rows = [_row([-(2**40) - 1, 1], low=3)]
        yield Case("large numbers", _model([1, 0], [5, 2**48], [1, 1], rows), 2.0**40 + 5)
    else:
        rows = [_row([0.5, 1], low=1.25), _row([-0.75, 1], low=-1)]
        yield Case("a continuous column", _model([-5, 0], [5, 10], [0, 1], rows, integer=[True, False]), 0.5)
        yield _linked_reals()
    yield _value_columns()
    for seed in range(8):
        yield _random(seed)


def _linked_reals() -> Case:
    """Continuous coefficients beside their indicators, of which one may be used. The best is at a negative
    bound that is no whole number, and a third column is fixed at a fraction."""
    rows = [_row([1, 0, 0, 1.75, 0], low=0), _row([0, 1, 0, 0, -0.5], high=0), _row([0, 0, 0, 1, 1], high=1)]
    low, high = [-1.75, 0, 0.25, 0, 0], [0.5, 0.5, 0.25, 1, 1]
    model = _model(low, high, [1, -3, 1, 0.125, 0.125], rows, integer=[False] * 3 + [True] * 2)
    return Case("continuous columns with indicators", model, -1.375)


def _value_columns() -> Case:
    """Points from the set {-2, 1, 5}, with a column for each value, tied by equations."""
    rows = [_row([-1, 0, -2, 1, 5], 0, 0), _row([0, -1, 1, 1, 1], 0, 0), _row([1, 0, 0, 0, 0], high=4)]
    return Case("equations", _model([-2, 0, 0, 0, 0], [5, 1, 1, 1, 1], [-3, 1, 0, 1, 2], rows), -1.0)


def near_ties(integers_only: bool) -> Iterator[Case]:
    """Cases that take branching, and start from the second best point.

    A solver that is content with a gap stops at the start, or at the first point that it finds.
    """
    for seed in range(2):
        yield _near_tie("near ties, which a relative gap hides", seed, step=1, fixed_cost=10**8)
        if not integers_only:
            yield _near_tie("near ties, which an absolute gap hides", seed + 2, step=2**-11, fixed_cost=0)


def look_alikes() -> Iterator[tuple[Case, int]]:
    """Cases for lazy adapters, each with the number of its last rows to hide.

    The rows shown are the same under any order of the features, as in a master before its first cut. Each
    hidden row excludes one support, so the solver must branch among features that still look alike. Whatever
    order its symmetry handling prefers, some case keeps only a support that is out of that order.
    """
    n, size = 6, 3
    points, used = np.hsplit(np.eye(2 * n), 2)
    shown = [_row(2 * used.sum(axis=1), high=2 * size + 1)]
    shown += [_row(points[:, j] - 2 * used[:, j], high=0) for j in range(n)]
    for kept in ((0, 1, 2), (3, 4, 5), (0, 2, 4), (1, 3, 5), (1, 2, 5), (0, 3, 4)):
        others = [support for support in itertools.combinations(range(n), size) if support != kept]
        hidden = [_row(used[:, support].sum(axis=1), high=size - 1) for support in others]
        model = _model([0] * 2 * n, [2] * n + [1] * n, [-2] * n + [1] * n, shown + hidden)
        yield Case("columns that only look symmetric", model, -3.0 * size), len(hidden)


def infeasible() -> Iterator[Case]:
    rows = [_row([1, 1], low=3), _row([1, -1], low=0, high=0), _row([1, 0], high=1)]
    yield Case("contradictory rows", _model([0, 0], [4, 4], [1, 1], rows), math.inf)
    yield Case("no integer point", _model([-4, -4], [4, 4], [1, 0], [_row([2, -2], low=1, high=1)]), math.inf)


def hard() -> Case:
    """A market split around a planted solution: minutes of work at the least.

    The fixed cost shifts the optimum below zero, where an unset bound of 0 is seen to be wrong.
    """
    rng = np.random.default_rng(0)
    matrix = rng.integers(0, 100, (6, 50))
    return Case("a hard model", _market_split(matrix, matrix @ rng.integers(0, 2, 50), 1, -1000), -1000.0)


def _market_split(matrix: Any, sides: Any, step: float, fixed_cost: float) -> Model:
    """Cornuejols and Dawande's problem: choose 0/1 columns of the matrix whose sum is nearest to `sides`.

    The columns are the choices, each row's shortfall, each row's excess, and a 1 that bears the fixed cost.
    """
    m, n = matrix.shape
    rows = [_row([*matrix[i], *np.eye(m)[i], *-np.eye(m)[i], 0], sides[i], sides[i]) for i in range(m)]
    low, high = [0] * (n + 2 * m) + [1], [1] * n + [100 * n] * 2 * m + [1]
    return _model(low, high, [0] * n + [step] * 2 * m + [fixed_cost], rows)


def _near_tie(name: str, seed: int, step: float, fixed_cost: float) -> Case:
    matrix = np.random.default_rng(seed).integers(0, 100, (2, 12))
    sides, choices = matrix.sum(axis=1) // 2, np.array(list(itertools.product((0, 1), repeat=12)))
    shortfalls = sides - choices @ matrix.T
    misses = np.abs(shortfalls).sum(axis=1)
    second = np.where(misses > misses.min(), misses, math.inf).argmin()
    start = np.r_[choices[second], shortfalls[second].clip(0), (-shortfalls[second]).clip(0), 1.0]
    model = replace(_market_split(matrix, sides, step, fixed_cost), start=start)
    return Case(name, model, float(fixed_cost + step * misses.min()))


def _random(seed: int) -> Case:
    rng = np.random.default_rng(seed)
    low, high = [-2, -2, 0, 0, 1], [2, 1, 1, 3, 3]
    grid = np.array(list(itertools.product(*(range(a, b + 1) for a, b in zip(low, high, strict=True)))))
    matrix, cost = rng.integers(1, 6, (4, 5)) * rng.choice([-1, 1], (4, 5)), rng.integers(-9, 10, 5)
    centre = matrix @ rng.choice(grid)
    lows, highs = centre - np.array([math.inf, 1, 3, 0]), centre + np.array([1, math.inf, 2, 0])
    inside = ((grid @ matrix.T >= lows) & (grid @ matrix.T <= highs)).all(axis=1)
    rows = [_row(*parts) for parts in zip(matrix, lows, highs, strict=True)]
    return Case(f"random model {seed}", _model(low, high, cost, rows), float((grid[inside] @ cost).min()))


def _row(dense: Any, low: float = -math.inf, high: float = math.inf) -> Row:
    values = np.array(dense, dtype=float)
    return Row(np.flatnonzero(values), values[values != 0], float(low), float(high))


def _model(low: Any, high: Any, cost: Any, rows: Sequence[Row], integer: Any = True) -> Model:
    low, high, cost = (np.array(values, dtype=float) for values in (low, high, cost))
    return Model(low, high, np.full(len(cost), integer), cost, np.arange(len(cost), dtype=np.int64) % 2, rows)
