"""A kit for testing solvers: an oracle, a Hypothesis strategy and a conformance suite for adapters.

Names load on first use, so only `problems` needs Hypothesis.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lcpa.testing.conformance import ConformanceError, check_adapter
    from lcpa.testing.enumeration import brute_force
    from lcpa.testing.strategies import problems

__all__ = ["ConformanceError", "brute_force", "check_adapter", "problems"]

_HOMES = {
    "ConformanceError": "conformance",
    "brute_force": "enumeration",
    "check_adapter": "conformance",
    "problems": "strategies",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lcpa.testing' has no attribute {name!r}")
    return getattr(import_module(f"lcpa.testing.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
