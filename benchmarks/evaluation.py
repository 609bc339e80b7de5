"""CPU seconds of each step of validation and deployment on a large table, as a function and as a command.

The card has five variables. The table has labels, untied follow-up, timestamps and another model's risks.
A command runs in this process, so its time leaves out Python's start. Its reading is given apart.
"""

import contextlib
import io
import shlex
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import common
import numpy as np
import pandas as pd
from common import Row

import lcpa
from lcpa.front.cli import main as run_command
from lcpa.front.tables import Table, read_table

GROUPS = {"low": 0, "medium": 0.2, "high": 0.5}
FITTED_ROWS = 20_000


def cohort(n_rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 95, n_rows),
            "income": rng.lognormal(10, 1, n_rows).round(2),
            "bmi": np.where(rng.random(n_rows) < 0.05, np.nan, rng.normal(27, 5, n_rows).round(1)),
            "plan": rng.choice(["basic", "plus", "premium"], n_rows),
            "smoker": rng.choice(["yes", "no"], n_rows),
            "region": rng.choice(["north", "south", "east", "west", "overseas"], n_rows),
        }
    )
    log_rate = frame.age / 30 - np.log(frame.income) / 2 + frame.bmi.fillna(35) / 10 - 8
    log_rate += 0.7 * (frame.plan == "basic") + 0.6 * (frame.smoker == "yes")
    event, end = rng.exponential(np.exp(-log_rate)), rng.uniform(0, 3000, n_rows)
    return frame.assign(
        died=(event <= end).astype(int),
        days=np.minimum(event, end),
        rival=-np.expm1(-1000 * np.exp(log_rate + rng.normal(size=n_rows))),
        seen=pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 6 * 10**7, n_rows), "s"),
    )


def steps(
    frame: pd.DataFrame, card: lcpa.Scorecard, folder: Path
) -> Iterator[tuple[str, Callable[[], Any], str]]:
    """Each step's title, its function and its command, in which TABLE stands for the file."""
    rows: dict[str, Any] = {"X": frame, "y": frame["died"]}
    rows |= {"follow_up": frame["days"]} if card.horizons else {}
    evaluate, by = partial(lcpa.evaluate, card, **rows), frame[["region", "smoker"]]
    line = "evaluate card.json TABLE"
    yield "evaluate", lambda: str(evaluate()), line
    yield "bands", lambda: evaluate().bands_text(), f"{line} --bands"
    yield "cut-offs", lambda: evaluate().cutoffs_text(), f"{line} --cutoffs"
    yield "further figures", lambda: evaluate().details_text(), f"{line} --details"
    named = "--risk-groups low medium=20% high=50%"
    yield "risk groups", lambda: str(evaluate(risk_groups=GROUPS)), f"{line} {named}"
    yield "two columns of subgroups", lambda: str(evaluate(by=by)), f"{line} --by region smoker"
    yield "every figure", lambda: evaluate().to_dict(), f"{line} --json"
    report = partial(lcpa.write_report, folder / "report.html", card, **rows)
    yield "report", report, f"{line} --report report.html"
    compare = partial(lcpa.compare, card, frame["rival"], **rows)
    yield "compare with risks", lambda: str(compare()), "compare card.json TABLE --risks rival"
    yield "recalibrate", partial(card.recalibrate, **rows), "recalibrate card.json TABLE"
    if not card.horizons:
        yield "stability", partial(lcpa.stability, card, frame, frame), "stability card.json TABLE TABLE"
        by_period = partial(lcpa.stability, card, frame, by=frame["seen"])
        yield "stability by period", by_period, "stability card.json TABLE --by seen"
        yield "reasons", partial(card.reasons, frame), "predict card.json TABLE --reasons -o risks.csv"


def command_seconds(line: str) -> tuple[float, float]:
    """A command's seconds beyond reading, and those in which it opens its tables and decodes columns."""
    reading = 0.0

    def counted(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            nonlocal reading
            result, seconds = common.timed(partial(function, *arguments, **keywords), clock=time.process_time)
            reading += seconds
            return result

        return call

    with (
        mock.patch("lcpa.front.cli.inputs.read_table", counted(read_table)),
        mock.patch.object(Table, "__getitem__", counted(Table.__getitem__)),
        mock.patch.object(Table, "text", counted(Table.text)),
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()) as errors,
    ):
        status, seconds = common.timed(partial(run_command, shlex.split(line)), clock=time.process_time)
    if status:
        raise SystemExit(f"lcpa {line} failed: {errors.getvalue()}")
    return seconds - reading, reading


def timings(frame: pd.DataFrame, timed: bool, folder: Path, only: list[str] | None) -> Iterator[Row]:
    train = frame[:FITTED_ROWS]
    keywords = {"follow_up": train["days"], "horizon": [365, 1000]} if timed else {}
    X = train.loc[:, "age":"smoker"]
    card = lcpa.prepare(X, train["died"], binarize=True, max_variables=5, **keywords).solve().model
    assert card is not None
    card.save(folder / "card.json")
    for title, function, line in steps(frame, card, folder):
        if only is None or title in only:
            row = {"step": title, "function": common.timed(function, clock=time.process_time)[1]}
            for kind in ("csv", "parquet"):
                seconds = command_seconds(line.replace("TABLE", f"table.{kind}"))
                row |= dict(zip((f"command, {kind}", f"reading {kind}"), seconds, strict=True))
            yield row


def main() -> None:
    options = common.parser(__doc__)
    common.add_parts_option(options, ["labels", "follow-up"])
    options.add_argument("--rows", type=int, default=1_000_000)
    options.add_argument("--steps", nargs="+", metavar="TITLE")
    args = options.parse_args()
    report, frame = common.Report(args.json and args.json.resolve()), cohort(args.rows)
    with tempfile.TemporaryDirectory() as name, contextlib.chdir(name):
        frame.to_csv("table.csv", index=False)
        frame.to_parquet("table.parquet")
        for part in args.parts:
            report.table(f"With {part}", timings(frame, part == "follow-up", Path(name), args.steps))


if __name__ == "__main__":
    main()
