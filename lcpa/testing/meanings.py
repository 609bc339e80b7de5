"""Each constraint on the points, read from its own meaning, for the oracle."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcpa.constraints import Accept, AtLeast, AtMost, Implies, Linear, MaxGroups, OperatingPoint, RiskRange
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


def obeys(problem: Problem, constraint: Any, coefs: NDArray[Any]) -> Any:
    """Which of the coefficient vectors obey the constraint."""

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
        case Linear(coef, used, low, high):
            value = coefs @ vector(problem, coef) + (coefs != 0) @ vector(problem, used)
            largest = max(map(abs, [0, *coef.values(), *used.values()]))
            below, above = tolerances.ROW + tolerances.ROW_SHARE * np.maximum(largest, np.abs([low, high]))
            return (value >= low - below) & (value <= high + above)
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
