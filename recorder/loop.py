"""The one driving loop. Recording, rollouts, evaluation and replay differ only in who drives and who watches."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import gymnasium
import numpy as np

from recorder.episode import Episode, Table
from torcs_sim.env import TELEMETRY, Layout

Driver = Callable[[Any], np.ndarray]


class Watcher(Protocol):
    """Sees an episode as it is driven. It can stop the episode, and change nothing else."""

    def start(self, observation: Any, info: dict[str, Any]) -> bool:
        """Return whether to go on."""

    def step(self, action: np.ndarray, observation: Any, info: dict[str, Any]) -> bool:
        """Return whether to go on."""


@dataclass
class Drive:
    """What happened in one episode: T + 1 observations and infos, and T actions and rewards."""

    layout: Layout
    observations: list[Any]
    infos: list[dict[str, Any]]
    actions: list[np.ndarray] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    terminated: bool = False

    @property
    def outcome(self) -> str:
        return self.infos[-1].get("outcome", "stopped")

    def telemetry(self) -> dict[str, np.ndarray]:
        names = [name for name in TELEMETRY if name in self.infos[0]]
        return {name: np.array([info[name] for info in self.infos], np.float32) for name in names}

    def seen(self, part: str) -> np.ndarray | None:
        """One part of every observation, if they have it."""
        return np.stack([row[part] for row in self.observations]) if part in self.observations[0] else None

    def told(self, name: str) -> np.ndarray | None:
        """One entry of every info, if they have it."""
        return np.stack([info[name] for info in self.infos]) if name in self.infos[0] else None

    def to_episode(self, mode: str, driver: str, corrected: np.ndarray | None = None) -> Episode:
        """This drive as a demonstration."""
        rows = {name: np.stack(self.actions) if name == "actions" else self.seen(name) for name in self.layout.units}
        tables: dict[str, Any] = {
            name: Table(values, self.layout.units[name]) for name, values in rows.items() if values is not None
        }
        return Episode(
            mode=mode,
            dt_s=self.layout.dt_s,
            driver=driver,
            outcome=self.outcome,
            terminated=self.terminated,
            style=self.infos[-1].get("style"),
            setup=self.infos[0]["setup"],
            frames=self.seen("frame"),
            corrected=corrected,
            rewards=None if self.telemetry() else np.array(self.rewards, np.float32),
            telemetry=self.telemetry(),
            angles_deg=self.layout.angles_deg,
            **tables,
        )


def drive(
    env: gymnasium.Env,
    driver: Driver,
    seed: int,
    watcher: Watcher | None = None,
    options: dict[str, Any] | None = None,
    steps: int | None = None,
) -> Drive:
    """Drive one episode, from `reset` with those `options`, stopping it after `steps`.

    The actions kept are exactly those that the environment got.
    """
    space = env.action_space
    assert isinstance(space, gymnasium.spaces.Box)
    observation, info = env.reset(seed=seed, options=options)
    record = Drive(env.get_wrapper_attr("layout"), [observation], [info])
    going = watcher is None or watcher.start(observation, info)
    while going:
        action = driver(observation).clip(space.low, space.high).astype(space.dtype)
        observation, reward, record.terminated, truncated, info = env.step(action)
        record.observations.append(observation)
        record.infos.append(info)
        record.actions.append(action)
        record.rewards.append(float(reward))
        watching = watcher is None or watcher.step(action, observation, info)
        going = watching and not (record.terminated or truncated or len(record.actions) == steps)
    return record
