"""How often `certify=False` misses the best known card, by how much, and how long it takes.

On the public tables the best known objectives are those of the reference files. On the held-out tables they
come from a proving search of a few seconds. To compare two versions, run one with --json and give that file
to the other with --against; both are then judged by the best objective that either knows.
"""

import csv
import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import common
import held_out
from threadpoolctl import threadpool_limits

import lcpa
from lcpa.constraints import MaxGroups

MARGIN = 1e-8  # the reference files have ten decimals
REPEATS = 3


class Case(NamedTuple):
    name: str
    make: Callable[[], lcpa.Problem]
    best_known: float | None = None


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def with_variables(table: common.Table, groups: list[list[str]], most: int, size: int) -> lcpa.Problem:
    return table.problem(max_size=size, scale="free", constraints=[MaxGroups(groups, most)])


def fixed() -> Iterator[Case]:
    given = common.references("fixed")
    for row in read_rows(Path(__file__).with_name("optima_fixed.csv")):
        table, size = row["table"], int(row["max_size"])
        best = min(float(row["objective"]), given[table, size].objective)
        yield Case(f"{table} {size}", partial(common.load(table).problem, max_size=size), best)


def variables() -> Iterator[Case]:
    for (table, size, most), known in common.banded_references().items():
        if most:
            yield Case(
                f"{table} {most}/{size}", partial(common.banded_problem, table, size, most), known.objective
            )


def held_out_fixed() -> Iterator[Case]:
    for table in held_out.TABLES:
        for size in common.SIZES:
            yield Case(f"{table} {size}", partial(held_out.load(table).problem, max_size=size))


def held_out_variables() -> Iterator[Case]:
    for table in held_out.WITH_VARIABLES:
        for most in (3, 4, 5, 7):
            make = partial(with_variables, held_out.load(table), held_out.variables(table), most, 2 * most)
            yield Case(f"{table} {most}/{2 * most}", make)


PARTS = {part.__name__: part for part in (fixed, variables, held_out_fixed, held_out_variables)}


def measure(case: Case, other: common.Row | None, search_seconds: float) -> common.Row:
    found, seconds = common.timed(
        lambda: lcpa.solve(case.make(), certify=False, threads=1), REPEATS, time.process_time
    )
    best, proved = case.best_known, None
    if best is None:
        searched = lcpa.solve(case.make(), time_limit=search_seconds, threads=1, initial=found.pool[0])
        best, proved = searched.objective, searched.status == "optimal"
    least = min(best, found.objective, other["best objective"] if other else best)

    def miss(objective: float) -> float:
        return objective / least - 1 if objective > least + MARGIN else 0.0

    return {
        "problem": case.name,
        "objective": found.objective,
        "best objective": least,
        "proved here": proved,
        "gap": miss(found.objective),
        "the other's gap": miss(other["objective"]) if other else None,
        "seconds": seconds,
        "time over the other's": seconds / other["seconds"] if other else None,
    }


def summary(rows: list[common.Row]) -> dict[str, Any]:
    ratios = [ratio for row in rows if (ratio := row["time over the other's"])]
    theirs = [gap for row in rows if (gap := row["the other's gap"])]
    return {
        "missed": f"{sum(row['gap'] > 0 for row in rows)} of {len(rows)}",
        "worst miss": f"{max(row['gap'] for row in rows):.2%}",
        "proved here": sum(bool(row["proved here"]) for row in rows),
        "seconds in all": sum(row["seconds"] for row in rows),
        "time over the other's, geometric mean": common.geometric_mean(ratios),
        "time over the other's, greatest": max(ratios, default=None),
        "the other missed": len(theirs) if ratios else None,
        "the other's worst miss": f"{max(theirs, default=0):.2%}" if ratios else None,
    }


def main() -> None:
    options = common.parser(__doc__)
    common.add_parts_option(options, PARTS)
    options.add_argument("--against", type=Path, metavar="FILE", help="another version's --json file")
    options.add_argument("--seconds", type=float, default=3, help="for each search on a held-out table")
    args = options.parse_args()
    earlier = json.loads(args.against.read_text(encoding="utf-8")) if args.against else {}
    report = common.Report(args.json)
    for part in args.parts:
        others = {row["problem"]: row for row in earlier.get(part, ())}
        measured = (measure(case, others.get(case.name), args.seconds) for case in PARTS[part]())
        report.figures(f"Summary of {part}", summary(report.table(part, measured)))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
