"""The keywords of `solve`: how to search, as against what to find."""

import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from threading import Event
from typing import Any

import numpy as np

from lcpa.base import limits
from lcpa.base.files import PathLike
from lcpa.card.scorecard import Scorecard
from lcpa.core.result import TraceEntry

CUT_MODES = ("all", "lattice", "loss")
_FILES = ("proof", "checkpoint", "master_file")
_FUNCTIONS = ("callback", "user_cuts", "user_heuristic")
_MIP_ONLY = ("max_rounds", "user_cuts", "user_heuristic", "master_file")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Checked when built. A backend's name is checked when it is looked up."""

    backend: Any = "native"  # a name, or an adapter object
    cuts: str = "all"
    heuristics: bool = True
    tightening: bool = True
    initial: Scorecard | None = None
    certify: bool = True
    time_limit: float | None = 60.0
    gap: float = 0.0
    pool_size: int = 1
    threads: int | None = None
    executor: Any = None
    proof: PathLike | None = None
    checkpoint: PathLike | None = None
    max_rounds: int | None = None
    user_cuts: Callable[[Mapping[str, float]], Any] | None = None
    user_heuristic: Callable[[Mapping[str, float]], Any] | None = None
    master_file: PathLike | None = None
    seed: int = 0
    verbose: bool = False
    callback: Callable[[TraceEntry], Any] | None = None
    stop: Event | None = None

    def __post_init__(self) -> None:
        self._check_objects()
        checked: dict[str, Any] = {
            "gap": limits.real(self.gap, "gap", 0, 1),
            "pool_size": limits.whole(self.pool_size, "pool_size", 1, limits.MAX_POOL_SIZE),
            "seed": limits.whole(self.seed, "seed", 0, limits.MAX_SEED),
        }
        for name in ("heuristics", "tightening", "certify", "verbose"):
            value = getattr(self, name)
            if not isinstance(value, int | np.bool_ | np.integer) or value not in (0, 1):
                raise ValueError(f"{name} must be True or False, not {value!r}")
            checked[name] = bool(value)
        if self.time_limit is not None:
            seconds = limits.real(self.time_limit, "time_limit", 0)
            checked["time_limit"] = None if seconds == math.inf else seconds
        if self.threads is not None:
            checked["threads"] = limits.whole(self.threads, "threads", 1, limits.MAX_THREADS)
        if self.max_rounds is not None:
            checked["max_rounds"] = limits.whole(self.max_rounds, "max_rounds", 1)
        for name in _MIP_ONLY:
            if self.native and getattr(self, name) is not None:
                raise ValueError(f"{name} needs a MIP backend, such as backend='scip'")
        self.__dict__.update(checked)

    def _check_objects(self) -> None:
        if not isinstance(self.cuts, str) or self.cuts not in CUT_MODES:
            raise ValueError(f"cuts must be 'all', 'lattice' or 'loss', not {self.cuts!r}")
        if self.initial is not None and not all(
            hasattr(self.initial, a) for a in ("coef", "intercept", "scale")
        ):
            raise ValueError(f"initial must be a Scorecard, not a {type(self.initial).__name__}")
        if self.executor is not None and not hasattr(self.executor, "submit"):
            raise ValueError(
                f"executor must be a Dask client or a concurrent.futures executor, not {self.executor!r}"
            )
        for name in _FILES:
            path = getattr(self, name)
            if path is not None and not (isinstance(path, str | os.PathLike) and os.fspath(path)):
                raise ValueError(f"{name} must be the path of a file, not {path!r}")
        if self.stop is not None and not hasattr(self.stop, "is_set"):
            raise ValueError(f"stop must be a threading.Event, not {self.stop!r}")
        if self.master_file is not None and not str(self.master_file).endswith((".lp", ".mps")):
            raise ValueError(f"master_file must end in .lp or .mps, not be {self.master_file!r}")
        for name in _FUNCTIONS:
            function = getattr(self, name)
            if function is not None and not callable(function):
                raise ValueError(f"{name} must be callable, not {function!r}")

    @property
    def native(self) -> bool:
        """Whether the search needs no MIP solver."""
        return isinstance(self.backend, str) and self.backend == "native"

    @property
    def thread_count(self) -> int:
        """`threads`, or the number of cores available to this process."""
        if self.threads is not None:
            return self.threads
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

    def to_dict(self) -> dict[str, Any]:
        """The settings that bear on the result and can be written down, ready for JSON."""
        backend = self.backend if isinstance(self.backend, str) else type(self.backend).__name__
        written = {name: getattr(self, name) for name in SOLVE_KEYWORDS if name not in _NOT_WRITTEN}
        return written | {"backend": backend}


# The keywords of `solve`, with their defaults.
SOLVE_KEYWORDS: dict[str, Any] = {field.name: field.default for field in fields(Settings)}

_NOT_WRITTEN = ("initial", "executor", "verbose", "stop", *_FILES, *_FUNCTIONS)
