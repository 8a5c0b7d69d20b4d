import copy

import numpy as np
import pytest
import torch
from torch.distributions import kl_divergence
from torch.nn.utils import parameters_to_vector

from drive_imitate.algorithms.trpo import trpo_step
from tests.drive_imitate.support import hyper_with, random_batch
from tools.sb3_oracle import sb3_trpo

MAX_KL = 0.01


def weights(policy):
    return parameters_to_vector(policy.parameters()).detach()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # it averages the losses of no baseline updates
def test_the_trpo_step_is_sb3_contribs(monkeypatch):
    policy, steps, advantages = random_batch()
    before = weights(policy)
    monkeypatch.setattr(torch, "randn_like", torch.zeros_like)  # its conjugate gradient starts from noise; ours from 0
    oracle = sb3_trpo(policy, steps, advantages, hyper := hyper_with(max_kl=MAX_KL, fisher_stride=1))
    oracle.train()
    theirs = weights(oracle.policy.policy) - before
    assert trpo_step(policy, steps, advantages, hyper) > MAX_KL / 2
    assert (weights(policy) - before - theirs).norm() < 0.01 * theirs.norm()


def test_the_subsampled_step_gains_nearly_as_much_within_the_trust_region():
    policy, steps, advantages = random_batch()
    old, gains = policy.distribution(steps), []
    for options in ({"fisher_stride": 1}, {}):
        trpo_step(moved := copy.deepcopy(policy), steps, advantages, hyper_with(max_kl=MAX_KL, **options))
        new = moved.distribution(steps)
        assert kl_divergence(new, old).sum(1).mean() <= MAX_KL
        ratios = (new.log_prob(steps.actions) - old.log_prob(steps.actions)).sum(1).exp()
        gains.append(((advantages - advantages.mean()) * ratios).mean().item())
    assert gains[1] > 0.75 * gains[0] > 0


@pytest.mark.parametrize("advantage", [np.nan, 0.0])
def test_useless_advantages_leave_the_policy_as_it_was(advantage):
    policy, steps, advantages = random_batch()
    before = weights(policy)
    assert trpo_step(policy, steps, torch.full_like(advantages, advantage), hyper_with()) == 0
    assert torch.equal(weights(policy), before)
