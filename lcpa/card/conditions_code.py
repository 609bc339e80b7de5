"""Rules spelled in Python and SQL, for exported cards. Names and levels are always quoted."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from lcpa.base.columns import MISSING_MARKS, TRUTH, format_number
from lcpa.card.conditions import Rule, Source

#: Defines `_read`, which `python_read` calls. It imports nothing, and may be indented into a function.
PYTHON_READER = f'''\
def _read(row, name, kind, levels, blanks, missing):
    """One cell as a number or a level, None if blank; ValueError if the card cannot score it."""
    cell = row[name]
    text = "" if cell is None else str(cell).strip()
    if not isinstance(cell, str):
        text = text.lower() if text in ("True", "False") else text.removesuffix(".0")
    if kind == "number":
        try:
            value = None if "_" in text else float({{"true": 1, "false": 0}}.get(text.lower(), text))
        except ValueError:
            value = None
    elif kind == "boolean":
        truth = {TRUTH!r}.get(text.lower())
        value = None if truth is None else levels[int(truth)]
    else:
        value = text
    if value not in missing and value is not None:
        if value in levels or (kind == "number" and not levels and abs(value) < float("inf")):
            return value
    marks = {" ".join(sorted(MISSING_MARKS))!r}.split(" ")
    if blanks and (text.lower() in marks or text in missing or value in missing):
        return None
    raise ValueError(f"cannot score {{name}} = {{cell!r}}: training had no such value")
'''


def python_read(source: Source, row: str = "row") -> str:
    """An expression for this column's cell in the mapping `row`. It needs `PYTHON_READER`."""
    missing = (*source.missing, *source.missing_numbers)
    return f"_read({row}, {source.name!r}, {source.kind!r}, {source.levels!r}, {source.blanks}, {missing!r})"


def python_rule(rule: Rule, cell: str) -> str:
    """An expression for the feature's value, where the variable `cell` holds `python_read`'s result."""
    if rule.test == "missing":
        return f"({cell} is None)"
    if rule.test == "at_least":
        return f"({cell} is not None and {cell} >= {format_number(rule.value)})"
    if rule.test == "equals":
        return f"({cell} == {rule.value!r})" if len(rule.matches) == 1 else f"({cell} in {rule.matches!r})"
    return f"({cell} == {rule.source.levels[1]!r})" if rule.source.kind == "boolean" else cell


def sql_name(name: str) -> str:
    """A quoted SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def sql_rule(rule: Rule) -> str:
    """A numeric SQL expression for the feature, in rows where `sql_scorable` holds."""
    source = rule.source
    if rule.test == "value" and source.kind == "number":
        return sql_name(source.name)
    if rule.test == "missing":
        condition = _sql_blank(source)
    elif rule.test == "at_least":
        condition = f"{sql_name(source.name)} >= {format_number(rule.value)}"
        if source.missing_numbers:
            condition += f" AND NOT ({_sql_blank(source)})"
    else:
        condition = _sql_among(source, source.levels[1:] if rule.test == "value" else rule.matches)
    return f"CASE WHEN {condition} THEN 1 ELSE 0 END"


def sql_scorable(source: Source) -> str:
    """A SQL condition that is true where the card can score this column, and false or NULL elsewhere.

    A numeric column must have a numeric type, with NULL or a missing code for a blank.
    """
    if source.levels:
        known = _sql_among(source, source.levels)
    else:
        # Databases order NaN, and SQLite text, above every number, where they would meet each threshold.
        known = f"{sql_name(source.name)} BETWEEN -1e308 AND 1e308"
    if source.blanks:
        return f"({known} OR {_sql_blank(source)})"
    return f"({known} AND NOT ({_sql_blank(source)}))" if source.missing else known


def _sql_text(source: Source) -> str:
    return f"TRIM(CAST({sql_name(source.name)} AS VARCHAR))"


def _sql_list(values: Iterable[Any]) -> str:
    quoted = ("'" + v.replace("'", "''") + "'" if isinstance(v, str) else format_number(v) for v in values)
    return f"({', '.join(quoted)})"


def _sql_among(source: Source, levels: Iterable[Any]) -> str:
    if source.kind == "boolean":
        truths = {source.levels.index(level) for level in levels}
        spellings = [text for text, truth in (TRUTH | {"1.0": 1, "0.0": 0}).items() if truth in truths]
        return f"LOWER({_sql_text(source)}) IN {_sql_list(spellings)}"
    return f"{sql_name(source.name) if source.kind == 'number' else _sql_text(source)} IN {_sql_list(levels)}"


def _sql_blank(source: Source) -> str:
    tests = [f"{sql_name(source.name)} IS NULL"]
    if source.kind != "number":
        marks = MISSING_MARKS - {level.lower() for level in source.levels}
        tests.append(f"LOWER({_sql_text(source)}) IN {_sql_list(sorted(marks))}")
        if source.missing:
            tests.append(f"{_sql_text(source)} IN {_sql_list(source.missing)}")
    elif source.missing_numbers:
        tests.append(f"{sql_name(source.name)} IN {_sql_list(source.missing_numbers)}")
    return " OR ".join(tests)
