"""Seeded problems that are too large to enumerate, and that a search proves in milliseconds."""

import numpy as np

import lcpa
from lcpa.constraints import AtLeast, AtMost, Implies, Linear, MaxPoints, RiskRange
from lcpa.testing import problems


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


def thresholds(seed, **settings):
    """Neighbours stand in for each other, so the search makes choices among them."""
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(1500, 8))
    X = latent[:, np.arange(48) // 6] > np.arange(48) % 6 * 0.3 - 0.75
    variables = {f"v{g}": range(6 * g, 6 * g + 6) for g in range(8)}
    y = latent @ rng.uniform(0.1, 0.7, 8) + rng.logistic(size=1500) > 0
    return lcpa.Problem(X, y, variables=variables, **settings)


def with_offset(seed, **settings):
    offset = np.random.default_rng(seed).normal(size=300)
    return binary(seed, 300, 12, offset=offset, **{"max_size": 3} | settings)


def ridge(points):
    return 0.003 * points * points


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
    "ridge": lambda seed: binary(seed, point_penalty=ridge),
    "set of points": lambda seed: banded(seed, point_penalty=lambda p: 0 if abs(p) in (1, 2, 5) else np.inf),
    "most points": lambda seed: binary(seed, constraints=[MaxPoints(4)]),
    "offset": with_offset,
    "offset, free scale": lambda seed: with_offset(seed, scale="free"),
}


def small_problems(**settings):
    """Hypothesis's problems, with every variant that a proof covers."""
    settings = {"max_features": 5, "max_rows": 40, "max_models": 500} | settings
    with_variants = problems(
        scale="any", point_penalty=None, offset=None, constraints=[MaxPoints, RiskRange, AtMost], **settings
    )
    return problems(scale="any", point_penalty=None, offset=None, **settings) | with_variants
