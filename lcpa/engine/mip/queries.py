"""What the MIP drivers ask of a run, beyond what every driver does. Few of these raise at a stop."""

import math
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike

from lcpa.engine.certified import tightening
from lcpa.engine.certified.run import Point, Run
from lcpa.engine.propose import heuristics
from lcpa_ext import kernels
from lcpa_ext.records import FEATURE, HIGH, LOW, VALUE, Stopped, Task


def count_cut(run: Run, kind: str) -> None:
    run.stats.cuts[kind] = run.stats.cuts.get(kind, 0) + 1


def count_round(run: Run) -> None:
    run.stats.rounds += not run.state.out_of_rounds()


def pool_points(run: Run, most: int | None) -> list[Point]:
    """The best models."""
    return [
        np.append(model.coef(run.problem.n_features), float(model.intercept))
        for model in run.state.models[:most]
    ]


def loss_at(run: Run, point: ArrayLike) -> float:
    return run.searcher.loss(run.as_point(point), run.problem.scale, None)


def rounded(run: Run, point: Point) -> Point:
    """With whole numbers for the intercept, and for every feature that is not continuous."""
    return np.where(np.append(run.problem.continuous, False), point, np.rint(point))


def offer_point(run: Run, point: ArrayLike) -> bool:
    """Keep a model if it is feasible and among the best. Return whether the pool changed."""
    model = rounded(run, run.as_point(point))
    return run.offer(model[:-1], float(model[-1]), run.problem.scale)


def task_of_whole_points(run: Run, coef: Point) -> Task:
    """The models with the same features and whole points, and any intercept and continuous coefficients."""
    task = run.domain.task_of_points(coef)
    features = task.ranges[1:, FEATURE].astype(int)
    (rows,) = run.problem.continuous[features].nonzero()
    task.ranges[1 + rows, LOW] = run.domain.low[features[rows]]
    task.ranges[1 + rows, HIGH] = run.domain.high[features[rows]]
    return task


def refit(run: Run, point: Point) -> Point | None:
    """Offer the best model with the whole points of `point`. Return `point` with its best continuous
    coefficients, or None if it has no feasible ones."""
    task = task_of_whole_points(run, point[:-1])
    run.explore(task)
    task.ranges[0, [LOW, HIGH]] = point[-1]
    task.ranges[:, VALUE] = task.scale * point[task.ranges[:, FEATURE].astype(int)]
    with suppress(Stopped):
        if (fitted := run.searcher.probe(task, math.inf, 0)) is not None:
            return run.domain.point_of(fitted)
    return None


def polish(run: Run, point: ArrayLike) -> bool:
    """Round a fractional point, descend and offer the result. Return whether the pool changed."""
    before = list(run.state.models)
    if run.settings.heuristics:
        with suppress(Stopped):
            heuristics.from_fractional(run, run.as_point(point))
    return run.state.models != before


def deepest_plane(
    run: Run, task: Task, reach: Point, accuracy: float, gradient: Point
) -> tuple[float, Task, float, float, int] | None:
    """See `lcpa_ext.deepest_plane`. This may raise `Stopped`."""
    if isinstance(run.searcher, kernels.Searcher):
        return kernels.deepest_plane(run.searcher, task, reach, accuracy, gradient)
    return run.searcher.deepest_plane(task, reach, accuracy, gradient)


def tighten(run: Run) -> None:
    if run.settings.tightening:
        tightening.chain(run)


def ranking(run: Run, chosen: Iterable[int] = (), excluded: Iterable[int] = ()) -> list[int]:
    """The other features that those models may use, strongest first."""
    return _plan(run, chosen, excluded, with_tail=False)[0]


def tail(run: Run, chosen: Iterable[int], excluded: Iterable[int] = ()) -> list[int]:
    """Features such that no model under the cutoff uses all of `chosen`, some of these, and no others."""
    order, length = _plan(run, chosen, excluded, with_tail=True)
    return order[len(order) - length :]


def _plan(run: Run, chosen: Iterable[int], excluded: Iterable[int], with_tail: bool) -> tuple[list[int], int]:
    with suppress(Stopped):
        return run.searcher.plan(run.domain.task(chosen, excluded), with_tail)
    return [], 0
