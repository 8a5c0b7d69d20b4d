"""The network of a coach that practises for any track."""

import numpy as np
import torch
from torch import Tensor

from drive_imitate.models.policy import Policy
from torcs_sim.outline import SIZE, mirrored

MIRROR = mirrored(np.eye(SIZE, dtype=np.float32))


class SymmetricCoach(Policy):
    """It steers the other way in a mirrored outline, so whatever it learns on one side, it knows on the other."""

    mirror: Tensor
    action_signs: Tensor

    def _build(self) -> None:
        super()._build()
        self.register_buffer("mirror", torch.tensor(MIRROR))
        self.register_buffer("action_signs", torch.tensor([-1.0, 1, 1]))

    def forward(self, features: Tensor, vectors: Tensor, codes: Tensor) -> Tensor:
        both = torch.cat([vectors, vectors @ self.mirror]), torch.cat([codes, codes])
        actions, in_the_mirror = super().forward(features, *both).chunk(2)
        return (actions + self.action_signs * in_the_mirror) / 2
