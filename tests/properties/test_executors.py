"""Spreading the native search over an executor changes nothing but where it runs."""

import multiprocessing
import os
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from promises import (
    UNAIDED,
    assert_matches_enumeration,
    assert_valid,
    endless,
    model_of,
    planted,
    same,
    solve,
)

from lcpa import Problem
from lcpa.constraints import AtLeast, AtMost
from lcpa.testing import problems


@pytest.fixture(scope="module")
def solved():
    """A problem long enough to be split into tasks, and its result on one thread."""
    problem = Problem(*planted(600, 40), max_size=6, constraints=[AtMost([0, 1, 2], 1), AtLeast([3, 4], 1)])
    return problem, solve(problem)


def assert_same_answer(solved, executor):
    problem, expected = solved
    result = solve(problem, executor=executor, threads=None)
    assert_valid(problem, result, expected.objective)
    assert (result.status, result.objective) == ("optimal", same(expected.objective))
    assert model_of(result.model) == model_of(expected.model)
    assert len(result.stats.task_seconds) > 1


@given(problems(scale="any"), st.sampled_from([1, 3]))
def test_small_problems_on_a_thread_pool(problem, pool_size):
    with ThreadPoolExecutor(2) as executor:
        assert_matches_enumeration(problem, pool_size, executor=executor, **UNAIDED)


def test_a_thread_pool(solved):
    with ThreadPoolExecutor(3) as executor:
        assert_same_answer(solved, executor)


def test_a_process_pool_is_left_usable(solved):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as executor:
        assert_same_answer(solved, executor)
        stopped = solve(endless(), executor=executor, time_limit=0.5)
        assert stopped.status == "time_limit" and stopped.gap > 0
        assert executor.submit(abs, -1).result(timeout=120) == 1


class Unreliable(Executor):
    """Runs each task at once, except the n-th, whose future it hands to `fault`."""

    def __init__(self, n, fault):
        self.remaining, self.fault = n, fault

    def submit(self, function, /, *args, **kwargs):
        future = Future()
        self.remaining -= 1
        if self.remaining == 0:
            self.fault(future)
        else:
            future.set_result(function(*args, **kwargs))
        return future


def test_an_error_in_a_task_reaches_the_caller(solved):
    with pytest.raises(OSError, match="disk on fire"):
        solve(solved[0], executor=Unreliable(2, lambda future: future.set_exception(OSError("disk on fire"))))


def test_a_task_that_never_returns_keeps_the_gap_open(solved):
    problem, expected = solved
    executor = Unreliable(1, lambda future: None)
    result = solve(problem, executor=executor, time_limit=1 + 2 * expected.stats.seconds, **UNAIDED)
    assert result.status == "time_limit"
    assert_valid(problem, result, expected.objective)


def test_dask_with_a_worker_killed_mid_run(solved, tmp_path):
    distributed = pytest.importorskip("distributed")
    marker = tmp_path / "killed"

    class DieOnce(distributed.WorkerPlugin):
        """Ends the first worker that begins a second task, as a crash would."""

        started = 0

        def transition(self, key, start, finish, **details):
            self.started += finish == "executing"
            if self.started == 2 and not marker.exists():
                marker.touch()
                os._exit(1)

    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        distributed.LocalCluster(local_directory=str(tmp_path), **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        client.register_plugin(DieOnce())
        assert_same_answer(solved, client)
    assert marker.exists()
