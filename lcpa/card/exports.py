"""What the exports of a card share, and the card as a Python function. A user's text is always quoted."""

from __future__ import annotations

import builtins
import keyword
import math
import textwrap
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from lcpa.base.columns import MISSING_MARKS, TRUTH
from lcpa.base.numerals import CURRENCIES, SIGNS, format_number, single_precision
from lcpa.card.conditions import BLANK, COMPARISONS, Rule, Source, by_column, undecided_range
from lcpa.card.data import CardData


class Variable(NamedTuple):
    """One column of a card, with its rules and their points."""

    source: Source
    points: dict[Rule, int]

    def total(self, value: float) -> int:
        """The points of a value, as `Source.read` gives it, from the conditions; NaN is a blank."""
        values = np.array([value], dtype=float)
        rules = [rule for rule in self.points if rule.test != "value" or self.source.kind != "number"]
        return sum(self.points[rule] * int(rule.apply(values, np.isnan(values))[0]) for rule in rules)

    @property
    def blank(self) -> int | None:
        """The points of a blank, or None if it cannot be scored."""
        return self.total(math.nan) if self.source.blanks else None

    def of_category(self, position: float) -> int | None:
        """The points at a `Source.position`, or None if it cannot be scored."""
        return None if math.isnan(position) else self.blank if position == BLANK else self.total(position)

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


def check_output(card: CardData, output: str) -> None:
    """Raise a ValueError unless the card can give this output."""
    if output not in ("risk", "score"):
        raise ValueError(f"output must be 'risk' or 'score', not {output!r}")
    if output == "risk":
        card.check_calibrated()


_CATEGORY_READER = '''\
def _category(name, spellings, keys, other):
    """The points of a category: by its exact spelling, else in any letter case. None cannot be scored."""
    cell = row[name]
    text = "" if cell is None else str(cell).strip()
    if not isinstance(cell, str):
        text = text.lower() if text in ("True", "False") else text.removesuffix(".0")
    key = text if len(text) < 2 else text.casefold().removesuffix(".")
    points = spellings.get(text, keys.get(key, other))
    if points is None:
        raise ValueError(f"cannot score {name} = {cell!r}")
    return points
'''

_NUMBER_READER = f'''\
def _number(name, words, units, singles, levels, missing, blanks, low, high):
    """A cell's number, or None for a blank. `singles` maps single-precision values to their decimals.

    A limit such as ">60" is scored only if all that it stands for is below `low`, or at least `high`.
    """
    cell = row[name]
    text = "" if cell is None else str(cell).strip().casefold()
    blank = text in {" ".join(sorted(MISSING_MARKS))!r}.split(" ") or text in missing
    signs = {SIGNS!r}
    start = next((sign for sign in signs if text.startswith(sign)), "")
    digits = text.removeprefix(start)
    for unit in units:
        digits = digits.removesuffix(unit).strip()
    sign = signs.get(start, ">=" if digits.endswith("+") else "")
    digits = digits.removesuffix("+").strip({CURRENCIES + " "!r})
    try:
        value = float(words.get(text, digits.replace("_", "?")) if isinstance(cell, str) else cell)
    except (TypeError, ValueError):
        value = nan
    value = singles.get(value, value)
    if blank or (value in missing and not sign):
        if blanks:
            return None
    elif isfinite(value) and (not levels or (value in levels and not sign)):
        value = nextafter(value, {{">": inf, "<": -inf}}.get(sign, value))
        if not sign or (value >= high if ">" in sign else value < low):
            return value
    raise ValueError(f"cannot score {{name}} = {{cell!r}}")
'''


def as_python(card: CardData, name: str, output: str = "risk") -> str:
    """One function, which needs nothing but the standard library's `math`."""
    if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name):
        raise ValueError(f"name must be a Python identifier, not {name!r}")
    if hasattr(builtins, name):
        raise ValueError(f"name={name!r} would hide the built-in of that name")
    check_output(card, output)
    variables = variables_of(card)
    numeric = [variable.source.kind == "number" for variable in variables]
    title = card.title if output == "risk" else "The score"
    body = [
        repr(f"{title}, for one row given as a mapping from column name to value."),
        "from math import exp, inf, isfinite, nan, nextafter",
        "",
        *[_NUMBER_READER] * any(numeric),
        *[_CATEGORY_READER] * (not all(numeric)),
        f"score = {card.base_points}",
    ]
    for variable, number in zip(variables, numeric, strict=True):
        body += _number_lines(variable) if number else [_category_line(variable)]
    if output == "risk":
        shift = f"{'-' if card.intercept < 0 else '+'} {abs(card.intercept)!r}"
        body += [
            f"log_odds = {card.scale!r} * (score {shift})",
            "return 1 / (1 + exp(-log_odds)) if log_odds > 0 else exp(log_odds) / (1 + exp(log_odds))",
        ]
    else:
        body.append("return score")
    return f"def {name}(row):\n" + textwrap.indent("\n".join(body), "    ") + "\n"


def _category_line(variable: Variable) -> str:
    source = variable.source

    def table(meanings: dict[str, float]) -> dict[str, int | None]:
        forms = {
            unicodedata.normalize(form, text): k for text, k in meanings.items() for form in ("NFC", "NFD")
        }
        points = {text: variable.of_category(position) for text, position in forms.items()}
        return {
            text: value
            for text, value in points.items()
            if value is not None or source.others or text in source.missing
        }

    tables = table(source.by_spelling), table(source.by_key), variable.of_category(source.other)
    return f"score += _category({source.name!r}, {', '.join(map(repr, tables))})"


def _number_lines(variable: Variable) -> list[str]:
    source = variable.source
    operands = [rule.operand for rule in variable.points if rule.test in COMPARISONS]
    arguments = (
        source.name,
        variable.words,
        [unit.casefold() for unit in variable.units],
        _singles([*operands, *source.levels, *source.missing_numbers]),
        () if source.others else source.levels,
        (*map(str.casefold, source.missing), *source.missing_numbers),
        source.blanks,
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
    return [f"value = _number{arguments!r}", f"score += {blank}{' + '.join(terms) or 0}"]


def _singles(numbers: Iterable[float]) -> dict[float, float]:
    return {narrow: number for number in numbers if (narrow := single_precision(number)) != number}
