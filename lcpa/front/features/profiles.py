"""Work out what a raw column holds: its kind, its distinct values, and whether it can be a feature."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

import numpy as np

from lcpa.base.columns import MISSING_MARKS, TRUTH, Cells, Column, as_cells, parse_number
from lcpa.card.conditions import Source
from lcpa.core.problem import Problem

#: A column with more distinct numbers than this holds quantities, so that a word in it is a fault.
FEW_NUMBERS = 6
#: The share of the label's variance that one column explains before it is suspected of giving it away.
GIVEAWAY = 0.85

#: Rows enough to tell what a column is like, where that only serves a notice.
SAMPLE_ROWS = 20_000

UNIQUE_TEXT = "it looks like an identifier or free text, as it differs in most rows"
_DATES = "it holds dates; turn them into a number, such as an age, to use them"
_RECENT_DAYS = (32_874, 54_789)  # the years 1990 to 2049, as a spreadsheet counts days
_FALSE_TRUE = ("false", "true")
_DATE = re.compile(r"(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}[- ][^\W\d]{3,9}\.?[- ]\d{2,4})([ T]\d.*)?")
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]* ?(%|[^\W\d]{1,6}(/\w+)?)")
_NAME_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#")
_KEY_WORDS = frozenset({"id", "key", "index", "idx", "number", "no", "nr", "code", "serial", "mrn", "#"})


@dataclass(frozen=True, eq=False)
class Profile:
    """A column of the training table, read by its `source`."""

    source: Source
    values: np.ndarray  # per row, as `Source.read` gives them
    distinct: np.ndarray  # the values that occur, ascending
    slots: np.ndarray  # per row, the value's position in `distinct`, or len(distinct) for a blank

    def tally(self, weights: np.ndarray | None) -> np.ndarray:
        """The weight of each distinct value, then that of the blanks."""
        return np.bincount(self.slots, weights, minlength=len(self.distinct) + 1).astype(float)


def profile_column(
    name: str, column: Column, missing: tuple[str, ...] = (), categorical: bool = False
) -> Profile:
    """Decide the column's kind and read it. Quantities with a stray word or infinity are an error."""
    source = _guess_source(Source(name, missing=missing), column, categorical)
    values, blank = source.read(column)
    for row in np.flatnonzero(np.isnan(values) & ~blank)[:1]:
        text = as_cells(column[row : row + 1]).texts[0]
        raise ValueError(
            f"column {name!r} holds numbers, but data row {row + 1} has {text!r}. Correct it, name it as "
            f"the column's missing code (--missing '{name}={text}'), or leave the column out (--drop)"
        )
    distinct = np.unique(values[~blank])
    if source.kind == "number" and (categorical or distinct.tolist() == [0, 1]):
        source = replace(source, levels=tuple(float(str(value)) for value in distinct))
    return Profile(replace(source, blanks=bool(blank.any())), values, distinct, _slots(values, distinct))


def _slots(values: np.ndarray, distinct: np.ndarray) -> np.ndarray:
    if len(distinct) < 1000:
        return np.searchsorted(distinct, values)  # NaN sorts last
    return np.minimum(np.unique(values, return_inverse=True)[1], len(distinct))


def _guess_source(source: Source, column: Column, categorical: bool) -> Source:
    if not isinstance(column, Cells):
        return replace(source, kind="boolean", levels=_FALSE_TRUE) if column.dtype == bool else source
    counts = np.bincount(column.codes, minlength=len(column.texts))
    numeric = ~np.isnan(column.values)
    # "-" is an answer beside "+", and a blank anywhere else.
    marks = MISSING_MARKS - {"-"} if "+" in column.texts else MISSING_MARKS
    words = [
        k
        for k in np.flatnonzero(~numeric & (counts > 0)).tolist()
        if column.texts[k].lower() not in marks and column.texts[k] not in source.missing
    ]
    if not words:
        return source
    if not categorical and numeric.sum() > FEW_NUMBERS and counts[numeric].sum() > counts[words].sum():
        return source
    kept = words + [k for k in np.flatnonzero(numeric).tolist() if column.texts[k] not in source.missing]
    kept.sort(key=lambda k: (-counts[k], column.texts[k]))
    levels = tuple(dict.fromkeys(column.texts[k] for k in kept))
    if all(level.lower() in TRUTH for level in levels):
        usual = {level.lower(): level for level in reversed(levels)}
        yes_no = (usual.get("no", "no"), usual.get("yes", "yes"))
        return replace(source, kind="boolean", levels=yes_no if usual.keys() & {"no", "yes"} else _FALSE_TRUE)
    return replace(source, kind="text", levels=levels)


def is_bulk_text(name: str, column: Column) -> bool:
    """Whether a long column is text that hardly repeats, judged without reading each of its cells."""
    if not isinstance(column, Cells) or len(column.texts) <= max(SAMPLE_ROWS, len(column) / 2):
        return False
    return _guess_source(Source(name), column[:: len(column) // 1000], categorical=False).kind == "text"


def reason_to_skip(profile: Profile) -> str | None:
    """Why a column is no feature unless the user asks for it, if it is not."""
    source, distinct = profile.source, len(profile.distinct)
    filled = int(np.count_nonzero(profile.slots < distinct))
    if source.kind == "text":
        if all(_DATE.fullmatch(level) for level in source.levels):
            return _DATES
        if distinct > 20 and all(_WITH_UNIT.fullmatch(level) for level in source.levels):
            return f"it holds numbers with a unit, such as {source.levels[0]!r}; remove the unit to use them"
        if distinct > max(filled / 2, 10):
            return UNIQUE_TEXT
    elif source.kind == "number" and distinct > 10:
        words = [word.lower() for word in _NAME_WORDS.findall(source.name)] or [""]
        if {words[0], words[-1]} & {"date", "timestamp"} and profile.distinct[0] > 10_000:
            return _DATES  # as a spreadsheet's day numbers, or seconds since 1970
        if _numbers_identify(profile, words, filled):
            return f"it looks like an identifier ({distinct:,} values in {filled:,} rows)"
    return None


def _numbers_identify(profile: Profile, words: list[str], filled: int) -> bool:
    distinct, name = profile.distinct, profile.source.name
    if (distinct % 1).any():
        return False
    share = len(distinct) / filled
    if (words[-1] == "id" and len(distinct) > 20) or (
        share > 0.5 and ("id" in words or words[-1] in _KEY_WORDS)
    ):
        return True
    # Measurements over so narrow a range would repeat: chance alone gives filled^2 / (2 range) equal pairs.
    if share == 1 and distinct[-1] - distinct[0] < min(2 * filled, filled**2 / 20):
        return True
    # Long numbers that hardly repeat, with no name to say otherwise or issued roughly in order.
    rising = float(np.mean(np.diff(profile.values) > 0))
    unnamed = re.fullmatch(r"column\d+", name) is not None
    return bool(share > 0.8 and np.median(distinct) >= 1e5 and (unnamed or 0.75 < rising < 0.98))


def day_number_notices(profile: Profile) -> list[str]:
    """A notice on numbers that may be a spreadsheet's dates, which nothing but their range gives away."""
    values, (first, last) = profile.distinct, _RECENT_DAYS
    if profile.source.kind != "number" or len(values) <= 10 or values[0] < first or values[-1] > last:
        return []
    return [
        f"Column {profile.source.name!r} runs from {values[0]:.0f} to {values[-1]:.0f}, as dates do when a "
        "spreadsheet saves them as day numbers. If it holds dates, leave it out (--drop)."
    ]


def spelling_notices(source: Source) -> list[str]:
    """What the reader should know about how a text column's cells became categories."""
    if source.kind != "text":
        return []
    notices = []
    merged = [(level, source.levels[k]) for level, k in source.positions.items() if source.levels[k] != level]
    if merged:
        shown = ", ".join(f"{level!r} as {first!r}" for level, first in merged[:3])
        notices.append(f"Column {source.name!r} spells a category in several ways: read {shown}.")
    words = [level for level in source.levels if np.isnan(parse_number(level))]
    if words and len(words) < len(source.levels) / 2:
        notices.append(
            f"Column {source.name!r} is read as categories, not numbers, because it has {words[0]!r}. "
            f"If that means a blank, use --missing '{source.name}={words[0]}'."
        )
    return notices


def giveaway_notices(profile: Profile, events: np.ndarray, weights: np.ndarray | None) -> list[str]:
    """A notice if the column's categories, or its best single threshold, all but fix the label."""
    rows = profile.tally(weights)
    hits = profile.tally(events if weights is None else events * weights)
    total, rate = rows.sum(), hits.sum() / rows.sum()
    if len(profile.values) < 20 or not 0 < rate < 1:
        return []

    def between(group_hits: np.ndarray, group_rows: np.ndarray) -> np.ndarray:
        return np.asarray((group_hits - rate * group_rows) ** 2 / np.maximum(group_rows, total * 1e-12))

    if profile.source.levels or len(profile.distinct) < 2:
        # Chance alone explains one row's worth of variance per category.
        explained = between(hits, rows).sum() - (len(rows) - 2) * rate * (1 - rate) * total / len(events)
    else:
        below_hits, below = np.cumsum(hits[:-1]), np.cumsum(rows[:-1])
        split = between(below_hits, below) + between(below_hits[-1] - below_hits, below[-1] - below)
        explained = split.max() + between(hits[-1], rows[-1])
    share = explained / (total * rate * (1 - rate))
    if share < GIVEAWAY:
        return []
    return [
        f"Column {profile.source.name!r} almost gives away the label: alone it explains {min(share, 1):.0%} "
        "of its variance. If it is not known before the outcome, leave it out (--drop)."
    ]


def plain_notices(problem: Problem) -> tuple[str, ...]:
    """Notices on columns that are used as they are: identifiers, and those that give away the label."""
    rows = np.random.default_rng(0).permutation(problem.n_rows)[:SAMPLE_ROWS]
    rows.sort()
    events, weights = problem.y[rows], None if problem.weights is None else problem.weights[rows]
    notices = []
    for j, name in enumerate(problem.feature_names):
        profile = profile_column(name, problem.X[rows, j])
        if reason_to_skip(profile) is not None:
            notices.append(f"Column {name!r} looks like an identifier. If it is one, leave it out (--drop).")
        notices += giveaway_notices(profile, events, weights)
    return tuple(notices)
