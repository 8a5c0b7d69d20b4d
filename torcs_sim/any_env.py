"""Any Gymnasium environment with Box spaces, in the form that recording and training expect of ours."""

import importlib
import json
import warnings
from typing import Any, Self

import gymnasium
import numpy as np
from gymnasium import spaces

from torcs_sim.env import MAX_STEPS, Layout, Observation, require_steps
from torcs_sim.errors import DriveError

SIMULATOR = "gymnasium"
SETUP = json.dumps({"simulator": SIMULATOR})
MAX_SIZE = 1024  # numbers in an observation or an action


def register(named: str) -> str:
    """Import the module of a `module:Id` that a user has typed, and return the id alone."""
    module, _, env_id = named.rpartition(":")
    try:
        if module:
            importlib.import_module(module)
    except ImportError as error:
        raise DriveError(f"{module} cannot be imported ({error}): install it, or put it on PYTHONPATH") from None
    return env_id


def units_of(seen: spaces.Space, done: spaces.Space) -> dict[str, dict[str, str]]:
    """The columns of both tables, which have no better names than their numbers."""
    sizes = {"state": spaces.flatdim(seen), "actions": spaces.flatdim(done)}
    if max(sizes.values()) > MAX_SIZE:
        raise DriveError(
            f"a space of {max(sizes.values()):,} numbers is past the limit: use one of at most {MAX_SIZE:,}"
        )
    return {name: {f"{name}{index}": "" for index in range(size)} for name, size in sizes.items()}


class AnyEnv(gymnasium.Env[Observation, np.ndarray]):
    """It observes `state`, flattened. An episode is completed if it lasts; or with `ends_at_goal`, if it ends."""

    action_space: spaces.Box

    def __init__(
        self, env_id: str, steps: int | None = None, ends_at_goal: bool = False, arguments: dict[str, Any] | None = None
    ) -> None:
        self._env, self._ends_at_goal = _make(env_id, arguments or {}), ends_at_goal
        seen, done = self._env.observation_space, self._env.action_space
        if not (isinstance(seen, spaces.Box) and isinstance(done, spaces.Box)):
            kinds = f"{type(seen).__name__} observations and {type(done).__name__} actions"
            raise DriveError(f"{env_id} has {kinds}: name an environment whose spaces are both Boxes")
        self.steps = require_steps(MAX_STEPS if steps is None else steps)
        self.observation_space = spaces.Dict(state=spaces.Box(-np.inf, np.inf, (seen.low.size,)))  # type: ignore[assignment]
        self.action_space = spaces.Box(done.low.ravel().astype(np.float32), done.high.ravel().astype(np.float32))
        self.layout = Layout(getattr(self._env.unwrapped, "dt", 1.0), units_of(seen, done))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        self._taken = 0
        return _flat(self._env.reset(seed=seed)[0]), {"setup": SETUP}

    def step(self, action: np.ndarray) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        seen, reward, terminated, truncated, _ = self._env.step(action.reshape(self._env.action_space.shape or ()))
        self._taken += 1
        truncated = not terminated and (truncated or self._taken >= self.steps)
        ending = {"outcome": "terminated" if terminated else "finished", "completed": terminated == self._ends_at_goal}
        return _flat(seen), float(reward), bool(terminated), truncated, ending if terminated or truncated else {}

    def __enter__(self) -> Self:
        return self

    def close(self) -> None:
        self._env.close()


def _make(env_id: str, arguments: dict[str, Any]) -> gymnasium.Env:
    try:
        if ":" in env_id:  # Gymnasium would import it, and this id may come from someone else's file
            raise gymnasium.error.Error("only --env may name a module")
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return gymnasium.make(env_id, **arguments | {"disable_env_checker": True})
    except gymnasium.error.DependencyNotInstalled as error:
        raise DriveError(f"{env_id} cannot be made: {error}") from None
    except (gymnasium.error.Error, ImportError, TypeError) as error:
        raise DriveError(f"{env_id} cannot be made ({error}): correct it, or pass --env MODULE:ID") from None


def _flat(observation: Any) -> Observation:
    return {"state": np.array(observation, np.float32).ravel()}
