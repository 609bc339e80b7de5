"""SCIP and the native search agree on real tables, under a binding constraint of each kind."""

import numpy as np
import pytest

import lcpa
from lcpa.constraints import AtLeast, AtMost, Implies, Linear, MaxGroups, RiskRange


def broken_by(card, kind):
    """A constraint of this kind that the card does not meet."""
    used, unused = np.flatnonzero(card.coef).tolist(), np.flatnonzero(card.coef == 0).tolist()
    largest = int(np.abs(card.coef).argmax())
    sign = np.sign(card.coef[largest])
    base_risk = 1 / (1 + np.exp(-card.intercept))
    return {
        AtMost: AtMost(used[:2], 1),
        AtLeast: AtLeast(unused[:4], 1),
        Implies: Implies(largest, unused[-6:]),
        MaxGroups: MaxGroups([used[:2], used[2:4], used[4:]], 2),
        RiskRange: RiskRange({}, 0, 0.9 * base_risk),
        Linear: Linear({largest: sign}, high=sign * card.coef[largest] - 1),
    }[kind]


@pytest.mark.parametrize("table", ["adult", "bank"])
def test_scip_agrees_with_the_native_search_under_binding_constraints(data_dir, table):
    values = np.loadtxt(data_dir / f"instances/{table}.csv.gz", delimiter=",", skiprows=1)
    problem = lcpa.Problem(values[:, 1:], values[:, 0])
    native = lcpa.solve(problem, threads=1, time_limit=None)
    for kind in (AtMost, AtLeast, Implies, MaxGroups, RiskRange, Linear):
        card = native.model
        problem = problem.replace(constraints=[*problem.constraints, broken_by(card, kind)])
        assert problem.violated(card.coef, card.intercept)
        native = lcpa.solve(problem, threads=1, time_limit=None)
    scip = lcpa.solve(problem, backend="scip", threads=1, time_limit=None)
    assert (scip.status, native.status) == ("optimal", "optimal")
    assert scip.objective == pytest.approx(native.objective, abs=1e-8)
