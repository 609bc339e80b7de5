"""Each constraint on the points, read from its own meaning, for the oracle."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcpa.constraints import (
    Accept,
    AtLeast,
    AtMost,
    Implies,
    Linear,
    MaxGroups,
    MaxPoints,
    OperatingPoint,
    RiskRange,
)
from lcpa.core import tolerances
from lcpa.core.point_rules import Points
from lcpa.core.problem import Problem
from lcpa.testing.calibration import Floats


def dense(problem: Problem) -> Floats:
    """The table as doubles."""
    return np.asarray(problem.X.toarray() if hasattr(problem.X, "toarray") else problem.X, dtype=np.float64)


def vector(problem: Problem, values: Mapping[Any, float]) -> Floats:
    """One entry for each feature."""
    entries = np.zeros(problem.n_features)
    for feature, value in values.items():
        entries[_column(problem, feature)] = value
    return entries


class RiskRanges(NamedTuple):
    """A row for each `RiskRange`'s example, and the limits on its log-odds."""

    examples: Floats
    lows: Floats
    highs: Floats


def risk_ranges(problem: Problem) -> RiskRanges:
    ranges = [constraint for constraint in problem.constraints if isinstance(constraint, RiskRange)]
    examples = np.array([vector(problem, r.example) for r in ranges]).reshape(-1, problem.n_features)
    with np.errstate(divide="ignore"):
        risks = np.array([[r.low, r.high] for r in ranges]).reshape(-1, 2)
        return RiskRanges(examples, *(np.log(risks) - np.log1p(-risks)).T)


def costs(problem: Problem, coefs: NDArray[Any]) -> Floats:
    """The penalty of each coefficient vector."""
    total = (coefs != 0) @ problem.l0_penalties
    for j, function in problem.point_penalty.items():
        values, which = np.unique(coefs[:, j], return_inverse=True)
        total += np.array([function(value) if value else 0.0 for value in values.tolist()])[which]
    return total


def limits_on(problem: Problem, coefs: NDArray[Any], unknown: Sequence[int]) -> tuple[Floats, Floats]:
    """(weights, limits), such that the coefficients c of the `unknown` features, which are used, must meet
    weights @ c <= limits. The limits have a row for each vector of the other features' points. Under a free
    scale, which would multiply a tolerance, they include none."""
    known, unknown = np.where(np.isin(np.arange(problem.n_features), unknown), 0, coefs), list(unknown)
    low, high = (ends[unknown] for ends in problem.coef_bounds)
    found = [*zip(np.eye(len(unknown)), high, strict=True), *zip(-np.eye(len(unknown)), -low, strict=True)]
    for constraint in problem.constraints:
        if isinstance(constraint, MaxPoints):
            most = constraint.n if problem.free_scale else _widened(0, constraint.n, 1)[1]
            left = most - np.abs(known).sum(axis=1)
            found += [(np.array(signs), left) for signs in product((-1.0, 1.0), repeat=len(unknown))]
        elif isinstance(constraint, Linear) and (weights := vector(problem, constraint.coef)[unknown]).any():
            value = known @ vector(problem, constraint.coef) + (coefs != 0) @ vector(problem, constraint.used)
            least, most = (constraint.low, constraint.high) if problem.free_scale else _ends(constraint)
            found += [(weights, most - value)] * (most < np.inf) + [(-weights, value - least)] * (
                least > -np.inf
            )
    limits = np.column_stack([np.broadcast_to(limit, len(coefs)) for _, limit in found])
    return np.array([weights for weights, _ in found]), limits


def _widened(low: float, high: float, largest_weight: float) -> tuple[float, float]:
    below, above = tolerances.ROW + tolerances.ROW_SHARE * np.maximum(largest_weight, np.abs([low, high]))
    return low - float(below), high + float(above)


def _ends(rule: Linear) -> tuple[float, float]:
    return _widened(rule.low, rule.high, max(map(abs, [0, *rule.coef.values(), *rule.used.values()])))


def obeys(problem: Problem, constraint: Any, coefs: NDArray[Any], unknown: Sequence[int] = ()) -> Any:
    """Which of the coefficient vectors obey the constraint. The `unknown` features are used, and what depends
    on their coefficients is left to `limits_on`."""

    def n_used(features: Any) -> Any:
        return np.count_nonzero(coefs[:, sorted({_column(problem, f) for f in features})], axis=1)

    match constraint:
        case AtMost(features, n):
            return n_used(features) <= n
        case AtLeast(features, n):
            return n_used(features) >= n
        case Implies(feature, any_of):
            return (n_used([feature]) == 0) | (n_used(any_of) > 0)
        case MaxGroups(groups, n):
            return sum((n_used(group) > 0 for group in groups), np.zeros(len(coefs))) <= n
        case MaxPoints(n):
            whole = np.abs(coefs[:, ~problem.continuous]).sum(axis=1)
            known = np.abs(np.delete(coefs, list(unknown), axis=1)).sum(axis=1)
            return (known <= _widened(0, n, 1)[1]) & ((whole < n) | ~coefs[:, problem.continuous].any(axis=1))
        case Linear(coef, used):
            if vector(problem, coef)[list(unknown)].any():
                return np.ones(len(coefs), dtype=bool)
            value = coefs @ vector(problem, coef) + (coefs != 0) @ vector(problem, used)
            low, high = _ends(constraint)
            return (value >= low) & (value <= high)
        case RiskRange():
            return np.ones(len(coefs), dtype=bool)  # it restricts the intercept and the scale, when fitted
        case OperatingPoint():
            return _has_cutoff(problem, constraint, coefs)
        case Accept(function):
            asked = (
                Points(problem.feature_names, np.flatnonzero(c).tolist(), c[c != 0].tolist()) for c in coefs
            )
            return np.fromiter(map(function, asked), bool, len(coefs))
    raise ValueError(f"brute_force does not know the meaning of {constraint!r}")


def _has_cutoff(problem: Problem, rule: OperatingPoint, coefs: NDArray[Any]) -> Any:
    """Try each row's score as the cut-off, and one that flags no row."""
    X, y = dense(problem), problem.y
    weights = np.ones(len(y)) if problem.weights is None else problem.weights
    by = X[:, _column(problem, rule.by)] if isinstance(rule.by, str) else rule.by
    groups = [np.ones(len(y), bool)] if by is None else [by == value for value in set(by.tolist())]
    events, others = (
        np.array([part / part.sum() for group in groups if (part := weights * group * side).any()]).T
        for side in (y, ~y)
    )
    scores = sum(coefs[:, [j]] * X[:, j] for j in range(problem.n_features))
    found = np.zeros(len(coefs), bool)
    for cutoffs in [np.inf, *np.asarray(scores).T[:, :, None]]:
        caught, cleared = (scores >= cutoffs) @ events, (scores < cutoffs) @ others
        meets = caught.min(axis=1) >= rule.sensitivity - tolerances.RATE
        meets &= cleared.min(axis=1) >= rule.specificity - tolerances.RATE
        if rule.max_difference is not None:
            differences = np.maximum(np.ptp(caught, axis=1), np.ptp(cleared, axis=1))
            meets &= differences <= rule.max_difference + tolerances.RATE
        found |= meets
    return found


def _column(problem: Problem, feature: str | int) -> int:
    return problem.feature_names.index(feature) if isinstance(feature, str) else feature
