"""The fitted model: integer points, an intercept and a scale."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lcpa.base import limits
from lcpa.base.arrays import default_names
from lcpa.base.files import PathLike
from lcpa.card import exports, model_file, rendering, scoring
from lcpa.card.conditions import Rule, Source, sources_of
from lcpa.card.layout import Layout, lay_out

Range = tuple[float, float, bool]  # least, most, and whether every value is whole

_LARGEST = 1e100  # of a scale, an intercept or a range: no product of these overflows


@dataclasses.dataclass(frozen=True, eq=False, repr=False, init=False)
class Scorecard:
    """A risk score: ``score = x . coef`` and ``risk = sigmoid(scale * (score + intercept))``.

    Attributes
    ----------
    coef : the points, one integer per feature; read-only
    intercept, scale : the intercept is an int if it is whole
    feature_names : by default the rules' names, or x0, x1, ...
    label_name, event : the label column, and its values that mean the event
    objective : on the training data
    ranges : by index of a used feature, the span of its training values, rounded outwards
    rules : how raw columns become features, one rule per feature; an unused feature's may be None
    settings, certificate : of the solve that found the card
    alternatives : the rest of that solve's pool
    """

    coef: NDArray[np.int64]
    intercept: float
    scale: float
    feature_names: tuple[str, ...]
    label_name: str | None
    event: tuple[Any, ...] | None
    objective: float | None
    ranges: dict[int, Range]
    rules: tuple[Any, ...] | None
    settings: dict[str, Any]
    certificate: dict[str, Any]
    alternatives: tuple[Scorecard, ...]

    def __init__(
        self,
        coef: ArrayLike,
        intercept: float,
        scale: float = 1.0,
        feature_names: Sequence[str] | None = None,
        *,
        label_name: str | None = None,
        event: Sequence[Any] | None = None,
        objective: float | None = None,
        ranges: Mapping[int, Range] | None = None,
        rules: Sequence[Rule | None] | None = None,
        settings: Mapping[str, Any] | None = None,
        certificate: Mapping[str, Any] | None = None,
        alternatives: Sequence[Scorecard] = (),
    ) -> None:
        points = _checked_points(coef)
        intercept = limits.real(intercept, "intercept", -_LARGEST, _LARGEST)
        vars(self).update(
            coef=points,
            intercept=int(intercept) if intercept.is_integer() and abs(intercept) < 2**53 else intercept,
            scale=limits.real(scale, "scale", 1 / _LARGEST, _LARGEST),
            feature_names=_checked_names(feature_names, rules, len(points)),
            label_name=label_name,
            event=None if event is None else tuple(np.array(event, dtype=object).ravel().tolist()),
            objective=None if objective is None else limits.real(objective, "objective"),
            ranges={int(j): _widened(*span) for j, span in (ranges or {}).items()},
            rules=None if rules is None else tuple(rules),
            settings=dict(settings or {}),
            certificate=dict(certificate or {}),
            alternatives=tuple(alternatives),
        )
        self._check_rules()

    def _check_rules(self) -> None:
        if self.rules is None:
            return
        if len(self.rules) != len(self.coef):
            raise ValueError(f"there are {len(self.rules):,} rules for {len(self.coef):,} features")
        for j in self.support:
            if not isinstance(self.rules[j], Rule) or self.rules[j].name != self.feature_names[j]:
                raise ValueError(f"feature {self.feature_names[j]!r} has points, but no rule of that name")

    def replace(self, **fields: Any) -> Scorecard:
        """A copy with some attributes changed. A changed model loses what was proved of the old one."""
        if fields.keys() & {"coef", "intercept", "scale"}:
            fields = {"objective": None, "certificate": None, "alternatives": (), **fields}
        return dataclasses.replace(self, **fields)

    @property
    def support(self) -> tuple[int, ...]:
        """The indices of the used features."""
        return tuple(np.flatnonzero(self.coef).tolist())

    @property
    def size(self) -> int:
        """The number of used features."""
        return int(np.count_nonzero(self.coef))

    @property
    def points(self) -> dict[str, int]:
        """The points of each used feature, by name."""
        return {self.feature_names[j]: int(self.coef[j]) for j in self.support}

    @property
    def used_rules(self) -> tuple[Rule, ...]:
        """The rule of each used feature. Without binarising, it is the value of the column of that name."""
        if self.rules is None:
            return tuple(Rule(Source(name)) for name in self.points)
        return tuple(self.rules[j] for j in self.support)

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that a table needs to be scored."""
        return tuple(source.name for source in sources_of(self.used_rules))

    def scores(self, X: Any, unseen: str = "error") -> NDArray[np.float64]:
        """Each row's total points, without the intercept.

        X : a pandas or Polars frame or a mapping, matched by name; or an array or sparse matrix with one
            column per feature. A card with rules takes raw columns. Only `columns` are read.
        unseen : for a new category, a blank where training had none, or text in place of a number:
            "error" raises ValueError, "nan" gives the row NaN, and "zero" gives the cell no points
        """
        return scoring.scores(self, X, unseen)

    def score_rows(self, X: Any) -> tuple[NDArray[np.float64], dict[int, str]]:
        """The scores, with NaN for each row that cannot be scored, and why not, by the row's position."""
        return scoring.scores_and_notes(self, X)

    def log_odds(self, scores: ArrayLike) -> NDArray[np.float64]:
        """The log-odds of the event at these scores."""
        with np.errstate(over="ignore"):
            return self.scale * (np.asarray(scores, dtype=np.float64) + self.intercept)

    def risk(self, scores: ArrayLike) -> NDArray[np.float64]:
        """The probability of the event at these scores."""
        return scoring.sigmoid(self.log_odds(scores))

    def predict_proba(self, X: Any, unseen: str = "error") -> NDArray[np.float64]:
        """Shape (n, 2): the probability of no event, and of the event. The arguments are `scores`'."""
        return scoring.probabilities(self.log_odds(self.scores(X, unseen)))

    def layout(self) -> Layout:
        """What the printed card says, for a format of one's own."""
        return lay_out(self)

    def __str__(self) -> str:
        return rendering.as_text(self.layout())

    def __repr__(self) -> str:
        return f"Scorecard(points={self.points!r}, intercept={self.intercept!r}, scale={self.scale!r})"

    def to_markdown(self) -> str:
        """The card as Markdown with pipe tables."""
        return rendering.as_markdown(self.layout())

    def to_html(self) -> str:
        """The card as an HTML fragment, which is also how a notebook shows it."""
        return rendering.as_html(self.layout())

    _repr_html_ = to_html

    def to_python(self, name: str = "risk") -> str:
        """The source of a function from one row, a mapping by column name, to its risk."""
        return exports.as_python(self, name)

    def to_sql(self) -> str:
        """A SQL expression for a row's risk, which is NULL if the row cannot be scored."""
        return exports.as_sql(self)

    def to_dict(self) -> dict[str, Any]:
        """The content of the model file."""
        return model_file.encode(self)

    @classmethod
    def from_dict(cls, data: Any) -> Scorecard:
        """The inverse of `to_dict`. Anything else is a ValueError."""
        best, *others = model_file.decode(data)
        return cls(**best, alternatives=[cls(**fields) for fields in others])

    def save(self, path: PathLike) -> None:
        """Write the model file, entirely or not at all."""
        model_file.write(path, self.to_dict())

    @classmethod
    def load(cls, path: PathLike) -> Scorecard:
        """Read a model file. It is only data: no code in it is run."""
        try:
            return cls.from_dict(model_file.read(path))
        except ValueError as error:
            raise ValueError(f"cannot load the model file {path}: {error!s:.300}") from None


def _checked_points(coef: ArrayLike) -> NDArray[np.int64]:
    given = np.asarray(coef)
    if given.ndim != 1 or given.dtype.kind not in "iuf":
        raise ValueError(f"coef must be a list of whole numbers, one per feature, not {coef!r:.80}")
    for value in given[given != 0].tolist():
        limits.whole(value, "each of coef", -limits.MAX_POINTS, limits.MAX_POINTS)
    points = given.astype(np.int64)
    points.flags.writeable = False
    return points


def _checked_names(given: Sequence[str] | None, rules: Sequence[Any] | None, count: int) -> tuple[str, ...]:
    if given is None and rules is None:
        return default_names(count)
    names = tuple(map(str, [getattr(rule, "name", rule) for rule in rules or ()] if given is None else given))
    if len(names) != count or len(set(names)) != count:
        raise ValueError(f"feature_names must be {count:,} different names, one for each of coef")
    return names


def _widened(least: float, most: float, whole: bool) -> Range:
    """Rounded outwards to two digits, so that a card does not give away the most extreme case's value."""
    least = limits.real(least, "the lower end of a range", -_LARGEST, _LARGEST)
    most = limits.real(most, "the upper end of a range", least, _LARGEST)
    if whole:
        least, most = float(math.floor(least)), float(math.ceil(most))
    down, up = Context(2, ROUND_FLOOR), Context(2, ROUND_CEILING)
    return float(down.create_decimal(repr(least))), float(up.create_decimal(repr(most))), bool(whole)
