"""What should feel instant."""

from functools import partial

from tools.benchmark.timing import Rows, run_command, side_by_side
from tools.experiment import RESULTS, scripted_demos

COMMANDS = (
    "record-demos",
    "extract-features",
    "train-driver",
    "replay-laps",
    "drive-imitate",
    "drive-imitate evaluate",
)


def _seconds(words: str) -> float:
    return run_command(words, RESULTS)[0]


def measure() -> Rows:
    demos = scripted_demos("turn").relative_to(RESULTS)
    helps_s = side_by_side(*(partial(_seconds, f"{command} --help") for command in COMMANDS), rounds=3)
    yield "--help, the slowest command", f"{max(helps_s):.2f} s"
    (cached_s,) = side_by_side(partial(_seconds, f"extract-features {demos}"), rounds=3)
    yield "extract-features, 80 cached episodes", f"{cached_s:.2f} s"
