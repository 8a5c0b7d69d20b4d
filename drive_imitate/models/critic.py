"""The critic D, which scores state-action pairs or transitions higher the more they look like the demonstrator's."""

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from drive_imitate.hyperparameters import Hyperparameters
from drive_imitate.models.learner import Builder, Learner, Pairs, Source, adamw, small_network

MEAN_REWARD = 2.0  # the unit of all the other rewards


class Critic(Learner):
    """The WGAN critic. A penalty on its slope keeps it Lipschitz, where the paper clips its weights.

    If the demonstrations have codes, give it the number of `styles`, and it has an output for each. As one more
    input, the style would count for no more than any other number, and a code that drives in another's style would
    go almost unnoticed. With None, it is blind to the code.
    """

    def __init__(
        self, example: Pairs, styles: int | None, hyper: Hyperparameters, build: Builder = small_network
    ) -> None:
        self._styles, self._hyper = styles, hyper
        network = build(self._inputs(example).shape[1], styles or 1, hyper.hidden_width).to(example.states.device)
        super().__init__("critic", network, self._make_optimiser(network))

    def update(self, demonstrated: Source, driven: Source) -> float:
        """Train on batches from the two sources, and return the mean loss."""
        batch, updates = self._hyper.critic_batch, self._hyper.critic_updates
        return self.minimise(lambda: self.loss(demonstrated(batch), driven(batch)), updates)

    def loss(self, demonstrated: Pairs, driven: Pairs) -> Tensor:
        share = torch.rand_like(driven.moves[:, :1])
        between = self._inputs(driven).lerp(self._inputs(demonstrated), share).requires_grad_()
        (slope,) = torch.autograd.grad(
            (self.network(between) * self._outputs(driven)).sum(), between, create_graph=True
        )
        too_steep = (slope.norm(dim=1) - 1).relu().square().mean()
        return self._gap(demonstrated, driven) + self._hyper.slope_penalty * too_steep

    @torch.no_grad()
    def reward(self, pairs: Pairs) -> Tensor:
        """A WGAN score has no zero or unit, so standardise it. It stays positive, or crashing would be a way out."""
        scores = self.score(pairs)
        centred = scores - self._outputs(pairs) @ self._mean_by_code(pairs, scores)
        return (MEAN_REWARD + centred / (centred.std(correction=0) + 1e-6)).clamp(min=0)

    def score(self, pairs: Pairs) -> Tensor:
        return (self.network(self._inputs(pairs)) * self._outputs(pairs)).sum(1)

    def _gap(self, demonstrated: Pairs, driven: Pairs) -> Tensor:
        """How much higher the driven pairs score."""
        in_both = self._outputs(driven).any(0) & self._outputs(demonstrated).any(0)
        low, high = (self._mean_by_code(pairs, self.score(pairs)) for pairs in (driven, demonstrated))
        return ((low - high) * in_both).mean()

    def _inputs(self, pairs: Pairs) -> Tensor:
        """The pair, and the code's continuous numbers."""
        return pairs.inputs if self._styles is None else torch.cat([pairs.inputs, pairs.codes[:, self._styles :]], 1)

    def _outputs(self, pairs: Pairs) -> Tensor:
        """Which output scores each pair, one-hot."""
        return pairs.codes[:, : self._styles] if self._styles else torch.ones_like(pairs.moves[:, :1])

    def _mean_by_code(self, pairs: Pairs, scores: Tensor) -> Tensor:
        outputs = self._outputs(pairs)
        return scores @ outputs / outputs.sum(0).clamp(min=1)

    def _make_optimiser(self, network: nn.Module) -> torch.optim.Optimizer:
        return adamw(network, self._hyper.critic_learning_rate, betas=(0.5, 0.9))


class ClippedCritic(Critic):
    """The WGAN critic as the InfoGAIL paper has it. Its reward is its score."""

    def loss(self, demonstrated: Pairs, driven: Pairs) -> Tensor:
        return self._gap(demonstrated, driven)

    @torch.no_grad()
    def reward(self, pairs: Pairs) -> Tensor:
        return self.score(pairs)

    def _make_optimiser(self, network: nn.Module) -> torch.optim.Optimizer:
        optimiser = torch.optim.RMSprop(network.parameters(), self._hyper.critic_learning_rate, alpha=0.9)
        optimiser.register_step_post_hook(self._clip)
        return optimiser

    @torch.no_grad()
    def _clip(self, *_: object) -> None:
        for weights in self.network.parameters():
            weights.clamp_(-self._hyper.critic_clip, self._hyper.critic_clip)


class GanCritic(Critic):
    """GAIL's discriminator: a classifier, whose reward is −log of its belief that the policy drove."""

    def loss(self, demonstrated: Pairs, driven: Pairs) -> Tensor:
        return softplus(-self.score(demonstrated)).mean() + softplus(self.score(driven)).mean()

    @torch.no_grad()
    def reward(self, pairs: Pairs) -> Tensor:
        return softplus(self.score(pairs))


class LeastSquaresCritic(Critic):
    """As in adversarial motion priors (Peng et al., 2021): it aims for 1 on demonstrations and −1 on the policy, and
    is kept flat around the former. Its reward is bounded, and keeps its meaning from one iteration to the next."""

    def loss(self, demonstrated: Pairs, driven: Pairs) -> Tensor:
        shown = self._inputs(demonstrated).requires_grad_()
        scores = (self.network(shown) * self._outputs(demonstrated)).sum(1)
        (slope,) = torch.autograd.grad(scores.sum(), shown, create_graph=True)
        errors = (scores - 1).square().mean() + (self.score(driven) + 1).square().mean()
        return errors + self._hyper.slope_penalty * slope.square().sum(1).mean()

    @torch.no_grad()
    def reward(self, pairs: Pairs) -> Tensor:
        return (MEAN_REWARD + 1) * (1 - (self.score(pairs) - 1).square() / 4).clamp(min=0)

    def _make_optimiser(self, network: nn.Module) -> torch.optim.Optimizer:
        return adamw(network, self._hyper.critic_learning_rate, weight_decay=0)


class ConstantCritic(Critic):
    """The control: the same mean reward, and so the same wish to survive, with nothing learnt from demonstrations."""

    def update(self, demonstrated: Source, driven: Source) -> float:
        return 0.0

    def reward(self, pairs: Pairs) -> Tensor:
        return torch.full_like(pairs.moves[:, 0], MEAN_REWARD)


CRITICS: dict[str, type[Critic]] = {
    "wgan": Critic,
    "gan": GanCritic,
    "lsgan": LeastSquaresCritic,
    "constant": ConstantCritic,
}


def critic_kind(hyper: Hyperparameters) -> type[Critic]:
    return ClippedCritic if hyper.critic == "wgan" and hyper.critic_clip else CRITICS[hyper.critic]
