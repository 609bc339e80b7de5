"""Cards on held-out rows of real studies: fitted to the reference model, and fitted to the labels.

Five variables, five stratified folds, at most 5,000 rows. "Ridge" is a tuned logistic regression on all raw
columns. A study is a CSV file with the 0/1 label `event`, by default each that download.py builds.
"""

import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import common
import numpy as np
import studies
from common import Row
from studies import Study, log_loss

import lcpa
from lcpa.base.bits import BitMatrix, pack_column
from lcpa.card.calibration import fit_line, sigmoid
from lcpa.card.conditions import Rule, Source, by_column
from lcpa.front.prepare import prepare
from lcpa.front.reference.additive import fit_additive

SMALL = 1000  # rows
SHAPES = [(1000, 100), (1_000_000, 200), (1000, 5000), (100_000, 5000)]  # rows and features, for timing
THRESHOLDS = 10  # of each variable in those tables


class Fold(NamedTuple):
    card: lcpa.Scorecard
    log_odds: Any  # of the held-out rows
    proved: bool
    seconds: float


def fit_fold(train: Study, test: Study, reference: str | None, time_limit: float) -> Fold:
    start = time.process_time()
    prepared = prepare(train.table, train.y, binarize=True, max_variables=5, reference=reference)
    result = prepared.solve(time_limit=time_limit, threads=1)
    seconds, card = time.process_time() - start, result.model
    assert card is not None
    log_odds = card.scale * (card.scores(test.table, unseen="average") + card.intercept)
    return Fold(card, log_odds, result.status.value == "optimal", seconds)


def zigzags(card: lcpa.Scorecard) -> bool:
    """Whether the points of some column change direction twice."""
    points = card.coef[list(card.support)]
    for rules in by_column(card.used_rules).values():
        signs = [np.sign(points[k]) for k, rule in rules.items() if rule.test == "at_least"]
        if np.count_nonzero(np.diff(signs)) >= 2:
            return True
    return False


def card_figures(splits: list[tuple[Study, Study]], reference: str | None, time_limit: float) -> Row:
    folds = [fit_fold(train, test, reference, time_limit) for train, test in splits]
    y = np.concatenate([test.y for _, test in splits])
    log_odds = np.concatenate([fold.log_odds for fold in folds])
    line = fit_line(log_odds, np.ones(len(y)), y.astype(float))
    return {
        "loss": log_loss(y, sigmoid(log_odds)),
        "slope": line[0].value if line else 0.0,
        "zigzags": [zigzags(fold.card) for fold in folds],
        "lines": [len(fold.card.support) for fold in folds],
        "proved": [fold.proved for fold in folds],
        "seconds": [fold.seconds for fold in folds],
    }


def no_model_loss(splits: list[tuple[Study, Study]]) -> float:
    y = np.concatenate([test.y for _, test in splits])
    return log_loss(y, np.concatenate([np.full(len(test.y), train.y.mean()) for train, test in splits]))


def held_out_row(study: Study, seed: int, time_limit: float) -> Row:
    splits = list(study.folds(seed))
    y = np.concatenate([test.y for _, test in splits])
    ridge = log_loss(y, np.concatenate([studies.ridge_risks(*split) for split in splits]))
    cards = {
        "reference": card_figures(splits, "auto", time_limit),
        "labels": card_figures(splits, None, time_limit),
    }
    return {
        "study": study.name,
        "rows": len(y),
        "no model": no_model_loss(splits),
        "ridge": ridge,
        **{f"card on {name}": figures["loss"] for name, figures in cards.items()},
        "_cards": cards,
    }


def held_out_summary(rows: list[Row]) -> Iterator[Row]:
    small, large = [row for row in rows if row["rows"] <= SMALL], [row for row in rows if row["rows"] > SMALL]

    def figures(name: str) -> dict[str, float]:
        def over(other: str, among: list[Row]) -> list[float]:
            return [row[f"card on {name}"] / row[other] for row in among] or [np.nan]

        def of_folds(key: str, among: list[Row]) -> list[float]:
            return [value for row in among for value in row["_cards"][name][key]] or [np.nan]

        slopes = [row["_cards"][name]["slope"] for row in small] or [np.nan]
        return {
            "small: log loss over no model's, worst": max(over("no model", small)),
            "small: over ridge's, geometric mean": common.geometric_mean(over("ridge", small)),
            "small: median calibration slope": statistics.median(slopes),
            "small: share of cards that zigzag": statistics.fmean(of_folds("zigzags", small)),
            "larger: over the card on labels, mean": statistics.fmean(over("card on labels", large)),
            "larger: over the card on labels, worst": max(over("card on labels", large)),
            "larger: share of cards that zigzag": statistics.fmean(of_folds("zigzags", large)),
            "all: mean lines": statistics.fmean(of_folds("lines", rows)),
            "all: share proved in time": statistics.fmean(of_folds("proved", rows)),
            "all: median CPU seconds a card": statistics.median(of_folds("seconds", rows)),
        }

    on_reference, on_labels = figures("reference"), figures("labels")
    for title, value in on_reference.items():
        yield {"figure": title, "on the reference": f"{value:.4f}", "on labels": f"{on_labels[title]:.4f}"}


def shuffled_row(study: Study, seed: int, time_limit: float) -> Row:
    splits = list(study.shuffled(seed).folds(seed))
    figures = card_figures(splits, "auto", time_limit)
    ratio = figures["loss"] / no_model_loss(splits)
    return {"study": study.name, "over no model's": f"{ratio:.4f}", "empty cards": figures["lines"].count(0)}


def speed_row(rows: int, features: int) -> Row:
    """On correlated columns, of which the first ten matter. Run it `isolated`."""
    rng = np.random.default_rng(0)
    shared, log_odds = rng.standard_normal(rows), np.full(rows, -1.0)
    columns, rules = [], []
    for k in range(features // THRESHOLDS):
        values = 0.6 * shared + 0.8 * rng.standard_normal(rows)
        log_odds += (k < 10) * (-0.8) ** k * values
        for cut in np.linspace(-1.5, 1.5, THRESHOLDS).tolist():
            columns.append(pack_column(values >= cut))
            rules.append(Rule(Source(f"x{k}"), "at_least", cut))
    problem = lcpa.Problem(BitMatrix(columns, rows), rng.random(rows) < sigmoid(log_odds))
    common.warm_up()
    before = common.memory_mb("VmRSS")
    repeats = 5 if rows * features < 1e6 else 1
    _, seconds = common.timed(lambda: fit_additive(problem, rules), repeats, time.process_time)
    return {
        "rows": rows,
        "features": features,
        "CPU seconds": seconds,
        "packed table MB": rows * features / 8e6,
        "added MB": common.memory_mb() - before,
    }


def main() -> None:
    options = common.parser(__doc__)
    common.add_parts_option(options, ["held-out", "shuffled", "speed"])
    options.add_argument("--studies", nargs="+", type=Path, metavar="FILE")
    options.add_argument("--time-limit", type=float, default=60, metavar="S", help="for each card")
    options.add_argument("--seed", type=int, default=0, help="of the folds and the shuffles")
    args = options.parse_args()
    report = common.Report(args.json)
    if {"held-out", "shuffled"} & set(args.parts):
        paths = args.studies or [
            path
            for part in ("raw", "untuned")
            for path in sorted(common.data_dir().glob(f"studies/{part}/*.csv*"))
        ]
        if not paths:
            raise SystemExit(
                "LCPA_DATA has no studies. Build them with download.py, or name some with --studies."
            )
        loaded = [studies.load(path) for path in paths]
    if "held-out" in args.parts:
        rows = (held_out_row(study, args.seed, args.time_limit) for study in loaded)
        report.table("Summary", held_out_summary(report.table("Held-out log loss", rows)))
    if "shuffled" in args.parts:
        report.table("Shuffled labels", (shuffled_row(each, args.seed, args.time_limit) for each in loaded))
    if "speed" in args.parts:
        report.table("Fitting the reference", (common.isolated(speed_row, *shape) for shape in SHAPES))


if __name__ == "__main__":
    main()
