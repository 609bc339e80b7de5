"""The record of how the objective and the bound moved, which the log and the user's callback follow."""

import math
import sys

from lcpa.core.result import TraceEntry
from lcpa.engine.certified.state import State

_HEADER = f"{'seconds':>9} {'objective':>14} {'lower bound':>14} {'gap':>9} {'nodes':>12} {'cuts':>9}"


class Trace:
    """Follows a state from the moment that it is built."""

    def __init__(self, state: State) -> None:
        self._state = state
        self.entries: list[TraceEntry] = []
        state.watch(self._record)

    def _record(self) -> None:
        state, settings = self._state, self._state.settings
        before = self.entries[-1][1:] if self.entries else (math.inf, state.problem.least_loss)
        objective = min(state.objective, before[0])  # the winner of a tie may be higher in its last digits
        now = objective, min(state.lower_bound, objective)
        if now == before:
            return
        entry = TraceEntry(state.clock.elapsed(), *now, state.stats.nodes, sum(state.stats.cuts.values()))
        if settings.verbose:
            print(*([] if self.entries else [_HEADER]), _line(entry), sep="\n", file=sys.stderr)
        self.entries.append(entry)
        if settings.callback is not None and settings.callback(entry):
            state.clock.interrupt()


def _line(entry: TraceEntry) -> str:
    gap = f"{entry.gap:.2%}" if math.isfinite(entry.gap) else "-"
    return (
        f"{entry.seconds:9.3f} {entry.objective:14.8f} {entry.lower_bound:14.8f} {gap:>9} "
        f"{entry.nodes:12,} {entry.cuts:9,}"
    )
