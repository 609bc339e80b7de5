"""Scoring rows in each form they come in."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.special import expit

from lcpa import Scorecard

PLAIN = Scorecard([2, 0, -5], 1, 0.5, ["a", "b", "c"])
X = np.array([[1, 7, 0], [0, 7, 100], [127, 0, 1]])
FORMS = {
    "int8": lambda X: X.astype(np.int8),
    "float32": lambda X: X.astype(np.float32),
    "objects": lambda X: X.astype(object),
    "lists": lambda X: X.tolist(),
    "csr": sparse.csr_matrix,
    "csc": lambda X: sparse.csc_array(X.astype(np.uint8)),
    "coo": sparse.coo_array,
    "pandas": lambda X: pd.DataFrame({"c": X[:, 2], "other": "text", "a": X[:, 0]}, index=[5, 3, 4]),
    "nullable": lambda X: pd.DataFrame(X, columns=list("abc")).convert_dtypes(),
    "polars": lambda X: pl.DataFrame({"c": X[:, 2], "a": X[:, 0]}),
    "mapping": lambda X: {"a": X[:, 0], "c": list(X[:, 2])},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_formula(form):
    assert PLAIN.scores(FORMS[form](X)).tolist() == [2, -500, 249]
    log_odds = np.array([1.5, -249.5, 125])
    expected = np.column_stack([expit(-log_odds), expit(log_odds)])
    np.testing.assert_allclose(PLAIN.predict_proba(FORMS[form](X)), expected, rtol=1e-13)


@pytest.mark.parametrize("form", FORMS)
def test_a_card_without_features_scores_every_row(form):
    assert (
        PLAIN.replace(coef=[0, 0, 0], intercept=PLAIN.intercept, scale=PLAIN.scale)
        .predict_proba(FORMS[form](X))[:, 1]
        .tolist()
        == [expit(0.5)] * 3
    )


@pytest.mark.parametrize(
    "form", ["float32", "objects", "lists", "csr", "coo", "pandas", "nullable", "polars"]
)
def test_a_blank_is_an_error_only_in_a_used_column(form):
    holed = X.astype(float)
    holed[0, 1] = np.nan
    assert PLAIN.scores(FORMS[form](holed)).tolist() == [2, -500, 249]
    holed[2, 0] = np.nan
    with pytest.raises(ValueError, match="data row 3, a is blank"):
        PLAIN.predict_proba(FORMS[form](holed))
    assert PLAIN.scores(FORMS[form](holed), unseen="zero").tolist() == [2, -500, -5]


@pytest.mark.parametrize("convert", [lambda t: t, lambda t: t.astype("string"), pl.from_pandas])
def test_raw_rows_go_through_the_rules(card, patients, scores, convert):
    assert card.columns == ("age", "pain", "chol", "smoker")
    assert card.scores(convert(patients)).tolist() == scores.tolist()


def test_one_row_and_no_rows(card, patients, scores):
    assert card.scores(patients.iloc[3]).tolist() == card.scores(patients.iloc[3].to_dict()).tolist()
    assert card.scores(patients.iloc[3]).tolist() == [scores[3]]
    assert card.predict_proba(patients[:0]).shape == PLAIN.predict_proba(X[:0]).shape == (0, 2)


def test_what_training_never_saw(card):
    rows = {
        "age": [75, None, 75],
        "pain": ["dull", "sharp", "burning"],
        "chol": [None] * 3,
        "smoker": ["no"] * 3,
    }
    with pytest.raises(ValueError, match="2 of 3 rows.*age is blank.*unseen="):
        card.predict_proba(rows)
    assert card.scores(rows, unseen="zero").tolist() == [1, 1, 1]
    assert np.isnan(card.predict_proba(rows, unseen="nan")).tolist() == [[False] * 2, [True] * 2, [True] * 2]
    scores, notes = card.score_rows(rows)
    assert scores[0] == 1 and np.isnan(scores[1:]).all() and set(notes) == {1, 2} and "burning" in notes[2]


def test_only_a_card_without_names_takes_a_frame_by_position():
    nameless = Scorecard([2, 0, -5], 1)
    for frame in (pd.DataFrame(X), pl.DataFrame(X), pd.DataFrame(X[:, ::-1], columns=["x2", "x1", "x0"])):
        assert nameless.scores(frame).tolist() == [2, -500, 249]
    with pytest.raises(ValueError, match="no column 'a', 'c'"):
        PLAIN.scores(pd.DataFrame(X))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: PLAIN.scores(X[:, :2]), "3 columns"),
        (lambda: PLAIN.scores(X[0]), "shape is \\(3,\\)"),
        (lambda: PLAIN.scores([[1, 2, 3], [1]]), "differ in length"),
        (lambda: PLAIN.scores([[np.inf, 0, 0]]), "not a finite number"),
        (lambda: PLAIN.scores([["old", 0, 0]]), "'old'"),
        (lambda: PLAIN.scores([[1e308, 0, 1e308]]), "overflows"),
        (lambda: PLAIN.scores(np.ma.masked_equal(X, 127)), "a is blank"),
        (lambda: PLAIN.scores(X, unseen="ignore"), "unseen"),
        (lambda: Scorecard([1.5], 0), "whole"),
        (lambda: Scorecard([[1]], 0), "coef"),
        (lambda: Scorecard([1], np.nan), "intercept"),
        (lambda: Scorecard([1], 0, 0), "scale"),
        (lambda: Scorecard([1, 1], 0, 1, ["a", "a"]), "feature_names"),
        (lambda: Scorecard([1], 0, 1, ["a"], rules=[None]), "no rule"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_changed_card_loses_its_certificate():
    proved = PLAIN.replace(objective=0.5, certificate={"status": "optimal"})
    assert proved.replace(label_name="ill").certificate == {"status": "optimal"}
    assert (proved.replace(intercept=2).certificate, proved.replace(intercept=2).objective) == ({}, None)
    with pytest.raises(ValueError, match="read-only"):
        proved.coef[0] = 1


def test_pickle(card):
    assert pickle.loads(pickle.dumps(card)).to_dict() == card.to_dict()
