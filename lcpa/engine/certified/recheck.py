"""The last check of a result, from the `Problem` alone. It shares nothing with the kernels."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcpa.core import tolerances
from lcpa.core.cells import CodedRows
from lcpa.core.problem import Problem
from lcpa.core.result import Status, relative_gap
from lcpa.engine.certified.state import State
from lcpa.engine.data.centring import uncentred
from lcpa.engine.data.solution import Solution, Support

# Two sums of one objective may differ by this share of it, or of 1 if that is more. It is a tenth of OPTIMAL.
_AGREEMENT = 1e-9
_FEW = 50  # models, which are sooner checked one by one than on the merged rows of their supports
_MOST_SCORES = 1 << 20  # that are held at once


class Certified(NamedTuple):
    """What a solve claims."""

    status: Status
    members: list[Solution]
    objective: float
    lower_bound: float
    faults: list[str]  # what the check found wrong, and has withdrawn


def certified(problem: Problem, state: State) -> Certified:
    """`state` is of `problem`, or of its centred copy."""
    members, status, lower_bound = state.members(), state.status(), state.lower_bound
    if state.problem is not problem:
        members = [member for model in members if (member := uncentred(problem, model))]
    faults: list[str] = []
    members = _rising(_rechecked(problem, members, faults))
    objective = members[0].objective if members else math.inf
    if lower_bound > objective + tolerances.OPTIMAL * max(abs(objective), 1):
        faults.append(f"The search's bound, {lower_bound:.10g}, was above its card's objective.")
        lower_bound = problem.least_loss
    lower_bound = min(lower_bound, objective)
    if faults or (status == Status.OPTIMAL and relative_gap(objective, lower_bound) > 0):
        status = Status.NUMERICAL_LIMIT
    return Certified(status, members, objective, lower_bound, faults)


def _rechecked(problem: Problem, members: list[Solution], faults: list[str]) -> list[Solution]:
    """The feasible members. Each keeps its objective if NumPy agrees, so that ties stay in their order."""
    singly = len(members) <= _FEW or problem.loss is not None or problem.has_continuous
    confirmed = set() if singly else set(_confirmed_by_support(problem, members))
    checked = []
    for model in members:
        if model not in confirmed:
            coef = model.coef(problem.n_features)
            if broken := problem.violated(coef, model.intercept, model.scale):
                faults.append(f"A card was left out, since it breaks {', '.join(map(str, broken))}.")
                continue
            objective = problem.objective(coef, model.intercept, model.scale)
            if not _agree(objective, model.objective):
                model = model._replace(objective=objective)
        checked.append(model)
    return members if checked == members else sorted(checked, key=lambda model: model.objective)


def _confirmed_by_support(problem: Problem, members: Sequence[Solution]) -> Iterator[Solution]:
    """The members that are feasible and have the right objective, checked many at a time."""
    by_support: dict[Support, list[Solution]] = defaultdict(list)
    for model in members:
        by_support[model.support].append(model)
    if problem.risks is None:
        classes, shares = problem.y.astype(np.intp), problem.weights
    else:
        classes, shares = np.repeat([0, 1], problem.n_rows), np.hstack(problem.split_weights())
    rows = CodedRows(problem.X, classes, 2, shares, problem.offset)
    for support, models in by_support.items():
        values, weights = rows.cells(support)
        step = max(_MOST_SCORES // len(weights), 1)
        for first in range(0, len(models), step):
            some = models[first : first + step]
            points = np.array([model.points for model in some], np.float64).reshape(len(some), len(support))
            scales, intercepts, claimed = np.array([(m.scale, m.intercept, m.objective) for m in some]).T
            if not _all_feasible(problem, some, points, intercepts, scales):
                continue
            logits = rows.log_odds(values, points, intercepts[:, None], scales[:, None])
            losses = np.logaddexp(0, logits) @ weights.sum(axis=1) - logits @ weights[:, 1]
            agreed = _agree(losses / weights.sum() + _penalties(problem, some), claimed)
            yield from (model for model, same in zip(some, agreed, strict=True) if same)


def _penalties(problem: Problem, models: Sequence[Solution]) -> Any:
    """Of models with one support. A barred one gets NaN, which agrees with no objective."""
    if not problem.point_penalty:
        return problem.penalty(models[0].support)
    costs = np.array([problem.penalty(model.support, model.points) for model in models])
    return np.where(costs < math.inf, costs, math.nan)


def _all_feasible(
    problem: Problem,
    models: Sequence[Solution],
    points: NDArray[np.float64],
    intercepts: NDArray[np.float64],
    scales: NDArray[np.float64],
) -> bool:
    """Of models with one support. Unless a constraint looks at the points, they differ only in ranges."""
    looks_at_points = problem.point_tests or any(
        row.coef or row.magnitude or row.logit for row in problem.rows
    )
    for model in models if looks_at_points else models[:1]:
        if problem.violated(model.coef(problem.n_features), model.intercept, model.scale):
            return False
    support = list(models[0].support)
    in_range = (problem.low[support] <= points) & (points <= problem.high[support])
    if not (in_range & (points != 0) & (points % 1 == 0)).all():
        return False
    if problem.free_scale:
        return bool((scales > 0).all())
    low, high = problem.intercept_bounds or (-math.inf, math.inf)
    whole = intercepts % 1 == 0
    return bool((whole & (low <= intercepts) & (intercepts <= high) & (scales == problem.scale)).all())


def _agree(computed: Any, claimed: Any) -> Any:
    return np.abs(computed - claimed) <= _AGREEMENT * np.maximum(np.abs(computed), 1.0)


def _rising(members: Sequence[Solution]) -> list[Solution]:
    """The rule for ties may put first an objective that is higher in its last digits."""
    rising = list(members[:1])
    for member in members[1:]:
        lower = member.objective < rising[-1].objective
        rising.append(member._replace(objective=rising[-1].objective) if lower else member)
    return rising
