"""The native driver: it hands out jobs until a search has no task left."""

from contextlib import closing

from lcpa.engine import heuristics
from lcpa.engine.native.schedule import Schedule
from lcpa.engine.native.workers import Remote, Threads
from lcpa.engine.run import Run


def run_search(run: Run, smallest: int = 0) -> None:
    """Search the models with at least `smallest` features. The pool must hold the best of the others."""
    settings, polished = run.settings, run.objective
    workers = (
        Threads(run, settings.thread_count) if settings.executor is None else Remote(run, settings.executor)
    )
    schedule = Schedule(run, smallest, workers.count)
    with closing(workers):
        while not (schedule.finished or run.stopped() or run.progress.searched >= run.cutoff):
            if settings.heuristics and run.objective < polished:
                heuristics.from_model(run, run.progress.models[0])
                polished = run.objective
            schedule.do_chores()
            while workers.busy < workers.count and (job := schedule.next_job()):
                workers.submit(job)
            for job, done in workers.collect():
                run.stats.nodes += done.nodes
                run.stats.task_seconds.append(done.seconds)
                schedule.take_back(job, done)
            run.raise_bound(schedule.bound())
