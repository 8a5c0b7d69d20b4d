"""The Gaussian policy."""

import copy
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
import safetensors.torch
import torch
from gymnasium.spaces import Box
from torch import Tensor, nn
from torch.distributions import Normal
from torch.nn import functional

from drive_imitate.data.steps import Steps
from drive_imitate.hyperparameters import Hyperparameters
from drive_imitate.models.actor import Actor
from drive_imitate.models.codes import CodeSpace
from drive_imitate.models.mlp import VECTOR_LIMIT, Mlp

MIN_ACTION_SCALE = 0.02  # for an action that the demonstrator hardly used
MIN_VECTOR_SCALE = 0.05


class Guess(NamedTuple):
    """The usual values of what the demonstrations may not show."""

    mean: Sequence[float] = ()
    std: Sequence[float] = ()


class Shape(NamedTuple):
    channels: tuple[int, ...] = 16, 32  # of the two convolutions
    widths: tuple[int, ...] = 128, 64  # of two or more dense layers
    silu: bool = False  # between those, in place of tanh, which takes ten times as long on some CPUs
    waves: int = 0  # sines and cosines, by which it reads a column of the vector that goes round; see `read_place`

    @classmethod
    def of(cls, hyper: Hyperparameters) -> Shape:
        return cls(hyper.policy_channels, hyper.policy_widths, hyper.activation == "silu")


SMALL = Shape()


class Interface(NamedTuple):
    """What a new policy must be told about its environment."""

    actions: Box
    exploration: Sequence[float] = (1.0,)  # the first standard deviation of each action or all, as a share of its reach
    hidden_columns: Sequence[int] = ()  # of the vector
    usual_actions: Guess = Guess()
    usual_vector: Guess = Guess()
    shape: Shape = SMALL


class Policy(nn.Module):
    """Two convolutions over the feature map, joined by the vector and the code, and then dense layers.

    It standardises its own inputs and outputs, so its weights are all that driving needs.
    """

    feature_mean: Tensor
    feature_gain: Tensor
    vector_mean: Tensor
    vector_gain: Tensor
    phase_gain: Tensor
    action_mean: Tensor
    action_scale: Tensor
    action_bounds: Tensor
    prior: Tensor  # each style's share of the demonstrations

    def __init__(
        self,
        feature_shape: tuple[int, ...],
        vector_size: int,
        action_size: int,
        styles: int,
        continuous: int = 0,
        shape: Shape = SMALL,
    ) -> None:
        super().__init__()
        shapes = {"feature_mean": feature_shape, "feature_gain": feature_shape[2:], "prior": (styles,)}
        shapes |= {"vector_mean": (vector_size,), "vector_gain": (vector_size,), "action_bounds": (2, action_size)}
        shapes |= {"action_mean": (action_size,), "action_scale": (action_size,)}
        for name, size in shapes.items():
            self.register_buffer(name, torch.zeros(size))
        self.sees, self.code_size, self.shape = feature_shape[2] > 0, styles + continuous, shape
        self._build()
        self.log_std = nn.Parameter(torch.zeros(action_size))

    def _build(self) -> None:
        (rows, columns, depth), (channels, widths, silu, waves) = self.feature_mean.shape, self.shape
        if silu:
            self.register_buffer("silu", torch.ones(1))  # so that its file says so
        if self.sees:
            self.mix = nn.Conv2d(depth, channels[0], 1)
            self.scan = nn.Conv2d(channels[0], channels[1], 3, stride=2, padding=1)
            self.from_map = nn.Linear(channels[1] * math.ceil(rows / 2) * math.ceil(columns / 2), widths[0], bias=False)
        self.from_rest = nn.Linear(len(self.vector_mean) + self.code_size, widths[0])
        if waves:
            self.register_buffer("phase_gain", torch.zeros(len(self.vector_mean), waves))
            self.from_waves = nn.Linear(2 * waves, widths[0], bias=False)
        self.hidden = nn.Linear(widths[0], widths[1])
        self.deeper = nn.ModuleList(nn.Linear(*sizes) for sizes in itertools.pairwise(widths[1:]))
        self.output = nn.Linear(widths[-1], len(self.action_mean))

    @classmethod
    def like(cls, other: Policy, prior: np.ndarray, continuous: int) -> Self:
        """A new policy with another's scales, and codes of its own."""
        sizes = len(other.vector_mean), len(other.action_mean), len(prior), continuous
        policy = cls(other.feature_mean.shape, *sizes, other.shape)
        scales = dict(other.named_buffers(), log_std=other.log_std, prior=torch.tensor(prior))
        policy.load_state_dict(scales, strict=False)
        return policy.to(other.log_std.device)

    @classmethod
    def for_steps(cls, steps: Steps, interface: Interface) -> Self:
        """A new policy, scaled to a sample of the demonstrations."""
        vector_std, vector_mean = _spread(steps.vectors, interface.usual_vector)
        std, action_mean = _spread(steps.actions, interface.usual_actions)
        policy = cls(
            steps.features.shape[1:], len(vector_mean), len(action_mean), steps.codes.shape[1], 0, interface.shape
        )
        policy.to(steps.actions.device)
        if policy.sees:
            variance, policy.feature_mean = torch.var_mean(steps.features, 0, correction=0)
            policy.feature_gain = (variance.mean((0, 1)) + 0.1 * variance.mean() + 1e-8).rsqrt()
        policy.vector_mean, policy.action_mean = vector_mean, action_mean
        policy.vector_gain = 1 / vector_std.clamp(min=MIN_VECTOR_SCALE)
        policy.vector_gain[list(interface.hidden_columns)] = 0
        policy.action_bounds = std.new_tensor(np.stack([interface.actions.low, interface.actions.high]))
        policy.action_scale = std.clamp(min=MIN_ACTION_SCALE)
        policy.log_std.data = std.new_tensor(interface.exploration * reach_of(interface.actions)).log()
        return policy

    def forward(self, features: Tensor, vectors: Tensor, codes: Tensor) -> Tensor:
        """The mean action."""
        joined = self.from_rest(torch.cat([self.standard_vectors(vectors), codes], 1))
        if self.sees:
            # Standardising the 1×1 convolution's weights is the same as standardising the far larger map.
            weight = self.mix.weight.flatten(1) * self.feature_gain
            mixed = functional.linear(features, weight, self.mix.bias) - functional.linear(self.feature_mean, weight)
            scanned = self.scan(mixed.relu().permute(0, 3, 1, 2)).relu()
            joined = joined + self.from_map(scanned.permute(0, 2, 3, 1).flatten(1))
        if self.shape.waves:
            phases = vectors @ self.phase_gain
            joined = joined + self.from_waves(torch.cat([phases.sin(), phases.cos()], 1))
        activation = functional.silu if self.shape.silu else torch.tanh
        for layer in self.hidden, *self.deeper, self.output:
            joined = layer(activation(joined))
        return self.action_mean + self.action_scale * joined

    @property
    def codes(self) -> CodeSpace:
        return CodeSpace(self.prior.cpu().numpy(), self.code_size - len(self.prior))

    @property
    def code_weights(self) -> Tensor:
        return self.from_rest.weight[:, len(self.vector_mean) :]

    @property
    def std(self) -> Tensor:
        return self.log_std.exp()

    @torch.inference_mode()
    def act(self, features: np.ndarray, vector: np.ndarray, code: np.ndarray) -> np.ndarray:
        """The mean action for one observation."""
        return self(*(torch.tensor(each[None]).float() for each in (features, vector, code))).numpy()[0]

    def actor(self) -> Actor:
        """A copy to drive with, on the CPU."""
        copied = copy.deepcopy(self).cpu()
        act = copied.act if self.sees else Mlp({name: each.numpy() for name, each in copied.state_dict().items()})
        return Actor(act, copied.std.detach().numpy(), copied.codes)

    def quieten(self, share: float) -> None:
        """Keep only so much of how it departs from the usual actions, for a start that is not a clone."""
        *_, last = (each for each in self.modules() if isinstance(each, nn.Linear))
        last.weight.data *= share
        last.bias.data.zero_()

    def read_place(self, column: int, length: float) -> None:
        """That column is a place on a loop so long. As one number, it could tell only distant places apart."""
        self.vector_gain[column] = 0
        self.phase_gain[column] = math.tau / length * torch.arange(1, self.shape.waves + 1)

    def distribution(self, steps: Steps) -> Normal:
        return Normal(self(steps.features, steps.vectors, steps.codes), self.std, validate_args=False)

    def standard_vectors(self, vectors: Tensor) -> Tensor:
        return ((vectors - self.vector_mean) * self.vector_gain).clamp(-VECTOR_LIMIT, VECTOR_LIMIT)

    def standard_actions(self, actions: Tensor) -> Tensor:
        """As the environment gets them, in standard deviations of the demonstrations'."""
        return (actions.clamp(*self.action_bounds) - self.action_mean) / self.action_scale

    def to_bytes(self) -> bytes:
        return tensors_to_bytes(self.state_dict())


def reach_of(actions: Box) -> np.ndarray:
    """How far each action goes from 0, or across its range if that is less; 1 if it has no bounds."""
    furthest: np.ndarray = np.maximum(abs(actions.low), abs(actions.high))
    across: np.ndarray = actions.high.astype(float) - actions.low
    reach: np.ndarray = np.minimum(furthest, across)
    return np.where(actions.bounded_below & actions.bounded_above, reach.clip(min=1e-6), 1.0)


def _spread(rows: Tensor, guess: Guess) -> tuple[Tensor, Tensor]:
    if rows.shape[1]:
        return torch.std_mean(rows, 0, correction=0)
    return rows.new_tensor(guess.std), rows.new_tensor(guess.mean)


def tensors_to_bytes(tensors: Mapping[str, Tensor]) -> bytes:
    return safetensors.torch.save({name: value.cpu().contiguous() for name, value in tensors.items()})
