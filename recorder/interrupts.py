"""Keeping Ctrl-C from being lost."""

import contextlib
import signal
import threading
from collections.abc import Iterator


@contextlib.contextmanager
def interrupts_deferred() -> Iterator[None]:
    """Act on Ctrl-C and SIGTERM when the block ends.

    h5py runs a weak reference's callback for each object that it frees, and Python ignores what those raise.
    """
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    is_main = threading.current_thread() is threading.main_thread()  # the only one that Python interrupts
    deferred = [number for number, handler in handlers.items() if is_main and callable(handler)]
    caught = []
    try:
        for number in deferred:
            signal.signal(number, lambda number, _: caught.append(number))
        yield
    finally:
        for number in deferred:
            signal.signal(number, handlers[number])
        if caught:
            signal.raise_signal(caught[0])
