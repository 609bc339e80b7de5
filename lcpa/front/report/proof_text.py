"""What a search proved, in words that claim no more than that."""

from __future__ import annotations

import math
from typing import NamedTuple

from lcpa.card import fitted_to
from lcpa.card.scorecard import Scorecard
from lcpa.card.wording import counted
from lcpa.core.result import Result, Status, relative_gap

_STOPPED = {
    Status.OPTIMAL: "The gap is zero.",
    Status.INFEASIBLE: "The search found no card.",
    Status.GAP_LIMIT: "The search stopped at the gap that was asked for.",
    Status.TIME_LIMIT: "The search ran out of time.",
    Status.ROUND_LIMIT: "The search reached its limit on rounds of cuts.",
    Status.POOL_LIMIT: "The list of near-optimal cards was cut at its limit.",
    Status.MEMORY_LIMIT: "The search ran out of memory.",
    Status.INTERRUPTED: "The search was interrupted.",
    Status.HEURISTIC: "Only the heuristics ran: no proof was asked for.",
    Status.NUMERICAL_LIMIT: "Rounding error kept the search from finishing its proof.",
}


class ProofText(NamedTuple):
    """The status in a few words, the claim in full, and the figures behind it."""

    proved: bool
    badge: str
    claim: str
    facts: list[tuple[str, str]]


def proof_text(card: Scorecard, result: Result | None) -> ProofText | None:
    """From the result, or else from what the card recorded of it. None if no search vouches for the card."""
    if result is not None:
        status, objective, bound = result.status, result.objective, result.lower_bound
    elif card.certificate and card.objective is not None:
        status, objective = Status(card.certificate["status"]), card.objective
        bound = card.certificate["lower_bound"] or 0.0
        if status == Status.OPTIMAL and relative_gap(objective, card.certificate["objective"]):
            return None  # a runner-up in a pool carries the certificate of the best card
    else:
        return None
    facts = [("Status", status.value + (f", in {result.stats.seconds:.2f} s" if result else ""))]
    facts.append(("Objective", f"{objective:.8f}"))
    if card.gain_kept is not None:
        facts.append(
            ("Gain kept", f"{card.gain_kept:.0%} of the risks' gain over {fitted_to.no_model_name(card)}")
        )
    among = f"from these {counted(len(card.coef), 'candidate feature')} and within the limits below"
    stopped, gap = _STOPPED[status], relative_gap(objective, bound)
    if status != Status.OPTIMAL and (bound <= 0 or status == Status.HEURISTIC):
        badge = "No proof was asked for" if status == Status.HEURISTIC else "Not proved optimal: no bound yet"
        return ProofText(
            False, badge, f"{stopped} A better card may exist, and it is not known how much better.", facts
        )
    facts += [("Lower bound", f"{bound:.8f}"), ("Gap", _rounded_up(gap))]
    badge, best = "Proved optimal", f"No card {among} has a better training objective."
    if risks := fitted_to.fitted_risks(card):
        badge = (
            "Proved closest to the risks"
            if card.settings["fitted_to"]["kind"] == "given"
            else "Proved closest to the reference"
        )
        best = (
            f"No card {among} is closer to {risks}, once each line has paid its penalty. Another may fit the "
            "training labels better."
        )
    if status == Status.OPTIMAL:
        return ProofText(
            True, "Nothing was found" if fitted_to.nothing_found(card) else badge, f"{best} {stopped}", facts
        )
    if gap == 0:
        claim = f"{best} {stopped} The rest of the pool was not proved."
        return ProofText(False, "Best card proved, pool not proved", claim, facts)
    claim = (
        f"{stopped} A better card may exist, but none {among} has an objective more than {_rounded_up(gap)} "
        "below this one's. That is the gap."
    )
    return ProofText(False, f"Not proved optimal: gap {_rounded_up(gap)}", claim, facts)


def _rounded_up(gap: float) -> str:
    """A percentage with two decimals, or as many more as show that it is not 0."""
    decimals = max(2, -math.floor(math.log10(100 * gap))) if gap else 0
    return f"{math.ceil(gap * 10 ** (decimals + 2) - 1e-9) / 10**decimals:.{decimals}f}%"
