"""Put rows into periods by a column of dates, or of names such as "wave 2"."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import date
from typing import Any, NamedTuple

import numpy as np

from lcpa.base import limits
from lcpa.base.columns import MISSING_MARKS, Cells, Column, as_cells, as_column, as_series
from lcpa.base.dates import UNITS, Span, Unit, month_number, span_readings, spans_of, split_clock
from lcpa.base.numerals import parse_numbers
from lcpa.card.wording import either

UNDATED = "blank"
MAX_PERIODS = 2000
_USUAL_MOST = 24  # months are joined into quarters, and those into years, past this many
_MOST_DATES = 200_000  # more than the calendar's days in the years that a date may have
_USUAL_DAYS = (7300, 29_000)  # since 1970, so from 1990 to 2049
#: The count at the start of 1970, and that of one day: in a spreadsheet, and in each unit of Unix time.
_COUNTS_OF_TIME = ((25_569, 1), *((0, 86_400 * 1000**k) for k in range(4)))
_TEXTS_TRIED = 20  # if none of the first is a number, the rest are not parsed


class Periods(NamedTuple):
    """The periods that hold rows, in order, and each row's position among them. `UNDATED` comes last."""

    labels: list[str]
    codes: np.ndarray


def periods_of(by: Any, n_rows: int, period: Unit | None, day_first: bool | None) -> Periods:
    """See `lcpa.stability` for the arguments."""
    if period is not None and period not in UNITS:
        raise ValueError(f"period must be {either(map(repr, UNITS))}, not {period!r:.80}")
    cells = _cells(by)
    if len(cells) != n_rows:
        raise ValueError(f"by has length {len(cells):,}, but its table has {n_rows:,} rows")
    days, _ = split_clock(cells.texts)
    _check_count(len(days.texts), _MOST_DATES)
    filled = [text for text in days.texts if text.lower() not in MISSING_MARKS]
    spans = list(map(spans_of, filled))
    if 2 * sum(map(bool, spans)) > len(spans) or (period is not None and filled):
        named = _dated(filled, spans, period, day_first)
        order = sorted(set(named.values()))
    else:
        named = {text: text for text in filled}
        order = filled if cells.ordered else _in_order(filled)
    _check_count(len(order), MAX_PERIODS)
    places = {label: k for k, label in enumerate(order)}
    of_day = np.array(
        [places[named[text]] if text in named else len(order) for text in days.texts], dtype=np.intp
    )
    codes = of_day[days.codes][cells.codes]
    present = np.bincount(codes, minlength=len(order) + 1) > 0
    labels = [label for label, kept in zip([*order, UNDATED], present, strict=True) if kept]
    return Periods(labels, (np.cumsum(present) - 1)[codes])


def _cells(by: Any) -> Cells:
    """A column of timestamps is cut to its days first, since text for each of a million is slow."""
    if isinstance(by, str):
        raise ValueError(f"by must hold one value per row, such as table[{by!r}], and not a name")
    if not isinstance(by, Cells) and (series := as_series(by)) is not None:
        if getattr(series.dtype, "time_zone", None):
            series = series.dt.replace_time_zone(None)
        by = series.to_numpy() if hasattr(series.dtype, "time_zone") else by
    if not (isinstance(by, np.ndarray) and by.dtype.kind == "M" and by.ndim == 1):
        by = as_column(by)
        if (times := _counted_times(by)) is None:
            return as_cells(by)
        by = times
    days, codes = np.unique(by.astype("datetime64[D]"), return_inverse=True)
    return Cells(codes, days.astype(str).tolist())


def _counted_times(column: Column) -> np.ndarray | None:
    """The times, if all the numbers could be a spreadsheet's days, or Unix seconds or a finer unit."""
    if isinstance(column, Cells):
        if column.categorical or np.isnan(parse_numbers(column.texts[:_TEXTS_TRIED], column.decimal)).all():
            return None
        column = column.as_array()
    if column.dtype.kind not in "iuf" or np.isnan(column).all():
        return None
    least, most = float(np.nanmin(column)), float(np.nanmax(column))
    for at_1970, in_a_day in _COUNTS_OF_TIME:
        if _USUAL_DAYS[0] < (least - at_1970) / in_a_day and (most - at_1970) / in_a_day < _USUAL_DAYS[1]:
            return ((column.astype(np.float64) - at_1970) // in_a_day).astype("datetime64[D]")
    return None


def _check_count(count: int, most: int) -> None:
    if count > most:
        raise ValueError(
            f"by gives {count:,} periods, and the limit is {MAX_PERIODS:,}. Give it dates, written as "
            "2024-01-31, and a longer period, such as period='month'"
        )


def _dated(
    texts: Sequence[str], spans: Sequence[dict[bool, Span]], period: Unit | None, day_first: bool | None
) -> dict[str, str]:
    """Each date's period. The labels sort as the periods do."""
    if odd := [text for text, own in zip(texts, spans, strict=True) if not own]:
        raise ValueError(f"by holds {limits.listing(odd, 3)}, which is no date; write dates as 2024-01-31")
    if _year_may_be_first(texts):
        raise ValueError(f"a date such as {texts[0]!r} could have the year first; write dates as 2024-01-31")
    readings = span_readings(spans)
    if day_first is None and len(readings) > 1 and all("." in text for text in texts):
        day_first = True  # as is the custom wherever dates have points
    if day_first is not None:
        readings = {order: found for order, found in readings.items() if order == day_first}
    if not readings:
        orders = (True, False) if day_first is None else (day_first,)
        odd = [
            next(text for text, own in zip(texts, spans, strict=True) if order not in own) for order in orders
        ]
        fault = (
            "mix two orders"
            if day_first is None
            else f"do not have the {'day' if day_first else 'month'} first"
        )
        raise ValueError(f"the dates {fault}, as in {limits.listing(odd)}; write them as 2024-01-31")
    first, *others = (_labels(found, period) for found in readings.values())
    if others and others[0] != first:
        example = next(text for text, own in zip(texts, spans, strict=True) if own[True] != own[False])
        raise ValueError(
            f"a date such as {example!r} could have the day or the month first; say which, with "
            "day_first=True or day_first=False"
        )
    return dict(zip(texts, first, strict=True))


def _year_may_be_first(texts: Sequence[str]) -> bool:
    """As in 24-01-31, if the first number is never a month, and varies less than the last."""
    found = [match for text in texts if (match := re.fullmatch(r"(\d\d)\D\d\d\D([0-2]\d|3[01])", text))]
    first, last = ({int(match[k]) for match in found} for k in (1, 2))
    return len(found) == len(texts) and min(first) > 12 and len(first) < len(last)


def _labels(spans: Sequence[Span], period: Unit | None) -> list[str]:
    """Without a `period`: months, or else what gives more than one period and not too many."""
    finest = max(UNITS.index(span.unit) for span in spans)

    def labelled(unit: Unit) -> list[str]:
        return [_label(span.first, unit) for span in spans]

    if period is not None:
        if UNITS.index(period) < finest:
            raise ValueError(f"the dates name only the {UNITS[finest]}, so they do not tell the {period}")
        return labelled(period)
    k = max(finest, UNITS.index("month"))
    while k < len(UNITS) - 1 and len(set(labelled(UNITS[k]))) > _USUAL_MOST:
        k += 1
    while k > finest and len(set(labelled(UNITS[k]))) == 1:
        k -= 1
    return labelled(UNITS[k])


def _label(day: date, unit: Unit) -> str:
    if unit == "week":
        return "{}-W{:02}".format(*day.isocalendar())
    if unit == "quarter":
        return f"{day.year}-Q{(day.month + 2) // 3}"
    return day.isoformat()[: {"day": 10, "month": 7, "year": 4}[unit]]


def _in_order(names: Sequence[str]) -> list[str]:
    """Names go by any year in them, and then with "wave 2" before "wave 10" and "March" before "April"."""
    if not np.isnan(numbers := parse_numbers(names)).any():
        return [names[k] for k in np.argsort(numbers, kind="stable")]

    def key(name: str) -> tuple[list[str], str]:
        text = re.sub(r"[^\W\d_]+", lambda word: str(month_number(word[0]) or word[0]), name.casefold())
        padded = re.sub(r"\d+", lambda digits: digits[0].zfill(20), text)
        return re.findall(r"(?<!\d)(?:19|20)\d\d(?!\d)", name)[:1], padded

    return sorted(names, key=key)
