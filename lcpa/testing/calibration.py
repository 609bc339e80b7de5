"""The oracle's inner step: the best intercept, and scale, for given points.

Only bisection and golden-section search are used. They are slow, but on a convex function they cannot stop
short, whatever the size of the scores and also when the classes are separable.
"""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from lcpa.core import tolerances

Floats: TypeAlias = NDArray[np.float64]

_SATURATED = 40.0  # log-odds at which a risk is 0 or 1 to rounding
_SAME_SCORE = 1e-12  # scores closer than this, relative to the largest, differ only by rounding
_SAME_LOSS = 1e-14  # likewise for two losses
_GOLDEN = (5**0.5 - 1) / 2


def pivots(scores: Floats, events: Floats, others: Floats) -> Floats:
    """For each row of scores, the one above which lies as much weight as the events have."""
    order = np.argsort(scores, axis=1)
    below = np.cumsum((events + others)[order], axis=1)
    position = np.minimum((below < others.sum()).sum(axis=1), scores.shape[1] - 1)
    models = np.arange(len(scores))
    return scores[models, order[models, position]]


class Batch:
    """Many coefficient vectors at once: arrays have one row, or one entry, per vector.

    A model's log-odds are written as scale * (score - pivot) + constant + offset. The pivot is the score
    above which lies as much weight as the events have, so without an offset the best constant is within
    +-_SATURATED at any scale.
    """

    def __init__(
        self,
        scores: Floats,
        offset: Floats,
        events: Floats,
        others: Floats,
        examples: Floats,
        lows: Floats,
        highs: Floats,
    ) -> None:
        """`events` and `others` weigh the distinct rows; `lows` and `highs` limit the examples' log-odds."""
        self.events, self.others, self.lows, self.highs = events, others, lows, highs
        self.offset, self.largest_offset = offset, float(np.abs(offset).max())
        self.pivot = pivots(scores, events, others)
        self.scores, self.examples = scores - self.pivot[:, None], examples - self.pivot[:, None]

    def fit_intercept(
        self, scale: float, bounds: tuple[Floats, Floats], zero: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """(loss, integer intercept, scale). The loss is infinite where no intercept is allowed.

        Of two intercepts that tie, the one nearer `zero` wins: that is the card's 0, on the shifted scores.
        """
        scales = np.full(len(self.scores), scale)
        least, most = self._constant_range(scales)
        least = np.maximum(np.ceil((least - tolerances.ROW) / scale - self.pivot), bounds[0])
        most = np.minimum(np.floor((most + tolerances.ROW) / scale - self.pivot), bounds[1])
        real = self._best_constant(scales) / scale - self.pivot
        # The loss is convex in the intercept, so the best allowed integer is next to the best real.
        down, up = np.clip(np.floor(real), least, most), np.clip(np.ceil(real), least, most)
        loss_down, loss_up = (self._loss(scales, scale * (self.pivot + at)) for at in (down, up))
        loss = np.where(least <= most, np.minimum(loss_down, loss_up), np.inf)
        tied = np.isclose(loss_down, loss_up, rtol=_SAME_LOSS, atol=0)
        return (
            loss,
            np.where(np.where(tied, np.abs(down - zero) <= np.abs(up - zero), loss_down < loss_up), down, up),
            scales,
        )

    def fit_free_scale(self) -> tuple[Floats, Floats, Floats]:
        """(loss, real intercept, scale). The loss is infinite where the risk ranges cannot all hold."""
        least, most = self._scale_range()
        feasible = (most > 0) & (least <= most * (1 + _SAME_SCORE))
        grid = self._scale_grid(np.where(feasible, least, 1.0), np.where(feasible, most, 1.0))
        losses = np.array([self._fit_constant(scales)[0] for scales in grid])
        # The loss at the best constant is convex in the scale, so its minimum is beside the best grid point.
        best = grid[losses.argmin(axis=0), np.arange(grid.shape[1])]
        left = np.where(grid < best, grid, grid[0]).max(axis=0)
        right = np.where(grid > best, grid, grid[-1]).min(axis=0)
        refined = self._golden_section(left, right)
        scales = np.where(self._fit_constant(refined)[0] < losses.min(axis=0), refined, best)
        loss, constants = self._fit_constant(scales)
        return np.where(feasible, loss, np.inf), constants / scales - self.pivot, scales

    def _loss(self, scales: Floats, constants: Floats) -> Floats:
        logits = scales[:, None] * self.scores + constants[:, None] + self.offset
        return np.logaddexp(0, -logits) @ self.events + np.logaddexp(0, logits) @ self.others

    def _best_constant(self, scales: Floats) -> Floats:
        """The constant at which the mean risk equals the event rate."""
        logits = scales[:, None] * self.scores + self.offset
        centres = pivots(logits, self.events, self.others) if self.largest_offset else np.zeros(len(scales))
        odds_against = np.exp(np.clip(centres[:, None] - logits, -600, 600))
        weights, rate = self.events + self.others, self.events.sum()
        constants, step = np.zeros(len(scales)), _SATURATED
        for _ in range(28):
            mean_risk = (1 / (1 + odds_against * np.exp(-constants)[:, None])) @ weights
            step /= 2
            constants += np.where(mean_risk < rate, step, -step)
        return constants - centres

    def _constant_range(self, scales: Floats) -> tuple[Floats, Floats]:
        logits = scales[:, None] * self.examples
        return (self.lows - logits).max(axis=1, initial=-np.inf), (self.highs - logits).min(
            axis=1, initial=np.inf
        )

    def _fit_constant(self, scales: Floats) -> tuple[Floats, Floats]:
        constants = np.clip(self._best_constant(scales), *self._constant_range(scales))
        return self._loss(scales, constants), constants

    def _scale_range(self) -> tuple[Floats, Floats]:
        """The scales at which some constant suits all ranges: scale * (e[j] - e[i]) <= high[j] - low[i]."""
        least, most = np.zeros(len(self.scores)), np.full(len(self.scores), np.inf)
        for i, low in enumerate(self.lows):
            for j, high in enumerate(self.highs):
                rise = self.examples[:, j] - self.examples[:, i]
                limit = (high - low) / np.where(rise == 0, 1, rise)
                least = np.where(rise < 0, np.maximum(least, limit), least)
                most = np.where(rise > 0, np.minimum(most, limit), most)
                most = np.where((rise == 0) & (high < low), 0, most)
        return least, most

    def _scale_grid(self, least: Floats, most: Floats) -> Floats:
        """Rising scales, from one that makes all risks equal to one that saturates the closest two scores."""
        scores = np.sort(np.hstack([self.scores, self.examples]), axis=1)
        spread, gaps = scores[:, -1] - scores[:, 0], np.diff(scores, axis=1)
        noise = _SAME_SCORE * (spread + np.abs(self.pivot))
        closest = np.where(gaps > noise[:, None], gaps, np.inf).min(axis=1, initial=np.inf)
        flat = closest == np.inf
        spread, closest = np.where(flat, 1, spread), np.where(flat, 1, closest)
        first = np.maximum(1 / spread, least)
        last = (5 * _SATURATED + 4 * self.largest_offset) / closest + 2 * least
        steps = int(np.ceil(np.log(last / first).max() / np.log(4))) + 1
        grid = np.vstack([_SAME_SCORE / spread, np.geomspace(first, last, steps)])
        return np.clip(np.where(flat, 1.0, grid), least, most)

    def _golden_section(self, left: Floats, right: Floats) -> Floats:
        inner = left + _GOLDEN * (right - left)
        inner_loss = self._fit_constant(inner)[0]
        # A risk range can put the minimum at a kink, where the error falls only in step with the interval.
        # Large offsets make the minimum as much narrower.
        for _ in range((60 if len(self.lows) else 32) + math.ceil(4 * math.log1p(self.largest_offset))):
            rightwards = right - inner > inner - left
            probe = inner + (1 - _GOLDEN) * (np.where(rightwards, right, left) - inner)
            probe_loss = self._fit_constant(probe)[0]
            better = probe_loss < inner_loss
            inner, worse = np.where(better, probe, inner), np.where(better, inner, probe)
            inner_loss = np.minimum(probe_loss, inner_loss)
            left, right = np.where(worse < inner, worse, left), np.where(worse > inner, worse, right)
        return inner
