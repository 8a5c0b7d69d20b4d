"""Behaviour cloning: the policy's start, and the term that keeps it near the demonstrations at first."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from drive_imitate.data.steps import Steps, sample_steps
from drive_imitate.data.trajectory import Trajectory
from drive_imitate.hyperparameters import Hyperparameters
from drive_imitate.models.learner import Learner, adamw
from drive_imitate.models.policy import Policy
from recorder.console import with_progress


def cloning_loss(policy: Policy, steps: Steps) -> Tensor:
    """The error in the mean action. Where the demonstrator was at a limit, going past it is no error."""
    mean, (low, high) = policy(steps.features, steps.vectors, steps.codes), policy.action_bounds
    past_limit = ((steps.actions <= low) & (mean < low)) | ((steps.actions >= high) & (mean > high))
    error = (mean - steps.actions).masked_fill(past_limit, 0) / policy.action_scale
    return torch.nn.functional.huber_loss(error, torch.zeros_like(error), delta=2.0) * error.shape[1]


def with_cells_dropped(steps: Steps, policy: Policy, share: float) -> Steps:
    """Blank some of each feature map's cells, in place, so that no one piece of scenery is relied on."""
    kept = torch.nn.functional.dropout(steps.features.new_ones(*steps.features.shape[:3], 1), share)
    return steps._replace(features=steps.features.lerp_(policy.feature_mean, 1 - kept))


def looking_ahead(demonstration: Trajectory, steps: int) -> Trajectory:
    """With the mean of the next `steps` actions in place of each.

    A driver's slips last a while and show in the state, so the very next action seems to go along with a slip. The
    ones after it hold the correction.
    """
    padded = np.pad(demonstration.actions, ((0, steps - 1), (0, 0)), "edge")
    return replace(demonstration, actions=np.lib.stride_tricks.sliding_window_view(padded, steps, 0).mean(2))


def clone(
    policy: Policy, demonstrations: Sequence[Trajectory], hyper: Hyperparameters, rng: np.random.Generator
) -> None:
    """If discovery has coded them, the code is made to count; if not, it has no effect at first.

    It is a few inputs beside hundreds that soon give the style away too. Unless it learns faster than they do, the
    clone goes on with whatever style it happens to begin.
    """
    gain = hyper.code_gain if hyper.discovery else 0.0
    updates = max(hyper.cloning_updates, hyper.cloning_epochs * sum(map(len, demonstrations)) // hyper.cloning_batch)

    def loss_of(steps: Steps) -> Tensor:
        return cloning_loss(policy, steps._replace(codes=gain * steps.codes))

    fit(policy, demonstrations, loss_of, updates, hyper, rng)
    policy.code_weights.data.mul_(gain)


def fit(
    network: Policy,
    episodes: Sequence[Trajectory],
    loss_of: Callable[[Steps], Tensor],
    updates: int,
    hyper: Hyperparameters,
    rng: np.random.Generator,
) -> None:
    rate = hyper.cloning_learning_rate
    learner = Learner("clone", network, adamw(network, rate, weight_decay=hyper.cloning_weight_decay))
    # Its rise would take no time in a cycle of ten updates.
    schedule = torch.optim.lr_scheduler.OneCycleLR(learner.optimiser, rate, total_steps=max(updates, 11), pct_start=0.1)

    def loss_of_a_batch() -> Tensor:
        steps = sample_steps(episodes, hyper.cloning_batch, rng, network.log_std.device)
        return loss_of(with_cells_dropped(steps, network, hyper.cell_dropout))

    for _ in with_progress(range(updates), "Fitting", updates):
        learner.minimise(loss_of_a_batch, 1)
        schedule.step()
