"""The native driver: it hands out tasks until none is left, and keeps the bound rising meanwhile."""

import math
from contextlib import closing

from lcpa.engine import heuristics, tightening
from lcpa.engine.frontier import Frontier, Ladder
from lcpa.engine.run import Run
from lcpa.engine.workers import Job, Remote, Threads
from lcpa_ext.records import Task

# Work is counted in rough nanoseconds. No choice below looks at the clock, so a longer time limit only
# continues the same search.
_SHORTEST_JOB, _LONGEST_JOB = 5e6, 2e8
_QUIET = 1e8  # a search that ends within this much work needs no bound on the way
_HOPELESS = 1e14  # projected work to finish, past which most effort goes to the bound


def run_search(run: Run, smallest: int = 0) -> None:
    """Search the models with at least `smallest` features. The pool must hold the best of the others."""
    settings = run.settings
    workers = Threads(run, settings.thread_count) if settings.executor is None else Remote(run, settings.executor)
    with closing(workers):
        _Search(run, workers, smallest).finish()


class _Search:
    def __init__(self, run: Run, workers: Threads, smallest: int) -> None:
        self.run, self.workers, self.smallest = run, workers, smallest
        self.proof = Frontier(self.root(), run.problem)
        self.ladder = Ladder(run.problem)
        rows, columns = run.instance.table.rows, run.problem.n_features
        self.shortest = max(_SHORTEST_JOB, 30.0 * rows * math.sqrt(columns))  # well above a task's set-up
        self.probe_at = rows * min(columns, 1500) ** 2 * 0.3 + _SHORTEST_JOB
        self.width, self.beam_work = heuristics.FIRST_WIDTH, run.searcher.work

    def root(self) -> Task:
        task = self.run.domain.task()
        return task._replace(min_size=max(task.min_size, self.smallest))

    def finish(self) -> None:
        run, workers = self.run, self.workers
        while not (self.proof.finished or run.stopped() or run.ledger.searched >= run.cutoff):
            while workers.busy < workers.count and (job := self.next_job()):
                workers.submit(job)
            for job, done in workers.collect():
                run.stats.nodes += done.nodes
                run.stats.task_seconds.append(done.seconds)
                if job.width:
                    self.beam_work = done.work
                else:
                    (self.ladder if job.trial else self.proof).take_back(job, done)
            run.raise_bound(max(self.proof.bound(), self.ladder.proved))
            if self.proof.work > self.probe_at and not self.proof.finished:
                self.probe()

    def probe(self) -> None:
        """Worth its cost only once the search has taken longer than that."""
        self.probe_at = math.inf
        if self.run.settings.tightening:
            tightening.probe(self.run, self.proof.work / 4)
        else:
            self.run.raise_bound(self.run.relax(())[0])

    def next_job(self) -> Job | None:
        run, proof, ladder = self.run, self.proof, self.ladder
        if not proof.tasks:
            return None
        starved = len(proof.tasks) < self.workers.count > 1
        budget = max(self.shortest, min(proof.work / (32 if starved else 4), _LONGEST_JOB))
        if run.settings.heuristics and proof.work + ladder.work > 40 * self.beam_work + _SHORTEST_JOB:
            self.width, self.beam_work = 3 * self.width, math.inf
            return Job([self.root()], math.inf, budget, width=self.width)
        share = 2.0 if proof.projected_work() > _HOPELESS else 0.08
        if ladder.work < share * (proof.work - _QUIET) and run.cutoff < math.inf:
            if ladder.idle:
                ladder.climb(self.root(), run.ledger.searched, self.cap())
            if job := ladder.hand_out(run.domain, self.workers.count, min(budget, self.shortest + ladder.work / 2)):
                return job
        return proof.hand_out(run.domain, self.workers.count, budget, self.cap() if run.settings.gap else math.inf)

    def cap(self) -> float:
        """With a gap allowed, models within it of the pool's last need not be found."""
        return self.run.cutoff * (1 - self.run.settings.gap * (1 - 1e-6)) if self.run.cutoff < math.inf else math.inf
