from dataclasses import replace

import numpy as np
import pytest
import torch

import drive_imitate as di
from drive_imitate.learning import cloning, coaching
from drive_imitate.learning.policy import Interface, Policy
from drive_imitate.learning.trajectory import Rollout, all_steps
from drive_imitate.metrics import read_metrics
from drive_imitate.scenario import Scenario
from drive_imitate.task_settings import coach_steps_for
from torcs_sim.env import action_space

LAP = Scenario("lap", "g-track-1", "car1-trb1", 6, 500, "camera", ("velocity_x", "damage"))
CPU = torch.device("cpu")


def test_a_pupil_learns_from_pictures_what_the_coach_does_by_outlines_under_any_code():
    rng, interface = np.random.default_rng(0), Interface(action_space(), [0.1] * 3, [])
    torch.manual_seed(0)

    def drive(style):
        """Each style keeps to its own side, so the picture would give the code away."""
        outlines = rng.normal(2 * style - 1, 0.5, (201, 1)).astype(np.float32)
        pictures, actions = np.tile(outlines[:, None, None], (1, 3, 3, 2)), rng.random((200, 3))
        return Rollout(pictures, np.ones((201, 1)), actions, np.eye(2)[style], None, "finished", False, None, outlines)

    def in_outline(rollout):
        return coaching.in_outline(rollout, rollout.outlines)

    def untrained(episode):
        return Policy.like(Policy.for_steps(all_steps([episode], CPU), interface), np.full(2, 0.5), 0)

    swapped = replace(drive(0), code=np.eye(2)[1])
    coach, policy = untrained(in_outline(swapped)), untrained(swapped)
    coach.code_weights.data *= 5
    pupil = coaching.Pupil(policy, rng)
    pupil.remember([drive(index % 2) for index in range(20)])
    pupil.learn(coach)
    wanted = coach(*all_steps([in_outline(swapped)], CPU)[:3])
    with_own_code = coach(*all_steps([in_outline(replace(swapped, code=np.eye(2)[0]))], CPU)[:3])
    assert (policy(*all_steps([swapped], CPU)[:3]) - wanted).norm() < 0.25 * (with_own_code - wanted).norm()


def test_a_coach_practises_and_then_teaches_alike_on_any_workers(project, tmp_path, monkeypatch):
    monkeypatch.setattr(cloning, "MIN_UPDATES", 20)
    di.record_demos(di.RecordConfig("lap", "scripted", 2, 30, traffic=1, seed=0, out=tmp_path / "demos"))
    settings = {"cache": project / "features", "latent": 0, "env_steps": 60, "coach_steps": 120, "batch_steps": 60}
    one, two = (
        di.train_driver(di.TrainConfig((tmp_path / "demos",), out=tmp_path / f"{count}", workers=count, **settings))
        for count in (1, 2)
    )
    history = read_metrics(one.folder)
    assert (history, one.policy.to_bytes()) == (read_metrics(two.folder), two.policy.to_bytes())
    assert history[1].keys() >= {"critic_loss", "reward_speed"}
    assert history[-1].keys() >= {"lesson_loss", "validation_score"}
    assert one.policy.sees
    assert "These are the coach's" in (one.folder / "report.html").read_text()


def test_the_coach_is_on_by_default_in_proportion_to_the_steps():
    paper = {"preset": "paper", "networks": "small", "reward_speed": 1}
    settings = {}, {"env_steps": 4800}, {"coach_steps": 0}, paper
    assert [coach_steps_for(LAP, di.TrainConfig(latent=0, **each)) for each in settings] == [400_000, 40_000, 0, 0]


@pytest.mark.parametrize(
    ("scenario", "settings"),
    [
        (LAP, {"latent": 2}),
        (LAP, {"algo": "gail"}),
        (LAP, {"algo": "bc"}),
        (LAP, {"algo": "gaifo", "reward_speed": 1}),
        (LAP, {"rewards": ("smooth",)}),
        (replace(LAP, mode="turn"), {}),
        (replace(LAP, observe="sensors"), {}),
    ],
)
def test_elsewhere_there_is_none_and_asking_for_one_is_refused(scenario, settings):
    config = di.TrainConfig(**{"latent": 0} | settings)
    assert coach_steps_for(scenario, config) == 0
    with pytest.raises(di.DriveError, match="leave --coach-steps out"):
        coach_steps_for(scenario, config.with_typed(coach_steps=1))
