"""Run folds or resamples side by side, show how many are done, and stop them all together.

They run on threads: the search releases the interpreter's lock, the table is shared, and a user's
functions need not be picklable.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeVar

from lcpa.base.interrupts import on_ctrl_c

T = TypeVar("T")

_POLL_SECONDS = 0.1  # on Windows, Ctrl-C does not end a wait that has no timeout


def run_all(
    task: Callable[[int, threading.Event], T],
    count: int,
    workers: int,
    title: str,
    progress: Any,
    stop: threading.Event | None = None,
    uncounted: int = 0,
) -> list[T]:
    """`task(k, halt)` for each k under `count`, in order. A task must end soon after `halt` is set.

    An error, Ctrl-C or the caller's `stop` sets it. The last two raise KeyboardInterrupt. The progress
    leaves out the first `uncounted` tasks.
    """
    report, halt, results = _reporter(progress, title), threading.Event(), list[T]()
    # A KeyboardInterrupt at an arbitrary line could be lost, or leave one of the pool's locks held.
    pressed: list[bool] = []
    with on_ctrl_c(lambda *_: pressed.append(True)), ThreadPoolExecutor(workers) as pool:
        try:
            report(0, count - uncounted)
            for future in [pool.submit(task, k, halt) for k in range(count)]:
                done = False
                while not done:
                    done = bool(wait([future], _POLL_SECONDS).done)
                    if pressed or (stop and stop.is_set()):
                        raise KeyboardInterrupt
                results.append(future.result())
                if len(results) > uncounted:
                    report(len(results) - uncounted, count - uncounted)
        finally:
            halt.set()
            pool.shutdown(cancel_futures=True)
            if len(results) < count and not callable(progress):
                report(count, count)
    return results


def _reporter(progress: Any, title: str) -> Callable[[int, int], Any]:
    if callable(progress):
        return progress  # type: ignore[no-any-return]
    if progress not in (None, True, False):
        raise ValueError(f"progress must be True, False or a function of (done, total), not {progress!r}")
    shown = sys.stderr is not None and (sys.stderr.isatty() if progress is None else progress)

    def draw(done: int, total: int) -> None:
        """One line on standard error, which is wiped at the end."""
        line = f"{title}: {done:,} of {total:,} done"
        if shown:
            print(line if done < total else " " * len(line), end="\r", file=sys.stderr, flush=True)

    return draw
