"""Time what users call: each feature through the function, the estimator and the command line.

features   one solve per feature and interface, on a small and a large synthetic table, ranked against
           the default solve
work       reading, binarising, scoring, evaluating and reporting, ranked against what the work should cost
cards      each way to validate, edit and check a card, as a function and as a command
reading    CSV files of several shapes, beside pandas
targets    start-up, a million rows scored, and the five raw tables from file to proved card and report
memory     only if asked for: the peak of `lcpa fit` on a CSV file of 1 GB, written to the temporary folder

The estimator should add at most 10% + 20 ms to building and solving the problem, and the command line at most
1.5 s beyond that and reading the file. Solves have one thread, and times are CPU seconds.
"""

import contextlib
import io
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import common
import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
from common import Row

import lcpa
from lcpa.constraints import Accept
from lcpa.front.cli import main as run_command
from lcpa.front.constraints_file import parse_constraints
from lcpa.front.evaluation.figures import evaluate
from lcpa.front.evaluation.folds import cross_validate
from lcpa.front.features.binarize import inspect_columns
from lcpa.front.features.options import Binning
from lcpa.front.prepare import prepare
from lcpa.front.report import write_report
from lcpa.front.tables import read_table

SIZE = 3
CONSTRAINTS = {
    "at_most": 'features = ["x0", "x1"]\nn = 1',
    "at_least": 'features = ["x8", "x9"]\nn = 1',
    "implies": 'feature = "x0"\nany_of = ["x9"]',
    "max_groups": 'groups = [["x0", "x3"], ["x1", "x4"], ["x2"]]\nn = 2',
    "risk_range": "example = { x0 = 1 }\nlow = 0.8",
    "operating_point": "sensitivity = 0.8\nspecificity = 0.4",
    "linear": "coef = { x0 = 1, x1 = 1, x2 = 1 }\nhigh = 2",
}
LICENSED = [name for name, package in {"gurobi": "gurobipy", "cplex": "cplex"}.items() if find_spec(package)]
SCIP = {"backend": "scip", "cuts": "lattice"}
#: name: (keywords of Problem, keywords of solve, flags or None if it cannot be typed)
FEATURES: dict[str, tuple[dict[str, Any], dict[str, Any], str | None]] = {
    "default": ({}, {}, ""),
    "weights": ({"sample_weight": "w"}, {}, ""),
    **{
        kind: (
            {"constraints": parse_constraints(f"[[{kind}]]\n{keys}").constraints},
            {},
            f"--constraints {kind}.toml",
        )
        for kind, keys in CONSTRAINTS.items()
    },
    "pool": ({}, {"pool_size": 10}, "--pool-size 10"),
    "variables": (
        {"max_variables": 2, "variables": {"a": ["x0", "x1"]}},
        {},
        "--max-variables 2 --variables a=x0,x1",
    ),
    "penalty by feature": ({"l0_penalty": {"x0": 0.1}}, {}, "--l0-penalty x0=0.1"),
    "proof": ({}, {"proof": "a.proof"}, "--proof a.proof"),
    "checkpoint": ({}, {"checkpoint": "a.checkpoint"}, "--checkpoint a.checkpoint"),
    "near-optimal": ({}, {}, "--near-optimal 1%"),
    "lattice cuts": ({}, SCIP, "--backend scip --cuts lattice"),
    "limit on rounds": ({}, SCIP | {"max_rounds": 3}, "--backend scip --cuts lattice --max-rounds 3"),
    "master file": ({}, SCIP | {"master_file": "a.lp"}, "--backend scip --cuts lattice --master-file a.lp"),
    "user's cuts": ({}, SCIP | {"user_cuts": lambda values: ()}, None),
    "user's heuristic": ({}, SCIP | {"user_heuristic": lambda values: {"x0": 2}}, None),
    "free scale on a backend": ({"scale": "free"}, {"backend": "scip"}, "--backend scip --scale free"),
    "accept": ({"constraints": [Accept(lambda points: len(set(points.values())) <= 1)]}, {}, None),
    "size path": ({}, {}, "--path"),
    "free scale": ({"scale": "free"}, {}, "--scale free"),
    "no certificate": ({}, {"certify": False}, "--no-certify"),
    **{name: ({}, {"backend": name}, f"--backend {name}") for name in (*common.BACKENDS[1:], *LICENSED)},
}
RAW_TABLES = {
    "bank_marketing": "y",
    "breast_cancer_no_header": "column11",
    "german_credit": "default",
    "heart_disease": "HeartDisease --positive 1 2 3 4",
    "telco_churn": "Churn",
}


timed = partial(common.timed, clock=time.process_time)


def seconds(call: Callable[[], Any], repeats: int = 1) -> float:
    return float(timed(call, repeats)[1])


def command(folder: Path, line: str, *more: Any) -> tuple[str, float]:
    """Run `lcpa` in a new process: its output and its CPU time."""
    words = [sys.executable, "-m", "lcpa", *shlex.split(line), *map(str, more)]
    start = os.times()
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"lcpa {line} failed: {done.stderr}")
    end = os.times()
    return done.stdout, end.children_user + end.children_system - start.children_user - start.children_system


def binary_table(n_rows: int, n_columns: int) -> pd.DataFrame:
    rng = np.random.default_rng(n_rows)
    X = (rng.random((n_rows, n_columns)) < rng.uniform(0.15, 0.6, n_columns)).astype(np.uint8)
    y = X[:, :5] @ [2.0, 1.6, 1.2, -0.8, 0.5] + rng.logistic(size=n_rows) > 2
    frame = pd.DataFrame(X, columns=[f"x{j}" for j in range(n_columns)])
    return frame.assign(w=rng.integers(1, 4, n_rows), y=y.astype(np.uint8))


def raw_table(n_rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(n_rows)
    frame = pd.DataFrame(
        {
            "id": np.arange(n_rows),
            "age": rng.integers(18, 95, n_rows),
            "income": rng.lognormal(10, 1, n_rows).round(2),
            "bmi": np.where(rng.random(n_rows) < 0.05, np.nan, rng.normal(27, 5, n_rows).round(1)),
            "region": rng.choice(["north", "south", "east", "west", "overseas"], n_rows),
            "plan": rng.choice(["basic", "plus", "premium, yearly"], n_rows),
            "smoker": rng.choice(["yes", "no"], n_rows),
            "visits": rng.poisson(2, n_rows),
        }
    )
    logit = 2.0 * (frame.age > 60) - 1.5 * (frame.income > 30_000) + 1.5 * (frame.plan == "basic") - 1
    return frame.assign(y=np.where(logit + rng.logistic(size=n_rows) > 0, "yes", "no"))


def read_all(path: Path) -> None:
    dict(read_table(path))


def round_trip(card: lcpa.Scorecard, path: Path) -> list[str]:
    card.save(path)
    card = lcpa.Scorecard.load(path)
    return [str(card), card.to_markdown(), card.to_html(), card.to_python(), card.to_sql()]


def feature_row(name: str, frame: pd.DataFrame, folder: Path, reading: float) -> Row:
    given, settings, flags = FEATURES[name]
    X, y = frame.drop(columns=["w", "y"]), frame["y"]
    keywords = {"max_size": SIZE, **given}
    weights = frame["w"] if keywords.pop("sample_weight", None) else None
    solve = {"size path": lcpa.solve_path, "near-optimal": lcpa.near_optimal}.get(name, lcpa.solve)
    common.warm_up(settings.get("backend", "native"))

    def afresh(call: Callable[[], Any]) -> float:
        with contextlib.chdir(folder):
            return seconds(lambda: (call(), Path("a.checkpoint").unlink(missing_ok=True)), 2)

    function = afresh(
        lambda: solve(lcpa.Problem(X, y, sample_weight=weights, **keywords), threads=1, **settings)
    )
    model = lcpa.RiskScoreClassifier(threads=1, **keywords, **settings)
    estimator = afresh(lambda: model.fit(X, y, sample_weight=weights)) if solve is lcpa.solve else None
    weight = "--drop w" if weights is None else "--weight w"
    fit = f"fit binary.csv --target y --max-size {SIZE} --threads 1 {weight} {flags}"
    line = None if flags is None else command(folder, fit)[1]
    (folder / "a.checkpoint").unlink(missing_ok=True)
    return {
        "feature": name,
        "input": "{:,} x {}".format(*X.shape),
        "function s": function,
        "estimator s": estimator,
        "within 10% + 20 ms": None if estimator is None else estimator <= 1.1 * function + 0.02,
        "command s": line,
        "command adds s": line and line - function - reading,
        "within 1.5 s": line and line - function - reading <= 1.5,
    }


def features(folder: Path, large: int) -> list[Row]:
    for kind, keys in CONSTRAINTS.items():
        (folder / f"{kind}.toml").write_text(f"[[{kind}]]\n{keys}")
    rows = []
    for shape in ((1000, 10), (large, 20)):
        frame = binary_table(*shape)
        frame.to_csv(folder / "binary.csv", index=False)
        reading = seconds(partial(read_all, folder / "binary.csv"))
        found = [feature_row(name, frame, folder, reading) for name in FEATURES]
        rows += [row | {"times default": row["function s"] / found[0]["function s"]} for row in found]
    return sorted(rows, key=lambda row: -row["times default"])


def reading_tasks(frame: pd.DataFrame, folder: Path) -> Iterator[tuple[str, float, str, float]]:
    frame.to_csv(folder / "raw.csv", index=False)
    frame.to_csv(
        folder / "raw.tsv.gz", index=False, sep="\t", compression={"method": "gzip", "compresslevel": 1}
    )
    frame.to_csv(folder / "comma.csv", index=False, sep=";", decimal=",")
    frame.to_parquet(folder / "raw.parquet")
    frame[:10_000].to_excel(folder / "raw.xlsx", index=False)
    pyreadstat.write_sav(frame, folder / "raw.sav")
    frame.to_stata(folder / "raw.dta", write_index=False)
    pyreadstat.write_xport(frame, folder / "raw.xpt", file_format_version=5)
    numbers = frame.select_dtypes("number")
    numbers.to_csv(folder / "raw.txt", index=False, sep=" ", na_rep="NA")
    declared = "".join(f"@attribute {name} numeric\n" for name in numbers)
    rows = numbers.to_csv(index=False, header=False, na_rep="?")
    (folder / "raw.arff").write_text(f"@relation raw\n{declared}@data\n{rows}")
    peers = {
        "raw.xpt": ("read SAS", partial(pd.read_sas, encoding="utf-8")),
        "raw.txt": ("read space-separated numbers", partial(pd.read_csv, sep=r"\s+")),
        "raw.arff": (
            "read ARFF numbers",
            partial(pd.read_csv, skiprows=numbers.shape[1] + 2, header=None, na_values="?"),
        ),
        "raw.sav": ("read SPSS", pd.read_spss),
        "raw.dta": ("read Stata", pd.read_stata),
        "raw.csv": ("read CSV", pd.read_csv),
        "raw.tsv.gz": ("read compressed TSV", partial(pd.read_csv, sep="\t")),
        "comma.csv": ("read decimal commas", partial(pd.read_csv, sep=";", decimal=",")),
        "raw.parquet": ("read Parquet", pd.read_parquet),
        "raw.xlsx": ("read Excel (10,000 rows at most)", partial(pd.read_excel, engine="calamine")),
    }
    for file, (task, peer) in peers.items():
        path = folder / file
        yield task, seconds(partial(read_all, path), 2), "pandas", seconds(partial(peer, path), 2)


def card_tasks(frame: pd.DataFrame, folder: Path) -> Iterator[tuple[str, float, str, float]]:
    X, y = frame.drop(columns="y"), frame["y"] == "yes"
    sorting = seconds(lambda: [X[name].factorize(sort=True) for name in X], 2)
    prepared, binarising = timed(lambda: prepare(X, y, binarize=True, max_size=SIZE), 2)
    yield "binarise", binarising, "sorting each column", sorting
    yield "Binarizer", seconds(lambda: lcpa.Binarizer().fit_transform(X), 2), "sorting each column", sorting
    result, solving = timed(lambda: prepared.solve(threads=1), 2)
    fitting = binarising + solving
    model = lcpa.RiskScoreClassifier(binarize=True, max_size=SIZE, threads=1)
    yield "estimator with binarising", seconds(lambda: model.fit(X, y), 2), "binarise and solve", fitting

    folding = partial(cross_validate, X, y, folds=3, binarize=True, max_size=SIZE, threads=1)
    yield "cross-validate", seconds(folding), "3 fits", 3 * fitting
    card = result.model
    coding = seconds(lambda: [X[name].factorize() for name in card.columns], 2)
    polars = pl.from_pandas(X)
    for task, call in {
        "predict, pandas": partial(card.predict_proba, X),
        "predict, Polars": partial(card.predict_proba, polars),
        "predict, estimator": partial(model.predict_proba, X),
        "evaluate by subgroup": partial(evaluate, card, X, y, by=X["region"]),
        "save, load and export": partial(round_trip, card, folder / "model.json"),
        "report": partial(write_report, folder / "report.html", result, X, y),
    }.items():
        yield task, seconds(call, 2), "hashing the card's columns", coding

    start = command(folder, "show model.json")[1] + seconds(partial(read_all, folder / "raw.csv"))
    fit_line = f"fit raw.csv --target y --binarize --max-size {SIZE} --threads 1"
    for task, line, cost in (
        ("lcpa fit --binarize --report", f"{fit_line} --report report.html", start + fitting),
        ("lcpa fit --binarize --cv 3", f"{fit_line} --cv 3", start + 4 * fitting),
        ("lcpa predict", "predict model.json raw.csv --output risks.csv", start),
        ("lcpa predict, Parquet", "predict model.json raw.parquet --output risks.csv", start),
        (
            "lcpa predict, Excel (10,000 rows at most)",
            "predict model.json raw.xlsx --output risks.csv",
            start,
        ),
        ("lcpa evaluate --by", "evaluate model.json raw.csv --by region", start),
    ):
        yield task, command(folder, line)[1], "start-up, reading and fits", cost


def work(folder: Path, large: int) -> list[Row]:
    rows = []
    for frame in (raw_table(1000), raw_table(large)):
        for task, taken, yardstick, cost in (*reading_tasks(frame, folder), *card_tasks(frame, folder)):
            row = {"task": task, "rows": len(frame), "s": taken, "yardstick": yardstick, "yardstick s": cost}
            rows.append(row | {"excess s": taken - cost})
    return sorted(rows, key=lambda row: -row["excess s"])


def cards(folder: Path, large: int) -> Iterator[Row]:
    for n_rows in (1000, large):
        yield from card_rows(raw_table(n_rows), folder)


def card_rows(frame: pd.DataFrame, folder: Path) -> Iterator[Row]:
    X, y = frame.drop(columns=["id", "y"]), frame["y"]
    frame.to_csv(folder / "raw.csv", index=False)
    fit = "fit raw.csv --target y --binarize --max-variables 2 --threads 1"
    keywords = {"binarize": True, "max_variables": 2}
    command(folder, f"{fit} --output a.json --proof a.proof")
    card, problem = lcpa.Scorecard.load(folder / "a.json"), prepare(X, y, **keywords).problem
    typed = lcpa.Scorecard.from_points({"age >= 65": 2, "plan = basic": 1})
    typed.save(folder / "b.json")
    keywords["threads"] = 1
    reading = seconds(partial(read_all, folder / "raw.csv"))
    for task, call, line in (
        ("inspect", partial(inspect_columns, frame, Binning()), "inspect raw.csv"),
        ("check a proof", partial(lcpa.check_proof, folder / "a.proof", problem), "check a.proof raw.csv"),
        ("3 folds", partial(cross_validate, X, y, folds=3, **keywords), f"{fit} --cv 3"),
        (
            "3 folds by group",
            partial(cross_validate, X, y, folds=3, groups=frame["id"], **keywords),
            f"{fit} --cv 3 --cv-group id",
        ),
        (
            "3 folds by time",
            partial(cross_validate, X, y, folds=3, time=frame["id"], **keywords),
            f"{fit} --cv 3 --cv-time id",
        ),
        ("10 resamples", partial(lcpa.bootstrap, X, y, 10, **keywords), f"{fit} --bootstrap 10"),
        ("compare", partial(lcpa.compare, card, typed, X, y), "compare a.json b.json raw.csv"),
        ("cut-offs", lambda: evaluate(card, X, y).cutoffs_text(), "evaluate a.json raw.csv --cutoffs"),
        ("recalibrate", partial(typed.recalibrate, X, y), "recalibrate b.json raw.csv --target y"),
        ("points by variable", partial(card.explain, X), "predict a.json raw.csv --explain -o out.csv"),
        ("credit scaling", card.to_credit_scale, "edit a.json --credit 600 50 20"),
        ("edit", partial(card.with_points, {"age >= 65": 1}), "edit a.json --points 'age >= 65=1'"),
        ("bands", lambda: (card.bands(), str(card)), "show a.json"),
        ("SQL dialect", partial(card.to_sql, "mysql"), "show a.json --format sql --dialect mysql"),
        (
            "path over variables",
            partial(lcpa.solve_path, problem, over="variables", threads=1),
            f"{fit} --path",
        ),
    ):
        function, taken = seconds(call, 2), command(folder, line)[1]
        row = {"task": task, "rows": len(frame), "function s": function, "command s": taken}
        yield row | {"command adds s": taken - function - reading}


def reading(folder: Path, large: int) -> Iterator[Row]:
    rng, path = np.random.default_rng(0), folder / "table.csv"
    for name, frame in {
        "bank_marketing.csv": pd.read_csv(common.data_dir() / "raw" / "bank_marketing.csv", sep=";"),
        "mixed": raw_table(1000),
        "mixed, long": raw_table(10 * large),
        "mixed, with a text identifier": raw_table(large).assign(id=lambda rows: "C-" + rows.id.astype(str)),
        "reals": pd.DataFrame(rng.normal(size=(large, 21)).round(4)).add_prefix("x"),
        "whole numbers": pd.DataFrame(rng.integers(0, 1000, (large, 21))).add_prefix("x"),
        "0/1": binary_table(large, 19),
        "0/1, wide": binary_table(1000, 1998),
    }.items():
        pl.from_pandas(frame).write_csv(path)
        ours, theirs = (seconds(partial(read, path), 5) for read in (read_all, pd.read_csv))
        row = {"table": name, "shape": "{:,} x {:,}".format(*frame.shape), "s": ours, "pandas s": theirs}
        yield row | {"times pandas": ours / theirs}


def peak_of_command(words: list[str]) -> tuple[float, float]:
    with contextlib.redirect_stdout(io.StringIO()):
        taken = seconds(lambda: run_command(words))
    return taken, common.memory_mb()


def memory(folder: Path, large: int) -> Iterator[Row]:
    rng, path = np.random.default_rng(0), folder / "large.csv"
    for name, cells in {
        "reals": lambda X: X.round(3),
        "single digits": lambda X: (5 + 1.5 * X).clip(0, 9).astype(int),
    }.items():
        n_rows = 0
        with path.open("wb") as file:
            while file.tell() < 10**9:
                X = rng.normal(size=(large, 20))
                y = X[:, :5] @ [1, 0.8, -0.6, 0.5, 0.3] + rng.logistic(size=large) > 0
                frame = pl.DataFrame(cells(X), schema=[f"x{j}" for j in range(20)])
                frame.with_columns(y=pl.Series(y.astype(np.uint8))).write_csv(file, include_header=not n_rows)
                n_rows += large
        for flags in ("--binarize", ""):
            words = ["fit", str(path), *f"--target y --threads 1 --time-limit 20 {flags}".split()]
            taken, peak = common.isolated(peak_of_command, words)
            yield {"cells": name, "rows": n_rows, "flags": flags, "s": taken, "peak MB": peak}


def targets(folder: Path, large: int) -> Iterator[Row]:
    def row(task: str, taken: float, limit: float, done: bool = True) -> Row:
        return {"task": task, "s": taken, "limit s": limit, "met": done and taken < limit}

    yield row("lcpa --help", min(command(folder, "--help")[1] for _ in range(3)), 0.3)
    frame = raw_table(1_000_000)
    train = frame[:5000]
    card = prepare(train.drop(columns="y"), train["y"], binarize=True, max_size=4).solve(threads=1).model
    card.save(folder / "model.json")
    pl.from_pandas(frame).write_csv(folder / "million.csv")
    yield row("score a million raw rows in Python", seconds(partial(card.predict_proba, frame)), 1.0)
    taken = command(folder, "predict model.json million.csv --output risks.csv")[1]
    yield row("score a million raw rows from CSV", taken, 5.0)
    for table, label in RAW_TABLES.items():
        line = (
            f"fit --target {label} --binarize --max-size 4 --threads 1 --time-limit 20 --report r.html --json"
        )
        output, taken = command(folder, line, (common.data_dir() / "raw" / f"{table}.csv").resolve())
        proved = json.loads(output)["status"] == "optimal"
        yield row(f"{table} to a proved size-4 card and report", taken, 20.0, proved)


def main() -> None:
    parts = {part.__name__: part for part in (features, work, cards, reading, targets, memory)}
    options = common.parser(__doc__)
    common.add_parts_option(options, parts, slow="memory")
    options.add_argument("--rows", type=int, default=100_000, help="rows of the large inputs")
    args = options.parse_args()
    report = common.Report(args.json)
    warnings.simplefilter("ignore", UserWarning)  # the estimator's, on a fit that stops early
    for part in args.parts:
        with tempfile.TemporaryDirectory() as folder:
            report.table(part.capitalize(), parts[part](Path(folder), args.rows))


if __name__ == "__main__":
    main()
