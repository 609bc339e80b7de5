"""Large synthetic inputs with their peak memory, and how promptly each backend stops. One thread."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any

import common
import numpy as np
import synthetic
from common import Row

import lcpa


def measure(n_rows: int, n_features: int, settings: dict[str, Any]) -> Row:
    """Memory is the process's peak less what it held, the caller's array included, before the call."""
    table = synthetic.generate(n_rows, n_features)
    common.warm_up()
    before = common.memory_mb("VmRSS")
    result, seconds = common.timed(lambda: lcpa.solve(table.problem(), threads=1, **settings))
    extra = common.memory_mb() - before
    return {
        "rows": n_rows,
        "features": n_features,
        "status": result.status.value,
        "objective": result.objective,
        "bound": result.lower_bound,
        "seconds": seconds,
        "input MB": table.X.nbytes / 1e6,
        "extra peak MB": extra,
        "extra / input": extra * 1e6 / table.X.nbytes,
    }


def tall(args: Any) -> Iterator[Row]:
    previous = None
    for n_rows in args.rows:
        row = common.isolated(measure, n_rows, 50, {"time_limit": 600})
        growth = {"time growth": "seconds", "memory growth": "extra peak MB"}
        yield row | {name: previous and row[key] / previous[key] for name, key in growth.items()}
        previous = row


def independent_columns(n_rows: int, seed: int) -> common.Table:
    """Forty 0/1 columns with rates from 5% to 50%, so that few rows are equal. Ten have an effect."""
    rng = np.random.default_rng(seed)
    rates, effects = rng.permutation(np.linspace(0.05, 0.5, 40)), rng.normal(size=10)
    X = rng.random((n_rows, 40), np.float32) < rates
    y = (X[:, :10] - rates[:10]) @ effects + rng.logistic(size=n_rows) > 0.5
    return common.Table(X, y, [f"x{j}" for j in range(40)])


def proof_seconds(table: common.Table) -> float:
    """Infinite without a proof."""
    result, seconds = common.timed(lambda: lcpa.solve(table.problem(), threads=1))
    return seconds if result.status == "optimal" else float("inf")


def distinct(args: Any) -> Iterator[Row]:
    common.warm_up()
    for seed in range(5):
        small, large = (proof_seconds(independent_columns(n_rows, seed)) for n_rows in (10**5, 10**6))
        yield {"seed": seed, "100,000 rows, s": small, "1,000,000 rows, s": large, "growth": large / small}


def wide(args: Any) -> Iterator[Row]:
    for certify in (False, True):
        settings = {"certify": certify, "time_limit": args.time_limit}
        yield {"certify": certify} | common.isolated(measure, 10_000, 2_000, settings)


def hard_problems() -> Iterator[tuple[str, lcpa.Problem]]:
    for n_rows, n_features, kind in (
        (1_000_000, 50, "binary"),
        (10_000, 2_000, "binary"),
        (5_000, 100, "real"),
    ):
        table = synthetic.generate(n_rows, n_features, kind, informative=30)
        yield f"{n_rows:,} x {n_features:,} {kind}", table.problem(max_size=10)


def overrun(problem: lcpa.Problem, backend: str, limit: float) -> float | None:
    result, seconds = common.timed(lambda: lcpa.solve(problem, backend=backend, time_limit=limit, threads=1))
    return seconds - limit if result.status == "time_limit" else None


def ctrl_c_delay(problem: lcpa.Problem, backend: str, after: float) -> float | None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    timer = threading.Timer(after, os.kill, (os.getpid(), signal.SIGINT))
    start = time.perf_counter()
    timer.start()
    result = lcpa.solve(problem, backend=backend, threads=1)
    timer.cancel()
    return time.perf_counter() - start - after if result.status == "interrupted" else None


def stops(args: Any) -> Iterator[Row]:
    for name, problem in hard_problems():
        for backend in args.backends:
            common.warm_up(backend)
            overruns = {
                f"past a limit of {limit:g} s": overrun(problem, backend, limit) for limit in args.limits
            }
            yield {"problem": name, "backend": backend, **overruns} | {
                "after Ctrl-C at 1.5 s": ctrl_c_delay(problem, backend, 1.5)
            }


PARTS = {
    "tall": ("Many rows: 50 binary columns, ten of them informative, size 5", tall),
    "distinct": ("Rows that seldom merge: 40 independent 0/1 columns, size 5", distinct),
    "wide": ("Many columns, size 5", wide),
    "stops": ("Seconds taken to stop, at size 10", stops),
}


def main() -> None:
    options = common.parser(__doc__)
    common.add_parts_option(options, PARTS)
    options.add_argument("--rows", nargs="+", type=int, default=[10**5, 10**6, 10**7], help="for tall")
    options.add_argument("--time-limit", type=float, default=20, help="for wide")
    options.add_argument("--limits", nargs="+", type=float, default=[1, 3], help="time limits, for stops")
    options.add_argument("--backends", nargs="+", default=common.BACKENDS, help="for stops")
    args = options.parse_args()
    report = common.Report(args.json)
    for title, part in map(PARTS.__getitem__, args.parts):
        report.table(title, part(args))


if __name__ == "__main__":
    main()
