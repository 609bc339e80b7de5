"""Models that a solve has before it searches: the user's, earlier solves', and the one with no feature."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from lcpa.base.arrays import score_blocks
from lcpa.base.lazy import LazySequence
from lcpa.card.scorecard import Scorecard
from lcpa.core.problem import Problem
from lcpa.engine.certified.run import Run
from lcpa.engine.certified.state import State
from lcpa.engine.data.solution import bare_card
from lcpa.engine.propose import heuristics, sample


class Starts:
    """However early a solve stops, its result is at least as good as each of these that is feasible."""

    def __init__(self, problem: Problem, state: State, known: Sequence[Scorecard] = ()) -> None:
        """`known` are feasible cards of `problem`. `state` is of that problem, or of its centred copy."""
        self._state, initial = state, state.settings.initial
        self._initial = None if initial is None else _aligned(problem, initial)
        self._known, self._added = known, list[Scorecard]()
        if state.problem is not problem:
            self._known = LazySequence(known, partial(_centred, problem))
            self._initial = self._initial and _centred(problem, self._initial)
        self._offered = False

    def add(self, cards: Sequence[Scorecard]) -> None:
        """More cards, in the terms of the state's own problem."""
        self._added += cards

    def add_from_sample(self) -> None:
        """On a very tall table, get a card long before the rows are packed."""
        if self._state.settings.heuristics:
            self.add(sample.cards_from_sample(self._state))

    def offer(self, run: Run) -> None:
        """Offer them all, and then search near the user's card. This may raise `Stopped`."""
        for card in [*self._known, *self._added]:
            run.offer(card.coef, card.intercept, card.scale)
        if self._initial is not None:
            run.offer(self._initial.coef, self._initial.intercept, self._initial_scale())
        self._offered = True
        if self._initial is not None and run.settings.heuristics:
            heuristics.from_card(run, self._initial)

    def finish(self) -> None:
        """Offer what a stop kept from being offered, and say if the user's card is infeasible."""
        state, problem, initial = self._state, self._state.problem, self._initial
        if not self._offered:
            for card in [*self._known[: state.settings.pool_size], *self._added]:
                state.offer(card.coef, card.intercept, card.scale)
        if initial is not None:
            if broken := problem.violated(initial.coef, initial.intercept, self._initial_scale()):
                causes = ", ".join(map(str, broken))
                state.notices.append(f"The initial model is not feasible: it breaks {causes}.")
            elif not self._offered:
                state.offer(initial.coef, initial.intercept, self._initial_scale())
        if state.clock.stopped() and not (problem.loss is None and state.objective < problem.no_model_loss):
            state.offer(np.zeros(problem.n_features), *_empty_fit(problem))

    def _initial_scale(self) -> float:
        problem = self._state.problem
        assert self._initial is not None
        return self._initial.scale if problem.free_scale else problem.scale


def _aligned(problem: Problem, card: Scorecard) -> Scorecard:
    """The user's card on the problem's features, by name if they match and else by position.

    A card with no intercept, or with risks that fall as its score rises, gets a rough calibration.
    """
    names = problem.feature_names
    if card.feature_names != names and set(card.points) <= set(names):
        points = card.points
        coef = np.array([points.get(name, 0) for name in names])
    elif len(card.coef) == len(names):
        coef = card.coef
    else:
        raise ValueError(f"initial has {len(card.coef)} features, but the problem has {len(names)}")
    if card.intercept is not None and card.scale > 0:
        return bare_card(coef, card.intercept + card.base_points, card.scale)
    coef = -coef if card.higher_is_safer else coef
    scale = 1.0 if problem.free_scale else problem.scale
    mean = sum(float(scores.sum()) for _, scores in score_blocks(problem.X, coef)) / problem.n_rows
    return bare_card(coef, round(_empty_intercept(problem) - mean), scale)


def _centred(problem: Problem, card: Scorecard) -> Scorecard:
    """The same risks in `problem.centred()`."""
    intercept = problem.shifted_intercept(card.support, card.points.values(), card.intercept)
    return bare_card(card.coef, float(intercept), card.scale)


def _empty_intercept(problem: Problem) -> float:
    """About the best real intercept of the model that uses no feature, at scale 1 if that is free."""
    if problem.loss is not None:
        return sum(problem.intercept_range) / 2
    return problem.base_log_odds / (1.0 if problem.free_scale else problem.scale)


def _empty_fit(problem: Problem) -> tuple[float, float]:
    """The intercept and the scale of the model that uses no feature."""
    if problem.free_scale:
        return _empty_intercept(problem), 1.0
    low, high = problem.intercept_range
    return min(max(round(_empty_intercept(problem)), low), high), problem.scale
