"""The statement in the coordinates of boxes, and the box that holds every model."""

import copy
import math
from dataclasses import replace

import numpy as np
from numpy import ndarray as Array

from ..readers import Range, Statement, Table
from .arithmetic import UNIT
from .boxes import Boxes
from .costs import Costs
from .targets import Weights

LARGEST_INTERCEPT = 2.0**53  # past this, doubles skip whole numbers
LARGEST_TERM = 1000.0  # a free scale is covered until a term's mean magnitude reaches this, in log-odds
SHORTFALL = (
    1 - 1e-12
)  # covers the rounding of penalties, and the few UNIT by which a row's weights may be off
SATURATED = 800  # log-odds at which a row's loss can fall by less than the smallest double


class Space:
    """All that the rules know of a problem. Arrays by column have the intercept as column 0."""

    def __init__(self, table: Table, statement: Statement, weights: Weights) -> None:
        self.scale = statement.scale  # 0 if it is free
        self.max_size = int(statement.size.high)
        self.n_columns = len(statement.features) + 1
        self.n_groups = len(statement.groups)
        self.penalty = np.append(0.0, statement.penalty)  # [column]
        self.costs = Costs(statement)
        self.member = np.insert(statement.groups.T, 0, False, axis=0).astype(float)  # [column, group]
        self.groups_are_disjoint = bool(self.member.sum(axis=1).max() <= 1)

        self.shift = _shift(table.values, statement)  # [feature]
        cells = np.ones((len(table.values), self.n_columns))
        np.subtract(table.values, self.shift, out=cells[:, 1:])
        self.examples = np.insert(statement.examples - self.shift, 0, 1, axis=1)  # [risk range, column]
        self.example_limits = statement.example_limits
        self.whole = (np.rint(cells) == cells).all(axis=0)  # [column]: whether all its values are
        self.binary = self.whole & (cells.min(axis=0) >= 0) & (cells.max(axis=0) <= 1)  # [column]

        offsets = np.zeros(len(cells)) if table.offsets is None else table.offsets
        self.largest_offset = float(abs(offsets).max())

        # The weights are scaled by a power of two to a total under 1, and rounded down to multiples of UNIT.
        # That only lowers a loss, and makes every sum and difference of weights exact.
        self.total_weight, exponent = math.frexp(table.total_weight)
        event_weights = np.floor(np.ldexp(weights.events, 53 - exponent)) * UNIT
        other_weights = np.floor(np.ldexp(weights.others, 53 - exponent)) * UNIT

        # [column]: at least its mean magnitude, which bounds both rounding errors and a free scale
        sizes = abs(cells)
        example_sizes = abs(self.examples).max(axis=0, initial=1e-30)
        self.magnitude = (event_weights + other_weights) @ sizes / self.total_weight + example_sizes

        # Every constraint as: coordinates . terms[:, i] + |points| . magnitude_terms[:, i] <= limits[i]
        self.terms, self.magnitude_terms, self.limits = self._inequalities(statement)

        is_total = (self.magnitude_terms[1:] == 1).all(axis=0) & ~self.terms.any(axis=0)
        self.most_points = float(self.limits[is_total].min(initial=np.inf))  # of all their magnitudes

        largest_values = np.maximum(sizes.max(axis=0), example_sizes)
        intercept = _intercept_range(statement, largest_values, self.largest_offset)
        n_uses = len(statement.features) + self.n_groups
        low = np.concatenate(
            [[intercept.low], statement.points.low, [1], np.zeros(n_uses), [statement.size.low]]
        )
        high = np.concatenate(
            [[intercept.high], statement.points.high, [1], np.ones(n_uses), [statement.size.high]]
        )
        self.root = Boxes(
            columns=np.arange(self.n_columns)[None],
            low=low[None],
            high=high[None],
            bound=np.zeros(1),  # no loss is negative
            floor=np.zeros(1),
            cells=cells,
            offsets=offsets.copy(),
            event_weights=event_weights[None],
            other_weights=other_weights[None],
            choices=np.zeros((1, 0, self.n_columns), bool),
        )

    def drop_objective(self) -> None:
        """Give every feasible model the objective 0."""
        no_weights = np.zeros_like(self.root.event_weights)
        self.root = replace(self.root, event_weights=no_weights, other_weights=no_weights)
        self.penalty = np.zeros_like(self.penalty)
        self.costs.keep_only_bars()

    def without_root(self) -> "Space":
        """All that another process needs. The root is as large as the table."""
        other = copy.copy(self)
        vars(other).pop("root", None)
        return other

    def _inequalities(self, statement: Statement) -> tuple[Array, Array, Array]:
        """The linear constraints, and the risk ranges if a fixed scale makes them linear."""
        n_features = self.n_columns - 1
        # The intercept and the size have no part in them.
        linear = np.insert(statement.rows, [0, n_features, statement.rows.shape[1]], 0, axis=1)
        blocks = [(linear, statement.row_limits)]
        if self.scale:
            log_odds = np.zeros((len(self.examples), linear.shape[1]))
            log_odds[:, : self.n_columns] = self.scale * self.examples
            blocks.append((log_odds, self.example_limits))

        rows = np.vstack([block for block, _ in blocks])
        low = np.hstack([ends.low for _, ends in blocks])
        high = np.hstack([ends.high for _, ends in blocks])
        terms = np.vstack([-rows, rows])
        limits = np.hstack([-low, high])
        finite = np.isfinite(limits)
        on_magnitudes = np.zeros((len(terms), self.n_columns))  # whose constraints have only an upper limit
        on_magnitudes[len(rows) : len(rows) + len(linear), 1:] = statement.magnitudes
        return np.ascontiguousarray(terms[finite].T), on_magnitudes[finite].T, limits[finite]

    def paid(self, boxes: Boxes) -> Array:
        """What the features that must be used pay, each with the cheapest points in its range."""
        paid = self.penalty[boxes.columns] * boxes.must_use
        if self.costs.tables:
            priced = self.costs.applies[boxes.columns] & (boxes.must_use > 0)
            paid[priced] += self.costs.least(boxes, priced)
        return paid.sum(axis=1)

    def least_penalty(self, boxes: Boxes) -> Array:
        """That, and the lowest penalty for each further feature that the least size asks for."""
        further = np.maximum(boxes.least_size + 1 - boxes.must_use.sum(axis=1), 0)
        return self.paid(boxes) + further * self.penalty[1:].min()

    def least_objective(self, boxes: Boxes) -> Array:
        """Each box's bound on the objective."""
        return np.fmax(boxes.bound + self.least_penalty(boxes), boxes.floor) * SHORTFALL


def _shift(values: Array, statement: Statement) -> Array:
    """What to take off each column, so that one that is far from 0 keeps its digits.

    An unlimited intercept absorbs a shift, which must be whole if the intercept is. Only a column that lies
    within half of the shift is moved, so by Sterbenz's lemma the subtraction is exact.
    """
    if math.isfinite(statement.intercept.low):
        return np.zeros(values.shape[1])
    first = np.rint(values[0]) if statement.scale else values[0]
    distance = np.maximum(values.max(axis=0) - first, first - values.min(axis=0))
    return np.where(distance < abs(first) / 2, first, 0.0)


def _intercept_range(statement: Statement, largest_values: Array, largest_offset: float) -> Range:
    """A finite range that holds the best intercept for any points.

    Past `reach`, the log-odds of all rows and examples have one sign and exceed SATURATED. So a further step
    gains nothing, and meets no risk range that was not met. A free scale's intercept is not a coordinate:
    the Plane rule allows for all its values.
    """
    if not statement.scale:
        return Range(0, 0)
    if math.isfinite(statement.intercept.low):
        return statement.intercept
    largest_points = np.maximum(-statement.points.low, statement.points.high)
    reach = 2 * largest_points @ largest_values[1:] + (SATURATED + largest_offset) / statement.scale
    reach = min(math.ceil(reach), LARGEST_INTERCEPT)
    return Range(-reach, reach)
