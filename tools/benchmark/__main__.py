"""Time the product against its baselines, side by side: `python -m tools.benchmark [PART ...]`.

Run nothing else meanwhile. Each part's rows are saved in results/benchmark/ as it ends.
"""

import importlib
import json
import sys

from recorder.files import write_whole
from tools.experiment import RESULTS

QUICK = ("steps", "encoder", "rollouts", "learner", "commands", "window")
SLOW = ("demo", "large", "training", "paper", "other_tools", "elsewhere")


def main() -> None:
    parts = sys.argv[1:] or QUICK
    if not set(parts) <= {*QUICK, *SLOW}:
        sys.exit(f"the parts are {', '.join(QUICK)}; and, only when named, {', '.join(SLOW)}")
    for part in parts:
        rows = []
        for work, result in importlib.import_module(f"tools.benchmark.{part}").measure():
            print(f"| {work} | {result} |", flush=True)
            rows.append((work, result))
        write_whole(RESULTS / "benchmark" / f"{part}.json", json.dumps(rows, indent=2).encode())


if __name__ == "__main__":
    main()
