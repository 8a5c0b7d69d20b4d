from dataclasses import replace

import numpy as np
import torch
from gymnasium.spaces import Box

from drive_imitate.algorithms.dagger import Dagger
from drive_imitate.data.steps import all_steps
from drive_imitate.data.trajectory import Rollout
from drive_imitate.models.policy import Interface, Policy
from tests.drive_imitate.support import hyper_with


def test_a_student_learns_from_pictures_what_the_teacher_does_by_the_state_under_any_code():
    rng = np.random.default_rng(0)
    torch.manual_seed(0)

    def drive(style):
        """Each style keeps to its own side, so the picture would give the code away."""
        states = rng.normal(2 * style - 1, 0.5, (201, 1)).astype(np.float32)
        seen = np.tile(states[:, None, None], (1, 3, 3, 2)), np.ones((201, 1)), rng.normal(0, 1, (200, 1))
        return Rollout(*seen, np.eye(2)[style], None, "finished", False, states=states)

    def teacher(vectors, states, codes):
        return torch.tensor(states) + 2 * codes[:, :1]

    drives = [drive(index % 2) for index in range(10)]
    student = Policy.for_steps(all_steps(drives, "cpu"), Interface(Box(-9, 9, (1,))))
    student.prior += 0.5
    Dagger(student, 2000, hyper_with(distil_passes=20, distil_batch=128)).learn(drives, teacher, 1, rng)
    swapped = all_steps([replace(drives[1], code=np.eye(2)[0])], "cpu")
    assert (student(*swapped[:3]) - teacher(None, drives[1].states[:-1], swapped.codes)).abs().mean() < 0.3
