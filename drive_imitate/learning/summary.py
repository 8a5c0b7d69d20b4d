"""States boiled down to a few dozen numbers, for everything but the policy.

The critic, the posterior and the baseline learn from few episodes. On these they cost milliseconds, and have
far less to overfit than on whole feature maps.
"""

import torch
from torch import Tensor

from drive_imitate.learning.policy import Policy
from drive_imitate.learning.trajectory import Steps, Trajectory

COMPONENTS = 64


class Summary:
    """The feature map's principal components, whitened, beside the standardised vector."""

    def __init__(self, sample: Steps, policy: Policy) -> None:
        self._policy = policy
        centred = (sample.features - policy.feature_mean).flatten(1)
        self._axes = centred.new_zeros(0, 0)
        if policy.sees:
            _, lengths, axes = torch.svd_lowrank(centred, q=min(COMPONENTS, *centred.shape))
            self._axes = axes * len(centred) ** 0.5 / lengths.clamp(min=1e-2 * lengths[0] + 1e-6)
        self._origin = policy.feature_mean.flatten() @ self._axes

    def __call__(self, trajectory: Trajectory) -> Tensor:
        """A row for each of the T + 1 states."""
        features, vectors = (
            torch.from_numpy(rows).to(self._axes.device).float() for rows in (trajectory.features, trajectory.vectors)
        )
        return torch.cat([features.flatten(1) @ self._axes - self._origin, self._policy.standard_vectors(vectors)], 1)
