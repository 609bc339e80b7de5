"""Bound tightening: rules that narrow the domain, for every backend, without losing a model worth keeping."""

import math

import numpy as np

from lcpa.core.cells import MOST_MERGED
from lcpa.engine.certified.conclusions import declare_none_left, narrow_domain, raise_bound
from lcpa.engine.certified.run import Run
from lcpa_ext.records import FEATURE, HIGH, LOW

_COARSE = 16.0  # log-odds that one point can be worth, above which a column is probed before any search
_SATURATED = 30.0  # log-odds at which a risk is all but 0 or 1


def presolve(run: Run) -> None:
    """The rules that need no incumbent."""
    _drop_zero_columns(run)
    _narrow_intercept(run)
    _apply_support_tests(run)


def _drop_zero_columns(run: Run) -> None:
    """Points on an all-zero column change no score, so the model without them is as good and is smaller.
    It costs no more, and meets any upper limit on groups or magnitudes."""
    problem, domain = run.problem, run.domain
    if problem.min_size or run.state.pool_size > 1 or run.state.every_model:
        return
    zero = (run.instance.sizes == 0) & (problem.low <= 0) & (problem.high >= 0)
    for row in problem.rows:
        zero[[*row.coef, *row.used]] = False
    if zero.any():
        kept = np.append(~zero, True)
        narrow_domain(run, low=domain.low * kept, high=domain.high * kept)


def _narrow_intercept(run: Run) -> None:
    """The best intercept makes the mean risk equal the event rate, so some row's risk is at least the rate
    and some row's at most, whatever its offset. The loss is convex in it, so the best whole one in range is
    next to that."""
    problem, domain, instance = run.problem, run.domain, run.instance
    if problem.free_scale or problem.loss is not None or any(row.logit for row in problem.rows):
        return
    if not 1e-9 < (rate := instance.table.event_rate) < 1 - 1e-9:
        return
    ends = np.array(
        [b * x for b in (domain.low[:-1], domain.high[:-1]) for x in (instance.least, instance.most)]
    )
    highest = np.sort(ends.max(axis=0, initial=0))[::-1][: domain.max_size].sum()
    lowest = np.sort(ends.min(axis=0, initial=0))[: domain.max_size].sum()
    if problem.offset is not None:  # its own rounding, at most 1e-10 log-odds, is within the slack
        highest += problem.offset.max() / problem.scale
        lowest += problem.offset.min() / problem.scale
    centre = math.log(rate / (1 - rate)) / problem.scale
    slack = 1e-6 / problem.scale + 1e-12 * (abs(highest) + abs(lowest))
    _limit_intercept(run, centre - highest - slack, centre - lowest + slack)


def _limit_intercept(run: Run, least: float, most: float) -> None:
    """Round the limits outwards. If they miss the range, its nearest end stays."""
    low, high = run.domain.low.copy(), run.domain.high.copy()
    ends = float(low[-1]), float(high[-1])
    low[-1], high[-1] = np.clip([np.floor(least), np.ceil(most)], *ends)
    narrow_domain(run, low=low, high=high)


def _apply_support_tests(run: Run) -> None:
    """The cells of all features are finer than any support's, so what they cannot pass, no card can."""
    count = run.problem.n_features
    for test in run.state._pool.support_tests:
        if count <= MOST_MERGED and not test.possible(tuple(range(count))):
            declare_none_left(run, test.rule)


def narrow_intercept_by_planes(run: Run) -> None:
    """A plane far out on either side rises steeply with the intercept. No model under the cutoff has one
    that lifts the plane to the cutoff even when every feature lowers it most."""
    if run.problem.free_scale or run.cutoff == math.inf:
        return
    for side in (-1, 1):
        domain = run.domain
        far = np.append(np.zeros(run.problem.n_features), side * _SATURATED / run.problem.scale)
        constant, gradient = run.cut(far, lattice=False)
        lowest = float(np.minimum(gradient * domain.low, gradient * domain.high)[:-1].sum())
        if side * gradient[-1] > 0 and math.isfinite(constant + lowest):
            # The margin covers the rounding here, and keeps a best model that is just over the cutoff.
            margin = 1e-8 + 1e-10 * (abs(run.cutoff) + abs(constant) + abs(lowest))
            end = (run.cutoff - constant - lowest + margin) / gradient[-1]
            _limit_intercept(run, *((-math.inf, end) if side > 0 else (end, math.inf)))


def chain(run: Run) -> None:
    """Ustun and Rudin's chain. A model under the cutoff has lower_bound <= loss + penalty < cutoff, and each
    of its features costs from the least to the most that any does. So a bound on either of loss and size
    bounds the other."""
    if math.isinf(run.lower_bound):
        return
    domain, penalty = run.domain, run.problem.least_penalty
    slack = 1e-13 * (1 + abs(run.lower_bound) + (abs(run.cutoff) if run.cutoff < math.inf else 0))
    max_size = domain.max_size
    if penalty > 0 and run.cutoff < math.inf:
        affordable = (run.cutoff - domain.loss_low + slack) / penalty
        max_size = math.floor(min(max(affordable, -1), max_size))
    loss_high = min(domain.loss_high, run.cutoff - penalty * domain.min_size + slack)
    most = run.problem.most_penalty * max(max_size, 0)
    loss_low = max(domain.loss_low, run.lower_bound - most - slack)
    if (max_size, loss_low, loss_high) != (domain.max_size, domain.loss_low, domain.loss_high):
        narrow_domain(run, max_size=max_size, loss_low=loss_low, loss_high=loss_high)


def probe(run: Run, work: float, coarse_only: bool = False) -> None:
    """Bound the whole problem by its relaxation, then probe the ends of the ranges. The kernels return a task
    that holds every model under the cutoff."""
    domain = run.domain
    least_size = _COARSE / domain.scale if coarse_only else 0.0
    if coarse_only and (run.problem.free_scale or run.instance.sizes.max() < least_size):
        return
    task = run.searcher.probe(domain.task(), least_size, work)
    if task is None:
        declare_none_left(run)
        return
    features = task.ranges[:, FEATURE].astype(int)
    low, high = np.zeros_like(domain.low), np.zeros_like(domain.high)
    low[features], high[features] = task.ranges[:, LOW], task.ranges[:, HIGH]
    min_size, loss_low = max(domain.min_size, task.chosen - 1), max(domain.loss_low, task.bound)
    narrow_domain(run, low=low, high=high, min_size=min_size, loss_low=loss_low)
    raise_bound(run, run.bound_of(task))
    _narrow_intercept(run)
    chain(run)


def bound_by_relaxation(run: Run) -> None:
    """The relaxation of the whole domain bounds every model in it."""
    task = run.searcher.probe(run.domain.task(), math.inf, 0)
    raise_bound(run, math.inf if task is None else run.bound_of(task))


def bound_by_size_budget(run: Run, work: float) -> None:
    """The same for the relaxation in which each feature takes up a share of the card, and pays for its
    points, for about `work`."""
    relaxed = run.searcher.relax_within_size(run.domain.task(), work)
    raise_bound(run, math.inf if relaxed is None else max(run.bound_of(relaxed[0]), relaxed[1]))


def close_if_empty(run: Run) -> None:
    """A domain with a crossed range holds no model."""
    if run.domain.is_empty():
        declare_none_left(run)
