"""Clocks and scales."""

import contextlib
import os
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

Rows = Iterator[tuple[str, str]]
RUN = Path(__file__).parents[2] / "tests/fixtures/v1/run"  # a policy that drives the turn


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def side_by_side(*timers: Callable[[], float], rounds: int = 5) -> list[float]:
    """Each timer's median. They take turns, so that a busy moment falls on all alike; the first round warms up."""
    times = [[timer() for timer in timers] for _ in range(rounds + 1)]
    return [statistics.median(column) for column in zip(*times[1:], strict=True)]


@contextlib.contextmanager
def on_cores(count: int) -> Iterator[None]:
    """Keep this thread, and the threads and processes that it starts, to `count` cores."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def run_command(words: str, folder: Path) -> tuple[float, float]:
    """A command's seconds, and the most memory in GB that it and its games held at once."""
    program, *arguments = words.split()
    began, peak_kb = time.perf_counter(), 0
    with subprocess.Popen(
        [Path(sys.executable).with_name(program), *arguments], cwd=folder, stdout=subprocess.DEVNULL
    ) as process:
        (waiter := threading.Thread(target=process.wait)).start()  # a wait with a timeout polls, and notices late
        while waiter.is_alive():
            peak_kb = max(peak_kb, _resident_kb(process.pid))
            waiter.join(0.25)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, words)
    return time.perf_counter() - began, peak_kb * 1024 / 1e9


def _resident_kb(pid: int) -> int:
    try:
        own = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") // 1024
        children = [
            child for task in Path(f"/proc/{pid}/task").glob("*/children") for child in task.read_text().split()
        ]
    except FileNotFoundError, ProcessLookupError:
        return 0
    return own + sum(_resident_kb(int(child)) for child in children)
