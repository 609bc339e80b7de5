"""Small pieces of wording that cards, figures and messages share."""

from __future__ import annotations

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
