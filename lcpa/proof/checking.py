"""Run the checker on a `Problem`."""

import json
import math
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcpa.base import limits
from lcpa.base.arrays import is_sparse
from lcpa.base.files import PathLike, atomic_path, write_atomic
from lcpa.core import tolerances
from lcpa.core.problem import Problem
from lcpa.proof import checker
from lcpa.proof.checker import TIME_LIMIT, ProofError
from lcpa.proof.statement import check_statable, statement_of

__all__ = ["Checked", "ProofError", "check_proof", "check_table", "read_features", "read_origin"]


@dataclass(frozen=True)
class Checked:
    """What a checker verified. It prints as words that state the problem and the result."""

    lower_bound: float  # no feasible model has a lower objective; infinite if there is no feasible model
    objective: float  # of the proof's model, recomputed from the data; infinite if it has none
    words: str = field(repr=False)

    @property
    def optimal(self) -> bool:
        return self.objective - self.lower_bound <= tolerances.OPTIMAL

    def __str__(self) -> str:
        return self.words


def check_proof(
    path: PathLike, problem: Problem, *, time_limit: float | None = TIME_LIMIT, export: PathLike | None = None
) -> Checked:
    """Verify the proof at `path` for `problem`, or raise `ProofError`.

    The result has the verified `lower_bound` and `objective`, and prints as words. The data, bounds and
    constraints are those of `problem`, never the file's.

    Parameters
    ----------
    time_limit : seconds after which to give up, or None
    export : a folder to write checker.py, table.csv and statement.json to, for a check without lcpa
    """
    if not isinstance(problem, Problem):
        raise ValueError(f"problem must be an lcpa.Problem, not a {type(problem).__name__}")
    proof = checker.load(path)
    with checker.reading("the proof"):
        check_statable(problem)
    return _check(proof, problem, statement_of(problem), time_limit, export)


def check_table(
    path: PathLike, data: Problem, *, time_limit: float | None = TIME_LIMIT, export: PathLike | None = None
) -> Checked:
    """As `check_proof`, for the problem that the proof itself states on the rows of `data`.

    Only the result's words say which problem that is, so show them.
    """
    proof = checker.load(path)
    with checker.reading("the proof"):
        check_statable(data)
        stated = proof["statement"] | {"features": list(data.feature_names)}
    return _check(proof, data, stated, time_limit, export)


def read_origin(path: PathLike) -> Any:
    """What `attach_origin` recorded, unchecked; or None."""
    return checker.load(path).get("origin")


def read_features(path: PathLike) -> list[str]:
    """The names that a proof gives to its features."""
    proof = checker.load(path)
    with checker.reading("the proof"):
        return [str(name) for name in proof["statement"]["features"]]


def _check(
    proof: dict[str, Any], data: Problem, stated: Any, time_limit: float | None, export: PathLike | None
) -> Checked:
    seconds = math.inf if time_limit is None else limits.real(time_limit, "time_limit", 0)
    X = np.ascontiguousarray(data.X.toarray() if is_sparse(data.X) else data.X, np.float64)
    weights = np.ones(data.n_rows) if data.weights is None else data.weights
    if export is not None:
        _export(Path(export), np.column_stack([data.y, weights, X]), stated)
    return Checked(*checker.check(proof, X, data.y, weights, stated, seconds))


def _export(folder: Path, table: NDArray[np.float64], stated: dict[str, Any]) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ValueError(f"cannot write to the folder {folder}: {error.strerror}") from None
    for name in ("table.csv", "statement.json", "checker.py"):
        if (folder / name).exists():
            raise ValueError(f"{folder / name} exists already: export to a new folder")
    write_atomic(folder / "statement.json", json.dumps(stated))
    shutil.copyfile(checker.__file__, folder / "checker.py")
    header = ",".join(["label", "weight", *(f"x{j}" for j in range(table.shape[1] - 2))])
    with atomic_path(folder / "table.csv") as temporary:
        np.savetxt(temporary, table, "%.17g", ",", header=header, comments="")
