"""Where TORCS is installed, and which tracks, cars and robots it has."""

import os
import sysconfig
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from xml.etree import ElementTree

from torcs_sim.errors import DriveError, require_known

VERSION = "1.3.7"
PLACES = [
    (Path(f"{prefix}/{lib}/torcs"), Path(f"{prefix}/share/games/torcs"))
    for prefix in ("/usr", "/usr/local")
    for lib in (f"lib/{sysconfig.get_config_var('MULTIARCH')}", "lib", "lib64")
]
ROBOT = "robot:"  # before a robot's name, where it stands among other drivers


@dataclass(frozen=True)
class Install:
    lib: Path
    data: Path

    @cached_property
    def tracks(self) -> dict[str, Path]:
        """Each track's description file, by name."""
        return {path.stem: path for path in self.data.glob("tracks/*/*/*.xml") if path.stem == path.parent.name}

    @cached_property
    def cars(self) -> dict[str, Path]:
        """Each car's description file, by name."""
        return {path.stem: path for path in self.data.glob("cars/*/*.xml") if path.stem == path.parent.name}

    @cached_property
    def robots(self) -> dict[str, dict[str, int]]:
        """The installed cars that each robot drives, with the first of its slots for each."""
        robots: dict[str, dict[str, int]] = {}
        for name in sorted(path.stem for path in self.lib.glob("drivers/*/*.so") if path.stem != "human"):
            for slot in ElementTree.parse(self.data / f"drivers/{name}/{name}.xml").iterfind("section/section/section"):
                for car in (each.attrib["val"] for each in slot.iterfind("attstr[@name='car name']")):
                    if car in self.cars:
                        robots.setdefault(name, {}).setdefault(car, int(slot.attrib["name"]))
        return robots

    def require_robot(self, robot: str, car: str | None = None) -> None:
        if robot not in self.robots:
            raise DriveError(f"there is no robot called {robot!r}: choose from {', '.join(self.robots)}")
        if car and car not in self.robots[robot]:
            raise DriveError(f"{robot} does not drive a {car}: choose a car from {', '.join(self.robots[robot])}")

    def require_place(self, track: str | None, car: str | None) -> None:
        for kind, name, known in ("track", track, self.tracks), ("car", car, self.cars):
            if name is not None:
                require_known(kind, name, known)


def find_torcs() -> Install:
    """That of Debian, Ubuntu or `make install`. TORCS_LIB_DIR and TORCS_DATA_DIR come first."""
    lib, data = next((place for place in PLACES if place[0].is_dir()), PLACES[0])
    lib, data = Path(os.environ.get("TORCS_LIB_DIR", lib)), Path(os.environ.get("TORCS_DATA_DIR", data))
    menus = lib / "lib/libclient.so"  # the one file that carries the version
    for needed in (menus, data / "tracks"):
        if not needed.exists():
            raise DriveError(
                f"TORCS is not installed ({needed} is missing): run `sudo apt-get install torcs libegl1 "
                "libgl1-mesa-dri`, or set TORCS_LIB_DIR and TORCS_DATA_DIR"
            )
    if VERSION.encode() + b"\0" not in menus.read_bytes():
        raise DriveError(f"the TORCS in {lib} is not version {VERSION}: install that version, as Debian 12 ships it")
    return Install(lib.absolute(), data.absolute())
