"""The critic D, which scores state-action pairs higher the more they look like the demonstrator's."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import softplus

from drive_imitate.learning.experience import Learner, Pairs

UPDATES = 40
MEAN_REWARD = 2.0
SLOPE_PENALTY = 10.0


class Critic(Learner):
    """The WGAN critic. A penalty on its slope keeps it Lipschitz, where the paper clips its weights.

    If the demonstrations have codes, it has an output for each. As one more input, the code would count for no
    more than any other number, and a code that drives in another's style would go almost unnoticed.
    """

    def __init__(self, example: Pairs, sees_code: bool) -> None:
        self._sees_code = sees_code and example.codes.shape[1] > 0
        super().__init__(example.inputs.shape[1], self._outputs(example).shape[1], example.states.device, (0.5, 0.9))

    def update(self, demonstrated: Callable[[], Pairs], driven: Callable[[], Pairs]) -> float:
        """Train on batches from the two sources, and return the mean loss."""
        return self.minimise(lambda: self.loss(demonstrated(), driven()), UPDATES)

    def loss(self, demonstrated: Pairs, driven: Pairs) -> Tensor:
        between = driven.inputs.lerp(demonstrated.inputs, torch.rand_like(driven.inputs[:, :1])).requires_grad_()
        (slope,) = torch.autograd.grad(
            (self.network(between) * self._outputs(driven)).sum(), between, create_graph=True
        )
        too_steep = (slope.norm(dim=1) - 1).relu().square().mean()
        in_both = self._outputs(driven).any(0) & self._outputs(demonstrated).any(0)
        gaps = self._mean_by_code(driven, self.score(driven)) - self._mean_by_code(
            demonstrated, self.score(demonstrated)
        )
        return (gaps * in_both).mean() + SLOPE_PENALTY * too_steep

    @torch.no_grad()
    def reward(self, pairs: Pairs) -> Tensor:
        """A WGAN score has no zero or unit, so standardise it. It stays positive, or crashing would be a way out."""
        scores = self.score(pairs)
        centred = scores - self._outputs(pairs) @ self._mean_by_code(pairs, scores)
        return (MEAN_REWARD + centred / (centred.std(correction=0) + 1e-6)).clamp(min=0)

    def score(self, pairs: Pairs) -> Tensor:
        return (self.network(pairs.inputs) * self._outputs(pairs)).sum(1)

    def _outputs(self, pairs: Pairs) -> Tensor:
        """Which output scores each pair, one-hot."""
        return pairs.codes if self._sees_code else torch.ones_like(pairs.actions[:, :1])

    def _mean_by_code(self, pairs: Pairs, scores: Tensor) -> Tensor:
        outputs = self._outputs(pairs)
        return scores @ outputs / outputs.sum(0).clamp(min=1)


class GanCritic(Critic):
    """GAIL's discriminator: a classifier, whose reward is −log of its belief that the policy drove."""

    def loss(self, demonstrated: Pairs, driven: Pairs) -> Tensor:
        return softplus(-self.score(demonstrated)).mean() + softplus(self.score(driven)).mean()

    @torch.no_grad()
    def reward(self, pairs: Pairs) -> Tensor:
        return softplus(self.score(pairs))


class ConstantCritic(Critic):
    """The control: the same mean reward, and so the same wish to survive, with nothing learnt from demonstrations."""

    def update(self, demonstrated: Callable[[], Pairs], driven: Callable[[], Pairs]) -> float:
        return 0.0

    def reward(self, pairs: Pairs) -> Tensor:
        return torch.full_like(pairs.actions[:, 0], MEAN_REWARD)


CRITICS: dict[str, type[Critic]] = {"wgan": Critic, "gan": GanCritic, "constant": ConstantCritic}
