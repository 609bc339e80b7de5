"""The backends, the cut modes and a family of small problems."""

import numpy as np
import pytest

import lcpa
from lcpa.engine.mip.registry import unavailable


@pytest.fixture(params=["scip", "highs", "ortools", "gurobi", "cplex"])
def backend(request):
    if reason := unavailable(request.param):
        pytest.skip(reason)
    return request.param


@pytest.fixture(params=["all", "lattice", "loss"])
def cuts(request):
    return request.param


@pytest.fixture(scope="session")
def planted():
    """Builds a problem with correlated 0/1 columns and labels from a planted score."""

    def build(features=4, rows=120, seed=0, **settings):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(rows, features)) + 0.5 * rng.normal(size=(rows, 1)) > 0
        score = X @ rng.choice([-1.5, -1, 1, 1.5], features)
        return lcpa.Problem(X, score - score.mean() + rng.logistic(size=rows) > 0, **settings)

    return build
