"""Ten times the usual demonstrations. Training drives one iteration, or its fixed cost would hide the growth."""

import tempfile
from pathlib import Path

from tools.benchmark.timing import Rows, run_command

COMMANDS = (
    "record-demos --mode pass --driver scripted --episodes {}",
    "extract-features",
    "train-driver --env-steps 1",
)


def measure() -> Rows:
    with tempfile.TemporaryDirectory() as usual, tempfile.TemporaryDirectory() as large:
        for command in COMMANDS:
            usual_s, _ = run_command(command.format(80), Path(usual))
            large_s, memory_gb = run_command(command.format(800), Path(large))
            yield (
                f"{command.split()[0]}, 80,000 frames",
                f"{large_s:.0f} s, {large_s / usual_s:.1f}× 8,000 frames ({usual_s:.0f} s); {memory_gb:.1f} GB",
            )
