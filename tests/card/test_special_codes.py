"""Special codes and merged categories get the same points from a card, its bands, its file and exports."""

import numpy as np
import pandas as pd
import pytest
from databases import by_powers, in_python

from lcpa import Scorecard
from lcpa.card.band_rows import band_positions
from lcpa.card.conditions import Rule, Source

# The code 15 is the midpoint of two thresholds, 20 is a threshold, and 0.7 differs in single precision.
X = Source("x", blanks=True, special=(-7.0, 0.7, 15.0, 20.0, 99.0), unseen_special=(-9.0,), censored=True)
CODES = by_powers(
    Rule(X, "below", 10),
    Rule(X, "at_least", 20),
    Rule(X, "equals", -7.0),
    Rule(X, "differs", 99.0),
    Rule(X, "missing"),
)
NUMBERS = {-8: 9, -7: 12, 0.7: 8, 5: 9, 14: 8, 15: 8, 20: 8, 21: 10, 99: 0, 100: 10, np.nan: 16, -9: np.nan}
TEXTS = {"-7": 12, "-7.0": 12, "99": 0, ">=99": 10, "99+": 10, ">60": 10, "<=-7": 9, "<5": 9, "-9": np.nan}

JOB = Source("x", "text", ("clerk", "other"), merged=(("cook", "other"), ("Pilot", "other"), ("7", "other")))
GROUPS = by_powers(Rule(JOB, "equals", "other"))
JOBS = {"clerk": 0, "other": 1, "cook": 1, "COOK": 1, "pilot": 1, "7": 1, "vet": np.nan}

CASES = pytest.mark.parametrize(
    ("card", "cells", "dtype"),
    [
        (CODES, NUMBERS, "float64"),
        (CODES, NUMBERS, "float32"),
        (CODES, TEXTS, object),
        (GROUPS, JOBS, object),
    ],
    ids=["doubles", "singles", "texts", "merged"],
)


@CASES
def test_scores_and_bands(card, cells, dtype):
    table, expected = pd.DataFrame({"x": pd.Series(list(cells), dtype=dtype)}), list(cells.values())
    card = Scorecard.from_dict(card.to_dict())
    np.testing.assert_array_equal(card.scores(table, unseen="nan"), expected)
    bands, positions = band_positions(card, table)["x"]
    np.testing.assert_array_equal(np.array([*(band.points for band in bands), np.nan])[positions], expected)


@CASES
def test_exports(database, card, cells, dtype):
    table = pd.DataFrame({"x": pd.Series(list(cells), dtype=dtype)})
    if database is None:
        found = in_python(card, table, "score")
    else:
        found = database.select(card.to_sql(database.dialect, "score"), table)
    np.testing.assert_array_equal(found, list(cells.values()))


def test_each_code_is_a_band_though_it_has_no_line():
    assert [(band.label, band.points) for band in CODES.bands()["x"]] == [
        ("under 10", 9),
        ("10 to under 20", 8),
        ("20 or more", 10),
        ("code -7", 12),
        ("code 0.7", 8),
        ("code 15", 8),
        ("code 20", 8),
        ("code 99", 0),
        ("blank", 16),
    ]


def test_a_code_is_not_far_outside_the_training_range():
    source = Source("x", special=(999.0,), span=(0.0, 60.0))
    assert list(by_powers(Rule(source, "at_least", 30)).far_values({"x": [999, 998, 20]})) == [1]


def test_the_worst_band_may_be_a_code():
    source = Source("x", special=(-7.0,))
    card = by_powers(Rule(source, "at_least", 30), Rule(source, "equals", -7.0))
    assert card.scores({"x": [np.nan]}, unseen="worst").tolist() == [2]


@pytest.mark.parametrize(
    "fields",
    [
        {"special": (1.0, 1.0)},
        {"special": (1.0,), "unseen_special": (1.0,)},
        {"special": (1.0,), "missing": ("1",)},
        {"special": (1.0,), "levels": (0.0, 1.0)},
        {"kind": "text", "levels": ("a", "b"), "merged": (("a", "b"),)},
        {"kind": "text", "levels": ("a", "b"), "merged": (("c", "d"),)},
        {"kind": "text", "levels": ("a", "b"), "merged": (("c", "a"), ("c", "b"))},
    ],
    ids=str,
)
def test_a_column_that_contradicts_itself_is_refused(fields):
    with pytest.raises(ValueError, match=r"invalid (special|merged)"):
        Source("x", **fields)


def test_the_points_table_writes_a_code_as_the_file_has_it():
    months = Source("months", special=(-7.0, 0.5))
    card = Scorecard([1, 2], 0, rules=[Rule(months, "equals", code) for code in months.special])
    assert ",[-7]," in card.to_csv() and ",[0.5]," in card.to_csv()
