"""An episode of laps for a learner who has one pedal, and gets the privileged state beside what the policy observes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from drive_imitate.data.trajectory import NO_FEATURES, Rollout, no_features
from drive_imitate.driving.pedal import TO_CONTROLS
from drive_imitate.driving.state import read_state
from drive_imitate.driving.view import StateView
from drive_imitate.models.actor import Actor
from drive_imitate.models.codes import style_of
from drive_imitate.rollouts.driver import Eyes
from recorder.loop import drive
from recorder.seeds import Purpose, episode_seeds
from torcs_sim.env import Observation


@dataclass(frozen=True)
class Stint(Rollout):
    """The part of an episode that was driven under one code."""

    states: np.ndarray = field(kw_only=True)
    follows_switch: bool = field(kw_only=True)
    lap_time_s: float | None = field(kw_only=True)
    telemetry: dict[str, np.ndarray] = field(kw_only=True)


class StintsJob(NamedTuple):
    """It lasts for `steps` or a lap, which the `codes` share equally."""

    actor: Actor
    codes: Sequence[np.ndarray]
    seed: tuple[Purpose, int, int, int]
    options: dict[str, Any]  # for `reset`
    steps: int
    view: StateView
    by_state: bool  # whether the actor reads the state
    observes: bool  # whether the stints' features and vectors are the observation's, and not the state's

    def run(self, env: Any, eyes: Eyes) -> list[Stint]:
        view, race, (start, rng) = self.view, env.race, episode_seeds(*self.seed)
        actions = self.actor.std * rng.standard_normal((self.steps, len(self.actor.std)), np.float32)
        stint_steps, states, observed = math.ceil(self.steps / len(self.codes)), [], []

        def see(observation: Observation) -> None:
            states.append(read_state(race, view.names.index(race.track.name)))
            if self.observes:
                observed.append(eyes(observation))

        def act(observation: Observation) -> np.ndarray:
            action, code = actions[len(states)], self.codes[len(states) // stint_steps]
            see(observation)
            seen = (
                (NO_FEATURES, view(np.array(states[-1], np.float32), style_of(code))) if self.by_state else observed[-1]
            )
            action += self.actor.act(seen[0], seen[1], code)
            return action @ TO_CONTROLS

        driven = drive(env, act, start, options=self.options, steps=self.steps)
        see(driven.observations[-1])
        stints, steps = [], len(driven.actions)
        for first, code in zip(range(0, steps, stint_steps), self.codes, strict=False):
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
            told: dict[str, Any] = {
                "states": rows,
                "follows_switch": first > 0,
                "lap_time_s": time_s,
                "telemetry": part.telemetry(),
            }
            stints.append(Stint(features, vectors, *done, part.outcome, part.terminated, bool(time_s), **told))
        return stints
