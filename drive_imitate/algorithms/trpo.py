"""One step of trust region policy optimisation (Schulman et al., 2015)."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.distributions import Normal, kl_divergence
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from drive_imitate.data.steps import Steps
from drive_imitate.hyperparameters import Hyperparameters
from drive_imitate.models.policy import Policy

SHRINK, SHRINKS = 0.8, 20  # of the line search


def trpo_step(
    policy: Policy,
    steps: Steps,
    advantages: Tensor,
    hyper: Hyperparameters,
    scale: float = 1.0,
    bonus: Callable[[], Tensor | float] = lambda: 0.0,
) -> float:
    """Raise the surrogate advantage, plus `bonus()`, within `scale` of the trust region. Return the KL."""
    advantages, max_kl = standardised(advantages), scale * hyper.max_kl
    parameters = _trained(policy)
    current = policy.distribution(steps)
    old = Normal(current.loc.detach(), current.scale.detach(), validate_args=False)
    old_log_probability = old.log_prob(steps.actions).sum(1)

    def objective(new: Normal) -> Tensor:
        return (advantages * (new.log_prob(steps.actions).sum(1) - old_log_probability).exp()).mean() + bonus()

    before = objective(current)
    gradient = parameters_to_vector(each.contiguous() for each in torch.autograd.grad(before, parameters))
    fisher = _fisher_product(policy, steps.every(hyper.fisher_stride), hyper.damping)  # neighbouring steps look alike
    direction = _conjugate_gradient(fisher, gradient, hyper.conjugate_steps)
    step = direction * (2 * max_kl / direction.dot(fisher(direction))).sqrt()

    with torch.no_grad():
        start = parameters_to_vector(parameters)
        for shrinks in range(SHRINKS):
            vector_to_parameters(start + SHRINK**shrinks * step, parameters)
            new = policy.distribution(steps)
            kl = kl_divergence(new, old).sum(1).mean()
            if kl < max_kl and objective(new) > before:  # both are false of NaN, which therefore never gets in
                return kl.item()
        vector_to_parameters(start, parameters)
    return 0.0


def standardised(advantages: Tensor) -> Tensor:
    return (advantages - advantages.mean()) / (advantages.std().nan_to_num() + 1e-8)


def _trained(policy: Policy) -> list[Tensor]:
    return [each for each in policy.parameters() if each.requires_grad]


def _fisher_product(policy: Policy, steps: Steps, damping: float) -> Callable[[Tensor], Tensor]:
    """v ↦ (F + damping) v.

    For a Gaussian, F = JᵀJ, where J is the Jacobian of (mean / σ, √2 log σ) with σ held fixed in the first. That
    takes first derivatives alone, and one forward pass for all products, where differentiating the KL twice does not.
    """
    parameters = _trained(policy)
    sizes = [each.numel() for each in parameters]
    mean = policy(steps.features, steps.vectors, steps.codes)
    outputs = torch.cat([(mean / policy.std.detach() / len(mean) ** 0.5).flatten(), 2**0.5 * policy.log_std])
    # Jᵀu is linear in u, so its derivative with respect to u gives Jv.
    probe = torch.zeros_like(outputs, requires_grad=True)
    pulled_back = torch.autograd.grad(outputs, parameters, probe, create_graph=True)

    def product(vector: Tensor) -> Tensor:
        pieces = [piece.view_as(each) for piece, each in zip(vector.split(sizes), parameters, strict=True)]
        pushed = torch.autograd.grad(pulled_back, probe, pieces, retain_graph=True)
        curved = torch.autograd.grad(outputs, parameters, pushed, retain_graph=True)
        return parameters_to_vector(each.contiguous() for each in curved) + damping * vector

    return product


def _conjugate_gradient(product: Callable[[Tensor], Tensor], target: Tensor, steps: int) -> Tensor:
    """Approximately solve product(x) = target."""
    solution, residual, direction = torch.zeros_like(target), target, target
    error = residual.dot(residual)
    for _ in range(steps):
        if error < 1e-10:
            break
        curved = product(direction)
        length = error / direction.dot(curved)
        solution, residual = solution + length * direction, residual - length * curved
        previous_error, error = error, residual.dot(residual)
        direction = residual + error / previous_error * direction
    return solution
