"""Risk scores that are proved optimal.

Names load on first use, so that ``import lcpa`` costs nothing and loads no solver.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lcpa.base.version import __version__

if TYPE_CHECKING:
    from lcpa import baselines, constraints, losses, testing
    from lcpa.card.scorecard import Scorecard
    from lcpa.core.problem import Problem
    from lcpa.core.result import Result, Status
    from lcpa.engine.near_optimal import near_optimal
    from lcpa.engine.path import solve_path
    from lcpa.engine.solve import solve
    from lcpa.front import plots
    from lcpa.front.estimator.risk_score import RiskScoreClassifier
    from lcpa.front.evaluation.comparison import compare
    from lcpa.front.evaluation.figures import evaluate
    from lcpa.front.evaluation.folds import cross_validate
    from lcpa.front.evaluation.resampling import bootstrap
    from lcpa.front.features.transformer import Binarizer
    from lcpa.front.prepare import prepare
    from lcpa.front.report import write_report
    from lcpa.front.stability.indices import stability
    from lcpa.proof.checking import ProofError, check_proof

__all__ = [
    "Binarizer",
    "Problem",
    "ProofError",
    "Result",
    "RiskScoreClassifier",
    "Scorecard",
    "Status",
    "__version__",
    "baselines",
    "bootstrap",
    "check_proof",
    "compare",
    "constraints",
    "cross_validate",
    "evaluate",
    "losses",
    "near_optimal",
    "plots",
    "prepare",
    "solve",
    "solve_path",
    "stability",
    "testing",
    "write_report",
]

_SUBMODULES = {
    "baselines": "lcpa.baselines",
    "constraints": "lcpa.constraints",
    "losses": "lcpa.losses",
    "plots": "lcpa.front.plots",
    "testing": "lcpa.testing",
}
_HOMES = {
    "Binarizer": "lcpa.front.features.transformer",
    "Problem": "lcpa.core.problem",
    "ProofError": "lcpa.proof.checking",
    "Result": "lcpa.core.result",
    "RiskScoreClassifier": "lcpa.front.estimator.risk_score",
    "Scorecard": "lcpa.card.scorecard",
    "Status": "lcpa.core.result",
    "bootstrap": "lcpa.front.evaluation.resampling",
    "check_proof": "lcpa.proof.checking",
    "compare": "lcpa.front.evaluation.comparison",
    "cross_validate": "lcpa.front.evaluation.folds",
    "evaluate": "lcpa.front.evaluation.figures",
    "near_optimal": "lcpa.engine.near_optimal",
    "prepare": "lcpa.front.prepare",
    "solve": "lcpa.engine.solve",
    "solve_path": "lcpa.engine.path",
    "stability": "lcpa.front.stability.indices",
    "write_report": "lcpa.front.report",
}


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(_SUBMODULES[name])
    if name not in _HOMES:
        raise AttributeError(f"module 'lcpa' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return list(__all__)
