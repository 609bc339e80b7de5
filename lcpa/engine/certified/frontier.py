"""The open tasks of one native search, and the bound that they leave."""

import math

from lcpa.engine.certified.conclusions import raise_bound
from lcpa.engine.certified.jobs import Job, JobKind
from lcpa.engine.certified.run import Run
from lcpa.engine.certified.searching import Searched, Terms
from lcpa_ext.records import Step, Task

_MOST_STEPS = 50_000  # in a log. They are only advice to a proof's checker, so the rest can be left out.


class Frontier:
    """A model that belongs in the pool has been offered, or is in an open task, or has an objective of at
    least `cap`, `unproved` or the cutoff.

    A task stays open until its job comes back. It is added in its new place before it leaves the old one, so
    an exception, such as a failed allocation, can repeat a task but cannot lose one.
    """

    def __init__(self, run: Run, kind: JobKind, cap: float = math.inf) -> None:
        """A search of the run's whole domain, but for the sizes that an earlier solve has proved."""
        self.kind, self._run = kind, run
        root = run.domain.task()
        min_size = max(root.min_size, run.state._bound.solved_sizes + 1)
        self._waiting = [root._replace(min_size=min_size, by_value=kind == JobKind.VALUES)]
        self._running: dict[int, Job] = {}
        self._cap, self._unproved = cap, math.inf
        self.work = 0.0
        self.log: list[Step] = []

    @property
    def cap(self) -> float:
        """The least that a job was searched under."""
        return self._cap

    @property
    def unproved(self) -> float:
        """The least bound of a part that rounding kept from being closed."""
        return self._unproved

    @property
    def waiting(self) -> int:
        """How many open tasks are in no job."""
        return len(self._waiting)

    @property
    def finished(self) -> bool:
        return not (self._waiting or self._running)

    @property
    def committed_work(self) -> float:
        """The work done, and what the running jobs may yet do."""
        return self.work + sum(job.terms.work for job in self._running.values())

    def open_tasks(self) -> list[Task]:
        return self._waiting + [task for job in self._running.values() for task in job.tasks]

    def copy(self, kind: JobKind, cap: float) -> "Frontier":
        """Another search of what this one has left."""
        other = Frontier(self._run, kind, min(cap, self._cap))
        other._waiting, other._unproved = deepest_last(self.open_tasks()), self._unproved
        return other

    def hand_out(self, stride: int, terms: Terms) -> Job | None:
        """A job with every `stride`-th waiting task. It then holds small tasks and large ones, so it seldom
        ends early, and so do the tasks that are left for other jobs."""
        if not self._waiting:
            return None
        taken = slice((len(self._waiting) - 1) % stride, None, stride)
        job = Job(self.kind, [self._run.domain.within(task) for task in self._waiting[taken]], terms)
        self._running[id(job)] = job
        del self._waiting[taken]
        return job

    def take_back(self, job: Job, searched: Searched) -> None:
        """A job of another search is ignored."""
        if self._running.get(id(job)) is job:
            self._cap = min(self._cap, job.terms.cap)
            self._unproved = min(self._unproved, searched.unproved)
            self._waiting = deepest_last(self._waiting + searched.open_tasks)
            del self._running[id(job)]
            self.work += searched.work
            self.log += searched.log[: _MOST_STEPS - len(self.log)]

    def bound(self) -> float:
        """A searched part proves only the cap that it was searched under; an open one keeps its own bound."""
        of_open_tasks = min(map(self._run.bound_of, self.open_tasks()), default=math.inf)
        return min(self._cap, self._unproved, of_open_tasks)

    def report(self) -> None:
        """Raise the solve's bound to this search's."""
        raise_bound(self._run, self.bound())


def deepest_last(tasks: list[Task]) -> list[Task]:
    """Jobs search their last task first, so about as few tasks are open as in a depth-first search.
    Postponed ones wait for all others, and then go by their bounds."""

    def urgency(task: Task) -> float:
        return -task.bound if task.postponed else task.chosen + len(task.choices) + len(task.required)

    return sorted(tasks, key=urgency)
