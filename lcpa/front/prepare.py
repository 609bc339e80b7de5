"""From a raw table and its labels to a Problem: the one path of the estimator, folds and command line."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from lcpa.base import labels, limits
from lcpa.base.arrays import Matrix, as_weights
from lcpa.base.bits import BitMatrix, pack_column
from lcpa.base.censoring import as_endings, as_times
from lcpa.base.columns import Column, Columns, as_cells
from lcpa.base.weights import as_rows
from lcpa.card.conditions import Rule
from lcpa.card.editing import from_zero
from lcpa.card.scorecard import Scorecard
from lcpa.card.wording import either
from lcpa.constraints import Constraint
from lcpa.core.by_feature import DEFAULT_COEF_BOUNDS
from lcpa.core.constraints import checked_features
from lcpa.core.problem import Problem
from lcpa.core.result import Result
from lcpa.front.directions import with_directions
from lcpa.front.features.advice import PYTHON, OptionWording
from lcpa.front.features.binarize import Learner
from lcpa.front.features.by_column import ByColumn, ColumnNames, opposites_wanted
from lcpa.front.features.options import Binning
from lcpa.front.features.plain import continuous_feature, plain_features
from lcpa.front.follow_up_columns import copy_notice, without_follow_up
from lcpa.front.targets import chosen_reference, with_reference

#: A binarised table of more values than this is a `BitMatrix`, not an array of bytes.
MAX_BYTES = 1 << 27


@dataclass(frozen=True)
class Prepared:
    """A problem, the rules that made its features, and notices on the columns.

    `rules` is None if each feature is a column of plain numbers. `names` holds the cards' `outcome`,
    `display_names` and `units`, where those were given. `reference` is the fitted model whose risks the
    problem has, if it has a model's. `settings` are added to the cards', which `from_zero` counts from 0.
    """

    problem: Problem
    rules: tuple[Rule, ...] | None
    notices: tuple[str, ...]
    names: Mapping[str, Any] = field(default_factory=dict)
    reference: Any = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    from_zero: bool = False

    @property
    def binarized(self) -> bool:
        """Whether the features are conditions on the columns."""
        return self.rules is not None and any(rule.test != "value" for rule in self.rules)

    def attach(self, result: Result) -> Result:
        """The result of solving `problem`, with cards that score raw rows and with the notices."""
        if self.rules is not None or self.names:
            result = result.map_cards(
                partial(_with_fields, {"rules": self.rules, **self.names}, self.settings)
            )
        if self.from_zero:
            result = result.map_cards(from_zero)
        return replace(result, notices=self.notices + result.notices)

    def solve(self, **settings: Any) -> Result:
        """`lcpa.solve`, then `attach`."""
        from lcpa.engine.solve import solve

        return self.attach(solve(self.problem, **settings))


def _with_fields(fields: Mapping[str, Any], settings: Mapping[str, Any], card: Scorecard) -> Scorecard:
    return card.replace(**fields, settings={**card.settings, **settings})


def prepare(
    table: Any,
    y: Any = None,
    *,
    binarize: Any = False,
    columns: Mapping[str, Any] | None = None,
    feature_bounds: Mapping[Any, Any] | None = None,
    label_name: str | None = None,
    follow_up_name: str | None = None,
    outcome: str | None = None,
    advice: OptionWording = PYTHON,
    reference: Any = "auto",
    groups: Any = None,
    seed: int = 0,
    from_zero: bool = False,
    **keywords: Any,
) -> Prepared:
    """Build the Problem for a frame, a mapping of columns, or an array.

    binarize: False, True, a `Binning` or a `Binarizer`.
    columns: options by column, added to those of `binarize`. `direction`, `required`, `label` and `unit` need
        no binarising.
    feature_bounds: bounds by feature or column, for use beside one pair of `coef_bounds` for the others.
    label_name, follow_up_name, outcome: those columns' names, and what the card's title calls the event.
    advice: how messages name an option.
    reference: whose risks the card is fitted to: "additive", a scikit-learn classifier, or None for the
        labels. "auto" is the given `risks`, or else "additive" if the table is binarised or there is
        `follow_up`, or else None. With `follow_up`, the additive model is one of proportional hazards. Under
        a reference, a feature that is given no `l0_penalty` pays the reference's price for a line.
    groups, seed: for a classifier's folds, which keep each group whole. It sees `table` as it is given.
    from_zero: give each variable's lowest band 0 points, as `Scorecard.from_zero` does.
    keywords: those of `Problem`. A column's name stands for its features. `scale` is by default "free" if the
        table is binarised, and otherwise 1. It is 1 too with a `loss`, and with `intercept_bounds`, which a
        free scale ignores. A column of the table that holds the `follow_up` is no feature. `continuous` names
        columns, each of which stays one feature even if the table is binarised. In a mapping of
        `point_penalty`, None stands for every other feature that is not continuous.
    """
    raw, reference = table, chosen_reference(reference, bool(binarize), keywords)
    binning = _as_binning(binarize)
    binning = replace(binning, columns={**binning.columns, **(columns or {})})
    table = Columns(table, keywords.pop("feature_names", None))
    printed = {
        "outcome": outcome,
        "display_names": {name: option.label for name, option in binning.columns.items() if option.label},
        "units": {name: option.unit for name, option in binning.columns.items() if option.unit},
    }
    follow_up = keywords.get("follow_up")
    follow_up_name = follow_up_name or labels.label_name(follow_up)
    if follow_up_name not in table:  # it may still have a unit
        binning = replace(binning, columns={k: v for k, v in binning.columns.items() if k != follow_up_name})
    given = keywords.pop("constraints", None) or ()
    constraints = [
        _with_groups(each, table) for each in ([given] if isinstance(given, Constraint) else given)
    ]
    shared, own = keywords.pop("coef_bounds", DEFAULT_COEF_BOUNDS), dict(feature_bounds or {})
    if isinstance(shared, Mapping):
        own.update(shared)
        shared = DEFAULT_COEF_BOUNDS
    penalties = dict(keywords["l0_penalty"]) if hasattr(keywords.get("l0_penalty"), "items") else {}
    variables, costs = keywords.pop("variables", None), keywords.pop("point_penalty", None)
    own_costs = [name for name in costs if name is not None] if isinstance(costs, Mapping) else []
    continuous = _continuous_columns(keywords.pop("continuous", None), table, binning)
    has_loss = keywords.get("loss") is not None
    bounded_intercept = keywords.get("intercept_bounds") is not None
    if keywords.get("scale") is None:
        keywords["scale"] = "free" if binarize and not (bounded_intercept or has_loss) else 1.0

    notices: tuple[str, ...] = ()
    settings, band_limits = dict[str, Any](), list[Constraint]()
    if binarize:
        names = ColumnNames(table)
        read_events = labels.as_events if follow_up is None else as_endings
        learner = Learner(
            binning,
            None if y is None else read_events(y, keywords.get("positive"), table.shape[0])[0],
            as_rows(as_weights(keywords.get("sample_weight"), table.shape[0]), keywords.get("weights_are")),
            advice,
            names.mentioned(constraints, [*own, *penalties, *own_costs]),
            opposites_wanted(shared, own, names, binning, bounded_intercept, costs),
        )
        # Of two equal features one can go, unless some setting tells them apart.
        by_name = constraints or own or penalties or own_costs or variables
        told_apart = by_name or keywords.get("max_variables") is not None
        drop_copies = not (told_apart or binning.restricts_card)
        times = None if follow_up is None else as_times(follow_up, table.shape[0])
        barred = partial(copy_notice, times=times, times_name=follow_up_name)
        rules, X, notices, band_limits = _binarized_features(table, learner, drop_copies, barred, continuous)
        if binning.min_band is not None:
            total = table.shape[0] if learner.weights is None else float(learner.weights.sum())
            settings["min_band"] = binning.least_in_band(total)
    else:
        rules, X = plain_features(table, binning, advice)

    by_column = ByColumn(rules)
    if penalties:
        keywords["l0_penalty"] = by_column.spread(penalties)
    problem = _problem(
        X,
        y,
        feature_names=[rule.name for rule in rules],
        coef_bounds=by_column.bounds(shared, own, binning, advice, continuous),
        point_penalty=by_column.point_costs(costs, continuous),
        continuous=continuous or None,
        constraints=[restated for each in constraints for restated in by_column.restate(each)]
        + by_column.option_constraints(binning)
        + band_limits,
        variables=by_column.variables(variables) or None,
        **keywords,
    )
    problem.label_name = label_name or problem.label_name
    if problem.follow_up is not None:
        problem.follow_up = replace(problem.follow_up, name=follow_up_name)
    if not binarize:
        optioned = [name for name, option in binning.columns.items() if not option.only_names]
        problem, notices = without_follow_up(problem, {*own, *optioned, *(binning.features or ())}, advice)
    problem = with_directions(problem, rules, binning)
    plain = not binarize and not any(rule.source.unit for rule in rules)
    penalty = keywords.get("l0_penalty")
    aimed = with_reference(
        problem, reference, rules=rules, table=raw, l0_penalty=penalty, groups=groups, seed=seed
    )
    printed = {key: text for key, text in printed.items() if text}
    notices += aimed.notices
    return Prepared(
        aimed.problem, None if plain else rules, notices, printed, aimed.reference, settings, from_zero
    )


def prepare_matrix(
    X: Any, y: Any, *, reference: Any = "auto", groups: Any = None, seed: int = 0, **keywords: Any
) -> Prepared:
    """`prepare` for features that are used as they are. `X` may be sparse, and is not copied."""
    reference = chosen_reference(reference, False, keywords)
    bounds, penalty = keywords.get("coef_bounds"), keywords.get("l0_penalty")
    problem, notices = without_follow_up(
        _problem(X, y, **keywords), bounds if isinstance(bounds, Mapping) else ()
    )
    aimed = with_reference(
        problem, reference, rules=None, table=X, l0_penalty=penalty, groups=groups, seed=seed
    )
    return Prepared(aimed.problem, None, notices + aimed.notices, reference=aimed.reference)


def _problem(X: Any, y: Any, **keywords: Any) -> Problem:
    """A `scale` or an `l0_penalty` of None was not given."""
    unset = [name for name in ("scale", "l0_penalty") if keywords.get(name) is None]
    return Problem(X, y, **{name: value for name, value in keywords.items() if name not in unset})


def take_rows(table: Any, rows: Any, names: Sequence[str] | None = None) -> dict[str, Any]:
    """Some rows of any table, by position, as a mapping of columns under their own or other `names`."""
    return {name: column[rows] for name, column in Columns(table, names).items()}


def _as_binning(binarize: Any) -> Binning:
    if isinstance(binarize, bool | np.bool_) or binarize is None:
        return Binning()
    binning = binarize.binning() if hasattr(binarize, "binning") else binarize
    if not isinstance(binning, Binning):
        raise ValueError(f"binarize must be True, False or a Binarizer, not {binarize!r}")
    return binning


def _continuous_columns(given: Any, table: Columns, binning: Binning) -> list[str]:
    """The columns that `continuous` names, or numbers among those that are chosen."""
    chosen, found = binning.chosen(table), []
    for column in () if given is None else checked_features(given, "continuous"):
        if not isinstance(column, str):
            column = chosen[limits.whole(column, "each index in continuous", 0, len(chosen) - 1)]
        if column not in chosen:
            advice = limits.suggestion(column, chosen)
            raise ValueError(f"continuous: there is no feature column {column!r}; {advice}")
        if options := binning.options(column).needs_binarizing:
            raise ValueError(f"column {column!r} is continuous, so it cannot have {either(options)}")
        found.append(column)
    return found


def _with_groups(constraint: Any, table: Columns) -> Any:
    """An `OperatingPoint` whose `by` names a column, with that column's values in its place."""
    if not isinstance(name := getattr(constraint, "by", None), str) or name not in table:
        return constraint
    cells = as_cells(table[name])
    return replace(constraint, by=np.array(cells.texts, dtype=object)[cells.codes], name=name)


def _binarized_features(
    table: Columns,
    learner: Learner,
    drop_copies: bool,
    barred: Callable[[str, Column], str | None],
    continuous: Collection[str],
) -> tuple[tuple[Rule, ...], Matrix, tuple[str, ...], list[Constraint]]:
    """One raw column is held at a time, and the features stay bits if they are many and none is `continuous`.

    `barred` gives a notice for a column that must be no feature.
    """
    found: dict[Any, tuple[Rule, np.ndarray]] = {}
    notices: list[str] = []
    constraints: list[Constraint] = []
    # A row of weight 0 tells no two features apart, or it would change the reference.
    live = np.zeros(table.shape[0], bool)
    live[slice(None) if learner.live is None else learner.live] = True
    live_bits = pack_column(live)
    for name in learner.binning.chosen(table):
        if name in continuous:
            if barred(name, table[name]):
                raise ValueError(f"{name!r} holds the follow-up time, so it cannot be a continuous feature")
            found[name] = continuous_feature(name, table[name])
            continue
        summary, typed = learner.learn(name, table[name])
        if notice := barred(summary.name, table[summary.name] if typed is None else typed.values):
            notices.append(notice)
            continue
        notices += summary.messages
        constraints += summary.constraints
        for rule in summary.rules:
            assert typed is not None
            bits = pack_column(rule.apply(typed.values, typed.blank))
            found.setdefault(
                hashlib.sha256((bits & live_bits).data).digest() if drop_copies else len(found), (rule, bits)
            )
        del typed
    if not found:
        raise ValueError(" ".join(["no column gives a feature.", *notices[:5]]))
    rules = tuple(rule for rule, _ in found.values())
    return rules, _as_matrix(list(found.values()), table.shape[0]), tuple(notices), constraints


def _as_matrix(features: Sequence[tuple[Rule, np.ndarray]], n_rows: int) -> Matrix:
    """From each condition's packed bits, and each continuous column's values."""
    kinds = {column.dtype for rule, column in features if rule.test == "value"}
    if not kinds:
        bits = BitMatrix([column for _, column in features], n_rows)
        return bits if n_rows * len(features) > MAX_BYTES else np.asfortranarray(bits)
    X = np.empty((n_rows, len(features)), np.result_type(np.uint8, *kinds), "F")
    for j, (rule, column) in enumerate(features):
        X[:, j] = column if rule.test == "value" else BitMatrix([column], n_rows)[:, 0]
    return X
