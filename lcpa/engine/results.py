"""Turn a finished progress into a Result."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from lcpa.card.scorecard import Scorecard
from lcpa.core.description import describe
from lcpa.core.point_tests import RateTest
from lcpa.core.problem import Problem
from lcpa.core.result import Result, Status, build_pool, finite_or_none, relative_gap
from lcpa.engine import feasibility
from lcpa.engine.centring import uncentred
from lcpa.engine.instance import Instance
from lcpa.engine.notices import notices
from lcpa.engine.pool import Solution
from lcpa.engine.progress import Progress
from lcpa_ext import kernels


def make_result(problem: Problem, progress: Progress, instance: Instance | None) -> Result:
    """`progress` solved `problem` or its centred copy. `instance` is None if it stopped before the data."""
    members = list(progress.members())
    stats, status = progress.stats, progress.status()
    if progress.problem is not problem:
        members = [member for model in members if (member := uncentred(problem, model))]
    members = _rising(members)
    objective = members[0].objective if members else math.inf
    lower_bound = min(progress.lower_bound, objective)
    if status == Status.OPTIMAL and relative_gap(objective, lower_bound) > 0:
        status = Status.NUMERICAL_LIMIT  # the objective rose when it was recomputed
    certificate = {
        "status": status.value,
        "objective": finite_or_none(objective),
        "lower_bound": finite_or_none(lower_bound),
        "gap": finite_or_none(relative_gap(objective, lower_bound)),
    }
    builder = _card_builder(problem, progress, instance, members, certificate)
    pool = build_pool(members, builder, with_alternatives=progress.settings.pool_size > 1)
    remarks = progress.notices + (notices(progress, instance) if members and instance else [])
    conflict = _conflict(progress) if status == Status.INFEASIBLE else ()
    stats.seconds = kernels.clock() - progress.started
    stats.core_seconds = stats.seconds - stats.solver_seconds
    model = pool[0] if pool else None
    remarks = list(dict.fromkeys(remarks))
    return Result(
        status, objective, lower_bound, model, pool, progress.trace, stats, tuple(remarks), conflict
    )


def _rising(members: Sequence[Solution]) -> list[Solution]:
    """The rule for ties may put first an objective that is higher in its last digits."""
    rising = list(members[:1])
    for member in members[1:]:
        lower = member.objective < rising[-1].objective
        rising.append(member._replace(objective=rising[-1].objective) if lower else member)
    return rising


@dataclass(frozen=True)
class _CardBuilder:
    """Holds what the cards of one result share. Only `rates` holds rows of the table."""

    shared: dict[str, Any]
    ranges: dict[int, tuple[float, float, bool]]
    rates: RateTest | None

    def __call__(self, model: Solution) -> Scorecard:
        return Scorecard(
            model.coef(len(self.shared["feature_names"])),
            model.intercept,
            model.scale,
            objective=model.objective,
            ranges={j: self.ranges[j] for j in model.support if j in self.ranges},
            **self.shared,
            **(self.rates.card_fields(model.support, model.points) if self.rates else {}),
        )


def _card_builder(
    problem: Problem,
    progress: Progress,
    instance: Instance | None,
    members: Sequence[Solution],
    certificate: dict[str, Any],
) -> _CardBuilder:
    shared = {
        "feature_names": problem.feature_names,
        "label_name": problem.label_name,
        "event": problem.event,
        "settings": describe(problem) | progress.settings.to_dict(),
        "certificate": certificate,
    }
    ranges = {}
    for j in {j for member in members for j in member.support} if instance else ():
        assert instance is not None
        least, most, whole = instance.ranges[j]
        offset = 0.0 if progress.problem is problem else float(problem.offsets[j])
        ranges[j] = least + offset, most + offset, whole and offset.is_integer()
    rates = next((test for test in problem.point_tests if isinstance(test, RateTest)), None)
    return _CardBuilder(shared, ranges, rates)


def _conflict(progress: Progress) -> tuple[Any, ...]:
    """Where a rule on the points has a part, nothing is left out: that would take a whole search each."""
    problem = progress.problem
    if progress.ruled_out is not None:
        return (progress.ruled_out,)
    linear = problem.without_point_rules()
    if linear is problem or feasibility.find_model(linear, progress) is None:
        return feasibility.conflict(linear, progress)
    limiting = {"max_size": problem.max_size < problem.n_features, "min_size": problem.min_size > 0}
    limiting |= {"max_variables": problem.max_variables is not None, "coef_bounds": True}
    return (*problem.constraints, *(name for name, limits in limiting.items() if limits))
