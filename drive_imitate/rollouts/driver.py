"""A policy as a driver."""

import contextlib
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from drive_imitate.data.trajectory import NO_FEATURES
from drive_imitate.env_spec import EnvSpec
from drive_imitate.models.actor import Actor
from drive_imitate.rollouts.code_text import describe_code
from torcs_sim.env import Observation

if TYPE_CHECKING:
    from feature_cache.encoder import Encoder


@contextlib.contextmanager
def on_one_core() -> Iterator[None]:
    """Keep this thread's torch, if it is in use, to one core. On small inputs, more only spin in the games' way."""
    with contextlib.ExitStack() as restoring:
        if torch := sys.modules.get("torch"):
            restoring.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        yield


class Eyes:
    """Turns an observation into the policy's feature map and vector."""

    def __init__(self, spec: EnvSpec, encoder: Encoder | None) -> None:
        self._encoder, self._table = encoder, spec.table
        self._columns = np.array([spec.table_columns.index(name) for name in spec.columns], int)

    def __call__(self, observation: Observation) -> tuple[np.ndarray, np.ndarray]:
        features = self._encoder(observation["frame"]) if self._encoder else NO_FEATURES
        return features, observation[self._table][self._columns]


class PolicyDriver:
    """Drives one episode with the mean action, plus exploration noise if given `rng`. `code` may change on the way.

    Each draw of the noise lasts for `noise_steps`. Given `switch_steps`, it takes the next code after so many.
    """

    def __init__(
        self,
        actor: Actor,
        eyes: Eyes,
        code: np.ndarray,
        rng: np.random.Generator | None = None,
        noise_steps: int = 1,
        switch_steps: int = 0,
    ) -> None:
        self._actor, self._eyes, self.code, self._rng = actor, eyes, code, rng
        self._noise, self._noise_steps, self._switch_steps = np.zeros_like(actor.std), noise_steps, switch_steps
        self.seen: list[tuple[np.ndarray, np.ndarray]] = []
        self.sampled: list[np.ndarray] = []

    def describe(self) -> str:
        return describe_code(self.code, self._actor.codes)

    def __call__(self, observation: Observation) -> np.ndarray:
        if self._switch_steps and self.seen and len(self.seen) % self._switch_steps == 0:
            self.code = self._actor.codes.after(self.code)
        self.seen.append(self._eyes(observation))
        if self._rng and len(self.sampled) % self._noise_steps == 0:
            self._noise = self._actor.std * self._rng.standard_normal(len(self._noise), np.float32)
        self.sampled.append(self._actor.act(*self.seen[-1], self.code) + self._noise)
        return self.sampled[-1]
