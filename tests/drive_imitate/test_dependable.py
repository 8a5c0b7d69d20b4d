import contextlib
import json
import runpy
from pathlib import Path
from unittest import mock

import pytest
from drive_imitate.learning import bco
from drive_imitate.settling import settle

import drive_imitate as di
from drive_imitate.driving.rewards import ADDED_REWARDS
from drive_imitate.models.critic import CRITICS
from drive_imitate.runs.checkpoint import CHECKPOINT
from feature_cache.recipe import BACKBONES
from tests.support import run, succeed, train_until
from torcs_sim.drivers import DRIVERS
from torcs_sim.tasks import TASKS

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def circles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("circles")
    di.record_demos(di.RecordConfig("circles", "scripted", 12, 30, seed=0, out=folder))
    return folder


@pytest.mark.parametrize(("algo", "stop_at"), [("infogail", 3), ("gaifo", 5)])
def test_a_resumed_run_ends_as_one_that_never_stopped(circles, tmp_path, monkeypatch, algo, stop_at):
    monkeypatch.setattr(bco, "INVERSE_UPDATES", (20, 20))
    monkeypatch.setattr(bco, "ROUNDS", 3)
    settings = {"algo": algo, "latent": 3, "env_steps": 360, "batch_steps": 60}
    whole = di.train_driver(di.TrainConfig((circles,), out=tmp_path / "whole", **settings))
    train_until(stop_at, di.TrainConfig((circles,), out=tmp_path / "stopped", **settings))
    assert (tmp_path / "stopped" / CHECKPOINT).exists()
    with pytest.raises(di.DriveError, match="began with another --seed"):
        di.train_driver(di.TrainConfig(out=tmp_path / "stopped", resume=True, seed=5))
    with pytest.raises(di.DriveError, match="other demonstrations"):
        di.train_driver(di.TrainConfig(tuple(circles.glob("*[1-9].h5")), out=tmp_path / "stopped", resume=True))
    resumed = di.train_driver(di.TrainConfig(out=tmp_path / "stopped", resume=True))
    for name in ("policy.safetensors", "posterior.safetensors", "metrics.csv"):
        assert (resumed.folder / name).read_bytes() == (whole.folder / name).read_bytes(), name
    assert di.train_driver(di.TrainConfig(out=resumed.folder, resume=True)).provenance == resumed.provenance


def test_a_runs_own_config_trains_it_again(circles, tmp_path):
    first = di.train_driver(di.TrainConfig((circles,), out=tmp_path / "a", algo="bc", latent=3, seed=4))
    again = di.train_driver(di.TrainConfig(config=first.folder / "config.json", out=tmp_path / "b"))
    assert again.policy.to_bytes() == first.policy.to_bytes()
    assert not settle(di.TrainConfig(config=first.folder / "config.json", algo="gail")).replay
    (tmp_path / "typo.json").write_text(json.dumps({"latnet": 3}))
    with pytest.raises(di.DriveError, match="did you mean latent"):
        di.train_driver(di.TrainConfig(config=tmp_path / "typo.json"))


def test_doctor_finds_the_game_or_gives_the_fix(tmp_path):
    found = succeed("drive-imitate doctor", tmp_path, LD_PRELOAD="libexpat.so.1").stdout
    assert "38 tracks" in found and " m on g-track-1" in found
    without = run("drive-imitate doctor", tmp_path, TORCS_LIB_DIR=tmp_path)
    assert (without.returncode, without.stdout.count("apt-get install torcs")) == (1, 2)


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("classroom", "circles clockwise with a radius of 0.7"),
        ("task", "right 100%"),
        ("backbone", "(11, 20, 3)"),
        ("reward", "reward_own_smoothness"),
        ("critic", "critic_loss"),
    ],
)
def test_the_examples_run(name, printed, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    if name == "classroom":
        monkeypatch.setenv("TORCS_LIB_DIR", str(tmp_path))  # so there is no game
    with contextlib.ExitStack() as restoring:
        for table in (TASKS, DRIVERS, BACKBONES, ADDED_REWARDS, CRITICS):
            restoring.enter_context(mock.patch.dict(table))
        runpy.run_path(EXAMPLES / f"{name}.py")
    assert printed in capsys.readouterr().out
