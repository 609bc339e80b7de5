"""What the built-in references share once they are fitted."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lcpa.base.arrays import Matrix, as_offset
from lcpa.card.calibration import Floats
from lcpa.core import centring


@dataclass(frozen=True, eq=False)
class FittedReference:
    """The risk of a row x is a function of its score, ``x . coef + intercept``, and of any offset.

    line_price: the `l0_penalty` that a line must earn, in units of the mean loss.
    found: whether the features tell more of the label than chance would. If not, `coef` is all 0, every risk
        is the event rate or the offset's, and the closest card is empty.
    log_bayes_factor: the evidence for that, against no model.
    """

    coef: Floats
    intercept: float
    line_price: float
    found: bool
    log_bayes_factor: float
    has_offset: bool

    def _checked(self, offset: Floats | None, X: Matrix) -> Floats | None:
        if self.has_offset != (offset is not None):
            raise ValueError("the reference takes an offset if, and only if, it was fitted with one")
        return as_offset(offset, X.shape[0])

    def _of_scores(self, X: Matrix, added: Floats | None, function: Callable[[Floats], Floats]) -> Floats:
        """`function` of each row's score plus what is `added` to it, a few rows at a time."""
        values = np.empty(X.shape[0])
        for rows, scores in centring.totals(X, self.coef, self.intercept):
            values[rows] = function(scores if added is None else scores + added[rows])
        return values
