"""Bounds, penalties and variables given feature by feature, and how a card records them."""

import inspect
import json
import math

import numpy as np
import pandas as pd
import pytest

import lcpa
from lcpa import Problem
from lcpa.constraints import Accept, AtLeast, AtMost, Implies, Linear, MaxGroups, OperatingPoint, RiskRange
from lcpa.core.description import describe
from lcpa.core.settings import SOLVE_KEYWORDS

NAMES = ["age >= 50", "age >= 70", "smoker", "male"]
BASE = Problem(np.eye(4), [0, 1, 1, 0], feature_names=NAMES)
AGE = {"age": NAMES[:2]}


@pytest.mark.parametrize(
    "given",
    [
        ([0, 0, -1, -5], [5, 5, 5, 5]),
        (np.array([0.0, 0, -1, -5]), 5),
        (pd.Series([0, 0, -1, -5]), 5),
        [(0, 5), (0, 5), (-1, 5), (-5, 5)],
        np.array([(0, 5), (0, 5), (-1, 5), (-5, 5)]),
        {0: (0, 5), "age >= 70": [0, 5], "smoker": np.array([-1, 5])},
    ],
)
def test_every_way_to_give_bounds(given):
    problem = BASE.replace(coef_bounds=given).replace(max_size=2)
    assert (problem.low.tolist(), problem.high.tolist()) == ([0, 0, -1, -5], [5] * 4)


@pytest.mark.parametrize(
    "given", [([-5, -3], [4, 5]), [(-5, 4), (-3, 5)], (np.array([-5, -3]), np.array([4, 5]))]
)
def test_bounds_for_two_features(given):
    problem = Problem(np.eye(2), [0, 1], coef_bounds=given)
    assert (problem.low.tolist(), problem.high.tolist()) == ([-5, -3], [4, 5])
    with pytest.raises(ValueError, match="two features"):
        problem.replace(coef_bounds=np.array([[-5, -3], [4, 5]]))


@pytest.mark.parametrize("given", [{"smoker": 0.5}, pd.Series({"smoker": 0.5}), [1e-6, 1e-6, 0.5, 1e-6]])
def test_a_penalty_for_each_feature(given):
    problem, free = BASE.replace(l0_penalty=given), BASE.replace(l0_penalty=0)
    assert problem.objective([1, 0, 1, 0], 0) - free.objective([1, 0, 1, 0], 0) == pytest.approx(0.500001)


def test_features_outside_the_variables_are_variables_of_their_own():
    assert BASE.replace(variables=AGE).variables == {"age": (0, 1), "smoker": (2,), "male": (3,)}
    assert BASE.replace(variables={"male": [0, 2]}).variables["male (feature)"] == (3,)


def test_the_size_follows_the_limit_on_variables_unless_it_is_given():
    problem = BASE.replace(variables=AGE, max_variables=1)
    assert problem.max_size == 2 and problem.replace(max_variables=2).max_size == 4
    assert problem.replace(max_size=3).replace(max_variables=2).max_size == 3
    assert problem.replace(max_size=math.inf).max_size == 4
    assert (problem.violated([1, 1, 0, 0], 0), problem.violated([1, 0, 1, 0], 0)) == ([], ["max_variables"])
    assert "max_variables" in lcpa.solve(problem.replace(constraints=[AtLeast([0, 2], 2)])).conflict


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"coef_bounds": {0, 5}}, "must be a .low, high. pair"),
        ({"coef_bounds": {"smoker": frozenset({0, 5})}}, "'smoker'.* pair"),
        ({"intercept_bounds": {-1, 1}}, "pair"),
        ({"coef_bounds": ([0, 0, 0], 5)}, "3 values for 4 features"),
        ({"coef_bounds": [(0, 5)] * 3}, "3 pairs"),
        ({"l0_penalty": [0.1] * 3}, "3 values"),
        ({"l0_penalty": {"smoker": -1}}, "'smoker'.* at least 0"),
        ({"l0_penalty": {"Smoker": 1}}, "did you mean 'smoker'"),
        ({"variables": [[0, 1]]}, "must map"),
        ({"variables": {"a": [0, 1], "b": [1]}}, "'age >= 70' is in both 'a' and 'b'"),
        ({"variables": {"age": ["age > 50"]}}, "variables.'age'.*did you mean 'age >= 50'"),
        ({"max_variables": 1.5}, "max_variables must be a whole"),
        ({"max_size": "all"}, "max_size must be a number"),
    ],
)
def test_a_bad_keyword_is_named(keywords, message):
    with pytest.raises(ValueError, match=message):
        BASE.replace(**keywords)


def test_the_description_holds_all_that_restricts_the_search():
    sentences = {
        AtMost([0, 1], 1): "At most 1 of these is used: age >= 50; age >= 70.",
        Implies(1, [0]): "If age >= 70 is used, so is at least one of: age >= 50.",
        MaxGroups([[0, 1], [2]], 1): "At most 1 of these groups is used: (age >= 50; age >= 70); (smoker).",
        RiskRange({}, high=0.07): "The risk is at most 7% where every feature is 0.",
        Linear(
            {2: 2}, {3: 1.5}, 0, 4
        ): "The sum of these is from 0 to 4: 2 times the points of smoker; 1.5 if male is used.",
        OperatingPoint(0.95, 0.3, "male"): "specificity of at least 30% in each group by male.",
        Accept(bool): "The points pass the test bool.",
    }
    problem = BASE.replace(
        variables=AGE, max_variables=2, l0_penalty={3: 0.1}, coef_bounds={2: (0, 5)}, constraints=sentences
    )
    described = json.loads(json.dumps(describe(problem), allow_nan=False))
    for entry, sentence in zip(described["constraints"], sentences.values(), strict=True):
        assert entry["text"].endswith(sentence)
    assert (described["variables"], described["max_variables"]) == (AGE, 2)
    assert (described["feature_penalties"], described["feature_bounds"]) == (
        {"male": 0.1},
        {"smoker": [0, 5]},
    )


def test_solve_shows_and_explains_each_keyword():
    assert inspect.signature(lcpa.solve).parameters.keys() == {"problem", *SOLVE_KEYWORDS}
    assert all(name in lcpa.solve.__doc__ for name in SOLVE_KEYWORDS)
