"""Turn a problem's constraints into the arrays that the kernels propagate and price."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from lcpa.core.constraints import Inequality
from lcpa.core.problem import Problem
from lcpa_ext.records import CONSTRAINT_ROW, TERM, Spec

# More linear rows are only propagated, since each priced one costs every Newton step a pass over the columns.
_MOST_PRICED = 32
# Of a priced row's first penalty, against a loss whose curvature is at most 1/4.
_STIFFNESS = 4.0

_Limited = tuple[Inequality, float, float]


def variable_row(problem: Problem) -> Inequality | None:
    """The row whose groups the search branches on: of those with disjoint groups, the widest."""

    def features(row: Inequality) -> list[int]:
        return [j for group in row.groups for j in group]

    binding = (row for row in problem.rows if row.groups and row.high < len(row.groups))
    disjoint = (row for row in binding if len(set(features(row))) == len(features(row)))
    return max(disjoint, key=lambda row: (len(features(row)), -row.high), default=None)


def _families(problem: Problem, variables: Inequality | None) -> NDArray[np.intc]:
    """Features that stand in for one another: those of one variable, or of one group that is branched on."""
    families = np.full(problem.n_features, -1, np.intc)
    related = [group for group in problem.variables.values() if len(group) > 1]
    for number, group in enumerate([*related, *(variables.groups if variables else ())]):
        families[list(group)] = number
    return families


def make_spec(problem: Problem, sizes: NDArray[np.float64]) -> Spec:
    """`sizes` holds the largest magnitude in each column."""
    scale = 0.0 if problem.free_scale else problem.scale
    limited = _merged(problem.rows, scale)
    variables, place = variable_row(problem), -1
    rows, starts, members = list[object](), [0], list[int]()
    terms: list[tuple[int, float, float, float]] = []
    for row, low, high in limited:
        if row.logit and not scale:
            continue  # it limits the real scale and intercept, not the points
        if variables is not None and row.groups == variables.groups:
            place = len(rows)
        first_term, first_group = len(terms), len(starts) - 1
        for j in row.coef | row.used | row.magnitude:
            terms.append((j, row.coef.get(j, 0.0), row.used.get(j, 0.0), row.magnitude.get(j, 0.0)))
        terms += [(problem.n_features, 1.0, 0.0, 0.0)] * row.logit
        for group in row.groups:
            members += group
            starts.append(len(members))
        unit = scale if row.logit else 1.0
        rows.append(((first_term, len(terms)), (first_group, len(starts) - 1), low / unit, high / unit))
    return Spec(
        scale,
        np.array(problem.penalties, np.float64),
        problem.max_size,
        np.array(rows, CONSTRAINT_ROW),
        np.array(terms, TERM),
        np.array(starts, np.intc),
        np.array(members, np.intc),
        *_priced(limited, sizes, scale),
        place,
        _families(problem, variables),
        _max_points(problem),
        tuple(np.flatnonzero(problem.continuous).tolist()),
        tuple((j, int(problem.low[j]), costs) for j, costs in problem.extra_costs.items()),
    )


def _max_points(problem: Problem) -> float:
    """The least limit on the sum of all the points' magnitudes."""
    every_point = (
        dict.fromkeys(range(problem.n_features), 1.0) if any(r.magnitude for r in problem.rows) else None
    )
    limits = (
        row.limits[1] for row in problem.rows if row.magnitude == every_point and not (row.coef or row.used)
    )
    return min(limits, default=math.inf)


def plain_spec(count: int) -> Spec:
    """For so many features, at scale 1, with no penalty, constraint or limit on size."""
    rows, terms, starts = np.empty(0, CONSTRAINT_ROW), np.empty(0, TERM), np.zeros(1, np.intc)
    priced = np.empty((0, count + 1)), np.empty((3, 0))
    return Spec(1.0, np.zeros(count), count, rows, terms, starts, starts, *priced)


def _merged(rows: Iterable[Inequality], scale: float) -> list[_Limited]:
    """Each row with its limits. Rows with the same terms become one, so that a contradiction shows at once.

    A free scale and intercept are fitted to a risk range's own ends, which leaves the tolerance for rounding.
    """
    merged: dict[object, _Limited] = {}
    for row in rows:
        weights = (frozenset(part.items()) for part in (row.coef, row.used, row.magnitude))
        key = (*weights, row.groups, row.logit)
        low, high = (row.low, row.high) if row.logit and not scale else row.limits
        _, other_low, other_high = merged.get(key, (row, low, high))
        merged[key] = row, max(low, other_low), min(high, other_high)
    return list(merged.values())


def _priced(
    limited: list[_Limited], sizes: NDArray[np.float64], scale: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The rows that are linear in the coefficients as log-odds."""
    linear = [
        (row, low, high)
        for row, low, high in limited
        if len(row.coef) > 1 and not (row.logit or row.used or row.magnitude)
    ]
    chosen = [entry for entry in limited if entry[0].logit] + linear[: _MOST_PRICED if scale else 0]
    rows, limits = np.zeros((len(chosen), len(sizes) + 1)), np.zeros((3, len(chosen)))
    for r, (row, low, high) in enumerate(chosen):
        features, unit = list(row.coef), 1.0 if row.logit else scale
        rows[r, features], rows[r, -1] = list(row.coef.values()), row.logit
        weights = rows[r, features] / np.where(sizes[features] > 0, np.maximum(sizes[features], 1e-200), 1)
        stiffness = _STIFFNESS / np.clip(np.abs(weights).max(initial=row.logit), 1e-100, 1e100) ** 2
        limits[:, r] = unit * low, unit * high, stiffness
    return rows, limits
