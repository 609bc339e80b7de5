"""What `lcpa fit` says, as text and as JSON."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from lcpa.card import fitted_to
from lcpa.card.conditions import sources_of
from lcpa.card.rendering import aligned
from lcpa.card.wording import counted, share
from lcpa.core.problem import PROBLEM_KEYWORDS, Problem
from lcpa.core.result import Result, Status, UsageTables
from lcpa.front.cli.inputs import Labels, flag
from lcpa.front.evaluation.figures import Figures
from lcpa.front.evaluation.folds import CrossValidation
from lcpa.front.evaluation.reporting import UNKNOWN_WEIGHTS
from lcpa.front.evaluation.resampling import Bootstrap
from lcpa.front.prepare import Prepared
from lcpa.front.text import points_line

_MEANING = {
    Status.OPTIMAL: "no card within these settings has a lower training objective",
    Status.GAP_LIMIT: "stopped at the gap asked for",
    Status.TIME_LIMIT: "not proved; raise --time-limit, or lower --max-size or --max-variables",
    Status.ROUND_LIMIT: "not proved; raise --max-rounds",
    Status.POOL_LIMIT: "more cards are as near than are listed; raise --limit or lower --near-optimal",
    Status.MEMORY_LIMIT: "not proved; memory ran out, so lower --threads or use fewer columns",
    Status.INTERRUPTED: "not proved; this is the best so far",
    Status.INFEASIBLE: "no card meets the settings and constraints",
    Status.HEURISTIC: "no proof was asked for",
    Status.NUMERICAL_LIMIT: "not proved; rounding error kept the gap open",
}
_PATH_KEYS = ("status", "objective", "lower_bound", "gap", "intercept", "scale", "points", "base_points")
_NEAR_OPTIMAL_LISTED = 10


@dataclass
class Findings:
    """What a fit has found so far."""

    result: Result
    path: Sequence[Result]
    training: Figures | None = None
    cv: CrossValidation | None = None
    bootstrap: Bootstrap | None = None

    @property
    def warning(self) -> str | None:
        """What to say first if the card does not beat no model."""
        return next(
            (each.warning for each in (self.cv, self.bootstrap, self.training) if each and each.warning), None
        )


def path_over(problem: Problem) -> str:
    """What --path raises step by step."""
    return "size" if problem.max_variables is None else "variables"


def data(title: str, labels: Labels, prepared: Prepared) -> str:
    """What was read."""
    features = counted(prepared.problem.n_features, "candidate feature")
    if prepared.binarized:
        features += f" from {counted(len(sources_of(prepared.rules or ())), 'column')}"
    return f"{title}: {counted(prepared.problem.n_rows, 'row')}, {features}\n{labels}"


def outcome(found: Findings, problem: Problem) -> str:
    """The card, its alternatives and its certificate."""
    result = found.result
    parts = [] if result.model is None else [str(result.model)]
    if result.usage is not None and result.pool:
        parts += _near_optimal(result, result.usage)
    elif len(result.pool) > 1:
        parts.append(f"Pool\n{_ranked(result.pool)}")
    if found.path:
        parts.append(_path(found.path, problem))
    meaning = _MEANING[result.status]
    if result.status == Status.OPTIMAL and problem.risks is not None:
        meaning = "no card within these settings has a lower objective"
    lines = [f"Status: {result.status.value}, in {result.stats.seconds:.2f} s ({meaning})"]
    if result.model is not None:
        bound = f", lower bound {result.lower_bound:.8f}, gap {_gap(result)}"
        known = result.lower_bound > 0 or result.gap == 0
        lines.append(f"Objective {result.objective:.8f}{bound if known else ', with no lower bound'}")
        lines += fitted_to.objective_lines(result.model)
    if result.conflict:
        causes = (flag(cause) if cause in PROBLEM_KEYWORDS else cause for cause in map(str, result.conflict))
        lines += ["These cannot hold together:", *(f"  {cause}" for cause in causes)]
    return "\n" + "\n\n".join([*parts, "\n".join(lines)])


def as_dict(found: Findings, labels: Labels, prepared: Prepared) -> dict[str, Any]:
    """The object that --json prints."""
    data = {"warning": found.warning, **found.result.to_dict()}
    data |= {"label": labels.name, "event": list(labels.event), **labels.to_dict()}
    data["features"] = prepared.problem.n_features
    if found.path:
        name = f"max_{path_over(prepared.problem)}"
        data["path"] = [{name: limit} | _path_dict(step) for limit, step in enumerate(found.path, 1)]
    data["notices"] += found.training.notices if found.training else ()
    data["notices"] += [UNKNOWN_WEIGHTS] if found.training and prepared.problem.weights_are is None else ()
    data["training"] = None if found.training is None else found.training.to_dict()
    return data | {name: each.to_dict() for name in ("cv", "bootstrap") if (each := getattr(found, name))}


def _near_optimal(result: Result, usage: UsageTables) -> list[str]:
    complete = "all that there are" if result.status == Status.OPTIMAL else "perhaps not all"
    title = f"{counted(len(result.pool), 'near-optimal card')} ({complete})"
    title += f"; the best {_NEAR_OPTIMAL_LISTED}" if len(result.pool) > _NEAR_OPTIMAL_LISTED else ""
    rows = [
        (name, share(use.share), f"{use.least:+.6g} to {use.most:+.6g}")
        for name, use in usage.variables.items()
        if use.share
    ]
    table = aligned([("variable", "share of cards", "points"), *rows], words=0)
    return [f"{title}\n{_ranked(result.pool[:_NEAR_OPTIMAL_LISTED])}", table]


def _ranked(cards: Sequence[Any]) -> str:
    rows = [(str(rank), f"{card.objective:.6f}", points_line(card)) for rank, card in enumerate(cards, 1)]
    return aligned([("rank", "objective", "points"), *rows])


def _gap(result: Result) -> str:
    return "under 0.01%" if 0 < result.gap < 1e-4 else f"{result.gap:.2%}"


def _path(steps: Sequence[Result], problem: Problem) -> str:
    """Under risks, each step also has the share of their gain that it keeps, and its loss on the labels."""
    over, on_risks = path_over(problem), problem.risks is not None
    rows = [(over, "objective", "gap", *("gain kept", "log loss on labels") * on_risks, "points")]
    for limit, step in enumerate(steps, 1):
        if (card := step.model) is None:
            rows.append((str(limit), *["-"] * (len(rows[0]) - 2), step.status.value))
            continue
        kept = "-" if card.gain_kept is None else f"{card.gain_kept:.0%}"
        figures = (kept, f"{card.log_loss:.4f}") if on_risks else ()
        rows.append((str(limit), f"{step.objective:.6f}", _gap(step), *figures, points_line(card)))
    return f"{'Size path' if over == 'size' else 'Path over variables'}\n{aligned(rows)}"


def _path_dict(step: Result) -> dict[str, Any]:
    data = step.to_dict()
    figures = {"gain_kept": step.gain_kept, "log_loss": step.model and step.model.log_loss}
    return {key: data[key] for key in _PATH_KEYS if key in data} | figures
