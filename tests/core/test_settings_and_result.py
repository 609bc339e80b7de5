import json
import math
import subprocess
import sys

import numpy as np
import pytest

import lcpa
from lcpa import Result, Scorecard, Status
from lcpa.constraints import AtMost
from lcpa.core.result import Stats, TraceEntry
from lcpa.core.settings import Settings

CARD = Scorecard([2, 0], -1, feature_names=["a", "b"], label_name="ill", event=["yes"], objective=0.5)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("cuts", "deep"),
        ("heuristics", "no"),
        ("certify", None),
        ("initial", [1, 0]),
        ("time_limit", -1),
        ("time_limit", math.nan),
        ("gap", 5),
        ("pool_size", 0),
        ("pool_size", 10**9),
        ("threads", 0),
        ("threads", 1.5),
        ("executor", "tcp://scheduler"),
        ("seed", -1),
        ("callback", 3),
        ("proof", 3),
        ("checkpoint", ""),
        ("stop", True),
    ],
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        Settings(**{name: value})


def test_settings_become_plain_values():
    settings = Settings(time_limit=math.inf, threads=np.int64(3), certify=np.False_, backend=object())
    saved = json.loads(json.dumps(settings.to_dict()))
    assert (saved["time_limit"], saved["threads"], saved["certify"]) == (None, 3, False)
    assert settings.thread_count == 3


@pytest.mark.parametrize(
    ("objective", "bound", "gap"),
    [
        (0.5, 0.4, 0.2),
        (0.5, 0.5 - 9e-9, 0),
        (0, 0, 0),
        (math.inf, 0.1, math.inf),
        (math.inf, math.inf, math.inf),
    ],
)
def test_gap(objective, bound, gap):
    assert Result(Status.TIME_LIMIT, objective, bound, None, [], [], Stats()).gap == pytest.approx(gap)


def test_a_result_is_ready_for_json_and_for_reading():
    trace = [TraceEntry(0.0, math.inf, 0.0), TraceEntry(0.1, 0.5, 0.4)]
    result = Result(Status.TIME_LIMIT, 0.5, 0.4, CARD, [CARD], trace, Stats(), notices=("Take care.",))
    saved = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert (saved["status"], saved["points"], saved["intercept"]) == ("time_limit", {"a": 2}, -1)
    assert (saved["label"], saved["event"], saved["trace"][0]["objective"]) == ("ill", ["yes"], None)
    assert "gap 20.00%" in str(result) and "Take care." in str(result)


def test_an_infeasible_result_has_nulls_and_names_its_conflict():
    conflict = (AtMost(["a"], 0), "min_size")
    result = Result(Status.INFEASIBLE, math.inf, math.inf, None, [], [], Stats(), conflict=conflict)
    saved = result.to_dict()
    assert [saved[key] for key in ("objective", "lower_bound", "gap", "points")] == [None] * 4
    assert "AtMost(features=('a',), n=0)" in str(result)


def test_importing_the_package_loads_neither_numpy_nor_a_solver():
    code = "import sys, lcpa; assert not {'numpy', 'pyscipopt', 'highspy', 'ortools'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("package", [lcpa, lcpa.testing])
def test_every_public_name_loads(package):
    assert all(getattr(package, name) is not None for name in dir(package))
    assert not hasattr(package, "absent")
