"""BCO from video. Steering shows too faintly in the pictures' motion, so it is worked out from the road's outline."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import minimum_filter1d, uniform_filter1d

from drive_imitate.algorithms.cloning import clone
from drive_imitate.config import LearningConfig
from drive_imitate.data.trajectory import Rollout, Trajectory, sample_steps
from drive_imitate.learning.bco import Bco
from drive_imitate.learning.coaching import Pupil, in_outline
from drive_imitate.learning.start import SAMPLE_STEPS, Start
from drive_imitate.learning.surveying import Surveyor
from drive_imitate.models.policy import Interface, Policy
from torcs_sim.outline import ANGLE, OFFSET, SPEED, moved

# The inverse model is right only near speeds that it has seen, so the video's are let up gradually.
SPEED_LIMITS_MPS = (0.1, 0.4, 0.6), (22, 35, 90)  # after these shares of the steps
CAREFUL_STEPS = 7  # each speed is the lowest among so many, since too high a guess ends off the road
SLIPS = 1.5, 0.3, 2.0  # of the offset in metres, the angle in tenths of a radian, and the speed in m/s
# What one transition makes up: an angle for each second's drive that it is off its line; shares of the other two.
TURN_BACK, STRAIGHTENING, SPEED_MADE_UP = 4.5, 0.6, 0.25
SLIPPED_COPIES = 3


class VideoBco(Bco):
    """Each round reads the videos' outlines, labels those with actions, and clones a coach to teach the policy."""

    def __init__(self, start: Start, config: LearningConfig, interface: Interface, env_steps: int) -> None:
        super().__init__(start, config, interface, env_steps)
        sample = sample_steps(start.demonstrations, SAMPLE_STEPS, self._rng, self._device)
        self._surveyor, self._pupil = Surveyor(sample, self.policy), Pupil(self.policy, self._rng)
        self._plain = Interface(interface.actions, interface.exploration, [])

    def _imitate(self, rollouts: Sequence[Rollout]) -> dict[str, float]:
        videos = self.start.demonstrations
        outlines = self._surveyor.read(videos, rollouts)
        shown = [self._slipped(*each) for _ in range(SLIPPED_COPIES) for each in zip(videos, outlines, strict=True)]
        scales = Policy.for_steps(sample_steps(shown, SAMPLE_STEPS, self._rng, self._device), self._plain)
        coach = Policy.like(scales, self.policy.codes.prior, self.policy.codes.continuous)
        clone(coach, shown, self.config.discovery, self._rng)
        self._pupil.remember(rollouts)
        self._pupil.learn(coach)
        self.start.targets[:] = map(self._target, videos, outlines, strict=True)
        return {"video_mps": float(np.concatenate(outlines)[:, SPEED].mean())}

    def _target(self, video: Trajectory, outlines: np.ndarray) -> Trajectory:
        """The video's own pictures, for GAIfO's cloning term. They could show no slip but one of speed."""
        drawn = self._slipped(video, outlines, (0, 0, SLIPS[2]))
        return replace(video.stretch(0, len(drawn)), vectors=drawn.vectors[:, [SPEED]], actions=drawn.actions)

    def _slipped(self, video: Trajectory, outlines: np.ndarray, spreads: Sequence[float] = SLIPS) -> Trajectory:
        """The video in outline, with actions. It is read too roughly to show how the driver holds a line or a speed,
        so each step is said to begin a little off both, and to head back."""
        limit_mps = np.interp(self.driven_steps / self.env_steps, *SPEED_LIMITS_MPS)
        speeds_mps = uniform_filter1d(minimum_filter1d(outlines[:, SPEED], CAREFUL_STEPS), CAREFUL_STEPS)
        path = np.column_stack([outlines[:, OFFSET], outlines[:, ANGLE], speeds_mps.clip(1, limit_mps)])
        aside_m, askew, over_mps = (slips := self._rng.normal(0, spreads, path.shape)).T
        back = [TURN_BACK * aside_m / path[:, 2].clip(min=15) + STRAIGHTENING * askew, SPEED_MADE_UP * over_mps]
        drawn = in_outline(video, moved(outlines, *(path + slips).T))
        return self._labelled(drawn, self._with_changes(drawn, self._changes(path[:, 1:]) - np.transpose(back)))

    def _transitions(self, episode: Trajectory) -> Trajectory:
        assert isinstance(episode, Rollout)
        drawn = in_outline(episode, episode.outlines)
        return self._with_changes(drawn, self._changes(drawn.vectors[:, [ANGLE, SPEED]]))
