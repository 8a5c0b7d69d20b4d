import json
import subprocess
import sys
from dataclasses import replace

import av
import h5py
import numpy as np
import pytest

from drive_imitate import InspectConfig, ReplayConfig, inspect, read_episode, replay_laps
from drive_imitate.data.demonstrations import usable_stretches
from drive_imitate.models.codes import CodeSpace
from drive_imitate.rollouts.code_text import parse_code
from recorder.folder import DemoFolder, episodes_in
from tests.support import assert_replays, noise_episode, on_screen, refusal, succeed
from torcs_sim.errors import DriveError


def test_a_video_shows_the_drive_and_changes_nothing(trained, tmp_path):
    settings = {"code": "0.5,0.5", "steps": 6}
    replay_laps(ReplayConfig(trained.folder, video=tmp_path / "a.mp4", record=tmp_path / "filmed", **settings))
    succeed(f"replay-laps {trained.folder} --code 0.5,0.5 --steps 6 --record unseen", tmp_path)
    assert (tmp_path / "filmed/000000.h5").read_bytes() == (tmp_path / "unseen/000000.h5").read_bytes()
    with av.open(tmp_path / "a.mp4") as video:
        assert video.streams.video[0].average_rate == 30
        pictures = np.array([frame.to_ndarray(format="rgb24") for frame in video.decode()], float)
    assert pictures.shape == (18, 384, 512, 3)
    assert np.abs(np.diff(pictures, axis=0)).mean((1, 2, 3)).min() > 0.3
    assert pictures[:, 8:24, 8:80].max() > 220 > pictures[:, 250:280, 200:300].max()  # white words; a dark road


def test_recorded_starts_are_new_each_time_and_never_evaluations(trained, tmp_path):
    config = ReplayConfig(trained.folder, code="0", steps=1, record=tmp_path / "laps")
    ends = [replay_laps(each) for each in (config, config, replace(config, record=None, video=tmp_path / "a.mp4"))]
    assert len({end["x_m"] for (end,) in ends}) == 3


def test_number_keys_switch_the_code_in_the_window(trained, tmp_path, screen):
    with on_screen(f"replay-laps {trained.folder} --code 0 --episodes 1 --record switched", tmp_path, screen):
        screen.press("1", when="code 0")
        screen.wait_for("code 1")
    succeed(f"replay-laps {trained.folder} --code 0 --record unswitched", tmp_path)
    styles = {read_episode(tmp_path / name / "000000.h5").style for name in ("switched", "unswitched")}
    assert styles == {"inside", "outside"}


def test_taking_the_wheel_is_stored_as_a_correction(trained, tmp_path, screen, turn_env):
    with on_screen(f"replay-laps {trained.folder} --record corrections", tmp_path, screen):
        screen.press("Down", when="code 0")
        screen.press("Return", when="You have the wheel")
        screen.press("Escape", when="code 0")
    (episode,) = map(read_episode, episodes_in(tmp_path / "corrections"))
    ((first, end),) = usable_stretches(episode)
    assert 0 < first < end < episode.steps
    assert episode.actions.values[first, 2] > 0.15
    assert_replays(episode, turn_env)


@pytest.mark.parametrize("text", ["2", "-1", "1,0,0", "1,1", "nan,1", "-1,2", "left", ""])
def test_a_code_that_does_not_fit_is_refused(text):
    with pytest.raises(DriveError, match="from 0 to 1, or 2 weights"):
        parse_code(text, CodeSpace(np.full(2, 0.5)))


def test_bad_input_gets_one_line(trained, tmp_path):
    assert "no run in runs" in refusal("replay-laps", tmp_path)
    assert "--video FILE" in refusal(f"replay-laps {trained.folder}", tmp_path)
    assert "ends in .mp4" in refusal(f"replay-laps {trained.folder} --video laps.gif", tmp_path)
    (tmp_path / "mine.mp4").write_text("precious")
    assert "exists already" in refusal(f"replay-laps {trained.folder} --video mine.mp4", tmp_path)


def test_inspect_points_out_problems_and_needs_no_torcs(tmp_path):
    folder, troubled = DemoFolder(tmp_path / "demos/turn"), noise_episode(40, outcome="off_road", terminated=True)
    troubled.frames[3:5] = 17
    troubled.telemetry["speed_mps"][10:35] = 0
    for episode in (noise_episode(style="<script>$^$"), troubled, noise_episode(frames=None, telemetry={})):
        folder.add(episode)
    h5py.File(folder.path / "other.h5", "w").close()
    report = json.loads(succeed("drive-imitate inspect --json", tmp_path, TORCS_LIB_DIR="/nowhere").stdout)
    problems = [each["problems"] for each in report["episodes"]]
    assert problems[:3] == [[], ["blank frames from 0.3 to 0.5 s", "idle from 1.0 to 3.5 s", "off road at 4.0 s"], []]
    assert "not a drive-imitate-episode" in problems[3][0]
    page = (tmp_path / "inspect-turn.html").read_text()
    assert (page.count("<video"), page.count("<img"), page.count("<script"), page.count("://")) == (2, 2, 0, 0)
    with pytest.raises(DriveError, match="choose another --out"):
        inspect(InspectConfig((folder.path,), out=folder.path / "000000.h5"))


@pytest.mark.parametrize("entry", ["recorder.config", "feature_cache.config", "drive_imitate.commands.cli"])
def test_command_lines_import_nothing_heavy(entry):
    script = f"import sys, {entry}; print({{'numpy', 'torch', 'gymnasium', 'pygame'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
