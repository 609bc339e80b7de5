"""Rules mean the same on every kind of table, and their names and bands say what they do."""

import math
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lcpa import Problem, Scorecard
from lcpa.base.numerals import parse_measurement, parse_number
from lcpa.card import scoring
from lcpa.card.conditions import COMPARISONS, Rule, Source, apply_rules
from lcpa.card.parsing import parse_rules
from lcpa.card.partition import partition

CHOL = Source("chol", blanks=True, missing=("0",))
SEX = Source('it\'s "sex"', "text", ("Male", "Fe'male"), spellings=("male",))
FBS = Source("fbs", "boolean", ("false", "true"), blanks=True)
WARD = Source("ward", levels=(1.0, 7.0))
RULES = [
    Rule(CHOL, "at_least", -5),
    Rule(CHOL, "at_least", 200.5),
    Rule(CHOL, "missing"),
    Rule(SEX, "equals", "Male"),
    Rule(FBS, "equals", "false"),
    Rule(FBS, "missing"),
    Rule(WARD, "equals", 7.0),
    Rule(Source("dose")),
]
TABLE = {
    "chol": [200.5, 200.4, None, 0.0, 250.0, 250.0, 250.0],
    SEX.name: ["Male", "Fe'male", "male", " Male ", "Other", "Male", "Male"],
    "fbs": [True, False, None, False, True, True, True],
    "ward": [1, 7, 7, 1, 1, 3, 1],
    "dose": [0.5, 2.0, -1.0, 0.0, 1.0, 1.0, None],
}
EXPECTED = [
    [1, 1, 0, 1, 0, 0, 0, 0.5],
    [1, 0, 0, 0, 1, 0, 1, 2],
    [0, 0, 1, 1, 0, 1, 1, -1],
    [0, 0, 1, 1, 1, 0, 0, 0],
]
UNSCORABLE = [False] * 4 + [True] * 3

FORMS = {
    "lists": dict,
    "object arrays": lambda table: {name: np.array(cells, dtype=object) for name, cells in table.items()},
    "text": lambda table: {n: ["?" if c is None else str(c) for c in cells] for n, cells in table.items()},
    "pandas": pd.DataFrame,
    "pandas nullable": lambda table: pd.DataFrame(table).convert_dtypes(),
    "pandas arrow": lambda table: pd.DataFrame(table).convert_dtypes(dtype_backend="pyarrow"),
    "pandas categories": lambda table: pd.DataFrame(table).astype("category"),
    "pandas sparse": lambda table: pd.DataFrame(table).astype({"dose": pd.SparseDtype(float, 0)}),
    "arrow": pa.table,
    "arrow arrays": lambda table: {name: pa.array(cells) for name, cells in table.items()},
    "arrow dictionaries": lambda table: pa.table(
        {n: pa.array(c).dictionary_encode() for n, c in table.items()}
    ),
    "polars wide numbers": lambda table: pl.DataFrame(table).cast(
        {"ward": pl.Int128, "chol": pl.Decimal(9, 1)}
    ),
    "polars": pl.DataFrame,
    "polars categories": lambda table: pl.DataFrame(table).cast({SEX.name: pl.Categorical}),
}


@pytest.mark.parametrize("form", FORMS)
def test_rules_apply_as_printed(form):
    features = apply_rules(RULES, FORMS[form](TABLE))
    assert features.values[:4].tolist() == EXPECTED
    assert features.unscorable.tolist() == UNSCORABLE
    notes = features.notes()
    assert "'Other', a category not seen" in notes[4] and "ward is '3'" in notes[5] and "blank" in notes[6]
    with pytest.raises(ValueError, match="3 of 7 rows.*data row 5"):
        features.check()


def test_names():
    assert [rule.name for rule in RULES[1:3] + RULES[4:]] == [
        *("chol >= 200.5", "chol is missing", "fbs = false", "fbs is missing", "ward = 7", "dose")
    ]


def test_one_row_as_a_mapping_and_missing_columns():
    assert (
        apply_rules(RULES, {name: cells[1] for name, cells in TABLE.items()}).values.tolist() == EXPECTED[1:2]
    )
    with pytest.raises(ValueError, match="no column 'chol'"):
        apply_rules(RULES[:1], {"other": [1]})


def test_only_single_precisions_own_form_of_a_threshold_counts_as_it():
    cells = [float(np.float32(0.7)), 0.69999999, math.nextafter(0.7, 0), 0.7]
    assert apply_rules([Rule(Source("x"), "at_least", 0.7)], {"x": cells}).values.ravel().tolist() == [
        1,
        0,
        0,
        1,
    ]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_go_by_name_and_durations_are_days(frame):
    table = frame({"stay": [timedelta(hours=36), timedelta(0)], "b": [1, 2]})
    assert Scorecard([10, 2], 0, 1.0, ["b", "stay"]).scores(table).tolist() == [13, 20]
    assert Problem(frame({"b": [1, 2], "a": [0.5, 1]}), [0, 1]).feature_names == ("b", "a")


def test_labels_and_features_of_types_that_numpy_lacks():
    X = pl.DataFrame({"a": pl.Series([1, 2, 3], dtype=pl.Int128), "b": [timedelta(days=2)] * 3})
    problem = Problem(X, pl.Series([0, 1, 0], dtype=pl.Int128))
    assert problem.X.tolist() == [[1, 2], [2, 2], [3, 2]] and problem.event == (1,)
    with pytest.raises(ValueError, match="missing label"):
        Problem(X, pa.chunked_array([pa.array(["yes", "no", None]).dictionary_encode()]))


def test_a_lazy_frame_is_refused():
    with pytest.raises(ValueError, match="collect"):
        Scorecard([1], 0, 1.0, ["a"]).scores(pl.LazyFrame({"a": [1]}))


@pytest.mark.parametrize(
    ("text", "decimal", "number"),
    [
        ("1,234.5", None, 1234.5),
        ("$1,234", None, 1234),
        ("1,234", None, None),
        ("1,234", ".", 1234),
        ("1,234", ",", 1.234),
        ("1.234,5", ",", 1234.5),
        ("(12)", None, -12),
        *((text, None, None) for text in ("1_2", "$", "-", "e5", "12%", "1,5")),
    ],
)
def test_numbers(text, decimal, number):
    found = parse_number(text, decimal)
    assert math.isnan(found) if number is None else found == number


def test_measurements():
    assert parse_measurement("< 0,5 mg/dL", ",") == ("<", 0.5, "mg/dL")
    assert parse_measurement("90+") == (">=", 90, "")
    assert [parse_measurement(text) for text in ("660-669", "A11", "%", "2020-01-01")] == [None] * 4


def test_a_number_in_another_unit_is_not_scored():
    features = apply_rules([Rule(Source("rate"), "at_least", 0.1)], {"rate": ["0.2", "5%"]})
    assert features.unscorable.tolist() == [False, True]


GRADE = Source("size<5cm", "text", ("< 0 DM", "0 = 0", "> 9", "n is missing"), blanks=True, ordered=3)


def test_each_name_parses_back_to_its_rule():
    rules = [Rule(GRADE, test, level) for test in COMPARISONS for level in GRADE.levels[:3]]
    rules += [*RULES, *(rule.opposite for rule in RULES[:-1]), Rule(GRADE, "missing")]
    rules.append(Rule(GRADE, "equals", "n is missing"))
    assert parse_rules([rule.name for rule in rules], {rule.source for rule in rules}) == tuple(rules)


def test_typed_in_names():
    rules = parse_rules(
        ["age≥65", "sex == M", "smoker = Yes", "rate > 5%", "gene = aa", "chol is missing", "bmi"]
    )
    assert [rule.name for rule in rules[:4]] == ["age >= 65", "sex = M", "smoker = Yes", "rate > 5"]
    table = {
        "age": [65, 3],
        "sex": ["M", "F"],
        "smoker": [True, "no"],
        "rate": ["6%", 5],
        "gene": ["aa", "AA"],
    }
    features = apply_rules(rules, table | {"chol": [None, 200], "bmi": [1, 0]})
    assert features.values.tolist() == [[1] * 7, [0] * 7] and not features.faults


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("grade >= C", "not a number"),
        ("50 <= age < 65", "two comparisons"),
        ("age >=", "needs a column and a value"),
        ("fbs = maybe", "no category 'maybe'"),
        ("fbs >= true", "no place in an order"),
        ("ward = 2", "never 2"),
        ("chol", "needs a condition"),
    ],
)
def test_names_that_are_no_rule(name, message):
    with pytest.raises(ValueError, match=message):
        parse_rules([name], [FBS, WARD, CHOL])


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(list(COMPARISONS)), st.integers(-2, 2)), min_size=1, max_size=5))
def test_each_number_lies_in_one_part_which_knows_its_rules(conditions):
    rules = [Rule(CHOL, test, float(value)) for test, value in conditions] + [Rule(CHOL, "missing")]
    *parts, blank = partition(rules)
    assert blank.blank and blank.meets == (*[False] * len(conditions), True)
    for x in np.arange(-3, 3.5, 0.5):
        (part,) = [
            p
            for p in parts
            if (p.low < x or (p.low_closed and p.low == x))
            and (x < p.high or (p.high_closed and p.high == x))
        ]
        assert part.meets == (*(COMPARISONS[test][1](x, value) for test, value in conditions), False)


def test_parts_of_categories():
    parts = partition([Rule(GRADE, "at_least", "0 = 0")])
    assert [part.meets[0] for part in parts] == [False, True, True, False, False] and parts[-1].blank
    assert [(part.levels, part.other) for part in partition(parse_rules(["sex != M"]))] == [
        (("M",), False),
        ((), True),
    ]


def test_notes_on_numbers_far_outside_training():
    card = Scorecard([1], 0, rules=[Rule(Source("age", span=(20, 90), missing=("999",)), "at_least", 60)])
    notes = scoring.range_notes(card, {"age": [15, 100, 300, 0.45, 999]})
    assert list(notes) == [2, 3] and notes[2] == "age is 300, far outside the training range of 20 to 90"
    plain = Scorecard([0, 1], 0, ranges={1: (1, 10, True)})
    assert list(scoring.range_notes(plain, np.array([[99, 5], [0, 99]]))) == [1]
