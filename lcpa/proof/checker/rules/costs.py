"""What a feature's points cost beyond its penalty. An infinite cost bars a value."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from ..readers import Statement
from .boxes import Boxes

_CHUNK = 2**18  # values that are compared at a time


class CostTable(NamedTuple):
    has_it: Array  # [column]
    values: Array  # [value]: all of their range but 0
    costs: Array  # [value]


class Costs:
    def __init__(self, statement: Statement) -> None:
        alike: dict[tuple[float, tuple[float, ...]], list[int]] = {}
        for j, costs in enumerate(statement.costs):
            if costs:
                alike.setdefault((statement.points.low[j], costs), []).append(1 + j)
        columns = np.arange(1 + len(statement.features))
        self.applies = np.array([False, *map(bool, statement.costs)])  # [column]
        self.tables = []
        for (low, costs), own in alike.items():
            values = low + np.arange(len(costs))
            used = values != 0
            self.tables.append(CostTable(np.isin(columns, own), values[used], np.array(costs)[used]))

    def keep_only_bars(self) -> None:
        self.tables = [
            table._replace(costs=np.where(table.costs < np.inf, 0, np.inf)) for table in self.tables
        ]

    def least(
        self, boxes: Boxes, which: Array, slopes: Array | float = 0.0, prices: Array | float = 0.0
    ) -> Array:
        """The least of cost + slope * points + price * |points|, over the points but 0 in a range.

        `which` [box, column] picks the ranges, from columns that have costs. Each has a slope and a price.
        """
        columns = boxes.columns[which]
        low = boxes.least_points[which][:, None]
        high = boxes.most_points[which][:, None]
        slopes = np.broadcast_to(slopes, columns.shape)[:, None]
        prices = np.broadcast_to(prices, columns.shape)[:, None]
        least = np.empty(len(columns))
        for table in self.tables:
            places = np.flatnonzero(table.has_it[columns])
            step = _CHUNK // (len(table.values) + 1)
            for start in range(0, len(places), step):
                own = places[start : start + step]
                in_range = (low[own] <= table.values) & (table.values <= high[own])
                totals = table.costs + slopes[own] * table.values + prices[own] * abs(table.values)
                least[own] = totals.min(axis=1, where=in_range, initial=np.inf)
        return least
