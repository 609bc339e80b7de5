"""The oracle: try every model.

It uses nothing of the engine, nor `Problem.objective`, nor the constraints' normal form. Each constraint
class is read from its own meaning, so that a mistake in any of those shows up as a disagreement.
"""

import math
import time
from collections.abc import Iterator, Mapping
from itertools import combinations, islice, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcpa.base import limits
from lcpa.card.scorecard import Scorecard
from lcpa.core import tolerances
from lcpa.core.constraints import AtLeast, AtMost, Implies, Linear, MaxGroups, RiskRange
from lcpa.core.problem import Problem
from lcpa.core.result import Result, Stats, Status, TraceEntry
from lcpa.testing.calibration import Batch, Floats

MAX_MODELS = 5_000_000
_BATCH_CELLS = 200_000
_FREE_SCALE_ERROR = (
    1e-9  # how far above the infimum a numerically fitted scale and intercept can leave a loss
)


def brute_force(problem: Problem, pool_size: int = 1) -> Result:
    """Solve a small problem by enumeration. The status is "optimal" or "infeasible".

    The pool holds the best model on each of the `pool_size` best supports. More than `MAX_MODELS`
    coefficient vectors is a ValueError.
    """
    start = time.perf_counter()
    pool_size = limits.whole(pool_size, "pool_size", 1)
    count = count_models(problem.low, problem.high, problem.max_size)
    if count > MAX_MODELS:
        raise ValueError(f"the problem has over {MAX_MODELS:,} models, which is too many for brute_force")
    best: dict[bytes, tuple[float, Any, float, float]] = {}
    for model in _fitted_models(problem):
        support = (model[1] != 0).tobytes()
        if support not in best or model[0] < best[support][0]:
            best[support] = model
    names = {"feature_names": problem.feature_names, "label_name": problem.label_name, "event": problem.event}
    pool = [
        Scorecard(coef, intercept, scale, objective=objective, **names)  # type: ignore[arg-type]
        for objective, coef, intercept, scale in sorted(best.values(), key=lambda model: model[0])[:pool_size]
    ]
    objective = min((model[0] for model in best.values()), default=math.inf)
    bound = max(objective - _FREE_SCALE_ERROR, 0.0) if problem.free_scale else objective
    seconds = time.perf_counter() - start
    return Result(
        status=Status.OPTIMAL if pool else Status.INFEASIBLE,
        objective=objective,
        lower_bound=bound,
        model=pool[0] if pool else None,
        pool=pool,
        trace=[TraceEntry(seconds, objective, bound)],
        stats=Stats(nodes=int(count), core_seconds=seconds, seconds=seconds),
    )


def count_models(low: Any, high: Any, max_size: int) -> float:
    """How many integer vectors within the bounds have at most `max_size` non-zero entries."""
    by_size = np.zeros(max_size + 1)
    by_size[0] = 1
    for least, most in zip(low, high, strict=True):
        has_zero = int(least <= 0 <= most)
        with_one_more = np.concatenate([[0], by_size[:-1]]) * (most - least + 1 - has_zero)
        by_size = np.minimum(by_size * has_zero + with_one_more, 1e18)  # capped, so as not to overflow
    return float(by_size.sum())


def _coefficient_vectors(problem: Problem) -> Iterator[tuple[int, ...]]:
    """Every vector within the coefficient bounds and the size limits, smallest support first."""
    bounds = list(zip(problem.low.tolist(), problem.high.tolist(), strict=True))
    nonzero = [[value for value in range(low, high + 1) if value] for low, high in bounds]
    forced = {j for j, (low, high) in enumerate(bounds) if not low <= 0 <= high}
    optional = [j for j, values in enumerate(nonzero) if values and j not in forced]
    for size in range(max(problem.min_size, len(forced)), problem.max_size + 1):
        for chosen in combinations(optional, size - len(forced)):
            used = forced.union(chosen)
            yield from product(*(values if j in used else [0] for j, values in enumerate(nonzero)))


def _fitted_models(problem: Problem) -> Iterator[tuple[float, Any, float, float]]:
    """(objective, coef, intercept, scale) for every feasible coefficient vector."""
    rows, events, others = _distinct_rows(problem)
    ranges = [constraint for constraint in problem.constraints if isinstance(constraint, RiskRange)]
    examples = np.array([_vector(problem, r.example) for r in ranges]).reshape(-1, problem.n_features)
    with np.errstate(divide="ignore"):
        risks = np.array([[r.low, r.high] for r in ranges]).reshape(-1, 2)
        lows, highs = (np.log(risks) - np.log1p(-risks)).T
    constraints = list(problem.constraints)
    if problem.max_variables is not None:
        constraints.append(MaxGroups(list(problem.variables.values()), problem.max_variables))
    vectors = _coefficient_vectors(problem)
    while chunk := list(islice(vectors, 1 + _BATCH_CELLS // len(rows))):
        coefs = np.array(chunk)
        for constraint in constraints:
            coefs = coefs[_obeys(problem, constraint, coefs)]
        if not len(coefs):
            continue
        scores = coefs @ rows.T
        scores[np.abs(scores) < 1e-15 * (np.abs(coefs) @ np.abs(rows.T))] = (
            0  # a free scale would fit the noise
        )
        batch = Batch(scores, events, others, coefs @ examples.T, lows, highs)
        if problem.free_scale:
            loss, intercept, scale = batch.fit_free_scale()
        else:
            loss, intercept, scale = batch.fit_intercept(
                problem.scale, problem.intercept_bounds or (-math.inf, math.inf)
            )
        objective = loss + (coefs != 0) @ problem.penalties
        for i in np.flatnonzero(np.isfinite(loss)):
            yield float(objective[i]), coefs[i], float(intercept[i]), float(scale[i])


def _distinct_rows(problem: Problem) -> tuple[Floats, NDArray[Any], NDArray[Any]]:
    """The distinct rows of X, with each one's share of the total weight as an event and as a non-event."""
    X = problem.X.toarray() if hasattr(problem.X, "toarray") else problem.X
    weights = np.ones(problem.n_rows) if problem.weights is None else problem.weights
    kept = weights > 0
    rows, which = np.unique(np.asarray(X, dtype=np.float64)[kept], axis=0, return_inverse=True)
    shares, y = weights[kept] / weights.sum(), problem.y[kept]
    return rows, np.bincount(which.ravel(), shares * y), np.bincount(which.ravel(), shares * ~y)


def _column(problem: Problem, feature: str | int) -> int:
    return problem.feature_names.index(feature) if isinstance(feature, str) else feature


def _vector(problem: Problem, values: Mapping[Any, float]) -> Floats:
    vector = np.zeros(problem.n_features)
    for feature, value in values.items():
        vector[_column(problem, feature)] = value
    return vector


def _obeys(problem: Problem, constraint: Any, coefs: NDArray[Any]) -> Any:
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
            value = coefs @ _vector(problem, coef) + (coefs != 0) @ _vector(problem, used)
            largest = max(map(abs, [0, *coef.values(), *used.values()]))
            below, above = tolerances.ROW + tolerances.ROW_SHARE * np.maximum(largest, np.abs([low, high]))
            return (value >= low - below) & (value <= high + above)
        case RiskRange():
            return np.ones(len(coefs), dtype=bool)  # it restricts the intercept and the scale, when fitted
    raise ValueError(f"brute_force does not know the meaning of {constraint!r}")
