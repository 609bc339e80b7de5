"""How a solver's bound on the master becomes a bound on the objective, and when the search is over."""

import math
from collections.abc import Callable

from lcpa.core import tolerances
from lcpa.core.adapter import AdapterError, Ending, Model
from lcpa.engine.mip import audit
from lcpa.engine.mip.master import Master

# A point of the master whose cost is this close to the cutoff needs no cut.
ACCEPT = tolerances.OPTIMAL / 10
# Taken off a bound that leaves a gap, where it costs nothing, for the tolerances of the solver's LP.
SOLVER_ERROR = tolerances.OPTIMAL


class Claims:
    """The bounds taken so far. `model` gives the master as it stands, to check them against."""

    def __init__(self, master: Master, model: Callable[[], Model]) -> None:
        self.run, self.master, self._model = master.run, master, model
        # Then the proof is that the master runs out of points, so no point of it is accepted.
        self.exhaustive = self.run.settings.cuts == "all" or self.run.progress.size > 1
        self.closed = False  # the proof is complete
        self.stuck = False  # a point could not be cut off, so the solver's later bounds mean nothing
        self._highest = -math.inf

    def finished(self) -> bool:
        return self.closed or self.stuck or self.run.out_of_rounds() or self.run.stopped()

    def believe(self, cost: float, ending: Ending = Ending.STOPPED) -> None:
        """Take a solver's bound on the master, unless a known model belies it."""
        # A master of supports has a cost that only ranks, so only its infeasibility says anything of loss.
        if self.stuck or (self.master.supports_only and cost < math.inf):
            return
        bound, cutoff = self.master.objective(cost), self.run.cutoff
        if bound > self.run.objective or bound == math.inf:
            audit.check_bound(self._model(), cost, self.master.witnesses())
        # An unfinished search does not get to claim the whole proof by a bound that no witness could check.
        if ending is not Ending.STOPPED or bound <= cutoff + tolerances.OPTIMAL:
            self._highest = max(self._highest, min(bound, cutoff))
            self.prove(bound if bound >= cutoff - 2 * ACCEPT else bound - SOLVER_ERROR)

    def prove(self, bound: float) -> None:
        """Pass on a bound on every model that has not been offered."""
        cutoff = self.run.cutoff
        self.closed |= (
            bound > cutoff or bound == math.inf or (not self.exhaustive and bound >= cutoff - 2 * ACCEPT)
        )
        self.run.raise_bound(math.inf if bound > cutoff else bound)

    def check(self) -> None:
        """A model found under an earlier bound shows that the bound was false."""
        cutoff = self.run.cutoff
        if cutoff < self._highest - tolerances.OPTIMAL * max(1.0, cutoff):
            raise AdapterError(
                f"the backend's bound, {self._highest:.12g}, is above a feasible objective, {cutoff:.12g}. "
                + audit.OWN_ROWS
            )
