"""The oracle: try every model.

It uses nothing of the engine, nor `Problem.objective`, nor the normal forms of constraints and costs. Each
constraint class is read from its own meaning, so that a mistake in any of those shows up as a disagreement.
"""

import math
import time
from collections.abc import Hashable, Iterable, Iterator
from itertools import combinations, islice, product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcpa.base import limits
from lcpa.card.scorecard import Scorecard
from lcpa.constraints import MaxGroups
from lcpa.core import tolerances
from lcpa.core.problem import Problem
from lcpa.core.result import Result, Stats, Status, TraceEntry
from lcpa.testing.calibration import Batch, Floats, pivots
from lcpa.testing.continuous import ContinuousBatch
from lcpa.testing.losses import Rows, best_whole_intercept, rows_of
from lcpa.testing.meanings import RiskRanges, costs, obeys, risk_ranges

MAX_MODELS = 5_000_000
MAX_CONTINUOUS = 6  # features in one model
_FITS_PER_CONTINUOUS = 100  # a vector with continuous features counts as so many
_BATCH_CELLS = 200_000
_FIT_ERROR = 1e-9  # how far above the infimum a fitted scale or continuous coefficient can leave a loss
_LARGE = 1e4  # of a score
_FAR = 100  # a column this many spans from 0 is moved there


class _Fit(NamedTuple):
    objective: float
    loss: float
    penalty: float
    intercept: float
    scale: float
    coef: NDArray[Any]
    log_odds: Floats  # of the distinct rows


def brute_force(problem: Problem, pool_size: int = 1, *, within: float | None = None) -> Result:
    """Solve a small problem by enumeration. The status is "optimal" or "infeasible".

    The pool is that of `solve`, or with `within` that of `near_optimal`. More than `MAX_MODELS` coefficient
    vectors is a ValueError, or with continuous features a hundredth of that.
    """
    start = time.perf_counter()
    pool_size = limits.whole(pool_size, "pool_size", 1)
    count = _checked_count(problem)
    rows = rows_of(problem)
    fits = _fitted_models(problem, rows)
    if within is None:
        members = _best_that_differ(_best_by_support(fits), rows, pool_size)
    else:
        problem.require_logistic_loss("within")
        problem.require_whole_points("within, which lists every vector of points,")
        members = _near_optimal(problem, fits, limits.real(within, "within", 0))
    fields: dict[str, Any] = {
        "feature_names": problem.feature_names,
        "continuous": np.flatnonzero(problem.continuous).tolist(),
        "has_offset": problem.offset is not None,
        "scores_only": problem.loss is not None,
        "label_name": problem.label_name,
        "event": problem.event,
    }
    pool = [
        Scorecard(fit.coef, fit.intercept, fit.scale, objective=fit.objective, penalty=fit.penalty, **fields)
        for fit in members
    ]
    objective = members[0].objective if members else math.inf
    fitted = problem.free_scale or problem.has_continuous
    bound = max(objective - _FIT_ERROR, problem.least_loss) if fitted else objective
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


def _checked_count(problem: Problem) -> float:
    (low, high), most = problem.coef_bounds, MAX_MODELS
    if problem.has_continuous:
        most //= _FITS_PER_CONTINUOUS
    if min(problem.continuous.sum(), problem.max_size) > MAX_CONTINUOUS:
        raise ValueError(f"brute_force fits at most {MAX_CONTINUOUS} continuous features in one model")
    optional = (low <= 0) & (high >= 0)
    n_values = high - low + 1 - optional
    for j in [*problem.point_penalty, *np.flatnonzero(problem.continuous).tolist()]:
        n_values[j] = len(_values(problem, j))
    count = _count(optional.tolist(), n_values.tolist(), problem.max_size)
    if count > most:
        raise ValueError(f"the problem has over {most:,} models, which is too many for brute_force")
    return count


def _values(problem: Problem, j: int) -> list[float]:
    """The feature's allowed values but 0. One stands for all of a continuous feature's."""
    low, high = (ends.item(j) for ends in problem.coef_bounds)
    if problem.continuous[j]:
        return [high or low] if high or low else []
    cost = problem.point_penalty.get(j, lambda _: 0.0)
    return [value for value in range(int(low), int(high) + 1) if value and cost(value) < math.inf]


def count_models(low: Any, high: Any, max_size: int) -> float:
    """How many integer vectors within the bounds have at most `max_size` non-zero entries."""
    optional = (np.asarray(low) <= 0) & (np.asarray(high) >= 0)
    return _count(optional.tolist(), (np.subtract(high, low) + 1 - optional).tolist(), max_size)


def _count(optional: Iterable[bool], n_values: Iterable[int], max_size: int) -> float:
    by_size = np.zeros(max_size + 1)
    by_size[0] = 1
    for has_zero, others in zip(optional, n_values, strict=True):
        with_one_more = np.concatenate([[0], by_size[:-1]]) * others
        by_size = np.minimum(by_size * has_zero + with_one_more, 1e18)  # capped, so as not to overflow
    return float(by_size.sum())


def _coefficient_vectors(problem: Problem) -> Iterator[tuple[float, ...]]:
    """Every vector of allowed values within the size limits, smallest support first."""
    bounds = zip(*problem.coef_bounds, strict=True)
    nonzero = [_values(problem, j) for j in range(problem.n_features)]
    forced = {j for j, (low, high) in enumerate(bounds) if not low <= 0 <= high}
    optional = [j for j, values in enumerate(nonzero) if values and j not in forced]
    for size in range(max(problem.min_size, len(forced)), problem.max_size + 1):
        for chosen in combinations(optional, size - len(forced)):
            used = forced.union(chosen)
            yield from product(*(values if j in used else [0] for j, values in enumerate(nonzero)))


def _best_by_support(fits: Iterator[_Fit]) -> list[_Fit]:
    """Best first. Of models that tie on a support, the one with the smallest points and intercept."""

    def rank(fit: _Fit) -> tuple[Any, ...]:
        level = fit.objective // tolerances.TIE
        return level, np.abs(fit.coef).sum(), abs(fit.intercept), fit.coef.tolist()

    best: dict[bytes, _Fit] = {}
    for fit in fits:
        incumbent = best.setdefault((fit.coef != 0).tobytes(), fit)
        if fit.objective < incumbent.objective + tolerances.TIE and rank(fit) < rank(incumbent):
            objective = min(fit.objective, incumbent.objective)
            best[(fit.coef != 0).tobytes()] = fit._replace(objective=objective)
        elif fit.objective < incumbent.objective:
            best[(fit.coef != 0).tobytes()] = incumbent._replace(objective=fit.objective)
    return sorted(best.values(), key=lambda fit: fit.objective)


def _best_that_differ(fits: list[_Fit], rows: Rows, count: int) -> list[_Fit]:
    def same(one: _Fit, other: _Fit) -> bool:
        if abs(one.loss - other.loss) > tolerances.OPTIMAL:
            return False
        difference = (np.tanh(one.log_odds / 2) - np.tanh(other.log_odds / 2)) / 2
        if rows.loss is not None:
            difference = one.log_odds - other.log_odds
            difference -= difference.mean()
        return math.sqrt((rows.events + rows.others) @ difference**2) <= tolerances.SAME_RISK

    members: list[_Fit] = []
    for fit in fits:
        if len(members) < count and not any(same(fit, member) for member in members):
            members.append(fit)
    return members


def _near_optimal(problem: Problem, fits: Iterator[_Fit], within: float) -> list[_Fit]:
    def is_near(fit: _Fit) -> bool:
        return fit.objective <= best * (1 + within) + tolerances.TIE

    near, best = [], math.inf
    for fit in fits:
        best = min(best, fit.objective)
        if is_near(fit):
            near.append(fit)
    smallest: dict[Hashable, _Fit] = {}
    for fit in sorted(filter(is_near, near), key=lambda fit: (fit.penalty, np.abs(fit.coef).sum())):
        factor = max(math.gcd(*fit.coef.tolist()), 1) if problem.free_scale else 1
        smallest.setdefault(tuple(fit.coef // factor), fit)
    return sorted(smallest.values(), key=lambda fit: fit.objective)


def _fitted_models(problem: Problem, rows: Rows) -> Iterator[_Fit]:
    """Every feasible coefficient vector, with its best intercept, scale and continuous coefficients."""
    ranges, constraints = risk_ranges(problem), list(problem.constraints)
    if problem.max_variables is not None:
        constraints.append(MaxGroups(list(problem.variables.values()), problem.max_variables))
    # Sums of columns that are far from 0 would lose their variation, so scores are taken from a nearby row.
    origin: Floats = np.where(np.abs(rows.values[0]) > _FAR * np.ptp(rows.values, axis=0), rows.values[0], 0)
    origin = origin if problem.free_scale else np.round(origin) * ~problem.continuous
    rows, ranges = (
        rows._replace(values=rows.values - origin),
        ranges._replace(examples=ranges.examples - origin),
    )
    is_open = problem.continuous & (problem.coef_bounds[0] < problem.coef_bounds[1])
    vectors = _coefficient_vectors(problem)
    while chunk := list(islice(vectors, 1 + _BATCH_CELLS // len(rows.values))):
        every = np.array(chunk)
        uses = (every != 0) & is_open
        for used in np.unique(uses, axis=0) if is_open.any() else uses[:1]:
            coefs, unknown = every[(uses == used).all(axis=1)], np.flatnonzero(used).tolist()
            for constraint in constraints:
                coefs = coefs[obeys(problem, constraint, coefs, unknown)]
            if len(coefs):
                yield from _fit_batch(problem, rows, ranges, origin, coefs, unknown)


def _fit_batch(
    problem: Problem, rows: Rows, ranges: RiskRanges, origin: Floats, coefs: NDArray[Any], unknown: list[int]
) -> Iterator[_Fit]:
    """`origin` has been taken off the rows, which adds `shift` to each vector's intercept."""
    penalty, shift = costs(problem, coefs), coefs @ origin
    least, most = problem.intercept_bounds or (-math.inf, math.inf)
    if unknown:
        continuous = ContinuousBatch(problem, rows, ranges, coefs, unknown)
        if problem.free_scale:
            loss, intercept, scale, coefs = continuous.fit_free_scale()
        else:
            least, most = (least, most) if problem.loss is None else problem.intercept_range
            loss, intercept, scale, coefs = continuous.fit_intercept((least + shift, most + shift))
        scores, shift = coefs @ rows.values.T, coefs @ origin
    elif problem.loss is not None:
        scores, scale = coefs @ rows.values.T, np.full(len(coefs), problem.scale)
        pairs = zip(scores, shift.tolist(), strict=True)
        fits = [best_whole_intercept(rows, row, problem.scale, (least + by, most + by)) for row, by in pairs]
        loss, intercept = np.array(fits).T
    else:
        scores, pivot = _exact_scores(rows, coefs)
        shift, examples = shift + pivot, coefs @ ranges.examples.T - pivot[:, None]
        batch = Batch(scores, rows.offset, rows.events, rows.others, examples, ranges.lows, ranges.highs)
        if problem.free_scale:
            loss, intercept, scale = batch.fit_free_scale()
        else:
            loss, intercept, scale = batch.fit_intercept(problem.scale, (least + shift, most + shift), shift)
    feasible = np.isfinite(loss)
    log_odds = scale[feasible, None] * (scores[feasible] + intercept[feasible, None]) + rows.offset
    numbers = (part[feasible].tolist() for part in (loss + penalty, loss, penalty, intercept - shift, scale))
    return map(_Fit, *numbers, coefs[feasible], log_odds)


def _exact_scores(rows: Rows, coefs: NDArray[Any]) -> tuple[Floats, Floats]:
    """The scores less a whole number for each vector, and those numbers."""
    values, pivot = rows.values, np.zeros(len(coefs))
    scores = coefs @ values.T
    if np.abs(scores).max() > _LARGE:  # whole parts sum exactly, so the fractions keep their digits
        pivot = np.rint(pivots(scores, rows.events, rows.others))
        scores = (coefs @ np.rint(values).T - pivot[:, None]) + coefs @ (values - np.rint(values)).T
    noise = 1e-15 * np.minimum(np.abs(coefs) @ np.abs(values.T), _LARGE)
    scores[np.abs(scores) < noise] = 0  # a free scale would fit it
    return scores, pivot
