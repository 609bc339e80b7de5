"""The costs on points that can be typed, in a command or a constraints file."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from lcpa.base import limits


@dataclass(frozen=True)
class UsualCosts:
    """A `point_penalty`: ``ridge * p * p + lasso * abs(p)``, where `abs(p)` must be among any `allowed`."""

    ridge: float = 0.0
    lasso: float = 0.0
    allowed: Sequence[int] | None = None

    def __post_init__(self) -> None:
        for name in ("ridge", "lasso"):
            limits.real(getattr(self, name), name, 0, limits.MAX_PENALTY)
        if self.allowed is not None and not (self.allowed and min(self.allowed) > 0):
            raise ValueError(
                "the allowed points are magnitudes, 1 or more, as in 1, 2, 5 and 10. Either sign may be "
                "used, unless the bounds on the points say otherwise"
            )

    @property
    def bounds(self) -> tuple[int, int] | None:
        """Those that reach every allowed value, if some are listed."""
        return None if self.allowed is None else (-max(self.allowed), max(self.allowed))

    def __call__(self, points: int) -> float:
        if self.allowed is not None and abs(points) not in self.allowed:
            return math.inf
        return self.ridge * points * points + self.lasso * abs(points)
