"""A live line of time, objective, bound and gap on a terminal."""

from __future__ import annotations

import math
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lcpa.core.result import TraceEntry

REFRESH_SECONDS = 0.1


@contextmanager
def live_line(title: str, shown: bool) -> Iterator[Callable[[TraceEntry], None] | None]:
    """Yield a callback for `solve`, or None off a terminal. The clock runs even while nothing changes."""
    if not (shown and sys.stderr.isatty()):
        yield None
        return
    latest, done, start = [TraceEntry(0.0, math.inf, 0.0)], threading.Event(), time.monotonic()

    def draw() -> None:
        while True:
            line = f"{title}  {time.monotonic() - start:5.1f} s  {_state(latest[0])}"
            _overwrite(line)
            if done.wait(REFRESH_SECONDS):
                return

    def note(entry: TraceEntry) -> None:
        latest[0] = entry

    painter = threading.Thread(target=draw, daemon=True)
    painter.start()
    try:
        yield note
    finally:
        done.set()
        painter.join()
        _overwrite("")


def _state(entry: TraceEntry) -> str:
    objective, gap = (f"{entry.objective:.6f}", f"{entry.gap:.2%}") if entry.objective < math.inf else "--"
    return f"objective {objective}  bound {entry.lower_bound:.6f}  gap {gap}"


def _overwrite(line: str) -> None:
    width = shutil.get_terminal_size().columns - 1
    sys.stderr.write(f"\r{line[:width]:{width}}\r")
    sys.stderr.flush()
