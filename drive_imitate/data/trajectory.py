"""What the learner sees of an episode, whoever drove it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

PICTURE_SHAPE = 50, 50, 3


@dataclass(frozen=True)
class Trajectory:
    """T + 1 states and T actions. A state is a feature map, which is empty without a camera, and a vector.

    In demonstrations that lack them, the actions or the vectors have no columns.
    """

    features: np.ndarray  # float16 (T + 1, rows, columns, channels)
    vectors: np.ndarray  # (T + 1, n)
    actions: np.ndarray  # (T, m); the policy's are as sampled, before the environment clips them
    code: np.ndarray
    pictures: np.ndarray | None = field(default=None, kw_only=True)  # T + 1, only for the paper's networks
    motion: np.ndarray | None = field(default=None, kw_only=True)  # (T, rows, columns, 2), only for BCO

    def __len__(self) -> int:
        return len(self.actions)

    def stretch(self, first: int, end: int) -> Trajectory:
        seen = slice(first, end + 1)
        pictures = None if self.pictures is None else self.pictures[seen]
        motion = None if self.motion is None else self.motion[first:end]
        return Trajectory(
            self.features[seen],
            self.vectors[seen],
            self.actions[first:end],
            self.code,
            pictures=pictures,
            motion=motion,
        )


@dataclass(frozen=True)
class Rollout(Trajectory):
    """A trajectory that the policy drove."""

    rewards: np.ndarray  # (T,) the environment's own
    outcome: str
    terminated: bool  # as against cut off at the step limit
    surroundings: np.ndarray | None = None  # (T + 1, n) in laps; see torcs_sim.surroundings
    outlines: np.ndarray | None = None  # (T + 1, n) with a camera or a coach; see torcs_sim.outline
    places_m: np.ndarray | None = None  # (T + 1, 2) on the map, by which BCO times a video


Drive = Callable[[Any, np.ndarray, int], list[Rollout]]  # explores once with each code; see `Job.probe_steps`


def no_features(rows: int) -> np.ndarray:
    return np.zeros((rows, 0, 0, 0), np.float16)


def drive_for(
    drive: Drive,
    policy: Any,
    steps: float,
    episodes_for: Callable[[float], int],
    rng: np.random.Generator,
    probe_steps: int = 0,
) -> list[Rollout]:
    """Until they make up the `steps`. `episodes_for` says how many to drive at once, given the steps still missing."""
    rollouts: list[Rollout] = []
    while (missing := steps - sum(map(len, rollouts))) > 0:
        rollouts += drive(policy, policy.codes.draw(episodes_for(missing), rng), probe_steps)
    return rollouts


def how_they_went(rollouts: Sequence[Rollout]) -> dict[str, float]:
    return {
        "return": float(np.mean([each.rewards.sum() for each in rollouts])),
        "finished": float(np.mean([not each.terminated for each in rollouts])),
    }


class Steps(NamedTuple):
    """A batch of the policy's inputs, with the action taken on each."""

    features: Tensor
    vectors: Tensor
    codes: Tensor
    actions: Tensor

    def every(self, stride: int) -> Steps:
        return Steps(*(column[::stride].contiguous() for column in self))


def all_steps(trajectories: Sequence[Trajectory], device: torch.device) -> Steps:
    rows = [
        (each.features[:-1], each.vectors[:-1], np.tile(each.code, (len(each), 1)), each.actions)
        for each in trajectories
    ]
    return Steps(*(torch.from_numpy(np.concatenate(column)).to(device).float() for column in zip(*rows, strict=True)))


def sample_steps(
    trajectories: Sequence[Trajectory], count: int, rng: np.random.Generator, device: torch.device
) -> Steps:
    """Every step is equally likely. Only those drawn are copied, so the features are in memory once."""
    ends = np.cumsum([len(each) for each in trajectories])
    drawn = rng.integers(ends[-1], size=count)
    owners = ends.searchsorted(drawn, "right")
    steps = drawn - np.concatenate([[0], ends])[owners]
    places = [(trajectories[owner], step) for owner, step in zip(owners.tolist(), steps, strict=True)]
    rows = [(each.features[step], each.vectors[step], each.code, each.actions[step]) for each, step in places]
    return Steps(*(torch.from_numpy(np.array(column)).to(device).float() for column in zip(*rows, strict=True)))
