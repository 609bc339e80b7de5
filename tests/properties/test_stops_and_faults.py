"""However a solve ends, its bound is valid, nothing is lost and the process is left as it was."""

import itertools
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from promises import (
    BACKENDS,
    DRIVERS,
    UNAIDED,
    StopAfter,
    assert_valid,
    endless,
    model_of,
    planted,
    same,
    solve,
)

from lcpa import Problem
from lcpa.testing import brute_force, problems


class Injected(Exception):
    pass


def at_step(n, action):
    """A callback that calls `action` at the n-th trace entry, and the list of the entries it saw."""
    seen = []

    def callback(entry):
        seen.append(entry)
        return action() if len(seen) == n else False

    return callback, seen


def stop():
    return True


def fail():
    raise Injected


@pytest.fixture(scope="module")
def small():
    problem = Problem(*planted(150, 5), max_size=3, coef_bounds=(-2, 2))
    return problem, brute_force(problem).objective


@pytest.mark.parametrize("aids", [{}, UNAIDED], ids=["aided", "unaided"])
@pytest.mark.parametrize(("backend", "cuts"), DRIVERS)
def test_a_stop_or_an_error_at_every_step(backend, cuts, aids, small):
    problem, optimum = small
    handler = signal.getsignal(signal.SIGINT)
    for n in itertools.count(1):
        callback, seen = at_step(n, stop)
        result = solve(problem, backend=backend, cuts=cuts, callback=callback, **aids)
        assert_valid(problem, result, optimum)
        assert result.objective <= seen[-1].objective + 1e-12
        assert result.status in ("interrupted", "optimal")
        if len(seen) < n:
            break
        with pytest.raises(Injected):
            solve(problem, backend=backend, cuts=cuts, callback=at_step(n, fail)[0], **aids)
        assert signal.getsignal(signal.SIGINT) is handler
    assert n > 1 and result.status == "optimal"


@given(
    problems(scale="any"), st.integers(1, 6), st.booleans(), st.sampled_from([1, 3]), st.sampled_from([1, 2])
)
def test_a_stop_on_any_problem_brackets_the_optimum(problem, n, heuristics, pool_size, threads):
    optimum = brute_force(problem).objective
    callback = at_step(n, stop)[0]
    result = solve(problem, callback=callback, heuristics=heuristics, pool_size=pool_size, threads=threads)
    assert_valid(problem, result, optimum)
    assert result.objective >= optimum - 1e-9


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("scale", [1.0, "free"])
def test_a_long_search_cut_short_keeps_a_valid_bound(scale, threads):
    problem = Problem(*planted(500, 24), max_size=5, scale=scale)
    full = solve(problem)
    for questions in (2, 4, 6, 9, 14, 25):
        result = solve(problem, stop=StopAfter(questions), threads=threads, **UNAIDED)
        assert result.status in ("interrupted", "optimal")
        assert_valid(problem, result, full.objective)


@pytest.mark.parametrize("backend", BACKENDS)
@given(problem=problems(max_features=4, max_models=300), gap=st.sampled_from([0.3, 0.02]))
def test_a_gap_limit_is_met(backend, problem, gap):
    result = solve(problem, backend=backend, gap=gap, **UNAIDED)
    assert_valid(problem, result, brute_force(problem).objective)
    assert result.status == "infeasible" or result.gap <= gap + 1e-12
    assert result.status in ("gap_limit", "optimal", "infeasible")


@pytest.mark.parametrize("settings", [{"scale": "free"}, {"l0_penalty": 0}], ids=str)
@pytest.mark.parametrize("gap", [1e-7, 1e-3, 0.05])
def test_reaching_the_gap_is_a_gap_limit_where_no_ties_are_kept(settings, gap):
    result = solve(Problem(*planted(300, 12), max_size=3, **settings), gap=gap)
    assert result.status in ("gap_limit", "optimal") and result.gap <= gap


@pytest.mark.parametrize("seconds", [0, 0.3])
@pytest.mark.parametrize("backend", BACKENDS)
def test_a_time_limit_ends_an_endless_search(backend, seconds):
    problem = endless()
    result = solve(problem, backend=backend, time_limit=seconds)
    assert result.status == "time_limit"
    assert_valid(problem, result, result.objective)


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_callback_sees_the_whole_trace(backend, small):
    seen = []
    result = solve(small[0], backend=backend, callback=seen.append, **UNAIDED)
    assert seen == list(result.trace)
    assert (seen[-1].objective, seen[-1].lower_bound) == (same(result.objective), same(result.lower_bound))


CTRL_C = """
import signal, sys
from promises import assert_valid, endless, solve

class Press:
    '''As `stop` it is never set, but presses Ctrl-C when asked for the 20th time after the first model.'''

    left = float("inf")

    def arm(self, entry):
        if entry.objective < float("inf"):
            self.left = min(self.left, 20)

    def is_set(self):
        self.left -= 1
        if self.left == 0:
            signal.raise_signal(signal.SIGINT)
        return False

press = Press()
signal.signal(signal.SIGINT, signal.default_int_handler)
problem = endless()
result = solve(problem, backend=sys.argv[1], threads=2, callback=press.arm, stop=press)
assert_valid(problem, result, result.objective)
print(result.status, result.model is not None)
try:
    signal.raise_signal(signal.SIGINT)
except KeyboardInterrupt:
    print("restored")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("backend", BACKENDS)
def test_ctrl_c_returns_the_best_model_and_restores_the_handler(backend):
    command = [sys.executable, "-c", CTRL_C, backend]
    output = subprocess.check_output(command, cwd=Path(__file__).parent, text=True, timeout=120)
    assert output.split() == ["interrupted", "True", "restored"]


def test_solves_run_side_by_side_off_the_main_thread():
    jobs = [
        (Problem(*planted(200, 8, seed=seed), max_size=3), name) for seed in range(3) for name in BACKENDS
    ]
    alone = [solve(problem) for problem, _ in jobs]
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(lambda job: solve(job[0], backend=job[1], **UNAIDED), jobs))
    assert [(r.status, r.objective) for r in together] == [("optimal", same(r.objective)) for r in alone]


def test_stopping_one_solve_leaves_another_on_the_same_problem_running():
    problem = Problem(*planted(400, 20), max_size=4)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda callback: solve(problem, callback=callback), [None, bool, None, bool]))
    assert [result.status for result in results] == ["optimal", "interrupted"] * 2
    assert model_of(results[0].model) == model_of(results[2].model)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_solve_is_silent_and_leaves_the_input_alone(backend, capfd):
    X, y = planted(100, 5, "real")
    weights = np.linspace(1, 2, 100)
    before = X.copy(), y.copy(), weights.copy()
    solve(Problem(X, y, sample_weight=weights, max_size=2), backend=backend, **UNAIDED)
    assert all(map(np.array_equal, before, (X, y, weights)))
    assert tuple(capfd.readouterr()) == ("", "")


def test_an_unknown_backend_or_setting_is_an_error(small):
    with pytest.raises(ValueError, match="abacus"):
        solve(small[0], backend="abacus")
    with pytest.raises((TypeError, ValueError), match="timelimit"):
        solve(small[0], timelimit=1)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("size", "scale"), [(1e12, 1.0), (1e12, 1e6), (1e-200, 1.0), (1e9, 1e-9), (1.0, 1e-12)]
)
@pytest.mark.parametrize("min_size", [0, 2])
def test_extreme_magnitudes_get_no_false_certificate(backend, size, scale, min_size):
    X, y = planted(30, 3, "binary")
    problem = Problem(X * [size, size / 3, 1], y, scale=scale, min_size=min_size, coef_bounds=(-2, 2))
    optimum = brute_force(problem).objective
    result = solve(problem, backend=backend)
    assert result.status in ("optimal", "numerical_limit")
    assert_valid(problem, result, optimum)


def test_the_widest_coefficient_range_is_searched_not_enumerated():
    X, y = planted(200, 3)
    bounds = {"coef_bounds": (-10_000, 10_000), "intercept_bounds": (-(10**6), 10**6)}
    fine, coarse = solve(Problem(X, y, scale=1 / 256, **bounds)), solve(Problem(X, y))
    assert fine.status == "optimal" and fine.objective <= coarse.objective


PEAK_MEMORY = """
import re, numpy as np, lcpa
from pathlib import Path
from scipy import sparse

def peak():
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])

rng = np.random.default_rng(0)
places = rng.integers(0, 40_000, 40_000), rng.integers(0, 500, 40_000)
X = sparse.csr_array((rng.random(40_000), places), (40_000, 500))
y = X[:, :3].sum(axis=1) * 5 + rng.logistic(size=X.shape[0]) > 1
solve, before = lcpa.solve, peak()
result = solve(lcpa.Problem(X, y, max_size=1), threads=1, time_limit=None)
print(result.status, peak() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the process's peak memory from /proc")
def test_sparse_input_is_never_made_dense():
    """The process's own peak counts the kernels' allocations too. Dense doubles would take 160 MB."""
    status, growth = subprocess.check_output([sys.executable, "-c", PEAK_MEMORY], text=True).split()
    assert status == "optimal" and int(growth) < 40e6
