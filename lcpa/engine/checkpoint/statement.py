"""A problem as a checkpoint states it, so that a search is continued only on the problem that it began on."""

import hashlib

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from lcpa.base.digest import data_digest
from lcpa.card.data import int_if_whole
from lcpa.core.constraints import Inequality
from lcpa.core.point_rules import OperatingPoint, PointRule
from lcpa.core.problem import Problem
from lcpa.core.result import finite_or_none
from lcpa.engine.checkpoint.file_format import StatedRates, StatedRow, Statement


def statement_of(problem: Problem) -> Statement:
    """Names and the order of constraints are left out, since they change no model."""
    low, high = (map(int_if_whole, ends.tolist()) for ends in problem.coef_bounds)
    digests = [(table.features, _digest(table.costs + 0.0, "<f8")) for table in problem.costs.tables]
    return Statement(
        data=data_digest(problem.X, problem.y, problem.weights),
        risks=None if problem.risks is None else _digest(problem.risks + 0.0, "<f8"),
        offset=None if problem.offset is None else _digest(problem.offset + 0.0, "<f8"),
        max_size=problem.max_size,
        min_size=problem.min_size,
        coef_bounds=list(zip(low, high, strict=True)),
        continuous=np.flatnonzero(problem.continuous).tolist(),
        intercept_bounds=None if problem.free_scale else problem.intercept_bounds,
        l0_penalty=problem.l0_penalties.tolist(),
        point_penalty={j: digest for features, digest in digests for j in features},
        scale=None if problem.free_scale else problem.scale,
        constraints=list(map(_stated_row, problem.rows)),
        operating_points=[_stated_rates(problem, rule) for rule in problem.point_rules],
    )


def _digest(values: ArrayLike, dtype: str) -> str:
    return hashlib.sha256(np.ascontiguousarray(values, dtype).data).hexdigest()


def differences(one: Statement, other: Statement) -> list[str]:
    """The names of the fields that differ."""

    def comparable(statement: Statement, name: str) -> object:
        value = getattr(statement, name)
        if name in ("constraints", "operating_points"):
            return {msgspec.json.encode(rule) for rule in value}
        return value

    return [name for name in one.__struct_fields__ if comparable(one, name) != comparable(other, name)]


def _stated_row(row: Inequality) -> StatedRow:
    return StatedRow(
        coef={int(j): float(weight) for j, weight in sorted(row.coef.items())},
        used={int(j): float(weight) for j, weight in sorted(row.used.items())},
        magnitude={int(j): float(weight) for j, weight in sorted(row.magnitude.items())},
        groups=sorted(sorted(map(int, group)) for group in row.groups),
        low=finite_or_none(row.low),
        high=finite_or_none(row.high),
        logit=row.logit,
    )


def _stated_rates(problem: Problem, rule: PointRule) -> StatedRates:
    if not isinstance(rule, OperatingPoint):
        raise ValueError(
            f"checkpoint cannot be used with {rule!r}: a file cannot tell whether the function has changed, "
            "and a search continued under another rule could prove a wrong bound"
        )
    by: int | str | None = None
    if isinstance(rule.by, str):
        by = problem.index_of(rule.by)
    elif rule.by is not None:
        numbers: dict[object, int] = {}
        groups = [numbers.setdefault(value, len(numbers)) for value in rule.by.ravel().tolist()]
        by = _digest(groups, "<i8")
    return StatedRates(
        sensitivity=rule.sensitivity, specificity=rule.specificity, max_difference=rule.max_difference, by=by
    )
