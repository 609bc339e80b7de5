"""Which job the native search runs next. This only shares out effort: every bound comes from a frontier.

Without a checkpoint no choice here looks at the clock, so on one thread a longer time limit only continues
the same search.
"""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress

from lcpa.engine.certified import tightening
from lcpa.engine.certified.frontier import Frontier
from lcpa.engine.certified.jobs import Job, JobKind
from lcpa.engine.certified.run import Run
from lcpa.engine.certified.searching import Searched, Terms
from lcpa.engine.native import tuning
from lcpa.engine.native.capped import CappedSearches
from lcpa.engine.native.workers import Workers
from lcpa.engine.propose import heuristics
from lcpa_ext.records import Step, Stopped, Task


def _work_before_stop(run: Run) -> float:
    """What can surely be done and saved before the time limit. It matters only with a checkpoint."""
    if run.settings.checkpoint is None:
        return math.inf
    return tuning.WORK_PER_SECOND_LEFT * run.state.clock.remaining()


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

    def take_back(self, job: Job, searched: Searched) -> None:
        wait = tuning.BEAM_WAIT if self._run.cutoff == self._cutoff else tuning.BEAM_WAIT_AFTER_GAIN
        self.due = wait * searched.work if job.width < tuning.WIDEST_BEAM else math.inf


class Schedule:
    """The search by supports gets most of the effort. The search by values may run beside it, and whichever
    ends first is the proof. Meanwhile capped searches raise the bound, and beams look for better models."""

    def __init__(self, run: Run, resumed: Sequence[Frontier] = ()) -> None:
        self._run, self._resumed = run, bool(resumed)
        self._by_supports = Frontier(run, JobKind.SUPPORTS)
        self._by_values = Frontier(run, JobKind.VALUES)
        self._has_groups = any(row.groups for row in run.problem.rows)  # as a limit on variables has
        self._capped = CappedSearches()
        self._beams = _Beams(run)
        self._place_prices: dict[JobKind, tuple[float, float]] = {}  # the first that each kind measured
        if resumed:
            self._price_places_at_root()
        for search in reversed(resumed):  # the first of a kind has had the most work
            if search.kind == JobKind.SUPPORTS:
                self._by_supports = search
            elif search.kind == JobKind.VALUES:
                self._by_values = search
            elif run.state.searched < search.cap < self._capped.caps.cap:
                self._capped.resume(search, run.state.searched)
        rows, columns = run.instance.table.rows, run.problem.n_features
        self._shortest = max(tuning.SHORTEST_JOB, tuning.SHORTEST_JOB_PER_ROW * rows * math.sqrt(columns))
        self._relaxation_work = tuning.relaxation_work(rows, columns)
        self._supports = self._count_supports(self._by_supports.open_tasks())
        self._chance_by_values, self._best_set_bound = 0.0, math.inf
        self._probing_due = tuning.PROBING_AFTER * self._relaxation_work - run.searcher.work
        self._size_budget_due = (
            tuning.PENALISED_PLANE_AFTER if self._is_penalised() else tuning.SIZE_BUDGET_WORK
        )
        self._root_bound: float | None = None  # from its relaxation
        bound = min((task.bound for task in self._by_supports.open_tasks()), default=0)
        if resumed and bound > 0:
            self._probing_due = tuning.PROBING_AFTER_WHEN_RESUMED * self._relaxation_work
            self._take_root_bound(bound)

    @property
    def finished(self) -> bool:
        return self._by_supports.finished or self._by_values.finished

    def report_bounds(self) -> None:
        for search in (self._by_supports, self._by_values, self._capped.best):
            if search is not None:
                search.report()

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
            return self._beams.hand_out(run.domain.task())
        cap = run.state.cap_for_gap()
        if values.waiting and values.committed_work < self._allowance_by_values():
            return self._hand_out(values, workers, cap, tuning.JOB_SHARE * values.work)
        if run.cutoff < math.inf and capped.committed_work < self._capped_allowance():
            if capped.search is None or capped.caps.cap < run.state.searched:
                capped.begin(self._search_under, run.state.searched, min(cap, run.cutoff))
            if capped.search and capped.search.waiting:
                most_extra = 2 * tuning.JOB_SHARE * capped.work
                return self._hand_out(capped.search, workers, capped.caps.cap, most_extra)
        return self._hand_out(supports, workers, cap, math.inf)

    def _price_places_at_root(self) -> None:
        """A resumed search starts deep in the tree, where the price is not typical."""
        with suppress(Stopped):
            if price := self._run.searcher.measure_place_price(self._run.domain.task()):
                self._place_prices = dict.fromkeys(JobKind, price)

    def _search_under(self, cap: float) -> Frontier:
        if self._resumed:  # the saved tasks have the ranges that probing left, and the root has not
            return self._by_supports.copy(JobKind.CAPPED, cap)
        return Frontier(self._run, JobKind.CAPPED, cap)

    def _hand_out(self, search: Frontier, workers: Workers, cap: float, most_extra: float) -> Job | None:
        """`most_extra` limits how much longer than the shortest the job is."""
        run, shortest = self._run, self._shortest
        longest = min(tuning.LONGEST_JOB, shortest + most_extra, _work_before_stop(run))
        work = max(min(workers.job_work(shortest, self._by_supports.work), longest), shortest)
        shares, spare_parts = 1, 0
        if workers.slots > 1:
            shares = workers.free_slots + 1  # one is kept for the next slot that comes free
            if search.waiting <= shares:
                work = shortest  # so that the job soon hands its task back in parts
            most_tasks = tuning.MOST_WAITING_COLUMNS // run.problem.n_features
            if search.waiting < min(tuning.TASKS_PER_SLOT * workers.slots, most_tasks):
                spare_parts = min(tuning.SPARE_PARTS, most_tasks // workers.slots)
        logged, place_price = run.settings.proof is not None, self._place_prices.get(search.kind)
        return search.hand_out(shares, Terms(cap, work, search.kind, spare_parts, logged, place_price))

    def take_back(self, job: Job, searched: Searched) -> None:
        (self._by_supports, self._by_values, self._capped, self._beams)[job.kind].take_back(job, searched)
        if searched.place_price is not None:
            self._place_prices.setdefault(job.kind, searched.place_price)
        if self._run.settings.heuristics:
            self._round_best_set(searched.open_tasks)
        overran = searched.work > tuning.OVERRUN * job.terms.work
        if job.kind == JobKind.SUPPORTS and overran and not job.terms.spare_parts:
            self._shortest = max(
                self._shortest, min(tuning.AFTER_OVERRUN * searched.work, tuning.LONGEST_JOB)
            )

    def _round_best_set(self, tasks: Iterable[Task]) -> None:
        """Round the relaxation of a postponed set of variables, if it is the best so far."""
        best = min((task for task in tasks if task.postponed), key=lambda task: task.bound, default=None)
        if best is not None and best.bound < self._best_set_bound:
            self._best_set_bound = best.bound
            with suppress(Stopped):
                self._run.searcher.round(best._replace(required=()))

    def _allowance_by_values(self) -> float:
        run, work, chance = self._run, self._by_supports.work, self._chance_by_values
        if run.state.every_model or (self._has_groups and run.problem.free_scale):
            return 0  # it would list every model a second time, or lose to branching on variables
        expected_by_supports = max(3 * work, tuning.LEAST_WORK_PER_SUPPORT * self._supports)
        ratio = expected_by_supports / (tuning.RELAXATIONS_BY_VALUES * self._relaxation_work)
        models = run.state.models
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
        projected = self._capped.caps.projected_work(self._run.cutoff)
        # Counts of supports overstate the work, most of all under a limit on variables. So they are believed
        # only where the capped searches do not show that the search is short.
        may_be_long = self._capped.best is None or projected > tuning.LONG_SEARCH
        models = self._run.state.models
        is_dense = models and models[0].size > tuning.DENSE_LINES
        if is_dense or (
            may_be_long and not self._has_groups and self._projected_work() > tuning.HOPELESS_SEARCH
        ):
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
            tightening.bound_by_relaxation(run)
        if self._root_bound is None:
            self._take_root_bound(run.lower_bound)

    def _take_root_bound(self, bound: float) -> None:
        run, self._root_bound = self._run, bound
        if not run.problem.free_scale and bound < run.cutoff < math.inf:
            rounding = tuning.ROUNDING_COST * run.cutoff * run.problem.scale**2
            share_of_gap = tuning.CHANCE_FACTOR * rounding / (run.cutoff - bound)
            chance = min(share_of_gap, 1.0) ** tuning.CHANCE_POWER
            self._chance_by_values = chance if chance > tuning.LEAST_CHANCE else 0

    def _is_penalised(self) -> bool:
        """Whether penalties, or a limit on the points' magnitudes, can raise the root's bound much."""
        problem = self._run.problem
        return problem.most_penalty > tuning.REAL_PENALTY or any(row.magnitude for row in problem.rows)

    def _bound_by_size_budget(self) -> None:
        run = self._run
        if run.problem.free_scale:
            return
        is_weak = run.lower_bound < run.cutoff / 2
        if self._is_penalised() or (is_weak and self._projected_work() > tuning.LONG_SEARCH):
            tightening.bound_by_size_budget(run, tuning.SIZE_BUDGET_WORK)
