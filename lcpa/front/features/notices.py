"""Guesses about columns that should not be used as they are: identifiers, dates, codes and giveaways."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from lcpa.base import limits
from lcpa.base.columns import Cells, Column, spelling_key
from lcpa.base.numerals import format_number, parse_numbers
from lcpa.core.problem import Problem
from lcpa.front.features.advice import PYTHON, Advice
from lcpa.front.features.options import ColumnOptions
from lcpa.front.features.profiles import CODE_WORDS, MAX_CODES, Profile, name_words, profile_column, tally

#: The share of the label's variance that one column explains before it is suspected of giving it away.
GIVEAWAY = 0.85
#: Rows enough to tell what a column is like, where that only serves a notice.
SAMPLE_ROWS = 20_000

_UNIQUE_TEXT = "it looks like an identifier or free text, as it differs in most rows"
_DATES = "it holds dates, which do better as a number such as an age"
_MONTH = r"(jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]{0,6}\.?"
_DAY = r"\d{1,2}(st|nd|rd|th)?"
_YEAR, _MONTH_NUMBER = r"(19|20)\d\d", r"(0?[1-9]|1[0-2])"
_DATE_FORMS = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}",  # 2020-01-31, 31.1.20
    r"\d\d?[- ][^\W\d]{3,9}\.?[- ]\d{2,4}",  # 31 janvier 2020
    rf"({_DAY}[-/. ]?)?{_MONTH}[-/ ']?({_DAY},? )?\d{{1,4}}",  # 31JAN2020, Sep-20, Jan 31, 2020
    rf"\d{{1,4}}[-/ ]{_MONTH}([-/ ]\d\d?)?",  # 20-Sep, 2020-Sep-30
    rf"{_YEAR}[-/m]{_MONTH_NUMBER}|{_MONTH_NUMBER}[-/]{_YEAR}|{_YEAR}[- ]?q[1-4]|q[1-4][- ]?{_YEAR}",
)
_DATE = re.compile(rf"([a-z]{{3,9}}, )?({'|'.join(_DATE_FORMS)})([ t:,]+\d.*)?", re.IGNORECASE)
_DATE_WORDS = frozenset({"date", "timestamp", "datetime", "dt", "dob"})
_TIME_WORDS = frozenset({"time", "ts", "at", "epoch", "created", "updated"})
_KEY_WORDS = CODE_WORDS | {"key", "index", "idx", "number", "no", "nr", "nbr", "num", "serial", "mrn", "#"}
_KEY_WORDS |= {"uid", "pid", "ssn", "seqn", "phone", "ticket"}
_JOINED_KEY = re.compile(
    r"(pat|subj|user|cust|client|member|acc|order|case|rec|row|loan|emp|person)[a-z]*(id|no|num|nbr)"
)
_CATEGORY_WORDS = frozenset({"type", "category", "region", "site", "race", "ethnicity", "state", "country"})
_SPECIAL = re.compile(r"9+[6-9]|9|8{2,}|7{2,}|6{3,}")  # as surveys and registers mark "unknown" or "never"


def skipped_early(name: str, column: Column) -> str | None:
    """Why to leave out a long column of text that hardly repeats, judged from a sample."""
    if not isinstance(column, Cells) or len(column.texts) <= max(1000, len(column) / 2):
        return None
    sample = profile_column(name, column[:: len(column) // 300])
    return (reason_to_skip(sample) or _UNIQUE_TEXT) if sample.source.kind == "text" else None


def reason_to_skip(profile: Profile) -> str | None:
    """Why a column is no feature unless the user asks for it, if it is not."""
    source, distinct = profile.source, profile.distinct
    if source.kind == "text":
        levels = source.levels[:: len(source.levels) // 200 + 1]
        if sum(_DATE.fullmatch(level) is not None for level in levels) >= 0.8 * len(levels) > 0:
            return _DATES
        return _UNIQUE_TEXT if len(distinct) > max(profile.filled / 2, 10) and not source.ordered else None
    if source.kind != "number" or len(distinct) < 3 or source.unit or source.censored:
        return None
    words = name_words(source.name)
    ends = {words[0], words[-1]}
    if (ends & _DATE_WORDS and distinct[0] > 10_000) or (ends & _TIME_WORDS and _unix_times(distinct)):
        return _DATES
    if (distinct[:100] % 1).any() or (distinct % 1).any():
        return None
    if _digits_are_dates(distinct):
        return _DATES
    if len(distinct) > 10 and not profile.coded and _numbers_identify(profile, words):
        return f"it looks like an identifier or a code ({len(distinct):,} values in {profile.filled:,} rows)"
    return None


def _unix_times(distinct: np.ndarray) -> bool:
    """Whether all lie from 1990 to 2049, in seconds since 1970 or a finer unit."""
    return any(6.3e8 * unit < distinct[0] and distinct[-1] < 2.5e9 * unit for unit in (1, 1e3, 1e6, 1e9))


def _digits_are_dates(distinct: np.ndarray) -> bool:
    """Whether all read as 20200131, or all as 202001."""
    if distinct[0] >= 1900_01_01 and distinct[-1] <= 2099_12_31:
        distinct, days = np.divmod(distinct, 100)
        if not 1 <= days.min() <= days.max() <= 31:
            return False
    return bool(
        distinct[0] >= 1900_01
        and distinct[-1] <= 2099_12
        and 1 <= (distinct % 100).min() <= (distinct % 100).max() <= 12
    )


def _numbers_identify(profile: Profile, words: list[str]) -> bool:
    distinct, filled = profile.distinct, profile.filled
    share, long = len(distinct) / filled, np.median(distinct) >= 1e5
    keyed = words[-1] in _KEY_WORDS or _JOINED_KEY.fullmatch(words[-1]) is not None
    if (
        (words[-1] in CODE_WORDS and len(distinct) > 20)
        or (share > 0.5 and "id" in words)
        or (keyed and (share > 0.5 or long))
    ):
        return True
    # Measurements over so narrow a range would repeat: chance alone gives filled^2 / (2 range) equal pairs.
    if share == 1 and distinct[-1] - distinct[0] < min(2 * filled, filled**2 / 20):
        return True
    # Long numbers that hardly repeat, with no name to say otherwise or issued roughly in order.
    unnamed = re.fullmatch(r"column\d+", profile.source.name) is not None
    return bool(
        share > 0.8 and long and (unnamed or 0.75 < np.mean(np.diff(profile.typed.values) > 0) < 0.98)
    )


def column_notices(profile: Profile, options: ColumnOptions, advice: Advice) -> Iterator[str]:
    """What the reader should know about how a column was read."""
    found = (_text_notices if profile.source.kind == "text" else _number_notices)(profile, options, advice)
    return (f"Column {profile.source.name!r} {notice}." for notice in found)


def _text_notices(profile: Profile, options: ColumnOptions, advice: Advice) -> Iterator[str]:
    source = profile.source
    if source.spellings:
        shown = ", ".join(
            f"{text!r} as {source.levels[int(source.position(text))]!r}" for text in source.spellings[:3]
        )
        yield f"spells a category in several ways: read {shown}"
    if len(
        alike := [
            level
            for level in source.levels
            if len(level) > 2 and np.isnan(source.by_key[spelling_key(level)])
        ]
    ):
        yield f"has {limits.listing(alike, 4)}, which are each common, and so are different categories"
    if options.order and (unranked := source.levels[source.ordered :]):
        yield f"has {limits.listing(unranked)}, which are not in its order, and so meet no threshold"
    words = [
        level
        for level, number in zip(source.levels, parse_numbers(source.levels), strict=True)
        if np.isnan(number)
    ]
    if 0 < len(words) < len(source.levels) / 2 and not options.order and not options.categorical:
        kind = "ordered categories" if source.ordered else "categories"
        blank = (
            ""
            if source.ordered
            else f". If that means a blank, use {advice.missing(source.name, [*source.missing, *words[:8]])}"
        )
        yield f"is read as {kind}, not numbers, because it has {limits.listing(words)}{blank}"


def _number_notices(profile: Profile, options: ColumnOptions, advice: Advice) -> Iterator[str]:
    name, values = profile.source.name, profile.distinct
    if profile.coded:
        yield f"is read as categories, as its name suggests codes. Otherwise use {advice.quantity(name)}"
    if profile.source.levels or profile.source.kind != "number" or len(values) < 3:
        return
    if profile.source.censored:
        yield "has limits such as '>60' or '<5', so it gets only the thresholds that they decide"
    if codes := _special_codes(values, profile.counts):
        shown = [format_number(code) for code in codes]
        yield (
            f"has {', '.join(shown)} apart from its other values, as codes for 'unknown' often are. "
            f"To read {'them as blanks' if len(codes) > 1 else 'it as a blank'}, use "
            f"{advice.missing(name, [*profile.source.missing, *shown])}"
        )
    if not options.only_names:
        return
    whole = len(values) <= MAX_CODES and not (values % 1).any()
    if whole and name_words(name)[-1] in _CATEGORY_WORDS | CODE_WORDS:
        yield f"is read as a quantity. If its numbers are codes, use {advice.categorical(name)}"
    # 1990 to 2049 as a spreadsheet counts days.
    if len(values) > 10 and ((values[0] >= 32_874 and values[-1] <= 54_789) or _unix_times(values)):
        yield (
            f"runs from {values[0]:.0f} to {values[-1]:.0f}, as dates do when they are saved as numbers. "
            f"If it holds dates, use {advice.drop(name)}"
        )
    elif (
        len(values) == profile.filled > 50
        and 1e7 <= np.median(values) >= values[-1] / 4
        and not (values % 1).any()
    ):
        yield f"has long whole numbers that never repeat. If it is an identifier, use {advice.drop(name)}"


def _special_codes(values: np.ndarray, counts: np.ndarray) -> list[float]:
    """The few values at either end that look like codes: -7 and -8, 999, or 0 for a cholesterol."""
    codes = []
    below, rest = values[values < 0].tolist(), values[values >= 0]
    if 0 < len(below) <= 4 and len(rest) >= 3 and all(value % 1 == 0 for value in below):
        apart = (
            below[-1] < -1
            and rest[-1] > -below[-1] / 1e4
            and (len(rest) < 2 or -below[-1] > 1.5 * (rest[1] - rest[0]) or rest[0] > 0)
        )
        if apart or (below == [-1] and len(rest) >= 10):
            codes += below
    elif (
        len(values) > 20
        and _SPECIAL.fullmatch(format_number(-values[0]))
        and values[0] < 3 * min(values[1], -30)
    ):
        codes.append(float(values[0]))
    elif len(values) > 20 and values[0] == 0 and counts[0] > 1 and values[1] > 0.3 * np.median(values):
        codes.append(0.0)
    top = len(values)
    while top > max(len(values) - 4, 2) and _SPECIAL.fullmatch(format_number(values[top - 1])):
        top -= 1
    for first in range(top, len(values)):
        if values[first] >= 1.5 * values[first - 1] > 0 and (counts[first:].sum() > 1 or values[first] > 99):
            return codes + values[first:].tolist()
    return codes


def giveaway_notices(
    profile: Profile, events: np.ndarray, weights: np.ndarray | None, advice: Advice
) -> list[str]:
    """A notice if the column's categories, or its best single threshold, all but fix the label."""
    sample = _sample(len(events), 5 * SAMPLE_ROWS)
    values, events = np.nan_to_num(profile.typed.values[sample], nan=np.inf), events[sample]
    weights = None if weights is None else weights[sample]
    distinct, rows = tally(values, weights)
    hits = np.zeros(len(rows))
    found, counts = tally(values[events], None if weights is None else weights[events])
    hits[np.searchsorted(distinct, found)] = counts
    total, rate = rows.sum(), hits.sum() / rows.sum()
    if len(values) < 20 or not 0 < rate < 1:
        return []

    def between(group_hits: np.ndarray, group_rows: np.ndarray) -> np.ndarray:
        return np.asarray((group_hits - rate * group_rows) ** 2 / np.maximum(group_rows, total * 1e-12))

    filled = np.isfinite(distinct)
    if profile.source.levels or filled.sum() < 2:
        # Chance alone explains one row's worth of variance per category.
        explained = between(hits, rows).sum() - (len(rows) - 1) * rate * (1 - rate) * total / len(events)
    else:
        below_hits, below = np.cumsum(hits[filled]), np.cumsum(rows[filled])
        split = between(below_hits, below) + between(below_hits[-1] - below_hits, below[-1] - below)
        explained = split.max() + between(hits[~filled], rows[~filled]).sum()
    share = explained / (total * rate * (1 - rate))
    if share < GIVEAWAY:
        return []
    return [
        f"Column {profile.source.name!r} almost gives away the label: alone it explains {min(share, 1):.0%} "
        f"of its variance. If it is not known before the outcome, use {advice.drop(profile.source.name)}."
    ]


def plain_notices(problem: Problem, advice: Advice = PYTHON) -> tuple[str, ...]:
    """Notices on columns that are used as they are: identifiers, dates, codes and giveaways."""
    rows = _sample(problem.n_rows, SAMPLE_ROWS)
    events, weights = problem.y[rows], None if problem.weights is None else problem.weights[rows]
    notices = []
    for j, name in enumerate(problem.feature_names):
        profile = profile_column(name, problem.X[rows, j])
        if profile.coded or (reason := reason_to_skip(profile)) is not None:
            kind = "codes" if profile.coded else "dates" if reason == _DATES else "an identifier"
            notices.append(f"Column {name!r} looks like {kind}. If so, use {advice.drop(name)}.")
        notices += giveaway_notices(profile, events, weights, advice)
    return tuple(notices)


def _sample(n_rows: int, size: int) -> np.ndarray | slice:
    return (
        slice(None)
        if n_rows <= size
        else np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False))
    )
