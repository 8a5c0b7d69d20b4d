import shutil
import subprocess

import gymnasium
import h5py
import numpy as np
import pytest
import torch
from drive_imitate.data.motion import motion_of
from drive_imitate.learning import bco, surveying
from drive_imitate.learning.tuning import Tuning

import drive_imitate as di
from drive_imitate.algorithms import cloning
from drive_imitate.data.trajectory import Rollout, all_steps
from drive_imitate.models.policy import Guess, Interface, Policy
from recorder.folder import DemoFolder, episodes_in
from recorder.mp4 import Mp4
from tests.support import OWN_NETWORK, command_line, noise_episode
from torcs_sim import outline
from torcs_sim.env import action_space

PENDULUM = "Pendulum-v1"


@pytest.fixture
def briefly(monkeypatch):
    """For tests of what is read, not of how well it learns."""
    monkeypatch.setattr(bco, "INVERSE_UPDATES", (12, 12))
    monkeypatch.setattr(cloning, "MIN_UPDATES", 12)
    monkeypatch.setattr(surveying, "UPDATES", 12)


def test_the_demonstrators_actions_change_nothing(project, trained, tmp_path, briefly, capsys):
    rng, policies = np.random.default_rng(0), []
    for change in ("scrambled", "removed"):
        (folder := tmp_path / change).mkdir()
        for path in episodes_in(project / "demos/turn")[:2]:
            with h5py.File(shutil.copy(path, folder), "r+") as file:
                if change == "scrambled":
                    file["actions"][:], file["aux"][:, 3:9] = rng.random((60, 3)), rng.random((61, 6))
                else:
                    aux, columns = (
                        np.delete(each, np.s_[3:9], -1) for each in (file["aux"], file["aux"].attrs["columns"])
                    )
                    del file["actions"], file["aux"]
                    file.create_dataset("aux", data=aux).attrs["columns"] = list(columns)
        algo = {"algo": "gaifo"} if change == "scrambled" else {}
        settings = {"cache": project / "features", "env_steps": 200, "batch_steps": 60, **algo}
        run = di.train_driver(di.TrainConfig((folder,), out=tmp_path / f"{change}-run", **settings))
        policies.append((run.policy.to_bytes(), (run.folder / "metrics.csv").read_text()))
    assert policies[0] == policies[1]
    assert all(column in policies[0][1] for column in ("inverse_loss", "critic_loss"))
    assert capsys.readouterr().err.count("so the algorithm is gaifo") == 1


def test_circles_are_found_and_driven_from_states_alone(tmp_path):
    for path in di.record_demos(di.RecordConfig("circles", "scripted", 12, seed=0, out=tmp_path / "demos")):
        with h5py.File(path, "r+") as file:
            del file["actions"]
    run = di.train_driver(di.TrainConfig((tmp_path / "demos",), out=tmp_path / "run", latent=3, env_steps=4800))
    evaluation = di.evaluate(di.EvaluateConfig(run.folder, episodes=3))
    assert [each.holds_style for each in evaluation] == [1, 1, 1]
    assert evaluation.accuracy[0].per_episode.value == 1


def test_a_video_trains_a_critic_on_pictures_alone(project, tmp_path, briefly):
    video = Mp4(200, 110, 10)
    for frame in di.read_episode(project / "demos/turn/000000.h5").frames[:41]:
        video.add(frame)
    (tmp_path / "drive.mp4").write_bytes(video.finish())
    demos, cache = tmp_path / "demos", tmp_path / "features"
    di.import_demos(di.ImportConfig(tmp_path / "drive.mp4", demos, "turn", steps=20))
    run = di.train_driver(
        di.TrainConfig((demos,), out=tmp_path / "run", cache=cache, latent=2, env_steps=80, batch_steps=40, workers=1)
    )
    assert (run.encoder["resolution"], run.spec.quality) == ("soft", "full")
    assert run.labeller.view.size == run.labeller.view.axes.shape[1]
    assert len(di.label(di.LabelConfig(run.folder, out=tmp_path / "labels.csv"))) == 2


def test_the_motion_of_a_picture_is_its_shift(project):
    frame = di.read_episode(project / "demos/turn/000000.h5").frames[0]
    (motion,) = motion_of(np.stack([frame, np.roll(frame, 6, 1)]))
    assert np.median(motion, (0, 1)) == pytest.approx([-6, 0], abs=0.5)


def test_a_video_is_read_by_the_places_that_the_policy_passed(monkeypatch):
    monkeypatch.setattr(surveying, "UPDATES", 400)
    torch.manual_seed(0)
    waves, rng = np.random.default_rng(0).normal(0, 0.05, 64), np.random.default_rng(0)

    def passing(speed_mps, offset_m):
        along_m = np.arange(0, 400, 0.1 * speed_mps)[:, None]
        features = np.sin(along_m * waves + np.arange(64)) + 0.2 * offset_m * np.cos(np.arange(64))
        outlines, nothing = np.zeros((len(along_m), outline.SIZE), np.float32), along_m[:, :0]
        outlines[:, outline.OFFSET] = offset_m
        exact = {"outlines": outlines, "places_m": along_m * [0.6, -0.8]}
        return Rollout(features[:, None, None], nothing, nothing[1:], np.zeros(0), None, "finished", False, **exact)

    shown = (12, -1), (35, 1.5)
    videos, drives = [passing(*each) for each in shown], [passing(rng.uniform(18, 22), at) for at in range(-3, 4)]
    videos[1].features[-7:] = videos[1].features[-7]  # as it seems beyond where the policy has been
    videos[1].features[50] = videos[1].features[5]  # a picture that is mistaken for another place
    sample = all_steps(videos, torch.device("cpu"))
    scales = Policy.for_steps(sample, Interface(action_space(), [1] * 3, [], 1, Guess([0] * 3, [1] * 3)))
    for read, (speed_mps, offset_m) in zip(surveying.Surveyor(sample, scales).read(videos, drives), shown, strict=True):
        assert read[15:, outline.SPEED] == pytest.approx(speed_mps, rel=0.12)
        assert np.median(read[:, outline.OFFSET]) == pytest.approx(offset_m, abs=0.3)


def swing_up(state):
    cos, sin, spin = state
    return [-10 * sin - 2 * spin if cos > 0.8 else 2 * np.sign(spin * (15 - spin**2 / 2 - 15 * cos))]


@pytest.fixture(scope="module")
def pendulums(tmp_path_factory):
    return di.record_policy(PENDULUM, swing_up, 8, tmp_path_factory.mktemp("pendulum"), actions=False)[0].parent


def test_any_environment_is_learnt_without_actions(pendulums, tmp_path):
    run = di.train_driver(
        di.TrainConfig((pendulums,), env=PENDULUM, algo="bco", out=tmp_path, env_steps=4800, batch_steps=800)
    )
    (report,) = di.evaluate(di.EvaluateConfig(run.folder, episodes=8))
    assert report.reward > -350  # at random, about -1,200
    with gymnasium.make(PENDULUM) as env:
        assert env.action_space.contains(di.load(run.folder).predict(env.reset(seed=0)[0])[0])


def test_where_the_demonstrations_end_at_a_goal_that_is_success(tmp_path, monkeypatch):
    monkeypatch.setattr("drive_imitate.task_settings.ANY_TUNING", Tuning())
    di.record_policy("MountainCarContinuous-v0", lambda state: np.sign(state[1:] + 1e-9), 3, tmp_path / "demos")
    run = di.train_driver(di.TrainConfig((tmp_path / "demos",), out=tmp_path / "run", algo="bc"))
    (report,) = di.evaluate(di.EvaluateConfig(run.folder, episodes=2))
    assert (report.success, report.endings) == (1, {"terminated": 2})


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"algo": "gail"}, "use --algo gaifo or bco"),
        ({"env": "MountainCarContinuous-v0"}, "2 numbers in its state, but the demonstrations have 3"),
        ({"env": "CartPole-v1"}, "Discrete actions"),
        ({"env": "Nowhere-v0"}, "cannot be made"),
    ],
)
def test_what_does_not_fit_is_refused(pendulums, tmp_path, settings, complaint):
    with pytest.raises(di.DriveError, match=complaint):
        di.train_driver(di.TrainConfig((pendulums,), out=tmp_path, **settings))


def test_a_file_cannot_name_a_module_to_import(tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    made = noise_episode(
        frames=None, mode="planted:Env-v0", setup='{"simulator": "gymnasium"}', state=noise_episode().aux
    )
    with pytest.raises(di.DriveError, match="only --env may name a module"):
        di.train_driver(di.TrainConfig((DemoFolder(tmp_path).add(made),), out=tmp_path / "run"))


@pytest.mark.extras
def test_hopper_trains_with_no_network(tmp_path):
    di.record_policy("Hopper-v5", lambda state: np.zeros(3), 3, tmp_path / "demos", actions=False)
    words = command_line("train-driver demos --env Hopper-v5 --env-steps 4000 --batch-steps 400 --out run")
    subprocess.run([*OWN_NETWORK, *words], cwd=tmp_path, check=True)
    assert di.evaluate(di.EvaluateConfig(tmp_path / "run", episodes=3))[0].reward > 80  # at random, about 20
