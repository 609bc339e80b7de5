"""A problem, but for its data, in the plain form that proofs hold and the checker reads."""

import math
from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import Any

import numpy as np

from lcpa.base.arrays import is_sparse
from lcpa.core.problem import Problem
from lcpa.proof.checker.readers import IN_TABLE, MOST_FEATURES, MOST_TERMS

_BLOCK = 1 << 16  # values that a cache holds
_MOST_VALUES = 200_000_000  # in the table, which the checker holds as doubles, a few times over


def check_statable(problem: Problem) -> None:
    """Raise ValueError unless the checker can take the problem."""
    if problem.point_rules:
        kind = type(problem.point_rules[0]).__name__
        raise ValueError(f"a proof covers linear constraints only, and {kind} is not one")
    problem.require_logistic_loss("a proof")
    problem.require_whole_points("a proof")
    d, groups = problem.n_features, sum(len(row.groups) for row in problem.rows)
    if d > MOST_FEATURES or d * problem.n_rows > _MOST_VALUES:
        raise ValueError(
            f"a proof covers at most {MOST_FEATURES:,} features and {_MOST_VALUES:,} values, and this table "
            f"has {problem.n_rows:,} rows of {d:,}"
        )
    if (len(problem.rows) + groups) * (2 * d + groups) > MOST_TERMS:
        raise ValueError(
            f"a proof cannot state {len(problem.rows):,} constraints and {groups:,} groups on {d:,} features"
        )


def statement_of(problem: Problem) -> dict[str, Any]:
    """Ready for JSON. The limits of constraints include their tolerance."""
    d, groups = problem.n_features, [group for row in problem.rows for group in row.groups]
    rows, risks = ([row for row in problem.rows if row.logit == logit] for logit in (False, True))
    weights, first = [], 0
    for row in rows:
        counted = dict.fromkeys(range(first, first + len(row.groups)), 1)
        first += len(row.groups)
        weights.append(_dense(row.coef, d) + _dense(row.used, d) + _dense(counted, len(groups)))
    has_magnitudes = any(row.magnitude for row in rows)
    unlimited = problem.free_scale or problem.intercept_bounds is None
    return {
        "features": list(problem.feature_names),
        "risks": _risks_of(problem),
        "horizon": horizon_of(problem),
        "offset": problem.offset is not None,
        "scale": 0 if problem.free_scale else problem.scale,
        "size": [problem.min_size, problem.max_size],
        "intercept": ["-inf", "inf"] if unlimited else list(problem.intercept_range),
        "points": [list(pair) for pair in zip(problem.low.tolist(), problem.high.tolist(), strict=True)],
        "penalty": problem.penalties.tolist(),
        "costs": _costs_of(problem),
        "groups": [_dense(dict.fromkeys(group, 1), d) for group in groups],
        "rows": weights,
        "magnitudes": [_dense(row.magnitude, d) for row in rows] if has_magnitudes else None,
        "row_limits": [plain(row.limits) for row in rows],
        "examples": [_dense(row.coef, d) for row in risks],
        "example_limits": [plain(row.limits) for row in risks],
    }


def _costs_of(problem: Problem) -> list[dict[str, Any]]:
    """A table for each set of features that share their range and its costs."""
    tables: dict[tuple[int, bytes], dict[str, Any]] = {}
    for j, costs in sorted(problem.extra_costs.items()):
        key = (int(problem.low[j]), costs.tobytes())
        if key not in tables:
            tables[key] = {"features": [], "costs": plain(costs)}
        tables[key]["features"].append(j)
    return list(tables.values())


def horizon_of(problem: Problem) -> float | None:
    """The time by which the problem's event counts, if it has follow-up."""
    return None if problem.follow_up is None else problem.follow_up.horizons[-1]


def _risks_of(problem: Problem) -> dict[str, Any] | str | None:
    """A linear model is stated in place of its risks, whose last digits would differ between machines."""
    source = problem.risk_source
    if source is None:
        return None
    if source.coef is None:
        return IN_TABLE
    link = "cloglog" if source.kind == "hazards" else "logit"
    return {"link": link, "coef": list(map(float, source.coef)), "intercept": float(source.intercept)}


def table_digest(problem: Problem) -> str:
    """The checker's `Table.digest`, without a copy of the table. Stated risks are not in it."""
    ones, others, values = sha256(), sha256(), sha256()
    X = problem.X.tocsr() if is_sparse(problem.X) else problem.X
    step = 8 * max(_BLOCK // (8 * problem.n_features), 1)  # rows that fill whole bytes
    for start in range(0, problem.n_rows, step):
        block = X[start : start + step].toarray() if is_sparse(X) else X[start : start + step]
        is_one = block == 1
        is_other = (block != 0) ^ is_one
        ones.update(np.packbits(is_one).data)
        others.update(np.packbits(is_other).data)
        if is_other.any():
            values.update(block[is_other].astype("<f8").data)
    columns = (
        np.ones(problem.n_rows) if problem.weights is None else problem.weights,
        problem.risks if _risks_of(problem) == IN_TABLE else None,
        None if problem.follow_up is None else problem.follow_up.label_weights,
        problem.offset,
    )
    parts = [sha256(np.array(X.shape, "<i8").data), ones, others, values, sha256(problem.y.astype("u1").data)]
    parts += [sha256((column + 0.0).astype("<f8").data) for column in columns if column is not None]
    return sha256(b"".join(part.digest() for part in parts)).hexdigest()


def plain(values: Iterable[float]) -> list[float | str]:
    """JSON has no infinity, so it is written as text."""
    return [float(value) if math.isfinite(value) else str(value) for value in values]


def _dense(values: Mapping[int, float], length: int) -> list[float]:
    return [values.get(j, 0) for j in range(length)]
