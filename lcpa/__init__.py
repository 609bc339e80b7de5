"""Risk scores that are proved optimal.

Names load on first use, so that ``import lcpa`` costs nothing and loads no solver.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from lcpa import baselines, constraints, testing
    from lcpa.core.problem import Problem
    from lcpa.core.result import Result, Status
    from lcpa.core.scorecard import Scorecard
    from lcpa.engine.path import solve_path
    from lcpa.engine.solve import solve
    from lcpa.front.binarize import Binarizer
    from lcpa.front.estimator import RiskScoreClassifier

__all__ = [
    "Binarizer",
    "Problem",
    "Result",
    "RiskScoreClassifier",
    "Scorecard",
    "Status",
    "__version__",
    "baselines",
    "constraints",
    "solve",
    "solve_path",
    "testing",
]

_SUBMODULES = ("baselines", "constraints", "testing")
_HOMES = {
    "Binarizer": "lcpa.front.binarize",
    "Problem": "lcpa.core.problem",
    "Result": "lcpa.core.result",
    "RiskScoreClassifier": "lcpa.front.estimator",
    "Scorecard": "lcpa.core.scorecard",
    "Status": "lcpa.core.result",
    "solve": "lcpa.engine.solve",
    "solve_path": "lcpa.engine.path",
}


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"lcpa.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'lcpa' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return list(__all__)
