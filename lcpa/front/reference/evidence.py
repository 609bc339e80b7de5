"""Fit an additive model's coefficients and its prior's variances together, under any likelihood.

This is MacKay's evidence framework: for given variances the coefficients are the posterior's mode, and the
variances maximise Laplace's approximation to the evidence, times their own prior. Nothing is random.

The same evidence, against that of a constant score, says whether anything was found. The fit is averaged with
"no effect" by their posterior probabilities, since a small table's noise can look like a weak effect.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from lcpa.base.arrays import Matrix
from lcpa.card.calibration import Floats
from lcpa.front.reference.blocks import Block, make_blocks
from lcpa.front.reference.prior import Variable
from lcpa.front.reference.variances import Variances

#: The prior odds that no variable has any effect.
ODDS_OF_NO_EFFECT = 20.0
#: Below this Bayes factor nothing was found. Shuffled labels reach it about 3 times in 100.
LEAST_BAYES_FACTOR = 5.0
#: A likelihood's curvatures should add up to no more, or rounding swamps the prior. Huge counts reach it.
MOST_INFORMATION = 1e7

_MOST_SWEEPS = 100  # it takes a few dozen at most, as a rule
_SETTLED = 1e-3  # squared standard errors a block; a sweep that moves the coefficients less is the last
_STALE = 0.3  # until a score moves further, no row's curvature has changed by more than 35%
_STEP_LENGTHS = [0.5**halvings for halvings in range(20)]
_LOSS_ROUNDING = 1e-12  # relative


class Expansion(NamedTuple):
    """A negative log likelihood, and its first and second derivatives in each row's score."""

    loss: float
    slopes: Floats
    curvatures: Floats


Likelihood = Callable[[Floats], Expansion]


class Posterior(NamedTuple):
    """The most probable model, if there is an effect at all: ``scores = X @ coef + intercept``."""

    coef: Floats
    intercept: float
    scores: Floats
    log_bayes_factor: float  # against a constant score

    @property
    def credence(self) -> float:
        """The probability of an effect, by which to multiply `coef`. It is 0 if nothing was found."""
        if self.log_bayes_factor < math.log(LEAST_BAYES_FACTOR):
            return 0.0
        return 1 / (1 + ODDS_OF_NO_EFFECT * math.exp(-self.log_bayes_factor))


def maximise_evidence(
    X: Matrix,
    variables: Sequence[Variable],
    shares: Floats,
    likelihood: Likelihood,
    constant: float,
    offset: Floats | None,
) -> Posterior:
    """`shares` are the rows' weights, with a sum of 1, and `constant` is the best score that ignores `X`.

    The likelihood is that of the scores plus `offset`, which the result's scores leave out.
    """
    if not variables:
        return Posterior(np.zeros(X.shape[1]), constant, np.full(X.shape[0], constant), 0.0)
    shifted = likelihood if offset is None else lambda scores: likelihood(scores + offset)
    fit = _Fit(make_blocks(X, variables, shares), shifted, np.full(X.shape[0], constant))
    fit.settle()
    return fit.posterior(X.shape[1])


class _Fit:
    """The state of a fit, which starts from constant scores."""

    def __init__(self, blocks: list[Block], likelihood: Likelihood, scores: Floats) -> None:
        sizes = [size for block in blocks for size in block.sizes]
        bends = np.concatenate([block.bends for block in blocks])
        self.variances = Variances(np.repeat(np.arange(len(sizes)), sizes), bends)
        views = np.split(self.variances.values, np.cumsum([len(block.terms) for block in blocks])[:-1])
        self.blocks = dict(zip(blocks, views, strict=True))  # each with its own terms' variances
        self.likelihood, self.scores, self.intercept = likelihood, scores, float(scores[0])
        self.expansion = likelihood(scores)
        self.null_loss = self.expansion.loss

    def settle(self) -> None:
        """Step in each block and then in the variances, until the coefficients stop moving."""
        self._sweep(measure=True)
        self.variances.leap(*self._terms())
        measured_at = np.full_like(self.scores, np.inf)
        for sweep in range(_MOST_SWEEPS):
            if stale := bool(np.abs(self.scores - measured_at).max() > _STALE):
                measured_at = self.scores
            distance = self._sweep(measure=stale)
            if sweep and distance < _SETTLED * len(self.blocks):
                break
            self.variances.update(*self._terms())

    def _terms(self) -> tuple[Floats, Floats]:
        """All blocks' terms, and how far the rows determine each."""
        terms = np.concatenate([block.terms for block in self.blocks])
        return terms, np.concatenate([block.determined for block in self.blocks])

    def _sweep(self, measure: bool) -> float:
        """One Newton step in each block. Returns their squared length, in standard errors."""
        distance = 0.0
        for block, variances in self.blocks.items():
            if measure:
                block.measure_information(self.expansion.curvatures)
            step = block.newton_step(self.expansion.slopes, variances)
            change = block.score_change(step)
            before = self.expansion.loss + block.terms @ (block.terms / variances) / 2
            for length in _STEP_LENGTHS:
                terms, scores = block.terms + length * step.terms, self.scores + length * change
                expansion = self.likelihood(scores)
                if expansion.loss + terms @ (terms / variances) / 2 <= before * (1 + _LOSS_ROUNDING):
                    block.terms, self.scores, self.expansion = terms, scores, expansion
                    self.intercept += length * step.intercept
                    distance += step.distance
                    break
        return distance

    def posterior(self, n_features: int) -> Posterior:
        coef, intercept = np.zeros(n_features), self.intercept
        log_bayes_factor = self.null_loss - self.expansion.loss - self.variances.surprise()
        for block, variances in self.blocks.items():
            coef[block.features] = block.coef()
            intercept -= math.fsum(coef[block.features] * block.offsets)
            log_bayes_factor -= block.complexity(variances)
        return Posterior(coef, float(intercept), self.scores, log_bayes_factor)
