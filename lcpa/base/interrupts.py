"""Take over Ctrl-C for a while, and leave its handler as it was."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def on_ctrl_c(handler: Callable[..., object] | signal.Handlers) -> Iterator[None]:
    """Does nothing off the main thread, or where Ctrl-C is ignored or is handled outside Python."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    if not on_main_thread or signal.getsignal(signal.SIGINT) in (None, signal.SIG_IGN):
        yield
        return
    previous = signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
