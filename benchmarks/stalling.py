"""How the plain cutting-plane algorithm stalls, against one tree, lattice cuts and the native search.

Runs on synthetic tables at size 5, on one thread. Draws the bounds over time on one table, and the time to a
proof as rows and features grow.
"""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import common
import synthetic
from matplotlib.figure import Figure

import lcpa

PUBLISHED = {"cuts": "loss", "heuristics": False, "tightening": False}
ALGORITHMS: dict[str, dict[str, Any]] = {
    "iterated (HiGHS)": {"backend": "highs", **PUBLISHED},
    "one tree (SCIP)": {"backend": "scip", **PUBLISHED},
    "lattice cuts (SCIP)": {"backend": "scip", "cuts": "lattice"},
    "native": {"backend": "native"},
}


def runs(shapes: Iterable[tuple[int, int]], kind: str, seconds: float) -> Iterator[common.Row]:
    for n_rows, n_features in shapes:
        problem = synthetic.generate(n_rows, n_features, kind).problem()
        results = {
            name: lcpa.solve(problem, threads=1, time_limit=seconds, **settings)
            for name, settings in ALGORITHMS.items()
        }
        best = min(result.objective for result in results.values())
        for name, result in results.items():
            if result.lower_bound > best + 1e-8:
                raise SystemExit(f"{name} claims the bound {result.lower_bound}, above the objective {best}")
            yield {
                "rows": n_rows,
                "features": n_features,
                "algorithm": name,
                "proved": result.status == "optimal",
                "seconds": result.stats.seconds,
                "gap": result.gap,
                "cuts": sum(result.stats.cuts.values()),
                "_trace": [(entry.seconds, entry.objective, entry.lower_bound) for entry in result.trace],
            }


def draw_bounds(axes: Any, rows: list[common.Row]) -> None:
    for i, row in enumerate(rows):
        trace = [*row["_trace"], (row["seconds"], *row["_trace"][-1][1:])]
        seconds, objectives, bounds = zip(*trace, strict=True)
        axes.step(seconds, objectives, where="post", color=f"C{i}", label=row["algorithm"])
        axes.step(seconds, bounds, where="post", color=f"C{i}", linestyle="--")
    best = min(row["_trace"][-1][1] for row in rows)
    axes.set(xscale="log", ylim=(0, 1.5 * best), xlabel="seconds")
    axes.set(ylabel="objective (solid) and lower bound (dashed)")
    axes.set_title(f"{rows[0]['rows']:,} rows, {rows[0]['features']} features")
    axes.legend(loc="lower left")


def draw_growth(axes: Any, rows: list[common.Row], along: str, limit: float) -> None:
    for i, name in enumerate(ALGORITHMS):
        own = [row for row in rows if row["algorithm"] == name]
        sizes = [row[along] for row in own]
        axes.plot(sizes, [row["seconds"] if row["proved"] else math.nan for row in own], "o-", color=f"C{i}")
        axes.plot(
            sizes, [math.nan if row["proved"] else limit for row in own], "x+12"[i], color=f"C{i}", ms=10
        )
    axes.axhline(limit, color="grey", linewidth=0.5)
    other = "features" if along == "rows" else "rows"
    axes.set(yscale="log", xscale="log" if along == "rows" else "linear", xlabel=along)
    axes.set(ylabel="seconds to a proof (crosses: none)", title=f"{rows[0][other]:,} {other}")


def main() -> None:
    options = common.parser(__doc__)
    options.add_argument("--rows", nargs="+", type=int, default=[1_000, 10_000, 100_000, 1_000_000])
    options.add_argument("--features", nargs="+", type=int, default=[5, 10, 20, 30, 50])
    options.add_argument("--kind", choices=synthetic.KINDS, default="integer")
    options.add_argument("--time-limit", type=float, default=3.0, metavar="S")
    options.add_argument("--plot", type=Path, default=Path("stalling.png"), metavar="FILE")
    args = options.parse_args()
    for settings in ALGORITHMS.values():
        common.warm_up(settings["backend"])
    report = common.Report(args.json)
    wider = report.table(
        "More features", runs(((10_000, d) for d in args.features), args.kind, args.time_limit)
    )
    longer = report.table("More rows", runs(((n, 10) for n in args.rows), args.kind, args.time_limit))

    figure = Figure(figsize=(13, 4), layout="constrained")
    bounds, by_features, by_rows = figure.subplots(1, 3)
    shown = min(args.features, key=lambda d: abs(d - 20))
    draw_bounds(bounds, [row for row in wider if row["features"] == shown])
    draw_growth(by_features, wider, "features", args.time_limit)
    draw_growth(by_rows, longer, "rows", args.time_limit)
    figure.savefig(args.plot, dpi=90)
    print(f"\nSaved {args.plot}")


if __name__ == "__main__":
    main()
