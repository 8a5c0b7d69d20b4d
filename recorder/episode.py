"""One demonstration, in memory."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from torcs_sim.env import ROAD_CAMERA
from torcs_sim.errors import DriveError
from torcs_sim.sensors import ANGLES_DEG

TABLES = ("aux", "sensors", "state", "actions")


@dataclass(frozen=True)
class Table:
    """A row for each moment and a named column for each quantity."""

    values: np.ndarray
    units: Mapping[str, str]  # by column name, in order

    def __post_init__(self) -> None:
        if self.values.ndim != 2 or self.values.shape[1] != len(self.units):
            raise DriveError(f"a table of shape {self.values.shape} has {len(self.units)} column names")
        if not np.isfinite(self.values).all():
            raise DriveError("a table holds numbers that are not finite")


@dataclass(frozen=True)
class Episode:
    """T steps: T + 1 rows of what was seen, and T of what was done. Any part may be absent."""

    mode: str
    dt_s: float
    driver: str
    outcome: str  # finished, collision, off_road, stuck, terminated or stopped
    terminated: bool  # it ended by failing, so nothing could have followed
    style: str | None = None
    setup: str | None = None  # JSON
    frames: np.ndarray | None = None
    aux: Table | None = None
    sensors: Table | None = None
    state: Table | None = None
    actions: Table | None = None
    corrected: np.ndarray | None = None
    telemetry: Mapping[str, np.ndarray] = field(default_factory=dict)
    angles_deg: Sequence[float] = ANGLES_DEG  # of the sensors' range finders
    rewards: np.ndarray | None = None  # of other environments; ours follow from the telemetry

    def __post_init__(self) -> None:
        if self.frames is not None and (self.frames.shape[1:] != ROAD_CAMERA.shape or self.frames.dtype != np.uint8):
            raise DriveError(f"frames are {self.frames.dtype} {self.frames.shape[1:]}, not uint8 {ROAD_CAMERA.shape}")
        if len(lengths := self._lengths()) > 1 or min(lengths, default=1) < 1:
            raise DriveError(f"its parts must agree on a length of at least one step, but give {sorted(lengths)}")

    @property
    def steps(self) -> int:
        return max(self._lengths(), default=0)

    @property
    def is_policy_alone(self) -> bool:
        """A policy drove it, and nobody took the wheel. It must have been read with `corrected`."""
        return self.driver == "policy" and (self.corrected is None or not self.corrected.any())

    def select(self, name: str, columns: Iterable[str]) -> np.ndarray:
        """The named columns of one of the tables, in the order asked for."""
        if (table := getattr(self, name)) is None:
            raise DriveError(f"it has no {name}")
        positions = {column: index for index, column in enumerate(table.units)}
        try:
            return table.values[:, [positions[column] for column in columns]]
        except KeyError as error:
            raise DriveError(f"its {name} has no column {error}") from None

    def _lengths(self) -> set[int]:
        seen = [self.frames, *self.telemetry.values()]
        seen += [table.values for table in (self.aux, self.sensors, self.state) if table]
        done = [self.actions.values if self.actions else None, self.corrected, self.rewards]
        return {len(rows) - 1 for rows in seen if rows is not None} | {len(rows) for rows in done if rows is not None}


def stretches(chosen: np.ndarray) -> list[tuple[int, int]]:
    """The (first, end) of each unbroken run of true values; `end` is just past its last."""
    edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False))
    return [(int(first), int(end)) for first, end in edges.reshape(-1, 2)]
