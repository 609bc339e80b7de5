"""From a raw table and its labels to a Problem: the one path of the estimator, folds and command line."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lcpa.base.arrays import as_weights
from lcpa.base.columns import as_cells, column_names, count_rows, get_columns
from lcpa.base.labels import as_events
from lcpa.card.conditions import Rule, Source, apply_rules
from lcpa.constraints import Constraint
from lcpa.core.problem import DEFAULT_COEF_BOUNDS, Problem
from lcpa.core.result import Result
from lcpa.front.features.binarize import Binning, learn_rules
from lcpa.front.features.by_column import ByColumn, names_used


@dataclass(frozen=True)
class Prepared:
    """A problem, the rules that made its features (None without binarising), and notices on the columns."""

    problem: Problem
    rules: tuple[Rule, ...] | None
    notices: tuple[str, ...]

    def attach(self, result: Result) -> Result:
        """The result of solving `problem`, with cards that score raw rows and with the notices."""
        return replace(attach(result, self.rules), notices=self.notices + result.notices)

    def solve(self, **settings: Any) -> Result:
        """`lcpa.solve`, then `attach`."""
        from lcpa.engine.solve import solve

        return self.attach(solve(self.problem, **settings))


def prepare(
    table: Any,
    y: Any,
    *,
    binarize: Any = False,
    columns: Mapping[str, Any] | None = None,
    feature_bounds: Mapping[Any, Any] | None = None,
    label_name: str | None = None,
    **keywords: Any,
) -> Prepared:
    """Build the Problem for a pandas or Polars frame, a mapping of columns, or an array.

    binarize: False, True, a `Binning` or a `Binarizer`.
    columns: options by column, added to those of `binarize`. `direction` and `required` need no binarising.
    feature_bounds: bounds by feature or column, for use beside one pair of `coef_bounds` for the others.
    keywords: those of `Problem`. In bounds and constraints a column's name stands for its features.
    """
    binning = _as_binning(binarize)
    binning = replace(binning, columns={**binning.columns, **(columns or {})})
    given = keywords.pop("constraints", None) or ()
    constraints = [given] if isinstance(given, Constraint) else list(given)
    shared, own = keywords.pop("coef_bounds", DEFAULT_COEF_BOUNDS), dict(feature_bounds or {})
    if isinstance(shared, Mapping):
        own.update(shared)
        shared = DEFAULT_COEF_BOUNDS
    table = _renamed(table, keywords.pop("feature_names", None))

    notices: tuple[str, ...] = ()
    if binarize:
        n_rows = count_rows(table)
        events, _ = as_events(y, keywords.get("positive"), n_rows)
        weights = as_weights(keywords.get("sample_weight"), n_rows)
        table = get_columns(table, binning.chosen(table))
        rules, notices = learn_rules(table, binning, events, weights, names_used(constraints, own))
        if not rules:
            raise ValueError(" ".join(["no column gives a feature.", *notices[:5]]))
        X = apply_rules(rules, table).values
        if not (constraints or own or binning.columns):
            rules, X = _without_copies(rules, X)
    else:
        rules, X = _plain_features(table, binning)

    by_column = ByColumn(rules)
    constraints = [restated for constraint in constraints for restated in by_column.restate(constraint)]
    problem = Problem(
        X,
        y,
        feature_names=[rule.name for rule in rules],
        coef_bounds=by_column.bounds(shared, own, binning.columns),
        constraints=constraints + by_column.option_constraints(binning.columns),
        **keywords,
    )
    problem.label_name = label_name or problem.label_name
    return Prepared(problem, rules if binarize else None, notices)


def attach(result: Result, rules: Sequence[Rule] | None) -> Result:
    """`result` with cards that score raw rows by `rules`, one for each feature of the problem."""
    if rules is None or not result.pool:
        return result
    rules = tuple(rules)
    others = [card.replace(rules=rules) for card in result.pool[1:]]
    best = result.pool[0].replace(rules=rules, alternatives=others)
    return replace(result, model=best, pool=[best, *others])


def take_rows(table: Any, rows: Any, names: Sequence[str] | None = None) -> dict[str, Any]:
    """Some rows of any table, by position, as a mapping of columns under their own or other `names`."""
    table = _renamed(table, names)
    return {name: column[rows] for name, column in get_columns(table, column_names(table)).items()}


def _as_binning(binarize: Any) -> Binning:
    if isinstance(binarize, bool | np.bool_) or binarize is None:
        return Binning()
    binning = binarize.binning() if hasattr(binarize, "binning") else binarize
    if not isinstance(binning, Binning):
        raise ValueError(f"binarize must be True, False or a Binarizer, not {binarize!r}")
    return binning


def _renamed(table: Any, names: Sequence[str] | None) -> Any:
    if names is None:
        return table
    old = column_names(table)
    if len(set(names)) != len(old):
        raise ValueError(f"feature_names needs {len(old)} different names, one for each column")
    return dict(zip(map(str, names), get_columns(table, old).values(), strict=True))


def _without_copies(rules: tuple[Rule, ...], X: np.ndarray) -> tuple[tuple[Rule, ...], np.ndarray]:
    """Of features equal in every row keep the shortest name, so that a pool holds real alternatives."""
    first: dict[bytes, int] = {}
    for j in sorted(range(len(rules)), key=lambda j: (len(rules[j].name), rules[j].name)):
        first.setdefault(np.packbits(X[:, j]).tobytes(), j)
    kept = sorted(first.values())
    return (rules, X) if len(kept) == len(rules) else (tuple(rules[j] for j in kept), X[:, kept])


def _plain_features(table: Any, binning: Binning) -> tuple[tuple[Rule, ...], np.ndarray]:
    """Each column as it is, in the narrowest type that holds them all."""
    for name, option in binning.columns.items():
        if option.cuts or option.categorical or option.missing:
            raise ValueError(f"column {name!r}: cuts, categorical and missing codes need {_BINARIZE}")
    vectors = {}
    for name, column in get_columns(table, binning.chosen(table)).items():
        whole = isinstance(column, np.ndarray) and column.dtype.kind in "biu"
        vectors[name] = column if isinstance(column, np.ndarray) and whole else _plain_numbers(name, column)
    if not vectors:
        raise ValueError("the table has no feature columns")
    X = np.empty(
        (count_rows(vectors), len(vectors)), np.result_type(*{v.dtype for v in vectors.values()}), "F"
    )
    for j, vector in enumerate(vectors.values()):
        X[:, j] = vector
    return tuple(Rule(Source(name)) for name in vectors), X


def _plain_numbers(name: str, column: Any) -> np.ndarray:
    values, blank = Source(name).read(column)
    for row in np.flatnonzero(np.isnan(values))[:1]:
        found = "a blank" if blank[row] else repr(as_cells(column[row : row + 1]).texts[0])
        raise ValueError(
            f"column {name!r} has {found} in data row {row + 1}, where a finite number is needed. "
            f"Text and blanks need {_BINARIZE}; or leave the column out"
        )
    return values


_BINARIZE = "--binarize (binarize=True in Python)"
