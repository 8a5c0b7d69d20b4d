"""A run's curves: metrics.csv, and the same numbers for TensorBoard."""

import csv
import io
from pathlib import Path

from tensorboard.summary import Writer

from recorder.files import write_whole


class Metrics:
    def __init__(self, folder: Path) -> None:
        self._path = folder / "metrics.csv"
        self._rows: list[dict[str, float]] = []
        self._tensorboard = Writer(str(folder / "tensorboard"))

    def add(self, iteration: int, values: dict[str, float]) -> None:
        for name, value in values.items():
            self._tensorboard.add_scalar(name, value, iteration)
        self._tensorboard.flush()
        self._rows.append({"iteration": iteration, **values})
        table = csv.DictWriter(text := io.StringIO(), list({name: None for row in self._rows for name in row}))
        table.writeheader()
        table.writerows(self._rows)
        write_whole(self._path, text.getvalue().encode())

    def close(self) -> None:
        self._tensorboard.close()
