"""OR-Tools CP-SAT as an iterated master. It takes only integers."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

# The layer under `cp_model`, which would spend a second of the time limit importing pandas.
from ortools.sat.python import cp_model_helper as sat

from lcpa.core.adapter import Adapter, AdapterError, Ending, Limits, Model, Oracle, Outcome, Vector, supervise

DEFAULTS = {
    "num_workers": 1,  # so that the choice among tied optima is the same on every machine
    "catch_sigint_signal": False,  # or it swallows Ctrl-C, and then resets the handler to kill Python
    "cp_model_presolve": False,  # with entries near 2**40 it has called a feasible model infeasible
    "search_branching": "FIXED_SEARCH",  # follow `_add_strategy`
    "cp_model_probing_level": 0,  # this and the next cost more than they save on a master
    "symmetry_level": 0,
    "absolute_gap_limit": 0.0,
    "fill_additional_solutions_in_response": True,
}
Status = sat.CpSolverStatus
ENDINGS = {
    Status.OPTIMAL: Ending.OPTIMAL,
    Status.INFEASIBLE: Ending.INFEASIBLE,
    Status.FEASIBLE: Ending.STOPPED,
    Status.UNKNOWN: Ending.STOPPED,
}
INT64 = np.iinfo(np.int64)
VERY_WIDE = 256  # values of a column; it only steers


class OrToolsAdapter(Adapter):
    """Options are CP-SAT's parameters: `OrToolsAdapter(linearization_level=2)`."""

    integers_only = True

    def __init__(self, options: Mapping[str, Any] | None = None, **keywords: Any) -> None:
        super().__init__(options, **keywords)
        if self.options:
            response = self._configured(Limits()).solve(sat.CpModelProto())
            if response.status == Status.MODEL_INVALID:
                raise ValueError(f"CP-SAT refuses the options {self.options}: {response.solution_info}")

    def solve(self, model: Model, limits: Limits, oracle: Oracle | None = None) -> Outcome:
        solver, proto = self._configured(limits), _translate(model, limits.stop)
        if proto is None:
            return Outcome(Ending.STOPPED)
        response = supervise(lambda: solver.solve(proto), limits.stop, solver.stop_search)
        status = response.status
        if status not in ENDINGS:
            raise AdapterError(f"CP-SAT refused the model: {response.solution_info}")
        if status in (Status.INFEASIBLE, Status.UNKNOWN):  # stopped early, it leaves a bound of 0
            return Outcome(ENDINGS[status], nodes=response.num_branches)
        solutions = [response.solution, *(other.values for other in response.additional_solutions)]
        points = [np.array(list(values), dtype=float) for values in solutions]
        return Outcome(ENDINGS[status], points, response.best_objective_bound, response.num_branches)

    def _configured(self, limits: Limits) -> sat.SolveWrapper:
        solver, parameters = sat.SolveWrapper(), sat.SatParameters()
        run = {"random_seed": limits.seed, "max_time_in_seconds": limits.seconds}
        for name, value in (DEFAULTS | run | self.options).items():
            if not parameters.merge_text_format(f"{name}: {value}"):
                raise ValueError(f"CP-SAT has no parameter {name!r} that takes {value!r}")
        solver.set_parameters(parameters)
        return solver


def _translate(model: Model, stop: Callable[[], bool]) -> sat.CpModelProto | None:
    """None if told to stop meanwhile."""
    proto = sat.CpModelProto()
    for domain in zip(_whole(model.low), _whole(model.high), strict=True):
        proto.variables.add().domain.extend(domain)
    for row in model.rows:
        if stop():
            return None
        linear = proto.constraints.add().linear
        linear.vars.extend(row.indices.tolist())
        linear.coeffs.extend(_whole(row.values))
        low = INT64.min if row.low == -math.inf else int(row.low)
        linear.domain.extend((low, INT64.max if row.high == math.inf else int(row.high)))
    costly = np.flatnonzero(model.cost)
    proto.objective.vars.extend(costly.tolist())
    proto.objective.coeffs.extend(_whole(model.cost[costly]))
    if model.start is not None:
        proto.solution_hint.vars.extend(range(len(model.start)))
        proto.solution_hint.values.extend(_whole(model.start))
    _add_strategy(proto, model)
    return proto


def _add_strategy(proto: sat.CpModelProto, model: Model) -> None:
    """Branch towards the cheap side, and on wide columns last: fixing one of those first has the search
    creep down its range, a unit per solution. For the same reason, a very wide column without a cost, such as
    the intercept beside a huge feature, comes after the loss."""
    width = model.high - model.low
    order = np.lexsort((model.cost, width, (width > VERY_WIDE) & (model.cost == 0), -model.priority))
    rewarded, halves = model.cost[order] < 0, sat.DecisionStrategyProto
    for columns, half in ((rewarded, halves.SELECT_UPPER_HALF), (~rewarded, halves.SELECT_LOWER_HALF)):
        strategy = proto.search_strategy.add()
        strategy.variables.extend(order[columns].tolist())
        strategy.domain_reduction_strategy = half


def _whole(values: Vector) -> list[int]:
    return values.astype(np.int64).tolist()
