"""BCO from video. Steering shows too faintly in the pictures' motion, so it is worked out from the road's outline."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.ndimage import minimum_filter1d, uniform_filter1d
from torch import Tensor

from drive_imitate.algorithms.cloning import clone
from drive_imitate.algorithms.dagger import Dagger
from drive_imitate.data.steps import Steps, sample_steps
from drive_imitate.data.trajectory import Rollout, Trajectory, no_features
from drive_imitate.driving.surveying import Surveyor
from drive_imitate.models.policy import Interface, Policy
from drive_imitate.training.stages.bco import Bco
from torcs_sim.outline import ANGLE, OFFSET, SPEED, moved

# The inverse model is right only near speeds that it has seen, so the video's are let up gradually.
SPEED_LIMITS_MPS = (0.0, 0.3, 0.5), (22, 35, 90)  # after these shares of the steps
CAREFUL_STEPS = 7  # each speed is the lowest among so many, since too high a guess ends off the road
SLIPS = 1.5, 0.3, 2.0  # of the offset in metres, the angle in tenths of a radian, and the speed in m/s
# What one transition makes up: an angle for each second's drive that it is off its line; shares of the other two.
TURN_BACK, STRAIGHTENING, SPEED_MADE_UP = 4.5, 0.6, 0.25
SLIPPED_COPIES, SAMPLE_STEPS = 3, 2000


class VideoBco(Bco):
    """Each round reads the videos' outlines, labels those with actions, and clones a teacher for the policy."""

    def begin(self) -> None:
        super().begin()
        # The video's pace is read anew in each round, which flatters the early ones.
        self.extras, self.tolerance = ["states"], self.hyper.finishing_weight / 8
        sample = self._sample(self.world.demonstrations, self.training.rng)
        self._surveyor = Surveyor(sample, self.training.policy, self.hyper.survey_updates)
        self._dagger = Dagger(self.training.policy, self.steps, self.hyper)

    def transitions(self, episode: Trajectory) -> Trajectory:
        assert isinstance(episode, Rollout) and episode.states is not None
        changes = self.inverse.changes(episode.states[:, [ANGLE, SPEED]])
        return self.inverse.transitions(_in_outline(episode, episode.states), changes)

    def imitate(self, rollouts: Sequence[Rollout], left: float, rng: np.random.Generator) -> dict[str, float]:
        videos, codes = self.world.demonstrations, self.training.policy.codes
        read = list(zip(videos, self._surveyor.read(videos, rollouts), strict=True))
        shown = [self._slipped(*each, SLIPS, left, rng) for each in read * SLIPPED_COPIES]
        scales = Policy.for_steps(self._sample(shown, rng), Interface(self.plan.spec.action_space()))
        clone(teacher := Policy.like(scales, codes.prior, codes.continuous), shown, self.hyper, rng)

        def advise(_: np.ndarray, outlines: np.ndarray, codes: Tensor) -> Tensor:
            return teacher(seen := codes.new_tensor(outlines), seen, codes)

        loss = self._dagger.learn(rollouts, advise, left, rng)
        self.world.targets = [self._target(*each, left, rng) for each in read]
        self.world.validator.video_mps = float(np.concatenate([outlines for _, outlines in read])[:, SPEED].mean())
        return {"student_loss": loss, "video_mps": self.world.validator.video_mps}

    def _target(self, video: Trajectory, outlines: np.ndarray, left: float, rng: np.random.Generator) -> Trajectory:
        """The video's own pictures, for GAIfO's cloning term. They could show no slip but one of speed."""
        drawn = self._slipped(video, outlines, (0, 0, SLIPS[2]), left, rng)
        return replace(video.stretch(0, len(drawn)), vectors=drawn.vectors[:, [SPEED]], actions=drawn.actions)

    def _slipped(
        self, video: Trajectory, outlines: np.ndarray, spreads: Sequence[float], left: float, rng: np.random.Generator
    ) -> Trajectory:
        """The video in outline, with actions. It is read too roughly to show how the driver holds a line or a speed,
        so each step is said to begin a little off both, and to head back."""
        speeds_mps = uniform_filter1d(minimum_filter1d(outlines[:, SPEED], CAREFUL_STEPS), CAREFUL_STEPS)
        speeds_mps = speeds_mps.clip(1, np.interp(1 - left, *SPEED_LIMITS_MPS))
        path = np.column_stack([outlines[:, OFFSET], outlines[:, ANGLE], speeds_mps])
        aside_m, askew, over_mps = (slips := rng.normal(0, spreads, path.shape)).T
        back = [TURN_BACK * aside_m / path[:, 2].clip(min=15) + STRAIGHTENING * askew, SPEED_MADE_UP * over_mps]
        drawn, changes = _in_outline(video, moved(outlines, *(path + slips).T)), self.inverse.changes(path[:, 1:])
        return self.inverse.label(drawn, self.inverse.transitions(drawn, changes - np.transpose(back)))

    def _sample(self, episodes: Sequence[Trajectory], rng: np.random.Generator) -> Steps:
        return sample_steps(episodes, SAMPLE_STEPS, rng, torch.device(self.plan.device))


def _in_outline(episode: Trajectory, outlines: np.ndarray) -> Trajectory:
    return Trajectory(no_features(len(outlines)), outlines, episode.actions, episode.code)
