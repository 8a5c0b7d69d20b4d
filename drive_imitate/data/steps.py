"""Batches of steps, as tensors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from drive_imitate.data.trajectory import Trajectory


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
