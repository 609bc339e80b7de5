"""The shape that the reference model expects of each variable's effect, before it sees the outcome.

A variable's coefficients are a linear map of independent normal *terms*, whose variances are learnt.

- Thresholds: a trend, which rises by the same amount at each, plus a random walk, which bends it (as in
  Lang and Brezger's Bayesian P-splines). The trend has the standard deviation of an even 0/1 feature, and the
  walk's steps have a total variance of 1, so neither grows with the number of thresholds.
- A category or a yes/no feature: one term.
- A blank, or a category outside its column's order: the mean effect of the column's other rows, plus one
  term. Such a row meets no threshold, and would otherwise be drawn towards the lowest band.
- A plain number: one term for each two standard deviations (Gelman's scale, which matches a 0/1 feature's).
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcpa.card.calibration import Floats
from lcpa.card.conditions import Rule, by_column
from lcpa.core.problem import Problem
from lcpa.front.features.binarize import opposite_of

_SLOPES = {"at_least": 1, "above": 1, "below": -1, "at_most": -1}  # of a threshold, in its column's value
_ROUNDING = 1e-10  # relative; sums over the rows that are closer than this are taken as equal


class Variable(NamedTuple):
    """The features of one variable that the reference may use.

    signs: +1 where a coefficient may not be negative, -1 where it may not be positive, and otherwise 0.
    rules: None for columns of plain numbers.
    """

    features: list[int]
    signs: list[int]
    rules: list[Rule] | None


class Terms(NamedTuple):
    """A variable's coefficients are `basis @ terms`. `bends` marks the steps of the random walk."""

    basis: Floats
    bends: NDArray[np.bool_]


def usable_variables(problem: Problem, rules: Sequence[Rule] | None) -> list[Variable]:
    """The features that a card may use, by variable, with the signs that it may give them.

    A barred feature is left out, so that the risks are those of a table without it. The size of a bound is in
    points, and says nothing of log-odds.
    """
    allowed = ~_barred_by_constraints(problem)
    rises, falls = allowed & (problem.high > 0), allowed & (problem.low < 0)
    if rules is None or all(rule.test == "value" for rule in rules):
        rules, groups = None, [list(group) for group in problem.variables.values()]
    else:
        groups = [list(group) for group in by_column(rules).values()]
        # Points for a condition's opposite are points of the other sign for the condition itself.
        positions = {rule.name: j for j, rule in enumerate(rules)}
        for j, rule in enumerate(rules):
            paired = rule.test != "value" and (rises[j] or falls[j])
            if paired and (k := positions.get(opposite_of(rule).name, -1)) > j:
                rises[j], falls[j] = rises[j] or falls[k], falls[j] or rises[k]
                rises[k] = falls[k] = False
    signs = rises.astype(int) - falls
    usable = ([j for j in group if rises[j] or falls[j]] for group in groups)
    return [Variable(group, signs[group].tolist(), _conditions(rules, group)) for group in usable if group]


def _conditions(rules: Sequence[Rule] | None, group: list[int]) -> list[Rule] | None:
    """None for plain numbers, as a continuous column is even in a binarised table."""
    return None if rules is None or rules[group[0]].test == "value" else [rules[j] for j in group]


def _barred_by_constraints(problem: Problem) -> NDArray[np.bool_]:
    """The features of which a constraint allows none, as `AtMost(features, 0)` does."""
    barred = np.zeros(problem.n_features, bool)
    for row in problem.rows:
        if row.high == 0 and not row.coef and all(weight > 0 for weight in row.used.values()):
            barred[[*row.used, *(j for group in row.groups for j in group)]] = True
    return barred


def rule_terms(rules: Sequence[Rule], means: Floats) -> Terms:
    """The terms of one column's conditions, which these shares of the rows meet."""
    slopes = np.array([_SLOPES.get(rule.test, 0) for rule in rules])
    apart = np.array([rule.test == "missing" or (rule.test == "equals" and slopes.any()) for rule in rules])
    others = 1 - means[apart].sum()
    if others < _ROUNDING:
        return _walk_terms(slopes, means)
    means = np.minimum(means / others, 1) * ~apart  # among the other rows
    terms = _walk_terms(slopes, means)
    terms.basis[apart] += means @ terms.basis
    return terms


def plain_terms(means: Floats, products: Floats) -> Terms:
    """The terms of one variable's plain columns, from their means and the means of their products.

    Columns of 0 and 1 that lie one inside another are thresholds that the user made.
    """
    squares = products.diagonal()
    variances = squares - means**2
    varies = variances > _ROUNDING * squares
    zero_or_one = np.abs(squares - means) <= _ROUNDING * squares
    nested = np.abs(products - np.minimum.outer(means, means)).max() <= _ROUNDING
    if zero_or_one.all() and nested:
        return _walk_terms(varies.astype(int), means)
    spreads = 2 * np.sqrt(np.where(varies & ~zero_or_one, variances, 0.25))
    return Terms(np.diag(varies / spreads), np.zeros(len(means), bool))


def _walk_terms(slopes: NDArray[np.int_], means: Floats) -> Terms:
    """One term a feature, and a trend if two or more have a slope, and so are thresholds of one column."""
    basis, steps = np.eye(len(slopes)), slopes != 0
    if (count := np.count_nonzero(steps)) < 2:
        return Terms(basis, np.zeros(len(slopes), bool))
    basis[:, steps] /= np.sqrt(count)
    above = np.where(slopes > 0, means, 1 - means)[steps]
    rank_variance = (np.minimum.outer(above, above) - np.outer(above, above)).sum()
    trend = slopes / (2 * np.sqrt(rank_variance)) if rank_variance > _ROUNDING else 0 * slopes
    return Terms(np.column_stack([basis, trend]), np.append(steps, False))
