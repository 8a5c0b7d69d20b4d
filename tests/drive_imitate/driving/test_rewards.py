from dataclasses import replace

import numpy as np
import pytest

from drive_imitate.data.trajectory import Rollout, how_they_went
from drive_imitate.driving.rewards import augmentation
from tests.drive_imitate.support import hyper_with


def total(rollout, **settings):
    return sum(augmentation(rollout, hyper_with(**settings)).values()).tolist()


def test_each_reward_weight_counts():
    weights = {"reward_alive": 1, "reward_speed": 10, "reward_collision": 100, "reward_off_road": 1000}
    rollout = Rollout(None, None, np.zeros(2), None, rewards=np.array([2.0, 3.0]), outcome="finished", terminated=False)
    ends = [total(replace(rollout, outcome=each), **weights) for each in ("finished", "collision", "off_road")]
    assert ends == [[21, 31], [21, -69], [21, -969]]


def test_near_misses_cost_a_share_of_a_crash():
    near = np.array([[1, 1], [0.5, 0], [0, 1]])
    rollout = Rollout(None, None, np.zeros(2), None, np.ones(2), "finished", False, surroundings=near)
    assert total(rollout, reward_alive=0, reward_speed=0, reward_off_road=100) == pytest.approx([-1, -20])


def test_a_goal_is_worth_more_than_going_on_and_counts_as_finishing():
    arrived = Rollout(None, None, np.zeros(2), None, np.zeros(2), "terminated", True, completed=True)
    fell = replace(arrived, completed=False)
    assert total(arrived, reward_alive=0, discount=0.9)[1] > 2 / (1 - 0.9) > total(fell, reward_alive=0)[1] == 0
    assert [how_they_went([each])["finished"] for each in (arrived, fell)] == [1, 0]
