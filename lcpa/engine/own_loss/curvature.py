"""An estimate of the loss's Hessian in the points, from its gradient alone. It only steers."""

import math

import numpy as np
from numpy.typing import NDArray

from lcpa.core.problem import Problem
from lcpa.core.user_loss import Floats
from lcpa.engine.data.design import Design
from lcpa.engine.own_loss.boxes import Box
from lcpa.engine.own_loss.tangents import Tangent, Tangents

# A fit or a descent moves at most this many columns at once.
MOST_COLUMNS = 300
# How far each score is moved. It is long, so that a loss with kinks shows some curvature too.
_STEP = 0.5
# Added to the diagonal, as a share of it, for columns that depend on one another.
_RIDGE = 1e-7


class Curvature:
    """Moving each score by a step of random sign shows the diagonal of the Hessian in the scores: exactly for
    a sum over rows, and otherwise with noise that averages out (Hutchinson's estimator)."""

    def __init__(self, problem: Problem, design: Design, tangents: Tangents) -> None:
        self._X, self._design, self._tangents = problem.X, design, tangents
        self._intercept = problem.n_features
        self._steps = np.random.default_rng(0).choice([-_STEP, _STEP], problem.n_rows)
        self._places = np.full(problem.n_features + 1, -1)  # of each column in the matrix
        self._matrix = np.empty((0, 0))

    def rows_to_move(self, box: Box, tangent: Tangent) -> NDArray[np.intp]:
        """All of a box's rows, or if they are too many, those in use and those with the steepest slopes."""
        if len(box.features) <= MOST_COLUMNS:
            return np.arange(len(box.features))
        pulls = (np.abs(tangent.plane.slopes) / np.maximum(box.sizes, 1e-100))[box.features]
        pulls[: box.chosen] = pulls[tangent.point[box.features] != 0] = math.inf
        return np.sort(np.argsort(-pulls, kind="stable")[:MOST_COLUMNS])

    def known(self, columns: NDArray[np.intp], point: Floats) -> Floats:
        """From the latest estimate, wherever that was made; or at `point` if it lacks a column."""
        places = self._places[columns]
        return self.at(columns, point) if places.min() < 0 else self._matrix[places[:, None], places]

    def at(self, columns: NDArray[np.intp], point: Floats) -> Floats:
        weights, ignores_intercept = self._row_weights(point)
        features = np.arange(self._intercept)
        design = self._design
        if len(features) > MOST_COLUMNS:
            features = columns[columns != self._intercept] if len(columns) > 1 else features[:1]
            design = Design(self._X[:, features])
        matrix = design.products(weights) * self._tangents.scale**2
        diagonal = matrix.diagonal().copy()
        if ignores_intercept:
            matrix -= np.outer(matrix[0], matrix[0] / matrix[0, 0])
        self._matrix = matrix + np.diag(_RIDGE * diagonal + 1e-100)
        self._places[:] = -1
        self._places[self._intercept], self._places[features] = 0, np.arange(1, len(features) + 1)
        return self.known(columns, point)

    def _row_weights(self, point: Floats) -> tuple[Floats, bool]:
        scores, steps = self._tangents.scores(point), self._steps
        above, higher = self._tangents.of_scores(scores + steps)
        higher = higher.copy()
        below, lower = self._tangents.of_scores(scores - steps)
        if max(above, below) > 1e200:
            return np.full(len(steps), 1 / len(steps)), False
        weights = np.maximum((higher - lower) / (2 * steps), 0)
        steepness = float(np.abs(higher).mean())
        # Where the loss is straight, a step goes as far as the ranges allow, and the line search shortens it.
        weights += 1e-4 * weights.mean() or 1e-2 * steepness or 1e-50
        return weights, math.fabs(higher.mean()) < 1e-10 * steepness
