"""What the figures on given rows, on held-out rows and from the bootstrap all say in the same way."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from lcpa.card.fitted_to import no_model_name
from lcpa.card.outcomes import Outcomes
from lcpa.card.rendering import aligned
from lcpa.card.scorecard import Scorecard
from lcpa.core.result import Status, finite_or_none
from lcpa.front.metrics import Estimate
from lcpa.front.text import figure, with_interval

#: The main figures, and those of the calibration line, by attribute and by title.
METRICS = {"auc": "AUC", "log_loss": "log loss", "calibration_error": "calibration error"}
LINE_METRICS = {"calibration_slope": "calibration slope", "calibration_intercept": "calibration intercept"}
#: Those that a terminal shows only when asked, and the one that needs follow-up.
FURTHER_METRICS = {"brier": "Brier score", "ks": "KS", "gini": "Gini"}
TIME_METRICS = {"concordance": "Harrell's C"}
TITLES = METRICS | LINE_METRICS | FURTHER_METRICS | TIME_METRICS
#: How a refit ends if nothing cut it short.
FINISHED = (Status.OPTIMAL, Status.HEURISTIC)
GIVEN_RISKS = (
    "The given risks were not refitted. If their model saw the rows that test the card, these figures "
    "flatter it."
)
UNKNOWN_WEIGHTS = (
    "The intervals take the weights as sampling weights, which gives the wider ones. If each is a number of "
    'rows, use weights_are="counts".'
)


class Reported:
    """A warning if the card does not beat no model, then a table, then notices."""

    def table(self) -> str:
        """The figures as text, without the warning and the notices."""
        raise NotImplementedError

    @property
    def notices(self) -> Sequence[str]:
        """What qualifies the figures."""
        raise NotImplementedError

    def _against_no_model(self) -> tuple[str, float, float, Scorecard] | None:
        """On which rows, the card's log loss, no model's, and the largest card. None with one class."""
        raise NotImplementedError

    def _values(self) -> dict[str, Any]:
        """The figures for `to_dict`."""
        raise NotImplementedError

    @property
    def warning(self) -> str | None:
        """What to say first if the card's log loss is not below that of giving every row the event rate."""
        if (losses := self._against_no_model()) is None:
            return None
        where, log_loss, no_model, card = losses
        name = no_model_name(card)
        if not card.size:
            return f"The card does not beat {name}: it uses no features. Nothing was found."
        if not log_loss >= no_model * (1 - 1e-9):  # the margin takes in rounding; no risks give NaN
            return None
        digits = 3 if no_model >= 0.01 else 6
        return (
            f"The card does not beat {name}: its log loss {where} is {figure(log_loss, digits)}, against "
            f"{figure(no_model, digits)}{' for giving every row the same risk' * (not card.has_offset)}."
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON. A figure that the rows do not define is None."""
        return self._values() | {"warning": self.warning, "notices": list(self.notices)}

    def __str__(self) -> str:
        warnings = [f"Warning: {warning}\n"] if (warning := self.warning) else []
        return "\n".join([*warnings, self.table(), *(f"Note: {notice}" for notice in self.notices)])


def no_model_title(card: Scorecard) -> str:
    """`no_model_name`, for a line of a table."""
    return no_model_name(card).removeprefix("the ").capitalize()


def time_metrics(outcomes: Outcomes) -> dict[str, str]:
    """`TIME_METRICS` if the rows have follow-up, or else none."""
    return TIME_METRICS if outcomes.horizons else {}


def models_table(names: Iterable[str], models: Mapping[str, Iterable[float | Estimate]]) -> str:
    """A line for each model, by its title, with its values of the figures called `names`."""
    titles = ("", *(TITLES[name] for name in names))
    lines = [
        (title, *(with_interval(value) if isinstance(value, Estimate) else figure(value) for value in values))
        for title, values in models.items()
    ]
    return aligned([titles, *lines], words=0)


def estimates_dict(source: Any, names: Iterable[str]) -> dict[str, Any]:
    """The figures called `names` and their intervals, ready for JSON."""
    data: dict[str, Any] = {}
    for name in names:
        data |= estimate_dict(name, getattr(source, name))
    return data


def estimate_dict(name: str, estimate: Estimate) -> dict[str, Any]:
    """One figure and its interval, ready for JSON."""
    value, *interval = map(finite_or_none, estimate)
    return {name: value, f"{name}_interval": interval}


def plain_dict(numbers: Any) -> dict[str, float | None]:
    """A named tuple of numbers, ready for JSON."""
    return finite_dict(numbers._asdict())


def finite_dict(numbers: Mapping[str, float]) -> dict[str, float | None]:
    """Numbers by name, ready for JSON."""
    return {name: finite_or_none(value) for name, value in numbers.items()}


def curve_dict(curve: Any) -> dict[str, list[float]] | None:
    """A named tuple of arrays of finite numbers, or None, ready for JSON."""
    return None if curve is None else {name: values.tolist() for name, values in curve._asdict().items()}
