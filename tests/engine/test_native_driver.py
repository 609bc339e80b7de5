"""The native driver, with jobs so short that small problems go through every kind of them."""

import math
import threading
from collections import Counter

import numpy as np
import pytest
from medium import SEEDS, oracle_for, problem_for, start_run

import lcpa
from lcpa.core.settings import Settings
from lcpa.engine.certified.jobs import JobKind, JobRunner
from lcpa.engine.native import tuning, workers

HURRIED = {
    "SHORTEST_JOB": 1e4,
    "SHORTEST_JOB_PER_ROW": 0,
    "AFTER_OVERRUN": 0,
    "LONE_JOB": 0,
    "CAPPED_AFTER": -1e5,
    "PROJECT_AFTER": 0,
    "HOPELESS_SEARCH": 0,
    "LONG_SEARCH": 0,
    "BEAM_WAIT": 1,
    "RELAXATIONS_BY_VALUES": 10,
}


@pytest.mark.parametrize(("aids", "threads"), [(True, 1), (False, 1), (True, 3)])
def test_short_jobs_of_every_kind_lose_nothing(aids, threads, monkeypatch):
    for name, value in HURRIED.items():
        monkeypatch.setattr(tuning, name, value)
    ran, split, perform = Counter(), Counter(), JobRunner.perform

    def counted(runner, job):
        done = perform(runner, job)
        ran[job.kind] += done.work > 0
        split[job.kind] += len(done.open_tasks) > len(job.tasks)
        return done

    monkeypatch.setattr(JobRunner, "perform", counted)
    for seed in sorted({*SEEDS, *range(12)}):
        problem, oracle = problem_for(seed), oracle_for(seed)
        result = lcpa.solve(
            problem, pool_size=3, heuristics=aids, tightening=aids, threads=threads, time_limit=None
        )
        assert result.status == ("optimal" if oracle else "infeasible"), seed
        expected = [card.objective for card in oracle[:3]]
        assert [card.objective for card in result.pool] == pytest.approx(expected, abs=1e-8), seed
        assert all(entry.lower_bound <= min(expected, default=math.inf) + 1e-12 for entry in result.trace), (
            seed
        )
    assert set(+split) == {JobKind.SUPPORTS, JobKind.VALUES, JobKind.CAPPED}
    assert bool(ran[JobKind.BEAM]) == aids


def test_a_very_tall_table_gets_fewer_threads_only_by_default(monkeypatch):
    monkeypatch.setattr(Settings, "thread_count", 64)
    counts = [workers.thread_count(Settings(), rows) for rows in (100_000, 3_000_000, 24_000_000, 10**8)]
    assert counts == [64, 4, 1, 1]
    assert workers.thread_count(Settings(threads=8), 24_000_000) == 8


@pytest.mark.parametrize("seed", range(8))
def test_dependent_columns_and_separable_rows_leave_a_bound_under_a_free_scale(seed):
    rng = np.random.default_rng(seed)
    kinds = (rng.random((30, 60)) < 0.5)[rng.geometric(0.3, 1000) % 30]
    X = np.hstack([kinds, rng.random((1000, 4)) < 0.75])
    problem = lcpa.Problem(X, X[:, :3] @ [1, -1, 1] + rng.logistic(size=1000) > 0, scale="free", max_size=2)
    optimum = lcpa.solve(problem, threads=1).objective
    assert optimum / 2 < start_run(problem).relax(())[0] < optimum


@pytest.mark.parametrize("resumed", [False, True])
def test_every_thread_splits_by_the_price_of_a_place_at_the_root(resumed, monkeypatch, tmp_path):
    for name in ("SHORTEST_JOB", "SHORTEST_JOB_PER_ROW", "AFTER_OVERRUN", "LONE_JOB"):
        monkeypatch.setattr(tuning, name, HURRIED[name])
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (200, 50))
    problem = lcpa.Problem(X, X[:, :25].sum(axis=1) > X[:, 25:].sum(axis=1), max_size=4)
    tightness, stop, perform = [], threading.Event(), JobRunner.perform

    def recorded(runner, job):
        done = perform(runner, job)
        if job.kind == JobKind.SUPPORTS:
            tightness.append(done.place_price[0])
        if len(tightness) > 3:
            stop.set()
        return done

    monkeypatch.setattr(JobRunner, "perform", recorded)
    settings = {"heuristics": False, "tightening": False, "checkpoint": tmp_path / "run.lcpa"}
    if resumed:
        first = lcpa.solve(problem, threads=1, stop=stop, **settings)
        assert first.status != "optimal"
    before = len(tightness)
    assert lcpa.solve(problem, threads=3, **settings).status == "optimal"
    assert len(tightness) > before + 3
    assert tightness == pytest.approx([tightness[0]] * len(tightness), rel=0.02)
