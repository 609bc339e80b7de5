"""The binariser as a scikit-learn transformer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from lcpa.base.arrays import as_weights, is_sparse
from lcpa.base.columns import Columns, is_frame, unmasked
from lcpa.base.labels import as_events
from lcpa.card.conditions import apply_rules
from lcpa.front.features.binarize import Learner
from lcpa.front.features.options import Binning


class Binarizer(TransformerMixin, BaseEstimator):
    """Turn raw columns into 0/1 features with readable names: `age >= 60`, `sex = Male`, `chol is missing`.

    Pass one as `RiskScoreClassifier(binarize=...)` to get a card that scores raw rows.

    Parameters
    ----------
    columns : ``{column: options}``, where options is a dict with any of `cuts`, `categorical`, `order`,
        `missing`, `keep`, `direction`, `max_thresholds`, `required`, `label` and `unit`. The last five
        concern the card, so they take effect only through `RiskScoreClassifier(binarize=...)`.
    bins : thresholds lie near the quantiles of this many equal parts
    min_count : the fewest rows that must meet a rule, and fail it; by default 0.5% of them, and at least 5
    features : the only columns to use, even if they look like identifiers
    unseen : for a new category, or a blank where training had none: "error", or "zero" to meet no rule

    Attributes
    ----------
    rules_ : one rule per output column
    columns_ : for each input column, its kind, blanks and features, or why it was left out
    notices_ : sentences on columns that were left out, or that almost give away the label
    """

    def __init__(
        self,
        columns: Mapping[str, Any] | None = None,
        *,
        bins: int = 10,
        min_count: int | None = None,
        features: Sequence[str] | None = None,
        unseen: str = "error",
    ) -> None:
        self.columns = columns
        self.bins = bins
        self.min_count = min_count
        self.features = features
        self.unseen = unseen

    def binning(self) -> Binning:
        """These parameters, checked."""
        if self.unseen not in ("error", "zero"):
            raise ValueError(f"unseen must be 'error' or 'zero', not {self.unseen!r}")
        return Binning(self.columns or {}, self.bins, self.min_count, self.features)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Binarizer:
        """Learn the rules. They never depend on `y`, which only serves the notices."""
        table = self._checked(X, reset=True)
        n_rows = table.shape[0]
        if n_rows == 0:
            raise ValueError("the table has no rows")
        learner = Learner(self.binning(), _either_class(y, n_rows), as_weights(sample_weight, n_rows))
        self.columns_ = tuple(summary for summary, _ in learner.columns(table))
        self.rules_ = tuple(rule for summary in self.columns_ for rule in summary.rules)
        self.notices_ = tuple(message for summary in self.columns_ for message in summary.messages)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """One uint8 column per rule. `X` has the columns that `fit` saw, or is a mapping by their names."""
        check_is_fitted(self)
        features = apply_rules(self.rules_, X if _is_mapping(X) else self._checked(X, reset=False))
        if self.unseen == "error":
            features.check('With unseen="zero", such a cell meets no rule.')
        return features.values

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The rules' names, with the columns called `input_features` if those are given."""
        check_is_fitted(self)
        names = (
            self._names
            if input_features is None
            else OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        )
        renamed = dict(zip(self._names, map(str, names), strict=True))
        return np.array(
            [renamed[rule.source.name] + rule.name[len(rule.source.name) :] for rule in self.rules_],
            dtype=object,
        )

    def _checked(self, X: Any, reset: bool) -> Columns:
        if _is_mapping(X):
            self.feature_names_in_, self.n_features_in_ = np.array(list(map(str, X)), dtype=object), len(X)
        elif is_frame(X):
            validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            mixed = np.array(X, dtype=object) if isinstance(X, list) else unmasked(X)
            X = validate_data(self, mixed, reset=reset, dtype=None, ensure_all_finite=False)
        table = Columns(X, None if reset else self._names)
        if reset:
            self._names: list[str] = list(table)
        return table

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = []
        return tags


def _is_mapping(X: Any) -> bool:
    return isinstance(X, Mapping) and not is_sparse(X)  # one sparse format is a dict


def _either_class(y: Any, n_rows: int) -> np.ndarray | None:
    """Rows that share the first row's label, if the labels are of a kind that has events."""
    try:
        return None if y is None else as_events(y, np.asarray(y).ravel()[:1].tolist(), n_rows)[0]
    except ValueError:
        return None
