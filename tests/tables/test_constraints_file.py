"""The constraints file: every kind of entry, clear errors, and no crash on any damage."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lcpa.constraints import AtLeast, AtMost, Implies, Linear, MaxGroups, OperatingPoint, RiskRange
from lcpa.front.constraints_file import load_constraints, parse_constraints
from lcpa.front.features.options import ColumnOptions
from lcpa.front.prepare import prepare

FILE = """\
[columns.age]
cuts = [40, 65]
direction = "increasing"
max_thresholds = 1
required = true
missing = [-1]
categorical = false
[coef_bounds]
"sex = Male" = [0, 2]
[[at_most]]
features = ["age", "sex"]
n = 1
[[at_least]]
features = ["age"]
n = 1
[[implies]]
feature = "sex"
any_of = ["age"]
[[max_groups]]
groups = [["age"], ["sex"]]
n = 1
[[risk_range]]
example = { age = 70, sex = "Male" }
low = 0.5
[[linear]]
coef = { "age >= 40" = 1 }
used = { sex = 2 }
high = 4
[operating_point]
sensitivity = 0.9
by = "sex"
[l0_penalty]
age = 0.01
[variables]
person = ["age", "sex"]
"""
FUZZ = settings(max_examples=6 * settings().max_examples)


def test_every_kind_of_entry(tmp_path):
    (tmp_path / "c.toml").write_text(FILE, encoding="utf-8-sig", newline="\r\n")
    file = load_constraints(tmp_path / "c.toml")
    assert file.columns == {"age": ColumnOptions((40, 65), "increasing", 1, False, True, ("-1",))}
    assert file.feature_bounds == {"sex = Male": (0, 2)}
    assert file.constraints[:-1] == [
        AtMost(["age", "sex"], 1),
        AtLeast(["age"], 1),
        Implies("sex", ["age"]),
        MaxGroups([["age"], ["sex"]], 1),
        RiskRange({"age": 70, "sex = Male": 1}, low=0.5),
        Linear({"age >= 40": 1}, {"sex": 2}, high=4),
    ]
    assert repr(file.constraints[-1]) == repr(OperatingPoint(0.9, by="sex"))
    assert (file.l0_penalty, file.variables) == ({"age": 0.01}, {"person": ["age", "sex"]})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("n = ", "not valid TOML"),
        ("a = " + "[" * 5000, "not valid TOML"),
        ("[[atmost]]", "did you mean 'at_most'"),
        ("[[at_most]]\nfeatures = ['a']", r"\[\[at_most\]\] number 1: .*missing required field `n`"),
        ("[[at_most]]\nfeature = ['a']\nn = 1", "did you mean 'features'"),
        ("[[at_most]]\nfeatures = ['a']\nn = '1'", r"got `str` - at `\$.n`"),
        ("[[at_most]]\nfeatures = { a = 1 }\nn = 1", r"at `\$.features`"),
        ("[[linear]]\ncoef = { a = 1 }", "limits nothing"),
        ("[[risk_range]]\nexample = {}\nlow = 90", "at most 1"),
        ("[coef_bounds]\na = [3, 1]", "crossed"),
        ("coef_bounds = [0, 5]", r"at `\$.coef_bounds`"),
        ("[columns.emp.rate]\ncuts = [1]", "in quotes"),
    ],
    ids=lambda value: value[:30],
)
def test_errors_name_the_file_and_the_cause(tmp_path, text, message):
    (tmp_path / "c.toml").write_text(text)
    with pytest.raises(ValueError, match=f"c.toml: .*{message}"):
        load_constraints(tmp_path / "c.toml")


def loads_or_explains(text):
    table = {"age": np.arange(60) % 30 * 3, "sex": ["Male", "Female"] * 30}
    try:
        problem = prepare(
            table, np.arange(60) % 3 == 0, binarize=True, **vars(parse_constraints(text))
        ).problem
    except ValueError as error:
        assert len(str(error)) > 10
    else:
        assert (problem.low <= problem.high).all()
        assert not any(np.isnan([row.low, row.high, *row.coef.values()]).any() for row in problem.rows)


NAMES = st.sampled_from(["age", "sex", "age >= 40", "age >= 1e999", "sex = Male", "", "x"]).map(json.dumps)
VALUES = st.recursive(
    NAMES
    | st.sampled_from(
        ["0", "1", "-1", "0.5", "nan", "inf", "-inf", "1e308", "9" * 400, "true", "2024-01-01"]
    ),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]")
        | st.dictionaries(NAMES, inner, max_size=2).map(
            lambda items: "{" + ", ".join(f"{key} = {value}" for key, value in items.items()) + "}"
        )
    ),
    max_leaves=4,
)


@FUZZ
@given(st.sampled_from([line for line in FILE.splitlines() if " = " in line]), VALUES)
def test_fuzz_values(line, value):
    loads_or_explains(
        FILE.replace(line, f"{line.rpartition(' = [')[0] or line.partition(' = ')[0]} = {value}")
    )


@FUZZ
@given(st.integers(0, len(FILE)), st.integers(0, 30), st.text(max_size=3))
def test_fuzz_text(start, length, inserted):
    loads_or_explains(FILE[:start] + inserted + FILE[start + length :])
