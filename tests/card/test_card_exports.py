"""The exported Python function and SQL expression give `predict_proba`'s risks."""

import sqlite3

import duckdb
import numpy as np
import pandas as pd
import pytest

from lcpa import RiskScoreClassifier, Scorecard
from lcpa.card.conditions import Rule, Source


def in_python(card, table):
    space = {}
    exec(card.to_python(), space)
    assert set(space) == {"__builtins__", "risk"}

    def risk(row):
        try:
            return space["risk"](row)
        except ValueError:
            return np.nan

    return [risk(row) for row in table.to_dict("records")]


def in_sqlite(card, table):
    db = sqlite3.connect(":memory:")
    table.to_sql("t", db, index=False)
    return [np.nan if risk is None else risk for (risk,) in db.execute(f"SELECT {card.to_sql()} FROM t")]


def in_duckdb(card, table):
    db = duckdb.connect()
    db.register("t", table)
    rows = db.execute(f"SELECT {card.to_sql()} FROM t").fetchall()
    return [np.nan if risk is None else risk for (risk,) in rows]


@pytest.fixture(params=[in_python, in_sqlite, in_duckdb])
def check(request):
    def same(card, table):
        expected = card.predict_proba(table, unseen="nan")[:, 1]
        np.testing.assert_allclose(request.param(card, table), expected, rtol=1e-11, atol=1e-300)
        return expected

    return same


def test_rules_and_rows_that_cannot_be_scored(check, card, patients):
    patients = patients.astype({"age": float})
    patients.loc[1, "pain"], patients.loc[2, "age"], patients.loc[3, "smoker"] = "burning", np.nan, None
    assert np.flatnonzero(np.isnan(check(card, patients))).tolist() == [1, 2, 3]


def test_plain_columns_of_each_type(check):
    table = pd.DataFrame(
        {
            "narrow": np.array([127, -128, 0, 3], np.int8),
            "flag": [True, False, True, False],
            "real": [0.1, 1e-9, np.nan, -7.25],
        }
    )
    risks = check(Scorecard([5, -3, 2], -0.123456789012345, 0.0123456789012345, list(table)), table)
    assert np.isnan(risks).tolist() == [False, False, True, False]


def test_a_word_in_a_numeric_column_is_null_in_sqlite():
    risks = in_sqlite(Scorecard([1], -2, 1.0, ["a"]), pd.DataFrame({"a": ["2", "old", ""]}))
    assert risks[0] == 0.5 and np.isnan(risks[1:]).all()


def test_extreme_scores_do_not_overflow(check):
    risks = check(Scorecard([5], -1, 1.0, ["a"]), pd.DataFrame({"a": [-1e12, -100, 0, 1e12]}))
    assert risks[0] == 0 < risks[1] and risks[3] == 1


@pytest.mark.parametrize("intercept", [-2, 0, 1000])
def test_a_card_without_features(check, intercept):
    assert len(check(Scorecard([0], intercept), pd.DataFrame({"a": [1, 2]}))) == 2


def test_names_and_categories_stay_text(check, hostile):
    rules = [Rule(Source(name, "text", tuple(hostile)), "equals", name) for name in hostile]
    table = pd.DataFrame(dict.fromkeys(hostile, hostile))
    card = Scorecard(range(1, 8), -4, rules=rules, label_name=hostile[2], event=hostile)
    assert len(set(check(card, table))) == 7
    assert (
        len(set(check(Scorecard(range(1, 8), -4, 1.0, hostile), pd.DataFrame(np.eye(7), columns=hostile))))
        == 7
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("file", "label", "positive"),
    [("heart_disease", "HeartDisease", [1, 2, 3, 4]), ("german_credit", "default", 2)],
)
def test_cards_of_public_tables(check, data_dir, file, label, positive):
    table = pd.read_csv(data_dir / "raw" / f"{file}.csv")
    y = table.pop(label)
    model = RiskScoreClassifier(positive=positive, binarize=True, max_size=8, certify=False).fit(table, y)
    assert np.isfinite(check(model.scorecard_, table)).all()


@pytest.mark.parametrize("name", ["two words", "class", "float", "f(): pass\ndef g"])
def test_the_functions_name_is_checked(card, name):
    with pytest.raises(ValueError, match="name"):
        card.to_python(name)
