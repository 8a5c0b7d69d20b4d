"""Minari datasets: those that we wrote, and those collected from our environments or any with Box spaces."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from gymnasium import spaces

from recorder.config import ImportConfig
from recorder.episode import TABLES, Episode, Table
from recorder.episode_file import naming
from recorder.importing.log import Maker, Notes, Place
from recorder.minari_export import ATTRIBUTES, OURS
from torcs_sim import any_env
from torcs_sim.env import TABLE_UNITS, TELEMETRY
from torcs_sim.errors import DriveError
from torcs_sim.race import STEP_S
from torcs_sim.sensors import ANGLES_DEG

NAME = "a Minari dataset"
METADATA = "data/metadata.json"


def recognises(path: Path) -> bool:
    return (path / METADATA).is_file()


def read(path: Path, config: ImportConfig, notes: Notes) -> Iterator[Maker]:
    from minari.dataset.minari_storage import MinariStorage

    with _refusing_damage(path):
        metadata = json.loads((path / METADATA).read_bytes())
        if not {"observation_space", "action_space"} <= metadata.keys():  # Minari would run the code that it names
            raise ValueError("it does not state its spaces")
        storage, spec = MinariStorage.read(path / "data"), json.loads(metadata.get("env_spec") or "{}")
        indices = range(storage.total_episodes)
        ours = [json.loads(each[OURS]) if OURS in each else None for each in storage.get_episode_metadata(indices)]
    seen, done = storage.observation_space, storage.action_space
    boxes = isinstance(seen, spaces.Box) and isinstance(done, spaces.Box)
    if not all(ours) and not boxes:
        if not isinstance(seen, spaces.Dict) or "aux" not in seen.spaces:
            raise DriveError(f"{path} observes {seen}: only datasets of Torcs/ or of Box spaces can be imported")
        if metadata.get("jpeg_encoding", True) and "frame" in seen.spaces:
            notes.converted("Its frames were stored as JPEG, so they are not quite what the game drew")
    made_with = spec.get("kwargs", {})
    told = {name: getattr(config, name) for name in ("mode", "track", "car", "traffic")}
    known = {name: made_with.get(name) if value is None else value for name, value in told.items()}
    if all(ours) or boxes:
        if any(value is not None for value in told.values()):
            raise DriveError(f"{path} says itself where it was driven: leave --mode, --track, --car and --traffic out")
        guessed: dict[str, Any] = {"mode": str(spec.get("id", "unknown")), "dt_s": 1.0, "driver": "imported"}
        guessed |= {"setup": any_env.SETUP, "units": any_env.units_of(seen, done)} if boxes else {}
    else:
        place = Place.of(replace(config, **known), "minari", notes, in_torcs=True)
        guessed = {"mode": place.mode, "dt_s": STEP_S, "driver": "imported", "setup": place.setup}
        guessed["angles_deg"] = made_with.get("angles_deg", ANGLES_DEG)

    def makers() -> Iterator[Maker]:
        with _refusing_damage(path):
            for stored, extra in zip(storage.get_episodes(indices), ours, strict=True):
                yield partial(_episode, path, stored, extra or guessed)

    return makers()


@contextlib.contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (AssertionError, AttributeError, ImportError, KeyError, OSError, TypeError, ValueError) as error:
        raise DriveError(f"{path} cannot be read as a Minari dataset ({error}): make or fetch it again") from None


def _episode(path: Path, stored: dict[str, Any], extra: dict[str, Any]) -> list[Episode]:
    seen, infos, terminated = stored["observations"], stored["infos"] or {}, bool(stored["terminations"][-1])
    extra = {"outcome": "finished" if stored["truncations"][-1] and not terminated else "stopped", **extra}
    seen = seen if isinstance(seen, dict) else {"state": seen.reshape(len(seen), -1)}
    rows, units = (
        {**seen, "actions": stored["actions"].reshape(len(stored["actions"]), -1)},
        extra.get("units", TABLE_UNITS),
    )
    with naming(path):
        episode = Episode(
            **{name: extra[name] for name in ATTRIBUTES if name in extra},
            **{name: Table(rows[name], units[name]) for name in TABLES if name in rows},  # type: ignore[arg-type]
            terminated=terminated,
            frames=seen.get("frame"),
            corrected=infos["corrected"][1:] if "corrected" in infos else None,
            telemetry={name: infos[name] for name in TELEMETRY if name in infos},
        )
    return [episode]
