"""Time near_optimal, and proofs under an OperatingPoint, each beside the plain proof. One thread, size 5.

A demand is a sensitivity, with a specificity a little above what the last optimum reached there. It is raised
until no card can meet it.
"""

import time
from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import common
import numpy as np

import lcpa
from lcpa.constraints import OperatingPoint

LISTED = ("adult", "bank", "breastcancer", "mammo", "mushroom")
SEX = {"adult": "Male", "compas": "sex"}  # the start of a column's name
MARGIN = 0.015
LEAST_COST = 0.005  # demands that cost less of the objective are not shown


def cpu(call: Any) -> Any:
    return common.timed(call, clock=time.process_time)


def lists(args: Any) -> Iterator[common.Row]:
    for table in args.tables or LISTED:
        for scale in (1.0, "free"):
            problem = common.load(table).problem(scale=scale)
            _, plain = cpu(lambda p=problem: lcpa.solve(p, threads=1))
            result, seconds = cpu(lambda p=problem: lcpa.near_optimal(p, threads=1))
            yield {
                "table": table,
                "scale": scale,
                "cards": len(result.pool),
                "status": result.status.value,
                "seconds": seconds,
                "plain proof": plain,
            }


def long_list() -> common.Row:
    problem = common.load("mammo").problem()
    result, seconds = cpu(lambda: lcpa.near_optimal(problem, within=0.15, threads=1, time_limit=None))
    return {
        "cards": len(result.pool),
        "status": result.status.value,
        "seconds": seconds,
        "MB": common.memory_mb(),
    }


def memory(args: Any) -> Iterator[common.Row]:
    yield common.isolated(long_list)


def best_specificity(scores: Any, y: Any, by: Any, sensitivity: float) -> float:
    """Of the cut-offs that meet the sensitivity in every group, the best one's lowest specificity."""
    groups = [np.ones(len(y), bool)] if by is None else [by == value for value in np.unique(by)]
    return max(
        min(float(np.mean(scores[group & ~y] < cutoff)) for group in groups)
        for cutoff in np.unique(scores)
        if all(np.mean(scores[group & y] >= cutoff) >= sensitivity for group in groups)
    )


def demands(args: Any) -> Iterator[common.Row]:
    for table in args.tables or SEX:
        data = common.load(table)
        sex = next(j for j, name in enumerate(data.names) if name.startswith(SEX[table]))
        for by, sensitivity in product((None, data.X[:, sex]), args.sensitivities):
            for row in rising_demands(data, by, sensitivity, args.limit):
                yield {"table": table, "by sex": by is not None, "sensitivity": sensitivity, **row}


def rising_demands(data: common.Table, by: Any, sensitivity: float, limit: float) -> Iterator[common.Row]:
    result = plain = lcpa.solve(data.problem(), threads=1)
    while result.status == "optimal":
        reached = best_specificity(result.model.scores(data.X), data.y, by, sensitivity)
        rule = OperatingPoint(sensitivity, round(reached + MARGIN, 3), by=by)
        solve = partial(lcpa.solve, data.problem(constraints=[rule]), threads=1, time_limit=limit)
        result, seconds = cpu(solve)
        if result.objective >= plain.objective * (1 + LEAST_COST):
            guess, guessing = cpu(partial(solve, certify=False))
            yield {
                "specificity": rule.specificity,
                "status": result.status.value,
                "cost, %": 100 * (result.objective / plain.objective - 1),
                "seconds": seconds,
                "heuristics' cost, %": 100 * (guess.objective / plain.objective - 1),
                "heuristics' seconds": guessing,
            }


def main() -> None:
    parts = {"lists": lists, "memory": memory, "demands": demands}
    options = common.parser(__doc__)
    common.add_parts_option(options, parts)
    options.add_argument("--tables", nargs="+", choices=common.TABLES, metavar="TABLE")
    options.add_argument("--limit", type=float, default=60, help="seconds for each demand")
    options.add_argument("--sensitivities", nargs="+", type=float, default=[0.95, 0.8])
    args = options.parse_args()
    report = common.Report(args.json)
    common.warm_up()
    for part in args.parts:
        report.table(part, parts[part](args))


if __name__ == "__main__":
    main()
