"""Guess which columns are identifiers or dates, and so no features unless the user asks for them."""

from __future__ import annotations

import re

import numpy as np

from lcpa.base.columns import Cells, Column
from lcpa.front.features.profiles import CODE_WORDS, Profile, name_words, profile_column

_UNIQUE_TEXT = "it looks like an identifier or free text, as it differs in most rows"
DATES = "it holds dates, which do better as a number such as an age"
_MONTH = r"(jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]{0,6}\.?"
_DAY = r"\d{1,2}(st|nd|rd|th)?"
_YEAR, _MONTH_NUMBER = r"(19|20)\d\d", r"(0?[1-9]|1[0-2])"
_DATE_FORMS = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}",  # 2020-01-31, 31.1.20
    r"\d\d?[- ](?!thr|bis|and|und|tot)[^\W\d]{3,9}\.?[- ]\d{2,4}",  # 31 janvier 2020, but no range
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
            return DATES
        return _UNIQUE_TEXT if len(distinct) > max(profile.filled / 2, 10) else None
    if source.kind != "number" or len(distinct) < 3 or source.unit == "%" or source.censored:
        return None
    words = name_words(source.name)
    ends = {words[0], words[-1]}
    usual = distinct[1:-1] if len(distinct) > 10 else distinct  # either end may be a code for a blank
    if (ends & _DATE_WORDS and usual[0] > 10_000) or (ends & _TIME_WORDS and unix_times(usual)):
        return DATES
    if (distinct % 1).any():
        return None
    if _digits_are_dates(usual):
        return DATES
    if len(distinct) > 10 and not profile.coded and _numbers_identify(profile, words):
        return f"it looks like an identifier or a code ({len(distinct):,} values in {profile.filled:,} rows)"
    return None


def unix_times(distinct: np.ndarray) -> bool:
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
