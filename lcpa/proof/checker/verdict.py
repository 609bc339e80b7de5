"""Decide what a proof shows of a table and a statement."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

from .readers import IN_TABLE, Model, Proof, Statement, Table, reading, require
from .rules.cover import Cover
from .rules.model import broken_limits, mean_loss, objective
from .rules.space import Space
from .rules.targets import log_risks, target_weights, weights_for
from .search.progress import Progress
from .search.workers import close_all

TIME_LIMIT = 3600.0  # seconds, unless another is given
OPTIMAL = 1e-8  # a model is optimal if its objective is within this of the bound


class LabelLosses(NamedTuple):
    """Weighted mean logistic losses on the labels, by which a reader can judge the risks."""

    risks: float
    card: float | None
    event_rate: float  # of giving every row that one risk, with no offset


@dataclass(frozen=True, eq=False)
class Verdict:
    """What was verified, and of which problem."""

    table: Table
    statement: Statement
    shift: Array  # [feature]: where each column was measured from
    bound: float  # no feasible model has a lower objective; infinite if there is no feasible model
    model: Model | None  # the proof's, which is feasible
    objective: float  # of that model; infinite if there is none
    on_labels: LabelLosses | None  # if the problem is fitted to risks

    @property
    def optimal(self) -> bool:
        return self.objective - self.bound <= OPTIMAL


@np.errstate(all="ignore")
def check(proof: Proof, table: Table, statement: Statement, progress: Progress, cores: int) -> Verdict:
    """Verify the proof's claim about this table and this statement, or raise `ProofError`."""
    with reading("the proof"):
        _require_same_problem(proof, table, statement)
        weights = target_weights(table, statement)
        reached = math.inf
        if proof.model is not None:
            broken = next(broken_limits(statement, proof.model), None)
            require(broken is None, f"its model is not feasible: it breaks {broken}")
            reached = objective(table, statement, proof.model, weights.high)
        require(proof.bound <= reached * (1 + 1e-11) + 1e-7, "its bound is wrong: its own model is better")

    space = Space(table, statement, weights.low)
    if proof.bound < math.inf:
        shown = _least_objective(space, proof.bound, proof, reached - proof.bound > 1e-6, progress, cores)
        bound = min(shown, proof.bound, reached)
        require(bound >= proof.bound * (1 - 1e-6) - 1e-6, f"the proof shows only {bound:.10g}")
    else:
        # With no loss and no penalty, a feasible model has the objective 0. A bound above 0 leaves none.
        space.drop_objective()
        shown = _least_objective(space, 1e-7, proof, False, progress, cores)
        require(shown > 0, "the proof does not show that no model is feasible")
        bound = math.inf
    on_labels = None if statement.risks is None else _label_losses(table, statement, proof.model)
    return Verdict(table, statement, space.shift, bound, proof.model, reached, on_labels)


def _label_losses(table: Table, statement: Statement, model: Model | None) -> LabelLosses:
    if table.label_weights is not None:
        table = replace(table, weights=table.label_weights)
    weights = weights_for(table, table.labels)
    log_risk, log_no_risk = log_risks(table, statement)
    losses = -np.where(table.labels == 1, log_risk, log_no_risk)
    counted = table.weights > 0
    shares = [math.fsum(own) / table.total_weight for own in weights]
    return LabelLosses(
        risks=math.fsum(table.weights[counted] / table.total_weight * losses[counted]),
        card=None if model is None else mean_loss(table, model, weights),
        event_rate=sum(-share * math.log(share) for share in shares if share > 0),
    )


def require_same_table(proof: Proof, table: Table) -> None:
    parts = "rows, labels or weights" if table.risks is None else "rows, labels, weights or risks"
    parts += ", or other follow-up" * (table.label_weights is not None)
    parts += ", or another offset" * (table.offsets is not None)
    require(proof.digest == table.digest(proof.version), f"it was written for other {parts}")


def _require_same_problem(proof: Proof, table: Table, statement: Statement) -> None:
    """The bound is verified on the given problem, never the file's. Comparing them explains a failure."""
    in_table = statement.risks == IN_TABLE
    require(
        in_table == (table.risks is not None), "the table and the statement disagree on a column of risks"
    )
    require(
        (statement.horizon is None) == (table.label_weights is None),
        "the table and the statement disagree on whether there is a horizon",
    )
    require(
        statement.offset == (table.offsets is not None), "the table and the statement disagree on an offset"
    )
    require_same_table(proof, table)
    n_features = table.values.shape[1]
    require(len(statement.features) == n_features, f"it is not for a table with {n_features} features")
    for field in fields(Statement):
        if field.name != "features":  # a name does not change a problem
            given: Any = getattr(statement, field.name)
            own = getattr(proof.statement, field.name)
            same = given == own if field.name == "costs" else np.array_equal(given, own)
            require(same, f"it is for a problem that differs in {field.name!r}")


def _least_objective(
    space: Space, goal: float, proof: Proof, has_gap: bool, progress: Progress, cores: int
) -> float:
    """Let the search work on a cover of all models. Only the cover is believed afterwards."""
    cover = Cover(space)
    close_all(cover, goal, proof, has_gap, progress, cores)
    require(cover.is_complete, "the search left some models unbounded")
    return cover.closed
