"""Read the table, the statement and the proof. Whatever is unknown or past a limit is refused."""

import gzip
import json
import math
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

FORMAT = "lcpa-proof"
VERSION = 2  # version 1 has another digest, and lacks these keys in its statement:
_NEW_IN_VERSION_2 = ("risks", "horizon", "offset", "costs", "magnitudes")
IN_TABLE = "table"  # as a statement's `risks`: they are a column of the table

_KINDS = ("split", "choose", "blocks", "leaf", "plane")  # of a tree's entries; the last is read as a leaf

# Limits on the size of a file.
MOST_BYTES = 2**25
MOST_FEATURES = 2000
MOST_TERMS = 2**22  # in all the constraints and groups
MOST_ENTRIES = 2**18  # in the tree
MOST_WAITING = 10_000  # subtrees that are announced and not yet given

# Limits on a problem and a model, which are the solver's own. The margins for rounding rely on them.
MOST_VALUE = 1e12  # magnitude of a value in the table, or of a weight in a constraint
MOST_WEIGHT = 1e100
LEAST_TOTAL_WEIGHT = 1e-100
MOST_SIZE = 100_000
MOST_POINTS = 10_000
MOST_INTERCEPT = 1e6  # of a limit on the intercept
LEAST_SCALE = 1e-12
MOST_SCALE = 1e6
MOST_PENALTY = 1e6  # of a cost. A penalty includes the cheapest one, and may be twice this.
MOST_COSTS = 5_000_000  # one for each value of each feature that has any
MOST_OFFSET = 1e3
MOST_LOG_ODDS = 750  # of a risk range's limit: no risk that a double can hold is further out
MOST_IN_MODEL = 1e100  # of a free scale, its inverse, and its intercept; and of a reference's numbers


class ProofError(ValueError):
    """The proof is damaged, is for another problem, or does not prove its claim."""


def require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise ProofError(otherwise)


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Turn any failure into a `ProofError` that names what was being read."""
    try:
        yield
    except (LookupError, TypeError) as error:
        raise ProofError(f"cannot use {what}: a part is missing or malformed: {error!s:.200}") from None
    except Exception as error:
        raise ProofError(f"cannot use {what}: {error!s:.300}") from None


@dataclass(frozen=True, eq=False)
class Table:
    values: Array  # [row, feature]
    labels: Array  # [row]: 1 for an event, else 0
    weights: Array  # [row]
    risks: Array | None  # [row], if the statement says that they are in the table
    label_weights: Array | None  # [row], if it has a horizon: the labels' weights, which allow for censoring
    offsets: Array | None  # [row], if it has an offset

    def digest(self, version: int) -> str:
        """By which a proof of that version names the table."""
        if version == 1:
            places = np.flatnonzero(self.values)
            of_values = [sha256(places.astype("<i8").data), sha256(self.values.take(places).data)]
        else:
            is_other = (self.values != 0) & (self.values != 1)
            marks = (np.packbits(self.values == 1), np.packbits(is_other), self.values[is_other])
            of_values = [sha256(each.data) for each in marks]
        columns = (self.labels.astype("u1"), self.weights, self.risks, self.label_weights, self.offsets)
        parts = [
            sha256(np.array(self.values.shape, "<i8").data),
            *of_values,
            *(sha256(column.data) for column in columns if column is not None),
        ]
        return sha256(b"".join(part.digest() for part in parts)).hexdigest()

    @property
    def total_weight(self) -> float:
        return math.fsum(self.weights)


class Range(NamedTuple):
    """From `low` to `high`, both included. These are two numbers, or two arrays of them."""

    low: Any
    high: Any


class Link(NamedTuple):
    """How a reference turns a score into a risk, which must rise with the score."""

    formula: str
    log_risk: Callable[[Array], Array]
    log_no_risk: Callable[[Array], Array]  # of 1 less the risk


def _log_risk_of_hazard(scores: Array) -> Array:
    """log(1 - exp(-exp(t))), in whichever form keeps its digits. Under -40 it is t, to within 1e-17."""
    hazards = np.exp(np.maximum(scores, -40))
    logs = np.where(hazards > 1, np.log1p(-np.exp(-hazards)), np.log(-np.expm1(-hazards)))
    return np.where(scores < -40, scores, logs)


LINKS = {
    "logit": Link(
        formula="1 / (1 + exp(-t))",
        log_risk=lambda scores: -np.logaddexp(0, -scores),
        log_no_risk=lambda scores: -np.logaddexp(0, scores),
    ),
    "cloglog": Link(
        formula="1 - exp(-exp(t))",
        log_risk=_log_risk_of_hazard,
        log_no_risk=lambda scores: -np.exp(scores),
    ),
}


@dataclass(frozen=True)
class Reference:
    """A model that gives each row a risk: the link's, at the score intercept + coef . row + any offset."""

    link: str
    coef: tuple[float, ...]  # [feature]
    intercept: float


@dataclass(frozen=True, eq=False)
class Statement:
    """A problem, but for its table. The fields are the file's keys."""

    features: tuple[str, ...]
    risks: Reference | str | None  # what a card is fitted to: a reference, IN_TABLE, or None for the labels
    horizon: float | None  # the time by which a label's event counts; only the words depend on its value
    offset: bool  # whether the table has log-odds to add to each row's
    scale: float  # log-odds a point; 0 means a free scale and a real intercept
    size: Range  # of the number of features used
    intercept: Range  # both ends are infinite, or neither is
    points: Range  # [feature]
    penalty: Array  # [feature]: what it costs to use at all
    costs: tuple[
        tuple[float, ...], ...
    ]  # [feature, value]: what each of its range costs beyond that; or empty
    groups: Array  # [group, feature]: True for its members
    rows: Array  # [constraint, term]: weights on the points, the uses of features and the uses of groups
    magnitudes: Array  # [constraint, feature]: more weights, on the magnitudes of the points
    row_limits: Range  # [constraint]
    examples: Array  # [risk range, feature]: the case whose risk is limited
    example_limits: Range  # [risk range], in log-odds


@dataclass(frozen=True, eq=False)
class Model:
    """A row's log-odds are scale * (intercept + points . row), plus any offset."""

    points: Array  # [feature]
    intercept: float
    scale: float


class Entry(NamedTuple):
    """A node of the tree, which only advises the search."""

    kind: str  # one of _KINDS
    pairs: Array  # [pair, 2]: coordinates, each with a cut or the number of its set
    parts: list[int]  # of a split or a choice: where in the tree their parts' subtrees start


@dataclass(frozen=True, eq=False)
class Proof:
    version: int
    digest: str  # of the table
    statement: Statement
    bound: float  # the claim; infinite if it is that no model is feasible
    model: Model | None
    tree: list[Entry]


def read_table(
    values: Array,
    labels: Array,
    weights: Array,
    risks: Array | None = None,
    label_weights: Array | None = None,
    offsets: Array | None = None,
) -> Table:
    values = np.ascontiguousarray(values, "<f8")
    weights = _read_weights(weights)
    require(values.min() >= -MOST_VALUE and values.max() <= MOST_VALUE, "the table has a value out of range")
    require(np.isin(labels, (0, 1)).all(), "the table has a label that is not 0 or 1")
    if risks is not None:
        risks = np.asarray(risks, "<f8") + 0.0
        require(risks.min() >= 0 and risks.max() <= 1, "the table has a risk that is not from 0 to 1")
    if label_weights is not None:
        label_weights = _read_weights(label_weights)
    if offsets is not None:
        offsets = np.asarray(offsets, "<f8") + 0.0
        require(abs(offsets).max() <= MOST_OFFSET, "the table has an offset out of range")
    return Table(values, (labels == 1).astype(float), weights, risks, label_weights, offsets)


def _read_weights(given: Array) -> Array:
    weights = np.asarray(given, "<f8") + 0.0  # which turns -0.0 into 0.0
    require(weights.min() >= 0 and weights.max() <= MOST_WEIGHT, "the table has a weight out of range")
    require(weights.sum() >= LEAST_TOTAL_WEIGHT, "the table has no weight")
    return weights


def load(path: Any) -> dict[str, Any]:
    """A proof file's content. Only its format and version are checked."""
    with reading(f"{path} as a proof"):
        with gzip.open(path) as file:
            text = file.read(MOST_BYTES + 1)
        require(len(text) <= MOST_BYTES, f"it is over {MOST_BYTES:,} bytes")
        content = json.loads(text)
        require(content["format"] == FORMAT, "it is another kind of file")
        version = content["version"]
        require(version in (1, VERSION), f"its version is {version!r}, and this reads 1 and {VERSION}")
        return content


def read_proof(content: dict[str, Any]) -> Proof:
    """`origin` is left unread: it says how lcpa makes the table, and here the table is given."""
    with reading("the proof"):
        keys = ("format", "version", "table", "statement", "bound", "model", "tree", "origin")
        _require_known(content, keys, "it")
        statement = read_statement(content["statement"])
        if content["version"] == 1:
            for key in _NEW_IN_VERSION_2:
                require(not content["statement"].get(key), f"version 1 has no {key}")
        bound = float(content["bound"])
        require(bound >= 0, "its bound is wrong")
        model = None
        if content["model"] is not None:
            model = _read_model(content["model"], len(statement.features))
        return Proof(
            content["version"], str(content["table"]), statement, bound, model, _read_tree(content["tree"])
        )


def read_statement(stated: Any) -> Statement:
    _require_known(stated, [field.name for field in fields(Statement)], "the statement")
    names = stated["features"]
    require(isinstance(names, list) and all(isinstance(name, str) for name in names), "features has no names")
    require(len(set(names)) == len(names), "two features have one name")
    require(1 <= len(names) <= MOST_FEATURES, f"a proof covers 1 to {MOST_FEATURES:,} features")
    n_features = len(names)
    n_groups = len(stated["groups"])
    n_rows = len(stated["rows"])
    n_examples = len(stated["examples"])
    n_terms = 2 * n_features + n_groups
    require((n_rows + n_examples + n_groups) * n_terms <= MOST_TERMS, "it has too many constraints")

    scale = float(_numbers(stated, "scale", (), 0, MOST_SCALE))
    require(scale == 0 or scale >= LEAST_SCALE, f"the scale is under {LEAST_SCALE:g}")

    # The upper end is cut to the number of features, so only there can it be under the lower end.
    size = Range(*_numbers(stated, "size", (2,), 0, MOST_SIZE, whole=True))
    require(min(size.low, n_features) <= size.high <= n_features, "size has a wrong range")

    intercept = _ranges(stated, "intercept", (), MOST_INTERCEPT, whole=True, open_ends=True)
    unlimited = math.isinf(intercept.low)
    require(unlimited == math.isinf(intercept.high), "the intercept is limited on one side only")
    require(unlimited or scale > 0, "the intercept of a free scale is limited")

    horizon = None
    if stated.get("horizon") is not None:
        horizon = float(_numbers(stated, "horizon", (), math.ulp(0), sys.float_info.max))

    offset = stated.get("offset", False)
    require(isinstance(offset, bool), "offset is neither true nor false")

    points = _ranges(stated, "points", (n_features,), MOST_POINTS, whole=True)
    row_limits = _ranges(stated, "row_limits", (n_rows,), sys.float_info.max, open_ends=True)
    magnitudes = np.zeros((n_rows, n_features))
    if stated.get("magnitudes") is not None:
        magnitudes = _numbers(stated, "magnitudes", (n_rows, n_features), 0, MOST_VALUE)
    require((row_limits.low[magnitudes.any(axis=1)] == -math.inf).all(), "magnitudes have a lower limit")

    return Statement(
        features=tuple(names),
        risks=_read_risks(stated.get("risks"), n_features),
        horizon=horizon,
        offset=offset,
        scale=scale,
        size=size,
        intercept=intercept,
        points=points,
        penalty=_numbers(stated, "penalty", (n_features,), 0, 2 * MOST_PENALTY),
        costs=_read_costs(stated.get("costs"), points),
        groups=_numbers(stated, "groups", (n_groups, n_features), 0, 1, whole=True) == 1,
        rows=_numbers(stated, "rows", (n_rows, n_terms), -MOST_VALUE, MOST_VALUE),
        magnitudes=magnitudes,
        row_limits=row_limits,
        examples=_numbers(stated, "examples", (n_examples, n_features), -MOST_VALUE, MOST_VALUE),
        example_limits=_ranges(stated, "example_limits", (n_examples,), MOST_LOG_ODDS, open_ends=True),
    )


def _read_risks(stated: Any, n_features: int) -> Reference | str | None:
    if stated is None or stated == IN_TABLE:
        return stated
    _require_known(stated, [field.name for field in fields(Reference)], "the reference of its risks")
    require(stated["link"] in LINKS, f"its reference has the unknown link {stated['link']!r:.40}")
    return Reference(
        link=stated["link"],
        coef=tuple(_numbers(stated, "coef", (n_features,), -MOST_IN_MODEL, MOST_IN_MODEL).tolist()),
        intercept=float(_numbers(stated, "intercept", (), -MOST_IN_MODEL, MOST_IN_MODEL)),
    )


def _read_costs(stated: Any, points: Range) -> tuple[tuple[float, ...], ...]:
    """The file has tables of costs, each for features that share a range. An infinite cost bars a value."""
    by_feature: list[tuple[float, ...]] = [()] * len(points.low)
    require(stated is None or isinstance(stated, list), "costs is not a list")
    n_costs = 0
    for table in stated or []:
        _require_known(table, ("features", "costs"), "a table of costs")
        features = _numbers(table, "features", (len(table["features"]),), 0, len(by_feature) - 1, whole=True)
        low, high = (int(ends[int(features[0])]) for ends in points)
        costs = _array(table, "costs", (high - low + 1,))
        _require_within(costs[costs != math.inf], "costs", 0, MOST_PENALTY, whole=False)
        require(not low <= 0 <= high or costs[-low] == 0, "costs has one for no points")
        n_costs += len(features) * len(costs)
        require(n_costs <= MOST_COSTS, "it has too many costs")
        shared = tuple(costs.tolist())
        for j in features.astype(int):
            require(not by_feature[j], "costs has two tables for one feature")
            require(
                (points.low[j], points.high[j]) == (low, high), "costs has one table for different ranges"
            )
            by_feature[j] = shared
    return tuple(by_feature)


def _read_model(stated: Any, n_features: int) -> Model:
    _require_known(stated, [field.name for field in fields(Model)], "its model")
    return Model(
        points=_numbers(stated, "points", (n_features,), -MOST_POINTS, MOST_POINTS),
        intercept=float(_numbers(stated, "intercept", (), -MOST_IN_MODEL, MOST_IN_MODEL)),
        scale=float(_numbers(stated, "scale", (), 1 / MOST_IN_MODEL, MOST_IN_MODEL)),
    )


def _read_tree(entries: Any) -> list[Entry]:
    """In the file a split is followed by the subtrees of its parts. Here it points to them.

    The first entry is added: a split with no cuts, whose one part is the root.
    """
    entries = [_with_numbered_sets(entry) if entry[0] == "choose" else entry for entry in entries]
    every_pair = [pair for entry in entries for pair in entry[1:]]
    numbers = _numbers({"tree": every_pair}, "tree", (len(every_pair), 2), -1e30, 1e30)
    start = 0
    tree = [Entry("split", numbers[:0], [])]
    waiting = [tree[0]]  # a split, once for each of its parts that is still to come
    for kind, *pairs in entries:
        require(waiting and kind in _KINDS, "its tree has an entry out of place")
        require(len(tree) <= MOST_ENTRIES and len(waiting) <= MOST_WAITING, "its tree is too large")
        entry = Entry(kind, numbers[start : start + len(pairs)], [])
        start += len(pairs)
        waiting.pop().parts.append(len(tree))
        tree.append(entry)
        if kind == "split":
            waiting += [entry] * (len(pairs) + 1)
        elif kind == "choose":
            waiting += [entry] * (len(np.unique(entry.pairs[:, 1])) + 1)
    require(not waiting, "a branch of its tree is missing")
    return tree


def _with_numbered_sets(entry: Any) -> list[Any]:
    """The sets of a "choose" entry as pairs of a coordinate and the number of its set."""
    kind, *sets = entry
    require(all(isinstance(each, list) and each for each in sets), "its tree has a choice that is no set")
    return [kind, *([coordinate, number] for number, each in enumerate(sets) for coordinate in each)]


def _require_known(stated: Any, keys: Collection[str], what: str) -> None:
    """A key that is not read might change the meaning of those that are."""
    require(isinstance(stated, dict), f"{what} is not a JSON object")
    for key in stated:
        require(key in keys, f"{what} has the unknown key {key!r}")


def _array(stated: Any, key: str, shape: tuple[int, ...]) -> Array:
    """Nested lists of exactly this shape, which hold numbers, "inf" and "-inf"."""
    if stated[key] == [] and shape[:1] == (0,):
        return np.zeros(shape)
    given = np.array(stated[key], object)
    require(given.shape == shape, f"{key} has the wrong shape")
    for value in given.flat:
        if type(value) not in (int, float) and value not in ("inf", "-inf"):
            raise ProofError(f"{key} holds {value!r:.40}, which is not a number")
    return given.astype(float) + 0.0


def _require_within(numbers: Array, key: str, least: float, most: float, whole: bool) -> None:
    within = (least <= numbers) & (numbers <= most)
    require(within.all(), f"{key} has a number that is not from {least:g} to {most:g}")
    require(not whole or (numbers % 1 == 0).all(), f"{key} has a number that is not whole")


def _numbers(
    stated: Any, key: str, shape: tuple[int, ...], least: float, most: float, whole: bool = False
) -> Array:
    numbers = _array(stated, key, shape)
    _require_within(numbers, key, least, most, whole)
    return numbers


def _ranges(
    stated: Any, key: str, shape: tuple[int, ...], most: float, whole: bool = False, open_ends: bool = False
) -> Range:
    """Pairs of a low and a high end. With `open_ends`, those may be "-inf" and "inf"."""
    pairs = _array(stated, key, (*shape, 2))
    is_open = (pairs == (-math.inf, math.inf)) & open_ends
    _require_within(pairs[~is_open], key, -most, most, whole)
    low, high = pairs.T
    require(np.all(low <= high), f"{key} has a range that is crossed")
    return Range(low, high)
