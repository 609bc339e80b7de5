"""Cards and figures in a few words, for the command line, the figures' tables and the report."""

from __future__ import annotations

import math

from lcpa.card.data import CardData
from lcpa.card.wording import points_text, share
from lcpa.front.metrics import Estimate


def points_line(card: CardData) -> str:
    """A card on one line."""
    ranked = sorted(card.points.items(), key=lambda item: -item[1])
    return ", ".join(f"{name} ({points_text(points)})" for name, points in ranked) or "no features"


def figure(value: float, digits: int = 3) -> str:
    """0.812, or a dash where the rows do not define it."""
    return "-" if math.isnan(value) else f"{value:z.{digits}f}"


def with_interval(estimate: Estimate, digits: int = 3) -> str:
    """0.812 (0.790 to 0.833)."""
    value, low, high = (figure(number, digits) for number in estimate)
    return value if "-" in (value, low) else f"{value} ({low} to {high})"


def weight(total: float) -> str:
    """A count of rows, which weights can make fractional."""
    return f"{total:,.1f}".removesuffix(".0") if 10 <= total < 1e15 else f"{total:.3g}"


def share_range(estimate: Estimate) -> str:
    """79.0% to 83.3%, or a dash."""
    return "-" if math.isnan(estimate.value) else f"{share(estimate.low)} to {share(estimate.high)}"


def share_with_interval(estimate: Estimate) -> str:
    """81.2% (79.0% to 83.3%)."""
    return "-" if math.isnan(estimate.value) else f"{share(estimate.value)} ({share_range(estimate)})"


def score_range(first: float, last: float) -> str:
    """3, or 3 to 5. Real scores are rounded, so that a range does not give away one case's value."""
    if math.isnan(first):
        return "-"
    texts = (
        f"{end:z.0f}" if end % 1 == 0 or abs(end) >= 1000 else f"{end:.3g}" for end in sorted([first, last])
    )
    return " to ".join(dict.fromkeys(texts))
