"""A run's folder, format version 1. docs/formats.md describes it."""

import json
import math
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError

from drive_imitate.learning.policy import Policy
from drive_imitate.scenario import VECTOR_COLUMNS, Scenario
from feature_cache.config import MachineConfig
from feature_cache.recipe import Recipe, make_recipe
from recorder.files import write_whole
from torcs_sim.errors import DriveError

FORMAT, VERSION = "drive-imitate-run", 1
RUNS = Path("runs")
DESCRIPTION, POLICY = "run.json", "policy.safetensors"
ENCODER_KEYS = {"backbone", "resolution", "weights_sha256"}
MAX_FILE_BYTES = 256 * 1024**2


@dataclass(frozen=True)
class Run:
    """A learned policy, and all that driving it again needs."""

    folder: Path
    policy: Policy
    scenario: Scenario
    encoder: dict[str, Any] | None  # the recipe that it was trained with
    median_distance_m: float | None  # the demonstrations'
    provenance: dict[str, Any]  # for people to read: library versions, demonstrations, the iteration kept

    def save(self) -> None:
        described = {name: getattr(self, name) for name in ("encoder", "median_distance_m", "provenance")}
        description = {"format": FORMAT, "version": VERSION, "scenario": asdict(self.scenario), **described}
        write_whole(self.folder / POLICY, self.policy.to_bytes())
        write_whole(self.folder / DESCRIPTION, json.dumps(description, indent=2).encode())

    @classmethod
    def open(cls, folder: Path | None) -> "Run":
        """The run in `folder`, or the newest in runs/."""
        folder = folder or _newest()
        try:
            description = json.loads(_read(folder / DESCRIPTION))
            if description["format"] != FORMAT:
                raise ValueError(f"its format is {description['format']}")
            if description["version"] != VERSION:
                raise DriveError(f"{folder} has format version {description['version']!r}: upgrade drive-imitate")
            policy = Policy.from_bytes(_read(folder / POLICY))
            stored = description["scenario"]
            kinds = {
                "mode": str,
                "track": str,
                "car": str,
                "traffic": int,
                "steps": int,
                "observe": str,
                "columns": tuple,
            }
            scenario = Scenario(**{name: kind(stored[name]) for name, kind in kinds.items()})
            known = VECTOR_COLUMNS[scenario.observe]
            if len(scenario.columns) != len(policy.vector_mean) or not set(scenario.columns) <= set(known):
                raise ValueError("its columns are not its policy's")
            encoder, distance_m = description["encoder"], description["median_distance_m"]
            if policy.sees != bool(encoder) or (encoder and not encoder.keys() >= ENCODER_KEYS):
                raise ValueError("its encoder is not its policy's")
            if distance_m is not None and not math.isfinite(distance_m):
                raise ValueError("its median distance is not finite")
            return cls(folder, policy, scenario, encoder, distance_m, description["provenance"])
        except (OSError, AttributeError, KeyError, TypeError, ValueError, RuntimeError, SafetensorError) as error:
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            raise DriveError(f"{folder} is not a whole run ({cause}): name a folder that train-driver wrote") from None

    @property
    def codes(self) -> np.ndarray:
        """Each one-hot code; or, for a policy without any, the empty code."""
        count = len(self.policy.prior)
        return np.eye(max(1, count), count, dtype=np.float32)

    def scenario_with(self, track: str | None, steps: int | None) -> Scenario:
        return replace(
            self.scenario, track=track or self.scenario.track, steps=self.scenario.steps if steps is None else steps
        )

    def recipe_on(self, machine: MachineConfig) -> Recipe | None:
        """The run's encoder at the precision that suits this machine. Only the ResNet's weights must be the same."""
        if self.encoder is None:
            return None
        recipe = make_recipe(self.encoder["backbone"], self.encoder["resolution"], machine)
        if recipe.weights_sha256 != (wanted := self.encoder["weights_sha256"]):
            raise DriveError(
                f"{self.folder} was trained on other ResNet weights than {recipe.weights}: "
                f"pass --weights the file whose SHA-256 begins {wanted[:12]}"
            )
        return recipe


def new_run_folder(wanted: Path | None, mode: str, parent: Path = RUNS) -> Path:
    """Claim `wanted`, or a new folder in `parent`. A run never writes into another's."""
    if wanted:
        require_unused(wanted)
        wanted.mkdir(parents=True, exist_ok=True)
        return wanted
    name, copy = f"{mode}-{datetime.now():%Y%m%d-%H%M%S}", 1
    while True:
        try:
            (folder := parent / (name if copy == 1 else f"{name}-{copy}")).mkdir(parents=True)
            return folder
        except FileExistsError:
            copy += 1


def require_unused(folder: Path) -> None:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise DriveError(f"{folder} is not empty: choose another --out, so that nothing is overwritten")


def _newest() -> Path:
    if not (descriptions := list(RUNS.glob(f"*/{DESCRIPTION}"))):
        raise DriveError(f"there is no run in {RUNS}: make one with `train-driver`, or name its folder")
    return max(descriptions, key=lambda path: path.stat().st_mtime).parent


def _read(path: Path) -> bytes:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"{path.name} is over {MAX_FILE_BYTES >> 20} MB")
    return path.read_bytes()
