"""One self-contained HTML file: the card as a calculator, what was proved, and how well it predicts."""

from __future__ import annotations

import base64
import hashlib
import math
from typing import Any

import jinja2

import lcpa
from lcpa.base.files import PathLike, check_writable, write_atomic
from lcpa.card.layout import percent
from lcpa.card.rendering import visible
from lcpa.core.result import Result
from lcpa.front import charts
from lcpa.front.evaluation.figures import evaluate
from lcpa.front.evaluation.folds import CrossValidation
from lcpa.front.report import content
from lcpa.front.report.drawing import Drawing

#: The cards of a pool that the page lists.
MAX_POOL = 20


def write_report(
    path: PathLike,
    result: Result,
    X: Any,
    y: Any,
    *,
    positive: Any = None,
    sample_weight: Any = None,
    cv: CrossValidation | None = None,
    source: str | None = None,
) -> None:
    """Write the report on a solve, entirely or not at all. It holds counts and figures, but no rows.

    Parameters
    ----------
    result : from `solve`, or an estimator's `result_`
    X, y, positive, sample_weight : the training rows, as `evaluate` takes them. Other rows are labelled so.
    cv : from `cross_validate`, to add held-out figures
    source : a name for the table
    """
    if not isinstance(result, Result):
        raise ValueError(f"result must be a Result, such as result_, not a {type(result).__name__}")
    if result.model is None:
        raise ValueError(f"there is no card to report on: the status is {result.status.value}")
    check_writable(path)
    card = result.model.replace(alternatives=result.pool[1:MAX_POOL])
    figures = evaluate(card, X, y, positive=positive, sample_weight=sample_weight, pool=True)
    objective = figures.log_loss.value + card.settings.get("l0_penalty", 0.0) * card.size
    training = math.isclose(objective, result.objective, rel_tol=1e-6, abs_tol=1e-8)
    label = "Training rows" if training else "Given rows"
    plots = charts.calibration(figures, cv, label), charts.roc(figures, cv, label), charts.bounds(result)
    page = _render(
        result=result,
        card=card,
        layout=card.layout(),
        figures=figures,
        cv=cv,
        source=source,
        label=label,
        training=training,
        weighted=sample_weight is not None,
        plots=[Drawing(chart) for chart in plots],
    )
    write_atomic(path, page)


def _render(**context: Any) -> str:
    loader = jinja2.PackageLoader(__name__, "")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(percent=percent, visible=visible)
    script, style = (loader.get_source(environment, name)[0] for name in ("calculator.js", "page.css"))
    # The page's policy lets it run this one script, and load nothing.
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return environment.get_template("page.html").render(
        context, content=content, script=script, style=style, digest=digest, version=lcpa.__version__
    )
