"""What heuristics, bound tightening, support cuts and lattice cuts each contribute.

Solves public tables on one thread with one part left out at a time, and checks each answer against the
known optimum.
"""

import contextlib
import itertools
import time
from typing import Any
from unittest import mock

import common

import lcpa
from lcpa.engine.run import Run

VARIANTS: dict[str, dict[str, Any]] = {
    "everything": {},
    "no heuristics": {"heuristics": False},
    "no tightening": {"tightening": False},
    "no support cuts": {"cuts": "loss", "lattice": True},
    "no support or lattice cuts": {"cuts": "loss"},
    "none of the four": {"cuts": "loss", "heuristics": False, "tightening": False},
}


def lattice_cuts() -> Any:
    """No setting gives lattice cuts without support cuts, so lift the planes of cuts="loss"."""
    cut = Run.cut
    return mock.patch.object(Run, "cut", lambda run, point, lattice: cut(run, point, True))


def outcome(table: str, size: int, backend: str, limit: float, lattice: bool = False, **settings: Any) -> str:
    problem = common.load(table).problem(max_size=size)
    with lattice_cuts() if lattice else contextlib.nullcontext():
        result, seconds = common.timed(
            lambda: lcpa.solve(problem, backend=backend, threads=1, time_limit=limit, **settings),
            clock=time.process_time,
        )
    known = common.references("fixed").get((table, size))
    if known and result.lower_bound > known.objective + 1e-10:
        raise SystemExit(f"{table}: the bound {result.lower_bound} is above the known {known.objective}")
    if result.status == "optimal":
        return f"{seconds:.2f} s"
    return f"{result.gap:.1%} gap" if result.model else "no model"


def main() -> None:
    options = common.parser(__doc__)
    common.add_problem_options(options)
    options.add_argument("--backends", nargs="+", default=["scip", "native"], metavar="BACKEND")
    options.add_argument("--time-limit", type=float, default=10.0, metavar="S")
    args = options.parse_args()
    tables = args.tables or common.RISKSLIM_TABLES
    report = common.Report(args.json)
    for backend, size in itertools.product(args.backends, args.sizes or [5]):
        common.warm_up(backend)
        report.table(
            f"{backend} at size {size}: CPU seconds to a proof, or the gap after {args.time_limit:g} s",
            (
                {"variant": name}
                | {table: outcome(table, size, backend, args.time_limit, **settings) for table in tables}
                for name, settings in VARIANTS.items()
                if backend != "native" or "cuts" not in settings
            ),
        )


if __name__ == "__main__":
    main()
