"""What a `Problem` may not hold beside a user's loss."""

from collections.abc import Iterable, Mapping
from typing import Any

from lcpa.core.constraints import Constraint, RiskRange
from lcpa.core.point_rules import Accept, OperatingPoint


def refusal(what: str) -> ValueError:
    """The error for something that a problem with a user's loss cannot have."""
    return ValueError(f"{what} needs the logistic loss, so it cannot be used with loss=")


def check_data(loss: Any, on_labels: Mapping[str, Any]) -> None:
    """`on_labels` are the keywords that only the logistic loss reads."""
    if not callable(loss):
        raise ValueError(
            f"loss must be a function from the rows' scores to a value and a gradient, not {loss!r:.80}"
        )
    for name, value in on_labels.items():
        if value is not None:
            raise ValueError(
                f"{name} is for the logistic loss, and a loss of your own is given only the scores. "
                f"Leave out {name}, and let the function hold what it needs"
            )


def check_settings(free_scale: bool, constraints: Iterable[Constraint]) -> None:
    """Refuse the settings that speak of risks or of labels, or that need the native search."""
    if free_scale:
        raise refusal("a free scale")
    for constraint in constraints:
        if isinstance(constraint, RiskRange | OperatingPoint):
            raise refusal(type(constraint).__name__)
        if isinstance(constraint, Accept):
            raise refusal("Accept, which only the native search can try,")
