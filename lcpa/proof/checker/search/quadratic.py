"""One quadratic model of the loss for a whole batch of boxes.

Near its minimum the loss is almost quadratic, above all on risks. Then one Hessian tells where to cut each
box, and gives the risks of its plane in one step, with no fit of its own.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from .newton import expand

_NEWTON_STEPS = 12
_RIDGE = 1e-12  # a share of the diagonal, for columns that depend on others
_REQUIRED = -8.0  # added to a gain, so that an elimination takes these columns first


class Quadratic(NamedTuple):
    """At coefficients c the loss is about `loss` + (c - coef) . hessian (c - coef) / 2."""

    coef: Array  # [column]
    loss: float
    hessian: Array  # [column, column]
    risks: Array  # [cell], which leave no slope on any column
    response: Array  # [column, cell]: how the risks move with each coefficient


class Elimination(NamedTuple):
    """Each box's optional columns from the weakest, after any that it must use."""

    order: Array  # [box, step]
    excess: Array  # [box, step]: over the model's least loss, with the columns up to this step
    optional: Array  # [box, step]


def fit(cells: Array, offsets: Array, events: Array, others: Array, start: Array) -> Quadratic:
    """Fit all the columns with no limits. The weights are shares of the total, as [1, cell]."""
    every = np.ones((1, len(start)))
    coef = start
    here = expand(cells, offsets, events, others, coef[None], every)
    if not here.loss[0] < np.log(2):
        coef = np.zeros_like(start)
        here = expand(cells, offsets, events, others, coef[None], every)
    for steps_left in reversed(range(_NEWTON_STEPS)):
        hessian = _with_ridge(here.hessian[0])
        step = -np.linalg.solve(hessian, here.slope[0])
        gain = -step @ here.slope[0] / 2
        longest = abs(cells @ step).max()
        if longest < 0.1 or gain < 1e-8 or not steps_left:
            break
        coef = coef + step * min(1, 0.2 / np.sqrt(gain))
        here = expand(cells, offsets, events, others, coef[None], every)
    response = np.ascontiguousarray(cells.T) * here.rise
    return Quadratic(coef + step, here.loss[0] - gain, hessian, here.risk[0] + step @ response, response)


def _with_ridge(hessian: Array) -> Array:
    return hessian + np.diag(_RIDGE * hessian.diagonal() + 1e-100)


def own_fits(model: Quadratic, allowed: Array) -> tuple[Array, Array]:
    """Each box's best coefficients on its `allowed` columns, and their excess over the least loss."""
    pull = model.hessian @ model.coef
    coef = np.zeros(allowed.shape)
    counts = allowed.sum(axis=1)
    for count in np.unique(counts):
        boxes = np.flatnonzero(counts == count)
        own = np.nonzero(allowed[boxes])[1].reshape(len(boxes), -1)
        hessians = model.hessian.take(own[:, :, None] * len(pull) + own[:, None])
        coef[boxes[:, None], own] = np.linalg.solve(hessians, pull[own][..., None])[..., 0]
    return coef, (model.coef - coef) @ pull / 2


def risks_towards(model: Quadratic, coef: Array, share: Array) -> Array:
    """[box, cell]: go a share of the way to each box's fit, or less if a risk would pass 0 or 1.

    Anywhere on that way the risks leave no slope on the box's columns.
    """
    risks = (share[:, None] * (coef - model.coef)) @ model.response
    risks += model.risks
    outside = np.flatnonzero((risks.min(axis=1) < 0) | (risks.max(axis=1) > 1))
    if len(outside):
        moves = risks[outside] - model.risks
        overshoot = np.fmax(moves / -model.risks, moves / (1 - model.risks))
        risks[outside] = model.risks + moves / np.fmax.reduce(overshoot, axis=1, keepdims=True)
    return risks


def by_features(model: Quadratic, required: Array, allowed: Array) -> Elimination:
    """Add the columns one by one, by a Cholesky factorisation that always takes the one that gains least."""
    n_boxes, k = allowed.shape
    n_steps = int(allowed.sum(axis=1).max())
    hessian = model.hessian / np.sqrt(np.outer(model.hessian.diagonal(), model.hessian.diagonal()))
    pull = model.hessian @ model.coef
    unit = max(model.coef @ pull, 1e-30)  # twice the most excess, so that no gain exceeds 1

    # Single precision is twice as fast, and serves to choose an order.
    hessian = hessian.astype(np.float32)
    slope = np.tile((pull / np.sqrt(unit * model.hessian.diagonal())).astype(np.float32), (n_boxes, 1))
    pivots = np.ones_like(slope)
    rank = np.where(allowed, np.where(required, _REQUIRED, 0), np.inf).astype(np.float32)

    each = np.arange(n_boxes)
    factor = np.empty((n_boxes, n_steps, k), np.float32)
    order = np.empty((n_steps, n_boxes), int)
    gains = np.empty((n_steps, n_boxes))
    ranks = np.empty((n_steps, n_boxes))
    for i in range(n_steps):
        gain = slope * slope / pivots
        j = (gain + rank).argmin(axis=1)
        places = each * k + j
        order[i] = j
        gains[i] = gain.take(places)
        ranks[i] = rank.take(places)
        rank.put(places, np.inf)

        root = np.sqrt(pivots.take(places))[:, None]
        row = hessian.take(j, axis=0) - (factor[each, :i, j][:, None] @ factor[:, :i])[:, 0]
        row /= root
        factor[:, i] = row
        slope -= row * (slope.take(places)[:, None] / root)
        pivots -= row * row
        pivots.clip(1e-5, 1, out=pivots)
    excess = unit * (1 - np.cumsum(gains, axis=0)) / 2
    return Elimination(order.T, excess.T, ((ranks > _REQUIRED) & (ranks < np.inf)).T)


def by_groups(
    model: Quadratic, required: Array, allowed: Array, group_of: Array, needed: Array
) -> Elimination:
    """Add each box's required columns, and then its other groups, from the one that gains least alone."""
    n_boxes, k = allowed.shape
    pull = model.hessian @ model.coef
    whole = model.coef @ pull  # twice the excess with no column at all
    hessian = np.block([[model.hessian, pull[:, None]], [pull, 2 * whole + 1]])
    hessian += np.diag(1e-9 * hessian.diagonal())
    members = _padded(group_of)  # [group, place]
    is_member = members >= 0
    within = hessian[members[..., None], members[:, None]] * (is_member[..., None] & is_member[:, None])
    within += ~is_member[..., None] * np.eye(members.shape[1])

    steps = Elimination(np.zeros((n_boxes, k), int), np.zeros((n_boxes, k)), np.zeros((n_boxes, k), bool))
    for i in range(n_boxes):
        base = np.flatnonzero(required[i] & allowed[i])
        optional = allowed[i] & ~required[i]
        groups = np.flatnonzero((optional[members] & is_member).any(axis=1))
        rows = hessian[base]
        solved = np.linalg.inv(np.linalg.cholesky(rows[:, base])) @ rows  # [required, column]
        slope = (pull - solved[:, -1] @ solved[:, :-1])[members[groups]] * is_member[groups]
        shared = solved.T[members[groups]] * is_member[groups, :, None]  # [group, place, required]
        gains = np.vecdot(
            slope, np.linalg.solve(within[groups] - shared @ shared.mT, slope[..., None])[..., 0]
        )
        ranking = np.argsort(gains)
        ranked = members[groups[ranking]]
        is_optional = (ranked >= 0) & optional[ranked]
        order = ranked[is_optional]

        # Groups that gain far too much alone are not worth eliminating together.
        left = whole - solved[:, -1] @ solved[:, -1]
        n_weak = np.count_nonzero(is_optional[np.cumsum(gains[ranking]) < 3 * (left - 2 * needed[i])])
        own = np.append(order[:n_weak], k)
        part = solved[:, own]
        gained = np.linalg.cholesky(hessian.take(own, axis=0).take(own, axis=1) - part.T @ part)[-1, :-1] ** 2
        steps.order[i, : len(order)] = order
        steps.excess[i, :n_weak] = (left - np.cumsum(gained)) / 2
        steps.excess[i, n_weak:] = -np.inf
        steps.optional[i, : len(order)] = True
    return steps


def _padded(group_of: Array) -> Array:
    """[group, place]: the columns of each group that has any, and then -1."""
    member = group_of == np.unique(group_of[group_of >= 0])[:, None]
    columns = np.argsort(~member, axis=1, kind="stable")[:, : member.sum(axis=1).max()]
    return np.where(np.take_along_axis(member, columns, axis=1), columns, -1)
