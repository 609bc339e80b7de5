"""One way through: data, heuristics, bound tightening, search, result."""

import inspect
import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from lcpa.card.scorecard import Scorecard
from lcpa.core.problem import Problem
from lcpa.core.result import Result
from lcpa.core.settings import Settings
from lcpa.engine import heuristics, tightening
from lcpa.engine.instance import Instance
from lcpa.engine.mip.run import MipRun
from lcpa.engine.native import driver
from lcpa.engine.progress import Progress
from lcpa.engine.results import make_result
from lcpa.engine.run import Run
from lcpa_ext.records import Stopped

_PROBING_WORK = 1e9  # before the search starts, in rough nanoseconds


def solve(problem: Problem, backend: Any = "native", **settings: Any) -> Result:
    """Find the best scorecard, with a bound on how much better any other can be.

    Parameters
    ----------
    backend : "native", "scip", "highs", "ortools", an installed plug-in's name, or an adapter object
    cuts : for MIP backends, "all"; "lattice" for planes only; or "loss" for plain loss cuts only
    heuristics, tightening : switches for experiments
    initial : a scorecard to start from
    certify : False runs the heuristics only
    time_limit : seconds for the whole call, or None
    gap : stop at this relative gap
    pool_size : return the best model on each of this many supports
    threads : by default, the cores available to this process
    executor : a Dask client or a `concurrent.futures` executor, for the native search
    proof : a file to write a proof of the bound to, for `check_proof`
    checkpoint : a file to save the search in; if it exists, the search continues from it
    max_rounds : for MIP backends, stop after this many rounds of cuts
    user_cuts, user_heuristic : for MIP backends, functions of the master's point
    master_file : for MIP backends, an .lp or .mps file to write the master and its cuts to
    seed : for MIP solvers; the native search draws no random numbers
    verbose : log progress on standard error
    callback : called with each new trace entry, perhaps from a worker thread; returning True stops the solve
    stop : a `threading.Event`; setting it interrupts the solve
    """
    return Solver(problem).solve(problem, Settings(backend=backend, **settings))


def _show_keywords() -> None:
    """Make `help(solve)` and editors list the keywords, which `Settings` defines."""
    problem, backend, _ = inspect.signature(solve).parameters.values()
    keywords = [p for p in inspect.signature(Settings).parameters.values() if p.name != "backend"]
    vars(solve)["__signature__"] = inspect.Signature([problem, backend, *keywords], return_annotation=Result)


_show_keywords()


class Solver:
    """Solves problems on one set of data, which it packs once."""

    def __init__(self, problem: Problem) -> None:
        if not isinstance(problem, Problem):
            raise ValueError(f"problem must be an lcpa.Problem, not a {type(problem).__name__}")
        self._instance: Instance | None = None

    def solve(
        self, problem: Problem, settings: Settings, known: Sequence[Scorecard] = (), smallest: int = 0
    ) -> Result:
        """`known` are feasible models, among them the proved best of all with under `smallest` features."""
        progress = Progress(problem, settings)
        _check_initial(problem, settings.initial)
        with progress.taking_ctrl_c():
            adapter = _adapter(problem, settings)
            with suppress(Stopped):
                self._instance = self._instance or Instance(problem, progress)
            if self._instance is None:
                _offer_without_data(progress)
            else:
                run = (Run if adapter is None else MipRun)(progress, self._instance)
                for card in known:
                    run.offer_model(card.coef, card.intercept, card.scale)
                with suppress(Stopped):
                    _start(run)
                    if adapter is None:
                        _search(run, smallest)
                if isinstance(run, MipRun):
                    from lcpa.engine.mip import drivers

                    drivers.search(run, adapter)
                heuristics.simplify(run)
            return make_result(progress, self._instance)


def _start(run: Run) -> None:
    settings = run.settings
    if settings.initial is not None:
        heuristics.from_card(run, settings.initial)
    if settings.tightening:
        tightening.presolve(run)
    if settings.heuristics:
        heuristics.start(run)


def _search(run: Run, smallest: int) -> None:
    if not run.settings.certify or run.lower_bound == math.inf or run.stopped():
        return
    if run.settings.tightening:
        tightening.probe(run, _PROBING_WORK, coarse_only=True)
    driver.run_search(run, smallest)


def _adapter(problem: Problem, settings: Settings) -> Any:
    """None stands for the native search."""
    if settings.native:
        return None
    from lcpa.engine.mip import drivers

    return drivers.adapter_for(problem, settings)


def _check_initial(problem: Problem, card: Scorecard | None) -> None:
    if card is not None and len(card.coef) != problem.n_features:
        raise ValueError(f"initial has {len(card.coef)} features, but the problem has {problem.n_features}")


def _offer_without_data(progress: Progress) -> None:
    """With no time to read the features, the labels alone still give the model that uses none."""
    problem = progress.problem
    rate = float(np.average(problem.y, weights=problem.weights))
    if not 0 < rate < 1:
        return
    intercept, scale = math.log(rate / (1 - rate)), 1.0
    if not problem.free_scale:
        scale, (low, high) = problem.scale, problem.intercept_range
        intercept = min(max(round(intercept / scale), low), high)
    if not problem.violated(np.zeros(problem.n_features), intercept, scale):
        loss = rate * np.logaddexp(0, -scale * intercept) + (1 - rate) * np.logaddexp(0, scale * intercept)
        progress.consider((), (), intercept, scale, float(loss))
