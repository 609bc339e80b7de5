"""The open tasks of one search, and the bound that they leave. A certificate rests on this file."""

import math

from lcpa.core.problem import Problem
from lcpa.engine.domain import Domain
from lcpa.engine.native.jobs import Done, Job, JobKind
from lcpa_ext.records import Step, Task

_MOST_STEPS = 50_000  # in a log. They are only advice to a proof's checker, so the rest can be left out.


class Frontier:
    """A model that belongs in the pool has been offered, or is in an open task, or has an objective of at
    least `cap`, `unproved` or the cutoff. A task stays open until its job comes back."""

    def __init__(self, kind: JobKind, problem: Problem, tasks: list[Task]) -> None:
        self.kind, self._problem = kind, problem
        self.waiting = _deepest_last(tasks)
        self.cap = math.inf  # the least that a job was searched under
        self.unproved = math.inf  # the least bound of a part that rounding kept from being closed
        self.work = 0.0
        self.log: list[Step] = []
        self._running: dict[int, Job] = {}

    @property
    def finished(self) -> bool:
        return not (self.waiting or self._running)

    @property
    def committed_work(self) -> float:
        """The work done, and what the running jobs may yet do."""
        return self.work + sum(job.budget for job in self._running.values())

    def open_tasks(self) -> list[Task]:
        return self.waiting + [task for job in self._running.values() for task in job.tasks]

    def copy(self, kind: JobKind) -> "Frontier":
        """Another search of what this one has left."""
        other = Frontier(kind, self._problem, self.open_tasks())
        other.cap, other.unproved = self.cap, self.unproved
        return other

    def hand_out(self, domain: Domain, stride: int, terms: Job) -> Job | None:
        """A job like `terms`, with every `stride`-th waiting task. It then holds small tasks and large ones,
        so it seldom ends early, and so do the tasks that are left for other jobs."""
        if not self.waiting:
            return None
        taken = slice((len(self.waiting) - 1) % stride, None, stride)
        job = terms._replace(tasks=[domain.within(task) for task in self.waiting[taken]])
        del self.waiting[taken]
        self._running[id(job)] = job
        return job

    def take_back(self, job: Job, done: Done) -> None:
        """A job of another search is ignored."""
        if self._running.pop(id(job), None) is job:
            self.waiting = _deepest_last(self.waiting + done.tasks)
            self.work += done.work
            self.log += done.log[: _MOST_STEPS - len(self.log)]
            self.cap, self.unproved = min(self.cap, job.cap), min(self.unproved, done.unproved)

    def bound(self) -> float:
        """A searched part proves only the cap that it was searched under; an open one keeps its own bound."""
        penalty = self._problem.l0_penalty
        bounds = (task.bound + penalty * max(task.chosen - 1, task.min_size) for task in self.open_tasks())
        return min(self.cap, self.unproved, min(bounds, default=math.inf))


def _deepest_last(tasks: list[Task]) -> list[Task]:
    """Jobs search their last task first, so about as few tasks are open as in a depth-first search."""
    return sorted(tasks, key=lambda task: task.chosen + len(task.choices) + len(task.required))
