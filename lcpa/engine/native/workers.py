"""Where the native search's jobs run: in this thread, in a pool of threads, or on the user's executor."""

import math
import threading
import uuid
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from enum import IntEnum
from typing import Any, NamedTuple

from lcpa.core.problem import Problem
from lcpa.engine.instance import Instance
from lcpa.engine.pool import Model, Pool
from lcpa.engine.run import Run
from lcpa_ext import kernels
from lcpa_ext.records import Stopped, Task


class Role(IntEnum):
    PROOF = 0  # the search by supports
    RIVAL = 1  # the search by values
    RUNG = 2  # a search under a cap well below the cutoff
    BEAM = 3  # a beam search on the one task


class Job(NamedTuple):
    """Search the tasks, last first, under the cap."""

    tasks: list[Task]
    cap: float
    budget: float
    role: Role
    width: int = 0  # of a beam


class Done(NamedTuple):
    tasks: list[Task]  # still open
    unproved: float
    work: float
    nodes: int
    seconds: float
    models: tuple[Model, ...] = ()  # found in another process


class Bench:
    """One pool's searchers, one for each thread. This thread's may be given."""

    def __init__(self, instance: Instance, pool: Pool, searcher: kernels.Searcher | None = None) -> None:
        self.instance, self.pool, self._local = instance, pool, threading.local()
        self._local.searcher = searcher

    def perform(self, job: Job) -> Done:
        searcher = self._local.searcher = getattr(self._local, "searcher", None) or self.instance.searcher(
            self.pool
        )
        tasks, unproved = list(job.tasks), math.inf
        started, work, nodes = kernels.clock(), searcher.work, searcher.nodes
        with suppress(Stopped):
            if job.role == Role.BEAM:
                searcher.beam_search(tasks.pop(), job.width, self.pool.size)
            while tasks and (left := job.budget - (searcher.work - work)) > 0:
                leftovers, bound = searcher.search(tasks[-1], job.cap, left, job.role)
                tasks[-1:], unproved = reversed(leftovers), min(unproved, bound)
        return Done(tasks, unproved, searcher.work - work, searcher.nodes - nodes, kernels.clock() - started)


class Threads:
    """Jobs share the data and the pool. The first runs in the calling thread, as do all if there is one."""

    def __init__(self, run: Run, count: int) -> None:
        self.count, self._progress, self._bench = (
            count,
            run.progress,
            Bench(run.instance, run.progress, run.searcher),
        )
        self._executor: Executor | None = None
        self._running: dict[Future[Any], Job] = {}
        self._done: list[tuple[Job, Done]] = []
        self._first = True

    @property
    def busy(self) -> int:
        return len(self._running) + len(self._done)

    def submit(self, job: Job) -> None:
        if self._first or self.count == 1:
            self._first = False
            self._done.append((job, self._bench.perform(job)))
        else:
            self._start(job)

    def _start(self, job: Job) -> None:
        self._executor = self._executor or ThreadPoolExecutor(self.count, "lcpa")
        self._running[self._executor.submit(self._bench.perform, job)] = job

    def collect(self) -> list[tuple[Job, Done]]:
        """The jobs that have ended. Waits briefly, so that the caller stays able to stop."""
        ended, self._done = self._done, []
        if not ended:
            for future in wait(self._running, 0.05, FIRST_COMPLETED).done:
                ended += self._take(self._running.pop(future), future.result())
        return ended

    def _take(self, job: Job, done: Any) -> list[tuple[Job, Done]]:
        return [(job, done)]

    def close(self) -> None:
        if self._executor is not None:
            self._progress.halt()
            self._executor.shutdown(cancel_futures=True)
            self._progress.shared.set_deadline(self._progress.deadline)


class Remote(Threads):
    """Jobs go to an executor with the best models so far. The data follows only to a worker that lacks it."""

    def __init__(self, run: Run, executor: Any) -> None:
        if hasattr(executor, "get_executor"):  # a Dask client
            workers, executor = sum(executor.nthreads().values()), executor.get_executor(pure=False)
        else:
            workers = getattr(executor, "_max_workers", run.settings.thread_count)
        super().__init__(run, max(workers, 1) + max(workers // 2, 1))  # a few more hide the round trip
        self._remote, self._key, self._run = executor, uuid.uuid4().hex, run

    def _start(self, job: Job, problem: Problem | None = None) -> None:
        state = self._progress.size, tuple(self._progress.models), self._run.remaining()
        self._running[self._remote.submit(_perform_remotely, self._key, problem, *state, job)] = job

    def _take(self, job: Job, done: Done | None) -> list[tuple[Job, Done]]:
        if done is None:
            self._start(job, self._run.problem)
            return []
        for model in done.models:
            self._progress.add(model)
        return [(job, done)]

    def close(self) -> None:
        for future in self._running:
            future.cancel()


_MOST_BENCHES = 4
_benches: dict[str, Bench] = {}  # in a worker process: the data of its latest solves
_benches_lock = threading.Lock()


def _perform_remotely(
    key: str, problem: Problem | None, size: int, models: tuple[Model, ...], seconds: float, job: Job
) -> Done | None:
    """None asks for the problem."""
    with _benches_lock:
        if key not in _benches:
            if problem is None:
                return None
            _benches[key] = Bench(Instance(problem), Pool(problem, size, kernels.clock() + seconds))
        bench = _benches[key] = _benches.pop(key)
        if len(_benches) > _MOST_BENCHES:
            del _benches[next(iter(_benches))]
    for model in models:
        bench.pool.add(model)
    done = bench.perform(job)
    with bench.pool.lock:
        return done._replace(models=tuple(set(bench.pool.models).difference(models)))
