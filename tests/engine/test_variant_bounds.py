"""No bound loses a model under costs on points, a limit on their sum, an offset or continuous features."""

import math
import os
from collections import Counter

import numpy as np
import pytest
from banded import MARGIN, assert_finds_each_under_its_cap, best_supports, start_run
from scipy.special import expit
from variant_problems import KINDS, problem_for

import lcpa
from lcpa.constraints import AtMost
from lcpa.engine.certified import tightening
from lcpa.testing import brute_force
from lcpa_ext.records import COUNTED

SEEDS = range(int(os.environ.get("LCPA_SEEDS", 24)))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", KINDS)
def test_every_support_is_found_under_a_cap_just_above_it(kind, seed):
    assert_finds_each_under_its_cap(problem_for(kind, seed), [math.inf, 2e4][seed % 3 == 0])


@pytest.mark.parametrize(("kind", "path"), [("costs", "size splits"), ("offset", "lattice planes")])
def test_those_problems_reach_the_paths_that_are_theirs(kind, path):
    reached = Counter()
    for seed in range(8):
        reached.update(assert_finds_each_under_its_cap(problem_for(kind, seed)))
    assert reached[path]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_plane_that_charges_for_points_bounds_every_part(kind, seed):
    """The parts have chosen features, a choice, and limits on size."""
    problem, rng = problem_for(kind, seed), np.random.default_rng(seed)
    run, cards = start_run(problem), best_supports(problem)
    for card in [] if problem.free_scale else cards[::5]:
        chosen = [j for j in card.support[1:] if rng.random() < 0.5]
        others = [j for j in range(problem.n_features) if j not in card.support]
        task = run.domain.task(chosen)._replace(
            min_size=card.size * (seed % 2), max_size=card.size + seed % 3
        )
        if card.size and seed % 4 < 2:
            task = task._replace(choices=((card.support[0], *others[:2]),))
        relaxed, objective = run.searcher.relax_within_size(task, 1e8)
        assert max(objective, run.bound_of(relaxed)) <= card.objective


@pytest.mark.parametrize("cost", [lambda p: 0.01 * p * p, lambda p: 0.02 * abs(p), lambda p: 0.03])
def test_penalties_bound_labels_that_separate(cost):
    rng = np.random.default_rng(0)
    X = rng.random((40, 7)) < 0.5
    problem = lcpa.Problem(X, X[:, 0] | X[:, 1], max_size=None, coef_bounds=(-3, 3), point_penalty=cost)
    run, optimum = start_run(problem), brute_force(problem.replace(max_size=3)).objective
    tightening.bound_by_size_budget(run, 1e8)
    assert 0.8 * optimum < run.lower_bound <= optimum


@pytest.mark.parametrize("scale", [0.3, 1, 4])
def test_a_lattice_plane_under_offsets_is_lifted_and_stays_under_the_loss(scale, kernel):
    """At a whole intercept it touches the loss, and between two it is above the tangent."""
    rng = np.random.default_rng(1)
    y, offset = rng.random(300) < 0.4, rng.normal(0, 2, 300)
    problem = lcpa.Problem(np.zeros((300, 1)), y, offset=offset, scale=scale)
    run = start_run(problem)
    for point in np.arange(-3, 3, 0.25):
        plain, lifted = (run.cut([0, point], lattice) for lattice in (False, True))
        below = [problem.objective([0], k) - lifted.constant - k * lifted.gradient[1] for k in range(-9, 9)]
        assert min(below) >= 0
        assert lifted.constant > plain.constant + (1e-6 if point % 1 else -1e-12)
        assert point % 1 or min(below) < 1e-11


@pytest.mark.parametrize("scale", [0.75, 1, 3, 50])
@pytest.mark.parametrize("spread", [0.5, 10, 300])
def test_a_rough_plane_under_offsets_is_just_below_the_exact_one(scale, spread, kernel):
    """Nearly equal rows, so that no row's error hides behind another's margin."""
    rng = np.random.default_rng(0)
    for _ in range(40):
        offset = rng.normal(0, spread, 1).clip(-990, 990) + 1e-9 * np.arange(17)
        y = np.arange(17) > 0
        run = start_run(lcpa.Problem(np.zeros((17, 1)), y, offset=offset, scale=scale))
        on_lattice = np.rint(rng.normal(size=10) - offset[0] / scale) + rng.normal(0, 1e-6, 10)
        for intercept in [*on_lattice, *(rng.normal(0, 12, 10) - offset[0]) / scale]:
            point, reach, slope = np.array([0, intercept]), np.array([5, 1e4]), np.empty(2)
            exact, rough = (run.searcher.cut(point, scale, reach, True, slope, rough) for rough in (0, 1))
            assert exact - 1e-4 * scale < rough <= exact + 1e-11
        assert run.searcher.counts[COUNTED.index("rough planes")] == 20


@pytest.mark.parametrize("seed", range(6))
def test_sets_of_variables_that_are_postponed_are_still_searched(seed):
    """A limit of one line a variable leaves few cards, though a set has room for many."""
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(300, 3))
    X = (latent[:, :, None] > np.linspace(-1.5, 1.5, 14)).reshape(300, -1)
    groups = {f"v{g}": list(range(14 * g, 14 * g + 14)) for g in range(3)}
    settings = {"variables": groups, "max_variables": 2, "scale": "free", "coef_bounds": (0, 2)}
    settings["constraints"] = [AtMost(group, 1) for group in groups.values()]
    risks = expit(latent @ rng.uniform(0.3, 1, 3)) if seed % 2 else None
    problem = lcpa.Problem(
        X, latent.sum(axis=1) + rng.logistic(size=300) > 0, risks=risks, max_size=None, **settings
    )
    optimum = brute_force(problem.replace(max_size=2)).objective
    run = start_run(problem)
    tasks, _ = run.searcher._search(run.domain.task(), optimum + MARGIN, math.inf)
    assert any(task.postponed for task in tasks)
    assert min(map(run.bound_of, tasks)) <= optimum
    result = lcpa.solve(problem, threads=1 + seed % 2)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(optimum, abs=1e-8)
