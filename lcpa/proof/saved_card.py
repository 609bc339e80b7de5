"""Whether a published card is the one in a proof."""

import dataclasses
import os
from collections.abc import Sequence
from fractions import Fraction

from lcpa.base.files import PathLike
from lcpa.base.labels import label_key
from lcpa.card.bands import zero_base
from lcpa.card.conditions import Rule, Source
from lcpa.card.scorecard import Scorecard
from lcpa.card.wording import either
from lcpa.core.problem import Problem
from lcpa.proof.checker.readers import Model, ProofError
from lcpa.proof.checker.wording import formula, number, quoted
from lcpa.proof.statement import horizon_of

#: The attributes of a card that `compare` verifies or remarks on, and those that only record its past.
#: A card that sets any other is refused, since that might change its scores.
COMPARED = {"coef", "feature_names", "intercept", "scale", "base_points", "rules", "label_name", "event"}
COMPARED |= {"horizons", "follow_up_name", "continuous", "has_offset", "offset_name", "scores_only"}
REMARKED = {"outcome", "display_names", "units", "cutoff", "hazard_shares"}
RECORDS = {"rates", "objective", "ranges", "means", "settings", "certificate", "alternatives", "log_loss"}
RECORDS |= {"penalty"}


def compare(
    given: Scorecard | PathLike, proved: Model | None, data: Problem, rules: Sequence[Rule] | None
) -> list[str]:
    """Raise `ProofError` unless the card gives the proof's points and risks, for the event of `data`.

    Return sentences that say so, and what else the card shows. `rules` made the features, if they are known.
    """
    if not isinstance(given, Scorecard | str | os.PathLike):
        raise ValueError(f"model must be a Scorecard or a model file's path, not a {type(given).__name__}")
    card = given if isinstance(given, Scorecard) else Scorecard.load(given)
    title = "the given card" if card is given else f"the card in {given}"
    if proved is None:
        raise ProofError(f"{title} is not the proved one: the proof holds no card")
    difference = (
        _unknown_attribute(card)
        or _other_points(card, proved, data)
        or _other_offset(card, data)
        or _other_risks(card, proved)
        or _other_event(card, data)
        or _other_horizon(card, data)
        or _other_rules(card, rules)
    )
    if difference:
        raise ProofError(f"{title} is not the proved one: {difference}")
    same = f"{title[0].upper()}{title[1:]} is this card: it has the same points, scale and intercept."
    return [same, *_remarks(card, rules)]


def _unknown_attribute(card: Scorecard) -> str | None:
    for field in dataclasses.fields(card):
        if field.name not in COMPARED | REMARKED | RECORDS and getattr(card, field.name):
            return f"it sets {field.name!r}, which a proof does not cover"
    return None


def _other_points(card: Scorecard, proved: Model, data: Problem) -> str | None:
    if card.continuous:
        return "it has continuous features"
    own = card.points
    wanted = dict(zip(data.feature_names, proved.points.tolist(), strict=False))
    for name in [*own, *wanted]:
        if own.get(name, 0) != wanted.get(name, 0):
            return f"its points for {name!r} are {own.get(name, 0)}, not {number(wanted.get(name, 0))}"
    return None


def _other_risks(card: Scorecard, proved: Model) -> str | None:
    if not card.calibrated:
        return "it has no scale and intercept"
    intercept = Fraction(card.intercept) + card.base_points
    # Counting from zero moves the intercept by a whole number, which may round its last digit.
    moved = card.base_points == zero_base(card) and card.intercept == proved.intercept - card.base_points
    if card.scale != proved.scale or not (intercept == proved.intercept or moved):
        wanted = formula(proved.scale, proved.intercept, card.has_offset)
        return f"it has {formula(card.scale, float(intercept), card.has_offset)}, not {wanted}"
    return None


def _other_offset(card: Scorecard, data: Problem) -> str | None:
    if card.has_offset != (data.offset is not None):
        return "it adds an offset" if card.has_offset else "it adds no offset"
    if card.offset_name and data.offset_name and card.offset_name != data.offset_name:
        return f"its offset is {card.offset_name!r}, not {data.offset_name!r}"
    return None


def _other_event(card: Scorecard, data: Problem) -> str | None:
    if card.label_name and data.label_name and card.label_name != data.label_name:
        return f"it predicts {card.label_name!r}, not {data.label_name!r}"
    unnamed = not card.event or (card.label_name is None and card.event[0] is True and len(card.event) == 1)
    if not unnamed and set(map(label_key, card.event or ())) != set(map(label_key, data.event)):
        return f"its event is {list(card.event or ())}, not {list(data.event)}"
    return None


def _other_horizon(card: Scorecard, data: Problem) -> str | None:
    if card.horizon != (proved := horizon_of(data)):
        own, wanted = ("none" if each is None else number(each) for each in (card.horizon, proved))
        return f"its horizon is {own}, not {wanted}"
    name = data.follow_up and data.follow_up.name
    if card.follow_up_name and name and card.follow_up_name != name:
        return f"its follow-up is {card.follow_up_name!r}, not {name!r}"
    return None


def _other_rules(card: Scorecard, rules: Sequence[Rule] | None) -> str | None:
    """A name such as `pain >= dull` means the same only if the column is read in the same way."""
    if rules is None:
        return None
    wanted = {rule.name: rule for rule in rules}
    for own in card.used_rules:
        rule = wanted[own.name]
        for field in dataclasses.fields(Source):
            mine = getattr(own.source, field.name)
            proved = getattr(rule.source, field.name)
            if field.name != "span" and mine != proved:  # the span only warns of far values
                return f"for {own.name!r} its column has the {field.name} {mine!r:.80}, not {proved!r:.80}"
        if dataclasses.replace(own, source=rule.source) != rule:
            return f"its condition {own.name!r} is another"
    return None


def _remarks(card: Scorecard, rules: Sequence[Rule] | None) -> list[str]:
    """What the card shows a reader, that no proof can vouch for."""
    remarks = []
    if rules is None and any(rule != Rule(Source(rule.name)) for rule in card.used_rules):
        remarks.append("Its conditions were compared by name only, since this check read no raw columns.")
    if card.outcome:
        remarks.append(f"It calls the event {card.outcome!r}.")
    for column, shown in card.display_names.items():
        remarks.append(f"It calls the column {quoted(column)} {shown!r}.")
    for column, unit in card.units.items():
        remarks.append(f"It gives the column {quoted(column)} the unit {unit!r}.")
    if earlier := card.horizons[:-1]:
        remarks.append(f"Its risks by {either(map(number, earlier), 'and')} are no part of the proof.")
    if card.cutoff is not None:
        remarks.append(f"Its cut-off of {number(card.cutoff)} is no part of the proof.")
    return remarks
