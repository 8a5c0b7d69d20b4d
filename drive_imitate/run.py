"""A run's folder, format version 1. docs/formats.md describes it."""

import json
import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError

from drive_imitate.config import DriveConfig
from drive_imitate.data.trajectory import Trajectory
from drive_imitate.demonstrations import Demonstrations
from drive_imitate.driving.styles import LapStyles
from drive_imitate.learning.labeller import Labeller
from drive_imitate.models.paper_networks import PaperPolicy
from drive_imitate.models.policy import Policy
from drive_imitate.scenario import PLACE, Scenario
from feature_cache.cache import FeatureCache
from feature_cache.config import EncoderConfig, MachineConfig
from feature_cache.recipe import Recipe, make_recipe
from recorder.console import say
from recorder.files import write_whole
from torcs_sim import any_env
from torcs_sim.env import MAX_STEPS
from torcs_sim.errors import DriveError
from torcs_sim.tasks import DEFAULT_CAR

FORMAT, VERSION = "drive-imitate-run", 1
RUNS = Path("runs")
DESCRIPTION, POLICY, POSTERIOR, CONFIG = "run.json", "policy.safetensors", "posterior.safetensors", "config.json"
STYLES = "styles.safetensors"
UNFINISHED = ".unfinished"  # there from before a run's first file until after its last
SCENARIO_KINDS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("mode", "observe", "simulator", "opponents", "quality", "start"), str),
    "laps": lambda laps: laps and int(laps),
    **dict.fromkeys(("track", "car"), lambda name: name and str(name)),
    **dict.fromkeys(("traffic", "steps"), int),
    **dict.fromkeys(("columns", "more_tracks", "own_actions"), lambda names: tuple(map(str, names))),
    "dt_s": float,
    "ends_at_goal": bool,
    "angles_deg": lambda angles: tuple(map(float, angles)),
}
ENCODER_KEYS = {"backbone", "resolution", "weights_sha256"}
WHOLE_LAPS = "For whole laps, train on demonstrations from `record-demos --mode lap`"
HOLD_OUT_EVERY, HOLD_OUT_FROM = 5, 10  # episodes
MAX_FILE_BYTES = 256 * 1024**2


class Sources(NamedTuple):
    """Where a run's demonstrations and features lay. They are stored relative to it, so a project can move whole."""

    taught: Sequence[Path] = ()
    held_out: Sequence[Path] = ()  # from the posterior
    cache: Path = EncoderConfig.cache

    def to_json(self, folder: Path) -> dict[str, Any]:
        def relative(path: Path) -> str:
            return os.path.relpath(path.resolve(), folder.resolve())

        lists = {name: list(map(relative, getattr(self, name))) for name in ("taught", "held_out")}
        return {**lists, "cache": relative(self.cache)}

    def in_order(self) -> list[Path]:
        paths = list(self.taught)
        for number, path in enumerate(self.held_out, 1):
            paths.insert(number * HOLD_OUT_EVERY - 1, path)
        return paths

    @classmethod
    def of(cls, paths: Sequence[Path], cache: Path) -> Sources:
        held_out = paths[HOLD_OUT_EVERY - 1 :: HOLD_OUT_EVERY] if len(paths) >= HOLD_OUT_FROM else []
        return cls([path for path in paths if path not in held_out], held_out, cache)

    @classmethod
    def from_json(cls, stored: dict[str, Any], folder: Path) -> Sources:
        """Of what is still there."""
        taught, held_out = (
            [path for each in stored.get(name, ()) if (path := (folder / each).resolve()).is_file()]
            for name in ("taught", "held_out")
        )
        cache = (folder / stored["cache"]).resolve() if stored else None
        return cls(taught, held_out, cache if cache and cache.is_dir() else EncoderConfig.cache)


@dataclass(frozen=True)
class Run:
    """A learned policy, and all that driving it again needs."""

    folder: Path
    policy: Policy
    scenario: Scenario
    encoder: dict[str, Any] | None  # the recipe that it was trained with
    median_distance_m: float | None  # the demonstrations'
    provenance: dict[str, Any]  # library versions, demonstrations, the iteration kept, each code's episodes
    labeller: Labeller | None = None
    sources: Sources = field(default_factory=Sources)
    styles: LapStyles | None = None  # in the posterior's place, on laps

    def save(self) -> None:
        described = {name: getattr(self, name) for name in ("encoder", "median_distance_m", "provenance")}
        description = {"format": FORMAT, "version": VERSION, "scenario": asdict(self.scenario), **described}
        description["sources"] = self.sources.to_json(self.folder)
        if self.labeller:
            write_whole(self.folder / POSTERIOR, self.labeller.to_bytes())
        if self.styles:
            write_whole(self.folder / STYLES, self.styles.to_bytes())
        write_whole(self.folder / POLICY, self.policy.to_bytes())
        write_whole(self.folder / DESCRIPTION, json.dumps(description, indent=2).encode())

    @classmethod
    def open(cls, folder: Path | None) -> Run:
        """The run in `folder`, or the newest in runs/."""
        folder = folder or _newest()
        if not (folder / DESCRIPTION).exists():
            raise DriveError(
                f"{folder} is not a run, since it has no {DESCRIPTION}: first name a folder that train-driver wrote"
            )
        try:
            description = json.loads(read_limited(folder / DESCRIPTION))
            if description["format"] != FORMAT:
                raise ValueError(f"its format is {description['format']}")
            if description["version"] != VERSION:
                raise DriveError(f"{folder} has format version {description['version']!r}: upgrade drive-imitate")
            policy = Policy.from_bytes(read_limited(folder / POLICY))
            labeller = (
                Labeller.from_bytes(read_limited(folder / POSTERIOR), policy) if (folder / POSTERIOR).exists() else None
            )
            stored = description["scenario"].items()
            scenario = Scenario(
                **{name: SCENARIO_KINDS[name](value) for name, value in stored if name in SCENARIO_KINDS}
            )
            known = scenario.table_columns
            if len(scenario.columns) != len(policy.vector_mean) or not set(scenario.columns) <= set(known):
                raise ValueError("its columns are not its policy's")
            encoder, distance_m = description["encoder"], description["median_distance_m"]
            if policy.sees != bool(encoder) or (encoder and not encoder.keys() >= ENCODER_KEYS):
                raise ValueError("its encoder is not its policy's")
            if distance_m is not None and not math.isfinite(distance_m):
                raise ValueError("its median distance is not finite")
            sources = Sources.from_json(description.get("sources", {}), folder)
            styles = LapStyles.from_bytes(read_limited(folder / STYLES)) if (folder / STYLES).exists() else None
            if styles and len(styles.profiles) != max(1, policy.codes.discrete):
                raise ValueError("its styles are not its policy's")
            return cls(
                folder,
                policy,
                scenario,
                encoder,
                distance_m,
                dict(description["provenance"]),
                labeller,
                sources,
                styles,
            )
        except (OSError, AttributeError, KeyError, TypeError, ValueError, RuntimeError, SafetensorError) as error:
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            raise DriveError(f"{folder} is not a whole run ({cause}): name a folder that train-driver wrote") from None

    @property
    def codes(self) -> np.ndarray:
        """Each style, and both ends of each continuous number; or, for a policy without any, the empty code."""
        return self.policy.codes.examples()

    @property
    def unused_codes(self) -> list[int]:
        """Those to which no demonstration belongs."""
        episodes = self.provenance.get("code_episodes", self.policy.prior.tolist())
        return [code for code, number in enumerate(episodes) if not number]

    def say_unused_codes(self) -> None:
        for code in self.unused_codes:
            say(f"Code {code} is unused: the posterior gives it none of the demonstrations")

    def scenario_for(self, config: DriveConfig) -> Scenario:
        own = self.scenario
        wanted = {name: getattr(config, name) for name in ("track", "traffic", "opponents", "laps", "start")}
        changes: dict[str, Any] = {name: value for name, value in wanted.items() if value is not None}
        if changes and own.observe == "state":
            raise DriveError(f"{own.mode} has no track or traffic: leave --{next(iter(changes))} out")
        if (config.laps or config.start) and own.mode != "lap":
            raise DriveError(f"a {own.mode} run knows only its own stretch. {WHOLE_LAPS}")
        if (config.laps or config.start or config.opponents) and own.simulator != "torcs":
            raise DriveError(f"{own.simulator} has its own laps and cars: leave --laps, --start and --opponents out")
        if config.env:
            if own.has_paths:
                raise DriveError(f"the run learnt {own.kind}: leave --env out")
            changes["mode"] = any_env.register(config.env)
        if config.track and config.track != own.track and PLACE in own.columns:
            say(f"It drives by its place on {own.track}, and knows no other track: for those, train on several")
        if config.traffic and own.observe == "sensors" and "opponents0" not in own.columns:
            say("It reads no opponent sensors, so it cannot see traffic: for that, train on laps among other cars")
        if config.track:
            changes |= {"car": own.car or DEFAULT_CAR, "more_tracks": ()}
        if config.steps and not config.laps:
            changes["laps"] = None
        steps = MAX_STEPS if config.laps else own.steps
        return replace(own, steps=steps if config.steps is None else config.steps, **changes)

    def switch_steps_for(self, config: DriveConfig) -> int:
        if config.switch_s and len(self.codes) < 2:
            raise DriveError(f"{self.folder} has no second code to switch to: leave --switch-s out")
        return max(1, round(config.switch_s / self.scenario.dt_s)) if config.switch_s else 0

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

    def read(
        self, paths: Sequence[Path], machine: MachineConfig, cache: Path | None
    ) -> tuple[Demonstrations, Iterator[Trajectory]]:
        """Demonstrations of this run's task, and each one as its networks see it."""
        demonstrations, features = Demonstrations.of_scenario(paths, self.scenario, *self._needs()), None
        if recipe := self.recipe_on(machine):
            features = FeatureCache(recipe, cache or self.sources.cache, machine.workers)
        return demonstrations, demonstrations.trajectories(features, isinstance(self.policy, PaperPolicy))

    def _needs(self) -> tuple[bool, bool]:
        """Whether the posterior reads vectors, and whether it reads actions."""
        assert self.labeller
        return self.labeller.view.with_vector, self.labeller.change_gain is None


def new_run_folder(wanted: Path | None, mode: str, parent: Path = RUNS) -> Path:
    """Claim `wanted`, or a new folder in `parent`. A run never writes into another's."""
    if wanted:
        require_unused(wanted)
        wanted.mkdir(parents=True, exist_ok=True)
        return wanted
    name, copy = f"{re.sub(r'[^A-Za-z0-9-]', '_', mode)[:40]}-{datetime.now():%Y%m%d-%H%M%S}", 1
    while True:
        try:
            (folder := parent / (name if copy == 1 else f"{name}-{copy}")).mkdir(parents=True)
            return folder
        except FileExistsError:
            copy += 1


def is_finished(folder: Path) -> bool:
    return (folder / DESCRIPTION).exists() and not (folder / UNFINISHED).exists()


def require_unused(folder: Path) -> None:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise DriveError(f"{folder} is not empty: choose another --out, so that nothing is overwritten")


def _newest() -> Path:
    if not (descriptions := list(RUNS.glob(f"*/{DESCRIPTION}"))):
        raise DriveError(f"there is no run in {RUNS}: make one with `train-driver`, or name its folder")
    return max(descriptions, key=lambda path: path.stat().st_mtime).parent


def read_limited(path: Path) -> bytes:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"{path.name} is over {MAX_FILE_BYTES >> 20} MB")
    return path.read_bytes()
