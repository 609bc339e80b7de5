"""The one interface between lcpa and a MIP solver.

An adapter minimises a linear cost over bounded columns and sparse rows. It knows nothing of losses, data or
gaps: the core scales and rounds every number first, and checks what comes back.
"""

import enum
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar, runtime_checkable

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Vector: TypeAlias = NDArray[np.float64]
T = TypeVar("T")

# Short beside the 0.2 s by which a time limit may be overrun, and long enough to cost nothing.
POLL_SECONDS = 0.02


class AdapterError(RuntimeError):
    """A backend failed, or said something that the core knows to be false."""


class LicenceError(AdapterError):
    """A solver has no licence, or the model is too large for the one it has."""


class Row(NamedTuple):
    """low <= values . x[indices] <= high. The indices are distinct, and a side may be infinite."""

    indices: NDArray[np.intp]
    values: Vector
    low: float = -math.inf
    high: float = math.inf


@dataclass(frozen=True)
class Model:
    """Minimise cost . x over low <= x <= high and the rows. Bounds are finite; the arrays go by column."""

    low: Vector
    high: Vector
    integer: NDArray[np.bool_]
    cost: Vector
    priority: NDArray[np.int64]  # advice: branch on higher numbers first
    rows: Sequence[Row]
    start: Vector | None = None  # advice: a feasible point
    names: Sequence[str] = ()  # of the columns, if they have any

    def matrix(self) -> tuple[sparse.csr_array, Vector, Vector]:
        """The rows as (A, low, high), for low <= A @ x <= high. The arrays are shared: do not change them."""
        return self._matrix

    @cached_property
    def _matrix(self) -> tuple[sparse.csr_array, Vector, Vector]:
        starts = np.cumsum([0, *(len(row.indices) for row in self.rows)])
        indices = np.concatenate([np.empty(0, np.intp), *(row.indices for row in self.rows)])
        values = np.concatenate([np.empty(0), *(row.values for row in self.rows)])
        entries = (values, indices.astype(np.int32), starts.astype(np.int32))
        matrix = sparse.csr_array(entries, shape=(len(self.rows), len(self.cost)))
        return matrix, np.array([row.low for row in self.rows]), np.array([row.high for row in self.rows])


@dataclass(frozen=True)
class Limits:
    """What one solve may spend."""

    seconds: float = math.inf  # wall time
    threads: int = 1  # at most
    seed: int = 0  # from 0 to 2**31 - 1
    stop: Callable[[], bool] = lambda: False  # cheap and thread-safe; once true, return promptly
    count_nodes: Callable[[int], object] = lambda nodes: None  # optional: call it with the nodes so far


class Ending(enum.Enum):
    """Why a solve ended."""

    OPTIMAL = "optimal"
    INFEASIBLE = "infeasible"
    STOPPED = "stopped"  # by any limit


@dataclass(frozen=True)
class Outcome:
    """What one solve found."""

    status: Ending
    points: Sequence[Vector] = ()  # feasible points in any order; when OPTIMAL, an optimum is among them
    bound: float = -math.inf  # the solver's dual bound, never the cost of a point in its place
    nodes: int = 0


class Oracle(Protocol):
    """The rows that a lazy adapter's model leaves out. Call one method at a time, from any thread.

    Every row returned is global. An exception from any method must end the solve and reach its caller.
    """

    def enforce(self, point: Vector) -> Sequence[Row]:
        """Required for each integer candidate. No rows means accept it; otherwise one of them cuts it off,
        by far more than a solver's tolerance."""

    def accepts(self, point: Vector) -> bool:
        """Whether `enforce` would accept this candidate. For callbacks that cannot add rows."""

    def separate(self, point: Vector) -> Sequence[Row]:
        """Optional, for the solution of a node's relaxation: useful rows, which need not cut it off.

        It is safe to ask until there are none: a point that comes back gets no answer, and nor does the next
        after a long run of answers.
        """

    def suggest(self) -> Vector | None:
        """Optional: a new feasible point to hand to the solver, or None."""

    def progress(self, bound: float) -> None:
        """Optional: report the dual bound of the whole tree, as often as you like."""


class Branch(NamedTuple):
    """Split a node into x[column] <= floor(value) and x[column] >= ceil(value). The value is never whole."""

    column: int
    value: float


class Advice(NamedTuple):
    """What the oracle knows about a node. A solver may use any part of it, or none."""

    rows: Sequence[Row]  # global, like all of the oracle's rows
    low: Vector  # bounds for this node and those below it, never wider than the ones given
    high: Vector
    branch: Branch | None  # on a column that these bounds leave open

    @property
    def empty(self) -> bool:
        """Whether the bounds are crossed, so that the node can be dropped."""
        return bool((self.low > self.high).any())


@runtime_checkable
class NodeOracle(Oracle, Protocol):
    """The oracle of `cuts="lattice"`. An adapter tells it from a plain one with `isinstance`."""

    def advise(self, low: Vector, high: Vector) -> Advice:
        """Optional, once for each node: pass its local bounds, by column."""


class UserCut(NamedTuple):
    """low <= sum(weight * column) <= high, over the master's columns by name. The loss is not scaled."""

    terms: Mapping[str, float]
    low: float = -math.inf
    high: float = math.inf


class Adapter(ABC):
    """A MIP solver. One adapter may serve several solves at once, so `solve` keeps no state on it."""

    lazy = False  # True: one solve, which consults an oracle. False: a solve per round, and no oracle.
    integers_only = False  # True: every column is integer, and every finite number is whole and under 2**53
    interruptible = True  # False: `limits.stop` cannot reach a running solve, so Ctrl-C waits for its end

    def __init__(self, options: Mapping[str, Any] | None = None, **keywords: Any) -> None:
        """Take the solver's own options, as a mapping, as keywords or both. Values may be text, as typed."""
        if options is not None and not isinstance(options, Mapping):
            raise ValueError(f"options must map the solver's option names to values, not be {options!r}")
        self.options = {**(options or {}), **keywords}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({getattr(self, 'options', None) or ''})"

    @abstractmethod
    def solve(self, model: Model, limits: Limits, oracle: Oracle | None = None) -> Outcome:
        """Solve to a gap of zero, unless the limits say to stop."""


def supervise(work: Callable[[], T], stop: Callable[[], bool], interrupt: Callable[[], object]) -> T:
    """Run `work`, which releases the GIL, on a new thread, and call `interrupt` while `stop` is true.

    The calling thread keeps running Python meanwhile, so that signal handlers fire.
    """
    with ThreadPoolExecutor(1, "lcpa-solver") as pool:
        future = pool.submit(work)
        try:
            while not wait([future], POLL_SECONDS).done and not stop():
                pass
        finally:
            while not future.done():  # repeated, since a solver that has yet to start misses the call
                interrupt()
                wait([future], POLL_SECONDS)
    return future.result()
