"""The open tasks of a search, and the bound that they leave."""

import math

from lcpa.core.problem import Problem
from lcpa.engine.domain import Domain
from lcpa.engine.native.workers import Done, Job, Role
from lcpa_ext.records import Task


class Frontier:
    """A stack of tasks, so that it stays as small as a depth-first search's."""

    def __init__(self, root: Task, problem: Problem, role: Role) -> None:
        self.tasks, self.work, self._role = [root], 0.0, role
        self._problem, self._running, self._closed = problem, dict[int, Job](), math.inf
        self.supports = self._supports(root)

    @property
    def finished(self) -> bool:
        return not (self.tasks or self._running)

    @property
    def promised(self) -> float:
        """The work that running jobs may yet do."""
        return sum(job.budget for job in self._running.values())

    def hand_out(self, domain: Domain, workers: int, budget: float, cap: float) -> Job | None:
        if not self.tasks:
            return None
        count = max(len(self.tasks) // (2 * workers - 1), 1)
        job = Job([domain.within(task) for task in self.tasks[-count:]], cap, budget, self._role)
        del self.tasks[-count:]
        self._running[id(job)] = job
        return job

    def take_back(self, job: Job, done: Done) -> None:
        if self._running.pop(id(job), None) is job:
            self.tasks += done.tasks
            self.work += done.work
            self._closed = min(self._closed, job.cap, done.unproved)

    def _open(self) -> list[Task]:
        return self.tasks + [task for job in self._running.values() for task in job.tasks]

    def bound(self) -> float:
        """A searched part proves only the cap that it was searched under; an open one keeps its own bound."""
        penalty = self._problem.l0_penalty
        bounds = (task.bound + penalty * max(task.chosen - 1, task.min_size) for task in self._open())
        return min(self._closed, min(bounds, default=math.inf))

    def _supports(self, task: Task) -> int:
        free = len(task.ranges) - task.chosen
        return math.comb(free, max(min(self._problem.max_size + 1 - task.chosen, free // 2, 30), 0))

    def projected(self) -> float:
        """A rough guess at the whole search's work, from the share of supports that it has dealt with."""
        done = self.supports - sum(map(self._supports, self._open()))
        return self.work * self.supports / done if done > 0 else math.inf


class Ladder:
    """Searches under rising caps. A depth-first search leaves the bound at the root's until it ends, but one
    under a lower cap is far shorter, and proves that cap."""

    _GROWTH = 2.5  # the work aimed at for each rung, over the one before

    def __init__(self, problem: Problem) -> None:
        self.proved = self.work = 0.0
        self._problem, self._cap, self._step, self._last_work = problem, 0.0, 0.0, 0.0
        self._rung: Frontier | None = None
        self._steepness = 0.0  # how fast the logarithm of a rung's work rose with its cap, at the last one

    @property
    def idle(self) -> bool:
        return self._rung is None

    @property
    def promised(self) -> float:
        return 0 if self._rung is None else self._rung.promised

    def projected(self, cutoff: float) -> float:
        """A guess at the work of a rung at the cutoff, which is the whole search."""
        return self._last_work * math.exp(min(self._steepness * (cutoff - self.proved), 50))

    def climb(self, root: Task, bound: float, cutoff: float) -> None:
        self._step = min(self._step or math.inf, (cutoff - bound) / 4)
        self._cap, self._rung = bound + self._step, Frontier(root, self._problem, Role.RUNG)

    def hand_out(self, domain: Domain, workers: int, budget: float) -> Job | None:
        return None if self._rung is None else self._rung.hand_out(domain, workers, budget, self._cap)

    def take_back(self, job: Job, done: Done) -> None:
        self.work += done.work
        if (rung := self._rung) is None:
            return
        rung.take_back(job, done)
        growth = rung.work / max(self._last_work, 1e7)
        if rung.finished:
            self._steepness = math.log(min(max(growth, 1), self._GROWTH**1.5)) / (self._step + 1e-300)
            self.proved, self._rung, self._last_work = max(self.proved, rung.bound()), None, rung.work
            self._step *= min(max(math.log(self._GROWTH) / math.log(max(growth, 1.01)), 0.3), 1.5)
        elif growth > 4 * self._GROWTH:
            self._rung, self._step, self._last_work = None, self._step / 2, 1.5 * max(self._last_work, 1e7)
