"""Known optima of the public tables, for the problems that take well under a second."""

import csv
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from promises import MIP_BACKENDS, assert_valid, solve

from lcpa import Problem

QUICK = {
    "adult": (3, 5),
    "bank": (3, 4),
    "breastcancer": (3, 5, 10),
    "mammo": (3, 5, 7),
    "mushroom": (3,),
    "spambase": (3,),
    "compas": (3, 5),
    "haberman": (5, 7),
    "heart": (3, 5),
    "ilpd": (3, 4),
    "ionosphere": (3,),
    "magic": (3,),
}
QUICK_FREE = {"adult": (3, 5), "bank": (3,), "breastcancer": (3, 5, 7), "mammo": (3, 5), "mushroom": (3, 7)}


@cache
def table(path):
    values = np.loadtxt(path, delimiter=",", skiprows=1)
    return values[:, 1:], values[:, 0]


def known_optimum(data_dir, scale, name, size):
    """From the data folder's own reference file if it has one, or else from the project's."""
    paths = [
        data_dir / f"reference_{scale}.csv",
        Path(__file__).parents[2] / f"benchmarks/optima_{scale}.csv",
    ]
    with next(filter(Path.exists, paths)).open(encoding="utf-8") as file:
        return next(
            float(row[2]) for row in csv.reader(file) if row[:2] == [name, str(size)] and row[3] == "1"
        )


def check(problem, optimum, tolerance, **settings):
    result = solve(problem, **settings)
    assert (result.status, result.objective) == ("optimal", pytest.approx(optimum, abs=tolerance, rel=0))
    assert_valid(problem, result, optimum + 1e-10)  # the files hold ten decimals


@pytest.mark.parametrize(("name", "size"), [(name, size) for name in QUICK for size in QUICK[name]])
def test_fixed_scale(data_dir, name, size):
    problem = Problem(*table(data_dir / f"instances/{name}.csv.gz"), max_size=size)
    check(problem, known_optimum(data_dir, "fixed", name, size), 1e-8)


@pytest.mark.parametrize("name", ["breastcancer", "mammo"])
@pytest.mark.parametrize("backend", MIP_BACKENDS)
def test_mip_backends(data_dir, backend, name):
    problem = Problem(*table(data_dir / f"instances/{name}.csv.gz"))
    check(problem, known_optimum(data_dir, "fixed", name, 5), 1e-8, backend=backend)


@pytest.mark.parametrize(("name", "size"), [(name, size) for name in QUICK_FREE for size in QUICK_FREE[name]])
def test_free_scale(data_dir, name, size):
    problem = Problem(*table(data_dir / f"splits/{name}.csv.gz"), max_size=size, scale="free", l0_penalty=0)
    check(problem, known_optimum(data_dir, "free", name, size), 1e-7)
