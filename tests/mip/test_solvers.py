"""The adapters on their own, and each fact about a solver that they or the core rely on."""

import pickle
import subprocess
import sys
import threading
from dataclasses import replace

import highspy
import numpy as np
import pyscipopt
import pytest
from ortools.sat.python import cp_model

from lcpa.core.adapter import Ending, Limits, Model, Row, supervise
from lcpa.engine.mip import master, rounding
from lcpa.solvers import highs, ortools, scip
from lcpa.solvers.highs import HighsAdapter
from lcpa.solvers.ortools import OrToolsAdapter
from lcpa.solvers.scip import ScipAdapter
from lcpa.testing import mip_cases
from lcpa.testing.conformance import HiddenRows

CASES = {case.name: case for case in mip_cases.solvable(integers_only=False)}
KNAPSACK = CASES["a nearly optimal start"]


def one_column(value, low, high=10.0, integer=True):
    """Minimise x subject to value * x >= low."""
    row = Row(np.array([0]), np.array([value]), low)
    return Model(np.zeros(1), np.array([high]), np.array([integer]), np.ones(1), np.zeros(1, int), [row])


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (ScipAdapter, {"limits/nodes": 1}),
        (ScipAdapter, {"limits/nodes": "1", "lp/presolving": "false"}),
        (HighsAdapter, {"mip_max_nodes": 1, "mip_detect_symmetry": False}),
        (HighsAdapter, {"mip_max_nodes": "1", "mip_detect_symmetry": "false"}),
        (OrToolsAdapter, {"max_number_of_conflicts": 1, "cp_model_presolve": False}),
        (OrToolsAdapter, {"max_number_of_conflicts": "1", "search_branching": "FIXED_SEARCH"}),
    ],
)
def test_options_reach_the_solver_as_values_or_text(make, options):
    assert make(**options).options == make(options).options == options
    adapter = pickle.loads(pickle.dumps(make(options)))
    outcome = adapter.solve(mip_cases.hard().model, Limits(), HiddenRows())  # would not end without them
    assert outcome.status is Ending.STOPPED


@pytest.mark.parametrize(
    ("make", "name", "value"),
    [
        (ScipAdapter, "limits/nodez", 1),
        (ScipAdapter, "limits/nodes", "many"),
        (ScipAdapter, "limits/nodes", -7),
        (ScipAdapter, "limits/nodes", 1.5),
        (HighsAdapter, "presolv", "off"),
        (HighsAdapter, "presolve", "sometimes"),
        (HighsAdapter, "mip_max_nodes", -1),
        (OrToolsAdapter, "workers", 2),
        (OrToolsAdapter, "num_workers", "many"),
        (OrToolsAdapter, "num_workers", -2),
    ],
)
def test_a_bad_option_is_named(make, name, value):
    with pytest.raises(ValueError, match=name):
        make({name: value})


def test_options_must_be_a_mapping():
    with pytest.raises(ValueError, match="options must map"):
        HighsAdapter("presolve=off")


def test_supervise_interrupts_until_the_work_ends_even_if_stop_raises():
    calls, released = [], threading.Event()

    def interrupt():
        calls.append(threading.current_thread())
        if len(calls) == 3:
            released.set()

    with pytest.raises(ZeroDivisionError):
        supervise(released.wait, lambda: 1 / 0, interrupt)
    assert released.is_set()
    assert set(calls) == {threading.current_thread()}


def test_the_three_solvers_share_a_process_in_the_other_order_too():
    imports = "import lcpa.solvers.ortools, lcpa.solvers.scip, lcpa.solvers.highs"
    assert subprocess.run([sys.executable, "-c", imports], check=False).returncode == 0


# SCIP


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, {"conscheck", "consenfolp", "conssepalp"}), ({"lp/solvefreq": -1}, {"conscheck", "consenfops"})],
)
def test_scip_reaches_each_callback(monkeypatch, options, expected):
    reached = set()

    def spy(name, method):
        return lambda *arguments: reached.add(name) or method(*arguments)

    for name in ("conscheck", "consenfolp", "consenfops", "conssepalp", "conslock"):
        monkeypatch.setattr(scip._Handler, name, spy(name, getattr(scip._Handler, name)))
    for case in (KNAPSACK, CASES["random model 1"], CASES["random model 2"]):
        rows = case.model.rows
        outcome = ScipAdapter(options).solve(
            replace(case.model, rows=rows[:-1]), Limits(), HiddenRows(rows[-1:])
        )
        assert outcome.bound == pytest.approx(case.optimum, abs=1e-6)
    assert reached >= expected | {"conslock"}


def test_scip_loses_the_optimum_without_locks(monkeypatch):
    monkeypatch.setattr(scip._Handler, "conslock", lambda *arguments: None)
    case = CASES["every row binds"]
    outcome = ScipAdapter().solve(replace(case.model, rows=[]), Limits(), HiddenRows(case.model.rows))
    assert outcome.bound > case.optimum


def test_scip_leaves_symmetry_and_ctrl_c_alone():
    configured, stock = ScipAdapter()._configured(Limits()), pyscipopt.Model()
    for name in ("misc/usesymmetry", "misc/catchctrlc"):
        assert stock.getParam(name)
        assert not configured.getParam(name)


def test_scip_checks_a_start_and_a_suggestion():
    class Suggesting(HiddenRows):
        def suggest(self):
            return np.ones(5)

    model = replace(KNAPSACK.model, rows=[], start=np.ones(5))
    outcome = ScipAdapter().solve(model, Limits(), Suggesting(KNAPSACK.model.rows))
    assert min(model.cost @ point for point in outcome.points) == KNAPSACK.optimum


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_scip_itself_loses_an_exception_in_a_callback(monkeypatch):
    monkeypatch.setattr(scip._Handler, "conscheck", lambda *arguments: 1 / 0)
    with pytest.raises(Exception, match="SCIP") as caught:
        ScipAdapter().solve(KNAPSACK.model, Limits(), HiddenRows())
    assert not isinstance(caught.value, ZeroDivisionError)


# HiGHS


@pytest.mark.parametrize(("entry", "kept"), [(1e-9, 0), (rounding.TINY, 1)])
def test_highs_drops_only_entries_smaller_than_those_we_keep(entry, kept):
    solver = HighsAdapter()._configured(Limits())
    highs._load(solver, one_column(entry, 0.0))
    assert solver.getNumNz() == kept


def test_highs_runs_after_another_user_chose_other_threads():
    def other_user_then_us():
        other = HighsAdapter(threads=2)._configured(Limits())
        highs._load(other, KNAPSACK.model)
        seen.append(other.run())
        other.setOptionValue("threads", 1)
        other.clearSolver()
        seen.append(other.run())
        seen.append(HighsAdapter().solve(KNAPSACK.model, Limits()).status)

    seen = []
    thread = threading.Thread(target=other_user_then_us)
    thread.start()
    thread.join()
    assert seen == [highspy.HighsStatus.kOk, highspy.HighsStatus.kError, Ending.OPTIMAL]


def test_highs_keeps_the_start_and_the_points_on_the_way():
    outcome = HighsAdapter(presolve="off").solve(KNAPSACK.model, Limits())
    assert {KNAPSACK.model.cost @ point for point in outcome.points} >= {
        KNAPSACK.optimum,
        KNAPSACK.optimum + 3,
    }


# CP-SAT


def test_cp_sat_leaves_a_bound_of_zero_when_stopped_at_once():
    case = mip_cases.hard()
    solver = OrToolsAdapter()._configured(Limits(seconds=0.0))
    assert solver.solve(ortools._translate(case.model)) == cp_model.UNKNOWN
    assert solver.best_objective_bound == 0 > case.optimum
    assert OrToolsAdapter().solve(case.model, Limits(seconds=0.0)).bound == -np.inf


def test_cp_sat_misses_a_stop_that_comes_before_the_solve():
    solver = OrToolsAdapter()._configured(Limits())
    solver.stop_search()
    assert solver.solve(ortools._translate(KNAPSACK.model)) == cp_model.OPTIMAL


def test_cp_sat_is_exact_at_the_largest_numbers_of_a_master():
    top = master.INTEGER_UNIT * master.SPAN
    outcome = OrToolsAdapter().solve(one_column(3.0, 3 * top - 5, high=top), Limits())
    assert outcome.bound == outcome.points[0][0] == top - 1
