"""A run's policy for other programs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from drive_imitate.rollouts.code_text import parse_code
from drive_imitate.rollouts.driver import Eyes, PolicyDriver, on_one_core
from drive_imitate.runs.run import Run
from feature_cache.config import MachineConfig
from feature_cache.encoder import load_encoder
from torcs_sim.errors import DriveError


class Pilot:
    """Has Stable-Baselines3's `predict`. `code` may be changed at any time."""

    def __init__(self, run: Run, code: np.ndarray, machine: MachineConfig) -> None:
        recipe = run.recipe_on(machine)
        self.run, self.code, self._actor = run, code, run.policy.actor()
        self._eyes, self._rng = Eyes(run.spec, load_encoder(recipe) if recipe else None), np.random.default_rng()

    @on_one_core()
    def predict(
        self,
        observation: Mapping[str, np.ndarray],
        state: Any = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
    ) -> tuple[np.ndarray, None]:
        """The action for one of the environment's observations, or the actions for a batch, and no state."""
        if not self.run.spec.has_paths and not isinstance(observation, Mapping):
            size = len(self.run.spec.columns)
            single = np.size(observation) == size and (np.ndim(observation) < 2 or len(observation) > 1)
            observation = {"state": np.reshape(observation, size if single else (-1, size))}
        if not isinstance(observation, Mapping):
            raise DriveError("predict takes the environment's own observation, a dict: leave flattening wrappers out")
        parts = {name: np.asarray(values) for name, values in observation.items()}
        if "frame" in parts and parts["frame"].shape[-3] == 3:  # Stable-Baselines3's wrappers put channels first
            parts["frame"] = np.ascontiguousarray(np.moveaxis(parts["frame"], -3, -1))
        vectors, policy = parts[self.run.spec.table], self.run.policy
        driver = PolicyDriver(self._actor, self._eyes, np.asarray(self.code), None if deterministic else self._rng)
        if vectors.ndim == 1:
            actions = driver(parts)
        else:
            actions = np.stack([driver({name: parts[name][row] for name in parts}) for row in range(len(vectors))])
        return actions.clip(*policy.action_bounds.numpy()), None


def load(
    run: str | Path | None = None,
    code: str | float | Sequence[float] | None = None,
    machine: MachineConfig | None = None,
) -> Pilot:
    """The policy of a run's folder, or of the newest in runs/. `code` is as for replay-laps; the first by default."""
    opened = Run.open(None if run is None else Path(run))
    chosen = opened.codes[0] if code is None else parse_code(",".join(map(str, np.ravel(code))), opened.policy.codes)
    return Pilot(opened, chosen, machine or MachineConfig())
