"""What the estimator and the baselines share: scikit-learn's conventions for a two-class linear model."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from lcpa.base.arrays import as_vector
from lcpa.base.censoring import sole_event
from lcpa.base.labels import as_events, label_name
from lcpa.card.scoring import probabilities


class Target(NamedTuple):
    """Labels, read once."""

    classes: NDArray[Any]  # sorted; False and True if there are more than two labels
    events: NDArray[np.bool_]
    event: tuple[Any, ...]  # the labels that mean the event
    name: str | None
    merged: bool  # whether there are more than two labels


def read_target(y: Any, n_rows: int, positive: Any = None) -> Target:
    """Without `positive` the event is the greater of two labels. Two labels are found without a sort."""
    if y is None:
        raise ValueError("this classifier requires y to be passed, but the target y is None")
    labels = as_vector(y, "y", n_rows)
    if len(getattr(y, "shape", ())) == 2:
        column_or_1d(y, warn=True)
    if (pair := _pair(labels)) is not None:
        classes, second = pair
        check_classification_targets(np.array(classes.tolist()))
        chosen, event = as_events(classes, classes[1:] if positive is None else positive, 2)
        return Target(classes, second if chosen[1] else ~second, event, label_name(y), merged=False)
    events, event = as_events(y, labels[:1].tolist() if positive is None else positive, n_rows)
    if positive is None:
        check_classification_targets(labels)
        raise ValueError(
            f"Only binary classification is supported, and y has {len(set(labels.tolist())):,} labels. "
            "RiskScoreClassifier(positive=...) names those that mean the event"
        )
    return Target(np.array([False, True]), events, event, label_name(y), merged=True)


def read_endings(y: Any, n_rows: int, positive: Any = None) -> Target:
    """`read_target` for how each row's follow-up ended. Here every row may have had the event."""
    if y is not None and (event := sole_event(as_vector(y, "y", n_rows), positive)):
        return Target(np.array([False, True]), np.ones(n_rows, bool), event, label_name(y), merged=True)
    return read_target(y, n_rows, positive)


def _pair(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.bool_]] | None:
    """The two labels, sorted, and which rows have the second. None unless there are two sound labels."""
    try:
        rest = labels != labels[0]
        pair = labels[[0, rest.argmax()]]
        as_events(pair, pair[:1], 2)
    except (TypeError, ValueError):
        return None  # `as_events` on all the rows says which is at fault
    if not np.array_equal(rest, labels == pair[1]):
        return None
    if isinstance(pair[0], str) != isinstance(pair[1], str):
        raise ValueError(f"y mixes text and numbers, {pair[0]!r} and {pair[1]!r}, which cannot be sorted")
    return (pair, rest) if pair[0] < pair[1] else (pair[::-1].copy(), ~rest)


def log_probabilities(log_odds: NDArray[np.float64]) -> NDArray[np.float64]:
    """The logarithm of `probabilities`, which is finite however small they are."""
    return -np.logaddexp(0.0, np.column_stack([log_odds, -log_odds]))


class BinaryClassifier(ClassifierMixin, BaseEstimator):
    """Predictions from `decision_function`, which gives the log-odds of `classes_[1]`."""

    classes_: NDArray[Any]

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """The log-odds of `classes_[1]`."""
        raise NotImplementedError

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """One column for each of `classes_`."""
        return probabilities(self.decision_function(X))

    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        """The logarithm of `predict_proba`."""
        return log_probabilities(self.decision_function(X))

    def predict(self, X: Any) -> NDArray[Any]:
        """The more likely class; at even odds, the first."""
        return self._classes_at(self.decision_function(X))

    def _classes_at(self, log_odds: NDArray[np.float64]) -> NDArray[Any]:
        return self.classes_[(log_odds > 0).astype(np.intp)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = True
        return tags
