"""`prepare` and the reference with an offset, continuous columns, costs on points and a loss of one's own."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

import lcpa

RNG, N = np.random.default_rng(0), 3000
TABLE = pd.DataFrame({"dose": RNG.normal(1000, 20, N), "age": RNG.integers(30, 90, N)})
TABLE["smoker"] = RNG.choice(["yes", "no"], N)
OFFSET = RNG.normal(size=N) + (TABLE.age.to_numpy() - 60) / 20  # which explains all the effect of age
RISKS = expit(OFFSET + (TABLE.dose - 1000) / 20 + (TABLE.smoker == "yes") - 1).to_numpy()
Y = RNG.random(N) < RISKS


def test_the_reference_has_the_offset_and_a_straight_line_for_a_continuous_column():
    prepared = lcpa.prepare(TABLE, Y, binarize=True, continuous=["dose"], offset=OFFSET)
    problem, reference = prepared.problem, prepared.reference
    assert prepared.binarized and problem.feature_names[0] == "dose"
    assert problem.continuous.tolist() == [True] + [False] * (problem.n_features - 1)
    assert np.abs(problem.risks - RISKS).mean() < 0.02
    assert reference.coef[0] == pytest.approx(1 / 20, rel=0.1)
    assert logit(problem.risks) == pytest.approx(problem.X @ reference.coef + reference.intercept + OFFSET)
    with pytest.raises(ValueError, match="offset"):
        reference.risks(problem.X)


def test_what_the_offset_explains_is_not_found_again():
    y = np.random.default_rng(1).random(N) < expit(OFFSET)
    prepared = lcpa.prepare(TABLE, y, binarize=True, offset=OFFSET)
    assert not prepared.reference.found and np.ptp(logit(prepared.problem.risks) - OFFSET) < 1e-9


def test_risks_in_place_of_log_odds_get_a_notice():
    assert not lcpa.prepare(TABLE, Y, binarize=True, offset=OFFSET).notices
    assert "If they are risks" in lcpa.prepare(TABLE, Y, binarize=True, offset=expit(OFFSET)).notices[0]


def test_the_hazards_reference_has_the_offset():
    rng = np.random.default_rng(2)
    event, end = rng.exponential(-1 / np.log1p(-RISKS)), rng.uniform(0, 4, N)
    timed = {"follow_up": np.minimum(event, end), "horizon": 1}
    risks = lcpa.prepare(TABLE, event <= end, binarize=True, offset=OFFSET, **timed).problem.risks
    assert np.abs(risks - RISKS).mean() < 0.04


def test_costs_go_by_column_and_none_stands_for_the_rest():
    costs = {"age": lambda p: 0.01 * p * p, None: lambda p: 0 if abs(p) == 2 else math.inf}
    problem = lcpa.prepare(TABLE, Y, binarize=True, continuous="dose", point_penalty=costs).problem
    dose, age, smoker = 0, 1, problem.n_features - 1
    extra = problem.penalty([dose, age, smoker], [0.5, 3, -2]) - 3 * problem.l0_penalty
    assert extra == pytest.approx(0.09) and problem.penalty([smoker], [1]) == math.inf


def test_costs_that_bar_a_sign_bring_each_condition_with_its_opposite():
    positive = lcpa.prepare(TABLE, Y, binarize=True, point_penalty=lambda p: 0 if p > 0 else math.inf)
    bounded = lcpa.prepare(TABLE, Y, binarize=True, coef_bounds=(0, 5))
    assert positive.problem.feature_names == bounded.problem.feature_names


def test_a_loss_of_ones_own_needs_no_labels():
    prepared = lcpa.prepare(TABLE, binarize=True, loss=lambda s: (s @ s, 2 * s))
    assert prepared.reference is None and prepared.problem.scale == 1 and prepared.binarized


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"continuous": ["smoker"]}, "A continuous column can have no text"),
        ({"continuous": ["dos"]}, "did you mean 'dose'"),
        ({"continuous": ["age"], "columns": {"age": {"cuts": [50]}}}, "cannot have cuts"),
        ({"offset": OFFSET, "reference": LogisticRegression()}, "would ignore"),
    ],
)
def test_what_cannot_be_combined(keywords, message):
    with pytest.raises(ValueError, match=message):
        lcpa.prepare(TABLE, Y, binarize=True, **keywords)
