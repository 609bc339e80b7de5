"""A free scale on the MIP backends: support cuts take it, and planes refuse it."""

import pytest

import lcpa
from lcpa.constraints import AtLeast, Linear, MaxGroups, RiskRange
from lcpa.testing import brute_force

SETTINGS = {
    "plain": {},
    "groups": {"constraints": [MaxGroups([[0, 1], [2, 3], [4]], 1)], "min_size": 1},
    "points": {"constraints": [AtLeast([3, 4], 1), Linear({0: 1, 1: 1}, low=1)]},
    "risk": {"constraints": [RiskRange({0: 1}, 0.45, 0.5)]},
}


@pytest.mark.parametrize("kind", SETTINGS)
def test_a_free_scale_is_proved_with_support_cuts(planted, backend, kind):
    problem = planted(5, max_size=3, coef_bounds=(-2, 2), scale="free", **SETTINGS[kind])
    aided = kind == "plain"
    result = lcpa.solve(problem, backend=backend, pool_size=2, heuristics=aided, tightening=aided)
    best = [card.objective for card in brute_force(problem, 2).pool]
    assert result.status == "optimal" and result.stats.cuts["support"]
    assert [card.objective for card in result.pool] == pytest.approx(best, abs=1e-8)


def test_planes_refuse_a_free_scale(planted):
    with pytest.raises(ValueError, match="fixed scale"):
        lcpa.solve(planted(scale="free"), backend="scip", cuts="loss")
