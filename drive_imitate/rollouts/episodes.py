"""One of the task's own episodes, as a job."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from drive_imitate.data.pictures import motion_of, small_pictures
from drive_imitate.data.trajectory import Rollout
from drive_imitate.models.actor import Actor
from drive_imitate.rollouts.driver import Eyes, PolicyDriver
from recorder.loop import drive
from recorder.seeds import Purpose, episode_seeds
from torcs_sim.outline import outline


class Result(NamedTuple):
    rollout: Rollout  # all that the learner gets
    telemetry: dict[str, np.ndarray]
    style: str | None
    frames: np.ndarray | None = None
    overtaken: int | None = None
    lap_times_s: Sequence[float] = ()
    setup: str = ""


class EpisodeJob(NamedTuple):
    actor: Actor
    code: np.ndarray
    seed: tuple[Purpose, int, int, int]  # it explores only in training
    noise_steps: int = 1
    switch_steps: int = 0
    extras: Collection[str] = ()  # to bring back: any of pictures, motion, states and frames

    def run(self, env: Any, eyes: Eyes) -> Result:
        start, rng = episode_seeds(*self.seed)
        noise = rng if self.seed[0] == Purpose.TRAINING else None
        driver = PolicyDriver(self.actor, eyes, self.code, noise, self.noise_steps, self.switch_steps)
        outliner = _Outliner(env) if "states" in self.extras else None
        driven = drive(env, driver, start, outliner)
        features, vectors = map(np.stack, zip(*driver.seen, eyes(driven.observations[-1]), strict=True))
        last, telemetry, frames = driven.infos[-1], driven.telemetry(), driven.seen("frame") if self.extras else None
        rollout = Rollout(
            features,
            vectors,
            np.stack(driver.sampled),
            self.code,
            np.array(driven.rewards, np.float32),
            driven.outcome,
            driven.terminated,
            last["completed"],
            driven.told("surroundings"),
            states=np.stack(outliner.outlines) if outliner else None,
            places_m=np.column_stack([telemetry["x_m"], telemetry["y_m"]]) if outliner else None,
            pictures=small_pictures(frames) if "pictures" in self.extras else None,
            motion=motion_of(frames) if "motion" in self.extras else None,
        )
        ending = last.get("overtaken"), last.get("lap_times_s", ()), driven.infos[0]["setup"]
        return Result(rollout, telemetry, last.get("style"), frames if "frames" in self.extras else None, *ending)


class _Outliner:
    """Watches an episode, and keeps what each picture shows, as exact numbers."""

    def __init__(self, env: Any) -> None:
        self._race = env.race
        self.outlines: list[np.ndarray] = []

    def step(self, *_: Any, **__: Any) -> bool:
        self.outlines.append(outline(self._race))
        return True

    start = step
