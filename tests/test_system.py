"""What differs between operating systems. The checks for Windows and the wheels run this file too."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest

import lcpa
from lcpa.core.settings import Settings
from lcpa.engine.native import tuning

NAMES = ["âge", "年齢", "возраст"]


def problem(columns, rows=400, **settings):
    rng = np.random.default_rng(0)
    X = rng.random((rows, columns)) < 0.4
    return lcpa.Problem(X, X @ rng.normal(size=columns) + rng.logistic(size=rows) > 0, **settings)


@pytest.fixture(scope="module")
def card():
    return lcpa.solve(problem(3, min_size=3, feature_names=NAMES)).model


@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_stops_a_search_and_saves_it(threads, tmp_path):
    def press(entry):
        if entry.lower_bound > 0 and not pressing.ident:
            pressing.start()

    pressing, path = (
        threading.Thread(target=signal.raise_signal, args=[signal.SIGINT]),
        tmp_path / "поиск.ckpt",
    )
    endless = problem(150, max_size=12)
    result = lcpa.solve(endless, threads=threads, time_limit=None, callback=press, checkpoint=path)
    assert result.status == "interrupted" and result.stats.ctrl_c
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert lcpa.solve(endless, time_limit=0, checkpoint=path).lower_bound >= result.lower_bound > 0
    assert list(tmp_path.iterdir()) == [path]


def test_the_deepest_search_fits_the_stack_of_a_small_thread(monkeypatch):
    """Windows gives a thread 1 or 2 MB, and a search with no size limit goes as deep as it has features."""
    results, deep = [], problem(400, 30, min_size=398, max_size=None, coef_bounds=(0, 1))
    monkeypatch.setattr(tuning, "SHORTEST_JOB", np.inf)
    before = threading.stack_size(1 << 20)
    try:
        thread = threading.Thread(
            target=lambda: results.append(
                lcpa.solve(deep, threads=1, heuristics=False, callback=lambda e: e.objective < np.inf)
            )
        )
        thread.start()
        thread.join()
    finally:
        threading.stack_size(before)
    assert results[0].model.size >= 398 and results[0].stats.nodes >= 300


def test_spawned_processes_give_the_same_card(monkeypatch):
    monkeypatch.setattr(tuning, "SHORTEST_JOB", 1e5)
    monkeypatch.setattr(tuning, "SENDING_WORK", 0)
    wide = problem(30, max_size=5)
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        result = lcpa.solve(wide, executor=executor, time_limit=None)
    assert len(result.stats.task_seconds) > 1 and not result.notices
    assert result.model.points == lcpa.solve(wide, time_limit=None).model.points


def test_the_default_threads_are_among_the_cores():
    assert 1 <= Settings().thread_count <= os.cpu_count()


def test_saving_over_a_file_that_is_open_leaves_one_whole_file(card, tmp_path):
    """Windows refuses to replace it."""
    path = tmp_path / "card.json"
    path.write_text("old")
    with path.open():
        try:
            card.save(path)
        except OSError as error:
            assert os.name == "nt" and error.filename == str(path) and path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]
    card.save(path)
    assert lcpa.Scorecard.load(path).points == card.points and b"\r" not in path.read_bytes()


def test_saving_to_the_null_device(card, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    card.save(os.devnull)
    assert list(tmp_path.iterdir()) == []


def test_a_redirected_export_keeps_every_name_under_a_narrow_locale(card, tmp_path):
    card.save(tmp_path / "card.json")
    narrow = os.environ | {
        "LC_ALL": "C",
        "PYTHONUTF8": "0",
        "PYTHONCOERCECLOCALE": "0",
    }
    command = [sys.executable, "-m", "lcpa", "show", tmp_path / "card.json", "--format", "sql"]
    text = subprocess.run(command, env=narrow, capture_output=True, check=True).stdout.decode("utf-8")
    assert all(name in text for name in NAMES)
