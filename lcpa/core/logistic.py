"""The logistic loss in NumPy, and its best model without features."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcpa.card.calibration import fit_shift

Floats = NDArray[np.float64]


def cross_entropy(log_odds: Floats, targets: NDArray[Any]) -> Floats:
    """The logistic loss of each score against a label or a risk. It is stable at any score."""
    losses = np.subtract(log_odds > 0, targets, dtype=np.float64)
    losses *= log_odds
    sizes = np.abs(log_odds)
    losses += np.log1p(np.exp(np.negative(sizes, out=sizes), out=sizes), out=sizes)
    return losses


def best_constant(offset: Floats, others: Floats, events: Floats) -> float:
    """The log-odds to add to every row's offset for the least loss, given the rows' weights by label."""
    sign = 1 if events.sum() <= others.sum() else -1  # a rate near 1 would lose its digits
    fitted = fit_shift(sign * offset, others + events, events if sign > 0 else others)
    assert fitted is not None
    return sign * fitted.value


def least_constant_loss(targets: NDArray[Any], weights: Floats | None, offset: Floats | None) -> float:
    """The mean loss of the best model with no feature."""
    if offset is None:
        return float(entropy(np.average(targets, weights=weights)))
    events = targets.astype(np.float64)
    shares = 1.0 if weights is None else weights
    log_odds = offset + best_constant(offset, shares * (1 - events), shares * events)
    return float(np.average(cross_entropy(log_odds, targets), weights=weights))


def entropy(risks: Any) -> Any:
    """The cross-entropy of each risk with itself."""
    return -sum(share * np.log(np.where(share > 0, share, 1.0)) for share in (risks, 1 - risks))
