"""A job is a share of the native search that one thread does without the driver."""

import threading
from contextlib import suppress
from enum import IntEnum
from typing import NamedTuple

from lcpa.engine.certified.run import Run
from lcpa.engine.certified.searching import Searched, Terms, search
from lcpa_ext import kernels
from lcpa_ext.records import Stopped, Task


class JobKind(IntEnum):
    SUPPORTS = 0  # part of the search by supports
    VALUES = 1  # part of the search by values
    CAPPED = 2  # part of a search under a cap well below the cutoff
    BEAM = 3  # a beam search on the one task


class Job(NamedTuple):
    kind: JobKind
    tasks: list[Task]
    terms: Terms = Terms()
    width: int = 0  # of a beam


class JobRunner:
    """Performs a run's jobs, with a searcher for each calling thread. This thread's is the run's own."""

    def __init__(self, run: Run) -> None:
        self.run, self._local = run, threading.local()
        self._local.searcher = run.searcher

    @property
    def searcher(self) -> kernels.Searcher:
        """That of the calling thread."""
        if not hasattr(self._local, "searcher"):
            self._local.searcher = self.run.new_searcher()
        return self._local.searcher

    def perform(self, job: Job) -> Searched:
        searcher = self.searcher
        if job.kind != JobKind.BEAM:
            return _search_with_shared_price(searcher, job)
        started, work, nodes = kernels.clock(), searcher.work, searcher.nodes
        with suppress(Stopped):
            searcher.beam_search(job.tasks[0], job.width, self.run.state.pool_size)
        seconds = kernels.clock() - started
        return Searched(job.tasks, work=searcher.work - work, nodes=searcher.nodes - nodes, seconds=seconds)


def _search_with_shared_price(searcher: kernels.Searcher, job: Job) -> Searched:
    """The price of a place on the card decides how nodes are split. It is measured at the top of the tree,
    since a thread that measured it deep down could choose a way that is many times slower."""
    terms = job.terms
    if terms.place_price is not None:
        searcher.assume_place_price(terms.estimates, terms.place_price)
    return search(searcher, job.tasks, terms)._replace(place_price=searcher.place_price(terms.estimates))
