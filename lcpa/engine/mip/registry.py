"""Finds adapters by name, through the `lcpa.backends` entry-point group, and imports them on demand."""

from collections.abc import Mapping
from importlib import metadata
from typing import Any

from lcpa.base.limits import suggestion
from lcpa.core.adapter import Adapter, AdapterError, LicenceError

GROUP = "lcpa.backends"
# Fastest first, of those that need no licence.
_PREFERRED = ("scip", "highs", "ortools")


def installed() -> list[str]:
    """The names of the registered MIP backends. None of them is imported."""
    return sorted(metadata.entry_points(group=GROUP).names)


def default_backend() -> str:
    """The backend for a problem that needs a MIP solver, when the user names none."""
    names = installed()
    for name in [*(name for name in _PREFERRED if name in names), *names]:
        if unavailable(name) is None:
            return name
    raise ValueError("a loss of your own needs a MIP solver: pip install pyscipopt")


def resolve(backend: Any, options: Mapping[str, Any] | None = None) -> Adapter:
    """The adapter for a name, built with the solver's `options`. An adapter object is returned as it is."""
    if isinstance(backend, str):
        factory = _load(backend)
        adapter = factory(options) if options else factory()
        if not isinstance(adapter, Adapter):
            raise AdapterError(
                f"backend {backend!r} is installed but broken: it gave {adapter!r}, not an Adapter"
            )
        return adapter
    if not isinstance(backend, Adapter):
        raise ValueError(
            f"backend must be a name or an instance of lcpa.core.adapter.Adapter, not {backend!r}"
        )
    if options:
        raise ValueError("an adapter object takes its options through its constructor")
    return backend


def unavailable(name: str) -> str | None:
    """Why a registered backend cannot run here, if its package or its licence is absent."""
    try:
        resolve(name)
    except LicenceError as error:
        return str(error)
    except ValueError as error:
        if not isinstance(error.__cause__, ModuleNotFoundError):
            raise
        return str(error)
    return None


def _load(name: str) -> Any:
    if name == "native":
        raise ValueError("the native backend is no MIP solver, and has no adapter")
    entries = {entry.value: entry for entry in metadata.entry_points(group=GROUP, name=name)}
    if not entries:
        names = ["native", *installed()]
        raise ValueError(f"unknown backend {name!r}: {suggestion(name, names)}")
    if len(entries) > 1:
        raise ValueError(f"backend {name!r} is registered by several packages: {', '.join(sorted(entries))}")
    (entry,) = entries.values()
    try:
        return entry.load()
    except Exception as error:
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        if missing and "." not in missing and missing != entry.module.partition(".")[0]:
            raise ValueError(f"backend {name!r} needs the package {missing}: install it") from error
        raise AdapterError(f"backend {name!r} is installed but broken: {error!r}") from error
