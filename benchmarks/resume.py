"""The cost of resuming: one run against the same search cut into pieces by a time limit.

Each piece has a tenth of the unbroken run's time, and builds its own `Problem`, as a new process would.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import common
from common import Row

import lcpa

CASES = (("heart", 10), ("ionosphere", 5), ("spambase", 5), ("magic", 7), ("spambase", 4))


def compare(name: str, size: int, args: Any, path: Path) -> Row:
    table = common.load(name)

    def solve(**settings: Any) -> Any:
        return common.timed(
            lambda: lcpa.solve(table.problem(max_size=size), threads=args.threads, **settings)
        )

    whole, seconds = solve(time_limit=None)
    pieces: list[float] = []
    while True:
        result, taken = solve(time_limit=seconds / args.pieces, checkpoint=path)
        pieces.append(taken)
        if result.status != "time_limit" or len(pieces) == 5 * args.pieces:
            break
    return {
        "table": name,
        "size": size,
        "one run, seconds": seconds,
        "pieces": len(pieces),
        "their time over one run's": sum(pieces) / seconds,
        "same card": result.status == "optimal" and result.to_dict()["points"] == whole.to_dict()["points"],
        "file, bytes": path.stat().st_size,
    }


def rows(args: Any) -> Iterator[Row]:
    cases = [(name, size) for name in args.tables for size in args.sizes or [5]] if args.tables else CASES
    with tempfile.TemporaryDirectory() as folder:
        for name, size in cases:
            yield compare(name, size, args, Path(folder) / f"{name}{size}.ckpt")


def main() -> None:
    options = common.parser(__doc__)
    common.add_problem_options(options)
    options.add_argument("--pieces", type=int, default=10)
    options.add_argument("--threads", type=int, default=1)
    args = options.parse_args()
    common.warm_up()
    common.Report(args.json).table("A run in pieces", rows(args))


if __name__ == "__main__":
    main()
