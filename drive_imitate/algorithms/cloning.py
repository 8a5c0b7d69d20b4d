"""Behaviour cloning: the policy's start, and the term that keeps it near the demonstrations at first."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from drive_imitate.data.trajectory import Steps, Trajectory, sample_steps
from drive_imitate.models.learner import require_finite
from drive_imitate.models.policy import Policy
from recorder.console import with_progress

EPOCHS, MIN_UPDATES, BATCH = 10, 300, 128
LEARNING_RATE, WEIGHT_DECAY = 2e-3, 0.05
CELL_DROPOUT = 0.2
CODE_GAIN = 8.0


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
    policy: Policy,
    demonstrations: Sequence[Trajectory],
    coded: bool,
    rng: np.random.Generator,
    epochs: int = EPOCHS,
    again: bool = False,
    fewest_updates: int = 0,
) -> None:
    """If they are `coded`, the code is made to count; if not, it has no effect at first.

    It is a few inputs beside hundreds that soon give the style away too. Unless it learns faster than they do, the
    clone goes on with whatever style it happens to begin.
    """
    gain = CODE_GAIN if coded else 0.0
    updates = max(MIN_UPDATES, fewest_updates, epochs * sum(map(len, demonstrations)) // BATCH)
    if again and coded:
        policy.code_weights.data /= gain
    fit(
        policy,
        demonstrations,
        lambda steps: cloning_loss(policy, steps._replace(codes=gain * steps.codes)),
        updates,
        rng,
    )
    with torch.no_grad():
        policy.code_weights.mul_(gain)


def fit(
    network: Policy,
    episodes: Sequence[Trajectory],
    loss_of: Callable[[Steps], Tensor],
    updates: int,
    rng: np.random.Generator,
) -> float:
    """Return the last loss."""
    optimiser = torch.optim.AdamW(network.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, total_steps=updates, pct_start=0.1)
    for _ in with_progress(range(updates), "Fitting", updates):
        steps = sample_steps(episodes, BATCH, rng, network.log_std.device)
        loss = loss_of(with_cells_dropped(steps, network, CELL_DROPOUT))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return require_finite(loss.item(), "clone")
