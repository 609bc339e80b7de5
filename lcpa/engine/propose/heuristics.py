"""Where the heuristics start from. They only find models, and prove nothing."""

import math

import numpy as np
from numpy.typing import NDArray

from lcpa.card.scorecard import Scorecard
from lcpa.engine.certified import feasibility
from lcpa.engine.certified.run import Run
from lcpa.engine.data.solution import Solution
from lcpa_ext.records import FEATURE, GAIN_FACTOR

# A beam's time grows about in step with its width. These were chosen with benchmarks/heuristics.py.
BEAM_WIDTH = 7  # when the heuristics give the answer
PLAIN_WIDTH = 4  # is enough for a plain problem under a free scale, unless its labels nearly separate
FIXED_SCALE_WIDTH = 6  # under a fixed scale, where restarts follow and make up for it
VARIABLES_WIDTH = 14  # under a limit on variables; with 7 they miss good sets by over 1%
_LARGEST_QUICK_SIZE = 20  # above any card that is worked out by hand
FIRST_WIDTH = 2  # when the native search follows, which calls for wider beams if it takes long


def is_slow_to_start(run: Run) -> bool:
    """Whether the first beam would take longer than a relaxation. Its fits grow with the cube of the size."""
    size, columns = run.problem.max_size, run.problem.n_features
    return size > _LARGEST_QUICK_SIZE and size**3 > columns**2


def start(run: Run) -> None:
    """Find the first models. If the beam finds none, look for any, or show that none is feasible."""
    problem, size = run.problem, run.state.pool_size
    task = run.searcher.with_gain_factors(run.domain.task())
    run.domain.gain_factors[task.ranges[:, FEATURE].astype(int)] = task.ranges[:, GAIN_FACTOR]
    if run.settings.certify and run.settings.native:
        run.searcher.beam_search(task, FIRST_WIDTH, size, False)
    elif problem.free_scale and not (problem.rows or problem.point_rules or problem.extra_costs):
        # On a free scale rounding costs little, so if the points are unconstrained and all cost the same, the
        # best fits lead to the best card.
        run.searcher.beam_search(task, PLAIN_WIDTH, size, False, widest=BEAM_WIDTH)
    elif any(row.groups for row in problem.rows):
        run.searcher.beam_search(task, VARIABLES_WIDTH, size)
    else:
        run.searcher.beam_search(task, BEAM_WIDTH if problem.free_scale else FIXED_SCALE_WIDTH, size)
    if not run.state.models and (found := feasibility.find_model(run)) is not None:
        from_model(run, found)


def from_model(run: Run, model: Solution) -> None:
    """Search near a feasible model."""
    points = dict(zip(model.support, map(float, model.points), strict=True))
    run.searcher.improve(run.domain.task(), points, model.intercept * model.scale, model.scale, True)


def from_card(run: Run, card: Scorecard) -> None:
    """Search near the user's card, feasible or not."""
    from_fractional(run, np.append(card.coef, card.intercept) * card.scale / run.domain.scale)


def from_fractional(run: Run, point: NDArray[np.float64]) -> None:
    """Round the features that weigh most in the point, and search from there."""
    domain = run.domain
    weight = np.abs(point[:-1]) * np.minimum(run.instance.most - run.instance.least, 1)
    leading = np.argsort(-weight, kind="stable")[: max(domain.max_size, 0)]
    values = {int(j): float(point[j]) * domain.scale for j in leading if weight[j] > 1e-6}
    run.searcher.improve(domain.task(), values, point[-1] * domain.scale, domain.scale, False)


def simplify(run: Run) -> None:
    """Offer the same risks more plainly: constant columns go into the intercept, and common factors into a
    free scale. Without a penalty the search has no reason to prefer either."""
    instance = run.instance
    for model in list(run.state.models):
        coef, intercept = model.coef(run.problem.n_features), model.intercept
        for j in model.support:
            if instance.least[j] == instance.most[j]:
                plainer, shifted = coef.copy(), intercept + float(coef[j] * instance.least[j])
                plainer[j] = 0
                if run.offer(plainer, shifted, model.scale):
                    coef, intercept = plainer, shifted
        if not run.problem.free_scale:
            continue
        if (factor := math.gcd(*map(int, coef[~run.problem.continuous]))) > 1:
            run.offer(coef / factor, intercept / factor, model.scale * factor)
        elif factor == 0:  # with no whole points, the scale can be 1
            run.offer(coef * model.scale, intercept * model.scale, 1.0)
