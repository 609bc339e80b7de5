"""Two Dask worker processes against one thread, and an estimate for 64 workers from the tasks' times.

The estimate hands the recorded tasks, in order, each to the first free worker, and adds the time that the
run spent outside its tasks as if none of it could be shared. It ignores the network, and that more workers
would learn of good models later and would have the work split differently.
"""

import heapq
from collections.abc import Sequence
from typing import Any

import common
from common import Row
from distributed import Client, LocalCluster
from suites import named_problem

import lcpa

MANY = 64


def makespan(task_seconds: Sequence[float], workers: int) -> float:
    free_at = [0.0] * workers
    for seconds in task_seconds:
        heapq.heapreplace(free_at, free_at[0] + seconds)
    return max(free_at)


def compare(name: str, args: Any) -> Row:
    options = {
        "n_workers": args.workers,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    problem = named_problem(name)
    common.warm_up()
    alone = lcpa.solve(problem, threads=1, time_limit=args.time_limit)
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        client.run(common.warm_up)
        spread = lcpa.solve(problem, executor=client, time_limit=args.time_limit)
    if not alone.status == spread.status == "optimal":
        raise SystemExit("The problem was not proved in time: choose an easier one, or raise --time-limit.")
    tasks = spread.stats.task_seconds
    unshared = max(spread.stats.seconds - makespan(tasks, args.workers), 0)
    return {
        "problem": name,
        "one thread, seconds": alone.stats.seconds,
        f"{args.workers} workers, seconds": spread.stats.seconds,
        "speed-up": alone.stats.seconds / spread.stats.seconds,
        "same card": alone.to_dict()["points"] == spread.to_dict()["points"],
        "tasks": len(tasks),
        "all tasks, seconds": sum(tasks),
        "longest task, seconds": max(tasks, default=None),
        f"ESTIMATED speed-up at {MANY} workers": alone.stats.seconds / (unshared + makespan(tasks, MANY)),
        "_task seconds": tasks,
    }


def main() -> None:
    options = common.parser(__doc__)
    options.add_argument(
        "--problems", nargs="+", default=["ionosphere:5"], metavar="PROBLEM", help="as in proofs.py"
    )
    options.add_argument("--workers", type=int, default=2)
    options.add_argument("--time-limit", type=float, default=300)
    args = options.parse_args()
    common.Report(args.json).table("Dask on one machine", (compare(name, args) for name in args.problems))


if __name__ == "__main__":
    main()
