"""The critic D, which scores state-action pairs higher the more they look like the demonstrator's."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import softplus

from drive_imitate.learning.experience import Learner, Pairs

UPDATES = 40
MEAN_REWARD = 2.0


class Critic(Learner):
    """The WGAN critic. A penalty on its slope keeps it Lipschitz, where the paper clips its weights."""

    slope_penalty = 10.0

    def __init__(self, example: Pairs, sees_code: bool) -> None:
        self._sees_code = sees_code
        super().__init__(self._inputs(example).shape[1], 1, example.states.device, betas=(0.5, 0.9))

    def update(self, demonstrated: Callable[[], Pairs], driven: Callable[[], Pairs]) -> float:
        """Train on batches from the two sources, and return the mean loss."""
        return self.minimise(lambda: self._loss(self._inputs(demonstrated()), self._inputs(driven())), UPDATES)

    @torch.no_grad()
    def reward(self, pairs: Pairs) -> Tensor:
        """A WGAN score has no zero or unit, so standardise it. It stays positive, or crashing would be a way out."""
        scores = self.network(self._inputs(pairs))[:, 0]
        return (MEAN_REWARD + (scores - scores.mean()) / (scores.std(correction=0) + 1e-6)).clamp(min=0)

    def separation_loss(self, demonstrated_scores: Tensor, driven_scores: Tensor) -> Tensor:
        return driven_scores.mean() - demonstrated_scores.mean()

    def _loss(self, demonstrated: Tensor, driven: Tensor) -> Tensor:
        between = driven.lerp(demonstrated, torch.rand_like(driven[:, :1])).requires_grad_()
        (slope,) = torch.autograd.grad(self.network(between).sum(), between, create_graph=True)
        too_steep = (slope.norm(dim=1) - 1).relu().square().mean()
        return self.separation_loss(self.network(demonstrated), self.network(driven)) + self.slope_penalty * too_steep

    def _inputs(self, pairs: Pairs) -> Tensor:
        return torch.cat(list(pairs) if self._sees_code else [pairs.states, pairs.actions], 1)


class GanCritic(Critic):
    """GAIL's discriminator: a classifier, whose reward is −log of its belief that the policy drove."""

    slope_penalty = 0.0

    def separation_loss(self, demonstrated_scores: Tensor, driven_scores: Tensor) -> Tensor:
        return softplus(-demonstrated_scores).mean() + softplus(driven_scores).mean()

    @torch.no_grad()
    def reward(self, pairs: Pairs) -> Tensor:
        return softplus(self.network(self._inputs(pairs))[:, 0])


class ConstantCritic(Critic):
    """The control: the same mean reward, and so the same wish to survive, with nothing learnt from demonstrations."""

    def update(self, demonstrated: Callable[[], Pairs], driven: Callable[[], Pairs]) -> float:
        return 0.0

    def reward(self, pairs: Pairs) -> Tensor:
        return torch.full_like(pairs.states[:, 0], MEAN_REWARD)


CRITICS: dict[str, type[Critic]] = {"wgan": Critic, "gan": GanCritic, "constant": ConstantCritic}
