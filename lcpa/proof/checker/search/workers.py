"""Run the search, and share a long one among processes.

Each process has a guide and a part of the cover. They all search for a moment, and then those with nothing
left get half of another's boxes. The processes are plain Python interpreters that speak through pipes, so a
caller's own script is never imported again.
"""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
from typing import Any

import numpy as np

from ..readers import Proof, ProofError
from ..rules.cover import Cover
from .guide import Guide
from .notes import ASSESS, BUDGET, Notes
from .progress import Progress, Tally

ALONE_SECONDS = 1.0  # a shorter check starts no process
ROUND_SECONDS = 0.3
MOST_BYTES = 2 * 10**9  # in all the processes together

ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def close_all(
    cover: Cover, claim: float, proof: Proof, has_gap: bool, progress: Progress, cores: int
) -> None:
    """Close every box of the cover, if possible at a bound within the guide's tolerance of the claim.

    `has_gap` says that the claim is from a search that stopped early.
    """
    root = cover.merge(cover.space.root)
    guide = Guide(cover, claim, proof.tree, progress)
    guide.push(root, Notes.blank(root, BUDGET if has_gap and cover.space.scale else ASSESS, entry=0))

    affordable = _most_processes(cover.space.root.cells.nbytes, root.cells.nbytes, len(proof.tree))
    n_others = min(cores, affordable) - 1
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(progress.clear)
        guide.search(ALONE_SECONDS)
        others = _start(guide, n_others, cleanup) if guide.stack else []
        _search_in_rounds(_Local(guide), others, progress)
        for other in others:
            guide.take(other.call("finish"))


def _most_processes(table_bytes: int, cells_bytes: int, n_entries: int) -> int:
    """The first process holds the table a few times. Each holds its batches, their cells and the tree."""
    each = 250 * 10**6 + 6 * cells_bytes + 500 * n_entries
    return max((MOST_BYTES - 100 * 10**6 - 4 * table_bytes) // each, 1)


class _Local:
    """A guide, whose methods are called by name. `send` begins a call, and `receive` gives its result."""

    def __init__(self, guide: Guide) -> None:
        self._guide = guide

    def send(self, method: str, *arguments: Any) -> None:
        self._result = getattr(self._guide, method)(*arguments)

    def receive(self) -> Any:
        return self._result

    def call(self, method: str, *arguments: Any) -> Any:
        self.send(method, *arguments)
        return self.receive()


class _Remote(_Local):
    """The same for a guide in another process, which works between the two."""

    def __init__(self) -> None:
        code = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
        self._process = subprocess.Popen(
            [sys.executable, "-c", code, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | dict.fromkeys(ONE_THREAD, "1"),
        )

    def send(self, method: str, *arguments: Any) -> None:
        with contextlib.suppress(OSError):  # `receive` reports it
            _write(self._process.stdin, (method, arguments))

    def receive(self) -> Any:
        assert self._process.stdout is not None
        try:
            result = pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError):
            raise ProofError(
                "the proof was not verified, because one of the check's processes ended"
            ) from None
        if isinstance(result, Exception):
            raise result
        return result

    def stop(self) -> None:
        self._process.kill()
        with contextlib.suppress(OSError), self._process:  # which closes the pipes, and waits
            pass


def _start(guide: Guide, count: int, cleanup: contextlib.ExitStack) -> list[_Remote]:
    """As many as the system allows, each with a guide that has no boxes yet."""
    others = []
    with contextlib.suppress(OSError):
        for _ in range(count):
            others.append(_Remote())
            cleanup.callback(others[-1].stop)
    for other in others:
        part = guide.cover.divide([])
        seconds = guide.progress.seconds_left()
        other.send("start", part, guide.planner.claim, guide.tree, seconds)
    for other in others:
        other.receive()
    return others


def _search_in_rounds(local: _Local, others: list[_Remote], progress: Progress) -> None:
    everyone = [*others, local]  # so that the others have begun when this process does
    while True:
        for each in everyone:
            each.send("search", ROUND_SECONDS)
        tallies: list[Tally] = [each.receive() for each in everyone]
        batches = [tally.batches for tally in tallies]
        if not any(batches):
            return
        progress.update(tallies)
        while min(batches) == 0 and max(batches) > 1:
            idle = batches.index(0)
            busy = batches.index(max(batches))
            everyone[idle].call("take", everyone[busy].call("give"))
            batches[idle] = batches[busy] // 2
            batches[busy] -= batches[idle]


def _write(pipe: Any, message: Any) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


@np.errstate(all="ignore")
def serve() -> None:
    """Be a `_Remote`'s process. It ends with its pipes, so it cannot outlive the check."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the first process answers Ctrl-C
    with contextlib.suppress(EOFError, BrokenPipeError):
        _, (cover, claim, tree, seconds) = pickle.load(sys.stdin.buffer)
        guide = _Local(Guide(cover, claim, tree, Progress(seconds)))
        result = None
        while True:
            _write(sys.stdout.buffer, result)
            method, arguments = pickle.load(sys.stdin.buffer)
            try:
                result = guide.call(method, *arguments)
            except (ProofError, MemoryError) as error:
                result = error
