"""Episodes as the critic, the posterior and the baseline see them, and the kind of learner that each of those is."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from torcs_sim.errors import DriveError

WIDTH = 128

Builder = Callable[[int, int], nn.Module]  # makes a network with so many inputs and outputs


class Pairs(NamedTuple):
    """State-action pairs, or for GAIfO transitions, with the code of the episode that each came from."""

    states: Tensor
    moves: Tensor  # the action, or the change of state
    codes: Tensor

    @classmethod
    def of_episode(cls, states: Tensor, moves: Tensor, code: Tensor) -> Pairs:
        return cls(states[:-1], moves, code.expand(len(moves), -1))

    @property
    def inputs(self) -> Tensor:
        return torch.cat([self.states, self.moves], 1)

    def sample(self, count: int) -> Pairs:
        rows = torch.randint(len(self.states), (count,))
        return Pairs(*(column[rows] for column in self))


Source = Callable[[int], Pairs]  # draws a batch of that size


@dataclass(frozen=True)
class Experience:
    """One episode that the policy drove."""

    pairs: Pairs
    states: Tensor  # all T + 1, with the code, as the baseline sees them
    augmentation: Tensor  # (T,) the reward that users add
    terminated: bool


def join(pairs: Sequence[Pairs]) -> Pairs:
    return Pairs(*map(torch.cat, zip(*pairs, strict=True)))


class DivergedError(DriveError):
    def __str__(self) -> str:
        return f"{self.args[0]}: check the demonstrations with `drive-imitate inspect`"


def require_finite(loss: float, whose: str) -> float:
    if not math.isfinite(loss):
        raise DivergedError(f"the {whose}'s loss became {loss}")
    return loss


def small_network(inputs: int, outputs: int) -> nn.Module:
    hidden = nn.Linear(inputs, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH), nn.SiLU()
    return nn.Sequential(*hidden, nn.Linear(WIDTH, outputs))


class Learner:
    """A network with its own optimiser."""

    name: str
    batch = 256

    def __init__(self, network: nn.Module, device: torch.device) -> None:
        self.network = network.to(device)
        self._optimiser = self._make_optimiser()

    def minimise(self, loss_of_a_batch: Callable[[], Tensor], updates: int) -> float:
        """Return the mean loss."""
        total = 0.0
        for _ in range(updates):
            loss = loss_of_a_batch()
            self._optimiser.zero_grad()
            loss.backward()
            self._optimiser.step()
            total += loss.item()
        return require_finite(total, self.name) / updates

    def parts(self) -> dict[str, Any]:
        """Whatever has a state to save."""
        return {"network": self.network, "optimiser": self._optimiser}

    def _make_optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.network.parameters(), 1e-3, weight_decay=0.01, fused=True)
