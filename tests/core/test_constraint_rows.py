"""Each constraint's normal form means what its class says."""

import math

import numpy as np
import pandas as pd
import pytest

from lcpa import Problem
from lcpa.constraints import AtLeast, AtMost, Implies, Linear, MaxGroups, RiskRange

BASE = Problem(np.eye(3), [0, 1, 1], feature_names=["age", "smoker", "male"])


@pytest.mark.parametrize(
    ("constraint", "obeying", "breaking"),
    [
        (AtMost(["age", 1], 1), [5, 0, 5], [1, -1, 0]),
        (AtMost(["age", 0], 1), [5, 0, 0], None),
        (AtMost("age", 0), [0, 1, 1], [1, 0, 0]),
        (AtLeast({"age", "male"}, 1), [0, 0, -1], [0, 3, 0]),
        (AtLeast([], 1), None, [1, 1, 1]),
        (Implies("age", ["smoker", "male"]), [1, 0, -2], [-1, 0, 0]),
        (Implies("age", "smoker"), [0, 0, 0], [1, 0, 1]),
        (Implies("age", [0]), [1, 0, 0], None),
        (Implies("age", []), [0, 1, 1], [1, 1, 1]),
        (MaxGroups([["age", "smoker"], ["male"]], 1), [1, 1, 0], [0, 1, 1]),
        (MaxGroups([["age", "smoker"], ["smoker"]], 1), [1, 0, 1], [0, 1, 0]),
        (MaxGroups({"one": ["age"], "two": ["male"]}, 1), [1, 1, 0], [1, 0, 1]),
        (RiskRange({"age": 2, "male": True}, low=0.9), [1, -5, 1], [1, 5, 0]),
        (RiskRange(pd.Series({"age": 1}), high=0.5), [0, 1, 1], [1, 0, 0]),
        (Linear({"age": 1, "male": -1}, low=0), [2, 0, 2], [1, 0, 2]),
        (Linear({"age": 0.1}, {"male": 0.2}, high=0.3), [1, 0, 5], [2, 0, -1]),
    ],
    ids=str,
)
def test_meaning(constraint, obeying, breaking):
    problem = BASE.replace(constraints=[constraint])
    assert obeying is None or problem.violated(obeying, 0) == []
    assert breaking is None or problem.violated(breaking, 0) == [constraint]
    assert all(row.source is constraint for row in problem.rows)
    assert constraint in {constraint}


def test_a_risk_range_sees_the_scale_and_the_intercept():
    problem = BASE.replace(scale="free", constraints=RiskRange({"age": 1}, 0.8, 0.9))
    assert not problem.violated([3, 0, 0], -1, math.log(4) / 2)
    assert problem.violated([3, 0, 0], -1, math.log(4) / 2 - 1e-6)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (
            lambda: AtMost(["Smoking"], 1),
            "AtMost constraint: unknown feature 'Smoking'; did you mean 'smoker'",
        ),
        (lambda: Implies("zzz", ["age"]), "unknown feature 'zzz'; choose from 'age', 'smoker', 'male'"),
        (lambda: RiskRange({"agee": 0}), "did you mean 'age'"),
        (lambda: AtMost([-1], 1), "index must be at least 0"),
        (lambda: AtMost([0.5], 1), "name or index"),
        (lambda: AtMost([True, False, True], 1), "name or index"),
        (lambda: AtMost([0], -1), "AtMost's n must be at least 0"),
        (lambda: AtLeast([0], 1.5), "AtLeast's n must be a whole number"),
        (lambda: MaxGroups("age", 1), "list of groups"),
        (lambda: RiskRange({}, low=90), "RiskRange's low must be at most 1"),
        (lambda: RiskRange({}, 0.6, 0.4), "crossed"),
        (lambda: RiskRange({}, low=1), "exactly 0 or 1"),
        (lambda: RiskRange([1, 0, 0]), "must map features to numbers"),
        (lambda: RiskRange({"age": math.nan}), "'age' in RiskRange's example must be a number"),
        (lambda: Linear({"age": math.inf}), "'age' in Linear's coef must be at most"),
        (lambda: Linear({"age": 1, 0: 1}), "given twice"),
        (lambda: Linear(low=2, high=1), "crossed"),
        (lambda: Linear(low=math.inf), "cannot be"),
    ],
)
def test_a_bad_constraint_is_refused_with_its_cause(build, message):
    with pytest.raises(ValueError, match=message):
        BASE.replace(constraints=[build()])
