"""The problems that release.py times. A case is plain data, from which any installation builds it."""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import common
import held_out
import numpy as np
import pandas as pd

import lcpa

CREDIT_STUDIES = ("lending_club", "TV16", "nhefs")
PENALTIES = (("ionosphere", 0.02, 2), ("heart", 0.02, 20), ("ilpd", 0.01, 20), ("german", 0.01, 20))
FROZEN = {"raw": "frozen", "untuned": "frozen_untuned"}  # each folder of studies, and its binarised copy
HELD_OUT = {"wdbc": (5, 6), "diabetes": (5, 6), "wine": (6, 7), "digits": (4, 5, 6)}


class Case(NamedTuple):
    name: str
    builder: str  # the name of a function here
    arguments: dict[str, Any]
    seconds: float  # the most that it is given


def study_problem(path: str, on_risks: bool, **settings: Any) -> lcpa.Problem:
    """From a file with `event`, `risk`, and 0/1 features, of which `v3_2` belongs to the variable `v3`."""
    table = pd.read_csv(path)
    y, risks = table.pop("event").to_numpy() == 1, table.pop("risk").to_numpy()
    X, variables = table.to_numpy(np.uint8), dict[str, list[str]]()
    for name in table.columns:
        variables.setdefault(name.split("_")[0], []).append(name)
    settings |= {"feature_names": list(table.columns), "variables": variables, "scale": "free"}
    if not on_risks:
        return lcpa.Problem(X, y, **settings)
    if "risks" in inspect.signature(lcpa.Problem).parameters:
        return lcpa.Problem(X, y, risks=risks, **settings)
    labels = np.repeat([True, False], len(y))  # the same loss, from two weighted copies of each row
    return lcpa.Problem(np.vstack([X, X]), labels, sample_weight=np.append(risks, 1 - risks), **settings)


def wide_problem(rows: int, variables: int) -> lcpa.Problem:
    """Normal variables cut at their deciles, of which twenty have an effect."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(rows, variables))
    X = (values[:, :, None] > np.linspace(-1.28, 1.28, 9)).reshape(rows, -1)
    y = values[:, :20] @ rng.normal(0, 0.4, 20) + rng.logistic(size=rows) > 0
    groups = {f"v{k}": list(range(9 * k, 9 * k + 9)) for k in range(variables)}
    return lcpa.Problem(X, y, variables=groups, max_variables=5, scale="free")


def table_problem(table: str, folder: str = "instances", **settings: Any) -> lcpa.Problem:
    data = held_out.load(table) if table in held_out.TABLES else common.load(table, folder)
    return data.problem(**settings)


banded_problem = common.banded_problem


def frozen_studies(raw: str) -> list[Path]:
    """Each study binarised, with its reference's risks. That is done once, and kept in the data folder."""
    folder, frozen = common.data_dir() / "studies", FROZEN[raw]
    if not (folder / frozen).exists():
        (folder / frozen).mkdir()
        for path in sorted((folder / raw).glob("*.csv.gz")):
            table = pd.read_csv(path)
            problem = lcpa.prepare(table.drop(columns="event"), table["event"], binarize=True).problem
            variable_of = {j: k for k, group in enumerate(problem.variables.values()) for j in group}
            names = [f"v{variable_of[j]}_{j}" for j in range(problem.n_features)]
            table = pd.DataFrame(np.asarray(problem.X, np.uint8), columns=names)
            table.insert(0, "risk", problem.risks)
            table.insert(0, "event", problem.y.astype(int))
            table.to_csv(folder / frozen / path.name, index=False)
    return sorted((folder / frozen).glob("*.csv.gz"))


def study_paths() -> dict[str, str]:
    return {path.name.partition(".")[0]: str(path) for path in frozen_studies("raw")}


def named_problem(name: str) -> lcpa.Problem:
    """From table:size, table:Nv for N variables, or study:Nr for N variables, fitted to its risks."""
    table, size = name.split(":")
    if size.endswith("r"):
        return study_problem(study_paths()[table], on_risks=True, max_variables=int(size[:-1]))
    if size.endswith("v"):
        variables = common.variables_of(table)
        return table_problem(table, variables=variables, max_variables=int(size[:-1]), scale="free")
    return table_problem(table, max_size=int(size))


def _study_cases(paths: list[Path]) -> Iterator[Case]:
    for path in paths:
        for variables in (5, 7):
            for target in ("labels", "risks"):
                arguments = {"path": str(path), "on_risks": target == "risks", "max_variables": variables}
                yield Case(
                    f"{path.name.split('.')[0]}, {variables}, {target}", "study_problem", arguments, 20
                )


def studies() -> Iterator[Case]:
    return _study_cases(frozen_studies("raw"))


def untuned() -> Iterator[Case]:
    return _study_cases(frozen_studies("untuned"))


def gaps() -> Iterator[Case]:
    paths = study_paths()
    credit = {"on_risks": True, "max_variables": 10, "max_size": None, "coef_bounds": (-30, 30)}
    for name in CREDIT_STUDIES:
        yield Case(f"{name}, credit size", "study_problem", {"path": paths[name], **credit}, 20)
    labels = {"path": paths["lending_club"], "on_risks": False, "max_variables": 5}
    yield Case("lending_club, 5, labels", "study_problem", labels, 5)
    yield Case("20,000 rows, 200 variables", "wide_problem", {"rows": 20_000, "variables": 200}, 20)
    for table, penalty, seconds in PENALTIES:
        arguments = {"table": table, "max_size": None, "l0_penalty": penalty}
        yield Case(f"{table}, a penalty of {penalty}", "table_problem", arguments, seconds)


def public() -> Iterator[Case]:
    """Those of prove.py and variables.py that have been proved."""
    for scale, settings in {
        "fixed": {},
        "free": {"folder": "splits", "scale": "free", "l0_penalty": 0},
    }.items():
        for (table, size), known in common.own_references(scale).items():
            if known.proved:
                arguments = {"table": table, "max_size": size, **settings}
                yield Case(f"{table}, {size}, {scale}", "table_problem", arguments, 60)
    for (table, size, variables), known in common.banded_references().items():
        if known.proved and variables:
            arguments = {"table": table, "size": size, "variables": variables}
            yield Case(f"{table}, {variables}, variables", "banded_problem", arguments, 60)


def held() -> Iterator[Case]:
    for table, sizes in HELD_OUT.items():
        for size in sizes:
            for name, scale in {"fixed": 1, "free": "free"}.items():
                arguments = {"table": table, "max_size": size, "scale": scale}
                yield Case(f"{table}, {size}, {name}", "table_problem", arguments, 60)


SUITES = {suite.__name__: suite for suite in (studies, untuned, gaps, public, held)}
