"""Checks on what an adapter says, wherever the core can tell."""

import math
from collections.abc import Iterable

import numpy as np

from lcpa.core.adapter import AdapterError, Ending, Model, Outcome, Row, Vector

# Ten times the solvers' feasibility tolerance, relative to the size of a row. A larger miss is a fault.
FEASIBLE = 1e-5
# How far a bound may pass the cost of a point that is exactly feasible: 1e-8 of loss in floating-point units,
# plus the rounding of a large cost.
OVERSHOOT = 5e-5
OVERSHOOT_RELATIVE = 1e-9
# The least by which a row must miss a point for every solver to notice, however small the row.
LEAST_MISS = 1e-3
OWN_ROWS = (
    "An adapter must not add rows of its own: give a rule to Problem(constraints=...), and a valid cut to "
    "solve(user_cuts=...)"
)


def as_point(model: Model, values: object) -> Vector:
    """What an adapter passed as a point, if it has one finite number per column."""
    point = np.array(values, dtype=float)
    if point.shape != model.cost.shape or not np.isfinite(point).all():
        raise AdapterError(f"the backend gave a point that is not {len(model.cost)} finite numbers")
    return point


def fingerprint(point: Vector) -> int:
    """The same for points that differ by no more than a solver's noise."""
    return hash((np.round(point, 5) + 0.0).tobytes())  # adding 0 turns -0.0 into 0.0


def flaw(model: Model, point: Vector, tolerance: float = FEASIBLE) -> str | None:
    """Why `point` is not feasible, or None if it is."""
    size = np.maximum(np.abs(point), 1)
    outside = np.maximum(model.low - point, point - model.high) > tolerance * size
    if outside.any():
        return f"lies outside the bounds of column {outside.argmax()}"
    fractional = model.integer & (np.abs(point - np.rint(point)) > tolerance)
    if fractional.any():
        return f"is fractional in integer column {fractional.argmax()}"
    matrix, low, high = model.matrix()
    activity = matrix @ point
    broken = np.maximum(low - activity, activity - high) > tolerance * (1 + abs(matrix) @ size)
    return f"breaks row {broken.argmax()}" if broken.any() else None


def miss(row: Row, point: Vector) -> float:
    """By how much the point breaks the row; not positive if it meets it."""
    activity = float(row.values @ point[row.indices])
    return max(row.low - activity, activity - row.high)


def clearly_cuts_off(row: Row, point: Vector) -> bool:
    """Solvers scale a row by its largest entry or its side, and then forgive a miss under their tolerance."""
    sides = [abs(side) for side in (row.low, row.high) if math.isfinite(side)]
    return miss(row, point) > max(LEAST_MISS, FEASIBLE * max([float(np.abs(row.values).max()), *sides]))


def check_outcome(model: Model, outcome: Outcome) -> list[Vector]:
    """The outcome's distinct points, cheapest first, once it is found to agree with itself and the model."""
    if not isinstance(outcome, Outcome) or not isinstance(outcome.status, Ending):
        raise AdapterError(f"the backend returned {outcome!r}, not an Outcome with an Ending")
    if math.isnan(outcome.bound):
        raise AdapterError("the backend's bound is NaN; an unknown bound is -inf")
    distinct = {fingerprint(point): point for point in (as_point(model, values) for values in outcome.points)}
    points = sorted(distinct.values(), key=lambda point: float(model.cost @ point))
    for point in points:
        if reason := flaw(model, point):
            raise AdapterError(f"the backend returned a point that {reason}")
    if outcome.status is Ending.OPTIMAL and not points:
        raise AdapterError("the backend reported an optimum but returned no point")
    if points:  # a solver's own point is only nearly feasible, so its cost is only nearly a limit
        cost = float(model.cost @ points[0])
        _refuse_above(claim(outcome), cost, slack=100 * (OVERSHOOT + OVERSHOOT_RELATIVE * abs(cost)))
    return points


def check_bound(model: Model, bound: float, witnesses: Iterable[Vector]) -> None:
    """Refuse a bound above the cost of any witness that is a point of the model."""
    for witness in witnesses:
        cost = float(model.cost @ witness)
        if bound > cost and flaw(model, witness, tolerance=0.0) is None:
            _refuse_above(bound, cost, slack=OVERSHOOT + OVERSHOOT_RELATIVE * abs(cost))


def claim(outcome: Outcome) -> float:
    """The bound that an outcome asserts."""
    return math.inf if outcome.status is Ending.INFEASIBLE else outcome.bound


def _refuse_above(bound: float, cost: float, slack: float) -> None:
    if bound == math.inf:
        raise AdapterError(f"the backend's bound says infeasible, but a feasible point is known. {OWN_ROWS}")
    if bound > cost + slack:
        raise AdapterError(
            f"the backend's bound, {bound:.12g}, is above a feasible point's cost, {cost:.12g}. {OWN_ROWS}"
        )
