"""Plain logistic regression on the engine's Newton solver."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcpa.core.problem import Problem
from lcpa.engine.domain import Domain
from lcpa.engine.instance import Instance
from lcpa.engine.pool import Pool
from lcpa_ext.records import HIGH, LOW


def fit_logistic(X: Any, y: Any, weights: Any = None) -> tuple[NDArray[np.float64], float]:
    """The unpenalised real coefficients and intercept. On separable data they are large but finite."""
    problem = Problem(X, y, max_size=None, sample_weight=weights)
    domain = Domain.of(problem)
    task = domain.task()
    task.ranges[:, LOW], task.ranges[:, HIGH] = -1e100, 1e100
    point = domain.point_of(Instance(problem).searcher(Pool(problem, 1, math.inf)).fit(task))
    return point[:-1], float(point[-1])
