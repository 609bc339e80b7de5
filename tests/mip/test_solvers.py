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

import lcpa
from lcpa.core.adapter import Ending, Limits, Model, Outcome, Row, supervise
from lcpa.engine.mip import audit, master, rounding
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


@pytest.mark.parametrize("make", [ScipAdapter, OrToolsAdapter])
def test_a_stop_is_heard_while_a_model_is_loaded_row_by_row(make):
    def rows():
        yield from KNAPSACK.model.rows
        raise AssertionError("every row was read")

    outcome = make().solve(replace(KNAPSACK.model, rows=rows()), Limits(stop=lambda: True), HiddenRows())
    assert outcome == Outcome(Ending.STOPPED)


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


def test_scip_needs_a_constraint_for_its_handler(monkeypatch):
    class Forgetful(pyscipopt.Model):
        def addPyCons(self, constraint):
            pass

    monkeypatch.setattr(pyscipopt, "Model", Forgetful)
    case = CASES["every row binds"]
    outcome = ScipAdapter().solve(replace(case.model, rows=[]), Limits(), HiddenRows(case.model.rows))
    assert outcome.bound != pytest.approx(case.optimum)


def test_scip_gets_global_cuts_though_its_rows_are_local_by_default(monkeypatch):
    class Watching(pyscipopt.Model):
        def addCut(self, cut, **keywords):
            default = self.createEmptyRowUnspec()
            local.append((default.isLocal(), cut.isLocal()))
            self.releaseRow(default)
            return super().addCut(cut, **keywords)

    local, case = [], CASES["a continuous column"]
    monkeypatch.setattr(pyscipopt, "Model", Watching)
    ScipAdapter().solve(replace(case.model, rows=[]), Limits(), HiddenRows(case.model.rows))
    assert set(local) == {(True, False)}


def test_scip_leaves_symmetry_and_ctrl_c_alone():
    with ScipAdapter()._configured(Limits()) as configured:
        for name in ("misc/usesymmetry", "misc/catchctrlc"):
            assert pyscipopt.Model().getParam(name) and not configured.getParam(name)


def test_scip_checks_a_start_and_a_suggestion():
    class Suggesting(HiddenRows):
        def suggest(self):
            return np.ones(5)

    model = replace(KNAPSACK.model, rows=[], start=np.ones(5))
    outcome = ScipAdapter().solve(model, Limits(), Suggesting(KNAPSACK.model.rows))
    assert min(model.cost @ point for point in outcome.points) == KNAPSACK.optimum


UNGUARDED = """
import pyscipopt

class Failing(pyscipopt.Conshdlr):
    conscheck = lambda *arguments: 1 / 0
    conslock = lambda *arguments: None

solver = pyscipopt.Model()
solver.hideOutput()
solver.addVar(vtype="B")
solver.includeConshdlr(Failing(), "failing", "", needscons=False)
try:
    solver.optimize()
except Exception as error:
    print(repr(error), flush=True)
"""


def test_scip_itself_loses_an_exception_in_a_callback():
    """In a process of its own, since SCIP cannot even be freed afterwards."""
    done = subprocess.run([sys.executable, "-c", UNGUARDED], capture_output=True, text=True, check=False)
    assert done.stdout.startswith("Exception('SCIP")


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


def test_highs_gives_no_bound_when_stopped_at_once():
    outcome = HighsAdapter().solve(mip_cases.hard().model, Limits(seconds=0.0))
    assert (outcome.status, outcome.bound) == (Ending.STOPPED, -np.inf)


def test_highs_keeps_the_start_and_the_points_on_the_way():
    outcome = HighsAdapter(presolve="off").solve(KNAPSACK.model, Limits())
    assert {KNAPSACK.model.cost @ point for point in outcome.points} >= {
        KNAPSACK.optimum,
        KNAPSACK.optimum + 3,
    }


# CP-SAT


def test_cp_sat_leaves_a_bound_of_zero_when_stopped_at_once():
    case = mip_cases.hard()
    response = OrToolsAdapter()._configured(Limits(seconds=0.0)).solve(ortools._translate(case.model, bool))
    assert response.status == ortools.Status.UNKNOWN
    assert response.best_objective_bound == 0 > case.optimum
    assert OrToolsAdapter().solve(case.model, Limits(seconds=0.0)).bound == -np.inf


def test_cp_sat_loads_without_pandas():
    code = "import sys, lcpa.solvers.ortools; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_cp_sat_is_exact_at_the_largest_numbers_of_a_master():
    top = master.INTEGER_UNIT * master.SPAN
    outcome = OrToolsAdapter().solve(one_column(3.0, 3 * top - 5, high=top), Limits())
    assert outcome.bound == outcome.points[0][0] == top - 1


def test_cp_sat_solves_a_master_that_its_presolve_calls_infeasible():
    """Cut down from a real one. With its default presolve and probing, OR-Tools 9.15 finds no point."""
    planes = [
        (743100179864, -42428192550, -1852944559611, 1124173951),
        (760584487092, -58362247448, -1894718352031, 79639837478),
        (180983862420, 3746427140, -549891635795, 35791418979),
        (678068121666, 6431078807, -1319009302212, 142265747417),
        (10074201395, 624844577, -40912448823, 418541684),
        (-7360586907, -2748114574, 32296335094, 5257412300),
        (-16982862659, 6874161178, 67310974693, 4497973263),
        (18084732119, 1819630184, -40849277520, 3861244032),
        (2008244470, 2032689969, -8597794378, 404778286),
        (-11050365791, 624844577, 43269572096, 4142415354),
        (-13749117751, 1819630184, 54544061471, 3543496410),
        (-13855128621, 3746427140, 54806190299, 5117823737),
    ]
    cost, row = [0] * 6 + [274877] * 4 + [1], mip_cases._row
    rows = [row([0, 1, 0, 0, 0, 0, 0, -1], high=0), row(cost, high=5732423676)]
    rows += [row([a, b, -a, c, -a, -a, 0, 0, 0, 0, 1], low) for a, b, c, low in planes]
    rows += [row([0] * 6 + [1] * 4, 1), *(row([0] * 6 + [*(1 - 2 * one)], 0) for one in np.eye(4))]
    model = mip_cases._model([-1] * 5 + [-100] + [0] * 5, [1, 1, 1, 2, 2, 100, 1, 1, 1, 1, 2**48], cost, rows)
    outcome = OrToolsAdapter().solve(model, Limits())
    assert outcome.status is Ending.OPTIMAL
    assert audit.flaw(model, outcome.points[0], tolerance=0.0) is None


def test_cp_sat_does_not_creep_down_a_wide_intercept():
    X, y = np.array([[0], [0], [0], [1e4], [1e4], [2e4]]), [0, 0, 1, 0, 1, 1]
    problem = lcpa.Problem(X, y, max_size=1, min_size=1, coef_bounds=(0, 4))
    result = lcpa.solve(problem, backend="ortools", cuts="loss", tightening=False, heuristics=False)
    assert result.objective == pytest.approx(lcpa.solve(problem).objective)
    assert result.stats.nodes < 20_000
