"""The solver as a scikit-learn classifier."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Sequence
from dataclasses import replace
from inspect import Parameter, Signature
from typing import Any

import numpy as np
from joblib.parallel import get_active_backend
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data
from threadpoolctl import threadpool_info

from lcpa.base import limits
from lcpa.base.arrays import NotNumeric, as_vector, as_weights
from lcpa.base.censoring import as_times, by_horizon
from lcpa.base.columns import column_names, is_frame, unmasked
from lcpa.base.labels import label_key
from lcpa.card import fitted_to
from lcpa.card.bands import column_terms
from lcpa.card.scorecard import Scorecard
from lcpa.card.scoring import by_position, probabilities
from lcpa.card.unseen import check_choice
from lcpa.core.problem import PROBLEM_KEYWORDS, Problem
from lcpa.core.result import Result, Status
from lcpa.core.settings import SOLVE_KEYWORDS, Settings
from lcpa.engine.native.workers import thread_count
from lcpa.front.estimator.callers import CROSS_VAL_PREDICT, read_by_selector, recoding_tool
from lcpa.front.estimator.classifier import (
    BinaryClassifier,
    Target,
    log_probabilities,
    read_endings,
    read_target,
)
from lcpa.front.prepare import Prepared, prepare, prepare_matrix

#: Every keyword of `Problem` and `solve`, and the estimator's own, with their defaults.
_PARAMETERS = {
    "positive": None,
    **PROBLEM_KEYWORDS,
    "l0_penalty": None,
    "scale": None,
    "feature_names": None,
    "binarize": False,
    "reference": "auto",
    "horizon": None,
    "unseen": "error",
    "from_zero": False,
    **SOLVE_KEYWORDS,
}
_SHARED = ("executor", "callback", "stop")  # live objects, of which a copy would be useless
_ADVICE = {
    Status.TIME_LIMIT: "raise time_limit or lower max_size",
    Status.GAP_LIMIT: "set gap=0 to go on",
    Status.ROUND_LIMIT: "raise max_rounds",
    Status.MEMORY_LIMIT: "memory ran out, so lower threads or use fewer columns",
    Status.NUMERICAL_LIMIT: "rounding error kept the gap open",
    Status.INTERRUPTED: "the callback or `stop` ended the search",
}


class RiskScoreClassifier(BinaryClassifier):
    """A sparse integer risk score that is proved closest to a reference's risks, or best on its labels.

    The parameters are those of `lcpa.Problem` and `lcpa.solve`, with these differences.

    Parameters
    ----------
    positive : the event's label or labels; by default `classes_[1]`. With more than two labels the classes
        become False and True.
    binarize : True or a `lcpa.Binarizer` turns raw columns, with their text and blanks, into conditions
    reference : whose risks the card is fitted to: "additive", a scikit-learn classifier, or None for the
        labels. "auto" is the `risks` given to `fit`, or else "additive" with `binarize` or `horizon`, or else
        None. With `horizon`, the additive model is one of proportional hazards.
    horizon : the time by which the event counts, or a rising list of them. `fit` then needs `follow_up`. The
        points and every prediction but `predict_risks` are for the last.
    l0_penalty : by default the reference's price for a line, and with no reference 1e-6
    scale : by default "free" with `binarize`, and otherwise 1
    unseen : in predicting, a new category or blank is an "error"; or "average", "worst" or "zero", as in
        `Scorecard.scores`
    from_zero : give each variable's lowest band 0 points, as `Scorecard.from_zero` does
    threads : by default all available cores, or this fold's share of them when folds run in parallel

    Attributes
    ----------
    scorecard_ : the card, which gives the risk of the event
    result_ : the solve's status, bound, pool and notices
    points_ : the points of each used feature, by name
    log_loss_ : the card's, against the training labels; with `horizon`, weighted for censoring
    gain_kept_ : the share of the reference's gain over no model that the card keeps; None if it fits labels
    fitted_to_ : what was minimised and what was proved, as in `result_.to_dict()["fitted_to"]`
    classes_ : the two labels, sorted
    coef_, intercept_ : shapes (1, features) and (1,), in log-odds of `classes_[1]`. With `binarize` the
        features are `scorecard_.feature_names`.
    feature_importances_ : for each input column, the log-odds between its safest and its riskiest value
    """

    positive: Any
    feature_names: Sequence[str] | None
    binarize: Any
    reference: Any
    horizon: Any
    seed: int
    unseen: str
    from_zero: bool
    _recoded_by: str | None = None  # the tool that made this clone, if that may recode the labels

    def __init__(self, **parameters: Any) -> None:
        for name in parameters.keys() - _PARAMETERS:
            raise TypeError(f"unknown parameter {name!r}; {limits.suggestion(name, _PARAMETERS)}")
        self.__dict__.update(_PARAMETERS | parameters)

    # scikit-learn, `help` and notebooks read the parameters from the signature.
    __init__.__signature__ = Signature(  # type: ignore[attr-defined]
        [Parameter("self", Parameter.POSITIONAL_OR_KEYWORD)]
        + [Parameter(name, Parameter.KEYWORD_ONLY, default=value) for name, value in _PARAMETERS.items()]
    )

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        risks: Any = None,
        groups: Any = None,
        follow_up: Any = None,
        offset: Any = None,
    ) -> RiskScoreClassifier:
        """Solve. Stopping with a gap warns, finding no card raises, and Ctrl-C raises KeyboardInterrupt.

        risks : each row's probability of the event, to fit in place of the labels
        groups : one value a row. A classifier that is the reference keeps each group in one of its folds.
        follow_up : with `horizon`, each row's time of follow-up. `y` says whether it ended in the event.
        offset : log-odds of the event that are added to each row. Every prediction then needs `offset` too.
        """
        self.__dict__.pop("scorecard_", None)  # a failed fit must not leave the last card in use
        check_choice(self.unseen, "error")
        X = self._checked(X, reset=True)
        unsure = self._event_may_be_recoded(y)
        read = read_target if follow_up is None else read_endings
        target = read(y, X.shape[0], None if unsure else self.positive)
        by_row = {"sample_weight": sample_weight, "risks": risks, "groups": groups, "follow_up": follow_up}
        prepared = self._prepare(X, target, **by_row, offset=offset)
        if unsure and (risks is not None or not _same_for_either_event(prepared.problem)):
            raise self._recoding_error()
        result = self._solve(prepared)
        card = _card_of(result)

        self._columns = prepared.problem.feature_names
        if prepared.rules is not None:
            given = column_names(X) if self.feature_names is None else self.feature_names
            self._columns = tuple(map(str, given))
        self._merged = target.merged
        self._sign = 1 if target.merged or target.classes[1] == target.event[0] else -1
        self.classes_, self.result_, self.points_ = target.classes, result, card.points
        self.intercept_ = np.array([card.scale * (self._sign * (card.intercept + card.base_points))])
        self.log_loss_, self.gain_kept_, self.fitted_to_ = (
            card.log_loss,
            card.gain_kept,
            fitted_to.as_dict(card),
        )
        self.scorecard_ = card
        _warn(result)
        return self

    def _event_may_be_recoded(self, y: Any) -> bool:
        """Whether `y` may be codes for the labels that `positive` names. Only risks can then be right."""
        if self._recoded_by is None or self.positive is None or _is_truth(self.positive):
            return False
        if not (isinstance(y, np.ndarray) and y.dtype.kind in "iu" and y.min() == 0):
            return False
        if self._recoded_by != CROSS_VAL_PREDICT or y.max() != 1:  # an ensemble keeps its cards
            raise self._recoding_error()
        return True

    def _recoding_error(self) -> ValueError:
        return ValueError(
            f"{self._recoded_by} may have recoded the labels as 0, 1, ..., so positive={self.positive!r} "
            "does not tell which is the event. Leave out positive, and pass "
            f"np.isin(y, {self.positive!r}) as the labels"
        )

    @property
    def coef_(self) -> NDArray[np.float64]:
        """One weight for each of the card's features."""
        card = self.scorecard_
        if self.binarize and read_by_selector():  # which then turns to the importances
            raise AttributeError("with binarize, coef_ is by condition; feature_importances_ is by column")
        return np.asarray(card.scale * (self._sign * card.coef)[np.newaxis])

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """For each input column, the log-odds between its safest and its riskiest value in training."""
        card, spans = self.scorecard_, {}
        for terms in column_terms(card):
            reach = abs(terms.per_unit) * (terms.span[1] - terms.span[0]) if terms.span else 0
            spans[terms.source.name] = np.ptp(terms.meets @ card.coef[terms.features]) + reach
        return np.asarray(card.scale * np.array([spans.get(name, 0.0) for name in self._columns]))

    def decision_function(self, X: Any, *, offset: Any = None) -> NDArray[np.float64]:
        """The log-odds of `classes_[1]`. `X` has the columns that `fit` saw, in the same order."""
        scores = self._scores(X)
        return self._sign * self.scorecard_.log_odds(scores, offset=offset)

    def predict_proba(self, X: Any, *, offset: Any = None) -> NDArray[np.float64]:
        """One column for each of `classes_`."""
        return probabilities(self.decision_function(X, offset=offset))

    def predict_log_proba(self, X: Any, *, offset: Any = None) -> NDArray[np.float64]:
        """The logarithm of `predict_proba`."""
        return log_probabilities(self.decision_function(X, offset=offset))

    def predict(self, X: Any, *, offset: Any = None) -> NDArray[Any]:
        """The more likely class; at even odds, the first."""
        return self._classes_at(self.decision_function(X, offset=offset))

    def predict_risks(self, X: Any, *, offset: Any = None) -> NDArray[np.float64]:
        """The risk of the event, with one column for each horizon; or with none, just one."""
        scores, card = self._scores(X), self.scorecard_
        return np.column_stack([card.risk(scores, h, offset=offset) for h in card.horizons or (None,)])

    def _scores(self, X: Any) -> NDArray[np.float64]:
        check_is_fitted(self)
        X, card = self._checked(X, reset=False), self.scorecard_
        if card.rules is not None or is_frame(X):
            X = by_position(X, self._columns, card.columns)
        unseen = getattr(self.binarize, "unseen", "error") if self.unseen == "error" else self.unseen
        return card.scores(X, unseen)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, follow_up: Any = None, offset: Any = None
    ) -> float:
        """The accuracy of `predict`. If `positive` merged several labels, those of `y` are merged alike.

        With a horizon it needs `follow_up`, and is weighted for censoring.
        """
        check_is_fitted(self)
        if self.scorecard_.horizons or follow_up is not None:
            return self._accuracy_by_horizon(X, y, sample_weight, follow_up, offset)
        if self._merged and np.asarray(y).dtype != bool:
            y = np.isin(np.asarray(y, dtype=object), np.array(self.scorecard_.event, dtype=object))
        return float(accuracy_score(y, self.predict(X, offset=offset), sample_weight=sample_weight))

    def _accuracy_by_horizon(self, X: Any, y: Any, sample_weight: Any, follow_up: Any, offset: Any) -> float:
        card = self.scorecard_
        if card.horizon is None:
            raise ValueError("follow_up is only for a card that was fitted with a horizon")
        if follow_up is None:
            raise ValueError(
                "with a horizon, score needs follow_up, or it would count censored rows as non-events. "
                "In a search, enable metadata routing and call set_score_request(follow_up=True)"
            )
        flagged = card.log_odds(self._scores(X), offset=offset) > 0
        n_rows = len(flagged)
        ended = np.isin(as_vector(y, "y", n_rows).astype(object), np.array(card.event, dtype=object))
        times, weights = as_times(follow_up, n_rows), as_weights(sample_weight, n_rows)
        events, weights = by_horizon(times, ended, weights, card.horizon)
        return float(np.average(flagged == events, weights=weights))

    def _checked(self, X: Any, reset: bool) -> Any:
        """Record or compare the columns. Values are left to `Problem` and the card, which name a fault."""
        if is_frame(X):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        X = unmasked(X)
        if self.binarize:
            X = np.array(X, dtype=object) if isinstance(X, list) else X
            return validate_data(self, X, reset=reset, dtype=None, ensure_all_finite=False)
        finite = not reset and self.unseen == "error"
        formats = ("csr", "csc")
        X = validate_data(self, X, reset=reset, accept_sparse=formats, dtype=None, ensure_all_finite=finite)
        if X.dtype == object and not any(isinstance(cell, str) for cell in X.flat):
            return check_array(X, ensure_all_finite=finite)
        return X

    def _prepare(self, X: Any, target: Target, **by_row: Any) -> Prepared:
        keywords = {
            name: getattr(self, name) for name in (*PROBLEM_KEYWORDS, "feature_names", "reference", "horizon")
        }
        keywords |= by_row | {"seed": Settings(seed=self.seed).seed}
        # Only `prepare` knows columns by name, as `OperatingPoint(by="sex")` needs.
        given = keywords["constraints"] if isinstance(keywords["constraints"], list | tuple) else ()
        by_name = is_frame(X) and any(isinstance(getattr(each, "by", None), str) for each in given)
        if self.binarize or by_name:
            prepared = prepare(X, target.events, binarize=self.binarize, **keywords)
        else:
            prepared = _plain(X, target.events, keywords)
        prepared.problem.label_name, prepared.problem.event = target.name, target.event
        return replace(prepared, from_zero=self.from_zero)

    def _solve(self, prepared: Prepared) -> Result:
        settings = {name: getattr(self, name) for name in SOLVE_KEYWORDS}
        if settings["threads"] is None:
            settings["threads"] = _share_of_cores(prepared.problem.n_rows)
        result = prepared.solve(**settings)
        if result.stats.ctrl_c:
            raise KeyboardInterrupt
        return result

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "scorecard_")

    def __sklearn_clone__(self) -> RiskScoreClassifier:
        given = self.get_params(deep=False)
        copied = {name: clone(value, safe=False) for name, value in given.items() if name not in _SHARED}
        twin = type(self)(**given | copied)
        if hasattr(self, "_metadata_request"):
            twin._metadata_request = clone(self._metadata_request, safe=False)
        if tool := self._recoded_by or recoding_tool():
            twin._recoded_by = tool
        return twin

    def __getstate__(self) -> dict[str, Any]:
        # These belong to one process, and the answer does not depend on them.
        return {**super().__getstate__(), "executor": None, "stop": None}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = bool(self.binarize)
        tags.input_tags.sparse = not self.binarize
        return tags


def _is_truth(label: Any) -> bool:
    """Whether a label is True, False, yes or no, which keep their order as codes."""
    word = isinstance(label, str) and label.isalpha()
    return (word or isinstance(label, bool | np.bool_)) and label_key(label) in (0, 1)


def _same_for_either_event(problem: Problem) -> bool:
    """Whether a card's negation, for the other class, is as feasible as the card. The risks then agree."""
    one_sided = problem.constraints or problem.intercept_bounds or problem.follow_up or problem.point_penalty
    return bool((problem.low == -problem.high).all()) and not one_sided and problem.offset is None


def _plain(X: Any, events: NDArray[np.bool_], keywords: dict[str, Any]) -> Prepared:
    try:
        return prepare_matrix(X, events, **keywords)
    except NotNumeric as error:
        raise ValueError(f"{error}. With binarize=True, columns may hold text and blanks") from None


def _share_of_cores(rows: int) -> int | None:
    """None, for all of them, unless this fit is one of several that joblib runs at once."""
    depth = get_active_backend()[0].nesting_level
    if not depth:
        return None
    if depth == 1 and threading.current_thread() is threading.main_thread():
        # joblib limits the thread pools of each worker process to its share of the cores.
        cores = min((pool["num_threads"] for pool in threadpool_info()), default=1)
        return max(cores * thread_count(Settings(), rows) // Settings().thread_count, 1)
    return 1


def _card_of(result: Result) -> Scorecard:
    if result.model is not None:
        return result.model
    if result.status == Status.INFEASIBLE:
        causes = "".join(f"\n  {cause}" for cause in result.conflict)
        raise ValueError(f"the problem is infeasible: no card meets the settings and constraints{causes}")
    raise RuntimeError(
        f"the search ended with status {result.status.value!r} before it found a feasible card"
    )


def _warn(result: Result) -> None:
    for notice in result.notices:
        warnings.warn(notice, UserWarning, stacklevel=3)
    card = result.model
    if card is not None and fitted_to.fitted_risks(card) and (nothing := fitted_to.nothing_found(card)):
        warnings.warn(nothing, UserWarning, stacklevel=3)
    if result.status in _ADVICE:
        left = f"a gap of {100 * result.gap:.3g}%" if result.gap else "a gap in the pool"
        warnings.warn(
            f"The search stopped with {left} (status {result.status.value!r}), so the result is not proved "
            f"optimal: {_ADVICE[result.status]}.",
            ConvergenceWarning,
            stacklevel=3,
        )
