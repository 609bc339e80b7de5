"""Turn a problem's constraints into the arrays that the kernels propagate and price."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from lcpa.core import tolerances
from lcpa.core.constraints import Inequality
from lcpa.core.problem import Problem
from lcpa_ext.records import RULE, TERM, Spec

_MOST_LINEAR_SIDES = (
    32  # more are only propagated, since each costs every Newton step a pass over the columns
)
_STIFFNESS = 4.0  # of a side row's first penalty, against a loss whose curvature is at most 1/4


def make_spec(problem: Problem, sizes: NDArray[np.float64], pooled: bool) -> Spec:
    """`sizes` holds the largest magnitude in each column."""
    scale, rows = 0.0 if problem.free_scale else problem.scale, _merged(problem.rows)
    rules, starts, members = [], [0], list[int]()
    terms: list[tuple[int, float, float]] = []
    for row in rows:
        if row.logit and not scale:
            continue  # it limits the real scale and intercept, not the points
        first_term, first_group = len(terms), len(starts) - 1
        terms += [(j, row.coef.get(j, 0.0), row.used.get(j, 0.0)) for j in {**row.coef, **row.used}]
        terms += [(problem.n_features, 1.0, 0.0)] * row.logit
        for group in row.groups:
            members += group
            starts.append(len(members))
        unit = scale if row.logit else 1.0
        low, high = (row.low - tolerances.ROW) / unit, (row.high + tolerances.ROW) / unit
        rules.append(((first_term, len(terms)), (first_group, len(starts) - 1), low, high))
    return Spec(
        scale,
        problem.l0_penalty,
        problem.max_size,
        pooled,
        np.array(rules, RULE),
        np.array(terms, TERM),
        np.array(starts, np.intc),
        np.array(members, np.intc),
        *_sides(rows, sizes, scale),
    )


def _merged(rows: tuple[Inequality, ...]) -> list[Inequality]:
    """Rows with the same terms become one, so that a contradiction between them shows at once."""
    merged: dict[object, Inequality] = {}
    for row in rows:
        key = (frozenset(row.coef.items()), frozenset(row.used.items()), row.groups, row.logit)
        twin = merged.get(key, row)
        merged[key] = replace(row, low=max(row.low, twin.low), high=min(row.high, twin.high))
    return list(merged.values())


def _sides(
    rows: list[Inequality], sizes: NDArray[np.float64], scale: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The rows that are linear in the coefficients as log-odds."""
    linear = [row for row in rows if scale and len(row.coef) > 1 and not (row.logit or row.used)]
    priced = [row for row in rows if row.logit] + linear[:_MOST_LINEAR_SIDES]
    sides, limits = np.zeros((len(priced), len(sizes) + 2)), np.zeros((3, len(priced)))
    for r, row in enumerate(priced):
        features, unit = list(row.coef), 1.0 if row.logit else scale
        sides[r, features], sides[r, -2] = list(row.coef.values()), row.logit
        weights = sides[r, features] / np.where(sizes[features] > 0, sizes[features], 1)
        slack = tolerances.ROW if scale else 0.0
        stiffness = _STIFFNESS / max(np.square(weights).max(initial=row.logit), 1e-200)
        limits[:, r] = unit * (row.low - slack), unit * (row.high + slack), stiffness
    return sides, limits
