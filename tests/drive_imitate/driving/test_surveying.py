import numpy as np
import pytest
import torch

from drive_imitate.data.steps import all_steps
from drive_imitate.data.trajectory import Rollout
from drive_imitate.driving import surveying
from drive_imitate.models.policy import Guess, Interface, Policy
from torcs_sim import outline
from torcs_sim.env import action_space


@pytest.mark.filterwarnings("ignore:Initializing zero-element")  # these pictures come with no vector
def test_a_video_is_read_by_the_places_that_the_policy_passed():
    torch.manual_seed(0)
    waves, rng = np.random.default_rng(0).normal(0, 0.05, 64), np.random.default_rng(0)

    def passing(speed_mps, offset_m):
        along_m = np.arange(0, 400, 0.1 * speed_mps)[:, None]
        features = np.sin(along_m * waves + np.arange(64)) + 0.2 * offset_m * np.cos(np.arange(64))
        outlines, nothing = np.zeros((len(along_m), outline.SIZE), np.float32), along_m[:, :0]
        outlines[:, outline.OFFSET] = offset_m
        exact = {"states": outlines, "places_m": along_m * [0.6, -0.8]}
        return Rollout(features[:, None, None], nothing, nothing[1:], np.zeros(0), None, "finished", False, **exact)

    shown = (12, -1), (35, 1.5)
    videos, drives = [passing(*each) for each in shown], [passing(rng.uniform(18, 22), at) for at in range(-3, 4)]
    videos[1].features[-7:] = videos[1].features[-7]  # as it seems beyond where the policy has been
    videos[1].features[50] = videos[1].features[5]  # a picture that is mistaken for another place
    sample = all_steps(videos, torch.device("cpu"))
    scales = Policy.for_steps(sample, Interface(action_space(), usual_actions=Guess([0] * 3, [1] * 3)))
    for read, (speed_mps, offset_m) in zip(
        surveying.Surveyor(sample, scales, 400).read(videos, drives), shown, strict=True
    ):
        assert read[15:, outline.SPEED] == pytest.approx(speed_mps, rel=0.12)
        assert np.median(read[:, outline.OFFSET]) == pytest.approx(offset_m, abs=0.3)
