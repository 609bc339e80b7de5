"""`check_adapter` passes the built-in adapters, and names the promise that a faulty one breaks."""

import contextlib
import math
from dataclasses import replace

import numpy as np
import pyscipopt
import pytest

from lcpa.core.adapter import Ending, Limits, Outcome
from lcpa.engine.mip.registry import resolve
from lcpa.solvers import scip
from lcpa.solvers.highs import HighsAdapter
from lcpa.solvers.scip import ScipAdapter
from lcpa.testing import ConformanceError, check_adapter
from lcpa.testing.conformance import PROMISES, HiddenRows


def test_the_built_in_adapters_conform(backend):
    report = check_adapter(backend, patience=60)
    assert list(report.skipped) == (["lazy rows"] if backend in ("highs", "ortools") else [])
    assert {*report.passed, *report.skipped} == set(PROMISES)


def faulty(base, solve):
    """An adapter whose `solve` is given the honest one as its first argument."""
    return type("Faulty", (base,), {"solve": lambda self, *given: solve(base().solve, *given)})()


def drops_the_last_row(solve, model, *rest):
    return solve(replace(model, rows=model.rows[:-1]), *rest)


def overstates_the_bound(solve, *given):
    outcome = solve(*given)
    return replace(outcome, bound=outcome.bound + 0.01)


def reports_its_point_as_the_bound(solve, model, limits):
    outcome = HighsAdapter(mip_max_nodes=50).solve(model, Limits())  # so that it has a point, however slow
    return replace(outcome, bound=min((model.cost @ x for x in outcome.points), default=-math.inf))


def ignores_the_time_limit(solve, model, limits, *rest):
    return solve(model, replace(limits, seconds=math.inf), *rest)


def ignores_the_stop_flag(solve, model, limits):
    return solve(model, replace(limits, stop=lambda: False))


def swallows_errors(solve, *given):
    with contextlib.suppress(Exception):
        return solve(*given)
    return Outcome(Ending.STOPPED)


def never_says_infeasible(solve, *given):
    outcome = solve(*given)
    return Outcome(Ending.STOPPED) if outcome.status is Ending.INFEASIBLE else outcome


def gives_no_bound(solve, *given):
    return replace(solve(*given), bound=-math.inf)


def ignores_the_oracle(solve, model, limits, oracle):
    return solve(model, limits, HiddenRows())


def rounds_every_bound(solve, model, *rest):
    return solve(replace(model, low=model.low.round(), high=model.high.round()), *rest)


def starts_real_columns_at_zero(solve, model, *rest):
    return solve(replace(model, low=np.where(model.integer, model.low, model.low.clip(0))), *rest)


@pytest.mark.parametrize(
    ("base", "fault", "promise"),
    [
        (HighsAdapter, drops_the_last_row, "rows"),
        (ScipAdapter, drops_the_last_row, "rows"),
        (HighsAdapter, overstates_the_bound, "bound"),
        (HighsAdapter, reports_its_point_as_the_bound, "bound"),
        (HighsAdapter, ignores_the_time_limit, "time limit"),
        (HighsAdapter, ignores_the_stop_flag, "interruption"),
        (ScipAdapter, swallows_errors, "errors"),
        (HighsAdapter, never_says_infeasible, "infeasibility"),
        (HighsAdapter, gives_no_bound, "optimum"),
        (HighsAdapter, rounds_every_bound, "rows"),
        (HighsAdapter, starts_real_columns_at_zero, "bound"),
        (ScipAdapter, ignores_the_oracle, "lazy rows"),
    ],
)
def test_a_faulty_adapter_is_rejected_by_name(base, fault, promise):
    # Those two never end, so any patience runs out. The others must not fail for want of it.
    patience = 0.3 if fault in (ignores_the_time_limit, ignores_the_stop_flag) else 60
    with pytest.raises(ConformanceError, match=f'broken promise "{promise}"') as caught:
        check_adapter(faulty(base, fault), patience)
    assert PROMISES[promise] in str(caught.value)


GAPS = {
    "scip": ("limits/gap", "limits/absgap"),
    "highs": ("mip_rel_gap", "mip_abs_gap"),
    "ortools": ("relative_gap_limit", "absolute_gap_limit"),
    "gurobi": ("MIPGap", "MIPGapAbs"),
    "cplex": ("mip.tolerances.mipgap", "mip.tolerances.absmipgap"),
}


@pytest.mark.parametrize("relative", [True, False])
def test_a_gap_that_is_left_on_is_found(backend, relative):
    """The absolute gap is the cost of one feature, or for integers the least that can matter."""
    gap = 1e-6 if relative else 10 if backend == "ortools" else 0.005
    with pytest.raises(ConformanceError, match='broken promise "optimum"'):
        check_adapter(resolve(backend, {GAPS[backend][not relative]: gap}), patience=60)


@pytest.mark.parametrize("start", ["used", "ignored"])
def test_a_gap_is_found_when_the_adapter_calls_it_closed(start):
    def hides_the_gap(solve, model, limits):
        model = model if start == "used" else replace(model, start=None)
        outcome = HighsAdapter(mip_rel_gap=0.01).solve(model, limits)
        if outcome.status is not Ending.OPTIMAL:
            return outcome
        return replace(outcome, bound=min(model.cost @ x for x in outcome.points))

    with pytest.raises(ConformanceError, match='broken promise "bound".*relative gap'):
        check_adapter(faulty(HighsAdapter, hides_the_gap), patience=60)


@pytest.mark.parametrize("method", [1, 2, 7], ids=["polytopes", "orbital reduction", "all"])
def test_symmetry_reductions_are_found(monkeypatch, method):
    """SCIP makes them only if the handler of the oracle has no constraint, which would stand in their way."""

    class WithoutConstraint(pyscipopt.Model):
        def addPyCons(self, constraint):
            pass

        def includeConshdlr(self, *arguments, **keywords):
            super().includeConshdlr(*arguments, **keywords | {"needscons": False})

    def lock_every_column(handler, constraint, kind, positive, negative):
        solver, locks = handler.search.scip, positive + negative
        for column in handler.search.columns:
            solver.addVarLocksType(solver.getTransformedVar(column), kind, locks, locks)

    monkeypatch.setattr(pyscipopt, "Model", WithoutConstraint)
    monkeypatch.setattr(scip._Handler, "conslock", lock_every_column)
    with pytest.raises(ConformanceError, match="alike columns|only look symmetric"):
        check_adapter(ScipAdapter({"misc/usesymmetry": method}), patience=60)
