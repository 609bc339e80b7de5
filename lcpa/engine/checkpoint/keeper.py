"""Save a solve's models, bound and open searches as it goes, and give them back to a later solve."""

import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import msgspec
import numpy as np

from lcpa.base.files import check_writable
from lcpa.card.data import int_if_whole
from lcpa.card.scorecard import Scorecard
from lcpa.core import tolerances
from lcpa.core.centring import exact_sum
from lcpa.core.problem import Problem
from lcpa.core.result import finite_or_none
from lcpa.engine.certified import earlier
from lcpa.engine.certified.frontier import Frontier
from lcpa.engine.certified.jobs import JobKind
from lcpa.engine.certified.run import Run
from lcpa.engine.certified.state import State
from lcpa.engine.checkpoint import file_format, parts
from lcpa.engine.checkpoint.file_format import Saved, SavedModel, SavedSearch
from lcpa.engine.checkpoint.statement import differences, statement_of
from lcpa.engine.data.instance import Instance
from lcpa.engine.data.solution import bare_card

# The wait between saves is this share of the time so far, within these seconds. A crash loses no more.
_WAIT_SHARE, _SHORTEST_WAIT, _LONGEST_WAIT = 0.1, 0.1, 10.0
_MOST_SAVING_SHARE = 0.03  # of the time; on a slow disk the wait is longer


class Checkpoint:
    """One solve's file. Building one reads the file, if there is one, and refuses that of another problem."""

    def __init__(self, problem: Problem, state: State) -> None:
        """`state` is on the centred form of `problem`."""
        settings = state.settings
        assert settings.checkpoint is not None
        if not settings.native:
            raise ValueError("checkpoint saves the native search only: use backend='native', or leave it out")
        self._path, self._state, self._due = settings.checkpoint, state, 0.0
        check_writable(self._path)
        self._statement = statement_of(problem)
        self._shifts = {j: problem.shifts.item(j) for j in np.flatnonzero(problem.shifts).tolist()}
        self._variables = parts.variables_of(problem)
        self._saved: Saved | None = None
        self._searches: list[SavedSearch] = []
        self._failure: str | None = None  # of the latest save
        if os.path.isfile(self._path) and os.path.getsize(self._path):
            self._saved = self._checked(problem, file_format.read(self._path))
            self._searches, self._due = self._saved.searches, self._state.clock.elapsed() + _SHORTEST_WAIT

    @property
    def resumes(self) -> bool:
        return self._saved is not None

    def _checked(self, problem: Problem, saved: Saved) -> Saved:
        if names := differences(saved.problem, self._statement):
            what = "data" if "data" in names else ", ".join(names)
            raise ValueError(
                f"{self._path} is the checkpoint of another problem, which differs in its {what}; "
                "give another path to start anew"
            )
        every_part = [part for search in saved.searches for part in search.parts]
        features = [*saved.offsets, *(j for model in saved.models for j in model.points)]
        if max(features, default=0) >= problem.n_features or not all(
            parts.fits(problem, part) for part in every_part
        ):
            raise file_format.damaged(self._path, "its features are not the problem's")
        if saved.offsets != self._shifts or problem.free_scale:
            for part in every_part:
                part.intercept = None  # it is in other terms, and a wider range loses no model
        return saved

    @contextmanager
    def keeping(self, instance: Instance) -> Iterator[None]:
        """Restore the models and the bound, and save however the block ends."""
        if self._saved is not None:
            self._restore(self._saved, instance)
        try:
            yield
        finally:
            self._save()
            if self._failure is not None:
                self._state.notices.append(f"The search could not be saved: {self._failure}")

    def saved_cards(self) -> list[Scorecard]:
        """In the terms of the centred problem."""
        assert self._saved is not None
        cards = []
        for model in self._saved.models:
            coef = np.zeros(self._state.problem.n_features)
            coef[list(model.points)] = list(model.points.values())
            moves = [
                (self._shifts.get(j, 0) - self._saved.offsets.get(j, 0), points)
                for j, points in model.points.items()
            ]
            cards.append(bare_card(coef, float(exact_sum(model.intercept, moves)), model.scale))
        return cards

    def _restore(self, saved: Saved, instance: Instance) -> None:
        """Objectives are computed anew, from the data."""
        state = self._state
        if saved.pool_size == state.settings.pool_size:
            earlier.take_pool_size(state, len(saved.models))
        earlier.take_lower_bound(state, _limit(saved.lower_bound))
        run = Run(state, instance)
        for card in self.saved_cards():
            run.offer(card.coef, card.intercept, card.scale)
        finished = [search for search in saved.searches if not search.parts]
        searched = max((min(_limit(search.cap), _limit(search.unproved)) for search in finished), default=0.0)
        earlier.take_finished_search(run, searched)

    def open_searches(self, run: Run) -> list[Frontier]:
        """The saved searches that can still raise the bound. One with its cap too low to end this solve, as
        after a run with a wider gap or a smaller pool, goes on as a capped search."""
        # Another machine's rounding can move the cutoff by a step.
        wanted = min(run.cutoff, run.state.cap_for_gap()) - 2 * tolerances.TIE
        frontiers = []
        for search in self._searches:
            by_value = search.branching == "values"
            kind = JobKind.VALUES if by_value else JobKind.SUPPORTS
            if _limit(search.cap) < wanted:
                kind = JobKind.CAPPED
            if search.parts or (kind != JobKind.CAPPED and search.unproved is not None):
                tasks = [
                    parts.task_of(run.domain, self._variables, part)._replace(by_value=by_value)
                    for part in search.parts
                ]
                limits = _limit(search.cap), _limit(search.unproved)
                frontiers.append(earlier.take_open_search(run, kind, tasks, *limits))
        return frontiers

    def save_if_due(self, run: Run, frontiers: Iterable[Frontier]) -> None:
        if (before := self._state.clock.elapsed()) >= self._due:
            self.hold(run, frontiers)
            self._save()
            now = self._state.clock.elapsed()
            wait = min(max(_WAIT_SHARE * now, _SHORTEST_WAIT), _LONGEST_WAIT)
            self._due = now + max(wait, (now - before) / _MOST_SAVING_SHARE)

    def hold(self, run: Run, frontiers: Iterable[Frontier]) -> None:
        """Take these as the searches to save. A task in a running job counts as open."""
        self._searches = [
            SavedSearch(
                cap=finite_or_none(min(frontier.cap, run.cutoff)),
                unproved=finite_or_none(frontier.unproved),
                parts=[
                    parts.part_of(run.problem, self._variables, run.domain.within(task))
                    for task in frontier.open_tasks()
                ],
                branching="values" if frontier.kind == JobKind.VALUES else "supports",
            )
            for frontier in frontiers
        ]

    def _save(self) -> None:
        """A failure does not stop the solve, which may yet end with a proof."""
        # A model above the cutoff may have left the pool, so no saved search covers more.
        models, cutoff, searched, lower_bound = self._state.snapshot()
        searches = [
            msgspec.structs.replace(search, cap=finite_or_none(min(_limit(search.cap), cutoff)))
            for search in self._searches
            if search.parts or search.unproved is not None
        ]
        saved = Saved(
            format=file_format.FORMAT,
            version=file_format.VERSION,
            problem=self._statement,
            pool_size=self._state.settings.pool_size,
            offsets=self._shifts,
            lower_bound=finite_or_none(lower_bound),
            models=[
                SavedModel(
                    points=dict(zip(model.support, map(int_if_whole, model.points), strict=True)),
                    intercept=float(model.intercept),
                    scale=float(model.scale),
                )
                for model in models
            ],
            searches=[SavedSearch(cap=finite_or_none(searched), parts=[]), *searches],
        )
        try:
            file_format.write(self._path, saved)
            self._failure = None
        except (MemoryError, OSError, ValueError) as error:
            self._failure = str(error) or "memory ran out"


def _limit(value: float | None) -> float:
    return math.inf if value is None else value
