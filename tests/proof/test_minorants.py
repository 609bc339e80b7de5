"""The rules on minorants and choices lose no card, whatever the search asks of them."""

import functools
from itertools import product

import numpy as np
import pytest
from test_false_proofs import space_of

import lcpa
from lcpa.constraints import AtMost, Linear, MaxPoints
from lcpa.proof.checker.rules import minorant
from lcpa.proof.checker.rules.blocks import Blocks
from lcpa.proof.checker.rules.cover import Cover
from lcpa.proof.checker.rules.listing import Most
from lcpa.proof.checker.search import blocking, reaches

SEEDS = range(24)
VARIABLES = {"a": [0, 1, 2], "b": [3, 4], "c": [5]}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@functools.cache
def enumerated(seed):
    """A problem on 0/1 columns, and for each feasible card its points, best coefficients and objective."""
    rng = np.random.default_rng(seed)
    n = 400
    category = rng.integers(2, size=n)
    X = np.c_[rng.random((n, 1)) > [0.2, 0.5, 0.97], category, 1 - category, rng.random(n) < 0.3] * 1.0
    offset = rng.choice([-0.5, 0, 1], n) if seed % 4 == 3 else None
    risks = 1 / (1 + np.exp(1 - X @ rng.normal(0, 0.6, 6)))
    problem = lcpa.Problem(
        X,
        (rng.random(n) < risks) | (X[:, 2] * (seed % 5 == 0) > 0),  # some have a feature of events only
        risks=risks if seed % 2 else None,
        offset=offset,
        sample_weight=rng.choice([0, 0.01, 1, 3], n) if seed % 3 == 0 else None,
        scale="free",
        max_size=int(rng.integers(2, 6)),
        coef_bounds=dict.fromkeys(range(5), (-2, 2)) | {5: [(-2, 2), (1, 3), (-2, 0)][seed % 3]},
        l0_penalty=rng.uniform(0, 0.002, 6) * (seed % 4 == 1),
        variables=VARIABLES,
        max_variables=2 + seed % 2,
        constraints=[[], [AtMost([0, 1], 1)], [MaxPoints(5)], [Linear({0: 1, 3: -1}, low=0)]][seed // 6],
    )
    points = np.array(list(product(*map(range, problem.low, problem.high + 1))), float)
    points = points[np.count_nonzero(points, axis=1) <= problem.max_size]
    used = points != 0
    feasible = np.ones(len(points), bool)
    for row in problem.rows:
        terms = [(row.coef, points), (row.used, used), (row.magnitude, abs(points))]
        total = sum(weight * of[:, j] for weights, of in terms for j, weight in weights.items())
        total = total + sum(used[:, group].any(axis=1) for group in row.groups)
        feasible &= (row.low <= total) & (total <= row.high)
    points = points[feasible]
    coef, loss = best_coefficients(problem, points)
    return problem, points, coef, loss + (points != 0) @ problem.penalties


def best_coefficients(problem, points):
    """By Newton's method on each card's intercept and scale, which may end at 0."""
    offset = np.zeros(problem.n_rows) if problem.offset is None else problem.offset
    cells, cell = np.unique(np.c_[problem.X, offset], axis=0, return_inverse=True)
    others, events = (np.bincount(cell, own) for own in problem.split_weights())
    weights, events = (others + events) / (others + events).sum(), events / (others + events).sum()
    scores = points @ cells[:, :-1].T
    design = np.stack([np.ones_like(scores), scores], axis=1)
    fit = np.zeros((len(points), 2))
    for step in range(16):
        if step == 9:
            design[fit[:, 1] < 0, 1] = fit[fit[:, 1] < 0, 1] = 0
        risks = 1 / (1 + np.exp(-(fit[:, None] @ design)[:, 0] - cells[:, -1]))
        hessian = (design * (weights * risks * (1 - risks))[:, None]) @ design.mT + 1e-9 * np.eye(2)
        fit -= np.linalg.solve(hessian, design @ (weights * risks - events)[..., None])[..., 0]
    fit[:, 1] = fit[:, 1].clip(0)
    log_odds = fit[:, :1] + fit[:, 1:] * scores + cells[:, -1]
    return np.c_[fit[:, 0], fit[:, 1:] * points], np.logaddexp(0, log_odds) @ weights - log_odds @ events


def held(cover, points):
    """For each card, whether an open box holds it."""
    space, found = cover.space, np.zeros(len(points), bool)
    points = np.insert(points, 0, 0, axis=1)
    used = (points != 0) | (np.arange(space.n_columns) == 0)
    for boxes in cover.open:
        for columns, low, high, choices in zip(
            boxes.columns, boxes.low, boxes.high, boxes.choices, strict=True
        ):
            place = np.c_[points[:, columns], used[:, columns], used @ space.member > 0, used.sum(axis=1) - 1]
            inside = ((low <= place) & (place <= high)).all(axis=1) & ~np.delete(used, columns, 1).any(axis=1)
            found |= inside & (used[:, columns] @ choices[choices.any(axis=1)].T).all(axis=1)
    return found


def minorised(cover, boxes, limit, rng, spoil):
    limits = np.full(len(boxes), limit)
    centres = reaches.fit(cover.space, boxes, np.zeros(boxes.may_use.shape), limits)
    limits = np.maximum(limits, centres.loss + 2e-4)
    reach = reaches.first_guess(centres, limits - centres.loss)
    coef = centres.coef
    if spoil:
        reach = reach * rng.choice([0.5, 1, 3, np.inf], reach.shape, p=[0.1, 0.7, 0.17, 0.03])
        reach *= rng.choice([1, 0.2])
        coef = coef + rng.normal(0, 0.001, coef.shape)
    return cover.minorise(boxes, coef, reach, limits)[0]


def test_a_minorant_is_below_each_loss_under_its_limit():
    n_compared = 0
    for seed, spoil in product(SEEDS, [False, True]):
        problem, points, coef, objectives = enumerated(seed)
        losses = objectives - (points != 0) @ problem.penalties
        limit = max(np.quantile(losses, 0.05), losses.min() + 1e-3)
        cover = Cover(space_of(problem))
        made = minorised(
            cover, cover.merge(cover.space.root), limit, np.random.default_rng(seed), spoil
        ).minorants
        under = losses < made.limit
        x = coef[under]
        assert (
            made.constant + x @ made.slope[0] + np.vecdot(x @ made.matrix[0], x) / 2 <= losses[under]
        ).all()
        n_compared += under.any()
    assert n_compared > 30


@pytest.mark.parametrize("reach", [1e-3, 0.1, 2, 30, 1000])
def test_a_parabola_stays_below_the_loss_within_its_reach(reach):
    log_odds = np.array([0, 0.01, -0.7, 2, -6, 15], np.longdouble)[:, None]
    steps = reach * np.array([-1, -0.6, -0.1, 0.1, 0.6, 1], np.longdouble)
    rare, away = 1 / (1 + np.exp(abs(log_odds))), steps * np.where(log_odds < 0, -1, 1)
    rise = np.logaddexp(np.log1p(-rare), np.log(rare) - away) + rare * away
    parabola = minorant.least_curvature(log_odds.astype(float), np.array(reach)) * steps**2 / 2
    assert (parabola <= rise).all()
    assert (parabola / rise).max(axis=1).min() > 1 - 1e-6


def spoiled(blocks, rng):
    numbers, curvatures, points = blocks
    return [
        Blocks(numbers, curvatures * rng.choice([1.02, 2, 50]), points),
        Blocks(numbers, curvatures * rng.uniform(0.8, 1.2, curvatures.shape), points),
        Blocks(numbers, curvatures, points + rng.normal(0, 10.0 ** rng.integers(-9, 0), points.shape)),
        Blocks(numbers, curvatures, points * rng.choice([np.nan, 1e30, 0])),
        Blocks(rng.integers(-1, 3, len(numbers)), curvatures, points),
    ][rng.integers(5)]


@pytest.mark.parametrize("spoil", [False, True])
def test_blocks_and_lists_keep_each_card_under_the_bound(spoil):
    n_exact = 0
    for seed, rank in product(SEEDS, [0, 12]):
        problem, points, _, objectives = enumerated(seed)
        rng = np.random.default_rng(seed + rank)
        enough = np.sort(objectives)[rank] + 1e-9
        cover = Cover(space_of(problem))
        boxes = cover.merge(cover.space.root)
        groups = 2 * boxes.n_columns + np.arange(cover.space.n_groups)[None]
        boxes = cover.split(boxes, groups, np.ones_like(groups)).boxes
        for boxes, _ in cover.sort(boxes, np.arange(len(boxes))):  # noqa: B020
            families = np.array([-1, 0, 0, 0, 1, 1, 2])
            limit = enough - 0.1 * (spoil and rng.random() < 0.2)
            while len(boxes):
                if boxes.minorants is None or rng.random() < 0.3:
                    boxes = minorised(cover, boxes, limit, rng, spoil and rng.random() < 0.3)
                optional = (boxes.may_use > boxes.must_use).all(axis=0)
                blocks = blocking.blocks(boxes, np.where(optional, families, -1))
                if not optional.any():
                    order = blocking.listing_order(boxes, blocks.points)
                    if spoil:
                        order = rng.choice([order, order[:, ::-1], order + 1, order * 0 + 1])
                    cover.list_points(boxes, order[:, spoil and rng.random() < 0.2 :], enough, Most(500, 500))
                    break
                if spoil and rng.random() < 0.4:
                    blocks = spoiled(blocks, rng)
                boxes = cover.split_by_block(boxes, blocks, enough, rng.choice([2, 99, 99], len(boxes))).boxes
                if rng.random() < 0.02:  # a box that stays would go on for ever
                    break
        kept = held(cover, points)
        assert kept[objectives < enough].all(), seed
        assert cover.closed >= enough - 1e-11
        n_exact += kept.mean() < 0.05
    assert n_exact > (3 if spoil else 24)  # so the rules did close most cards


@pytest.mark.parametrize("rule", ["blocks", "list"])
def test_a_minorant_says_nothing_past_its_limit(rule):
    problem, points, coef, objectives = enumerated(3)
    for excess, closes in [(-1e-6, True), (1e-6, False)]:
        cover = Cover(space_of(problem))
        box = minorised(cover, cover.merge(cover.space.root), objectives.min(), None, spoil=False)
        enough = box.minorants.limit[0] + excess
        if rule == "blocks":
            blocks = blocking.blocks(box, np.array([-1, 0, 0, 0, 0, 0, 0]))
            cover.split_by_block(box, blocks, enough, np.array([99]))
        else:
            cover.list_points(box, blocking.listing_order(box, coef[:1]), enough, Most(9999, 9999))
        assert held(cover, points).all() != closes


@pytest.mark.parametrize("seed", SEEDS)
def test_choices_and_splits_keep_each_feasible_card(seed):
    problem, points, _, _ = enumerated(seed)
    rng = np.random.default_rng(seed)
    cover = Cover(space_of(problem))
    stack = [cover.space.root]
    for _ in range(25):
        box = stack.pop(rng.integers(len(stack)))
        if rng.random() < 0.6:
            parts = cover.choose(box, rng.random((2, box.n_columns)) < 0.6).boxes
        else:
            parts = cover.split(box, rng.integers(box.low.shape[1], size=(1, 2)), np.ones((1, 2))).boxes
        stack += [cover.merge(part) for part, _ in cover.sort(parts, np.arange(len(parts)))]
    for box in stack:
        cover.count(box, np.inf)
    assert held(cover, points).all()
