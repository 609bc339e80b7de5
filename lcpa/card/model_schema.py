"""The fields of the model file, version by version. A released version's classes never change."""

from __future__ import annotations

from typing import Any, Literal

from msgspec import UNSET, Struct, UnsetType, convert, to_builtins

from lcpa.base.columns import spelling_key

VERSION = 3

StatusName = Literal[
    "optimal",
    "gap_limit",
    "time_limit",
    "round_limit",
    "pool_limit",
    "memory_limit",
    "interrupted",
    "infeasible",
    "heuristic",
    "numerical_limit",
]


class Certificate(Struct, forbid_unknown_fields=True):
    status: StatusName
    objective: float | None
    lower_bound: float | None
    gap: float | None


class SavedConstraint(Struct):
    """A constraint's other arguments are only a record."""

    kind: str
    text: str
    features: list[str] = []
    n: int | UnsetType = UNSET

    def __post_init__(self) -> None:
        if self.features and self.n is UNSET:
            raise ValueError("a constraint that lists `features` needs `n`")


class SavedTarget(Struct, forbid_unknown_fields=True):
    """What the card was fitted to. `kind`, `name` and `found` are those of the risks' source.

    rows, event_rate, no_model_log_loss: of the training labels; the rows are effective rows.
    constant_loss, least_loss: the risks' cross-entropy with their mean, and with themselves.
    With an offset, no model and the constant are the offset plus the best intercept.
    """

    kind: Literal["labels", "given", "classifier", "additive", "hazards", "loss"]
    name: str | None
    found: bool
    rows: float
    event_rate: float | UnsetType = UNSET
    no_model_log_loss: float | UnsetType = UNSET
    constant_loss: float | UnsetType = UNSET
    least_loss: float | UnsetType = UNSET

    def __post_init__(self) -> None:
        if self.kind != "loss" and UNSET in (self.event_rate, self.no_model_log_loss):
            raise ValueError("only a loss of one's own has no `event_rate` and `no_model_log_loss`")


class SavedCosts(Struct, forbid_unknown_fields=True):
    """What each allowed number of points but 0 costs, for some features."""

    features: list[str]
    costs: dict[str, float]


class SavedProblem(Struct):
    """What `settings` holds of the problem. Its other fields are only a record."""

    max_size: int
    min_size: int
    coef_bounds: tuple[int | float, int | float]
    intercept_bounds: tuple[int, int] | None
    l0_penalty: float
    scale: float | Literal["free"]
    constraints: list[SavedConstraint]
    max_variables: int | None = None
    variables: dict[str, list[str]] = {}
    feature_bounds: dict[str, tuple[int | float, int | float]] = {}
    feature_penalties: dict[str, float] = {}
    fitted_to: SavedTarget | None = None
    min_band: float | None = None
    point_costs: list[SavedCosts] = []


class SavedRange(Struct, forbid_unknown_fields=True):
    least: float
    most: float
    whole: bool


class SavedRule(Struct, forbid_unknown_fields=True):
    column: str
    test: str
    value: str | float | None


class Column1(Struct, forbid_unknown_fields=True):
    name: str
    kind: Literal["number", "text", "boolean"]
    levels: tuple[str | float, ...]
    blanks: bool
    missing: tuple[str, ...]


class Column2(Column1):
    spellings: tuple[str, ...]
    ordered: int
    others: bool
    unit: str
    censored: bool
    span: tuple[float, float] | None


class Column3(Column2):
    infinite: bool
    special: tuple[float, ...]
    unseen_special: tuple[float, ...]
    merged: tuple[tuple[str, str], ...]


class Rules1(Struct, forbid_unknown_fields=True):
    columns: list[Column1]
    features: list[SavedRule]


class Rules2(Struct, forbid_unknown_fields=True):
    columns: list[Column2]
    features: list[SavedRule]


class Rules3(Struct, forbid_unknown_fields=True):
    columns: list[Column3]
    features: list[SavedRule]


class Model1(Struct, forbid_unknown_fields=True):
    points: dict[str, int | float]
    intercept: int | float
    scale: float
    objective: float | None


class Model2(Struct, forbid_unknown_fields=True):
    points: dict[str, int | float]
    base_points: int
    intercept: int | float | None
    scale: float | None
    objective: float | None
    cutoff: int | float | None
    rates: list[dict[str, Any]]


class Model3(Model2):
    penalty: float | None
    log_loss: float | None


class File1(Model1):
    format: str
    version: int
    label: str | None
    event: list[str | bool | int | float] | None
    certificate: dict[str, Any]
    settings: dict[str, Any]
    alternatives: list[Model1]
    ranges: dict[str, SavedRange]
    rules: Rules1 | None
    features: tuple[str, ...]


class File2(Model2):
    format: str
    version: int
    label: str | None
    event: list[str | bool | int | float] | None
    outcome: str | None
    display_names: dict[str, str]
    units: dict[str, str]
    certificate: dict[str, Any]
    settings: dict[str, Any]
    alternatives: list[Model2]
    ranges: dict[str, SavedRange]
    rules: Rules2 | None
    features: tuple[str, ...]


class File3(File2):
    penalty: float | None
    log_loss: float | None
    alternatives: list[Model3]  # type: ignore[assignment]
    means: dict[str, float]
    continuous: list[str]
    has_offset: bool
    offset: str | None
    scores_only: bool
    follow_up: str | None
    horizons: list[int | float]
    hazard_shares: list[float]
    rules: Rules3 | None  # type: ignore[assignment]


def migrate(data: Any, version: int) -> Any:
    """The content of a file of this version as the present one."""
    for step in (_from_version_1, _from_version_2)[version - 1 :]:
        data = step(data)
    return data


def _from_version_2(data: Any) -> dict[str, Any]:
    file = to_builtins(convert(data, File2))
    for column in file["rules"]["columns"] if file["rules"] else ():
        column.update(infinite=False, special=[], unseen_special=[], merged=[])
    for model in (file, *file["alternatives"]):
        model.update(penalty=None, log_loss=None)
    if file["intercept"] is None and file["base_points"]:  # only an edited credit card had these
        file["settings"]["higher_is_safer"] = True
    file.update(continuous=[], has_offset=False, offset=None, scores_only=False)
    return dict(file, version=3, means={}, follow_up=None, horizons=[], hazard_shares=[])


def _from_version_1(data: Any) -> dict[str, Any]:
    file = to_builtins(convert(data, File1))
    for model in (file, *file["alternatives"]):
        if not model["scale"] > 0:
            raise ValueError(f"scale must be at least a little above 0 in version 1, not {model['scale']}")
        model.update(base_points=0, cutoff=None, rates=[])
    for column in file["rules"]["columns"] if file["rules"] else ():
        # Version 1 listed every spelling as a level, and let the first name the category.
        seen, first = column["levels"], dict[Any, Any]()
        for level in seen:
            first.setdefault(
                spelling_key(level) if column["kind"] == "text" and isinstance(level, str) else level, level
            )
        named = set(first.values())
        column.update(levels=list(first.values()), spellings=[level for level in seen if level not in named])
        column.update(ordered=0, others=False, unit="", censored=False, span=None)
    if isinstance(constraints := file["settings"].get("constraints"), list):
        file["settings"]["constraints"] = [
            {"kind": str(text).partition("(")[0], "text": str(text)} for text in constraints
        ]
    return dict(file, version=2, outcome=None, display_names={}, units={})
