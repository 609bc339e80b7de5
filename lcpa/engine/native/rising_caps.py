"""Capped searches. A depth-first search leaves the bound at the root's until it ends, but one under a lower
cap is far shorter, and proves that cap. This file chooses the caps; each bound comes from a frontier."""

import math

from lcpa.engine.native import tuning
from lcpa.engine.native.frontier import Frontier
from lcpa.engine.native.jobs import Done, Job


class RisingCaps:
    """One capped search at a time, each meant to take a few times the work of the last."""

    def __init__(self) -> None:
        self.search: Frontier | None = None
        self.best: Frontier | None = None  # the finished one that proved most
        self.cap = self.proved = self.work = 0.0
        self._rise = math.inf  # of the cap over the bound
        self._last_work, self._resumed = 0.0, False
        self._steepness = 0.0  # how fast the logarithm of the work rose with the cap, at the last search

    @property
    def committed_work(self) -> float:
        return self.work + (0 if self.search is None else self.search.committed_work - self.search.work)

    def projected_work(self, cutoff: float) -> float:
        """A guess at the work of a search with its cap at the cutoff, which is the whole search."""
        return self._last_work * math.exp(min(self._steepness * (cutoff - self.proved), 50))

    def begin(self, search: Frontier, bound: float, cutoff: float) -> None:
        self._rise = min(self._rise or math.inf, tuning.MOST_CAP_RISE * (cutoff - bound))
        self.search, self.cap = search, bound + self._rise
        search.cap, self._resumed = min(search.cap, self.cap), False

    def resume(self, search: Frontier, bound: float) -> None:
        """Take over a search from a checkpoint. Its work so far is not known, so neither is its growth."""
        self.search, self.cap, self._rise, self._resumed = search, search.cap, search.cap - bound, True

    def take_back(self, job: Job, done: Done) -> None:
        self.work += done.work
        if (search := self.search) is None:
            return
        search.take_back(job, done)
        last_work = max(self._last_work, tuning.LEAST_CAPPED_WORK)
        aim = tuning.CAPPED_GROWTH
        growth = aim if self._resumed else search.work / last_work
        if search.finished:
            self._steepness = math.log(min(max(growth, 1), aim**1.5)) / (self._rise + 1e-300)
            if search.bound() > self.proved:
                self.best, self.proved = search, search.bound()
            self.search, self._last_work = None, search.work
            least, most = tuning.CAP_RISE_CHANGE
            self._rise *= min(max(math.log(aim) / math.log(max(growth, 1.01)), least), most)
        elif growth > tuning.MOST_CAPPED_GROWTH:
            self.search, self._rise, self._last_work = None, self._rise / 2, 1.5 * last_work
