"""A Dask client as an executor. Dask's own, `Client.get_executor`, logs a traceback for a future that is
cancelled while its result is on the way."""

import asyncio
import uuid
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, CancelledError, Future
from typing import Any

import distributed
from distributed.comm import CommClosedError
from distributed.protocol.pickle import dumps, loads

_LOSSES = (distributed.KilledWorker, CommClosedError, CancelledError, asyncio.CancelledError)


def _call(pickled: bytes) -> bytes:
    """Dask would search a job and its reply for collections, and send each of their arrays on its own."""
    function, argument = loads(pickled)
    return dumps(function(argument))


class DaskExecutor:
    def __init__(self, client: distributed.Client) -> None:
        self._client = client
        self._loop: Any = client.loop
        self._unfinished: set[distributed.Future] = set()

    def submit(self, function: Callable[[Any], Any], argument: Any) -> Future[Any]:
        task = self._client.submit(_call, dumps((function, argument)), key=f"lcpa-{uuid.uuid4().hex}")
        outcome: Future[Any] = Future()
        outcome.set_running_or_notify_cancel()  # only `cancel_all` can stop it
        self._unfinished.add(task)
        self._loop.add_callback(self._deliver, task, outcome)
        return outcome

    async def _deliver(self, task: distributed.Future, outcome: Future[Any]) -> None:
        try:
            outcome.set_result(loads(await task))
        except _LOSSES as error:
            outcome.set_exception(BrokenExecutor(str(error)))
        except Exception as error:
            outcome.set_exception(error)
        self._unfinished.discard(task)

    def cancel_all(self) -> None:
        if self._client.status == "running" and (tasks := list(self._unfinished.copy())):
            self._client.cancel(tasks)
