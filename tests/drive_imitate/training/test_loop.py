import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import drive_imitate as di
from drive_imitate import TrainConfig, read_episode
from drive_imitate.commands.train import train
from drive_imitate.models.critic import CRITICS, Critic
from drive_imitate.runs.checkpoint import load_checkpoint
from drive_imitate.runs.folders import newest_run
from drive_imitate.runs.metrics import read_metrics
from drive_imitate.runs.run import Run
from drive_imitate.runs.writer import RunWriter
from drive_imitate.training.validation import Validator
from recorder.folder import DemoFolder
from tests.drive_imitate.support import BRIEF, train_until, weights_of
from torcs_sim.errors import DriveError

pytestmark = pytest.mark.usefixtures("no_report")


QUICK = {**BRIEF, "latent": 3, "env_steps": 360, "batch_steps": 60, "validate_every": 120}


@pytest.mark.parametrize(
    ("settings", "stops"), [({}, [0, 3]), ({"algo": "gaifo", "inverse_updates": (9, 9), "bco_rounds": 3}, [2, 4, 5])]
)
def test_a_resumed_run_ends_as_one_that_never_stopped(few_circles, tmp_path, settings, stops):
    whole = train(TrainConfig((few_circles,), out=tmp_path / "whole", **QUICK, **settings))
    for iteration in stops:
        train_until(iteration, TrainConfig((few_circles,), out=tmp_path / "stopped", resume=True, **QUICK, **settings))
    assert load_checkpoint(tmp_path / "stopped")["state"]["iteration"] == stops[-1] - 1
    resumed = train(TrainConfig(out=tmp_path / "stopped", resume=True))
    assert (weights_of(resumed), read_metrics(resumed)) == (weights_of(whole), read_metrics(whole))
    assert (resumed.settings, resumed.provenance["chosen"]) == (whole.settings, whole.provenance["chosen"])
    assert str(resumed.labeller.state_dict()) == str(whole.labeller.state_dict())


def test_a_run_resumes_only_as_itself_and_has_one_writer(few_circles, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stopped, others = Path("runs/stopped"), tuple(few_circles.glob("*[1-9].h5"))

    def resume_meanwhile():
        with pytest.raises(DriveError, match="another command is training"):
            train(TrainConfig(resume=True))

    train_until(1, TrainConfig((few_circles,), out=stopped, **QUICK), resume_meanwhile)
    newer = train(TrainConfig((few_circles,), algo="bc", **BRIEF)).folder
    for folder in stopped, newer:
        for change, complaint in ({"seed": 5}, "another --seed"), ({"demos": others}, "other demonstrations"):
            with pytest.raises(DriveError, match=complaint):
                train(TrainConfig(out=folder, resume=True, **change))
    assert Run.open(None).folder == newer
    finished = train(TrainConfig(resume=True))
    assert (finished.folder, train(TrainConfig(out=stopped, resume=True)).provenance) == (stopped, finished.provenance)
    with pytest.raises(DriveError, match="no stopped run"):
        train(TrainConfig(resume=True))
    with pytest.raises(DriveError, match="has just finished"):  # as a second --resume finds, once it has loaded
        RunWriter(finished, is_resumed=True)
    for folder, name in (stopped, "a-copy"), (stopped, "z-copy"), (newer, "old"):
        shutil.copytree(folder, f"runs/{name}", copy_function=shutil.copy)
    assert newest_run() == stopped


def test_episodes_that_are_left_out_do_not_stop_a_run_resuming(few_circles, tmp_path):
    demos = shutil.copytree(few_circles, tmp_path / "demos")
    DemoFolder(demos).add(replace(read_episode(demos / "000000.h5"), driver="policy"))
    config = TrainConfig(demos, out=tmp_path / "run", resume=True, algo="bc", **BRIEF)
    assert train(config).provenance == train(config).provenance


def test_a_run_resumes_only_with_its_own_weights(trained, tmp_path):
    (other := tmp_path / "other.safetensors").write_bytes(b"others")
    with pytest.raises(DriveError, match="other --weights"):
        train(TrainConfig(out=trained.folder, resume=True, weights=other))


def test_training_stops_when_validation_stalls_and_keeps_the_clone(few_circles, tmp_path, monkeypatch):
    scores = iter(range(0, -100, -1))
    monkeypatch.setattr(Validator, "__call__", lambda *_: next(scores))
    stopped = train(
        TrainConfig((few_circles,), out=tmp_path / "a", **QUICK | {"env_steps": 10**6, "validate_every": 1})
    )
    assert [row["kl"] > 0 for row in read_metrics(stopped)[1:]] == [True] * stopped.settings["patience"]
    assert weights_of(stopped) == weights_of(train(TrainConfig((few_circles,), out=tmp_path / "b", algo="bc", **QUICK)))


def test_a_loss_that_goes_to_nan_stops_the_run_with_its_last_good_policy(few_circles, tmp_path, monkeypatch):
    class Diverging(Critic):
        def loss(self, demonstrated, driven):
            return super().loss(demonstrated, driven) * np.nan

    monkeypatch.setitem(CRITICS, "diverging", Diverging)
    with pytest.raises(di.DriveError, match="the critic's loss became nan in iteration 1"):
        train(TrainConfig((few_circles,), out=tmp_path, critic="diverging", **QUICK))
    assert all(torch.isfinite(weights).all() for weights in Run.open(tmp_path).policy.parameters())
