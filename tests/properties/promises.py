"""What every result must satisfy, and problems too large to enumerate."""

import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import strategies as st

import lcpa
from lcpa.constraints import AtLeast, AtMost, Implies, Linear, MaxGroups, MaxPoints, RiskRange
from lcpa.engine.mip.registry import unavailable
from lcpa.testing import brute_force, problems

MIP_BACKENDS = ["scip", "highs", "ortools"]
BACKENDS = ["native", *MIP_BACKENDS]
CUT_MODES = ("all", "lattice", "loss")
DRIVERS = [("native", "all"), *((name, cuts) for name in MIP_BACKENDS for cuts in CUT_MODES)]
LICENSED_DRIVERS = [
    pytest.param(name, cuts, marks=pytest.mark.skipif(bool(reason), reason=str(reason)))
    for name, reason in [(name, unavailable(name)) for name in ("gurobi", "cplex")]
    for cuts in CUT_MODES
]
UNAIDED = {"heuristics": False, "tightening": False}
switches = st.fixed_dictionaries({"heuristics": st.booleans(), "tightening": st.booleans()})
VARIANTS = ["point_penalty", "MaxPoints", "continuous", "offset", "mixed"]


@st.composite
def variants(draw, variant="mixed", **options):
    """Problems with one of `VARIANTS`. "mixed" ones have any of them together."""
    classes = [MaxPoints] * 2 + [Linear, RiskRange, AtLeast, AtMost, Implies, MaxGroups]
    wanted = {
        name: name == variant or (variant == "mixed" and draw(st.booleans()))
        for name in ("point_penalty", "continuous", "offset")
    }
    wanted |= {"constraints": [MaxPoints] if variant == "MaxPoints" else draw(st.booleans()) and classes}
    wanted |= {"scale": "any", **options}
    return draw(problems(**{"max_models": 30 if wanted["continuous"] else 200, "max_rows": 70, **wanted}))


def solve(problem, **settings):
    """One thread unless asked, and no clock, so that a busy machine changes nothing."""
    return lcpa.solve(problem, **{"threads": 1, "time_limit": None, **settings})


class StopAfter:
    """For `stop`: it is set once the solve has asked this often."""

    def __init__(self, questions):
        self.left = questions

    def is_set(self):
        self.left -= 1
        return self.left < 0


def rounding(value):
    """How far two correct floating-point evaluations of an objective can differ."""
    return 1e-12 * max(1.0, abs(value)) if math.isfinite(value) else 0.0


def same(value):
    """Equal to `value` within the tolerance that "optimal" promises."""
    return pytest.approx(value, abs=1e-8 + rounding(value), rel=0)


def model_of(card):
    return card.coef.tolist(), card.intercept, card.scale


def assert_valid(problem, result, optimum):
    """The promises that hold under every status. `optimum` may be an upper bound on it."""
    assert result.lower_bound <= min(optimum, result.objective) + rounding(optimum)
    assert (result.model is None) == (result.objective == math.inf) == (not result.pool)
    for card in result.pool:
        assert problem.violated(*model_of(card)) == []
        assert card.objective == pytest.approx(problem.objective(*model_of(card)), abs=1e-9, rel=1e-12)
        assert math.isfinite(card.scale) and math.isfinite(card.intercept)
    if result.model is not None:
        assert model_of(result.model) == model_of(result.pool[0])
        assert result.objective == pytest.approx(result.model.objective, abs=1e-9, rel=1e-12)
    assert len({card.support for card in result.pool}) == len(result.pool)
    assert_rising([card.objective for card in result.pool])
    assert_rising([entry.seconds for entry in result.trace])
    assert_rising([-entry.objective for entry in result.trace])
    assert_rising([entry.lower_bound for entry in result.trace])
    assert all(entry.lower_bound <= optimum + rounding(optimum) for entry in result.trace)
    if result.status == "optimal":
        assert result.objective - result.lower_bound <= 1e-8 and result.gap == 0
    if result.status == "infeasible":
        assert result.lower_bound == optimum == math.inf


def assert_rising(values):
    for before, after in pairwise(values):
        assert after >= before - rounding(abs(before))


def assert_matches_enumeration(problem, pool_size=1, **settings):
    oracle = brute_force(problem, pool_size)
    result = solve(problem, pool_size=pool_size, **settings)
    assert_valid(problem, result, oracle.objective)
    assert result.status == oracle.status
    assert [card.objective for card in result.pool] == [same(card.objective) for card in oracle.pool]
    return result


def planted(n_rows, n_features, kind="binary", seed=0):
    """(X, y) with correlated columns and many weak effects, so that the search has work to do."""
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(n_rows, n_features)) + 0.7 * rng.normal(size=(n_rows, 1))
    binary, integer = latent > rng.normal(0, 0.5, n_features), np.clip(np.round(latent), -1, 2)
    X = {
        "binary": binary.astype(np.uint8),
        "integer": integer.astype(np.int8),
        "real": np.round(np.maximum(latent, 0) * 32) / 32,
        "mixed": np.choose(np.arange(n_features) % 4, [binary, binary, integer, np.round(latent * 32) / 32]),
    }[kind]
    signal = (X - X.mean(axis=0)) @ rng.normal(size=n_features)
    return X, 2 * signal / signal.std() + rng.logistic(size=n_rows) > 0.5


def endless():
    """A problem that no backend proves in hours."""
    return lcpa.Problem(*planted(400, 150), max_size=12)
