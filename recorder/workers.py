"""Spreading jobs over workers that live as long as the pool, and are replaced if they die.

Threads are enough: a step's time goes to the game's own process and to the encoder, and both release the GIL.
"""

import os
import queue
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol, Self

from recorder.console import say
from torcs_sim.errors import DriveError, WorkerLostError

ATTEMPTS = 3
MAX_DEFAULT_WORKERS = 16  # each game takes up to 400 MB


class Closable(Protocol):
    def close(self) -> None: ...


def default_workers() -> int:
    return min(len(os.sched_getaffinity(0)), MAX_DEFAULT_WORKERS)


class Workers[Worker: Closable]:
    """Up to `count` workers (by default, one for each core), each made when it is first needed."""

    def __init__(self, make: Callable[[], Worker], count: int | None = None) -> None:
        self.count = count or default_workers()
        self._make = make
        self._threads = ThreadPoolExecutor(self.count)
        self._idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
        self._closing = False

    def map[Job, Result](self, work: Callable[[Worker, Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
        """The results in the jobs' order, whichever workers did them."""
        return self._threads.map(lambda job: self._do(work, job), jobs)

    def close(self) -> None:
        self._closing = True
        self._threads.shutdown(cancel_futures=True)
        while not self._idle.empty():
            self._idle.get().close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _do[Job, Result](self, work: Callable[[Worker, Job], Result], job: Job, attempt: int = 1) -> Result:
        worker = None
        try:
            try:
                # After a loss, start afresh: what killed one worker may have killed the idle ones too.
                worker = self._idle.get_nowait() if attempt == 1 else self._make()
            except queue.Empty:
                worker = self._make()
            return work(worker, job)
        except WorkerLostError as error:
            if worker is not None:
                worker.close()
            worker = None
            if attempt == ATTEMPTS or self._closing:
                raise DriveError(
                    f"{error.args[0]}, {attempt} times on one episode: check free memory, or lower --workers"
                ) from None
            say(f"{error.args[0]}; driving that episode again")
            return self._do(work, job, attempt + 1)
        finally:
            if worker is not None:
                self._idle.put(worker)
