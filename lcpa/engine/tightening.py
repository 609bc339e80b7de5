"""Bound tightening: rules that narrow the domain, for every backend, without losing a model worth keeping."""

import math

import numpy as np

from lcpa.engine.run import Run

_COARSE = 16.0  # log-odds that one point can be worth, above which a column is probed before any search


def presolve(run: Run) -> None:
    """The rules that need no incumbent."""
    _drop_zero_columns(run)
    _narrow_intercept(run)


def _drop_zero_columns(run: Run) -> None:
    """Points on an all-zero column change no score, so the model without them is as good and is smaller."""
    problem, domain = run.problem, run.domain
    if problem.min_size or run.progress.size > 1 or run.progress.every_model:
        return
    zero = (run.instance.sizes == 0) & (problem.low <= 0) & (problem.high >= 0)
    for row in problem.rows:
        zero[[*row.coef, *row.used]] = False
    domain.low[:-1][zero] = domain.high[:-1][zero] = 0


def _narrow_intercept(run: Run) -> None:
    """The best intercept makes the mean risk equal the event rate, so some row's risk is at least the rate
    and some row's at most. The loss is convex in it, so the best whole one in range is next to that."""
    problem, domain, instance = run.problem, run.domain, run.instance
    rate = instance.table.event_rate
    if problem.free_scale or not 1e-9 < rate < 1 - 1e-9 or any(row.logit for row in problem.rows):
        return
    ends = np.array(
        [b * x for b in (domain.low[:-1], domain.high[:-1]) for x in (instance.least, instance.most)]
    )
    highest = np.sort(ends.max(axis=0, initial=0))[::-1][: domain.max_size].sum()
    lowest = np.sort(ends.min(axis=0, initial=0))[: domain.max_size].sum()
    centre = math.log(rate / (1 - rate)) / problem.scale
    slack = 1e-6 / problem.scale + 1e-12 * (highest - lowest)
    low, high = int(domain.low[-1]), int(domain.high[-1])
    domain.low[-1] = min(max(math.floor(centre - highest - slack), low), high)
    domain.high[-1] = min(max(math.ceil(centre - lowest + slack), low), high)


def chain(run: Run) -> None:
    """Ustun and Rudin's chain. A model under the cutoff has lower_bound <= loss + penalty * size < cutoff,
    so a bound on either of loss and size bounds the other."""
    domain, penalty, slack = run.domain, run.problem.l0_penalty, 1e-13 * (1 + run.lower_bound)
    if run.lower_bound == math.inf:
        return
    if penalty > 0 and run.cutoff < math.inf:
        affordable = (run.cutoff - domain.loss_low + slack) / penalty
        domain.max_size = math.floor(min(max(affordable, -1), domain.max_size))
    domain.loss_high = min(domain.loss_high, run.cutoff - penalty * domain.min_size + slack)
    most = float(run.problem.penalties.max()) * max(domain.max_size, 0)
    domain.loss_low = max(domain.loss_low, run.lower_bound - most - slack)


def probe(run: Run, work: float, coarse_only: bool = False) -> None:
    """Bound the whole problem by its relaxation, then probe the ends of the ranges."""
    least_size = _COARSE / run.domain.scale if coarse_only else 0.0
    if coarse_only and (run.problem.free_scale or run.instance.sizes.max() < least_size):
        return
    task = run.searcher.probe(run.domain.task(), least_size, work)
    if task is None:
        run.raise_bound(math.inf)
        return
    run.domain.narrow_to(task)
    run.raise_bound(task.bound + run.problem.l0_penalty * run.domain.min_size)
    _narrow_intercept(run)
    chain(run)
