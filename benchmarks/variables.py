"""Time to proof on binarised tables with a free scale, with and without a limit on variables.

The data folder must hold variables.json, which lists each variable's columns, and reference_variables.csv,
which lists the problems. The exit status is 1 if an answer contradicts a known result.
"""

import common
import prove
from common import Row

import lcpa


def run(limit: float, table: str, size: int, variables: int | None) -> Row:
    common.load(table)
    common.warm_up()
    result, seconds = common.timed(
        lambda: lcpa.solve(common.banded_problem(table, size, variables), time_limit=limit, threads=1)
    )
    return {
        "table": table,
        "variables": variables,
        "size": size,
        "status": result.status.value,
        "objective": result.objective,
        "bound": result.lower_bound,
        "gap": result.gap,
        "seconds": seconds,
        "peak MB": common.memory_mb(),
    }


def main() -> None:
    options = common.parser(__doc__)
    options.add_argument("--tables", nargs="+", metavar="TABLE")
    options.add_argument("--sizes", nargs="+", type=int, metavar="K", help="values of max_size")
    options.add_argument("--time-limit", type=float, default=60, metavar="S")
    args = options.parse_args()

    def checked(key: tuple[str, int, int | None], known: common.Reference) -> Row:
        row = common.isolated(run, args.time_limit, *key)
        return row | {"reference": prove.verdict(row, known, prove.TOLERANCE["fixed"])}

    report = common.Report(args.json)
    rows = report.table(
        "Proofs of banded cards",
        (
            checked(key, known)
            for key, known in common.banded_references().items()
            if key[0] in (args.tables or key) and key[1] in (args.sizes or key[1:2])
        ),
    )
    limited, others = ([row for row in rows if bool(row["variables"]) == wanted] for wanted in (True, False))
    report.figures(
        "Proved",
        {
            "With a limit on variables": f"{sum(map(prove.proved, limited))} of {len(limited)}",
            "With none": f"{sum(map(prove.proved, others))} of {len(others)}",
        },
    )
    if any(row["reference"].startswith("WRONG") for row in rows):
        raise SystemExit("An answer contradicts a known result.")


if __name__ == "__main__":
    main()
