"""CSV that is safe to open in a spreadsheet, and a card's points in that form."""

from __future__ import annotations

import json
import math
import re

from lcpa.base.numerals import format_number, parse_number
from lcpa.card.bands import Band, bands
from lcpa.card.data import CardData, int_if_whole

_FORMULA = re.compile(r"\s*[-=+@\uff0d\uff1d\uff0b\uff20]")  # some spreadsheets take the full-width signs too
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
_HEAD = "variable,band,points,per_unit,low,high,low_closed,high_closed,categories,other,blank"


def csv_field(text: str) -> str:
    """One CSV field, which a spreadsheet will not run as a formula."""
    if _FORMULA.match(text) and all(math.isnan(parse_number(text, mark)) for mark in ".,"):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def points_table(card: CardData) -> str:
    """See `Scorecard.to_csv`."""
    rows = [[column, *_cells(band)] for column, own in bands(card).items() for band in own]
    return "\n".join([_HEAD, *(",".join(map(csv_field, row)) for row in rows)]) + "\n"


def _cells(band: Band) -> list[str]:
    """The categories are a JSON list, in which a spreadsheet cannot turn 007 into 7 or 1-2 into a date."""
    ends = [format_number(end) if math.isfinite(end) else "" for end in (band.low, band.high)]
    closed = [
        end and _truth(holds) for end, holds in zip(ends, (band.low_closed, band.high_closed), strict=True)
    ]
    listed = [each if isinstance(each, str) else int_if_whole(each) for each in band.categories]
    categories = json.dumps(listed, ensure_ascii=False) if listed else ""
    points = [str(band.points), str(band.per_unit)]
    return [band.label, *points, *ends, *closed, categories, _truth(band.other), _truth(band.blank)]


def _truth(holds: bool) -> str:
    return "true" if holds else "false"
