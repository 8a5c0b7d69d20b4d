"""The InfoGAIL paper's networks at full size: `--networks paper`."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from drive_imitate.data.trajectory import PICTURE_SHAPE, Trajectory
from drive_imitate.models.policy import Policy

WIDTHS = 256, 128


class Convolutional(nn.Module):
    """3×3 convolutions over the map with which each row begins, and then two dense layers that also get the rest.

    The last `code_size` numbers of a row enter through a dense layer that is added to the second.
    """

    def __init__(
        self, shape: Sequence[int], layers: Sequence[tuple[int, int]], inputs: int, outputs: int, code_size: int = 0
    ) -> None:
        super().__init__()
        self._shape, (rows, columns, channels) = shape, shape
        self._sizes = [math.prod(shape), inputs - math.prod(shape) - code_size, code_size]
        self.scan = nn.Sequential()
        for width, stride in layers:
            self.scan.extend([nn.Conv2d(channels, width, 3, stride), nn.LeakyReLU(0.3)])
            rows, columns, channels = (rows - 3) // stride + 1, (columns - 3) // stride + 1, width
        self.dense = nn.Sequential(
            nn.Linear(rows * columns * channels + self._sizes[1], WIDTHS[0]), nn.LeakyReLU(0.3), nn.Linear(*WIDTHS)
        )
        self.from_code = nn.Linear(code_size, WIDTHS[1]) if code_size else None
        self.output = nn.Sequential(nn.LeakyReLU(0.3), nn.Linear(WIDTHS[1], outputs))

    def forward(self, rows: Tensor) -> Tensor:
        maps, rest, codes = rows.float().split(self._sizes, 1)
        scanned = self.scan(maps.unflatten(1, self._shape).permute(0, 3, 1, 2)).flatten(1)
        hidden = self.dense(torch.cat([scanned, rest], 1))
        return self.output(hidden + self.from_code(codes) if self.from_code else hidden)


class PaperPolicy(Policy):
    """Its mean is squashed into the actions' bounds: tanh for steering, and a sigmoid for each pedal."""

    def _build(self) -> None:
        view = MapView(self)
        self.paper = view.network(view.size + self.code_size, len(self.action_mean))

    @property
    def code_weights(self) -> Tensor:
        return self.paper.from_code.weight if self.paper.from_code else torch.zeros(0)

    def forward(self, features: Tensor, vectors: Tensor, codes: Tensor) -> Tensor:
        low, high = self.action_bounds
        outputs = self.paper(torch.cat([MapView(self).rows(features, vectors), codes], 1))
        return low + (high - low) * ((high - low) * outputs).sigmoid()


class MapView:
    """The whole feature map and the vector, as the paper's policy and value function see them."""

    with_vector = True
    extras: tuple[str, ...] = ()

    def __init__(self, policy: Policy) -> None:
        self._policy, self.size = policy, policy.feature_mean.numel() + len(policy.vector_mean)

    def __call__(self, trajectory: Trajectory) -> Tensor:
        device = self._policy.log_std.device
        return self.rows(
            *(torch.from_numpy(each).to(device) for each in (trajectory.features, trajectory.vectors))
        ).half()

    def rows(self, features: Tensor, vectors: Tensor) -> Tensor:
        maps = (features - self._policy.feature_mean) * self._policy.feature_gain
        return torch.cat([maps.flatten(1), self._policy.standard_vectors(vectors)], 1)

    def network(self, inputs: int, outputs: int, width: int = 0) -> Convolutional:
        return Convolutional(self._policy.feature_mean.shape, [(256, 1), (256, 2)], inputs, outputs, inputs - self.size)


class PictureView:
    """A 50×50 picture and the vector, as the paper's critic and posterior see them."""

    with_vector = True
    extras: tuple[str, ...] = ("pictures",)

    def __init__(self, policy: Policy) -> None:
        self._policy, self.size = policy, math.prod(PICTURE_SHAPE) + len(policy.vector_mean)

    def __call__(self, trajectory: Trajectory) -> Tensor:
        as_tensor = self._policy.vector_mean.new_tensor
        pictures = as_tensor(trajectory.pictures).flatten(1) / 128 - 1
        return torch.cat([pictures, self._policy.standard_vectors(as_tensor(trajectory.vectors))], 1)

    def network(self, inputs: int, outputs: int, width: int = 0) -> Convolutional:
        return Convolutional(PICTURE_SHAPE, [(32, 2), (64, 2), (128, 2)], inputs, outputs)
