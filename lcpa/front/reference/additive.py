"""The built-in reference: a smooth additive logistic model on a problem's own features.

The card that is best on its training labels has also chosen the best noise. The card that is closest to a
good estimate of each row's risk has not. This is "preconditioning" (Paul, Bair, Hastie and Tibshirani), or
projective inference (Piironen, Paasiniemi and Vehtari).

`prior` gives each variable's shape, `variances` how far it is shrunk, `evidence` the fit, and `price` what a
line must earn. Only this module knows that the likelihood is logistic; `hazards` has the other.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from lcpa.base.arrays import Matrix
from lcpa.card.calibration import Floats, fit_shift, sigmoid
from lcpa.card.conditions import Rule
from lcpa.core.problem import Problem
from lcpa.front.reference.evidence import Expansion, maximise_evidence
from lcpa.front.reference.fitted import FittedReference
from lcpa.front.reference.information import informative_rows, row_shares
from lcpa.front.reference.price import line_price
from lcpa.front.reference.prior import usable_variables

_MOST_LOG_ODDS = 700  # past this, the odds underflow
_ROWS_AT_A_TIME = 1 << 14


@dataclass(frozen=True, eq=False)
class AdditiveReference(FittedReference):
    """The risk of a row x is ``sigmoid(x . coef + intercept)``, with any offset added to the log-odds."""

    def risks(self, X: Matrix, offset: Floats | None = None) -> Floats:
        """The risk of each row of features. A model that was fitted with an offset needs the rows' own."""
        return self._of_scores(X, self._checked(offset, X), sigmoid)

    def log_odds(self, X: Matrix, offset: Floats | None = None) -> Floats:
        """The log-odds of `risks`."""
        return self._of_scores(X, self._checked(offset, X), np.asarray)


def fit_additive(problem: Problem, rules: Sequence[Rule] | None) -> AdditiveReference:
    """Fit the reference to a problem's labels. `rules` made its features, or is None for plain numbers."""
    assert problem.follow_up is None
    shares = row_shares(problem)
    rows = informative_rows(problem, shares)
    likelihood = partial(_logistic, problem.y, shares, rows)
    variables = usable_variables(problem, rules)
    with threadpool_limits(1, "blas"):  # the order of a sum, and so its last digits, depends on the threads
        fit = maximise_evidence(
            problem.X, variables, shares, likelihood, problem.base_log_odds, problem.offset
        )
        credence = fit.credence
        scores = credence * fit.scores + (0.0 if problem.offset is None else problem.offset)
        shift = fit_shift(scores, shares, shares * problem.y)
    assert shift is not None  # a problem has both classes
    return AdditiveReference(
        coef=credence * fit.coef + 0.0,  # adding 0 turns -0 into 0
        intercept=credence * fit.intercept + shift.value,
        line_price=line_price(sigmoid(scores + shift.value), shares, rows, problem.offset, credence > 0),
        found=credence > 0,
        log_bayes_factor=fit.log_bayes_factor,
        has_offset=problem.offset is not None,
    )


def _logistic(events: NDArray[np.bool_], shares: Floats, rows: float, scores: Floats) -> Expansion:
    """The likelihood of `rows` rows in all. It goes a few rows at a time, to keep its memory small."""
    loss, slopes, curvatures = 0.0, np.empty_like(scores), np.empty_like(scores)
    for start in range(0, len(scores), _ROWS_AT_A_TIME):
        part = slice(start, start + _ROWS_AT_A_TIME)
        weights, signs = rows * shares[part], np.where(events[part], 1.0, -1.0)
        margins = signs * scores[part]
        odds = np.exp(-np.minimum(np.abs(margins), _MOST_LOG_ODDS))  # of the less likely label
        lesser = odds / (1 + odds)
        loss += float(weights @ (np.log1p(odds) + np.maximum(-margins, 0)))
        slopes[part] = -signs * weights * np.where(margins > 0, lesser, 1 - lesser)
        curvatures[part] = weights * lesser * (1 - lesser)
    return Expansion(loss, slopes, curvatures)
