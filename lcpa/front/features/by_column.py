"""Restate constraints, bounds and options on raw columns in terms of the features made from them."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from lcpa.base import limits
from lcpa.base.columns import spelling_key
from lcpa.card.conditions import BLANK_TESTS, THRESHOLDS, Rule, apply_rules, by_column
from lcpa.card.parsing import Phrase, make_rule, split_name
from lcpa.constraints import AtLeast, AtMost, Constraint, Implies, Linear, MaxGroups, RiskRange
from lcpa.core import by_feature
from lcpa.core.constraints import checked_features
from lcpa.front.features.advice import OptionWording
from lcpa.front.features.binarize import opposite_of
from lcpa.front.features.options import Binning


class ColumnNames:
    """Finds the column in a name, though it differs in case, the form of its accents or kind of space."""

    def __init__(self, columns: Collection[str]) -> None:
        self.columns, self._by_key = columns, dict[str, list[str]]()
        for column in columns:
            self._by_key.setdefault(spelling_key(column), []).append(column)

    def phrase(self, name: str) -> Phrase | None:
        """The parts of a column's or a feature's name; None if it fits no one column."""
        for phrase in (split_name(name, self.columns), Phrase(name)):
            fitting = (
                [phrase.column]
                if phrase.column in self.columns
                else self._by_key.get(spelling_key(phrase.column), [])
            )
            if len(fitting) == 1:
                return phrase._replace(column=fitting[0])
        return None

    def mentioned(self, constraints: Iterable[Any], others: Iterable[Any]) -> dict[str, list[Phrase]]:
        """By column, what these constraints and other names mention."""
        names = list(others)

        def note(feature: Any) -> int:
            names.append(feature)
            return len(names)

        for constraint in constraints:
            if isinstance(constraint, Constraint):
                constraint.rows(note)
        found: dict[str, list[Phrase]] = {}
        for name in names:
            if isinstance(name, str) and (phrase := self.phrase(name)):
                found.setdefault(phrase.column, []).append(phrase)
        return found


def opposites_wanted(
    shared: Any,
    own: Mapping[Any, Any],
    names: ColumnNames,
    binning: Binning,
    bounded_intercept: bool,
    point_penalty: Any,
) -> Callable[[Rule], bool]:
    """Whether the bounds on a rule's points call for its opposite as a feature too.

    Under symmetric bounds a condition does its opposite's work, with the other sign and another intercept.
    If the intercept is bounded, one of two categories would be favoured by its spelling. A user who bounds
    one feature, or one column that has an order, means the sign, which the opposite would undo. One
    `point_penalty` for all features that favours a sign is like bounds for all that do.
    """
    phrases = {
        phrase: pair for name, pair in own.items() if isinstance(name, str) and (phrase := names.phrase(name))
    }

    least, most = limits.whole_range(shared, "coef_bounds", limits.MAX_POINTS)
    bounded = {phrase.column for phrase in phrases}
    costs = point_penalty.get(None) if isinstance(point_penalty, Mapping) else point_penalty
    one_sided = callable(costs) and any(costs(p) != costs(-p) for p in range(1, min(-least, most) + 1))

    def wanted(rule: Rule) -> bool:
        column = rule.source.name
        if one_sided and column not in bounded:
            return True
        if least == -most and column not in bounded:
            return (
                bounded_intercept
                and rule.source.kind == "text"
                and len(rule.source.levels) == 2
                and rule.test == "equals"
            )
        if any(
            _rule_of(phrase, rule) == rule
            for phrase in phrases
            if phrase.column == column and phrase.test != "value"
        ):
            return False
        if Phrase(column) in phrases and (slope(rule) or rule.test != "equals"):
            return False
        low, high = limits.whole_range(phrases.get(Phrase(column), shared), "coef_bounds", limits.MAX_POINTS)
        direction = _SIGNS.get(binning.direction_of(column), 0) * slope(rule)
        # With a direction the opposite takes points of one sign, and is needed if more are allowed there.
        return low <= 0 <= high and (
            -low > high if direction > 0 else high > -low if direction < 0 else low != -high
        )

    return wanted


_SIGNS = {"increasing": 1, "decreasing": -1}


class ByColumn:
    """A column's name stands for all of the features made from it."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.features = {rule.name: j for j, rule in enumerate(rules)}
        self.rules = {column: list(group.values()) for column, group in by_column(rules).items()}
        self._names = ColumnNames(self.rules)

    def _own(self, feature: Any) -> Any:
        """The table's spelling of a column's or a feature's name."""
        if (
            not isinstance(feature, str)
            or feature in self.features
            or not (phrase := self._names.phrase(feature))
        ):
            return feature
        if phrase.test == "value":
            return phrase.column
        rule = _rule_of(phrase, self.rules[phrase.column][0])
        return feature if rule is None else rule.name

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

    def point_costs(self, given: Any, continuous: Collection[str]) -> Any:
        """`point_penalty` for a Problem. In a mapping, None stands for the others with whole points."""
        if not isinstance(given, Mapping):
            return given
        own = self.spread({name: function for name, function in given.items() if name is not None})
        whole = (name for name, j in self.features.items() if name not in continuous and j not in own)
        return (dict.fromkeys(whole, given[None]) if None in given else {}) | own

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
        met |= {key: value for key, value in example.items() if key not in cells}
        # A feature that the example omits is 0, which makes its opposite 1 unless the cell can be blank,
        # or a special code.
        for rules in self.rules.values():
            for rule in reversed(rules) if not (rules[0].source.blanks or rules[0].source.special) else ():
                if rule.test in ("at_least", "equals") and (other := opposite_of(rule).name) in self.features:
                    met.setdefault(other, 1 - met.setdefault(rule.name, 1 - met.get(other, 1)))
        return met

    def variables(self, given: Any) -> dict[str, list[Any]]:
        """The `given` variables, which may join columns, and each other column as a variable."""
        if not isinstance(given, Mapping | None):
            raise ValueError(f"variables must map each variable's name to its columns, not be {given!r:.80}")
        groups = {
            name: self.expand(checked_features(members, "a variable"))
            for name, members in (given or {}).items()
        }
        taken = {self.features.get(feature, feature) for group in groups.values() for feature in group}
        for column, rules in self.rules.items():
            if rest := [
                rule.name for rule in rules if self.features[rule.name] not in taken and rule.test != "value"
            ]:
                groups.setdefault(column, []).extend(rest)
        return groups

    def option_constraints(self, binning: Binning) -> list[Constraint]:
        """The constraints that `required` and `max_thresholds` stand for."""
        constraints: list[Constraint] = []
        for name, option in binning.columns.items():
            rules = self.rules.get(name, ())
            names = [rule.name for rule in rules if rule.test not in BLANK_TESTS and not rule.names_code]
            if option.required:
                if name not in self.rules:
                    raise ValueError(f"column {name!r} is required, but no feature could be made from it")
                constraints.append(AtLeast(names or self.expand([name]), 1))
            if option.max_thresholds is not None and len(names) > option.max_thresholds:
                constraints.append(AtMost(names, option.max_thresholds))
        return constraints

    def bounds(
        self,
        shared: Any,
        own: Mapping[Any, Any],
        binning: Binning,
        advice: OptionWording,
        continuous: Collection[str],
    ) -> Any:
        """`coef_bounds` for a Problem: `shared`, then each feature's `own`, then narrowed by directions."""
        directed = {name: way for name in self.rules if (way := binning.direction_of(name)) != "none"}
        if not own and not directed:
            return shared
        names = list(self.features)
        real = np.array([name in continuous for name in names])
        low, high = by_feature.coef_bounds(shared, names, lambda feature: self.features[str(feature)], real)
        bounds = dict(zip(names, zip(low.tolist(), high.tolist(), strict=True), strict=True))
        for key, pair in self.spread(own).items():
            by_index = isinstance(key, Integral) and 0 <= int(key) < len(names)
            bounds[names[int(key)] if by_index else key] = pair
        for name, direction in directed.items():
            rules = self.rules[name]
            first = rules[0]
            ordered = (
                first.test != "equals" or not first.source.levels or first.source.ordered or slope(first)
            )
            if not ordered and binning.options(name).direction:
                raise ValueError(
                    f"column {name!r} holds categories, which have no direction; use {advice.order(name)}"
                )
            for rule in rules:
                if sign := _SIGNS.get(direction, 0) * slope(rule):
                    bounds[rule.name] = _one_sided(bounds[rule.name], sign > 0, rule.name)
                elif rule.singles_out_rank:  # its points would be a rise and a fall
                    rising = _one_sided(bounds[rule.name], True, rule.name)
                    bounds[rule.name] = _one_sided(rising, False, rule.name)
        return bounds


def _rule_of(phrase: Phrase, sibling: Rule) -> Rule | None:
    with contextlib.suppress(ValueError):
        return make_rule(phrase, sibling.source)
    return None


def slope(rule: Rule) -> int:
    """+1 if the feature rises with the column's value, -1 if it falls, and 0 if neither can be said."""
    source = rule.source
    if rule.test == "value" or rule.test in THRESHOLDS:
        return -1 if rule.test in ("below", "at_most") else 1
    if rule.test in BLANK_TESTS or len(source.levels) != 2 or (source.kind == "text" and not source.ordered):
        return 0
    return 1 if (rule.value == source.levels[1]) == (rule.test == "equals") else -1


def _one_sided(bounds: Any, rising: bool, feature: str) -> tuple[float, float]:
    low, high = limits.real_range(bounds, f"coef_bounds[{feature!r}]", limits.MAX_POINTS)
    if (high < 0) if rising else (low > 0):
        raise ValueError(f"the bounds ({low:g}, {high:g}) of {feature!r} contradict its column's direction")
    return (max(low, 0), high) if rising else (low, min(high, 0))
