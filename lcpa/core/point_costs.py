"""What each value of each feature costs, from the `l0_penalty` and the `point_penalty` of a `Problem`."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from lcpa.base import limits
from lcpa.core.by_feature import indexed
from lcpa.core.constraints import IndexOf, Inequality

Floats = NDArray[np.float64]


class CostFunction:
    """A user's function of a non-zero number of points. It is asked once for each value.

    A pickle holds the answers in place of the function, so a lambda can go to another process.
    """

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function: Callable[[Any], Any] | None = function
        self._answers: dict[float, float] = {}
        self.name: str = getattr(function, "__name__", type(function).__name__)

    def __call__(self, points: float) -> float:
        if (cost := self._answers.get(points)) is None:
            cost = self._answers[points] = self._ask(int(points) if points % 1 == 0 else points)
        return cost

    def _ask(self, points: float) -> float:
        if self._function is None:
            raise ValueError(
                f"the cost of {points} points is not known, since a pickled problem keeps only the costs "
                "within its coef_bounds. Give the function again, with replace(point_penalty=...)"
            )
        cost = self._function(points)
        if isinstance(cost, np.ndarray | np.generic) and cost.ndim == 0:
            cost = cost.item()
        name = f"point_penalty({points})"
        if limits.real(cost, name, 0) > limits.MAX_PENALTY and cost != math.inf:
            raise ValueError(
                f"{name} must be at most {limits.MAX_PENALTY:.10g}, or math.inf to bar the value, not {cost}"
            )
        return float(cost)

    def barred(self) -> frozenset[float]:
        """Of the values that it has been asked about."""
        return frozenset(points for points, cost in self._answers.items() if cost == math.inf)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_function": None}

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __repr__(self) -> str:
        return self.name


def cost_functions(
    given: Any, names: Sequence[str], index_of: IndexOf, continuous: NDArray[np.bool_]
) -> dict[int, CostFunction]:
    """`point_penalty` by feature. Features that were given one function share it."""
    if given is None:
        return {}
    if hasattr(given, "items"):
        own = indexed(given, "point_penalty", index_of)
    elif callable(given):
        own = dict.fromkeys(range(len(names)), given)
    else:
        raise ValueError(
            "point_penalty must be a function from a number of points to its cost, or {feature: function}, "
            f"not {given!r:.80}"
        )
    shared: dict[int, CostFunction] = {}
    for j, function in own.items():
        if not callable(function):
            raise ValueError(
                f"point_penalty[{names[j]!r}] must be a function from a number of points to its cost, "
                f"not {function!r:.80}"
            )
        if continuous[j]:
            raise ValueError(
                f"point_penalty gives costs to whole points, but {names[j]!r} is continuous. Give "
                "point_penalty as {feature: function}, without the continuous features"
            )
        if id(function) not in shared:
            shared[id(function)] = function if isinstance(function, CostFunction) else CostFunction(function)
    return {j: shared[id(function)] for j, function in sorted(own.items())}


class CostTable(NamedTuple):
    """What a function gives the features that share it and a range. The value 0 costs nothing."""

    features: list[int]
    values: NDArray[np.int64]
    costs: Floats


class PointCosts:
    """A feature with p points costs nothing if p is 0, and else its l0 penalty plus its function of p.

    tables : the functions' costs over the given ranges
    low, high : the given ranges, less any barred values at their ends
    least : by feature, the cost of its cheapest value but 0
    extra : for a feature whose values differ in cost, what each from low to high costs beyond `least`
    rows : one that cannot hold, for each feature whose range has neither 0 nor any allowed value
    """

    def __init__(
        self, l0_penalties: Floats, functions: dict[int, CostFunction], low: NDArray[Any], high: NDArray[Any]
    ) -> None:
        self._l0_penalties, self._functions = l0_penalties, functions
        self.low, self.high, self.least = low.copy(), high.copy(), l0_penalties.copy()
        self.extra: dict[int, Floats] = {}
        self.rows: list[Inequality] = []
        alike: dict[tuple[CostFunction, int, int], list[int]] = {}
        for j, function in functions.items():
            alike.setdefault((function, int(low[j]), int(high[j])), []).append(j)
        count = sum((most - least + 1) * len(features) for (_, least, most), features in alike.items())
        if count > limits.MAX_COSTS:
            raise ValueError(
                f"point_penalty would have to give {count:,} costs, one for each value of each feature; "
                f"the limit is {limits.MAX_COSTS:,}. Narrow coef_bounds"
            )
        self.tables: list[CostTable] = []
        for (function, least, most), features in alike.items():
            costs = np.array([function(value) if value else 0.0 for value in range(least, most + 1)])
            self.tables.append(CostTable(features, np.arange(least, most + 1), costs))
            self._take(*self.tables[-1])

    def _take(self, features: list[int], values: NDArray[np.int64], costs: Floats) -> None:
        allowed = np.flatnonzero(costs < math.inf)
        if not len(allowed):
            self.rows += [Inequality(used={j: 1.0}, high=0.0, source="point_penalty") for j in features]
            return
        kept = slice(allowed[0], allowed[-1] + 1)
        values, costs = values[kept], costs[kept]
        self.low[features], self.high[features] = values[0], values[-1]
        if not values.any():
            return
        cheapest = costs[values != 0].min()
        self.least[features] += cheapest
        extra = np.where(values != 0, costs - cheapest, 0.0)
        if extra.any():
            extra.flags.writeable = False
            self.extra |= dict.fromkeys(features, extra)

    def total(self, support: Iterable[int], points: Iterable[float]) -> float:
        """The cost of these points, which need not be within the ranges. It is infinite if one is barred."""
        if not self._functions:
            return math.fsum(map(self._l0_penalties.item, support))
        return math.fsum(
            self._l0_penalties.item(j) + (self._functions[j](value) if j in self._functions else 0.0)
            for j, value in zip(support, points, strict=True)
        )

    def bars(self) -> dict[int, Callable[[float], float]]:
        """A `point_penalty` that bars what this one is known to bar, and charges for nothing."""
        barred = {function: function.barred() for function in set(self._functions.values())}
        barring = {function: partial(_bar, values) for function, values in barred.items() if values}
        return {j: barring[function] for j, function in self._functions.items() if function in barring}

    def most(self) -> float:
        """The cost of the dearest allowed value of any feature."""
        dearest = (
            self._l0_penalties[features].max() + costs.max(where=costs < math.inf, initial=0.0)
            for features, _, costs in self.tables
        )
        return float(max([self._l0_penalties.max(), *dearest]))


def _bar(barred: frozenset[float], points: float) -> float:
    return math.inf if points in barred else 0.0
