"""Which features a raw table gives, and how options and constraints on its columns reach the problem."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.utils.estimator_checks import parametrize_with_checks

from lcpa import Binarizer
from lcpa.constraints import AtLeast, AtMost, Implies, Linear, MaxGroups, RiskRange
from lcpa.front.features.options import Binning
from lcpa.front.features.thresholds import choose_thresholds
from lcpa.front.prepare import prepare

N = 400
rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "age": rng.integers(18, 90, N),
        "chol": np.where(rng.random(N) < 0.1, 0, rng.normal(220, 40, N).round(1)),
        "sex": rng.choice(["Female", "Male"], N),
        "pain": rng.choice(["none", "unknown", "sharp", None], N),
        "smoker": rng.random(N) < 0.3,
        "ward": rng.choice([3, 11, 25], N),
    }
)
Y = rng.random(N) < FRAME["age"] / 120


def names(table, y=None, **parameters):
    return list(Binarizer(**parameters).fit(table, y).get_feature_names_out())


def notices(table, y=None, **parameters):
    return " ".join(Binarizer(**parameters).fit(table, y).notices_)


def test_each_kind_of_column():
    found = names(FRAME)
    assert [name for name in found if not name.startswith(("age", "chol"))] == [
        *("sex = Male", "pain = none", "pain = sharp", "pain = unknown", "pain is missing"),
        *("smoker = true", "ward >= 11", "ward >= 25"),
    ]
    cuts = [int(name.removeprefix("age >= ")) for name in found if name.startswith("age")]
    assert [np.mean(FRAME["age"] < cut) for cut in cuts] == pytest.approx(np.arange(1, 10) / 10, abs=0.04)


def test_features_are_what_their_names_say():
    binarizer = Binarizer().set_output(transform="pandas")
    for name, column in binarizer.fit_transform(FRAME[["age", "chol"]]).items():
        assert (column == FRAME.eval(name)).all()


def test_pandas_polars_and_text_agree():
    expected = Binarizer().fit_transform(FRAME)
    for table in (pl.from_pandas(FRAME), FRAME.astype("string"), FRAME.astype(object)):
        binarizer = pickle.loads(pickle.dumps(Binarizer().fit(table)))
        assert list(binarizer.get_feature_names_out()) == names(FRAME)
        assert np.array_equal(binarizer.transform(table), expected)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.lists(st.integers(-(10**6), 10**6) | st.integers(0, 3), min_size=2, max_size=80),
    st.sampled_from([1, 0.1, 1e-9, 1e9, 1 / 3]),
    st.sampled_from([np.float32, np.float64]),
    st.integers(1, 5),
)
def test_thresholds_split_differently_with_enough_rows_on_each_side(cells, unit, dtype, least):
    values = (np.array(cells) * unit).astype(dtype)
    distinct, counts = np.unique(values, return_counts=True)
    cuts = choose_thresholds(distinct, counts.astype(float), 10, least)
    above = [int((values >= cut).sum()) for cut in cuts]
    assert len(set(above)) == len(above) <= 11
    assert all(least <= count <= len(values) - least for count in above)
    assert bool(cuts) == any(least <= (values >= value).sum() <= len(values) - least for value in distinct)
    assert unit != 1 or all(cut.is_integer() for cut in cuts)


def test_a_column_that_is_nearly_all_one_value_still_splits():
    assert names({"gain": [0] * 380 + list(range(1000, 1200, 10))}) == [
        f"gain >= {k}" for k in (1000, 1050, 1100, 1150)
    ]


def test_a_weight_is_a_repeated_row():
    weights = np.random.default_rng(1).integers(0, 4, N)
    weighted = Binarizer().fit(FRAME, sample_weight=weights)
    assert list(weighted.get_feature_names_out()) == names(FRAME.loc[FRAME.index.repeat(weights)])
    assert Binarizer().fit(FRAME, sample_weight=np.full(N, 1 / 1024)).rules_ == Binarizer().fit(FRAME).rules_


def test_rare_categories_are_known_but_get_no_feature():
    table = {"c": ["a"] * 50 + ["b"] * 48 + ["rare"] * 2}
    assert names(table) == ["c = a", "c = b"]
    assert names(table, min_count=2) == ["c = a", "c = b", "c = rare"]
    assert Binarizer().fit(table).transform({"c": ["rare"]}).tolist() == [[0, 0]]
    with pytest.raises(ValueError, match="'new', a category not seen"):
        Binarizer().fit(table).transform({"c": ["new"]})
    assert Binarizer(unseen="zero").fit(table).transform({"c": ["new"]}).tolist() == [[0, 0]]


def test_spellings_of_one_category_are_merged_but_letter_codes_and_signs_are_not():
    assert names({"c": ["Male"] * 20 + ["male", "MALE."] * 5 + ["Female"] * 20}) == ["c = Male"]
    assert names({"c": ["a", "A", "b"] * 20}) == ["c = A", "c = a", "c = b"]
    assert names({"c": ["+", "-", "?"] * 20}) == ["c = +", "c = -", "c is missing"]


def test_a_stray_word_among_few_numbers_is_reported():
    assert "because it has '3+'" in notices({"children": ["0", "1", "2", "3+"] * 20})


@pytest.mark.parametrize(
    "column",
    [
        {"customer": [f"C-{k}" for k in range(N)]},
        {"row": np.random.default_rng(0).permutation(N) + 1000},
        {"patientID": np.arange(N) // 5 * 37},
        {"column1": np.random.default_rng(0).integers(10**6, 10**7, N)},
        {"visit": [f"2024-01-{k % 9 + 1:02}" for k in range(N)]},
        {"visit_date": np.arange(N) % 50 + 45_000},
    ],
    ids=lambda column: next(iter(column)),
)
def test_identifiers_and_dates_are_left_out_with_a_notice(column):
    assert names(FRAME.assign(**column)) == names(FRAME)
    assert f"Left out {next(iter(column))!r}" in notices(FRAME.assign(**column))


def test_a_long_table_tells_identifiers_from_numbers_kept_as_text():
    table = {"who": [f"C-{k}" for k in range(21_000)], "paid": [f"{k}.5" for k in range(21_000)]}
    assert len(names(table)) == 9 and notices(table).startswith("Left out 'who'")


def test_measurements_that_never_repeat_stay_and_features_keeps_an_identifier():
    prices = np.random.default_rng(0).integers(10**5, 10**7, N)
    assert len(names({"price": prices, "sorted": np.sort(prices), "paid": prices / 7})) == 27
    assert len(names(FRAME.assign(id=np.arange(N)), features=["id"])) == 9


def test_a_column_that_gives_away_the_label():
    noise = np.random.default_rng(2).random(N)
    for leak in (np.where(Y, "dead", "alive"), Y + noise / 2, np.where(Y, noise, np.nan)):
        assert "'leak' almost gives away" in notices(FRAME.assign(leak=leak), Y)
    assert "gives away" not in notices(FRAME, Y)


def test_column_options():
    columns = {
        "age": {"cuts": [65, 40]},
        "chol": {"missing": 0, "cuts": [240]},
        "ward": {"categorical": True},
    }
    assert names(FRAME, columns=columns, features=list(columns)) == [
        *("age >= 40", "age >= 65", "chol >= 240", "chol is missing", "ward = 3", "ward = 11", "ward = 25")
    ]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"agee": {}}, "did you mean 'age'"),
        ({"age": {"cut": [1]}}, "did you mean 'cuts'"),
        ({"age": {"cuts": ["old"]}}, "must be a number"),
        ({"age": {"direction": "up"}}, "'increasing' or 'decreasing'"),
        ({"sex": {"cuts": [1]}}, "holds text"),
        ({"pain": {"direction": "increasing"}}, "no direction"),
    ],
)
def test_bad_options(columns, message):
    with pytest.raises(ValueError, match=message):
        prepare(FRAME, Y, binarize=True, columns=columns)


AGE = Binning({"age": {"cuts": [40, 65]}}, features=["age", "sex", "smoker"])
AGES = ["age >= 40", "age >= 65"]


def test_options_become_bounds_and_constraints():
    columns = {
        "age": {"cuts": [40, 65], "direction": "decreasing", "max_thresholds": 1},
        "smoker": {"direction": "increasing", "required": True},
    }
    problem = prepare(FRAME, Y, binarize=AGE, columns=columns, coef_bounds=(-3, 3)).problem
    assert problem.feature_names == (*AGES, "sex = Male", "smoker = true")
    assert (problem.low.tolist(), problem.high.tolist()) == ([-3, -3, -3, 0], [0, 0, 3, 3])
    assert problem.constraints == (AtMost(AGES, 1), AtLeast(["smoker = true"], 1))


@pytest.mark.parametrize(
    ("by_column", "by_feature"),
    [
        (AtMost(["age", "sex = Male"], 1), [AtMost([*AGES, "sex = Male"], 1)]),
        (Implies("age", ["sex"]), [Implies(age, ["sex = Male"]) for age in AGES]),
        (MaxGroups([["age"], ["sex"]], 1), [MaxGroups([AGES, ["sex = Male"]], 1)]),
        (Linear(used={"age": 2}, high=3), [Linear(used=dict.fromkeys(AGES, 2), high=3)]),
        (
            RiskRange({"age": 50, "smoker": True}, low=0.5),
            [RiskRange({"age >= 40": 1, "age >= 65": 0, "smoker = true": 1}, low=0.5)],
        ),
    ],
)
def test_a_column_stands_for_its_features(by_column, by_feature):
    assert list(prepare(FRAME, Y, binarize=AGE, constraints=[by_column]).problem.constraints) == by_feature


def test_a_feature_that_a_constraint_names_is_made():
    problem = prepare(FRAME, Y, binarize=AGE, constraints=[AtLeast(["age >= 63", "sex = Female"], 1)]).problem
    assert {"age >= 63", "sex = Female"} <= set(problem.feature_names)


def test_copies_of_a_feature_go_unless_constraints_could_tell_them_apart():
    table = FRAME[["sex"]].assign(gender=FRAME["sex"])
    assert prepare(table, Y, binarize=True).problem.feature_names == ("sex = Male",)
    assert prepare(table, Y, binarize=True, constraints=[AtLeast(["gender"], 1)]).problem.n_features == 2


@pytest.mark.parametrize("table", [FRAME[["sex"]], FRAME[["age"]].where(FRAME[["age"]] > 20)])
def test_text_and_blanks_point_to_binarize(table):
    with pytest.raises(ValueError, match=f"column '{table.columns[0]}' has .* binarize=True"):
        prepare(table, Y)


@parametrize_with_checks([Binarizer(unseen="zero")])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_numbers_in_the_range_of_spreadsheet_dates_get_a_notice():
    assert "'seen' runs from 45018" in notices({"seen": FRAME["age"] + 45_000})
    assert notices({"pay": FRAME["age"] * 1000}) == ""


@pytest.mark.parametrize("typed", ["town = Zu\u0308rich", "town\u00a0=\u00a0Zürich", "Town = zürich"])
def test_a_constraint_finds_a_name_that_looks_the_same(typed):
    table = {"town": ["Zürich", "Bern", "Chur", "Sion"] * 100}
    keywords = {"constraints": [AtLeast([typed], 1)], "coef_bounds": {typed: (1, 2)}}
    problem = prepare(table, Y, binarize=True, **keywords).problem
    assert problem.constraints == (AtLeast(["town = Zürich"], 1),)
    assert problem.low[problem.index_of("town = Zürich")] == 1
