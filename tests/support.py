"""What tests share, besides fixtures."""

import contextlib
import os
import re
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from recorder.episode import Episode, Table
from torcs_sim.env import ACTION_UNITS, AUX_UNITS, ROAD_CAMERA, TELEMETRY

FIXTURES = Path(__file__).parent / "fixtures"
SETUP = '{"track": "brondehach", "car": "car1-trb1"}'
OWN_NETWORK = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def command_line(words):
    program, *arguments = words.split()
    return [str(Path(sys.executable).with_name(program)), *arguments]


def environment(**changes):
    return {**os.environ, **{name: str(value) for name, value in changes.items()}}


def run(words, folder, **changes):
    return subprocess.run(
        command_line(words), cwd=folder, env=environment(**changes), capture_output=True, text=True, timeout=300
    )


def succeed(words, folder, **changes):
    result = run(words, folder, **changes)
    assert result.returncode == 0, result.stderr
    return result


def refusal(words, folder, **changes):
    """The one line with which a command fails."""
    result = run(words, folder, **changes)
    assert result.returncode == 1, result.stderr
    assert "Traceback" not in result.stderr
    before, line = result.stderr.split("error: ", 1)
    assert line.count("\n") == 1
    assert before.count("\n") <= 2
    return line


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def children_of(pid):
    return [int(child) for task in Path(f"/proc/{pid}/task").glob("*/children") for child in read_proc(task).split()]


def is_running(pid):
    status = read_proc(Path(f"/proc/{pid}/stat"))
    return bool(status) and status.rpartition(") ")[2][0] != "Z"


def read_proc(path):
    try:
        return path.read_text()
    except FileNotFoundError, ProcessLookupError:
        return ""


def noise_episode(steps=3, seed=0, **changes):
    """Random numbers in an episode's shape, for tests of files."""
    rng = np.random.default_rng(seed)
    episode = Episode(
        mode="turn",
        dt_s=0.1,
        driver="scripted",
        outcome="finished",
        terminated=False,
        setup=SETUP,
        frames=rng.integers(0, 256, (steps + 1, *ROAD_CAMERA.shape), np.uint8),
        aux=Table(rng.random((steps + 1, len(AUX_UNITS)), np.float32), AUX_UNITS),
        actions=Table(rng.random((steps, len(ACTION_UNITS)), np.float32), ACTION_UNITS),
        telemetry={name: 5 + rng.random(steps + 1, np.float32) for name in TELEMETRY},
    )
    return replace(episode, **changes)


def assert_replays(episode, env):
    """Its setup and actions give its every picture and number again, bit for bit."""
    rows = [env.reset(options={"setup": episode.setup})]
    rows += [env.step(action)[::4] for action in episode.actions.values]
    assert np.array_equal([observation["frame"] for observation, _ in rows], episode.frames)
    assert np.array_equal([observation["aux"] for observation, _ in rows], episode.aux.values)
    for name, values in episode.telemetry.items():
        assert np.array_equal(np.float32([info[name] for _, info in rows]), values)


@contextlib.contextmanager
def on_screen(words, folder, screen, wrapper=()):
    """A command with a real window, which must have ended by the end of the block."""
    variables = environment(DISPLAY=screen.display, XDG_CONFIG_HOME=folder / "config")
    command = [*wrapper, *command_line(words)]
    with subprocess.Popen(command, cwd=folder, env=variables, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
            process.said = process.communicate(timeout=90)[1]
        finally:
            process.kill()
    assert process.returncode == 0, process.said


@contextlib.contextmanager
def scr_server(options, folder):
    """Its port and its process."""
    command = command_line(f"drive-imitate serve-scr --port 0 {options}")
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield int(re.search(r"127.0.0.1:(\d+)", process.stderr.readline())[1]), process
        finally:
            process.kill()


def spoil_physics(race):
    """Leave the game as a standing car rarely does."""
    race.engine.place_cars([each._replace(speed_mps=np.inf) for each in race.setup.starts], True, 0)
    assert np.isnan(race.engine.advance(1)[0].along_m)
