"""Random costs on points, continuous features, offsets and losses, for `problems`.

The functions named `add_` change the keywords of a `Problem`, whose `coef_bounds` are given by feature.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcpa.base import limits
from lcpa.constraints import Accept, OperatingPoint, RiskRange
from lcpa.testing.calibration import Floats


@dataclass(frozen=True)
class CostCycle:
    """A point penalty: `ridge` times the square of the points, plus the entry of `cycle` that they fall on.
    An entry of None bars them."""

    ridge: float
    cycle: tuple[float | None, ...]

    def __call__(self, points: int) -> float:
        entry = self.cycle[points % len(self.cycle)]
        return math.inf if entry is None else min(self.ridge * points**2 + entry, limits.MAX_PENALTY)


def _random_costs(rng: np.random.Generator, extreme: bool) -> CostCycle:
    """A ridge, a set of values, one cost for all, or uneven costs, of which some may be bars."""
    unit = float(rng.choice([0.001, 0.005, 0.03, 1e-6, *[1e-300, limits.MAX_PENALTY] * extreme]))
    uneven, barred = (unit * rng.integers(0, 8, 11)).tolist(), rng.random(11) < rng.choice([0.3, 0.7])
    kinds = [
        CostCycle(unit, (0.0,)),
        CostCycle(0.0, tuple(None if bar else 0.0 for bar in barred)),
        CostCycle(0.0, (unit,)),
        CostCycle(0.0, tuple(uneven)),
        CostCycle(unit / 4, tuple(None if bar else cost for bar, cost in zip(barred, uneven, strict=True))),
    ]
    return kinds[rng.choice(len(kinds), p=[0.3, 0.2, 0.05, 0.25, 0.2])]


def add_point_penalty(
    rng: np.random.Generator, settings: dict[str, Any], n_features: int, extreme: bool
) -> None:
    """One function for all features, or one each for most of those that are not continuous."""
    whole = [j for j in range(n_features) if j not in settings.get("continuous", ())]
    if len(whole) == n_features and rng.random() < 0.5:
        settings["point_penalty"] = _random_costs(rng, extreme)
    else:
        settings["point_penalty"] = {j: _random_costs(rng, extreme) for j in whole if rng.random() < 0.8}


def add_continuous(rng: np.random.Generator, settings: dict[str, Any], n_features: int) -> None:
    """One or two features, of which some get real bounds."""
    features = rng.permutation(n_features)[: rng.choice([1, 1, 2])].tolist()
    ranges = [(-5, 5), (-0.75, 1.25), (0, 2.5), (-1.5, 0), (0.25, 0.75), (-0.125, 0.125), (0.5, 0.5)]
    for j in features:
        if rng.random() < 0.7:
            settings["coef_bounds"][j] = ranges[
                rng.choice(len(ranges), p=[0.3, 0.2, 0.1, 0.1, 0.1, 0.15, 0.05])
            ]
    settings["continuous"] = sorted(features)
    _leave_out(settings, OperatingPoint, Accept)


def random_offset(rng: np.random.Generator, y: NDArray[np.bool_], extreme: bool) -> list[float]:
    """Such as another model's log-odds, one value for each site, or a few rows that are all but certain."""
    signs, noise = np.where(y, 1.0, -1.0), rng.normal(size=len(y))
    few = rng.random(len(y)) < 0.15
    kinds = [
        noise,
        signs + noise,
        rng.normal(size=3)[rng.integers(0, 3, len(y))],
        rng.integers(-2, 3, len(y)).astype(float),
        np.full(len(y), rng.choice([0, 0.3, -25])),
        np.where(few, 50 * signs * rng.choice([1, -1]), noise),
    ]
    if extreme:
        most = limits.MAX_OFFSET
        kinds += [most * signs * few, -most * signs * few, most - np.abs(noise), 1e-12 * noise]
        kinds.append(np.clip(most / 3 * noise, -most, most))
    return kinds[rng.integers(len(kinds))].tolist()


@dataclass(frozen=True)
class RowLoss:
    """A convex loss of the rows' scores against `targets`: "logistic", "squares", "hinge", which has kinks,
    or "ranking", which ignores the intercept. `constant` is added, and can make it negative."""

    kind: str
    targets: tuple[float, ...]
    constant: float = 0.0

    def __call__(self, scores: Floats) -> tuple[float, Floats]:
        targets = np.array(self.targets)
        if self.kind == "logistic":
            values, slopes = (
                np.logaddexp(0, scores) - targets * scores,
                (1 + np.tanh(scores / 2)) / 2 - targets,
            )
        elif self.kind == "squares":
            values, slopes = (scores - targets) ** 2 / 2, scores - targets
        elif self.kind == "hinge":
            signs = 2 * targets - 1
            values, slopes = np.maximum(1 - signs * scores, 0), -signs * (signs * scores < 1)
        else:
            shares = scores - scores.max()
            shares -= np.log(np.exp(shares).mean())
            values, slopes = -targets * shares, targets.mean() * np.exp(shares) - targets
        return float(values.mean()) + self.constant, slopes / len(scores)


def add_loss(rng: np.random.Generator, settings: dict[str, Any], y: NDArray[np.bool_]) -> None:
    """A loss in place of the labels, their weights and their risks."""
    kind = str(rng.choice(["logistic", "squares", "hinge", "ranking"]))
    targets = 3.0 * y + rng.choice([0, -1, 20]) if kind == "squares" else y.astype(float)
    settings["loss"] = RowLoss(kind, tuple(targets.tolist()), float(rng.choice([0, 0, -2])))
    for name in ("risks", "sample_weight"):
        settings.pop(name, None)
    _leave_out(settings, RiskRange, OperatingPoint, Accept)


def _leave_out(settings: dict[str, Any], *classes: type) -> None:
    settings["constraints"] = [rule for rule in settings["constraints"] if not isinstance(rule, classes)]
