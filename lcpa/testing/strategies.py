"""A Hypothesis strategy for small, awkward problems that `brute_force` solves in milliseconds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from lcpa.base import limits
from lcpa.base.arrays import default_names
from lcpa.constraints import (
    Accept,
    AtLeast,
    AtMost,
    Constraint,
    Implies,
    Linear,
    MaxGroups,
    MaxPoints,
    OperatingPoint,
    RiskRange,
)
from lcpa.core.problem import Problem
from lcpa.testing.enumeration import count_models
from lcpa.testing.tables import (
    BINARY_COLUMNS,
    COLUMNS,
    LABELS,
    RISKS,
    random_labels,
    random_matrix,
    random_risks,
    random_variables,
    random_weights,
    stretched,
)
from lcpa.testing.variants import add_continuous, add_loss, add_point_penalty, random_offset

try:
    from hypothesis import note
    from hypothesis import strategies as st
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("lcpa.testing.problems needs Hypothesis: pip install hypothesis") from error

LINEAR_CONSTRAINTS = (AtMost, AtLeast, Implies, MaxGroups, RiskRange, Linear)


@st.composite
def problems(
    draw: st.DrawFn,
    *,
    scale: float | Literal["fixed", "free", "any"] = "fixed",
    constraints: bool | Sequence[type[Constraint]] | None = None,
    columns: Sequence[str] | None = None,
    labels: Sequence[str] = LABELS,
    risks: bool | None = None,
    variables: bool | None = None,
    point_penalty: bool | None = False,
    continuous: bool | None = False,
    offset: bool | None = False,
    loss: bool | None = False,
    extreme: bool = False,
    max_features: int = 7,
    max_rows: int = 150,
    max_models: int | None = None,
) -> Problem:
    """Draw a `Problem`. Most have an optimum that uses some features; about one in ten is infeasible.

    Parameters
    ----------
    scale : "fixed" draws a number, "free" frees it, "any" does either; or give the number
    constraints : None draws them for some problems, True for all, False for none; or give the classes.
        `MaxPoints`, `OperatingPoint` and `Accept` are drawn only if given.
    columns : kinds of column, from `COLUMNS`; by default half of the problems are all 0/1
    labels : kinds of label, from `LABELS`
    risks : fit risks in place of the labels; None does so for some problems
    variables : a table of thresholds and categories, with `max_variables`; None draws one for some problems
    point_penalty, continuous, offset, loss : True gives every problem that variant, and None some. A problem
        with a `loss` has a fixed scale. Constraints that a variant refuses are left out.
    extreme : draw the columns' units and places, and every other number, from the whole of its limits
    max_features, max_rows : limits on the shape of X
    max_models : the most coefficient vectors; by default 4,000; 600 under a free scale, 300 with a loss
        and 60 with continuous features
    """
    _check_options(scale, columns, labels)
    if loss and scale == "free":
        raise ValueError("a problem with a loss cannot have a free scale")
    if scale == "any":
        scale = "free" if not loss and draw(st.booleans()) else "fixed"
    point_penalty, continuous, offset, loss = (
        draw(st.booleans()) if wanted is None else wanted
        for wanted in (point_penalty, continuous, offset, loss if scale != "free" else False)
    )
    if scale == "fixed":
        scale = _pick(
            draw, 1.0, 1.0, 1.0, 0.5, 2.0, 0.3, 0.05, 7.0, *[1e-12, 2.0**-30, 1e-4, 1e3, 1e6] * extreme
        )
    free = scale == "free"
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1), label="data seed"))
    n_rows = min(_pick(draw, 40, 20, 70, 150, 8, 3, max_rows), max_rows)
    n_features = min(_pick(draw, 4, 3, 5, 6, 2, 1, max_features, max_features), max_features)
    if variables is None:
        variables = columns is None and _pick(draw, False, False, False, True)
    if variables:
        X, groups = random_variables(rng, n_rows, min(n_features + 2, max_features))
    else:
        kinds = columns or _pick(
            draw, BINARY_COLUMNS[:2] * 3 + BINARY_COLUMNS, ("integer", "real") * 2 + COLUMNS
        )
        X = random_matrix(
            rng, n_rows, [_pick(draw, *kinds) for _ in range(n_features)], exact=free or extreme
        )
    y = random_labels(rng, X, _pick(draw, *labels, *(kind for kind in labels if kind == "logistic")))
    weights = _pick(
        draw,
        None,
        None,
        None,
        "counts",
        "real",
        "extreme",
        *["any_unit", "any_classes", "any_rows"] * extreme,
    )
    if risks is None:
        risks = _pick(draw, False, False, False, True)
    targets = {"risks": random_risks(rng, X, y, _pick(draw, *RISKS))} if risks else {}
    X = stretched(rng, X) if extreme else X
    far_intercepts = [(-limits.MAX_INTERCEPT, limits.MAX_INTERCEPT), (999_998, 1_000_000)] * extreme
    max_models = max_models or (60 if continuous else 300 if loss else 600 if free else 4000)
    settings = {
        **targets,
        "scale": scale,
        "sample_weight": random_weights(rng, y, weights),
        "l0_penalty": _penalty(draw, X.shape[1], extreme),
        "intercept_bounds": _pick(
            draw, *[None] * 5, (-100, 100), (-2, 2), (0, 0), (1, 3), (-6, -2), *far_intercepts
        ),
        **_search_space(draw, X.shape[1], max_models, extreme),
        "constraints": _constraints(draw, X, constraints, extreme),
    }
    if variables:
        _limit_variables(draw, settings, groups, one_line_each=constraints is not False)
    if continuous:
        add_continuous(rng, settings, X.shape[1])
    if point_penalty:
        add_point_penalty(rng, settings, X.shape[1], extreme)
    if offset:
        settings["offset"] = random_offset(rng, y, extreme)
    if loss:
        add_loss(rng, settings, y)
    given = None if loss else y.astype(int).tolist()
    arguments = "".join(f", {name}={value!r}" for name, value in settings.items())
    note(f"problem = Problem({X.tolist()}, {given}{arguments})")
    return Problem(X, None if loss else y, **settings)


def _penalty(draw: st.DrawFn, n_features: int, extreme: bool) -> float | list[float]:
    costs = (*[1e-6] * 6, 0.3, 0.02, 1e-3, 1e-3, 0.0, 0.0, 0.0, *[1e-300, limits.MAX_PENALTY] * extreme)
    if _pick(draw, False, False, False, False, True):
        return [_pick(draw, *costs[4:]) for _ in range(n_features)]
    return float(_pick(draw, *costs))


def _limit_variables(
    draw: st.DrawFn, settings: dict[str, Any], variables: dict[str, list[int]], one_line_each: bool
) -> None:
    """A limit on the variables; and for some, a direction or a limit on their lines."""
    settings |= {"variables": variables, "max_variables": _pick(draw, 1, 2, 1, 2, 3, 0, None)}
    bounds = settings["coef_bounds"]
    for members in variables.values():
        option = _pick(draw, None, None, None, "rising", "falling", "one_line")
        for j in members:
            low, high = bounds[j]
            if low <= 0 <= high:
                bounds[j] = 0 if option == "rising" else low, 0 if option == "falling" else high
        if option == "one_line" and one_line_each:
            settings["constraints"].append(AtMost(members, 1))


def _check_options(scale: Any, columns: Sequence[str] | None, labels: Sequence[str]) -> None:
    if isinstance(scale, str) and scale not in ("fixed", "free", "any"):
        raise ValueError(f"scale must be 'fixed', 'free', 'any' or a number, not {scale!r}")
    for name, given, known in (("columns", columns or (), COLUMNS), ("labels", labels, LABELS)):
        if not set(given) <= set(known):
            raise ValueError(f"{name} must be a list of some of {known}, not {given!r}")


def _pick(draw: st.DrawFn, *values: Any) -> Any:
    """One of `values`. A failing example shrinks towards the first."""
    return values[draw(st.integers(0, len(values) - 1))]


def _search_space(draw: st.DrawFn, n_features: int, max_models: int, extreme: bool) -> dict[str, Any]:
    """Bounds and sizes, narrowed until at most `max_models` coefficient vectors are left."""
    far = [(9998, 10_000), (-10_000, -9999), (-300, 300)] * extreme
    shared = _pick(draw, (-2, 2), (-3, 3), (-5, 5), (-1, 1), (0, 4), (-1, 3))
    low, high = (np.full(n_features, end) for end in shared)
    for j in draw(st.lists(st.integers(0, n_features - 1), max_size=2)) if draw(st.booleans()) else ():
        low[j], high[j] = _pick(draw, (0, 3), (-3, 0), (1, 3), (-2, -1), (2, 2), (0, 0), (-5, 5), *far)
    max_size = _pick(draw, 3, 2, 4, None, 3, 2, 5, 1, 0, 3, 4, 5, 2, None)
    size = n_features if max_size is None else min(max_size, n_features)
    while count_models(low, high, size) > max_models:
        widest = int(np.argmax(high - low))
        if high[widest] - low[widest] <= 2:
            max_size = size = size - 1
        elif high[widest] > -low[widest]:
            high[widest] -= 1 + (high[widest] - low[widest]) // 16
        else:
            low[widest] += 1 + (high[widest] - low[widest]) // 16
    min_size = _pick(draw, 0, 0, 0, 0, 0, 1, 2, 3)
    return {
        "coef_bounds": {j: (int(low[j]), int(high[j])) for j in range(n_features)},
        "max_size": max_size,
        "min_size": min_size if max_size is None else min(min_size, max_size),
    }


def _constraints(draw: st.DrawFn, X: NDArray[np.float64], wanted: Any, extreme: bool) -> list[Constraint]:
    if wanted is None:
        wanted = _pick(draw, False, False, True)
    if not wanted:
        return []
    classes = LINEAR_CONSTRAINTS if wanted is True else wanted
    return [_constraint(draw, X, _pick(draw, *classes), extreme) for _ in range(_pick(draw, 1, 1, 2, 2, 3))]


def _constraint(draw: st.DrawFn, X: NDArray[np.float64], kind: type[Constraint], extreme: bool) -> Constraint:
    n_features = X.shape[1]
    feature = st.sampled_from(_pick(draw, range(n_features), default_names(n_features)))
    features = st.lists(feature, min_size=min(2, n_features), max_size=4, unique=True)
    groups = st.lists(st.lists(feature, min_size=1, max_size=3, unique=True), min_size=2, max_size=4)
    if kind is AtMost:
        return AtMost(draw(features), _pick(draw, 1, 1, 2, 0))
    if kind is AtLeast:
        return AtLeast(draw(features), _pick(draw, 1, 1, 2))
    if kind is Implies:
        return Implies(draw(feature), draw(st.lists(feature, min_size=1, max_size=2)))
    if kind is MaxGroups:
        return MaxGroups(draw(groups), _pick(draw, 1, 1, 2))
    if kind is MaxPoints:
        return MaxPoints(_pick(draw, 3, 2, 4, 1, 6, 0, *[10_000] * extreme))
    if kind is RiskRange:
        row = X[draw(st.integers(0, len(X) - 1))]
        example = _pick(draw, {j: float(value) for j, value in enumerate(row) if value}, {draw(feature): 1.0})
        # No range begins where another ends: under a free scale that would leave only the limit of scale 0.
        low, high = _pick(draw, (0.9, 1), (0, 0.1), (0.5, 1), (0, 0.4), (0.25, 0.75), (0.6, 0.65))
        return RiskRange(example, low, high)
    if kind is OperatingPoint:
        rates = _pick(draw, (0.9, 0.3), (0.7, 0.6), (0.4, 0.9), (1, 0.2), (0.6, 0.5), (0.8, 0.8), (0, 0))
        if n_groups := _pick(draw, 0, 2, 0, 3):
            by = [row * 7 // 3 % n_groups for row in range(len(X))]
            return OperatingPoint(
                rates[0], rates[1], by, _pick(draw, None, 0.25, 0.1) if all(rates) else None
            )
        return OperatingPoint(*rates)
    if kind is Accept:
        return Accept(SumModulo(_pick(draw, 2, 3, 7), _pick(draw, 1, 0)))
    if kind is Linear and extreme:
        cents = st.dictionaries(feature, st.integers(-(10**14), 10**14), min_size=1, max_size=4)
        costs = {name: value // _pick(draw, 10**5, 1) / 100 for name, value in draw(cents).items()}
        total = round(sum(list(costs.values())[: _pick(draw, 3, 2)]), 2)  # met exactly, but for rounding
        ends = _pick(draw, (-np.inf, total), (total, np.inf), (total, total))
        return Linear(*_pick(draw, ({}, costs), (costs, {})), *ends)
    if kind is Linear:
        terms = st.dictionaries(feature, st.sampled_from([1, -1, 2, 0.5, -0.3, 0.1]), min_size=1, max_size=3)
        coef, used = _pick(draw, (True, False), (False, True), (True, True))
        low, high = _pick(draw, (-np.inf, 1), (0, np.inf), (1, np.inf), (-np.inf, -0.3), (0, 0), (-1, 1.5))
        return Linear(draw(terms) if coef else {}, draw(terms) if used else {}, low, high)
    raise ValueError(f"constraints must be classes from lcpa.constraints, not {kind!r}")


@dataclass(frozen=True)
class SumModulo:
    """A test of the points that no bound can foresee: their magnitudes add up to this remainder."""

    divisor: int
    remainder: int

    def __call__(self, points: dict[str, int]) -> bool:
        return sum(map(abs, points.values())) % self.divisor == self.remainder
