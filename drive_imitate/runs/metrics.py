"""A run's curves: a row of numbers for each iteration."""

import csv
import hashlib
import statistics
from collections.abc import Mapping, Sequence

from drive_imitate.runs.description import Description, reading

METRICS = "metrics.csv"

History = Sequence[Mapping[str, float]]


def read_metrics(run: Description) -> list[dict[str, float]]:
    """Its rows, if it has any, without their empty cells."""
    if not (path := run.folder / METRICS).exists():
        return []
    with reading(path):
        digest = hashlib.sha256(content := path.read_bytes()).hexdigest()
        if digest != run.provenance.get("metrics_sha256", digest):
            raise ValueError("it does not match its checksum")
        rows = csv.DictReader(content.decode().splitlines())
        return [{name: float(value) for name, value in row.items() if value} for row in rows]


def reward_shares(history: History) -> dict[str, tuple[float, float]]:
    """Each reward term that was on: its mean for a step, and its share of how much they all vary from step to step.

    It is only by varying that a term prefers one action to another.
    """
    rows = [row for row in history if "spread_critic" in row]
    names = [name.removeprefix("spread_") for name in (rows[0] if rows else ()) if name.startswith("spread_")]
    means, spreads = (
        {name: statistics.fmean(row[f"{kind}_{name}"] for row in rows) for name in names}
        for kind in ("reward", "spread")
    )
    return {name: (means[name], spreads[name] / (sum(spreads.values()) or 1)) for name in names if means[name]}
