"""What Problem accepts, and how it refuses the rest."""

import pickle
import subprocess
import sys
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from lcpa import Problem
from lcpa.base import limits

X = np.array([[0, 1, 3], [1, 0, 2], [1, 1, 0], [0, 0, 1]])
Y = [0, 1, 1, 0]
NAMES = ["smoker", "male", "visits"]
COLUMNS = dict(zip(NAMES, X.T, strict=True))
MODEL = [2, -1, 1], -1


def by_hand(X, y, coef, intercept, scale=1.0):
    risk = 1 / (1 + np.exp(-scale * (X @ coef + intercept)))
    return -np.mean(np.log(np.where(y, risk, 1 - risk))) + 1e-6 * np.count_nonzero(coef)


def spoiled(value):
    values = X.astype(float)
    values[2, 1] = value
    return values


FORMS = {
    "list": X.tolist(),
    "uint8": X.astype(np.uint8),
    "float16": X.astype(np.float16),
    "longdouble": X.astype(np.longdouble),
    "big-endian": X.astype(">f8"),
    "object": X.astype(object),
    "fortran": np.asfortranarray(X),
    "strided": np.repeat(X, 2, axis=0)[::2],
    "masked": np.ma.array(X),
    "pandas": pd.DataFrame(COLUMNS),
    "pandas mixed": pd.DataFrame(COLUMNS).astype({"smoker": bool, "male": "Int64", "visits": float}),
    "pandas nullable": pd.DataFrame(COLUMNS).astype({"smoker": "boolean", "male": "float64[pyarrow]"}),
    "pandas sparse": pd.DataFrame(COLUMNS).astype(pd.SparseDtype(int, 0)),
    "decimals": pd.DataFrame(COLUMNS).map(lambda value: Decimal(int(value))),
    "polars": pl.DataFrame(COLUMNS),
    "polars mixed": pl.DataFrame(COLUMNS).cast({"smoker": pl.Boolean, "visits": pl.Decimal(5, 2)}),
    **{kind: sparse.coo_array(X).asformat(kind) for kind in ("coo", "csr", "csc", "lil", "dok")},
    "csr_matrix": sparse.csr_matrix(X),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_gives_the_same_objective(form):
    problem = Problem(FORMS[form], Y)
    assert (problem.n_rows, problem.n_features) == X.shape
    assert problem.objective(*MODEL) == pytest.approx(by_hand(X, Y, *MODEL), abs=1e-14)
    assert problem.X.dtype.isnative and problem.X.dtype.kind in "biuf"


def test_names_come_from_the_frame_unless_given():
    assert Problem(pd.DataFrame(COLUMNS), Y).feature_names == tuple(NAMES)
    assert Problem(pl.DataFrame(COLUMNS), Y, feature_names=list("abc")).feature_names == ("a", "b", "c")
    assert Problem(X, Y).feature_names == ("x0", "x1", "x2")


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32, np.float64])
def test_the_callers_array_is_neither_copied_nor_widened(dtype):
    values, y = np.zeros((200_000, 50), dtype), np.arange(200_000) % 2
    tracemalloc.start()
    problem = Problem(values, y)
    problem.objective(np.ones(50, int), 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert problem.X is values
    assert peak < 4e6


def test_sparse_input_is_made_canonical_without_changing_the_callers():
    given = sparse.csc_array(([1, 2, 0, 5], [1, 1, 0, 3], [0, 3, 4]), shape=(4, 2))
    problem = Problem(given, Y)
    assert (problem.X.data.tolist(), problem.X.indices.tolist()) == ([3, 5], [1, 3])
    assert given.data.tolist() == [1, 2, 0, 5]


def test_a_weight_of_two_is_a_repeated_row():
    repeated = [0, 0, 1, 2, 2, 2]
    weighted = Problem(X, Y, sample_weight=[2, 1, 3, 0], scale=0.5).objective(*MODEL)
    assert weighted == pytest.approx(by_hand(X[repeated], np.array(Y)[repeated], *MODEL, 0.5), abs=1e-14)


def test_the_objective_is_stable_at_any_score():
    assert Problem([[1e12], [-1e12]], [0, 1], l0_penalty=0).objective([5], 0) == 5e12


def test_small_types_do_not_overflow_in_the_objective():
    values = np.array([[200], [100]], np.uint8)
    assert Problem(values, [0, 1], l0_penalty=0).objective(np.array([5], np.int8), 0) == pytest.approx(500)


def test_bounds_go_by_name_or_index_and_the_others_keep_the_default():
    problem = Problem(X, Y, feature_names=NAMES, coef_bounds={"male": (1, 3), 2: (-1.0, 0)}, max_size=None)
    assert (problem.low.tolist(), problem.high.tolist(), problem.max_size) == ([-5, 1, -1], [5, 3, 0], 3)


def test_replace_shares_the_data_and_keeps_the_other_settings():
    bounds = {0: (1, 2)}
    problem = Problem(X, Y, coef_bounds=bounds, l0_penalty=0.1)
    bounds[0] = (3, 4)
    other = problem.replace(max_size=1, scale="free")
    assert other.X is problem.X
    assert (other.max_size, other.free_scale, other.l0_penalty, other.low[0]) == (1, True, 0.1, 1)
    assert (problem.max_size, problem.free_scale) == (3, False)
    with pytest.raises(ValueError, match="did you mean 'max_size'"):
        problem.replace(maxsize=1)


def test_violated_names_the_settings_that_a_model_breaks():
    problem = Problem(X, Y, min_size=1, max_size=2, intercept_bounds=(-1, 1))
    assert problem.violated([1, 0, 0], 1) == []
    assert problem.violated([0, 0, 0], 0.5) == ["intercept_bounds", "min_size"]
    assert problem.violated([6, 1, 1], 0, 2.0) == ["coef_bounds", "max_size", "scale"]
    assert problem.replace(scale="free").violated([1, 0, 0], 7.5, 2.0) == []


def test_a_problem_pickles():
    assert pickle.loads(pickle.dumps(Problem(X, Y))).objective(*MODEL) == Problem(X, Y).objective(*MODEL)


BAD = [
    ({"X": spoiled(np.nan)}, "column 'male' of X has a missing value .NaN. at row index 2"),
    ({"X": spoiled(-np.inf)}, "column 'male' of X has an infinite value"),
    ({"X": spoiled(1e13)}, "column 'male' .* past the limit of 1e.12"),
    ({"X": X * 2**62}, "past the limit"),
    ({"X": [[10**400] * 3] * 4}, "past the limit"),
    ({"X": sparse.csr_array(spoiled(np.nan))}, "column 'male' .*NaN.* row index 2"),
    ({"X": pd.DataFrame(spoiled(np.nan)).astype("Int64")}, "column 'male' .*missing"),
    ({"X": pd.DataFrame(COLUMNS | {"male": pd.array([True, None, True, True])})}, "'male' .*missing"),
    ({"X": pl.DataFrame(COLUMNS | {"male": [True, None, True, True]})}, "'male' .*missing"),
    ({"X": np.ma.masked_equal(X, 3)}, "masked"),
    ({"X": pd.DataFrame(COLUMNS | {"male": list("mfmf")})}, "column 'male' of X has 'm' .* binarize"),
    ({"X": [[0, "1,500", 1]] * 4}, "column 'male' of X has '1,500'"),
    ({"X": pd.DataFrame(COLUMNS | {"male": pd.date_range("2020", periods=4)})}, "'male' .*datetime"),
    ({"X": X * 1j}, "complex"),
    ({"X": X[:0], "y": []}, "no rows"),
    ({"X": X[:, :0]}, "no features"),
    ({"X": X[:, 0]}, "2-D"),
    ({"X": None}, "2-D"),
    ({"X": [[1, 2], [3]]}, "differ in length"),
    ({"y": [0, 1]}, "y has length 2, but X has 4 rows"),
    ({"y": X}, "y must have one value per row"),
    ({"sample_weight": [1, 1]}, "sample_weight has length 2"),
    ({"sample_weight": [1, -1, 1, 1]}, "sample_weight has a negative value"),
    ({"sample_weight": [1, np.nan, 1, 1]}, "sample_weight .*NaN"),
    ({"sample_weight": [1, np.inf, 1, 1]}, "sample_weight .*infinite"),
    ({"sample_weight": [1e308] * 4}, "sample_weight .*limit"),
    ({"sample_weight": [1e-320] * 4}, "sample_weight .*limit"),
    ({"sample_weight": [0, 0, 0, 0]}, "sample_weight is all zero"),
    ({"sample_weight": [0, 1, 1, 0]}, "only one class"),
    ({"feature_names": ["a", "b"]}, "feature_names has 2 names"),
    ({"feature_names": "abc"}, "feature_names must be a list"),
    ({"feature_names": ["a", "b", "a"]}, "duplicate feature name: 'a'"),
    ({"coef_bounds": (3, -3)}, "coef_bounds is crossed"),
    ({"coef_bounds": (-1.5, 2)}, "coef_bounds must be a whole number"),
    ({"coef_bounds": (0, np.inf)}, "coef_bounds must be at most 10000"),
    ({"coef_bounds": (np.nan, 1)}, "coef_bounds must be a number"),
    ({"coef_bounds": 5}, "coef_bounds must be a .low, high. pair"),
    ({"coef_bounds": {"male": (2, 1)}}, "coef_bounds.'male'. is crossed"),
    ({"coef_bounds": {"Smokes": (0, 1)}}, "coef_bounds: unknown feature 'Smokes'; did you mean 'smoker'"),
    ({"coef_bounds": {3: (0, 1)}}, "index must be at most 2"),
    ({"coef_bounds": {1: (0, 1), "male": (0, 2)}}, "given twice"),
    ({"intercept_bounds": (1, 0)}, "intercept_bounds is crossed"),
    ({"intercept_bounds": (0, 10**400)}, "intercept_bounds must be at most"),
    ({"max_size": -1}, "max_size must be at least 0"),
    ({"max_size": 2.5}, "max_size must be a whole number"),
    ({"max_size": True}, "max_size must be a number"),
    ({"min_size": 3, "max_size": 2}, "min_size=3 is above max_size=2"),
    ({"l0_penalty": -1e-6}, "l0_penalty must be at least 0"),
    ({"l0_penalty": np.inf}, "l0_penalty must be at most"),
    ({"scale": 0}, "scale must be at least"),
    ({"scale": "auto"}, "scale must be a positive number or 'free'"),
    ({"constraints": ["male"]}, "objects from lcpa.constraints"),
]


@pytest.mark.parametrize(("changes", "message"), BAD, ids=[message for _, message in BAD])
def test_bad_input_is_refused_with_its_cause(changes, message):
    with pytest.raises(ValueError, match=message):
        Problem(**{"X": X, "y": Y, "feature_names": NAMES, **changes})


def test_input_at_the_limits_is_accepted():
    values = sparse.coo_array(([limits.MAX_VALUE], ([0], [0])), shape=(2, limits.MAX_FEATURES))
    problem = Problem(values, [0, 1], coef_bounds=(-limits.MAX_POINTS, limits.MAX_POINTS))
    assert problem.n_features == limits.MAX_FEATURES


@pytest.mark.skipif(sys.platform != "linux", reason="needs an address-space limit")
def test_input_past_a_limit_is_refused_under_a_memory_cap():
    code = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
import numpy as np, lcpa
from scipy import sparse
for X, settings in [
    (sparse.csr_array((2, 10**10)), {}),
    (np.broadcast_to(np.uint8(1), (2, 10**10)), {}),
    (sparse.coo_array((10**10, 2)), {}),
    (np.eye(2), {"coef_bounds": (-10**10, 10**10)}),
    (np.eye(2), {"intercept_bounds": (-10**10, 10**10)}),
]:
    try:
        lcpa.Problem(X, [0, 1], **settings)
    except ValueError:
        print("refused")
"""
    done = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True)
    assert done.stdout.split() == ["refused"] * 5
