"""A node with choices loses no model that uses an alternative of each, whichever features those are."""

import math
from collections import Counter

import numpy as np
import pytest
from banded import assert_finds_each_under_its_cap, banded_table, best_supports
from medium import MARGIN, SEEDS, oracle_for, problem_for, search, start_run

import lcpa
from lcpa.constraints import AtLeast, AtMost, MaxGroups
from lcpa.engine.checkpoint.parts import part_of, task_of
from lcpa.testing import brute_force
from lcpa_ext.records import COUNTED


def choices_around(support, count, rng):
    """Disjoint choices that the support meets. One may hold two of its features."""
    others = [j for j in rng.permutation(count).tolist() if j not in support]
    used = rng.permutation(support).tolist()
    parts = [used[:2], used[2:3]] if rng.random() < 0.3 else [used[:1], used[1:2]]
    return tuple((*part, *others[3 * k : 3 * k + rng.integers(1, 4)]) for k, part in enumerate(parts) if part)


def assert_choices_keep_their_models(problem, oracle, rng):
    """Return how many choices were split."""
    splits = 0
    for card, budget in zip(oracle[:2] + oracle[2:60:29], [math.inf, 0] * 2, strict=False):
        run, choices = start_run(problem, 10_000), choices_around(card.support, problem.n_features, rng)
        found = search(run, run.domain.task()._replace(choices=choices), card.objective + MARGIN, budget)
        expected = {
            other.support: other.objective
            for other in oracle
            if other.objective <= card.objective and all(set(one) & set(other.support) for one in choices)
        }
        assert card.support in expected
        assert {support: found.get(support) for support in expected} == pytest.approx(expected, abs=1e-8)
        splits += run.searcher.counts[COUNTED.index("choices split")]
    return splits


@pytest.mark.parametrize("seed", SEEDS)
def test_arbitrary_choices_against_enumeration(seed, kernel):
    assert_choices_keep_their_models(problem_for(seed), oracle_for(seed), np.random.default_rng(seed))


VARIANTS = {
    "plain": lambda rng: {},
    "free scale": lambda rng: {"scale": "free", "max_size": 3},
    "weights": lambda rng: {"sample_weight": 10 ** rng.uniform(-2, 1, 200)},
    "directions": lambda rng: {"coef_bounds": (0, 2)},
    "bounds that exclude 0": lambda rng: {"coef_bounds": dict.fromkeys(range(11), (-1, 1)) | {2: (1, 2)}},
    "constraints": lambda rng: {"constraints": [AtMost([0, 1, 2, 3], 1), AtLeast([5, 9], 1)], "min_size": 3},
    "penalties": lambda rng: {"l0_penalty": rng.choice([0.002, 0.01], 11)},
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_choices_and_subset_bounds_of_a_search_against_enumeration(variant):
    counts = Counter()
    for seed in range(5):
        rng = np.random.default_rng(seed)
        latent = rng.normal(size=(200, 3))
        X = (
            latent[:, np.arange(11) // 4] > np.arange(11) % 4 * 0.05
        )  # thresholds that stand in for each other
        y = latent @ [1.5, 1.2, 1] + rng.logistic(size=200) > 0
        settings = {"max_size": 4, "coef_bounds": (-1, 1), "scale": 0.5} | VARIANTS[variant](rng)
        problem = lcpa.Problem(X, y, **settings)
        counts.update(assert_finds_each_under_its_cap(problem, [math.inf, 0][seed % 2]))
        counts["choices split"] += assert_choices_keep_their_models(problem, best_supports(problem), rng)
    assert [
        name for name in ("choices made", "choices split", "closed by subset bound") if not counts[name]
    ] == []


@pytest.mark.parametrize("budget", [0, math.inf])
def test_required_variables_as_choices_against_enumeration(budget):
    counts = Counter()
    for seed in range(3):
        X, y, groups = banded_table(np.random.default_rng(seed), 120, [3, 2, 2, 2, 2])
        limit = [MaxGroups(groups, 3)]
        problem = lcpa.Problem(X, y, max_size=5, coef_bounds=(0, 1), scale=0.5, constraints=limit)
        counts.update(assert_finds_each_under_its_cap(problem, budget))
    assert counts["required variables as choices"] > 0


@pytest.mark.parametrize("budget", [0, math.inf])
def test_a_split_by_size_keeps_the_models_that_use_every_alternative(budget):
    rng = np.random.default_rng(0)
    X = rng.random((600, 7)) < 0.5
    y = 3 * (X.sum(axis=1) - 3) + rng.logistic(size=600) > 0
    problem = lcpa.Problem(X, y, max_size=7, coef_bounds=(0, 1), scale=3, l0_penalty=0.005)
    best = brute_force(problem).model
    assert best.support == tuple(range(7))
    run = start_run(problem)
    found = search(run, run.domain.task()._replace(choices=((0, 1, 2, 3),)), best.objective + MARGIN, budget)
    assert found == pytest.approx({best.support: best.objective}, abs=1e-8)


def test_a_checkpoint_keeps_the_choices_of_a_task():
    problem = problem_for(0)
    domain = start_run(problem).domain
    task = domain.task([0])._replace(choices=((1, 4), (2, 3, 5)))
    assert task_of(domain, [], part_of(problem, [], task)).choices == task.choices
