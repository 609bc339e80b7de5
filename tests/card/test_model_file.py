"""Saving and loading, and what a damaged file does."""

import functools
import json
import math
import operator
import os
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lcpa import Problem, RiskScoreClassifier, Scorecard, solve, write_report
from lcpa.card import model_file
from lcpa.card.exports import as_python
from lcpa.card.model_schema import StatusName
from lcpa.constraints import AtMost
from lcpa.core.result import Status
from lcpa.core.settings import SOLVE_KEYWORDS

FIXTURE = Path(__file__).with_name("version1.json")
VERSION_2 = FIXTURE.with_name("version2.json")
VERSION_3 = FIXTURE.with_name("version3.json")
TEXT = FIXTURE.read_text(encoding="utf-8")
ROWS = {"age": [40, 75], "pain": ["none", "sharp"], "chol": [None, 300], "smoker": ["no", "yes"]}
MORE = settings(max_examples=12 * settings().max_examples)


def test_a_version_1_file_still_loads():
    card = Scorecard.load(FIXTURE)
    assert (card.label_name, card.event, card.certificate["status"]) == ("died", ("yes",), "optimal")
    assert card.predict_proba(ROWS)[:, 1] == pytest.approx([1 / (1 + math.exp(-z)) for z in (-5, 5)])
    assert len(card.alternatives) == 1


def test_version_1_keeps_its_merged_spellings_and_unordered_ranges():
    """The scores and the risk are those that release 0.1.0 gave."""
    card = Scorecard.load(FIXTURE.with_name("version1_spellings.json"))
    rows = {"gene": ["AA", "Aa", "aa", "BB"], "dose": np.float32([0.3, 0.7, 1.1, 0.7]), "flag": [0, 1, 1, 0]}
    rows |= {"range": ["0-9", "10-19", "?", "20+"], "ward": [1, 7, -1, 2]}
    for each in (card, Scorecard.from_dict(card.to_dict())):
        assert each.scores(rows).tolist() == [0, 8, 2, 10] and each.risk(0) == pytest.approx(
            0.12210474121319434
        )
        assert (
            each.used_rules[0].source.levels == ("BB", "AA")
            and each.settings["constraints"][0]["kind"] == "AtMost"
        )
    merged = FIXTURE.with_name("version1_spellings.json").read_text().replace("gene = BB", "gene = AA")
    merged = Scorecard.from_dict(json.loads(merged.replace('"value": "BB"', '"value": "AA"')))
    assert merged.scores(rows).tolist() == [5, 13, 7, 5]


def test_a_version_2_file_holds_all_of_a_card():
    card = Scorecard.load(VERSION_2)
    stored = json.loads(VERSION_2.read_text())
    for column in stored["rules"]["columns"]:
        column.update(infinite=False, special=[], unseen_special=[], merged=[])
    for model in (stored, *stored["alternatives"]):
        model.update(log_loss=None, penalty=0)
    stored.update(continuous=[], has_offset=False, offset=None, scores_only=False)
    no_horizons = {"follow_up": None, "horizons": [], "hazard_shares": []}
    assert card.to_dict() == stored | {"version": 3, "means": {}} | no_horizons
    assert math.isnan(card.scores({"egfr": math.inf, "grade": "low", "sex": "M"}, unseen="nan")[0])
    rows = {"egfr": ["<15", ">60"], "grade": ["high", "LOW"], "sex": ["M", "X"]}
    assert card.scores(rows).tolist() == [106, 100] and not card.alternatives[0].calibrated
    assert (card.cutoff, card.outcome, card.units) == (103, "death", {"egfr": "mL/min"})


def test_a_version_3_file_holds_means_and_infinity():
    card = Scorecard.load(VERSION_3)
    assert card.to_dict() == json.loads(VERSION_3.read_text())
    assert card.means[card.feature_names.index("egfr < 30")] == 0.25
    rows = {"egfr": [-math.inf, math.inf], "grade": ["low", "low"], "sex": ["X", "X"]}
    assert card.scores(rows).tolist() == [103, 100]


def test_every_status_can_be_saved():
    assert set(get_args(StatusName)) == set(Status)


@pytest.mark.parametrize("scale", [1.0, "free"])
def test_a_pool_with_rules_survives(tmp_path, patients, died, scale):
    result = (
        RiskScoreClassifier(binarize=True, max_size=2, pool_size=4, scale=scale).fit(patients, died).result_
    )
    result.model.save(tmp_path / "m.json")
    loaded = Scorecard.load(tmp_path / "m.json")
    assert loaded.certificate == {
        key: result.to_dict()[key] for key in ("status", "objective", "lower_bound", "gap")
    }
    assert (loaded.settings["max_size"], loaded.settings["scale"]) == (2, scale)
    for card, again in zip(result.pool, [loaded, *loaded.alternatives], strict=True):
        assert (str(again), again.objective, again.coef.tolist()) == (
            str(card),
            card.objective,
            card.coef.tolist(),
        )
        assert (again.predict_proba(patients) == card.predict_proba(patients)).all()


def test_the_file_holds_nothing_of_single_rows(tmp_path, patients, died):
    named = patients.assign(room=[f"secret{k % 150}" if k < 300 else "hall" for k in range(600)])
    card = RiskScoreClassifier(binarize=True, max_size=2).fit(named, died).scorecard_
    assert "secret" in repr(card.rules) and "secret" not in json.dumps(card.to_dict())
    level = np.random.default_rng(0).normal(size=200)
    card = solve(Problem(level[:, None], level + np.sin(range(200)) > 0)).model
    least, most, _ = Scorecard.from_dict(card.to_dict()).ranges[0]
    assert (least, most) == (math.floor(10 * level.min()) / 10, math.ceil(10 * level.max()) / 10)


def test_a_range_is_widened_only_once():
    card = Scorecard([1], 0, ranges={0: (-0.123, 2.6e22, True)})
    assert card.ranges == Scorecard.from_dict(card.to_dict()).ranges == {0: (-1, 2.6e22, True)}


def test_odd_values_are_strict_json(tmp_path, hostile):
    names = [*hostile, "lone \ud800"]
    certificate = {"status": "heuristic", "objective": 0.5, "lower_bound": 0.0, "gap": math.inf}
    card = Scorecard([1] * 8, 0, 1.0, names, event=[np.int64(2)], certificate=certificate)
    card.replace(settings={"time_limit": np.float32("inf")}).save(tmp_path / "m.json")
    loaded = Scorecard.load(tmp_path / "m.json")
    assert (loaded.feature_names, loaded.event) == (tuple(names), (2,))
    assert loaded.certificate["gap"] is None and loaded.settings == {"time_limit": None}


def test_a_failed_write_leaves_the_old_file(tmp_path, card, monkeypatch):
    def full_disk(_):
        raise OSError("no space left")

    (tmp_path / "m.json").write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        card.save(tmp_path / "m.json")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("m.json", "old")]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_again_by_an_editor(tmp_path, encoding):
    (tmp_path / "m.json").write_text(TEXT, encoding=encoding, newline="\r\n")
    assert Scorecard.load(tmp_path / "m.json").to_dict() == Scorecard.load(FIXTURE).to_dict()


def edited(**fields):
    return json.dumps(json.loads(TEXT) | fields)


DAMAGE = {
    "not JSON": TEXT[:-30],
    "is damaged": "",
    'lacks "format"': '{"status": "optimal"}',
    "version 4.*upgrade": edited(version=4),
    "nested too deeply": "[" * 200_000,
    "NaN, which is not a finite": edited(intercept=math.nan),
    "1e999": edited(scale=7.25).replace("7.25", "1e999"),
    "'scale' twice": edited().replace('"scale"', '"scale": 2, "scale"', 1),
    "scale must be at least": edited(scale=0),
    "got `str`.*intercept": edited(intercept="3"),
    "unknown field `intercpet`": edited(intercpet=1),
    "must be a whole number": edited(points={"pain = sharp": 1.5}),
    "'height', which is not among": edited(points={"height": 1}),
    "no rule of that name": edited(rules={"columns": [], "features": []}),
    "'age >= 50' has points": edited(points={"age >= 50": 1}),
    "'age >= 75', which is not among": TEXT.replace('"value": 70.0', '"value": 75.0'),
    "'settings'.*missing required field `min_size`": TEXT.replace('"min_size"', '"least"'),
    "'perfect'.*status": TEXT.replace('"optimal"', '"perfect"'),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_damage_is_named(tmp_path, message):
    (tmp_path / "m.json").write_text(DAMAGE[message], encoding="utf-8")
    with pytest.raises(ValueError, match=f"m.json: .*{message}"):
        Scorecard.load(tmp_path / "m.json")


def test_files_that_are_not_models(tmp_path, card, monkeypatch):
    pd.to_pickle(card, tmp_path / "m.pickle")
    for path in (tmp_path / "m.pickle", tmp_path / "absent.json", tmp_path):
        with pytest.raises(ValueError, match="cannot load the model file"):
            Scorecard.load(path)
    monkeypatch.setattr(model_file, "MAX_BYTES", 100)
    with pytest.raises(ValueError, match="larger than the limit"):
        Scorecard.load(FIXTURE)


def refused_or_usable(path):
    """Any other exception fails the test."""
    try:
        card = Scorecard.load(path)
    except ValueError as error:
        assert path.name in str(error) and len(str(error)) < 500
        return
    for each in (card, *card.alternatives):
        output = "risk" if each.calibrated else "score"
        assert all([str(each), each.to_markdown(), each.to_html(), each.to_sql("sqlite", output)])
        compile(as_python(each, "risk", output), "card", "exec")
        scores = each.scores({name: [0, 60, None] for name in each.columns}, unseen="zero")
        assert not np.isnan(each.risk(scores) if each.calibrated else scores).any()
    card.save(path)
    assert Scorecard.load(path).to_dict() == card.to_dict()


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*path, key))


PLAIN = Scorecard([2, 0, -1], 0.5, 0.25, ranges={0: (0, 9, True), 2: (-1.5, 2.5, False)}).to_dict()
SCALARS = st.sampled_from([None, True, 0, -1, 10**30, 10**400, 1e100, 1e-100, 1e308, "", "age", "\0"])
VALUES = st.recursive(
    SCALARS | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "m.json"


@pytest.mark.parametrize(
    "text",
    [TEXT, VERSION_2.read_text(), VERSION_3.read_text(), json.dumps(PLAIN)],
    ids=["1", "2", "3", "plain"],
)
@MORE
@given(data=st.data())
def test_fuzzed_fields(scratch, text, data):
    content = json.loads(text)
    for _ in range(data.draw(st.integers(1, 2))):
        *route, key = data.draw(st.sampled_from(list(places(content))[1:]))
        parent = content
        for step in route:
            parent = parent[step]
        if data.draw(st.integers(0, 4)):
            parent[key] = data.draw(VALUES)
        else:
            del parent[key]
    scratch.write_text(json.dumps(content))
    refused_or_usable(scratch)


def test_a_damaged_record_of_the_solve_is_refused_or_reported(binary, tmp_path, monkeypatch):
    monkeypatch.setattr("lcpa.front.report._render", lambda **context: "")
    X, y = binary[0][:60, :3], binary[1][:60]
    given = {"variables": {"a": [0, 1]}, "coef_bounds": {0: (0, 2)}, "l0_penalty": {1: 1e-4}}
    whole = solve(Problem(X, y, max_variables=2, constraints=[AtMost([0, 1], 1)], **given)).model.to_dict()
    reported = 0
    for *route, key in (
        path for path in places(whole) if path[1:] and path[0] in ("settings", "certificate")
    ):
        for value in (..., None, "word", -1e308, [], [1], {"x0": None}):
            content = json.loads(json.dumps(whole))
            parent = functools.reduce(operator.getitem, route, content)
            parent[key] = value
            if value is ...:
                del parent[key]
            try:
                card = Scorecard.from_dict(content)
            except ValueError as error:
                assert route[0] in str(error)
            else:
                if key not in SOLVE_KEYWORDS:  # which no report reads
                    write_report(tmp_path / "report.html", card, X, y)
                    reported += 1
    assert reported > 10


@MORE
@given(at=st.integers(0, len(TEXT)), cut=st.integers(0, 30), added=st.binary(max_size=4))
def test_fuzzed_bytes(scratch, at, cut, added):
    scratch.write_bytes(TEXT.encode()[:at] + added + TEXT.encode()[at + cut :])
    refused_or_usable(scratch)
