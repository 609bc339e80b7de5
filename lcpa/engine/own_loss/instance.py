"""A problem's data, for a loss that the user gives."""

from typing import Any, Self

from lcpa.core.problem import Problem
from lcpa.engine.clock import Clock
from lcpa.engine.data.design import Design
from lcpa.engine.data.instance import Instance
from lcpa.engine.data.packing import pack
from lcpa.engine.own_loss.searcher import LossSearcher
from lcpa_ext.records import Host, Stopped, Timer


class LossInstance(Instance):
    """Packed columns. No rows are merged, since the loss may treat each in its own way. `table` has no
    weight, and serves only to propagate the constraints."""

    design: Design

    @classmethod
    def of(cls, problem: Problem, clock: Clock | None = None) -> Self:
        def check() -> None:
            if clock is not None and clock.stopped():
                raise Stopped

        instance = cls(problem, pack(problem.X, check), Instance.without_weight(problem).table)
        instance.design = Design(problem.X)
        return instance

    def searcher(self, problem: Problem, host: Host | None, timer: Timer) -> Any:
        """A `LossSearcher`, which answers the same calls as the kernels' `Searcher`."""
        assert host is not None
        return LossSearcher(problem, self, self.design, host, timer)
