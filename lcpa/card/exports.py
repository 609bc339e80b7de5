"""A card as a Python function and as a SQL expression. A user's names appear only inside quotes."""

from __future__ import annotations

import builtins
import keyword
import textwrap

from lcpa.card import conditions_code
from lcpa.card.conditions import Rule, Source, sources_of
from lcpa.card.data import CardData

_EXP_LIMIT = 700  # some databases raise an error when EXP overflows or underflows, a little past this


def as_python(card: CardData, name: str) -> str:
    """One function, which needs nothing but the standard library's `math`."""
    if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name):
        raise ValueError(f"name must be a Python identifier, not {name!r}")
    if hasattr(builtins, name):
        raise ValueError(f"name={name!r} would hide the built-in of that name")
    sources = sources_of(card.used_rules)
    cells = {source.name: f"cell{k}" for k, source in enumerate(sources, 1)}
    summary = f"{card.title}, for one row given as a mapping from column name to value."
    body = [
        repr(summary),
        "from math import exp",
        "",
        *([conditions_code.PYTHON_READER] if sources else []),
        *(f"{cells[source.name]} = {conditions_code.python_read(source)}" for source in sources),
        "score = 0",
        *(
            f"score += {points} * {conditions_code.python_rule(rule, cells[rule.source.name])}"
            for rule, points in _terms(card)
        ),
        f"log_odds = {card.scale!r} * (score {_signed(card.intercept)})",
        "return 1 / (1 + exp(-log_odds)) if log_odds > 0 else exp(log_odds) / (1 + exp(log_odds))",
    ]
    return f"def {name}(row):\n" + textwrap.indent("\n".join(body), "    ") + "\n"


def as_sql(card: CardData) -> str:
    """Standard SQL, in double precision."""
    terms = [f"{_signed(points)} * {_sql_feature(rule)}" for rule, points in _terms(card)]
    total = "\n    ".join([repr(card.intercept), *terms])
    log_odds = f"CAST({card.scale!r} AS DOUBLE PRECISION) * ({total})"
    risk = f"1 / (1 + EXP(-{log_odds}))"
    branches = []
    if scorable := list(dict.fromkeys(map(_sql_scorable, card.used_rules))):
        branches.append("WHEN (" + "\n    AND ".join(scorable) + ") IS NOT TRUE THEN NULL")
    largest = card.scale * (abs(card.intercept) + sum(map(abs, card.points.values())))
    if largest > _EXP_LIMIT or any(map(_is_quantity, card.used_rules)):
        branches += [f"WHEN {log_odds} < -{_EXP_LIMIT} THEN 0", f"WHEN {log_odds} > {_EXP_LIMIT} THEN 1"]
    return "\n  ".join(["CASE", *branches, f"ELSE {risk}"]) + "\nEND" if branches else f"({risk})"


def _terms(card: CardData) -> list[tuple[Rule, int]]:
    return list(zip(card.used_rules, card.points.values(), strict=True))


def _signed(value: float) -> str:
    return f"{'-' if value < 0 else '+'} {abs(value)!r}"


def _is_quantity(rule: Rule) -> bool:
    return rule.test == "value" and rule.source.kind == "number"


def _sql_feature(rule: Rule) -> str:
    # Points times a narrow integer column would overflow its type.
    feature = conditions_code.sql_rule(rule)
    return f"CAST({feature} AS DOUBLE PRECISION)" if _is_quantity(rule) else feature


def _sql_scorable(rule: Rule) -> str:
    if not _is_quantity(rule) or rule.source != Source(rule.source.name):
        return conditions_code.sql_scorable(rule.source)
    # Through the cast a 0/1 column may be BOOLEAN. SQLite casts any word to 0, which the equality catches.
    number = _sql_feature(rule)
    return f"{conditions_code.sql_name(rule.name)} = {number} AND ABS({number}) <= 1e308"
