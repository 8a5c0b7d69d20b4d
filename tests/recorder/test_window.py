"""The real window, under Xvfb, with real key events. Its title tells what it is showing."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from drive_imitate import read_episode
from recorder.folder import episodes_in
from tests.support import assert_replays, on_screen
from torcs_sim.env import TorcsEnv

DRIVING = "Episode"


def test_keep_redo_undo_practice_and_quit_leave_exactly_the_kept_episodes(tmp_path, screen):
    folder = tmp_path / "demos/pass"
    with on_screen("record-demos --mode pass --steps 25 --seed 3", tmp_path, screen) as recorder:
        screen.press("t", when="Ready")
        screen.wait_for("Practice")
        screen.press("t", when=": 3$")  # a whole practice episode has been driven
        assert not episodes_in(folder)

        screen.press("r", when="Episode 1 ")
        screen.wait_for(": 3$")
        screen.xdotool("keydown", "Down", "windowsize", screen.wait_for("record-demos"), 500, 520)
        screen.wait_for("Episode 2 ")  # the first lasted, and was kept without a key
        screen.xdotool("keyup", "Down", "keydown", "w", "keydown", "Right")
        screen.press("r", when="Off the road")
        screen.wait_for(": [23]$")
        screen.press("Return", when="Off the road")
        screen.xdotool("keyup", "w", "keyup", "Right")

        screen.press("Return", when="Episode 3 ")  # kept early
        screen.press("u", when=": [23]$")
        screen.press("Escape", when="Episode 3 ")

    assert sorted(path.name for path in folder.iterdir()) == ["000000.h5", "000001.h5", "discarded"]
    assert [path.name for path in episodes_in(folder / "discarded")] == ["000002.h5"]
    assert "Wrote 2 episodes" in recorder.said
    braking, swerving = map(read_episode, episodes_in(folder))
    assert (braking.driver, braking.outcome, swerving.outcome) == ("human", "finished", "off_road")
    assert not braking.actions.values[:, :2].any()
    assert braking.actions.values[-1, 2] > 0.5
    assert (np.diff(swerving.actions.values[:5, 0]) < 0).all()  # eased on, to the right
    with TorcsEnv("pass") as env:
        assert_replays(braking, env)
        assert_replays(swerving, env)


def test_pausing_and_losing_focus_stop_the_car(tmp_path, screen):
    with on_screen("record-demos --mode pass --steps 20 --episodes 1", tmp_path, screen):
        screen.press("Return", when="Ready")
        screen.press("space", when=DRIVING)
        screen.press("space", when="Paused")
        screen.wait_for(DRIVING)
        screen.unfocus()
        screen.wait_for("Paused")
        time.sleep(2.5)  # longer than the episode
        assert not episodes_in(tmp_path / "demos/pass")
        screen.press("space", when="Paused")
    assert read_episode(tmp_path / "demos/pass/000000.h5").steps == 20


def test_the_last_episode_can_be_undone_and_nothing_drives_without_the_keyboard(tmp_path, screen):
    with on_screen("record-demos --mode pass --steps 5 --episodes 1", tmp_path, screen):
        screen.press("Return", when="Ready")
        screen.press("u", when="Saving|the last")
        screen.unfocus()
        screen.press("Escape", when="Paused")
    assert [path.name for path in (tmp_path / "demos/pass").rglob("*")] == ["discarded", "000000.h5"]


def test_a_full_disk_holds_the_episode_until_there_is_room(tmp_path, screen):
    (disk := tmp_path / "disk").mkdir()
    fill = 'mount -t tmpfs -o size=2m disk disk && { cp /dev/zero disk/junk; "$@" && cp -a disk saved; }'
    own_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", fill, "sh"]
    with on_screen("record-demos --mode pass --steps 5 --episodes 1 --out disk", tmp_path, screen, own_disk) as shell:
        screen.press("Return", when="Ready")
        screen.wait_for("Not saved: No space left")
        Path(f"/proc/{shell.pid}/root{disk}/junk").unlink()
        screen.press("Return", when="Not saved")
    assert [read_episode(path).steps for path in (tmp_path / "saved").iterdir()] == [5]


def test_kills_lose_nothing_that_was_kept():
    command = [sys.executable, "-m", "tools.kill_recorder", "--kills", "4"]
    assert "are whole" in subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
