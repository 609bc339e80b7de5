"""What a solve returns."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple

from lcpa.core import tolerances

if TYPE_CHECKING:
    from lcpa.card.scorecard import Scorecard


class Status(StrEnum):
    """Why a solve ended. The lower bound is valid under every status."""

    OPTIMAL = "optimal"
    GAP_LIMIT = "gap_limit"
    TIME_LIMIT = "time_limit"
    INTERRUPTED = "interrupted"
    INFEASIBLE = "infeasible"
    HEURISTIC = "heuristic"
    NUMERICAL_LIMIT = "numerical_limit"


def relative_gap(objective: float, lower_bound: float) -> float:
    """(objective - lower_bound) / objective: 0 within the tolerance, and infinite with no model."""
    if objective == math.inf:
        return math.inf
    difference = objective - lower_bound
    if difference <= tolerances.OPTIMAL:
        return 0.0
    return difference / objective if objective > 0 else math.inf


def finite_or_none(value: float) -> float | None:
    """JSON has no infinity."""
    return float(value) if math.isfinite(value) else None


class TraceEntry(NamedTuple):
    """The state of a solve after the objective or the bound changed."""

    seconds: float
    objective: float
    lower_bound: float

    @property
    def gap(self) -> float:
        return relative_gap(self.objective, self.lower_bound)


@dataclass
class Stats:
    """The work that a solve did."""

    nodes: int = 0
    cuts: dict[str, int] = field(default_factory=dict)  # by kind
    solver_seconds: float = 0.0  # inside a MIP solver
    core_seconds: float = 0.0  # everything else
    seconds: float = 0.0
    kernel: str = ""  # the kernel path that ran
    ctrl_c: bool = False  # it was pressed, even if too late to change the status
    task_seconds: list[float] = field(default_factory=list, repr=False)  # one per parallel subproblem


@dataclass(frozen=True, repr=False)
class Result:
    """The best model found, and how far from the optimum it can be."""

    status: Status
    objective: float  # recomputed from the data; infinite with no model
    lower_bound: float  # never above the optimum; infinite when infeasible
    model: "Scorecard | None"
    pool: Sequence["Scorecard"]  # distinct supports, best first
    trace: Sequence[TraceEntry]
    stats: Stats
    notices: tuple[str, ...] = ()
    conflict: tuple[Any, ...] = ()  # when infeasible: constraints or settings that cannot hold together

    @property
    def gap(self) -> float:
        return relative_gap(self.objective, self.lower_bound)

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
            "pool": [{"objective": card.objective, **_summary(card)} for card in self.pool],
            "notices": list(self.notices),
            "conflict": [str(cause) for cause in self.conflict],
            "stats": asdict(self.stats),
            "trace": [{k: finite_or_none(v) for k, v in entry._asdict().items()} for entry in self.trace],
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
        elif self.status != Status.INFEASIBLE:
            lines.append(f"No feasible model is known; lower bound {self.lower_bound:.8f}")
        if self.conflict:
            lines += ["These cannot hold together:", *(f"  {cause}" for cause in self.conflict)]
        return "\n".join(lines + [f"Note: {notice}" for notice in self.notices])


def _summary(card: "Scorecard") -> dict[str, Any]:
    points = {name: int(value) for name, value in zip(card.feature_names, card.coef, strict=True) if value}
    return {"intercept": card.intercept, "scale": card.scale, "points": points}
