"""Which job the native search runs next. This only shares out effort: every bound comes from a frontier.

Without a checkpoint no choice here looks at the clock, so on one thread a longer time limit only continues
the same search.
"""

import math
from collections.abc import Iterable, Sequence

from lcpa.engine import heuristics, tightening
from lcpa.engine.native import size_budget, tuning
from lcpa.engine.native.frontier import Frontier
from lcpa.engine.native.jobs import Done, Job, JobKind
from lcpa.engine.native.rising_caps import RisingCaps
from lcpa.engine.native.workers import Workers
from lcpa.engine.run import Run
from lcpa_ext.records import Step, Task


def _work_before_stop(run: Run) -> float:
    """What can surely be done and saved before the time limit. It matters only with a checkpoint."""
    return math.inf if run.settings.checkpoint is None else tuning.WORK_PER_SECOND_LEFT * run.remaining()


class _Beams:
    """Ever wider beam searches, which come more seldom while they find nothing."""

    def __init__(self, run: Run) -> None:
        self._run, self._width = run, heuristics.FIRST_WIDTH
        self._cutoff = math.inf  # when the last one began
        self.due = math.inf  # the work of the searches after which the next one begins
        if run.settings.heuristics:
            self.due = tuning.BEAM_WAIT * run.searcher.work + tuning.SHORTEST_JOB

    def hand_out(self, root: Task) -> Job:
        self._width, self._cutoff, self.due = tuning.BEAM_GROWTH * self._width, self._run.cutoff, math.inf
        return Job(JobKind.BEAM, [root], width=self._width)

    def take_back(self, job: Job, done: Done) -> None:
        wait = tuning.BEAM_WAIT if self._run.cutoff == self._cutoff else tuning.BEAM_WAIT_AFTER_GAIN
        self.due = wait * done.work if job.width < tuning.WIDEST_BEAM else math.inf


class Schedule:
    """The search by supports gets most of the effort. The search by values may run beside it, and whichever
    ends first is the proof. Meanwhile capped searches raise the bound, and beams look for better models."""

    def __init__(self, run: Run, smallest: int, resumed: Sequence[Frontier] = ()) -> None:
        self._run, self._smallest, self._resumed = run, smallest, bool(resumed)
        self._by_supports = Frontier(JobKind.SUPPORTS, run.problem, [self._root()])
        self._by_values = Frontier(JobKind.VALUES, run.problem, [self._root()._replace(by_value=True)])
        self._has_groups = any(row.groups for row in run.problem.rows)  # as a limit on variables has
        self._capped = RisingCaps()
        self._beams = _Beams(run)
        for search in reversed(resumed):  # the first of a kind has had the most work
            if search.kind == JobKind.SUPPORTS:
                self._by_supports = search
            elif search.kind == JobKind.VALUES:
                self._by_values = search
            elif run.progress.searched < search.cap < (self._capped.cap or math.inf):
                self._capped.resume(search, run.progress.searched)
        rows, columns = run.instance.table.rows, run.problem.n_features
        self._shortest = max(tuning.SHORTEST_JOB, tuning.SHORTEST_JOB_PER_ROW * rows * math.sqrt(columns))
        self._relaxation_work = tuning.relaxation_work(rows, columns)
        self._supports = self._count_supports(self._by_supports.waiting)
        self._chance_by_values = 0.0
        self._probing_due = tuning.PROBING_AFTER * self._relaxation_work
        self._size_budget_due = tuning.SIZE_BUDGET_WORK
        self._root_bound: float | None = None  # from its relaxation
        if resumed and (bound := min((task.bound for task in self._by_supports.waiting), default=0)) > 0:
            self._probing_due = tuning.PROBING_AFTER_WHEN_RESUMED * self._relaxation_work
            self._take_root_bound(bound)

    def _root(self) -> Task:
        task = self._run.domain.task()
        return task._replace(min_size=max(task.min_size, self._smallest))

    @property
    def finished(self) -> bool:
        return self._by_supports.finished or self._by_values.finished

    def bound(self) -> float:
        return max(self._by_supports.bound(), self._by_values.bound(), self._capped.proved)

    def searches(self) -> list[Frontier]:
        return [search for search in (self._by_supports, self._by_values, self._capped.search) if search]

    def proof_steps(self) -> list[Step]:
        """The log of the finished search that proved most."""
        searches = (self._by_supports, self._by_values, self._capped.best)
        finished = [search for search in searches if search is not None and search.finished]
        return max(finished, key=Frontier.bound).log if finished else []

    def next_job(self, workers: Workers) -> Job | None:
        """None if every open task is in some job."""
        run, supports, values, capped = self._run, self._by_supports, self._by_values, self._capped
        if supports.work + capped.work > self._beams.due:
            return self._beams.hand_out(self._root())
        cap = run.progress.gap_cap()
        if values.waiting and values.committed_work < self._allowance_by_values():
            return self._hand_out(values, workers, cap, tuning.JOB_SHARE * values.work)
        if run.cutoff < math.inf and capped.committed_work < self._capped_allowance():
            if capped.search is None or capped.cap < run.progress.searched:
                search = Frontier(JobKind.CAPPED, run.problem, [self._root()])
                if self._resumed:  # the saved tasks have the ranges that probing left, and the root has not
                    search = supports.copy(JobKind.CAPPED)
                capped.begin(search, run.progress.searched, min(cap, run.cutoff))
            if capped.search and capped.search.waiting:
                return self._hand_out(capped.search, workers, capped.cap, 2 * tuning.JOB_SHARE * capped.work)
        return self._hand_out(supports, workers, cap, math.inf)

    def _hand_out(self, search: Frontier, workers: Workers, cap: float, most_extra: float) -> Job | None:
        """`most_extra` limits how much longer than the shortest the job is."""
        run, shortest = self._run, self._shortest
        longest = min(tuning.LONGEST_JOB, shortest + most_extra, _work_before_stop(run))
        budget = max(min(workers.job_budget(shortest, self._by_supports.work), longest), shortest)
        shares, spare_parts = 1, 0
        if workers.slots > 1:
            shares = workers.free_slots + 1  # one is kept for the next slot that comes free
            if len(search.waiting) <= shares:
                budget = shortest  # so that the job soon hands its task back in parts
            most_tasks = tuning.MOST_WAITING_COLUMNS // run.problem.n_features
            if len(search.waiting) < min(tuning.TASKS_PER_SLOT * workers.slots, most_tasks):
                spare_parts = min(tuning.SPARE_PARTS, most_tasks // workers.slots)
        logged = run.settings.proof is not None
        terms = Job(search.kind, [], cap, budget, spare_parts=spare_parts, logged=logged)
        return search.hand_out(run.domain, shares, terms)

    def take_back(self, job: Job, done: Done) -> None:
        (self._by_supports, self._by_values, self._capped, self._beams)[job.kind].take_back(job, done)
        if job.kind == JobKind.SUPPORTS and not job.spare_parts and done.work > tuning.OVERRUN * job.budget:
            self._shortest = max(self._shortest, min(tuning.AFTER_OVERRUN * done.work, tuning.LONGEST_JOB))

    def _allowance_by_values(self) -> float:
        run, work, chance = self._run, self._by_supports.work, self._chance_by_values
        if run.progress.every_model or (self._has_groups and run.problem.free_scale):
            return 0  # it would list every model a second time, or lose to branching on variables
        expected_by_supports = max(3 * work, tuning.LEAST_WORK_PER_SUPPORT * self._supports)
        ratio = expected_by_supports / (tuning.RELAXATIONS_BY_VALUES * self._relaxation_work)
        models = run.progress.models
        if models and models[0].size < run.problem.max_size and self._root_bound is not None:
            chance = max(chance, tuning.CHANCE_UNDER_SIZE_LIMIT)
        return chance * min(ratio, 1 + 3 * chance) * work

    def _capped_allowance(self) -> float:
        """A small share of the work so far. In a long search it is that share of the projected work, so that
        the bound comes early."""
        work = self._by_supports.work - tuning.CAPPED_AFTER - 4 * self._relaxation_work
        allowance, late_work = tuning.CAPPED_SHARE * work, work - tuning.PROJECT_AFTER
        if late_work <= 0:
            return allowance
        projected = self._capped.projected_work(self._run.cutoff)
        # Counts of supports overstate the work, most of all under a limit on variables. So they are believed
        # only where the capped searches do not show that the search is short.
        may_be_long = self._capped.best is None or projected > tuning.LONG_SEARCH
        if may_be_long and not self._has_groups and self._projected_work() > tuning.HOPELESS_SEARCH:
            projected = math.inf
        return allowance + min(
            tuning.CAPPED_SHARE * max(projected - work, 0), tuning.MOST_CAPPED_SHARE * late_work
        )

    def _projected_work(self) -> float:
        """A rough guess at the work of the search by supports, from the share that it has dealt with."""
        dealt_with = self._supports - self._count_supports(self._by_supports.open_tasks())
        return self._by_supports.work * self._supports / dealt_with if dealt_with > 0 else math.inf

    def _count_supports(self, tasks: Iterable[Task]) -> int:
        """Those of the commonest size in each task, or of 30 free features if that is less."""
        count = 0
        for task in tasks:
            free = len(task.ranges) - task.chosen
            room = self._run.problem.max_size + 1 - task.chosen - len(task.choices)
            count += math.prod(map(len, task.choices)) * math.comb(free, max(min(room, free // 2, 30), 0))
        return count

    def bound_the_root(self) -> None:
        """Compute each bound on the whole problem that the search has by now run long enough to pay for."""
        if self._by_supports.work > self._probing_due:
            self._probing_due = math.inf
            self._probe()
        if self._by_supports.work > self._size_budget_due:
            self._size_budget_due = math.inf
            self._bound_by_size_budget()

    def _probe(self) -> None:
        run = self._run
        if run.settings.tightening:
            tightening.probe(run, tuning.PROBING_SHARE * self._by_supports.work)
        else:
            run.raise_bound(run.relax(())[0])
        if self._root_bound is None:
            self._take_root_bound(run.lower_bound)

    def _take_root_bound(self, bound: float) -> None:
        run, self._root_bound = self._run, bound
        if not run.problem.free_scale and bound < run.cutoff < math.inf:
            rounding = tuning.ROUNDING_COST * run.cutoff * run.problem.scale**2
            share_of_gap = tuning.CHANCE_FACTOR * rounding / (run.cutoff - bound)
            chance = min(share_of_gap, 1.0) ** tuning.CHANCE_POWER
            self._chance_by_values = chance if chance > tuning.LEAST_CHANCE else 0

    def _bound_by_size_budget(self) -> None:
        run = self._run
        if run.problem.free_scale or run.settings.proof is not None:  # a proof has no such step
            return
        if run.lower_bound < run.cutoff / 2 and self._projected_work() > tuning.LONG_SEARCH:
            each = tuning.size_budget_step_work(run.instance.table.rows, run.problem.n_features)
            size_budget.raise_bound_by_budget(run, max(int(tuning.SIZE_BUDGET_WORK / each), 10))
