"""A run's curves: metrics.csv, and the same numbers for TensorBoard."""

import csv
import statistics
from pathlib import Path

from tensorboard.summary import Writer

from drive_imitate.tables import to_csv
from recorder.files import write_whole

METRICS = "metrics.csv"
COUNTS = "iteration", "env_steps"


class Metrics:
    def __init__(self, folder: Path, rows_kept: int = 0) -> None:
        self._path = folder / METRICS
        self._rows = [{**row, **{name: int(row[name]) for name in COUNTS}} for row in read_metrics(folder)[:rows_kept]]
        self._tensorboard = Writer(str(folder / "tensorboard"))

    def add(self, iteration: int, values: dict[str, float]) -> None:
        for name, value in values.items():
            self._tensorboard.add_scalar(name, value, iteration)
        self._tensorboard.flush()
        self._rows.append({"iteration": iteration, **values})
        write_whole(self._path, to_csv(self._rows).encode())

    def __len__(self) -> int:
        return len(self._rows)

    def close(self) -> None:
        self._tensorboard.close()


def read_metrics(folder: Path) -> list[dict[str, float]]:
    """A run's rows, if it has any, without their empty cells."""
    if not (folder / METRICS).exists():
        return []
    with (folder / METRICS).open() as file:
        return [{name: float(value) for name, value in row.items() if value} for row in csv.DictReader(file)]


def reward_shares(history: list[dict[str, float]]) -> dict[str, tuple[float, float]]:
    """Each reward term that was on: its mean for a step, over the run, and its share of them all, signs aside."""
    names = dict.fromkeys(name for row in history for name in row if name.startswith("reward_"))
    means = {name: statistics.fmean(row[name] for row in history if name in row) for name in names}
    total = sum(map(abs, means.values()))
    return {name.removeprefix("reward_"): (mean, abs(mean) / total) for name, mean in means.items() if mean}
