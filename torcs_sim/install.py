"""Where TORCS is installed, and which tracks and cars it has."""

import os
import sysconfig
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from torcs_sim.errors import DriveError

VERSION = "1.3.7"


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


def find_torcs() -> Install:
    """The TORCS of Debian's and Ubuntu's package, or the one that TORCS_LIB_DIR and TORCS_DATA_DIR name."""
    lib = Path(os.environ.get("TORCS_LIB_DIR", f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}/torcs"))
    data = Path(os.environ.get("TORCS_DATA_DIR", "/usr/share/games/torcs"))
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
