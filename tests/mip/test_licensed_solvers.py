"""What is particular to Gurobi and CPLEX."""

import numpy as np
import pytest

import lcpa
from lcpa.core.adapter import Ending, LicenceError, Limits
from lcpa.engine.mip.registry import resolve, unavailable
from lcpa.testing import mip_cases
from lcpa.testing.conformance import HiddenRows

NODE_LIMIT = {"gurobi": "NodeLimit", "cplex": "mip.limits.nodes"}
WHOLE = {"gurobi": "MIPFocus", "cplex": "emphasis.mip"}


@pytest.fixture(params=["gurobi", "cplex"])
def name(request):
    if reason := unavailable(request.param):
        pytest.skip(reason)
    return request.param


@pytest.mark.parametrize("value", [1, "1"])
def test_options_reach_the_solver_as_values_or_text(name, value):
    outcome = resolve(name, {NODE_LIMIT[name]: value}).solve(mip_cases.hard().model, Limits(), HiddenRows())
    assert outcome.status is Ending.STOPPED


def test_a_bad_option_is_named(name):
    for option, value in (("nodez", 1), (WHOLE[name], "many"), (WHOLE[name], 77), (WHOLE[name], 1.5)):
        with pytest.raises(ValueError, match=option):
            resolve(name, {option: value})


def test_a_licences_size_limit_is_a_clear_error(name):
    rng = np.random.default_rng(0)
    problem = lcpa.Problem(rng.random((30, 1100)) < 0.5, np.arange(30) % 2)
    settings = {"cuts": "loss", "heuristics": False, "tightening": False, "max_rounds": 1}
    try:
        result = lcpa.solve(problem, backend=name, **settings)
    except LicenceError as error:
        assert "size-limited" in str(error) and "backend='scip'" in str(error)
    else:  # a full licence
        assert result.status == "round_limit"


def test_a_solve_is_silent(name, planted, capfd):
    assert lcpa.solve(planted(), backend=name, cuts="lattice", tightening=False).status == "optimal"
    assert capfd.readouterr() == ("", "")
