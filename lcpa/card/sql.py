"""A card as a SQL expression, built with sqlglot, which quotes a user's text as each database needs.

Each column gives one CASE: its points, or NULL if the cell cannot be scored, which makes the sum NULL.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, reduce
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.dialects.dialect import Dialect

from lcpa.base.columns import MISSING_MARKS, code_cells
from lcpa.base.numerals import SIGNS, format_number, single_precision
from lcpa.card.conditions import COMPARISONS, Rule, undecided_range
from lcpa.card.data import CardData
from lcpa.card.exports import Variable, check_output, variables_of

Sql = Any  # a sqlglot expression
Branches = list[tuple[Sql, Any]]  # the WHEN and THEN parts of a CASE

_EXP_LIMIT = 700  # some databases raise an error when EXP overflows or underflows, a little past this
_ALIASES = {"postgresql": "postgres", "mariadb": "mysql"}
# MySQL, Spark and BigQuery take "age" for a string, and SQL Server ignores letter case. This is an error in
# each of them, and true in standard SQL.
_STANDARD_ONLY = "(CAST('a' AS VARCHAR) <> 'A') IS TRUE"
_NUMERAL = "^-?([0-9]+[.]?[0-9]*|[.][0-9]+)(e[-+]?[0-9]+)?$"


def as_sql(card: CardData, dialect: str | None = None, output: str = "risk") -> str:
    """See `Scorecard.to_sql`."""
    check_output(card, output)
    if dialect is not None:
        dialect = _ALIASES.get(str(dialect).lower(), str(dialect).lower())
        if not dialect or Dialect.get(dialect) is None:
            raise ValueError(f"unknown SQL dialect {dialect!r}; use sqlite, duckdb, postgres or mysql")
    # A 0/1 feature may be a boolean column.
    spans = {card.feature_names[j]: span for j, span in card.ranges.items()}
    binary = {name for name, (least, most, whole) in spans.items() if whole and least >= 0 and most <= 1}
    terms = [
        _Column(variable, dialect).points(variable.source.name in binary or variable.source.name not in spans)
        for variable in variables_of(card)
    ]
    result = _sum([card.base_points] * bool(card.base_points or not terms) + terms)
    if output == "risk":
        unbounded = any(rule.test == "value" and rule.name not in binary for rule in card.used_rules)
        result = _risk(card, result, unbounded)
    if dialect is None and terms:
        result = _case([(_sql(_STANDARD_ONLY), result)])
    return str(exp.Paren(this=result).sql(dialect or "postgres", pretty=True, max_text_width=200))


def _risk(card: CardData, score: Sql, unbounded: bool) -> Sql:
    parts = {"scale": float(card.scale), "score": score, "intercept": float(card.intercept)}
    log_odds = _sql("CAST(:scale AS DOUBLE) * (:score + :intercept)", **parts)
    risk = _sql("1 / (1 + EXP(-(:x)))", x=log_odds)
    largest = abs(card.scale) * (abs(card.base_points + card.intercept) + sum(map(abs, card.points.values())))
    if largest <= _EXP_LIMIT and not unbounded:
        return risk
    return _sql(
        "CASE WHEN :x < -:most THEN 0 WHEN :x > :most THEN 1 ELSE :risk END",
        x=log_odds,
        most=_EXP_LIMIT,
        risk=risk,
    )


class _Column:
    """One column's points. None as the `dialect` keeps to what SQLite, DuckDB and PostgreSQL share."""

    def __init__(self, variable: Variable, dialect: str | None) -> None:
        self.variable, self.source, self.dialect = variable, variable.source, dialect
        self.cell = exp.column(self.source.name, quoted=True)
        self.text = _sql("TRIM(CAST(:x AS TEXT))", x=self.cell)
        self.lower = _sql("LOWER(:x)", x=self.text)

    def points(self, may_be_boolean: bool) -> Sql:
        source = self.source
        if source.kind != "number":
            return self._of_category()
        blanks = self._lookup(
            self.lower,
            {text.lower(): self.variable.blank for text in (*sorted(MISSING_MARKS), *source.missing)},
        )
        branches = [(_sql(":x IS NULL", x=self.cell), self.variable.blank), *blanks] if source.blanks else []
        if source.unit or source.censored:
            return _case([*branches, self._of_measurement()])
        plain = may_be_boolean and any(rule.test == "value" for rule in self.variable.points)
        if plain or (source.levels and set(source.levels) <= {0, 1}):
            # Through text, since PostgreSQL casts no boolean to a number.
            words = list(self.variable.words)
            read = source.read(code_cells(words)).values.tolist()
            slope = self.variable.points.get(Rule(source), 0) if plain else 0
            points = {
                w: self.variable.total(v) + slope * int(v) for w, v in zip(words, read, strict=True) if v == v
            }
            branches += self._lookup(self.lower, points)
            number, valid = _sql("CAST(:x AS DOUBLE)", x=self.text), self._is_numeral(self.lower)
        else:
            # SQLite and MySQL cast any word to 0.
            number = _sql("CAST(:x AS DOUBLE)", x=self.cell)
            valid = (
                self._is_numeral(self.lower)
                if self.dialect == "mysql"
                else _sql(":x = :y", x=self.cell, y=number)
            )
        return _case([*branches, (valid, _case(self._of_number(number)))])

    def _of_category(self) -> Sql:
        source, points = self.source, self.variable.of_category
        # SQLite lowers only ASCII letters, and a REAL column spells 1 as 1.0.
        cased = [
            form(t)
            for t in source.by_spelling
            if not t.isascii()
            for form in (str.lower, str.upper, str.title)
        ]
        texts = [*source.by_spelling, *cased, *(key for key in source.by_key if len(key) < 2)]
        exact = {text: points(source.position(text)) for text in texts}
        exact = {f"{text}.0": value for text, value in exact.items() if text.isdecimal()} | exact
        if source.others and self.dialect in (None, "sqlite"):
            exact.setdefault(
                source.name, None
            )  # SQLite takes the name of a column that it lacks for a string
        keys = [key + end for key, k in source.by_key.items() for end in ("", ".") if k >= 0 or not end]
        folded = {
            text: points(source.position(text)) for text in (*keys, *sorted(MISSING_MARKS)) if len(text) > 1
        }
        folded |= {text: points(source.by_key[text]) for text in folded if text in source.by_key}
        if not (source.others or source.missing):
            exact = {text: value for text, value in exact.items() if value is not None}
            folded = {text: value for text, value in folded.items() if value is not None}
        branches = [(_sql(":x IS NULL", x=self.cell), self.variable.blank)] * (source.blanks or source.others)
        branches += self._lookup(self.text, exact) + self._lookup(self.lower, folded)
        return _case(branches, points(source.other))

    def _of_number(self, number: Sql) -> Branches:
        source, branches = self.source, []
        if finite := [code for code in source.missing_numbers if math.isfinite(code)]:
            branches.append((_among(number, finite), self.variable.blank))
        terms = [
            _sql(":points * :x", points=points, x=number)
            if rule.test == "value"
            else _case([(_condition(rule, number), points)], 0)
            if rule.test in COMPARISONS
            else points * (rule.test == "present")
            for rule, points in self.variable.points.items()
        ]
        # Databases order NaN above every number, where it would meet each threshold.
        closed = source.levels and not source.others
        known = _among(number, source.levels) if closed else _sql("ABS(:x) <= 1e308", x=number)
        return [*branches, (known, _sum(terms))]

    def _of_measurement(self) -> tuple[Sql, Sql]:
        """For text such as 17.5% or >60."""
        marks = [*self.variable.units, *sorted(set("".join(SIGNS) + "+") if self.source.censored else ())]
        digits = _sql("TRIM(:x)", x=_without(self.text, marks))
        number, branches = _sql("CAST(:x AS DOUBLE)", x=digits), []
        low, high = undecided_range(self.variable.points)
        for start, sign in (SIGNS | {"+": ">="}).items() if self.source.censored else ():
            side = 1 if ">" in sign else -1
            edge = high if side > 0 else low
            if sign == ">":  # ">60" settles both ">= 60" and "> 60", whose edge is the next double
                edge = min(edge, math.nextafter(edge, -math.inf), key=lambda form: len(repr(form)))
            test = {">": ">=", ">=": ">=", "<": "<=", "<=": "<"}[sign]
            settled = _sql(f":x {test} :y", x=number, y=max(-1e308, min(edge, 1e308)))
            written = _sql(":x LIKE :y", x=self.text, y="%_+%" if start == "+" else f"{start}%")
            branches.append((written, _case([(settled, self.variable.total(side * math.inf))])))
        return self._is_numeral(digits), _case(branches + self._of_number(number))

    def _substring(self, text: Sql, start: int, length: int) -> Sql:
        if self.dialect is None:
            return exp.Anonymous(this="SUBSTR", expressions=[_node(part) for part in (text, start, length)])
        return exp.Substring(this=_node(text), start=_node(start), length=_node(length))

    def _is_numeral(self, text: Sql) -> Sql:
        if self.dialect == "mysql":  # MariaDB has no REGEXP_LIKE
            return _sql(
                ":x = 1", x=exp.Anonymous(this="REGEXP_INSTR", expressions=[_node(text), _node(_NUMERAL)])
            )
        if self.dialect in ("postgres", "duckdb"):
            return exp.RegexpLike(this=_node(text), expression=_node(_NUMERAL))
        if self.dialect == "sqlite":
            return _sql(":x = CAST(:x AS DOUBLE)", x=text)
        return _sql(
            ":first IN ('-', '.', '0', '1', '2', '3', '4', '5', '6', '7', '8', '9') "
            "AND NOT :x IN ('-', '.', '-.') AND :rest IN ('', '.', 'e-', 'e+', '.e-', '.e+')",
            x=text,
            first=self._substring(text, 1, 1),
            rest=_without(self._substring(text, 2, 400), "0123456789"),
        )

    def _lookup(self, text: Sql, points: Mapping[str, int | None]) -> Branches:
        if self.dialect == "mysql":  # whose = ignores letter case and accents
            text = _sql("CAST(:x AS BINARY)", x=text)
        groups: dict[int | None, list[str]] = {}
        for spelling, value in points.items():
            groups.setdefault(value, []).append(spelling)
        return [
            (exp.In(this=_node(text), expressions=list(map(_node, texts))), value)
            for value, texts in groups.items()
        ]


def _condition(rule: Rule, number: Sql) -> Sql:
    symbol, compare = COMPARISONS[rule.test]
    operand, narrow = rule.operand, single_precision(rule.operand)
    condition = _sql(f":x {symbol} :y", x=number, y=operand)
    if compare(narrow, operand) == compare(operand, operand):
        return condition
    template = ":test OR :x = :y" if compare(operand, operand) else ":test AND :x <> :y"
    return _sql(template, test=condition, x=number, y=narrow)


def _among(number: Sql, values: Iterable[float]) -> Sql:
    forms = dict.fromkeys(form for value in values for form in (float(value), single_precision(value)))
    return exp.In(this=_node(number), expressions=list(map(_node, forms)))


def _without(text: Sql, parts: Iterable[str]) -> Sql:
    return reduce(lambda rest, part: _sql("REPLACE(:x, :part, '')", x=rest, part=part), parts, text)


def _case(branches: Branches, default: Any = None) -> Sql:
    ifs = [exp.If(this=_node(when), true=_node(then)) for when, then in branches]
    return exp.Case(ifs=ifs, default=None if default is None else _node(default)) if ifs else _node(default)


def _sum(terms: Sequence[Any]) -> Sql:
    return reduce(lambda left, right: exp.Add(this=left, expression=right), map(_node, terms))


@cache
def _template(text: str) -> Sql:
    return sqlglot.parse_one(text)


def _sql(template: str, **parts: Any) -> Sql:
    """A fixed piece of SQL with expressions or constants in place of each `:name`."""
    return _template(template).transform(
        lambda node: _node(parts[node.name]) if isinstance(node, exp.Placeholder) else node
    )


def _node(value: Any) -> Sql:
    if isinstance(value, str):
        return exp.Literal.string(value)
    if isinstance(value, int | float):
        # With an exponent a literal is a double; without, a decimal, which some databases round on casting.
        digits = format_number(abs(value))
        literal = exp.Literal(this=digits + "e0" * ("." in digits and "e" not in digits), is_string=False)
        return exp.Neg(this=literal) if value < 0 else literal
    return exp.Null() if value is None else value.copy()
