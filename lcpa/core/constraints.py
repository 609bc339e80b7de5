"""The constraint classes, and the normal form that defines them for every backend and heuristic."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lcpa.base.limits import MAX_VALUE, real, whole
from lcpa.core import tolerances
from lcpa.core.centring import exact_sum

Feature: TypeAlias = str | int
IndexOf: TypeAlias = Callable[[Feature], int]


@dataclass(frozen=True, kw_only=True)
class Inequality:
    """One linear condition on a model with coefficients w.

    If not `logit`:
        low <= coef . w + used . (w != 0) + magnitude . |w| + (number of groups with a used feature) <= high.
    If `logit`: low <= scale * (coef . w + intercept) <= high, in log-odds, with no other terms.
    No weight is zero. Those of `magnitude` are positive, and a row that has any has no `low`.
    """

    coef: dict[int, float] = field(default_factory=dict)
    used: dict[int, float] = field(default_factory=dict)
    magnitude: dict[int, float] = field(default_factory=dict)
    groups: tuple[tuple[int, ...], ...] = ()
    low: float = -math.inf
    high: float = math.inf
    logit: bool = False
    # Under a free scale, the continuous features that it names. The scale multiplies what they miss it by.
    magnified: frozenset[int] = frozenset()
    source: "Constraint | str"  # or the name of a keyword of Problem

    @cached_property
    def limits(self) -> tuple[float, float]:
        """`low` and `high`, widened by the tolerance. A row holds if its exact value is within these.

        A search keeps to the very ends of a magnified row, which leaves the tolerance for rounding.
        """
        return (self.low, self.high) if self.magnified else self._widened

    @cached_property
    def _widened(self) -> tuple[float, float]:
        if self.logit:
            return self.low - tolerances.ROW, self.high + tolerances.ROW
        weights = [*self.coef.values(), *self.used.values(), *self.magnitude.values()]
        largest = max(map(abs, weights), default=0.0)
        below, above = (
            tolerances.ROW + tolerances.ROW_SHARE * max(largest, abs(end)) for end in (self.low, self.high)
        )
        return self.low - below, self.high + above

    def value(self, coef: Any, intercept: float, scale: float) -> float:
        """The row's middle term for a model. The sum is exact until it is rounded, once."""
        return (scale if self.logit else 1.0) * float(self._exact_sum(coef, intercept))

    def _exact_sum(self, coef: Any, intercept: float) -> Fraction:
        terms = [(weight, float(coef[j])) for j, weight in self.coef.items()]
        terms += [(weight, 1.0) for j, weight in self.used.items() if coef[j]]
        terms += [(weight, abs(float(coef[j]))) for j, weight in self.magnitude.items() if coef[j]]
        groups = sum(any(coef[j] for j in group) for group in self.groups)
        return exact_sum(intercept if self.logit else groups, terms)

    def holds(self, coef: Any, intercept: float, scale: float) -> bool:
        """Whether the model meets this row."""
        if scale > 1 and any(coef[j] for j in self.magnified):
            total, slack = self._exact_sum(coef, intercept), Fraction(tolerances.ROW / scale)
            return self.low <= total + slack and total - slack <= self.high
        return self._widened[0] <= self.value(coef, intercept, scale) <= self._widened[1]


class Constraint(ABC):
    """A rule on a scorecard."""

    @abstractmethod
    def rows(self, index_of: IndexOf) -> list[Inequality]:
        """The rule in normal form. `index_of` turns a feature's name or index into its index."""

    def rows_on_all(self, continuous: NDArray[np.bool_]) -> list[Inequality]:
        """Any more rows, which speak of every feature and so name none. `continuous` marks the features."""
        return []

    def for_rows(self, rows: Any) -> "Constraint":
        """The same rule for some of the table's rows, given by position, as in a fold or a resample."""
        return self

    def _store(self, **checked: Any) -> None:
        self.__dict__.update(checked)  # the subclasses are frozen


@dataclass(frozen=True)
class AtMost(Constraint):
    """At most `n` of `features` are used."""

    features: Sequence[Feature]
    n: int

    def __post_init__(self) -> None:
        self._store(features=checked_features(self.features, "AtMost"), n=whole(self.n, "AtMost's n"))

    def rows(self, index_of: IndexOf) -> list[Inequality]:
        return [
            Inequality(used=dict.fromkeys(map(index_of, self.features), 1.0), high=float(self.n), source=self)
        ]


@dataclass(frozen=True)
class AtLeast(Constraint):
    """At least `n` of `features` are used."""

    features: Sequence[Feature]
    n: int

    def __post_init__(self) -> None:
        self._store(features=checked_features(self.features, "AtLeast"), n=whole(self.n, "AtLeast's n"))

    def rows(self, index_of: IndexOf) -> list[Inequality]:
        return [
            Inequality(used=dict.fromkeys(map(index_of, self.features), 1.0), low=float(self.n), source=self)
        ]


@dataclass(frozen=True)
class Implies(Constraint):
    """If `feature` is used, so is at least one of `any_of`."""

    feature: Feature
    any_of: Sequence[Feature]

    def __post_init__(self) -> None:
        self._store(
            feature=_feature(self.feature, "Implies"), any_of=checked_features(self.any_of, "Implies")
        )

    def rows(self, index_of: IndexOf) -> list[Inequality]:
        feature, others = index_of(self.feature), dict.fromkeys(map(index_of, self.any_of), -1.0)
        return [] if feature in others else [Inequality(used={feature: 1.0, **others}, high=0.0, source=self)]


@dataclass(frozen=True)
class MaxGroups(Constraint):
    """At most `n` of `groups` hold a used feature. A feature in two groups counts in both."""

    groups: Sequence[Sequence[Feature]]
    n: int

    def __post_init__(self) -> None:
        given = self.groups.values() if isinstance(self.groups, Mapping) else self.groups
        if isinstance(given, str) or not isinstance(given, Iterable):
            raise ValueError(f"MaxGroups takes a list of groups of features, not {given!r}")
        groups = tuple(checked_features(group, "MaxGroups") for group in given)
        self._store(groups=groups, n=whole(self.n, "MaxGroups's n"))

    def rows(self, index_of: IndexOf) -> list[Inequality]:
        groups = tuple(tuple(sorted(set(map(index_of, group)))) for group in self.groups if group)
        return [Inequality(groups=groups, high=float(self.n), source=self)]


@dataclass(frozen=True)
class MaxPoints(Constraint):
    """The magnitudes of the points add up to at most `n`. The intercept does not count."""

    n: int

    def __post_init__(self) -> None:
        self._store(n=whole(self.n, "MaxPoints's n", 0, MAX_VALUE))

    def rows(self, index_of: IndexOf) -> list[Inequality]:
        return []

    def rows_on_all(self, continuous: NDArray[np.bool_]) -> list[Inequality]:
        """A used continuous feature has some magnitude, so it leaves the whole points at most n - 1. Rows say
        so too, since the first alone would let it in within the tolerance."""
        row = Inequality(
            magnitude=dict.fromkeys(range(len(continuous)), 1.0), high=float(self.n), source=self
        )
        whole = {j: 1.0 for j, is_real in enumerate(continuous) if not is_real}
        reals = [j for j, is_real in enumerate(continuous) if is_real and (whole or not self.n)]
        return [row, *(replace(row, magnitude=whole, used={j: 1.0}) for j in reals)]


@dataclass(frozen=True)
class RiskRange(Constraint):
    """The risk of `example` lies from `low` to `high`. Features that it omits are 0, as is any offset."""

    example: Mapping[Any, float]
    low: float = 0.0
    high: float = 1.0

    def __post_init__(self) -> None:
        low, high = _interval(self.low, self.high, "RiskRange", 0.0, 1.0)
        if low == 1 or high == 0:
            raise ValueError("RiskRange asks for a risk of exactly 0 or 1, which no scorecard gives")
        self._store(example=_numbers(self.example, "RiskRange's example"), low=low, high=high)

    def __hash__(self) -> int:
        return hash((frozenset(self.example.items()), self.low, self.high))

    def rows(self, index_of: IndexOf) -> list[Inequality]:
        coef = _nonzero_terms(self.example, index_of)
        low = -math.inf if self.low == 0 else math.log(self.low) - math.log1p(-self.low)
        high = math.inf if self.high == 1 else math.log(self.high) - math.log1p(-self.high)
        return [Inequality(coef=coef, low=low, high=high, logit=True, source=self)]


@dataclass(frozen=True)
class Linear(Constraint):
    """low <= sum(coef[f] * points of f) + sum(used[f] for each used f) <= high."""

    coef: Mapping[Any, float] = field(default_factory=dict)
    used: Mapping[Any, float] = field(default_factory=dict)
    low: float = -math.inf
    high: float = math.inf

    def __post_init__(self) -> None:
        low, high = _interval(self.low, self.high, "Linear", -math.inf, math.inf)
        if low == math.inf or high == -math.inf:
            raise ValueError("Linear's low cannot be +inf, nor its high -inf")
        coef, used = _numbers(self.coef, "Linear's coef"), _numbers(self.used, "Linear's used")
        self._store(coef=coef, used=used, low=low, high=high)

    def __hash__(self) -> int:
        return hash((frozenset(self.coef.items()), frozenset(self.used.items()), self.low, self.high))

    def rows(self, index_of: IndexOf) -> list[Inequality]:
        coef, used = _nonzero_terms(self.coef, index_of), _nonzero_terms(self.used, index_of)
        return [Inequality(coef=coef, used=used, low=self.low, high=self.high, source=self)]


def checked_constraints(given: Any) -> tuple[Constraint, ...]:
    """The `constraints` of a `Problem`: None, one, or several."""
    if given is None:
        return ()
    several = isinstance(given, Iterable) and not isinstance(given, str)
    constraints = tuple(given) if several else (given,)
    for constraint in constraints:
        if not isinstance(constraint, Constraint):
            raise ValueError(f"constraints must be objects from lcpa.constraints, not {constraint!r}")
    return constraints


def _feature(feature: Any, owner: str) -> Feature:
    if isinstance(feature, str):
        return str(feature)
    if isinstance(feature, Integral) and not isinstance(feature, bool):
        return int(feature)
    raise ValueError(f"{owner} takes a feature's name or index, not {feature!r}")


def checked_features(features: Any, owner: str) -> tuple[Feature, ...]:
    """A single name stands for itself, not for its letters."""
    if isinstance(features, str) or not isinstance(features, Iterable):
        features = [features]
    checked = [_feature(feature, owner) for feature in features]
    return tuple(sorted(checked, key=repr) if isinstance(features, set | frozenset) else checked)


def _numbers(values: Any, name: str) -> dict[Feature, float]:
    if not hasattr(values, "items"):
        raise ValueError(f"{name} must map features to numbers, not be {values!r}")
    return {
        _feature(feature, name): real(
            int(value) if isinstance(value, bool | np.bool_) else value,
            f"{feature!r} in {name}",
            -MAX_VALUE,
            MAX_VALUE,
        )
        for feature, value in values.items()
    }


def _interval(low: Any, high: Any, owner: str, least: float, most: float) -> tuple[float, float]:
    low, high = real(low, f"{owner}'s low", least, most), real(high, f"{owner}'s high", least, most)
    if low > high:
        raise ValueError(f"{owner}'s range is crossed: low={low:g} is above high={high:g}")
    return low, high


def by_index(values: Mapping[Any, Any], index_of: IndexOf) -> dict[int, Any]:
    """`values` keyed by column index."""
    indexed = {index_of(feature): value for feature, value in values.items()}
    if len(indexed) < len(values):
        raise ValueError("a feature is given twice, by name and by index")
    return indexed


def _nonzero_terms(values: Mapping[Any, float], index_of: IndexOf) -> dict[int, float]:
    return {j: value for j, value in by_index(values, index_of).items() if value}
