"""Tables that played no part in choosing the heuristics' constants: scikit-learn's, and synthetic ones."""

from functools import cache
from typing import Any

import common
import numpy as np
import synthetic
from sklearn import datasets

TABLES = ("wdbc", "diabetes", "wine", "digits", "binary", "threshold", "integer", "real")
WITH_VARIABLES = ("wdbc", "diabetes", "wine", "digits", "threshold")


def _at_quantiles(X: Any, y: Any, bins: int) -> common.Table:
    """A 0/1 column for each distinct cut of each column."""
    cuts = {
        f"x{j} > {cut:g}": column > cut
        for j, column in enumerate(X.T)
        for cut in np.unique(np.quantile(column, np.arange(1, bins) / bins))
        if cut < column.max()
    }
    return common.Table(np.column_stack(list(cuts.values())).astype(float), y, list(cuts))


@cache
def load(table: str) -> common.Table:
    if table == "wdbc":  # Wolberg, Street and Mangasarian; the ten mean measurements
        X, y = datasets.load_breast_cancer(return_X_y=True)
        return _at_quantiles(X[:, :10], y == 0, 10)
    if table == "diabetes":  # Efron, Hastie, Johnstone and Tibshirani
        X, y = datasets.load_diabetes(return_X_y=True)
        return _at_quantiles(X, y > np.median(y), 10)
    if table == "wine":  # Forina and others
        X, y = datasets.load_wine(return_X_y=True)
        return _at_quantiles(X, y == 1, 5)
    if table == "digits":  # Alpaydin and Kaynak
        X, y = datasets.load_digits(return_X_y=True)
        return _at_quantiles(X, y >= 5, 3)
    X, y, names = synthetic.generate(3000, 60 if table in ("binary", "threshold") else 25, table, seed=7)
    if table == "threshold":
        names = [f"x{j // 5} > cut {j % 5}" for j in range(len(names))]
    return common.Table(X.astype(float), y, names)


def variables(table: str) -> list[list[str]]:
    """The features of each variable."""
    groups: dict[str, list[str]] = {}
    for name in load(table).names:
        groups.setdefault(name.partition(" ")[0], []).append(name)
    return list(groups.values())
