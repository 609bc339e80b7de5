"""The plain records that cross between Python and the compiled engine."""

import math
from enum import IntEnum
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

# These mirror the structs ConstraintRow and Term in base/problem.pxi.
CONSTRAINT_ROW = np.dtype(
    [("terms", np.intc, 2), ("groups", np.intc, 2), ("low", float), ("high", float)], align=True
)
TERM = np.dtype([("feature", np.intc), ("coef", float), ("used", float), ("magnitude", float)], align=True)

# The columns of Task.ranges.
FEATURE, LOW, HIGH, VALUE, GAIN_FACTOR = range(5)

# What a searcher counts. This mirrors Counted in base/meter.pxi.
COUNTED = (
    "nodes",
    "variable splits",
    "size splits",
    "size budget nodes",
    "dropped by slope",
    "tails proved",
    "ends probed",
    "rows merged",
    "float Hessians",
    "short Hessians",
    "Hessians by histogram",
    "clipped rows fixed",
    "lattice planes",
    "rough planes",
    "exact enumerations",
    "rounded enumerations",
    "many-level enumerations",
    "words repacked",
    "light parts",
    "closed by entropy",
    "closed by dual step",
    "closed by subset bound",
    "choices made",
    "choices split",
    "required variables as choices",
    "minorants",
    "closed by blocks",
    "paths scanned by blocks",
    "supports scanned by blocks",
    "points listed",
)


class Stopped(Exception):
    """The timer ended the work. Whatever was being searched remains open."""


class Kind(IntEnum):
    """How a column is stored. This mirrors Kind in base/nodes.pxi."""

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
    bottom: float  # the value of level 0
    top: float  # the value of the last level
    step: float  # from one level to the next
    least: float
    most: float
    whole: bool
    finest: float = math.inf  # the least magnitude but 0, in a column without levels


class Spec(NamedTuple):
    """All of a problem but its data and ranges. See base/problem.pxi."""

    scale: float  # 0 if free
    penalties: NDArray[np.float64]  # by feature
    max_size: int
    rows: NDArray[Any]
    terms: NDArray[Any]
    group_start: NDArray[np.intc]
    members: NDArray[np.intc]
    priced: NDArray[np.float64]
    priced_limits: NDArray[np.float64]  # rows of low, high and stiffness
    variable_row: int = -1  # the row whose groups are the variables to branch on
    families: NDArray[np.intc] | None = None  # by feature: a number that it shares with related ones, or -1
    max_points: float = math.inf  # of their magnitudes' sum, which `rows` must limit too
    continuous: tuple[int, ...] = ()  # the features whose points are real numbers
    # For each feature whose values differ in cost: it, its lowest value, and what each value from that one up
    # costs beyond its entry in `penalties`.
    extra_costs: tuple[tuple[int, int, NDArray[np.float64]], ...] = ()


class Task(NamedTuple):
    """A set of models: a node of the search, in a form that can wait in a queue or go to another process."""

    ranges: NDArray[np.float64]  # a row for the intercept, the chosen features, then the free ones
    chosen: int  # counts the intercept
    min_size: int
    by_value: bool
    scale: float
    bound: float  # on the loss
    required: tuple[int, ...] = ()  # variables that each have a used feature, as groups of the variable row
    choices: tuple[tuple[int, ...], ...] = ()  # disjoint sets of features, in each of which one is used
    max_size: int = 2**31 - 1  # the problem's own limit holds too
    postponed: bool = False  # its variables are decided, and it is best searched once the others' are


class StepKind(IntEnum):
    """What a search did with a node that has free features."""

    SUPPORTS = 0  # split it into the chosen features alone, then each free one taken and dropped in turn
    VARIABLE = 1  # split it on whether variable `number` is used; with room for one more, on each in turn
    ALTERNATIVES = 2  # within SUPPORTS: took its first `number` free features as a choice, then dropped them
    CHOICE = 3  # split a choice, now its first `number` free features, by the first of them that is used
    BLOCKS = 4  # split it by the lines of each variable in turn, under a minorant
    SIZE = 5  # searched its models with `number` features, and then went on with the larger ones


class Step(NamedTuple):
    """An entry in a search's log. For SUPPORTS, the last `number` features are a closed tail.

    The alternatives of the task's choices do not count as free features here.
    """

    kind: StepKind
    task: Task
    number: int


class Timer(Protocol):
    """What tells the kernels to stop."""

    deadline: NDArray[np.float64]  # one time on the kernels' clock, which they read as they run

    def stopped(self) -> bool:
        """Whether to give up. Asked every few hundredths of a second."""


class Host(Protocol):
    """What a search offers its models to. Supports are tuples of features in rising order."""

    cutoffs: NDArray[np.float64]  # see Cutoffs in bounds/decisions.pxi; the kernels read it as they run
    every_model: bool  # no model may be dropped only because another is as good

    @property
    def by_support(self) -> bool:
        """Whether it has a cutoff of its own for each support."""

    def consider(
        self, support: tuple[int, ...], points: tuple[int, ...], intercept: float, scale: float, loss: float
    ) -> bool:
        """Take a feasible model, if it is among the best."""

    def allows(self, support: tuple[int, ...], points: tuple[int, ...]) -> bool:
        """Whether the points meet every constraint that does not involve the intercept or the scale."""

    def ceiling(self, support: tuple[int, ...]) -> float:
        """The cutoff for models on this support."""

    def outranks(self, bound: float, support: tuple[int, ...], points: float, intercept: float) -> bool:
        """Whether no model on the support can be kept, given bounds on its objective and its magnitudes."""
