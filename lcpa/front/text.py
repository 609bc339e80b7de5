"""Small pieces of wording and layout that the command line, the figures and the report share."""

from __future__ import annotations

from collections.abc import Sequence

from lcpa.card.scorecard import Scorecard


def aligned(rows: Sequence[Sequence[str]], words: int = -1) -> str:
    """A table of numbers, aligned on the right, with one column of words at position `words`."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    widths[words] *= -1
    lines = ("  ".join(c.rjust(w).ljust(-w) for c, w in zip(row, widths, strict=True)) for row in rows)
    return "\n".join(f"  {line}".rstrip() for line in lines)


def counted(n: int, noun: str) -> str:
    """1 row, 2 rows."""
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def either(values: Sequence[object]) -> str:
    """1, 2 or 3."""
    shown = [str(value) for value in values[:6]] + ([f"{len(values) - 6:,} more"] if len(values) > 6 else [])
    return shown[0] if len(shown) == 1 else f"{', '.join(shown[:-1])} or {shown[-1]}"


def points_line(card: Scorecard) -> str:
    """A card on one line."""
    ranked = sorted(card.points.items(), key=lambda item: -item[1])
    return ", ".join(f"{name} ({points:+d})" for name, points in ranked) or "no features"
