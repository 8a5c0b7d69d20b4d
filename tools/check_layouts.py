"""Check our structures' sizes and offsets against the game's headers, for any architecture that has a compiler.

apt-get source torcs && sudo apt-get install libplib-dev g++-aarch64-linux-gnu
python -m tools.check_layouts torcs-1.3.7+dfsg --compiler aarch64-linux-gnu-g++
"""

import argparse
import ctypes
import subprocess
import tempfile
from pathlib import Path

from torcs_sim.engine import structs

HEADERS = "cstddef", "plib/ssg.h", "tgf.h", "track.h", "car.h", "raceman.h", "robot.h", "sim.h"
FOLDERS = (
    ".",
    "linux",
    "interfaces",
    "libs/tgf",
    "libs/tgfclient",
    "libs/robottools",
    "libs/portability",
    "modules/simu/simuv2",
    "modules/simu/simuv2/SOLID-2.0/include",
    "modules/graphic/ssggraph",
)
RENDERER = "#define urandom another_urandom\n#include <grscreen.h>"  # it and the physics each define one
MEMBERS = {  # the game's names for our fields, in order
    "tTrackSurface": "kFriction",
    "tTrackSeg": "type length lgfromstart radius vertex[0] vertex[1] angle[0] surface next",
    "tTrack": "nseg length width seg",
    "tTrkLocPos": "seg toStart toRight toMiddle",
    "tWheelState": "spinVel",
    "tCarCtrl": "steer accelCmd brakeCmd clutchCmd gear",
    "tCarElt": "index _carName _skillLevel _steerLock _wheelRadius(2) _pos_X _roll _pitch _yaw _speed_x _trkPos _state "
    "_laps _remainingLaps _pos _distRaced _distFromStartLine _paramsHandle _carHandle _driverIndex _modName priv.wheel "
    "_gear _fuel _enginerpm _enginerpmRedLine _gearRatio _gearNb _gearOffset priv.collision _dammage ctrl",
    "tSituation": "_ncars _totLaps _raceState deltaTime currentTime cars",
    "tModInfo": "fctInit index",
    "tRobotItf": "rbNewTrack rbNewRace rbDrive rbShutdown index",
    "tRmInfo": "track",
    "cGrScreen": "scrw scrh",
    "tWheel": "spinVel prespinVel",
    "tCar": "ctrl wheel",
}
PREFIXES = {"tCarCtrl"}  # of which we name only the beginning


def assertions() -> list[str]:
    lines = []
    for ours in vars(structs).values():
        if isinstance(ours, type) and issubclass(ours, ctypes.Structure):
            kind, fields = ours.__name__, [name for name, _ in ours._fields_ if not name.startswith("_")]
            lines += [] if kind in PREFIXES else [f"static_assert(sizeof({kind}) == {ctypes.sizeof(ours)});"]
            for field, member in zip(fields, MEMBERS[kind].split(), strict=True):
                lines.append(f"static_assert(offsetof({kind}, {member}) == {getattr(ours, field).offset});")
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", type=Path, help="the game's source tree")
    parser.add_argument("--compiler", default="g++")
    arguments, checks = parser.parse_args(), assertions()
    includes = [f"-I{arguments.source / 'src' / folder}" for folder in FOLDERS]
    options = "-fsyntax-only", "-fno-access-control", "-w", "-idirafter", "/usr/include", "-xc++", "-"
    program = "\n".join([*(f"#include <{header}>" for header in HEADERS), RENDERER, *checks])
    with tempfile.TemporaryDirectory() as exported:  # the game's build gives this folder another name
        Path(exported, "tmath").symlink_to(arguments.source.resolve() / "src/libs/math")
        subprocess.run([arguments.compiler, f"-I{exported}", *includes, *options], input=program, text=True, check=True)
    print(f"All {len(checks)} sizes and offsets hold for {arguments.compiler}")


if __name__ == "__main__":
    main()
