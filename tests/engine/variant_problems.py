"""The problems of medium.py and banded.py, with costs on points, continuous features or an offset."""

import math
from functools import cache

import banded
import medium
import numpy as np

import lcpa
from lcpa.constraints import MaxPoints

KINDS = ("costs", "points", "offset", "continuous")


def random_costs(rng, count):
    """A ridge, a lasso, a set of values, or any costs at all; on every feature or on some."""
    rate, barred = rng.choice([0.001, 0.01]), int(rng.choice([1, 2]))
    table = rng.choice([0, 0.002, 0.02, math.inf], 9, p=[0.3, 0.3, 0.3, 0.1])
    functions = [
        lambda p: rate * p * p,
        lambda p: rate * abs(p),
        lambda p: math.inf if abs(p) == barred else 0,
        lambda p: table[p],
    ]
    if rng.random() < 0.7:
        return functions[rng.integers(4)]
    return {j: functions[rng.integers(4)] for j in range(count) if rng.random() < 0.7}


def random_offset(rng, y):
    rows = len(y)
    offsets = [
        rng.normal(0, 0.6, rows) + 0.5 * y,
        rng.normal(0, 0.05, rows) - 3,
        rng.choice([-0.7, 0, 1.3], rows),
        rng.normal(0, 30, rows),
    ]
    return offsets[rng.choice(4, p=[0.5, 0.15, 0.2, 0.15])]


def narrower(problem, count, **settings):
    """The problem on its first features, without the constraints that name others."""
    X = problem.X[:, :count]
    given = {"sample_weight": problem.row_weights, "risks": problem.risks, "scale": problem.scale}
    given |= {"max_size": min(problem.max_size, 3), "min_size": problem.min_size}
    given |= {"l0_penalty": problem.l0_penalties[:count], "intercept_bounds": problem.intercept_bounds}
    given["coef_bounds"] = problem.low[:count], problem.high[:count]
    given["constraints"] = [
        row.source
        for row in problem.rows
        if not isinstance(row.source, str)
        and all(j < count for j in [*row.coef, *row.used, *(j for group in row.groups for j in group)])
    ]
    return lcpa.Problem(X, problem.y, **(given | settings))


@cache
def problem_for(kind, seed):
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    problem = medium.plain(seed) if seed % 2 else banded.banded_problem(seed, False, seed % 4 == 0)
    count = min(problem.n_features, 6 if problem.free_scale else 9)
    wide = {"coef_bounds": [(-3, 3), (0, 4), (-3, 2)][rng.integers(3)]}
    if kind == "costs":
        return narrower(problem, count, point_penalty=random_costs(rng, count), **wide)
    if kind == "points":
        return narrower(problem, count, constraints=[MaxPoints(int(rng.integers(2, 7)))], **wide)
    if kind == "offset":
        return narrower(
            problem, count + 2 * (count + 2 <= problem.n_features), offset=random_offset(rng, problem.y)
        )
    features = rng.choice(5, rng.integers(1, 3), replace=False).tolist()
    return narrower(problem, 5, continuous=features, constraints=(), intercept_bounds=(-4, 4))
