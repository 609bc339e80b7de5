"""What `lcpa fit` says, as text and as JSON."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from lcpa.card.conditions import sources_of
from lcpa.card.rendering import aligned
from lcpa.card.wording import counted
from lcpa.core.result import Result, Status
from lcpa.front.cli.inputs import Labels
from lcpa.front.evaluation.figures import METRICS, Figures
from lcpa.front.evaluation.folds import CrossValidation
from lcpa.front.prepare import Prepared
from lcpa.front.text import points_line

_MEANING = {
    Status.OPTIMAL: "no card within these settings has a lower training objective",
    Status.GAP_LIMIT: "stopped at the gap asked for",
    Status.TIME_LIMIT: "not proved; raise --time-limit or lower --max-size",
    Status.INTERRUPTED: "not proved; this is the best so far",
    Status.INFEASIBLE: "no card meets the settings and constraints",
    Status.HEURISTIC: "no proof was asked for",
    Status.NUMERICAL_LIMIT: "not proved; rounding error kept the gap open",
}
_PATH_KEYS = ("status", "objective", "lower_bound", "gap", "intercept", "scale", "points")


def data(title: str, labels: Labels, prepared: Prepared) -> str:
    """What was read."""
    features = counted(prepared.problem.n_features, "candidate feature")
    if prepared.rules:
        features += f" from {counted(len(sources_of(prepared.rules)), 'column')}"
    return f"{title}: {counted(prepared.problem.n_rows, 'row')}, {features}\n{labels}"


def outcome(result: Result, path: Sequence[Result]) -> str:
    """The card, its alternatives and its certificate."""
    parts = [] if result.model is None else [str(result.model)]
    if len(result.pool) > 1:
        rows = [
            (str(rank), f"{card.objective:.6f}", points_line(card))
            for rank, card in enumerate(result.pool, 1)
        ]
        parts.append("Pool\n" + aligned([("rank", "objective", "points"), *rows]))
    if path:
        steps = [_path_row(size, step) for size, step in enumerate(path, 1)]
        parts.append("Size path\n" + aligned([("size", "objective", "gap", "points"), *steps]))
    lines = [f"Status: {result.status.value}, in {result.stats.seconds:.2f} s ({_MEANING[result.status]})"]
    if result.model is not None:
        lines.append(
            f"Objective {result.objective:.8f}, lower bound {result.lower_bound:.8f}, gap {result.gap:.2%}"
        )
    if result.conflict:
        lines += ["These cannot hold together:", *(f"  {cause}" for cause in result.conflict)]
    return "\n" + "\n\n".join([*parts, "\n".join(lines)])


def figures_table(training: Figures, held_out: CrossValidation | None) -> str:
    """One line for the training rows, and one for the folds."""
    rows = [
        ("", *METRICS.values()),
        ("Training", *(f"{getattr(training, name).value:.3f}" for name in METRICS)),
    ]
    if held_out is not None:
        means = (f"{held_out.summary(name)[0]:.3f}" for name in METRICS)
        rows.append((f"Held out, {len(held_out.folds)} folds", *means))
    return aligned(rows, words=0)


def as_dict(
    result: Result,
    labels: Labels,
    prepared: Prepared,
    path: Sequence[Result],
    training: Figures | None,
    held_out: CrossValidation | None,
) -> dict[str, Any]:
    """The object that --json prints."""
    data = {**result.to_dict(), "label": labels.name, "event": list(labels.event), **labels.to_dict()}
    data["features"] = prepared.problem.n_features
    if path:
        steps = enumerate((step.to_dict() for step in path), 1)
        data["path"] = [{"max_size": size} | {key: step[key] for key in _PATH_KEYS} for size, step in steps]
    data["training"] = None if training is None else training.to_dict()
    if held_out is not None:
        data["cv"] = held_out.to_dict()
    return data


def _path_row(size: int, step: Result) -> tuple[str, ...]:
    if step.model is None:
        return str(size), "-", "-", step.status.value
    return str(size), f"{step.objective:.6f}", f"{step.gap:.2%}", points_line(step.model)
