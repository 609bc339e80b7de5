"""The data and the settings that define an optimum."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lcpa.base import limits
from lcpa.base.arrays import as_matrix, as_weights, score_blocks
from lcpa.base.labels import as_events, label_name
from lcpa.core.constraints import Constraint, Feature, Row, by_index

DEFAULT_COEF_BOUNDS = (-5, 5)


class Problem:
    """Find integer points that minimise the weighted mean logistic loss plus `l0_penalty` per feature used.

    The risk of a row x is ``sigmoid(scale * (x . coef + intercept))``. Input is checked here, once. `X` is
    not copied, so leave it unchanged while the problem is in use.

    Parameters
    ----------
    X : array, pandas or Polars DataFrame, or SciPy sparse matrix of numbers
    y : one label per row
    positive : the event's label or labels; not needed for two numbers, booleans, yes/no or true/false
    max_size, min_size : limits on the number of features used; ``max_size=None`` sets none
    coef_bounds : (low, high) for every feature, or ``{feature: (low, high)}`` with the others at (-5, 5)
    intercept_bounds : (low, high); not applied under a free scale
    l0_penalty : the cost of each feature used
    scale : log-odds per point, or "free" to optimise the scale and a real intercept too
    sample_weight : a weight of 2 means the same as a repeated row
    feature_names : by default a DataFrame's columns, or x0, x1, ...
    constraints : objects from `lcpa.constraints`
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        positive: Any = None,
        *,
        max_size: int | None = 5,
        min_size: int = 0,
        coef_bounds: tuple[int, int] | Mapping[Any, tuple[int, int]] = DEFAULT_COEF_BOUNDS,
        intercept_bounds: tuple[int, int] = (-100, 100),
        l0_penalty: float = 1e-6,
        scale: float | str = 1.0,
        sample_weight: Any = None,
        feature_names: Sequence[str] | None = None,
        constraints: Iterable[Constraint] = (),
    ) -> None:
        self.X, self.feature_names = as_matrix(X, feature_names)
        self.n_rows: int = int(self.X.shape[0])
        self.n_features: int = int(self.X.shape[1])
        self.y, self.event = as_events(y, positive, self.n_rows)
        self.label_name = label_name(y)
        self.weights = as_weights(sample_weight, self.n_rows)
        if self.weights is not None and not (
            self.weights.any(where=self.y) and self.weights.any(where=~self.y)
        ):
            raise ValueError("sample_weight is zero on every row of one class, which leaves only one class")
        self._configure(
            max_size=max_size,
            min_size=min_size,
            coef_bounds=coef_bounds,
            intercept_bounds=intercept_bounds,
            l0_penalty=l0_penalty,
            scale=scale,
            constraints=constraints,
        )

    def _configure(self, **given: Any) -> None:
        self.min_size = limits.whole(given["min_size"], "min_size", 0, limits.MAX_FEATURES)
        self.max_size = self.n_features
        if given["max_size"] is not None:
            max_size = limits.whole(given["max_size"], "max_size")
            if self.min_size > max_size:
                raise ValueError(
                    f"the sizes are crossed: min_size={self.min_size} is above max_size={max_size}"
                )
            self.max_size = min(max_size, self.n_features)
        self.low, self.high = self._coef_bounds(given["coef_bounds"])
        self.intercept_bounds = limits.whole_range(
            given["intercept_bounds"], "intercept_bounds", limits.MAX_INTERCEPT
        )
        self.l0_penalty = limits.real(given["l0_penalty"], "l0_penalty", 0, limits.MAX_PENALTY)
        self.scale: Any = _checked_scale(given["scale"])  # a float, or "free"
        self.free_scale: bool = self.scale == "free"
        self.constraints = _checked_constraints(given["constraints"])
        self.rows = tuple(row for constraint in self.constraints for row in self._rows(constraint))
        self._given = {
            **given,
            "coef_bounds": copy.copy(given["coef_bounds"]),
            "constraints": self.constraints,
        }

    def _coef_bounds(self, bounds: Any) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        own, shared = (bounds, DEFAULT_COEF_BOUNDS) if isinstance(bounds, Mapping) else ({}, bounds)
        least, most = limits.whole_range(shared, "coef_bounds", limits.MAX_POINTS)
        low, high = np.full(self.n_features, least, np.int64), np.full(self.n_features, most, np.int64)
        try:
            own = by_index(own, self.index_of)
        except ValueError as error:
            raise ValueError(f"coef_bounds: {error}") from None
        for j, pair in own.items():
            name = f"coef_bounds[{self.feature_names[j]!r}]"
            low[j], high[j] = limits.whole_range(pair, name, limits.MAX_POINTS)
        return low, high

    def _rows(self, constraint: Constraint) -> list[Row]:
        try:
            return constraint.rows(self.index_of)
        except ValueError as error:
            raise ValueError(f"{type(constraint).__name__} constraint: {error}") from None

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(self.feature_names)}

    def index_of(self, feature: Feature) -> int:
        """The column of a feature given by name or by index."""
        if isinstance(feature, str):
            if feature not in self._indices:
                raise ValueError(f"unknown feature {feature!r}; {limits.suggestion(feature, self._indices)}")
            return self._indices[feature]
        if isinstance(feature, bool) or not isinstance(feature, Integral):
            raise ValueError(f"a feature goes by its name or index, not by {feature!r}")
        return limits.whole(feature, "a feature index", 0, self.n_features - 1)

    def replace(self, **settings: Any) -> "Problem":
        """The same data under other sizes, bounds, penalty, scale or constraints. The data is shared."""
        for name in settings.keys() - self._given.keys():
            raise ValueError(f"replace() cannot set {name!r}; {limits.suggestion(name, self._given)}")
        other = copy.copy(self)
        other._configure(**{**self._given, **settings})
        return other

    def objective(self, coef: ArrayLike, intercept: float, scale: float | None = None) -> float:
        """The objective of a model, feasible or not, from the data. `scale` defaults to the fixed one."""
        points, scale = self._checked_model(coef, scale)
        total = 0.0
        for rows, scores in score_blocks(self.X, points):
            logits = scale * (scores + intercept)
            losses = np.logaddexp(0.0, np.where(self.y[rows], -logits, logits))
            total += float((losses if self.weights is None else losses * self.weights[rows]).sum())
        weight = self.n_rows if self.weights is None else float(self.weights.sum())
        return total / weight + self.l0_penalty * int(np.count_nonzero(points))

    def violated(
        self, coef: ArrayLike, intercept: float, scale: float | None = None
    ) -> list[Constraint | str]:
        """What a model breaks: the names of settings, such as "max_size", then constraints."""
        points, scale = self._checked_model(coef, scale)
        size = np.count_nonzero(points)
        lowest, highest = self.intercept_bounds
        holds = {
            "coef_bounds": np.all((self.low <= points) & (points <= self.high) & (points % 1 == 0)),
            "intercept_bounds": self.free_scale or (lowest <= intercept <= highest and intercept % 1 == 0),
            "min_size": size >= self.min_size,
            "max_size": size <= self.max_size,
            "scale": scale > 0 if self.free_scale else scale == self.scale,
        }
        broken: list[Constraint | str] = [name for name, held in holds.items() if not held]
        sources = {id(row.source): row.source for row in self.rows if not row.holds(points, intercept, scale)}
        return broken + list(sources.values())

    def _checked_model(self, coef: ArrayLike, scale: float | None) -> tuple[NDArray[Any], float]:
        points = np.asarray(coef)
        if points.shape != (self.n_features,):
            raise ValueError(f"coef has shape {points.shape}, but the problem has {self.n_features} features")
        if scale is None and self.free_scale:
            raise ValueError("the problem's scale is free, so the model's own scale must be given")
        return points, self.scale if scale is None else scale

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self._given.items())
        return f"Problem(<{self.n_rows:,} rows x {self.n_features:,} features>, {settings})"


def _checked_scale(scale: Any) -> float | str:
    if not isinstance(scale, str):
        return limits.real(scale, "scale", limits.MIN_SCALE, limits.MAX_SCALE)
    if scale != "free":
        raise ValueError(f"scale must be a positive number or 'free', not {scale!r}")
    return scale


def _checked_constraints(given: Any) -> tuple[Constraint, ...]:
    if given is None:
        return ()
    several = isinstance(given, Iterable) and not isinstance(given, str)
    constraints = tuple(given) if several else (given,)
    for constraint in constraints:
        if not isinstance(constraint, Constraint):
            raise ValueError(f"constraints must be objects from lcpa.constraints, not {constraint!r}")
    return constraints
