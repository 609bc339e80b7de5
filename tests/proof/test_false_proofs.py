"""No damaged, altered or false proof gives a bound above the optimum.

break_bounds.py does the same for faults in the compiled bounds.
"""

import contextlib
import gzip
import json
import math
import pickle
from itertools import combinations

import examples
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import entr

import lcpa
from lcpa.constraints import AtMost
from lcpa.engine.certified import tightening
from lcpa.engine.certified.conclusions import narrow_domain
from lcpa.engine.certified.frontier import Frontier
from lcpa.proof import checker, writer
from lcpa.proof.checker import readers
from lcpa.proof.checker.rules.cover import Cover
from lcpa.proof.checker.rules.space import Space
from lcpa.proof.checker.rules.targets import target_weights
from lcpa.proof.checker.search import progress
from lcpa.proof.checking import check_table
from lcpa.proof.statement import statement_of, table_digest
from lcpa.testing import brute_force


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("proofs") / "card.proof"


@pytest.fixture(scope="module")
def true_proof(path):
    problem = examples.binary(0, 80, 5, max_size=2, constraints=[AtMost([0, 1], 1)])
    result = lcpa.solve(problem, proof=path)
    tree = [["split", [7, 1], [2, 1]], ["leaf"], ["plane", [0, -1.0], [2, 0.5]], ["leaf"]]
    return problem, result.objective, checker.load(path) | {"tree": tree}


def trees(coordinates):
    pairs = st.lists(
        st.tuples(st.integers(-1, coordinates), st.sampled_from([1, 1, 0, -1, 2, 0.5])), max_size=3
    )
    sets = st.lists(st.lists(st.integers(-1, coordinates // 2), min_size=1, max_size=3), max_size=3)
    leaves = st.sampled_from([[["leaf"]], [["blocks"]]]) | pairs.map(lambda pairs: [["plane", *pairs]])
    entries = pairs.map(lambda cuts: ["split", *cuts]) | sets.map(lambda sets: ["choose", *sets])

    def split(subtrees):
        return entries.flatmap(
            lambda first: st.lists(subtrees, min_size=len(first), max_size=len(first)).map(
                lambda parts: [first, *(entry for part in parts for entry in part)]
            )
        )

    return st.recursive(leaves, split, max_leaves=8)


def drop_a_branch(data, proof, problem):
    del proof["tree"][data.draw(st.integers(0, len(proof["tree"]) - 1))]
    return problem


def move_a_split(data, proof, problem):
    pair = (data.draw(st.integers(0, 2 * problem.n_features + 2)), data.draw(st.integers(-3, 3)))
    entries = [entry for entry in proof["tree"] if len(entry) > 1]
    if entries:
        entry = data.draw(st.sampled_from(entries))
        entry[data.draw(st.integers(1, len(entry) - 1))] = pair
    return problem


def swap_the_data(data, proof, problem):
    """The digest and the statement are forged too, so that only the mathematics is left to object."""
    y = np.random.default_rng(data.draw(st.integers(0, 99))).permutation(problem.y)
    other = lcpa.Problem(problem.X, y, max_size=2, coef_bounds=(-2, 2), scale=problem.scale)
    proof.update(table=table_digest(other), statement=statement_of(other), model=None)
    return other


def leave_the_tree(data, proof, problem):
    return problem


@settings(max_examples=120)
@given(examples.small_problems(), st.data())
def test_an_altered_proof_is_refused_or_still_right(path, problem, data):
    lcpa.solve(problem, proof=path, threads=1)
    proof = checker.load(path)
    if data.draw(st.booleans(), label="another tree"):
        proof["tree"] = data.draw(trees(2 * problem.n_features + 3))
    alter = data.draw(st.sampled_from([leave_the_tree, move_a_split, drop_a_branch, swap_the_data]))
    problem = alter(data, proof, problem)
    rise = data.draw(st.sampled_from([0, 3e-8, 1e-6, 1e-3, 0.1, math.inf]), label="rise")
    proof["bound"] = str(float(proof["bound"]) + rise)
    if data.draw(st.sampled_from([True, True, False]), label="hide the model"):
        proof["model"] = None
    writer.save(path, proof)
    try:
        checked = lcpa.check_proof(path, problem)
    except lcpa.ProofError:
        assert rise or alter in (drop_a_branch, swap_the_data)  # any whole tree serves a true claim
    else:
        optimum = brute_force(problem).objective
        assert checked.lower_bound <= optimum + 1e-10
        assert checked.objective >= optimum - 1e-8


def space_of(problem):
    weights = np.ones(problem.n_rows) if problem.weights is None else problem.weights
    table = readers.read_table(problem.X, problem.y, weights, problem.risks, offsets=problem.offset)
    statement = readers.read_statement(statement_of(problem))
    return Space(table, statement, target_weights(table, statement).low)


@pytest.mark.parametrize("total", [2**24 - 1, 2**25 - 1])
def test_counted_weights_are_exact_on_both_sides_of_single_precision(total):
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 2, (200, 6)), rng.random(200) < 0.1
    weights = 1.0 + rng.multinomial(total - 200, rng.dirichlet(np.ones(200)))
    space = space_of(lcpa.Problem(X, y, sample_weight=weights, max_size=3))
    boxes = Cover(space).count(space.root, math.inf)
    assert len(boxes) == math.comb(6, 3)
    for columns, others in zip(boxes.columns, boxes.other_weights, strict=True):
        in_cell = (X[:, None, columns[1:] - 1] == boxes.cells[:, 1:]).all(axis=2)
        assert (others * (total + 1) == (weights * ~y) @ in_cell).all()


def bound_from_random_rules(space, rng):
    """The least objective that a cover allows, after rules that were applied at random."""
    cover, stack = Cover(space), [space.root]
    for _ in range(40):
        boxes = stack.pop(rng.integers(len(stack)))
        count, rule = len(boxes), rng.integers(6)
        if not 0 < count < 300:
            stack.append(boxes)
        elif rule == 0:
            places = rng.integers(boxes.low.shape[1], size=(count, 2))
            cuts = rng.choice([1, 1, 0, 2, -1, 0.5, np.nan], places.shape)
            stack.append(cover.split(boxes, places, cuts).boxes)
        elif rule == 1:
            stack += [batch for batch, _ in cover.sort(boxes, rng.integers(3, size=count))]
        elif rule == 2:
            stack.append(cover.count(boxes, rng.random()) if count == 1 else cover.merge(boxes))
        elif rule == 5 and count == 1:
            stack.append(cover.choose(boxes, rng.random((2, boxes.n_columns)) < 0.5).boxes)
        else:
            rates = boxes.event_weights / (boxes.event_weights + boxes.other_weights)
            centre = (
                np.nan_to_num(rates) if rule == 3 else space.root.event_weights.sum() / space.total_weight
            )
            risks = centre + rng.normal(0, 10 ** rng.uniform(-6, 0), (count, len(boxes.cells)))
            prices = rng.normal(0, 0.1, (count, len(space.examples)))
            cover.plane(boxes, np.arange(count), risks, prices, rng.choice([0, -1, 0.003, 0.03, 1e9]))
            stack.append(boxes)
    assert set(stack) == cover.open
    return min(cover.closed, *(space.least_objective(boxes).min(initial=np.inf) for boxes in stack))


@settings(max_examples=150)
@given(examples.small_problems(), st.integers(0, 2**32 - 1))
def test_the_trusted_rules_hold_whoever_applies_them(problem, seed):
    with np.errstate(all="ignore"):
        bound = bound_from_random_rules(space_of(problem), np.random.default_rng(seed))
    assert bound <= brute_force(problem).objective + 1e-10


def test_the_search_cannot_write_to_what_the_rules_keep():
    problem = examples.binary(0, 20, 3)
    cover = Cover(space_of(problem))
    boxes = cover.merge(cover.space.root)
    cover.plane(boxes, np.array([0]), np.full((1, len(boxes.cells)), 0.5), np.zeros((1, 0)))
    sent = pickle.loads(pickle.dumps(cover.divide([boxes])))
    (received,) = sent.open
    for array in (
        boxes.bound,
        boxes.may_use,
        boxes.event_weights,
        cover.space.penalty,
        received.low,
        sent.space.penalty,
    ):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1


def narrow_the_intercept(monkeypatch):
    def narrow(run):
        narrow_domain(run, low=np.append(run.domain.low[:-1], 3), high=np.append(run.domain.high[:-1], 3))

    monkeypatch.setattr(tightening, "_narrow_intercept", narrow)


def drop_columns_that_are_not_zero(monkeypatch):
    def drop(run):
        kept = np.arange(len(run.domain.low)) >= 10
        narrow_domain(run, low=run.domain.low * kept, high=run.domain.high * kept)

    monkeypatch.setattr(tightening, "_drop_zero_columns", drop)


def lose_the_open_tasks(monkeypatch):
    monkeypatch.setattr(Frontier, "bound", lambda frontier: math.inf)
    hand_out = Frontier.hand_out
    monkeypatch.setattr(
        Frontier,
        "hand_out",
        lambda frontier, shares, terms: hand_out(frontier, shares, terms._replace(work=1)),
    )


@pytest.mark.parametrize("fault", [narrow_the_intercept, drop_columns_that_are_not_zero, lose_the_open_tasks])
def test_the_false_result_of_a_broken_driver_is_refused(path, monkeypatch, fault):
    problem = examples.binary(1)
    optimum = lcpa.solve(problem).objective
    fault(monkeypatch)
    assert lcpa.solve(problem, proof=path, heuristics=False, threads=1).lower_bound > optimum + 1e-7
    with pytest.raises(lcpa.ProofError, match="claim is false"):
        lcpa.check_proof(path, problem)


def test_the_second_best_model_is_not_accepted_as_optimal(path):
    problem = examples.binary(2)
    result = lcpa.solve(problem, pool_size=2)
    second = result.pool[1]
    forged = lcpa.Result(result.status, second.objective, second.objective, second, [], [], result.stats)
    writer.write_proof(path, problem, forged, ())
    with pytest.raises(lcpa.ProofError, match="claim is false"):
        lcpa.check_proof(path, problem)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"max_size": 3}, "size"),
        ({"coef_bounds": (-6, 5)}, "points"),
        ({"l0_penalty": 0}, "penalty"),
        ({"scale": "free"}, "scale"),
        ({"intercept_bounds": (-9, 9)}, "intercept"),
        ({"constraints": []}, "rows"),
    ],
)
def test_a_proof_of_another_problem_is_refused(path, true_proof, change, cause):
    problem, _, proof = true_proof
    writer.save(path, proof)
    with pytest.raises(lcpa.ProofError, match=f"differs in '{cause}'"):
        lcpa.check_proof(path, problem.replace(**change))


def test_a_proof_for_another_table_is_refused(path, true_proof):
    problem, _, proof = true_proof
    writer.save(path, proof)
    X, y, first = problem.X, problem.y, np.arange(problem.n_rows) == 0
    for other in (
        (X + first[:, None], y, None),
        (X, y ^ first, None),
        (X, y, 1 + first),
        (X[1:], y[1:], None),
    ):
        with pytest.raises(lcpa.ProofError, match="other rows, labels or weights"):
            check_table(path, lcpa.Problem(*other[:2], sample_weight=other[2]))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 3}, "version is 3"),
        ({"format": "other"}, "another kind of file"),
        ({"bound": 5.0}, "bound is wrong"),
        ({"bound": "nan"}, "bound is wrong"),
        ({"tree": [["split", [1, 1]], ["leaf"]]}, "branch of its tree is missing"),
        ({"tree": [["choose", [1, 2], [3]], ["leaf"], ["leaf"]]}, "branch of its tree is missing"),
        ({"tree": [["choose", []], ["leaf"], ["leaf"]]}, "no set"),
        ({"tree": [["choose", 1], ["leaf"], ["leaf"]]}, "no set"),
        ({"tree": [["choose", [[1, 2]]], ["leaf"], ["leaf"]]}, "not a number"),
        ({"tree": [["leaf"], ["leaf"]]}, "out of place"),
        ({"tree": [["split", *[[1, 1]] * 20_000], ["leaf"]]}, "too large"),
        ({"model": {"points": [1, 1, 0, 0, 0], "intercept": 0, "scale": 1}}, "not feasible"),
        ({"model": {"points": [0.5, 0, 0, 0, 0], "intercept": 0, "scale": 1}}, "not feasible"),
        ({"model": {"points": [1, 0, 0, 0, 0], "intercept": 0.5, "scale": 1}}, "not feasible"),
        ({"model": {"points": [1, 0, 0, 0, 0], "intercept": 0, "scale": 2}}, "not feasible"),
        ({"model": {"points": [6, 0, 0, 0, 0], "intercept": 0, "scale": 1}}, "not feasible"),
    ],
)
def test_each_wrong_part_is_named(path, true_proof, change, cause):
    problem, _, proof = true_proof
    writer.save(path, proof | change)
    with pytest.raises(lcpa.ProofError, match=cause):
        lcpa.check_proof(path, problem)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "inf", "-inf", "leaf"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("points"), inner),
    max_leaves=4,
)


@settings(max_examples=150)
@given(st.data())
def test_any_value_in_any_place_gives_an_error_or_a_right_bound(path, true_proof, data):
    problem, optimum, proof = true_proof
    holder = proof = json.loads(json.dumps(proof))
    while True:
        key = data.draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
        if not (holder[key] and isinstance(holder[key], list | dict) and data.draw(st.integers(0, 4))):
            break
        holder = holder[key]
    holder[key] = data.draw(JSON)
    path.write_bytes(gzip.compress(json.dumps(proof).encode()))
    for check, most in ((lcpa.check_proof, optimum + 1e-10), (check_table, math.inf)):
        try:
            checked = check(path, problem)
        except lcpa.ProofError:
            continue
        assert checked.lower_bound <= min(most, checked.objective)


def unpacked(content):
    """A changed bit can point to another copy of the same text."""
    with contextlib.suppress(Exception):
        return gzip.decompress(content)


def test_damaged_files_are_refused(path, true_proof):
    problem, _, proof = true_proof
    writer.save(path, proof)
    whole = path.read_bytes()
    damaged = [whole[:end] for end in range(0, len(whole), 7)]
    flipped = [whole[:at] + bytes([whole[at] ^ 16]) + whole[at + 1 :] for at in range(10, len(whole) - 9, 7)]
    damaged += [content for content in flipped if unpacked(content) != unpacked(whole)]
    damaged += [pickle.dumps(proof), gzip.compress(pickle.dumps(proof)), gzip.compress(b"[" * 100_000)]
    damaged += [gzip.compress(b" " * 2**20) * 10_000]  # ten gigabytes, if it were all unpacked
    for content in damaged:
        path.write_bytes(content)
        with pytest.raises(lcpa.ProofError, match="as a proof"):
            lcpa.check_proof(path, problem)
    with pytest.raises(lcpa.ProofError, match="missing.proof"):
        lcpa.check_proof(path.with_name("missing.proof"), problem)


def test_the_time_limit_ends_a_check(path, true_proof, monkeypatch):
    problem, _, proof = true_proof
    writer.save(path, proof)
    ticks = iter(range(10**6))
    monkeypatch.setattr(progress, "time", type("Clock", (), {"monotonic": lambda: next(ticks)}))
    with pytest.raises(lcpa.ProofError, match="time limit"):
        lcpa.check_proof(path, problem, time_limit=3)
    assert lcpa.check_proof(path, problem, time_limit=None).optimal


def test_a_long_check_shows_its_progress_if_asked(path, true_proof, monkeypatch, capsys):
    problem, _, proof = true_proof
    writer.save(path, proof)
    lcpa.check_proof(path, problem, progress=True)
    assert capsys.readouterr() == ("", "")
    ticks = iter(range(10**6))
    monkeypatch.setattr(progress, "time", type("Clock", (), {"monotonic": lambda: next(ticks)}))
    lcpa.check_proof(path, problem)
    assert capsys.readouterr() == ("", "")
    lcpa.check_proof(path, problem, progress=True)
    out, err = capsys.readouterr()
    assert not out and err.startswith("Checking: ") and "sets of cards closed" in err


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.integers(1, 3), st.booleans(), st.sampled_from([0, 0.3, 0.5, math.inf]))
def test_counting_never_passes_the_loss_of_the_best_cells(seed, size, on_risks, enough):
    """Every row of the table is in some cell, also past the rows that are summed at a time."""
    problem = examples.binary(seed, 2500, 6, max_size=size, l0_penalty=0, scale="free")
    if on_risks:
        problem = problem.with_risks(0.05 + 0.9 * problem.y)
    best = math.inf
    for features in combinations(range(6), size):
        cell = (problem.X[:, features] @ 2 ** np.arange(size)).astype(int)
        events, rows = np.bincount(cell, problem.targets), np.bincount(cell)
        rates = events / rows.clip(1)
        best = min(best, rows @ (entr(rates) + entr(1 - rates)) / problem.n_rows)
    cover = Cover(space_of(problem))
    with np.errstate(all="ignore"):
        boxes = cover.count(cover.space.root, enough)
    bound = min(cover.closed, boxes.bound.min(initial=math.inf))
    assert min(best, enough) - 1e-9 <= bound <= best
