"""Tables on which the entropy bound and the dual step are exact, so that any excess loses a model."""

import numpy as np
import pytest
from medium import search, start_run

import lcpa

pytestmark = pytest.mark.usefixtures("kernel")


def entropy(events, others):
    return -sum(count * np.log(count / (events + others)) for count in (events, others))


def assert_finds(problem, loss):
    run = start_run(problem, 100)
    assert min(search(run, run.domain.task(), loss + 1e-8).values()) == pytest.approx(loss, abs=1e-8)


@pytest.mark.parametrize("events", [1, 2, 5, 13, 30, 47, 64, 91, 127, 150, 199, 200])
def test_one_feature_on_a_free_scale_reaches_the_entropy(events):
    X = np.repeat([[0], [0], [1], [1]], 8, axis=1)
    for counts in (
        [events, 400 - events, 390 - events, events + 3],
        [events, 400 - events, events, 399 - events],
    ):
        problem = lcpa.Problem(X, [1, 0, 1, 0], sample_weight=counts, max_size=1, scale="free", l0_penalty=0)
        assert_finds(problem, (entropy(*counts[:2]) + entropy(*counts[2:])) / sum(counts))


@pytest.mark.parametrize("odds", [1, 3, 9, 27, 81, 243, 729, 2187])
def test_a_pair_that_adds_nothing_to_a_whole_intercept(odds):
    """With odds of 3 a point, both features are worth nothing, unless a point on each cancels out."""
    X = np.repeat([[0], [0], [1], [1]], 8, axis=1)
    counts = [1, odds, 2, 2 * odds]
    problem = lcpa.Problem(X, [1, 0, 1, 0], sample_weight=counts, max_size=2, min_size=2, scale=np.log(3))
    assert_finds(problem, entropy(1, odds) / (1 + odds) + 2e-6)
