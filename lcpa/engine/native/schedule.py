"""Which job the native search runs next. This only shares out effort: every bound comes from a frontier.

Work is counted in rough nanoseconds. No choice here looks at the clock, so a longer time limit only continues
the same search.
"""

import math

from lcpa.engine import heuristics, tightening
from lcpa.engine.native import size_budget
from lcpa.engine.native.frontier import Frontier, Ladder
from lcpa.engine.native.workers import Done, Job, Role
from lcpa.engine.run import Run
from lcpa_ext.records import Task

_SHORTEST_JOB, _LONGEST_JOB = 5e6, 2e8
_QUIET = 1e8  # a search that ends within this much work needs no bound on the way
_LADDER_SHARE = 0.04
_BUDGET_WORK = 3e8  # for the size budget's relaxation, once the search has done as much
_LONG = 1e12  # projected work to finish, past which a poor bound is worth mending
_HOPELESS = 1e14  # and past which most effort goes to the bound
_SUPPORT_WORK = 10.0  # the least that a support costs
_WIDEST_BEAM = 486


class _Beams:
    """Ever wider beam searches, which come more seldom while they find nothing."""

    def __init__(self, run: Run) -> None:
        self._run, self._width, self._patience, self._cutoff = run, heuristics.FIRST_WIDTH, 10.0, math.inf
        self.due = self._patience * run.searcher.work + _SHORTEST_JOB if run.settings.heuristics else math.inf

    def hand_out(self, root: Task) -> Job:
        self._width, self._cutoff, self.due = 3 * self._width, self._run.cutoff, math.inf
        return Job([root], math.inf, math.inf, Role.BEAM, self._width)

    def take_back(self, job: Job, done: Done) -> None:
        self._patience = 2.5 * self._patience if self._run.cutoff == self._cutoff else 10
        self.due = self._patience * done.work if job.width < _WIDEST_BEAM else math.inf


class Schedule:
    """The proof searches by supports. A rival that searches by values may race it, and is a whole proof too.
    A ladder raises the bound meanwhile, and beams look for better models."""

    def __init__(self, run: Run, smallest: int, workers: int) -> None:
        self._run, self._smallest, self._workers = run, smallest, workers
        self._proof = Frontier(self._root(), run.problem, Role.PROOF)
        self._rival = Frontier(self._root()._replace(by_value=True), run.problem, Role.RIVAL)
        self._ladder, self._beams = Ladder(run.problem), _Beams(run)
        rows, columns = run.instance.table.rows, run.problem.n_features
        self._shortest = max(_SHORTEST_JOB, 30.0 * rows * math.sqrt(columns))  # well above a task's set-up
        self._root_work = 0.1 * (rows + 100) * min(columns + 8, 1500) ** 2  # of one relaxation of everything
        self._promise = 0.0  # of the rival, from 0 to 1
        # Each of these is worth its cost only once the proof has taken longer than that.
        self._chores = {self._probe: 3 * self._root_work, self._bound_by_budget: _BUDGET_WORK}

    def _root(self) -> Task:
        task = self._run.domain.task()
        return task._replace(min_size=max(task.min_size, self._smallest))

    @property
    def finished(self) -> bool:
        return self._proof.finished or self._rival.finished

    def bound(self) -> float:
        return max(self._proof.bound(), self._rival.bound(), self._ladder.proved)

    def take_back(self, job: Job, done: Done) -> None:
        (self._proof, self._rival, self._ladder, self._beams)[job.role].take_back(job, done)

    def do_chores(self) -> None:
        for chore in [chore for chore, due in self._chores.items() if self._proof.work > due]:
            del self._chores[chore]
            chore()

    def _probe(self) -> None:
        run = self._run
        if run.settings.tightening:
            tightening.probe(run, self._proof.work / 4)
        else:
            run.raise_bound(run.relax(())[0])
        if not run.problem.free_scale and run.lower_bound < run.cutoff < math.inf:
            # Branching on values wins where rounding alone can close the gap. A risk's curvature is about
            # 0.3 of its loss, and half a point of error costs an eighth of that.
            rounding = 0.3 * run.cutoff * run.problem.scale**2 / 8
            promise = min(0.55 * rounding / (run.cutoff - run.lower_bound), 1.0) ** 4
            self._promise = promise if promise > 0.02 else 0

    def _bound_by_budget(self) -> None:
        run = self._run
        if (
            not run.problem.free_scale
            and run.lower_bound < run.cutoff / 2
            and self._proof.projected() > _LONG
        ):
            each = 1e5 + run.problem.n_features * (500 + 0.1 * run.instance.table.rows)
            size_budget.raise_bound_by_budget(run, max(int(_BUDGET_WORK / each), 10))

    def next_job(self) -> Job | None:
        run, proof, rival, ladder, workers = self._run, self._proof, self._rival, self._ladder, self._workers
        starved = len(proof.tasks) < workers > 1  # a short job soon hands its task back in parts
        work = self._shortest if starved else max(self._shortest, min(proof.work / 4, _LONGEST_JOB))
        # With a gap allowed, models within it of the pool's last need not be found.
        gap = run.settings.gap * (1 - 1e-6)
        cap = run.cutoff * (1 - gap) if gap and run.cutoff < math.inf else math.inf
        if proof.work + ladder.work > self._beams.due:
            return self._beams.hand_out(self._root())
        if rival.tasks and rival.work + rival.promised < self._rival_allowance():
            return rival.hand_out(run.domain, workers, min(work, self._shortest + rival.work / 4), cap)
        if run.cutoff < math.inf and ladder.work + ladder.promised < self._ladder_allowance():
            if ladder.idle:
                ladder.climb(self._root(), run.progress.searched, min(cap, run.cutoff))
            if job := ladder.hand_out(run.domain, workers, min(work, self._shortest + ladder.work / 2)):
                return job
        return proof.hand_out(run.domain, workers, work, cap)

    def _rival_allowance(self) -> float:
        """A search by values takes some hundred relaxations, so it gets little if the proof is shorter."""
        need = max(3 * self._proof.work, _SUPPORT_WORK * self._proof.supports) / (200 * self._root_work)
        models = self._run.progress.models
        slack = bool(models) and models[0].size < self._run.problem.max_size  # the size limit prunes little
        promise = max(self._promise, 0.5 * slack * (self._probe not in self._chores))
        return promise * min(need, 1 + 3 * promise) * self._proof.work

    def _ladder_allowance(self) -> float:
        """A small share of the proof's work, but of its projected work too, so that the bound comes early."""
        done = self._proof.work - _QUIET - 4 * self._root_work
        hopeless = self._proof.projected() > _HOPELESS
        projected = math.inf if hopeless else self._ladder.projected(self._run.cutoff)
        return min(_LADDER_SHARE * max(done, projected), 3 * done)
