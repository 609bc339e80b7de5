"""One self-contained HTML file: the card as a calculator, how well it predicts, and what was proved."""

from __future__ import annotations

import base64
import hashlib
import math
from collections.abc import Sequence
from typing import Any

import jinja2

from lcpa.base.columns import is_frame
from lcpa.base.files import PathLike, check_writable, write_atomic
from lcpa.base.numerals import format_number
from lcpa.base.version import __version__
from lcpa.card import fitted_to
from lcpa.card.layout import column_title, flagged_scores, lay_out, percent
from lcpa.card.rendering import visible
from lcpa.card.scorecard import Scorecard
from lcpa.card.wording import points_text, share
from lcpa.core.result import Result
from lcpa.front import charts
from lcpa.front.evaluation.comparison import Comparison
from lcpa.front.evaluation.figures import Evaluation, evaluate
from lcpa.front.evaluation.folds import CrossValidation
from lcpa.front.evaluation.resampling import Bootstrap
from lcpa.front.report import content
from lcpa.front.report.drawing import Drawing
from lcpa.front.report.limits_text import limits_text
from lcpa.front.report.proof_text import proof_text
from lcpa.front.report.questions import questions
from lcpa.front.report.two_cards import as_compared, two_cards
from lcpa.front.text import figure, score_range, share_range, weight

#: The cards of a pool that the page lists.
MAX_POOL = 20


def write_report(
    path: PathLike,
    result: Result | Scorecard,
    X: Any,
    y: Any,
    *,
    positive: Any = None,
    sample_weight: Any = None,
    weights_are: str | None = None,
    unseen: str = "error",
    follow_up: Any = None,
    horizon: Any = None,
    offset: Any = None,
    risk_groups: Any = None,
    score_groups: Any = None,
    by: Any = None,
    by_name: str | None = None,
    evaluation: Evaluation | None = None,
    cv: CrossValidation | None = None,
    bootstrap: Bootstrap | None = None,
    comparison: Comparison | None = None,
    names: Sequence[str] | None = None,
    source: str | None = None,
    notices: Sequence[str] = (),
) -> None:
    """Write the report on a card, entirely or not at all. It holds counts and figures, but no rows.

    Parameters
    ----------
    result : from `solve`, or an estimator's `result_`; or any card that gives risks or is in `comparison`
    X, y, positive, sample_weight, weights_are, unseen, follow_up, horizon, offset, risk_groups, score_groups,
        by : as `evaluate` takes them. Other rows than the training rows are labelled so.
    by_name : what the subgroups of `by` are by
    evaluation : from `evaluate` with this card and these rows, to be shown in place of working it out again
    cv, bootstrap, comparison : from `cross_validate`, `bootstrap` and `compare`, to add their figures
    names : of the two cards in `comparison`
    source, notices : a name for the table, and notes on how it was read
    """
    for name, given, kind in (
        ("evaluation", evaluation, Evaluation),
        ("cv", cv, CrossValidation),
        ("bootstrap", bootstrap, Bootstrap),
        ("comparison", comparison, Comparison),
    ):
        if not (given is None or isinstance(given, kind)):
            raise ValueError(f"{name} must be a {kind.__name__}, not a {type(given).__name__}")
    card, solved = _card_of(result, comparison), result if isinstance(result, Result) else None
    check_writable(path)
    others = solved.pool[1:MAX_POOL] if solved else card.alternatives[: MAX_POOL - 1]
    keywords = {"positive": positive, "sample_weight": sample_weight, "unseen": unseen}
    keywords |= {"weights_are": weights_are, "follow_up": follow_up, "horizon": horizon, "offset": offset}
    if evaluation is not None and repr(evaluation.card) != repr(card):
        raise ValueError("evaluation is of another card")
    figures = evaluation or _evaluated(
        card, others, X, y, **keywords, by=by, risk_groups=risk_groups, score_groups=score_groups
    )
    label = "Training rows" if figures.fitted_rows else "Given rows"
    plots = {
        "calibration": charts.calibration(figures, cv, label),
        "decision": charts.decision(figures, cv, label),
    }
    if not math.isnan(figures.auc.value):
        plots["roc"] = charts.roc(figures, cv, label)
    if figures.horizon is not None:
        plots["kaplan_meier"] = charts.kaplan_meier(figures)
    if solved and solved.lower_bound > 0:
        plots["bounds"] = charts.bounds(solved)
    asked = questions(card, X)
    page = _render(
        card=card,
        text=lay_out(card, asked.variables),
        borrowed=solved is None and card is not result,
        clashes=asked.clashes,
        left_out=content.left_out([card], X, figures.skipped),
        pair=comparison and two_cards(comparison, names, card, X),
        figures=figures,
        cv=cv,
        bootstrap=bootstrap,
        comparison=comparison,
        proof=proof_text(card, solved),
        limits=limits_text(card) if card.certificate else None,
        warnings=list(
            dict.fromkeys(each.warning for each in (cv, bootstrap, figures) if each and each.warning)
        ),
        notices=list(dict.fromkeys([*notices, *(solved.notices if solved else ())])),
        pool=figures.pool[:MAX_POOL],
        pool_size=len(solved.pool) if solved else len(card.alternatives) + 1,
        source=source,
        by_name=by_name or (None if is_frame(by) else getattr(by, "name", None)),
        label=label,
        training=figures.fitted_rows,
        counts=content.score_counts(figures),
        plots={name: Drawing(chart) for name, chart in plots.items()},
    )
    write_atomic(path, page)


def _card_of(result: Any, comparison: Comparison | None) -> Scorecard:
    if not isinstance(result, Result | Scorecard):
        raise ValueError(f"result must be a Result or a Scorecard, not a {type(result).__name__}")
    if isinstance(result, Scorecard):
        card = as_compared(result, comparison) if comparison else result
        card.check_calibrated()
        return card
    if result.model is None:
        raise ValueError(f"there is no card to report on: the status is {result.status.value}")
    result.model.check_calibrated()
    return result.model


def _evaluated(card: Scorecard, others: Any, X: Any, y: Any, **keywords: Any) -> Evaluation:
    """With the pool, unless the table lacks a column or holds a value that only another card needs."""
    figures = evaluate(card, X, y, **keywords)
    try:
        pooled = (
            evaluate(card.replace(alternatives=others), X, y, pool=True, **keywords) if others else figures
        )
    except ValueError:
        return figures
    return pooled if pooled.rows == figures.rows else figures


def _render(**context: Any) -> str:
    loader = jinja2.PackageLoader(__name__, "")
    environment = jinja2.Environment(
        loader=loader,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: visible(value) if type(value) is str else value,
    )
    environment.filters.update(
        figure=figure,
        number=format_number,
        share=share,
        percent=percent,
        weight=weight,
        points=points_text,
        share_range=share_range,
    )
    environment.globals.update(
        content=content,
        score_range=score_range,
        least_rows=charts.LEAST_ROWS,
        fitted_to=fitted_to,
        column_title=column_title,
        flagged_scores=flagged_scores,
    )
    script, style = (loader.get_source(environment, name)[0] for name in ("calculator.js", "page.css"))
    # The page's policy lets it run this one script, and load nothing.
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return environment.get_template("page.html").render(
        context, script=script, style=style, digest=digest, version=__version__
    )
