"""States boiled down to a few dozen numbers, for everything but the policy.

The critic, the posterior and the value function learn from few episodes. On these they cost milliseconds, and have
far less to overfit than on whole feature maps.
"""

from typing import Protocol, Self

import numpy as np
import torch
from torch import Tensor, nn

from drive_imitate.data.steps import Steps
from drive_imitate.data.trajectory import Trajectory
from drive_imitate.models.learner import small_network
from drive_imitate.models.policy import Policy


class View(Protocol):
    """What a network sees of states, and the kind of network that suits it."""

    size: int  # of a row
    with_vector: bool
    extras: tuple[str, ...]  # what it needs of an episode besides its features

    def __call__(self, trajectory: Trajectory) -> Tensor:
        """A row for each of the T + 1 states."""

    def network(self, inputs: int, outputs: int, width: int) -> nn.Module:
        """A network for rows that begin with those."""


class Summary:
    """The feature map's principal components, whitened, beside the standardised vector if there is one."""

    network = staticmethod(small_network)
    extras: tuple[str, ...] = ()

    def __init__(self, axes: Tensor, policy: Policy, with_vector: bool = True) -> None:
        self.axes, self._policy, self.with_vector = axes, policy, with_vector
        self.size = axes.shape[1] + with_vector * len(policy.vector_mean)
        self._origin = policy.feature_mean.flatten() @ axes

    @classmethod
    def of(cls, sample: Steps, policy: Policy, components: int) -> Self:
        centred = (sample.features - policy.feature_mean).flatten(1)
        if not policy.sees:
            return cls(centred.new_zeros(0, 0), policy)
        _, lengths, axes = torch.svd_lowrank(centred, q=min(components, *centred.shape))
        return cls(
            axes * len(centred) ** 0.5 / lengths.clamp(min=1e-2 * lengths[0] + 1e-6),
            policy,
            bool(sample.vectors.shape[1]),
        )

    def __call__(self, trajectory: Trajectory) -> Tensor:
        features, vectors = (
            torch.from_numpy(rows).to(self.axes.device).float() for rows in (trajectory.features, trajectory.vectors)
        )
        components = features.flatten(1) @ self.axes - self._origin
        return torch.cat([components, self._policy.standard_vectors(vectors)], 1) if self.with_vector else components

    def prominence(self) -> np.ndarray:
        """How much each column varied before whitening, relative to the others."""
        spreads = 1 / self.axes.norm(dim=0)
        return np.hstack([(spreads / spreads.square().mean().sqrt()).cpu(), np.ones(self.size - len(spreads))])
