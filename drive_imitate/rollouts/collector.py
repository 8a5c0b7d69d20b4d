"""Driving laps for the learner. Games without a picture step in groups, so that the policy acts once for them all."""

import contextlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import batched, chain
from typing import Any, NamedTuple

import numpy as np
import torch

from drive_imitate.data.trajectory import Rollout
from drive_imitate.driving.pedal import TO_CONTROLS
from drive_imitate.driving.state import read_state
from drive_imitate.driving.view import StateView
from drive_imitate.models.codes import style_of
from drive_imitate.models.policy import Policy
from drive_imitate.rollouts.driver import on_one_core
from drive_imitate.rollouts.fleet import start_workers
from drive_imitate.rollouts.worker import load_policy
from drive_imitate.scenario import NO_FEATURES, Eyes, Scenario
from feature_cache.encoder import Encoder
from feature_cache.recipe import Recipe
from recorder.loop import drive_together
from recorder.seeds import Purpose, episode_seeds
from torcs_sim.env import MAX_STEPS, Observation

GROUP = 8  # whatever the cores, so that they change no result
PRIVILEGED = "aux"  # the environment's cheapest observation, for a policy that reads the state instead


@dataclass(frozen=True)
class Stint(Rollout):
    """A rollout with one pedal, and with the privileged state beside whatever was observed."""

    states: np.ndarray = field(kw_only=True)
    lap_time_s: float | None = field(kw_only=True)
    telemetry: dict[str, np.ndarray] = field(kw_only=True)


class Order(NamedTuple):
    """One episode to drive."""

    code: np.ndarray
    options: Mapping[str, Any]  # for `reset`


class _Job(NamedTuple):
    policy: bytes
    by_state: bool
    view: StateView
    orders: Sequence[Order]
    seeds: Sequence[tuple[int, np.random.Generator]]
    steps: int
    noise: float


class Collector(contextlib.ExitStack):
    """Games that live until it is closed: here, or on the Ray cluster at `ray`."""

    def __init__(
        self, scenario: Scenario, view: StateView, recipe: Recipe | None, workers: int | None, ray: str | None
    ) -> None:
        super().__init__()
        self._view, self._group = view, _group_size(scenario)
        # A group's games fill the cores by themselves, and a second thread would only fight for the interpreter.
        count = workers if ray or self._group == 1 else 1
        self._workers = start_workers(self, _Group, replace(scenario, laps=1, steps=MAX_STEPS), recipe, count, ray)

    def drive(
        self,
        policy: Policy,
        orders: Sequence[Order],
        steps: int,
        seed: tuple[Purpose, int, int],
        noise: float = 0.0,
        by_state: bool = True,
    ) -> list[Stint]:
        """Each lasts for `steps` or a lap. `noise` is a share of the policy's own; `seed` ends with the iteration."""
        weights, seeds = policy.to_bytes(), [episode_seeds(*seed, index) for index in range(len(orders))]
        groups = zip(*(batched(each, self._group, strict=False) for each in (orders, seeds)), strict=True)
        jobs = [_Job(weights, by_state, self._view, *group, steps, noise) for group in groups]  # type: ignore[call-arg]
        return list(chain.from_iterable(self._workers.map(lambda group, job: group.drive(job), jobs)))


def _group_size(scenario: Scenario) -> int:
    return 1 if scenario.observe == "camera" else GROUP


class _Group:
    def __init__(self, scenario: Scenario, encoder: Encoder | None) -> None:
        with ThreadPoolExecutor(GROUP) as threads:
            self._envs = list(threads.map(lambda _: scenario.make_env(), range(_group_size(scenario))))
        self._eyes = None if scenario.observe == PRIVILEGED else Eyes(scenario, encoder)

    @on_one_core()
    @torch.inference_mode()
    def drive(self, job: _Job) -> list[Stint]:
        policy, view = load_policy(job.policy), job.view
        codes, std = torch.tensor(np.array([order.code for order in job.orders])), job.noise * policy.std.numpy()
        noise = np.array([std * rng.standard_normal((job.steps, len(std)), np.float32) for _, rng in job.seeds])
        rows: list[list[tuple]] = [[] for _ in job.orders]  # of each episode: the state, the features and the vector
        actions, styles = np.empty_like(noise), np.array([style_of(order.code) for order in job.orders])

        def see(index: int, observation: Observation) -> tuple:
            race = self._envs[index].race
            state = read_state(race, view.names.index(race.track.name))
            rows[index].append((state, *(self._eyes(observation) if self._eyes else ())))
            return rows[index][-1]

        def act(going: list[int], observations: list[Observation]) -> np.ndarray:
            step = len(rows[going[0]])
            states, *observed = map(np.array, zip(*map(see, going, observations, strict=True), strict=True))
            features, vectors = (NO_FEATURES, view(states, styles[going])) if job.by_state else observed
            means = policy(torch.from_numpy(features).float(), torch.from_numpy(vectors), codes[going])
            actions[going, step] = chosen = means.numpy() + noise[going, step]
            return chosen @ TO_CONTROLS

        resets = [
            {"seed": seed, "options": order.options} for order, (seed, _) in zip(job.orders, job.seeds, strict=True)
        ]
        stints = []
        for index, driven in enumerate(drive_together(self._envs, act, resets, steps=job.steps)):
            see(index, driven.observations[-1])
            states, *observed = map(np.array, zip(*rows[index], strict=True))
            features, vectors = observed or (
                np.zeros((len(states), 0, 0, 0), np.float16),
                view(states, int(styles[index])),
            )
            done = actions[index, : len(driven.actions)], job.orders[index].code, np.float32(driven.rewards)
            ending = driven.outcome, driven.terminated
            time_s = next(iter(driven.infos[-1].get("lap_times_s", ())), None)
            told: dict[str, Any] = {"lap_time_s": time_s, "telemetry": driven.telemetry()}
            stints.append(Stint(features, vectors, *done, *ending, states=states.astype(np.float32), **told))
        return stints

    def close(self) -> None:
        with ThreadPoolExecutor(GROUP) as threads:
            list(threads.map(lambda env: env.close(), self._envs))
