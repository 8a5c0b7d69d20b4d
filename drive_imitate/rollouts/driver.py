"""A policy as a driver."""

import contextlib
from collections.abc import Iterator

import numpy as np
import torch

from drive_imitate.codes import describe_code
from drive_imitate.models.policy import Policy
from drive_imitate.scenario import Sight
from torcs_sim.env import Observation


@contextlib.contextmanager
def on_one_core() -> Iterator[None]:
    """Keep this thread's torch to one core. On a single observation, more only spin in the games' way."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class PolicyDriver:
    """Drives one episode with the mean action, plus exploration noise if given `rng`. `code` may change on the way.

    Each draw of the noise lasts for `noise_steps`. Given `switch_steps`, it takes the next code after so many.
    """

    def __init__(
        self,
        policy: Policy,
        eyes: Sight,
        code: np.ndarray,
        rng: np.random.Generator | None = None,
        noise_steps: int = 1,
        switch_steps: int = 0,
    ) -> None:
        self._policy, self._eyes, self.code, self._rng = policy, eyes, code, rng
        self._std, self._noise_steps = policy.std.detach().numpy(), noise_steps
        self._noise, self._switch_steps = np.zeros_like(self._std), switch_steps
        self.seen: list[tuple[np.ndarray, np.ndarray]] = []
        self.sampled: list[np.ndarray] = []

    def describe(self) -> str:
        return describe_code(self.code, self._policy.codes)

    def __call__(self, observation: Observation) -> np.ndarray:
        if self._switch_steps and self.seen and len(self.seen) % self._switch_steps == 0:
            self.code = self._policy.codes.after(self.code)
        self.seen.append(self._eyes(observation))
        with torch.inference_mode():
            inputs = [torch.from_numpy(each[None]).float() for each in (*self.seen[-1], self.code)]
            action = self._policy(*inputs).numpy()[0]
        if self._rng and len(self.sampled) % self._noise_steps == 0:
            self._noise = self._std * self._rng.standard_normal(len(action), np.float32)
        self.sampled.append(action + self._noise)
        return self.sampled[-1]
