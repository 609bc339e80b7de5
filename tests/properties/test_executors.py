"""Spreading the native search over an executor changes nothing but where it runs."""

import itertools
import logging
import multiprocessing
import os
import threading
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor, wait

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
from lcpa.engine.native import tuning, workers
from lcpa.testing import problems


@pytest.fixture(autouse=True)
def short_jobs(monkeypatch):
    """So that a search has many jobs, however quick the kernels become."""
    monkeypatch.setattr(tuning, "SHORTEST_JOB", 2e5)
    monkeypatch.setattr(tuning, "SHORTEST_JOB_PER_ROW", 0)
    monkeypatch.setattr(tuning, "AFTER_OVERRUN", 0)
    monkeypatch.setattr(tuning, "SENDING_WORK", 0)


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


class Watched:
    """Passes everything on to an executor, and calls `before(n)` before the n-th job."""

    def __init__(self, executor, before):
        self.executor, self.before, self.count = executor, before, 0

    def __getattr__(self, name):
        return getattr(self.executor, name)

    def submit(self, *args, **kwargs):
        self.count += 1
        self.before(self.count)
        return self.executor.submit(*args, **kwargs)


def solve_until_submitted(problem, executor, jobs, **settings):
    stop = threading.Event()
    return solve(
        problem, executor=Watched(executor, lambda n: n == jobs and stop.set()), stop=stop, **settings
    )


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
        assert solve_until_submitted(endless(), executor, 12).status == "interrupted"
        assert executor.submit(abs, -1).result() == 1


def test_a_killed_process_loses_nothing(solved):
    problem, expected = solved
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        result = solve(problem, executor=Watched(executor, lambda n: n == 7 and executor.submit(os._exit, 1)))
    assert (result.status, model_of(result.model)) == ("optimal", model_of(expected.model))
    assert any("BrokenProcessPool" in notice for notice in result.notices)


class Unreliable(Executor):
    """Runs each job at once, except the n-th, whose future it hands to `fault`."""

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


def break_at_once(future):
    raise BrokenExecutor


LOSSES = {
    "broken on submitting": break_at_once,
    "broken later": lambda future: future.set_exception(BrokenExecutor()),
    "Ctrl-C in the worker": lambda future: future.set_exception(KeyboardInterrupt()),
    "cancelled": lambda future: future.cancel() and future.set_running_or_notify_cancel(),
}


@pytest.mark.parametrize("n", [1, 2, 6])
@pytest.mark.parametrize("loss", LOSSES)
def test_the_search_goes_on_here_when_the_executor_is_lost(solved, loss, n):
    problem, expected = solved
    result = solve(problem, executor=Unreliable(n, LOSSES[loss]), heuristics=False)
    assert (result.status, model_of(result.model)) == ("optimal", model_of(expected.model))
    assert any("went on in this process" in notice for notice in result.notices)


def test_an_error_in_a_job_reaches_the_caller(solved):
    with pytest.raises(OSError, match="disk on fire"):
        solve(solved[0], executor=Unreliable(2, lambda future: future.set_exception(OSError("disk on fire"))))


def test_a_job_that_never_returns_keeps_the_gap_open(solved, monkeypatch):
    problem, expected = solved
    stop, lost = threading.Event(), []

    def stop_when_nothing_else_is_left(futures, *args):
        if list(futures) == lost:
            stop.set()
        return wait(futures, *args)

    monkeypatch.setattr(workers, "wait", stop_when_nothing_else_is_left)
    result = solve(problem, executor=Unreliable(1, lost.append), stop=stop, **UNAIDED)
    assert result.status == "interrupted" and result.gap > 0
    assert_valid(problem, result, expected.objective)


def test_a_large_executor_is_kept_full(monkeypatch):
    """The executor is simulated: each of 16 threads in turn ends the oldest job."""
    stop, queue, threads, most = threading.Event(), [], itertools.cycle(range(16)), 0

    class Queue:
        def submit(self, function, request):
            queue.append((Future(), function, request))
            return queue[-1][0]

    def end_the_oldest(futures, *args):
        nonlocal most
        if (most := max(most, len(queue))) >= 32:
            stop.set()
        future, function, request = queue.pop(0)
        future.set_result(function(request)._replace(thread=next(threads)))
        return wait(futures, *args)

    monkeypatch.setattr(workers, "wait", end_the_oldest)
    monkeypatch.setattr(tuning, "LONGEST_JOB", 0)
    result = solve(endless(), executor=Queue(), stop=stop, heuristics=False)
    assert most == 32 and len(result.stats.task_seconds) < 200


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        distributed.LocalCluster(local_directory=str(tmp_path_factory.mktemp("dask")), **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def test_a_dask_worker_that_joins_late_gets_work(client):
    stop, first = threading.Event(), set(client.nthreads())

    def add_a_worker_and_watch_it(n):
        if n == 8:
            client.cluster.scale(2)
            client.wait_for_workers(2)
        if n > 8:
            late = list(set(client.nthreads()) - first)
            (jobs,) = client.run(lambda dask_worker: dask_worker.state.executed_count, workers=late).values()
            if jobs >= 4:
                stop.set()
        assert n < 200

    result = solve(endless(), executor=Watched(client, add_a_worker_and_watch_it), stop=stop)
    assert result.status == "interrupted" and not result.notices


def test_stopping_on_dask_logs_nothing_and_leaves_the_client_usable(client, caplog):
    with caplog.at_level(logging.WARNING):
        for jobs in (1, 5, 9, 14):
            assert solve_until_submitted(endless(), client, jobs).status == "interrupted"
            assert client.submit(abs, -jobs).result() == jobs
    assert [record.getMessage() for record in caplog.records if record.exc_info] == []


def test_dask_with_a_worker_killed_mid_run(solved, client, tmp_path):
    from distributed import WorkerPlugin

    marker = tmp_path / "killed"

    class DieOnce(WorkerPlugin):
        """Ends the first worker that begins a second task, as a crash would."""

        started = 0

        def transition(self, key, start, finish, **details):
            self.started += finish == "executing"
            if self.started == 2 and not marker.exists():
                marker.touch()
                os._exit(1)

    client.register_plugin(DieOnce())
    assert_same_answer(solved, client)
    assert marker.exists()
