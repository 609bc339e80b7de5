"""New points, calibrations and names for a card. Most functions return the fields that change."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from lcpa.base import limits
from lcpa.base.lazy import LazySequence
from lcpa.card import scoring
from lcpa.card.bands import column_terms, zero_base
from lcpa.card.calibration import fit_line, fit_shift, logit
from lcpa.card.conditions import Rule, Source, sources_of
from lcpa.card.data import CardData, checked_points
from lcpa.card.labelled import totals_by_score
from lcpa.card.layout import round_step
from lcpa.card.parsing import parse_rules

Card = TypeVar("Card", bound=CardData)

_MOST_DOUBLE = 1e4  # credit points that double the odds


def new_points(card: CardData, changes: Mapping[str, float]) -> dict[str, Any]:
    """The card's points with these changed. A feature that it lacks is added at the end."""
    if not hasattr(changes, "items"):
        raise ValueError(
            f"points must map features to whole numbers, as in {{'age >= 65': 2}}, not be {changes!r:.80}"
        )
    changes = dict(changes.items())
    names, coef = list(card.feature_names), card.coef.tolist()
    rules = None if card.rules is None else list(card.rules)
    targets = list(changes)
    if rules is None and not set(changes) <= set(names):  # a condition on one of a plain card's columns
        rules = [Rule(Source(name)) for name in names]
    if rules is not None:
        parsed = _parsed(card, rules, changes)
        targets = [rule.name for rule in parsed]
        sources = {rule.source.name: rule.source for rule in parsed}
        rules = [
            rule and dataclasses.replace(rule, source=sources.get(rule.source.name, rule.source))
            for rule in rules
        ]
        for rule in parsed:
            if rule.name not in names:
                names, coef, rules = [*names, rule.name], [*coef, 0], [*rules, None]
            rules[names.index(rule.name)] = rule
    for name, points in zip(targets, changes.values(), strict=True):
        if targets.count(name) > 1:
            raise ValueError(f"{name!r} is given twice, in two spellings")
        j = names.index(name)
        coef[j] = checked_points(points, f"the points of {name!r}", j in card.continuous)
    fields: dict[str, Any] = {"coef": np.array(coef), "feature_names": names, "rules": rules}
    if card.base_points and card.base_points == zero_base(card):  # a card that counts from 0 still does
        fields["base_points"] = zero_base(card.replace(**fields))
    return fields


def _parsed(card: CardData, rules: list[Rule | None], changes: Mapping[str, float]) -> tuple[Rule, ...]:
    """The rules that `changes` name. A mistyped name must not pass for a new column, nor remove nothing."""
    known = sources_of(rule for rule in rules if rule)
    parsed, columns = parse_rules(list(changes), known), {source.name for source in known}
    folded = {column.casefold(): column for column in columns}
    for rule, points in zip(parsed, changes.values(), strict=True):
        column = rule.source.name
        if column not in columns and column.casefold() in folded:
            raise ValueError(
                f"the card has no column {column!r}; did you mean {folded[column.casefold()]!r}?"
            )
        if points == 0 and card.size and rule.name not in card.feature_names:
            raise ValueError(
                f"the card has no {rule.name!r} to remove; {limits.suggestion(rule.name, card.points)}"
            )
    return parsed


def from_zero(card: Card) -> Card:
    """See `Scorecard.from_zero`. Every score moves by one amount, and the intercept and cut-off with it.

    No risk changes, so what was proved of the card still holds.
    """
    shift = zero_base(card) - card.base_points
    kept = ("objective", "penalty", "log_loss", "certificate", "rates")
    fields = {name: getattr(card, name) for name in kept} | {
        "base_points": card.base_points + shift,
        "intercept": None if card.intercept is None else card.intercept - shift,
        "cutoff": None if card.cutoff is None else card.cutoff + shift,
        "alternatives": LazySequence(card.alternatives, from_zero) if card.alternatives else (),
    }
    return card.replace(**fields)


def credit_scaling(card: CardData, points: float, odds: float, double: float) -> dict[str, Any]:
    """Whole points such that `points` means `odds` to 1 against the event, and `double` more double them.

    A cut-off moves to the new scale, where it flags exactly the same cases.
    """
    card.check_calibrated()
    if card.has_offset:
        raise ValueError("this card has an offset, so a score alone gives no odds, as a credit scale's must")
    points, odds = limits.real(points, "points", -1e6, 1e6), limits.real(odds, "odds", 1e-9, 1e9)
    double = limits.real(double, "double", 1e-3, _MOST_DOUBLE)
    fields = _credit_points(card, points, odds, double)
    if card.cutoff is None:
        return fields
    cutoff = _same_cutoff(card, fields["coef"], fields["base_points"])
    if cutoff is None:
        raise ValueError(
            f"with double={double:g}, rounding to whole points would move some cases across the cut-off. "
            + _advice_on_cutoff(card, points, odds, double)
        )
    return fields | {"cutoff": cutoff, "rates": card.rates}


def _credit_points(card: CardData, points: float, odds: float, double: float) -> dict[str, Any]:
    factor = double / math.log(2)  # credit points per unit of log-odds
    even = points - factor * math.log(odds)  # the score at a risk of 50%
    exact, coef = -factor * card.scale * card.coef, np.zeros(len(card.coef), np.int64)
    base = even - factor * card.scale * (card.intercept + card.base_points)
    for terms in column_terms(card):
        if terms.per_unit:
            raise ValueError(
                f"{terms.source.name!r} gets points for each unit of its value, so it has no bands to give "
                "whole points to; fit the card with binarising, and with no continuous column"
            )
        coef[terms.features] = _rounded_by_band(terms.meets, exact[terms.features])
        errors = terms.meets @ (exact - coef)[terms.features]
        base += (errors.min() + errors.max()) / 2
    if not coef.any():
        raise ValueError("no band would have points of its own: the card is empty, or double is too small")
    if np.abs(coef).max() > limits.MAX_POINTS:
        raise ValueError(f"a feature would get over {limits.MAX_POINTS:,} points; make double smaller")
    return {"coef": coef, "base_points": round(base), "scale": -1 / factor, "intercept": -even}


def _same_cutoff(card: CardData, coef: np.ndarray, base_points: int) -> int | None:
    """The credit score at or under which lie exactly the cases that the card flags, if there is one.

    For each score of the card, the least and the most credit score over all choices of bands that give it
    are carried from column to column. So every possible case is covered, not just those in some table.
    """
    assert card.cutoff is not None
    scores, least, most = np.array([card.base_points]), np.array([base_points]), np.array([base_points])
    for terms in column_terms(card):
        old, new = (terms.meets @ each[terms.features] for each in (card.coef, coef))
        sums = np.add.outer(scores, old).ravel()
        order = np.argsort(sums)
        scores, starts = np.unique(sums[order], return_index=True)
        least = np.minimum.reduceat(np.add.outer(least, new).ravel()[order], starts)
        most = np.maximum.reduceat(np.add.outer(most, new).ravel()[order], starts)
    flagged = scores <= card.cutoff if card.higher_is_safer else scores >= card.cutoff
    cutoff = most[flagged].max() if flagged.any() else least.min() - 1
    return int(cutoff) if (least[~flagged] > cutoff).all() else None


def _advice_on_cutoff(card: CardData, points: float, odds: float, double: float) -> str:
    """A larger `double` that is tried and keeps the cut-off. Finer points leave less to rounding."""
    removal = "the cut-off first, with `lcpa edit --cutoff none` or `replace(cutoff=None, rates=())`"
    while (double := round_step(1.01 * double)) <= _MOST_DOUBLE:
        try:
            fields = _credit_points(card, points, odds, double)
        except ValueError:  # the points have outgrown their limit
            break
        if _same_cutoff(card, fields["coef"], fields["base_points"]) is not None:
            return f"Use double={double:g}, or remove {removal}"
    return f"Remove {removal}"


def _rounded_by_band(meets: np.ndarray, exact: np.ndarray) -> np.ndarray:
    """Round each band's distance from the first band, so that errors do not add up along the thresholds."""
    steps, coef = meets - meets[0], np.rint(exact)
    first_band = np.abs(steps).argmax(axis=0)  # in which each feature differs from its value in band 0
    for j in np.argsort(first_band, kind="stable"):
        row = steps[first_band[j]]
        coef[j] += row[j] * np.rint(row @ (exact - coef))
    return coef


def calibration_of(
    card: CardData,
    scores: np.ndarray,
    events: np.ndarray,
    weights: np.ndarray | None,
    offset: np.ndarray | None = None,
    intercept_only: bool = False,
    higher_is_safer: bool | None = None,
) -> dict[str, Any]:
    """The scale and the intercept with the least log loss on rows with these scores, and any offset."""
    if intercept_only and not card.calibrated:
        raise ValueError(
            "this card has no scale to keep: fit the scale too, or give it a scale and an intercept"
        )
    weights = None if weights is None else weights / weights.max()
    if offset is None:
        scores, rows, hits = totals_by_score(scores, events, weights)
    else:  # rows with one score differ in risk, so they cannot be merged
        rows = np.ones(len(scores)) if weights is None else weights
        hits = rows * events
    added = 0.0 if offset is None else offset
    if events.all() or not events.any():
        raise ValueError("the rows that the card can score are all of one class, so they give no calibration")
    if intercept_only or not np.ptp(scores):
        scale = card.scale or 1.0
        shift = fit_shift(scale * scores + added, rows, hits)
        assert shift is not None
        return {"scale": scale, "intercept": shift.value / scale}
    line = fit_line(scores, rows, hits, offset=added)
    if line is None:
        raise ValueError(
            "a cut-off on the score separates the events from the other rows, so no finite scale fits best. "
            "Use more rows, or keep a scale and fit the intercept only"
        )
    scale, safer = line[0].value, card.higher_is_safer if higher_is_safer is None else higher_is_safer
    if abs(scale) * np.ptp(scores) < 1e-12:
        raise ValueError("in these rows the risk does not change with the score, so they give no scale")
    if (scale < 0) != safer:
        raise ValueError(
            f"in these rows the risk {'rises' if safer else 'falls'} as the score rises. Check which label "
            f"is the event; if the card is meant so, recalibrate it with higher_is_safer={not safer}"
        )
    return {"scale": scale, "intercept": line[1] / scale}


def with_ranges(card: CardData, X: Any, usable: np.ndarray) -> dict[str, Any]:
    """The card's ranges, and for each typed-in value that lacks one, its range in these rows."""
    pairs = enumerate(zip(card.support, card.used_rules, strict=True))
    lacking = {j: k for k, (j, rule) in pairs if rule.test == "value" and j not in card.ranges}
    values = scoring.features(card, X, "zero")[usable] if lacking else np.empty((0, 0))
    found = {
        j: (values[:, k].min(), values[:, k].max(), not (values[:, k] % 1).any()) for j, k in lacking.items()
    }
    return {"ranges": card.ranges | found}


def prevalence_shift(card: CardData, new: float, old: float) -> dict[str, Any]:
    """By Bayes' rule, if each class keeps its distribution of scores, every log-odds moves by one amount."""
    card.check_calibrated()
    for rate in (new, old):
        if not 0 < limits.real(rate, "a prevalence") < 1:
            raise ValueError(f"a prevalence is a share between 0 and 1, such as 0.05 for 5%, not {rate:g}")
    return {"intercept": card.intercept + (logit(new) - logit(old)) / card.scale}


def naming(
    card: CardData, names: Mapping[str, str], units: Mapping[str, str], outcome: str | None
) -> dict[str, Any]:
    """The names and units, added to the card's own. A column that the card does not use may have them too."""
    if not (isinstance(names, Mapping) and isinstance(units, Mapping)):
        raise ValueError("names and units must map column names to text, as in {'sbp': 'Systolic pressure'}")
    known = [rule.source.name for rule in card.rules or () if rule] or list(card.feature_names)
    known += [card.label_name] if card.label_name else []
    for column in sorted({*names, *units} - {*known}, key=str):
        # A saved card keeps no record of its unused columns, but their features' names begin with theirs.
        if not any(feature.startswith(f"{column} ") for feature in card.feature_names):
            raise ValueError(f"the card has no column {column!r}; {limits.suggestion(str(column), known)}")
    return {
        "display_names": card.display_names | dict(names),
        "units": card.units | dict(units),
        "outcome": card.outcome if outcome is None else outcome,
    }
