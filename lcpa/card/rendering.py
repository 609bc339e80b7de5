"""A card's layout as text, Markdown and HTML. A user's names stay text in each."""

from __future__ import annotations

import html
import math
import re
import unicodedata
from collections.abc import Sequence
from itertools import chain, starmap, zip_longest

from lcpa.card.layout import MAX_ROWS, CardText

# Backslash escapes differ between Markdown dialects; character references do not.
# ">" is special only at the start of a line, and "_" not inside a word.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]|&~$#]|<(?!0\.01%$)|(?<![^\W_])_|_(?![^\W_])")
# Controls, line breaks and lone surrogates, and the marks that reverse the text that follows them.
_OBEYED = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_BANDS_HEAD = ("Variable", "Band", "Points")
_MOST_COLUMNS = 4  # of scores and their risks, side by side: 80 characters hold that many


def as_text(card: CardText) -> str:
    """For a terminal."""
    parts = [f"{visible(card.title)}\n{card.instruction}"]
    if card.variables:
        parts.append(aligned([_BANDS_HEAD, *_band_rows(card)], words=(0, 1), ruled=True))
    if card.table:
        blocks = [aligned(part, words=(), ruled=True).split("\n") for part in _columns(card)]
        parts.append("\n".join("  ".join(row).rstrip() for row in zip_longest(*blocks, fillvalue="")))
    parts.append("\n".join(filter(None, [card.formula, *map(visible, card.notes)])))
    return "\n\n".join(parts)


def as_markdown(card: CardText) -> str:
    """With pipe tables."""
    parts = [f"### {_markdown(card.title)}", card.instruction]
    if card.variables:
        parts.append(_pipe_table([_BANDS_HEAD, *_band_rows(card)], "|:--|:--|--:|"))
    if card.table:
        blank = ("",) * len(card.table[0])
        rows = [list(chain(*row)) for row in zip_longest(*_columns(card), fillvalue=blank)]
        parts.append(_pipe_table(rows, "|--:" * len(rows[0]) + "|"))
    if card.formula:
        parts.append(f"`{card.formula}`")
    return "\n\n".join([*parts, *map(_markdown, card.notes)])


def as_html(card: CardText) -> str:
    """A fragment with inline styles only, so that it follows a notebook's theme."""
    tables, notes = [], list(map(_html, card.notes))
    if card.variables:
        tables.append(_html_table(_BANDS_HEAD, _band_rows(card), words=2))
    if card.table:
        columns = "\n".join(_html_table(head, part, words=0) for head, *part in _columns(card))
        style = "display:flex;flex-wrap:wrap;gap:1em;align-items:flex-start;break-inside:avoid"
        tables.append(f'<div style="{style}">{columns}</div>')
    if card.formula:
        notes.insert(0, f"<code>{card.formula}</code>")
    lines = [
        '<div class="lcpa-card tex2jax_ignore mathjax_ignore">',  # or a notebook reads "$" as mathematics
        f"<p><strong>{_html(card.title)}</strong><br>{card.instruction}</p>",
        '<div style="display:flex;flex-wrap:wrap;gap:1em 3em;align-items:flex-start">',
        *tables,
        "</div>",
        f"<p>{'<br>'.join(notes)}</p>",
        "</div>",
    ]
    return "\n".join(lines)


def visible(text: str) -> str:
    """`text` on one line, with control characters spelled out instead of obeyed.

    The joiners and other marks that scripts need are kept.
    """
    return _OBEYED.sub(lambda match: ascii(match.group())[1:-1], text)


def aligned(rows: Sequence[Sequence[str]], words: int | Sequence[int] = -1, ruled: bool = False) -> str:
    """A table for a terminal. The columns at `words` are aligned on the left, and the rest on the right."""
    rows = [[visible(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    left = {k % len(widths) for k in ([words] if isinstance(words, int) else words)}
    if ruled:
        rows = [rows[0], ["-" * width for width in widths], *rows[1:]]

    def padded(k: int, cell: str) -> str:
        space = " " * (widths[k] - _width(cell))
        return cell + space if k in left else space + cell

    return "\n".join("  ".join(["", *starmap(padded, enumerate(row))]).rstrip() for row in rows)


def _width(text: str) -> int:
    """In the cells of a terminal."""
    spacing = (c for c in text if unicodedata.category(c) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in spacing)


def _band_rows(card: CardText) -> list[tuple[str, str, str]]:
    """A variable is named on its first band only."""
    return [
        ("" if k else variable.title, label, points)
        for variable in card.variables
        for k, (label, points) in enumerate(variable.lines)
    ]


def _columns(card: CardText) -> list[list[tuple[str, ...]]]:
    """The score-to-risk table with its head, in parts to set side by side if it is too long for a page."""
    table, head = card.table, ("Score", *card.risk_heads)
    parts = 1 if len(table) <= MAX_ROWS else max(_MOST_COLUMNS // len(card.risk_heads), 1)
    height = math.ceil(len(table) / parts)
    return [[head, *table[start : start + height]] for start in range(0, len(table), height)]


def _markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(lambda match: f"&#{ord(match.group())};", visible(text))


def _pipe_table(rows: Sequence[Sequence[str]], rule: str) -> str:
    lines = [f"| {' | '.join(map(_markdown, row))} |" for row in rows]
    return "\n".join([lines[0], rule, *lines[1:]])


def _html(text: str) -> str:
    return html.escape(visible(text))


def _html_table(head: Sequence[str], rows: Sequence[Sequence[str]], words: int) -> str:
    """The first `words` columns are aligned on the left, and a line is drawn above each name in the first."""

    def line(row: Sequence[str], tag: str) -> str:
        sides = ["left"] * words + ["right"] * (len(row) - words)
        cells = (
            f'<{tag} style="text-align:{side};padding:0.15em 0.7em">{_html(cell)}</{tag}>'
            for side, cell in zip(sides, row, strict=True)
        )
        rule = ' style="border-top:1px solid #8886"' if words and row[0] and tag == "td" else ""
        return f"<tr{rule}>{''.join(cells)}</tr>"

    body = "\n".join(line(row, "td") for row in rows)
    style = "margin:0;width:auto;border-collapse:collapse"
    return f'<table style="{style}">\n<thead>{line(head, "th")}</thead>\n<tbody>\n{body}\n</tbody>\n</table>'
