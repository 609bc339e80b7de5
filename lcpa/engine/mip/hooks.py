"""The user's own cuts and heuristic. Both see a point of the master by column name, in natural units."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np

from lcpa.base import limits
from lcpa.core.adapter import AdapterError, Row, UserCut, Vector
from lcpa.engine.mip import audit, queries
from lcpa.engine.mip.formulation import row_of
from lcpa.engine.mip.master import Master


class Hooks:
    def __init__(self, master: Master) -> None:
        self.run, self.master = master.run, master
        self.given = self.run.settings.user_cuts is not None or self.run.settings.user_heuristic is not None
        self.rows: list[Row] = []
        self._sources: list[UserCut] = []
        self._offered: set[bytes] = set()

    @cached_property
    def _columns(self) -> dict[str, int]:
        """A master of supports has no loss or intercept, and points only where a constraint needs them."""
        master = self.master
        shown = master.used.tolist() if master.supports_only else range(len(master.names))
        return {master.names[j]: j for j in shown}

    def consult(self, x: Vector) -> list[Row]:
        """Run the heuristic at `x`, and return those of the user's cuts that cut `x` off."""
        settings, master = self.run.settings, self.master
        if not self.given:
            return []
        natural = master.natural(x).tolist()
        values = MappingProxyType({name: natural[j] for name, j in self._columns.items()})
        if settings.user_heuristic is not None and (points := settings.user_heuristic(values)) is not None:
            self._offer(points)
        cuts = None if settings.user_cuts is None else settings.user_cuts(values)
        first = len(self.rows)
        for cut in [cuts] if isinstance(cuts, UserCut) else cuts or ():
            if audit.clearly_cuts_off(row := self._row(cut), x):
                self.rows.append(row)
                self._sources.append(cut)
                queries.count_cut(self.run, "user")
        self._check(first, audit.clearly_cuts_off)
        return self.rows[first:]

    @contextmanager
    def checking(self) -> Iterator[None]:
        """Check every cut against the best model when the block ends. A cut that is invalid, by however
        little, also explains a false bound, which is then not the adapter's fault."""
        try:
            yield
        except AdapterError:
            self._check(0, lambda row, x: audit.miss(row, x) > audit.OVERSHOOT / 10)
            raise
        self._check(0, audit.clearly_cuts_off)

    def _check(self, first: int, breaks: Callable[[Row, Vector], bool]) -> None:
        """Refuse a cut from the `first` on that the best model breaks."""
        if len(self.rows) == first:
            return
        for best in self.master.witnesses()[:1]:
            for row, cut in zip(self.rows[first:], self._sources[first:], strict=True):
                if breaks(row, best):
                    raise ValueError(
                        f"user_cuts gave {cut}, which the best model breaks. A cut must hold for every "
                        "feasible model as good as the best known: give a rule to Problem(constraints=...)"
                    ) from None

    def _row(self, cut: Any) -> Row:
        if not isinstance(cut, UserCut) or not isinstance(cut.terms, Mapping):
            raise ValueError(f"user_cuts must give lcpa.core.adapter.UserCut objects, not {cut!r}")
        master = self.master
        low, high = limits.real(cut.low, "a cut's low"), limits.real(cut.high, "a cut's high")
        terms = {
            self._column(name): limits.real(weight, f"{name!r} in a cut", -limits.MAX_VALUE, limits.MAX_VALUE)
            for name, weight in cut.terms.items()
        }
        weight = terms.pop(master.loss, 0.0)
        if not weight:
            return master.constraint_row(row_of(terms, low, high))
        side, other = (low, high) if weight > 0 else (high, low)
        if math.isfinite(other) or not math.isfinite(side):
            raise ValueError(f"a cut that names the loss must be a lower limit on it, and no more: {cut}")
        slopes = np.zeros(len(master.names))
        slopes[list(terms)] = [-value / weight for value in terms.values()]
        return master.loss_row(side / weight, slopes)

    def _column(self, name: str) -> int:
        if name in self._columns:
            return self._columns[name]
        if name in self.master.names:
            raise ValueError(
                f"this master holds only supports, so no cut can name {name!r}: use cuts='lattice'"
            )
        raise ValueError(
            f"a cut names {name!r}, which is no column; {limits.suggestion(str(name), self._columns)}"
        )

    def _offer(self, given: Any) -> None:
        problem, domain = self.run.problem, self.run.domain
        if not isinstance(given, Mapping):
            raise ValueError(f"user_heuristic must give None or a dict of points by feature, not {given!r}")
        points = np.zeros(problem.n_features)
        for feature, value in given.items():
            name = f"the points that user_heuristic gave {feature!r}"
            j = problem.index_of(feature)
            points[j] = (limits.real if problem.continuous[j] else limits.whole)(value, name, -math.inf)
        inside = ((domain.low[:-1] <= points) & (points <= domain.high[:-1])).all()
        if inside and points.tobytes() not in self._offered:
            self._offered.add(points.tobytes())
            self.run.explore(queries.task_of_whole_points(self.run, points))
