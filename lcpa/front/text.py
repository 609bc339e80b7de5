"""Small pieces of wording and layout that the command line, the figures and the report share."""

from __future__ import annotations

from collections.abc import Sequence

from lcpa.core.scorecard import Scorecard


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """A table with its last column on the left and the others on the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        ("  " + "  ".join([*map(str.rjust, row[:-1], widths), row[-1]])).rstrip() for row in rows
    )


def counted(n: int, noun: str) -> str:
    """1 row, 2 rows."""
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def either(values: Sequence[object]) -> str:
    """1, 2 or 3."""
    shown = [str(value) for value in values[:6]] + ([f"{len(values) - 6:,} more"] if len(values) > 6 else [])
    return shown[0] if len(shown) == 1 else f"{', '.join(shown[:-1])} or {shown[-1]}"


def ranked_points(card: Scorecard) -> list[tuple[str, int]]:
    """The card's features, most points first."""
    return sorted(card.points.items(), key=lambda item: -item[1])


def points_line(card: Scorecard) -> str:
    """A card on one line."""
    return ", ".join(f"{name} ({points:+d})" for name, points in ranked_points(card)) or "no features"
