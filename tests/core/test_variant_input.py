"""What `Problem` makes of costs on points, continuous features, an offset and a user's loss."""

import copy
import math
import pickle

import numpy as np
import pytest
from scipy import optimize

from lcpa import Problem
from lcpa.constraints import Accept, MaxPoints, OperatingPoint, RiskRange
from lcpa.core.description import describe

RNG = np.random.default_rng(0)
X = np.column_stack([RNG.integers(0, 2, (40, 2)), RNG.normal(size=40)])
Y, OFFSET = RNG.random(40) < 0.4, RNG.normal(size=40)
BASE = Problem(X, Y, l0_penalty=0.01)


def ridge(points):
    return 0.1 * points * points


def coins(points):
    return 0 if points in (1, 2, 5) else math.inf


def squares(scores):
    return np.mean((scores - Y) ** 2), 2 * (scores - Y) / len(Y)


def test_a_point_penalty_adds_to_the_l0_penalty():
    problem = BASE.replace(point_penalty={"x0": ridge, 2: np.abs})
    added = problem.objective([-3, 4, 2], 1) - BASE.objective([-3, 4, 2], 1)
    assert added == pytest.approx(0.9 + 2)
    assert problem.penalties == pytest.approx([0.11, 0.01, 1.01]) and problem.l0_penalty == 0.01
    assert (problem.least_penalty, problem.most_penalty) == (0.01, 5.01)
    assert (
        problem.extra_costs[2].tolist() == [4, 3, 2, 1, 0, 0, 0, 1, 2, 3, 4] and 1 not in problem.extra_costs
    )


def test_one_cost_for_every_value_is_an_l0_penalty():
    problem = BASE.replace(point_penalty=lambda _: 0.25)
    assert (problem.penalties.tolist(), problem.extra_costs) == ([0.26] * 3, {})


def test_barred_values_are_trimmed_and_named():
    problem = BASE.replace(point_penalty=coins, coef_bounds={1: (-2, -1), 2: (-3, 0)})
    assert (problem.low.tolist(), problem.high.tolist()) == ([0, -2, 0], [5, -1, 0])
    problem = problem.replace(coef_bounds=(-5, 5))
    for points, broken in ((5, []), (3, ["point_penalty"]), (-1, ["point_penalty"]), (6, ["coef_bounds"])):
        assert problem.violated([points, 0, 0], 0) == broken
    assert problem.objective([3, 0, 0], 0) == math.inf
    assert describe(problem)["point_costs"] == [
        {"features": ["x0", "x1", "x2"], "costs": dict.fromkeys("125", 0)}
    ]


def test_the_function_is_asked_once_for_each_whole_value_in_range():
    asked = []
    problem = BASE.replace(point_penalty=lambda p: asked.append(p) or 0, coef_bounds=(-1, 2), continuous=[])
    problem.replace(max_size=1).objective([2, -1, 0], 0)
    assert asked == [-1, 1, 2] and {type(points) for points in asked} == {int}


def test_a_lambda_is_pickled_as_its_answers():
    problem = BASE.replace(point_penalty=lambda p: 0.1 * abs(p))
    sent = pickle.loads(pickle.dumps(problem))
    assert sent.replace(coef_bounds=(0, 4)).objective([4, 0, 1], 0) == problem.objective([4, 0, 1], 0)
    assert copy.deepcopy(problem).replace(coef_bounds=(0, 9)).most_penalty == pytest.approx(0.91)
    with pytest.raises(ValueError, match="Give the function again"):
        sent.replace(coef_bounds=(0, 9))
    assert sent.replace(coef_bounds=(0, 9), point_penalty=ridge).most_penalty == pytest.approx(8.11)


def test_max_points_counts_magnitudes():
    problem = BASE.replace(constraints=[rule := MaxPoints(4)], continuous=["x2"])
    assert problem.violated([-2, 1, 1], 9) == []
    assert problem.violated([-2, 1, -1.001], 0) == [rule]


def test_only_a_continuous_feature_takes_fractions():
    problem = BASE.replace(continuous="x2", coef_bounds={"x2": (-0.25, 1.5)})
    assert problem.violated([1, 0, -0.25], 0) == []
    assert problem.violated([0.5, 0, 1], 0) == problem.violated([1, 0, -0.3], 0) == ["coef_bounds"]
    assert problem.replace(max_size=1).violated([1, 0, 1e-300], 0) == ["max_size"]
    assert problem.replace(continuous=problem.continuous).continuous.tolist() == [False, False, True]
    assert describe(problem)["feature_bounds"] == {"x2": [-0.25, 1.5]} and BASE.low.dtype == np.int64


@pytest.mark.parametrize("scale", [0.5, "free"])
def test_the_offset_is_never_scaled_and_follows_its_rows(scale):
    far = X + np.array([1e9, 0, 0])
    problem = Problem(far, Y, offset=OFFSET, scale=scale, l0_penalty=0)
    log_odds = 0.5 * (X @ [2, 0, -1] + 1) + OFFSET
    losses = np.logaddexp(0, log_odds) - Y * log_odds
    assert problem.objective([2, 0, -1], 1 - 2e9, 0.5) == pytest.approx(losses.mean())
    assert problem.centred().objective([2, 0, -1], 1, 0.5) == pytest.approx(losses.mean())
    some = problem.on_rows(np.arange(5, 30), np.ones(25))
    assert some.objective([2, 0, -1], 1 - 2e9, 0.5) == pytest.approx(losses[5:30].mean())


@pytest.mark.parametrize("offset", [OFFSET, 30 * OFFSET, OFFSET - 990])
@pytest.mark.parametrize("labels", [Y, ~Y])
def test_no_model_is_the_offset_and_the_best_constant(offset, labels):
    problem = Problem(X, labels, offset=offset, scale="free", sample_weight=np.arange(40))
    middle = -offset.mean()
    best = optimize.minimize_scalar(lambda b: problem.objective([0, 0, 0], middle + b, 1), bracket=(-1, 1))
    assert problem.no_model_loss == pytest.approx(best.fun, abs=1e-9)
    assert problem.objective([0, 0, 0], problem.base_log_odds, 1) == pytest.approx(best.fun, abs=1e-9)
    assert describe(problem)["fitted_to"]["no_model_log_loss"] == problem.no_model_loss


def test_a_whole_intercept_cannot_centre_a_continuous_column():
    problem = Problem(X + 5000, Y, continuous=[0])
    assert problem.shifts[0] == 0 and problem.shifts[1] == problem.replace(scale="free").shifts[0] == 5000


def test_a_loss_gets_the_scaled_scores_and_the_offset():
    problem = Problem(X, loss=squares, offset=OFFSET, scale=2, l0_penalty=0.5)
    assert problem.y is None
    assert problem.objective([1, 0, 0], -1) == pytest.approx(squares(2 * (X[:, 0] - 1) + OFFSET)[0] + 0.5)


BAD = [
    ({"point_penalty": 0.1}, "must be a function"),
    ({"point_penalty": {1: 0.5, 2: 0}}, r"point_penalty\['x1'\] must be a function"),
    ({"point_penalty": {"x9": ridge}}, "point_penalty: unknown feature"),
    ({"point_penalty": lambda p: p}, r"point_penalty\(-5\) must be at least 0"),
    ({"point_penalty": lambda p: math.nan}, "must be a number, not nan"),
    ({"point_penalty": lambda p: None}, "must be a number, not None"),
    ({"point_penalty": lambda p: p in (1, 2)}, "must be a number, not False"),
    ({"point_penalty": lambda p: 2e6}, "at most 1000000, or math.inf"),
    ({"point_penalty": ridge, "continuous": [2]}, r"'x2' is continuous. Give point_penalty as \{feature"),
    ({"point_penalty": {2: ridge}, "continuous": [2]}, "'x2' is continuous"),
    (
        {"X": np.zeros((40, 251)), "point_penalty": ridge, "coef_bounds": (-10_000, 10_000)},
        "limit is 5,000,000",
    ),
    ({"continuous": ["X2"]}, "continuous: unknown feature 'X2'; did you mean 'x2'"),
    ({"continuous": True}, "name or index"),
    ({"continuous": [2], "coef_bounds": (-0.5, 0.5)}, "must be a whole number"),
    ({"continuous": [2], "coef_bounds": {2: (0, math.inf)}}, "at most 10000"),
    ({"continuous": [2], "constraints": [Accept(bool)]}, "Accept.* needs whole points"),
    ({"continuous": [2], "constraints": [OperatingPoint(0.5)]}, "OperatingPoint.* needs whole points"),
    ({"offset": OFFSET[1:]}, "offset has length 39"),
    ({"offset": np.where(Y, -np.inf, 0)}, "offset has an infinite value"),
    ({"offset": OFFSET + 2e3}, "past the limit"),
    ({"continuous": [0], "coef_bounds": {0: (0, 1e-40)}}, "0 or at least 1e-30"),
    ({"y": None}, "needs y"),
    ({"loss": squares}, "Leave out y"),
    ({"y": None, "loss": "cox"}, "loss must be a function"),
    ({"y": None, "loss": squares, "sample_weight": np.ones(40)}, "Leave out sample_weight"),
    ({"y": None, "loss": squares, "risks": np.full(40, 0.5)}, "Leave out risks"),
    ({"y": None, "loss": squares, "scale": "free"}, "free scale needs the logistic loss"),
    ({"y": None, "loss": squares, "constraints": [RiskRange({}, 0.1)]}, "RiskRange needs the logistic loss"),
    ({"y": None, "loss": squares, "constraints": [OperatingPoint(0.5)]}, "needs the logistic loss"),
]


@pytest.mark.parametrize(("keywords", "message"), BAD)
def test_bad_input_is_named(keywords, message):
    with pytest.raises(ValueError, match=message):
        Problem(**{"X": X, "y": Y, **keywords})


@pytest.mark.parametrize("n", [-1, 2.5, "3"])
def test_max_points_takes_a_count(n):
    with pytest.raises(ValueError, match="MaxPoints's n"):
        MaxPoints(n)
