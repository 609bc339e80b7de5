"""The master problem, in the units of a solver.

    minimise  L + the cost of the points   over the coefficients, their indicators, and a loss column L

Every model under the cutoff is a point of it, at a cost no higher than its objective. So a bound on the
master is a bound on those models.
"""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from lcpa.core import tolerances
from lcpa.core.adapter import Model, Row, Vector
from lcpa.engine.certified.run import Run
from lcpa.engine.mip import queries
from lcpa.engine.mip.formulation import Formulation, Group, row_of
from lcpa.engine.mip.rounding import ROUNDING, normalised, relaxed

# Solver units per unit of loss. Solvers' tolerances are about 1e-6, as is the default penalty, and this puts
# four digits between them.
UNIT = 1e4
# The same for solvers of integers. Rounding a cut then costs about 1e-10.
INTEGER_UNIT = 2.0**38
# The cost of a floating-point unit. A solver seeks a point cheaper by its tolerance. At a price of 1 the same
# point qualifies, with L just that tolerance under a cut, and some HiGHS versions then fail their own check.
PRICE = 0.5
# L stands for min(loss - least loss, SPAN), which keeps every number in a cut under 2**53 in either unit.
SPAN = 1024.0
# The cutoff row is loose by this much loss, so that it keeps the incumbent and its ties.
LOOSE = tolerances.GAIN + 1e-9
# Taken off every bound, for the solver's own rounding.
MARGIN = 1e-11
# A simplex method does not follow a slope under its tolerance, and so overstates its bound by the slope times
# the column's range. A plane at an optimum has many such slopes. Those under this are taken off its height.
FLAT = 1e-3
# Some solvers hold an integer in 32 bits. An intercept that can be larger than this is relaxed to a real.
LARGEST_INTEGER = 1e9
# A solver of integers gets a continuous coefficient in up to this many steps. With more, rounding a plane's
# slopes would cost more than the finer steps gain.
STEPS = 2.0**17
# A user's loss can have any size. If the cutoff is further than this from the least loss, the units, SPAN and
# the margins are all enlarged in proportion.
USUAL_DISTANCE = 8.0


class Master:
    """A `Formulation` as a solver gets it, and the cuts on its columns.

    With `supports_only` the master knows nothing of loss, and L is 0. Building a master raises `Stopped` if
    `stop` turns true meanwhile.
    """

    def __init__(
        self,
        run: Run,
        integers_only: bool,
        supports_only: bool,
        stop: Callable[[], bool],
        choices: Sequence[Group] = (),
    ) -> None:
        problem, domain = run.problem, run.domain
        self.run, self.whole, self.supports_only = run, integers_only, supports_only
        # The least loss is unknown only if no model is feasible.
        self.base = float(domain.loss_low) if domain.loss_low > -math.inf else 0.0
        self.enlargement = self._enlargement()
        unit, self.price = (INTEGER_UNIT, 1.0) if integers_only else (UNIT, PRICE)
        self.unit, self.span = unit / self.enlargement, SPAN * self.enlargement
        self.loose = LOOSE * self.enlargement
        self.margin = MARGIN if self.enlargement == 1 else tolerances.OPTIMAL * self.enlargement

        dearest = 8 * self.span / problem.n_features
        form = self._form = Formulation(problem, domain, supports_only, choices, dearest, stop)
        self.weights, self.used, self.loss, self.choices = form.weights, form.used, form.loss, form.choices
        self.names, *by_column = zip(*form.columns, strict=True)
        self._least, self._most, whole, cost = np.array(by_column, dtype=float)
        self.real = whole == 0  # by column: whether a model can give it a fraction
        self.step = self._steps()  # by column: what 1 in the solver's units is worth
        self.low, self.high = self._in_units(self._least), self._in_units(self._most)
        if not supports_only:
            span = min(max(domain.loss_high - self.base, 0.0) + self.loose, self.span)
            self.high[self.loss] = math.ceil(self.unit * span)
        self.reach = np.maximum(-self.low, self.high)
        self.integer = ~self.real | integers_only
        self.integer[self.weights[-1]] = integers_only or self.reach[self.weights[-1]] <= LARGEST_INTEGER
        cost = self.unit * cost
        cost[[self.loss, *form.cost_columns]] = 1.0
        self.cost = self.price * (np.floor(cost) if integers_only else cost)
        self.rows = [self.constraint_row(row) for row in form.rows]
        for row in form.cost_rows:
            self.rows.append(
                self._tidy(relaxed(self._on_steps(row, self.unit), self.reach, self.whole, FLAT))
            )

    def _enlargement(self) -> float:
        """A power of two, which is 1 for the logistic loss. The empty card stands in for a cutoff."""
        run = self.run
        if run.problem.loss is None:
            return 1.0
        height = run.cutoff
        if height == math.inf:
            middle = (run.domain.low[-1] + run.domain.high[-1]) / 2
            height = queries.loss_at(run, np.append(np.zeros(run.problem.n_features), middle))
        distance = (height - self.base) / USUAL_DISTANCE
        return 2.0 ** math.ceil(math.log2(distance)) if 1 < distance < math.inf else 1.0

    def _steps(self) -> Vector:
        """Costs are in the units of L. A solver of integers also gets each real coefficient in steps."""
        step = np.ones(len(self.real))
        if self.whole:
            reach = np.maximum(np.maximum(-self._least, self._most), 1e-100)
            step[self.real] = 2.0 ** np.ceil(np.log2(reach[self.real] / STEPS))
        step[[self.loss, *self._form.cost_columns]] = 1 / self.unit
        return step

    def _in_units(self, values: Vector) -> Vector:
        """A solver of integers gets real values rounded towards 0, so they are off by less than one step."""
        return np.trunc(values / self.step) if self.whole else values / self.step

    def _on_steps(self, row: Row, factor: float = 1.0) -> Row:
        """A multiple of a row, over the solver's columns. Each side moves out by what rounding can change."""
        values = row.values * (self.step[row.indices] * factor)
        slack = float(np.abs(values[self.real[row.indices]]).sum()) if self.whole else 0.0
        return Row(row.indices, values, row.low * factor - slack, row.high * factor + slack)

    def model(self, cuts: Sequence[Row], cost: Vector | None = None) -> Model:
        priority = np.zeros(len(self.low), dtype=np.int64)
        priority[self.used] = 1
        cost = self.cost if cost is None else cost
        return Model(self.low, self.high, self.integer, cost, priority, [*self.rows, *cuts], names=self.names)

    # Between models and points of the master

    def encode(self, point: Vector, loss: float) -> Vector:
        """The master's point for a model with this loss."""
        x = self._in_units(self._form.values_at(point))
        x[self.loss] = self.height_of(loss)
        return x

    def height_of(self, loss: float) -> float:
        """The value of L at this loss."""
        height = min(max(self.unit * (loss - self.base), 0.0), self.high[self.loss])
        return math.ceil(height) if self.whole else height

    def witnesses(self) -> list[Vector]:
        """The best models known, as points that the master may or may not still hold."""
        points = queries.pool_points(self.run, 3)
        return [
            self.encode(point, 0.0 if self.supports_only else queries.loss_at(self.run, point))
            for point in points
        ]

    def natural(self, x: Vector) -> Vector:
        """Each column in points, or in units of the objective."""
        values = x * self.step
        values[self.loss] += self.base
        return values

    def decode(self, x: Vector) -> Vector:
        """The coefficients and intercept at `x`, moved inside the bounds that a solver may just miss."""
        count = len(self.weights)
        return np.clip(x[:count] * self.step[:count], self._least[:count], self._most[:count])

    def model_at(self, x: Vector) -> Vector:
        """The same at an integer point, rid of what a solver's tolerance leaves on whole or unused ones."""
        point = queries.rounded(self.run, self.decode(x))
        point[:-1][self.real[: len(self.used)] & (x[self.used] < 0.5)] = 0
        return point

    def support(self, x: Vector) -> list[int]:
        return np.flatnonzero(x[self.used] > 0.5).tolist()

    @property
    def cost_of_base(self) -> float:
        """What a cost leaves out, since L starts from the least loss."""
        return self.base * self.unit * self.price

    def objective(self, cost: float) -> float:
        """A cost of the master, as a bound on the objective."""
        return self.base + cost / (self.unit * self.price) - self.margin

    # Cuts

    def loss_row(self, constant: float, gradient: Vector) -> Row:
        """The row for loss >= constant + gradient . x, over as many of the first columns as it has slopes.
        Those are in points."""
        columns = np.flatnonzero(gradient)
        slopes, fixed = gradient[columns], self._least[columns] == self._most[columns]
        held = slopes[fixed] * self._least[columns[fixed]]
        rounding = ROUNDING * (abs(constant) + abs(self.base) + float(np.abs(held).sum()))
        constant += math.fsum(held) - self.base - rounding
        columns, falls, constant, _ = self._on_steps(Row(columns[~fixed], -slopes[~fixed], constant))
        # The loss above its least value is not negative, so any fraction of a plane under it is under it too.
        # Only a solver of integers needs the row to stay small over the whole of a wide range.
        reach = self.reach[columns]
        counted = reach if self.whole else np.minimum(reach, np.maximum(100, 1e-4 * reach))
        extent = abs(constant) + float(np.abs(falls) @ counted)
        factor = self.unit * self.span / max(extent, self.span)
        row = Row(np.append(columns, self.loss), np.append(factor * falls, 1.0), factor * constant)
        return self._tidy(relaxed(row, self.reach, self.whole, FLAT))

    def support_row(self, chosen: Iterable[int], excluded: Iterable[int]) -> Row:
        """The row against using all of `chosen` and none of `excluded`."""
        terms = dict.fromkeys(sorted(chosen), -1.0) | dict.fromkeys(sorted(excluded), 1.0)
        low = 1.0 + sum(value for value in terms.values() if value < 0)
        return self._tidy(row_of({self.used[j]: value for j, value in terms.items()}, low=low))

    def constraint_row(self, row: Row) -> Row:
        """A row in points over any columns but L, with entries of any size, as the solver gets it."""
        if not self.real[row.indices].any():
            return self._tidy(normalised(row, self.reach, self.whole))
        return self._tidy(normalised(self._on_steps(row), self.reach, self.whole, on_integers=self.whole))

    def limit_rows(self) -> list[Row]:
        """The size, loss and objective limits as they stand now. Every model under the cutoff meets them."""
        domain, unit, loss = self.run.domain, self.unit, np.array([self.loss])
        size = Row(self.used, np.ones(len(self.used)), domain.min_size, domain.max_size)
        rows = [relaxed(size, self.reach, whole=True)]
        if not self.supports_only:
            floor, costly = (
                min(domain.loss_low - self.base - self.margin, self.span),
                np.flatnonzero(self.cost),
            )
            on_loss = Row(loss, np.ones(1), unit * floor, unit * (domain.loss_high - self.base + self.loose))
            on_cost = Row(
                costly, self.cost[costly] / self.price, high=unit * (self.run.cutoff - self.base + self.loose)
            )
            rows += [relaxed(row, self.reach, self.whole) for row in (on_loss, on_cost)]
        return [self._tidy(row) for row in rows if row.low > -math.inf or row.high < math.inf]

    def _tidy(self, row: Row) -> Row:
        """Solvers differ on empty, free and crossed rows. Say the same thing about the intercept instead."""
        intercept = int(self.weights[-1])
        if row.low > row.high or (not len(row.indices) and not row.low <= 0 <= row.high):
            return row_of({intercept: 1.0}, low=self.high[intercept] + 1)
        if not len(row.indices) or (row.low == -math.inf and row.high == math.inf):
            return row_of({intercept: 1.0}, low=self.low[intercept])
        return row
