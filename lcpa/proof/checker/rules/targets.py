"""What a card is fitted to: each row's weight as an event, and as a non-event.

A row with the weight w and the risk q has the loss w q log(1 + exp(-s)) + w (1 - q) log(1 + exp(s)). Both
logarithms are positive. So smaller weights lower the loss of every model, however large its log-odds s are,
and larger weights raise it. A reference's risks cannot be computed exactly, so they are enclosed: bounds use
the low ends of both weights, and the proof's own model is charged the high ends.
"""

from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from ..readers import LINKS, Range, Reference, Statement, Table, require
from .arithmetic import UNIT, exact_dot

_CHUNK = 2**20  # values that are copied at a time


class Weights(NamedTuple):
    events: Array  # [row]
    others: Array  # [row]


def weights_for(table: Table, risks: Array) -> Weights:
    """Each is right to 2 UNIT of itself. A label is a risk of 0 or 1, and gives exact weights."""
    return Weights(table.weights * risks, table.weights * (1 - risks))


def target_weights(table: Table, statement: Statement) -> Range:
    """The least and the most `Weights`. Each may still be off by a few UNIT of itself."""
    if not isinstance(statement.risks, Reference):
        weights = weights_for(table, table.labels if table.risks is None else table.risks)
        return Range(weights, weights)

    # A link's risk rises with the score. Its logarithms are negative, and err by under 16 UNIT of themselves.
    # For a score over 0, cloglog's log risk errs instead by under 4 UNIT in all, and so its weight by a few.
    scores = reference_scores(table, statement.risks)
    link = LINKS[statement.risks.link]
    least_logs = np.array([link.log_risk(scores.low), link.log_no_risk(scores.high)])
    most_logs = np.array([link.log_risk(scores.high), link.log_no_risk(scores.low)])
    least = table.weights * np.exp(least_logs * (1 + 16 * UNIT))
    most = table.weights * np.exp(most_logs * (1 - 16 * UNIT))
    return Range(Weights(*least), Weights(*most))


def reference_scores(table: Table, reference: Reference) -> Range:
    """For each row, a range that holds the exact intercept + coef . row, plus any offset.

    The first row's score is exact until it is rounded, once. The others are measured from it, so that a far
    column keeps its digits. A term then passes through a subtraction, a product, an addition for each
    feature and the offset, and the widening. Each errs by at most a UNIT of the magnitudes; three more are to
    spare.
    """
    coef = np.array(reference.coef)
    first_row = table.values[0]
    first_score = float(Fraction(reference.intercept) + exact_dot(coef, first_row))
    scores = np.full(len(table.values), first_score)
    magnitudes = abs(scores)
    step = _CHUNK // len(first_row)
    for start in range(0, len(scores), step):
        rows = slice(start, start + step)
        differences = table.values[rows] - first_row
        scores[rows] += differences @ coef
        magnitudes[rows] += abs(differences) @ abs(coef)
    if table.offsets is not None:
        scores += table.offsets
        magnitudes += abs(table.offsets)
    errors = (len(first_row) + 7) * UNIT * magnitudes
    require((errors <= 1e-7 * (1 + abs(scores))).all(), "rounding hides the risks of its reference")
    return Range(scores - errors, scores + errors)


def log_risks(table: Table, statement: Statement) -> tuple[Array, Array]:
    """The logarithms of each row's risk and of 1 less it, in a problem that is fitted to risks."""
    if isinstance(statement.risks, Reference):
        scores = reference_scores(table, statement.risks)
        link = LINKS[statement.risks.link]
        return link.log_risk(scores.low), link.log_no_risk(scores.high)
    assert table.risks is not None
    return np.log(table.risks), np.log1p(-table.risks)
