import os
import signal
import subprocess

import numpy as np
import pytest

from drive_imitate import RecordConfig, read_episode, record_demos
from recorder.folder import DemoFolder, episodes_in
from recorder.workers import Workers
from tests.support import assert_replays, children_of, command_line, is_running, noise_episode, refusal, wait_for
from torcs_sim.env import TorcsEnv
from torcs_sim.errors import DriveError


def test_scripted_styles_are_even_shuffled_and_not_given_away_by_the_start(project):
    episodes = [read_episode(path, ("telemetry",)) for path in episodes_in(project / "demos/turn")]
    inside = np.array([episode.style == "inside" for episode in episodes])
    assert (len(episodes), inside.sum()) == (16, 8)
    assert 1 < np.count_nonzero(np.diff(inside)) < 15
    starts_m = np.array([episode.telemetry["offset_m"][0] for episode in episodes])
    assert starts_m[inside].min() < starts_m[~inside].max()


def test_stored_actions_replay_the_episode_bit_for_bit(project, turn_env):
    assert_replays(read_episode(project / "demos/turn/000003.h5"), turn_env)


def test_the_seed_fixes_the_files_whatever_the_workers_and_adding_never_repeats(tmp_path):
    def record(folder, workers):
        config = RecordConfig("pass", "scripted", 3, steps=4, seed=7, out=tmp_path / folder, workers=workers)
        return [path.read_bytes() for path in record_demos(config)]

    first = record("a", 1)
    assert record("b", 2) == first
    assert len({*first, *record("a", 1)}) == 6
    assert [path.read_bytes() for path in episodes_in(tmp_path / "a")[:3]] == first


@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        ("--driver scripted", {"TORCS_LIB_DIR": "/nowhere"}, "apt-get install torcs"),
        ("--mode turn", {}, "--driver scripted"),
        ("--mode turn", {"DISPLAY": ":9876"}, "no screen"),
        ("--driver scripted --track g-trak-1", {}, "did you mean g-track-1"),
        ("--mode trun", {}, "did you mean turn"),
        ("--driver scripted --episodes 0", {}, "--episodes must be from 1"),
        ("--driver scripted --mode pass --traffic 0", {}, "a car to overtake"),
        ("--driver scripted --out /proc/demos", {}, "cannot be written"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(tmp_path, arguments, variables, message):
    assert message in refusal(f"record-demos {arguments}", tmp_path, **variables)
    assert not list(tmp_path.iterdir())


def test_another_tasks_folder_is_refused_before_the_window_opens(tmp_path, screen):
    DemoFolder(tmp_path).add(noise_episode())
    assert "holds turn" in refusal("record-demos --mode pass --out .", tmp_path, DISPLAY=screen.display)


@pytest.mark.parametrize("victim", ["game", "command"])
def test_a_dead_game_is_replaced_and_a_stopped_command_ends_its_games(tmp_path, victim):
    words = "record-demos --driver scripted --mode pass --episodes 12 --steps 40 --workers 2"
    with subprocess.Popen(command_line(words), cwd=tmp_path, stderr=subprocess.PIPE, text=True) as recorder:
        wait_for(lambda: episodes_in(tmp_path / "demos/pass"))
        games = children_of(recorder.pid)
        os.kill(*{"game": (games[0], signal.SIGKILL), "command": (recorder.pid, signal.SIGTERM)}[victim])
        said = recorder.stderr.read()
    assert not any(map(is_running, games))
    steps = [read_episode(path).steps for path in episodes_in(tmp_path / "demos/pass")]
    if victim == "game":
        assert (recorder.returncode, len(steps)) == (0, 12)
        assert "TORCS died (Killed); driving that episode again" in said
    else:
        assert (recorder.returncode, said.splitlines()[-1]) == (130, "stopped")


def test_a_game_that_keeps_dying_stops_the_work_with_the_cause():
    games = []

    def kill(env, _):
        games.append(env.race.engine.process)
        games[-1].kill()
        env.reset()

    with Workers(lambda: TorcsEnv(observe="sensors"), 1) as workers, pytest.raises(DriveError, match=r"died.*3 times"):
        list(workers.map(kill, [0]))
    assert [game.poll() for game in games] == [-signal.SIGKILL] * 3
