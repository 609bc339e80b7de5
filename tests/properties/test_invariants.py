"""Changes of input or settings that must leave the answer alone, also where enumeration cannot go."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from promises import BACKENDS, MIP_BACKENDS, UNAIDED, assert_valid, model_of, planted, same, solve
from scipy import sparse

from lcpa import Problem, Scorecard
from lcpa.constraints import AtLeast, AtMost, Implies, Linear, MaxGroups, RiskRange
from lcpa.testing import problems

KINDS = ["binary", "integer", "real", "mixed"]
tables = st.builds(
    planted,
    st.sampled_from([120, 65, 600]),
    st.integers(6, 14),
    st.sampled_from(KINDS),
    st.integers(0, 10**6),
)
scales = st.sampled_from([1.0, 0.4, "free"])


def optimum(X, y, **settings):
    problem = Problem(X, y, **{"max_size": 4, **settings})
    result = solve(problem)
    assert result.status == "optimal"
    assert_valid(problem, result, result.objective)
    return result.objective


@given(tables, scales, st.randoms(use_true_random=True))
def test_the_order_of_rows_and_columns_and_the_choice_of_event_do_not_matter(table, scale, random):
    X, y = table
    rows, columns = (random.sample(range(n), n) for n in X.shape)
    assert optimum(X[rows][:, columns], ~y[rows], scale=scale) == same(optimum(X, y, scale=scale))


@given(tables, scales, st.sampled_from([1.0, 1e-9, 3e7]))
def test_a_weight_is_a_count_of_rows_in_any_unit(table, scale, unit):
    X, y = table
    counts = np.arange(len(y)) % 4
    repeated = optimum(np.repeat(X, counts, axis=0), np.repeat(y, counts), scale=scale)
    assert optimum(X, y, sample_weight=counts * unit, scale=scale) == same(repeated)


@given(tables, st.sampled_from([100.0, 2.0**-12, 2.0**20]))
def test_the_unit_of_the_columns_does_not_matter_to_a_free_scale(table, unit):
    X, y = table
    assert optimum(X * unit, y, scale="free") == same(optimum(X, y, scale="free"))


@pytest.mark.parametrize("scale", [1.0, "free"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("kind", "n_rows", "n_features"), [("binary", 9000, 22), ("integer", 2500, 14), ("mixed", 1500, 14)]
)
def test_a_large_table_has_one_optimum_in_every_form(kind, n_rows, n_features, weighted, scale):
    """At these sizes the search merges rows, counts cells in bit words and uses single precision."""
    X, y = planted(n_rows, n_features, kind)
    X, rng = X.astype(float), np.random.default_rng(0)
    weights = rng.uniform(0.1, 3, n_rows) if weighted else np.ones(n_rows)
    counts, rows, columns = rng.integers(0, 3, n_rows), rng.permutation(n_rows), rng.permutation(n_features)
    unit = 2.0 ** rng.integers(-60, 38) if scale == "free" else 1  # a whole intercept has a unit
    forms = {
        "shifted": (X + rng.choice([0, 1, -3, 50, 1.7e9], n_features), y, weights * counts, scale),
        "rescaled": (X * unit, y, weights * counts * 1e90, scale),
        "permuted": (X[rows][:, columns], ~y[rows], (weights * counts)[rows] * 1e-90, scale),
        "complemented": (np.where(columns % 2, 1 - X, X), y, weights * counts, scale),
        "repeated": (*(np.repeat(part, counts, axis=0) for part in (X, y, weights)), scale),
    }
    found = {name: optimum(X, y, sample_weight=w, scale=s) for name, (X, y, w, s) in forms.items()}
    assert found == dict.fromkeys(forms, same(optimum(X, y, sample_weight=weights * counts, scale=scale)))


@pytest.mark.parametrize("kind", KINDS)
def test_columns_multiplied_by_100_do_not_break_the_heuristics(kind):
    X, y = planted(500, 20, kind)
    plain, scaled = (solve(Problem(X * unit, y, scale="free"), certify=False) for unit in (1.0, 100.0))
    assert scaled.model.size > 0
    assert scaled.objective == pytest.approx(plain.objective, rel=0.01)


@pytest.mark.parametrize("kind", KINDS)
def test_every_layout_of_the_data_gives_the_same_card(kind):
    X, y = planted(300, 10, kind)
    read_only = X.copy()
    read_only.flags.writeable = False
    exact = {"binary": [bool, np.uint64, np.int16], "integer": [np.int64]}
    dtypes = [np.float32, np.float64, *exact.get(kind, [])]
    layouts = [
        read_only,
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
        X[::-1].copy()[::-1],
        *(X.astype(dtype) for dtype in dtypes),
        *(sparse.csr_array(X.astype(dtype)) for dtype in dtypes),
    ]
    expected = model_of(solve(Problem(X, y, max_size=3)).model)
    for layout in layouts:
        assert model_of(solve(Problem(layout, y, max_size=3)).model) == expected


@given(tables, scales, st.booleans())
def test_the_aids_change_no_optimum_and_no_pool(table, scale, with_rules):
    rules = [AtMost([0, 1, 2], 1), Implies(3, [4]), AtLeast([4, 5], 1)] if with_rules else []
    problem = Problem(*table, max_size=4, scale=scale, constraints=rules)
    aided, unaided = solve(problem, pool_size=3), solve(problem, pool_size=3, **UNAIDED)
    assert [card.objective for card in unaided.pool] == [same(card.objective) for card in aided.pool]
    assert solve(problem).objective == same(aided.objective)


@pytest.mark.parametrize("kind", ["binary", "mixed"])
@pytest.mark.parametrize("backend", MIP_BACKENDS)
def test_the_backends_agree_under_one_constraint_of_each_kind(backend, kind):
    X, y = planted(400, 12, kind)
    a, b, c, d = solve(Problem(X, y, max_size=4)).model.support
    e, f, *_ = sorted(set(range(12)) - {a, b, c, d})
    rules = [
        AtMost([a, b], 1),
        AtLeast([e, f], 1),
        Implies(c, [e]),
        MaxGroups([[a], [c], [d, f]], 2),
        RiskRange({d: 1}, low=0.6),
        Linear({a: 1, b: 1}, {c: 1}, high=2),
    ]
    problem = Problem(X, y, max_size=4, constraints=rules)
    native, result = solve(problem), solve(problem, backend=backend)
    assert_valid(problem, result, native.objective)
    assert (result.status, result.objective) == ("optimal", same(native.objective))


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_always_true_column_gets_no_points(backend):
    X, y = planted(200, 4)
    card = solve(Problem(np.column_stack([np.ones(200), X]), y), backend=backend).model
    assert card.coef[0] == 0 and card.size > 0


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_always_true_column_stands_in_for_a_bounded_intercept(backend):
    problem = Problem(np.ones((100, 1)), np.arange(100) < 5, intercept_bounds=(0, 0))
    result = solve(problem, backend=backend)
    assert result.model.coef.tolist() == [-3]  # logit(0.05) is -2.94
    assert any("'x0', the same in every row" in notice for notice in result.notices)


def test_a_typed_in_card_is_a_start_by_its_names():
    problem = Problem(*planted(300, 6), max_size=2)
    best = solve(problem).model
    typed = Scorecard.from_points(dict(reversed(best.points.items())))
    assert solve(problem, initial=typed, certify=False, heuristics=False).model.points == best.points


@pytest.mark.parametrize("backend", BACKENDS)
def test_requiring_one_of_two_noise_columns_gives_one_of_them_points(backend):
    X, y = planted(400, 3)
    noise = np.random.default_rng(1).integers(0, 2, (400, 2))
    problem = Problem(np.hstack([X, noise]), y, constraints=[AtLeast([3, 4], 1)])
    assert solve(problem.replace(constraints=[]), backend=backend).model.coef[3:].tolist() == [0, 0]
    assert solve(problem, backend=backend).model.coef[3:].any()


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_conflict_leaves_out_the_constraints_that_have_no_part_in_it(backend):
    culprits = [AtLeast([0], 1), Implies(0, [1]), AtMost([0, 1], 1)]
    rules = [AtMost([2, 3], 1), *culprits, Linear({3: 1}, high=2)]
    result = solve(Problem(*planted(50, 4), constraints=rules), backend=backend)
    assert (result.status, set(result.conflict)) == ("infeasible", set(culprits))


def test_a_column_too_coarse_for_a_point_is_named():
    X, y = planted(300, 3)
    glucose = 100 + 30 * y + np.random.default_rng(0).normal(0, 25, 300).round()
    result = solve(Problem(np.column_stack([X, glucose]), y, feature_names=["a", "b", "c", "glucose"]))
    assert "glucose" not in result.model.points
    assert "glucose" in " ".join(result.notices)
    assert not solve(Problem(X, y)).notices


@given(problems(max_features=9), st.sampled_from([2, 3, 8]))
def test_ties_break_alike_on_any_number_of_threads(problem, threads):
    one, several = solve(problem), solve(problem, threads=threads)
    assert (several.status, several.objective) == (one.status, same(one.objective))
    if one.model is not None and problem.l0_penalty > 0:
        assert model_of(several.model) == model_of(one.model)


@pytest.mark.parametrize("kind", ["binary", "mixed"])
def test_a_long_search_full_of_ties_gives_one_card_on_any_number_of_threads(kind):
    X, y = planted(500, 14, kind)
    problem = Problem(np.hstack([X, 1 - X, X[:, :6]]), y, max_size=5)
    cards = [model_of(solve(problem, threads=threads).model) for threads in (1, 2, 5)]
    assert cards == [cards[0]] * 3


def summary_of_searches():
    """What the kernel path in force finds."""
    results = [
        solve(Problem(*planted(333, 12, kind), max_size=4, scale=scale, sample_weight=weights))
        for kind in KINDS
        for scale in (1.0, "free")
        for weights in (None, 1 + np.arange(333) % 7 / 3)
    ]
    return results[0].stats.kernel, [(result.status, result.objective) for result in results]


def test_the_portable_kernels_give_the_same_optima():
    code = "import json, test_invariants; print(json.dumps(test_invariants.summary_of_searches()))"
    output = subprocess.check_output(
        [sys.executable, "-c", code], cwd=Path(__file__).parent, env=os.environ | {"LCPA_KERNEL": "portable"}
    )
    kernel, portable = json.loads(output)
    assert kernel == "portable"
    assert portable == [["optimal", same(objective)] for _, objective in summary_of_searches()[1]]
