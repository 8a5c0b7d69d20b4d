"""Episodes as the critic and the posterior see them, and what every trained network has in common."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

Builder = Callable[[int, int, int], nn.Module]  # makes a network with so many inputs and outputs, and of that width


class Pairs(NamedTuple):
    """State-action pairs, or for GAIfO transitions, with the code of the episode that each came from."""

    states: Tensor
    moves: Tensor  # the action, or the change of state
    codes: Tensor

    @property
    def inputs(self) -> Tensor:
        return torch.cat([self.states, self.moves], 1)

    def sample(self, count: int) -> Pairs:
        rows = torch.randint(len(self.states), (count,))
        return Pairs(*(column[rows] for column in self))


Source = Callable[[int], Pairs]  # draws a batch of that size


def join(pairs: Sequence[Pairs]) -> Pairs:
    return Pairs(*map(torch.cat, zip(*pairs, strict=True)))


class DivergedError(ArithmeticError):
    """A loss is no longer a number."""


def small_network(inputs: int, outputs: int, width: int) -> nn.Module:
    hidden = nn.Linear(inputs, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU()
    return nn.Sequential(*hidden, nn.Linear(width, outputs))


def adamw(network: nn.Module, learning_rate: float, **options: Any) -> torch.optim.Optimizer:
    return torch.optim.AdamW(network.parameters(), learning_rate, fused=True, **options)


@torch.no_grad()
def follow(target: nn.Module, network: nn.Module, rate: float) -> None:
    """Move the target's weights that share of the way to the network's."""
    for old, new in zip(target.parameters(), network.parameters(), strict=True):
        old.lerp_(new, rate)


class Learner:
    """A network with its own optimiser."""

    def __init__(self, name: str, network: nn.Module, optimiser: torch.optim.Optimizer) -> None:
        self.name, self.network, self.optimiser = name, network, optimiser

    def minimise(self, loss_of_a_batch: Callable[[], Tensor], updates: int) -> float:
        """Return the mean loss."""
        total = 0.0
        for _ in range(updates):
            loss = loss_of_a_batch()
            self.optimiser.zero_grad()
            loss.backward()
            self.optimiser.step()
            total += loss.item()
        if not math.isfinite(total):
            raise DivergedError(f"the {self.name}'s loss became {total}")
        return total / max(1, updates)

    def set_learning_rate(self, rate: float) -> None:
        self.optimiser.param_groups[0]["lr"] = rate

    def state_dict(self) -> dict[str, Any]:
        return {"network": self.network.state_dict(), "optimiser": self.optimiser.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["network"])
        self.optimiser.load_state_dict(state["optimiser"])
