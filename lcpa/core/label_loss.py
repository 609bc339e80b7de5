"""A card's log loss against the labels, from that against the risks, without another pass over the rows.

A row's loss at log-odds z and target t is log(1 + exp(z)) - t z. So its loss against its label exceeds that
against its risk by (risk - label) z, and the mean of that is linear in the points, intercept and offset.

With censored follow-up the labels and the risks have different weights, so there the rows are read again.
"""

from collections.abc import Collection, Sequence

import numpy as np

from lcpa.base.arrays import column_means
from lcpa.core.cells import CodedRows
from lcpa.core.logistic import cross_entropy
from lcpa.core.problem import Problem


class LabelLoss:
    """For any card of `problem` that uses only these `features`. Only with follow-up does it hold rows."""

    def __init__(self, problem: Problem, features: Collection[int]) -> None:
        self._residual, self._residuals = 0.0, dict.fromkeys(features, 0.0)  # means of (risk - label) x
        self._of_offset = 0.0  # the mean of (risk - label) offset
        self._places = {j: place for place, j in enumerate(features)}
        self._rows: CodedRows | None = None
        if problem.risks is None:
            return
        if problem.follow_up is not None:
            columns = problem.X[:, list(self._places)]
            self._rows = CodedRows(
                columns, problem.y.astype(np.intp), 2, problem.label_weights, problem.offset
            )
            return
        weights = np.ones(problem.n_rows) if problem.weights is None else problem.weights
        for sign, targets in ((1, problem.risks), (-1, problem.y)):
            share = sign * float(np.average(targets, weights=weights))
            self._residual += share
            for j, mean in column_means(problem.X, features, weights * targets).items():
                self._residuals[j] += share * mean
            if problem.offset is not None:
                self._of_offset += sign * float(np.average(targets * problem.offset, weights=weights))

    def __call__(
        self, support: Sequence[int], points: Sequence[float], intercept: float, scale: float, loss: float
    ) -> float:
        if self._rows is not None:
            values, weights = self._rows.cells([self._places[j] for j in support])
            log_odds = self._rows.log_odds(values, np.array(points, float), intercept, scale)
            totals = weights.sum(axis=1)
            return float(np.average(cross_entropy(log_odds, weights[:, 1] / totals), weights=totals))
        shift = sum(value * self._residuals[j] for j, value in zip(support, points, strict=True))
        return max(loss + scale * (shift + intercept * self._residual) + self._of_offset, 0.0)
