"""`lcpa fit --proof`, `lcpa check` and `--checkpoint`."""

from pathlib import Path

import pandas as pd
import pytest

import lcpa
from lcpa.proof.checking import read_origin
from lcpa.proof.writer import attach_origin

RAW = "fit raw.csv --target died --binarize --max-size 2 --proof p"


@pytest.mark.parametrize(
    "flags",
    [
        "raw.csv --target died --binarize --max-variables 1 --missing age=20 --order pain=none,dull,sharp",
        "raw.csv --target pain --positive dull sharp --binarize --max-size 2 --coef-bounds 0 3",
        "clean.csv --target died --weight count --max-size 2 --cv 2",
        "odd.csv --target died --encoding utf-16 --drop-unlabelled --binarize --max-size 2",
    ],
)
def test_a_proof_is_checked_with_no_flags(run, patients, flags):
    patients.assign(died=patients.died.where(patients.index > 3)).to_csv(
        "odd.csv", index=False, encoding="utf-16"
    )
    found = run(f"fit {flags} --proof p --json").json
    checked = run(f"check p {flags.split()[0]} --json").json
    assert checked["optimal"] and checked["event"] == found["event"]
    assert checked["lower_bound"] == pytest.approx(found["objective"], abs=1e-6)


def test_a_proof_from_python(run):
    frame = pd.read_csv("clean.csv")
    lcpa.solve(lcpa.Problem(frame[["sharp", "old"]], frame.died), proof="p")
    assert "--target" in run("check p clean.csv").err
    assert run("check p clean.csv --target died --export referee").status == 0
    assert Path("referee/checker.py").exists()


def test_other_rows_are_refused(run, patients):
    run(RAW)
    patients.assign(died=patients.died.where(patients.index > 9, "yes")).to_csv("new.csv", index=False)
    done = run("check p new.csv")
    assert (done.status, done.out) == (2, "")


@pytest.mark.parametrize("change", [{"positive": ["no"]}, {"target": 3}, {"card": {}}, {"card": None}])
def test_a_false_record_is_refused(run, change):
    run(RAW)
    attach_origin("p", read_origin("p") | change)
    done = run("check p raw.csv")
    assert (done.status, done.out) == (2, "")


def test_a_checkpoint_is_resumed(run):
    command = "fit raw.csv --target died --binarize --max-size 3 --json"
    assert run(f"{command} --checkpoint c --time-limit 0").json["status"] == "time_limit"
    resumed = run(f"{command} --checkpoint c").json
    assert resumed["status"] == "optimal" and resumed["objective"] == pytest.approx(
        run(command).json["objective"]
    )
    assert run(f"{command} --checkpoint c --drop age").status == 2
