"""The list of near-optimal cards is complete."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from promises import assert_rising, model_of, planted, same, switches, variants

from lcpa import Problem
from lcpa.constraints import Accept, Linear, OperatingPoint, RiskRange
from lcpa.engine.near_optimal import near_optimal
from lcpa.testing import brute_force, problems


def assert_lists_what_enumeration_does(problem, within, **keywords):
    """Cards within the tolerance of the limit may be on either side."""
    result = near_optimal(problem, within, time_limit=None, **{"threads": 1, **keywords})
    oracle = brute_force(problem, within=within + 1e-4)
    assert result.status == oracle.status and result.objective == same(oracle.objective)
    expected = {tuple(card.coef): card.objective for card in oracle.pool}
    found, limit = {tuple(card.coef): card for card in result.pool}, oracle.objective * (1 + within)
    assert len(found) == len(result.pool)
    assert found.keys() >= {coef for coef, objective in expected.items() if objective < limit - 1e-8}
    for coef, card in found.items():
        assert card.objective <= limit + 1e-8 and card.objective == same(expected.get(coef, limit))
        assert problem.violated(*model_of(card)) == []
        assert card.objective == same(problem.objective(*model_of(card)))
    assert_rising([card.objective for card in result.pool])
    return result


@settings(max_examples=3 * settings.default.max_examples)
@given(problems(scale="any", max_models=400), st.sampled_from([0.05, 0.01, 0.5, 0]), switches)
def test_the_list_matches_enumeration(problem, within, aids):
    assert_lists_what_enumeration_does(problem, within, **aids)


@given(problems(scale="any", constraints=[OperatingPoint, Accept, RiskRange, Linear], max_models=200))
def test_the_list_obeys_every_constraint(problem):
    assert_lists_what_enumeration_does(problem, 0.1)


@given(variants(continuous=False), st.sampled_from([0.05, 0.5, 0]), switches)
def test_the_list_under_costs_and_offsets(problem, within, aids):
    assert_lists_what_enumeration_does(problem, within, **aids)


@pytest.fixture(scope="module")
def problem():
    variables = {"first": [0, 1, 2]}
    return Problem(*planted(300, 8), max_size=3, coef_bounds=(-3, 3), variables=variables, scale=0.5)


@pytest.fixture(scope="module")
def listed(problem):
    return assert_lists_what_enumeration_does(problem, 0.12, threads=2)


def test_usage_sums_up_the_cards(listed):
    points = np.array([card.coef for card in listed.pool])
    assert len(points) > 100
    for name, used in [("first", points[:, :3]), ("x4", points[:, [4]])]:
        expected = used.any(axis=1).mean(), used[used != 0].min(), used[used != 0].max()
        assert listed.usage.variables[name] == pytest.approx(expected)
    assert listed.usage.features["x4"] == listed.usage.variables["x4"]
    assert listed.to_dict()["usage"]["variables"].keys() == {"first", "x3", "x4", "x5", "x6", "x7"}


def test_a_long_list_can_be_sliced_and_pickled(listed):
    copy = pickle.loads(pickle.dumps(listed))
    assert [card.points for card in copy.pool[-3:]] == [card.points for card in list(listed.pool)[-3:]]
    assert listed.pool[0] is listed.model and not listed.model.alternatives


def test_a_list_that_is_cut_short_holds_the_best_and_says_so(problem, listed):
    count = len(listed.pool)
    assert near_optimal(problem, 0.12, count).status == "optimal"
    short = near_optimal(problem, 0.12, count - 1)
    assert short.status == "pool_limit"
    assert [card.objective for card in short.pool] == [same(card.objective) for card in listed.pool[:-1]]


def test_a_list_that_is_stopped_is_not_called_complete(problem):
    assert near_optimal(problem, 0.12, callback=lambda _: True).status == "interrupted"
    assert near_optimal(problem, 0.12, time_limit=0).status == "time_limit"


@pytest.mark.parametrize(
    ("name", "value"), [("within", -1), ("limit", 0), ("backend", "scip"), ("pool_size", 3), ("proof", "p")]
)
def test_a_keyword_that_cannot_be_obeyed_is_named(problem, name, value):
    with pytest.raises(ValueError, match=name):
        near_optimal(problem, **{name: value})
