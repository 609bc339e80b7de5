"""Run the checker on a `Problem`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from lcpa.base import limits
from lcpa.base.arrays import is_sparse
from lcpa.base.files import PathLike
from lcpa.card.conditions import Rule
from lcpa.card.scorecard import Scorecard
from lcpa.core.problem import Problem
from lcpa.core.settings import Settings
from lcpa.proof import saved_card
from lcpa.proof.checker import readers, wording
from lcpa.proof.checker.readers import ProofError
from lcpa.proof.checker.rules.targets import log_risks
from lcpa.proof.checker.search.progress import Progress
from lcpa.proof.checker.verdict import TIME_LIMIT, check, require_same_table
from lcpa.proof.export import write_export
from lcpa.proof.statement import check_statable, horizon_of, statement_of

__all__ = ["Checked", "ProofError", "check_proof", "check_table", "read_origin", "read_statement"]

_SAME_RISK = 1e-9  # a reference that is fitted again on another machine gives risks this near
_BLAS = ThreadpoolController().select(user_api="blas")


@dataclass(frozen=True)
class Checked:
    """What a checker verified. It prints as three paragraphs: `verdict`, `card` and `statement`."""

    lower_bound: float  # no feasible model has a lower objective; infinite if there is no feasible model
    objective: float  # of the proof's model, recomputed from the data; infinite if it has none
    optimal: bool  # whether those two are within 1e-8
    model: Scorecard | None = field(repr=False, compare=False)  # the proof's, on the features as numbers
    verdict: str = field(repr=False)
    card: str = field(repr=False)  # empty if the proof has none
    statement: str = field(repr=False)

    @property
    def words(self) -> str:
        return "\n\n".join(filter(None, [self.verdict, self.card, self.statement]))

    def __str__(self) -> str:
        return self.words


def check_proof(
    path: PathLike,
    problem: Problem,
    *,
    model: Scorecard | PathLike | None = None,
    time_limit: float | None = TIME_LIMIT,
    export: PathLike | None = None,
    progress: bool = False,
    threads: int | None = None,
) -> Checked:
    """Verify the proof at `path` for `problem`, or raise `ProofError`.

    The result has the verified `lower_bound` and `objective`, says whether they make the card `optimal`, and
    prints as words. The data, bounds and constraints are those of `problem`, never the file's. If the file
    states a reference model, the risks of `problem` must be that model's to within 1e-9.

    Parameters
    ----------
    model : a card or a model file, which must be the proof's own card
    time_limit : seconds after which to give up, or None
    export : a folder to write the checker, table.csv and statement.json to, for a check without lcpa
    progress : whether a long check shows its progress on standard error
    threads : the most cores that a long check uses; by default all of them
    """
    if not isinstance(problem, Problem):
        raise ValueError(f"problem must be an lcpa.Problem, not a {type(problem).__name__}")
    content = readers.load(path)
    with readers.reading("the proof"):
        check_statable(problem)
        risks = content["statement"].get("risks")
        readers.require(
            risks is None or problem.risks is not None, "it is for risks, and the problem has none"
        )
    stated = statement_of(problem) | {"risks": risks}  # which `_table_of` holds to the problem's own
    return _check(content, problem, stated, None, model, time_limit, export, progress, threads)


def check_table(
    path: PathLike,
    data: Problem,
    *,
    rules: Sequence[Rule] | None = None,
    model: Scorecard | PathLike | None = None,
    time_limit: float | None = TIME_LIMIT,
    export: PathLike | None = None,
    progress: bool = False,
    threads: int | None = None,
) -> Checked:
    """As `check_proof`, for the problem that the proof itself states on the rows of `data`.

    Only the result's words say which problem that is, so show them. `rules` are those that made the features
    from raw columns, if that was done.
    """
    content = readers.load(path)
    with readers.reading("the proof"):
        check_statable(data)
        stated = content["statement"] | {"features": list(data.feature_names), "horizon": horizon_of(data)}
    return _check(content, data, stated, rules, model, time_limit, export, progress, threads)


def read_origin(path: PathLike) -> Any:
    """What `attach_origin` recorded, unchecked; or None."""
    return readers.load(path).get("origin")


def read_statement(path: PathLike) -> readers.Statement:
    """The problem that a proof says it is for."""
    content = readers.load(path)
    with readers.reading("the proof"):
        return readers.read_statement(content["statement"])


def _check(
    content: dict[str, Any],
    data: Problem,
    stated: dict[str, Any],
    rules: Sequence[Rule] | None,
    model: Scorecard | PathLike | None,
    time_limit: float | None,
    export: PathLike | None,
    progress: bool,
    threads: int | None,
) -> Checked:
    seconds = math.inf if time_limit is None else limits.real(time_limit, "time_limit", 0)
    cores = Settings(threads=threads).thread_count
    proof = readers.read_proof(content)
    with readers.reading("the proof"):
        statement = readers.read_statement(stated)
        table = _table_of(data, statement, proof)
    remarks = [] if model is None else saved_card.compare(model, proof.model, data, rules)
    if export is not None:
        write_export(Path(export), table, stated)

    with _BLAS.limit(limits=1):  # the products are too small to share, and each core has a process
        verdict = check(proof, table, statement, Progress(seconds, shown=progress), cores)
    return Checked(
        lower_bound=verdict.bound,
        objective=verdict.objective,
        optimal=verdict.optimal,
        model=None if verdict.model is None else _as_card(verdict.model, data, table),
        verdict="\n".join([wording.conclusion(verdict), *remarks]),
        card=wording.card(verdict),
        statement=wording.problem(verdict),
    )


@np.errstate(all="ignore")
def _table_of(data: Problem, statement: readers.Statement, proof: readers.Proof) -> readers.Table:
    """Any risks that `data` has must be the ones that are proved."""
    in_table = statement.risks == readers.IN_TABLE
    readers.require(data.risks is not None or not in_table, "it is for a column of risks, and none is given")
    readers.require(data.risks is None or statement.risks is not None, "it is for the labels, not for risks")
    X = data.X.toarray() if is_sparse(data.X) else data.X
    weights = data.label_weights if statement.risks is None else data.row_weights
    table = readers.read_table(
        X,
        data.y,
        np.ones(data.n_rows) if weights is None else weights,
        data.risks if in_table else None,
        None if data.follow_up is None else data.follow_up.label_weights,
        data.offset,
    )
    require_same_table(proof, table)
    if data.risks is not None and not in_table:
        log_risk, _ = log_risks(table, statement)
        distance = abs(np.exp(log_risk) - data.risks).max()
        other = f"it is for other risks: its reference's differ from those given by up to {distance:.2g}"
        readers.require(distance <= _SAME_RISK, other)
    return table


def _as_card(model: readers.Model, data: Problem, table: readers.Table) -> Scorecard:
    ranges = {}
    for j in np.flatnonzero(model.points).tolist():
        values = table.values[:, j]
        ranges[j] = (values.min(), values.max(), (values % 1 == 0).all())
    return Scorecard(
        model.points,
        model.intercept,
        model.scale,
        data.feature_names,
        label_name=data.label_name,
        event=data.event,
        horizons=data.follow_up.horizons[-1:] if data.follow_up else (),
        follow_up_name=data.follow_up.name if data.follow_up else None,
        has_offset=data.offset is not None,
        offset_name=data.offset_name,
        ranges=ranges,
    )
