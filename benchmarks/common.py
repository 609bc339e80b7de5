"""What the benchmark scripts share: options, the public tables, timing, and Markdown and JSON output."""

import argparse
import csv
import gzip
import itertools
import json
import math
import multiprocessing
import os
import platform
import re
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import lcpa
from lcpa.constraints import MaxGroups
from lcpa.core.settings import Settings

RISKSLIM_TABLES = ("adult", "bank", "breastcancer", "mammo", "mushroom", "spambase")
TABLES = (*RISKSLIM_TABLES, "compas", "haberman", "heart", "ilpd", "ionosphere", "magic")
SIZES = (3, 4, 5, 7, 10)
BACKENDS = ("native", "scip", "highs", "ortools")
PACKAGES = ("numpy", "scipy", "pyscipopt", "highspy", "ortools")
FILE_ROUNDING = 1e-10  # the files of known results have ten decimals

Row = dict[str, Any]


class Table(NamedTuple):
    X: Any
    y: Any
    names: list[str]

    def problem(self, **settings: Any) -> lcpa.Problem:
        return lcpa.Problem(self.X, self.y, feature_names=self.names, **settings)

    def save(self, path: Path) -> None:
        """Write CSV that `load` reads back exactly, compressed if the name ends in .gz."""
        values, header = np.column_stack([self.y, self.X]), ",".join(["label", *self.names])
        np.savetxt(path, values, "%.17g", ",", header=header, comments="")


def parser(description: str | None) -> argparse.ArgumentParser:
    """A parser with the option that every script has."""
    options = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    options.add_argument("--json", type=Path, metavar="FILE", help="also save the results here")
    return options


def add_parts_option(options: argparse.ArgumentParser, parts: Iterable[str], slow: str | None = None) -> None:
    usual = [part for part in parts if part != slow]
    options.add_argument(
        "--parts", nargs="+", choices=list(parts), default=usual, help=f"by default, {' '.join(usual)}"
    )


def add_problem_options(options: argparse.ArgumentParser) -> None:
    options.add_argument("--tables", nargs="+", choices=TABLES, metavar="TABLE", help=", ".join(TABLES))
    options.add_argument("--sizes", nargs="+", type=int, metavar="K", help="values of max_size")


def add_proof_options(options: argparse.ArgumentParser) -> None:
    options.add_argument("--time-limit", type=float, default=60, metavar="S")
    options.add_argument(
        "--write-optima", action="store_true", help="save the results as the project's optima"
    )


def data_dir() -> Path:
    if not os.environ.get("LCPA_DATA"):
        raise SystemExit("Set LCPA_DATA to the folder of tables, which benchmarks/download.py builds.")
    return Path(os.environ["LCPA_DATA"])


def has_table(table: str) -> bool:
    return (data_dir() / "instances" / f"{table}.csv.gz").exists()


@cache
def load(table: str, folder: str = "instances") -> Table:
    """A public table as float64. Its first column is the label."""
    with gzip.open(data_dir() / folder / f"{table}.csv.gz", "rt", encoding="utf-8") as file:
        header = next(csv.reader(file))
        values = np.loadtxt(file, delimiter=",")
    return Table(np.ascontiguousarray(values[:, 1:]), values[:, 0] > 0, header[1:])


class Reference(NamedTuple):
    objective: float  # the optimum if proved, else the best known
    proved: bool
    seconds: float | None


def _reference_files(kind: str) -> Iterator[list[dict[str, str]]]:
    """The rows of the data folder's own file of known results, if it has one, and then of the project's."""
    for path in filter(Path.exists, [data_dir() / f"reference_{kind}.csv", _optima_path(kind)]):
        with path.open(encoding="utf-8") as file:
            yield list(csv.DictReader(file))


def _optima_path(kind: str) -> Path:
    return Path(__file__).with_name(f"optima_{kind}.csv")


def _reference(row: dict[str, str]) -> Reference:
    objective = row.get("objective") or row["loss"]  # the same thing, where there is no penalty
    return Reference(float(objective), row["proved"] == "1", float(row.get("seconds") or 0) or None)


def references(scale: str) -> dict[tuple[str, int], Reference]:
    """Known results for the "fixed" or "free" scale, from the first file that has them."""
    return {(row["table"], int(row["max_size"])): _reference(row) for row in next(_reference_files(scale))}


def own_references(scale: str) -> dict[tuple[str, int], Reference]:
    """The same from the project's own file."""
    *_, rows = _reference_files(scale)
    return {(row["table"], int(row["max_size"])): _reference(row) for row in rows}


def banded_references() -> dict[tuple[str, int, int | None], Reference]:
    """By table, size and limit on variables: the first proved result, or else the best."""
    known: dict[tuple[str, int, int | None], Reference] = {}
    for row in itertools.chain(*_reference_files("variables")):
        key, new = (
            (row["table"], int(row["max_size"]), int(row["max_variables"] or 0) or None),
            _reference(row),
        )
        if key not in known or (
            not known[key].proved and (new.proved or new.objective < known[key].objective)
        ):
            known[key] = new
    return known


def write_optima(kind: str, rows: Iterable[Row], columns: dict[str, str]) -> None:
    """Record this solver's own results, for users to check their runs against. `columns` name the problem."""
    with _optima_path(kind).open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([*columns, "objective", "proved", "seconds"])
        for row in rows:
            proof = [1, f"{row['seconds']:.3g}"] if proved(row) else [0, ""]
            writer.writerow([*(row[key] for key in columns.values()), f"{row['objective']:.10f}", *proof])


def variables_of(table: str) -> dict[str, list[str]]:
    """The features of each variable. A feature's name is its variable's, followed by a condition."""
    groups: dict[str, list[str]] = {}
    for name in load(table).names:
        groups.setdefault(re.split(" ?[<>]?=| is missing", name)[0], []).append(name)
    return groups


def banded_problem(table: str, size: int, variables: int | None) -> lcpa.Problem:
    """With a free scale. The limit on variables is a MaxGroups."""
    constraints = [MaxGroups(variables_of(table), variables)] if variables else []
    return load(table).problem(max_size=size, scale="free", constraints=constraints)


def solve_row(make: Callable[[], lcpa.Problem], time_limit: float, **settings: Any) -> Row:
    """The outcome of building and solving a problem. Load its table first, and run it `isolated`."""
    warm_up(settings.get("backend", "native"))
    cpu = time.process_time()
    result, seconds = timed(lambda: lcpa.solve(make(), time_limit=time_limit, **settings))
    return {
        "status": result.status.value,
        "objective": result.objective,
        "bound": result.lower_bound,
        "gap": result.gap,
        "seconds": seconds,
        "peak MB": memory_mb(),
        "_cpu seconds": time.process_time() - cpu,
        "_time limit": time_limit,
        "_nodes": result.stats.nodes,
        "_points": result.to_dict()["points"],
    }


def proved(row: Row) -> bool:
    return bool(row["status"] == "optimal")


def judged(row: Row, known: Reference | None, tolerance: float = 1e-8) -> Row:
    """The row, with how it compares to the known result."""
    if known is None:
        return row | {"reference": "no reference"}
    excess = (math.inf if row["objective"] is None else row["objective"]) - known.objective
    if row["bound"] is None or row["bound"] > known.objective + FILE_ROUNDING:
        verdict = "WRONG bound"
    elif (known.proved and excess < -tolerance) or (proved(row) and excess > tolerance):
        verdict = "WRONG objective"
    else:
        verdict = "equal" if abs(excess) <= tolerance else "better" if excess < 0 else "worse"
    return row | {"reference": verdict}


def exit_if_wrong(rows: Iterable[Row]) -> None:
    if any(row["reference"].startswith("WRONG") for row in rows):
        raise SystemExit("An answer contradicts a known result.")


def timed(call: Callable[[], Any], repeats: int = 1, clock: Callable[[], float] = time.perf_counter) -> Any:
    """(the last result, the least time) of `repeats` calls."""
    times = []
    for _ in range(repeats):
        start = clock()
        result = call()
        times.append(clock() - start)
    return result, min(times)


def warm_up(backend: str = "native") -> None:
    """Load the engine and a backend, so that no timing includes an import."""
    lcpa.solve(lcpa.Problem(np.tri(8, 3), np.arange(8) % 3 == 2), backend=backend, threads=1)


def isolated(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call `function` in a new process, whose peak memory is then its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def memory_mb(field: str = "VmHWM") -> float:
    """This process's peak resident memory, or with "VmRSS" its present one. NaN except on Linux."""
    return float(_system_field("/proc/self/status", field, "nan").split()[0]) * 1024 / 1e6


def _system_field(path: str, field: str, default: str) -> str:
    lines = Path(path).read_text().splitlines() if platform.system() == "Linux" else []
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(field)), default)


def geometric_mean(values: Iterable[float]) -> float:
    values = list(values)
    return statistics.geometric_mean(values) if values else math.nan


def environment() -> dict[str, Any]:
    return {
        "cpu": _system_field("/proc/cpuinfo", "model name", platform.processor()),
        "cores": Settings().thread_count,
        "system": f"{platform.system()} {platform.machine()}",
        "kernel path": lcpa.solve(lcpa.Problem([[0], [1]], [0, 1])).stats.kernel,
        "python": platform.python_version(),
        "lcpa": lcpa.__version__,
    } | {package: metadata.version(package) for package in PACKAGES}


class Report:
    """Prints Markdown tables and saves them as JSON row by row, so that a run cut short is not lost."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.content: dict[str, Any] = {"environment": environment()}
        print(", ".join(f"{name} {value}" for name, value in self.content["environment"].items()))

    def table(self, title: str, rows: Iterable[Row]) -> list[Row]:
        """Print `rows` as they come. A key that starts with "_" goes only to the JSON file."""
        done = self.content[title] = []
        for row in rows:
            shown = {name: value for name, value in row.items() if not name.startswith("_")}
            if not done:
                print(f"\n### {title}\n\n| {' | '.join(shown)} |\n|{'---|' * len(shown)}")
            print(f"| {' | '.join(_cell(name, value) for name, value in shown.items())} |", flush=True)
            done.append(row)
            if self.path:
                self.path.write_text(json.dumps(_plain(self.content), indent=1), encoding="utf-8")
        return done

    def figures(self, title: str, figures: dict[str, Any]) -> None:
        self.table(title, ({"figure": name, "value": value} for name, value in figures.items()))


def _cell(name: str, value: Any) -> str:
    if value is None or value != value:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return f"{value:,}" if isinstance(value, int) else str(value)
    if name.endswith(("objective", "loss", "bound")):
        return f"{value:.8f}"
    if name.endswith("gap"):
        return f"{value:.2%}"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
