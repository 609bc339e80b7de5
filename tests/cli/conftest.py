"""A small raw table, and the command line run in this process."""

import json
import shlex
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from lcpa.front.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def patients(tmp_path, monkeypatch):
    """The frame saved as raw.csv in the working folder, whose clean.csv has only numbers."""
    monkeypatch.chdir(tmp_path)
    rng, n = np.random.default_rng(0), 400
    frame = pd.DataFrame(
        {
            "id": [f"{k:04}" for k in range(n)],
            "age": rng.integers(20, 90, n),
            "chol": np.where(rng.random(n) < 0.1, np.nan, rng.normal(220, 40, n).round()),
            "pain": rng.choice(["none", "dull", "sharp"], n),
            "smoker": rng.choice(["yes", "no"], n),
        }
    )
    clean = pd.DataFrame(
        {"old": frame.age >= 60, "sharp": frame.pain == "sharp", "smoker": frame.smoker == "yes"}
    )
    died = clean @ np.array([2.0, 2.0, 1.0]) + rng.logistic(size=n) > 2.5
    frame["died"] = np.where(died, "yes", "no")
    frame.to_csv("raw.csv", index=False)
    clean.assign(count=rng.integers(1, 4, n), died=died).astype(int).to_csv("clean.csv", index=False)
    return frame


@pytest.fixture
def run(capsys, patients):
    def run(command, *more):
        try:
            status = main([*shlex.split(command), *map(str, more)])
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return run
