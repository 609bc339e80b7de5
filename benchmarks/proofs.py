"""What a proof costs: the time to solve with and without one, its size, and the time and memory to check it.

python benchmarks/proofs.py                          every part, which takes about a quarter of an hour
python benchmarks/proofs.py --parts tables           or: five, large, seven
python benchmarks/proofs.py --problems bank:5 churn:5v nhefs:7r

A problem is table:size, table:Nv for N variables, or study:Nr for N variables, fitted to its risks.
Times are CPU seconds on one thread. Release 0.2.0 runs this script too, but not on risks.
"""

import inspect
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from common import (
    Report,
    Row,
    add_parts_option,
    geometric_mean,
    isolated,
    memory_mb,
    parser,
    timed,
    warm_up,
)
from suites import named_problem, study_paths
from threadpoolctl import threadpool_limits

import lcpa

TABLES = (
    *(f"{table}:5" for table in ("adult", "bank", "breastcancer", "mammo")),
    "mushroom:4",
    "spambase:4",
    "churn:5v",
    "cardiac:5v",
)
SOLVE_SECONDS, CHECK_SECONDS = 20, 600


PARTS: dict[str, Callable[[], Any]] = {
    "tables": lambda: TABLES,
    "five": lambda: [f"{study}:5r" for study in study_paths()],
    "large": lambda: ["spambase:5"],
    "seven": lambda: [f"{study}:7r" for study in study_paths()],
}


def measure(name: str, check_seconds: float) -> Row | None:
    """None if the problem is not proved in time. Run it `isolated`, so that the memory is its own."""
    warm_up()
    problem = named_problem(name)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "proof"

        def solve(**options: Any) -> tuple[lcpa.Result, float]:
            path.unlink(missing_ok=True)  # replacing a file also waits for the disk
            return timed(lambda: lcpa.solve(problem, threads=1, **options), clock=time.process_time)

        deadline = time.process_time() + SOLVE_SECONDS
        result, first = solve(time_limit=4 * SOLVE_SECONDS, callback=lambda _: time.process_time() > deadline)
        if result.status != "optimal" or first > SOLVE_SECONDS:
            return None
        pairs = [(solve()[1], solve(proof=path)[1]) for _ in range(7 if first < 0.3 else 1)]
        plain, proving = np.min(pairs, axis=0).tolist()
        row = {"problem": name, "solve s": plain, "with a proof, over without": proving / plain}
        row["file kB"] = path.stat().st_size / 1e3
        return row | checking(path, problem, check_seconds) if check_seconds else row


def checking(path: Path, problem: lcpa.Problem, seconds: float) -> Row:
    one_thread: Row = {"threads": 1} if "threads" in inspect.signature(lcpa.check_proof).parameters else {}
    start = time.process_time()
    try:
        with threadpool_limits(1):  # release 0.2.0 leaves NumPy's own threads on
            verified = lcpa.check_proof(path, problem, time_limit=seconds, **one_thread).optimal
    except lcpa.ProofError as error:
        if "time limit" not in str(error):
            raise
        verified = False
    return {"check s": time.process_time() - start, "verified": verified, "peak MB": memory_mb()}


def summary(rows: list[Row]) -> dict[str, Any]:
    ratios = [row["with a proof, over without"] for row in rows]
    figures = {
        "problems proved": len(rows),
        "with a proof, mean": statistics.mean(ratios),
        "with a proof, worst": max(ratios),
        "largest file kB": max(row["file kB"] for row in rows),
    }
    if "check s" in rows[0]:
        figures["verified"] = sum(row["verified"] for row in rows)
        figures["check s, geometric mean"] = geometric_mean(row["check s"] for row in rows)
        figures["check s, longest"] = max(row["check s"] for row in rows)
        figures["peak MB"] = max(row["peak MB"] for row in rows)
    return figures


if __name__ == "__main__":
    options = parser(__doc__)
    add_parts_option(options, PARTS)
    options.add_argument("--problems", nargs="+", metavar="PROBLEM", help="in place of the parts")
    options.add_argument(
        "--check-limit", type=float, default=CHECK_SECONDS, metavar="S", help="0: only solve"
    )
    given = options.parse_args()
    report = Report(given.json)
    parts = {"chosen": given.problems} if given.problems else {part: PARTS[part]() for part in given.parts}
    for part, names in parts.items():
        measured = (isolated(measure, name, given.check_limit) for name in names)
        if rows := report.table(f"Proofs: {part}", filter(None, measured)):
            report.figures(f"Proofs: {part}, in all", summary(rows))
