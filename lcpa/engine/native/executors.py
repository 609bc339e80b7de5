"""Jobs on the user's executor, whose workers may be other processes, and may come and go."""

import os
import socket
import threading
import uuid
from collections import deque
from concurrent.futures import BrokenExecutor, CancelledError, Future
from typing import NamedTuple

from lcpa.core.problem import Problem
from lcpa.engine.instance import Instance
from lcpa.engine.native import tuning
from lcpa.engine.native.jobs import Done, Job, JobRunner
from lcpa.engine.native.workers import Workers
from lcpa.engine.pool import Pool, Solution
from lcpa.engine.run import Run
from lcpa_ext import kernels

_KEPT_SOLVES = 4  # whose data a worker process keeps
_SMALL_TABLE = 100_000  # entries, which take less time to send than a worker takes to ask for them
_REPLIES_PER_SLOT = 4  # a thread that sent none of the latest so many replies no longer counts


class ExecutorLost(Exception):
    """The executor can run no more jobs. Its cause says why."""


class _Request(NamedTuple):
    solve: str  # tells this solve from others on the same workers
    problem: Problem | None  # sent when a process asks for it; a small one also with the first jobs
    pool_size: int
    models: tuple[Solution, ...]
    seconds: float  # until the time limit
    job: Job


class _Reply(NamedTuple):
    process: tuple[str, int]
    thread: int
    done: Done | None  # None asks for the problem
    models: tuple[Solution, ...] = ()  # those that the request lacked


class ExecutorWorkers(Workers):
    """An executor does not say how many threads it has, so they are counted from the replies. Some jobs are
    always waiting, and a thread that joins takes one and is counted in turn."""

    def __init__(self, run: Run) -> None:
        super().__init__(run, 2 * tuning.JOBS_PER_EXECUTOR_THREAD, tuning.SENDING_WORK)
        self._executor, self._dask = run.settings.executor, None
        if hasattr(self._executor, "get_executor"):
            from lcpa.engine.native.dask_executor import DaskExecutor

            self._executor = self._dask = DaskExecutor(self._executor)
        self._solve = uuid.uuid4().hex
        self._repliers: deque[tuple[tuple[str, int], int]] = deque()
        self._deliveries: dict[tuple[str, int], Future[_Reply]] = {}  # the latest of the problem, by process

    def job_budget(self, shortest: float, work: float) -> float:
        return tuning.EXECUTOR_JOB_PER_SLOT * self.slots * shortest + tuning.EXECUTOR_JOB_SHARE * work

    def _start(self, job: Job, problem: Problem | None = None) -> Future[_Reply]:
        pool = self._run.progress
        if not self._repliers and self._run.problem.n_features * len(self._run.problem.y) <= _SMALL_TABLE:
            problem = self._run.problem
        capped = job._replace(cap=min(job.cap, pool.cutoff))  # which may be lower than the models show
        request = _Request(self._solve, problem, pool.size, tuple(pool.models), self._run.remaining(), capped)
        try:
            return self._executor.submit(_serve, request)
        except BrokenExecutor as error:
            self._ended.append((job, Done(job.tasks)))
            raise ExecutorLost from error

    def _receive(self, future: Future[_Reply]) -> None:
        try:
            reply = future.result()
        except (BrokenExecutor, CancelledError, KeyboardInterrupt) as error:  # Ctrl-C reaches workers too
            raise ExecutorLost from error
        job = self._running.pop(future)
        if reply.done is not None:
            self._count_thread(reply)
            for model in reply.models:
                self._run.progress.add(model)
            self._ended.append((job, reply.done))
        elif self._deliveries.get(reply.process) in self._running:
            self._running[self._start(job)] = job
        else:
            delivery = self._deliveries[reply.process] = self._start(job, self._run.problem)
            self._running[delivery] = job

    def _count_thread(self, reply: _Reply) -> None:
        self._repliers.append((reply.process, reply.thread))
        while len(self._repliers) > _REPLIES_PER_SLOT * self.slots:
            self._repliers.popleft()
        self.slots = tuning.JOBS_PER_EXECUTOR_THREAD * max(len(set(self._repliers)), 2)

    def close(self) -> list[tuple[Job, Done]]:
        if self._dask is not None:
            self._dask.cancel_all()
        for future in self._running:
            future.cancel()
        return self._ended + [(job, Done(job.tasks)) for job in self._running.values()]


# ---- In a worker process ----

_runners: dict[str, JobRunner] = {}  # by solve, the latest last
_runners_lock = threading.Lock()


def _serve(request: _Request) -> _Reply:
    process, thread = (socket.gethostname(), os.getpid()), threading.get_ident()
    if (runner := _runner_for(request)) is None:
        return _Reply(process, thread, None)
    for model in request.models:
        runner.pool.add(model)
    done = runner.perform(request.job)
    with runner.pool.lock:
        return _Reply(process, thread, done, tuple(set(runner.pool.models).difference(request.models)))


def _runner_for(request: _Request) -> JobRunner | None:
    with _runners_lock:
        runner = _runners.pop(request.solve, None)
        if runner is None:
            if request.problem is None:
                return None
            pool = Pool(request.problem, request.pool_size, kernels.clock() + request.seconds)
            runner = JobRunner(Instance(request.problem), pool)
        _runners[request.solve] = runner
        if len(_runners) > _KEPT_SOLVES:
            del _runners[next(iter(_runners))]
        return runner
