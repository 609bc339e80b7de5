"""Fits a peer's model inside the peer's own environment, for peers.py.

Each line of input is a JSON request, and each line of output the fitted model and its CPU seconds.
"""

import contextlib
import json
import sys
import time
from importlib import metadata
from typing import Any

import numpy as np

Model = tuple[Any, float, float]  # risk = sigmoid(scale * (x . coef + intercept))


def fit_imodels(X: Any, y: Any, size: int) -> Model:
    from imodels import FastRiskScoreClassifier

    model = FastRiskScoreClassifier(k=size, max_points=5, binarize=False).fit(X, y.astype(int))
    return model.coef_, model.intercept_ / model.scale_, model.scale_


def fit_fasterrisk(X: Any, y: Any, size: int) -> Model:
    from fasterrisk.fasterrisk import RiskScoreOptimizer

    optimizer = RiskScoreOptimizer(X, np.where(y, 1.0, -1.0), k=size, lb=-5, ub=5)
    optimizer.optimize()
    multiplier, intercept, coef = optimizer.get_models(0)
    return coef, intercept, 1 / multiplier


def main(peer: str) -> None:
    fit = {"imodels": fit_imodels, "fasterrisk": fit_fasterrisk}[peer]
    for line in sys.stdin:
        request = json.loads(line)
        with np.load(request["path"]) as data:
            X, y = data["X"], data["y"]
        times = []
        for _ in range(request["repeats"]):
            with contextlib.redirect_stdout(sys.stderr):
                start = time.process_time()
                coef, intercept, scale = fit(X, y, request["size"])
                times.append(time.process_time() - start)
        model = [np.asarray(coef).tolist(), float(intercept), float(scale)]
        print(
            json.dumps({"model": model, "seconds": min(times), "version": metadata.version(peer)}), flush=True
        )


if __name__ == "__main__":
    main(sys.argv[1])
