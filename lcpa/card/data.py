"""What a card holds: all that scoring, printing, the exports and the model file need to know."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lcpa.base import limits
from lcpa.base.arrays import as_offset, default_names
from lcpa.base.censoring import as_horizons
from lcpa.base.lazy import LazySequence
from lcpa.base.numerals import round_outwards
from lcpa.card.calibration import sigmoid
from lcpa.card.conditions import Rule, Source, sources_of
from lcpa.card.horizons import checked_shares, earlier_log_odds, time_text
from lcpa.card.wording import either

Range = tuple[float, float, bool]  # least, most, and whether every value is whole

_LARGEST = 1e100  # of a scale, an intercept or a range: no product of these overflows
_MAX_BASE_POINTS = 10**9
_LEAST_GAIN = 1e-12  # a smaller one is rounding error


@dataclasses.dataclass(frozen=True, eq=False, repr=False, init=False)
class CardData:
    """A risk score: ``score = base_points + x . coef`` and ``risk = sigmoid(scale * (score + intercept))``.

    Attributes
    ----------
    coef : the points, one integer per feature; read-only. They are floats if any feature is `continuous`.
    continuous : the indices of the features whose points may be any real number
    intercept, scale : the intercept is an int if it is whole. Both are None on a card that is not
        calibrated. The scale is negative where a higher score means a lower risk, as in credit scoring.
    base_points : part of every score; 0 except on the credit scale, and after `from_zero`
    has_offset, offset_name : whether each row brings log-odds of its own, which are added after the scale and
        without which there is no risk; and their column
    scores_only : whether the card was fitted under a loss of one's own, so that its scale and intercept are
        that loss's, and give no risks
    feature_names : by default the rules' names, or x0, x1, ...
    label_name, event : the label column, and its values that mean the event
    horizons, follow_up_name : for a time to event, the times by which the card gives risks, and the column of
        follow-up. The scale and the intercept are those of the last horizon. Other cards have no horizons.
    hazard_shares : for each horizon, the cumulative hazard by then over that by the last
    outcome, display_names, units : how the printed card calls the event, and each column and its unit
    cutoff, rates : under an `OperatingPoint`, the least score that is flagged, and its training "sensitivity"
        and "specificity" in each "group" (None for all rows)
    objective : what the solve minimised: the loss against the labels or the risks, plus the penalties
    penalty : the penalties' part of that; by default what `settings` charge for the used features
    log_loss : against the training labels, whatever the card was fitted to
    ranges : by index of a used feature, the span of its training values, rounded outwards
    means : by index of a used feature, its weighted mean in training; empty if unknown
    rules : how raw columns become features, one rule per feature; an unused feature's may be None
    settings, certificate : of the solve that found the card
    alternatives : the rest of that solve's pool
    """

    coef: NDArray[Any]
    continuous: tuple[int, ...]
    intercept: float | Any  # or None; `Any` spares callers a check where the card comes from a solve
    scale: float | Any
    base_points: int
    has_offset: bool
    offset_name: str | None
    scores_only: bool
    feature_names: tuple[str, ...]
    label_name: str | None
    event: tuple[Any, ...] | None
    horizons: tuple[float, ...]
    hazard_shares: tuple[float, ...]
    follow_up_name: str | None
    outcome: str | None
    display_names: dict[str, str]
    units: dict[str, str]
    cutoff: float | None
    rates: tuple[dict[str, Any], ...]
    objective: float | None
    penalty: float
    log_loss: float | None
    ranges: dict[int, Range]
    means: dict[int, float]
    rules: tuple[Any, ...] | None
    settings: dict[str, Any]
    certificate: dict[str, Any]
    alternatives: Sequence[Self]

    def __init__(
        self,
        coef: ArrayLike,
        intercept: float | None,
        scale: float | None = 1.0,
        feature_names: Sequence[str] | None = None,
        *,
        continuous: Iterable[int] = (),
        base_points: int = 0,
        has_offset: bool = False,
        offset_name: str | None = None,
        scores_only: bool = False,
        label_name: str | None = None,
        event: Sequence[Any] | None = None,
        horizons: Sequence[float] = (),
        hazard_shares: Sequence[float] = (),
        follow_up_name: str | None = None,
        outcome: str | None = None,
        display_names: Mapping[str, str] | None = None,
        units: Mapping[str, str] | None = None,
        cutoff: float | None = None,
        rates: Sequence[Mapping[str, Any]] = (),
        objective: float | None = None,
        penalty: float | None = None,
        log_loss: float | None = None,
        ranges: Mapping[int, Range] | None = None,
        means: Mapping[int, float] | None = None,
        rules: Sequence[Rule | None] | None = None,
        settings: Mapping[str, Any] | None = None,
        certificate: Mapping[str, Any] | None = None,
        alternatives: Sequence[Self] = (),
    ) -> None:
        points, continuous = _checked_points(coef, continuous)
        if outcome is not None and not isinstance(outcome, str):
            raise ValueError(f"outcome must be text, not {outcome!r:.80}")
        horizons = as_horizons(horizons) if np.size(horizons) else ()
        vars(self).update(
            coef=points,
            continuous=continuous,
            intercept=None if intercept is None else _whole_if_it_is(intercept, "intercept"),
            scale=None if intercept is None else _checked_scale(scale),
            base_points=limits.whole(base_points, "base_points", -_MAX_BASE_POINTS, _MAX_BASE_POINTS),
            has_offset=bool(has_offset),
            offset_name=offset_name if has_offset else None,
            scores_only=bool(scores_only) and intercept is not None,
            outcome=outcome,
            display_names=_checked_texts(display_names, "display_names"),
            units=_checked_texts(units, "units"),
            cutoff=None if cutoff is None else _whole_if_it_is(cutoff, "cutoff"),
            rates=tuple(map(_checked_rates, rates)),
            feature_names=_checked_names(feature_names, rules, len(points)),
            label_name=label_name,
            event=None if event is None else tuple(np.array(event, dtype=object).ravel().tolist()),
            horizons=horizons,
            hazard_shares=checked_shares(hazard_shares, horizons),
            follow_up_name=follow_up_name,
            objective=None if objective is None else limits.real(objective, "objective"),
            log_loss=None if log_loss is None else limits.real(log_loss, "log_loss"),
            ranges={int(j): _widened(*span) for j, span in (ranges or {}).items()},
            means={int(j): limits.real(v, "a mean", -_LARGEST, _LARGEST) for j, v in (means or {}).items()},
            rules=None if rules is None else tuple(rules),
            settings=dict(settings or {}),
            certificate=dict(certificate or {}),
            alternatives=alternatives if isinstance(alternatives, LazySequence) else tuple(alternatives),
        )
        self._check_rules()
        vars(self)["penalty"] = (
            self._cost_of_features() if penalty is None else limits.real(penalty, "penalty")
        )

    def _cost_of_features(self) -> float:
        own = self.settings.get("feature_penalties") or {}
        return math.fsum(own.get(name, self.settings.get("l0_penalty", 0.0)) for name in self.points)

    def _check_rules(self) -> None:
        if self.rules is None:
            return
        if len(self.rules) != len(self.coef):
            raise ValueError(f"there are {len(self.rules):,} rules for {len(self.coef):,} features")
        for j in self.support:
            rule = self.rules[j]
            if not isinstance(rule, Rule) or rule.name != self.feature_names[j]:
                raise ValueError(f"feature {self.feature_names[j]!r} has points, but no rule of that name")
            if j in self.continuous and (rule.test, rule.source.kind) != ("value", "number"):
                raise ValueError(f"{rule.name!r} is a condition, so it cannot be continuous")

    def replace(self, **fields: Any) -> Self:
        """A copy with some attributes changed. A changed model loses what was proved of the old one.

        New points also lose the old calibration. Only a scale that was set, not fitted, is kept, and only
        beside a new intercept.
        """
        if "coef" in fields:
            kept = self.scale if self.scale in (1, self.settings.get("scale")) else None
            fields = {"intercept": None, "scale": kept if "intercept" in fields else None, **fields}
        if fields.keys() & {"intercept", "scale", "base_points"}:
            lost = dict.fromkeys(("objective", "penalty", "log_loss", "certificate"))
            fields = {**lost, "alternatives": (), **fields}
            if fields.get("scale") is not None and fields.get("intercept", self.intercept) is None:
                raise ValueError("a scale gives no risks without an intercept: give both")
        if self.higher_is_safer and fields.get("intercept", self.intercept) is None:
            # With no scale to show the direction, the settings keep it until the card is recalibrated.
            fields["settings"] = {**(fields.get("settings", self.settings) or {}), "higher_is_safer": True}
        new = dataclasses.replace(self, **fields)
        if self.cutoff is None or "cutoff" in fields:
            return new
        same_scores = "coef" not in fields or new.points == self.points
        if same_scores and (new.base_points, new.higher_is_safer) == (self.base_points, self.higher_is_safer):
            return new
        return dataclasses.replace(new, cutoff=None, rates=())  # it would flag other cases

    @property
    def calibrated(self) -> bool:
        """Whether the card has a scale and an intercept that give risks."""
        return self.intercept is not None and not self.scores_only

    @property
    def horizon(self) -> float | None:
        """The last of `horizons`, for which the points were chosen; None if the card has none."""
        return self.horizons[-1] if self.horizons else None

    @property
    def higher_is_safer(self) -> bool:
        """Whether the risk falls as the score rises. An edited card keeps the direction that it had."""
        return self.scale < 0 if self.calibrated else self.settings.get("higher_is_safer") is True

    @property
    def gain_kept(self) -> float | None:
        """For a card that was fitted to risks, the share of their gain over no model that it keeps.

        Both gains are in cross-entropy with those risks. It is None if there are no risks, or no gain.
        """
        target = self.settings.get("fitted_to") or {}
        gain = target.get("constant_loss", 0) - target.get("least_loss", math.inf)
        if self.objective is None or gain <= _LEAST_GAIN:
            return None
        return min(round((target.get("constant_loss", 0) - self.objective + self.penalty) / gain, 9), 1) + 0.0

    @property
    def title(self) -> str:
        """What the card gives the risk of, and by when."""
        return self.title_by(self.horizons[-1:])

    def title_by(self, horizons: Sequence[float]) -> str:
        """The title for these horizons."""
        if self.scores_only:
            return f"Score for {self.outcome}" if self.outcome else "Score"
        unit = self.units.get(self.follow_up_name or "")
        when = f" by {time_text(horizons, self.follow_up_name, unit)}" if horizons else ""
        label = self.display_names.get(self.label_name or "", self.label_name)
        if self.outcome or not self.event or (label is None and self.event[0] is True):
            return f"Risk of {self.outcome or label or 'the event'}{when}"
        return f"Risk that {label or 'the label'} = {either(self.event)}{when}"

    @property
    def support(self) -> tuple[int, ...]:
        """The indices of the used features."""
        return tuple(np.flatnonzero(self.coef).tolist())

    @property
    def size(self) -> int:
        """The number of used features."""
        return int(np.count_nonzero(self.coef))

    @property
    def points(self) -> dict[str, Any]:
        """The points of each used feature, by name: ints, or floats where they are not whole."""
        return {self.feature_names[j]: int_if_whole(self.coef.item(j)) for j in self.support}

    @property
    def used_rules(self) -> tuple[Rule, ...]:
        """The rule of each used feature. Without binarising, it is the value of the column of that name."""
        if self.rules is None:
            return tuple(Rule(Source(name)) for name in self.points)
        return tuple(self.rules[j] for j in self.support)

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that a table needs to be scored."""
        return tuple(source.name for source in sources_of(self.used_rules))

    @property
    def variables(self) -> dict[str, list[int]]:
        """For each used variable, the positions of its features in `support`.

        A variable is a raw column, or on a card without rules a group from `Problem(variables=...)`.
        """
        declared = self.settings.get("variables", {}) if self.rules is None else {}
        owners = {feature: name for name, features in declared.items() for feature in features}
        found: dict[str, list[int]] = {}
        for k, rule in enumerate(self.used_rules):
            found.setdefault(owners.get(rule.name, rule.source.name), []).append(k)
        return found

    def check_calibrated(self) -> None:
        """Raise a ValueError unless the card gives risks."""
        if self.scores_only:
            raise ValueError(
                "this card was fitted under a loss of its own, so it gives scores but no risks: "
                "recalibrate it on labelled rows"
            )
        if not self.calibrated:
            raise ValueError(
                "this card's points were typed in or edited, so it gives scores but no risks: "
                "recalibrate it on labelled rows, or give it a scale and an intercept"
            )

    def checked_offset(self, offset: Any, n_rows: int) -> NDArray[np.float64] | None:
        """One offset for each row, which must be given if and only if the card has one."""
        if offset is None and self.has_offset:
            column = f", such as the column {self.offset_name!r}" if self.offset_name else ""
            raise ValueError(
                "this card was fitted with an offset, so it gives no risks without one: "
                f"pass each row's log-odds as offset{column}"
            )
        if offset is not None and not self.has_offset:
            raise ValueError("this card was fitted without an offset, so it takes none")
        return as_offset(offset, n_rows)

    def log_odds(
        self, scores: ArrayLike, horizon: float | None = None, *, offset: Any = None
    ) -> NDArray[np.float64]:
        """The log-odds of the event at these scores, by one of `horizons` or by default the last.

        offset : for a card that `has_offset`, one number for all the scores or one for each
        """
        self.check_calibrated()
        offset = self.checked_offset(offset, np.size(scores))
        if horizon is not None and limits.real(horizon, "horizon") not in self.horizons:
            own = f"gives risks by {either(self.horizons)}" if self.horizons else "has no horizon"
            raise ValueError(f"there is no risk by {horizon:.12g}: the card {own}")
        with np.errstate(over="ignore"):
            last = self.scale * (np.asarray(scores, dtype=np.float64) + self.intercept)
        if offset is not None:
            last = last + offset.reshape(last.shape)
        if horizon is None or horizon == self.horizon:
            return last
        return earlier_log_odds(last, self.hazard_shares[self.horizons.index(horizon)])

    def risk(
        self, scores: ArrayLike, horizon: float | None = None, *, offset: Any = None
    ) -> NDArray[np.float64]:
        """The probability of the event at these scores. The arguments are those of `log_odds`."""
        return sigmoid(self.log_odds(scores, horizon, offset=offset))


def int_if_whole(value: float) -> Any:
    """So that whole points are ints, even beside a continuous feature's."""
    return int(value) if float(value).is_integer() and abs(value) < 2**53 else value


def _whole_if_it_is(value: float, name: str) -> float:
    whole: float = int_if_whole(limits.real(value, name, -_LARGEST, _LARGEST))
    return whole


def _checked_scale(scale: float | None) -> float:
    if scale is None:
        raise ValueError("an intercept gives no risks without a scale: give both")
    scale = limits.real(scale, "scale", -_LARGEST, _LARGEST)
    if abs(scale) < 1 / _LARGEST:
        raise ValueError(f"scale must be at least {1 / _LARGEST:g} in magnitude, not {scale:g}")
    return scale


def _checked_texts(texts: Any, name: str) -> dict[str, str]:
    if texts is None:
        return {}
    if not isinstance(texts, Mapping) or not all(isinstance(t, str) for t in (*texts, *texts.values())):
        raise ValueError(f"{name} must map column names to text, not be {texts!r:.80}")
    return dict(texts)


def _checked_rates(rates: Any) -> dict[str, Any]:
    if not isinstance(rates, Mapping) or rates.keys() != {"group", "sensitivity", "specificity"}:
        raise ValueError(f"each of rates must give group, sensitivity and specificity, not be {rates!r:.80}")
    shares = {name: limits.real(rates[name], name, 0, 1 + 1e-9) for name in ("sensitivity", "specificity")}
    return {"group": None if rates["group"] is None else str(rates["group"]), **shares}


def checked_points(value: Any, name: str, continuous: bool) -> float:
    """One feature's points, which are whole unless it is continuous."""
    check = limits.real if continuous else limits.whole
    return check(value, name, -limits.MAX_POINTS, limits.MAX_POINTS)


def _checked_points(coef: ArrayLike, continuous: Iterable[int]) -> tuple[NDArray[Any], tuple[int, ...]]:
    given = np.asarray(coef)
    if given.ndim != 1 or given.dtype.kind not in "iuf":
        raise ValueError(f"coef must be a list of whole numbers, one per feature, not {coef!r:.80}")
    real = {limits.whole(j, "each index in continuous", 0, len(given) - 1) for j in continuous}
    for j in np.flatnonzero(given).tolist():
        checked_points(given.item(j), "each of coef", j in real)
    points = given.astype(np.float64 if real else np.int64)
    points.flags.writeable = False
    return points, tuple(sorted(real))


class _CheckedNames(tuple[str, ...]):
    """A card's `feature_names`. A copy of the card, or another card given them, need not check them again."""


def _checked_names(given: Sequence[str] | None, rules: Sequence[Any] | None, count: int) -> tuple[str, ...]:
    if isinstance(given, _CheckedNames) and len(given) == count:
        return given
    if given is None and rules is None:
        return default_names(count)
    names = tuple(map(str, [getattr(rule, "name", rule) for rule in rules or ()] if given is None else given))
    if len(names) != count or len(set(names)) != count:
        raise ValueError(f"feature_names must be {count:,} different names, one for each of coef")
    return _CheckedNames(names)


def _widened(least: float, most: float, whole: bool) -> Range:
    """The range as a card keeps it."""
    least = limits.real(least, "the lower end of a range", -_LARGEST, _LARGEST)
    most = limits.real(most, "the upper end of a range", least, _LARGEST)
    if whole:
        least, most = float(math.floor(least)), float(math.ceil(most))
    return *round_outwards(least, most), bool(whole)
