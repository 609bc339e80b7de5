"""The parts of the checker that only long checks reach: its processes, its quadratic model and its scan."""

import subprocess
import sys

import examples
import numpy as np
import pytest
from test_false_proofs import space_of
from threadpoolctl import threadpool_info, threadpool_limits

import lcpa
from lcpa.proof import checker, writer
from lcpa.proof.checker.rules.cover import Cover
from lcpa.proof.checker.search import guide, predicting, scanning, workers


def on_smooth_risks(seed, **settings):
    problem = examples.banded(seed, **{"max_size": 5} | settings)
    coef = np.random.default_rng(seed).normal(0, 0.25, 8).repeat(3)
    return problem.with_risks(1 / (1 + np.exp(0.5 - (problem.X - 0.5) @ coef)))


def with_the_second_best(path, problem):
    """Make the proof claim the objective of a slightly worse card, which it does not show."""
    best, *others = lcpa.solve(problem, pool_size=4).pool
    worse = next(card.objective for card in others if card.objective > best.objective + 1e-7)
    writer.save(path, checker.load(path) | {"bound": worse, "model": None})


@pytest.fixture
def started(monkeypatch):
    """Every check is shared at once, a step at a time. This lists the processes."""
    processes, popen = [], subprocess.Popen
    monkeypatch.setattr(workers, "ALONE_SECONDS", 0)
    monkeypatch.setattr(workers, "ROUND_SECONDS", 0)

    def start(*arguments, **options):
        processes.append(popen(*arguments, **options))
        return processes[-1]

    monkeypatch.setattr(subprocess, "Popen", start)
    return processes


@pytest.mark.parametrize(
    ("settings", "way"),
    [
        ({}, "scan"),
        ({"l0_penalty": 1e-3}, "scan"),
        ({"coef_bounds": (0, 5)}, "scan"),
        ({"point_penalty": lambda points: 1e-4 * abs(points)}, "scan"),
        ({"scale": 0.25}, "predict"),
        ({"max_variables": None, "max_size": 4}, "predict"),
    ],
)
def test_a_quadratic_verifies_the_best_card_and_no_other(tmp_path, monkeypatch, settings, way):
    path, problem = tmp_path / "proof", on_smooth_risks(1, **settings)
    module = {"scan": scanning, "predict": predicting}[way]
    calls, action = [], getattr(module, way)
    monkeypatch.setattr(module, way, lambda *given: calls.append(action(*given)))
    result = lcpa.solve(problem, proof=path)
    assert lcpa.check_proof(path, problem, threads=1).lower_bound == pytest.approx(result.objective, abs=1e-8)
    assert calls
    with_the_second_best(path, problem)
    with pytest.raises(lcpa.ProofError, match="claim is false"):
        lcpa.check_proof(path, problem, threads=1)


def test_processes_share_a_check_and_end_with_it(tmp_path, monkeypatch, started):
    path, problem = tmp_path / "proof", on_smooth_risks(2)
    lcpa.solve(problem, proof=path)
    alone = lcpa.check_proof(path, problem, threads=1)
    assert not started

    given, give = [], guide.Guide.give
    monkeypatch.setattr(guide.Guide, "give", lambda own: given.append(give(own)) or given[-1])
    shared = lcpa.check_proof(path, problem, threads=3)
    assert shared.optimal and shared.lower_bound == pytest.approx(alone.lower_bound, abs=1e-8)
    assert len(started) == 2 and any(work.stack for work in given)

    with_the_second_best(path, problem)
    with pytest.raises(lcpa.ProofError, match="claim is false"):
        lcpa.check_proof(path, problem, threads=2)
    assert all(process.poll() is not None for process in started)


def test_work_that_is_lost_on_its_way_is_missed(tmp_path, monkeypatch, started):
    path, problem = tmp_path / "proof", on_smooth_risks(2)
    lcpa.solve(problem, proof=path)
    give = guide.Guide.give

    def lose(own):
        give(own)
        return guide.Work(own.cover.divide([]), [])

    monkeypatch.setattr(guide.Guide, "give", lose)
    with pytest.raises(lcpa.ProofError, match="left some models unbounded"):
        lcpa.check_proof(path, problem, threads=2)


def test_a_check_goes_on_alone_if_no_process_starts(tmp_path, monkeypatch, started):
    path, problem = tmp_path / "proof", on_smooth_risks(2)
    lcpa.solve(problem, proof=path)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "missing"))
    assert lcpa.check_proof(path, problem, threads=2).optimal


def test_each_process_of_a_check_keeps_to_one_core(tmp_path, monkeypatch):
    problem, seen, step = examples.banded(0), set(), guide.Guide.step

    def watched(*arguments):
        seen.update(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
        step(*arguments)

    lcpa.solve(problem, proof=tmp_path / "proof")
    monkeypatch.setattr(guide.Guide, "step", watched)
    with threadpool_limits(2):
        assert lcpa.check_proof(tmp_path / "proof", problem).optimal
    assert seen <= {1}


def test_a_process_that_ends_early_is_an_error(tmp_path, monkeypatch, started):
    path, problem = tmp_path / "proof", on_smooth_risks(2)
    lcpa.solve(problem, proof=path)
    monkeypatch.setattr(workers.Progress, "update", lambda *_: started[0].kill())
    with pytest.raises(lcpa.ProofError, match="processes ended"):
        lcpa.check_proof(path, problem, threads=2)


def test_a_cover_waits_for_the_parts_of_its_parts():
    cover = Cover(space_of(examples.binary(0, 20, 3)))
    part = cover.divide([cover.space.root])
    inner = part.divide([cover.space.root])
    inner.sort(cover.space.root, np.array([-1]))
    cover.join(part)
    cover.join(part)
    assert not cover.open and not cover.is_complete
    cover.join(inner)
    assert cover.is_complete and cover.closed == 0
