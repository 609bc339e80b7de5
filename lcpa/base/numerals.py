"""Numbers as people write them: 1,234.5, 1.234,5, $12, (12) for a negative, 17.5%, >60.

`decimal` is the decimal mark, "." or ",". None means a point, where nobody has said so: then 1,234 is no
number, since it has two readings.
"""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import NamedTuple

import numpy as np

CURRENCIES = "$\u20ac\u00a3\u00a5\u20b9"
#: How a censored value may start, longest first, and the comparison that each stands for.
SIGNS = {">=": ">=", "<=": "<=", ">": ">", "<": "<", "\u2265": ">=", "\u2264": "<="}

_SPACES = " '\u00a0\u202f\u2019"
_WIDE = re.compile("[\uff01-\uff5e]")  # full-width digits and marks
_ACCOUNTING = re.compile(r"\((.+)\)|(.+)-")
_TWO_READINGS = re.compile(r"[^,.$\u00a3\u00a5\u20b9]*,[^,.]*")
_SWAP_MARKS = str.maketrans(".,", ",.")
_NO_GROUPING = str.maketrans("\u2212", "-", ".," + _SPACES)
_MEASUREMENT = re.compile(
    rf"({'|'.join(SIGNS)})?\s*([-+\u2212{CURRENCIES}\d.,{_SPACES}]{{0,40}}\d(?:[eE][-+]?\d+)?)(\+)?"
    r"\s*(%|\u00b0?[^\W\d_]{1,12}(?:/[\w./]{1,12})?)?"
)


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{thousands}{_SPACES}]\d{{3}})+|\d*"
    money = rf"(?:\s?[{CURRENCIES}]\s?)?"
    return re.compile(rf"([-+\u2212]?){money}({whole})(?:[{decimal}](\d*))?([eE][-+]?\d+)?{money}")


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def parse_number(text: str, decimal: str | None = None) -> float:
    """The number that a text spells, or NaN."""
    try:
        # float() reads 1_2 as 12, but in a table that is a code.
        return math.nan if "_" in text else float(text.translate(_SWAP_MARKS) if decimal == "," else text)
    except ValueError:
        pass
    if text.endswith((")", "-")) and (negative := _ACCOUNTING.fullmatch(text)):
        text = "-" + (negative[1] or negative[2])
    text = unicodedata.normalize("NFKC", text) if _WIDE.search(text) else text
    match = _PATTERNS[decimal or "."].fullmatch(text)
    if match is None or not (match[2] or match[3]) or (decimal is None and _TWO_READINGS.fullmatch(text)):
        return math.nan
    sign, whole, fraction, exponent = match.groups("")
    return float(f"{(sign + whole).translate(_NO_GROUPING)}.{fraction}{exponent}")


def parse_numbers(texts: Sequence[str], decimal: str | None = None) -> np.ndarray:
    """`parse_number` of each text."""
    return np.fromiter((parse_number(text, decimal) for text in texts), np.float64, len(texts))


class Measurement(NamedTuple):
    """A number with what is written around it. A `sign` such as ">" makes it a limit on the true value."""

    sign: str
    number: float
    unit: str


def parse_measurement(text: str, decimal: str | None = None) -> Measurement | None:
    """The parts of 17.5%, >60, 90+ or <0.5 mg/dL; None for other text."""
    match = _MEASUREMENT.fullmatch(text)
    if match is None or not math.isfinite(number := parse_number(match[2], decimal)):
        return None
    return Measurement(SIGNS.get(match[1], ">=" if match[3] else ""), number, match[4] or "")


def marks_that_fit(text: str) -> set[str]:
    """The decimal marks under which a text is a number or a measurement."""
    return {
        mark
        for mark in _PATTERNS
        if not math.isnan(parse_number(text, mark)) or parse_measurement(text, mark)
    }


def format_number(value: float) -> str:
    """The shortest text that reads back as exactly this number: 60, 0.25."""
    value = float(value)
    return str(int(value)) if value.is_integer() and abs(value) < 1e16 else repr(value)


def single_precision(value: float) -> float:
    """What a short decimal such as 0.7 becomes in a float32 or SQL `real` column: 0.699999988079071.

    A cell with exactly that value is read as the decimal. Any number that single precision would confuse
    with another (a long decimal, a large whole number) is returned as it is.
    """
    if not 1e-30 < abs(value) < 2**24:
        return value
    narrow = np.float32(value)
    return float(narrow) if float(str(narrow)) == value else value


def round_outwards(least: float, most: float) -> tuple[float, float]:
    """A range to two digits, so that it does not give away the most extreme case's value."""
    down, up = Context(2, ROUND_FLOOR), Context(2, ROUND_CEILING)
    return float(down.create_decimal(repr(least))), float(up.create_decimal(repr(most)))
