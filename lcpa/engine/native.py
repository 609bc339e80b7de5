"""The native driver: it hands out tasks until none is left, and keeps the bound rising meanwhile."""

import math
from contextlib import closing

from lcpa.engine import budget, heuristics, tightening
from lcpa.engine.frontier import Frontier, Ladder
from lcpa.engine.run import Run
from lcpa.engine.workers import Job, Remote, Role, Threads
from lcpa_ext.records import Task

# Work is counted in rough nanoseconds. No choice below looks at the clock, so a longer time limit only
# continues the same search.
_SHORTEST_JOB, _LONGEST_JOB = 5e6, 2e8
_SUPPORT_WORK = 10.0  # the least that a support costs
_BUDGET_WORK = 3e8  # for the size budget's relaxation, once the search has done as much
_QUIET = 1e8  # a search that ends within this much work needs no bound on the way
_WIDEST_BEAM = 1000
_LADDER_SHARE = 0.06
_LONG = 1e12  # projected work to finish, past which a poor bound is worth mending
_HOPELESS = 1e14  # projected work to finish, past which most effort goes to the bound


def run_search(run: Run, smallest: int = 0) -> None:
    """Search the models with at least `smallest` features. The pool must hold the best of the others."""
    settings = run.settings
    workers = Threads(run, settings.thread_count) if settings.executor is None else Remote(run, settings.executor)
    with closing(workers):
        _Search(run, workers, smallest).finish()


class _Search:
    """Two searches may race, each of which is a whole proof: one by supports, and one by values of points."""

    def __init__(self, run: Run, workers: Threads, smallest: int) -> None:
        self.run, self.workers, self.smallest = run, workers, smallest
        self.proof, self.rival = Frontier(self.root(), run.problem), None
        self.ladder = Ladder(run.problem)
        rows, columns = run.instance.table.rows, run.problem.n_features
        self.shortest = max(_SHORTEST_JOB, 30.0 * rows * math.sqrt(columns))  # well above a task's set-up
        self.root_work = 0.1 * (rows + 100) * min(columns + 8, 1500) ** 2  # of one relaxation of everything
        self.probed, self.promise, self.budget_at = False, 0.0, _BUDGET_WORK
        self.width, self.patience, self.cutoff_before_beam = heuristics.FIRST_WIDTH, 10.0, math.inf
        self.descended_from = run.objective
        self.beam_at = self.patience * run.searcher.work + _SHORTEST_JOB

    def root(self) -> Task:
        task = self.run.domain.task()
        return task._replace(min_size=max(task.min_size, self.smallest))

    def finish(self) -> None:
        run, workers = self.run, self.workers
        while not (self.finished() or run.stopped() or run.ledger.searched >= run.cutoff):
            if not self.probed and self.proof.work > 3 * self.root_work:
                self.probe()
                continue
            if self.proof.work > self.budget_at:
                self.bound_by_budget()
            while workers.busy < workers.count and (job := self.next_job()):
                workers.submit(job)
            for job, done in workers.collect():
                run.stats.nodes += done.nodes
                run.stats.task_seconds.append(done.seconds)
                if job.role == Role.BEAM:
                    self.patience = 2.5 * self.patience if run.cutoff == self.cutoff_before_beam else 10
                    self.beam_at = self.patience * done.work if job.width < _WIDEST_BEAM else math.inf
                else:
                    {Role.PROOF: self.proof, Role.RIVAL: self.rival, Role.RUNG: self.ladder}[job.role].take_back(job, done)
            if run.settings.heuristics and run.objective < self.descended_from and not self.finished():
                heuristics.from_model(run, run.ledger.models[0])
                self.descended_from = run.objective
            run.raise_bound(max(self.proof.bound(), self.rival.bound() if self.rival else 0, self.ladder.proved))

    def finished(self) -> bool:
        return self.proof.finished or (self.rival is not None and self.rival.finished)

    def probe(self) -> None:
        """Worth its cost only once the search has taken longer than that."""
        run, self.probed = self.run, True
        if run.settings.tightening:
            tightening.probe(run, self.proof.work / 4)
        else:
            run.raise_bound(run.relax(())[0])
        if not run.problem.free_scale and run.cutoff < math.inf:
            # Branching on values wins where rounding alone can close the gap. A risk's curvature is about
            # 0.3 of its loss, and half a point of error costs an eighth of that.
            rounding = 0.3 * run.cutoff * run.problem.scale**2 / 8
            self.promise = min(0.55 * rounding / (run.cutoff - run.lower_bound + 1e-300), 1.0) ** 4
            if self.promise > 0.02:
                self.rival = Frontier(self.root()._replace(by_value=True), run.problem, Role.RIVAL)

    def bound_by_budget(self) -> None:
        """Worth its cost where the other bounds have little to show."""
        run, self.budget_at = self.run, math.inf
        if not run.problem.free_scale and run.lower_bound < run.cutoff / 2 and self.proof.projected_work() > _LONG:
            each = 1e5 + run.problem.n_features * (500 + 0.1 * run.instance.table.rows)
            budget.raise_bound_by_budget(run, max(int(_BUDGET_WORK / each), 10))

    def next_job(self) -> Job | None:
        run, proof, rival, ladder, count = self.run, self.proof, self.rival, self.ladder, self.workers.count
        work = max(self.shortest, min(proof.work / (32 if len(proof.tasks) < count > 1 else 4), _LONGEST_JOB))
        cap = self.cap() if run.settings.gap else math.inf
        if run.settings.heuristics and proof.work + ladder.work > self.beam_at:
            self.width, self.beam_at, self.cutoff_before_beam = 3 * self.width, math.inf, run.cutoff
            return Job([self.root()], math.inf, work, Role.BEAM, self.width)
        if rival is not None:
            need = max(3 * proof.work, _SUPPORT_WORK * proof.supports) / (200 * self.root_work)
            if rival.work < self.promise * min(need, 1 + 3 * self.promise) * proof.work and rival.tasks:
                return rival.hand_out(run.domain, count, min(work, self.shortest + rival.work / 4), cap)
        if ladder.work < self.ladder_allowance() and run.cutoff < math.inf:
            if ladder.idle:
                ladder.climb(self.root(), run.ledger.searched, self.cap())
            if job := ladder.hand_out(run.domain, count, min(work, self.shortest + ladder.work / 2)):
                return job
        return proof.hand_out(run.domain, count, work, cap)

    def ladder_allowance(self) -> float:
        """A small share of the proof's work, but of its projected work too, so that the bound comes early."""
        proof, done = self.proof, self.proof.work - _QUIET - 4 * self.root_work
        projected = math.inf if proof.projected_work() > _HOPELESS else self.ladder.projected_work(self.run.cutoff)
        return min(_LADDER_SHARE * max(done, projected), 3 * done)

    def cap(self) -> float:
        """With a gap allowed, models within it of the pool's last need not be found."""
        return self.run.cutoff * (1 - self.run.settings.gap * (1 - 1e-6)) if self.run.cutoff < math.inf else math.inf
