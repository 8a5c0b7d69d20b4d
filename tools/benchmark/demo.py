"""The whole demo in an empty folder, and how well its policy then drives."""

import tempfile
from pathlib import Path

from drive_imitate import EvaluateConfig, evaluate
from tools.benchmark.timing import Rows, run_command


def measure() -> Rows:
    with tempfile.TemporaryDirectory() as folder:
        took_s, memory_gb = run_command("drive-imitate demo", Path(folder))
        yield "drive-imitate demo", f"{took_s:.0f} s, {memory_gb:.1f} GB"
        for report in evaluate(EvaluateConfig(next(Path(folder, "demo/runs").iterdir()), episodes=10)):
            yield (
                f"its code {report.code}, on 10 unseen starts",
                f"{report.holds_style:.0%} {report.style}, {report.success:.0%} succeed",
            )
