"""What a printed card says, in no particular format: the bands, the score-to-risk table and the notes."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from lcpa.base.numerals import format_number
from lcpa.card.bands import Band, bands, column_terms
from lcpa.card.conditions import sources_of
from lcpa.card.data import CardData, Range
from lcpa.card.fitted_to import remarks
from lcpa.card.wording import either, points_text, share

MAX_ROWS = 60  # of a table as printed; a longer one is set in several columns
_STEPS = 25  # at most about this many, in a table of real-valued scores
# A card of bands alone is worked out on paper, with no formula. So its table lists up to this many scores,
# or else has steps of at most this much log-odds: the nearest line is then within 14% of the true odds.
_MAX_LINES, _PAPER_STEP = 150, 0.25
_LEAST_RISK = 1e-4  # a smaller risk prints as "<0.01%", and likewise near 100%
_MAX_SCORES = 2000  # past this many, the possible scores are not enumerated


class VariableText(NamedTuple):
    """One used column. `lines` holds each band's label and points, as printed.

    `span` is the training range of a column whose value is multiplied by points, if it is known.
    """

    title: str
    bands: tuple[Band, ...]
    lines: tuple[tuple[str, str], ...]
    span: Range | None

    @property
    def per_unit(self) -> float:
        return self.bands[0].per_unit

    @property
    def whole(self) -> bool:
        """Whether all that the column adds to a score is known to be whole."""
        return not self.per_unit or (
            isinstance(self.per_unit, int) and self.span is not None and self.span[2]
        )


class RiskLine(NamedTuple):
    """One line of the table, which holds for the scores from `least` to `most`.

    On a card with several horizons, `risk` is by the last and `earlier` has those by the others.
    """

    score: str
    risk: str
    least: float
    most: float
    earlier: tuple[str, ...] = ()


@dataclass(frozen=True)
class CardText:
    """The parts of a card, as plain text that a format must escape.

    With no risks, `risks` and `formula` are empty. With an offset a score has no one risk, so `risks` is.
    """

    title: str
    instruction: str
    variables: tuple[VariableText, ...]
    risks: tuple[RiskLine, ...]  # by rising score
    formula: str
    notes: tuple[str, ...]
    risk_heads: tuple[str, ...] = ("Risk",)  # one for each column of risks

    @property
    def table(self) -> tuple[tuple[str, ...], ...]:
        """The scores and their risks."""
        return tuple((line.score, *line.earlier, line.risk) for line in self.risks)


def column_texts(card: CardData) -> dict[str, VariableText]:
    """Each used column as a question of its own."""
    spans = {terms.source.name: terms.span for terms in column_terms(card)}
    return {column: _variable(card, column, own, spans[column]) for column, own in bands(card).items()}


def one_choice(card: CardData, title: str, answers: Sequence[Band]) -> VariableText:
    """Several columns as one question, whose `answers` exclude each other."""
    lines = tuple((band.label, _worth(card, band)) for band in answers)
    return VariableText(title, tuple(answers), lines, None)


def lay_out(card: CardData, questions: Iterable[VariableText] | None = None) -> CardText:
    """Everything that a reader needs to work out any row's risk. By default each column is a question."""
    variables = tuple(column_texts(card).values() if questions is None else questions)
    instruction, notes = _instruction(card, variables), [*_notes_on_cutoff(card), *_notes_on_blanks(card)]
    notes += remarks(card)
    if not card.calibrated:
        why = "fitted under a loss of their own" if card.scores_only else "typed in or edited"
        notes.insert(0, f"The points were {why}, so there are no risks until it is recalibrated.")
        notes[1:1] = ["A higher score is safer."] * card.higher_is_safer
        return CardText(card.title, instruction, variables, (), "", tuple(notes))
    title = card.title_by(card.horizons)
    heads = [f"Risk by {format_number(each)}" for each in card.horizons] if card.horizons[1:] else ["Risk"]
    if card.has_offset:
        name = f" ({column_title(card, card.offset_name)})" if card.offset_name else ""
        notes[:0] = [*_notes_on_horizons(card), f"The risk needs the case's offset{name}, in log-odds."]
        return CardText(title, instruction, variables, (), _formula(card), tuple(notes), tuple(heads))
    possible = _possible_scores(variables) if variables else [card.base_points]
    banded = not any(variable.per_unit for variable in variables)
    complete = None if possible is None else _every_score(card, possible, _MAX_LINES if banded else MAX_ROWS)
    if not banded:
        notes.insert(0, "For a score that is not in the table, use the formula.")
    elif not complete:
        notes.insert(0, "For a score that is not in the table, take the nearest line, or use the formula.")
    if card.higher_is_safer:
        doubling = f"{math.log(2) / -card.scale:.4g}"
        notes.insert(
            0, f"A higher score is safer: every {doubling} points double the odds against the event."
        )
    risks = complete or _round_scores(card, variables)
    notes[:0] = _notes_on_horizons(card)
    return CardText(title, instruction, variables, tuple(risks), _formula(card), tuple(notes), tuple(heads))


def percent(risk: float) -> str:
    """A risk as a card prints it, which is never as 0% or 100%."""
    if risk < _LEAST_RISK:
        return f"<{_LEAST_RISK:.2%}"
    if risk > 1 - _LEAST_RISK:
        return f">{1 - _LEAST_RISK:.2%}"
    return f"{risk:.1%}" if 0.01 <= risk <= 0.99 else f"{risk:.2%}"


def column_title(card: CardData, column: str) -> str:
    """A column's display name, and its unit."""
    name, unit = card.display_names.get(column) or column, card.units.get(column)
    return f"{name} ({unit})" if unit else name


def _worth(card: CardData, band: Band) -> str:
    fixed = points_text(band.points, signed=not card.base_points)
    if not band.per_unit:
        return fixed
    return f"{fixed if band.points else ''} {points_text(band.per_unit)} x value".strip()


def _variable(card: CardData, column: str, own: tuple[Band, ...], span: Range | None) -> VariableText:
    lines = [(band.label, _worth(card, band)) for band in own]
    if span is not None and len(own) == 1:
        lines = [(f"{format_number(span[0])} to {format_number(span[1])} in training", lines[0][1])]
    return VariableText(column_title(card, column), own, tuple(lines), span)


def _instruction(card: CardData, variables: Sequence[VariableText]) -> str:
    if not variables:
        return f"This card uses no features: every row has score {card.base_points}."
    multiplied = [variable.per_unit != 0 for variable in variables]
    if all(multiplied):
        step = "Add points x value for each variable"
    elif any(multiplied):
        step = "Add points x value where shown, and the points of one band for each other variable"
    else:
        step = "Add the points of one band for each variable"
    then = "use the formula" if card.has_offset else "look up the score"
    return f"{step}, then {then}." if card.calibrated else f"{step}."


def _formula(card: CardData) -> str:
    # Enough digits that rounding moves the log-odds by about 1e-6, even when score and intercept cancel.
    digits = min(6 + math.ceil(math.log10(max(abs(card.scale * card.intercept), 1))), 17)
    size = abs(card.intercept)
    shift = f"{'-' if card.intercept < 0 else '+'} {size if isinstance(size, int) else f'{size:.{digits}g}'}"
    factor = "-" if card.scale == 1 else f"{-card.scale:.{digits}g} * "
    score = f"(score {shift})" if card.intercept else "score"
    return f"risk = 1 / (1 + exp({factor}{score}{' - offset' * card.has_offset}))"


def _notes_on_horizons(card: CardData) -> list[str]:
    earlier = [
        f"by {format_number(horizon)} it is 1 - (1 - risk)^{share:.6g}"
        for horizon, share in zip(card.horizons[:-1], card.hazard_shares, strict=False)
    ]
    return (
        [f"That is the risk by {format_number(card.horizons[-1])}; {'; '.join(earlier)}."] if earlier else []
    )


def flagged_scores(card: CardData) -> str:
    """The scores that a card with a cut-off flags, such as "3 or more"."""
    assert card.cutoff is not None
    return f"{format_number(card.cutoff)} or {'less' if card.higher_is_safer else 'more'}"


def _notes_on_cutoff(card: CardData) -> list[str]:
    if card.cutoff is None:
        return []
    notes = [f"Cut-off: flag a score of {flagged_scores(card)}."]
    for rates in card.rates:
        where = "All rows" if rates["group"] is None else f"Group {rates['group']}"
        notes.append(
            f"{where}: sensitivity {share(rates['sensitivity'])}, specificity {share(rates['specificity'])}."
        )
    if card.rates:
        notes.append("These rates hold on the training rows. Expect lower ones on new cases.")
    return notes


def _notes_on_blanks(card: CardData) -> list[str]:
    sources = sources_of(card.used_rules)
    never_blank = [source for source in sources if not source.blanks]
    if not never_blank:
        return []
    names = [
        (card.display_names.get(source.name) or source.name)
        + f" (or {either(source.missing, most=6)})" * bool(source.missing)
        for source in never_blank
    ]
    some = len(never_blank) < len(sources) or any(source.missing for source in never_blank)
    reason = "" if any(source.others for source in never_blank) else ": training had none"
    return [f"A row with a blank {f'in {either(names)} ' if some else ''}cannot be scored{reason}."]


def _possible_scores(variables: Sequence[VariableText]) -> list[float] | None:
    """Every score that the columns' values can add up to, or None if there are too many to list."""
    totals = np.zeros(1)
    for variable in variables:
        part, span = np.array([band.points for band in variable.bands]), variable.span
        if variable.per_unit:
            if (
                span is None
                or not variable.whole
                or span[1] - span[0] > _MAX_SCORES
                or max(map(abs, span)) > 1e9
            ):
                return None
            part = np.unique(np.add.outer(part, variable.per_unit * np.arange(span[0], span[1] + 1)))
        totals = np.unique(np.add.outer(totals, part))
        if len(totals) > _MAX_SCORES:
            return None
    return list(totals.tolist())


def _every_score(card: CardData, scores: Sequence[float], most: int) -> list[RiskLine] | None:
    lines = _lines(card, scores)
    lines = lines if len(lines) <= _STEPS else _with_tails_merged(lines)
    return lines if len(lines) <= most else None


def _round_scores(card: CardData, variables: Sequence[VariableText]) -> list[RiskLine]:
    """Evenly spaced round scores, out to the ends of the range or to where the risk stops changing."""
    low = high = 0.0
    for variable in variables:
        values = (variable.span or (-math.inf, math.inf))[:2] if variable.per_unit else (0, 0)
        ends = [band.points + band.per_unit * value for band in variable.bands for value in values]
        low, high = low + min(ends), high + max(ends)
    reach = 1.001 * math.log(1 / _LEAST_RISK - 1) / abs(card.scale)
    first, last = (min(max(end, -card.intercept - reach), -card.intercept + reach) for end in (low, high))
    whole = all(each.whole for each in variables)
    least = (last - first) / _STEPS
    if whole:
        fine = _PAPER_STEP / 2.5 / abs(card.scale)  # `round_step` raises it by under 2.5 times
        if any(each.per_unit for each in variables):
            fine = max(fine, (last - first) / (MAX_ROWS - 3))
        least = min(least, fine)
    step = round_step(max(least, 1e-11 * abs(first), 1e-11 * abs(last), 1e-200, whole))
    multiples = range(math.floor(first / step), math.ceil(last / step) + 1)
    lines = _lines(card, [float(f"{k * step:.14g}") for k in multiples])
    if low < first:
        lines[0] = lines[0]._replace(score=f"{lines[0].score} or less", least=-math.inf)
    if high > last:
        lines[-1] = lines[-1]._replace(score=f"{lines[-1].score} or more", most=math.inf)
    return lines


def round_step(least: float) -> float:
    """The smallest of 1, 2 and 5 times a power of ten that is at least `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(step for step in (power, 2 * power, 5 * power, 10 * power) if step >= least)


def _lines(card: CardData, scores: Sequence[float]) -> list[RiskLine]:
    columns = [map(percent, card.risk(scores, horizon).tolist()) for horizon in card.horizons or (None,)]
    return [
        RiskLine(format_number(score), risk, score, score, tuple(earlier))
        for score, *earlier, risk in zip(scores, *columns, strict=True)
    ]


def _with_tails_merged(lines: list[RiskLine]) -> list[RiskLine]:
    merged = []
    for (risk, _), group in groupby(lines, key=lambda line: (line.risk, line.earlier)):
        run = list(group)
        if len(run) > 1 and risk in (percent(0), percent(1)):
            run = [run[0]._replace(score=f"{run[0].score} to {run[-1].score}", most=run[-1].most)]
        merged += run
    return merged
