"""Choose what a card is fitted to: its labels, given risks, or those of a reference model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from lcpa.card.conditions import Rule
from lcpa.core.problem import Problem
from lcpa.core.risk_source import RiskSource

if TYPE_CHECKING:
    from lcpa.front.classifier_reference import ClassifierReference
    from lcpa.front.reference.additive import AdditiveReference
    from lcpa.front.reference.hazards import HazardsReference

_NOTABLE_RISK = 0.01


@dataclass(frozen=True)
class Targeted:
    """A problem with its risks in place, the model that gave them, and notices on that model."""

    problem: Problem
    reference: AdditiveReference | HazardsReference | ClassifierReference | None = None
    notices: tuple[str, ...] = ()


def chosen_reference(reference: Any, binarized: bool, keywords: Mapping[str, Any]) -> Any:
    """None, "additive" or a classifier, given the `keywords` of the problem.

    With given risks, or a loss of the user's, there is no model to fit.
    """
    has_risks, censored, has_offset, has_loss = (
        keywords.get(name) is not None for name in ("risks", "follow_up", "offset", "loss")
    )
    named = reference if isinstance(reference, str) else None
    if named == "auto":
        return "additive" if (binarized or censored) and not (has_risks or has_loss) else None
    if has_loss and reference is not None:
        raise ValueError("a reference gives risks, which need the logistic loss; leave out reference or loss")
    if isinstance(reference, type):
        raise ValueError(f"reference must be an instance, such as {reference.__name__}(), not a class")
    if reference is not None and named != "additive" and not hasattr(reference, "fit"):
        advice = "; pass one risk a row as risks" if named is None and np.iterable(reference) else ""
        raise ValueError(
            "reference must be 'auto', 'additive', None or a scikit-learn classifier, "
            f"not {reference!r:.60}{advice}"
        )
    if has_risks:
        raise ValueError(
            f"risks and reference={reference!r:.60} both say what the card is fitted to; leave one out"
        )
    if censored and reference is not None and named is None:
        raise ValueError(
            "a classifier cannot be the reference with follow_up, since a censored row has no label. Leave "
            "out reference, or pass a survival model's risks by the horizon as risks"
        )
    if has_offset and reference is not None and named is None:
        raise ValueError(
            "a classifier cannot be the reference with an offset, since its risks would ignore that. Leave "
            "out reference, or pass risks that include the offset as risks"
        )
    return reference


def with_reference(
    problem: Problem,
    reference: Any,
    *,
    rules: Sequence[Rule] | None,
    table: Any,
    l0_penalty: Any,
    groups: Any,
    seed: int,
) -> Targeted:
    """Fit a `chosen_reference`, and aim `problem` at its risks.

    `rules` made the problem's features from `table`. `l0_penalty` is what the problem was given, or None.
    """
    if reference is None:
        return Targeted(problem, None, _offset_notices(problem))
    if isinstance(reference, str):
        own = fit_own_reference(problem, rules)
        kind: Literal["additive", "hazards"] = "additive" if problem.follow_up is None else "hazards"
        # The hazards model adds a function of the offset, so its coefficients do not state its risks.
        coef = None if kind == "hazards" and own.has_offset else tuple(own.coef.tolist())
        source = RiskSource(kind, None, coef, own.intercept, own.found)
        aimed = problem.with_risks(own.risks(problem.X, problem.offset), source)
        notices = _offset_notices(problem) + _censoring_notices(aimed)
        return Targeted(_priced(aimed, l0_penalty, own.line_price), own, notices)
    from lcpa.front.classifier_reference import ClassifierReference  # scikit-learn is slow to import

    model = ClassifierReference(reference, problem, rules, table, groups, seed)
    aimed = problem.with_risks(model.risks, RiskSource("classifier", model.name, found=model.found))
    return Targeted(_priced(aimed, l0_penalty, model.line_price), model, model.notices)


def fit_own_reference(problem: Problem, rules: Sequence[Rule] | None) -> AdditiveReference | HazardsReference:
    """The smooth additive model: of the log-odds, or with follow-up of the log hazard."""
    from lcpa.front.reference.additive import fit_additive
    from lcpa.front.reference.hazards import fit_hazards

    return (fit_additive if problem.follow_up is None else fit_hazards)(problem, rules)


def _offset_notices(problem: Problem) -> tuple[str, ...]:
    """Another model's risks are easily given in place of their log-odds."""
    offset = problem.offset
    if offset is None or problem.loss is not None or not 0 < offset.min() < offset.max() < 1:
        return ()
    return ("Every offset lies between 0 and 1. If they are risks, give log(risk / (1 - risk)) instead.",)


def _censoring_notices(problem: Problem) -> tuple[str, ...]:
    """The hazards reference leaves Kaplan and Meier's risk only where censoring has evidently biased that."""
    if problem.follow_up is None:
        return ()
    observed = np.average(problem.y, weights=problem.label_weights)
    expected = np.average(problem.targets, weights=problem.weights)
    if abs(expected - observed) < _NOTABLE_RISK:
        return ()
    return (
        f"Riskier rows are censored {'sooner' if expected > observed else 'later'}, which biases the "
        f"Kaplan-Meier risk of {observed:.1%}. The card allows for that, with a mean risk of {expected:.1%}. "
        "Figures that are weighted for censoring do not, so they may show it as miscalibrated.",
    )


def _priced(problem: Problem, l0_penalty: Any, price: float) -> Problem:
    """Every feature that the user gave no penalty pays `price`. Smooth risks reward any line a little."""
    if l0_penalty is None:
        return problem.replace(l0_penalty=price)
    if not hasattr(l0_penalty, "items"):
        return problem
    named = [problem.index_of(feature) for feature, _ in l0_penalty.items()]
    penalties = np.full(problem.n_features, price)
    penalties[named] = problem.l0_penalties[named]
    return problem.replace(l0_penalty=penalties)
