"""A card as a SQL expression.

Each column gives one CASE: its points, or NULL, which makes the sum NULL. A branch takes only cells that the
card is certain to read in one way, and where it lists spellings, the card itself is asked for their points.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from typing import Any

from sqlglot import exp

from lcpa.base.columns import MISSING_MARKS, cell_text
from lcpa.base.numerals import SIGNS, format_number, parse_number, single_precision
from lcpa.card import alphabets
from lcpa.card.conditions import COMPARISONS, Rule, undecided_range
from lcpa.card.data import CardData
from lcpa.card.exports import Variable, check_output, offset_column, variables_of
from lcpa.card.fitted_to import nothing_found
from lcpa.card.spellings import Meanings, category_tables, spelling_tables
from lcpa.card.sql_dialects import Dialect, dialect_named
from lcpa.card.sql_syntax import Branches, Sql, among, case, sql, total

_EXP_LIMIT = 700  # some databases raise an error when EXP overflows or underflows, a little past this
# MySQL, Spark and BigQuery take "age" for a string, and SQL Server ignores letter case. This is an error in
# each of them, and true in standard SQL.
_STANDARD_ONLY = "(CAST('a' AS VARCHAR) <> 'A') IS TRUE"
# A remark can name a user's column, which must not end the comment or pass for a quote or a parameter.
_NOT_IN_COMMENT = re.compile(r"[^\w ,.:]|:(?! )")
_INFINITIES = ("inf", "-inf", "infinity", "-infinity")


def as_sql(
    card: CardData, dialect: str | None = None, output: str = "risk", horizon: float | None = None
) -> str:
    """See `Scorecard.to_sql`."""
    check_output(card, output, horizon)
    database = dialect_named(dialect)
    # A 0/1 feature may be a boolean column.
    spans = {card.feature_names[j]: span for j, span in card.ranges.items()}
    binary = {name for name, (least, most, whole) in spans.items() if whole and least >= 0 and most <= 1}
    terms = []
    for variable in variables_of(card):
        name = variable.source.name
        if variable.source.kind == "number":
            terms.append(_NumberColumn(variable, database).points(name in binary or name not in spans))
        else:
            terms.append(_CategoryColumn(variable, database).points())
    result = total([card.base_points] * bool(card.base_points or not terms) + terms)
    if output == "risk":
        unbounded = any(rule.test == "value" and rule.name not in binary for rule in card.used_rules)
        result = _risk(card, _log_odds(card, result, database), unbounded or card.has_offset, horizon)
    if dialect is None and (terms or card.has_offset):
        result = case([(sql(_STANDARD_ONLY), result)])
    remarks = [nothing_found(card)]
    if output == "risk" and card.horizon is not None:
        remarks.append(f"The risk by {format_number(card.horizon if horizon is None else horizon)}.")
    comments = [f"/* {_NOT_IN_COMMENT.sub('', remark)} */\n" for remark in remarks if remark]
    return "".join(comments) + database.write(exp.Paren(this=result))


def _log_odds(card: CardData, score: Sql, dialect: Dialect) -> Sql:
    parts = {"scale": float(card.scale), "score": score, "intercept": float(card.intercept)}
    log_odds = sql("CAST(:scale AS DOUBLE) * (:score + :intercept)", **parts)
    if not card.has_offset:
        return log_odds
    source = offset_column(card)
    offset = _NumberColumn(Variable(source, {Rule(source): 1}), dialect).points(may_be_boolean=False)
    return sql("(:x + :offset)", x=log_odds, offset=offset)


def _risk(card: CardData, log_odds: Sql, unbounded: bool, horizon: float | None) -> Sql:
    if horizon is None or horizon == card.horizon:
        risk, greatest = sql("1 / (1 + EXP(-(:x)))", x=log_odds), 1.0
    else:
        share = card.hazard_shares[card.horizons.index(horizon)]
        risk = sql("1 - POWER(1 + EXP(:x), -:share)", x=log_odds, share=share)
        greatest = -math.expm1(-share * _EXP_LIMIT)
    largest = abs(card.scale) * (abs(card.base_points + card.intercept) + sum(map(abs, card.points.values())))
    if largest <= _EXP_LIMIT and not unbounded:
        return risk
    return sql(
        "CASE WHEN :x < -:most THEN 0 WHEN :x > :most THEN :greatest ELSE :risk END",
        x=log_odds,
        most=_EXP_LIMIT,
        greatest=greatest,
        risk=risk,
    )


class _Column:
    """What columns of numbers and of categories share: cells that are known by their spelling."""

    def __init__(self, variable: Variable, dialect: Dialect) -> None:
        self.variable, self.source, self.dialect = variable, variable.source, dialect
        self.cell = exp.column(self.source.name, quoted=True)
        self.text = dialect.text(self.cell)

    def _null(self) -> Branches:
        needed = self.source.blanks or self.source.others
        return [(sql(":x IS NULL", x=self.text), self.variable.blank)] * needed

    def _is_finite(self, number: Sql) -> Sql:
        """Databases order NaN above every number, where it would meet each threshold."""
        return sql("ABS(:x) <= :largest", x=number, largest=self.dialect.largest)

    def _spelt(self, exact: Meanings, any_case: Meanings) -> Branches:
        """Branches for the two `spelling_tables`."""
        dialect = self.dialect
        # Databases disagree on the lower case of letters beyond ASCII, and some turn one into an i.
        is_ascii = dialect.only_of(self.text, {c for key in any_case for c in key + key.upper()})
        lower = dialect.lower(self.text)
        branches = _grouped(exact, lambda group: dialect.is_one_of(self.text, group))
        branches += _grouped(any_case, lambda group: exp.and_(dialect.is_one_of(lower, group), is_ascii))
        return branches if dialect.has_exact_lookups else self._guarded(branches)

    def _guarded(self, branches: Branches) -> Branches:
        """Branches that a collation could mislead, after the dialect's guard against one."""
        return [*self.dialect.collation_guard(self.text), *branches] if branches else []


class _CategoryColumn(_Column):
    def points(self) -> Sql:
        source = self.source
        spelt = self._spelt(*category_tables(source, self.variable.of_cells))
        # A card reads the DECIMAL 1.00 as the category "1", but not so the text "1.00".
        numbers = [x for x in map(parse_number, source.by_spelling | source.by_key) if math.isfinite(x)]
        of_numbers = dict(zip(numbers, self.variable.of_cells(numbers), strict=True))
        if (numeric := self.dialect.is_stored_number(self.cell)) is None:
            listed = [*spelt, *self._padded(of_numbers)]
        else:
            listed = [*[(numeric, self._of_stored_number(of_numbers))] * bool(numbers), *spelt]
        return case([*self._null(), *listed, *self._guarded(self._unlisted())])

    def _of_stored_number(self, points: Mapping[float, float | None]) -> Sql:
        dialect = self.dialect
        number = dialect.double(self.cell if dialect.casts_booleans else self.text)
        listed = _grouped(points, lambda group: _among(number, group))
        return case([*listed, *[(self._is_finite(number), self.variable.unlisted)] * self.source.others])

    def _padded(self, points: Mapping[float, float | None]) -> Branches:
        """For 1.0 and 1.00, in a dialect that cannot ask for the column's type.

        Only a number is equal to the text "1" as well. A boolean is not asked that, since it is an error for
        an ENUM of yes and no.
        """
        source, branches = self.source, []
        for number, value in points.items():
            text = cell_text(number)
            if source.kind == "text":
                value = case([(among(self.cell, [text]), value)]) if text in source.positions else None
            trimmed = self.dialect.trim("RTRIM", self.text, "0")
            branches.append((self.dialect.is_one_of(trimmed, [text + "." * number.is_integer()]), value))
        return branches

    def _unlisted(self) -> Branches:
        """The branches for a category that a typed-in card does not list."""
        source, dialect = self.source, self.dialect
        if not source.others:
            return []
        texts = [*source.by_spelling, *source.by_key]
        characters = alphabets.judged_characters(texts, every_script=dialect.has_ranges)
        doubtful = [
            sql(":a AND LENGTH(:x) >= :n", a=dialect.only_of(self.text, letters), x=self.text, n=length)
            for letters, length in alphabets.unlisted_spellings(texts, characters)
        ]
        is_ascii = dialect.only_of(self.text, alphabets.ASCII)
        return [
            # SQLite takes the name of a column that it lacks for a string.
            *[(dialect.is_one_of(self.text, [source.name]), None)] * (dialect.name in (None, "sqlite")),
            *[(is_ascii, self.variable.unlisted)] * bool(doubtful),
            *((test, None) for test in doubtful),
            (dialect.only_of(self.text, characters), self.variable.unlisted),
        ]


class _NumberColumn(_Column):
    def points(self, may_be_boolean: bool) -> Sql:
        source, dialect = self.source, self.dialect
        plain = may_be_boolean and any(rule.test == "value" for rule in self.variable.points)
        boolean = plain or bool(source.levels and set(source.levels) <= {0, 1})
        measured = bool(source.unit or source.censored)
        codes = [code for code in source.missing if not math.isfinite(parse_number(code))]
        keys = [*sorted(MISSING_MARKS), *map(str.lower, codes)] * source.blanks
        keys += [*self.variable.words] * boolean + [*_INFINITIES] * source.infinite
        spelt = self._spelt(*spelling_tables(source, codes, keys, self.variable.of_cells))

        through_text = boolean and not dialect.casts_booleans
        number = dialect.double(self.text if through_text else self.cell)
        if dialect.has_numeric_type(self.cell) is None and (through_text or measured):
            valid = dialect.is_numeral(self.text)
        else:
            valid = dialect.is_number(self.cell)
        with_marks = self._guarded([self._of_measurement()]) if measured else []
        return case([*self._null(), *spelt, (valid, case(self._of_number(number))), *with_marks])

    def _of_number(self, number: Sql) -> Branches:
        source, branches = self.source, []
        if finite := [code for code in source.missing_numbers if math.isfinite(code)]:
            branches.append((_among(number, finite), self.variable.blank))
        codes = {code: self.variable.total(code) for code in source.special} | dict.fromkeys(
            source.unseen_special
        )
        branches += _grouped(codes, lambda group: _among(number, group))
        terms = [
            sql(":points * :x", points=points, x=number)
            if rule.test == "value"
            else case([(_condition(rule, number), points)], 0)
            if rule.test in COMPARISONS
            else points * (rule.test == "present")
            for rule, points in self.variable.points.items()
        ]
        closed = source.levels and not source.others
        known = _among(number, source.levels) if closed else self._is_finite(number)
        return [*branches, (known, total(terms))]

    def _of_measurement(self) -> tuple[Sql, Sql]:
        """For text such as 17.5% or >60. Its form is the text with # for the number, and @ for the unit."""
        source, dialect, units = self.source, self.dialect, self.variable.units
        signs = SIGNS if source.censored and (source.others or not source.levels) else {}
        digits = sql("TRIM(:x)", x=self._replaced(self.text, [*units, *signs, *"+" * bool(signs)], ""))
        form = sql("REPLACE(:x, :digits, '#')", x=self._replaced(self.text, units, "@"), digits=digits)
        ends = ["", "@", " @"] if units else [""]
        starts = {
            sign: [f"{start}{space}#" for start in signs if signs[start] == sign for space in ("", " ")]
            for sign in signs.values()
        }
        if signs:
            starts[">="].append("#+")

        number = sql("CAST(:x AS DOUBLE)", x=digits)
        branches = [(dialect.is_one_of(form, ["#" + end for end in ends]), case(self._of_number(number)))]
        for sign, written in starts.items():
            forms = [start + end for start in written for end in ends]
            branches.append((dialect.is_one_of(form, forms), self._of_limit(sign, number)))
        return dialect.is_numeral(digits), case(branches)

    def _of_limit(self, sign: str, number: Sql) -> Sql:
        """The points of a value that is known only to be past `number`, if that settles every rule."""
        low, high = undecided_range(self.variable.points)
        side, largest = 1 if ">" in sign else -1, self.dialect.largest
        edge = high if side > 0 else low
        if sign == ">":  # ">60" settles both ">= 60" and "> 60", whose edge is the next double
            edge = min(edge, math.nextafter(edge, -math.inf), key=lambda form: len(repr(form)))
        test = {">": ">=", ">=": ">=", "<": "<=", "<=": "<"}[sign]
        settled = sql(f":x {test} :y", x=number, y=max(-largest, min(edge, largest)))
        return case([(settled, self.variable.total(side * math.inf))])

    def _replaced(self, text: Sql, parts: Iterable[str], new: str) -> Sql:
        def replace(rest: Sql, part: str) -> Sql:
            return sql("REPLACE(:x, :part, :new)", x=rest, part=self.dialect.literal(part), new=new)

        return reduce(replace, parts, text)


def _grouped(points: Mapping[Any, float | None], test: Callable[[list[Any]], Sql]) -> Branches:
    """One branch for all the cells that have the same points."""
    groups: dict[float | None, list[Any]] = {}
    for cell, value in points.items():
        groups.setdefault(value, []).append(cell)
    return [(test(cells), value) for value, cells in groups.items()]


def _condition(rule: Rule, number: Sql) -> Sql:
    symbol, compare = COMPARISONS[rule.test]
    operand, narrow = rule.operand, single_precision(rule.operand)
    condition = sql(f":x {symbol} :y", x=number, y=operand)
    if compare(narrow, operand) == compare(operand, operand):
        return condition
    template = ":test OR :x = :y" if compare(operand, operand) else ":test AND :x <> :y"
    return sql(template, test=condition, x=number, y=narrow)


def _among(number: Sql, values: Iterable[float]) -> Sql:
    return among(
        number, dict.fromkeys(x for value in values for x in (float(value), single_precision(value)))
    )
