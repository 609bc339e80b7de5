"""The model file: a card as versioned JSON, and the checks that make a damaged one an error."""

from __future__ import annotations

import dataclasses
import json
import math
from collections import Counter
from collections.abc import Mapping
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec.structs import asdict, astuple

from lcpa.base import limits
from lcpa.base.files import PathLike, write_atomic
from lcpa.card.conditions import Rule, Source, sources_of
from lcpa.card.data import CardData, checked_points
from lcpa.card.model_schema import (
    VERSION,
    Certificate,
    File3,
    Model3,
    Rules3,
    SavedProblem,
    SavedRange,
    migrate,
)

T = TypeVar("T")

FORMAT = "lcpa scorecard"
MAX_BYTES = 64 * 2**20
_NAMED_AS_IN_THE_CARD = (
    "event",
    "has_offset",
    "scores_only",
    "horizons",
    "hazard_shares",
    "outcome",
    "display_names",
    "units",
    "settings",
    "certificate",
)


def encode(card: CardData) -> dict[str, Any]:
    """The card and its alternatives as plain data. Nothing is kept of a column that none of them uses."""
    cards: list[CardData] = [card, *card.alternatives[: limits.MAX_POOL_SIZE - 1]]
    if any(other.feature_names != card.feature_names for other in cards):
        raise ValueError("a card's alternatives must have the same features as the card")
    ranges = {j: each.ranges[j] for each in cards for j in each.support if j in each.ranges}
    means = {j: each.means[j] for each in cards for j in each.support if j in each.means}
    rules = {rule.name: rule for each in cards for rule in each.used_rules}.values()
    described = {
        "columns": [dataclasses.asdict(source) for source in sources_of(rules)],
        "features": [{"column": rule.source.name, "test": rule.test, "value": rule.value} for rule in rules],
    }
    models = [{field: getattr(each, field) for field in Model3.__struct_fields__} for each in cards]
    data = {
        "format": FORMAT,
        "version": VERSION,
        "label": card.label_name,
        "event": card.event,
        "has_offset": card.has_offset,
        "offset": card.offset_name,
        "scores_only": card.scores_only,
        "follow_up": card.follow_up_name,
        "horizons": card.horizons,
        "hazard_shares": card.hazard_shares,
        "outcome": card.outcome,
        **models[0],
        "display_names": card.display_names,
        "units": card.units,
        "certificate": card.certificate,
        "settings": card.settings,
        "alternatives": models[1:],
        "ranges": {card.feature_names[j]: asdict(SavedRange(*span)) for j, span in ranges.items()},
        "means": {card.feature_names[j]: mean for j, mean in means.items()},
        "rules": None if card.rules is None else described,
        "continuous": [card.feature_names[j] for j in card.continuous],
        "features": card.feature_names,
    }
    plain = {name: _plain(value) for name, value in data.items()}
    _check_record(plain["certificate"], plain["settings"])  # or it could not be loaded
    return plain


def decode(data: Any) -> list[dict[str, Any]]:
    """The keywords of `Scorecard` for the card, then for each alternative."""
    try:
        file = msgspec.convert(migrate(data, _version(data)), File3)
    except (msgspec.ValidationError, OverflowError) as error:
        raise ValueError(str(error)) from None
    if len(file.features) > limits.MAX_FEATURES or len(file.alternatives) >= limits.MAX_POOL_SIZE:
        raise ValueError("it has more features or alternatives than a solve can have")
    positions = _object([(name, j) for j, name in enumerate(file.features)])
    _check_record(file.certificate, file.settings)
    ranges = {_position(name, positions, "ranges"): astuple(span) for name, span in file.ranges.items()}
    means = {_position(name, positions, "means"): mean for name, mean in file.means.items()}
    continuous = {_position(name, positions, "continuous") for name in file.continuous}
    shared = {name: getattr(file, name) for name in _NAMED_AS_IN_THE_CARD}
    shared |= {
        "continuous": continuous,
        "offset_name": file.offset,
        "feature_names": file.features,
        "label_name": file.label,
        "follow_up_name": file.follow_up,
        "rules": file.rules and _rules(file.rules, positions),
    }
    models: list[Model3 | File3] = [file, *file.alternatives]
    return [shared | _model(model, positions, continuous, ranges, means) for model in models]


def write(path: PathLike, data: dict[str, Any]) -> None:
    """Write JSON, atomically."""
    text = json.dumps(data, indent=2, ensure_ascii=False, allow_nan=False) + "\n"
    content = text.encode("utf-8", "backslashreplace")  # a lone surrogate becomes its JSON escape
    if len(content) > MAX_BYTES:
        raise ValueError(f"cannot write {path}: a model file is limited to {MAX_BYTES >> 20} MB")
    write_atomic(path, content.decode("utf-8"))


def read(path: PathLike) -> Any:
    """Parse a file as strict JSON."""
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ValueError(error.strerror) from None
    if len(content) > MAX_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_BYTES >> 20} MB")
    try:
        return json.loads(content, object_pairs_hook=_object, parse_float=_finite, parse_constant=_finite)
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"it is damaged, or is not JSON ({error})") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _plain(value: Any) -> Any:
    """`value` in JSON's types. JSON has no infinity, so that becomes null."""
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, np.generic | np.ndarray):
        return _plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real | Decimal):
        return float(value) if math.isfinite(value) else None
    raise ValueError(f"a model file cannot hold {value!r:.80}")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise ValueError(f"it gives {Counter(key for key, _ in pairs).most_common(1)[0][0]!r:.80} twice")
    return found


def _finite(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(f"it holds {text:.40}, which is not a finite number")
    return value


def _version(data: Any) -> int:
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise ValueError(f'it lacks "format": "{FORMAT}", so it is not a saved card')
    version = data.get("version")
    if type(version) is not int:
        raise ValueError(f"its version must be written as a whole number, such as 1, not {version!r:.40}")
    if not 1 <= version <= VERSION:
        advice = "; upgrade lcpa" if version > VERSION else ""
        raise ValueError(
            f"it has version {version!r:.40}, and this lcpa reads versions 1 to {VERSION}{advice}"
        )
    return version


def _check_record(certificate: dict[str, Any], settings: dict[str, Any]) -> None:
    """Check all that a printed card, a report or a comparison reads of the solve."""
    if certificate:
        proved = _converted(certificate, Certificate, "certificate")
        own_loss = isinstance(target := settings.get("fitted_to"), dict) and target.get("kind") == "loss"
        least = -math.inf if own_loss else 0.0  # the logistic loss is never negative
        bound = least if proved.lower_bound is None else proved.lower_bound
        if proved.objective is None or not least <= bound <= proved.objective:
            raise ValueError("'certificate' must have an objective, and a lower bound from 0 to that")
    if settings.keys() & set(SavedProblem.__struct_fields__):
        _converted(settings, SavedProblem, "settings")


def _converted(data: Any, kind: type[T], field: str) -> T:
    try:
        return msgspec.convert(data, kind)
    except (msgspec.ValidationError, OverflowError) as error:
        raise ValueError(f"in {field!r}: {error}") from None


def _position(name: str, positions: Mapping[str, int], field: str) -> int:
    if name not in positions:
        raise ValueError(f"{field!r} names {name!r:.80}, which is not among 'features'")
    return positions[name]


def _rules(saved: Rules3, positions: Mapping[str, int]) -> tuple[Any, ...]:
    sources = _object([(column.name, Source(**asdict(column))) for column in saved.columns])
    rules: list[Any] = [None] * len(positions)
    for feature in saved.features:
        if feature.column not in sources:
            raise ValueError(f"a rule reads column {feature.column!r}, which the rules do not describe")
        test: Any = feature.test  # which `Rule` checks
        rule = Rule(sources[feature.column], test, feature.value)
        rules[_position(rule.name, positions, "rules")] = rule
    return tuple(rules)


def _model(
    saved: Model3 | File3,
    positions: Mapping[str, int],
    continuous: set[int],
    ranges: Mapping[int, Any],
    means: Mapping[int, float],
) -> dict[str, Any]:
    coef, named = np.zeros(len(positions)), []
    for name, points in saved.points.items():
        j = _position(name, positions, "points")
        coef[j] = checked_points(points, f"the points of {name!r:.80}", j in continuous)
        named.append(j)
    own = {field: getattr(saved, field) for field in Model3.__struct_fields__ if field != "points"}
    own["ranges"] = {j: ranges[j] for j in named if j in ranges}
    own["means"] = {j: means[j] for j in named if j in means}
    return {"coef": coef, **own}
