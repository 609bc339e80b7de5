"""The built-in reference for a time to event: smooth additive proportional hazards on a problem's features.

The prior, the fit and the price of a line are those of `additive`. Only the likelihood differs. It is
Prentice and Gloeckler's for grouped times: a row with the score s outlasts each time of an event with the
probability exp(-h e^s), and that time's hazard h is profiled out. So tied times need no approximation, a
count is the same as repeated rows, and equal scores give Kaplan and Meier's curve. Without ties it is close
to Cox's partial likelihood.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from lcpa.base.arrays import Matrix
from lcpa.base.censoring import Flags, Floats
from lcpa.card.conditions import Rule
from lcpa.card.horizons import hazard_factor
from lcpa.core.follow_up import FollowUp
from lcpa.core.problem import Problem
from lcpa.front.reference.evidence import Expansion, maximise_evidence
from lcpa.front.reference.fitted import FittedReference
from lcpa.front.reference.information import informative_rows, row_shares
from lcpa.front.reference.price import line_price
from lcpa.front.reference.prior import usable_variables

#: Follow-up past the horizon is used only until there are this many events. An effect often changes with
#: time, so later events mislead a little, and they are worth that only while events are few.
ENOUGH_EVENTS = 200

_STANDARD_ERRORS = 3  # chance alone goes so far about 3 times in 1,000
_STRATA = 5  # by score, each with its own hazard, where censoring follows the risk
_MOST_SCORE = 100  # in magnitude; it keeps every sum and product of hazards within a double's range
_MOST_HAZARD = 700  # past this, the chance of no event underflows
_MOST_STEPS = 100  # Newton's method takes about five
_SETTLED = 1e-7  # relative; after a step this short, only rounding error is left


@dataclass(frozen=True, eq=False)
class HazardsReference(FittedReference):
    """The risk of a row x by the last horizon is ``1 - exp(-exp(x . coef + intercept))``.

    `coef` holds log hazard ratios. Where nothing is found, every risk is Kaplan and Meier's.

    An offset is in log-odds. So the score gains the log hazard at which a row would have the log-odds of its
    offset plus `base_log_odds`, the best constant.
    """

    base_log_odds: float

    def risks(self, X: Matrix, offset: Floats | None = None) -> Floats:
        """The risk of each row of features. A model that was fitted with an offset needs the rows' own."""
        return self._of_scores(X, _log_hazards(self._checked(offset, X), self.base_log_odds), _risks)

    def log_odds(self, X: Matrix, offset: Floats | None = None) -> Floats:
        """The log-odds of `risks`."""
        return self._of_scores(X, _log_hazards(self._checked(offset, X), self.base_log_odds), _log_odds)


def fit_hazards(problem: Problem, rules: Sequence[Rule] | None) -> HazardsReference:
    """Fit the reference to a problem's follow-up. `rules` made its features, or is None for plain numbers."""
    follow_up, shares = problem.follow_up, row_shares(problem)
    assert follow_up is not None
    rows = informative_rows(problem, shares)
    weights = rows * shares
    events = follow_up.ended & (follow_up.times <= _end_of_use(follow_up, weights))
    likelihood = GroupedHazards(follow_up.times, events, weights)
    variables, added = usable_variables(problem, rules), _log_hazards(problem.offset, problem.base_log_odds)
    with threadpool_limits(1, "blas"):  # the order of a sum, and so its last digits, depends on the threads
        fit = maximise_evidence(problem.X, variables, shares, likelihood, 0.0, added)
    scores = fit.credence * fit.scores + (0.0 if added is None else added)
    mean_risk = _mean_risk(follow_up, likelihood, scores, weights)
    shift = math.log(hazard_factor(_ratios(scores), shares, mean_risk))
    return HazardsReference(
        coef=fit.credence * fit.coef + 0.0,  # adding 0 turns -0 into 0
        intercept=fit.credence * fit.intercept + shift,
        line_price=line_price(_risks(scores + shift), shares, rows, problem.offset, fit.credence > 0),
        found=fit.credence > 0,
        log_bayes_factor=fit.log_bayes_factor,
        has_offset=added is not None,
        base_log_odds=problem.base_log_odds,
    )


def _log_hazards(offset: Floats | None, constant: float) -> Floats | None:
    if offset is None:
        return None
    return np.asarray(np.log(np.logaddexp(0, np.maximum(offset + constant, -_MOST_SCORE))))


def _log_odds(scores: Floats) -> Floats:
    scores = np.clip(scores, -_MOST_SCORE, _MOST_SCORE)
    return np.asarray(np.exp(scores) + np.log(_risks(scores)))


def _risks(scores: Floats) -> Floats:
    return -np.expm1(-np.exp(np.minimum(scores, _MOST_SCORE)))


def _mean_risk(follow_up: FollowUp, likelihood: GroupedHazards, scores: Floats, weights: Floats) -> float:
    """The share of rows with the event by the horizon: Kaplan and Meier's, unless that is evidently biased.

    It is biased where riskier rows are censored sooner, or later. A censored row then counts as its remaining
    risk, under the hazard that the rows with scores like its own went on to show. One hazard for all rows
    would overstate the bias wherever an effect fades with time.
    """
    horizon = follow_up.horizons[-1]
    times = np.minimum(follow_up.times, horizon)
    censored = ~follow_up.labels & (times < horizon)
    if not _censoring_follows(scores, times, censored, weights):
        return float(np.average(follow_up.labels, weights=follow_up.label_weights))
    edges = np.quantile(scores, np.arange(1, _STRATA) / _STRATA, method="inverted_cdf", weights=weights)
    strata, remaining = np.searchsorted(edges, scores), np.zeros(len(scores))
    for stratum in np.unique(strata[weights > 0]):
        rows = np.flatnonzero((strata == stratum) & (weights > 0))
        own = GroupedHazards(times[rows], follow_up.labels[rows], weights[rows])
        last = times[rows].max()  # past which only the other strata show the hazard
        seen = own.cumulative_hazards(scores[rows], np.append(times[rows], last))
        later = np.ptp(likelihood.cumulative_hazards(scores, np.array([last, horizon])))
        remaining[rows] = -np.expm1(-(seen[-1] - seen[:-1] + later) * _ratios(scores[rows]))
    return float(np.average(np.where(follow_up.labels, 1, remaining), weights=weights))


def _censoring_follows(scores: Floats, times: Floats, censored: Flags, weights: Floats) -> bool:
    """The log-rank test for a trend: whether censored rows' scores differ from those of the rows in view."""
    order = np.argsort(-times, kind="stable")
    order = order[weights[order] > 0]
    scores, times, censored, weights = scores[order], -times[order], censored[order], weights[order]
    last = np.searchsorted(times, times[censored], side="right") - 1
    total, sums, squares = (np.cumsum(weights * scores**power)[last] for power in range(3))
    excess = (weights[censored] * (scores[censored] - sums / total)).sum()
    variance = (weights[censored] * (squares / total - (sums / total) ** 2)).sum()
    return bool(excess**2 > _STANDARD_ERRORS**2 * variance > 0)


def _end_of_use(follow_up: FollowUp, weights: Floats) -> float:
    """The last horizon, or if that is later, the time by which there are `ENOUGH_EVENTS`."""
    times, weights = follow_up.times[follow_up.ended], weights[follow_up.ended]
    order = np.argsort(times)
    enough = np.cumsum(weights[order]) > ENOUGH_EVENTS - 0.5  # a half, so that rounding cannot tip a count
    return max(follow_up.horizons[-1], times[order][enough].min(initial=math.inf))


class GroupedHazards:
    """The negative log likelihood of the rows' scores, with the hazard at each time of an event at its best.

    Adding a constant to the scores changes nothing. The curvatures are those at fixed hazards, which
    overstate the profile's a little: that shortens Newton's steps, and leaves the point where they end.
    """

    def __init__(self, times: Floats, events: Flags, weights: Floats) -> None:
        live = weights > 0
        # If the last rows in view all have the event at once, any scores fit that with an endless hazard.
        last = times[live].max()
        events = events & live & ((times < last) | (live & ~events & (times == last)).any())
        self._times, self._slots = np.unique(times[events], return_inverse=True)
        self._events, self._weights = np.flatnonzero(events), weights
        self._outlasted = np.searchsorted(self._times, times, side="right") - events  # times, by each row

    def __call__(self, scores: Floats) -> Expansion:
        ratios = _ratios(scores)
        hazards = self._hazards(ratios)
        slopes = self._weights * ratios * np.append(0, np.cumsum(hazards))[self._outlasted]
        loss, curvatures = float(slopes.sum()), slopes.copy()
        weights = self._weights[self._events]
        own = np.minimum(hazards[self._slots] * ratios[self._events], _MOST_HAZARD)
        pull = own / np.expm1(own)
        slopes[self._events] -= weights * pull
        curvatures[self._events] += weights * pull * np.maximum(pull + own - 1, 0)
        return Expansion(loss - float((weights * np.log(-np.expm1(-own))).sum()), slopes, curvatures)

    def cumulative_hazards(self, scores: Floats, times: Floats) -> Floats:
        """The hazard up to and including each of `times`, of a row with the score 0."""
        totals = np.append(0, np.cumsum(self._hazards(_ratios(scores))))
        return totals[np.searchsorted(self._times, times, side="right")]

    def _hazards(self, ratios: Floats) -> Floats:
        """At each time, the h at which the events' sum of w r / (exp(h r) - 1) is the survivors' sum of w r.

        Here w is a row's weight and r its hazard ratio. The log of the first sum is convex and falls with h,
        so Newton's method rises to the root from any lower h. The start is lower, as 1 / (e^x - 1) is above
        1 / x - 1 / 2.
        """
        count, slots = len(self._times), self._slots
        leaving = np.bincount(self._outlasted, self._weights * ratios, count + 1)
        survivors = np.cumsum(leaving[::-1])[::-1][1:]
        weights, ratios = self._weights[self._events], ratios[self._events]
        hazards = np.bincount(slots, weights) / (survivors + np.bincount(slots, weights * ratios) / 2)
        for _ in range(_MOST_STEPS):
            odds = 1 / np.expm1(np.minimum(hazards[slots] * ratios, _MOST_HAZARD))  # of outlasting the time
            terms = weights * ratios * odds
            sums, falls = np.bincount(slots, terms), np.bincount(slots, terms * ratios * (1 + odds))
            steps = np.log(sums / survivors) * sums / falls
            hazards = hazards + steps
            if (steps <= _SETTLED * hazards).all():
                break
        return np.asarray(hazards)


def _ratios(scores: Floats) -> Floats:
    return np.exp(np.clip(scores, -_MOST_SCORE, _MOST_SCORE))
