"""The uncertified free-scale mode beside imodels' FastRiskScoreClassifier and FasterRisk.

Each peer runs in its own environment:

    python -m venv imodels && imodels/bin/pip install imodels numba six
    python -m venv fasterrisk && fasterrisk/bin/pip install fasterrisk
    python benchmarks/peers.py --imodels imodels --fasterrisk fasterrisk

All get the same float64 array, points in -5..5, no penalty and one thread, and are timed in CPU seconds
after a warm-up. Our time includes building the Problem. Every loss is recomputed here from the model.
imodels' first fit on a machine compiles for about two minutes. FasterRisk's 24 problems take many minutes.
"""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import common
import held_out
import numpy as np
import pandas as pd
import suites
from threadpoolctl import threadpool_limits

import lcpa

LOSS_MARGIN = 1e-6
REPEATS = 3
PLANS = {  # tables, sizes, and how often the peer's fit is repeated
    "imodels": (common.TABLES, common.SIZES, REPEATS),
    "fasterrisk": (common.RISKSLIM_TABLES, (3, 5, 7, 10), 1),
}


@cache
def load(table: str) -> common.Table:
    if table.endswith(".csv.gz"):
        study = pd.read_csv(table).drop(columns="risk")
        y = study.pop("event").to_numpy() == 1
        return common.Table(np.ascontiguousarray(study, float), y, list(study.columns))
    return held_out.load(table) if table in held_out.TABLES else common.load(table)


@contextmanager
def peer_process(peer: str, venv: Path) -> Iterator[Callable[[str, int], dict[str, Any]]]:
    """Start a warmed-up peer, and yield a function that has it fit (table, size)."""
    command = [str(venv / "bin" / "python"), str(Path(__file__).with_name("peer_worker.py")), peer]
    one_thread = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, env=os.environ | one_thread, **pipes) as worker,
    ):

        def fit(table: str, size: int) -> dict[str, Any]:
            assert worker.stdin and worker.stdout
            path = Path(folder, f"{Path(table).name}.npz")
            if not path.exists():
                np.savez(path, X=load(table).X, y=load(table).y)
            request = {"path": str(path), "size": size, "repeats": PLANS[peer][2]}
            print(json.dumps(request), file=worker.stdin, flush=True)
            answer = worker.stdout.readline()
            if not answer:
                raise SystemExit(f"{peer} failed on {table} at size {size}")
            return dict(json.loads(answer))

        fit("mammo", 2)
        yield fit


def free_problem(table: str, size: int) -> lcpa.Problem:
    return load(table).problem(max_size=size, scale="free", l0_penalty=0)


def compare(table: str, size: int, theirs: dict[str, Any]) -> common.Row:
    their_loss = free_problem(table, size).objective(*theirs["model"])
    ours, seconds = common.timed(
        lambda: lcpa.solve(free_problem(table, size), certify=False, threads=1), REPEATS, time.process_time
    )
    return {
        "table": Path(table).name.partition(".")[0],
        "size": size,
        "our loss": ours.objective,
        "their loss": their_loss,
        "as good": ours.objective <= their_loss + LOSS_MARGIN,
        "our seconds": seconds,
        "their seconds": theirs["seconds"],
        "speed-up": theirs["seconds"] / seconds,
        "_peer": theirs,
    }


def summary(rows: list[common.Row]) -> dict[str, Any]:
    better = sum(row["our loss"] < row["their loss"] - LOSS_MARGIN for row in rows)
    return {
        "peer's version": rows[0]["_peer"]["version"],
        "speed-up, geometric mean": common.geometric_mean(row["speed-up"] for row in rows),
        "least speed-up": min(row["speed-up"] for row in rows),
        "loss at most theirs + 1e-6": f"{sum(row['as good'] for row in rows)} of {len(rows)}",
        "loss below theirs - 1e-6": f"{better} of {len(rows)}",
    }


def main() -> None:
    options = common.parser(__doc__)
    common.add_problem_options(options)
    for peer in PLANS:
        options.add_argument(f"--{peer}", type=Path, metavar="VENV", help=f"an environment with {peer}")
    options.add_argument(
        "--reuse", type=Path, metavar="FILE", help="take the peers without a VENV from an earlier --json file"
    )
    options.add_argument("--held-out", action="store_true", help="use the tables of held_out.py")
    options.add_argument("--studies", choices=suites.FROZEN, help="use those studies, binarised")
    args = options.parse_args()
    if args.studies:
        args.tables = [str(path) for path in suites.frozen_studies(args.studies)]
    if args.held_out:
        args.tables = held_out.TABLES
    earlier = json.loads(args.reuse.read_text(encoding="utf-8")) if args.reuse else {}
    if not (earlier or args.imodels or args.fasterrisk):
        options.error("give --imodels, --fasterrisk or --reuse")
    report = common.Report(args.json)
    for peer, (tables, sizes, _) in PLANS.items():
        chosen = [(table, size) for table in args.tables or tables for size in args.sizes or sizes]
        saved = {(row["table"], row["size"]): row["_peer"] for row in earlier.get(peer, ())}
        if venv := getattr(args, peer):
            with peer_process(peer, venv) as fit:
                rows = report.table(peer, (compare(*key, fit(*key)) for key in chosen))
        else:
            rows = report.table(peer, (compare(*key, saved[key]) for key in chosen if key in saved))
        if rows:
            report.figures(f"Against {peer}", summary(rows) | {"peer timed in this run": bool(venv)})


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
