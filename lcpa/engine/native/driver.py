"""The native driver: it hands out jobs until a search has no task left."""

from collections.abc import Iterable
from typing import Protocol

from lcpa.engine.certified.frontier import Frontier
from lcpa.engine.certified.jobs import Job
from lcpa.engine.certified.run import Run
from lcpa.engine.certified.searching import Searched
from lcpa.engine.native import tuning
from lcpa.engine.native.executors import ExecutorLost, ExecutorWorkers
from lcpa.engine.native.schedule import Schedule
from lcpa.engine.native.workers import Threads, Workers
from lcpa.engine.propose import heuristics


class SearchStore(Protocol):
    """Where open searches outlast a solve: a checkpoint."""

    def open_searches(self, run: Run) -> list[Frontier]: ...

    def save_if_due(self, run: Run, frontiers: Iterable[Frontier]) -> None: ...

    def hold(self, run: Run, frontiers: Iterable[Frontier]) -> None: ...


def search(run: Run, checkpoint: SearchStore | None = None) -> None:
    """Search until every model under the cutoff has been offered, or the run says to stop."""
    if not run.settings.certify or run.is_complete() or run.stopped():
        return
    resumed = checkpoint.open_searches(run) if checkpoint else []
    schedule = Schedule(run, resumed)
    if run.settings.executor is not None:
        try:
            return _hand_out_jobs(run, schedule, ExecutorWorkers(run), checkpoint)
        except ExecutorLost as lost:
            if not run.stopped():
                notice = f"The executor failed ({lost.__cause__!r}), so the search went on in this process."
                run.state.notices.append(notice)
    _hand_out_jobs(run, schedule, Threads(run), checkpoint)


def _hand_out_jobs(run: Run, schedule: Schedule, workers: Workers, checkpoint: SearchStore | None) -> None:
    polished = run.objective
    try:
        while not (schedule.finished or run.stopped() or run.is_complete()):
            if run.settings.heuristics and run.objective < polished:
                if run.state.models[0].size <= tuning.DENSE_LINES:
                    heuristics.from_model(run, run.state.models[0])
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
            schedule.report_bounds()
    finally:
        _take_back(run, schedule, workers.close())
        if checkpoint:
            checkpoint.hold(run, schedule.searches())
        run.state.proof_steps = schedule.proof_steps()
        schedule.report_bounds()


def _take_back(run: Run, schedule: Schedule, ended: list[tuple[Job, Searched]]) -> None:
    for job, searched in ended:
        schedule.take_back(job, searched)
        run.stats.nodes += searched.nodes
        if searched.work:
            run.stats.task_seconds.append(searched.seconds)
