"""A solve that is continued from its checkpoint, however often it was cut off, ends as an unbroken one."""

import gzip
import itertools
import json
import math
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from promises import UNAIDED, assert_valid, model_of, planted, same, solve, variants
from scipy import sparse

import lcpa
from lcpa import Problem
from lcpa.constraints import Accept, AtLeast, AtMost, Linear, MaxPoints, OperatingPoint
from lcpa.engine.certified.domain import Domain
from lcpa.engine.certified.jobs import JobRunner
from lcpa.engine.checkpoint import file_format, parts
from lcpa.engine.native import tuning
from lcpa.testing import brute_force, problems

HERE = Path(__file__).parent


@contextmanager
def stopping_after(jobs, shortest=None, most_work=math.inf):
    """An event that is set after that many jobs or that much work, and a list of their work."""
    stop, work, perform = threading.Event(), [], JobRunner.perform

    def counted(runner, job):
        done = perform(runner, job)
        work.append(done.work)
        if len(work) >= jobs or sum(work) >= most_work:
            stop.set()
        return done

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(JobRunner, "perform", counted)
        if shortest is not None:
            for name, value in {
                "SHORTEST_JOB": shortest,
                "SHORTEST_JOB_PER_ROW": 0,
                "CAPPED_AFTER": -1e5,
                "AFTER_OVERRUN": 0,
                "LONE_JOB": 0,
            }.items():
                patch.setattr(tuning, name, value)
        yield stop, work


def piece(problem, path, jobs, shortest=None, **settings):
    with stopping_after(jobs, shortest) as (stop, work):
        return solve(problem, checkpoint=path, stop=stop, **settings), sum(work)


def in_pieces(problem, path, jobs, shortest=None, threads=(1,), **settings):
    """The result of each piece. Pieces grow, in case the problem is a long one."""
    results = []
    for k, count in enumerate(itertools.cycle(threads)):
        result, _ = piece(problem, path, jobs * 2 ** (k // 3), shortest, threads=count, **settings)
        results.append(result)
        if result.status != "interrupted":
            break
    for before, after in itertools.pairwise(results):
        assert after.lower_bound >= min(before.lower_bound, after.objective)
        assert after.objective <= before.objective + 1e-9
    return results


def content(path):
    return json.loads(gzip.decompress(path.read_bytes()))


def rewrite(path, change):
    saved = content(path)
    change(saved)
    path.write_bytes(gzip.compress(json.dumps(saved).encode()))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "search.ckpt"


@pytest.fixture(scope="module")
def solved():
    problem = Problem(*planted(600, 40), max_size=6, constraints=[AtMost([0, 1, 2], 1), AtLeast([3, 4], 1)])
    return problem, solve(problem)


@settings(max_examples=2 * settings.default.max_examples)
@given(problems(scale="any") | variants(), st.sampled_from([1, 3]), st.booleans())
def test_small_problems_in_many_pieces(tmp_path_factory, problem, pool_size, aids):
    path, oracle = tmp_path_factory.mktemp("cut") / "search.ckpt", brute_force(problem, pool_size)
    results = in_pieces(problem, path, 1, 500, pool_size=pool_size, **({} if aids else UNAIDED))
    for result in results:
        assert_valid(problem, result, oracle.objective)
    assert results[-1].status == oracle.status
    assert [card.objective for card in results[-1].pool] == [same(card.objective) for card in oracle.pool]


def banded():
    X, y = planted(300, 9, "real")
    X = np.repeat(X, 3, axis=1) > np.tile([0.1, 0.6, 1.2], 9)
    return X, y, {f"v{k}": [3 * k, 3 * k + 1, 3 * k + 2] for k in range(9)}


def far_from_zero():
    X, y = planted(300, 14, "integer")
    return X + 1e9 * (np.arange(14) % 2), y


KINDS = {
    "free scale": lambda: Problem(*planted(300, 20, "mixed"), max_size=4, scale="free"),
    "no size limit": lambda: Problem(*planted(300, 12), max_size=None, l0_penalty=0.003),
    "bounds without 0": lambda: Problem(*planted(300, 24, "real"), coef_bounds={3: (1, 4), 9: (-2, -1)}),
    "costs on points": lambda: Problem(*planted(300, 24), point_penalty=lambda p: 1e-3 * p * p),
    "an offset and real points": lambda: Problem(
        *planted(300, 16, "mixed"),
        offset=np.cos(np.arange(300)),
        continuous=[3],
        coef_bounds={3: (-1.5, 2.25)},
    ),
    "columns far from 0": lambda: Problem(*far_from_zero(), max_size=6),
    "variables": lambda: Problem(*banded()[:2], variables=banded()[2], max_variables=3, scale="free"),
    "operating point": lambda: Problem(
        *planted(300, 14), max_size=4, constraints=[OperatingPoint(0.97, 0.3)]
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_pieces_on_changing_numbers_of_threads(kind, path):
    problem = KINDS[kind]()
    expected = solve(problem, pool_size=2)
    results = in_pieces(problem, path, 3, 1e4, threads=(1, 3, 2), pool_size=2)
    assert len(results) > 2 and results[-1].status == "optimal"
    assert [card.objective for card in results[-1].pool] == [same(card.objective) for card in expected.pool]
    assert all(result.lower_bound <= expected.objective for result in results)


def test_required_variables_are_saved_and_restored(path):
    problem = KINDS["variables"]()
    piece(problem, path, 2, 1e4)
    before = content(path)["searches"][1]["parts"]
    assert any(part.get("one_of_each") for part in before)
    domain, variables = Domain.of(problem), parts.variables_of(problem)
    for part in file_format.read(path).searches[1].parts:
        assert parts.part_of(problem, variables, parts.task_of(domain, variables, part)) == part


def test_ten_pieces_repeat_little_work(path):
    problem, pieces = Problem(*planted(600, 70), max_size=6), []
    with stopping_after(math.inf, 1e6) as (_, whole):
        expected = solve(problem)
    for _ in range(30):
        with stopping_after(math.inf, 1e6, sum(whole) / 20) as (stop, work):
            result = solve(problem, checkpoint=path, stop=stop)
        pieces.append(sum(work))
        if result.status == "optimal":
            break
    assert len(pieces) >= 10 and sum(pieces) <= 1.3 * sum(whole)
    assert model_of(result.model) == model_of(expected.model)


def test_an_executor_continues_and_is_continued(solved, path):
    problem, expected = solved
    piece(problem, path, 2, 1e4)
    with ThreadPoolExecutor(2) as executor:
        assert piece(problem, path, 4, 1e4, executor=executor)[0].status == "interrupted"
    assert model_of(solve(problem, checkpoint=path).model) == model_of(expected.model)


@pytest.mark.parametrize("settings", [{"time_limit": 0}, {"certify": False}])
def test_a_run_that_does_not_search_keeps_the_bound_and_the_search(solved, path, settings):
    first, _ = piece(solved[0], path, 12, 1e5)
    searches = content(path)["searches"]
    second = solve(solved[0], checkpoint=path, **settings)
    assert second.lower_bound >= first.lower_bound > 0 and second.objective <= first.objective
    assert all(entry.lower_bound >= first.lower_bound for entry in second.trace)
    assert [search["parts"] for search in content(path)["searches"]] == [
        search["parts"] for search in searches
    ]


@pytest.mark.parametrize("constraints", [[], [AtLeast([0, 1], 2), AtMost([0, 1], 1)]])
def test_a_finished_search_is_not_searched_again(path, constraints):
    problem = Problem(*planted(300, 20), constraints=constraints)
    first = solve(problem, checkpoint=path)
    second, work = piece(problem, path, math.inf)
    assert (second.status, second.objective, work) == (first.status, first.objective, 0)


@pytest.mark.parametrize("earlier", [{"gap": 0.05}, {"pool_size": 1}, {"pool_size": 6}, UNAIDED])
@pytest.mark.parametrize("jobs", [4, math.inf])
def test_other_settings_may_continue_a_search(path, earlier, jobs):
    problem = Problem(*planted(300, 22))
    piece(problem, path, jobs, 1e5, **{"pool_size": 3, **earlier})
    result, expected = solve(problem, checkpoint=path, pool_size=3), solve(problem, pool_size=3)
    assert result.status == "optimal"
    assert list(map(model_of, result.pool)) == list(map(model_of, expected.pool))


def test_an_exception_saves_the_search(solved, path):
    def fail(entry):
        if entry.lower_bound > 0:
            raise KeyError("in the callback")

    with pytest.raises(KeyError):
        solve(solved[0], checkpoint=path, callback=fail)
    assert content(path)["lower_bound"] > 0 and content(path)["models"]
    assert solve(solved[0], checkpoint=path).objective == solved[1].objective


KILLED = """
import os, pathlib, sys
from promises import variants, planted, solve
from lcpa import Problem
from lcpa.engine.checkpoint import keeper
from lcpa.engine.native import tuning

tuning.SHORTEST_JOB, tuning.SHORTEST_JOB_PER_ROW, tuning.AFTER_OVERRUN, tuning.LONE_JOB = 1e5, 0, 0, 0
keeper._LONGEST_WAIT, keeper._MOST_SAVING_SHARE = 0, float("inf")
saves, write = [], pathlib.Path.write_bytes

def die_half_way(path, data):
    saves.append(path)
    write(path, data if len(saves) < 5 else data[: len(data) // 2])
    if len(saves) == 5:
        os._exit(9)

pathlib.Path.write_bytes = die_half_way
solve(Problem(*planted(600, 40), max_size=6), checkpoint=sys.argv[1], threads=2)
"""


def test_a_process_that_dies_while_saving(path):
    assert subprocess.run([sys.executable, "-c", KILLED, path], cwd=HERE).returncode == 9
    problem, saved = Problem(*planted(600, 40), max_size=6), content(path)
    assert len(saved["searches"][1]["parts"]) > 1
    result = solve(problem, checkpoint=path)
    assert (result.status, model_of(result.model)) == ("optimal", model_of(solve(problem).model))


def test_a_failed_save_gives_a_notice_and_the_result(solved, path, monkeypatch):
    def fail(*_):
        raise OSError("no space left")

    monkeypatch.setattr(file_format, "write", fail)
    result = solve(solved[0], checkpoint=path)
    assert result.status == "optimal" and any("no space left" in notice for notice in result.notices)


def test_each_step_of_a_path_has_its_own_file(path):
    problem = Problem(*planted(200, 12), max_size=3)
    first, second = (lcpa.solve_path(problem, checkpoint=path) for _ in range(2))
    assert sorted(file.name for file in path.parent.iterdir()) == [f"search.size{k}.ckpt" for k in (1, 2, 3)]
    assert [(step.objective, 0) for step in first] == [(step.objective, step.stats.nodes) for step in second]


# ---- Refusals ----

X, Y = planted(60, 6)
GROUPS = np.arange(60) % 2
RULES = [AtMost([0, 1], 1), Linear({2: 1.0}, {}, -2, 2), OperatingPoint(0.5, 0.2, by=GROUPS)]
OTHERS = [
    ("data", {"X": X ^ np.eye(60, 6, -59, np.uint8)}),
    ("data", {"X": X[:, ::-1]}),
    ("data", {"y": ~Y}),
    ("data", {"sample_weight": 1 + GROUPS}),
    ("max_size", {"max_size": 4}),
    ("min_size", {"min_size": 1}),
    ("coef_bounds", {"coef_bounds": {5: (-5, 4)}}),
    ("intercept_bounds", {"intercept_bounds": (-9, 9)}),
    ("l0_penalty", {"l0_penalty": {0: 2e-6}}),
    ("point_penalty", {"point_penalty": {0: abs}}),
    ("offset", {"offset": GROUPS}),
    ("constraints", {"constraints": [*RULES, MaxPoints(9)]}),
    ("scale", {"scale": "free"}),
    ("constraints", {"max_variables": 2, "max_size": 3, "variables": {"v": [0, 1]}}),
    ("constraints", {"constraints": RULES[1:]}),
    ("operating_points", {"constraints": [*RULES[:2], OperatingPoint(0.5, 0.2, by=np.arange(60) < 30)]}),
]


def small(**changes):
    return Problem(**{"X": X, "y": Y, "max_size": 3, "constraints": RULES, **changes})


@pytest.mark.parametrize(("name", "changes"), OTHERS)
def test_another_problem_is_refused_and_the_file_kept(path, name, changes):
    solve(small(), checkpoint=path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=f"another problem, which differs in its {name}"):
        solve(small(**changes), checkpoint=path)
    assert path.read_bytes() == before


def test_other_costs_offsets_or_continuous_features_are_refused(path):
    given = {"constraints": (), "point_penalty": {0: abs}, "offset": GROUPS, "continuous": [1]}
    solve(small(**given), checkpoint=path)
    assert piece(small(**given | {"point_penalty": {0: lambda p: abs(p)}}), path, math.inf)[1] == 0
    for name, other in {"point_penalty": {0: np.square}, "offset": -GROUPS, "continuous": [2]}.items():
        with pytest.raises(ValueError, match=f"differs in its {name};"):
            solve(small(**given | {name: other}), checkpoint=path)


@pytest.mark.parametrize("same_numbers", [np.asfortranarray(X * 1.0), X.astype(bool), sparse.csr_array(X)])
def test_the_same_problem_in_another_form_is_accepted(path, same_numbers):
    first = solve(small(), checkpoint=path)
    other = small(X=same_numbers, feature_names=list("abcdef"), constraints=RULES[::-1])
    result, work = piece(other, path, math.inf)
    assert (result.objective, work) == (same(first.objective), 0)


def test_what_cannot_be_saved_is_refused_before_the_search(path):
    with pytest.raises(ValueError, match="native search only"):
        solve(small(), backend="highs", checkpoint=path)
    with pytest.raises(ValueError, match="Accept"):
        solve(small(constraints=[Accept(bool)]), checkpoint=path)
    with pytest.raises(ValueError, match="cannot write"):
        solve(small(), checkpoint=path / "missing" / "search.ckpt")
    assert not path.exists()


def test_an_empty_file_starts_a_search_and_any_other_file_is_kept(path):
    path.touch()
    assert solve(small(), checkpoint=path).status == "optimal"
    for text in (b"a,b\n1,2\n", gzip.compress(b"[]"), gzip.compress(b'{"format": "other", "version": 1}')):
        path.write_bytes(text)
        with pytest.raises(ValueError, match="is not a checkpoint"):
            solve(small(), checkpoint=path)
        assert path.read_bytes() == text


# ---- The stored file of format version 1 ----


def stored_problem():
    """Its data come from arithmetic, so that no library's release can change them."""
    numbers = np.arange(240 * 18).reshape(240, 18) ** 3 % 1009 % 100
    X = (numbers < 20 + 2 * np.arange(18)) + 1000 * (np.arange(18) == 4)
    y = (X % 1000) @ (np.arange(18) % 5 - 2) + np.arange(240) ** 2 % 7 > 2
    variables = {f"v{k}": [2 * k, 2 * k + 1] for k in range(9)}
    return Problem(
        X, y, max_size=5, variables=variables, max_variables=4, constraints=[Linear({0: 1, 5: 1}, {}, -1, 2)]
    )


@pytest.fixture
def stored(path):
    return Path(shutil.copy(HERE / "version1.ckpt", path))


def test_the_stored_file_is_continued(stored):
    problem, saved = stored_problem(), content(stored)
    expected, result = solve(problem), solve(problem, checkpoint=stored, **UNAIDED)
    assert len(saved["searches"][1]["parts"]) > 2 and 0 < saved["lower_bound"] < expected.objective - 1e-3
    assert result.trace[0].lower_bound == saved["lower_bound"]
    assert (result.status, model_of(result.model)) == ("optimal", model_of(expected.model))


def test_a_file_from_a_release_that_centres_columns_otherwise(stored):
    def uncentre(saved):
        for model in saved["models"]:
            model["intercept"] -= 1000 * model["points"].get("4", 0)
        saved["offsets"] = {}

    objective = solve(stored_problem(), checkpoint=stored, time_limit=0).objective
    rewrite(stored, uncentre)
    assert solve(stored_problem(), checkpoint=stored, time_limit=0).objective == objective
    assert solve(stored_problem(), checkpoint=stored).objective == solve(stored_problem()).objective


def test_a_later_version_is_named(stored):
    rewrite(stored, lambda saved: saved.update(version=3, more=1))
    with pytest.raises(ValueError, match="format version 3.*upgrade"):
        solve(stored_problem(), checkpoint=stored)


def test_every_cut_or_changed_byte_is_noticed(stored):
    whole = stored.read_bytes()
    saved = file_format.read(stored)
    for at in range(1, len(whole), 3):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 16]) + whole[at + 1 :]):
            stored.write_bytes(damaged)
            try:
                assert file_format.read(stored) == saved  # gzip's header has bytes that mean nothing
            except ValueError as error:
                assert "is damaged" in str(error)


@pytest.mark.parametrize(
    "change",
    [{"free": [18]}, {"used": [-1]}, {"used": [3, 3]}, {"ranges": {"99": [0, 1]}}, {"min_size": 10**6}],
)
def test_a_part_that_does_not_fit_the_problem_is_refused(stored, change):
    rewrite(stored, lambda saved: saved["searches"][1]["parts"][0].update(change))
    with pytest.raises(ValueError, match="is damaged"):
        solve(stored_problem(), checkpoint=stored)
