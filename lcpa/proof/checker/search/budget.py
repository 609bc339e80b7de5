"""Under a fixed scale: the relaxation in which each feature takes a share of the room, and pays for it.

Where the features together nearly separate the labels, a plain fit says nothing. A search that stops early
then has its bound from this relaxation, which is the least objective of a mixture of cards. Newton's method
finds that. Each step adds the cards that its slopes favour most, and weighs them anew.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from ..rules.boxes import Boxes
from ..rules.space import Space
from .agenda import Agenda
from .branching import Cuts
from .newton import expand
from .notes import ASSESS, BUDGET, Notes

_NEWTON_STEPS = 40
_CARDS_A_STEP = 60
_SETTLED = 1e-7  # a step or a card that gains less is not worth taking
_NEARLY = 0.97  # of the claim: a box whose bound gets this far is split, and its parts are relaxed alike


class _Card(NamedTuple):
    coef: Array  # [column], in log-odds
    cost: float
    point_price: float  # at which it is the best


def relax(agenda: Agenda, box: Boxes, notes: Notes) -> None:
    """Bound one box. If that is nearly enough, split on the use of its strongest optional feature."""
    coef = _fit(agenda, box)
    optional = box.may_use[0] > box.must_use[0]
    if (
        agenda.space.least_objective(box)[0] > _NEARLY * agenda.planner.aim
        and box.room[0] > 2
        and optional.any()
    ):
        strongest = np.where(optional, abs(coef), -1).argmax()
        agenda.split(box, notes, Cuts(np.array([[box.n_columns + strongest]]), np.ones((1, 1))), BUDGET)
    else:
        notes.action[:] = ASSESS
        agenda.push(box, notes)


def _fit(agenda: Agenda, box: Boxes) -> Array:
    events, others = agenda.fitter.shares(box)
    cheapest = _Cheapest(agenda.space, box)
    first = cheapest.card(np.zeros(box.n_columns))
    cards, costs, weights = first.coef[None], np.array([first.cost]), np.ones(1)
    coef = first.coef.copy()
    here = expand(box.cells, box.offsets, events, others, coef[None], box.may_use)
    for _ in range(_NEWTON_STEPS):
        agenda.fitter.progress.check_time()

        # The loss's quadratic model in the features, at its best intercept.
        (slope,), (hessian,) = here.slope, here.hessian
        along = hessian[0] / (hessian[0, 0] + 1e-100)
        matrix = hessian - np.outer(along, hessian[0])
        pull = slope - along * slope[0] - matrix @ coef
        new = weights
        for _ in range(_CARDS_A_STEP):
            new = _best_mixture(cards @ matrix @ cards.T, cards @ pull + costs, new)
            slopes = pull + matrix @ (new @ cards)
            card = cheapest.card(slopes)
            if not new @ (cards @ slopes + costs) - (card.coef @ slopes + card.cost) > _SETTLED:
                break
            cards, costs = np.vstack([cards, card.coef]), np.append(costs, card.cost)
            weights, new = np.append(weights, 0), np.append(new, 0)
        step = (new - weights) @ cards
        step[0] = -slope[0] / (hessian[0, 0] + 1e-100) - along @ step

        risks = here.risk + here.rise * (box.cells @ step)
        prices = np.zeros((1, len(agenda.space.examples)))
        agenda.cover.plane(box, np.arange(1), risks, prices, card.point_price)
        extra = (new - weights) @ costs
        if agenda.planner.is_closed(box)[0] or not -(slope @ step + extra) > _SETTLED**1.5:
            break
        before = here.loss[0]
        for share in 0.5 ** np.arange(40):
            here = expand(box.cells, box.offsets, events, others, (coef + share * step)[None], box.may_use)
            if here.loss[0] + share * extra <= before:
                break
        coef += share * step
        weights = weights + share * (new - weights)
    return coef


def _best_mixture(matrix: Array, linear: Array, weights: Array) -> Array:
    """Minimise w' matrix w / 2 + linear . w over the mixtures of the cards that have weight, and the last."""
    weights = weights.copy()
    active = np.union1d(np.flatnonzero(weights), len(weights) - 1)
    while True:
        system = np.ones((len(active) + 1, len(active) + 1))
        system[-1, -1] = 0
        system[:-1, :-1] = matrix[active[:, None], active]
        system[:-1, :-1] += np.diag(1e-12 * system.diagonal()[:-1] + 1e-14)
        step = np.linalg.solve(system, np.append(-linear[active], 1))[:-1] - weights[active]
        shares = np.where(step < 0, weights[active] / -step, np.inf)  # at which each would reach 0
        weights[active] += min(shares.min(), 1) * step
        if not shares.min() < 1:
            return weights
        weights[active[shares.argmin()]] = 0
        active = np.delete(active, shares.argmin())


class _Cheapest:
    """The card of one box that makes its cost plus some slopes times its coefficients least."""

    def __init__(self, space: Space, box: Boxes) -> None:
        self._space = space
        self._box = box
        low, high = box.least_points[0, :, None], box.most_points[0, :, None]
        tried = np.unique(np.concatenate([[-np.inf, -1, 1, np.inf], *(t.values for t in space.costs.tables)]))
        self._values = tried.clip(low, high)  # [column, value]
        self._costs = np.where(self._values == 0, np.inf, space.penalty[box.columns[0], None])
        for table in space.costs.tables:
            own = table.has_it[box.columns[0]]
            places = np.searchsorted(table.values, self._values[own]).clip(0, len(table.values) - 1)
            self._costs[own] += table.costs[places]
        self._dearest = self._costs.max(where=self._costs < np.inf, initial=0)

    def card(self, slopes: Array) -> _Card:
        """Under a limit on the points it is a mixture of two, at the price that makes it meet the limit."""
        limit = self._space.most_points * self._space.scale
        over = self._at_price(slopes, 0.0)
        if abs(over.coef).sum() <= limit:
            return over
        under = self._at_price(slopes, 2 * self._space.scale * abs(slopes).max() + self._dearest)
        for _ in range(30):
            middle = self._at_price(slopes, (over.point_price + under.point_price) / 2)
            over, under = (over, middle) if abs(middle.coef).sum() <= limit else (middle, under)
        least, most = abs(under.coef).sum(), abs(over.coef).sum()
        share = np.nan_to_num((limit - least) / (most - least)).clip(0, 1)
        coef = under.coef + share * (over.coef - under.coef)
        return _Card(coef, under.cost + share * (over.cost - under.cost), under.point_price)

    def _at_price(self, slopes: Array, price: float) -> _Card:
        terms = self._costs + self._space.scale * slopes[:, None] * self._values + price * abs(self._values)
        best = (np.arange(len(terms)), terms.argmin(axis=1))
        used = self._box.must_use[0] > 0
        gains = np.where(used, 0, terms[best])
        strongest = np.argsort(gains)[: int(self._box.room[0])]
        used[strongest[gains[strongest] < 0]] = True
        used[0] = False  # the intercept is fitted apart
        return _Card(self._space.scale * self._values[best] * used, self._costs[best][used].sum(), price)
