"""Numbers as people write them: 1,234.5, 1.234,5, 1 234,5, $12, and (12) or 12- for a negative."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lcpa.base.columns import Cells
from lcpa.base.numerals import parse_number, parse_numbers

_SPACES = " '\u00a0\u202f\u2019"
_WIDE = re.compile("[\uff01-\uff5e]")  # full-width digits and marks
_ACCOUNTING = re.compile(r"\((.+)\)|(.+)-")
_CURRENCY = "$\u20ac\u00a3\u00a5\u20b9"


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{thousands}{_SPACES}]\d{{3}})+|\d*"
    money = rf"(?:\s?[{_CURRENCY}]\s?)?"
    return re.compile(rf"([-+\u2212]?){money}({whole})(?:[{decimal}](\d*))?([eE][-+]?\d+)?{money}")


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_SWAP_MARKS = str.maketrans(".,", ",.")
_NO_GROUPING = str.maketrans("\u2212", "-", ".," + _SPACES)


def read_number(text: str, decimal: str) -> float:
    """The number that a text spells with this decimal mark, or NaN."""
    if text.endswith((")", "-")) and (negative := _ACCOUNTING.fullmatch(text)):
        text = "-" + (negative[1] or negative[2])
    match = _PATTERNS[decimal].fullmatch(unicodedata.normalize("NFKC", text) if _WIDE.search(text) else text)
    if match is None:
        return math.nan
    sign, whole, fraction, exponent = match.groups("")
    return parse_number(f"{(sign + whole).translate(_NO_GROUPING)}.{fraction}{exponent}")


def marks_that_fit(text: str) -> set[str]:
    """The decimal marks under which a text is a number."""
    return {decimal for decimal in _PATTERNS if not math.isnan(read_number(text, decimal))}


@dataclass(frozen=True)
class NumberStyle:
    """What is known of a file's decimal mark. It decides only where a column's own cells do not.

    decimal: the mark, or None if unknown.
    points: whether 1.234 is certainly a little over one.
    given: the user named the mark, so no other is tried.
    """

    decimal: str | None
    points: bool
    given: bool = False

    @classmethod
    def of(cls, sample: Iterable[str], delimiter: str, decimal: str | None) -> NumberStyle:
        """The style that the user gave, or that a sample of the file's cells shows."""
        if decimal is not None:
            if decimal not in _PATTERNS:
                raise ValueError(f"the decimal mark must be '.' or ',', not {decimal!r}")
            return cls(decimal, decimal == ".", given=True)
        fits = [marks_that_fit(text) for text in set(sample) if "." in text or "," in text]
        shown = {mark for marks in fits if len(marks) == 1 for mark in marks}
        if shown == {"."} or (shown == {","} and delimiter != ","):
            return cls(min(shown), "." in shown)
        return cls(None, not shown and delimiter != ";")

    def interpret(self, name: str, cells: Cells) -> Cells:
        """The column with each text's number. A column that reads differently under each mark is an error."""
        texts = cells.texts
        if self.given or (self.points and not any("," in text for text in texts)):
            return replace(cells, numbers=_read_all(texts, self.decimal or "."))
        point, comma = _read_all(texts, "."), _read_all(texts, ",")
        lead = np.count_nonzero(np.isfinite(point)) - np.count_nonzero(np.isfinite(comma))
        if lead == 0 and self.decimal is None:
            for k in np.flatnonzero(np.isfinite(point) & np.isfinite(comma) & (point != comma))[:1]:
                row = np.argmax(cells.codes == k) + 1
                raise ValueError(
                    f"column {name!r} is ambiguous: {texts[k]!r} in data row {row} may be {point[k]:.12g} "
                    f"or {comma[k]:.12g}. Say which with --decimal point or --decimal comma"
                )
        return replace(cells, numbers=comma if lead < 0 or (lead == 0 and self.decimal == ",") else point)


def _read_all(texts: Sequence[str], decimal: str) -> np.ndarray:
    """`read_number` of each text, of which most need nothing but `float`."""
    values = parse_numbers(texts if decimal == "." else [text.translate(_SWAP_MARKS) for text in texts])
    for k in np.flatnonzero(np.isnan(values)).tolist():
        values[k] = read_number(texts[k], decimal)
    return values
