"""Driving laps for the learner, who gets the privileged state beside whatever the policy observes."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from drive_imitate.data.trajectory import Rollout, no_features
from drive_imitate.driving.pedal import TO_CONTROLS
from drive_imitate.driving.state import read_state
from drive_imitate.driving.view import StateView
from drive_imitate.models.codes import style_of
from drive_imitate.models.policy import Policy
from drive_imitate.rollouts.driver import on_one_core
from drive_imitate.rollouts.fleet import start_workers
from drive_imitate.rollouts.process import WorkerProcess
from drive_imitate.rollouts.worker import load_policy
from drive_imitate.scenario import NO_FEATURES, Eyes, Scenario
from feature_cache.encoder import Encoder
from feature_cache.recipe import Recipe
from recorder.loop import drive
from recorder.seeds import Purpose, episode_seeds
from recorder.workers import default_workers
from torcs_sim.env import MAX_STEPS, Observation

PRIVILEGED = "aux"  # the environment's cheapest observation, for a policy that reads the state instead


@dataclass(frozen=True)
class Stint(Rollout):
    """A rollout under one code, with one pedal, and with the privileged state beside whatever was observed."""

    states: np.ndarray = field(kw_only=True)
    lap_time_s: float | None = field(kw_only=True)
    telemetry: dict[str, np.ndarray] = field(kw_only=True)


class Order(NamedTuple):
    """One episode to drive. It is shared equally among its codes, each of which makes a stint."""

    codes: Sequence[np.ndarray]
    options: dict[str, Any]  # for `reset`


class _Job(NamedTuple):
    policy: bytes
    by_state: bool
    view: StateView
    order: Order
    seed: tuple[Purpose, int, int, int]
    steps: int
    noise: float


class Collector(contextlib.ExitStack):
    """Games that live until it is closed: here, or on the Ray cluster at `ray`."""

    def __init__(
        self, scenario: Scenario, view: StateView, recipe: Recipe | None, workers: int | None, ray: str | None
    ) -> None:
        super().__init__()
        self._view, scenario = view, replace(scenario, laps=1, steps=MAX_STEPS)
        # With a camera, the time goes to the game and the encoder, so threads will do.
        is_apart = not (ray or recipe or (workers or default_workers()) == 1)
        self._workers = start_workers(
            self, partial(WorkerProcess, _Game) if is_apart else _Game, scenario, recipe, workers, ray
        )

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
        weights = policy.to_bytes()
        jobs = [
            _Job(weights, by_state, self._view, order, (*seed, index), steps, noise)
            for index, order in enumerate(orders)
        ]
        return [stint for stints in self._workers.map(lambda game, job: game.drive(job), jobs) for stint in stints]


class _Game:
    def __init__(self, scenario: Scenario, encoder: Encoder | None) -> None:
        self._env = scenario.make_env()
        self._eyes = None if scenario.observe == PRIVILEGED else Eyes(scenario, encoder)

    @on_one_core()
    @torch.inference_mode()
    def drive(self, job: _Job) -> list[Stint]:
        policy, view, race, codes = load_policy(job.policy), job.view, self._env.race, job.order.codes
        start, rng = episode_seeds(*job.seed)
        actions = job.noise * policy.std.numpy() * rng.standard_normal((job.steps, len(policy.std)), np.float32)
        stint_steps, states, observed = math.ceil(job.steps / len(codes)), [], []

        def see(observation: Observation) -> None:
            states.append(read_state(race, view.names.index(race.track.name)))
            if self._eyes:
                observed.append(self._eyes(observation))

        def act(observation: Observation) -> np.ndarray:
            action, code = actions[len(states)], codes[len(states) // stint_steps]
            see(observation)
            seen = (NO_FEATURES, view(np.array(states[-1:]), style_of(code))[0]) if job.by_state else observed[-1]
            action += policy(*(torch.from_numpy(each[None]).float() for each in (*seen, code))).numpy()[0]
            return action @ TO_CONTROLS

        driven = drive(self._env, act, start, options=job.order.options, steps=job.steps)
        see(driven.observations[-1])
        stints, steps = [], len(driven.actions)
        for first, code in zip(range(0, steps, stint_steps), codes, strict=False):
            end = min(steps, first + stint_steps)
            rows = np.array(states[first : end + 1], np.float32)
            features, vectors = (
                map(np.stack, zip(*observed[first : end + 1], strict=True))
                if observed
                else (no_features(len(rows)), view(rows, style_of(code)))
            )
            part = replace(driven, infos=driven.infos[first : end + 1], terminated=driven.terminated and end == steps)
            done = actions[first:end], code, np.array(driven.rewards[first:end], np.float32)
            time_s = next(iter(part.infos[-1].get("lap_times_s", ())), None)
            told: dict[str, Any] = {"states": rows, "lap_time_s": time_s, "telemetry": part.telemetry()}
            stints.append(Stint(features, vectors, *done, part.outcome, part.terminated, **told))
        return stints

    def close(self) -> None:
        self._env.close()
