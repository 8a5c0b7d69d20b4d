"""The Gaussian policy."""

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

from drive_imitate.data.trajectory import Steps
from drive_imitate.models.codes import CodeSpace

MIN_ACTION_SCALE = 0.02  # for an action that the demonstrator hardly used
MIN_VECTOR_SCALE = 0.05
VECTOR_LIMIT = 6.0  # in standard deviations; a number that was steady in the demonstrations cannot swamp the rest


class Guess(NamedTuple):
    """The usual values of what the demonstrations may not show."""

    mean: Sequence[float] = ()
    std: Sequence[float] = ()


class Shape(NamedTuple):
    channels: tuple[int, ...] = 16, 32  # of the two convolutions
    widths: tuple[int, ...] = 128, 64  # of two or more dense layers
    silu: bool = False  # between those, in place of tanh, which takes ten times as long on some CPUs
    waves: int = 0  # sines and cosines, by which it reads a column of the vector that goes round; see `read_place`


SMALL = Shape()


class Interface(NamedTuple):
    """What a new policy must be told about its environment."""

    actions: Box
    exploration: Sequence[float]  # each action's first standard deviation
    hidden_columns: list[int]  # of the vector
    lookahead_steps: int = 1  # how many actions the clone's target averages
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
        policy.vector_gain[interface.hidden_columns] = 0
        policy.action_bounds = std.new_tensor(np.stack([interface.actions.low, interface.actions.high]))
        policy.action_scale = std.clamp(min=MIN_ACTION_SCALE)
        policy.log_std.data = std.new_tensor(interface.exploration).log()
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

    def with_std(self, std: Tensor) -> Policy:
        """A copy on the CPU, which explores by so much."""
        other = Policy.from_bytes(self.to_bytes())
        other.log_std.data = std.detach().log().cpu()
        return other

    def reveal(self, vectors: np.ndarray) -> None:
        """Show it the columns that were hidden, scaled to these rows. They have no effect until it learns."""
        hidden, rows = self.vector_gain == 0, self.vector_gain.new_tensor(vectors)
        self.vector_gain[hidden] = 1 / rows.std(0).clamp(min=MIN_VECTOR_SCALE)[hidden]
        self.from_rest.weight.data[:, : len(hidden)][:, hidden] = 0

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

    @staticmethod
    def from_bytes(content: bytes) -> Policy:
        return Policy.from_state(safetensors.torch.load(content))

    @staticmethod
    def from_state(state: Mapping[str, Tensor]) -> Policy:
        from drive_imitate.models.paper_networks import PaperPolicy
        from drive_imitate.models.symmetry import SymmetricCoach  # these are subclasses

        vector_size, action_size, styles = (len(state[name]) for name in ("vector_mean", "action_mean", "prior"))
        if small := "from_rest.weight" in state:
            code_size = state["from_rest.weight"].shape[1] - vector_size
        else:
            code_size = state.get("paper.from_code.weight", torch.zeros(0, 0)).shape[1]
        deeper = (f"deeper.{number}" for number in range(len(state)))
        layers = ("mix", "scan"), ("from_rest", "hidden", *deeper)
        channels, widths = (
            tuple(len(state[key]) for name in each if (key := f"{name}.weight") in state) for each in layers
        )
        shape = Shape(channels, widths, "silu" in state, state["phase_gain"].shape[1] if "phase_gain" in state else 0)
        with torch.device("meta"):
            kind = SymmetricCoach if "mirror" in state else Policy if small else PaperPolicy
            policy = kind(state["feature_mean"].shape, vector_size, action_size, styles, code_size - styles, shape)
        policy.load_state_dict(state, assign=True)
        return policy


def _spread(rows: Tensor, guess: Guess) -> tuple[Tensor, Tensor]:
    if rows.shape[1]:
        return torch.std_mean(rows, 0, correction=0)
    return rows.new_tensor(guess.std), rows.new_tensor(guess.mean)


def tensors_to_bytes(tensors: Mapping[str, Tensor]) -> bytes:
    return safetensors.torch.save({name: value.cpu().contiguous() for name, value in tensors.items()})
