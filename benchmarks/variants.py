"""What each variant of the problem costs: CPU time to a proof at size 5, over the plain problem's.

The continuous feature is the one most correlated with the label. "A real column" is one more feature, of
normal values that lean towards the label, and is continuous too. Each time is the best of three.
"""

import math
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import common
import numpy as np
from common import Row

import lcpa
from lcpa.constraints import MaxPoints

TABLES = ("heart", "compas", "adult", "bank")


def variants(table: common.Table) -> Iterator[tuple[str, dict[str, Any]]]:
    rng, count = np.random.default_rng(0), len(table.names)
    centred = table.X - table.X.mean(axis=0)
    strongest = int(np.argmax(np.abs(table.y @ centred) / (centred.std(axis=0) + 1e-12)))
    yield "ridge 0.001", {"point_penalty": lambda p: 0.001 * p * p}
    yield "ridge 0.005", {"point_penalty": lambda p: 0.005 * p * p}
    allowed = {"point_penalty": lambda p: 0 if abs(p) in (1, 2, 5, 10) else math.inf}
    yield "1, 2, 5 or 10", allowed | {"coef_bounds": (-10, 10)}
    yield "MaxPoints(6)", {"constraints": [MaxPoints(6)]}
    yield "continuous", {"continuous": [strongest]}
    yield "offset, sd 0.5", {"offset": rng.normal(0, 0.5, len(table.y))}
    yield "offset, sd 1, leaning", {"offset": rng.normal(size=len(table.y)) + table.y - 0.5}
    yield "offset, sd 1", {"offset": rng.normal(size=len(table.y))}
    column = rng.normal(size=len(table.y)) + 0.5 * table.y
    yield "a real column", {"X": np.column_stack([table.X, column]), "continuous": [count]}


def seconds(table: common.Table, **settings: Any) -> float:
    problem = lcpa.Problem(**({"X": table.X, "y": table.y, "max_size": 5} | settings))
    result, least = common.timed(partial(lcpa.solve, problem, threads=1), 3, time.process_time)
    return least if result.status == "optimal" else math.inf


def measure(name: str) -> Row:
    table = common.load(name)
    plain = seconds(table)
    return {"table": name, "plain, seconds": plain} | {
        variant: seconds(table, **settings) / plain for variant, settings in variants(table)
    }


def main() -> None:
    options = common.parser(__doc__)
    options.add_argument("--tables", nargs="+", default=TABLES, metavar="TABLE")
    args = options.parse_args()
    common.warm_up()
    common.Report(args.json).table("Time over the plain problem's", map(measure, args.tables))


if __name__ == "__main__":
    main()
