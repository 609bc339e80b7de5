"""The speed of proofs against another installation of lcpa, such as the last release, in one run.

The problems are those with no limit on variables that release 0.1.0 proves in 0.1 to 60 seconds. The two
installations take turns, each in a process of its own, and the time is CPU time. LCPA_KERNEL reaches both.
"""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import common
import held_out
from common import Row

import lcpa

FIXED = {
    "adult": (7, 10),
    "bank": (4, 5, 7, 10),
    "mushroom": (4, 5),
    "spambase": (3, 4, 5, 7),
    "heart": (7, 10),
    "ilpd": (5, 7),
    "ionosphere": (4,),
    "magic": (4, 5, 7),
}
FREE = {"churn": (7,), "german": (7,), "cardiac": (7, 10)}
# Tables that the search was not tuned on. Each is timed at both scales.
HELD_OUT = {"wdbc": (5, 6), "diabetes": (5, 6), "wine": (6, 7), "digits": (4, 5, 6)}


def solve_one(table: str, size: int, scale: float | str) -> None:
    data = (held_out if table in HELD_OUT else common).load(table)
    common.warm_up()
    result, seconds = common.timed(
        lambda: lcpa.solve(data.problem(max_size=size, scale=scale), time_limit=None, threads=1),
        clock=time.process_time,
    )
    print(json.dumps([result.objective, seconds]))


def compare(other: str, table: str, size: int, scale: float | str) -> Row:
    code = f"import release; release.solve_one({table!r}, {size}, {scale!r})"
    (objective, seconds), (theirs, their_seconds) = (
        json.loads(subprocess.check_output([python, *flags, "-c", code], cwd=Path(__file__).parent))
        for python, flags in ((sys.executable, []), (other, ["-E"]))
    )
    if abs(objective - theirs) > 1e-8:
        raise SystemExit(f"The optima of {table} at size {size} differ: {objective} and {theirs}.")
    return {
        "table": table,
        "size": size,
        "scale": scale,
        "seconds": seconds,
        "other": their_seconds,
        "speed-up": their_seconds / seconds,
    }


def main() -> None:
    options = common.parser(__doc__)
    options.add_argument("python", help="the other installation's interpreter")
    options.add_argument("--held-out", action="store_true", help="time the tables of held_out.py instead")
    args = options.parse_args()
    by_scale = {1: HELD_OUT, "free": HELD_OUT} if args.held_out else {1: FIXED, "free": FREE}
    cases = [
        (table, size, scale)
        for scale, tables in by_scale.items()
        for table, sizes in tables.items()
        for size in sizes
        if args.held_out or common.has_table(table)
    ]
    report = common.Report(args.json)
    rows = report.table("Seconds to a proof", (compare(args.python, *case) for case in cases))
    ratios = [row["speed-up"] for row in rows]
    figures = {"geometric mean": common.geometric_mean(ratios), "median": statistics.median(ratios)}
    report.figures("Speed-up", figures | {"least": min(ratios), "greatest": max(ratios)})


if __name__ == "__main__":
    main()
