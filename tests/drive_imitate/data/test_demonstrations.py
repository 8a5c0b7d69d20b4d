from dataclasses import replace

import numpy as np
import pytest
import torch

import drive_imitate as di
from drive_imitate.data.demonstrations import usable_stretches
from drive_imitate.data.pictures import motion_of
from drive_imitate.data.steps import sample_steps
from drive_imitate.data.trajectory import Trajectory
from tests.support import noise_episode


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


def test_the_run_up_to_a_crash_and_uncorrected_driving_are_left_out():
    whole, corrected = noise_episode(30, frames=None), np.isin(range(30), [2, 3, 4, 8, 25])
    assert usable_stretches(whole) == [(0, 30)]
    assert usable_stretches(replace(whole, terminated=True)) == [(0, 10)]
    assert usable_stretches(replace(whole, corrected=corrected)) == [(2, 5), (8, 9), (25, 26)]
    assert usable_stretches(replace(whole, corrected=corrected, terminated=True)) == [(2, 5), (8, 9), (25, 26)]
    assert usable_stretches(replace(whole, corrected=np.arange(30) >= 5, terminated=True)) == [(5, 10)]
    assert usable_stretches(noise_episode(terminated=True)) == []


def test_the_motion_of_a_picture_is_its_shift(project):
    frame = di.read_episode(project / "demos/turn/000000.h5").frames[0]
    (motion,) = motion_of(np.stack([frame, np.roll(frame, 6, 1)]))
    assert np.median(motion, (0, 1)) == pytest.approx([-6, 0], abs=0.5)
