"""The master's columns, and the rows that do not depend on the loss, in points and units of the objective.

Each column has a value at every model, which `values_at` gives, and each row holds at those values for every
feasible model in the domain. So no row here can lose a model.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, SupportsFloat

import numpy as np

from lcpa.core import constraints
from lcpa.core.adapter import Row, Vector
from lcpa.core.problem import Problem
from lcpa.engine.certified.domain import Domain
from lcpa_ext.records import Stopped

Group = tuple[int, ...]

# Slopes of a cost that differ by less than this share of its largest value count as equal.
SAME_SLOPE = 1e-12


class Column(NamedTuple):
    name: str
    low: float
    high: float
    whole: bool = True
    cost: float = 0.0


class Formulation:
    """The columns are the coefficients, the intercept, the indicators, L, and then any others that the
    constraints and the costs of points need. L has no range here.

    With `supports_only` there are no costs of points, and a coefficient is tied to its indicator only if a
    constraint involves it. Each of `choices` gets a column that no constraint needs, to branch on. No cost
    is above `dearest`: a lower cost only lowers the master's optimum.
    """

    def __init__(
        self,
        problem: Problem,
        domain: Domain,
        supports_only: bool,
        choices: Sequence[Group],
        dearest: float,
        stop: Callable[[], bool],
    ) -> None:
        self._problem, self._dearest, d = problem, dearest, problem.n_features
        self.columns: list[Column] = []
        self.rows: list[Row] = []
        self.cost_rows: list[Row] = []  # each is a lower limit on its last column, which is a cost
        self.cost_columns: list[int] = []
        self._values: list[Callable[[Vector], SupportsFloat]] = []  # of the columns after L
        self._lines: dict[bytes, list[tuple[float, float]] | None] = {}

        low, high, names = domain.low[:d], domain.high[:d], problem.feature_names
        forced, usable = (low > 0) | (high < 0), (low < 0) | (high > 0)
        # A free scale needs a master of supports, in which the intercept means nothing.
        intercepts = (0, 0) if problem.free_scale else (domain.low[d], domain.high[d])
        costs = np.minimum(problem.penalties, dearest)
        for j, name in enumerate(names):
            self.columns.append(Column(f"points[{name}]", low[j], high[j], not problem.continuous[j]))
        self.columns.append(Column("intercept", *intercepts))
        for j, name in enumerate(names):
            self.columns.append(Column(f"used[{name}]", forced[j], usable[j], cost=costs[j]))
        self.columns.append(Column("loss", 0.0, 0.0, whole=False, cost=1.0))
        self.weights, self.used, self.loss = np.arange(d + 1), np.arange(d + 1, 2 * d + 1), 2 * d + 1

        # Under a free scale a limit on risk is not linear in the points. Leaving it out only adds points.
        rows = [row for row in problem.rows if not (row.logit and problem.free_scale)]
        linked = usable & ~forced
        if supports_only:
            linked &= _mask(d, (j for row in rows for j in (*row.coef, *row.magnitude)))
        rewarded = self._rewarded(int(forced.sum()))
        for j in _unless_stopped(np.flatnonzero(linked).tolist(), stop):
            self._link(j, rewarded[j])
        groups = dict.fromkeys(group for row in rows for group in row.groups)
        self._groups = {group: self._group(group, number) for number, group in enumerate(groups)}
        limited = sorted({j for row in rows for j in row.magnitude})
        self._magnitudes = {j: self._magnitude(j) for j in _unless_stopped(limited, stop)}
        self.rows += map(self._constraint, rows)
        for j in _unless_stopped([] if supports_only else problem.extra_costs, stop):
            self._charge(j)
        self.choices = {group: self._choice(group, number) for number, group in enumerate(choices)}

    def values_at(self, point: Vector) -> Vector:
        """Each column at the model with these coefficients and intercept. L is left at 0."""
        intercept = 0.0 if self._problem.free_scale else point[-1]
        others = [float(value(point)) for value in self._values]
        return np.concatenate([point[:-1], [intercept], point[:-1] != 0, [0.0], others])

    def _add(self, column: Column, value: Callable[[Vector], SupportsFloat]) -> int:
        self.columns.append(column)
        self._values.append(value)
        return len(self.columns) - 1

    # Constraints

    def _rewarded(self, forced: int) -> np.ndarray:
        """The features whose indicator can help to meet a row, and so must mean a non-zero coefficient."""
        problem = self._problem
        helped = [
            j
            for row in problem.rows
            for j, weight in row.used.items()
            if math.isfinite(row.low if weight > 0 else row.high)
        ]
        return _mask(problem.n_features, helped) | (problem.min_size > forced)

    def _link(self, j: int, rewarded: bool) -> None:
        """Tie a coefficient to its indicator. A continuous one can be used and yet as near 0 as it likes."""
        used, (_, low, high, whole, _) = int(self.used[j]), self.columns[j]
        if whole:  # where 0 is an end of the range, a used coefficient stops at 1 or -1
            low, high = low or 1, high or -1
        if not (rewarded and whole and low < 0 < high):
            self.rows += [row_of({j: 1, used: -low}, low=0), row_of({j: 1, used: -high}, high=0)]
            return
        name = f"negative[{self._problem.feature_names[j]}]"
        negative = self._add(Column(name, 0, 1), lambda point: point[j] < 0)  # positive = used - negative
        self.rows += [
            row_of({negative: 1, used: -1}, high=0),
            row_of({j: 1, used: -1, negative: 1 - low}, low=0),
            row_of({j: 1, used: -high, negative: high + 1}, high=0),
        ]

    def _any_of(self, group: Group, name: str) -> tuple[int, list[int]]:
        """A column that is 1 if the group has a used feature, with the row that says "only if"."""
        column = self._add(Column(name, 0, 1), lambda point: point[list(group)].any())
        members = self.used[list(group)].tolist()
        self.rows.append(row_of({column: 1} | dict.fromkeys(members, -1), high=0))
        return column, members

    def _group(self, group: Group, number: int) -> int:
        column, members = self._any_of(group, f"group[{number}]")
        self.rows += [row_of({column: 1, member: -1}, low=0) for member in members]
        return column

    def _choice(self, group: Group, number: int) -> int:
        """No bound rests on its fractional values, so one row stands for a group's many."""
        column, members = self._any_of(group, f"choice[{number}]")
        self.rows.append(row_of({column: len(members)} | dict.fromkeys(members, -1), low=0))
        return column

    def _magnitude(self, j: int) -> int:
        """Constraints only limit a magnitude from above, so it need only be held up. Whole points that are
        used are at least 1."""
        _, low, high, whole, _ = self.columns[j]
        name = f"magnitude[{self._problem.feature_names[j]}]"
        column = self._add(Column(name, 0, max(-low, high), whole), lambda point: abs(point[j]))
        self.rows += [row_of({column: 1, j: side}, low=0) for side in (-1, 1)]
        if whole:
            self.rows.append(row_of({column: 1, int(self.used[j]): -1}, low=0))
        return column

    def _constraint(self, row: constraints.Inequality) -> Row:
        terms = row.coef | {int(self.used[j]): weight for j, weight in row.used.items()}
        terms |= {self._magnitudes[j]: weight for j, weight in row.magnitude.items()}
        for group in row.groups:
            terms[self._groups[group]] = terms.get(self._groups[group], 0.0) + 1.0
        scale = 1.0
        if row.logit:
            terms[int(self.weights[-1])], scale = 1.0, float(self._problem.scale)
        return row_of(terms, row.limits[0] / scale, row.limits[1] / scale)

    # The costs of points

    def _charge(self, j: int) -> None:
        """Add what the feature's points cost beyond its indicator. Either form gives the LP the convex hull
        of the feature's values and their costs, which no other form can better."""
        problem, (_, low, high, _, _) = self._problem, self.columns[j]
        values = np.arange(low, high + 1)
        costs = problem.extra_costs[j][(values - problem.low[j]).astype(int)]
        values, costs = values[values != 0], costs[values != 0]
        if not costs.any():
            return
        costs = np.where(costs < math.inf, np.minimum(costs, self._dearest), math.inf)
        key = values.tobytes() + costs.tobytes()
        if key not in self._lines:
            self._lines[key] = _lines_of_convex_cost(values, costs)
        lines = self._lines[key]
        # A very steep line would put numbers into the master that no solver takes.
        if lines is None or any(abs(slope) * max(-low, high) > self._dearest for slope, _ in lines):
            self._charge_by_value(j, values[costs < math.inf], costs[costs < math.inf])
        else:
            self._charge_by_lines(j, lines, dict(zip(values.tolist(), costs.tolist(), strict=True)))

    def _charge_by_lines(self, j: int, lines: list[tuple[float, float]], costs: dict[float, float]) -> None:
        """One column, above each line. A line's height goes with the indicator, so it is 0 with no points."""
        name = f"cost[{self._problem.feature_names[j]}]"
        column = Column(name, 0.0, max(costs.values()), whole=False, cost=1.0)
        place = self._add(column, lambda point: costs.get(point[j], 0.0))
        self.cost_columns.append(place)
        for slope, height in lines:
            self.cost_rows.append(row_of({j: -slope, int(self.used[j]): -height, place: 1.0}, low=0))

    def _charge_by_value(self, j: int, values: Vector, costs: Vector) -> None:
        """A column for each value that is allowed, of which a used feature takes exactly one."""
        name = self._problem.feature_names[j]

        def add(value: float, cost: float) -> int:
            column = Column(f"has[{name},{_in_words(value)}]", 0, 1, cost=cost)
            return self._add(column, lambda point: point[j] == value)

        places = list(map(add, values.tolist(), costs.tolist()))
        self.rows.append(row_of({int(self.used[j]): -1} | dict.fromkeys(places, 1), 0, 0))
        self.rows.append(row_of({j: -1} | dict(zip(places, values.tolist(), strict=True)), 0, 0))


def _lines_of_convex_cost(values: Vector, costs: Vector) -> list[tuple[float, float]] | None:
    """(slope, height) of each piece of a cost that is convex over these values, and bars none; else None.

    Each height is the most that keeps its line under every cost, whatever its slope.
    """
    if len(values) < 2 or costs.max() == math.inf:
        return None
    slopes, noise = np.diff(costs) / np.diff(values), SAME_SLOPE * costs.max()
    rises = np.diff(slopes, prepend=-math.inf)
    if (rises < -noise).any():
        return None
    return [
        (slope, float((costs - slope * values).min())) for slope in slopes[rises > noise].tolist() if slope
    ]


def _in_words(value: float) -> str:
    """A file's names have no signs."""
    return f"{value:.0f}".replace("-", "minus")


def row_of(terms: Mapping[int, float], low: float = -math.inf, high: float = math.inf) -> Row:
    """The row with these weights by column, less those that are 0."""
    indices, values = np.fromiter(terms, np.intp), np.fromiter(terms.values(), float)
    return Row(indices[values != 0], values[values != 0], float(low), float(high))


def _mask(length: int, members: Iterable[int]) -> np.ndarray:
    mask = np.zeros(length, dtype=bool)
    mask[list(members)] = True
    return mask


def _unless_stopped(features: Iterable[int], stop: Callable[[], bool]) -> Iterable[int]:
    for j in features:
        if stop():
            raise Stopped
        yield j
