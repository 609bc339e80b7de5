"""`lcpa fit --proof`, `lcpa check` and `--checkpoint`."""

import json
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
        "clean.csv --target died --weight count --weights-are counts --max-size 2 --cv 2",
        "odd.csv --target died --encoding utf-16 --drop-unlabelled --binarize --max-size 2",
    ],
)
def test_a_proof_is_checked_with_no_flags(run, patients, flags):
    patients.assign(died=patients.died.where(patients.index > 3)).to_csv(
        "odd.csv", index=False, encoding="utf-16"
    )
    found = run(f"fit {flags} --proof p --output m.json --json").json
    checked = run(f"check p {flags.split()[0]} --model m.json --json").json
    assert checked["optimal"] and checked["event"] == found["event"]
    assert checked["lower_bound"] == pytest.approx(found["objective"], abs=1e-6)


def test_a_proof_from_python(run):
    frame = pd.read_csv("clean.csv")
    lcpa.solve(lcpa.Problem(frame[["sharp", "old"]], frame.died), proof="p")
    assert "--target" in run("check p clean.csv").err
    assert run("check p clean.csv --target died --export referee").status == 0
    assert Path("referee/checker.py").exists()


def test_a_proof_names_its_column_of_risks(run, patients):
    patients.assign(Risk=(patients.age / 100).round(3)).to_csv("risks.csv", index=False)
    run("fit risks.csv --target died --risks risk --binarize --max-size 2 --proof p --output m.json")
    out = run("check p risks.csv --model m.json").out
    assert out.startswith("Verified: the card is closest to the given risks") and "the column 'risk'" in out
    patients.assign(Risk=(patients.age / 101).round(3)).to_csv("risks.csv", index=False)
    assert "other rows, labels, weights or risks" in run("check p risks.csv").err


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


def test_a_cell_that_the_record_cannot_read_is_refused(run, patients):
    """It would pass for 0 in each of its features, as the cell that it replaces here does."""
    run(RAW)
    patients.assign(age=patients.age.astype(str).replace("20", "young")).to_csv("new.csv", index=False)
    done = run("check p new.csv")
    assert (done.status, done.out) == (2, "") and "age is 'young'" in done.err


def test_the_verdict_comes_first_then_the_bands_then_the_variables(run):
    run(f"{RAW} --missing age=20 --order pain=none,dull,sharp")
    out = run("check p raw.csv").out
    assert out.startswith("Verified: the card is closest to the stated reference")
    parts = ["loss on the labels", "Band", "Table: 400 rows", "pain >= {dull, sharp}", "Reference: "]
    parts += ["blank: 20", "none < dull < sharp"]
    assert sorted(parts, key=out.index) == parts


def test_words_and_infinity_among_numbers_are_printed(run, patients):
    age = patients.age.astype(str).replace({"20": "pending", "89": "inf"})
    patients.assign(age=age).to_csv("raw.csv", index=False)
    run(RAW)
    assert "age: read as a blank: pending; infinity counts as a number." in run("check p raw.csv").out


def test_a_card_with_a_gap_is_not_called_verified(run):
    run(f"{RAW} --reference none --time-limit 0")
    done = run("check p raw.csv")
    assert done.status == 0 and done.out.startswith("Not proved optimal") and "Verified" not in done.out


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda card: card["points"].popitem(), "its points for"),
        (lambda card: card.update(intercept=card["intercept"] + 1e-6), "log-odds"),
        (lambda card: card.update(event=["no"]), "its event"),
        (lambda card: card.update(label="cured"), "it predicts"),
        (lambda card: card["rules"]["columns"][0].update(missing=["70"]), "has the missing"),
        (lambda card: card["rules"]["columns"][-1]["levels"].reverse(), "has the levels"),
    ],
)
def test_a_saved_card_that_differs_from_the_proved_one_is_refused(run, change, cause):
    run(f"{RAW} --order pain=none,dull,sharp --output m.json")
    card = json.loads(Path("m.json").read_text())
    change(card)
    Path("m.json").write_text(json.dumps(card | {"ranges": {}, "means": {}}))
    done = run("check p raw.csv --model m.json")
    assert (done.status, done.out) == (2, "") and "not the proved one" in done.err and cause in done.err


def test_what_a_saved_card_calls_its_columns_is_printed(run):
    run(f"{RAW} --output m.json")
    lcpa.Scorecard.load("m.json").with_names({"age": "Weight"}, outcome="a cure").save("m.json")
    verdict = run("check p raw.csv --model m.json").out.split("\n\n")[0]
    assert "m.json is this card" in verdict and "age 'Weight'" in verdict and "'a cure'" in verdict


def test_a_checkpoint_is_resumed(run):
    command = "fit raw.csv --target died --binarize --max-size 3 --json"
    assert run(f"{command} --checkpoint c --time-limit 0").json["status"] == "time_limit"
    resumed = run(f"{command} --checkpoint c").json
    assert resumed["status"] == "optimal" and resumed["objective"] == pytest.approx(
        run(command).json["objective"]
    )
    assert run(f"{command} --checkpoint c --drop age").status == 2


@pytest.mark.parametrize("flags", ["", "--reference none", "--reference none --ridge 0.002 --scale 1"])
def test_an_offset_and_costs_are_stated_and_checked(run, patients, flags):
    patients.assign(prior=(patients.index % 5 - 2) / 4).to_csv("prior.csv", index=False)
    flags += " --proof p --output m.json"
    run(f"fit prior.csv --target died --offset prior --binarize --max-size 2 {flags}")
    out = run("check p prior.csv --model m.json").out
    assert out.startswith("Verified") and "The offset is the column 'prior'." in out
    assert "Offset: the table's, from -0.5 to 0.5" in out
    assert ("2 costs 0.006" in out) == ("ridge" in flags)
    patients.assign(prior=(patients.index % 5 - 2) / 3).to_csv("prior.csv", index=False)
    assert "or another offset" in run("check p prior.csv").err
