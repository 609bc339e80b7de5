"""The data and the settings that define an optimum."""

import copy
import inspect
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lcpa.base import limits
from lcpa.base.arrays import as_matrix, as_offset, as_risks, as_weights, column_means
from lcpa.base.labels import as_events, label_name
from lcpa.base.weights import effective_rows, weight_kind
from lcpa.core import by_feature, centring, loss_limits, overall, user_loss
from lcpa.core.by_feature import DEFAULT_COEF_BOUNDS, DEFAULT_PENALTY
from lcpa.core.constraints import Constraint, Feature, Inequality, checked_constraints
from lcpa.core.follow_up import read_follow_up
from lcpa.core.logistic import best_constant, cross_entropy, least_constant_loss
from lcpa.core.point_costs import PointCosts, cost_functions
from lcpa.core.point_rules import Accept, OperatingPoint, PointRule
from lcpa.core.point_tests import AcceptTest, RateTest
from lcpa.core.risk_source import RiskSource


class Problem:
    """Find integer points that minimise the weighted mean logistic loss plus the cost of those points.

    The risk of a row x is ``sigmoid(scale * (x . coef + intercept) + offset)``. Input is checked here, once.
    `X` is not copied, so leave it unchanged while the problem is in use.

    Parameters
    ----------
    X : array, pandas or Polars DataFrame, or SciPy sparse matrix of numbers
    y : one label per row
    risks : one probability a row. The loss is then the cross-entropy with these in place of the labels, so
        the best card is the one closest to them. `y` still names the event, and gives the training figures.
    follow_up, horizon : each row's time of follow-up, of which `y` says whether it ended in the event; and
        the time by which the event counts, or a rising list of which the last does. The labels are then
        weighted for censoring. `risks` are those by the horizon, and censored rows count in full for them.
    offset : log-odds that are added to each row, and never scaled
    loss : in place of `y` and the logistic loss, a convex function of the rows' scores, which are
        ``scale * (x . coef + intercept) + offset``. It returns its value and its gradient.
    positive : the event's label or labels; not needed for two numbers, booleans, yes/no or true/false
    max_size, min_size : limits on the number of features used. None or infinity sets no `max_size`, and
        "auto" is twice `max_variables`, or else 5.
    variables : ``{name: [features]}``; any other feature is a variable of its own
    max_variables : a limit on the number of variables used
    coef_bounds : (low, high), each a number or an array; or ``{feature: (low, high)}`` with the others at
        (-5, 5)
    intercept_bounds : (low, high), or None for no limit; not applied under a free scale
    l0_penalty : the cost of each feature used: a number, an array, or ``{feature: cost}`` with the others
        at 1e-6
    point_penalty : a function from a non-zero number of points to its cost, or ``{feature: function}``. It
        adds to `l0_penalty`, and `math.inf` bars a value.
    continuous : features that take any real coefficient within their bounds, which may be real too
    scale : log-odds per point, or "free" to optimise the scale and a real intercept too
    sample_weight : in the objective, a weight of 2 means the same as a repeated row
    weights_are : "counts" if a weight is so many rows, or "sampling" if it is one row that stands for more.
        The optimum is the same, but validation differs. Weights that are not whole are sampling weights.
    feature_names : by default a DataFrame's columns, or x0, x1, ...
    constraints : objects from `lcpa.constraints`
    """

    def __init__(
        self,
        X: Any,
        y: Any = None,
        positive: Any = None,
        *,
        risks: Any = None,
        follow_up: Any = None,
        horizon: Any = None,
        offset: Any = None,
        loss: user_loss.LossFunction | None = None,
        max_size: float | str | None = "auto",
        min_size: int = 0,
        variables: Mapping[str, Sequence[Feature]] | None = None,
        max_variables: int | None = None,
        coef_bounds: Any = DEFAULT_COEF_BOUNDS,
        intercept_bounds: tuple[int, int] | None = None,
        l0_penalty: Any = DEFAULT_PENALTY,
        point_penalty: Any = None,
        continuous: Iterable[Feature] | None = None,
        scale: float | str = 1.0,
        sample_weight: Any = None,
        weights_are: str | None = None,
        feature_names: Sequence[str] | None = None,
        constraints: Iterable[Constraint] = (),
    ) -> None:
        given = {name: value for name, value in locals().items() if name in PROBLEM_KEYWORDS}
        self.X, self.feature_names = as_matrix(X, feature_names)
        self.n_rows: int = int(self.X.shape[0])
        self.n_features: int = int(self.X.shape[1])
        self.offset, self.offset_name = as_offset(offset, self.n_rows), label_name(offset)
        self.loss = loss
        if loss is not None:
            on_labels = {"y": y, "positive": positive, "risks": risks, "follow_up": follow_up}
            loss_limits.check_data(loss, on_labels | {"horizon": horizon, "sample_weight": sample_weight})
        elif y is None:
            raise ValueError("a problem needs y, with one label for each row, or else a loss")
        self.follow_up = read_follow_up(follow_up, horizon, y, positive, sample_weight, self.n_rows)
        self.y: Any  # for each row, whether it had the event; None under a user's loss
        self.event: Any
        if loss is not None:
            self.y = self.event = None
        elif self.follow_up is None:
            self.y, self.event = as_events(y, positive, self.n_rows)
        else:
            self.y, self.event = self.follow_up.labels, self.follow_up.event
        self.label_name = label_name(y)
        weights = self.row_weights = as_weights(sample_weight, self.n_rows)
        if weights is not None and not (weights.any(where=self.y) and weights.any(where=~self.y)):
            raise ValueError("sample_weight is zero on every row of one class, which leaves only one class")
        self.risks = as_risks(risks, self.n_rows, weights)
        self.risk_source = None if risks is None else RiskSource(name=label_name(risks))
        self._given_X, self._subtracted = self.X, dict[int, float]()  # they differ in a centred copy
        self.point_tests: tuple[AcceptTest | RateTest, ...] = ()
        self._configure(given)

    def _configure(self, given: dict[str, Any]) -> None:
        names, index_of = self.feature_names, self.index_of
        self.weights_are = weight_kind(self.row_weights, given["weights_are"])  # None if either would fit
        self.variables = by_feature.variables(given["variables"], names, index_of)
        self.max_variables = overall.limit_or_none(given["max_variables"], "max_variables")
        self.min_size, self.max_size = overall.sizes(
            given["min_size"], given["max_size"], self.max_variables, self.n_features
        )
        self._configure_points(given)
        self.intercept_bounds = overall.intercept_bounds(given["intercept_bounds"])
        self.scale: Any = overall.scale(given["scale"])  # a float, or "free"
        self.free_scale: bool = self.scale == "free"
        self.constraints = checked_constraints(given["constraints"])
        if self.loss is not None:
            loss_limits.check_settings(self.free_scale, self.constraints)
        self.rows = (*(row for each in self.constraints for row in self._rows(each)), *self.costs.rows)
        if self.max_variables is not None and self.max_variables < len(self.variables):
            groups = tuple(self.variables.values())
            self.rows += (Inequality(groups=groups, high=float(self.max_variables), source="max_variables"),)
        self.point_rules = tuple(rule for rule in self.constraints if isinstance(rule, PointRule))
        for rule in self.point_rules:
            self.require_whole_points(f"{rule!r}, which tries one vector of points after another,")
        self.point_tests = tuple(map(self._test_of, self.point_rules))
        copied = {name: copy.deepcopy(given[name]) for name in ("coef_bounds", "l0_penalty")}
        variables = None if given["variables"] is None else self.variables
        self._given = {**given, **copied, "variables": variables, "constraints": self.constraints}
        if given["continuous"] is not None:
            self._given["continuous"] = np.flatnonzero(self.continuous).tolist()
        self._given["point_penalty"] = self.point_penalty or None
        for name in ("intercept_range", "shifts", "most_penalty"):
            vars(self).pop(name, None)

    def _configure_points(self, given: dict[str, Any]) -> None:
        """The values that each feature can take, and their costs."""
        names, index_of = self.feature_names, self.index_of
        self.continuous = by_feature.continuous(given["continuous"], names, index_of)
        self.has_continuous = bool(np.count_nonzero(self.continuous))
        self.coef_bounds = by_feature.coef_bounds(given["coef_bounds"], names, index_of, self.continuous)
        self.l0_penalties = by_feature.penalties(given["l0_penalty"], names, index_of)
        self.l0_penalty = float(self.l0_penalties.min())  # the least, where they differ
        self.point_penalty = cost_functions(given["point_penalty"], names, index_of, self.continuous)
        costs = self.costs = PointCosts(self.l0_penalties, self.point_penalty, *self.coef_bounds)
        # A search reads only these, which `PointCosts` defines.
        self.low, self.high, self.penalties = costs.low, costs.high, costs.least
        self.extra_costs = costs.extra
        self.least_penalty = float(costs.least.min()) if self.point_penalty else self.l0_penalty

    def require_logistic_loss(self, what: str) -> None:
        """Raise a ValueError that names `what` if the problem has a loss of the user's."""
        if self.loss is not None:
            raise loss_limits.refusal(what)

    def require_whole_points(self, what: str) -> None:
        """Raise a ValueError that names `what` if a feature is continuous."""
        if self.has_continuous:
            name = self.feature_names[int(self.continuous.argmax())]
            raise ValueError(f"{what} needs whole points, but {name!r} is continuous")

    def _test_of(self, rule: PointRule) -> AcceptTest | RateTest:
        for test in self.point_tests:
            if test.rule is rule:
                return test
        if isinstance(rule, OperatingPoint):
            return RateTest(rule, self._given_X, self.y, self.label_weights, self.index_of)
        assert isinstance(rule, Accept)
        return AcceptTest(rule, self.feature_names)

    @cached_property
    def intercept_range(self) -> tuple[int, int]:
        """`intercept_bounds`, or else a finite range that holds the best intercept for any points.

        The loss is convex in the intercept. At its minimum the mean risk is the event rate, so some row's
        log-odds are at least the rate's, and some row's at most. A risk range can only move the intercept to
        where an example's log-odds are at one of its limits. A free scale's intercept has no range.
        `user_loss.intercept_range` says what holds under a user's loss.
        """
        if self.loss is None and (self.intercept_bounds is not None or self.free_scale):
            return self.intercept_bounds or (0, 0)
        risks = [row for row in self.rows if row.logit]
        ends = [end for row in risks for end in (row.low, row.high) if math.isfinite(end)]
        value = max([self._largest_value, *(abs(x) for row in risks for x in row.coef.values())])
        points = float(np.sort(np.maximum(-self.low, self.high))[::-1][: self.max_size].sum())
        if self.loss is not None:
            offset = np.zeros(self.n_rows) if self.offset is None else self.offset
            return user_loss.intercept_range(
                self.loss, offset, self.scale, points * value, self.intercept_bounds
            )
        reach = max(map(abs, [*self.central_log_odds, *ends])) / self.scale + points * value
        reach = min(math.ceil(reach * (1 + 1e-9)) + 1, limits.MAX_WHOLE)
        return -reach, reach

    @cached_property
    def _largest_value(self) -> float:
        return max(-float(self.X.min()), float(self.X.max())) if self.X.dtype.kind != "b" else 1.0

    @property
    def label_weights(self) -> NDArray[np.float64] | None:
        """The weights for any figure on `y`: those given, and with follow-up allowing for censoring too."""
        return self.row_weights if self.follow_up is None else self.follow_up.label_weights

    @property
    def weights(self) -> NDArray[np.float64] | None:
        """The rows' weights in the loss. A censored row has no label, but it has a risk."""
        return self.label_weights if self.risks is None else self.row_weights

    @property
    def targets(self) -> NDArray[Any]:
        """What the loss compares each row's risk with: `risks`, or else the labels."""
        self.require_logistic_loss("a comparison of risks with labels")
        return self.y if self.risks is None else self.risks

    def split_weights(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Each row's weight as a non-event, and as an event."""
        events = self.targets.astype(np.float64)
        weights = 1.0 if self.weights is None else self.weights
        return weights * (1 - events), weights * events

    @cached_property
    def _rate_log_odds(self) -> float:
        if self.weights is None and self.risks is None:
            count = int(np.count_nonzero(self.targets))
            return math.log(count / (self.n_rows - count))
        others, events = self.split_weights()
        return math.log(events.sum()) - math.log(others.sum())

    @property
    def central_log_odds(self) -> tuple[float, float]:
        """The log-odds of the mean target, less the greatest offset and less the least. At the best real
        intercept, ``scale * (x . coef + intercept)`` is at least the first on some row, and at most the
        second on some row."""
        rate, offset = self._rate_log_odds, self.offset
        return (rate, rate) if offset is None else (rate - float(offset.max()), rate - float(offset.min()))

    @cached_property
    def base_log_odds(self) -> float:
        """The best log-odds to give every row, besides any offset. Without one, those of the mean target."""
        return (
            self._rate_log_odds if self.offset is None else best_constant(self.offset, *self.split_weights())
        )

    @cached_property
    def no_model_loss(self) -> float:
        """The loss at `base_log_odds`."""
        return least_constant_loss(self.targets, self.weights, self.offset)

    @property
    def least_loss(self) -> float:
        """A bound on the loss that needs no look at the data."""
        return 0.0 if self.loss is None else -math.inf

    @property
    def effective_rows(self) -> float:
        """How many rows of equal weight would tell as much as these."""
        weights = self.row_weights
        return self.n_rows if weights is None else effective_rows(weights, self.weights_are)

    def means(self, features: Iterable[int]) -> dict[int, float]:
        """The weighted mean of each of these features, as it was given."""
        return column_means(self._given_X, features, self.row_weights)

    def penalty(self, support: Iterable[int], points: Iterable[float] | None = None) -> float:
        """The whole cost of these features with these points; or without points, the least that it can be."""
        if points is None:
            return math.fsum(map(self.penalties.item, support))
        return self.costs.total(support, points)

    @cached_property
    def most_penalty(self) -> float:
        """The most that one feature can cost."""
        return self.costs.most()

    def _rows(self, constraint: Constraint) -> list[Inequality]:
        try:
            rows = constraint.rows(self.index_of) + constraint.rows_on_all(self.continuous)
        except ValueError as error:
            raise ValueError(f"{type(constraint).__name__} constraint: {error}") from None
        if self.free_scale and self.has_continuous:
            rows = [row if row.logit else self._magnified_row(row) for row in rows]
        return [self._centred_row(row) if row.logit and self._subtracted else row for row in rows]

    def _magnified_row(self, row: Inequality) -> Inequality:
        return replace(row, magnified=frozenset(j for j in row.coef | row.magnitude if self.continuous[j]))

    def _centred_row(self, row: Inequality) -> Inequality:
        example = row.coef | {j: row.coef.get(j, 0.0) - shift for j, shift in self._subtracted.items()}
        return replace(row, coef={j: value for j, value in example.items() if value})

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(self.feature_names)}

    def index_of(self, feature: Feature) -> int:
        """The column of a feature given by name or by index."""
        if isinstance(feature, str):
            if feature not in self._indices:
                raise ValueError(f"unknown feature {feature!r}; {limits.suggestion(feature, self._indices)}")
            return self._indices[feature]
        if isinstance(feature, bool) or not isinstance(feature, Integral):
            raise ValueError(f"a feature goes by its name or index, not by {feature!r}")
        return limits.whole(feature, "a feature index", 0, self.n_features - 1)

    def replace(self, **settings: Any) -> "Problem":
        """The same data under other sizes, bounds, penalty, scale or constraints. The data is shared."""
        for name in settings.keys() - self._given.keys():
            raise ValueError(f"replace() cannot set {name!r}; {limits.suggestion(name, self._given)}")
        other = copy.copy(self)
        other._configure({**self._given, **settings})
        return other

    def with_risks(self, risks: Any, source: RiskSource | None = None) -> "Problem":
        """The same problem, fitted to these risks; or with None, to its labels. The data is shared."""
        self.require_logistic_loss("a fit to risks")
        other = copy.copy(self)
        other.risks = as_risks(risks, self.n_rows, self.row_weights)
        other.risk_source = None if risks is None else source or RiskSource(name=label_name(risks))
        for name in ("_rate_log_odds", "base_log_odds", "no_model_loss", "intercept_range"):
            vars(other).pop(name, None)
        return other

    def on_rows(self, rows: NDArray[np.intp], weights: NDArray[np.float64]) -> "Problem":
        """The same settings on some of the rows, with new weights. It must have no rule on the points."""
        assert not self.point_rules
        self.require_logistic_loss("a sample of the rows")
        other = copy.copy(self)
        other.X = other._given_X = self.X[rows]
        other.n_rows, other.y, other.row_weights, other.follow_up = len(rows), self.y[rows], weights, None
        other.offset = None if self.offset is None else self.offset[rows]
        return other.with_risks(None if self.risks is None else self.risks[rows], self.risk_source)

    def without_costs(self) -> "Problem":
        """The same feasible models, with no penalty."""
        return self.replace(l0_penalty=0, point_penalty=self.costs.bars() or None)

    def without_point_rules(self) -> "Problem":
        """The same problem under its linear constraints alone."""
        linear = [constraint for constraint in self.constraints if not isinstance(constraint, PointRule)]
        return self.replace(constraints=linear) if self.point_rules else self

    @cached_property
    def shifts(self) -> NDArray[np.float64]:
        """What `centred` takes off each column. It is 0 unless the column is far from 0 and the intercept
        can take up the difference, which a whole intercept cannot for a continuous feature."""
        if self._subtracted or (self.intercept_bounds is not None and not self.free_scale):
            return np.zeros(self.n_features)
        shifts = centring.find_shifts(self.X, whole=not self.free_scale)
        if self.has_continuous and not self.free_scale:
            shifts[self.continuous] = 0
        return shifts

    def centred(self) -> "Problem":
        """An equivalent problem with `shifts` taken off the columns and off the examples of risk ranges.

        A model has the same risks there if `coef . shifts` is added to its intercept.
        """
        if not self.shifts.any():
            return self
        other = copy.copy(self)
        other.X = centring.subtract(self.X, self.shifts)
        other._subtracted = {j: float(self.shifts[j]) for j in np.flatnonzero(self.shifts).tolist()}
        vars(other).pop("_largest_value", None)
        other._configure(self._given)
        return other

    def shifted_intercept(
        self, support: Iterable[int], points: Iterable[float], intercept: float, sign: int = 1
    ) -> Fraction:
        """A model's exact intercept in `centred()`; or with `sign` -1, here for a model given there."""
        terms = [(sign * self.shifts.item(j), float(value)) for j, value in zip(support, points, strict=True)]
        return centring.exact_sum(intercept, terms)

    def objective(self, coef: ArrayLike, intercept: float, scale: float | None = None) -> float:
        """The objective of a model, feasible or not, from the data. `scale` defaults to the fixed one."""
        points, scale = self._checked_model(coef, scale)
        used = np.flatnonzero(points)
        return self.model_loss(points, intercept, scale) + self.penalty(used.tolist(), points[used].tolist())

    def model_loss(self, coef: NDArray[Any], intercept: float, scale: float) -> float:
        """The objective without the penalty."""
        blocks, total = self.log_odds(coef, intercept, scale), 0.0
        if self.loss is not None:
            return user_loss.evaluate(self.loss, np.concatenate([scores for _, scores in blocks]))[0]
        for rows, log_odds in blocks:
            losses = cross_entropy(log_odds, self.targets[rows])
            total += float((losses if self.weights is None else losses * self.weights[rows]).sum())
        return total / (self.n_rows if self.weights is None else float(self.weights.sum()))

    def log_odds(
        self, coef: NDArray[Any], intercept: float, scale: float
    ) -> Iterator[tuple[slice, NDArray[np.float64]]]:
        """Yield (rows, their log-odds) block by block."""
        X, used = self.X, np.flatnonzero(coef)
        if self.shifts[used].any():
            intercept = float(self.shifted_intercept(used, coef[used], intercept))
            X, coef = centring.subtract(X[:, used], self.shifts[used]), coef[used]
        for rows, totals in centring.totals(X, coef, intercept):
            totals *= scale
            yield rows, totals if self.offset is None else totals + self.offset[rows]

    def violated(
        self, coef: ArrayLike, intercept: float, scale: float | None = None
    ) -> list[Constraint | str]:
        """What a model breaks: the names of settings, such as "max_size", then constraints."""
        points, scale = self._checked_model(coef, scale)
        support = tuple(np.flatnonzero(points).tolist())
        vector, size, (low, high) = tuple(points[list(support)].tolist()), len(support), self.coef_bounds
        in_range = np.all((low <= points) & (points <= high) & ((points % 1 == 0) | self.continuous))
        lowest, highest = self.intercept_bounds or (-math.inf, math.inf)
        holds = {
            "coef_bounds": in_range,
            "point_penalty": not in_range or self.penalty(support, vector) < math.inf,
            "intercept_bounds": self.free_scale or (lowest <= intercept <= highest and intercept % 1 == 0),
            "min_size": size >= self.min_size,
            "max_size": size <= self.max_size,
            "scale": scale > 0 if self.free_scale else scale == self.scale,
        }
        broken: list[Constraint | str] = [name for name, held in holds.items() if not held]
        rows = (row for row in self.rows if row.source != "point_penalty")
        sources = {id(row.source): row.source for row in rows if not row.holds(points, intercept, scale)}
        failed = [test.rule for test in self.point_tests if not test.passes(support, vector)]
        return [*broken, *sources.values(), *failed]

    def _checked_model(self, coef: ArrayLike, scale: float | None) -> tuple[NDArray[Any], float]:
        points = np.asarray(coef)
        if points.shape != (self.n_features,):
            raise ValueError(f"coef has shape {points.shape}, but the problem has {self.n_features} features")
        if scale is None and self.free_scale:
            raise ValueError("the problem's scale is free, so the model's own scale must be given")
        return points, self.scale if scale is None else scale

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self._given.items())
        return f"Problem(<{self.n_rows:,} rows x {self.n_features:,} features>, {settings})"


# The keywords that say what to find, as against the data, with their defaults. `replace` can set these.
PROBLEM_KEYWORDS: dict[str, Any] = {
    name: parameter.default
    for name, parameter in inspect.signature(Problem).parameters.items()
    if parameter.kind == parameter.KEYWORD_ONLY
    and name not in ("risks", "follow_up", "horizon", "offset", "loss", "sample_weight", "feature_names")
}
