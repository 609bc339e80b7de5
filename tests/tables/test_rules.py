"""Rules mean the same on every kind of table, in JSON, in Python and in SQL."""

import json
import sqlite3

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

from lcpa.card import conditions_code
from lcpa.card.conditions import Rule, Source, apply_rules, rules_from_json, rules_to_json

CHOL = Source("chol", blanks=True, missing=("0",))
SEX = Source('it\'s "sex"', "text", ("Male", "Fe'male", "male"))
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


def test_a_float32_cell_meets_the_threshold_that_it_prints_as():
    rule = Rule(Source("x"), "at_least", 0.7)
    assert apply_rules([rule], {"x": np.array([0.7, 0.69], np.float32)}).values.ravel().tolist() == [1, 0]


def test_one_row_as_a_mapping_and_missing_columns():
    assert (
        apply_rules(RULES, {name: cells[1] for name, cells in TABLE.items()}).values.tolist() == EXPECTED[1:2]
    )
    with pytest.raises(ValueError, match="no column 'chol'"):
        apply_rules(RULES[:1], {"other": [1]})


def test_python_spelling():
    scope = {}
    exec(conditions_code.PYTHON_READER, scope)

    def features(row):
        cells = (eval(conditions_code.python_read(rule.source), scope, {"row": row}) for rule in RULES)
        return [
            eval(conditions_code.python_rule(r, "cell"), {"cell": c})
            for r, c in zip(RULES, cells, strict=True)
        ]

    for form in ("lists", "text", "pandas"):
        rows = pd.DataFrame(FORMS[form](TABLE), dtype=object).to_dict("records")
        assert [features(row) for row in rows[:4]] == EXPECTED
        for row in rows[4:]:
            with pytest.raises(ValueError, match="cannot score"):
                features(row)


@pytest.mark.parametrize("connect", [duckdb.connect, sqlite3.connect])
def test_sql_spelling(connect):
    db = connect(":memory:")
    types = zip(TABLE, ["DOUBLE", "VARCHAR", "BOOLEAN", "INTEGER", "DOUBLE"], strict=True)
    db.execute(f"CREATE TABLE t ({', '.join(f'{conditions_code.sql_name(n)} {kind}' for n, kind in types)})")
    db.executemany("INSERT INTO t VALUES (?, ?, ?, ?, ?)", list(zip(*TABLE.values(), strict=True)))
    scorable = " AND ".join(conditions_code.sql_scorable(rule.source) for rule in RULES)
    rows = db.execute(
        f"SELECT {', '.join(map(conditions_code.sql_rule, RULES))} FROM t WHERE {scorable}"
    ).fetchall()
    assert [list(row) for row in rows] == EXPECTED


def test_json_round_trip():
    assert rules_from_json(json.loads(json.dumps(rules_to_json(RULES)))) == tuple(RULES)


def damaged(data):
    """Copies with one part replaced or removed."""
    yield from (None, True, 3, float("nan"), 10**400, "x", [], [[]], {})
    if isinstance(data, dict):
        for key, value in data.items():
            yield {k: v for k, v in data.items() if k != key}
            yield from ({**data, key: part} for part in damaged(value))
    elif isinstance(data, list):
        for k, value in enumerate(data):
            yield from ([*data[:k], part, *data[k + 1 :]] for part in damaged(value))


def test_damaged_json_is_refused_or_still_usable():
    refused = 0
    for data in damaged(rules_to_json(RULES)):
        try:
            rules = rules_from_json(data)
        except ValueError:
            refused += 1
        else:
            assert np.isfinite(apply_rules(rules, TABLE).values).all()
    assert refused > 500
