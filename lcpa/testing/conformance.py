"""The conformance suite for adapters, lazy and iterated alike."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lcpa.core import tolerances
from lcpa.core.adapter import Adapter, Ending, Limits, Model, Outcome, Row, Vector
from lcpa.core.constraints import AtLeast, MaxPoints
from lcpa.core.problem import Problem
from lcpa.engine.mip import audit
from lcpa.engine.mip.registry import resolve
from lcpa.engine.solve import solve
from lcpa.losses import Poisson
from lcpa.testing import mip_cases
from lcpa.testing.enumeration import brute_force
from lcpa.testing.mip_cases import Case

PROMISES = {
    "rows": "every point returned meets the bounds, integrality and every row",
    "optimum": "an unhurried solve ends OPTIMAL, with an optimal point and a bound that reaches it",
    "bound": "no bound is above the optimum, however the solve ends",
    "infeasibility": "a model with no point ends INFEASIBLE",
    "lazy rows": "a candidate is accepted only if the oracle accepts it, and none is lost",
    "time limit": "a solve ends STOPPED soon after limits.seconds",
    "interruption": "a solve ends STOPPED soon after limits.stop() turns true",
    "errors": "an exception in a callback reaches the caller",
    "threads": "one adapter serves several solves at once",
    "risk scores": "lcpa.solve proves the optimum that enumeration finds",
}
BRIEF = 0.2  # seconds allowed on the hard model
CLOSE = 1e-4  # in cost; the cases' distinct costs differ by 2**-11 or more


class ConformanceError(AssertionError):
    """An adapter broke a promise. `broken` maps each such promise's name to what was seen."""

    def __init__(self, broken: dict[str, str]) -> None:
        super().__init__(broken)
        self.broken = broken

    def __str__(self) -> str:
        return "\n".join(
            f'broken promise "{name}" ({PROMISES[name]}): {seen}' for name, seen in self.broken.items()
        )


@dataclass(frozen=True)
class ConformanceReport:
    """The promises that were checked, and those skipped with the declared capability that excuses them."""

    passed: tuple[str, ...]
    skipped: dict[str, str]


def check_adapter(adapter: Adapter | str, patience: float = 2.0) -> ConformanceReport:
    """Check each of `PROMISES`, and raise a `ConformanceError` that names all those broken.

    "Soon" is `patience` seconds. A solve that heeds neither its time limit nor its stop flag is left
    running on a daemon thread.
    """
    suite = _Suite(resolve(adapter), patience)
    skipped = {}
    if not suite.adapter.lazy:
        skipped["lazy rows"] = "lazy is False"
    if not suite.adapter.interruptible:
        skipped |= dict.fromkeys(
            ["interruption"] + ["errors"] * (not suite.adapter.lazy), "interruptible is False"
        )
    broken: dict[str, str] = {}
    for promise, check in suite.checks().items():
        if promise in skipped or (
            broken and promise in ("threads", "risk scores")
        ):  # they would only echo it
            continue
        try:
            check()
        except ConformanceError as error:
            broken = error.broken | broken
        except Exception as error:
            broken.setdefault(promise, f"it raised {error!r}")
    if broken:
        raise ConformanceError(broken)
    return ConformanceReport(tuple(name for name in PROMISES if name not in skipped), skipped)


class _Injected(Exception):
    """Raised on purpose in a callback."""


class HiddenRows:
    """An oracle that reveals its rows one at a time."""

    def __init__(self, rows: Sequence[Row] = ()) -> None:
        self.rows, self.bound = rows, -math.inf

    def enforce(self, point: Vector) -> list[Row]:
        activities = ((row, row.values @ point[row.indices]) for row in self.rows)
        return [row for row, value in activities if not row.low - CLOSE <= value <= row.high + CLOSE][:1]

    def accepts(self, point: Vector) -> bool:
        return not HiddenRows.enforce(self, point)

    def separate(self, point: Vector) -> list[Row]:
        return []

    def suggest(self) -> None:
        return None

    def progress(self, bound: float) -> None:
        self.bound = max(self.bound, bound)


def _require(kept: bool, promise: str, case: Case, seen: str) -> None:
    if not kept:
        raise ConformanceError({promise: f'on the case "{case.name}", {seen}'})


@dataclass
class _Suite:
    adapter: Adapter
    patience: float

    def checks(self) -> dict[str, Callable[[], None]]:
        return {
            "optimum": self.optima,
            "infeasibility": self.infeasibility,
            "lazy rows": self.lazy_rows,
            "time limit": self.time_limit,
            "interruption": self.interruption,
            "errors": self.errors,
            "threads": self.threads,
            "risk scores": self.risk_scores,
        }

    def optima(self) -> None:
        whole = self.adapter.integers_only
        for case in (*mip_cases.solvable(whole), *mip_cases.near_ties(whole)):
            self._finish(case, "optimum")

    def infeasibility(self) -> None:
        for case in mip_cases.infeasible():
            self._finish(case, "infeasibility")

    def lazy_rows(self) -> None:
        for case in (*mip_cases.solvable(self.adapter.integers_only), *mip_cases.infeasible()):
            self._finish(case, "lazy rows", hidden=1)
            self._finish(case, "lazy rows", hidden=len(case.model.rows))
        for case, hidden in mip_cases.look_alikes():
            self._finish(case, "lazy rows", hidden)

    def time_limit(self) -> None:
        for seconds in (1e-3, BRIEF):
            self._cut_short("time limit", Limits(seconds), seconds)

    def interruption(self) -> None:
        for seconds in (0.0, BRIEF):
            self._cut_short(
                "interruption", Limits(2 * (BRIEF + self.patience), stop=_after(seconds)), seconds
            )

    def errors(self) -> None:
        callbacks = ["stop"] * self.adapter.interruptible
        callbacks += ["enforce", "accepts", "separate", "suggest", "progress"] * self.adapter.lazy
        for callback in callbacks:
            self._fail_in(callback)

    def threads(self) -> None:
        with ThreadPoolExecutor(4) as pool:
            cases = mip_cases.solvable(self.adapter.integers_only)
            failures = [
                future.exception() for future in [pool.submit(self._finish, c, "threads") for c in cases]
            ]
        if any(failures):
            raise ConformanceError({"threads": f"side by side, {next(filter(None, failures))!r}"})

    def risk_scores(self) -> None:
        rng = np.random.default_rng(0)
        X = rng.integers(0, 2, (60, 3))
        y = rng.random(60) < 1 / (1 + np.exp(1 - X @ [2, -1, 0]))
        plain = Problem(X, y, max_size=2, coef_bounds=(-2, 2), intercept_bounds=(-3, 3))
        constrained = plain.replace(constraints=[AtLeast([2], 1)])
        variant = plain.replace(
            coef_bounds={0: (-0.5, 1.25), 1: (-2, 2), 2: (-2, 2)},
            continuous=[0],
            point_penalty={1: lambda p: 0.002 * p * p, 2: lambda p: math.inf if p == -1 else 0.0},
            constraints=[MaxPoints(3)],
        )
        counts = Problem(
            X, loss=Poisson(rng.poisson(np.exp(X @ [1, -1, 0]))), max_size=2, coef_bounds=(-2, 2)
        )
        solves = [(plain, "loss"), (constrained, "all"), (constrained, "lattice")]
        solves += [(variant, "loss"), (variant, "lattice"), (counts, "lattice")]
        for problem, cuts in solves:
            narrow = cuts == "lattice"  # so that an adapter's use of a node's bounds is tried
            result = solve(problem, backend=self.adapter, cuts=cuts, heuristics=False, tightening=narrow)
            optimum = brute_force(problem).objective
            if result.status != "optimal" or abs(result.objective - optimum) > tolerances.OPTIMAL:
                seen = f"with cuts={cuts!r} it ended {result.status} at {result.objective}, not at {optimum}"
                raise ConformanceError({"risk scores": seen})

    def _solve(self, model: Model, limits: Limits, oracle: HiddenRows) -> Outcome:
        return (
            self.adapter.solve(model, limits, oracle)
            if self.adapter.lazy
            else self.adapter.solve(model, limits)
        )

    def _finish(self, case: Case, promise: str, hidden: int = 0) -> None:
        """Solve to the end, with the last `hidden` rows known only to the oracle."""
        rows = case.model.rows
        shown = max(len(rows) - hidden, 0)
        oracle = HiddenRows(rows[shown:])
        outcome = self._solve(replace(case.model, rows=rows[:shown]), Limits(10 * self.patience), oracle)
        best = self._validate(case, outcome, oracle, "lazy rows" if hidden else "rows")
        expected = Ending.INFEASIBLE if case.optimum == math.inf else Ending.OPTIMAL
        _require(outcome.status is expected, promise, case, f"it ended {outcome.status}")
        if expected is Ending.OPTIMAL:
            _require(
                best <= case.optimum + CLOSE,
                promise,
                case,
                f"its best point costs {best}, not {case.optimum}",
            )
            _require(
                outcome.bound >= case.optimum - CLOSE, promise, case, f"its bound stopped at {outcome.bound}"
            )

    def _validate(self, case: Case, outcome: Outcome, oracle: HiddenRows, about_rows: str = "rows") -> float:
        """What must hold however a solve ends. Returns the cost of its best point."""
        points = [audit.as_point(case.model, point) for point in outcome.points]
        for point in points:
            reason = audit.flaw(case.model, point)
            _require(reason is None, about_rows, case, f"it returned a point that {reason}")
        for bound in (audit.claim(outcome), oracle.bound):
            _require(
                bound <= case.optimum + CLOSE, "bound", case, f"it claimed {bound}, above {case.optimum}"
            )
        return min((float(case.model.cost @ point) for point in points), default=math.inf)

    def _cut_short(self, promise: str, limits: Limits, seconds: float) -> None:
        case, oracle = mip_cases.hard(), HiddenRows()
        future = self._on_hard_model(limits, oracle, seconds + self.patience)
        _require(future is not None, promise, case, f"it ran on for more than {self.patience} s")
        assert future is not None
        outcome = future.result()
        solved = self._validate(case, outcome, oracle) <= case.optimum + CLOSE
        _require(outcome.status is Ending.STOPPED or solved, promise, case, f"it ended {outcome.status}")

    def _fail_in(self, callback: str) -> None:
        raised = []

        def fail(*arguments: Any) -> Any:
            raised.append(callback)
            raise _Injected

        oracle, limits = HiddenRows(), Limits(BRIEF)
        if callback == "stop":
            limits = replace(limits, stop=fail)
        else:
            setattr(oracle, callback, fail)
        future = self._on_hard_model(limits, oracle, BRIEF + self.patience)
        if raised:  # most callbacks are optional
            surfaced = future is not None and isinstance(future.exception(), _Injected)
            _require(surfaced, "errors", mip_cases.hard(), f"an exception in {callback}() was lost")

    def _on_hard_model(self, limits: Limits, oracle: HiddenRows, seconds: float) -> "Future[Outcome] | None":
        """The finished solve, or None if it took more than `seconds`; its stop flag is then raised."""
        future: Future[Outcome] = Future()
        late = threading.Event()

        def work() -> None:
            try:
                stoppable = replace(limits, stop=lambda: late.is_set() or limits.stop())
                future.set_result(self._solve(mip_cases.hard().model, stoppable, oracle))
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        if wait([future], seconds).done:
            return future
        late.set()
        wait([future], self.patience)
        return None


def _after(seconds: float) -> Callable[[], bool]:
    deadline = time.monotonic() + seconds
    return lambda: time.monotonic() >= deadline
