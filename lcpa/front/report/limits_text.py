"""Everything that restricted a search, in words and by variable. A proof holds only within all of it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from lcpa.card.conditions import Rule, sources_of
from lcpa.card.layout import column_title
from lcpa.card.parsing import split_name
from lcpa.card.scorecard import Scorecard
from lcpa.card.wording import counted, either
from lcpa.core.by_feature import DEFAULT_COEF_BOUNDS

_MOST_UNRESTRICTED = 200  # variables that are named although nothing restricts them
_MOST_COSTS = 21  # values of one feature that are listed
_UNLESS = ", unless stated below"
_ONE_OF = "At most 1 of: "
_DIRECTIONS = {"value": 1, "at_least": 1, "above": 1, "below": -1, "at_most": -1}  # of a positive point

Bounds = tuple[float, float]


class VariableLimits(NamedTuple):
    """One variable's candidate features, and what held for it alone."""

    title: str
    candidates: str
    limits: list[str]


class LimitsText(NamedTuple):
    """Limits on the whole card, on each variable, and across variables. `plain` names the other variables."""

    overall: list[tuple[str, str]]
    variables: list[VariableLimits]
    plain: str
    constraints: list[str]


def limits_text(card: Scorecard) -> LimitsText | None:
    """None if the card records no settings."""
    settings = card.settings
    if "max_size" not in settings:
        return None
    variables = _variables(card)
    own: dict[str, list[str]] = {name: [] for name in variables}
    owners, shared = {feature: name for name, features in variables.items() for feature in features}, []
    for constraint in settings["constraints"]:
        named = {owners.get(feature, "") for feature in constraint.get("features", ())}
        if len(named) == 1 and named <= own.keys() and constraint["kind"] in ("AtMost", "AtLeast"):
            name = named.pop()
            own[name].append(_count_limit(constraint, name, variables[name]))
        else:
            shared.append(_by_variable(constraint["text"], variables))
    shared = _implications_merged(shared, variables)
    shared += [_by_variable(_point_costs(each, card), variables) for each in settings.get("point_costs", ())]
    rows, plain = list[VariableLimits](), []
    bounds = {name: _feature_bounds(features, settings) for name, features in variables.items()}
    usual, differ = _usual_bounds(bounds.values())
    unranked, continuous = _unranked(card), {card.feature_names[j] for j in card.continuous}
    for name, features in variables.items():
        limits = _bounds(name, bounds[name], usual, unranked) if differ else []
        limits += ["Its points may be any real number."] * (not continuous.isdisjoint(features))
        limits += [*_penalties(name, features, settings), *_choices_merged(own[name])]
        if limits or (features != [name] and len(rows) < _MOST_UNRESTRICTED):
            rows.append(VariableLimits(column_title(card, name), _short(name, features), limits))
        else:
            plain.append(column_title(card, name))
    points = "whole, from {:g} to {:g}".format(*usual) + _UNLESS * bool(differ or continuous)
    return LimitsText(_overall(card, points), rows, either(plain, "and", _MOST_UNRESTRICTED), shared)


def _feature_bounds(features: Sequence[str], settings: Mapping[str, Any]) -> dict[str, Bounds]:
    """The settings' `coef_bounds` is the widest range of all, and `feature_bounds` has each narrower one."""
    narrower = settings.get("feature_bounds", {})
    return {name: tuple(narrower.get(name, settings["coef_bounds"])) for name in features}


def _usual_bounds(variables: Iterable[Mapping[str, Bounds]]) -> tuple[Bounds, bool]:
    """The range that most variables have, and whether there is any other. A tie goes to the default range,
    or else to the narrowest. Points that are fixed are no range."""
    counts = Counter(pair for bounds in variables for pair in dict.fromkeys(bounds.values()))

    def rank(pair: Bounds) -> tuple[float, ...]:
        return pair[0] < pair[1], counts[pair], pair == DEFAULT_COEF_BOUNDS, pair[0] - pair[1]

    return max(counts, key=rank, default=DEFAULT_COEF_BOUNDS), len(counts) > 1


def _overall(card: Scorecard, points: str) -> list[tuple[str, str]]:
    settings = card.settings
    least, most, free = settings["min_size"], settings["max_size"], settings["scale"] == "free"
    size = f"exactly {most}" if least == most else f"{least} to {most}" if least else f"at most {most}"
    variables, intercept = settings.get("max_variables"), settings["intercept_bounds"]
    band = settings.get("min_band")
    return [
        ("Features", f"{size} allowed; {card.size} used"),
        *[("Variables", f"at most {variables} allowed; {len(card.variables)} used")]
        * (variables is not None),
        *([("Rows per band", f"at least {band:,g}, in each ordered variable")] if band else []),
        ("Points per feature", points),
        (
            "Intercept",
            "any number" if free else "whole, from {} to {}".format(*intercept) if intercept else "whole",
        ),
        (
            "Log-odds per point",
            f"any; {card.scale:.4g} was fitted" if free else f"fixed at {settings['scale']:g}",
        ),
        (
            "Penalty per feature",
            f"{settings['l0_penalty']:g}" + _UNLESS * bool(settings.get("feature_penalties")),
        ),
        *[("Offset", f"{card.offset_name or 'given'}, added to each row's log-odds")] * card.has_offset,
    ]


def _variables(card: Scorecard) -> dict[str, list[str]]:
    """Every candidate feature, by variable."""
    declared = card.settings.get("variables")
    if declared is None:  # a card from before they were recorded
        owners = {name: split_name(name).column for name in card.feature_names} if card.rules else {}
    else:
        owners = {feature: name for name, features in declared.items() for feature in features}
    variables: dict[str, list[str]] = {}
    for feature in card.feature_names:
        variables.setdefault(owners.get(feature, feature), []).append(feature)
    return variables


def _unranked(card: Scorecard) -> set[str]:
    """The conditions on special codes and on categories outside an order, which a direction leaves free."""
    return {
        Rule(source, test, value).name
        for source in sources_of(filter(None, card.rules or ()))
        for value in (source.levels[source.ordered :] if source.ordered else source.special)
        for test in ("equals", "differs")
    }


def _short(variable: str, features: Sequence[str]) -> str:
    return "; ".join(
        "its value" if name == variable else name.removeprefix(f"{variable} ") for name in features
    )


def _bounds(
    variable: str, bounds: Mapping[str, Bounds], usual: Bounds, unranked: Collection[str]
) -> list[str]:
    if set(bounds.values()) == {(0, 0)}:
        return ["Not allowed on the card."]
    sentences = _direction(variable, bounds, unranked)
    for (low, high), names in _grouped(
        {name: pair for name, pair in bounds.items() if pair != usual}
    ).items():
        points = f"Points from {low:g} to {high:g}" if low < high else f"Points fixed at {low:g}"
        sentences.append(points + _scope(variable, names, list(bounds)))
    return sentences


def _direction(variable: str, bounds: Mapping[str, Bounds], unranked: Collection[str]) -> list[str]:
    """A sentence if the bounds let the points move only one way as the variable rises."""
    moves = set()
    for name, (low, high) in bounds.items():
        phrase = split_name(name, [variable])
        if phrase.column != variable or (phrase.test in ("equals", "differs") and name not in unranked):
            return []
        moves |= {_DIRECTIONS.get(phrase.test, 0) * sign for sign in [1] * (high > 0) + [-1] * (low < 0)}
    moves.discard(0)
    return [f"Points may only {'rise' if 1 in moves else 'fall'} as it rises."] * (len(moves) == 1)


def _penalties(variable: str, features: Sequence[str], settings: Mapping[str, Any]) -> list[str]:
    own = settings.get("feature_penalties", {})
    return [
        f"A penalty of {cost:g} per feature{_scope(variable, names, features)}"
        for cost, names in _grouped({name: own[name] for name in features if name in own}).items()
    ]


def _point_costs(entry: Mapping[str, Any], card: Scorecard) -> str:
    """The values that some features may take, and what each costs."""
    costs = (f"{points} (cost {cost:g})" if cost else points for points, cost in entry["costs"].items())
    allowed = either(["0", *costs], most=_MOST_COSTS)
    if len(entry["features"]) == len(card.coef) - len(card.continuous):
        return f"Whole points may be {allowed}."
    return f"Points may be {allowed} for each of: {'; '.join(entry['features'])}."


def _grouped(values: Mapping[str, Any]) -> dict[Any, list[str]]:
    groups: dict[Any, list[str]] = {}
    for name, value in values.items():
        groups.setdefault(value, []).append(name)
    return groups


def _scope(variable: str, names: Sequence[str], features: Sequence[str]) -> str:
    return "." if len(names) == len(features) else f" for {_short(variable, names)}."


def _count_limit(constraint: Mapping[str, Any], variable: str, features: Sequence[str]) -> str:
    limit, n = "At least" if constraint["kind"] == "AtLeast" else "At most", constraint["n"]
    if len(constraint["features"]) < len(features):
        return f"{limit} {n} of: {_short(variable, constraint['features'])}."
    usual = {("At least", 1): "Must be on the card.", ("At most", 0): "Not allowed on the card."}
    return usual.get((limit, n), f"{limit} {counted(n, 'feature')}.")


def _choices_merged(sentences: list[str]) -> list[str]:
    """One sentence for all of a variable's sets of which one feature may be used, as `min_band` makes."""
    sets = {text: f"({text[len(_ONE_OF) : -1]})" for text in sentences if text.startswith(_ONE_OF)}
    if len(sets) < 2:
        return sentences
    others = [text for text in sentences if text not in sets]
    return [*others, f"At most 1 of each set: {', '.join(sets.values())}."]


def _implications_merged(sentences: list[str], variables: Mapping[str, list[str]]) -> list[str]:
    """One sentence for a variable each of whose features implies the same."""
    conditions: dict[str, set[str]] = {}
    for sentence in sentences:
        condition, _, consequence = sentence.partition(" is used, so ")
        conditions.setdefault(consequence, set()).add(condition.removeprefix("If "))
    merged = {
        f"If {feature} is used, so {consequence}": f"If {name} is used, so {consequence}"
        for consequence, named in conditions.items()
        for name, features in variables.items()
        if consequence and named.issuperset(features)
        for feature in features
    }
    return list(dict.fromkeys(merged.get(sentence, sentence) for sentence in sentences))


def _by_variable(text: str, variables: Mapping[str, list[str]]) -> str:
    """A constraint's sentence, in which a list of all of a variable's features gives way to its name."""
    for name, features in variables.items():
        if len(features) > 1 and (listed := "; ".join(features)) in text:
            before, after = r"(?:(?<=[:;] )|(?<=\())", r"(?=[;)]|\.$)"
            text = f"the features of {name}".join(re.split(before + re.escape(listed) + after, text))
    return text
