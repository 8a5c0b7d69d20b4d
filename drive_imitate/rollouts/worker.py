"""One game and the policy that drives it. A thread here and a Ray task run the same worker."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from drive_imitate.data.trajectory import Rollout
from drive_imitate.models.paper_networks import PaperPolicy
from drive_imitate.models.policy import Policy
from drive_imitate.motion import motion_of
from drive_imitate.rollouts.driver import PolicyDriver, on_one_core
from drive_imitate.scenario import Eyes, Scenario, Sight, outline_eyes, small_pictures
from feature_cache.encoder import Encoder
from recorder.loop import drive
from recorder.mp4 import to_clip
from recorder.seeds import Purpose, episode_seeds
from torcs_sim.env import TorcsEnv
from torcs_sim.outline import outline
from torcs_sim.race import Race


class Job(NamedTuple):
    """One episode. Nothing else bears on its result, least of all the worker that drives it."""

    policy: bytes
    code: np.ndarray
    purpose: Purpose  # the policy explores only in training
    seed: int
    iteration: int
    episode: int
    probe_steps: int = 0  # for BCO: each draw of noise lasts so long
    with_motion: bool = False
    switch_steps: int = 0


class Result(NamedTuple):
    rollout: Rollout  # all that the learner gets
    telemetry: dict[str, np.ndarray]
    completed: bool
    style: str | None
    clip: bytes | None = None
    overtaken: int | None = None
    lap_times_s: Sequence[float] = ()
    setup: str = ""


class _Outliner:
    """Watches an episode, and keeps the outline of each picture."""

    def __init__(self, race: Race) -> None:
        self._race = race
        self.outlines: list[np.ndarray] = []

    def step(self, *_: Any, **__: Any) -> bool:
        self.outlines.append(outline(self._race))
        return True

    start = step


load_policy = functools.lru_cache(maxsize=2)(Policy.from_bytes)


class Worker:
    def __init__(self, scenario: Scenario, encoder: Encoder | None, films: bool = False) -> None:
        self._env, self._eyes = scenario.make_env("both" if films else None), Eyes(scenario, encoder)
        self._scenario, self._films = scenario, films
        self._coachs_env: Any = None

    @on_one_core()
    def drive(self, job: Job) -> Result:
        start, rng = episode_seeds(job.purpose, job.seed, job.iteration, job.episode)
        exploring = job.purpose == Purpose.TRAINING
        policy = load_policy(job.policy)
        eyes: Sight
        env, eyes = self._env, self._eyes
        if self._scenario.observe == "camera" and not policy.sees:  # it is the coach
            env = self._coachs_env = self._coachs_env or self._scenario.brief.make_env("outline")
            eyes = outline_eyes
        driver = PolicyDriver(
            policy, eyes, job.code, rng if exploring else None, max(1, job.probe_steps), job.switch_steps
        )
        outliner = _Outliner(env.race) if policy.sees and isinstance(env, TorcsEnv) else None
        driven = drive(env, driver, start, outliner)
        features, vectors = map(np.stack, zip(*driver.seen, eyes(driven.observations[-1]), strict=True))
        actions, rewards = np.stack(driver.sampled), np.array(driven.rewards, np.float32)
        pictures = small_pictures(driven.seen("frame")) if exploring and isinstance(policy, PaperPolicy) else None
        motion, telemetry = motion_of(driven.seen("frame")) if job.with_motion else None, driven.telemetry()
        places_m = np.column_stack([telemetry["x_m"], telemetry["y_m"]]) if "x_m" in telemetry else None
        outlines = np.stack(outliner.outlines) if outliner else driven.seen("outline")
        exact = driven.told("surroundings"), outlines, places_m
        ending, last = (driven.outcome, driven.terminated), driven.infos[-1]
        rollout = Rollout(
            features, vectors, actions, job.code, rewards, *ending, *exact, pictures=pictures, motion=motion
        )
        frames = driven.seen("frame") if self._films else None
        clip = None if frames is None else to_clip(frames, driven.layout.dt_s)
        return Result(
            rollout,
            telemetry,
            last["completed"],
            last.get("style"),
            clip,
            last.get("overtaken"),
            last.get("lap_times_s", ()),
            driven.infos[0]["setup"],
        )

    def close(self) -> None:
        for env in filter(None, (self._env, self._coachs_env)):
            env.close()
