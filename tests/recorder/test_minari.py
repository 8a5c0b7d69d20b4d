"""What Minari itself makes of our datasets, and we of its own."""

import json
import signal
import weakref
from dataclasses import replace
from pathlib import Path

import gymnasium
import minari
import numpy as np
import pytest
from minari.dataset._storages.hdf5_storage import HDF5Storage

import drive_imitate as di
from recorder.folder import DemoFolder, common_task, env_arguments, episodes_in, task_of
from tests.support import noise_episode

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # of the author and the like, which Minari wants named


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))


def exported(source):
    return minari.load_dataset(di.export(di.ExportConfig(Path(source))).name)


def collected(name, env):
    """The episode that we import from a dataset of Minari's making, and the rewards that were paid."""
    with env:
        first, steps = env.reset(seed=0)[0], [env.step(env.action_space.high) for _ in range(3)]
        seen, rewards = [first, *(step[0] for step in steps)], [step[1] for step in steps]
        buffer = minari.data_collector.EpisodeBuffer(
            observations={key: [row[key] for row in seen] for key in first} if isinstance(first, dict) else seen,
            actions=[env.action_space.high] * 3,
            rewards=rewards,
            terminations=[False] * 3,
            truncations=[False, False, True],
        )
        minari.create_dataset_from_buffers(f"theirs/{name}-v0", [buffer], env)
    (path,) = di.import_demos(di.ImportConfig(Path(f"minari/theirs/{name}-v0"), Path(name)))
    return di.read_episode(path), rewards


def test_the_recovered_game_has_the_datasets_spaces_and_pays_its_rewards(project):
    dataset = exported(path := episodes_in(project / "demos/turn")[0])
    with dataset.recover_environment() as env:
        assert (env.observation_space, env.action_space) == (dataset.observation_space, dataset.action_space)
        env.reset(options={"setup": di.read_episode(path).setup})
        steps = [env.step(action) for action in dataset[0].actions]
    assert [step[1] for step in steps] == pytest.approx(dataset[0].rewards, abs=1e-4)
    assert [step[3] for step in steps] == dataset[0].truncations.tolist()


def test_another_environment_keeps_its_bounds_and_rewards():
    (path,) = di.record_policy("Pendulum-v1", lambda state: -2 * state[1:2], 1, "pendulum")
    dataset, env = exported("pendulum"), gymnasium.make("Pendulum-v1")
    assert (dataset.observation_space, dataset.action_space) == (env.observation_space, env.action_space)
    assert dataset.recover_environment().spec.id == "Pendulum-v1"
    (cosine, sine, speed), (torque,) = dataset[0].observations[:-1].T, dataset[0].actions.T
    costs = np.arctan2(sine, cosine) ** 2 + 0.1 * speed**2 + 0.001 * torque**2
    assert dataset[0].rewards == pytest.approx(-costs, abs=1e-4)
    assert di.import_demos(di.ImportConfig(Path("minari/pendulum-v0")))[0].read_bytes() == path.read_bytes()


def test_what_is_unknown_is_not_made_up(capsys):
    (path,) = di.record_policy("Pendulum-v1", lambda state: 2.0, 1, "pendulum")
    DemoFolder(Path("own")).add(replace(di.read_episode(path), mode="NotRegistered-v0", rewards=None))
    dataset = exported("own")
    assert (dataset.env_spec, dataset.action_space.is_bounded()) == (None, False)
    assert np.isnan(dataset[0].rewards).all()
    assert "no env_spec" in capsys.readouterr().err


def test_an_import_keeps_another_environments_arguments():
    moon, rewards = collected("moon", gymnasium.make("Pendulum-v1", g=1.6, max_episode_steps=3))
    assert env_arguments(moon) == {"g": 1.6, "max_episode_steps": 3}
    assert moon.rewards == pytest.approx(rewards)
    assert exported("moon").recover_environment().unwrapped.g == 1.6
    earth, _ = collected("earth", gymnasium.make("Pendulum-v1"))
    assert env_arguments(earth) == {}
    with pytest.raises(di.DriveError, match=r"moon was made with \{'g': 1.6"):
        common_task({"moon": moon, "earth": earth}, "train on")


def test_an_import_keeps_the_games_arguments():
    made_with = {"opponents": "robot:bt", "quality": "full", "start": "grid", "steps": 3, "observe": "sensors"}
    episode, _ = collected("laps", gymnasium.make("Torcs/Lap-v0", **made_with))
    assert task_of(episode)[2:] == ("g-track-1", "car1-trb1", 6, "torcs", "robot:bt", "full")
    assert json.loads(episode.setup)["start"] == "grid"
    assert made_with.items() <= exported("laps").env_spec.kwargs.items()


def test_ctrl_c_stops_an_export_even_where_python_would_ignore_it(monkeypatch):
    update = HDF5Storage.update_episodes

    def interrupted_while_freeing(storage, episodes):
        reference = weakref.ref(doomed := set(), lambda _: signal.raise_signal(signal.SIGINT))
        del doomed
        assert reference() is None
        update(storage, episodes)

    monkeypatch.setattr(HDF5Storage, "update_episodes", interrupted_while_freeing)
    DemoFolder(Path("turn")).add(noise_episode(setup=None))
    with pytest.raises(KeyboardInterrupt):
        exported("turn")
    assert not list(Path("minari").iterdir())
