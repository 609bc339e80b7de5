"""The model file: a card as versioned JSON, and the checks that make a damaged one an error."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Mapping
from decimal import Decimal
from numbers import Integral, Real
from types import NoneType
from typing import Any

import numpy as np

from lcpa.base import limits
from lcpa.base.files import PathLike, write_atomic
from lcpa.card.conditions import rules_from_json, rules_to_json
from lcpa.card.data import CardData
from lcpa.core.result import Status

FORMAT = "lcpa scorecard"
VERSION = 1
MAX_BYTES = 64 * 2**20

_NUMBER = (int, float)
_MODEL_FIELDS = {
    "points": (dict,),
    "intercept": _NUMBER,
    "scale": _NUMBER,
    "objective": (*_NUMBER, NoneType),
}
_FILE_FIELDS = {
    "format": (str,),
    "version": (int,),
    "label": (str, NoneType),
    "event": (list, NoneType),
    **_MODEL_FIELDS,
    "certificate": (dict,),
    "settings": (dict,),
    "alternatives": (list,),
    "ranges": (dict,),
    "rules": (dict, NoneType),
    "features": (list,),
}
_RANGE_FIELDS = {"least": _NUMBER, "most": _NUMBER, "whole": (bool,)}
_CERTIFICATE_FIELDS = {
    "status": (str,),
    **dict.fromkeys(("objective", "lower_bound", "gap"), (*_NUMBER, NoneType)),
}
_TYPE_NAMES = {
    dict: "an object",
    list: "a list",
    str: "text",
    bool: "true or false",
    int: "a number",
    float: "a number",
    NoneType: "null",
}


def encode(card: CardData) -> dict[str, Any]:
    """The card and its alternatives as plain data. Nothing is kept of a column that none of them uses."""
    cards = [card, *card.alternatives]
    if any(other.feature_names != card.feature_names for other in card.alternatives):
        raise ValueError("a card's alternatives must have the same features as the card")
    ranges = {j: each.ranges[j] for each in cards for j in each.support if j in each.ranges}
    rules = {rule.name: rule for each in cards for rule in each.used_rules}
    data = {
        "format": FORMAT,
        "version": VERSION,
        "label": card.label_name,
        "event": card.event,
        **_model(card),
        "certificate": card.certificate,
        "settings": card.settings,
        "alternatives": [_model(other) for other in card.alternatives],
        "ranges": {card.feature_names[j]: dict(zip(_RANGE_FIELDS, ranges[j], strict=True)) for j in ranges},
        "rules": None if card.rules is None else rules_to_json(list(rules.values())),
        "features": card.feature_names,
    }
    return {name: _plain(value) for name, value in data.items()}


def decode(data: Any) -> list[dict[str, Any]]:
    """The keywords of `Scorecard` for the card, then for each alternative."""
    _check_version(data)
    _check_fields(data, "the file", _FILE_FIELDS)
    names = data["features"]
    if len(names) > limits.MAX_FEATURES or len(data["alternatives"]) >= limits.MAX_POOL_SIZE:
        raise ValueError("it has more features or alternatives than a solve can have")
    if not all(isinstance(name, str) for name in names):
        raise ValueError("each of 'features' must be text")
    if not all(isinstance(label, str | int | float) for label in data["event"] or ()):
        raise ValueError("each of 'event' must be text, a number, true or false")
    positions = {name: j for j, name in enumerate(names)}
    if len(positions) < len(names):
        raise ValueError(f"'features' lists {Counter(names).most_common(1)[0][0]!r:.80} twice")
    ranges = {}
    for name, span in data["ranges"].items():
        _check_fields(span, f"the range of {name!r:.80}", _RANGE_FIELDS)
        ranges[_position(name, positions, "ranges")] = tuple(span[field] for field in _RANGE_FIELDS)
    for other in data["alternatives"]:
        _check_fields(other, "an alternative", _MODEL_FIELDS)
    shared = {
        "feature_names": tuple(names),
        "label_name": data["label"],
        "event": data["event"],
        "rules": _decode_rules(data["rules"], positions),
        "settings": data["settings"],
        "certificate": _checked_certificate(data["certificate"]),
    }
    return [shared | _decode_model(model, positions, ranges) for model in [data, *data["alternatives"]]]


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


def _model(card: CardData) -> dict[str, Any]:
    return {field: getattr(card, field) for field in _MODEL_FIELDS}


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


def _check_version(data: Any) -> None:
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise ValueError(f'it lacks "format": "{FORMAT}", so Scorecard.save or --output did not write it')
    version = data.get("version")
    if type(version) is not int:
        raise ValueError(f"its version must be written as a whole number, such as 1, not {version!r:.40}")
    if version != VERSION:
        advice = "; upgrade lcpa" if version > VERSION else ""
        raise ValueError(f"it has version {version!r:.40}, and this lcpa reads version {VERSION}{advice}")


def _check_fields(data: Any, what: str, fields: Mapping[str, tuple[type, ...]]) -> None:
    if not isinstance(data, dict):
        raise ValueError(f"{what} must be an object, not {data!r:.80}")
    for name, types in fields.items():
        if name not in data:
            raise ValueError(f"{what} lacks the field {name!r}")
        if type(data[name]) not in types:
            raise ValueError(f"{name!r} in {what} must be {_TYPE_NAMES[types[0]]}, not {data[name]!r:.80}")
    for name in data.keys() - fields.keys():
        raise ValueError(f"{what} has the unknown field {name!r:.80}")


def _checked_certificate(certificate: dict[str, Any]) -> dict[str, Any]:
    if certificate:
        _check_fields(certificate, "the certificate", _CERTIFICATE_FIELDS)
        if certificate["status"] not in tuple(Status):
            raise ValueError(f"the certificate has the unknown status {certificate['status']!r:.40}")
    return certificate


def _position(name: str, positions: Mapping[str, int], field: str) -> int:
    if name not in positions:
        raise ValueError(f"{field!r} names {name!r:.80}, which is not among 'features'")
    return positions[name]


def _decode_rules(data: Any, positions: Mapping[str, int]) -> tuple[Any, ...] | None:
    if data is None:
        return None
    rules: list[Any] = [None] * len(positions)
    for rule in rules_from_json(data):
        rules[_position(rule.name, positions, "rules")] = rule
    return tuple(rules)


def _decode_model(data: Any, positions: Mapping[str, int], ranges: Mapping[int, Any]) -> dict[str, Any]:
    coef, spans = np.zeros(len(positions), dtype=np.int64), {}
    for name, points in data["points"].items():
        j = _position(name, positions, "points")
        coef[j] = limits.whole(points, f"the points of {name!r:.80}", -limits.MAX_POINTS, limits.MAX_POINTS)
        if j in ranges:
            spans[j] = ranges[j]
    return {"coef": coef, "ranges": spans} | {key: data[key] for key in ("intercept", "scale", "objective")}
