"""What the exports of a card share, and the card as a Python function. A user's text is always quoted."""

from __future__ import annotations

import builtins
import keyword
import math
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from lcpa.base.columns import MISSING_MARKS, TRUTH
from lcpa.base.numerals import CURRENCIES, SIGNS, format_number, single_precision
from lcpa.card.conditions import BLANK, COMPARISONS, Rule, Source, apply_rules, by_column, undecided_range
from lcpa.card.data import CardData
from lcpa.card.fitted_to import nothing_found


class Variable(NamedTuple):
    """One column of a card, with its rules and their points."""

    source: Source
    points: dict[Rule, Any]  # whole, but for a continuous feature's

    def total(self, value: float) -> int:
        """The points of a value, as `Source.read` gives it, from the conditions; NaN is a blank."""
        values = np.array([value], dtype=float)
        rules = [rule for rule in self.points if rule.test != "value" or self.source.kind != "number"]
        return int(sum(self.points[rule] * rule.apply(values, np.isnan(values)).item() for rule in rules))

    @property
    def blank(self) -> int | None:
        """The points of a blank, or None if it cannot be scored."""
        return self.total(math.nan) if self.source.blanks else None

    def of_category(self, position: float) -> int | None:
        """The points at a `Source.position`, or None if it cannot be scored."""
        return None if math.isnan(position) else self.blank if position == BLANK else self.total(position)

    @property
    def unlisted(self) -> int | None:
        """The points of a category that the card does not list, or None if it cannot be scored."""
        return self.of_category(self.source.other)

    def of_cells(self, cells: Sequence[str | float]) -> list[float | None]:
        """The points that the card gives these cells, with None for each that it cannot score."""
        found = apply_rules(list(self.points), {self.source.name: list(cells)})
        points = found.values @ np.array(list(self.points.values()), dtype=float)
        return [None if faulty else x for x, faulty in zip(points.tolist(), found.unscorable, strict=True)]

    @property
    def words(self) -> dict[str, int]:
        """The words that a column of numbers takes for 0 and 1."""
        named = self.source.levels or self.source.others
        return {word: TRUTH[word] for word in ("false", "true", *(("no", "yes") if named else ()))}

    @property
    def units(self) -> list[str]:
        """What may follow a number."""
        return list(filter(None, dict.fromkeys([self.source.unit, "%" * self.source.others])))


def variables_of(card: CardData) -> list[Variable]:
    """The columns that a card uses."""
    rules, points = card.used_rules, list(card.points.values())
    return [
        Variable(rules[min(group)].source, {rule: points[j] for j, rule in group.items()})
        for group in by_column(rules).values()
    ]


def check_output(card: CardData, output: str, horizon: float | None) -> None:
    """Raise a ValueError unless the card can give this output."""
    if output not in ("risk", "score"):
        raise ValueError(f"output must be 'risk' or 'score', not {output!r}")
    if output == "risk":
        card.risk([], horizon, offset=0.0 if card.has_offset else None)
    elif horizon is not None:
        raise ValueError("the score is the same at every horizon, so it takes none")


def offset_column(card: CardData) -> Source:
    """The column from which SQL and PMML read a card's offset."""
    name = card.offset_name or "offset"
    while card.offset_name is None and name in map(str.lower, card.columns):
        name += "_"
    return Source(name)


def risk_names(card: CardData) -> dict[str, float]:
    """For a card with several horizons, each under the name of its column of risks."""
    several = card.horizons if len(card.horizons) > 1 else ()
    return {f"risk_by_{format_number(horizon)}": horizon for horizon in several}


# These three follow `cell_text`, `spelling_key` and `Source.read`. They refuse some numbers that a card
# reads, such as (1,200), and read nothing in another way.
_TEXT_READER = """\
def _text(cell):
    if isinstance(cell, str):
        return normalize("NFC", cell.strip("\\0").strip())
    text = "" if cell is None else str(cell).strip()
    if text in ("True", "False"):
        return text.lower()
    if not isinstance(cell, (Real, Decimal)) or isinstance(cell, Integral):
        return text
    value = float(text)
    whole = value.is_integer() and abs(value) < 1e16
    return "" if isnan(value) else repr(int(value) if whole else value)

def _key(text):
    return text if len(text) < 2 else normalize("NFKC", text).casefold().removesuffix(".")
"""

_CATEGORY_READER = """\
def _category(name, spellings, keys, other):
    # By the exact spelling, else in any letter case. None cannot be scored.
    text = _text(row[name])
    points = spellings.get(text, keys.get(_key(text), other))
    if points is None:
        raise ValueError(f"cannot score {name} = {row[name]!r}")
    return points
"""

_WRITTEN_NUMBER = (
    rf"({'|'.join(SIGNS)})?\s*([-+]?)(?:[{CURRENCIES}] ?)?(\d*\.?\d+(?:[eE][-+]?\d+)?)(\+)?\s*([^\d.].*)?"
)
_PRICE = rf"-?\d*\.?\d+ ?[{CURRENCIES}]"
_NUMBER_READER = f"""\
def _number(name, words, units, singles, levels, missing, blanks, infinite, special, unseen, low, high):
    # A cell's number, or None for a blank. `singles` maps single-precision values to their decimals.
    # A limit such as ">60" is scored only if all that it stands for is below `low`, or at least `high`.
    text, signs, sign = _text(row[name]), {SIGNS!r}, ""
    try:
        value = float(words.get(text.lower(), text.replace("_", "?")))
    except ValueError:
        value = nan
    marks = {" ".join(sorted(MISSING_MARKS))!r}.split(" ")
    blank = isnan(value) and _key(text) in [_key(mark) for mark in marks + missing if isinstance(mark, str)]
    written = fullmatch({_WRITTEN_NUMBER!r}, text)
    if isnan(value) and written and written[5] in (None, *units):
        sign = signs.get(written[1], ">=" if written[4] else "")
        value = float(written[2] + written[3])
    elif isnan(value) and fullmatch({_PRICE!r}, text):
        value = float(text[:-1])
    value = singles.get(value, value)
    if sign and value in special + unseen:  # a limit is a quantity, though its number is also a code
        value = nextafter(value, inf if ">" in sign else -inf)
    known = value not in unseen and (not isnan(value) if infinite else isfinite(value))
    if blank or (value in missing and not sign):
        if blanks:
            return None
    elif known and (not levels or (value in levels and not sign)):
        value = nextafter(value, {{">": inf, "<": -inf}}.get(sign, value))
        if not sign or (value >= high if ">" in sign else value < low):
            return value
    raise ValueError(f"cannot score {{name}} = {{row[name]!r}}")
"""


def as_python(card: CardData, name: str, output: str = "risk", horizon: float | None = None) -> str:
    """One function, which needs nothing but the standard library."""
    if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name):
        raise ValueError(f"name must be a Python identifier, not {name!r}")
    if hasattr(builtins, name):
        raise ValueError(f"name={name!r} would hide the built-in of that name")
    check_output(card, output, horizon)
    variables = variables_of(card)
    numeric = [variable.source.kind == "number" for variable in variables]
    timed = output == "risk" and bool(risk_names(card))
    title = card.title if output == "risk" else "The score"
    if timed:
        horizon = card.horizon if horizon is None else card.horizons[card.horizons.index(horizon)]
        title = f"{card.replace(horizons=[horizon], hazard_shares=()).title}, or by another horizon"
    summary = [f"{title}, for one row given as a mapping from column name to value.", nothing_found(card)]
    body = [
        repr(" ".join(filter(None, summary))),
        "from decimal import Decimal",
        "from math import exp, expm1, inf, isfinite, isnan, log1p, nan, nextafter",
        "from numbers import Integral, Real",
        "from re import fullmatch",
        "from unicodedata import normalize",
        "",
        _TEXT_READER,
        *[_NUMBER_READER] * any(numeric),
        *[_CATEGORY_READER] * (not all(numeric)),
        f"score = {card.base_points}",
    ]
    for variable, number in zip(variables, numeric, strict=True):
        body += _number_lines(variable) if number else [_category_line(variable)]
    body += _risk_lines(card, timed) if output == "risk" else ["return score"]
    parameters = (
        "row" + ", offset" * (card.has_offset and output == "risk") + f", horizon={horizon!r}" * timed
    )
    return f"def {name}({parameters}):\n" + textwrap.indent("\n".join(body), "    ") + "\n"


def _risk_lines(card: CardData, timed: bool) -> list[str]:
    shift = f"{'-' if card.intercept < 0 else '+'} {abs(card.intercept)!r}"
    lines = [f"log_odds = {card.scale!r} * (score {shift})"]
    if card.has_offset:
        lines += [
            "if not isfinite(offset):",
            '    raise ValueError(f"offset must be the log-odds of the row, not {offset!r}")',
            "log_odds += float(offset)",
        ]
    if not timed:
        return [
            *lines,
            "return 1 / (1 + exp(-log_odds)) if log_odds > 0 else exp(log_odds) / (1 + exp(log_odds))",
        ]
    return [
        *lines,
        "# By each horizon, the cumulative hazard over that by the last.",
        f"shares = {dict(zip(card.horizons, card.hazard_shares, strict=True))!r}",
        "if horizon not in shares:",
        '    raise ValueError(f"horizon must be one of {list(shares)}, not {horizon!r}")',
        "return -expm1(-shares[horizon] * (max(log_odds, 0) + log1p(exp(-abs(log_odds)))))",
    ]


def _category_line(variable: Variable) -> str:
    source = variable.source

    def table(meanings: dict[str, float]) -> dict[str, int | None]:
        points = {text: variable.of_category(position) for text, position in meanings.items()}
        return {
            text: value
            for text, value in points.items()
            if value is not None or source.others or text in source.by_spelling
        }

    tables = table(source.by_spelling), table(source.by_key), variable.unlisted
    return f"score += _category({source.name!r}, {', '.join(map(repr, tables))})"


def _number_lines(variable: Variable) -> list[str]:
    source = variable.source
    operands = [rule.operand for rule in variable.points if rule.test in COMPARISONS]
    arguments = (
        source.name,
        variable.words,
        variable.units,
        _singles(
            [*operands, *source.levels, *source.missing_numbers, *source.special, *source.unseen_special]
        ),
        () if source.others else source.levels,
        [*source.missing, *source.missing_numbers],
        source.blanks,
        source.infinite,
        source.special,
        source.unseen_special,
        *undecided_range(variable.points),
    )
    terms = []
    for rule, points in variable.points.items():
        if rule.test in COMPARISONS:
            symbol = "==" if rule.test == "equals" else COMPARISONS[rule.test][0]
            terms.append(f"{points} * (value {symbol} {format_number(rule.value)})")
        elif rule.test != "missing":
            terms.append(f"{points} * value" if rule.test == "value" else str(points))
    blank = f"{variable.blank} if value is None else " * source.blanks
    codes = "".join(
        f"{variable.total(code)} if value == {format_number(code)} else " for code in source.special
    )
    return [f"value = _number{arguments!r}", f"score += {blank}{codes}{' + '.join(terms) or 0}"]


def _singles(numbers: Iterable[float]) -> dict[float, float]:
    return {narrow: number for number in numbers if (narrow := single_precision(number)) != number}
