"""Everything that restricts a search, as plain data and in words, for a card's `settings`."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from lcpa.card.data import int_if_whole
from lcpa.core.constraints import (
    AtLeast,
    AtMost,
    Constraint,
    Feature,
    Implies,
    Linear,
    MaxGroups,
    MaxPoints,
    RiskRange,
)
from lcpa.core.logistic import entropy, least_constant_loss
from lcpa.core.point_rules import Accept, OperatingPoint
from lcpa.core.problem import Problem
from lcpa.core.result import finite_or_none


def describe(problem: Problem) -> dict[str, Any]:
    """Ready for JSON. Features go by name; those not listed have `coef_bounds` and `l0_penalty`."""
    names, (low, high), penalties = problem.feature_names, problem.coef_bounds, problem.l0_penalties
    least, most = low.min().item(), high.max().item()
    usual = problem.l0_penalty
    if penalties.max() > usual:
        costs, counts = np.unique(penalties, return_counts=True)
        usual = float(costs[counts.argmax()])
    return {
        "max_size": problem.max_size,
        "min_size": problem.min_size,
        "max_variables": problem.max_variables,
        "variables": {
            name: [names[j] for j in members]
            for name, members in problem.variables.items()
            if len(members) > 1 or names[members[0]] != name
        },
        "coef_bounds": [int_if_whole(least), int_if_whole(most)],
        "feature_bounds": {
            names[j]: [int_if_whole(low.item(j)), int_if_whole(high.item(j))]
            for j in np.flatnonzero((low > least) | (high < most))
        },
        "intercept_bounds": problem.intercept_bounds and list(problem.intercept_bounds),
        "l0_penalty": usual,
        "feature_penalties": {names[j]: float(penalties[j]) for j in np.flatnonzero(penalties != usual)},
        **_variants(problem),
        "scale": problem.scale,
        "fitted_to": _fitted_to(problem),
        **({} if problem.row_weights is None else {"weights_are": problem.weights_are}),
        "constraints": [
            {"kind": type(constraint).__name__}
            | _fields(constraint, lambda feature: names[problem.index_of(feature)])
            for constraint in problem.constraints
        ],
    }


def _variants(problem: Problem) -> dict[str, Any]:
    """Only those that the problem has. A table of costs leaves out 0 and the barred values."""
    names, found = problem.feature_names, dict[str, Any]()
    if problem.has_continuous:
        found["continuous"] = [names[j] for j in np.flatnonzero(problem.continuous)]
    if problem.costs.tables:
        found["point_costs"] = [
            {
                "features": [names[j] for j in features],
                "costs": {
                    str(value): cost
                    for value, cost in zip(values.tolist(), costs.tolist(), strict=True)
                    if value and cost < math.inf
                },
            }
            for features, values, costs in problem.costs.tables
        ]
    return found


def _fitted_to(problem: Problem) -> dict[str, Any]:
    """The fields of `SavedTarget`."""
    if problem.loss is not None:
        name = getattr(problem.loss, "__name__", type(problem.loss).__name__)
        return {"kind": "loss", "name": name, "found": True, "rows": float(problem.n_rows)}
    source, weights = problem.risk_source, problem.weights
    rate = float(np.average(problem.y, weights=problem.label_weights))
    record = {
        "kind": "labels" if source is None else source.kind,
        "name": source and source.name,
        "found": source is None or source.found,
        "rows": float(problem.effective_rows),
        "event_rate": rate,
        "no_model_log_loss": float(entropy(rate))
        if problem.offset is None
        else least_constant_loss(problem.y, problem.label_weights, problem.offset),
    }
    if problem.risks is None:
        return record
    return record | {
        "constant_loss": problem.no_model_loss,
        "least_loss": float(np.average(entropy(problem.risks), weights=weights)),
    }


def _fields(constraint: Constraint, name_of: Callable[[Feature], str]) -> dict[str, Any]:
    """The constraint's arguments, and under "text" a sentence that says what it asks."""

    def named(features: Iterable[Feature]) -> list[str]:
        return list(dict.fromkeys(map(name_of, features)))

    def keyed(values: Mapping[Any, float]) -> dict[str, float]:
        return {name_of(feature): value for feature, value in values.items()}

    match constraint:
        case AtMost(features, n) | AtLeast(features, n):
            limit = "At most" if isinstance(constraint, AtMost) else "At least"
            text = f"{limit} {n} of these {'is' if n == 1 else 'are'} used: {_listed(named(features))}."
            return {"features": named(features), "n": n, "text": text}
        case Implies(feature, any_of):
            text = f"If {name_of(feature)} is used, so is at least one of: {_listed(named(any_of))}."
            return {"feature": name_of(feature), "any_of": named(any_of), "text": text}
        case MaxGroups(groups, n):
            listed = _listed(f"({_listed(named(group))})" for group in groups)
            text = f"At most {n} of these groups {'is' if n == 1 else 'are'} used: {listed}."
            return {"groups": [named(group) for group in groups], "n": n, "text": text}
        case MaxPoints(n):
            return {"n": n, "text": f"The points add up to at most {n}, counting negative ones as positive."}
        case RiskRange(example, low, high):
            case = _listed(f"{name} is {value:.15g}" for name, value in keyed(example).items() if value)
            where = f"{case}; and every other feature is 0" if any(example.values()) else "every feature is 0"
            span = _span(100 * low if low else -math.inf, 100 * high if high < 1 else math.inf, "%")
            text = f"The risk is {span} where {where}."
            return {"example": keyed(example), "low": low, "high": high, "text": text}
        case Linear(coef, used, low, high):
            terms = [f"{weight:.15g} times the points of {name}" for name, weight in keyed(coef).items()]
            terms += [f"{weight:.15g} if {name} is used" for name, weight in keyed(used).items()]
            text = f"The sum of these is {_span(low, high)}: {_listed(terms)}."
            ends = {"low": finite_or_none(low), "high": finite_or_none(high)}
            return {"coef": keyed(coef), "used": keyed(used), **ends, "text": text}
        case OperatingPoint(sensitivity, specificity, by, max_difference):
            rates = {"sensitivity": sensitivity, "specificity": specificity, "max_difference": max_difference}
            return {
                **rates,
                "by": None if by is None else constraint.name or True,
                "text": _operating_point(constraint),
            }
        case Accept():
            return {"function": constraint.name, "text": f"The points pass the test {constraint.name}."}
    return {"text": str(constraint)}


def _operating_point(rule: OperatingPoint) -> str:
    text = (
        f"On the training rows, some cut-off has a sensitivity of at least {100 * rule.sensitivity:.15g}% "
        f"and a specificity of at least {100 * rule.specificity:.15g}%"
    )
    if rule.by is not None:
        text += f" in each group by {rule.name}" if rule.name else " in each group"
    if rule.max_difference is not None:
        points = f"{100 * rule.max_difference:.15g} percentage points"
        text += f", and each rate differs between groups by at most {points}"
    return text + "."


def _listed(parts: Iterable[str]) -> str:
    return "; ".join(parts) or "none"


def _span(low: float, high: float, unit: str = "") -> str:
    least, most = f"{low:.15g}{unit}", f"{high:.15g}{unit}"
    if math.isinf(low):
        return "anything" if math.isinf(high) else f"at most {most}"
    if math.isinf(high):
        return f"at least {least}"
    return least if low == high else f"from {least} to {most}"
