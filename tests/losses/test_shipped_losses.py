"""`lcpa.losses` against statsmodels, at extreme scores, and on bad input."""

import pickle

import numpy as np
import pandas as pd
import pytest
from statsmodels.discrete.discrete_model import Poisson as PoissonModel
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.miscmodels.ordinal_model import OrderedModel

import lcpa
from lcpa.losses import Cox, Ordinal, Poisson
from lcpa.testing import brute_force

ROWS = 120
rng = np.random.default_rng(0)
X = rng.integers(0, 3, (ROWS, 3)).astype(float)
SIGNAL = X @ [1, -1, 0]
TIME = np.ceil(3 * rng.exponential(np.exp(-SIGNAL)))  # with many ties
EVENT = rng.random(ROWS) < 0.7
GRADE = np.digitize(SIGNAL + rng.logistic(size=ROWS), [-1.5, 0, 0.3, 2]) * 10
COUNTS = rng.poisson(np.exp(SIGNAL + 1))
LOSSES = {"Cox": Cox(TIME, EVENT), "Ordinal": Ordinal(GRADE), "Poisson": Poisson(COUNTS)}
COEF = np.array([0.7, -1.2, 0.1])


@pytest.mark.parametrize(
    ("loss", "model"),
    [
        (LOSSES["Cox"], PHReg(TIME, X, EVENT, ties="breslow")),
        (Cox(TIME, np.ones(ROWS)), PHReg(TIME, X, ties="breslow")),
        (LOSSES["Poisson"], PoissonModel(COUNTS, X)),
    ],
    ids=["Cox", "Cox without censoring", "Poisson"],
)
def test_the_likelihood_and_its_gradient_are_statsmodels(loss, model):
    value, gradient = loss(X @ COEF)
    assert value == pytest.approx(-model.loglike(COEF) / ROWS, rel=1e-12)
    assert X.T @ gradient == pytest.approx(-model.score(COEF) / ROWS, rel=1e-10)


def test_the_ordinal_loss_at_statsmodels_fit_is_its_likelihood():
    model, loss = OrderedModel(GRADE, X, distr="logit"), LOSSES["Ordinal"]
    fit = model.fit(method="bfgs", gtol=1e-8, disp=False)
    value, gradient = loss(X @ fit.params[:3])
    assert value == pytest.approx(-fit.llf / ROWS, rel=1e-10)
    assert X.T @ gradient == pytest.approx(0, abs=1e-6)
    cut_points = model.transform_threshold_params(fit.params)[1:-1]
    assert loss.cut_points(X @ fit.params[:3]) == pytest.approx(cut_points, abs=1e-5)


def test_two_categories_give_the_logistic_loss_at_its_best_intercept():
    loss, scores = Ordinal(EVENT), X @ COEF
    logits = scores - loss.cut_points(scores)
    assert np.mean(1 / (1 + np.exp(-logits))) == pytest.approx(EVENT.mean(), abs=1e-12)
    assert loss(scores)[0] == pytest.approx(np.mean(np.logaddexp(0, logits) - EVENT * logits))


@pytest.mark.parametrize("name", LOSSES)
def test_the_gradient_is_that_of_the_value(name):
    loss, scores, step = LOSSES[name], X @ COEF, 1e-5 * np.cos(np.arange(ROWS))
    change = (loss(scores + step)[0] - loss(scores - step)[0]) / 2
    assert change == pytest.approx(loss(scores)[1] @ step, rel=1e-6)


@pytest.mark.parametrize("size", [1, 30, 1e3, 1e6, 1e9])
@pytest.mark.parametrize("name", ["Cox", "Ordinal"])
def test_each_plane_is_under_the_loss_at_scores_of_any_size(name, size):
    draws = np.random.default_rng(1)
    points = [size * SIGNAL, -size * SIGNAL, size * GRADE, 0 * SIGNAL, *(size * draws.normal(size=(4, ROWS)))]
    rounding = 1e-10 * size + 1e-13 * size**2  # a score's own rounding changes its slope
    answers = list(map(LOSSES[name], points))
    for point, (value, gradient) in zip(points, answers, strict=True):
        assert value >= 0 and abs(gradient.sum()) <= 1e-12 * size
        for other, (other_value, _) in zip(points, answers, strict=True):
            assert other_value >= value + gradient @ (other - point) - rounding


def test_poisson_overflows_to_infinity_without_a_warning():
    with np.errstate(all="raise"):
        assert LOSSES["Poisson"](np.full(ROWS, 800.0))[0] == np.inf


@pytest.mark.parametrize("name", LOSSES)
def test_the_best_card_is_that_of_enumeration(name):
    problem = lcpa.Problem(X, loss=pickle.loads(pickle.dumps(LOSSES[name])), max_size=2, coef_bounds=(-1, 2))
    result = lcpa.solve(problem)
    assert (result.status, result.objective) == ("optimal", pytest.approx(brute_force(problem).objective))
    assert result.model.coef.tolist() == [1, -1, 0]
    assert result.model.intercept == (name == "Poisson")


@pytest.mark.parametrize("cuts", ["lattice", "loss"])
@pytest.mark.parametrize("name", LOSSES)
def test_a_column_in_the_billions_does_no_harm(name, cuts):
    wide = np.column_stack([X[:, :2], 1e9 * np.cos(np.arange(ROWS))])
    result = lcpa.solve(lcpa.Problem(wide, loss=LOSSES[name], max_size=2, coef_bounds=(-1, 1)), cuts=cuts)
    assert (result.status, result.model.coef.tolist()) == ("optimal", [1, -1, 0])


def test_columns_of_a_table_give_the_same_losses():
    names = np.array(["none", "mild", "moderate", "severe", "grave", "unseen"])
    grades = pd.Series(pd.Categorical(names[GRADE // 10], names, ordered=True))
    ending = pd.Series(np.where(EVENT, "died", "left"))
    same = {
        "Cox": Cox(pd.Series(TIME), ending, positive="died"),
        "Ordinal": Ordinal(grades),
        "Poisson": Poisson(COUNTS.tolist()),
    }
    assert all(same[name](SIGNAL)[0] == LOSSES[name](SIGNAL)[0] for name in LOSSES)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Cox([1, 2], [1]), "time has 2 rows, but event has 1"),
        (lambda: Cox([1, -2], [1, 0]), "time has -2 at row index 1"),
        (lambda: Cox([1, np.nan], [1, 0]), "time has nan at row index 1"),
        (lambda: Cox([1, 2], [0, 0]), "no row had the event"),
        (lambda: Cox([1, 2, 3], [0, 1, 2]), "Cox reads event.*positive"),
        (lambda: Cox([1, 2, 3], [0, 1, np.nan]), "Cox reads event.*missing"),
        (lambda: Cox("days", "event"), "time must have one value a row"),
        (lambda: Ordinal(["low", "high"]), "order of y's categories is not known"),
        (lambda: Ordinal(pd.Categorical(["low", "high"])), "order of y's categories is not known"),
        (lambda: Ordinal(pd.Categorical(["a", None, "b"], ordered=True)), "row index 1.*missing"),
        (lambda: Ordinal([3, 3]), "only one category"),
        (lambda: Poisson([]), "counts has no rows"),
        (lambda: Poisson([1, -1]), "must not be negative"),
        (lambda: Poisson([1, 0.5]), "must be whole.*offset"),
        (lambda: Poisson([0, 0]), "every count is 0"),
        (lambda: lcpa.solve(lcpa.Problem(X[:50], loss=LOSSES["Cox"])), "for 120 rows.*same rows as X"),
    ],
)
def test_bad_input_is_refused_with_its_cause(make, message):
    with pytest.raises(ValueError, match=message):
        make()
