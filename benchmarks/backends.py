"""The five MIP solvers in the three cut modes, on one thread, with each bound checked.

The part "paper" is on the six tables of Ustun and Rudin. The part "beyond" is on five more, whose features
are mostly thresholds:

    python benchmarks/backends.py --parts beyond --cuts lattice --backends scip highs --time-limit 30
"""

import argparse
import itertools
import time
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import common

import lcpa
from lcpa.core.adapter import LicenceError
from lcpa.engine.mip.registry import unavailable

SOLVERS = ("scip", "highs", "ortools", "gurobi", "cplex")
MODES = ("all", "lattice", "loss")
PARTS = {"paper": common.RISKSLIM_TABLES, "beyond": ("heart", "compas", "ilpd", "churn", "german")}


@cache
def best_known(table: str, size: int) -> float:
    """The recorded objective, or else that of a short native search."""
    if known := common.references("fixed").get((table, size)):
        return known.objective
    return lcpa.solve(common.load(table).problem(max_size=size), time_limit=5).objective


def add_outcome_options(options: argparse.ArgumentParser) -> None:
    options.add_argument("--time-limit", type=float, default=5.0, metavar="S")
    options.add_argument("--counts", action="store_true", help="also show nodes and cuts")
    options.add_argument("--cpu", action="store_true", help="show CPU time, for a machine that is busy")


def outcome(table: str, size: int, args: Any, **settings: Any) -> str:
    """Seconds to a proof, or the gap at the time limit."""
    problem = common.load(table).problem(max_size=size)
    try:
        result, seconds = common.timed(
            lambda: lcpa.solve(problem, threads=1, time_limit=args.time_limit, **settings),
            clock=time.process_time if args.cpu else time.perf_counter,
        )
    except LicenceError:
        return "too large"
    if result.lower_bound > (known := best_known(table, size)) + common.FILE_ROUNDING:
        raise SystemExit(f"{table}: the bound {result.lower_bound} is above the known {known}")
    text = f"{seconds:.2f}" if result.status == "optimal" else f"{result.gap:.1%} gap"
    work = f" ({result.stats.nodes:,} nodes, {sum(result.stats.cuts.values()):,} cuts)" if args.counts else ""
    return (text if result.model else "no model") + work


def rows(args: Any, tables: Sequence[str], size: int) -> Iterator[dict[str, str]]:
    for cuts, backend in itertools.product(args.cuts, args.backends):
        if reason := unavailable(backend):
            print(f"Skipped {backend}: {reason}")
            continue
        common.warm_up(backend)
        yield {"cuts": cuts, "backend": backend} | {
            table: outcome(table, size, args, backend=backend, cuts=cuts) for table in tables
        }


def main() -> None:
    options = common.parser(__doc__)
    common.add_parts_option(options, PARTS)
    known = sorted({*common.TABLES, *PARTS["beyond"]})
    options.add_argument("--tables", nargs="+", choices=known, metavar="TABLE", help="in place of the parts")
    options.add_argument("--sizes", nargs="+", type=int, default=[5], metavar="K", help="values of max_size")
    options.add_argument("--backends", nargs="+", default=SOLVERS, metavar="BACKEND")
    options.add_argument("--cuts", nargs="+", choices=MODES, default=MODES)
    add_outcome_options(options)
    args = options.parse_args()
    report = common.Report(args.json)
    parts = {"chosen": args.tables} if args.tables else {part: PARTS[part] for part in args.parts}
    for size, (part, tables) in itertools.product(args.sizes, parts.items()):
        title = f"Size {size}, {part}: seconds to a proof, or the gap after {args.time_limit:g} s"
        report.table(title, rows(args, tables, size))


if __name__ == "__main__":
    main()
