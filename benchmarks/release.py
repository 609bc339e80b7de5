"""Proofs and gaps on suites of problems, beside another installation of lcpa such as the last release.

    release.py --parts studies gaps --against old/bin/python

studies  19 real studies: 5 or 7 variables, twice as many lines, a free scale, fitted to labels or to risks
untuned  the same on 13 studies that the search was not tuned on
gaps     credit-size cards, a wide table, and real penalties
public   the problems of prove.py and variables.py
held     the tables of held_out.py

The installations take turns, each solve in a process of its own and on one thread. Times and time limits are
CPU seconds of the solve. LCPA_KERNEL reaches both. The exit status is 1 if they contradict each other.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import common
import suites
from common import Row
from suites import Case

import lcpa

SLOW = 0.3  # seconds, under which a solve is mostly its set-up
REPEATED = 0.1  # seconds, under which the best of three is taken


class CpuLimit:
    """Stands in for the event that stops a solve."""

    def __init__(self, seconds: float) -> None:
        self._end = time.process_time() + seconds

    def is_set(self) -> bool:
        return time.process_time() > self._end


def solve_case() -> None:
    """Read a case from standard input, and print its outcome."""
    case = Case(*json.load(sys.stdin))
    problem = getattr(suites, case.builder)(**case.arguments)
    common.warm_up()

    def solve() -> lcpa.Result:
        return lcpa.solve(problem, time_limit=None, threads=1, stop=CpuLimit(case.seconds))

    result, seconds = common.timed(solve, clock=time.process_time)
    if seconds < REPEATED:
        seconds = min(seconds, common.timed(solve, 2, time.process_time)[1])
    outcome = {"proved": result.status == "optimal", "seconds": seconds, "objective": result.objective}
    print(json.dumps(outcome | {"bound": result.lower_bound, "gap": result.gap, "MB": common.memory_mb()}))


def outcome_in(python: list[str], case: Case) -> Row:
    command = [*python, "-c", "import release; release.solve_case()"]
    folder = Path(__file__).parent
    return json.loads(subprocess.check_output(command, input=json.dumps(case), text=True, cwd=folder))


def measure(case: Case, other: str | None) -> Row:
    ours = outcome_in([sys.executable], case)
    if other is None:
        return {"problem": case.name} | ours
    theirs = outcome_in([other, "-E"], case)
    if max(ours["bound"], theirs["bound"]) > min(ours["objective"], theirs["objective"]) + 1e-10:
        raise SystemExit(f"On {case.name}, one bound is above the other's card: {ours} and {theirs}.")
    shown = {f"other's {name}": theirs[name] for name in ("proved", "seconds", "bound", "gap")}
    return {"problem": case.name} | ours | shown


def summary(rows: list[Row]) -> Row:
    figures: Row = {"Proved": f"{sum(row['proved'] for row in rows)} of {len(rows)}"}
    figures["Peak MB"] = max(row["MB"] for row in rows)
    if "other's proved" in rows[0]:
        theirs = [row for row in rows if row["other's proved"]]
        slow = [row for row in theirs if row["other's seconds"] >= SLOW]
        figures["The other proved"] = len(theirs)
        figures["Proofs lost"] = sum(not row["proved"] for row in theirs)
        for name, part in {
            "all that it proved": theirs,
            f"the {len(slow)} that took it {SLOW} s": slow,
        }.items():
            ratios = [row["other's seconds"] / row["seconds"] for row in part]
            figures[f"Speed-up on {name}, geometric mean"] = common.geometric_mean(ratios)
            figures[f"The least on {name}"] = min(ratios, default=None)
    return figures


def main() -> None:
    options = common.parser(__doc__)
    common.add_parts_option(options, suites.SUITES)
    options.add_argument("--against", metavar="PYTHON", help="the other installation's interpreter")
    args = options.parse_args()
    report = common.Report(args.json)
    for part in args.parts:
        rows = report.table(part, (measure(case, args.against) for case in suites.SUITES[part]()))
        report.figures(f"Summary of {part}", summary(rows))
        for kind in ("labels", "risks", "fixed", "free", "variables"):
            some = [row for row in rows if row["problem"].endswith(f", {kind}")]
            if len(some) > 1:
                report.figures(f"Summary of {part}: {kind}", summary(some))


if __name__ == "__main__":
    main()
