"""One way through: data, heuristics, bound tightening, search, result."""

import inspect
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from lcpa.base.lazy import LazySequence
from lcpa.card.scorecard import Scorecard
from lcpa.core.problem import Problem
from lcpa.core.result import Result
from lcpa.core.settings import Settings
from lcpa.engine import starts
from lcpa.engine.instance import Instance
from lcpa.engine.progress import Progress
from lcpa.engine.results import make_result
from lcpa.engine.rounds import Rounds
from lcpa.engine.spec import variable_row
from lcpa_ext.records import Stopped

if TYPE_CHECKING:
    from lcpa.engine.checkpoint.keeper import Checkpoint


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
        return self.finish(
            problem, Progress(self.searched_form(problem, settings), settings), known, smallest
        )

    def searched_form(self, problem: Problem, settings: Settings) -> Problem:
        """The centred problem, unless the user's code or file sees the intercept in a MIP master."""
        shown = settings.user_cuts or settings.user_heuristic or settings.master_file
        return problem if shown else problem.centred()

    def finish(
        self, problem: Problem, progress: Progress, known: Sequence[Scorecard] = (), smallest: int = 0
    ) -> Result:
        """Search until `progress`, which is on the searched form of `problem`, is complete or stopped."""
        settings = progress.settings
        initial = None if settings.initial is None else starts.aligned(problem, settings.initial)
        if settings.proof is not None:
            from lcpa.proof import writer

            writer.check_provable(problem, settings)
        with progress.taking_ctrl_c():
            checkpoint, adapter = _checkpoint(problem, progress), _adapter(problem, settings)
            host = None if checkpoint and checkpoint.resumes else progress  # saved models need the data
            with suppress(Stopped):
                self._instance = self._instance or Instance(progress.problem, host)
            if self._instance is None:
                starts.offer_without_data(progress)
            else:
                if progress.problem is not problem:
                    known = LazySequence(known, partial(starts.centred, problem))
                    initial = initial and starts.centred(problem, initial)
                with checkpoint.keeping(self._instance) if checkpoint else nullcontext():
                    Rounds(progress, self._instance, adapter, known, smallest, initial, checkpoint).run()
            result = make_result(problem, progress, self._instance)
            if settings.proof is not None:
                writer.write_proof(
                    settings.proof, problem, result, progress.proof_steps, variable_row(problem)
                )
            return result


def _checkpoint(problem: Problem, progress: Progress) -> "Checkpoint | None":
    if progress.settings.checkpoint is None:
        return None
    from lcpa.engine.checkpoint.keeper import Checkpoint

    return Checkpoint(problem, progress)


def _adapter(problem: Problem, settings: Settings) -> Any:
    """None stands for the native search."""
    if settings.native:
        return None
    from lcpa.engine.mip import drivers

    return drivers.adapter_for(problem, settings)
