"""From a teacher, which reads the game's state, to the policy, which has only its observation."""

import math

import numpy as np
import torch
from torch import Tensor

from drive_imitate.algorithms.dagger import Dagger
from drive_imitate.driving.state import SPEED
from drive_imitate.models.codes import style_of
from drive_imitate.training.lap_policies import SAMPLE_STEPS, new_student
from drive_imitate.training.lap_world import LapWorld
from drive_imitate.training.stages.base import Report, Stage

SAMPLE_EPISODE_STEPS = 25  # short, so that the student's inputs are scaled to many places


class Distil(Stage):
    """The teacher drives the first round. Its state is all that it has driven, so once stopped, it begins again."""

    def begin(self) -> None:
        world = self.training.world
        assert isinstance(world, LapWorld)
        self.steps, self._world, self._teacher = self.hyper.distil_steps, world, self.training.policy
        world.observe()
        sample = world.drive(self._teacher.actor(), min(SAMPLE_STEPS, self.steps), 0, True, SAMPLE_EPISODE_STEPS)
        self.training.policy = new_student(self.plan, sample, self._teacher.codes, hidden=(), is_cloned=False)
        self._dagger = Dagger(self.training.policy, self.steps, self.hyper)
        self._dagger.aggregate(sample)

    def step(self, iteration: int, left: float) -> Report:
        hyper, is_first = self.hyper, left == 1
        actor = (self._teacher if is_first else self.training.policy).actor()
        actor = actor.with_noise(hyper.student_noise * self._teacher.std.detach().cpu().numpy())
        stints = self._world.drive(actor, math.ceil(self.steps / hyper.distil_rounds), iteration, is_first)
        loss = self._dagger.learn(stints, self._advise, left, np.random.default_rng([hyper.seed, iteration]))
        return stints, {"student_loss": loss}

    def _advise(self, vectors: np.ndarray, states: np.ndarray, codes: Tensor) -> Tensor:
        """A picture is the same at any speed, so it is asked about at others too. The speed is `aux`'s first number."""
        if self.hyper.speed_scatter and self.training.policy.sees:
            gains = 1 + self.hyper.speed_scatter * torch.randn(len(vectors)).numpy()
            vectors[:, 0] *= gains
            states[:, SPEED] *= gains
        seen = codes.new_tensor(self._world.view(states, np.array(list(map(style_of, codes.cpu().numpy())))))
        return self._teacher(seen, seen, codes)
