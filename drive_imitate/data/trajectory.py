"""What the learner sees of an episode, whoever drove it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

PICTURE_SHAPE = 50, 50, 3
NO_FEATURES = np.zeros((0, 0, 0), np.float16)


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
    completed: bool = False  # it did its task, which elsewhere may be to terminate at a goal
    surroundings: np.ndarray | None = None  # (T + 1, n) in laps; see torcs_sim.surroundings
    states: np.ndarray | None = None  # (T + 1, n) privileged, for a teacher
    places_m: np.ndarray | None = None  # (T + 1, 2) on the map
    weight: float = 1.0  # the share of its steps that the critic learns from

    @property
    def has_failed(self) -> bool:
        return self.outcome != "stopped" and not self.completed


def no_features(rows: int) -> np.ndarray:
    return np.zeros((rows, 0, 0, 0), np.float16)


def how_they_went(rollouts: Sequence[Rollout]) -> dict[str, float]:
    return {
        "return": float(np.mean([each.rewards.sum() for each in rollouts])),
        "finished": float(np.mean([not each.has_failed for each in rollouts])),
    }
