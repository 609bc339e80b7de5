"""The drivers. A lazy solver calls back for cuts from one tree; an iterated one solves a master per round."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from lcpa.base.files import check_writable
from lcpa.core.adapter import Adapter, AdapterError, Ending, Limits, Model, Oracle, Outcome, Vector
from lcpa.core.problem import Problem
from lcpa.core.settings import Settings
from lcpa.engine.certified import tightening
from lcpa.engine.certified.run import Run
from lcpa.engine.mip import audit, queries
from lcpa.engine.mip.choices import similar_features
from lcpa.engine.mip.cuts import Cuts
from lcpa.engine.mip.lazy import AcceptingOracle, CutOracle, LatticeOracle
from lcpa.engine.mip.master import Master
from lcpa.engine.mip.registry import resolve
from lcpa.engine.mip.relaxations import Relaxations
from lcpa.engine.mip.walk import Walk
from lcpa_ext.records import Stopped

# A solver's clock is set this much later than ours, so that when it runs out, ours has too.
CLOCK_SLACK = 0.01
# For probing before the solver starts, in rough nanoseconds.
PROBING_WORK = 1e9
# The last look at an adapter may take this long past a time limit, in seconds.
GRACE = 0.05


def adapter_for(problem: Problem, settings: Settings) -> Adapter:
    """The adapter that the settings name, if it can take on this problem with them."""
    adapter = resolve(settings.backend)
    if settings.cuts == "all" and problem.loss is not None:
        raise ValueError(
            "cuts='all' leaves the proof to the native search, which needs the logistic loss: with a loss of "
            "your own, use cuts='lattice' or cuts='loss'"
        )
    if problem.free_scale and settings.cuts != "all":
        raise ValueError(
            f"cuts={settings.cuts!r} needs a fixed scale, since the loss is not convex in the points under a "
            "free one: use cuts='all', or scale=1"
        )
    if problem.point_rules and settings.cuts != "all":
        raise ValueError(
            f"cuts={settings.cuts!r} cannot express {type(problem.point_rules[0]).__name__}, which is not "
            "linear in the points: use cuts='all'"
        )
    if settings.executor is not None:
        raise ValueError("an executor spreads the native search only: use backend='native', or leave it out")
    if settings.master_file is not None:
        check_writable(settings.master_file)
    return adapter


def search(run: Run, adapter: Adapter) -> None:
    """Narrow the ranges, and search with `adapter` until the proof is complete or the run says to stop."""
    settings, cuts = run.settings, None
    with suppress(Stopped):
        if _open(run) and settings.tightening:
            # Support cuts and a tree's own nodes gain less from narrow ranges than it costs to find them.
            worthwhile = settings.cuts == "loss" or (settings.cuts == "lattice" and not adapter.lazy)
            tightening.probe(run, PROBING_WORK, coarse_only=not worthwhile)
            tightening.narrow_intercept_by_planes(run)
        if _open(run):
            cuts = _cut_layer(run, adapter, run.stopped)
            if settings.cuts == "lattice":
                cuts.touch_best()
            with cuts.hooks.checking():
                (_one_tree if adapter.lazy else _iterate)(cuts, adapter)
                cuts.check_claims()
            _check_for_own_rows(cuts, adapter)
    if settings.master_file is not None:
        _write_master(cuts or _cut_layer(run, adapter, stop=lambda: False))


def _open(run: Run) -> bool:
    """Whether there is anything left for a solver to do."""
    if not run.settings.certify:
        return False
    tightening.close_if_empty(run)
    return not (run.is_complete() or run.stopped())


def _cut_layer(run: Run, adapter: Adapter, stop: Callable[[], bool]) -> Cuts:
    supports_only = run.settings.cuts == "all" and (run.problem.free_scale or not adapter.lazy)
    choices = similar_features(run) if run.settings.cuts == "lattice" and adapter.lazy else []
    if run.domain.loss_low == -math.inf:  # L counts from a least loss, which a user's loss must be given
        tightening.probe(run, work=0)
    return Cuts(Master(run, adapter.integers_only, supports_only, stop, choices), adapter.lazy)


def _one_tree(cuts: Cuts, adapter: Adapter) -> None:
    """The lattice cutting-plane algorithm."""
    model = _started(cuts)
    oracle = (LatticeOracle if cuts.mode == "lattice" else CutOracle)(cuts, model)
    try:
        outcome, points = _solve(cuts.run, adapter, model, oracle.stop, oracle)
    finally:
        if oracle.error is not None:
            raise oracle.error
    cuts.run.stats.solver_seconds -= oracle.seconds
    if not cuts.claims.stuck and not all(map(cuts.accepts, points)):
        raise AdapterError("the backend returned a point that the oracle rejects")
    cuts.claims.believe(max(audit.claim(outcome), oracle.bound), outcome.status)


def _iterate(cuts: Cuts, adapter: Adapter) -> None:
    """The plain cutting-plane algorithm: solve the master, and cut at the points it met on the way.

    A master of supports proposes the strongest that no cut rules out, until there is none.
    """
    run, claims, supports_only = cuts.run, cuts.claims, cuts.master.supports_only
    walk = Walk(cuts, Relaxations(run)) if cuts.mode == "lattice" else None
    if walk:
        walk.around(queries.pool_points(run, 1))
    while not claims.finished():
        model = _started(cuts)
        outcome, points = _solve(run, adapter, model, run.stopped)
        if supports_only:
            audit.check_bound(model, audit.claim(outcome), cuts.master.witnesses())
        rejected = points[:1] if supports_only else [x for x in points if not cuts.accepts(x)]
        claims.believe(audit.claim(outcome), outcome.status)
        cuts.check_claims()
        # If all are accepted and the gap is open, the solver's bound is weak.
        for x in rejected or points[:1]:
            if not claims.finished():
                cuts.cut_off(x)
        if walk and not claims.finished():
            walk.around([cuts.master.model_at(x) for x in rejected])
        queries.count_round(run)
        if not points:
            return


def _started(cuts: Cuts) -> Model:
    """The master, starting from the incumbent if that is a point of it."""
    model = cuts.model()
    known = [] if cuts.claims.exhaustive else cuts.master.witnesses()
    return replace(model, start=next((x for x in known if audit.flaw(model, x, 0.0) is None), None))


def _solve(
    run: Run, adapter: Adapter, model: Model, stop: Callable[[], bool], oracle: Oracle | None = None
) -> tuple[Outcome, list[Vector]]:
    stats, before = run.stats, run.stats.nodes

    def count_nodes(nodes: int) -> None:
        stats.nodes = max(stats.nodes, before + int(nodes))

    seconds = run.state.clock.remaining() + CLOCK_SLACK
    limits = Limits(seconds, run.settings.thread_count, run.settings.seed, stop, count_nodes)
    outcome = _call(run, adapter, model, limits, oracle)
    points = audit.check_outcome(model, outcome)
    count_nodes(outcome.nodes)
    return outcome, points


def _call(run: Run, adapter: Adapter, model: Model, limits: Limits, oracle: Oracle | None) -> Outcome:
    """The adapter gets a copy, so that it cannot change what its answer is checked against."""
    copy = replace(model, low=model.low.copy(), high=model.high.copy(), rows=list(model.rows))
    start = time.perf_counter()
    outcome = adapter.solve(copy, limits) if oracle is None else adapter.solve(copy, limits, oracle)
    run.stats.solver_seconds += time.perf_counter() - start
    return outcome


def _check_for_own_rows(cuts: Cuts, adapter: Adapter) -> None:
    """Many models are found without the solver, so a row that its adapter adds may never have been applied to
    the best one. A master with no rows, and every integer held at that model, brings such a row to light."""
    run, master = cuts.run, cuts.master
    if (
        run.state.clock.interrupted
        or not run.state.models
        or (cuts.claims.closed and not cuts.claims.exhaustive)
    ):
        return
    low, high = master.witnesses()[0], master.witnesses()[0]
    low[master.loss], high[master.loss] = master.low[master.loss], master.high[master.loss]
    model = replace(master.model([]), low=low, high=high, rows=[])
    seconds = max(run.state.clock.remaining(), GRACE)
    deadline = time.monotonic() + seconds
    limits = Limits(seconds, stop=lambda: run.state.clock.interrupted or time.monotonic() > deadline)
    outcome = _call(run, adapter, model, limits, AcceptingOracle() if adapter.lazy else None)
    if outcome.status is Ending.INFEASIBLE:
        raise AdapterError(f"the backend calls the best model infeasible. {audit.OWN_ROWS}")


def _write_master(cuts: Cuts) -> None:
    from lcpa.solvers.highs import write_model

    master, path = cuts.master, cuts.run.settings.master_file
    assert path is not None
    write_model(cuts.model(), path, offset=0.0 if master.supports_only else master.cost_of_base)
