"""One column of a card in PMML: its field, what is derived from that, and an attribute for each band.

An evaluator takes the first attribute that matches. Each column ends with one that matches anything and has
missing points, so a row that the card cannot score gets no score.
"""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from xml.etree.ElementTree import Element

import numpy as np

from lcpa.base.columns import MISSING_MARKS, cell_text
from lcpa.base.numerals import SIGNS, parse_number, single_precision
from lcpa.card import alphabets
from lcpa.card.bands import Band
from lcpa.card.conditions import BLANK, undecided_range
from lcpa.card.exports import Variable
from lcpa.card.pmml.syntax import (
    Expression,
    all_of,
    any_of,
    apply,
    compare,
    element,
    expression,
    field,
    first_of,
    literal_pattern,
)
from lcpa.card.rendering import visible
from lcpa.card.spellings import Meanings, category_tables, spelling_tables

_NUMERAL = r"[-+]?[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?"
#: For each sign of a limit, the name of that form of cell, and how a number that settles every rule compares.
_LIMITS = {
    ">=": ("at least", "greaterOrEqual"),
    ">": ("above", "greaterOrEqual"),
    "<=": ("at most", "lessThan"),
    "<": ("below", "lessOrEqual"),
}


class Column:
    """`data_field`, `derived` and `attributes` are the column's parts of the document.

    `fresh` turns a wanted name into one that no other field has.
    """

    data_field: Element

    def __init__(self, variable: Variable, bands: Sequence[Band], fresh: Callable[[str], str]) -> None:
        self.variable, self.source, self.bands, self.fresh = variable, variable.source, bands, fresh
        self.derived: list[Element] = []
        self.attributes: list[Element] = []
        self._build()
        self._refuse(element("True"))

    def _build(self) -> None:
        raise NotImplementedError

    def _derive(self, role: str, kind: str, value: Element) -> str:
        name = self.fresh(f"{self.source.name} ({role})")
        optype = "categorical" if kind == "string" else "continuous"
        self.derived.append(element("DerivedField", value, name=name, optype=optype, dataType=kind))
        return name

    def _attribute(self, label: str, predicate: Element, points: Expression) -> None:
        parts = [element("Extension", name="band", value=visible(label)), predicate]
        if isinstance(points, int):
            self.attributes.append(element("Attribute", *parts, partialScore=points))
        else:
            computed = element("ComplexPartialScore", expression(points))
            self.attributes.append(element("Attribute", *parts, computed))

    def _refuse(self, predicate: Element) -> None:
        self._attribute("cannot be scored", predicate, None)

    def _declare_text(self) -> None:
        """Declare the column as text, and derive it trimmed and in lower case."""
        name = self.source.name
        self.data_field = element("DataField", name=name, optype="categorical", dataType="string")
        # Some evaluators take an empty constant for a missing one, so a blank becomes a mark for a blank.
        trimmed = apply("trimBlanks", field(name))
        empty = [(apply("isMissing", field(name)), "?"), (apply("matches", field(name), r"\A\s*\z"), "?")]
        self.text = self._derive("text", "string", first_of(empty, trimmed))
        self.lower = self._derive("lower case", "string", apply("lowercase", field(self.text)))

    def _bands_of(self, texts: Sequence[str]) -> list[float | None]:
        """For each category or mark for a blank, the position of its band."""
        source = self.source
        places: dict[float, float] = {}
        for k, band in enumerate(self.bands):
            if band.blank:
                places[BLANK] = k
            elif source.kind != "number":
                own = [source.positions[level] for level in band.categories if level in source.positions]
                places |= dict.fromkeys([*own, *[source.other] * band.other], k)
        return [places.get(source.position(cell_text(text))) for text in texts]

    def _spelt(self, exact: Meanings, any_case: Meanings) -> None:
        """Attributes for the two `spelling_tables`, whose meanings are positions in `bands`."""
        first, tests = [], []
        for text, meaning in exact.items():
            if text and text.lower() not in any_case:
                tests.append((meaning, compare(self.text, "equal", text)))
            elif text and any_case[text.lower()] != meaning:
                first.append((meaning, compare(self.text, "equal", text)))
        tests += [(meaning, compare(self.lower, "equal", text)) for text, meaning in any_case.items()]
        for part in (first, tests):
            if refused := [test for meaning, test in part if meaning is None]:
                self._refuse(any_of(refused))
            for position, band in enumerate(self.bands):
                if own := [test for meaning, test in part if meaning == position]:
                    self._attribute(band.label, any_of(own), band.points)


class CategoryColumn(Column):
    """Text, which is looked up as it is and then in lower case."""

    def _build(self) -> None:
        self._declare_text()
        self._spelt(*category_tables(self.source, self._bands_of))
        if self.source.others:
            self._unlisted()

    def _unlisted(self) -> None:
        """For a category that a typed-in card does not list, if it is certainly no spelling of one."""
        texts = [*self.source.by_spelling, *self.source.by_key]
        # An evaluator writes the number 1 as "1.0", so that may be the category "1".
        if padded := [f"{text}.0" for text in texts if re.fullmatch(r"-?[0-9]+", text)]:
            self._refuse(any_of(compare(self.text, "equal", text) for text in padded))
        characters = alphabets.judged_characters(texts, every_script=True)
        doubtful = alphabets.unlisted_spellings(texts, characters)
        cases = [
            (self._only_of(alphabets.ASCII), "yes"),
            *((self._only_of(*spelling), "no") for spelling in doubtful),
            (self._only_of(characters), "yes"),
        ]
        certain = self._derive("certain", "string", first_of(cases, "no"))
        band = next(band for band in self.bands if band.other)
        self._attribute(band.label, compare(certain, "equal", "yes"), band.points)

    def _only_of(self, characters: Collection[str], least_length: int = 1) -> Element:
        codes = np.array(sorted(map(ord, characters)))
        runs = np.split(codes, np.flatnonzero(np.diff(codes) > 1) + 1)
        ranges = "".join(rf"\x{{{run[0]:x}}}-\x{{{run[-1]:x}}}" for run in runs)
        return apply("matches", field(self.text), rf"\A[{ranges}]{{{least_length},}}\z")


class NumberColumn(Column):
    """Numbers. The field is text only if the card expects more in a cell, as in 17.5%, >60 or yes."""

    def _build(self) -> None:
        source = self.source
        multiplied = sum(points for rule, points in self.variable.points.items() if rule.test == "value")
        if source.unit or source.censored or (source.others and multiplied):
            self._read_text()
        else:
            self._read_number()
        if source.levels and not source.others:
            self._refuse(all_of(compare(self.number, "notEqual", x) for x in _forms(source.levels)))
        if source.unseen_special:
            self._refuse(self._among(source.unseen_special))
        listed = [band for band in self.bands if band.categories and not band.other]
        for band in listed:  # first, since a special code also lies in an interval
            self._attribute(
                band.label, self._among(band.categories), self._points(band.points, band.per_unit)
            )
        for band in self.bands:
            if not band.blank and band not in listed:
                self._attribute(band.label, self._interval(band), self._points(band.points, band.per_unit))
        if multiplied and not self.bands[0].per_unit:  # printed as no and yes, though any number is scored
            self._attribute(
                "any other value", element("True"), self._points(self.bands[0].points, multiplied)
            )

    def _read_number(self) -> None:
        source, largest = self.source, sys.float_info.max
        self.number = source.name
        usual = (str.lower, str.upper, str.title)
        marks = [recase(mark) for mark in (*sorted(MISSING_MARKS), *source.missing) for recase in usual]
        marks = [mark for mark in ("NaN", *source.missing, *marks) if source.position(mark) == BLANK]
        finite = element("Interval", closure="closedClosed", leftMargin=-largest, rightMargin=largest)
        self.data_field = element(
            "DataField",
            *[finite] * (not source.infinite),
            *(
                element("Value", value=mark, property="missing")
                for mark in dict.fromkeys(marks)
                if source.blanks and not math.isfinite(parse_number(mark))
            ),
            name=source.name,
            optype="continuous",
            dataType="double",
        )
        self._blank([element("SimplePredicate", field=source.name, operator="isMissing")])

    def _read_text(self) -> None:
        """Derive the cell's number, and its form: "exact", one of `_LIMITS`, or "other"."""
        source, words = self.source, self.variable.words
        self._declare_text()
        codes = [code for code in source.missing if not math.isfinite(parse_number(code))]
        self._spelt(
            *spelling_tables(source, codes, [*sorted(MISSING_MARKS), *map(str.lower, codes)], self._bands_of)
        )

        units = "|".join(map(literal_pattern, self.variable.units))
        end = rf"\s*(?:{units})?\z" if units else r"\z"
        patterns = [("exact", rf"\A({_NUMERAL}){end}")]
        limited = source.censored and (source.others or not source.levels)
        if limited:
            patterns.append((_LIMITS[">="][0], rf"\A({_NUMERAL})\+{end}"))
            for start, sign in SIGNS.items():
                patterns.append((_LIMITS[sign][0], rf"\A{literal_pattern(start)}\s*({_NUMERAL}){end}"))
        forms = [(apply("isIn", field(self.lower), *words), "exact")]
        digits: list[tuple[Element, Expression]] = [
            (apply("equal", field(self.lower), word), str(value)) for word, value in words.items()
        ]
        for name, pattern in patterns:
            test = apply("matches", field(self.text), pattern)
            forms.append((test, name))
            digits.append((test, apply("replace", field(self.text), pattern, "$1")))
        form = self._derive("form", "string", first_of(forms, "other"))
        self.number = self._derive("number", "double", first_of(digits, "0"))

        for sign in _LIMITS if limited else ():
            self._limit(form, sign)
        self._refuse(compare(form, "notEqual", "exact"))
        self._blank([])

    def _limit(self, form: str, sign: str) -> None:
        """A value that is known only to be past a number has points if that settles every rule."""
        low, high = undecided_range(self.variable.points)
        intervals = [band for band in self.bands if not (band.blank or band.categories)]
        edge, band = (high, intervals[-1]) if ">" in sign else (low, intervals[0])
        if band.per_unit:
            return
        if sign == ">":  # ">60" settles both ">= 60" and "> 60", whose edge is the next double
            edge = math.nextafter(edge, -math.inf)
        name, operator = _LIMITS[sign]
        settled = [compare(self.number, operator, edge)] if math.isfinite(edge) else []
        self._attribute(band.label, all_of([compare(form, "equal", name), *settled]), band.points)

    def _blank(self, tests: list[Element]) -> None:
        """The attribute for a cell that meets one of `tests`, or whose number is a code for a blank."""
        codes = _forms(filter(math.isfinite, self.source.missing_numbers))
        tests = [*tests, *(compare(self.number, "equal", code) for code in codes)]
        if tests and self.source.blanks:
            band = next(band for band in self.bands if band.blank)
            self._attribute(band.label, any_of(tests), band.points)
        elif tests:
            self._refuse(any_of(tests))

    def _points(self, points: int, per_unit: float) -> Expression:
        return apply("+", points, apply("*", per_unit, field(self.number))) if per_unit else points

    def _among(self, numbers: Iterable[float]) -> Element:
        return any_of(compare(self.number, "equal", x) for x in _forms(numbers))

    def _interval(self, band: Band) -> Element:
        """A single-precision 0.7 counts as 0.7, though it lies on one side of that."""
        tests, also = [], []
        for edge, closed, side in (
            (band.low, band.low_closed, "greater"),
            (band.high, band.high_closed, "less"),
        ):
            if math.isfinite(edge):
                tests.append(compare(self.number, side + ("OrEqual" if closed else "Than"), edge))
                if (narrow := single_precision(edge)) != edge:
                    inside = (narrow > edge) == (side == "greater")
                    if closed and not inside:
                        also.append(compare(self.number, "equal", narrow))
                    elif inside and not closed:
                        tests.append(compare(self.number, "notEqual", narrow))
        return any_of([all_of(tests), *also])


def _forms(numbers: Iterable[float]) -> list[float]:
    """Each number in double and in single precision."""
    return list(dict.fromkeys(x for number in numbers for x in (float(number), single_precision(number))))
