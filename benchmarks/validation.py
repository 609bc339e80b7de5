"""The time of the bootstrap on a raw table, by number of threads, with its figures beside cross-validation's.

Each run has a new process, and includes the imports and the start of the workers.
"""

import time

import common
import pandas as pd
from joblib.externals.loky import get_reusable_executor

import lcpa

SETTINGS = {"binarize": True, "max_variables": 5, "certify": False}


def run(resamples: int, threads: int) -> common.Row:
    X = pd.read_csv(common.data_dir() / "raw" / "heart_disease.csv")
    y = X.pop("HeartDisease") > 0
    start = time.perf_counter()
    found = lcpa.bootstrap(X, y, resamples, threads=threads, **SETTINGS)
    seconds = time.perf_counter() - start
    held_out = lcpa.cross_validate(X, y, folds=10, threads=threads, **SETTINGS)
    get_reusable_executor().shutdown()  # idle workers would keep this process from ending
    losses = {"apparent": found.apparent, "corrected": found.corrected, "10 folds": held_out}
    return {"threads": threads, "seconds": seconds} | {name: each.log_loss for name, each in losses.items()}


def main() -> None:
    options = common.parser(__doc__)
    options.add_argument("--resamples", type=int, default=200)
    options.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    args = options.parse_args()
    title = f"{args.resamples} resamples of an uncertified card of 5 variables on heart_disease; log losses"
    rows = (common.isolated(run, args.resamples, threads) for threads in args.threads)
    common.Report(args.json).table(title, rows)


if __name__ == "__main__":
    main()
