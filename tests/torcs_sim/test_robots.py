import re
import shutil
import subprocess
from functools import partial
from xml.etree import ElementTree

import numpy as np
import pytest

from recorder.loop import drive
from tests.support import OWN_NETWORK, assert_replays
from torcs_sim.drivers import RobotDriver
from torcs_sim.engine.protocol import TICK_S, Start
from torcs_sim.env import TorcsEnv
from torcs_sim.errors import DriveError
from torcs_sim.install import find_torcs
from torcs_sim.race import Race, Setup

LAPS, RUN_UP_M = 2, 100


def stock_lap_times_s(robot, car, track, folder):
    """What the game's own program makes of a practice race."""
    install = find_torcs()
    shutil.copytree(install.data / "config", folder / "config")
    race = ElementTree.parse(path := folder / "config/raceman/practice.xml")
    settings = {"Tracks']//*[@name='name": track, "Practice']/*[@name='laps": LAPS, "Drivers']//*[@name='module": robot}
    for place, value in (settings | {"Drivers']//*[@name='idx": install.robots[robot][car]}).items():
        race.find(f"section[@name='{place}']").set("val", str(value))
    race.write(path)
    command = [install.lib / "torcs-bin", "-l", folder, "-L", install.lib, "-D", install.data, "-r", path]
    variables = {"LD_LIBRARY_PATH": str(install.lib / "lib"), "PATH": "/usr/bin:/usr/sbin"}
    subprocess.run([*OWN_NETWORK, *command], cwd=install.data, env=variables, check=True, capture_output=True)
    (results,) = folder.glob("results/*/*.xml")
    return [float(time) for time in re.findall(r'name="time" val="([\d.]+)"', results.read_text())][:LAPS]


@pytest.mark.parametrize(("robot", "track"), [("bt", "g-track-1"), ("inferno", "g-track-2")])
def test_a_robots_lap_times_are_the_stock_games(robot, track, tmp_path):
    race, ends_s = Race(track, None), [TICK_S]  # the game's clock reads 0 after the first tick
    race.start(Setup(track, [Start("car1-trb1", -RUN_UP_M, 0, 0, robot=robot)]), grid_laps=LAPS)
    for lap in range(1, LAPS + 1):
        while (left_m := RUN_UP_M + lap * race.track.length_m - race.covered_m[0]) > 20 or race.cars[0].along_m > 50:
            race.advance(None, 50 if left_m > 20 else 1)
        ends_s.append(race.time_s)
    race.close()
    assert np.diff(ends_s) == pytest.approx(stock_lap_times_s(robot, "car1-trb1", track, tmp_path), abs=1e-3)


def test_every_robot_demonstrates():
    robots = find_torcs().robots
    assert len(robots) == 9
    for robot, cars in robots.items():
        with TorcsEnv(car=next(iter(cars)), traffic=0, steps=40, observe="sensors") as env:
            assert drive(env, RobotDriver(robot, env, None, None), 1).infos[-1]["distance_m"] > 70, robot


def test_a_robots_drive_among_robots_replays_without_it():
    make = partial(TorcsEnv, traffic=3, steps=40, opponents="robot:bt")
    with make() as env:
        drive(env, RobotDriver("bt", env, None, None), 0)  # which must leave no trace
        episode = drive(env, RobotDriver("bt", env, None, None), 1).to_episode("lap", "robot:bt")
        assert min(car.speed_mps for car in env.race.cars) > 25
    with make() as env:
        assert_replays(episode, env)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"opponents": "robot:bot"}, "berniw, berniw2, bt, damned, inferno"),
        ({"opponents": "robot:damned"}, "4 other cars, not 6"),
        ({"opponents": "bt"}, "robot:NAME"),
    ],
)
def test_impossible_opponents_are_refused(settings, complaint):
    with pytest.raises(DriveError, match=complaint):
        TorcsEnv(**settings)
