"""A first card for a very tall table, from the heuristics on a sample of its rows."""

from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from lcpa.card.scorecard import Scorecard
from lcpa.core.problem import Problem
from lcpa.engine.certified.run import Run
from lcpa.engine.certified.state import State
from lcpa.engine.data.instance import Instance
from lcpa.engine.data.solution import bare_card
from lcpa.engine.propose import heuristics
from lcpa_ext.records import Stopped

# Of each label. A card's few coefficients are then known to about a hundredth of a log-odds.
_SAMPLE = 25_000
# With fewer rows than this, the sample would take more than a tenth as long as the whole table's first card.
_LEAST_ROWS = 2_000_000


def cards_from_sample(state: State) -> list[Scorecard]:
    """The best card found on the sample, or none."""
    problem = state.problem
    if problem.n_rows < _LEAST_ROWS or problem.loss is not None:  # which is a function of all the rows
        return []
    rows, weights = _draw(problem)
    trial = state.trial(problem.without_point_rules().on_rows(rows, weights))
    with suppress(Stopped):
        heuristics.start(Run(trial, Instance.of(trial.problem, state.clock)))
    return [bare_card(best.coef(problem.n_features), best.intercept, best.scale) for best in trial.models]


def _draw(problem: Problem) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """(rows, weights). Each label is drawn in proportion to weight, so that rare events are all there."""
    random, rows, weights = np.random.default_rng(0), [], []
    for label in (False, True):
        weight = problem.y == label if problem.weights is None else problem.weights * (problem.y == label)
        ends = np.cumsum(weight)
        drawn = np.searchsorted(ends, np.sort(random.random(_SAMPLE)) * ends[-1], side="right")
        rows.append(drawn)
        weights.append(np.full(_SAMPLE, ends[-1] / _SAMPLE))
    return np.concatenate(rows), np.concatenate(weights)
