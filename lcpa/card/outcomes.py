"""What happened to some rows, in the one form that every figure reads: an event or none, and a weight.

Censoring is allowed for by the weights alone. They are estimated afresh for any part of the rows, such as a
subgroup, a fold or a resample, so the weighted event rate of each is its own Kaplan-Meier risk.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lcpa.base.censoring import Flags, Floats, by_horizon
from lcpa.base.weights import WeightKind


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Labels with their `given_weights`, and for a time to event the follow-up and the horizons.

    With `times`, a label says whether the follow-up ended in the event, and figures are for the last horizon.
    `offset` holds each row's own log-odds, for a card that has an offset.
    """

    labels: Flags
    given_weights: Floats | None = None
    kind: WeightKind = "counts"
    times: Floats | None = None
    horizons: tuple[float, ...] = ()
    offset: Floats | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Any) -> Outcomes:
        by_row = {name: getattr(self, name) for name in ("labels", "given_weights", "times", "offset")}
        return replace(self, **{name: each[rows] for name, each in by_row.items() if each is not None})

    @property
    def horizon(self) -> float | None:
        return self.horizons[-1] if self.horizons else None

    @cached_property
    def events(self) -> Flags:
        """The rows that were seen to have the event, by the horizon if there is one."""
        return self.labels if self.times is None else self.labels & (self.times <= self.horizons[-1])

    @cached_property
    def censored(self) -> Flags:
        """The rows whose follow-up ended before the horizon without the event."""
        if self.times is None:
            return np.zeros(len(self), dtype=bool)
        return ~self.labels & (self.times < self.horizons[-1])

    @cached_property
    def steps(self) -> np.ndarray:
        """The order in which follow-up ended: at each time the events in one step, and then the censored."""
        assert self.times is not None
        return np.asarray(2 * np.unique(self.times, return_inverse=True)[1] + ~self.labels)

    @cached_property
    def any_censored(self) -> bool:
        return self.times is not None and bool(self.censored.any(where=self._live))

    @cached_property
    def reached(self) -> bool:
        """Whether the risk by the horizon is known, which it is not if the longest follow-up is censored."""
        if self.times is None or not self.any_censored:
            return True
        longest = self.times.max(initial=0, where=self._live)
        return not (self.censored & (self.times == longest)).any(where=self._live)

    @cached_property
    def weights(self) -> Floats | None:
        """The weights under which a mean over `events` allows for censoring. A censored row has none."""
        if self.times is None or not self.any_censored:
            return self.given_weights
        return by_horizon(self.times, self.labels, self.given_weights, self.horizons[-1]).weights

    @cached_property
    def cases(self) -> Floats:
        """How many independent cases each row is: its count, or else 1, or 0 if it has no weight."""
        if self.given_weights is None:
            return np.ones(len(self))
        return self.given_weights if self.kind == "counts" else (self.given_weights > 0).astype(float)

    def case_weights(self, weights: Floats | None) -> Floats:
        """The weight of one of each row's cases, where the row has `weights` in all."""
        if weights is None:
            return np.ones(len(self))
        return np.divide(weights, self.cases, out=np.zeros(len(self)), where=self.cases > 0)

    def squares(self, weights: Floats | None) -> Floats:
        """For each row, the sum of its cases' squared weights, with which its part of a variance goes."""
        return self.cases * self.case_weights(weights) ** 2

    @property
    def sampled(self) -> bool:
        """Whether cases can differ in `weights`, so that intervals need `squares`."""
        return self.any_censored or (self.kind == "sampling" and self.given_weights is not None)

    def total(self, rows: Any = True) -> int:
        """The number of cases, in all or among some rows."""
        if self.given_weights is None:
            return len(self) if rows is True else int(np.count_nonzero(rows))
        return round(float(self.cases.sum(where=rows)))

    def mean(self, values: np.ndarray) -> float:
        """Of something that every row shows, censored or not, such as its risk."""
        return float(np.average(values, weights=self.given_weights))

    @property
    def _live(self) -> Any:
        return True if self.given_weights is None else self.given_weights > 0
