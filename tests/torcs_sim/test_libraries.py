"""The game keeps to its own XML parser where the system's is loaded first, as it is in Debian's Python."""

import contextlib
from pathlib import Path

import numpy as np
import pytest

from torcs_sim.engine.protocol import Start
from torcs_sim.env import ROAD_CAMERA
from torcs_sim.install import find_torcs
from torcs_sim.race import Race, Setup


@contextlib.contextmanager
def race_beside_expat(camera=None):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LD_PRELOAD", "libexpat.so.1")
        race = Race("g-track-1", camera)
    with contextlib.closing(race):
        assert "libexpat" in Path(f"/proc/{race.engine.process.pid}/maps").read_text()
        yield race


def metres_driven(race, track, car="car1-trb1", robot=""):
    race.start(Setup(track, [Start(car, 10, 0, 10, robot=robot)]))
    for _ in range(5):
        race.advance([0, 0.5, 0])
    return race.covered_m[0]


def test_every_track_drives():
    with race_beside_expat() as race:
        assert sum(metres_driven(race, track) > 3 for track in find_torcs().tracks) == 38


def test_every_robot_drives_each_of_its_cars():
    with race_beside_expat() as race:
        for robot, cars in find_torcs().robots.items():
            assert all(metres_driven(race, "g-track-1", car, robot) > 3 for car in cars), robot


def test_the_pictures_are_the_same():
    with race_beside_expat(ROAD_CAMERA) as race, contextlib.closing(Race("g-track-1", ROAD_CAMERA)) as plain:
        assert metres_driven(race, "g-track-1") == metres_driven(plain, "g-track-1")
        assert race.engine.frame().std() > 10
        assert np.array_equal(race.engine.frame(), plain.engine.frame())


def test_freeglut_is_found_by_its_usual_name(tmp_path, monkeypatch):
    (installed,) = {path.resolve() for path in find_torcs().lib.parent.glob("libglut.so.3*")}
    installed.copy(tmp_path / "libglut.so.3")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    with contextlib.closing(Race("g-track-1", ROAD_CAMERA)) as race:
        loaded = Path(f"/proc/{race.engine.process.pid}/maps").read_text().split()
    assert {path for path in loaded if "libglut" in path} == {str(tmp_path / "libglut.so.3")}
