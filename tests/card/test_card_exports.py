"""One row has one score: from `scores`, the exported Python function, and SQL on four databases."""

import numpy as np
import pandas as pd
import pytest
from databases import by_powers, in_python
from scipy.special import expit
from test_exports_odd_cells import percentages_and_limits

from lcpa import RiskScoreClassifier, Scorecard
from lcpa.card.conditions import COMPARISONS, Rule, Source


@pytest.fixture
def check(database):
    """Compares each export with the card, and returns the card's answer."""

    def same(card, table, output="score"):
        table = pd.DataFrame(table)
        expected = card.scores(table, unseen="nan")
        expected = card.risk(expected) if output == "risk" else expected
        if database is None:
            answers = [in_python(card, table, output)]
        else:
            dialects = [database.dialect] + [None] * (database.dialect != "mysql")
            answers = [database.select(card.to_sql(dialect, output), table) for dialect in dialects]
        for answer in answers:
            np.testing.assert_allclose(answer, expected, rtol=1e-11, atol=1e-300)
        return [None if value != value else value for value in expected.tolist()]

    return same


def test_rules_and_rows_that_cannot_be_scored(check, card, patients):
    patients = patients[:60].astype({"age": float})
    patients.loc[1, "pain"], patients.loc[2, "age"], patients.loc[3, "smoker"] = "burning", np.nan, None
    assert [k for k, risk in enumerate(check(card, patients, "risk")) if risk is None] == [1, 2, 3]


@pytest.mark.parametrize("dtype", [np.float64, np.float32, "widened"])
@pytest.mark.parametrize("edge", [0.7, 0.1, -2.3])
def test_each_comparison_at_its_edge_in_each_precision(check, edge, dtype):
    values = np.array([edge - 0.001, edge, edge + 0.001, np.nan, -9.9])
    values = values.astype(np.float32).astype(float) if dtype == "widened" else values.astype(dtype)
    source = Source("x", blanks=True, missing=("-9.9",))
    card = by_powers(
        *(Rule(source, test, edge) for test in COMPARISONS), Rule(source, "missing"), Rule(source, "present")
    )
    assert check(card, {"x": values}) == [2 + 8 + 32 + 128, 1 + 8 + 16 + 128, 1 + 4 + 32 + 128, 64, 64]


def test_large_whole_numbers_are_not_rounded(check):
    card = by_powers(Rule(Source("x"), "at_least", 33554450))
    assert check(card, {"x": [33554448, 33554450]}) == [0, 1]


def test_plain_columns_of_each_type(check):
    table = {
        "narrow": np.array([127, -128, 0, 3], np.int8),
        "flag": [True, False, True, False],
        "real": [0.1, 1e-9, np.nan, -7.25],
    }
    card = Scorecard([5, -3, 2], -0.123456789012345, 0.0123456789012345, list(table))
    assert check(card, table) == [632.2, -640 + 2e-9, None, 0.5]
    check(card.replace(ranges={0: (-200, 200, True), 1: (0, 1, True)}), table, "risk")


@pytest.mark.parametrize("cells", [[True, False], [1, 0], [1.0, 0.0], ["TRUE", "false"], ["Yes", " no"]])
def test_a_two_valued_column_however_it_is_stored(check, cells):
    sources = Source("x", "boolean", ("no", "yes")), Source("x", levels=(0.0, 1.0))
    for source in sources:
        assert check(by_powers(Rule(source, "equals", source.levels[1])), {"x": cells}) == [1, 0]


def test_a_word_among_numbers_never_scores(check, database):
    if database and database.dialect in ("duckdb", "postgres"):
        pytest.skip("a threshold on a text column is an error in this database")
    for card in (Scorecard([1], -2, 1.0, ["a"]), by_powers(Rule(Source("a"), "below", 5))):
        assert check(card, {"a": ["1", "old", "", "1x", "1,200"]}) == [1, None, None, None, None]


def test_letter_case(check):
    source = Source("g", "text", ("AA", "Aa", "aa", "Male", "m", "Zürich"), spellings=("MALE.",), blanks=True)
    card = by_powers(*(Rule(source, "equals", level) for level in source.levels), Rule(source, "missing"))
    cells = ["AA", "Aa", "aa", "aA", "mALE", "MALE.", "male.", "m", "M", "ZÜRICH", "Zurich", "N/A", "?", None]
    assert check(card, {"g": cells}) == [1, 2, 4, None, 8, 8, 8, 16, None, 32, None, 64, 64, 64]


def test_ordered_categories(check):
    source = Source("grade", "text", ("1", "2", "3+", "unrated"), ordered=3)
    card = by_powers(Rule(source, "at_least", "2"), Rule(source, "below", "3+"), Rule(source, "differs", "1"))
    assert check(card, {"grade": ["1", "2", "3+", "unrated", "4"]}) == [2, 7, 5, 4, None]
    assert check(card, {"grade": [1.0, 2.0]}) == [2, 7]


def test_percentages_and_censored_values(check):
    card, cells = percentages_and_limits()
    assert check(card, {"x": list(cells)}) == list(cells.values())
    assert check(card, {"x": [4.5, 60.0, np.nan]}) == [0, 3, 4]


def test_a_limit_is_no_code(check):
    card = by_powers(Rule(Source("x", levels=(0.0, 1.0)), "equals", 0.0))
    assert check(card, {"x": ["0", "<0", ">=1"]}) == [1, None, None]


def test_a_typed_in_card_has_scores_but_no_risks(check):
    card = Scorecard.from_points({"age > 65": 2, "sex = Male": 1, "ward = 3": 4, "smoker": 8})
    table = {
        "age": [65, 66, 70],
        "sex": ["MALE", "other", None],
        "ward": [3, 4, 3],
        "smoker": [False, True, True],
    }
    assert check(card, table) == [5, 10, None]
    with pytest.raises(ValueError, match="recalibrate"):
        card.to_sql()


def test_base_points_and_a_falling_risk(check):
    card = Scorecard([20], -600, -0.035, rules=[Rule(Source("a"), "at_least", 1)], base_points=590)
    assert check(card, {"a": [0, 1]}) == [590, 610]
    assert check(card, {"a": [0, 1]}, "risk") == pytest.approx([0.5866, 0.4134], abs=1e-4)


def test_extreme_scores_do_not_overflow(check):
    risks = check(Scorecard([5], -1, 1.0, ["a"]), {"a": [-1e12, -100, 0, 1e12]}, "risk")
    assert risks[0] == 0 < risks[1] and risks[3] == 1


@pytest.mark.parametrize("intercept", [-2, 0, 1000])
def test_a_card_without_features(check, intercept):
    assert len(check(Scorecard([0], intercept), {"a": [1, 2]}, "risk")) == 2


def test_names_and_categories_stay_text(check, hostile):
    rules = [Rule(Source(name, "text", tuple(hostile)), "equals", name) for name in hostile]
    card = Scorecard(range(1, 8), -4, rules=rules, label_name=hostile[2], event=hostile)
    assert len(set(check(card, dict.fromkeys(hostile, hostile), "risk"))) == 7
    plain = Scorecard(range(1, 8), -4, 1.0, hostile)
    assert check(plain, pd.DataFrame(np.eye(7), columns=hostile)) == list(range(1, 8))


def test_real_coefficients(check):
    table = {"dose": [0.1, 250, np.nan, -7.25], "flag": [1, 0, 1, 1], "count": [1, 2, 3, 4]}
    card = Scorecard([-1 / 3e5, 0.7, 2], -3, 0.5, list(table), continuous=[0, 1], ranges={1: (0, 1, True)})
    assert check(card, table)[1] == pytest.approx(4 - 250 / 3e5)
    check(card, table, "risk")


@pytest.mark.parametrize("name", ["prior", None, "a"])
def test_the_risk_takes_the_offset(database, name):
    card = Scorecard([2], -1, 0.5, ["a"], has_offset=True, offset_name=name)
    table = pd.DataFrame({"a": [1.0, 2, 3, 4], "prior": [0.5, -1e4, 1e4, np.nan]})
    table["offset"] = -table["prior"]
    offset = table[name or "offset"]
    expected = expit(table["a"] - 0.5 + offset)
    if database is None:
        exec(card.to_python(), space := {})
        found = [space["risk"]({"a": a}, own) for a, own in zip(table["a"][:3], offset, strict=False)]
        np.testing.assert_allclose(found, expected[:3], rtol=1e-11)
        with pytest.raises(TypeError, match="offset"):
            space["risk"]({"a": 1})
        with pytest.raises(ValueError, match="offset"):
            space["risk"]({"a": 1}, np.nan)
    else:
        np.testing.assert_allclose(
            database.select(card.to_sql(database.dialect), table), expected, rtol=1e-11
        )


def test_a_risk_for_each_horizon(database, card, patients, scores):
    card = card.replace(horizons=[0.5, 30, 365], hazard_shares=[0, 0.25, 1])
    space, table = {}, patients[:20]
    for horizon, share in [(None, 1), *zip(card.horizons, card.hazard_shares, strict=True)]:
        expected = 1 - (1 + np.exp(scores[:20] - 3.0)) ** -share
        if database is None:
            exec(card.to_python(horizon=horizon), space)
            found = [space["risk"](row) for row in table.to_dict("records")]
        else:
            found = database.select(card.to_sql(database.dialect, horizon=horizon), table)
        np.testing.assert_allclose(found, expected, rtol=1e-11)
        np.testing.assert_allclose(card.predict_proba(table, horizon=horizon)[:, 1], expected, rtol=1e-11)


def test_the_python_function_takes_any_of_the_horizons():
    card, space = Scorecard([5], 0, 1.0, ["a"], horizons=[30, 365], hazard_shares=[0.5, 1]), {}
    exec(card.to_python(), space)
    assert [space["risk"]({"a": a}, 30) for a in (-1e9, 0, 1e9)] == pytest.approx([0, 1 - 0.5**0.5, 1])
    with pytest.raises(ValueError, match="30, 365"):
        space["risk"]({"a": 0}, 60)
    for export in (card.to_python, card.to_sql):
        with pytest.raises(ValueError, match="no risk by 60"):
            export(horizon=60)
        with pytest.raises(ValueError, match="same at every horizon"):
            export(output="score", horizon=30)
    assert card.to_sql(horizon=30).startswith("/* The risk by 30. */")


def test_an_export_says_that_nothing_was_found(check):
    X, y = pd.DataFrame({"a": [0, 0, 1, 1] * 10}), [0, 1, 0, 1] * 10
    card = RiskScoreClassifier().fit(X, y).scorecard_
    target = card.settings["fitted_to"] | {"kind": "given", "name": "*/ ; DROP TABLE t; /*! ? %s :a '"}
    for each in (card, card.replace(settings=card.settings | {"fitted_to": target})):
        for output in ("risk", "score"):
            assert "Nothing was found" in each.to_python(output=output).splitlines()[1]
            assert each.to_sql(output=output).startswith("/* Nothing was found: ")
            assert check(each, X[:1], output) == [0.5 if output == "risk" else 0]
        assert "Nothing was found" in each.to_pmml()
    assert "Nothing" not in Scorecard([0], 0).to_python() + Scorecard([0], 0).to_sql()


def test_a_fitted_card(check, patients, died):
    table = patients.assign(chol=(patients["chol"] / 7).round(1).astype(np.float32))
    model = RiskScoreClassifier(binarize=True, max_size=3, coef_bounds=(0, 5)).fit(table, died)
    assert None not in check(model.scorecard_, table[:80], "risk")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("file", "label", "positive"),
    [("heart_disease", "HeartDisease", [1, 2, 3, 4]), ("german_credit", "default", 2)],
)
def test_cards_of_public_tables(check, data_dir, file, label, positive):
    table = pd.read_csv(data_dir / "raw" / f"{file}.csv")
    y = table.pop(label)
    model = RiskScoreClassifier(positive=positive, binarize=True, max_size=8, certify=False).fit(table, y)
    rows = table[list(model.scorecard_.columns)][::4].map(
        lambda cell: str(cell) if isinstance(cell, bool) else cell
    )
    assert None not in check(model.scorecard_, rows, "risk")


def test_standard_sql_is_an_error_where_double_quotes_make_a_string(database, card, patients):
    if database is None or database.dialect != "mysql":
        pytest.skip("only MySQL reads them so")
    for each in (card, by_powers(Rule(Source("age"), "at_least", 50))):
        with pytest.raises(Exception, match="syntax"):
            database.select(each.to_sql(), patients[:2])


@pytest.mark.parametrize("keywords", [{"dialect": "excel"}, {"dialect": ""}, {"output": "points"}])
def test_unknown_sql_options(card, keywords):
    with pytest.raises(ValueError, match=next(iter(keywords))):
        card.to_sql(**keywords)


@pytest.mark.parametrize("name", ["two words", "class", "float", "f(): pass\ndef g"])
def test_a_function_name_must_be_usable(card, name):
    with pytest.raises(ValueError, match="name"):
        card.to_python(name)
