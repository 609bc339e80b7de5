"""A small raw table and its labels."""

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def cases():
    rng, n = np.random.default_rng(0), 600
    X = pd.DataFrame(
        {
            "age": np.where(rng.random(n) < 0.1, np.nan, rng.integers(20, 90, n)),
            "pain": rng.choice(["none", "dull", "sharp"], n),
            "smoker": rng.choice(["yes", "no"], n),
        }
    )
    return X, (2 * (X.age >= 60) + 2 * (X.pain == "sharp") + rng.logistic(size=n) > 2).to_numpy()
