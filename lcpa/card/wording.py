"""Small pieces of wording that cards, figures and messages share."""

from __future__ import annotations

import math
from collections.abc import Iterable


def counted(n: int, noun: str) -> str:
    """1 row, 2 rows."""
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def either(values: Iterable[object], word: str = "or", most: int | None = None) -> str:
    """1, 2 or 3. Values past the first `most` are only counted."""
    shown = [str(value) for value in values]
    if most is not None and len(shown) > most:
        shown[most:] = [f"{len(shown) - most:,} more"]
    return f" {word} ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def points_text(points: float, signed: bool = True) -> str:
    """+2 or 0. A continuous feature's points keep as many digits as a card's formula does."""
    sign = "+" * (signed and points != 0)
    return f"{points:{sign}d}" if isinstance(points, int) else f"{points:{sign}.6g}"


def share(value: float) -> str:
    """81.2%, or a dash. Only none is 0% and only all is 100%."""
    if 0 < value < 0.0005 or 0.9995 <= value < 1:
        return "<0.1%" if value < 0.5 else ">99.9%"
    return "-" if math.isnan(value) else f"{value:.0%}" if value in (0, 1) else f"{value:.1%}"
