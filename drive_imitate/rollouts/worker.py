"""One game and the policy that drives it. A thread here and a Ray task run the same worker."""

import functools
from typing import NamedTuple

import numpy as np

from drive_imitate.learning.policy import Policy
from drive_imitate.learning.trajectory import Rollout
from drive_imitate.rollouts.driver import PolicyDriver, on_one_core
from drive_imitate.scenario import Eyes, Scenario
from feature_cache.encoder import Encoder
from recorder.loop import drive
from recorder.seeds import Purpose, episode_seeds


class Job(NamedTuple):
    """One episode. Nothing else bears on its result, least of all the worker that drives it."""

    policy: bytes
    code: np.ndarray
    purpose: Purpose  # the policy explores only in training
    seed: int
    iteration: int
    episode: int


class Result(NamedTuple):
    rollout: Rollout  # all that the learner gets
    telemetry: dict[str, np.ndarray]
    completed: bool
    style: str | None


_load_policy = functools.lru_cache(maxsize=2)(Policy.from_bytes)


class Worker:
    def __init__(self, scenario: Scenario, encoder: Encoder | None) -> None:
        self._env, self._eyes = scenario.make_env(), Eyes(scenario, encoder)

    @on_one_core()
    def drive(self, job: Job) -> Result:
        start, rng = episode_seeds(job.purpose, job.seed, job.iteration, job.episode)
        exploring = job.purpose == Purpose.TRAINING
        driver = PolicyDriver(_load_policy(job.policy), self._eyes, job.code, rng if exploring else None)
        driven = drive(self._env, driver, start)
        features, vectors = map(np.stack, zip(*driver.seen, self._eyes(driven.observations[-1]), strict=True))
        actions, rewards = np.stack(driver.sampled), np.array(driven.rewards, np.float32)
        rollout = Rollout(features, vectors, actions, job.code, rewards, driven.outcome, driven.terminated)
        return Result(rollout, driven.telemetry(), driven.infos[-1]["completed"], driven.infos[-1].get("style"))

    def close(self) -> None:
        self._env.close()
