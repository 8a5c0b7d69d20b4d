"""The gym-torcs package, and whichever `torcs` is on the PATH, as one of our environments."""

import contextlib
import importlib.util
import io
import json
import os
import shutil
import socket
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from gymnasium.utils import EzPickle

from torcs_sim.env import ROAD_CAMERA, Observation, require_steps
from torcs_sim.errors import DriveError, WorkerLostError, require_known
from torcs_sim.install import find_torcs
from torcs_sim.race import require_traffic
from torcs_sim.scr import messages
from torcs_sim.scr.heat import VISION
from torcs_sim.scr.remote import INDEX, RemoteEnv
from torcs_sim.scr.rules import GYM_TORCS
from torcs_sim.tasks import DEFAULT_CAR, Lap

SIMULATOR = "gym-torcs"
PORT, STEP_S = GYM_TORCS.port, GYM_TORCS.step_s
EXIT_PATIENCE_S, LAUNCH_PATIENCE_S, HANG_TIMEOUT_S = 2, 30, 60
MANY_LAPS = 200  # the package keeps the lap in a byte
WAY_OUT = "install gym-torcs's patched game, or use the stock one with `drive-imitate serve-scr -- THIS COMMAND`"
RACE_FILE = """<?xml version="1.0" encoding="UTF-8"?>
<params name="Quick Race">
  <section name="Header"><attstr name="name" val="Quick Race"/></section>
  <section name="Tracks">
    <section name="1"><attstr name="name" val="{track}"/><attstr name="category" val="{category}"/></section>
  </section>
  <section name="Races"><section name="1"><attstr name="name" val="Quick Race"/></section></section>
  <section name="Quick Race">
    <attnum name="laps" val="{laps}"/> <attstr name="type" val="race"/> <attstr name="restart" val="yes"/>
    <attstr name="starting order" val="drivers list"/> <attstr name="display mode" val="normal"/>
    <section name="Starting Grid">
      <attnum name="rows" val="1"/> <attnum name="distance to start" val="25"/>
      <attnum name="distance between columns" val="20"/> <attnum name="initial height" val="0.2"/>
    </section>
  </section>
  <section name="Drivers">
    <attstr name="focused module" val="scr_server"/> <attnum name="focused idx" val="0"/>
    {drivers}
  </section>
</params>
"""
DRIVER = '<section name="{}"><attnum name="idx" val="{}"/><attstr name="module" val="{}"/></section>'
ROBOTS = 10  # bt has so many cars


def require_gym_torcs() -> None:
    if not importlib.util.find_spec("gym_torcs"):
        raise DriveError("the gym-torcs package is not installed: in the checkout, run `pip install '.[gym-torcs]'`")
    if not (command := shutil.which("torcs")) or command == "/usr/games/torcs":  # Debian's has no SCR server
        raise DriveError(f"there is no `torcs` with an SCR server on the PATH: {WAY_OUT}")


class GymTorcsEnv(RemoteEnv):
    """Steps of 0.2 s from the grid. The 64×64 picture is stretched to our frame. The port is fixed, so there is one."""

    styles: tuple[str, ...] = ()
    steps: int

    def __init__(
        self,
        mode: str = "lap",
        track: str | None = None,
        car: str = DEFAULT_CAR,
        traffic: int | None = None,
        steps: int | None = None,
        observe: str = "both",
    ) -> None:
        EzPickle.__init__(self, mode, track, car, traffic, steps, observe)
        require_gym_torcs()
        if (mode, car) != ("lap", DEFAULT_CAR):
            raise DriveError(f"gym-torcs races {DEFAULT_CAR} from the grid: use --mode lap, and leave --car out")
        self.track, others = track or Lap.default_track, require_traffic(traffic or 0, ROBOTS)
        require_known("track", self.track, tracks := find_torcs().tracks)
        setup = json.dumps({"simulator": SIMULATOR, "track": self.track, "car": car, "traffic": others})
        super().__init__(
            require_steps(Lap.default_steps if steps is None else steps), STEP_S, messages.SNAKEOIL_ANGLES_DEG, setup
        )
        field = [*((index, "bt") for index in range(others)), (0, "scr_server")]
        drivers = "".join(DRIVER.format(place, *driver) for place, driver in enumerate(field, 1))
        category = tracks[self.track].parents[1].name
        self._race_file = RACE_FILE.format(track=self.track, category=category, laps=MANY_LAPS, drivers=drivers)
        self._sees, self._open = observe != "sensors", contextlib.ExitStack()
        self._game: Any = None

    def close(self) -> None:
        if not self._is_inherited:
            self._open.close()
        self._game = None

    def _begin(self) -> Observation:
        with _indulging_the_package():
            self._game = self._game or self._launch()
            try:
                self._game.reset()
            except NameError:  # its client's way of giving up: the code that would relaunch the game lacks an import
                raise WorkerLostError("gym-torcs's game did not answer") from None
        self._game.client.so = _Impatient(fileno=self._game.client.so.detach())
        self._game.client.so.settimeout(HANG_TIMEOUT_S)
        return self._look()

    def _drive(self, controls: tuple[float, float, float]) -> tuple[Observation, str | None]:
        steer, accelerate, self._game.client.R.d["brake"] = controls  # its own action has no brake
        with _indulging_the_package():
            _, _, done, _ = self._game.step([steer, accelerate])
        readings = (seen := self._look())["sensors"]
        if not done:
            return seen, None
        if readings[INDEX["damage"]] > self._reading("damage"):
            return seen, "collision"
        return seen, "off_road" if abs(readings[INDEX["trackPos"]]) > 1 else "stuck"

    def _launch(self) -> Any:
        from gym_torcs.torcs_env import TorcsEnv

        if not _port_becomes(bound=False, within_s=EXIT_PATIENCE_S):
            raise DriveError(f"UDP port {PORT}, which gym-torcs always uses, is taken: stop the game that has it")
        path = Path(self._open.enter_context(tempfile.TemporaryDirectory(prefix="torcs-")), "race.xml")
        path.write_text(self._race_file)
        game = TorcsEnv(self._sees, True, False, str(path), lap_limiter=MANY_LAPS, hard_reset_interval=sys.maxsize)
        self._open.callback(_end, game)
        if not _port_becomes(bound=True, within_s=LAUNCH_PATIENCE_S):
            raise DriveError(f"{shutil.which('torcs')} opened no SCR server in {LAUNCH_PATIENCE_S} s: {WAY_OUT}")
        return game

    def _look(self) -> Observation:
        state = self._game.client.S.d
        readings = messages.to_readings({name: np.ravel(state[name]).tolist() for name in messages.SIZES})
        assert readings is not None
        if not self._sees:
            return {"sensors": readings}
        picture = np.array(state["img"], np.uint8).reshape(VISION.shape)[::-1]
        frame = cv2.resize(picture, (ROAD_CAMERA.width, ROAD_CAMERA.height))[ROAD_CAMERA.cut_rows :]
        return {"sensors": readings, "frame": frame}


class _Impatient(socket.socket):
    """The package's client would wait for a dead game for ever."""

    def recvfrom(self, *arguments: Any) -> Any:
        try:
            return super().recvfrom(*arguments)
        except TimeoutError:
            raise WorkerLostError(f"gym-torcs's game did not answer for {HANG_TIMEOUT_S} s") from None


@contextlib.contextmanager
def _indulging_the_package() -> Iterator[None]:
    """It chatters on stdout, and its client takes the command line for its own."""
    words, sys.argv = sys.argv, sys.argv[:1]
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            yield
    finally:
        sys.argv = words


def _end(game: Any) -> None:
    game.end()
    with contextlib.suppress(ChildProcessError, TypeError):  # it has been waited for, or had died already
        os.waitpid(game.torcs_process_id, 0)


def _port_becomes(bound: bool, within_s: float) -> bool:
    deadline_s = time.monotonic() + within_s
    while time.monotonic() < deadline_s:
        rows = Path("/proc/net/udp").read_text().splitlines()[1:]
        if any(row.split()[1].endswith(f":{PORT:04X}") for row in rows) == bound:
            return True
        time.sleep(0.05)
    return False
