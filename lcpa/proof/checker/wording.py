"""A verdict in words, which are the claim that a reader takes away.

So every number of the statement and the model is printed exactly, a bound is rounded down and an objective
up, and a name is quoted unless it is one plain word.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

import numpy as np
from numpy import ndarray as Array

from .readers import LINKS, Reference, Statement, Table
from .rules.space import LARGEST_TERM
from .verdict import OPTIMAL, Verdict

_PLAIN_WORD = re.compile(r"[\w.+-]+", re.ASCII)
_CONDITION = re.compile(r"(.+?)( ?(?:>=|<=|!=|[=<>]) ?| is (?=(?:not )?missing\Z))(.+)", re.DOTALL)


def in_words(verdict: Verdict) -> str:
    """The conclusion, the card and the problem, as paragraphs."""
    return "\n\n".join(filter(None, [conclusion(verdict), card(verdict), problem(verdict)]))


def conclusion(verdict: Verdict) -> str:
    if verdict.bound == math.inf:
        return "Verified: no model of the problem below is feasible."
    return "\n".join([*_what_is_proved(verdict), *_on_labels(verdict)])


def _what_is_proved(verdict: Verdict) -> list[str]:
    bound = _rounded(verdict.bound, ROUND_FLOOR)
    proved = f"No model of the problem below has an objective under {bound}."
    best = "optimal" if verdict.statement.risks is None else f"closest to {_target(verdict.statement)}"
    if verdict.model is None:
        return [f"Not proved {best}: the proof holds a bound, but no card.", proved]
    proved += f" The card's is {_rounded(verdict.objective, ROUND_CEILING)}."
    if verdict.optimal:
        return [f"Verified: the card is {best}, to within {OPTIMAL:.8f}.", proved]
    share = (verdict.objective - verdict.bound) / verdict.objective
    gap = Context(3, ROUND_CEILING).create_decimal(100 * share)
    return [f"Not proved {best}: the card has a gap of {gap:f}%.", proved]


def _target(statement: Statement) -> str:
    return "the stated reference" if isinstance(statement.risks, Reference) else "the given risks"


def _on_labels(verdict: Verdict) -> list[str]:
    """Any card is closest to some risks. So the reader must see how good these are."""
    losses = verdict.on_labels
    if losses is None:
        return []
    target = _target(verdict.statement)
    figures = [f"{losses.risks:#.5g} for {target}"]
    if losses.card is not None:
        figures.append(f"{losses.card:#.5g} for the card")
    figures.append(f"{losses.event_rate:#.5g} for the event rate alone")
    allowance = "" if verdict.statement.horizon is None else ", weighted for censoring"
    lines = [
        f"This does not prove a card best on the labels, nor vouch for {target}.",
        f"Mean loss on the labels{allowance}: {', '.join(figures)}.",
    ]
    if losses.card is not None and losses.risks > losses.card + 1e-4:
        lines.append(f"The card fits the labels better than {target}.")
    return lines


def card(verdict: Verdict) -> str:
    """Empty if the proof has none."""
    model = verdict.model
    if model is None:
        return ""
    log_odds = formula(model.scale, model.intercept, verdict.statement.offset)
    lines = [f"Card: {log_odds}, where the score adds points x feature."]
    for j in np.flatnonzero(model.points).tolist():
        lines.append(f"  {model.points[j]:+3.0f}  {_names(verdict.statement, [j])}")
    if not model.points.any():
        lines.append("  It uses no feature, so every score is 0.")
    return "\n".join(lines)


def formula(scale: float, intercept: float, offset: bool) -> str:
    sign = "-" if intercept < 0 else "+"
    return f"log-odds = {number(scale)} x (score {sign} {number(abs(intercept))}){' + offset' * offset}"


def problem(verdict: Verdict) -> str:
    table = verdict.table
    statement = verdict.statement
    variables = _variables(statement)
    loss = "logistic loss" if statement.risks is None else f"cross-entropy with {_target(statement)}"
    lines = [
        f"Table: {len(table.values):,} rows, {np.count_nonzero(table.labels):,} events, "
        f"and a total weight of {number(table.total_weight)}.",
        *_horizon(statement),
        *_offset(table),
        f"Objective: the weighted mean {loss}, plus a penalty for each feature used.",
        f"Size: {number(statement.size.low)} to {number(statement.size.high)} features.",
        *_scale(statement, verdict.shift),
        *_features(statement, variables),
        *_costs(statement),
        *_constraints(statement, variables),
        *_risk_ranges(statement),
        *_reference(statement),
    ]
    return "\n".join(lines)


def number(value: float) -> str:
    """The shortest text that reads back as exactly this double."""
    return repr(float(value)).removesuffix(".0")


def quoted(text: str) -> str:
    """Quotes and escapes keep a name from passing for other words, or for another line."""
    return text if _PLAIN_WORD.fullmatch(text) else repr(text)


def listed(names: Iterable[str]) -> str:
    """Every name, with those that differ only in their last part joined: age >= {30, 40}, smoker."""
    endings: dict[str, list[str]] = {}
    for name in names:
        condition = _CONDITION.fullmatch(name)
        if condition is None:
            endings[quoted(name)] = []
        else:
            column, comparison, value = condition.groups()
            shown = value if comparison == " is " else quoted(value)
            endings.setdefault(quoted(column) + comparison, []).append(shown)
    items = []
    for start, values in endings.items():
        joined = ", ".join(values)
        items.append(f"{start}{{{joined}}}" if len(values) > 1 else start + joined)
    return ", ".join(items)


def _rounded(value: float, rounding: str) -> str:
    """To ten decimals."""
    return f"{Decimal(value).quantize(Decimal('1e-10'), rounding, Context(prec=400)):f}"


def _names(statement: Statement, features: Iterable[int]) -> str:
    return listed(statement.features[j] for j in features)


def _scale(statement: Statement, shift: Array) -> Iterator[str]:
    low, high = statement.intercept
    if statement.scale:
        span = f"from {number(low)} to {number(high)}" if math.isfinite(low) else "up to 2^53 in size"
        yield f"Scale: {number(statement.scale)} log-odds a point, with any whole intercept {span}."
    else:
        yield "Scale: free, with a real intercept."
        yield f"  Only models in which no term averages over {LARGEST_TERM:g} log-odds in size are covered."
        if len(statement.examples):
            yield "  A feature's largest term in the case of a risk range is added to its average."
    if shift.any():
        far = _names(statement, np.flatnonzero(shift))
        yield f"  For that limit, these features are measured from their values in the first row: {far}"


def _variables(statement: Statement) -> list[list[int]]:
    """The groups of a constraint that has each feature once; else the features that name one column."""
    n_features = len(statement.features)
    for row in statement.rows:
        groups = statement.groups[row[2 * n_features :] != 0]
        if (groups.sum(axis=0) == 1).all():
            return [np.flatnonzero(group).tolist() for group in groups if group.any()]
    by_column: dict[str, list[int]] = {}
    for j, name in enumerate(statement.features):
        condition = _CONDITION.fullmatch(name)
        by_column.setdefault(name if condition is None else condition[1], []).append(j)
    return list(by_column.values())


def _features(statement: Statement, variables: list[list[int]]) -> Iterator[str]:
    """A line for each variable. Those that are one feature on the usual terms share the last."""
    terms = [
        f"points from {number(low)} to {number(high)} and a penalty of {number(penalty)}"
        for low, high, penalty in zip(*statement.points, statement.penalty, strict=True)
    ]
    ((usual, _),) = Counter(terms).most_common(1)
    yield f"Features, by variable. Unless its line says otherwise, each has {usual}."
    single = []
    for variable in variables:
        if len(variable) == 1 and terms[variable[0]] == usual:
            single += variable
            continue
        by_terms: dict[str, list[int]] = {}
        for j in variable:
            by_terms.setdefault(terms[j], []).append(j)
        parts = [
            _names(statement, features) + ("" if own == usual else f" ({own})")
            for own, features in by_terms.items()
        ]
        yield "  " + "; ".join(parts)
    if single:
        yield f"  One variable each: {_names(statement, single)}"


def _costs(statement: Statement) -> Iterator[str]:
    alike: dict[tuple[float, tuple[float, ...]], list[int]] = {}
    for j, costs in enumerate(statement.costs):
        if any(costs):
            alike.setdefault((statement.points.low[j], costs), []).append(j)
    for (low, costs), features in alike.items():
        each = [
            f"{number(low + i)} {'is barred' if cost == math.inf else 'costs ' + number(cost)}"
            for i, cost in enumerate(costs)
            if cost
        ]
        yield f"Points, beyond the penalty, of [{_names(statement, features)}]: {', '.join(each)}."


def _constraints(statement: Statement, variables: list[list[int]]) -> Iterator[str]:
    n_features = len(statement.features)
    for row, magnitudes, low, high in zip(
        statement.rows, statement.magnitudes, *statement.row_limits, strict=True
    ):
        on_points, on_uses, on_groups = np.split(row, [n_features, 2 * n_features])
        terms = _points_terms(statement, on_points)
        for factor, features in _by_weight(magnitudes):
            terms.append(f"{factor}the total magnitude of the points of [{_names(statement, features)}]")
        for factor, features in _by_weight(on_uses):
            terms.append(f"{factor}the number used of [{_names(statement, features)}]")
        for factor, groups in _by_weight(on_groups):
            members = [np.flatnonzero(statement.groups[g]).tolist() for g in groups]
            if members == variables:
                terms.append(f"{factor}the number of variables used")
            else:
                sets = " ".join(f"[{_names(statement, features)}]" for features in members)
                terms.append(f"{factor}the number of sets used of {sets}")
        if (
            np.append(row, magnitudes) % 1 == 0
        ).all():  # the sum is whole, so these limits mean exactly the same
            low = np.ceil(low) + 0.0
            high = np.floor(high)
        yield f"Constraint, that this is {_span(low, high)}: {' + '.join(terms) or '0'}."


def _risk_ranges(statement: Statement) -> Iterator[str]:
    for example, low, high in zip(statement.examples, *statement.example_limits, strict=True):
        score = " + ".join(["intercept", *_points_terms(statement, example)])
        risks = [f"{100 * math.exp(-np.logaddexp(0, -end)):.4g}%" for end in (low, high)]
        about = " to ".join(risks)
        yield f"Risk range, of about {about}, that this is {_span(low, high)}: scale x ({score})."


def _horizon(statement: Statement) -> Iterator[str]:
    if statement.horizon is not None:
        yield f"Horizon: the labels and risks are of the event by the time {number(statement.horizon)}."


def _offset(table: Table) -> Iterator[str]:
    if table.offsets is not None:
        span = f"from {number(table.offsets.min())} to {number(table.offsets.max())}"
        yield f"Offset: the table's, {span}, is added to each row's log-odds. A risk range's case has none."


def _reference(statement: Statement) -> Iterator[str]:
    """A line for each column and comparison, with the coefficients in the order of the names."""
    reference = statement.risks
    if not isinstance(reference, Reference):
        return
    link = LINKS[reference.link].formula
    terms = " plus these features times their coefficients" if any(reference.coef) else ""
    terms = " plus its offset" * statement.offset + terms
    yield f"Reference: a row's risk is {link}, where t is {number(reference.intercept)}{terms}."
    by_start: dict[tuple[str, ...], list[int]] = {}
    for j in np.flatnonzero(reference.coef).tolist():
        condition = _CONDITION.fullmatch(statement.features[j])
        start = (statement.features[j],) if condition is None else condition.group(1, 2)
        by_start.setdefault(start, []).append(j)
    for features in by_start.values():
        yield f"  {_names(statement, features)}: {', '.join(number(reference.coef[j]) for j in features)}"


def _points_terms(statement: Statement, weights: Array) -> list[str]:
    return [
        f"{factor}the total points of [{_names(statement, features)}]"
        for factor, features in _by_weight(weights)
    ]


def _by_weight(weights: Array) -> Iterator[tuple[str, Sequence[int]]]:
    """Each weight but 0, as a factor to print, with the places that have it."""
    places: dict[float, list[int]] = {}
    for j in np.flatnonzero(weights):
        places.setdefault(weights[j], []).append(int(j))
    for weight, own in places.items():
        yield ("" if weight == 1 else f"{number(weight)} x "), own


def _span(low: float, high: float) -> str:
    ends = []
    if low > -math.inf:
        ends.append(f"at least {number(low)}")
    if high < math.inf:
        ends.append(f"at most {number(high)}")
    return " and ".join(ends) or "anything"
