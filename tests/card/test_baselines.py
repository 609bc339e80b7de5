"""The baselines against scikit-learn and against arithmetic done here."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from lcpa import Problem, solve
from lcpa.baselines import ElasticNetLogistic, NaiveRounding, NewtonLogistic, RescaledRounding


def expected_failures(estimator):
    if isinstance(estimator, ElasticNetLogistic):
        return {
            "check_sample_weight_equivalence_on_dense_data": "SAGA is stochastic and stops at a tolerance"
        }
    reason = "the check's data is separable, so an unpenalised fit has no optimum to agree on"
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}


@parametrize_with_checks(
    [
        NewtonLogistic(),
        ElasticNetLogistic(l1_ratios=(1.0,)),
        NaiveRounding(NewtonLogistic()),
        RescaledRounding(NewtonLogistic(), recalibrate=True),
    ],
    expected_failed_checks=expected_failures,
    xfail_strict=False,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 7)) * [1, 1, 0.1, 1, 1, 5, 1] + 1
    return X, rng.random(600) < 1 / (1 + np.exp(9 - X[:, :4] @ [2.2, -1.2, 8, 0.3]))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("weights", [None, np.arange(600) % 4])
def test_newton_matches_scikit_learn(data, form, weights):
    X, y = data
    ours = NewtonLogistic().fit(form(X), y, weights)
    theirs = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(X, y, weights)
    assert ours.coef_ == pytest.approx(theirs.coef_, abs=1e-4)
    assert ours.predict_proba(form(X)) == pytest.approx(theirs.predict_proba(X), abs=1e-5)


def test_the_elastic_net_fills_its_size_limit_and_is_scikit_learns(data):
    X, y = data
    for size in range(4):
        model = ElasticNetLogistic(size).fit(X, y)
        assert np.flatnonzero(model.coef_).tolist() == list(range(size))
    standard = StandardScaler().fit_transform(X)
    theirs = LogisticRegression(solver="saga", l1_ratio=model.l1_ratio_, C=model.C_, tol=1e-8, max_iter=5000)
    assert model.predict_proba(X) == pytest.approx(theirs.fit(standard, y).predict_proba(standard), abs=5e-3)


def test_copies_do_not_use_up_the_elastic_nets_limit(binary):
    X, y = binary
    model = ElasticNetLogistic(2).fit(np.column_stack([X, X[:, 0], 1 - X[:, 0]]), y)
    assert np.flatnonzero(model.coef_).tolist() == [0, 1]


def test_naive_rounding_rounds_and_caps(data):
    model = NaiveRounding(NewtonLogistic()).fit(*data)
    real = model.estimator_
    assert real.coef_[0, 2] > 5.5 and model.coef_.tolist() == [[2, -1, 5, 0, 0, 0, 0]]
    assert model.intercept_ == np.round(real.intercept_)
    assert model.predict_proba(data[0]) == pytest.approx(model.scorecard_.predict_proba(data[0]))


def test_rescaled_rounding_stretches_to_the_cap(data):
    model = RescaledRounding(NewtonLogistic(), max_points=20).fit(*data)
    factor = 20 / np.abs(model.estimator_.coef_).max()
    assert (model.coef_ == np.round(factor * model.estimator_.coef_)).all() and model.coef_.max() == 20
    assert model.intercept_ == np.round(factor * model.estimator_.intercept_)


def test_recalibrating_is_a_logistic_regression_on_the_score(data):
    X, y = data
    model = RescaledRounding(recalibrate=True).fit(X, y)
    scores = model.scorecard_.scores(X)[:, None]
    theirs = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(scores, y)
    assert model.predict_proba(X) == pytest.approx(theirs.predict_proba(scores), abs=1e-5)


@pytest.mark.parametrize("rounding", [NaiveRounding, RescaledRounding])
@pytest.mark.parametrize("scale", [1.0, "free"])
def test_no_rounding_beats_the_proved_bound(binary, rounding, scale):
    X, y = binary
    model = rounding(ElasticNetLogistic(3), recalibrate=scale == "free").fit(X, y)
    bound = solve(Problem(X, y, max_size=3, l0_penalty=0, scale=scale)).lower_bound
    assert 0 < model.scorecard_.size <= 3 and log_loss(y, model.predict_proba(X)) >= bound - 1e-9


def test_no_features_gives_the_event_rate(binary):
    X, y = binary
    model = RescaledRounding(ElasticNetLogistic(0), recalibrate=True).fit(X, y)
    assert model.predict_proba(X)[:, 1] == pytest.approx(y.mean(), abs=1e-6)
