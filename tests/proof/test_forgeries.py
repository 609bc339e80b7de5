"""Every field of a proof is edited in turn. The file is then refused, or what is printed is true.

The fields are found by walking the file, so a new one is edited too. After each edit a forger makes the rest
of the file agree with it, so that the edit is not refused for a stale digest, bound or model.
"""

import contextlib
import copy
import dataclasses
import functools
import gzip
import json
import math
import shlex
import typing

import claims
import clinic
import numpy as np
import pytest

import lcpa
from lcpa.card.conditions import Rule, Source
from lcpa.card.conditions import Test as Comparison
from lcpa.constraints import AtMost, Linear, MaxPoints, RiskRange
from lcpa.core.risk_source import RiskSource
from lcpa.front.cli import check as command
from lcpa.front.cli import main, origin_text
from lcpa.front.cli.arguments import build_parser
from lcpa.front.cli.inputs import READING_FLAGS
from lcpa.front.cli.origin import Origin
from lcpa.proof import checker
from lcpa.proof.checking import check_table

REMOVED = object()


def save(path, proof):
    path.write_bytes(gzip.compress(json.dumps(proof).encode(), 1))


def other_values(value, key, words):
    """Edits that are likely to pass for the field's type. `words` has texts to try, by key."""
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int | float) or value in ("inf", "-inf"):
        return words["numbers"](float(value))
    if isinstance(value, dict):
        return [None, value | {"unknown": 1}]
    if isinstance(value, list):
        return [value[::-1], value[1:], *([*value, word] for word in words.get(key, [1]))]
    return words.get(key, ["x\nVerified: 1", True, 1])


def edits(value, words, place=(), key=None):
    """(place, new value) for everything within `value`."""
    for other in other_values(value, key, words):
        if other != value:
            yield place, other
    if isinstance(value, dict):
        for name, inner in value.items():
            yield (*place, name), REMOVED
            yield from edits(inner, words, (*place, name), name)
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            yield from edits(inner, words, (*place, index), key)


def edited(proof, place, value):
    holder = proof = json.loads(json.dumps(proof))
    for key in place[:-1]:
        holder = holder[key]
    if value is REMOVED:
        del holder[place[-1]]
    else:
        holder[place[-1]] = copy.deepcopy(value)
    return proof


def small_problem(scale, target=None, variants=False):
    rng = np.random.default_rng(3)
    X = np.c_[rng.integers(0, 2, (60, 2)), rng.choice([0.1, 0.2, 0.7], 60)]
    problem = lcpa.Problem(
        X,
        X @ [2, -1, 2] + rng.logistic(size=60) > 1,
        sample_weight=rng.integers(1, 3, 60),
        offset=rng.choice([-0.5, 0.25], 60) if variants else None,
        feature_names=["a >= 1", "a >= 2", "b"],
        coef_bounds=(-2, 2),
        max_size=2,
        scale=scale,
        intercept_bounds=None if scale == "free" else (-3, 3),
        l0_penalty=0.001,
        variables={"a": [0, 1]},
        max_variables=1,
        constraints=[AtMost([0, 1], 1), Linear({0: 0.5, 2: 1}, high=1.5), RiskRange({0: 1}, high=0.9)],
    )
    if variants:
        costs = {0: lambda p: 0.01 * p * p, 2: lambda p: math.inf if p == 1 else 0.02 * (p < 0)}
        problem = problem.replace(point_penalty=costs, constraints=[MaxPoints(3)], max_variables=None)
    source = RiskSource("additive", coef=(1.5, -0.75, 1.25), intercept=-0.6)
    risks = 1 / (1 + np.exp(-X @ source.coef - source.intercept - (problem.offset if variants else 0)))
    return problem.with_risks(risks, source if target == "reference" else None) if target else problem


def forged_models(proof, columns, events, weights, given, offset):
    """The best model for the edited statement, with the highest bound; then the old one, with the lowest."""
    with contextlib.suppress(Exception):  # the statement makes no sense
        problem = claims.stated_problem(proof["statement"])
        named = dict(zip(problem.features, columns, strict=True))
        named[claims.OFFSET] = offset
        risks = claims.targets(problem, named, events, given)
        objective, points, intercept, scale = claims.best_model(problem, named, risks, weights)
        model = points is not None and {
            "points": [points.get(name, 0) for name in problem.features],
            "intercept": intercept,
            "scale": scale,
        }
        yield proof | {"model": model or None, "bound": max(objective - 2e-9, 0)}
    yield proof | {"bound": 0}


@pytest.mark.parametrize("scale", [0.75, "free"])
@pytest.mark.parametrize(
    ("target", "variants", "part", "least_accepted"),
    [
        (None, False, ["statement"], 51),
        (None, False, ["model"], 4),
        ("reference", False, ["statement", "risks"], 15),
        ("reference", False, ["model"], 4),
        ("given", False, ["statement", "risks"], 1),
        ("given", False, ["model"], 4),
        (None, True, ["statement", "costs"], 15),
        (None, True, ["statement", "magnitudes"], 6),
        (None, True, ["statement", "offset"], 1),
        (None, True, ["model"], 4),
        ("reference", True, ["statement", "risks"], 15),
    ],
)
@np.errstate(all="ignore")
def test_any_edit_of_the_statement_or_the_model(tmp_path, scale, target, variants, part, least_accepted):
    path, problem = tmp_path / "proof", small_problem(scale, target, variants)
    lcpa.solve(problem, proof=path)
    honest = checker.load(path)
    data = problem if target == "given" else problem.with_risks(None)  # as `lcpa check` reads it
    rows = (data.X.T, data.y, data.weights, data.risks, data.offset)
    far = [1e-30] if part == ["statement"] else [1e16, -1e16, 1e-30, 1e100]
    words = {"numbers": lambda old: [0, old + 1, round(old) - 1e-9, *far] if math.isfinite(old) else [0, 1]}
    words["link"] = ["cloglog", "Logit", None]
    words["risks"] = [None, "table", "labels", {"link": "logit", "coef": [0, 1, 0], "intercept": 0}]
    verified = set()

    whole = functools.reduce(dict.get, part, honest)
    for place, value in [((), whole), *edits(whole, words, key=part[-1])]:
        changed = edited(honest, (*part, *place), value)
        forgeries = (
            forged_models(changed, *rows) if part[0] == "statement" else [changed, changed | {"bound": 0}]
        )
        for proof in forgeries:
            save(path, proof)
            try:
                text = str(check_table(path, data))
            except lcpa.ProofError:
                continue
            if text not in verified:
                columns = dict(zip(problem.feature_names, problem.X.T, strict=True))
                columns[claims.OFFSET] = problem.offset
                claims.assert_true(claims.read_claim(text), columns, data.y, data.weights, given=data.risks)
                verified.add(text)
            break
    assert len(verified) >= least_accepted  # so the forger does get edits accepted


ORIGIN_WORDS = {
    "numbers": lambda old: [old - 1],
    "header": [False, True],
    "quotes": [False],
    "delimiter": [",", " "],
    "decimal": ["comma"],
    "encoding": ["latin-1", "utf-16", "hex"],
    "target": ["smoker", None],
    "positive": ["no"],
    "weight": [None, "dose"],
    "risks": ["count", "age"],
    "offset": ["count"],
    "kind": ["number", "text", "boolean"],
    "levels": [-1.0, "SHARP", "sh\u0430rp"],
    "missing": ["20", "dull", "no", "SHARP"],
    "spellings": ["dull"],
    "unit": ["", "or less"],
    "name": ["count"],
    "column": ["age"],
    "test": list(typing.get_args(Comparison)),
    "value": ["none", "no", 40],
    "outcome": ["survival"],
    "label": ["survived"],
}


def with_names_to_match(proof):
    """The features get the names of their edited conditions."""
    with contextlib.suppress(Exception):  # the conditions make no sense
        card = proof["origin"]["card"]
        sources = {column["name"]: Source(**column) for column in card["rules"]["columns"]}
        names = [Rule(sources[f["column"]], f["test"], f["value"]).name for f in card["rules"]["features"]]
        if names != proof["statement"]["features"]:
            card.update(features=names, points=dict.fromkeys(names, 1))
            proof["statement"]["features"] = names
    return proof


def test_any_edit_of_the_origin(tmp_path, monkeypatch, capsys):
    path, table = tmp_path / "proof", tmp_path / "clinic.csv"
    clinic.write_clinic(table)
    assert main(["fit", str(table), *shlex.split(clinic.FIT), "--proof", str(path)]) == 0
    honest, solved = checker.load(path), {}

    def forge_then_check(_, data, **options):
        """The forger proves the best card on whatever numbers the edited origin has led to."""
        key = repr((data.feature_names, data.X.tobytes(), data.y.tobytes(), data.weights))
        origin = checker.load(path)["origin"]
        if key not in solved:
            lcpa.solve(data.replace(max_size=1, coef_bounds=(-2, 2)), proof=path, threads=1)
            solved[key] = checker.load(path)
        save(path, solved[key] | {"origin": origin})
        return check_table(path, data, **options)

    monkeypatch.setattr(command, "check_table", forge_then_check)
    monkeypatch.setattr("lcpa.front.cli.build_parser", functools.cache(build_parser))
    capsys.readouterr()
    verified = set()
    for place, value in [((), honest["origin"]), *edits(honest["origin"], ORIGIN_WORDS)]:
        save(path, with_names_to_match(edited(honest, ("origin", *place), value)))
        status, text = main(["check", str(path), str(table)]), capsys.readouterr().out
        assert status == 0 or (status, text) == (2, ""), (place, value)
        if text and text not in verified:
            print(place, value, text)  # shown if the next lines fail
            claim = claims.read_claim(text)
            raw = claims.RawTable(claim, clinic.clinic_rows())
            columns = raw.columns(claim.problem.features)
            claims.assert_true(claim, columns, raw.events, raw.weights, raw.scores(claim.bands))
            exported = tmp_path / f"export{len(verified)}"
            assert main(["check", str(path), str(table), "--export", str(exported)]) == 0
            names = json.loads((exported / "statement.json").read_text())["features"]
            numbers = np.loadtxt(exported / "table.csv", delimiter=",", skiprows=1)
            assert np.array_equal(numbers.T, [raw.events, raw.weights, *map(columns.get, names)])
            verified.add(text)
            capsys.readouterr()
    assert len(verified) > 30  # so the forger does get edits accepted


def test_each_way_to_read_a_column_is_printed_or_refused():
    """A new field fails here until origin_text.py says what it does to a feature."""
    for kind, known in origin_text.KNOWN_FIELDS.items():
        assert {field.name for field in dataclasses.fields(kind)} - known <= {"others"}
    labels = {"target", "positive", "drop_unlabelled", "weight", "risks", "follow_up", "offset"}
    assert Origin().flags().keys() == {*READING_FLAGS, *labels}


def test_a_field_that_cannot_be_printed_is_refused(monkeypatch):
    rules, columns = [Rule(Source("a", unit="mg"))], {"a": np.arange(3.0)}
    assert "'mg'" in origin_text.column_lines(rules, columns)[-1]
    monkeypatch.setitem(origin_text.KNOWN_FIELDS, Source, origin_text.KNOWN_FIELDS[Source] - {"unit"})
    with pytest.raises(lcpa.ProofError, match="unit set to 'mg'"):
        origin_text.column_lines(rules, columns)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("scale", 1e-30),
        ("scale", 2e6),
        ("size", [-1, 2]),
        ("size", [2, 1]),
        ("size", [0, 4]),
        ("points", [[2, -2]] * 3),
        ("points", [[0, 10_001]] * 3),
        ("intercept", [3, -3]),
        ("intercept", [0, "inf"]),
        ("penalty", [-1e-300, 0, 0]),
        ("penalty", ["0.1", 0, 0]),
        ("example_limits", [[1, 0]]),
        ("example_limits", [["-inf", 751]]),
        ("offset", [0]),
        ("continuous", [0]),
        ("magnitudes", [[-1, 0, 0]] * 3),
        ("magnitudes", [[1, 0, 0]]),
        ("costs", [{"features": [0], "costs": [0, 0, 0, -1e-9, 0]}]),
        ("costs", [{"features": [0], "costs": [0, 0, 1, 0, 0]}]),
        ("costs", [{"features": [0], "costs": [0, 0, 0, 1]}]),
        ("costs", [{"features": [0, 0], "costs": [0, 0, 0, 1, 0]}]),
        ("costs", [{"features": [0], "costs": [0, 0, 0, 1, 0], "times": 2}]),
    ],
)
def test_a_statement_that_no_problem_has_is_refused(tmp_path, key, value):
    path, problem = tmp_path / "proof", small_problem(0.75)
    lcpa.solve(problem, proof=path)
    save(path, edited(checker.load(path), ("statement", key), value) | {"model": None, "bound": 0})
    with pytest.raises(lcpa.ProofError, match=key):
        check_table(path, problem)


def test_a_huge_scale_does_not_hide_a_broken_risk_range(tmp_path):
    path, X = tmp_path / "proof", [[1, 0], [0, 1], [1, 1], [1, 1]]
    problem = lcpa.Problem(X, [1, 0, 1, 0], scale="free", constraints=[RiskRange({0: 1, 1: 1}, high=0.05)])
    lcpa.solve(problem, proof=path)
    save(path, checker.load(path) | {"model": {"points": [1, -1], "intercept": 0, "scale": 1e16}, "bound": 0})
    with pytest.raises(lcpa.ProofError, match="breaks a risk range"):
        lcpa.check_proof(path, problem)


def test_a_huge_scale_does_not_hide_a_loss(tmp_path):
    """In doubles 1 + 1e-17 - 1 is 0, and a weight of 1e-20 is nothing beside 1. At this scale both count."""
    path, X = tmp_path / "proof", [[1, 1e-17, 1], [1, 0, 0], [0, 0, 1], [1, 0, 0]]
    for weights, loss in [([1, 1, 1, 0], 1e13 / 3), ([0, 1, 1, 1e-20], 1e10 / 2)]:
        problem = lcpa.Problem(X, [0, 1, 0, 0], sample_weight=weights, scale="free", l0_penalty=0)
        lcpa.solve(problem, proof=path)
        model = {"points": [1, 1, -1], "intercept": 0, "scale": 1e30}
        save(path, checker.load(path) | {"model": model, "bound": 0})
        assert lcpa.check_proof(path, problem).objective == pytest.approx(loss)
