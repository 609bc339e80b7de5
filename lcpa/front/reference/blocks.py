"""Newton's method on a block of variables, with the other blocks' coefficients held.

Most tables are one block. A wider one is fitted a block at a time (backfitting), so that time and memory grow
in step with its features. That leads to the same coefficients for given variances. But it takes the blocks as
independent when it judges how much the rows tell, which errs towards shrinking.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcpa.base.arrays import Matrix
from lcpa.base.bits import BitMatrix
from lcpa.card.calibration import Floats
from lcpa.core import centring
from lcpa.engine.data.design import Design
from lcpa.front.reference.prior import Terms, Variable, plain_terms, rule_terms

BLOCK_FEATURES = 400
_SIGN_ROUNDING = 1e-10  # in log-odds; a smaller breach of a sign is set to 0 at the end


class Step(NamedTuple):
    """A change in the intercept and in a block's terms, and its squared length in standard errors."""

    intercept: float
    terms: Floats
    distance: float


def make_blocks(X: Matrix, variables: Sequence[Variable], shares: Floats) -> list[Block]:
    """Consecutive variables, up to `BLOCK_FEATURES` features a block. A larger variable counts as several."""
    groups: list[list[Variable]] = []
    room = 0
    for features, signs, rules in variables:
        for start in range(0, len(features), BLOCK_FEATURES):
            part = slice(start, start + BLOCK_FEATURES)
            if len(features[part]) > room:
                groups.append([])
                room = BLOCK_FEATURES
            groups[-1].append(Variable(features[part], signs[part], None if rules is None else rules[part]))
            room -= len(features[part])
    return [Block(X, group, shares) for group in groups]


class Block:
    """Some variables' columns, and the present values of their terms.

    sizes: each variable's number of terms.
    offsets: what was taken off each column, if it lies far from 0.
    determined: the share of each term's variance that the rows removed, at the last step.
    """

    def __init__(self, X: Matrix, variables: Sequence[Variable], shares: Floats) -> None:
        self.features = [j for variable in variables for j in variable.features]
        self._signs = np.array([sign for variable in variables for sign in variable.signs])
        self._held = np.zeros(np.count_nonzero(self._signs), bool)  # at 0 by their signs, at the last step
        columns, self.offsets = _columns(X, self.features), np.zeros(len(self.features))
        if any(variable.rules is None for variable in variables) and not isinstance(X, BitMatrix):
            self.offsets = centring.find_shifts(columns, whole=False)
        self._design = Design(centring.subtract(columns, self.offsets) if self.offsets.any() else columns)

        spans = _spans([len(variable.features) for variable in variables])
        priors = self._priors(variables, spans, shares)
        self.sizes = [len(prior.bends) for prior in priors]
        self.bends = np.concatenate([prior.bends for prior in priors])
        self._basis = np.zeros((len(self.features), len(self.bends)))
        for features, terms, prior in zip(spans, _spans(self.sizes), priors, strict=True):
            self._basis[features, terms] = prior.basis
        self.terms, self.determined = np.zeros(len(self.bends)), np.zeros(len(self.bends))

    def _priors(self, variables: Sequence[Variable], spans: list[slice], shares: Floats) -> list[Terms]:
        means = self._design.sums(shares)[1:]
        products = cache(lambda: self._design.products(shares)[1:, 1:])  # only plain numbers need them
        return [
            rule_terms(rules, means[span]) if rules else plain_terms(means[span], products()[span, span])
            for (_, _, rules), span in zip(variables, spans, strict=True)
        ]

    def coef(self) -> Floats:
        """The coefficients of `features`. Those that their signs hold at 0 are exactly 0."""
        coef = self._basis @ self.terms
        coef[np.flatnonzero(self._signs)[self._held]] = 0
        return np.where(coef * self._signs < 0, 0.0, coef)

    def measure_information(self, curvatures: Floats) -> None:
        """Keep the loss's second derivatives in the terms, with the intercept profiled out."""
        products = self._design.products(curvatures)
        self._curvature, self._centres = products[0, 0], products[0, 1:] / products[0, 0]
        centred = products[1:, 1:] - np.outer(products[0, 1:], self._centres)
        self._information = self._basis.T @ centred @ self._basis

    def newton_step(self, slopes: Floats, variances: Floats) -> Step:
        """The step to the least of the penalised loss's quadratic model, within the signs."""
        sums = self._design.sums(slopes)
        gradient = (sums[1:] - sums[0] * self._centres) @ self._basis + self.terms / variances
        precision = self._information + np.diag(1 / variances)
        covariance = np.linalg.inv(precision)
        self.determined = np.clip(1 - covariance.diagonal() / variances, 0, 1)
        step = -covariance @ gradient
        if self._signs.any():
            normals = (self._signs[:, np.newaxis] * self._basis)[self._signs != 0]
            pushes = covariance @ normals.T
            multipliers = _multipliers(normals @ pushes, normals @ (self.terms + step), self._held)
            self._held = multipliers > 0
            step += pushes @ multipliers
        intercept = -sums[0] / self._curvature - self._centres @ (self._basis @ step)
        return Step(intercept, step, step @ precision @ step + sums[0] ** 2 / self._curvature)

    def score_change(self, step: Step) -> Floats:
        """What a step adds to each row's score."""
        return self._design.scores(np.append(step.intercept, self._basis @ step.terms))

    def complexity(self, variances: Floats) -> float:
        """What these terms take off the log evidence, in Laplace's approximation."""
        narrowing = np.linalg.slogdet(np.eye(len(variances)) + self._information * variances).logabsdet
        return float(narrowing + self.terms @ (self.terms / variances)) / 2


def _multipliers(matrix: Floats, slack: Floats, guess: NDArray[np.bool_]) -> Floats:
    """The x >= 0 with ``matrix @ x + slack >= 0`` and one of the two 0 in each place.

    `guess` says where x is above 0. This is Júdice and Pires's block pivoting: swap every wrong guess while
    that helps, and otherwise the last alone, which must end because the matrix is positive definite.
    """
    held, fewest, chances = guess.copy(), len(slack) + 1, 0
    for _ in range(10 * (len(slack) + 1)):  # rounding could make it cycle
        x = np.zeros(len(slack))
        x[held] = np.linalg.solve(matrix[np.ix_(held, held)], -slack[held])
        wrong = np.flatnonzero(np.where(held, x < 0, matrix @ x + slack < -_SIGN_ROUNDING))
        if not len(wrong):
            break
        fewest, chances = (len(wrong), 3) if len(wrong) < fewest else (fewest, chances - 1)
        held[wrong if chances > 0 else wrong[-1]] ^= True
    return np.maximum(x, 0)


def _columns(X: Matrix, features: list[int]) -> Matrix:
    """These columns, with no copy where that is possible."""
    if isinstance(X, BitMatrix):
        return BitMatrix([X.columns[j] for j in features], len(X))
    consecutive = features == list(range(features[0], features[-1] + 1))
    return X[:, features[0] : features[-1] + 1] if consecutive else X[:, features]


def _spans(sizes: Sequence[int]) -> list[slice]:
    return [slice(start, end) for start, end in pairwise(accumulate(sizes, initial=0))]
