import copy

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3.common.buffers import RolloutBuffer

from drive_imitate.models.codes import CodeSpace
from drive_imitate.models.critic import CRITICS, critic_kind
from drive_imitate.models.learner import Pairs, small_network
from drive_imitate.models.posterior import Posterior, PosteriorLearner
from drive_imitate.models.value import ValueFunction, gae
from tests.drive_imitate.support import hyper_with


@given(st.integers(1, 40), st.booleans(), st.floats(0.5, 1), st.floats(0, 1))
def test_gae_is_stable_baselines(steps, terminated, discount, lam):
    rewards, values = np.random.default_rng(steps).normal(size=(2, steps + 1))
    buffer = RolloutBuffer(steps, Box(0, 1), Box(0, 1), "cpu", gae_lambda=lam, gamma=discount)
    buffer.rewards[:, 0], buffer.values[:, 0] = rewards[:-1], values[:-1]
    buffer.compute_returns_and_advantage(torch.tensor(values[-1:]), np.array([terminated]))
    assert gae(rewards[:-1], values, terminated, discount, lam) == pytest.approx(buffer.advantages[:, 0], abs=1e-4)


def test_advantages_are_taken_before_the_value_is_fitted_to_their_batch():
    torch.manual_seed(0)
    states, rewards, advantages = [torch.randn(21, 30)], torch.randn(20), []
    network = small_network(30, 1, 64)
    for updates in (1, 200):
        value = ValueFunction(copy.deepcopy(network), "cpu", hyper_with(value_updates=updates, value_batch=20))
        advantages.append([value.update(states, rewards, [True])[0] for _ in range(2)])
    assert torch.equal(advantages[0][0], advantages[1][0])
    assert advantages[1][1].norm() < advantages[0][1].norm() / 2


def styled_pairs(sides):
    """Code 0's states lie on one side and code 1's on the other."""
    codes = torch.eye(2)[torch.randint(2, (256,))]
    return Pairs(torch.randn(256, 4) + (codes @ torch.tensor(sides))[:, None], torch.randn(256, 1), codes)


@pytest.mark.parametrize("kind", ["wgan", "gan", "lsgan"])
def test_the_critic_notices_a_code_driving_in_the_others_style(kind):
    torch.manual_seed(0)
    right, swapped = styled_pairs([1.0, -1.0]), styled_pairs([-1.0, 1.0])
    critic = CRITICS[kind](right, 2, hyper_with(critic=kind))
    critic.update(right.sample, swapped.sample)
    rewards = critic.reward(Pairs(*map(torch.cat, zip(styled_pairs([1.0, -1.0]), swapped, strict=True))))
    assert rewards.min() >= 0
    assert rewards[:256].mean() > rewards[256:].mean() + 0.5


def test_the_papers_critic_clips_its_weights():
    torch.manual_seed(0)
    left, right = styled_pairs([1.0, 1.0]), styled_pairs([-1.0, -1.0])
    critic = critic_kind(hyper := hyper_with(preset="paper"))(left, None, hyper)
    for _ in range(5):
        critic.update(left.sample, right.sample)
    assert max(weights.abs().max() for weights in critic.network.parameters()) <= 0.01
    assert critic.reward(left).mean() > critic.reward(right).mean()


def test_the_posterior_rewards_pairs_that_show_their_code():
    torch.manual_seed(0)
    posterior = Posterior(5, CodeSpace(np.full(2, 0.5)), 128)
    PosteriorLearner(posterior, hyper_with()).update(styled_pairs([1.0, -1.0]).sample, 30)
    assert posterior.reward(styled_pairs([1.0, -1.0])).mean() > -0.2
    assert posterior.reward(styled_pairs([-1.0, 1.0])).mean() < -2
