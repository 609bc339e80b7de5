"""Real studies as raw tables, their folds, and the tuned regression that cards are measured against."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

MOST_ROWS, FOLDS = 5000, 5
RIDGE_STRENGTHS = np.logspace(-4, 2, 13)  # scikit-learn's C


class Study(NamedTuple):
    name: str
    table: pd.DataFrame
    y: Any

    def shuffled(self, seed: int) -> "Study":
        return self._replace(y=np.random.default_rng(seed).permutation(self.y))

    def folds(self, seed: int) -> Iterator[tuple["Study", "Study"]]:
        """The training rows and the held-out rows of each fold."""
        for train, test in StratifiedKFold(FOLDS, shuffle=True, random_state=seed).split(self.table, self.y):
            yield self.take(train), self.take(test)

    def take(self, rows: Any) -> "Study":
        return Study(self.name, self.table.iloc[rows], self.y[rows])


def load(path: Path) -> Study:
    """A CSV file with the 0/1 label `event`, or a sample of its rows."""
    table = pd.read_csv(path)
    y = table.pop("event").to_numpy() == 1
    rows = np.sort(np.random.default_rng(0).permutation(len(y))[:MOST_ROWS])
    return Study(path.name.partition(".csv")[0], table, y).take(rows)


def log_loss(y: Any, risks: Any) -> float:
    return float(-np.log(np.maximum(np.where(y, risks, 1 - risks), 1e-15)).mean())


def ridge_risks(train: Study, test: Study) -> Any:
    """From a logistic regression on all raw columns, with the penalty that does best in inner folds."""
    encode = make_column_transformer(
        (SimpleImputer(strategy="median", add_indicator=True), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    prepare = make_pipeline(encode, StandardScaler())
    X, y = prepare.fit_transform(train.table), train.y
    risks = np.empty((len(RIDGE_STRENGTHS), len(y)))
    for inner, held in StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(X, y):
        model = LogisticRegression(solver="newton-cholesky", warm_start=True)
        for k, strength in enumerate(RIDGE_STRENGTHS):
            risks[k, held] = model.set_params(C=strength).fit(X[inner], y[inner]).predict_proba(X[held])[:, 1]
    best = RIDGE_STRENGTHS[np.argmin([log_loss(y, each) for each in risks])]
    model = LogisticRegression(C=best, solver="newton-cholesky").fit(X, y)
    return model.predict_proba(prepare.transform(test.table))[:, 1]
