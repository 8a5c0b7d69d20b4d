"""What the learner's tests share, besides fixtures."""

import pytest
import torch
from gymnasium.spaces import Box

import drive_imitate as di
from drive_imitate.data.steps import Steps
from drive_imitate.models.policy import Interface, Policy
from drive_imitate.recipes import Case, recipe_for
from drive_imitate.runs.writer import RunWriter

TURN = Case("turn", "torcs", "camera", 0, 100, True, True, True, False, "half")
BRIEF = {"cloning_updates": 12, "cloning_epochs": 0, "posterior_first_updates": 5, "critic_updates": 3}


def hyper_with(**given):
    return recipe_for(TURN, given)


def random_batch():
    """A policy, its own actions on random inputs, and advantages that favour steering with the first number."""
    torch.manual_seed(0)
    steps = Steps(torch.rand(600, 4, 5, 6), torch.randn(600, 4), torch.eye(2).repeat(300, 1), torch.randn(600, 3))
    policy = Policy.for_steps(steps, Interface(Box(-10, 10, (3,)), (0.03, 0.05, 0.04), [3]))
    actions = policy.distribution(steps).sample()
    return policy, steps._replace(actions=actions), actions[:, 0] * steps.vectors[:, 0] + 0.1 * torch.randn(600)


def weights_of(run):
    return {name: each.tolist() for name, each in run.policy.state_dict().items()}


def train_until(iteration, config, meanwhile=lambda: None):
    """As if Ctrl-C came once that iteration was recorded."""
    record = RunWriter.record

    def record_and_stop(writer, row):
        record(writer, row)
        if row["iteration"] == iteration:
            meanwhile()
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(RunWriter, "record", record_and_stop)
        di.train_driver(config)
