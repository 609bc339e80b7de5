"""The fitted model: integer points, an intercept and a scale."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Range = tuple[float, float, bool]


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Scorecard:
    """risk(x) = sigmoid(scale * (x . coef + intercept))."""

    coef: NDArray[np.int64]
    intercept: float
    scale: float
    feature_names: tuple[str, ...]
    label_name: str | None
    event: tuple[Any, ...] | None
    objective: float | None
    ranges: dict[int, Range]
    rules: tuple[Any, ...] | None
    settings: dict[str, Any]
    certificate: dict[str, Any]
    alternatives: tuple[Scorecard, ...]

    def __init__(
        self,
        coef: ArrayLike,
        intercept: float,
        scale: float = 1.0,
        feature_names: Sequence[str] | None = None,
        *,
        label_name: str | None = None,
        event: Sequence[Any] | None = None,
        objective: float | None = None,
        ranges: Mapping[int, Range] | None = None,
        rules: Sequence[Any] | None = None,
        settings: Mapping[str, Any] | None = None,
        certificate: Mapping[str, Any] | None = None,
        alternatives: Sequence[Scorecard] = (),
    ) -> None:
        points = np.array(coef, dtype=np.int64)
        names = tuple(feature_names or (f"x{j}" for j in range(len(points))))
        vars(self).update(
            coef=points,
            intercept=int(intercept) if float(intercept).is_integer() else float(intercept),
            scale=float(scale),
            feature_names=names,
            label_name=label_name,
            event=None if event is None else tuple(event),
            objective=objective,
            ranges=dict(ranges or {}),
            rules=None if rules is None else tuple(rules),
            settings=dict(settings or {}),
            certificate=dict(certificate or {}),
            alternatives=tuple(alternatives),
        )

    def replace(self, **fields: Any) -> Scorecard:
        return replace(self, **fields)

    @property
    def support(self) -> tuple[int, ...]:
        return tuple(np.flatnonzero(self.coef).tolist())

    @property
    def size(self) -> int:
        return int(np.count_nonzero(self.coef))

    @property
    def points(self) -> dict[str, int]:
        return {self.feature_names[j]: int(self.coef[j]) for j in self.support}

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        logit = self.scale * (np.asarray(X @ self.coef, dtype=float) + self.intercept)
        return np.exp(-np.logaddexp(0.0, np.column_stack([logit, -logit])))
