"""What is outside engine/certified cannot make a result wrong."""

import numpy as np
import pytest
from medium import start_run

import lcpa
from lcpa.constraints import AtMost
from lcpa.engine.certified import conclusions
from lcpa.engine.certified.domain import Domain
from lcpa.engine.certified.pool import Pool
from lcpa.engine.certified.run import Run
from lcpa.engine.data.solution import Solution
from lcpa.engine.mip.registry import installed
from lcpa.testing import brute_force


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (200, 6))
    y = X @ [3, -2, 1, 1, 0, 0] + rng.logistic(size=200) > 1
    bounds = dict.fromkeys(range(6), (-2, 2)) | {0: (1, 2)}
    limits = {"min_size": 2, "max_size": 3, "intercept_bounds": (-2, 2), "constraints": [AtMost([4, 5], 1)]}
    return lcpa.Problem(X, y, coef_bounds=bounds, **limits)


INFEASIBLE = {
    "points out of range": ((0, 1), (3, 1), 0, 1.0),
    "no points": ((0, 1), (1, 0), 0, 1.0),
    "too few features": ((0,), (1,), 0, 1.0),
    "too many": ((0, 1, 2, 3), (1, 1, 1, 1), 0, 1.0),
    "a feature twice": ((0, 0), (1, 1), 0, 1.0),
    "a required feature left out": ((1, 2), (1, 1), 0, 1.0),
    "a constraint": ((0, 4, 5), (1, 1, 1), 0, 1.0),
    "an intercept out of range": ((0, 1), (1, 1), 3, 1.0),
    "an intercept that is not whole": ((0, 1), (1, 1), 0.5, 1.0),
    "another scale": ((0, 1), (1, 1), 0, 2.0),
}


@pytest.mark.parametrize("model", INFEASIBLE.values(), ids=INFEASIBLE)
def test_the_pool_admits_no_infeasible_model(problem, model):
    run = start_run(problem)
    run.offer_solutions([Solution.of(*model, 0.1)])
    assert not run.state.models


def test_a_model_is_scored_anew_whatever_it_claims(problem):
    run = start_run(problem)
    run.offer_solutions([Solution.of((0, 1), (1, -1), 0, 1.0, 1e-3)])
    assert run.objective == pytest.approx(problem.objective([1, -1, 0, 0, 0, 0], 0), abs=1e-12)


def test_a_run_proves_nothing_once_the_cutoff_may_have_risen(problem):
    first = start_run(problem)
    Run(first.state, first.instance)
    with pytest.raises(RuntimeError, match="later run"):
        conclusions.declare_none_left(first)


@pytest.mark.parametrize("listing", [False, True])
@pytest.mark.parametrize("error", [-0.05, 0.05])
def test_a_wrong_loss_does_not_reach_the_result(problem, monkeypatch, error, listing):
    optimum, consider = brute_force(problem).objective, Pool.consider
    monkeypatch.setattr(Pool, "consider", lambda *given: consider(*given[:-1], given[-1] + error))
    result = lcpa.near_optimal(problem, within=0.5) if listing else lcpa.solve(problem)
    assert result.status == "numerical_limit" and result.lower_bound <= optimum
    assert len(result.pool) > 50 or not listing
    for card in result.pool:
        assert card.objective == pytest.approx(problem.objective(card.coef, card.intercept), abs=1e-12)


@pytest.mark.parametrize("listing", [False, True])
def test_an_infeasible_card_does_not_reach_the_result(problem, monkeypatch, listing):
    wider, build = problem.replace(coef_bounds=(-3, 3)), Pool.__init__
    monkeypatch.setattr(Pool, "__init__", lambda pool, _, *rest: build(pool, wider, *rest))
    domain = Domain.of(wider)
    monkeypatch.setattr(Domain, "of", lambda _: domain)
    result = lcpa.near_optimal(problem, within=0.5) if listing else lcpa.solve(problem)
    assert result.status == "numerical_limit" and any("breaks coef_bounds" in text for text in result.notices)
    assert not any(problem.violated(card.coef, card.intercept) for card in result.pool)


@pytest.mark.parametrize("backend", ["native", *sorted({"scip", "highs", "ortools"} & {*installed()})])
def test_a_part_that_rounding_keeps_open_limits_every_backends_bound(problem, monkeypatch, backend):
    class Rounding:
        """Kernels that leave a part open at a bound of 0.3 in every search."""

        def __init__(self, searcher):
            vars(self)["real"] = searcher

        def __getattr__(self, name):
            return getattr(self.real, name)

        def __setattr__(self, name, value):
            setattr(self.real, name, value)

        def _search(self, *arguments):
            return self.real._search(*arguments)[0], 0.3

    build = Run.new_searcher
    monkeypatch.setattr(Run, "new_searcher", lambda run: Rounding(build(run)))
    result = lcpa.solve(problem.replace(scale="free"), backend=backend, tightening=False)
    assert result.status == "numerical_limit" and result.lower_bound < result.objective - 1e-3
