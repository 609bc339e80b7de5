"""The one caller of the kernels' search, so that no part of what it returns can be dropped unseen."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from lcpa_ext import kernels
from lcpa_ext.records import Step, Stopped, Task


class Searched(NamedTuple):
    """Every model of the tasks that is under the cutoff and the cap has been offered, or is in `open_tasks`,
    or has an objective of at least `unproved`. `Searched(tasks)` is a search that did nothing."""

    open_tasks: list[Task]
    unproved: float = math.inf  # the least bound of a part that rounding kept from being closed
    work: float = 0.0
    nodes: int = 0
    seconds: float = 0.0
    log: Sequence[Step] = ()
    place_price: tuple[float, float] | None = None  # advice for the `Terms` of the search's later jobs


class Terms(NamedTuple):
    """How to search."""

    cap: float = math.inf  # look only for models under this
    work: float = math.inf  # stop after about this much, in rough nanoseconds
    estimates: int = 0  # which of the searcher's sets of learnt costs to use
    spare_parts: int = 0  # that a task is split into once the work is spent, for other threads
    logged: bool = False  # whether to return the search's steps, for a proof file
    place_price: tuple[float, float] | None = None  # what an earlier job measured of the size budget


def search(searcher: kernels.Searcher, tasks: Sequence[Task], terms: Terms) -> Searched:
    """Search the tasks, last first. At a stop, the task in hand is returned whole."""
    open_tasks, postponed, unproved = list(tasks), list[Task](), math.inf
    started, work, nodes = kernels.clock(), searcher.work, searcher.nodes
    searcher.logging = terms.logged
    with suppress(Stopped):
        # A task that is handed back at once has to be planned again, so none starts with little work left.
        while open_tasks and (left := terms.work - (searcher.work - work)) >= terms.work / 8:
            if open_tasks[-1].postponed and postponed:
                break
            parts, bound = searcher._search(
                open_tasks[-1], terms.cap, left, terms.estimates, terms.spare_parts
            )
            unproved = min(unproved, bound)
            open_tasks[-1:] = (part for part in reversed(parts) if not part.postponed)
            postponed += (part for part in parts if part.postponed)
    searcher.logging, seconds = False, kernels.clock() - started
    work, nodes = searcher.work - work, searcher.nodes - nodes
    return Searched(postponed + open_tasks, unproved, work, nodes, seconds, searcher.take_log())
