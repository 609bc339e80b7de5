"""One way through: data, heuristics, bound tightening, search, result."""

import inspect
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from lcpa.card.scorecard import Scorecard
from lcpa.core.problem import Problem
from lcpa.core.result import Result
from lcpa.core.settings import SOLVE_KEYWORDS, Settings
from lcpa.engine.certified.run import Run
from lcpa.engine.certified.state import State
from lcpa.engine.clock import Clock
from lcpa.engine.data.instance import Instance
from lcpa.engine.data.spec import variable_row
from lcpa.engine.native import driver
from lcpa.engine.output.results import make_result
from lcpa.engine.output.trace import Trace
from lcpa.engine.propose.starts import Starts
from lcpa.engine.steps import Steps
from lcpa_ext.records import Stopped

if TYPE_CHECKING:
    from lcpa.engine.checkpoint.keeper import Checkpoint

_NOT_GIVEN: Any = object()


def solve(problem: Problem, backend: Any = _NOT_GIVEN, **settings: Any) -> Result:
    """Find the best scorecard, with a bound on how much better any other can be.

    Parameters
    ----------
    backend : "native", "scip", "highs", "ortools", an installed plug-in's name, or an adapter object. For a
        problem with a `loss` the default is an installed MIP solver, with cuts="lattice".
    cuts : for MIP backends, "all"; "lattice" for planes only; or "loss" for plain loss cuts only
    heuristics, tightening : switches for experiments
    initial : a scorecard to start from
    certify : False runs the heuristics only
    time_limit : seconds for the whole call, or None
    gap : stop at this relative gap
    pool_size : return this many models, each the best on its support, no two with the same risks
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
    solver = Solver(problem)
    given = settings if backend is _NOT_GIVEN else {"backend": backend, **settings}
    return solver.solve(problem, new_state(problem, settings_for(problem, given)))


def _show_keywords() -> None:
    """Make `help(solve)` and editors list the keywords, which `Settings` defines."""
    problem, backend, _ = inspect.signature(solve).parameters.values()
    backend = backend.replace(default=SOLVE_KEYWORDS["backend"])
    keywords = [p for p in inspect.signature(Settings).parameters.values() if p.name != "backend"]
    vars(solve)["__signature__"] = inspect.Signature([problem, backend, *keywords], return_annotation=Result)


_show_keywords()


def settings_for(problem: Problem, keywords: dict[str, Any]) -> Settings:
    """A user's loss has other defaults, since only the MIP backends can search under one."""
    if problem.loss is None:
        return Settings(**keywords)
    for name in ("proof", "checkpoint", "executor"):
        if keywords.get(name) is not None:
            problem.require_logistic_loss(f"{name}=")
    if "backend" not in keywords:
        from lcpa.engine.mip.registry import default_backend

        keywords = {"backend": default_backend(), **keywords}
    settings = Settings(**{"cuts": "lattice", **keywords})
    if settings.native:
        raise ValueError(
            "the native search needs the logistic loss, so it cannot be used with loss=. Leave out backend, "
            "or name a MIP solver, such as backend='scip'"
        )
    return settings


def new_state(problem: Problem, settings: Settings, near_optimal: tuple[float, int] | None = None) -> State:
    """The search is on the centred problem, unless the user's code or file sees a MIP master's intercept."""
    clock = Clock(settings.time_limit, settings.stop)
    shown = settings.user_cuts or settings.user_heuristic or settings.master_file
    return State(problem if shown else problem.centred(), settings, clock, near_optimal)


class Solver:
    """Solves problems on one set of data, which it packs once."""

    def __init__(self, problem: Problem) -> None:
        if not isinstance(problem, Problem):
            raise ValueError(f"problem must be an lcpa.Problem, not a {type(problem).__name__}")
        self._instance: Instance | None = None

    def solve(self, problem: Problem, state: State, known: Sequence[Scorecard] = ()) -> Result:
        """Search until `state`, which is from `new_state`, is complete or stopped. `known` are feasible."""
        starts, trace = Starts(problem, state, known), Trace(state)
        if state.settings.proof is not None:
            from lcpa.proof import writer

            writer.check_provable(problem, state.settings)
        with state.clock.taking_ctrl_c():
            checkpoint = _checkpoint(problem, state)
            search = _search_function(problem, state.settings, checkpoint)
            try:
                self._search(state, starts, search, checkpoint)
            except MemoryError:
                state.clock.out_of_memory = True
            try:
                result = self._result(problem, state, starts, trace)
            except MemoryError:  # the second attempt leaves out the notices that need a search
                state.clock.out_of_memory = True
                result = self._result(problem, state, starts, trace)
            return result if state.settings.proof is None else _with_proof(problem, state, result)

    def _search(
        self, state: State, starts: Starts, search: Callable[[Run], None], checkpoint: "Checkpoint | None"
    ) -> None:
        if self._instance is None:
            resumes = checkpoint is not None and checkpoint.resumes
            if checkpoint is not None and resumes:
                starts.add(checkpoint.saved_cards())
            else:
                starts.add_from_sample()
            with suppress(Stopped):  # a resumed solve always packs, since its saved bound needs the data
                self._instance = _instance_of(state.problem, None if resumes else state.clock)
        if self._instance is not None:
            with checkpoint.keeping(self._instance) if checkpoint else nullcontext():
                Steps(state, self._instance, starts, search).take()

    def _result(self, problem: Problem, state: State, starts: Starts, trace: Trace) -> Result:
        starts.finish()
        return make_result(problem, state, self._instance, trace.entries)


def _instance_of(problem: Problem, clock: Clock | None) -> Instance:
    if problem.loss is None:
        return Instance.of(problem, clock)
    from lcpa.engine.own_loss.instance import LossInstance

    return LossInstance.of(problem, clock)


def _checkpoint(problem: Problem, state: State) -> "Checkpoint | None":
    if state.settings.checkpoint is None:
        return None
    from lcpa.engine.checkpoint.keeper import Checkpoint

    return Checkpoint(problem, state)


def _search_function(
    problem: Problem, settings: Settings, checkpoint: "Checkpoint | None"
) -> Callable[[Run], None]:
    if settings.native:
        return partial(driver.search, checkpoint=checkpoint)
    from lcpa.engine.mip import drivers

    return partial(drivers.search, adapter=drivers.adapter_for(problem, settings))


def _with_proof(problem: Problem, state: State, result: Result) -> Result:
    """A proof that cannot be written does not cost the user the result."""
    from lcpa.proof import writer

    path = state.settings.proof
    assert path is not None
    try:
        writer.write_proof(path, problem, result, state.proof_steps, variable_row(problem))
    except (MemoryError, OSError, ValueError) as error:
        notice = f"The proof could not be written to {path}: {str(error) or 'memory ran out'}"
        warnings.warn(notice, RuntimeWarning, stacklevel=4)
        return replace(result, notices=(*result.notices, notice))
    return result
