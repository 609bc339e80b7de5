"""Turn the state of a finished solve into a Result."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lcpa.card.scorecard import Scorecard
from lcpa.core.description import describe
from lcpa.core.label_loss import LabelLoss
from lcpa.core.point_costs import PointCosts
from lcpa.core.point_tests import RateTest
from lcpa.core.problem import Problem
from lcpa.core.result import Result, Status, TraceEntry, build_pool, finite_or_none, relative_gap
from lcpa.engine.certified import feasibility
from lcpa.engine.certified.recheck import certified
from lcpa.engine.certified.state import State
from lcpa.engine.data.instance import Instance
from lcpa.engine.data.solution import Solution
from lcpa.engine.output.notices import notices

_OUT_OF_MEMORY = "Memory ran out, so the solve ended early. Fewer threads, rows or features need less."


def make_result(
    problem: Problem, state: State, instance: Instance | None, trace: Sequence[TraceEntry]
) -> Result:
    """`state` is of `problem` or its centred copy. `instance` is None if the rows were never packed."""
    status, members, objective, lower_bound, faults = certified(problem, state)
    certificate = {
        "status": status.value,
        "objective": finite_or_none(objective),
        "lower_bound": finite_or_none(lower_bound),
        "gap": finite_or_none(relative_gap(objective, lower_bound)),
    }
    builder = _card_builder(problem, state, instance, members, certificate)
    pool = build_pool(members, builder, with_alternatives=state.settings.pool_size > 1)
    remarks, conflict = state.notices + faults, tuple[Any, ...]()
    if status == Status.MEMORY_LIMIT:
        remarks.append(_OUT_OF_MEMORY)
    if not state.clock.out_of_memory:
        if members and instance:
            remarks += notices(state, instance)
        if status == Status.INFEASIBLE:
            conflict = feasibility.conflict(state)
    stats = state.stats
    stats.seconds, stats.ctrl_c = state.clock.elapsed(), stats.ctrl_c or state.clock.ctrl_c
    stats.core_seconds = stats.seconds - stats.solver_seconds
    model = pool[0] if pool else None
    distinct_remarks = tuple(dict.fromkeys(remarks))
    return Result(status, objective, lower_bound, model, pool, trace, stats, distinct_remarks, conflict)


@dataclass(frozen=True)
class _CardBuilder:
    """Holds what the cards of one result share. Only `rates` holds rows of the table."""

    shared: dict[str, Any]
    ranges: dict[int, tuple[float, float, bool]]
    means: dict[int, float]
    costs: PointCosts
    label_loss: LabelLoss | None
    rates: RateTest | None

    def __call__(self, model: Solution) -> Scorecard:
        penalty, log_loss = self.costs.total(model.support, model.points), None
        if self.label_loss is not None:
            loss = model.objective - penalty
            log_loss = self.label_loss(model.support, model.points, model.intercept, model.scale, loss)
        return Scorecard(
            model.coef(len(self.shared["feature_names"])),
            model.intercept,
            model.scale,
            objective=model.objective,
            penalty=penalty,
            log_loss=log_loss,
            ranges={j: self.ranges[j] for j in model.support if j in self.ranges},
            means={j: self.means[j] for j in model.support},
            **self.shared,
            **(self.rates.card_fields(model.support, model.points) if self.rates else {}),
        )


def _card_builder(
    problem: Problem,
    state: State,
    instance: Instance | None,
    members: Sequence[Solution],
    certificate: dict[str, Any],
) -> _CardBuilder:
    shared = {
        "feature_names": problem.feature_names,
        "continuous": np.flatnonzero(problem.continuous).tolist(),
        "has_offset": problem.offset is not None,
        "offset_name": problem.offset_name,
        "scores_only": problem.loss is not None,
        "label_name": problem.label_name,
        "event": problem.event,
        "settings": describe(problem) | state.settings.to_dict(),
        "certificate": certificate,
    }
    if problem.follow_up is not None and members:
        best = members[0]
        coef = best.coef(problem.n_features)
        shared |= problem.follow_up.card_fields(problem.log_odds(coef, best.intercept, best.scale))
    used, ranges = {j for member in members for j in member.support}, {}
    if instance is not None:
        for j in used:
            least, most, whole = instance.ranges[j]
            shift = 0.0 if state.problem is problem else float(problem.shifts[j])
            ranges[j] = least + shift, most + shift, whole and shift.is_integer()
    rates = next((test for test in problem.point_tests if isinstance(test, RateTest)), None)
    label_loss = LabelLoss(problem, used) if problem.loss is None else None
    return _CardBuilder(shared, ranges, problem.means(used), problem.costs, label_loss, rates)
