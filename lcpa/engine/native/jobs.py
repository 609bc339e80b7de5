"""A job is a share of the native search that one thread does without the driver."""

import math
import threading
from collections.abc import Sequence
from contextlib import suppress
from enum import IntEnum
from typing import NamedTuple

from lcpa.engine.instance import Instance
from lcpa.engine.pool import Pool
from lcpa_ext import kernels
from lcpa_ext.records import Step, Stopped, Task


class JobKind(IntEnum):
    SUPPORTS = 0  # part of the search by supports
    VALUES = 1  # part of the search by values
    CAPPED = 2  # part of a search under a cap well below the cutoff
    BEAM = 3  # a beam search on the one task


class Job(NamedTuple):
    """Search the tasks, last first, for models under the cap, until about `budget` of work is spent."""

    kind: JobKind
    tasks: list[Task]
    cap: float = math.inf
    budget: float = math.inf
    width: int = 0  # of a beam
    spare_parts: int = 0  # that a task is split into past the budget, for other threads
    logged: bool = False  # whether to return the search's steps, for a proof


class Done(NamedTuple):
    """What came of a job. `Done(job.tasks)` is a job that did nothing."""

    tasks: list[Task]  # still open
    unproved: float = math.inf  # the least bound of a part that rounding kept from being closed
    work: float = 0.0
    nodes: int = 0
    seconds: float = 0.0
    log: Sequence[Step] = ()


class JobRunner:
    """Runs jobs for one pool, with a searcher for each calling thread. This thread's may be given."""

    def __init__(self, instance: Instance, pool: Pool, searcher: kernels.Searcher | None = None) -> None:
        self.pool, self._instance, self._local = pool, instance, threading.local()
        self._local.searcher = searcher

    def perform(self, job: Job) -> Done:
        """At a stop, the task in hand is returned whole."""
        searcher = getattr(self._local, "searcher", None) or self._instance.searcher(self.pool)
        self._local.searcher = searcher
        tasks, unproved = list(job.tasks), math.inf
        started, work, nodes = kernels.clock(), searcher.work, searcher.nodes
        searcher.logging = job.logged
        with suppress(Stopped):
            if job.kind == JobKind.BEAM:
                searcher.beam_search(tasks.pop(), job.width, self.pool.size)
            # A task that is handed back at once has to be planned again, so none starts on a small budget.
            while tasks and (left := job.budget - (searcher.work - work)) >= job.budget / 8:
                leftovers, bound = searcher.search(tasks[-1], job.cap, left, job.kind, job.spare_parts)
                tasks[-1:], unproved = reversed(leftovers), min(unproved, bound)
        searcher.logging, seconds = False, kernels.clock() - started
        return Done(
            tasks, unproved, searcher.work - work, searcher.nodes - nodes, seconds, searcher.take_log()
        )
