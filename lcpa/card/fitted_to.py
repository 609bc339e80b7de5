"""What a solved card was fitted to, in the plain words that every output uses.

A solve records it as `settings["fitted_to"]`, whose fields are those of `model_schema.SavedTarget`.
"""

from __future__ import annotations

import math
from typing import Any

from lcpa.card.data import CardData
from lcpa.card.wording import counted

# By the usual rule, a regression wants ten rows of the rarer class for each coefficient. Picking the best of
# m candidates gains about log(m) times as much from noise as fitting one that was fixed in advance.
_ROWS_PER_LINE = 10
_SAME_OBJECTIVE = 1e-9
_OWN_REFERENCES = ("additive", "hazards")


def risks_name(kind: str, name: str | None) -> str:
    """Whose risks a card is fitted to, given the `kind` and `name` of their source."""
    if kind in _OWN_REFERENCES:
        return f"the {kind} reference's risks"
    if kind == "classifier":
        return f"the out-of-fold risks of {name}"
    return "the given risks" if name is None else f"the risks in {name!r}"


def fitted_risks(card: CardData) -> str | None:
    """`risks_name` for a card; None if it was fitted to labels, or if no solve is on record."""
    target = card.settings.get("fitted_to")
    if not target or target["kind"] in ("labels", "loss"):
        return None
    return risks_name(target["kind"], target["name"])


def own_loss(card: CardData) -> str | None:
    """The name of the loss, if the card's solve was given one."""
    target = card.settings.get("fitted_to")
    return (target["name"] or "given") if target and target["kind"] == "loss" else None


def no_model_name(card: CardData) -> str:
    """What a card must beat: one risk for all rows, or with an offset that plus the best constant."""
    return "the offset alone" if card.has_offset and card.calibrated else "no model"


def objective_text(card: CardData) -> str:
    """What the solve minimised."""
    risks = fitted_risks(card)
    loss = f"log loss on {_labels(card)}" if risks is None else f"cross-entropy with {risks}"
    if name := own_loss(card):
        loss = f"the loss {name}"
    return f"{loss}, plus a penalty for each feature used" + _cost_of_points(card)


def objective_lines(card: CardData) -> list[str]:
    """What to print under an objective that is no loss on the labels."""
    if fitted_risks(card) is None:
        return []
    own = ", unless it has its own penalty" * bool(card.settings["feature_penalties"])
    price = f"{card.settings['l0_penalty']:.3g} a line{own}{_cost_of_points(card)}"
    return [f"That is the cross-entropy with the risks, plus {price}."]


def remarks(card: CardData) -> list[str]:
    """What stands beside a card, for as long as it is as the solve left it."""
    return [text for text in (nothing_found(card), *overfitting(card), *closeness(card)) if text]


def closeness(card: CardData) -> list[str]:
    """For a card that was fitted to risks: what was proved, then how it does against the labels."""
    risks = fitted_risks(card)
    if risks is None or card.objective is None or nothing_found(card):
        return []
    if _proved(card):
        lines = [f"Proved closest to {risks} within its settings, not best on the labels."]
    else:
        lines = [f"Fitted to {risks}, not to the labels. It is not proved to be the closest."]
    if card.log_loss is not None:
        name, no_model = no_model_name(card), card.settings["fitted_to"]["no_model_log_loss"]
        kept = "" if card.gain_kept is None else f"It keeps {card.gain_kept:.0%} of their gain over {name}. "
        lines.append(f"{kept}Log loss on {_labels(card)}: {card.log_loss:.3g} ({name}: {no_model:.3g}).")
    return lines


def nothing_found(card: CardData) -> str | None:
    """A sentence if the reference found no signal, or if the card is empty although it had room."""
    target = card.settings.get("fitted_to")
    if not target or card.objective is None:
        return None
    if not target["found"]:
        who = f"the {target['kind']} reference" if target["kind"] in _OWN_REFERENCES else target["name"]
        baseline = no_model_name(card) if card.has_offset else "chance"
        text = f"Nothing was found: {who} predicts the labels no better than {baseline}."
        return text + " The card's points come from its settings, not from the data." * bool(card.size)
    if card.size or not card.settings["max_size"]:
        return None
    if not _proved(card):
        return "Nothing was found so far: this card is empty, and is not proved to be the best."
    aim = fitted_risks(card) or ("the rows" if own_loss(card) else "the labels")
    return f"Nothing was found: within the settings, no line fits {aim} well enough to pay its penalty."


def overfitting(card: CardData) -> list[str]:
    """A caution and advice if the card was fitted to the labels of too few rows for its size."""
    target = card.settings.get("fitted_to")
    if not target or target["kind"] != "labels" or card.objective is None:
        return []
    rarer = target["rows"] * min(target["event_rate"], 1 - target["event_rate"])
    if rarer >= _ROWS_PER_LINE * card.size * max(math.log(len(card.coef)), 1):
        return []
    return [
        f"Likely overfitted: it fits the labels of {counted(round(target['rows']), 'row')}, "
        f"of which {rarer:,.0f} are in the rarer class.",
        "For risks that hold on new rows, fit with reference='additive' (--reference additive).",
    ]


def as_dict(card: CardData) -> dict[str, Any]:
    """The record, the card's own figures and the remarks, ready for JSON."""
    target = card.settings.get("fitted_to") or {}
    return {
        **{name: target.get(name) for name in ("kind", "name", "no_model_log_loss")},
        "objective": objective_text(card),
        "l0_penalty": card.settings.get("l0_penalty"),
        "log_loss": card.log_loss,
        "gain_kept": card.gain_kept,
        "likely_overfitted": bool(overfitting(card)),
        "nothing_found": nothing_found(card) is not None,
        "remarks": remarks(card),
    }


def _cost_of_points(card: CardData) -> str:
    return ", and the cost of its points" * bool(card.settings.get("point_costs"))


def _labels(card: CardData) -> str:
    return "the training labels" + ", weighted for censoring" * bool(card.horizons)


def _proved(card: CardData) -> bool:
    """A runner-up in a pool carries the certificate of the best card."""
    best = card.certificate.get("objective")
    if card.objective is None or best is None or card.certificate.get("gap") != 0:
        return False
    return bool(card.objective <= best + _SAME_OBJECTIVE)
