"""What a card is measured against: no model, and a smooth reference on all the candidate features."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from lcpa.base.arrays import Matrix
from lcpa.card.outcomes import Outcomes
from lcpa.card.scorecard import Scorecard
from lcpa.front.evaluation.concordance import concordance
from lcpa.front.evaluation.reporting import no_model_title
from lcpa.front.metrics import ScoreCounts
from lcpa.front.prepare import Prepared
from lcpa.front.reference.additive import AdditiveReference, fit_additive
from lcpa.front.reference.hazards import HazardsReference, fit_hazards

#: By attribute. `logistic` is the additive reference, or with follow-up the hazards reference.
REFERENCES = ("no_model", "logistic")


def reference_titles(card: Scorecard) -> dict[str, str]:
    """For each of `REFERENCES`, beside this card."""
    smooth = "Hazards reference" if card.horizons else "Additive reference"
    return {"no_model": no_model_title(card), "logistic": smooth}


class References(NamedTuple):
    """The best log-odds to give every training row besides any offset, and the smooth model."""

    constant: float
    smooth: AdditiveReference | HazardsReference
    n_features: int

    def log_odds(self, features: Matrix, offset: np.ndarray | None) -> np.ndarray:
        """A row for each of `REFERENCES`."""
        own = self.smooth.log_odds(features, offset)
        return np.stack([self.constant + (np.zeros(len(own)) if offset is None else offset), own])


def fit_references(prepared: Prepared) -> References:
    """Fitted to the problem's labels, unless the card's own reference is that smooth model."""
    problem, smooth = prepared.problem, prepared.reference
    if not isinstance(smooth, AdditiveReference | HazardsReference):
        if problem.follow_up is None:
            smooth = fit_additive(problem.with_risks(None), prepared.rules)
        else:
            smooth = fit_hazards(problem, prepared.rules)
    return References(problem.with_risks(None).base_log_odds, smooth, problem.n_features)


def reference_figures(log_odds: np.ndarray, outcomes: Outcomes, names: Iterable[str]) -> dict[str, float]:
    """The figures called `names` of a model that gives these rows these log-odds."""
    counts = ScoreCounts.on(log_odds, outcomes)
    return {
        name: concordance(log_odds, outcomes).value
        if name == "concordance"
        else getattr(counts, name)().value
        for name in names
    }
