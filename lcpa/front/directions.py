"""Settle each `direction="auto"`: whether a card's points may only rise with a column, or only fall.

The choice is a guess from the training rows. The card is then proved among all that keep to it.

It follows the column's effect in the reference model, fitted with no direction. That holds the other columns
fixed, as a card does, whereas the event rates of one column's bands can point the other way.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from lcpa.base.arrays import column_means
from lcpa.card.calibration import Floats
from lcpa.card.conditions import THRESHOLDS, Rule, by_column
from lcpa.core.problem import Problem
from lcpa.front.features.by_column import slope
from lcpa.front.features.options import Binning
from lcpa.front.targets import fit_own_reference

_LEAST_SHARE = 1e-300  # keeps a division finite


def with_directions(problem: Problem, rules: Sequence[Rule], binning: Binning) -> Problem:
    """`problem` with bounds that make each column monotone whose direction is "auto"."""
    columns = {
        name: _Steps(problem, own)
        for name, own in by_column(rules).items()
        if binning.direction_of(name) == "auto" and sum(rule.test in THRESHOLDS for rule in own.values()) > 1
    }
    if not columns:
        return problem
    problem.require_logistic_loss('direction="auto", which a reference model settles,')
    effects = fit_own_reference(problem, rules).coef
    low, high = (end.copy() for end in problem.coef_bounds)
    for name, steps in columns.items():
        forced = steps.forced_directions()
        if len(forced) > 1:
            raise ValueError(f"the bounds on {name!r} make its points rise and fall, so it has no direction")
        direction = forced.pop() if forced else steps.direction_of(effects) or steps.direction_of_rates()
        positive, negative = (steps.features[steps.slopes == way] for way in (direction, -direction))
        low[positive], high[negative] = np.maximum(low[positive], 0), np.minimum(high[negative], 0)
    return problem.replace(coef_bounds=(low, high))


class _Steps:
    """One column's thresholds. A direction is +1 if the risk rises with the column, and -1 if it falls."""

    def __init__(self, problem: Problem, rules: Mapping[int, Rule]) -> None:
        self._problem = problem
        self.features = np.array([j for j, rule in rules.items() if rule.test in THRESHOLDS])
        self.slopes = np.array([slope(rules[j]) for j in self.features])
        self._unranked = [j for j, rule in rules.items() if _is_outside_order(rule)]

    def forced_directions(self) -> set[int]:
        """Those of the thresholds whose bounds allow neither 0 nor the other sign."""
        signs = (self._problem.low[self.features] > 0).astype(int) - (self._problem.high[self.features] < 0)
        return set((signs * self.slopes).tolist()) - {0}

    def direction_of(self, effects: Floats) -> int:
        """That of the one step that best fits a model with these coefficients; 0 if the model is flat."""
        above = self._shares_above(self._problem.weights)
        covariance = np.minimum.outer(above, above) - np.outer(above, above)
        return _sign_of_best(covariance @ (self.slopes * effects[self.features]), above)

    def direction_of_rates(self) -> int:
        """That of the one step that best tells the events from the other rows."""
        others, events = map(self._shares_above, self._problem.split_weights())
        return _sign_of_best(events - others, self._shares_above(self._problem.weights)) or 1

    def _shares_above(self, weights: Floats | None) -> Floats:
        """Of the rows that have a place in the column's order, the share above each threshold."""
        means = column_means(self._problem.X, [*self.features.tolist(), *self._unranked], weights)
        ranked = max(1 - sum(means[j] for j in self._unranked), _LEAST_SHARE)
        meeting = np.minimum(np.array([means[j] for j in self.features]) / ranked, 1)
        return np.where(self.slopes > 0, meeting, 1 - meeting)


def _is_outside_order(rule: Rule) -> bool:
    """Whether the rows that meet a condition are blanks, or others that meet no threshold."""
    return rule.test == "missing" or (rule.test == "equals" and not rule.singles_out_rank)


def _sign_of_best(covariances: Floats, above: Floats) -> int:
    """The sign of the covariance with the step that explains most."""
    splits = (above > 0) & (above < 1)
    gains = splits * covariances**2 / np.maximum(above * (1 - above), _LEAST_SHARE)
    return int(np.sign(covariances[gains.argmax()])) if gains.any() else 0
