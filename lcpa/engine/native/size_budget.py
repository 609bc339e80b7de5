"""A bound for problems with so many features that no capped search ends: the relaxation in which a feature
takes up |points| / (its limit) of the size budget."""

import math
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from lcpa.engine.run import Run
from lcpa_ext.records import Stopped

_STIFFNESS = 0.2  # of the penalty on exceeding the budget; it only steers


def raise_bound_by_budget(run: Run, evaluations: int) -> None:
    """Minimise the relaxation with L-BFGS-B. The bound does not rely on that: it comes from the cuts."""
    from scipy.optimize import minimize

    domain = run.domain
    count, sizes = len(domain.low), np.maximum(np.append(run.instance.sizes, 1), 1)
    # The variables are each feature's and the intercept's upward part, then their downward parts.
    limits, units = np.maximum(np.append(domain.high, -domain.low), 0), 1 / np.append(sizes, sizes)
    shares = np.where(np.arange(2 * count) % count < count - 1, units / np.maximum(limits, 1), 0)
    best = 0.0

    def penalised(parts: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        nonlocal best
        if run.stopped():
            raise Stopped
        point = (parts * units)[:count] - (parts * units)[count:]
        constant, gradient = run.cut(point, lattice=False)
        best = max(best, _least_of_cut(run, constant, gradient))
        excess = max(float(parts @ shares) - domain.max_size, 0)
        slopes = np.append(gradient, -gradient) * units + _STIFFNESS * excess * shares
        return constant + gradient @ point + _STIFFNESS * excess**2 / 2, slopes

    options = {"maxfun": evaluations, "ftol": 1e-10, "gtol": 1e-7}
    bounds = np.column_stack([np.zeros(2 * count), limits / units])
    with suppress(Stopped):
        minimize(penalised, np.zeros(2 * count), jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    run.raise_bound(best + run.problem.l0_penalty * domain.min_size)


def _least_of_cut(run: Run, constant: float, gradient: NDArray[np.float64]) -> float:
    """The cut lies below the loss, and a model has at most `max_size` features to lower it with."""
    domain = run.domain
    terms = np.minimum(gradient * domain.low, gradient * domain.high)
    lowest = np.sort(np.minimum(terms[:-1], 0))[: max(domain.max_size, 0)]
    return math.fsum([constant, terms[-1], *lowest]) - 1e-15 * (abs(constant) + abs(terms[-1]) - lowest.sum())
