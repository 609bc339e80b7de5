"""Every backend, cut mode and kind of scale finds what enumeration finds."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from promises import (
    BACKENDS,
    DRIVERS,
    LICENSED_DRIVERS,
    MIP_BACKENDS,
    UNAIDED,
    assert_matches_enumeration,
    assert_valid,
    model_of,
    planted,
    same,
    solve,
    switches,
)

import lcpa
from lcpa.constraints import RiskRange
from lcpa.testing import brute_force, problems
from lcpa.testing.tables import BINARY_COLUMNS, COLUMNS, LABELS

many = settings(max_examples=4 * settings.default.max_examples)  # the native search is cheap


@pytest.mark.parametrize("aids", [{}, UNAIDED], ids=["aided", "unaided"])
@pytest.mark.parametrize(("backend", "cuts"), DRIVERS)
@given(problem=problems(constraints=False, max_features=5, max_models=1000))
def test_fixed_scale(backend, cuts, aids, problem):
    assert_matches_enumeration(problem, backend=backend, cuts=cuts, **aids)


@pytest.mark.parametrize(("backend", "cuts"), DRIVERS + LICENSED_DRIVERS)
@given(problem=problems(constraints=True, max_features=5, max_models=1000), aids=switches)
def test_constraints(backend, cuts, problem, aids):
    assert_matches_enumeration(problem, backend=backend, cuts=cuts, **aids)


@pytest.mark.parametrize("backend", MIP_BACKENDS)
@given(problem=problems(variables=True, max_features=5, max_models=500), aids=switches)
def test_a_limit_on_variables_on_a_mip_backend(backend, problem, aids):
    assert_matches_enumeration(problem, backend=backend, **aids)


@many
@given(
    problems(scale="any", variables=True, max_features=8, max_models=400),
    st.sampled_from([1, 1, 3]),
    switches,
)
def test_the_native_search_under_a_limit_on_variables(problem, pool_size, aids):
    assert_matches_enumeration(problem, pool_size, **aids)


@given(problems(scale="any", variables=True, max_models=300), st.sampled_from([3, "auto"]))
def test_the_path_over_variables_solves_each_limit(problem, max_size):
    problem = problem.replace(max_variables=2, max_size=max_size, min_size=0, coef_bounds=(-1, 1))
    results = lcpa.solve_path(problem, over="variables", threads=1, time_limit=None)
    assert len(results) == min(2, len(problem.variables))
    for limit, result in enumerate(results, start=1):
        oracle = brute_force(problem.replace(max_variables=limit))
        assert (result.status, result.objective) == (oracle.status, same(oracle.objective))


@pytest.mark.parametrize("scale", ["fixed", "free"])
@pytest.mark.parametrize("column", COLUMNS)
@given(data=st.data(), aids=switches)
def test_native_search_on_each_kind_of_column(column, scale, data, aids):
    problem = data.draw(problems(scale=scale, columns=[column, "binary"], max_features=6, max_models=500))
    assert_matches_enumeration(problem, **aids)


@pytest.mark.parametrize("labels", LABELS)
@given(data=st.data(), aids=switches)
def test_native_search_on_each_kind_of_label(labels, data, aids):
    assert_matches_enumeration(data.draw(problems(scale="any", labels=[labels])), **aids)


@many
@given(problems(scale="any", constraints=True), switches)
def test_native_search_under_constraints(problem, aids):
    assert_matches_enumeration(problem, **aids)


@many
@given(problems(scale="free", constraints=[RiskRange], max_models=200), switches)
def test_free_scale_under_risk_ranges(problem, aids):
    assert_matches_enumeration(problem, **aids)


@given(
    problems(columns=BINARY_COLUMNS[:2] * 4 + BINARY_COLUMNS, max_features=11, max_models=12_000), switches
)
def test_deeper_trees_on_binary_columns(problem, aids):
    assert_matches_enumeration(problem, **aids)


@pytest.mark.parametrize("scale", [1.0, "free"])
@pytest.mark.parametrize("kind", ["binary", "integer", "real", "mixed"])
def test_rows_that_span_several_vectors(kind, scale):
    size, points = (2, 2) if scale == "free" else (3, 2)
    X, y = planted(700, 9, kind)
    problem = lcpa.Problem(X, y, max_size=size, coef_bounds=(-points, points), scale=scale)
    assert_matches_enumeration(problem, pool_size=3, **UNAIDED)


@pytest.mark.parametrize(("backend", "cuts"), DRIVERS)
@given(problem=problems(max_features=4, max_models=300), pool_size=st.sampled_from([3, 2, 40]), aids=switches)
def test_the_pool_holds_the_best_supports(backend, cuts, problem, pool_size, aids):
    assert_matches_enumeration(problem, pool_size, backend=backend, cuts=cuts, **aids)


@many
@given(problems(scale="any"), st.sampled_from([3, 2, 7, 200]), switches)
def test_the_native_pool_holds_the_best_supports(problem, pool_size, aids):
    assert_matches_enumeration(problem, pool_size, **aids)


@given(problems(scale="any", max_features=5), switches)
def test_the_size_path_solves_each_size(problem, aids):
    results = lcpa.solve_path(problem, threads=1, time_limit=None, **aids)
    assert len(results) == problem.max_size
    for size, result in enumerate(results, start=1):
        if size < problem.min_size:
            assert result.status == "infeasible"
            continue
        smaller = problem.replace(max_size=size)
        oracle = brute_force(smaller)
        assert_valid(smaller, result, oracle.objective)
        assert (result.status, result.objective) == (oracle.status, same(oracle.objective))


@many
@given(problems(scale="any"), st.sampled_from([1, 4]))
def test_heuristics_alone_give_feasible_models_and_claim_no_more(problem, pool_size):
    optimum = brute_force(problem).objective
    result = solve(problem, certify=False, pool_size=pool_size)
    assert_valid(problem, result, optimum)
    assert result.objective >= optimum - 1e-9
    assert len(result.pool) <= pool_size
    if not problem.constraints and optimum < math.inf:
        assert result.model is not None


@pytest.mark.parametrize("backend", BACKENDS)
@given(problem=problems(max_features=4, max_models=300), rank=st.integers(0, 5))
def test_any_starting_card_leads_to_the_optimum(backend, problem, rank):
    starts = brute_force(problem, rank + 1).pool
    assert_matches_enumeration(problem, backend=backend, initial=starts[-1] if starts else None, **UNAIDED)


@given(problems(scale="any", constraints=True))
def test_a_named_conflict_is_infeasible_by_itself(problem):
    result = solve(problem)
    if result.status == "infeasible":
        assert result.conflict
        named = [cause for cause in result.conflict if not isinstance(cause, str)]
        assert all(cause in problem.constraints for cause in named)
        assert brute_force(problem.replace(constraints=named)).status == "infeasible"
    else:
        assert not result.conflict


@given(problems(scale="free"))
def test_an_empty_free_scale_model_has_scale_one(problem):
    card = solve(problem.replace(min_size=0, max_size=0)).model
    assert card is None or model_of(card)[2] == 1


@pytest.mark.parametrize("backend", MIP_BACKENDS)
@given(problem=problems(scale="free", max_features=4, max_models=200), aids=switches)
def test_a_free_scale_on_a_mip_backend(backend, problem, aids):
    assert_matches_enumeration(problem, backend=backend, **aids)
