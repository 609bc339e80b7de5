"""Five-fold test AUC and calibration error of the baselines and of both kinds of scale.

The tables are the RiskSLIM paper's six. Every method gets the same seeded, shuffled, stratified folds.
"""

import time
import warnings
from collections.abc import Iterator
from typing import Any

import common
import numpy as np
from scipy.stats import rankdata
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator

from lcpa import RiskScoreClassifier
from lcpa.baselines import ElasticNetLogistic, NaiveRounding, NewtonLogistic, RescaledRounding
from lcpa.front.evaluation.splits import assign_folds
from lcpa.front.metrics import auc, calibration_error, log_loss

FOLDS = 5


def fitted(X: Any, y: Any, size: int, time_limit: float) -> Iterator[tuple[str, Any]]:
    """Each method's name and model. The rounding methods share one elastic net."""
    yield "logistic, all features", NewtonLogistic().fit(X, y)
    net = FrozenEstimator(ElasticNetLogistic(size).fit(X, y))
    yield "elastic net", net.estimator
    yield "naive rounding", NaiveRounding(net).fit(X, y)
    yield "rescaled rounding", RescaledRounding(net).fit(X, y)
    yield "rescaled, recalibrated", RescaledRounding(net, recalibrate=True).fit(X, y)
    for name, scale in (("lcpa, scale 1", 1.0), ("lcpa, free scale", "free")):
        model = RiskScoreClassifier(max_size=size, scale=scale, time_limit=time_limit, threads=1)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # the table counts the folds that are proved
            yield name, model.fit(X, y)


def figures(model: Any, X: Any, y: Any) -> dict[str, float]:
    risk = model.predict_proba(X)[:, 1]
    scores = model.scorecard_.scores(X) if hasattr(model, "scorecard_") else None
    return {
        "auc": auc(y, rankdata(model.decision_function(X)) / len(y)),  # risks that round to 1 would tie
        "calibration": calibration_error(y, risk, scores=scores),
        "binned": calibration_error(y, risk),
        "loss": log_loss(y, risk),
        "size": int(np.count_nonzero(model.coef_)),
        "gap": model.result_.gap if hasattr(model, "result_") else np.nan,
    }


def rows(name: str, size: int, time_limit: float, seed: int) -> Iterator[common.Row]:
    X, y, _ = common.load(name)
    folds, found = assign_folds(y, None, FOLDS, seed), {}
    for fold in range(FOLDS):
        test = folds == fold
        start = time.process_time()
        for method, model in fitted(X[~test], y[~test], size, time_limit):
            seconds = time.process_time() - start
            found.setdefault(method, []).append(figures(model, X[test], y[test]) | {"seconds": seconds})
            start = time.process_time()
    for method, each in found.items():
        mean = {key: float(np.mean([fold[key] for fold in each])) for key in each[0]}
        yield {
            "table": name,
            "method": method,
            "AUC": f"{mean['auc']:.3f}",
            "calibration error": f"{mean['calibration']:.1%}",
            "in ten bins": f"{mean['binned']:.1%}",
            "log loss of test rows": f"{mean['loss']:.3f}",
            "size": mean["size"],
            "folds proved": None if np.isnan(mean["gap"]) else sum(fold["gap"] == 0 for fold in each),
            "mean gap": mean["gap"],
            "CPU s per fit": mean["seconds"],
            "_folds": each,
        }


def main() -> None:
    options = common.parser(__doc__)
    common.add_problem_options(options)
    options.add_argument("--time-limit", type=float, default=10.0, metavar="S", help="for each fit of lcpa")
    options.add_argument("--seed", type=int, default=0, help="for the folds")
    args = options.parse_args()
    report, tables = common.Report(args.json), args.tables or common.RISKSLIM_TABLES
    for size in args.sizes or [5]:
        title = f"Means over {FOLDS} test folds, at size {size} and {args.time_limit:g} s a fit"
        report.table(title, (row for name in tables for row in rows(name, size, args.time_limit, args.seed)))


if __name__ == "__main__":
    main()
