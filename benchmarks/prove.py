"""Time to proof on the public tables, with every answer checked against the known optima.

    prove.py                                   the 60 problems, on the native search
    prove.py --quick                           a few seconds' worth, for daily use
    prove.py --scale free                      the 30 problems on the training splits, with no penalty
    prove.py --riskslim --backends native scip highs ortools scip:loss published
    prove.py --tables adult bank --sizes 7 10 --threads 1 2

BACKEND:loss uses plain loss cuts. "published" is the published algorithm: SCIP with loss cuts, and without
our heuristics and tightening. Each run has a process of its own. Its time is wall time, and covers building
the Problem and solving it. The exit status is 1 if an answer contradicts a known result.
"""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import common
from common import Row, proved

QUICK = [(table, size) for table in common.TABLES for size in (3, 4)] + [("adult", 7), ("haberman", 10)]
PUBLISHED = {"backend": "scip", "cuts": "loss", "heuristics": False, "tightening": False}
TOLERANCE = {"fixed": 1e-8, "free": 1e-7}
KEY = ("table", "size", "backend", "threads")


def run(scale: str, limit: float, table: str, size: int, backend: str, threads: int) -> Row:
    name, _, cuts = backend.partition(":")
    settings: dict[str, Any] = (
        PUBLISHED if backend == "published" else {"backend": name, "cuts": cuts or "all"}
    )
    data = common.load(table, "splits" if scale == "free" else "instances")
    options = {"scale": "free", "l0_penalty": 0} if scale == "free" else {}
    row = common.solve_row(lambda: data.problem(max_size=size, **options), limit, threads=threads, **settings)
    return dict(zip(KEY, (table, size, backend, threads), strict=True)) | row


def groups(rows: list[Row]) -> Iterator[tuple[str, list[Row]]]:
    for backend, threads in dict.fromkeys((row["backend"], row["threads"]) for row in rows):
        label = f"{backend}, {threads} thread{'s' * (threads > 1)}"
        yield label, [row for row in rows if (row["backend"], row["threads"]) == (backend, threads)]


def summary(
    rows: list[Row], everything: list[Row], known: dict[tuple[str, int], common.Reference], scale: str
) -> Row:
    """The headline figures of one backend and thread count. A run left open counts with the time it took."""
    figures: Row = {"Problems proved": f"{sum(map(proved, rows))} of {len(rows)}"}
    by_problem = {(row["table"], row["size"]): row for row in rows}
    six = [by_problem.get((table, 5)) for table in common.RISKSLIM_TABLES]
    if all(row and proved(row) for row in six):
        figures["Seconds for the six RiskSLIM tables at size 5"] = sum(row["seconds"] for row in six if row)
    least = 0.1 if scale == "fixed" else 0.0
    timed = [key for key in by_problem if key in known and (known[key].seconds or -1) >= least]
    figures[f"Speed-up over the reference's own run (geometric mean of {len(timed)})"] = (
        common.geometric_mean(known[key].seconds / by_problem[key]["seconds"] for key in timed)
    )
    if left := [row for row in rows if not proved(row)]:
        good = sum(row["reference"] in ("equal", "better") for row in left)
        figures["Open problems with a model at least as good as the reference's"] = f"{good} of {len(left)}"
    if ("spambase", 10) in by_problem:
        figures["Lower bound on spambase at size 10"] = by_problem["spambase", 10]["bound"]
    figures["Greatest peak memory, MB"] = max(row["peak MB"] or 0.0 for row in rows)
    return figures | against_one_thread(rows, everything)


def against_one_thread(rows: list[Row], everything: list[Row]) -> Row:
    alone = {tuple(row[name] for name in KEY[:3]): row for row in everything if row["threads"] == 1}
    pairs = [(alone.get(tuple(row[name] for name in KEY[:3])), row) for row in rows if row["threads"] > 1]
    both = [(one, row) for one, row in pairs if one and proved(one) and proved(row)]
    ratios = [one["seconds"] / row["seconds"] for one, row in both if one["seconds"] >= 5]
    alike = sum(one["_points"] == row["_points"] for one, row in both)
    if not both:
        return {}
    return {
        f"Speed-up over one thread, on problems of 5 s or more (geometric mean of {len(ratios)})": (
            common.geometric_mean(ratios)
        ),
        "Same points as on one thread": f"{alike} of {len(both)}",
    }


def plot(rows: list[Row], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    start, end = min(row["seconds"] for row in rows) / 2, max(row["seconds"] for row in rows)
    for label, group in groups(rows):
        times = sorted(row["seconds"] for row in group if proved(row))
        counts = [*range(len(times) + 1), len(times)]
        stop = max([*times, min(end, max(row["_time limit"] for row in group))])
        axes.step(
            [start, *times, stop], counts, where="post", label=f"{label} ({len(times)} of {len(group)})"
        )
    axes.set(xscale="log", xlabel="Seconds per problem", ylabel="Problems proved optimal")
    axes.grid(alpha=0.3)
    axes.legend(loc="upper left")
    figure.savefig(path, dpi=130)


def parse() -> Any:
    options = common.parser(__doc__)
    common.add_problem_options(options)
    options.add_argument("--quick", action="store_true", help="only quick problems")
    options.add_argument("--riskslim", action="store_true", help="only the six RiskSLIM tables, at size 5")
    options.add_argument("--scale", choices=list(TOLERANCE), default="fixed")
    options.add_argument("--backends", nargs="+", default=["native"], metavar="BACKEND")
    options.add_argument("--threads", nargs="+", type=int, default=[1], metavar="N")
    common.add_proof_options(options)
    options.add_argument("--plot", type=Path, metavar="FILE", help="draw problems proved against time")
    options.add_argument(
        "--resume",
        nargs="+",
        type=Path,
        default=[],
        metavar="FILE",
        help="keep the runs in these --json files",
    )
    return options.parse_args()


def chosen_runs(args: Any) -> list[tuple[Any, ...]]:
    tables = args.tables or (
        common.RISKSLIM_TABLES if args.riskslim or args.scale == "free" else common.TABLES
    )
    sizes = args.sizes or ([5] if args.riskslim else common.SIZES)
    runs = itertools.product(tables, sizes, args.backends, args.threads)
    return [key for key in runs if not args.quick or key[:2] in QUICK]


def main() -> None:
    args = parse()
    known, title = common.references(args.scale), f"Proofs with a {args.scale} scale"
    earlier = [row for path in args.resume for row in json.loads(path.read_text(encoding="utf-8"))[title]]
    done = {tuple(row[name] for name in KEY): row for row in earlier}
    new = (
        common.isolated(run, args.scale, args.time_limit, *key)
        for key in chosen_runs(args)
        if key not in done
    )
    report = common.Report(args.json)
    rows = report.table(
        title,
        (
            common.judged(row, known.get((row["table"], row["size"])), TOLERANCE[args.scale])
            for row in itertools.chain(done.values(), new)
        ),
    )
    for label, group in groups(rows):
        report.figures(label, summary(group, rows, known, args.scale))
    if args.plot:
        plot(rows, args.plot)
    common.exit_if_wrong(rows)
    if args.write_optima:
        native = (row for row in rows if (row["backend"], row["threads"]) == ("native", 1))
        common.write_optima(args.scale, native, {"table": "table", "max_size": "size"})


if __name__ == "__main__":
    main()
