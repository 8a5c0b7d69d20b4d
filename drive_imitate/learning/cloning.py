"""Behaviour cloning: the policy's start, and the term that keeps it near the demonstrations at first."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from drive_imitate.learning.policy import Policy
from drive_imitate.learning.trajectory import Steps, Trajectory, sample_steps
from recorder.console import with_progress

EPOCHS, MIN_UPDATES, BATCH = 10, 300, 128
LEARNING_RATE, WEIGHT_DECAY = 2e-3, 0.05


def cloning_loss(policy: Policy, steps: Steps) -> Tensor:
    """The error in the mean action. Where the demonstrator was at a limit, going past it is no error."""
    mean, (low, high) = policy(steps.features, steps.vectors, steps.codes), policy.action_bounds
    past_limit = ((steps.actions <= low) & (mean < low)) | ((steps.actions >= high) & (mean > high))
    error = (mean - steps.actions).masked_fill(past_limit, 0) / policy.action_scale
    return torch.nn.functional.huber_loss(error, torch.zeros_like(error), delta=2.0) * error.shape[1]


def clone(policy: Policy, demonstrations: Sequence[Trajectory], rng: np.random.Generator) -> None:
    updates = max(MIN_UPDATES, EPOCHS * sum(map(len, demonstrations)) // BATCH)
    optimiser = torch.optim.AdamW(policy.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, total_steps=updates, pct_start=0.1)
    for _ in with_progress(range(updates), "Cloning", updates):
        loss = cloning_loss(policy, sample_steps(demonstrations, BATCH, rng, policy.log_std.device))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
