"""Keep follow-up time off a card: it is not known when a case is scored, and it gives the outcome away."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from lcpa.base.censoring import Floats
from lcpa.base.columns import Cells, Column
from lcpa.core import centring
from lcpa.core.problem import Problem
from lcpa.front.features.advice import PYTHON, OptionWording
from lcpa.front.features.left_out import FOLLOW_UP, could_be_follow_up, named_like_follow_up

_SAME_TIME = 0.999  # a column with this correlation with the follow-up is the same time, in some unit
_ROWS_COMPARED = 2000


def copy_notice(name: str, column: Column, times: Floats | None, times_name: str | None) -> str | None:
    """A notice if this column is the follow-up or a copy of it, and so must be left out."""
    if times is None:
        return None
    step = len(times) // _ROWS_COMPARED + 1
    column, times = column[::step], times[::step]
    values = column.values[column.codes] if isinstance(column, Cells) else column.astype(np.float64)
    varied = np.isfinite(values).all() and np.ptp(values) > 0 and np.ptp(times) > 0
    if name == times_name or (varied and np.corrcoef(values, times)[0, 1] >= _SAME_TIME):
        return f"Left out {name!r}: it holds the follow-up time."
    return None


def without_follow_up(
    problem: Problem, wanted: Collection[str], advice: OptionWording = PYTHON
) -> tuple[Problem, tuple[str, ...]]:
    """For columns that are used as they are: the problem with no points for follow-up time, and notices.

    A column that only looks like it is kept if it is `wanted`, or continuous, or if a constraint names it.
    """
    follow_up, notices = problem.follow_up, {}
    constrained = {j for row in problem.rows for j in (*row.coef, *row.used)}
    constrained |= set(np.flatnonzero(problem.continuous).tolist())
    for j, name in enumerate(problem.feature_names):
        notice = follow_up and copy_notice(
            name, centring.column(problem.X, j), follow_up.times, follow_up.name
        )
        suspect = not notice and name not in wanted and j not in constrained and named_like_follow_up(name)
        if suspect and could_be_follow_up(np.unique(centring.column(problem.X, j))):
            keep = f"coef_bounds={ {name: (-5, 5)} }" if advice is PYTHON else advice.keep(name)
            notice = f"Left out {name!r}: {FOLLOW_UP}. To keep it, use {keep}."
        if notice:
            notices[j] = notice
    if not notices:
        return problem, ()
    low, high = (end.copy() for end in problem.coef_bounds)
    low[list(notices)] = high[list(notices)] = 0
    return problem.replace(coef_bounds=(low, high)), tuple(notices.values())
