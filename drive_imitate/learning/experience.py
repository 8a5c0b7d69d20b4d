"""Episodes in summary, as the critic, the posterior and the baseline see them, and the small network that they are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

WIDTH, BATCH = 128, 256


class Pairs(NamedTuple):
    """State-action pairs, with the code of the episode that each came from."""

    states: Tensor
    actions: Tensor
    codes: Tensor

    @property
    def inputs(self) -> Tensor:
        return torch.cat([self.states, self.actions], 1)

    def sample(self) -> "Pairs":
        rows = torch.randint(len(self.states), (BATCH,))
        return Pairs(*(column[rows] for column in self))


@dataclass(frozen=True)
class Experience:
    """One episode."""

    states: Tensor  # (T + 1, n)
    actions: Tensor  # (T, m)
    code: Tensor  # (K,)
    augmentation: Tensor  # (T,) the reward that users add
    terminated: bool

    @property
    def pairs(self) -> Pairs:
        return Pairs(self.states[:-1], self.actions, self.code.expand(len(self.actions), -1))


def join(pairs: Sequence[Pairs]) -> Pairs:
    return Pairs(*map(torch.cat, zip(*pairs, strict=True)))


class Learner(nn.Module):
    """A network of two hidden layers with its own optimiser."""

    def __init__(
        self, inputs: int, outputs: int, device: torch.device, betas: tuple[float, float] = (0.9, 0.999)
    ) -> None:
        super().__init__()
        hidden = nn.Linear(inputs, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH), nn.SiLU()
        self.network = nn.Sequential(*hidden, nn.Linear(WIDTH, outputs)).to(device)
        self._optimiser = torch.optim.AdamW(self.parameters(), 1e-3, betas, weight_decay=0.01, fused=True)

    def minimise(self, loss_of_a_batch: Callable[[], Tensor], updates: int) -> float:
        """Return the mean loss."""
        total = 0.0
        for _ in range(updates):
            loss = loss_of_a_batch()
            self._optimiser.zero_grad()
            loss.backward()
            self._optimiser.step()
            total += loss.item()
        return total / updates
