"""How a MIP solver's bound on the master becomes a bound on the objective, and when that search is over.

This trusts the solver, and the master and cuts of `lcpa.engine.mip`: every model under the cutoff that has
not been offered must be a point of the master, at a cost no higher than its objective.
"""

import math
from collections.abc import Callable, Iterable
from typing import Protocol

from lcpa.core import tolerances
from lcpa.core.adapter import Ending
from lcpa.engine.certified.conclusions import raise_bound
from lcpa.engine.certified.run import Point, Run

# A point of the master whose cost is this close to the cutoff needs no cut.
ACCEPT = tolerances.OPTIMAL / 10
# Taken off a bound that leaves a gap, where it costs nothing, for the tolerances of the solver's LP.
SOLVER_ERROR = tolerances.OPTIMAL


class Costs(Protocol):
    """What a master's costs mean."""

    supports_only: bool  # they only rank the supports
    enlargement: float  # above 1, their units are too coarse to tell a cost from the cutoff within ACCEPT

    def objective(self, cost: float) -> float:
        """A cost of the master, as a bound on the objective."""


class Claims:
    """The bounds taken so far. `audit` raises if a known model belies a bound on the master's cost."""

    def __init__(self, run: Run, costs: Costs, audit: Callable[[float], None]) -> None:
        self._run, self._costs, self._audit = run, costs, audit
        # Then the proof is that the master runs out of points, so no point of it is accepted.
        self.exhaustive = run.settings.cuts == "all" or run.state.pool_size > 1 or costs.enlargement > 1
        self.closed = False  # the solver has nothing left to do
        self.stuck = False  # a point could not be cut off, so the solver's later bounds mean nothing
        self.highest = -math.inf  # of the solver's bounds, as an objective

    def finished(self) -> bool:
        return self.closed or self.stuck or self._run.state.out_of_rounds() or self._run.stopped()

    def believe(self, cost: float, ending: Ending = Ending.STOPPED) -> None:
        """Take a solver's bound on the master, unless a known model belies it."""
        # A master of supports has a cost that only ranks, so only its infeasibility says anything of loss.
        if self.stuck or (self._costs.supports_only and cost < math.inf):
            return
        bound, cutoff = self._costs.objective(cost), self._run.cutoff
        if bound > self._run.objective or bound == math.inf:
            self._audit(cost)
        # An unfinished search does not get to claim the whole proof by a bound that no witness could check.
        if ending is not Ending.STOPPED or bound <= cutoff + tolerances.OPTIMAL:
            self.highest = max(self.highest, min(bound, cutoff))
            self._prove(bound if bound >= cutoff - 2 * ACCEPT else bound - SOLVER_ERROR)

    def relax_without(self, refuted: Iterable[int]) -> Point:
        """Models with a refuted feature have been offered, so the relaxation without those features bounds
        all the others. Return its point."""
        bound, point = self._run.relax((), refuted)
        self._prove(bound)
        return point

    def _prove(self, bound: float) -> None:
        """Pass on a bound on every model that has not been offered."""
        cutoff = self._run.cutoff
        self.closed |= (
            bound > cutoff or bound == math.inf or (not self.exhaustive and bound >= cutoff - 2 * ACCEPT)
        )
        raise_bound(self._run, math.inf if bound > cutoff else bound)

    def is_belied(self) -> bool:
        """Whether a model has been found under an earlier bound of the solver's."""
        cutoff = self._run.cutoff
        return cutoff < self.highest - tolerances.OPTIMAL * max(1.0, abs(cutoff))
