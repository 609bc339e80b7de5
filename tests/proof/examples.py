"""Seeded problems that are too large to enumerate, and that a search proves in milliseconds."""

import numpy as np

import lcpa
from lcpa.constraints import AtLeast, AtMost, Implies, Linear, RiskRange


def labels(rng, X):
    signal = (X - X.mean(axis=0)) / (X.std(axis=0) + 1e-9) @ rng.normal(size=X.shape[1])
    return rng.random(len(X)) < 1 / (1 + np.exp(0.5 - 1.5 * signal / signal.std()))


def binary(seed, rows=900, features=22, **settings):
    rng = np.random.default_rng(seed)
    X = (rng.random((rows, features)) < rng.uniform(0.1, 0.5, features)).astype(float)
    return lcpa.Problem(X, labels(rng, X), **{"max_size": 4} | settings)


def real(seed, **settings):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 14)) * rng.choice([0.2, 0.5, 1], 14)
    X[:, 0] = rng.uniform(0, 40, 300)  # so wide that one point is too much
    return lcpa.Problem(X, labels(rng, X), **{"max_size": 3, "scale": 0.5} | settings)


def banded(seed, **settings):
    rng = np.random.default_rng(seed)
    X = (rng.random((500, 8, 1)) > np.array([0.25, 0.5, 0.75])).reshape(500, -1).astype(float)
    variables = {f"v{g}": range(3 * g, 3 * g + 3) for g in range(8)}
    settings = {"variables": variables, "max_variables": 3, "max_size": 4, "scale": "free"} | settings
    return lcpa.Problem(X, labels(rng, X), **settings)


def constrained(seed, **settings):
    rules = [
        AtMost(range(6), 2),
        AtLeast([6, 7, 8], 1),
        Implies(0, [1, 2]),
        Linear(dict.fromkeys(range(12), 1), low=-2, high=2),
        RiskRange({}, high=0.15),
    ]
    return binary(seed, 400, 12, constraints=rules, **settings)


def weighted(seed):
    rng = np.random.default_rng(seed)
    penalties = rng.uniform(0, 0.02, 16)
    return binary(seed, 600, 16, sample_weight=rng.uniform(0, 3, 600), l0_penalty=penalties, max_size=6)


KINDS = {
    "binary": binary,
    "binary, free scale": lambda seed: binary(seed, scale="free"),
    "real": real,
    "real, free scale": lambda seed: real(seed, scale="free"),
    "banded": banded,
    "banded, fixed scale": lambda seed: banded(seed, scale=0.5),
    "constrained": constrained,
    "constrained, free scale": lambda seed: constrained(seed, scale="free", max_size=3),
    "weighted": weighted,
}
