"""A PMML evaluator gives each row the card's own score and risks, and none where the card has none."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from databases import by_powers
from pmml_evaluators import EVALUATORS, pmml4s
from test_exports_odd_cells import (
    LEVELS,
    MARKS,
    OTHERS,
    category_card,
    number_card,
    odd_numbers,
    percentages_and_limits,
    variants,
)

from lcpa import Binarizer, RiskScoreClassifier, Scorecard
from lcpa.card.conditions import COMPARISONS, Rule, Source
from lcpa.front.cli import main


@pytest.fixture(params=EVALUATORS)
def evaluator(request):
    return request.param


@pytest.fixture
def outputs(evaluator):
    """The named outputs of a document, with NaN for a row that gets none."""

    def run(text, table, *names):
        evaluate, table = evaluator(text), pd.DataFrame(table).astype(object)
        found = [evaluate(row) for row in table.where(table.notna(), None).to_dict("records")]
        return [np.array([row.get(name) for row in found], dtype=float) for name in names]

    return run


@pytest.fixture
def check(outputs):
    """Compares the document with the card, and returns the card's scores."""

    def same(card, table):
        expected = card.scores(table, unseen="nan")
        scores, risks = outputs(card.to_pmml(), table, "score", "risk")
        np.testing.assert_allclose(scores, expected, rtol=1e-13)
        if card.calibrated:
            np.testing.assert_allclose(risks, card.risk(expected), rtol=1e-11, atol=1e-300)
        return [None if value != value else value for value in expected.tolist()]

    return same


def test_the_document_is_a_scorecard_of_version_4_4(card):
    root = ElementTree.fromstring(card.to_pmml())
    assert (root.tag, root.get("version")) == ("{http://www.dmg.org/PMML-4_4}PMML", "4.4")
    found = {
        column.get("name"): {each[0].get("value"): each.get("partialScore") for each in column}
        for column in root.iterfind("{*}Scorecard/{*}Characteristics/*")
    }
    assert found["age"] == {
        "under 50": "0",
        "50 to under 70": "1",
        "70 or more": "3",
        "cannot be scored": None,
    }
    assert list(found) == list(card.columns)


def test_blanks_codes_for_blanks_and_unseen_cells(check, card, patients, scores):
    patients = patients[:80].astype(object)
    patients.loc[1, "pain"], patients.loc[2, "age"], patients.loc[3, "smoker"] = "burning", None, None
    patients.loc[4, "age"], patients.loc[5, "age"] = "old", np.inf
    assert check(card, patients) == [scores[0], *[None] * 5, *scores[6:80]]
    check(card.to_credit_scale(), patients)


def test_special_codes_and_merged_categories(check):
    months = Source("months", blanks=True, special=(-7.0, -8.0), unseen_special=(-9.0,))
    rules = Rule(months, "below", 12), Rule(months, "equals", -7.0), Rule(months, "missing")
    assert check(by_powers(*rules), {"months": [-7, -8, -9, -6, 12, None]}) == [2, 0, None, 1, 0, 4]
    job = Source("job", "text", ("clerk", "other"), merged=(("cook", "other"), ("nurse", "other")))
    cells = ["clerk", "cook", "NURSE", "pilot"]
    assert check(by_powers(Rule(job, "equals", "other")), {"job": cells}) == [0, 1, 1, None]


@pytest.mark.parametrize("single", [False, True])
@pytest.mark.parametrize("edge", [0.7, 0.1, -2.3])
def test_each_comparison_at_its_edge_in_each_precision(check, edge, single):
    values = np.array([edge - 0.001, edge, edge + 0.001, np.nan, -9.9])
    values = values.astype(np.float32).astype(float) if single else values
    source = Source("x", blanks=True, missing=("-9.9",))
    rules = [Rule(source, test, edge) for test in COMPARISONS]
    assert check(by_powers(*rules, Rule(source, "missing")), {"x": values}) == [42, 25, 37, 64, 64]
    for rule in rules:
        check(by_powers(rule), {"x": values})


def test_values_times_points(check):
    table = {"count": [127, -128, 0, 3], "flag": [1, 0, 1, 2], "real": [0.1, 1e-9, np.nan, -7.25]}
    card = Scorecard([5, -3, 2], -0.123456789012345, 0.0123456789012345, list(table))
    assert check(card, table) == [632.2, -640 + 2e-9, None, -5.5]
    check(card.replace(ranges={0: (-200, 200, True), 1: (0, 1, True)}), table)
    check(Scorecard([5], -1, 1.0, ["a"]), {"a": [-1e12, -100, 0, 1e12]})


def test_real_coefficients_and_an_offset(check, outputs):
    table = {"dose": [0.1, 250, 3], "flag": [1, 0, 1], "prior": [0.5, -2, np.nan]}
    card = Scorecard([-1 / 300, 0.7], -3, 0.5, ["dose", "flag"], continuous=[0, 1], ranges={1: (0, 1, True)})
    scores = np.array(check(card, table))
    for name in ("prior", "dose"):
        (risks,) = outputs(card.replace(has_offset=True, offset_name=name).to_pmml(), table, "risk")
        np.testing.assert_allclose(risks, 1 / (1 + np.exp(1.5 - scores / 2 - table[name])), rtol=1e-11)


def test_numbers_that_are_codes(check):
    source = Source("ward", levels=(1.0, 2.0, 7.5))
    assert check(by_powers(Rule(source, "equals", 7.5)), {"ward": [1, 2, 7.5, 3, None]}) == [
        0,
        0,
        1,
        None,
        None,
    ]


@pytest.mark.parametrize("cells", [[True, False], [1, 0], [1.0, 0.0], ["TRUE", "false"], ["Yes", " no"]])
def test_yes_and_no_however_they_are_stored(check, cells):
    assert check(by_powers(Rule(Source("x", "boolean", ("no", "yes")))), {"x": cells}) == [1, 0]
    assert check(Scorecard.from_points({"x": 1}), {"x": cells}) == [1, 0]


def test_letter_case_and_marks_for_a_blank(check):
    source = Source("g", "text", ("AA", "Aa", "aa", "Male", "m", "Zürich"), spellings=("MALE.",), blanks=True)
    card = by_powers(*(Rule(source, "equals", level) for level in source.levels), Rule(source, "missing"))
    cells = {"AA": 1, "Aa": 2, "aa": 4, "aA": None, " mALE ": 8, "male.": 8, "m": 16, "M": None, "ZÜRICH": 32}
    cells |= {"Zurich": None, "N/A": 64, "?": 64, "": 64, " ": 64, None: 64}
    assert check(card, {"g": list(cells)}) == list(cells.values())
    assert check(number_card(), {"x": ["5", "NA", "n/a", "", "ref", "999.0"]}) == [1, 4, 4, 4, 4, 4]


def test_text_among_numbers_is_no_blank(outputs, evaluator):
    if evaluator is pmml4s:
        pytest.skip("PMML4S makes a missing value of any text in a numeric field, against the standard")
    assert np.isnan(outputs(number_card().to_pmml(), {"x": ["high", "x", "1-2"]}, "score")).all()
    assert_score_or_none(outputs, number_card(), odd_numbers()[::3])


def assert_score_or_none(outputs, card, cells):
    (found,), expected = outputs(card.to_pmml(), {"x": cells}, "score"), card.scores({"x": cells}, "nan")
    assert [row for row in zip(cells, found, expected, strict=True) if row[1] == row[1] != row[2]] == []
    assert np.isfinite(found).sum() > 10


def test_percentages_and_limits(check):
    card, cells = percentages_and_limits()
    assert check(card, {"x": list(cells)}) == list(cells.values())
    assert check(card, {"x": [4.5, 60.0, np.nan, 1e21]}) == [0, 3, 4, 3]


def test_a_typed_in_card_has_scores_but_no_risks(check):
    card = Scorecard.from_points({"age > 65": 2, "sex = Male": 1, "ward = 3": 4, "smoker": 8})
    table = {
        "age": [65, 66, 70],
        "sex": ["MALE", "other", None],
        "ward": [3, 4, 3],
        "smoker": ["no", "yes", "1"],
    }
    assert check(card, table) == [5, 10, None]
    assert "risk" not in card.to_pmml()


@pytest.mark.parametrize("reading", [{}, {"others": True}])
def test_an_odd_cell_gets_the_score_or_none(outputs, reading):
    texts = [form for text in (*LEVELS, *OTHERS, *MARKS) for form in variants(text, nul=False)]
    # Java trims control characters as it does spaces.
    texts = [text for text in texts if not (text.startswith("\x01") or text.endswith("\x01"))]
    assert_score_or_none(outputs, category_card(**reading), texts[::3])
    assert_score_or_none(outputs, number_card(unit="mg", censored=True, **reading), odd_numbers()[::2])


def test_names_and_categories_stay_text(check, hostile):
    names = [name.replace("\x1b", "\r\t") for name in hostile] + ["]]> <!-- \U0001f600", "total points"]
    rules = [Rule(Source(name, "text", tuple(names)), "equals", name) for name in names]
    card = Scorecard(range(1, 10), -4, rules=rules, label_name=hostile[3], event=hostile)
    assert check(card, dict.fromkeys(names, names)) == list(range(1, 10))
    plain = Scorecard(range(1, 10), -4, 1.0, names)
    assert check(plain, pd.DataFrame(np.eye(9), columns=names)) == list(range(1, 10))
    assert card.to_pmml().isascii()


def test_a_name_that_xml_cannot_hold_is_refused():
    with pytest.raises(ValueError, match=r"PMML cannot hold 'a\\x1b'"):
        Scorecard([1], 0, 1.0, ["a\x1b"]).to_pmml()


def test_outputs_give_way_to_columns_of_their_names(outputs):
    card = Scorecard([1, 2], -3, 1.0, ["score", "risk"])
    found = outputs(card.to_pmml(), {"score": [1], "risk": [1]}, "score_", "risk_")
    assert np.ravel(found).tolist() == [3, 0.5]


def test_a_card_without_features(check):
    assert check(Scorecard([0], -2, 1.0, ["a"], base_points=5), {"a": [1, 2]}) == [5, 5]


def test_a_risk_for_each_horizon(outputs, card, patients, scores):
    card = card.replace(horizons=[0.5, 365], hazard_shares=[0.25, 1])
    early, late, last = outputs(card.to_pmml(), patients[:30], "risk_by_0.5", "risk_by_365", "risk")
    risks = 1 / (1 + np.exp(3 - scores[:30]))
    np.testing.assert_allclose([early, late, last], [1 - (1 - risks) ** 0.25, risks, risks], rtol=1e-11)


def test_a_fitted_card_agrees_with_predict_on_a_file(outputs, patients, died, tmp_path, capsys):
    table = patients.assign(chol=patients["chol"].replace(0, -7), ward=np.arange(600) % 2)
    model = RiskScoreClassifier(
        binarize=Binarizer({"chol": {"special": [-7]}}), max_size=8, certify=False
    ).fit(table, died)
    assert any(band.special for band in model.scorecard_.bands()["chol"])
    model.scorecard_.save(path := str(tmp_path / "model.json"))
    new = table[:100].astype(object)
    new.loc[1, "pain"], new.loc[2, "pain"], new.loc[3, "pain"] = "SHARP", None, "unheard of"
    new.to_csv(tmp_path / "new.csv", index=False)
    assert main(["show", path, "--format", "pmml"]) == 0
    cells = pd.read_csv(tmp_path / "new.csv", dtype=str, keep_default_na=False)
    found = outputs(capsys.readouterr().out, cells, "score", "risk")
    assert main(["predict", path, str(tmp_path / "new.csv"), "-o", str(tmp_path / "risks.csv")]) == 1
    np.testing.assert_allclose(found, pd.read_csv(tmp_path / "risks.csv")[["score", "risk"]].T, rtol=1e-11)
