"""Layouts that only tables with many rows reach, and a pool that a time limit would cut short."""

import numpy as np
import pytest
from medium import MARGIN, search, start_run

import lcpa
from lcpa.core.settings import Settings
from lcpa.engine import heuristics
from lcpa.engine.instance import Instance
from lcpa.engine.progress import Progress
from lcpa.engine.run import Run
from lcpa.testing import brute_force
from lcpa_ext.records import COUNTED


def table(rows, count, levels, rng):
    X = rng.integers(levels, size=(rows, count)).astype(np.uint8)
    return X, (X - X.mean(axis=0)) @ rng.normal(0, 0.5, count) + rng.logistic(size=rows) > 0


@pytest.mark.parametrize("rows", [600, 2000, 6000, 30_000])
@pytest.mark.parametrize("spread", [0.3, 4])
def test_real_weights_in_digits_of_each_width(rows, spread):
    """More rows take wider digits. Each support must be found under a cap just above its objective."""
    rng = np.random.default_rng(rows)
    X, y = table(rows, 10, 3, rng)
    weights = rng.lognormal(0, spread, rows)
    problem = lcpa.Problem(X, y, sample_weight=weights, max_size=2, coef_bounds=(-1, 1), scale=1)
    objectives = [card.objective for card in brute_force(problem, pool_size=8).pool]
    for count, objective in enumerate(objectives, 1):
        run = start_run(problem, 100)
        found = sorted(search(run, run.domain.task(), objective + MARGIN).values())
        assert found[:count] == pytest.approx(objectives[:count], abs=1e-9)
        assert run.searcher.counts[COUNTED.index("rounded enumerations")] > 0


def test_a_pool_fills_while_the_beam_runs():
    problem = lcpa.Problem(*table(2000, 60, 2, np.random.default_rng(0)), max_size=8)

    class Recording(Progress):
        def consider(self, *model):
            works.append(run.searcher.work)
            return super().consider(*model)

    works, progress = [], Recording(problem, Settings(pool_size=200, certify=False))
    run = Run(progress, Instance(problem, progress))
    heuristics.start(run)
    assert works[100] < run.searcher.work / 10
