import numpy as np
import pandas as pd
import polars as pl
import pytest

from lcpa import Problem

X = np.eye(4)


@pytest.mark.parametrize(
    ("y", "event"),
    [
        ([0, 1, 1, 0], (1,)),
        ([-1.0, 1.0, 1.0, -1.0], (1,)),
        ([2, 4, 4, 2], (4,)),
        (["9", "10", "10", "9"], ("10",)),
        ([False, True, True, False], (True,)),
        (np.array([[0], [1], [1], [0]]), (1,)),
        (np.array(["no", "yes", "yes", "no"]), ("yes",)),
        (["No", "YES", "yes", "no "], ("YES", "yes")),
        (["FALSE", "True", "True", "FALSE"], ("True",)),
        (pd.Series(["no", "yes", "yes", "no"], dtype="category"), ("yes",)),
        (pd.Series([False, True, True, False], dtype="boolean"), (True,)),
        (pl.Series(["no", "yes", "yes", "no"]), ("yes",)),
    ],
)
def test_the_event_is_evident(y, event):
    problem = Problem(X, y)
    assert (problem.y.tolist(), problem.event) == ([False, True, True, False], event)
    assert not isinstance(problem.event[0], np.generic)


@pytest.mark.parametrize(
    ("y", "positive", "event"),
    [
        (["survived", "died", "died", "survived"], "died", ("died",)),
        ([1, 0, 0, 1], 0, (0,)),
        (["yes", "no", "no", "yes"], "no", ("no",)),
        ([0, 3, 1, 0], [1, 3], (1, 3)),
        ([0, 3, 1, 0], np.array([3.0, 1.0]), (1, 3)),
        (["a", "b", "b", "c"], {"b"}, ("b",)),
    ],
)
def test_positive_names_the_event(y, positive, event):
    problem = Problem(X, y, positive=positive)
    assert (problem.y.tolist(), problem.event) == ([False, True, True, False], event)


@pytest.mark.parametrize(
    ("y", "positive", "message"),
    [
        (["survived", "died", "died", "survived"], None, "'died', 'survived'.*name it with positive"),
        ([0, 1, 2, 0], None, "3 labels.*positive"),
        (["yes", "false", "yes", "false"], None, "positive"),
        ([1, 1, 1, 1], None, "only one class"),
        (["yes", "Yes", "yes", "yes"], None, "only one class"),
        ([0, 1, 1, 0], [0, 1], "only one class"),
        ([0, 1, 1, 0], 2, "positive=2 is not a label"),
        ([0, 1, 2, 0], [1, 3], "positive=3 is not a label"),
        ([0, 1, 1, 0], [], "positive is empty"),
        (["ill", "Ill", "well", "well"], "ill", "both 'ill' and 'Ill'"),
        ([0, 1, np.nan, 0], None, "missing label.*row index 2"),
        ([0, 1, np.nan, 0], 1, "missing label"),
        (["yes", "no", np.nan, "no"], "yes", "missing label"),
        (["yes", "no", None, "no"], "yes", "missing label"),
        (["yes", "no", " ", "no"], "yes", "missing label"),
        (pd.Series(["yes", "no", pd.NA, "no"], dtype="string", name="ill"), "yes", "'ill'.*missing label"),
        ([0, np.inf, np.inf, 0], None, "infinite"),
        ([{}, {}, {}, {}], None, "numbers, booleans or text"),
        (np.arange(4).astype("datetime64[D]"), None, "numbers, booleans or text"),
    ],
)
def test_unclear_labels_are_refused(y, positive, message):
    with pytest.raises(ValueError, match=message):
        Problem(X, y, positive=positive)


@pytest.mark.parametrize("library", [pd, pl])
def test_the_label_column_keeps_its_name(library):
    frame = library.DataFrame({"died": [0, 1, 1, 0]})
    assert Problem(X, frame).label_name == Problem(X, frame["died"]).label_name == "died"
    assert Problem(X, library.Series([0, 1, 1, 0])).label_name is None
