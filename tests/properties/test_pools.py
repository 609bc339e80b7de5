"""A pool lists each model once, and a large one costs no more than its search."""

import numpy as np
import pytest
from promises import BACKENDS, UNAIDED, assert_matches_enumeration, planted, solve

import lcpa
from lcpa import Problem
from lcpa.engine.output import results
from lcpa.testing import brute_force


def with_rewrites(scale):
    """Three categories of one column, and two features with their complements."""
    X, y = planted(300, 4, seed=1)
    category = (X[:, 0] + X[:, 1])[:, None] == np.arange(3)
    return Problem(
        np.hstack([category, X[:, 2:], 1 - X[:, 2:]]), y, max_size=3, coef_bounds=(-2, 2), scale=scale
    )


@pytest.mark.parametrize("aids", [{}, UNAIDED], ids=["aided", "unaided"])
@pytest.mark.parametrize(("backend", "scale"), [("native", "free"), *((name, 1.0) for name in BACKENDS)])
def test_members_differ_in_their_risks(backend, scale, aids):
    problem = with_rewrites(scale)
    pool = assert_matches_enumeration(problem, 5, backend=backend, **aids).pool
    assert len({tuple(card.predict_proba(problem.X)[:, 1].round(3)) for card in pool}) == 5


def test_the_heuristics_and_the_path_list_each_model_once():
    problem = with_rewrites(1.0)
    path = lcpa.solve_path(problem, pool_size=3, threads=1, time_limit=None)
    for size, result in [(3, solve(problem, pool_size=3, certify=False)), *enumerate(path, start=1)]:
        assert len({tuple(card.predict_proba(problem.X)[:, 1]) for card in result.pool}) == 3
        if result.status == "optimal":
            expected = [card.objective for card in brute_force(problem.replace(max_size=size), 3).pool]
            assert [card.objective for card in result.pool] == pytest.approx(expected)


def test_models_with_one_loss_but_other_risks_both_stay():
    X = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], 10, axis=0)
    y = np.tile(np.arange(10), 4) < np.repeat([1, 5, 5, 9], 10)
    first, second = solve(Problem(X, y, max_size=1), pool_size=2).pool
    assert first.objective == pytest.approx(second.objective) and first.size == second.size == 1


def test_a_table_of_copies_ends_the_pool_with_a_notice():
    X, y = planted(100, 2, seed=2)
    result = solve(Problem(np.repeat(X, 50, axis=1), y, max_size=2), pool_size=2)
    assert (result.status, len(result.pool)) == ("optimal", 1)
    assert "copies" in result.notices[0]


def test_a_large_pool_builds_only_the_cards_that_are_asked_for(monkeypatch):
    built, build = [], results.Scorecard
    monkeypatch.setattr(results, "Scorecard", lambda *a, **k: built.append(a) or build(*a, **k))
    result = solve(Problem(*planted(200, 30), max_size=2), pool_size=300)
    assert (len(result.pool), len(result.model.alternatives), len(built)) == (300, 299, 1)
    assert result.pool[-1].points == result.model.alternatives[-1].points


def test_a_stop_before_a_pool_of_copies_has_grown_is_not_optimal():
    X, y = planted(100, 3, seed=2)
    problem = Problem(np.repeat(X, 2, axis=1), y, max_size=1)
    result = solve(problem, pool_size=2, callback=lambda entry: entry.gap == 0, **UNAIDED)
    assert (result.status, len(result.pool)) == ("interrupted", 1)
    assert len(solve(problem, pool_size=2).pool) == 2
