"""Models that a solve has before it searches: the user's, and the one that uses no feature."""

import numpy as np

from lcpa.base.arrays import score_blocks
from lcpa.card.scorecard import Scorecard
from lcpa.core.problem import Problem
from lcpa.engine.progress import Progress


def aligned(problem: Problem, card: Scorecard) -> Scorecard:
    """The user's card on the problem's features, by name if they match and else by position.

    A card with no risks, or with risks that fall as its score rises, gets a rough calibration.
    """
    names = problem.feature_names
    if card.feature_names != names and set(card.points) <= set(names):
        points = card.points
        coef = np.array([points.get(name, 0) for name in names])
    elif len(card.coef) == len(names):
        coef = card.coef
    else:
        raise ValueError(f"initial has {len(card.coef)} features, but the problem has {len(names)}")
    if card.calibrated and card.scale > 0:
        return Scorecard(coef, card.intercept + card.base_points, card.scale)
    coef = -coef if card.higher_is_safer else coef
    scale = 1.0 if problem.free_scale else problem.scale
    mean = sum(float(scores.sum()) for _, scores in score_blocks(problem.X, coef)) / problem.n_rows
    return Scorecard(coef, round(problem.base_log_odds / scale - mean), scale)


def centred(problem: Problem, card: Scorecard) -> Scorecard:
    """The same risks in `problem.centred()`."""
    intercept = problem.shifted_intercept(card.support, card.points.values(), card.intercept)
    return Scorecard(card.coef, float(intercept), card.scale)


def offer_without_data(progress: Progress) -> None:
    """With no time to read the features, the labels alone still give the model that uses none."""
    problem = progress.problem
    intercept, scale = problem.base_log_odds, 1.0
    if not problem.free_scale:
        scale, (low, high) = problem.scale, problem.intercept_range
        intercept = min(max(round(intercept / scale), low), high)
    none = np.zeros(problem.n_features)
    if not problem.violated(none, intercept, scale):
        progress.consider((), (), intercept, scale, problem.objective(none, intercept, scale))
