"""The checkpoint file, as docs/file-formats.md specifies it: compressed JSON, with null for no limit."""

import gzip
import zlib
from typing import Annotated, Literal

import msgspec

from lcpa.base.files import PathLike, atomic_path

FORMAT, VERSION = (
    "lcpa checkpoint",
    2,
)  # a file of version 1 is one of version 2 that has none of the newer fields
_MOST_BYTES = 1 << 28  # of JSON; a search of the widest table saves some tens of megabytes

Index = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
Whole = Annotated[int, msgspec.Meta(ge=-(2**53), le=2**53)]
Points = Whole | float  # whole, unless the feature is continuous


class _Record(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    pass


class StatedRow(_Record, kw_only=True):
    """A linear constraint; see `lcpa.core.constraints.Inequality`."""

    coef: dict[int, float] = {}
    used: dict[int, float] = {}
    magnitude: dict[int, float] = {}
    groups: list[list[int]] = []
    low: float | None = None
    high: float | None = None
    logit: bool = False


class StatedRates(_Record, kw_only=True):
    """An `OperatingPoint`."""

    sensitivity: float
    specificity: float
    max_difference: float | None
    by: int | str | None  # a feature, or the digest of the rows' groups


class Statement(_Record, kw_only=True):
    """All that decides the optimum."""

    data: str
    risks: str | None = None  # their digest, if the card is fitted to risks
    offset: str | None = None  # its digest
    max_size: int
    min_size: int
    coef_bounds: list[tuple[Points, Points]]
    continuous: list[int] = []
    intercept_bounds: tuple[int, int] | None
    l0_penalty: list[float]
    point_penalty: dict[int, str] = {}  # by feature, the digest of its values' costs
    scale: float | None  # None if free
    constraints: list[StatedRow]
    operating_points: list[StatedRates]


class SavedModel(_Record, kw_only=True):
    points: dict[Index, Points]
    intercept: float
    scale: Annotated[float, msgspec.Meta(gt=0)]


class OpenPart(_Record, kw_only=True):
    """A set of models. They use all of `used`, any of `free` and no other feature."""

    used: list[Index]
    free: list[Index]
    ranges: dict[Index, tuple[Points, Points]] = {}  # of points, where narrower than the problem's
    intercept: tuple[Whole, Whole] | None = None
    one_of_each: list[list[Index]] = []
    min_size: Index = 0
    max_size: Index | None = None  # where under the problem's
    loss_bound: float = 0.0


class SavedSearch(_Record, kw_only=True):
    """A model worth keeping whose objective is under `cap` and `unproved` is known, or is in a part."""

    cap: float | None
    unproved: float | None = None
    parts: list[OpenPart]
    branching: Literal["supports", "values"] = "supports"


class _Header(msgspec.Struct):
    format: str
    version: int


class Saved(_Record, kw_only=True):
    format: str
    version: int
    problem: Statement
    pool_size: int
    offsets: dict[Index, float]  # what was taken off the columns, which changes every intercept
    lower_bound: float | None
    models: list[SavedModel]
    searches: list[SavedSearch]


def damaged(path: PathLike, cause: object) -> ValueError:
    return ValueError(f"{path} is damaged, or is not a checkpoint ({cause}); give another path to start anew")


def write(path: PathLike, saved: Saved) -> None:
    content = gzip.compress(msgspec.json.encode(saved), compresslevel=1, mtime=0)
    with atomic_path(path) as temporary:
        temporary.write_bytes(content)


def read(path: PathLike) -> Saved:
    try:
        with gzip.open(path) as file:
            text = file.read(_MOST_BYTES + 1)
        if len(text) > _MOST_BYTES:
            raise damaged(path, f"it unpacks to over {_MOST_BYTES >> 20} MB")
        header = msgspec.json.decode(text, type=_Header)
        if header.format != FORMAT:
            raise damaged(path, f"its format is {header.format!r:.40}")
        if not 1 <= header.version <= VERSION:
            raise ValueError(
                f"{path} is a checkpoint of format version {header.version}, and this release reads versions "
                f"up to {VERSION}: upgrade lcpa"
            )
        return msgspec.json.decode(text, type=Saved)
    except (
        gzip.BadGzipFile,
        EOFError,
        zlib.error,
        msgspec.DecodeError,
        UnicodeError,
        RecursionError,
    ) as error:
        raise damaged(path, error) from None
