"""A card, and rows whose labels it generates."""

import numpy as np

from lcpa import Scorecard

CARD = Scorecard([2, -1, 1], -1, 1.0, ["a", "b", "c"])


def sample(n, seed=0, shift=0.0):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 2, (n, 3))
    return X, X @ CARD.coef - 1 + shift + rng.logistic(size=n) > 0
