"""What the user should know about a card that the search found."""

from contextlib import suppress

import numpy as np

from lcpa.base import limits
from lcpa.base.arrays import is_sparse
from lcpa.core import tolerances
from lcpa.engine.certified.run import Run
from lcpa.engine.certified.state import State
from lcpa.engine.data.instance import Instance
from lcpa.engine.propose import heuristics
from lcpa_ext.records import Stopped

_COARSE_SPREAD = 5.0  # log-odds per standard deviation: one point would multiply the odds by about 150
_SAMPLE = 4096  # rows that the spread is judged on
_NEAR_END = 5.0  # log-odds from an end of the intercept's range, within which the end may have mattered
_TRIAL_WORK = 2e8  # for a search without that range, in rough nanoseconds


def notices(state: State, instance: Instance) -> list[str]:
    """On the best model."""
    found = (find(state, instance) for find in (_binding_intercept, _constant_columns, _coarse_columns))
    return [notice for notice in found if notice]


def _binding_intercept(state: State, instance: Instance) -> str | None:
    """A range can also bind where the best card ends short of it, so a short search tries without it."""
    problem, best = state.problem, state.models[0]
    if problem.free_scale or problem.intercept_bounds is None or problem.loss is not None:
        return None
    low, high = problem.intercept_bounds
    if min(best.intercept - low, high - best.intercept) > max(_NEAR_END / problem.scale, (high - low) / 4):
        return None
    trial = state.trial(problem.replace(intercept_bounds=None))
    run = Run(trial, instance)
    coef = best.coef(problem.n_features)
    for step in (0, -1, 1):
        run.offer(coef, best.intercept + step, best.scale)
    with suppress(Stopped):
        heuristics.from_model(run, best)
        if low <= trial.models[0].intercept <= high and state.settings.certify:
            run.explore(run.domain.task(), _TRIAL_WORK)
    if trial.objective >= best.objective - tolerances.OPTIMAL or low <= trial.models[0].intercept <= high:
        return None
    return (
        f"The intercept bounds, {low} to {high}, bind: a card with intercept {trial.models[0].intercept:.0f} "
        f"has objective {trial.objective:.6g}, against {best.objective:.6g}. Widen them, or leave them out."
    )


def _constant_columns(state: State, instance: Instance) -> str | None:
    names, support = state.problem.feature_names, state.models[0].support
    constant = [names[j] for j in support if instance.least[j] == instance.most[j]]
    if not constant:
        return None
    return (
        f"The card gives points and a place to {limits.listing(constant, 20)}, the same in every row. Every "
        "card has an intercept of its own: leave such a column out, and do not limit the intercept."
    )


def _coarse_columns(state: State, instance: Instance) -> str | None:
    problem = state.problem
    if problem.free_scale or problem.loss is not None:
        return None
    wide = (instance.most - instance.least) * problem.scale > 2 * _COARSE_SPREAD
    wide[list(state.models[0].support)] = False
    unused = np.flatnonzero(wide & ~problem.continuous & ((problem.low < 0) | (problem.high > 0)))
    if not len(unused):
        return None
    sample = problem.X[:: -(-problem.n_rows // _SAMPLE)][:, unused].astype(np.float64)
    if is_sparse(sample):
        variance = sample.power(2).mean(axis=0) - sample.mean(axis=0) ** 2
    else:
        variance = sample.var(axis=0)
    coarse = [problem.feature_names[j] for j in unused[variance * problem.scale**2 > _COARSE_SPREAD**2]]
    if not coarse:
        return None
    return (
        f"One point on {limits.listing(coarse, 20)} would change the risk so much that whole points cannot "
        "fit, however well the column predicts. Divide such a column by a round number, binarize it, or use "
        "a free scale."
    )
