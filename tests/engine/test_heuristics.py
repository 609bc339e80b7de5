"""The heuristics alone, against enumeration, the proving search and planted models."""

import medium
import numpy as np
import pytest
from sklearn.datasets import load_wine

import lcpa
from lcpa.constraints import Accept, OperatingPoint
from lcpa.core.settings import Settings
from lcpa.engine.certified.pool import Pool
from lcpa.engine.certified.run import Run
from lcpa.engine.certified.state import State
from lcpa.engine.data.instance import Instance
from lcpa.engine.propose import heuristics
from lcpa_ext.records import Stopped

SCALES = pytest.mark.parametrize("scale", [1.0, "free"])


def guess(problem, **settings):
    return lcpa.solve(problem, certify=False, threads=1, **settings)


def labels(logits, rng):
    return logits + rng.logistic(size=len(logits)) > 0


def table(seed, rows=400, count=12, levels=2):
    rng = np.random.default_rng(seed)
    X = rng.integers(levels, size=(rows, count)).astype(float)
    X[:, ::2] = X[:, ::2] > 0
    return X, labels((X - X.mean(axis=0)) @ rng.normal(0, 1.2, count), rng)


def support(result):
    return np.flatnonzero(result.pool[0].coef).tolist()


def test_most_optima_are_found_and_every_card_is_feasible(kernel):
    """The problems have every kind of column and constraint."""
    missed = []
    for seed in medium.SEEDS:
        problem = medium.problem_for(seed)
        found, best = guess(problem), lcpa.solve(problem, threads=1, heuristics=False)
        assert bool(found.pool) == bool(best.pool)
        for card in found.pool:
            assert not problem.violated(card.coef, card.intercept, card.scale)
            assert found.objective == pytest.approx(problem.objective(card.coef, card.intercept, card.scale))
            missed += [seed] * (found.objective > best.objective + 1e-6)
    assert len(missed) <= len(medium.SEEDS) // 16, missed


@SCALES
@pytest.mark.parametrize("levels", [2, 3, 40])
@pytest.mark.parametrize("weighted", [False, True])
def test_cells_and_rows_lead_to_the_optimum(kernel, scale, levels, weighted):
    """Few levels are summed by cell, and many are fitted on the rows."""
    X, y = table(levels, rows=1500, count=19, levels=levels)
    X[:, 1::2] *= 2 / levels
    weights = np.random.default_rng(1).lognormal(size=len(y)) if weighted else None
    problem = lcpa.Problem(X, y, sample_weight=weights, max_size=4, scale=scale)
    assert guess(problem).objective == pytest.approx(lcpa.solve(problem, threads=1).objective, abs=1e-7)


@SCALES
def test_a_band_is_found_though_neither_end_helps_alone(scale):
    rng = np.random.default_rng(0)
    value, others = rng.random(6000), rng.integers(2, size=(6000, 30))
    thresholds = value[:, None] > np.arange(1, 10) / 10
    y = labels(3.0 * ((value > 0.4) & (value <= 0.5)) + 0.55 * (others - 0.5).sum(axis=1), rng)
    X = np.column_stack([thresholds, others])
    pairs = lcpa.Problem(X, y, max_size=2, scale=scale)
    assert 3 not in support(guess(pairs.replace(max_size=1)))
    assert support(guess(pairs)) == [3, 4]


def test_variables_are_chosen_by_all_their_lines():
    """Variables 0 and 1 zigzag, so each of the others has a better single line."""
    rng = np.random.default_rng(2)
    bands = rng.integers(8, size=(4000, 10))
    zigzag = np.array([0, 2, 2, 0, 0, 0, 0, 2])[bands[:, :2]].sum(axis=1)
    y = labels(zigzag - 5.1 + 0.9 * (bands[:, 2:] > 3).sum(axis=1), rng)
    X = (bands[:, :, None] > np.arange(7)).reshape(len(y), -1)
    variables = {f"v{v}": list(range(7 * v, 7 * v + 7)) for v in range(10)}
    problem = lcpa.Problem(X, y, variables=variables, max_variables=2, max_size=6, scale="free")
    assert support(guess(problem)) == [0, 2, 6, 7, 9, 13]


def test_a_long_tail_does_not_hide_a_feature():
    rng = np.random.default_rng(3)
    X = rng.integers(2, size=(2000, 12)).astype(float)
    X[:, 0] = (rng.random(2000) < 0.25) * rng.lognormal(0.5, 2, 2000)
    y = labels(-4 * X[:, 0] + X[:, 1:].sum(axis=1) - 4.5, rng)
    assert 0 in support(guess(lcpa.Problem(X, y, max_size=3)))


@SCALES
def test_each_feature_pays_its_own_penalty(scale):
    X, y = table(4, count=40)
    dear = support(guess(lcpa.Problem(X, y, max_size=3, scale=scale)))
    problem = lcpa.Problem(X, y, max_size=3, scale=scale, l0_penalty=dict.fromkeys(dear, 0.2))
    found = guess(problem)
    assert not set(dear) & set(support(found))
    assert found.objective == pytest.approx(lcpa.solve(problem, threads=1).objective, abs=1e-7)


@SCALES
@pytest.mark.parametrize("rule", ["few points", "no strongest", "operating point"])
def test_cards_pass_rules_that_the_engine_cannot_see(scale, rule):
    X, y = table(5, count=6)
    plain = lcpa.Problem(X, y, max_size=3, scale=scale, coef_bounds=(-3, 3))
    card = guess(plain).pool[0]
    strongest, total = np.abs(card.coef).argmax(), np.abs(card.coef).sum()
    runner_up = guess(plain.replace(coef_bounds={int(strongest): (0, 0)}, max_size=2)).pool[0]
    scores = X @ runner_up.coef
    flagged = scores >= np.median(scores)
    constraint = {
        "few points": Accept(lambda coef: np.abs(coef).sum() < total),
        "no strongest": Accept(lambda coef: coef[strongest] == 0),
        "operating point": OperatingPoint(flagged[y].mean() - 1e-9, 1 - flagged[~y].mean() - 1e-9),
    }[rule]
    problem = plain.replace(constraints=[constraint])
    found = guess(problem)
    assert not problem.violated(found.pool[0].coef, found.pool[0].intercept, found.pool[0].scale)
    assert found.objective == pytest.approx(lcpa.solve(problem, threads=1).objective, abs=1e-7)


@SCALES
def test_a_pool_holds_the_best_supports(scale):
    problem = lcpa.Problem(*table(6), max_size=3, scale=scale)
    found, best = guess(problem, pool_size=20), lcpa.solve(problem, pool_size=20, threads=1)
    objectives = [[problem.objective(c.coef, c.intercept, c.scale) for c in r.pool] for r in (found, best)]
    assert objectives[0] == pytest.approx(objectives[1], abs=1e-7)


@pytest.mark.parametrize("offers", [2, 200])
def test_a_large_pool_stops_when_asked(offers, monkeypatch):
    """Every loop counts its work, and the deadline is read after each 1e5 of that."""

    def halting(*arguments):
        works.append(run.searcher.work)
        if len(works) == offers:
            run.state.clock.interrupt()
        return consider(*arguments)

    problem, works, consider = lcpa.Problem(*table(7, rows=100, count=2000), max_size=2), [], Pool.consider
    monkeypatch.setattr(Pool, "consider", halting)
    run = Run(State(problem, Settings(pool_size=2000, certify=False)), Instance.of(problem))
    with pytest.raises(Stopped):
        heuristics.start(run)
    assert run.searcher.work < works[offers - 1] + 1e6


def test_the_beam_widens_where_the_labels_nearly_separate():
    X, kinds = load_wine(return_X_y=True)
    above = X[:, :, None] > np.quantile(X, [0.2, 0.4, 0.6, 0.8], axis=0).T
    problem = lcpa.Problem(above.reshape(len(X), -1), kinds == 1, max_size=4, scale="free", l0_penalty=0)
    assert lcpa.solve(problem, certify=False).objective == pytest.approx(lcpa.solve(problem).objective)
