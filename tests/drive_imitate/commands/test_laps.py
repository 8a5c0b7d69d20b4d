import json
import re
from dataclasses import replace

import av
import pytest

import drive_imitate as di
from drive_imitate import TrainConfig
from drive_imitate.commands.train import train
from drive_imitate.runs.metrics import read_metrics, reward_shares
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


@pytest.fixture(scope="module")
def run(demos, tmp_path_factory):
    settings = {"observe": "sensors", "latent": 0, "batch_steps": 300, "env_steps": 1200, "distil_steps": 3000}
    return train(TrainConfig((demos,), out=tmp_path_factory.mktemp("run"), validation_episodes=2, **settings))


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


def test_the_report_gives_each_reward_terms_effect(run):
    shares = reward_shares(history := read_metrics(run))
    assert shares["alive"] == (0.5, 0)  # however large, it is the same for every action
    assert shares["speed"][1] > shares["critic"][1] > 0.01
    assert history[1]["reward_speed"] * history[1]["env_steps"] == pytest.approx(2 * history[1]["distance_m"])
    assert (
        f"<td>speed<td>{shares['speed'][0]:+.3f}<td>{shares['speed'][1]:.1%}"
        in (run.folder / "report.html").read_text()
    )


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
