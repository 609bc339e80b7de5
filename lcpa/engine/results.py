"""Turn a finished progress into a Result."""

from typing import Any

import numpy as np

from lcpa.base import limits
from lcpa.base.arrays import is_sparse
from lcpa.card.scorecard import Scorecard
from lcpa.core.description import describe
from lcpa.core.problem import Problem
from lcpa.core.result import Result, Status, finite_or_none, relative_gap
from lcpa.engine import feasibility
from lcpa.engine.instance import Instance
from lcpa.engine.progress import Progress
from lcpa_ext import kernels

_COARSE_SPREAD = 5.0  # log-odds per standard deviation: one point would multiply the odds by about 150
_SAMPLE = 4096  # rows that the spread is judged on


def make_result(progress: Progress, instance: Instance | None) -> Result:
    """`instance` is None if the solve stopped before the data was read."""
    problem, stats, status = progress.problem, progress.stats, progress.status()
    objective, lower_bound = progress.objective, min(progress.lower_bound, progress.objective)
    conflict = feasibility.conflict(problem, progress) if status == Status.INFEASIBLE else ()
    certificate = {
        "status": status.value,
        "objective": finite_or_none(objective),
        "lower_bound": finite_or_none(lower_bound),
        "gap": finite_or_none(relative_gap(objective, lower_bound)),
    }
    pool = _cards(progress, instance, certificate)
    notices = progress.notices + (_coarse_columns(problem, instance, pool[0]) if pool and instance else [])
    stats.seconds = kernels.clock() - progress.started
    stats.core_seconds = stats.seconds - stats.solver_seconds
    model = pool[0] if pool else None
    return Result(
        status, objective, lower_bound, model, pool, progress.trace, stats, tuple(notices), conflict
    )


def _cards(progress: Progress, instance: Instance | None, certificate: dict[str, Any]) -> list[Scorecard]:
    problem, cards, objective = progress.problem, list[Scorecard](), 0.0
    settings = describe(problem) | progress.settings.to_dict()
    for model in progress.models:
        objective = max(objective, model.objective)  # the rule for ties may put a shade more first
        coef = np.zeros(problem.n_features, np.int64)
        coef[list(model.support)] = model.points
        card = Scorecard(
            coef,
            model.intercept,
            model.scale,
            problem.feature_names,
            label_name=problem.label_name,
            event=problem.event,
            objective=objective,
            ranges={j: instance.ranges[j] for j in model.support} if instance else None,
            settings=settings,
            certificate=certificate,
        )
        cards.append(card)
    if len(cards) > 1:
        cards[0] = cards[0].replace(alternatives=cards[1:])
    return cards


def _coarse_columns(problem: Problem, instance: Instance, card: Scorecard) -> list[str]:
    if problem.free_scale:
        return []
    wide = (instance.most - instance.least) * problem.scale > 2 * _COARSE_SPREAD
    unused = np.flatnonzero(wide & (card.coef == 0) & ((problem.low < 0) | (problem.high > 0)))
    if not len(unused):
        return []
    sample = problem.X[:: -(-problem.n_rows // _SAMPLE)][:, unused].astype(np.float64)
    if is_sparse(sample):
        variance = sample.power(2).mean(axis=0) - sample.mean(axis=0) ** 2
    else:
        variance = sample.var(axis=0)
    coarse = [problem.feature_names[j] for j in unused[variance * problem.scale**2 > _COARSE_SPREAD**2]]
    if not coarse:
        return []
    return [
        f"One point on {limits.listing(coarse, 20)} would change the risk so much that whole points cannot "
        "fit, however well the column predicts. Divide such a column by a round number, binarize it, or use "
        "a free scale."
    ]
