"""The five MIP solvers in the three cut modes, on one thread, with each bound checked."""

import itertools
from collections.abc import Iterator
from typing import Any

import common

import lcpa
from lcpa.core.adapter import LicenceError
from lcpa.engine.mip.registry import unavailable

SOLVERS = ("scip", "highs", "ortools", "gurobi", "cplex")
MODES = ("all", "lattice", "loss")


def outcome(table: str, size: int, limit: float, counts: bool = False, **settings: Any) -> str:
    """Seconds to a proof, or the gap at the time limit."""
    problem = common.load(table).problem(max_size=size)
    try:
        result, seconds = common.timed(lambda: lcpa.solve(problem, threads=1, time_limit=limit, **settings))
    except LicenceError:
        return "too large"
    known = common.references("fixed").get((table, size))
    if known and result.lower_bound > known.objective + 1e-10:
        raise SystemExit(f"{table}: the bound {result.lower_bound} is above the known {known.objective}")
    text = f"{seconds:.2f}" if result.status == "optimal" else f"{result.gap:.1%} gap"
    work = f" ({result.stats.nodes:,} nodes, {sum(result.stats.cuts.values()):,} cuts)" if counts else ""
    return (text if result.model else "no model") + work


def rows(args: Any, size: int) -> Iterator[dict[str, str]]:
    for cuts, backend in itertools.product(args.cuts, args.backends):
        if reason := unavailable(backend):
            print(f"Skipped {backend}: {reason}")
            continue
        common.warm_up(backend)
        yield {"cuts": cuts, "backend": backend} | {
            table: outcome(table, size, args.time_limit, args.counts, backend=backend, cuts=cuts)
            for table in args.tables or common.RISKSLIM_TABLES
        }


def main() -> None:
    options = common.parser(__doc__)
    common.add_problem_options(options)
    options.add_argument("--backends", nargs="+", default=SOLVERS, metavar="BACKEND")
    options.add_argument("--cuts", nargs="+", choices=MODES, default=MODES)
    options.add_argument("--time-limit", type=float, default=5.0, metavar="S")
    options.add_argument("--counts", action="store_true", help="also show nodes and cuts")
    args = options.parse_args()
    report = common.Report(args.json)
    for size in args.sizes or [5]:
        report.table(
            f"Size {size}: seconds to a proof, or the gap after {args.time_limit:g} s", rows(args, size)
        )


if __name__ == "__main__":
    main()
