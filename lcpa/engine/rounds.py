"""The steps of a solve: starting models, bound tightening, search. Most solves take them once.

A search proves only that it offered every model under the cutoff. The steps are taken again, with a higher
cutoff, if the pool turns out to hold one model in several forms, or if the cutoff was only a guess.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from lcpa.card.scorecard import Scorecard
from lcpa.core.cells import MOST_MERGED
from lcpa.engine import heuristics, passing, tightening
from lcpa.engine.instance import Instance
from lcpa.engine.mip.run import MipRun
from lcpa.engine.native import driver
from lcpa.engine.progress import Progress
from lcpa.engine.run import Run
from lcpa_ext.records import Stopped

if TYPE_CHECKING:
    from lcpa.engine.checkpoint.keeper import Checkpoint


# Under a rule on the points, every card under the cutoff has to be tried, and their number grows steeply with
# it. So the cutoff is first guessed, at these shares above the best objective found without the rule.
_GUESSES = [0.004 * 1.5**step for step in range(16)]


@dataclass
class Rounds:
    progress: Progress
    instance: Instance
    adapter: Any  # None for the native search
    known: Sequence[Scorecard]  # feasible, and among them the proved best with under `smallest` features
    smallest: int
    initial: Scorecard | None
    checkpoint: "Checkpoint | None" = None

    def run(self) -> None:
        progress = self.progress
        guesses: list[float] | None = None
        while True:
            run = (Run if self.adapter is None else MipRun)(progress, self.instance)
            with suppress(Stopped):
                self._start(run)
                if guesses is None:
                    guesses = _guesses(run)
                if run.settings.heuristics and (progress.models or not run.problem.point_rules):
                    heuristics.start(run)
                if progress.make_room() and not progress.halted():
                    continue
            uncapped = progress.cutoff
            guess = guesses.pop(0) if guesses else math.inf
            progress.reset_cutoff(min(guess, uncapped))
            self._search(run)
            if progress.simplifies():
                heuristics.simplify(run)
            too_low = progress.cutoff == guess < uncapped
            if too_low:
                progress.reset_cutoff()
            again = progress.make_room() or too_low
            if not again or progress.stopped() or (isinstance(run, MipRun) and run.out_of_rounds()):
                return

    def _start(self, run: Run) -> None:
        for card in self.known:
            run.offer_model(card.coef, card.intercept, card.scale)
        if self.initial is not None:
            heuristics.from_card(run, self.initial)
        if run.settings.tightening:
            tightening.presolve(run)
            _rule_out(run)

    def _search(self, run: Run) -> None:
        if isinstance(run, MipRun):
            from lcpa.engine.mip import drivers

            drivers.search(run, self.adapter)
        elif run.settings.certify and run.lower_bound < math.inf and not run.stopped():
            with suppress(Stopped):
                driver.run_search(run, self.smallest, self.checkpoint)


def _rule_out(run: Run) -> None:
    """The cells of all features are finer than any support's, so what they cannot pass, no card can."""
    count = run.problem.n_features
    for test in run.problem.point_tests:
        if count <= MOST_MERGED and not test.possible(tuple(range(count))):
            run.progress.ruled_out = test.rule
            run.raise_bound(math.inf)


def _guesses(run: Run) -> list[float]:
    """Rising cutoffs to search under before the true one. This also looks for cards that pass."""
    settings = run.settings
    if not (run.problem.point_rules and settings.heuristics) or run.lower_bound == math.inf:
        return []
    plain = passing.find_passing(run)
    guesses = [plain * (1 + share) for share in _GUESSES]
    if settings.certify:
        return guesses
    passing.search_briefly(run, guesses)
    return []
