"""Restate constraints, bounds and options on raw columns in terms of the features made from them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from lcpa.base import limits
from lcpa.base.columns import spelling_key
from lcpa.card.conditions import Rule, apply_rules
from lcpa.constraints import AtLeast, AtMost, Constraint, Implies, Linear, MaxGroups, RiskRange
from lcpa.core.problem import DEFAULT_COEF_BOUNDS
from lcpa.front.features.binarize import ColumnOptions


def names_used(constraints: Iterable[Any], coef_bounds: Any) -> set[str]:
    """Every name of a feature or column that constraints and bounds mention."""
    mentioned = list(coef_bounds) if isinstance(coef_bounds, Mapping) else []

    def note(feature: Any) -> int:
        mentioned.append(feature)
        return len(mentioned)

    for constraint in constraints:
        if isinstance(constraint, Constraint):
            constraint.rows(note)
    return {name for name in mentioned if isinstance(name, str)}


class ByColumn:
    """A column's name stands for all of the features made from it."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules: dict[str, list[Rule]] = {}
        for rule in rules:
            self.rules.setdefault(rule.source.name, []).append(rule)
        self._spellings: dict[str, set[str]] = {}
        for name in (*self.rules, *(rule.name for rule in rules)):
            self._spellings.setdefault(spelling_key(name), set()).add(name)

    def _own(self, feature: Any) -> Any:
        """The table's spelling of a name that differs only in case, accents' form or kind of space."""
        fitting = self._spellings.get(spelling_key(feature), ()) if isinstance(feature, str) else ()
        return next(iter(fitting)) if len(fitting) == 1 else feature

    def _own_keys(self, values: Mapping[Any, Any]) -> dict[Any, Any]:
        renamed = {self._own(key): value for key, value in values.items()}
        if len(renamed) < len(values):
            raise ValueError(f"two of {limits.listing(values)} name the same feature")
        return renamed

    def expand(self, features: Iterable[Any]) -> list[Any]:
        """`features`, with each column replaced by its features."""
        names = map(self._own, features)
        groups = ([rule.name for rule in self.rules[f]] if f in self.rules else [f] for f in names)
        return [feature for group in groups for feature in group]

    def spread(self, values: Mapping[Any, Any]) -> dict[Any, Any]:
        """A column's entry goes to each of its features that has none of its own."""
        values = self._own_keys(values)
        shared = {feature: value for key, value in values.items() for feature in self.expand([key])}
        return shared | {key: value for key, value in values.items() if key not in self.rules}

    def restate(self, constraint: Any) -> list[Any]:
        """One constraint over features only."""
        match constraint:
            case AtMost() | AtLeast():
                return [replace(constraint, features=self.expand(constraint.features))]
            case Implies():
                return [Implies(f, self.expand(constraint.any_of)) for f in self.expand([constraint.feature])]
            case MaxGroups():
                return [replace(constraint, groups=[self.expand(group) for group in constraint.groups])]
            case Linear():
                return [
                    replace(constraint, coef=self.spread(constraint.coef), used=self.spread(constraint.used))
                ]
            case RiskRange():
                return [replace(constraint, example=self._example(constraint.example))]
        return [constraint]

    def _example(self, example: Mapping[Any, float]) -> dict[Any, float]:
        """A column's entry is a raw value, which meets some of the column's rules."""
        example = self._own_keys(example)
        cells = {name: [value] for name, value in example.items() if name in self.rules}
        rules = [rule for name in cells for rule in self.rules[name]]
        features = apply_rules(rules, cells)
        for fault in features.faults:
            raise ValueError(
                f"in a risk range's example, {fault.note(0)}; name a category as a feature: 'sex = Male' is 1"
            )
        met = {rule.name: float(features.values[0, j]) for j, rule in enumerate(rules)}
        return met | {key: value for key, value in example.items() if key not in cells}

    def option_constraints(self, options: Mapping[str, ColumnOptions]) -> list[Constraint]:
        """The constraints that `required` and `max_thresholds` stand for."""
        constraints: list[Constraint] = []
        for name, option in options.items():
            names = [rule.name for rule in self.rules.get(name, ()) if rule.test != "missing"]
            if option.required:
                if name not in self.rules:
                    raise ValueError(f"column {name!r} is required, but no feature could be made from it")
                constraints.append(AtLeast(names or self.expand([name]), 1))
            if option.max_thresholds is not None and len(names) > option.max_thresholds:
                constraints.append(AtMost(names, option.max_thresholds))
        return constraints

    def bounds(self, shared: Any, own: Mapping[Any, Any], options: Mapping[str, ColumnOptions]) -> Any:
        """`coef_bounds` for a Problem: `shared`, then each feature's `own`, then narrowed by directions."""
        directed = {name: option.direction for name, option in options.items() if option.direction}
        if not own and not directed:
            return shared
        bounds = self.spread(own)
        if tuple(shared) != DEFAULT_COEF_BOUNDS:
            bounds = dict.fromkeys(self.expand(self.rules), shared) | bounds
        for name, direction in directed.items():
            for rule in self.rules.get(name, ()):
                if rule.test != "missing":
                    rising = (direction == "increasing") == _grows_with_value(rule)
                    bounds[rule.name] = _one_sided(bounds.get(rule.name, shared), rising, rule.name)
        return bounds


def _grows_with_value(rule: Rule) -> bool:
    if rule.test != "equals":
        return True
    if rule.source.kind == "text" or len(rule.source.levels) > 2:
        raise ValueError(
            f"column {rule.source.name!r} holds categories, which have no direction; "
            f"give bounds to a feature such as {rule.name!r} instead"
        )
    return bool(rule.value == rule.source.levels[-1])


def _one_sided(bounds: Any, rising: bool, feature: str) -> tuple[int, int]:
    low, high = limits.whole_range(bounds, f"coef_bounds[{feature!r}]", limits.MAX_POINTS)
    if (high < 0) if rising else (low > 0):
        raise ValueError(f"the bounds ({low}, {high}) of {feature!r} contradict its column's direction")
    return (max(low, 0), high) if rising else (low, min(high, 0))
