"""What a solve returns."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from functools import partial
from typing import Any, NamedTuple, Self

from lcpa.base.lazy import LazySequence
from lcpa.card import fitted_to
from lcpa.card.scorecard import Scorecard
from lcpa.core import tolerances

_CARDS_KEPT = 100  # a larger pool builds each card when it is asked for


class Status(StrEnum):
    """Why a solve ended. The lower bound is valid under every status."""

    OPTIMAL = "optimal"
    GAP_LIMIT = "gap_limit"
    TIME_LIMIT = "time_limit"
    ROUND_LIMIT = "round_limit"
    POOL_LIMIT = "pool_limit"
    MEMORY_LIMIT = "memory_limit"
    INTERRUPTED = "interrupted"
    INFEASIBLE = "infeasible"
    HEURISTIC = "heuristic"
    NUMERICAL_LIMIT = "numerical_limit"


def relative_gap(objective: float, lower_bound: float) -> float:
    """(objective - lower_bound) / |objective|: 0 within the tolerance, and infinite with no model."""
    if objective == math.inf:
        return math.inf
    difference = objective - lower_bound
    if difference <= tolerances.OPTIMAL:
        return 0.0
    return difference / abs(objective) if objective else math.inf


def finite_or_none(value: float) -> float | None:
    """JSON has no infinity."""
    return float(value) if math.isfinite(value) else None


class _Bounds(NamedTuple):
    seconds: float
    objective: float
    lower_bound: float


class TraceEntry(_Bounds):
    """(seconds, objective, lower_bound) after one of the bounds changed, with the work done until then."""

    nodes: int
    cuts: int

    def __new__(
        cls, seconds: float, objective: float, lower_bound: float, nodes: int = 0, cuts: int = 0
    ) -> Self:
        entry = super().__new__(cls, seconds, objective, lower_bound)
        entry.nodes, entry.cuts = nodes, cuts
        return entry

    @property
    def gap(self) -> float:
        return relative_gap(self.objective, self.lower_bound)

    def to_dict(self) -> dict[str, float | None]:
        """Plain values, ready for JSON."""
        return {name: finite_or_none(value) for name, value in self._asdict().items()} | vars(self)


@dataclass
class Stats:
    """The work that a solve did."""

    nodes: int = 0
    rounds: int = 0  # of cuts
    cuts: dict[str, int] = field(default_factory=dict)  # by kind
    solver_seconds: float = 0.0  # inside a MIP solver
    core_seconds: float = 0.0  # everything else
    seconds: float = 0.0
    kernel: str = ""  # the kernel path that ran
    ctrl_c: bool = False  # it was pressed, even if too late to change the status
    task_seconds: list[float] = field(default_factory=list, repr=False)  # one per parallel subproblem


class Usage(NamedTuple):
    """The share of cards that use a feature or variable, and the least and most points that they give it."""

    share: float
    least: int
    most: int


class UsageTables(NamedTuple):
    """By name, the most used first."""

    features: dict[str, Usage]
    variables: dict[str, Usage]


@dataclass(frozen=True, repr=False)
class Result:
    """The best model found, and how far from the optimum it can be."""

    status: Status
    objective: float  # recomputed from the data; infinite with no model
    lower_bound: float  # never above the optimum; infinite when infeasible
    model: Scorecard | None
    pool: Sequence[Scorecard]  # best first
    trace: Sequence[TraceEntry]
    stats: Stats
    notices: tuple[str, ...] = ()
    conflict: tuple[Any, ...] = ()  # when infeasible: constraints or settings that cannot hold together
    usage: UsageTables | None = None  # from `near_optimal`

    @property
    def gap(self) -> float:
        return relative_gap(self.objective, self.lower_bound)

    @property
    def gain_kept(self) -> float | None:
        """The card's `gain_kept`; None with no card."""
        return None if self.model is None else self.model.gain_kept

    def map_cards(self, change: Callable[[Scorecard], Scorecard]) -> Result:
        """A copy with `change` applied to each card. A large pool keeps `change`, and is pickled with it."""
        if self.model is None:
            return self
        pool = build_pool(self.pool, change, with_alternatives=bool(self.model.alternatives))
        return replace(self, model=pool[0], pool=pool)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON. Infinities become None."""
        model = self.model
        return {
            "status": self.status.value,
            "objective": finite_or_none(self.objective),
            "lower_bound": finite_or_none(self.lower_bound),
            "gap": finite_or_none(self.gap),
            **(dict.fromkeys(("intercept", "scale", "points")) if model is None else _summary(model)),
            "label": None if model is None else model.label_name,
            "event": None if model is None or model.event is None else list(model.event),
            "fitted_to": None if model is None else fitted_to.as_dict(model),
            "pool": [{"objective": card.objective, **_summary(card)} for card in self.pool],
            **({} if self.usage is None else {"usage": _usage_as_dict(self.usage)}),
            "notices": list(self.notices),
            "conflict": [str(cause) for cause in self.conflict],
            "stats": asdict(self.stats),
            "trace": [entry.to_dict() for entry in self.trace],
        }

    def __repr__(self) -> str:
        return (
            f"Result(status={self.status.value!r}, objective={self.objective:.10g}, "
            f"lower_bound={self.lower_bound:.10g}, gap={self.gap:.3g})"
        )

    def __str__(self) -> str:
        lines = [] if self.model is None else [str(self.model), ""]
        lines.append(f"Status: {self.status.value}, after {self.stats.seconds:.2f} s")
        if self.model is not None:
            lines.append(
                f"Objective {self.objective:.8f}, lower bound {self.lower_bound:.8f}, gap {self.gap:.2%}"
            )
            lines += fitted_to.objective_lines(self.model)
        elif self.status != Status.INFEASIBLE:
            lines.append(f"No feasible model is known; lower bound {self.lower_bound:.8f}")
        if self.usage is not None and self.pool:
            lines += ["", f"Of {len(self.pool):,} near-optimal cards:"]
            lines += [
                f"  {use.share:6.1%} use {name}, with {use.least:+} to {use.most:+} points"
                for name, use in self.usage.variables.items()
                if use.share
            ]
        if self.conflict:
            lines += ["These cannot hold together:", *(f"  {cause}" for cause in self.conflict)]
        return "\n".join(lines + [f"Note: {notice}" for notice in self.notices])


def build_pool(
    sources: Sequence[Any], build: Callable[[Any], Scorecard], with_alternatives: bool
) -> Sequence[Scorecard]:
    """The cards built from `sources`, of which the first may carry the others as its alternatives."""
    if len(sources) == 0:
        return []
    small = len(sources) <= _CARDS_KEPT
    others = list(map(build, sources[1:])) if small else LazySequence(sources[1:], build)
    best = build(sources[0])
    if with_alternatives and others:
        best = best.replace(alternatives=others)
    return [best, *others] if small else LazySequence(range(len(sources)), partial(_member, best, others))


def _member(best: Scorecard, others: Sequence[Scorecard], rank: int) -> Scorecard:
    return others[rank - 1] if rank else best


def _usage_as_dict(usage: UsageTables) -> dict[str, Any]:
    return {
        kind: {name: use._asdict() for name, use in table.items()} for kind, table in usage._asdict().items()
    }


def _summary(card: Scorecard) -> dict[str, Any]:
    decision = {} if card.cutoff is None else {"cutoff": card.cutoff, "rates": list(card.rates)}
    base = {"base_points": card.base_points} if card.base_points else {}
    return {"intercept": card.intercept, "scale": card.scale, "points": card.points, **base, **decision}
