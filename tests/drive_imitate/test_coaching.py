import contextlib
import json
from dataclasses import replace
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
import torch
from drive_imitate.course import Course
from drive_imitate.learning import coaching
from drive_imitate.learning.start import discover_and_clone
from drive_imitate.learning.tuning import Tuning
from drive_imitate.models.symmetry import SymmetricCoach
from drive_imitate.task_settings import coach_steps_for, require_possible_coach

import drive_imitate as di
from drive_imitate.algorithms import cloning
from drive_imitate.commands.train import train
from drive_imitate.data.trajectory import Rollout, all_steps
from drive_imitate.env_spec import EnvSpec
from drive_imitate.models.policy import Interface, Policy
from drive_imitate.runs.checkpoint import CHECKPOINT
from drive_imitate.runs.metrics import read_metrics
from tests.support import train_until
from torcs_sim import outline
from torcs_sim.env import action_space

LAP = EnvSpec("lap", "g-track-1", "car1-trb1", 6, 500, "camera", ("velocity_x", "damage"))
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


def test_a_coach_practises_and_teaches_alike_despite_other_workers_a_stop_and_bare_files(
    project, tmp_path, monkeypatch
):
    monkeypatch.setattr(cloning, "MIN_UPDATES", 20)
    di.record_demos(di.RecordConfig("lap", "scripted", 2, 30, traffic=1, seed=0, out=tmp_path / "demos"))
    settings = {"cache": project / "features", "latent": 0, "env_steps": 60, "coach_steps": 120, "batch_steps": 60}
    settings["pace"] = "wary"
    one = train(di.TrainConfig((tmp_path / "demos",), out=tmp_path / "one", workers=1, **settings))
    for path in (tmp_path / "demos").glob("*.h5"):
        with h5py.File(path, "r+") as file:
            del file["telemetry"], file["sensors"]
            setup = json.loads(file.attrs["setup"])
            file.attrs["setup"] = json.dumps({**setup, "starts": [{}, {}]})
    train_until(2, di.TrainConfig((tmp_path / "demos",), out=tmp_path / "two", workers=2, **settings))
    assert (tmp_path / "two" / CHECKPOINT).exists()
    two = train(di.TrainConfig(out=tmp_path / "two", resume=True))
    history = read_metrics(one.folder)
    assert (history, one.policy.to_bytes()) == (read_metrics(two.folder), two.policy.to_bytes())
    assert history[1].keys() >= {"critic_loss", "reward_speed"}
    assert history[-1].keys() >= {"lesson_loss", "validation_score"}
    assert one.policy.sees
    assert history[1]["reward_risk"] < 0
    assert "These are the coach's" in (one.folder / "report.html").read_text()


def test_the_coach_is_for_a_wary_pace_which_several_tracks_get_by_default():
    several = replace(LAP, more_tracks=("forza",))
    cases = (LAP, {}), (LAP, {"pace": "wary"}), (several, {"env_steps": 4800}), (several, {"pace": "fast"})
    steps = [coach_steps_for(spec, di.TrainConfig(latent=0, **settings)) for spec, settings in cases]
    assert steps == [0, 240_000, 24_000, 0]


def test_a_pace_without_a_coach_is_refused():
    with pytest.raises(di.DriveError, match="--coach-steps is 0"):
        require_possible_coach(LAP, di.TrainConfig(latent=0, pace="wary", coach_steps=0))


def test_validation_at_a_wary_pace_prefers_the_slower_of_two_clean_drives(tmp_path):
    def drive(speed_mps):
        outlines = np.zeros((501, outline.SIZE), np.float32)
        outlines[:, [outline.SPEED, outline.SAFE_SPEED]] = speed_mps, 50
        seen = np.zeros((501, 0, 0, 0), np.float16), outlines[:, [outline.SPEED]], np.zeros((500, 3), np.float32)
        return Rollout(*seen, np.zeros(0), np.full(500, speed_mps / 10), "finished", False, None, outlines)

    slow, quick, config = drive(20), drive(30), di.TrainConfig(latent=0)
    start = discover_and_clone([slow, quick], (), Interface(action_space(), [0.1] * 3, []), config, Tuning(), "cpu")
    journal = SimpleNamespace(folder=tmp_path, run=SimpleNamespace(spec=LAP))
    for pace, better, worse in ("wary", slow, quick), ("fast", quick, slow):
        with contextlib.closing(Course(start, config.with_typed(pace=pace), Tuning(), None, journal)) as course:
            assert course._judge([better]) > course._judge([worse])


def test_haste_and_straying_are_risks_and_heading_back_is_none():
    outlines = np.zeros((7, outline.SIZE))
    outlines[1:, [outline.SPEED, outline.SAFE_SPEED, outline.OFFSET, outline.DRIFT]] = [
        (20, 60, 0, 0),
        (20, 60, 1, -2),
        (30, 60, 0, 0),
        (20, 20, 0, 0),
        (20, 60, -3, 0),
        (20, 60, 0, 2),
    ]
    risks = coaching.strange_road_risk_m(
        Rollout(None, None, np.zeros(6), None, None, "finished", False, None, outlines)
    )
    assert np.sign(risks).tolist() == [0, 0, 1, 1, 1, 1]


def test_a_coach_steers_the_other_way_in_the_mirror_even_after_a_journey():
    torch.manual_seed(0)
    outlines = np.random.default_rng(0).normal(1, 1, (21, outline.SIZE)).astype(np.float32)
    drive = Rollout(None, None, outlines[:20, :3], np.zeros(0), None, "finished", False)
    plain, mirrored = (
        all_steps([coaching.in_outline(drive, each)], CPU) for each in (outlines, outline.mirrored(outlines))
    )
    scales = Policy.for_steps(plain, Interface(action_space(), [0.1] * 3, []))
    coach = Policy.from_bytes(SymmetricCoach.like(scales, np.zeros(0), 0).to_bytes())
    assert coach(*plain[:3]).std(0).min() > 0.01
    assert torch.allclose(coach(*mirrored[:3]), coach(*plain[:3]) * torch.tensor([-1, 1, 1]), atol=1e-5)


def test_revealing_the_hidden_columns_changes_no_action_until_it_learns():
    rng = np.random.default_rng(0)
    drive = Rollout(np.zeros((21, 0, 0, 0)), rng.random((21, 4)), rng.random((20, 3)), np.zeros(0), None, "", False)
    steps = all_steps([drive], CPU)
    policy = Policy.for_steps(steps, Interface(action_space(), [0.1] * 3, [1, 2]))
    before = policy(*steps[:3])
    policy.reveal(drive.vectors[:20])
    assert torch.equal(policy(*steps[:3]), before)
    assert policy.standard_vectors(steps.vectors).std(0).tolist() == pytest.approx([1] * 4, abs=0.05)


@pytest.mark.parametrize(
    ("spec", "settings"),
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
def test_elsewhere_there_is_none_and_asking_for_one_is_refused(spec, settings):
    config = di.TrainConfig(**{"latent": 0} | settings)
    assert coach_steps_for(spec, config) == 0
    require_possible_coach(spec, config)
    for asked in {"coach_steps": 1}, {"pace": "wary"}:
        with pytest.raises(di.DriveError, match="leave --coach-steps and --pace out"):
            require_possible_coach(spec, config.with_typed(**asked))
