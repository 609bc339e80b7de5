"""The drivers. A lazy solver calls back for cuts from one tree; an iterated one solves a master per round."""

import dataclasses
import math
import time
from collections.abc import Callable
from contextlib import suppress

from lcpa.core.adapter import Adapter, AdapterError, Ending, Limits, Model, Outcome, Vector
from lcpa.core.problem import Problem
from lcpa.core.settings import Settings
from lcpa.engine import tightening
from lcpa.engine.mip import audit
from lcpa.engine.mip.cuts import Cuts
from lcpa.engine.mip.lazy import CutOracle
from lcpa.engine.mip.master import Master
from lcpa.engine.mip.registry import resolve
from lcpa.engine.mip.run import MipRun
from lcpa_ext.records import Stopped

# A solver's clock is set this much later than ours, so that when it runs out, ours has too.
CLOCK_SLACK = 0.01
# For probing before the solver starts, in rough nanoseconds.
PROBING_WORK = 1e9


def adapter_for(problem: Problem, settings: Settings) -> Adapter:
    """The adapter that the settings name, if it can take on this problem with them."""
    adapter = resolve(settings.backend)
    if problem.free_scale and settings.cuts != "all":
        raise ValueError(
            f"cuts={settings.cuts!r} needs a fixed scale, since the loss is not convex in the points under a "
            "free one: use cuts='all', or scale=1"
        )
    if settings.executor is not None:
        raise ValueError("an executor spreads the native search only: use backend='native', or leave it out")
    return adapter


def search(mip: MipRun, adapter: Adapter) -> None:
    """Narrow the ranges, and search with `adapter` until the proof is complete or the run says to stop."""
    settings = mip.settings
    if not settings.certify or mip.lower_bound == math.inf or mip.stopped():
        return
    with suppress(Stopped):
        if settings.tightening:
            tightening.probe(mip, PROBING_WORK, coarse_only=settings.cuts == "all")
        if mip.progress.searched < mip.cutoff:
            run(mip, adapter)


def run(run: MipRun, adapter: Adapter) -> None:
    """Search with `adapter` until the proof is complete or `run` says to stop."""
    domain = run.domain
    if (domain.low > domain.high).any() or domain.min_size > domain.max_size:
        run.raise_bound(math.inf)
        return
    if run.stopped():
        return
    by_support = run.settings.cuts == "all" and (run.problem.free_scale or not adapter.lazy)
    cuts = Cuts(run, Master(run, adapter.integers_only, supports_only=by_support), adapter.lazy)
    driver = _one_tree if adapter.lazy else _iterate_supports if by_support else _iterate_models
    driver(cuts, adapter)
    cuts.check_claims()


def _one_tree(cuts: Cuts, adapter: Adapter) -> None:
    """The lattice cutting-plane algorithm."""
    model = _started(cuts)
    oracle = CutOracle(cuts, model)
    try:
        outcome, points = _solve(cuts.run, adapter, model, oracle.stop, oracle)
    finally:
        if oracle.error is not None:
            raise oracle.error
    cuts.run.stats.solver_seconds -= oracle.seconds
    if not cuts.stuck and not all(map(cuts.accepts, points)):
        raise AdapterError("the backend returned a point that the oracle rejects")
    cuts.believe(max(audit.claim(outcome), oracle.bound), outcome.status)


def _iterate_models(cuts: Cuts, adapter: Adapter) -> None:
    """The plain cutting-plane algorithm: solve the master, and cut at the points it met on the way."""
    while not _finished(cuts):
        model = _started(cuts)
        outcome, points = _solve(cuts.run, adapter, model, cuts.run.stopped)
        rejected = [x for x in points if not cuts.accepts(x)]
        cuts.believe(audit.claim(outcome), outcome.status)
        if not points:
            return
        # If all are accepted and the gap is open, the solver's bound is weak.
        for x in rejected or points[:1]:
            if not _finished(cuts):
                cuts.cut_off(x)


def _iterate_supports(cuts: Cuts, adapter: Adapter) -> None:
    """The master proposes the strongest support that no cut rules out, until there is none."""
    while not _finished(cuts):
        model = cuts.model()
        outcome, points = _solve(cuts.run, adapter, model, cuts.run.stopped)
        audit.check_bound(model, audit.claim(outcome), cuts.witnesses())
        # The cost only ranks, so no other bound says anything of loss.
        if outcome.status is Ending.INFEASIBLE:
            cuts.prove(math.inf)
        if not points or _finished(cuts):
            return
        cuts.cut_support(cuts.master.support(points[0]))


def _finished(cuts: Cuts) -> bool:
    cuts.check_claims()
    return cuts.closed or cuts.stuck or cuts.run.stopped()


def _started(cuts: Cuts) -> Model:
    """The master, starting from the incumbent if that is a point of it."""
    model = cuts.model()
    starts = [] if cuts.exhaustive else [x for x in cuts.witnesses() if audit.flaw(model, x, 0.0) is None]
    return dataclasses.replace(model, start=starts[0]) if starts else model


def _solve(
    run: MipRun, adapter: Adapter, model: Model, stop: Callable[[], bool], oracle: CutOracle | None = None
) -> tuple[Outcome, list[Vector]]:
    limits = Limits(
        max(run.remaining(), 0.0) + CLOCK_SLACK, run.settings.thread_count, run.settings.seed, stop
    )
    start = time.perf_counter()
    outcome = adapter.solve(model, limits) if oracle is None else adapter.solve(model, limits, oracle)
    run.stats.solver_seconds += time.perf_counter() - start
    points = audit.check_outcome(model, outcome)
    run.stats.nodes += outcome.nodes
    return outcome, points
