"""The plain records that cross between Python and the compiled engine."""

from enum import IntEnum
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

# These mirror the structs Rule and Term in state.pxi.
RULE = np.dtype([("terms", np.intc, 2), ("groups", np.intc, 2), ("low", float), ("high", float)], align=True)
TERM = np.dtype([("feature", np.intc), ("coef", float), ("used", float)], align=True)

# The columns of Task.ranges.
FEATURE, LOW, HIGH, VALUE, BOOST = range(5)


class Stopped(Exception):
    """The time limit or the host ended the work. Whatever was being searched remains open."""


class Kind(IntEnum):
    """How a column is stored. This mirrors Kind in state.pxi."""

    CONSTANT = 0
    BITS = 1
    BYTES = 2
    SHORTS = 3
    REALS = 4
    SPARSE = 5


class Packed(NamedTuple):
    """One column. Dense `data` is padded with zeros to a multiple of 64 rows."""

    kind: Kind
    data: NDArray[Any] | None
    places: NDArray[np.intc] | None  # the rows of a sparse column's values
    levels: int  # 0 for SHORTS, REALS and SPARSE
    base: float  # the value of level 0
    top: float  # the value of the last level
    step: float  # from one level to the next
    least: float
    most: float
    whole: bool


class Spec(NamedTuple):
    """All of a problem but its data and ranges. See Rules and Sides in state.pxi."""

    scale: float  # 0 if free
    penalty: float
    max_size: int
    pooled: bool
    rules: NDArray[Any]
    terms: NDArray[Any]
    group_start: NDArray[np.intc]
    members: NDArray[np.intc]
    sides: NDArray[np.float64]
    side_limits: NDArray[np.float64]  # rows of low, high and stiffness


class Task(NamedTuple):
    """A set of models: a node of the search, in a form that can wait in a queue or go to another process."""

    ranges: NDArray[np.float64]  # a row for the intercept, the chosen features, then the free ones
    chosen: int  # counts the intercept
    min_size: int
    by_value: bool
    scale: float
    bound: float  # on the loss


class Host(Protocol):
    """What a search asks of its caller. Supports are tuples of features in rising order."""

    def stopped(self) -> bool:
        """Whether to give up. Asked every few hundredths of a second."""

    def consider(
        self, support: tuple[int, ...], points: tuple[int, ...], intercept: float, scale: float, loss: float
    ) -> bool:
        """Take a feasible model, if it is among the best."""

    def ceiling(self, support: tuple[int, ...]) -> float:
        """The cutoff for models on this support."""

    def outranks(self, bound: float, support: tuple[int, ...], points: float, intercept: float) -> bool:
        """Whether no model on the support can be kept, given bounds on its objective and its magnitudes."""
