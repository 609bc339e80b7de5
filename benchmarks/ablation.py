"""What heuristics, bound tightening and advice on nodes each contribute.

Solves public tables on one thread with one part left out at a time, and checks each bound against the known
optimum.
"""

from types import SimpleNamespace
from typing import Any

import common
from backends import add_outcome_options, outcome

from lcpa.core.adapter import Limits, Model, Outcome
from lcpa.solvers.scip import ScipAdapter


class Unadvised(ScipAdapter):
    """Hides the oracle's `advise` from SCIP, as an adapter does that cannot read a node's bounds."""

    def solve(self, model: Model, limits: Limits, oracle: Any = None) -> Outcome:
        names = ("enforce", "accepts", "separate", "suggest", "progress")
        return super().solve(
            model, limits, SimpleNamespace(**{name: getattr(oracle, name) for name in names})
        )


PARTS: dict[str, dict[str, Any]] = {
    "everything": {},
    "no heuristics": {"heuristics": False},
    "no tightening": {"tightening": False},
}
SEARCHES: dict[str, tuple[dict[str, Any], dict[str, dict[str, Any]]]] = {
    "lattice": ({"backend": "scip", "cuts": "lattice"}, PARTS | {"no advice": {"backend": Unadvised()}}),
    "native": ({}, PARTS),
}


def main() -> None:
    options = common.parser(__doc__)
    common.add_problem_options(options)
    common.add_parts_option(options, SEARCHES)
    add_outcome_options(options)
    args = options.parse_args()
    tables, limit = args.tables or common.RISKSLIM_TABLES, args.time_limit
    report = common.Report(args.json)
    common.warm_up("scip")
    for search in args.parts:
        shared, variants = SEARCHES[search]
        for size in args.sizes or [5]:
            report.table(
                f"{search} at size {size}: seconds to a proof, or the gap after {limit:g} s",
                (
                    {"variant": name}
                    | {table: outcome(table, size, args, **shared | own) for table in tables}
                    for name, own in variants.items()
                ),
            )


if __name__ == "__main__":
    main()
