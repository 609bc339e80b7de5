"""The native driver: it hands out jobs until a search has no task left."""

from collections.abc import Iterable
from typing import Protocol

from lcpa.engine import heuristics
from lcpa.engine.native.executors import ExecutorLost, ExecutorWorkers
from lcpa.engine.native.frontier import Frontier
from lcpa.engine.native.jobs import Done, Job
from lcpa.engine.native.schedule import Schedule
from lcpa.engine.native.workers import Threads, Workers
from lcpa.engine.run import Run


class SearchStore(Protocol):
    """Where open searches outlast a solve: a checkpoint."""

    def open_searches(self, run: Run) -> list[Frontier]: ...

    def save_if_due(self, run: Run, frontiers: Iterable[Frontier]) -> None: ...

    def hold(self, run: Run, frontiers: Iterable[Frontier]) -> None: ...


def run_search(run: Run, smallest: int = 0, checkpoint: SearchStore | None = None) -> None:
    """Search the models with at least `smallest` features. The pool must hold the best of the others."""
    if run.progress.searched >= run.cutoff:
        return
    resumed = checkpoint.open_searches(run) if checkpoint else []
    schedule = Schedule(run, smallest, resumed)
    if run.settings.executor is not None:
        try:
            return _hand_out_jobs(run, schedule, ExecutorWorkers(run), checkpoint)
        except ExecutorLost as lost:
            if not run.stopped():
                notice = f"The executor failed ({lost.__cause__!r}), so the search went on in this process."
                run.progress.notices.append(notice)
    _hand_out_jobs(run, schedule, Threads(run), checkpoint)


def _hand_out_jobs(run: Run, schedule: Schedule, workers: Workers, checkpoint: SearchStore | None) -> None:
    polished = run.objective
    try:
        while not (schedule.finished or run.stopped() or run.progress.searched >= run.cutoff):
            if run.settings.heuristics and run.objective < polished:
                heuristics.from_model(run, run.progress.models[0])
                polished = run.objective
            if workers.slots == 1:
                schedule.bound_the_root()
            if checkpoint:
                checkpoint.save_if_due(run, schedule.searches())
            while workers.free_slots > 0 and (job := schedule.next_job(workers)):
                workers.submit(job)
            if workers.slots > 1:  # while the jobs run
                schedule.bound_the_root()
            _take_back(run, schedule, workers.collect())
            run.raise_bound(schedule.bound())
    finally:
        _take_back(run, schedule, workers.close())
        if checkpoint:
            checkpoint.hold(run, schedule.searches())
        run.progress.proof_steps = schedule.proof_steps()
        run.raise_bound(schedule.bound())


def _take_back(run: Run, schedule: Schedule, ended: list[tuple[Job, Done]]) -> None:
    for job, done in ended:
        schedule.take_back(job, done)
        run.stats.nodes += done.nodes
        if done.work:
            run.stats.task_seconds.append(done.seconds)
