"""Time to proof on binarised tables with a free scale, with and without a limit on variables.

The problems are those of optima_variables.csv. The exit status is 1 if an answer contradicts a known result.
"""

import common
from common import Row, proved

KEY = {"table": "table", "max_variables": "variables", "max_size": "size"}


def run(limit: float, table: str, size: int, variables: int | None) -> Row:
    common.load(table)
    row = common.solve_row(lambda: common.banded_problem(table, size, variables), limit, threads=1)
    return {"table": table, "variables": variables, "size": size} | row


def main() -> None:
    options = common.parser(__doc__)
    options.add_argument("--tables", nargs="+", metavar="TABLE")
    options.add_argument("--sizes", nargs="+", type=int, metavar="K", help="values of max_size")
    common.add_proof_options(options)
    args = options.parse_args()
    report = common.Report(args.json)
    rows = report.table(
        "Proofs of banded cards",
        (
            common.judged(common.isolated(run, args.time_limit, *key), known)
            for key, known in common.banded_references().items()
            if key[0] in (args.tables or key) and key[1] in (args.sizes or key[1:2])
        ),
    )
    limited, others = ([row for row in rows if bool(row["variables"]) == wanted] for wanted in (True, False))
    report.figures(
        "Proved",
        {
            "With a limit on variables": f"{sum(map(proved, limited))} of {len(limited)}",
            "With none": f"{sum(map(proved, others))} of {len(others)}",
        },
    )
    common.exit_if_wrong(rows)
    if args.write_optima:
        common.write_optima("variables", rows, KEY)


if __name__ == "__main__":
    main()
