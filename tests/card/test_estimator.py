"""RiskScoreClassifier among scikit-learn's tools."""

import inspect
import pickle
import signal
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

from lcpa import Binarizer, Problem, RiskScoreClassifier, solve
from lcpa.constraints import AtLeast, AtMost, OperatingPoint
from lcpa.core.settings import Settings
from lcpa.engine.native import tuning
from lcpa.front.estimator import risk_score


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks([RiskScoreClassifier(), RiskScoreClassifier(binarize=True, max_size=2)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_column_names_are_checked():
    check_dataframe_column_names_consistency("RiskScoreClassifier", RiskScoreClassifier(max_size=1))


def test_it_takes_every_keyword_with_the_same_default():
    given = inspect.signature(Problem).parameters | inspect.signature(solve).parameters
    defaults = {
        name: p.default
        for name, p in given.items()
        if name not in ("X", "y", "risks", "follow_up", "offset", "loss", "sample_weight", "problem")
    }
    assert RiskScoreClassifier().get_params() == defaults | {
        "binarize": False,
        "unseen": "error",
        "from_zero": False,
        "scale": None,
        "reference": "auto",
        "l0_penalty": None,
    }
    with pytest.raises(TypeError, match="did you mean 'max_size'"):
        RiskScoreClassifier(maxsize=3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", [1.0, 0.5, "free"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame, pl.DataFrame])
def test_it_gives_solves_card(binary, scale, form):
    X, y = binary
    model = RiskScoreClassifier(max_size=3, scale=scale).fit(form(X), y)
    card = solve(Problem(X, y, max_size=3, scale=scale)).model
    assert card.size == 3 and model.scorecard_.coef.tolist() == card.coef.tolist()
    assert model.points_ == model.scorecard_.points and model.result_.status == "optimal"
    assert (model.coef_.shape, model.intercept_.shape) == ((1, 8), (1,))
    assert model.predict_proba(form(X)) == pytest.approx(card.predict_proba(X))
    assert model.predict_proba(form(X))[:, 1] == pytest.approx(expit(X @ model.coef_[0] + model.intercept_))


@pytest.mark.parametrize("positive", [None, "died", "survived"])
@pytest.mark.parametrize("form", [list, np.array, lambda y: pd.Series(y, dtype="string"), pl.Series])
def test_columns_follow_the_sorted_classes_whichever_is_the_event(binary, positive, form):
    X, y = binary
    model = RiskScoreClassifier(positive=positive, max_size=2).fit(
        X, form(["died" if v else "survived" for v in y])
    )
    risk = solve(Problem(X, y, max_size=2)).model.predict_proba(X)[:, 1]
    assert model.classes_.tolist() == ["died", "survived"] and model.scorecard_.event == (
        positive or "survived",
    )
    assert model.predict_proba(X)[:, 0] == pytest.approx(risk)
    assert expit(X @ model.coef_[0] + model.intercept_) == pytest.approx(1 - risk)
    assert model.scorecard_.predict_proba(X)[:, 1] == pytest.approx(risk if positive == "died" else 1 - risk)
    assert set(model.predict(X)[risk > 0.5]) == {"died"}


def test_several_labels_need_positive(binary):
    X, y = binary
    grades = y * (1 + np.arange(len(y)) % 3)
    with pytest.raises(ValueError, match="4 labels.*positive"):
        RiskScoreClassifier().fit(X, grades)
    model, plain = RiskScoreClassifier(positive=[1, 2, 3]).fit(X, grades), RiskScoreClassifier().fit(X, y)
    assert model.classes_.tolist() == [False, True] and model.scorecard_.event == (1, 2, 3)
    assert model.points_ == plain.points_ and model.score(X, grades) == plain.score(X, y)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", "a", "a", None], "missing label.*index 3"),
        (pd.Series(["a", "b", None, "a"], dtype="string"), "missing label.*index 2"),
        ([np.nan, 1, 0, 1], "missing label.*index 0"),
        (["a", 1, "a", 1], "mixes text and numbers"),
        ([1, 1, 1, 1], "one class"),
    ],
)
def test_bad_labels(y, message):
    with pytest.raises(ValueError, match=message):
        RiskScoreClassifier().fit(np.eye(4), y)


def test_a_weight_is_a_repeated_row(binary):
    X, y = binary
    weights = np.where(X[:, 5] == y, 3, np.arange(len(y)) % 2)
    weighted = RiskScoreClassifier().fit(X, y, sample_weight=weights)
    repeated = RiskScoreClassifier().fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert weighted.points_ == repeated.points_ != RiskScoreClassifier().fit(X, y).points_


@pytest.mark.parametrize("convert", [lambda t: t.convert_dtypes(), pl.from_pandas, lambda t: t.to_numpy()])
def test_binarize_scores_raw_rows(patients, died, convert):
    expected = RiskScoreClassifier(binarize=True, max_size=3).fit(patients, died)
    model = RiskScoreClassifier(binarize=True, max_size=3).fit(convert(patients), died)
    assert "pain = sharp" in expected.points_ and model.scorecard_.label_name == "died"
    model = pickle.loads(pickle.dumps(model))
    assert (model.predict_proba(convert(patients)) == expected.scorecard_.predict_proba(patients)).all()
    assert (model.scorecard_.predict_proba(convert(patients)) == expected.predict_proba(patients)).all()


@pytest.mark.parametrize("binarize", [False, True])
def test_feature_names_name_the_columns(binary, binarize):
    X, y = binary
    model = RiskScoreClassifier(feature_names=list("abcdefgh"), binarize=binarize, max_size=1)
    for table in (X, pd.DataFrame(X, columns=list("hgfedcba"))):
        assert model.fit(table, y).scorecard_.columns == ("a",)
        assert (model.predict(table) == X[:, 0]).all()


def test_text_and_blanks_point_to_binarize(patients, died):
    for columns in (["age", "pain"], ["age", "chol"]):
        for table in (patients[columns], patients[columns].to_numpy()):
            with pytest.raises(ValueError, match="binarize=True"):
                RiskScoreClassifier().fit(table, died)


def test_an_unseen_category_is_an_error_unless_a_rule_was_chosen(patients, died):
    model = RiskScoreClassifier(binarize=True, max_size=1).fit(patients, died)
    new = patients.assign(pain="burning")
    with pytest.raises(ValueError, match="burning"):
        model.predict(new)
    expected = model.predict_proba(patients.assign(pain="dull"))
    for choice in ({"unseen": "zero"}, {"binarize": Binarizer(unseen="zero")}):
        assert (clone(model).set_params(**choice).fit(patients, died).predict_proba(new) == expected).all()


def test_notices_are_warnings(patients, died):
    with pytest.warns(UserWarning, match="case"):
        RiskScoreClassifier(binarize=True, max_size=1).fit(
            patients.assign(case=[f"c{k}" for k in range(600)]), died
        )


def test_pipeline_nested_search_and_threshold(patients, died):
    pipeline = make_pipeline(Binarizer(bins=4), RiskScoreClassifier()).set_output(transform="pandas")
    search = GridSearchCV(pipeline, {"riskscoreclassifier__max_size": [0, 3]}, scoring="neg_log_loss", cv=2)
    found = cross_validate(search, patients, died, cv=2, scoring="roc_auc", return_estimator=True)
    assert (found["test_score"] > 0.75).all()
    assert all("pain = sharp" in each.best_estimator_[-1].points_ for each in found["estimator"])
    model = RiskScoreClassifier(binarize=Binarizer(bins=4), max_size=3)
    tuned = TunedThresholdClassifierCV(model, cv=2).fit(patients, died)
    assert tuned.best_score_ > 0.7 and set(tuned.predict(patients)) == {"no", "yes"}


def test_weights_are_routed_to_clones(binary):
    X, y = binary
    with sklearn.config_context(enable_metadata_routing=True):
        model = RiskScoreClassifier(max_size=1).set_fit_request(sample_weight=True)
        model.set_score_request(sample_weight=False)
        params = {"sample_weight": np.where(X[:, 5] == y, 50, 1)}
        search = GridSearchCV(model, {"seed": [0]}, cv=2)
        found = cross_validate(search, X, y, cv=2, params=params, return_estimator=True)
    assert [list(each.best_estimator_.points_) for each in found["estimator"]] == [["x5"]] * 2


def test_an_executor_is_shared_by_clones_and_left_out_of_a_pickle(binary):
    with ThreadPoolExecutor(1) as executor:
        model = clone(RiskScoreClassifier(executor=executor)).fit(*binary)
    again = pickle.loads(pickle.dumps(model))
    assert (model.executor, again.executor, again.points_) == (executor, None, model.points_)


@pytest.mark.parametrize("stop", [{"time_limit": 0}, {"callback": lambda entry: True}])
def test_a_gap_warns(binary, stop):
    with pytest.warns(ConvergenceWarning, match="gap of"):
        assert RiskScoreClassifier(**stop).fit(*binary).result_.gap > 0


@pytest.mark.filterwarnings("error")
def test_no_proof_asked_for_is_no_warning(binary):
    assert RiskScoreClassifier(certify=False).fit(*binary).result_.status == "heuristic"


def test_no_card_is_an_error_and_leaves_no_old_one(binary):
    model = RiskScoreClassifier().fit(*binary)
    with pytest.raises(ValueError, match="infeasible"):
        model.set_params(constraints=[AtLeast([0, 1], 2), AtMost([0, 1], 1)]).fit(*binary)
    with pytest.raises(NotFittedError):
        model.predict(binary[0])


@pytest.mark.parametrize(
    "when",
    [
        pytest.param(lambda entry: True, id="early"),
        pytest.param(lambda entry: entry.gap == 0, id="at the proof"),
    ],
)
def test_ctrl_c_stops_a_grid_search(binary, when):
    def press(entry):
        if when(entry):
            signal.raise_signal(signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            GridSearchCV(RiskScoreClassifier(callback=press, threads=1), {"max_size": [2, 3]}).fit(*binary)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize(("backend", "jobs"), [("loky", 1), ("threading", 2), ("loky", 2)])
def test_parallel_folds_share_the_cores(binary, backend, jobs, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    with joblib.parallel_config(backend=backend):
        found = cross_validate(RiskScoreClassifier(), *binary, cv=2, n_jobs=jobs, return_estimator=True)
    for model in found["estimator"]:
        threads = model.scorecard_.settings["threads"]
        assert threads is None if jobs == 1 else threads * jobs <= max(Settings().thread_count, jobs)


def test_parallel_folds_share_the_cap_on_threads(binary, monkeypatch):
    monkeypatch.setattr(Settings, "thread_count", 64)
    monkeypatch.setattr(risk_score, "threadpool_info", lambda: [{"num_threads": 16}])  # one of four workers
    monkeypatch.setattr(tuning, "THREADS_TIMES_ROWS", 8 * len(binary[1]))
    with joblib.parallel_config(backend="loky", nesting_level=1):
        assert RiskScoreClassifier(max_size=1).fit(*binary).scorecard_.settings["threads"] == 2


def test_a_binarised_table_has_a_free_scale_and_counts_columns_as_variables(patients, died):
    card = RiskScoreClassifier(binarize=True, max_variables=2).fit(patients, died).scorecard_
    assert len(card.columns) == 2 < card.size <= 4
    assert card.predict_proba(patients)[:, 1].sum() == pytest.approx((died == "yes").sum())
    assert RiskScoreClassifier(binarize=True, max_size=2, scale=1).fit(patients, died).scorecard_.scale == 1


def test_an_operating_point_names_a_column(binary):
    X, y = binary
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    named, given = (
        RiskScoreClassifier(max_size=2, constraints=[OperatingPoint(0.8, 0.3, by=by)]).fit(frame, y)
        for by in ("h", X[:, 7])
    )
    assert (named.points_, named.scorecard_.cutoff) == (given.points_, given.scorecard_.cutoff)
