import json
import re
from dataclasses import replace

import av
import numpy as np
import pytest
import torch
from drive_imitate.course import PATIENCE
from drive_imitate.learning.selection import Judge
from drive_imitate.learning.tuning import Tuning

import drive_imitate as di
from drive_imitate.commands.train import train as train_quietly
from drive_imitate.models.critic import CRITICS, Critic
from drive_imitate.runs.metrics import read_metrics, reward_shares
from drive_imitate.runs.run import Run
from recorder.folder import episodes_in
from tests.support import FIXTURES

TRACKS = "g-track-1", "g-speedway"


@pytest.fixture(scope="module")
def demos(tmp_path_factory):
    """Laps of two tracks in one folder."""
    folder = tmp_path_factory.mktemp("laps")
    for track in TRACKS:
        di.record_demos(di.RecordConfig("lap", "scripted", 2, 150, track, traffic=0, seed=0, out=folder))
    return folder


def train(demos, out, **settings):
    return train_quietly(di.TrainConfig((demos,), out=out, observe="sensors", batch_steps=300, workers=1, **settings))


@pytest.fixture(scope="module")
def run(demos, tmp_path_factory):
    return train(demos, tmp_path_factory.mktemp("run"), latent=0, env_steps=1200, distil_steps=3000)


def test_a_run_on_two_tracks_drives_both(run, tmp_path):
    di.replay_laps(di.ReplayConfig(run.folder, steps=2, episodes=4, seed=1, record=tmp_path))
    assert {json.loads(di.read_episode(path, ()).setup)["track"] for path in episodes_in(tmp_path)} == set(TRACKS)


def test_replay_drives_a_whole_lap_and_times_it(run, tmp_path, capsys):
    config = di.EvaluateConfig(run.folder, track="g-speedway", laps=1, episodes=2)
    (report,) = di.evaluate(config)
    assert (report.success, di.evaluate(replace(config, steps=5))[0].success) == (1, 0)
    assert report.lap_time_s == pytest.approx(report.distance_m / report.speed_mps, rel=0.03)
    di.replay_laps(di.ReplayConfig(run.folder, track="g-speedway", laps=1, record=tmp_path))
    assert re.search(r"finished after \d+ m in [\d.]+ s, lap 1 in [\d.]+ s, damage 0", capsys.readouterr().err)


def test_the_chase_camera_shows_the_car(run, tmp_path):
    middles = {}
    for camera in ("road", "chase"):
        di.replay_laps(di.ReplayConfig(run.folder, steps=1, camera=camera, video=tmp_path / f"{camera}.mp4"))
        with av.open(tmp_path / f"{camera}.mp4") as video:
            middles[camera] = next(video.decode(video=0)).to_ndarray(format="rgb24")[220:300, 216:296]
    assert middles["chase"].std() > 2 * middles["road"].std()


def test_the_report_gives_each_reward_terms_share(run):
    shares = reward_shares(history := read_metrics(run.folder))
    assert shares.keys() >= {"critic", "alive", "speed"}
    assert sum(share for _, share in shares.values()) == pytest.approx(1)
    assert history[1]["reward_speed"] * history[1]["env_steps"] == pytest.approx(2 * history[1]["distance_m"])
    assert f"<td>speed<td>{shares['speed'][0]:+.3f}" in (run.folder / "report.html").read_text()


def test_training_stops_when_validation_stalls_and_keeps_the_clone(demos, tmp_path, monkeypatch):
    scores = iter(range(0, -100, -1))
    monkeypatch.setattr(Judge, "__call__", lambda *_: next(scores))
    monkeypatch.setattr("drive_imitate.course.VALIDATE_EVERY", 1)
    monkeypatch.setattr("drive_imitate.course.VALIDATION_SHARE", 100)
    monkeypatch.setattr("drive_imitate.task_settings.RACING_TUNING", Tuning(validation_episodes=1))
    stopped = train(demos, tmp_path / "stopped", env_steps=10**6, preset="default")
    assert len(read_metrics(stopped.folder)) == 1 + PATIENCE
    assert stopped.policy.to_bytes() == train(demos, tmp_path / "clone", algo="bc", preset="default").policy.to_bytes()


def test_a_loss_that_goes_to_nan_stops_the_run_with_its_last_good_policy(demos, tmp_path, monkeypatch):
    class Diverging(Critic):
        def loss(self, demonstrated, driven):
            return super().loss(demonstrated, driven) * np.nan

    monkeypatch.setitem(CRITICS, "diverging", Diverging)
    with pytest.raises(di.DriveError, match="the critic's loss became nan in iteration 1"):
        train(demos, tmp_path, latent=0, critic="diverging", env_steps=300)
    assert all(torch.isfinite(weights).all() for weights in Run.open(tmp_path).policy.parameters())


def test_a_turn_run_says_how_to_get_whole_laps():
    with pytest.raises(di.DriveError, match="record-demos --mode lap"):
        di.replay_laps(di.ReplayConfig(FIXTURES / "v1/run", laps=1))


def test_unknown_robots_and_cars_that_they_do_not_drive_are_refused(tmp_path):
    config = di.RecordConfig("lap", "robot:bot", out=tmp_path / "demos")
    with pytest.raises(di.DriveError, match="berniw, berniw2, bt"):
        di.record_demos(config)
    with pytest.raises(di.DriveError, match="choose a car from baja-bug"):
        di.record_demos(replace(config, driver="robot:sparkle"))
    assert not config.out.exists()
