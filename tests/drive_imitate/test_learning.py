import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from drive_imitate.learning.baseline import gae
from drive_imitate.learning.tuning import paper_tuning
from gymnasium.spaces import Box
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3.common.buffers import RolloutBuffer
from torch.distributions import kl_divergence
from torch.nn.utils import parameters_to_vector

from drive_imitate.algorithms.discovery import count_styles, sort_into_styles, style_directions
from drive_imitate.algorithms.trpo import trpo_step
from drive_imitate.config import LearningConfig
from drive_imitate.data.trajectory import Rollout, Steps, Trajectory, sample_steps
from drive_imitate.driving.rewards import Caution, extra_reward
from drive_imitate.models.codes import CodeSpace
from drive_imitate.models.critic import CRITICS
from drive_imitate.models.learner import Pairs
from drive_imitate.models.policy import Interface, Policy
from drive_imitate.models.posterior import Posterior
from tools.sb3_oracle import sb3_trpo

MAX_KL = 0.01


@pytest.fixture
def batch():
    """A policy, its own actions on random inputs, and advantages that favour steering with the first number."""
    torch.manual_seed(0)
    steps = Steps(torch.rand(600, 4, 5, 6), torch.randn(600, 4), torch.eye(2).repeat(300, 1), torch.randn(600, 3))
    policy = Policy.for_steps(steps, Interface(Box(-9, 9, (3,)), (0.3, 0.5, 0.4), [3]))
    actions = policy.distribution(steps).sample()
    return policy, steps._replace(actions=actions), actions[:, 0] * steps.vectors[:, 0] + 0.1 * torch.randn(600)


def weights(policy):
    return parameters_to_vector(policy.parameters()).detach()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # it averages the losses of no baseline updates
def test_the_trpo_step_is_sb3_contribs(batch, monkeypatch):
    policy, steps, advantages = batch
    before = weights(policy)
    monkeypatch.setattr(torch, "randn_like", torch.zeros_like)  # its conjugate gradient starts from noise; ours from 0
    oracle = sb3_trpo(policy, steps, advantages, MAX_KL)
    oracle.train()
    theirs = weights(oracle.policy.policy) - before
    assert trpo_step(policy, steps, advantages, MAX_KL, fisher_stride=1) > MAX_KL / 2
    assert (weights(policy) - before - theirs).norm() < 0.01 * theirs.norm()


def test_the_subsampled_step_gains_nearly_as_much_within_the_trust_region(batch):
    policy, steps, advantages = batch
    old, gains = policy.distribution(steps), []
    for options in ({"fisher_stride": 1}, {}):
        trpo_step(moved := copy.deepcopy(policy), steps, advantages, MAX_KL, **options)
        new = moved.distribution(steps)
        assert kl_divergence(new, old).sum(1).mean() <= MAX_KL
        ratios = (new.log_prob(steps.actions) - old.log_prob(steps.actions)).sum(1).exp()
        gains.append(((advantages - advantages.mean()) * ratios).mean().item())
    assert gains[1] > 0.75 * gains[0] > 0


@pytest.mark.parametrize("advantage", [np.nan, 0.0])
def test_useless_advantages_leave_the_policy_as_it_was(batch, advantage):
    policy, steps, advantages = batch
    before = weights(policy)
    assert trpo_step(policy, steps, torch.full_like(advantages, advantage), MAX_KL) == 0
    assert torch.equal(weights(policy), before)


@given(st.integers(1, 40), st.booleans(), st.floats(0.5, 1), st.floats(0, 1))
def test_gae_is_stable_baselines(steps, terminated, discount, lam):
    rewards, values = np.random.default_rng(steps).normal(size=(2, steps + 1))
    buffer = RolloutBuffer(steps, Box(0, 1), Box(0, 1), "cpu", gae_lambda=lam, gamma=discount)
    buffer.rewards[:, 0], buffer.values[:, 0] = rewards[:-1], values[:-1]
    buffer.compute_returns_and_advantage(torch.tensor(values[-1:]), np.array([terminated]))
    assert gae(rewards[:-1], values, terminated, discount, lam) == pytest.approx(buffer.advantages[:, 0], abs=1e-4)


def test_the_policy_reads_the_picture_the_code_and_all_but_the_hidden_columns(batch):
    policy, steps, _ = batch
    inputs, copied = list(steps[:3]), Policy.from_bytes(policy.to_bytes())
    assert torch.equal(copied(*inputs), policy(*inputs))
    for index in range(3):
        assert not torch.allclose(
            copied(*inputs[:index], inputs[index].roll(1, 0), *inputs[index + 1 :]), policy(*inputs)
        )
    assert torch.equal(policy(inputs[0], inputs[1] + torch.tensor([0, 0, 0, 5]), inputs[2]), policy(*inputs))


def styled_pairs(sides):
    """Code 0's states lie on one side and code 1's on the other."""
    codes = torch.eye(2)[torch.randint(2, (256,))]
    return Pairs(torch.randn(256, 4) + (codes @ torch.tensor(sides))[:, None], torch.randn(256, 1), codes)


@pytest.mark.parametrize("kind", ["wgan", "gan"])
def test_the_critic_notices_a_code_driving_in_the_others_style(kind):
    torch.manual_seed(0)
    right, swapped = styled_pairs([1.0, -1.0]), styled_pairs([-1.0, 1.0])
    critic = CRITICS[kind](right, styles=2)
    critic.update(right.sample, swapped.sample)
    rewards = critic.reward(Pairs(*map(torch.cat, zip(styled_pairs([1.0, -1.0]), swapped, strict=True))))
    assert rewards.min() >= 0
    assert rewards[:256].mean() > rewards[256:].mean() + 0.5


def test_the_papers_critic_clips_its_weights():
    torch.manual_seed(0)
    left, right = styled_pairs([1.0, 1.0]), styled_pairs([-1.0, -1.0])
    critic = paper_tuning(2.0, 0.1).critics["wgan"](left, None)
    for _ in range(5):
        critic.update(left.sample, right.sample)
    assert max(weights.abs().max() for weights in critic.network.parameters()) <= 0.01
    assert 2.1 > critic.reward(left).mean() > critic.reward(right).mean() > 1.9


def test_the_posterior_rewards_pairs_that_show_their_code():
    torch.manual_seed(0)
    posterior = Posterior(5, CodeSpace(np.full(2, 0.5)), torch.device("cpu"))
    posterior.update(styled_pairs([1.0, -1.0]).sample)
    assert posterior.reward(styled_pairs([1.0, -1.0])).mean() > -0.2
    assert posterior.reward(styled_pairs([-1.0, 1.0])).mean() < -2


@pytest.mark.parametrize("sizes", [(12, 12), (20, 5), (10, 8, 6)])
def test_discovery_finds_a_small_lasting_difference_among_large_passing_ones(sizes):
    rng, styles = np.random.default_rng(0), np.repeat(range(len(sizes)), sizes)
    episodes = [rng.normal(size=(50, 12)) * [0.3, *[8] * 11] + np.eye(12)[0] * 2 * style for style in styles]
    for each in episodes:
        each[0, 0] = 0  # a start never gives the style away
    places = np.array([each.mean(0) for each in episodes]) @ style_directions(episodes)
    found = sort_into_styles(places, np.ones(len(styles), bool), len(sizes), seed=0)
    assert len(set(zip(styles, found, strict=True))) == len(set(found)) == len(sizes)
    assert np.bincount(found).tolist() == list(sizes)
    assert count_styles(places, 10, seed=0) == len(sizes)


@given(st.lists(st.integers(0, 9), min_size=1, max_size=5).filter(any), st.integers(1, 30), st.integers(0, 99))
def test_codes_are_spread_as_the_prior(shares, count, seed):
    prior = np.float32(shares) / sum(shares)
    drawn = CodeSpace(prior).draw(count, np.random.default_rng(seed)).sum(0)
    assert np.abs(drawn - count * prior).max() <= 1
    assert not drawn[prior == 0].any()


def test_sampled_steps_keep_each_action_with_its_state():
    def counting(first, steps):
        numbers = np.arange(first, first + steps + 1.0)[:, None]
        return Trajectory(numbers[..., None, None], numbers, numbers[:-1], np.array([first]))

    steps = sample_steps([counting(0, 3), counting(10, 1)], 100, np.random.default_rng(0), torch.device("cpu"))
    assert steps.features.flatten().tolist() == steps.vectors.flatten().tolist() == steps.actions.flatten().tolist()
    assert set(zip(steps.codes[:, 0].tolist(), steps.actions[:, 0].tolist(), strict=True)) == {
        (0, 0),
        (0, 1),
        (0, 2),
        (10, 10),
    }


def test_each_reward_weight_counts():
    config = LearningConfig(reward_alive=1, reward_speed=10, reward_collision=100, reward_off_road=1000)
    rollout = Rollout(None, None, np.zeros(2), None, rewards=np.array([2.0, 3.0]), outcome="finished", terminated=False)
    ends = [
        extra_reward(replace(rollout, outcome=each), config, Caution()).tolist()
        for each in ("finished", "collision", "off_road")
    ]
    assert ends == [[21, 31], [21, -69], [21, -969]]


def test_near_misses_cost_a_share_of_a_crash():
    config = LearningConfig(reward_alive=0, reward_speed=0, reward_collision=10, reward_off_road=100)
    near = np.array([[1, 1], [0.5, 0], [0, 1]])
    rollout = Rollout(None, None, np.zeros(2), None, np.ones(2), "finished", False, surroundings=near)
    assert extra_reward(rollout, config, Caution()) == pytest.approx([-1, -20])
    caution = Caution(2, lambda _: np.array([0.25, 1]))
    assert extra_reward(rollout, replace(config, reward_speed=4), caution) == pytest.approx([1, -40])
