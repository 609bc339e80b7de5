"""The card that users hold: `CardData`, and all that can be done with it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcpa.base.files import PathLike
from lcpa.base.labels import label_name
from lcpa.base.weights import weight_kind
from lcpa.card import editing, exports, model_file, rendering, scoring
from lcpa.card.bands import Band, bands, explain
from lcpa.card.data import CardData
from lcpa.card.labelled import labelled_scores
from lcpa.card.layout import CardText, lay_out
from lcpa.card.pmml import as_pmml
from lcpa.card.reasons import reasons
from lcpa.card.recalibration import calibration_on
from lcpa.card.spreadsheet import points_table


class Scorecard(CardData):
    """A risk score: ``score = x . coef`` and ``risk = sigmoid(scale * (score + intercept))``.

    `CardData` lists its attributes.
    """

    def scores(self, X: Any, unseen: str = "error") -> NDArray[np.float64]:
        """Each row's total points, without the intercept.

        X : a pandas or Polars frame or a mapping, matched by name; or an array or sparse matrix with one
            column per feature. A card with rules takes raw columns. Only `columns` are read.
        unseen : for a new category, a blank where training had none, or text in place of a number:
            "error" raises ValueError, and "nan" gives the row NaN. The cell takes the band nearest its
            column's training average with "average", the riskiest with "worst", and no points with "zero".
        """
        return scoring.scores(self, X, unseen)

    def score_rows(self, X: Any, unseen: str = "nan") -> tuple[NDArray[np.float64], dict[int, str]]:
        """`scores`, and by position a note on each row that has a cell that cannot be scored."""
        return scoring.scores_and_notes(self, X, unseen)

    def predict_proba(
        self, X: Any, unseen: str = "error", horizon: float | None = None, *, offset: Any = None
    ) -> NDArray[np.float64]:
        """Shape (n, 2): the probability of no event, and of the event. `X` and `unseen` are as in `scores`.

        horizon : one of `horizons`; by default the last
        offset : for a card that `has_offset`, each row's log-odds, or one number for all
        """
        return scoring.probabilities(self.log_odds(self.scores(X, unseen), horizon, offset=offset))

    def bands(self) -> dict[str, tuple[Band, ...]]:
        """For each used column, its exclusive bands in order. A row's bands' points add up to its score."""
        return bands(self)

    def explain(self, X: Any, unseen: str = "error") -> dict[str, NDArray[np.float64]]:
        """For each variable, the points that it gives each row. They add up to `scores`, given the same."""
        return explain(self, X, unseen)

    def reasons(self, X: Any, n: int = 3, unseen: str = "error") -> list[list[str]]:
        """For each row, up to `n` variables that add risk against their safest band, the largest first.

        Those that add the same keep the card's order. With unseen="nan", a row without a score has none.
        """
        return reasons(self, X, n, unseen)

    def far_values(self, X: Any) -> dict[int, str]:
        """By row position, a note on each number that lies far outside the training range."""
        return scoring.range_notes(self, X)

    @classmethod
    def from_points(
        cls,
        points: Mapping[str, int],
        *,
        intercept: float | None = None,
        scale: float | None = None,
        **fields: Any,
    ) -> Scorecard:
        """A card that scores raw rows, from conditions such as ``{"age >= 65": 2, "sex = M": 1}``.

        It gives risks only with an `intercept`, in points; `scale` is then 1 unless it is given. `fields`
        are other attributes, such as `outcome`, `units` or `event`.
        """
        empty = cls(np.zeros(0, dtype=np.int64), None, rules=(), **fields)
        return empty.with_points(
            points, intercept=intercept, scale=1 if scale is None and intercept is not None else scale
        )

    def with_points(
        self, points: Mapping[str, float], *, intercept: float | None = None, scale: float | None = None
    ) -> Scorecard:
        """A copy in which these features have these points. 0 removes one, and the others keep theirs.

        Points are whole, but for a continuous feature's. The copy gives no risks until it is recalibrated,
        unless both `intercept` and `scale` are given.
        """
        return self.replace(
            **editing.new_points(self, points), intercept=intercept, scale=scale, scores_only=False
        )

    def to_credit_scale(self, points: float = 600, odds: float = 50, double: float = 20) -> Scorecard:
        """The card with whole points in every band, on which a higher score is safer.

        A score of `points` means `odds` to 1 against the event, and every `double` more double those odds.
        """
        return self.replace(**editing.credit_scaling(self, points, odds, double))

    def from_zero(self) -> Scorecard:
        """The same risks, with each variable's lowest band at 0 points. A cut-off flags the same cases."""
        return editing.from_zero(self)

    def recalibrate(
        self,
        X: Any,
        y: Any,
        *,
        intercept_only: bool = False,
        prevalence: float | None = None,
        higher_is_safer: bool | None = None,
        positive: Any = None,
        sample_weight: Any = None,
        weights_are: str | None = None,
        unseen: str = "error",
        follow_up: Any = None,
        horizon: Any = None,
        offset: Any = None,
    ) -> Scorecard:
        """The same points, with the scale and the intercept fitted to these rows.

        intercept_only : keep the scale
        prevalence : the event rate where the card will be used, if it is not that of these rows
        higher_is_safer : whether the risk is meant to fall as the score rises; by default as it does now
        positive, sample_weight, weights_are, unseen : as in `lcpa.evaluate`. The fit is the same under either
            kind of weights.
        follow_up, horizon : for a time to event. The horizons may be other than the card's own.
        offset : each row's, for a card that `has_offset`. It is not scaled.
        """
        rows = labelled_scores([self], X, y, positive, sample_weight, unseen, follow_up, horizon, offset)
        outcomes = rows.outcomes
        weight_kind(outcomes.given_weights, weights_are)
        fields = calibration_on(self, rows.scores[0], outcomes, intercept_only, higher_is_safer)
        if follow_up is not None:
            fields["follow_up_name"] = label_name(follow_up) or self.follow_up_name
        if not self.event or (positive is not None and positive is not True):
            fields |= {"event": rows.event, "label_name": label_name(y) or self.label_name}
        fields["means"] = scoring.with_means(self, X, rows.usable, outcomes.given_weights)
        card = self.replace(**fields, **editing.with_ranges(self, X, rows.usable))
        if prevalence is None:
            return card
        return card.for_prevalence(prevalence, float(np.average(outcomes.events, weights=outcomes.weights)))

    def for_prevalence(self, new: float, old: float) -> Scorecard:
        """The card for a population whose event rate is `new`, given that it is calibrated for `old`."""
        return self.replace(**editing.prevalence_shift(self, new, old))

    def with_names(
        self,
        names: Mapping[str, str] | None = None,
        *,
        units: Mapping[str, str] | None = None,
        outcome: str | None = None,
    ) -> Scorecard:
        """A copy that prints these names and units for its columns, and "Risk of `outcome`" as its title."""
        return self.replace(**editing.naming(self, names or {}, units or {}, outcome))

    def layout(self) -> CardText:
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

    def to_csv(self) -> str:
        """The points as CSV, with a row for each band."""
        return points_table(self)

    def to_python(self, name: str = "risk", output: str = "risk", horizon: float | None = None) -> str:
        """The source of a function from one row, a mapping by column name, to its risk or "score".

        With several `horizons` the function takes a horizon too, which by default is this one, or the last.
        With an offset, the function for the risk takes that after the row.
        """
        return exports.as_python(self, name, output, horizon)

    def to_sql(self, dialect: str | None = None, output: str = "risk", horizon: float | None = None) -> str:
        """A SQL expression for a row's risk or "score", which is NULL if the row cannot be scored.

        The risk reads any offset from the column `offset_name`, or else "offset". So does that in PMML.
        """
        from lcpa.card.sql import as_sql  # sqlglot is slow to import

        return as_sql(self, dialect, output, horizon)

    def to_pmml(self) -> str:
        """A PMML 4.4 `Scorecard`, whose outputs are the score and the risks, if the row can be scored."""
        return as_pmml(self)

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
