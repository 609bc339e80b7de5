"""The figures against independent calculations, their intervals against simulation, and the folds."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, special, stats
from sklearn.metrics import log_loss, roc_auc_score

import lcpa
from lcpa import Scorecard
from lcpa.front import metrics
from lcpa.front.evaluation import METRICS, assign_folds

CARD = Scorecard([2, -1, 1], -1, 1.0, ["a", "b", "c"])


def sample(n, seed=0, shift=0.0):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 2, (n, 3))
    return X, X @ CARD.coef - 1 + shift + rng.logistic(size=n) > 0


def mean_distance(y, risk, groups, weights):
    frame = pd.DataFrame({"miss": (risk - y) * weights, "group": groups})
    return frame.groupby("group").miss.sum().abs().sum() / weights.sum()


@pytest.mark.parametrize("real", [False, True], ids=["whole scores", "real scores"])
def test_figures_match_independent_ones(real):
    X, y = sample(500)
    rng = np.random.default_rng(1)
    X, weights = X + real * rng.random(X.shape), rng.integers(0, 4, 500)
    risk, scores = CARD.predict_proba(X)[:, 1], X @ CARD.coef
    expected = [
        roc_auc_score(y, risk, sample_weight=weights),
        log_loss(y, risk, sample_weight=weights),
        mean_distance(y, risk, np.floor(10 * risk) if real else scores, weights),
    ]
    found = lcpa.evaluate(CARD, X, y, sample_weight=weights)
    assert [getattr(found, name).value for name in METRICS] == pytest.approx(expected)
    assert [
        metrics.auc(y, risk, sample_weight=weights),
        metrics.log_loss(y, risk, sample_weight=weights),
        metrics.calibration_error(y, risk, scores=scores, sample_weight=weights),
    ] == pytest.approx(expected)
    repeated = lcpa.evaluate(CARD, X.repeat(weights, axis=0), y.repeat(weights))
    for name in METRICS:
        assert getattr(repeated, name) == pytest.approx(getattr(found, name))


@pytest.mark.parametrize("shift", [0.0, 0.7], ids=["calibrated", "miscalibrated"])
def test_intervals_cover_the_truth(shift):
    cells = np.indices((2, 2, 2)).reshape(3, -1).T.repeat(2, axis=0)
    labels, true_risk = np.arange(16) % 2 == 1, special.expit(cells @ CARD.coef - 1 + shift)
    truth = lcpa.evaluate(CARD, cells, labels, sample_weight=np.where(labels, true_risk, 1 - true_risk))
    draws = [lcpa.evaluate(CARD, *sample(300, seed, shift)) for seed in range(300)]
    for name in METRICS:
        value, low, high = np.array([getattr(draw, name) for draw in draws]).T
        target = getattr(truth, name).value
        assert np.mean((low <= target + 1e-12) & (target <= high)) >= 0.92
        assert ((low <= value) & (value <= high)).all()
        assert name == "calibration_error" or np.mean(high - low) < 1.3 * 2 * 1.96 * value.std()


def test_wilsons_interval():
    assert metrics.wilson(3 / 40, 40) == pytest.approx(
        tuple(stats.binomtest(3, 40).proportion_ci(method="wilson"))
    )


def test_a_perfect_ranking_of_a_few_rows_is_not_certain():
    found = lcpa.evaluate(Scorecard([1], 0), [[0], [0], [0], [1], [1]], [0, 0, 0, 1, 1]).auc
    assert found.value == found.high == 1 and found.low < 0.5


def test_extreme_scores_keep_their_order_and_loss():
    found = lcpa.evaluate(Scorecard([1], 0), [[800], [900]], [0, 1])
    assert (found.auc.value, found.log_loss.value) == (1, 400)


def test_subgroups_and_pool():
    X, y = sample(300)
    groups = np.where(y & (X[:, 2] == 1), None, np.where(X[:, 2] == 1, "10", "9"))
    other = Scorecard([1, 0, 0], 0, 1.0, CARD.feature_names)
    found = lcpa.evaluate(CARD.replace(alternatives=[other]), X, y, by=groups, pool=True)
    assert list(found.groups) == ["9", "10", "(blank)"]
    rows = groups == "9"
    assert found.groups["9"].auc.value == pytest.approx(roc_auc_score(y[rows], X[rows] @ CARD.coef))
    assert found.pool[1].auc.value == pytest.approx(roc_auc_score(y, X[:, 0]))
    data = json.loads(json.dumps(found.to_dict(), allow_nan=False))
    assert data["groups"]["10"]["auc"] is None and data["pool"][1]["points"] == {"a": 1}
    assert "(blank)" in str(found) and "a (+1)" in str(found)


def test_the_event_is_the_cards_own():
    X, y = sample(200)
    card, expected = CARD.replace(event=["no"]), roc_auc_score(y, X @ CARD.coef)
    assert lcpa.evaluate(card, X, np.where(y, "No", "Yes")).auc.value == pytest.approx(expected)
    assert lcpa.evaluate(CARD.replace(event=["died"]), X, y).auc.value == pytest.approx(expected)
    with pytest.raises(ValueError, match="never the card's event"):
        lcpa.evaluate(card, X, np.where(y, 2, 4))


def test_rows_that_cannot_be_scored():
    X, y = sample(100)
    X = np.where(np.arange(100)[:, None] == 7, np.nan, X)
    with pytest.raises(ValueError, match="data row 8"):
        lcpa.evaluate(CARD, X, y)
    skipping = lcpa.evaluate(CARD, X, y, unseen="skip")
    assert (skipping.rows, list(skipping.skipped)) == (99, [7])
    assert lcpa.evaluate(CARD, X, y, sample_weight=np.arange(100) != 7).auc == skipping.auc
    assert lcpa.evaluate(CARD, X, y, unseen="zero").rows == 100


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"by": [1, 2]}, "by has length 2"),
        ({"by": np.arange(300)}, "300 subgroups"),
        ({"unseen": "x"}, "unseen"),
    ],
)
def test_bad_input(keywords, message):
    with pytest.raises(ValueError, match=message):
        lcpa.evaluate(CARD, *sample(300), **keywords)


def test_folds_are_seeded_shuffled_and_stratified():
    events = np.arange(103) < 12
    folds = assign_folds(events, None, 5, seed=1)
    assert np.ptp(np.bincount(folds)) == np.ptp(np.bincount(folds[events])) == 1
    assert (folds == assign_folds(events, None, 5, seed=1)).all()
    assert (folds != assign_folds(events, None, 5, seed=2)).any()
    weights = np.where(np.arange(103) < 7, 0.0, 1.0)
    assert sorted(assign_folds(events, weights, 5, seed=1)[7:12]) == [0, 1, 2, 3, 4]
    with pytest.raises(ValueError, match="from 2 to 5 folds"):
        assign_folds(events, weights, 6, seed=1)


def test_each_fold_is_binarised_and_solved_without_its_rows(cases):
    X, y = cases
    X = X.assign(pain=X.pain.where(X.index != 3, "unique"))
    weights = np.arange(len(X)) % 3 + 1
    found = lcpa.cross_validate(X, y, folds=3, seed=4, binarize=True, max_size=2, sample_weight=weights)
    assigned, areas = assign_folds(y, None, 3, seed=4), []
    for fold in range(3):
        train, test = assigned != fold, assigned == fold
        model = lcpa.RiskScoreClassifier(binarize=True, max_size=2).fit(X[train], y[train], weights[train])
        assert found.folds[fold].card.feature_names == model.scorecard_.feature_names
        risk = model.scorecard_.predict_proba(X[test], unseen="zero")[:, 1]
        assert found.risks[test] == pytest.approx(risk)
        areas.append(roc_auc_score(y[test], risk, sample_weight=weights[test]))
    assert found.auc == pytest.approx(np.mean(areas))
    assert found.unseen == 1 and "1 held-out row had" in str(found)


def test_every_kind_of_table_gives_the_same_folds():
    X, y = sample(120)
    tables = X, X.tolist(), sparse.coo_array(X), pd.DataFrame(X), pl.DataFrame(X)
    first, *others = (lcpa.cross_validate(table, y, folds=2, max_size=2).risks for table in tables)
    assert all((risks == first).all() for risks in others)


def test_every_fold_gets_the_constraints():
    found = lcpa.cross_validate(*sample(120), folds=3, constraints=iter([lcpa.constraints.AtMost([0], 0)]))
    assert [fold.card.coef[0] for fold in found.folds] == [0, 0, 0]


def test_a_fold_that_fails_is_named():
    with pytest.raises(ValueError, match="fold 1 of 2 found no card"):
        lcpa.cross_validate(*sample(60), folds=2, min_size=1, coef_bounds=(0, 0))
    with pytest.raises(ValueError, match="did you mean 'max_size'"):
        lcpa.cross_validate(*sample(60), maxsize=1)
