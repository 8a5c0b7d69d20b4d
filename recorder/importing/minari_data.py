"""Minari datasets: those that we wrote, and those collected from our environments or any with Box spaces."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from recorder.config import ImportConfig
from recorder.episode import TABLES, Episode, Table
from recorder.episode_file import naming
from recorder.importing.log import Maker, Notes, Place
from recorder.interrupts import interrupts_deferred
from recorder.minari_export import ATTRIBUTES, OURS
from torcs_sim import any_env
from torcs_sim.env import TABLE_UNITS, TELEMETRY
from torcs_sim.errors import DriveError
from torcs_sim.race import STEP_S
from torcs_sim.sensors import ANGLES_DEG
from torcs_sim.tasks import TASKS

NAME = "a Minari dataset"
METADATA = "data/metadata.json"
PLACE = "mode", "track", "car", "traffic"
OF_WATCHING = "render_mode", "observe", "angles_deg"  # arguments that change nothing of the driving


def recognises(path: Path) -> bool:
    return (path / METADATA).is_file()


def read(path: Path, config: ImportConfig, notes: Notes) -> Iterator[Maker]:
    from minari.dataset.minari_storage import MinariStorage

    with interrupts_deferred(), _refusing_damage(path):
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
    told = {name: value for name in PLACE if (value := getattr(config, name)) is not None}
    if (all(ours) or boxes) and told:
        raise DriveError(f"{path} says itself where it was driven: leave --mode, --track, --car and --traffic out")
    with _refusing_damage(path):
        if all(ours):
            shared = {}
        elif boxes:
            shared = _of_any_env(spec, notes) | {"units": any_env.units_of(seen, done)}
        else:
            shared = _of_torcs(path, spec.get("kwargs", {}) | told, config, notes)

    def makers() -> Iterator[Maker]:
        for index, extra in enumerate(ours):
            with interrupts_deferred(), _refusing_damage(path):
                (stored,) = storage.get_episodes([index])
            yield partial(_episode, path, stored, extra or shared)

    return makers()


def _of_any_env(spec: dict[str, Any], notes: Notes) -> dict[str, Any]:
    """The setup keeps the arguments that are not the registered ones."""
    env_id = str(spec.get("id", "unknown"))
    given = {**spec.get("kwargs", {}), "max_episode_steps": spec.get("max_episode_steps")}
    registered = gymnasium.registry.get(env_id)
    usual = {**registered.kwargs, "max_episode_steps": registered.max_episode_steps} if registered else {}
    arguments = {name: value for name, value in given.items() if name != "render_mode" and value != usual.get(name)}
    if arguments:
        notes.converted(f"{env_id} was made with {json.dumps(arguments)}, which the episodes keep")
    if wrappers := [str(each["name"]) for each in spec.get("additional_wrappers", ())]:
        notes.converted(f"Missing: its wrappers, {', '.join(wrappers)}: register the wrapped environment for --env")
    setup = json.dumps({**json.loads(any_env.SETUP), "arguments": arguments}) if arguments else any_env.SETUP
    return {"mode": env_id, "dt_s": 1.0, "driver": "imported", "setup": setup}


def _of_torcs(path: Path, made_with: dict[str, Any], config: ImportConfig, notes: Notes) -> dict[str, Any]:
    known: dict[str, Any] = {name: made_with.get(name) for name in PLACE}
    if isinstance(tracks := known["track"], list):
        if len(tracks) > 1:
            raise DriveError(f"{path} was driven on {', '.join(tracks)}: name the one to drive on with --track")
        known["track"] = next(iter(tracks), None)
    if known["traffic"] is None and known["mode"] in TASKS:  # the environment's default, which is not an import's
        known["traffic"] = TASKS[known["mode"]].default_traffic
    details = {name: value for name, value in made_with.items() if name not in (*PLACE, *OF_WATCHING) and value}
    place = Place.of(replace(config, **known), "minari", notes, in_torcs=True)
    setup = json.dumps(details | json.loads(place.setup))
    angles_deg = made_with.get("angles_deg", ANGLES_DEG)
    return {"mode": place.mode, "dt_s": STEP_S, "driver": "imported", "setup": setup, "angles_deg": angles_deg}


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
    has_own_rewards = "state" in seen and "distance_m" not in infos and np.isfinite(stored["rewards"]).all()
    with naming(path):
        episode = Episode(
            **{name: extra[name] for name in ATTRIBUTES if name in extra},
            **{name: Table(rows[name], units[name]) for name in TABLES if name in rows},  # type: ignore[arg-type]
            terminated=terminated,
            frames=seen.get("frame"),
            corrected=infos["corrected"][1:] if "corrected" in infos else None,
            rewards=stored["rewards"] if has_own_rewards else None,
            telemetry={name: infos[name] for name in TELEMETRY if name in infos},
        )
    return [episode]
