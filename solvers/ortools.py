"""OR-Tools CP-SAT as an iterated master. It takes only integers."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from ortools.sat.python import cp_model

from lcpa.core.adapter import Adapter, AdapterError, Ending, Limits, Model, Oracle, Outcome, Vector, supervise

DEFAULTS = {
    "num_workers": 1,  # so that the choice among tied optima is the same on every machine
    "catch_sigint_signal": False,  # or it swallows Ctrl-C, and then resets the handler to kill Python
    "absolute_gap_limit": 0.0,
    "fill_additional_solutions_in_response": True,
}
ENDINGS = {
    cp_model.OPTIMAL: Ending.OPTIMAL,
    cp_model.INFEASIBLE: Ending.INFEASIBLE,
    cp_model.FEASIBLE: Ending.STOPPED,
    cp_model.UNKNOWN: Ending.STOPPED,
}


class OrToolsAdapter(Adapter):
    """Options are CP-SAT's parameters: `OrToolsAdapter(linearization_level=2)`."""

    integers_only = True

    def __init__(self, options: Mapping[str, Any] | None = None, **keywords: Any) -> None:
        super().__init__(options, **keywords)
        if self.options:
            solver = self._configured(Limits())
            if solver.solve(cp_model.CpModel()) == cp_model.MODEL_INVALID:
                raise ValueError(f"CP-SAT refuses the options {self.options}: {solver.solution_info()}")

    def solve(self, model: Model, limits: Limits, oracle: Oracle | None = None) -> Outcome:
        solver, translated = self._configured(limits), _translate(model)
        status = supervise(lambda: solver.solve(translated), limits.stop, solver.stop_search)
        if status not in ENDINGS:
            raise AdapterError(f"CP-SAT refused the model: {solver.solution_info()}")
        response = solver.response_proto
        if status in (cp_model.INFEASIBLE, cp_model.UNKNOWN):  # stopped early, it leaves a bound of 0
            return Outcome(ENDINGS[status], nodes=response.num_branches)
        solutions = [response.solution, *(other.values for other in response.additional_solutions)]
        points = [np.array(list(values), dtype=float) for values in solutions]
        return Outcome(ENDINGS[status], points, response.best_objective_bound, response.num_branches)

    def _configured(self, limits: Limits) -> cp_model.CpSolver:
        solver = cp_model.CpSolver()
        options = (
            DEFAULTS | {"random_seed": limits.seed, "max_time_in_seconds": limits.seconds} | self.options
        )
        for name, value in options.items():
            if not solver.parameters.merge_text_format(f"{name}: {value}"):
                raise ValueError(f"CP-SAT has no parameter {name!r} that takes {value!r}")
        return solver


def _translate(model: Model) -> cp_model.CpModel:
    translated = cp_model.CpModel()
    proto = translated.proto
    for domain in zip(_whole(model.low), _whole(model.high), strict=True):
        proto.variables.add().domain.extend(domain)
    for row in model.rows:
        linear = proto.constraints.add().linear
        linear.vars.extend(row.indices.tolist())
        linear.coeffs.extend(_whole(row.values))
        low = cp_model.INT_MIN if row.low == -math.inf else int(row.low)
        linear.domain.extend((low, cp_model.INT_MAX if row.high == math.inf else int(row.high)))
    costly = np.flatnonzero(model.cost)
    proto.objective.vars.extend(costly.tolist())
    proto.objective.coeffs.extend(_whole(model.cost[costly]))
    if model.start is not None:
        proto.solution_hint.vars.extend(range(len(model.start)))
        proto.solution_hint.values.extend(_whole(model.start))
    return translated


def _whole(values: Vector) -> list[int]:
    return values.astype(np.int64).tolist()
