"""A card's layout as text, Markdown and HTML. A user's names stay text in each."""

from __future__ import annotations

import html
import re
import unicodedata
from collections.abc import Sequence
from itertools import starmap

from lcpa.card.layout import CardText

# Backslash escapes differ between Markdown dialects; character references do not.
# ">" is special only at the start of a line, and "_" not inside a word.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]|&~$#]|<(?!0\.01%$)|(?<![^\W_])_|_(?![^\W_])")


def as_text(layout: CardText) -> str:
    """For a terminal."""
    parts = [f"{visible(layout.title)}\n{layout.instruction}"]
    if layout.items:
        parts.append(aligned(_points_rows(layout), 0, ruled=True))
    parts.append(aligned([("Score", "Risk"), *layout.table], (), ruled=True))
    parts.append("\n".join([layout.formula, *map(visible, layout.notes)]))
    return "\n\n".join(parts)


def as_markdown(layout: CardText) -> str:
    """With pipe tables."""
    parts = [f"### {_markdown(layout.title)}", layout.instruction]
    if layout.items:
        parts.append(_pipe_table(_points_rows(layout), "|:--|--:|"))
    parts += [_pipe_table([("Score", "Risk"), *layout.table], "|--:|--:|"), f"`{layout.formula}`"]
    return "\n\n".join([*parts, *map(_markdown, layout.notes)])


def as_html(layout: CardText) -> str:
    """A fragment with inline styles only, so that it follows a notebook's theme."""
    tables = [_html_table(_points_rows(layout), "left")] if layout.items else []
    tables.append(_html_table([("Score", "Risk"), *layout.table], "right"))
    lines = [
        '<div class="lcpa-card tex2jax_ignore mathjax_ignore">',  # or a notebook reads "$" as mathematics
        f"<p><strong>{_html(layout.title)}</strong><br>{layout.instruction}</p>",
        '<div style="display:flex;flex-wrap:wrap;gap:1em 3em;align-items:flex-start">',
        *tables,
        "</div>",
        f"<p>{'<br>'.join([f'<code>{layout.formula}</code>', *map(_html, layout.notes)])}</p>",
        "</div>",
    ]
    return "\n".join(lines)


def visible(text: str) -> str:
    """`text` on one line, with control characters spelled out instead of obeyed."""
    return "".join(c if c.isprintable() or unicodedata.category(c) == "Zs" else ascii(c)[1:-1] for c in text)


def _points_rows(layout: CardText) -> list[tuple[str, str]]:
    return [("Feature", "Points"), *((visible(item.name), item.worth) for item in layout.items)]


def _width(text: str) -> int:
    """In the cells of a terminal."""
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))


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


def _markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(lambda match: f"&#{ord(match.group())};", visible(text))


def _pipe_table(rows: Sequence[tuple[str, str]], rule: str) -> str:
    lines = [f"| {_markdown(first)} | {_markdown(second)} |" for first, second in rows]
    return "\n".join([lines[0], rule, *lines[1:]])


def _html(text: str) -> str:
    return html.escape(visible(text))


def _html_table(rows: Sequence[tuple[str, str]], first_side: str) -> str:
    def line(row: tuple[str, str], tag: str) -> str:
        cells = (
            f'<{tag} style="text-align:{side};padding:0.15em 0.7em">{_html(cell)}</{tag}>'
            for cell, side in zip(row, (first_side, "right"), strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"

    body = "\n".join(line(row, "td") for row in rows[1:])
    head = f"<thead>{line(rows[0], 'th')}</thead>"
    return f'<table style="margin:0;width:auto">\n{head}\n<tbody>\n{body}\n</tbody>\n</table>'
