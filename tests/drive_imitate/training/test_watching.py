import shutil
import subprocess
from dataclasses import replace

import gymnasium
import h5py
import numpy as np
import pytest

import drive_imitate as di
from drive_imitate.runs.metrics import read_metrics
from recorder.folder import DemoFolder, episodes_in
from recorder.mp4 import Mp4
from tests.drive_imitate.support import BRIEF, weights_of
from tests.support import OWN_NETWORK, command_line, noise_episode

pytestmark = pytest.mark.usefixtures("no_report")


PENDULUM = "Pendulum-v1"


BRIEFLY = {**BRIEF, "inverse_updates": (12, 12), "survey_updates": 12, "distil_passes": 1}


def test_the_demonstrators_actions_change_nothing(project, trained, tmp_path, capsys):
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
        settings = {"cache": project / "features", "env_steps": 200, "batch_steps": 60, **BRIEFLY, **algo}
        run = di.train_driver(di.TrainConfig((folder,), out=tmp_path / f"{change}-run", **settings))
        policies.append((weights_of(run), (run.folder / "metrics.csv").read_text()))
    assert policies[0] == policies[1]
    assert all(column in policies[0][1] for column in ("inverse_loss", "critic_loss"))
    assert capsys.readouterr().err.count("so the algorithm is gaifo") == 1


def test_circles_are_found_and_driven_from_states_alone(tmp_path):
    for path in di.record_demos(di.RecordConfig("circles", "scripted", 12, seed=0, out=tmp_path / "demos")):
        with h5py.File(path, "r+") as file:
            del file["actions"]
    run = di.train_driver(
        di.TrainConfig((tmp_path / "demos",), out=tmp_path / "run", latent=3, env_steps=3600, bco_rounds=4)
    )
    evaluation = di.evaluate(di.EvaluateConfig(run.folder, episodes=3))
    assert [each.holds_style for each in evaluation] == [1, 1, 1]
    assert evaluation.accuracy[0].per_episode.value == 1


def test_a_video_trains_a_critic_on_pictures_alone(project, tmp_path):
    video = Mp4(200, 110, 10)
    for frame in di.read_episode(project / "demos/turn/000000.h5").frames[:41]:
        video.add(frame)
    (tmp_path / "drive.mp4").write_bytes(video.finish())
    demos, cache = tmp_path / "demos", tmp_path / "features"
    di.import_demos(di.ImportConfig(tmp_path / "drive.mp4", demos, "turn", steps=20))
    run = di.train_driver(
        di.TrainConfig((demos,), out=tmp_path / "run", cache=cache, latent=2, env_steps=80, batch_steps=40, **BRIEFLY)
    )
    assert (run.encoder["resolution"], run.spec.quality) == ("soft", "full")
    assert run.labeller.view.size == run.labeller.view.axes.shape[1]
    assert len(di.label(di.LabelConfig(run.folder, out=tmp_path / "labels.csv"))) == 2


def swing_up(state):
    cos, sin, spin = state
    return [-10 * sin - 2 * spin if cos > 0.8 else 2 * np.sign(spin * (15 - spin**2 / 2 - 15 * cos))]


@pytest.fixture(scope="module")
def pendulums(tmp_path_factory):
    return di.record_policy(PENDULUM, swing_up, 8, tmp_path_factory.mktemp("pendulum"), actions=False)[0].parent


def test_any_environment_is_learnt_without_actions(pendulums, tmp_path):
    run = di.train_driver(
        di.TrainConfig(
            (pendulums,), env=PENDULUM, algo="bco", out=tmp_path, env_steps=4800, cloning_updates=400, bco_rounds=6
        )
    )
    (report,) = di.evaluate(di.EvaluateConfig(run.folder, episodes=8))
    assert report.reward > -350  # at random, about -1,200
    with gymnasium.make(PENDULUM) as env:
        assert env.action_space.contains(di.load(run.folder).predict(env.reset(seed=0)[0])[0])


def test_where_the_demonstrations_end_at_a_goal_that_is_success(tmp_path):
    di.record_policy("MountainCarContinuous-v0", lambda state: np.sign(state[1:] + 1e-9), 3, tmp_path / "demos")
    run = di.train_driver(
        di.TrainConfig((tmp_path / "demos",), out=tmp_path / "run", env_steps=400, batch_steps=200, cloning_updates=300)
    )
    last = read_metrics(run)[-1]
    assert (last["finished"], last["reward_goal"] > 0) == (1, True)
    (report,) = di.evaluate(di.EvaluateConfig(run.folder, episodes=2))
    assert (report.success, report.endings) == (1, {"terminated": 2})


def test_an_environment_is_made_with_the_demonstrations_arguments(pendulums, tmp_path):
    setup = '{"simulator": "gymnasium", "arguments": {"g": 1.5}}'
    DemoFolder(tmp_path).add(replace(di.read_episode(pendulums / "000000.h5"), setup=setup))
    with di.plan(di.PlanConfig(tmp_path)).spec.make_env() as env:
        assert env._env.unwrapped.g == 1.5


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
