"""Whether a user's loss is a sum over the rows, as far as calls of it can tell."""

import math

import numpy as np
from numpy.typing import NDArray

from lcpa.core.user_loss import Floats
from lcpa.engine.own_loss.tangents import Tangents

# Two slopes of a row or a cell are the same if they differ by this share of the largest.
SAME_SLOPE = 1e-12


class RowTest:
    """Tests whether each row keeps its slope when half of the rows take their scores from another card."""

    def __init__(self, tangents: Tangents) -> None:
        self._tangents, self._rng = tangents, np.random.default_rng(0)
        self._point = tangents.lowest.point
        self._scores = tangents.scores(self._point)
        self._slopes = tangents.of_scores(self._scores.copy())[1].copy()
        self._changed = self._half()

    def _half(self) -> NDArray[np.bool_]:
        return self._rng.permutation(len(self._scores)) % 2 == 0

    def answer_if_by_row(self, scores: Floats) -> tuple[float, Floats]:
        """The loss and its gradient at `scores`. The loss is NaN if they fail the test."""
        mixed_scores = np.where(self._changed, scores, self._scores)
        value, slopes = self._tangents.of_scores(scores)
        if value == math.inf:
            return value, slopes
        slopes, expected = slopes.copy(), np.where(self._changed, slopes, self._slopes)
        mixed = self._tangents.of_scores(mixed_scores)[1]
        agrees = np.abs(mixed - expected).max() <= SAME_SLOPE * np.abs(expected).max()
        return value if agrees else math.nan, slopes

    def passes_on_random_cards(self) -> bool:
        values = []
        for spread in (0.5, 1, 2, 4, 8, 16):  # the most that the card moves a score
            direction = self._rng.normal(size=len(self._point)) / np.maximum(self._tangents.sizes, 1)
            moves = self._tangents.scores(self._point + direction) - self._scores
            moves *= spread / max(float(np.abs(moves).max()), 1e-100)
            values.append(self.answer_if_by_row(self._scores + moves)[0])
            if math.isnan(values[-1]):
                return False
            self._changed = self._half()
        return values[0] < math.inf
