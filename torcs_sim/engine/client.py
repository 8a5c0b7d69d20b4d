"""A game process, seen from the process that started it."""

import json
import math
import mmap
import os
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import IO, NoReturn

import numpy as np

from torcs_sim.engine import protocol
from torcs_sim.engine.protocol import (
    ADVANCE_HEADER,
    CAR_STATE,
    COMMAND,
    Camera,
    CarSpec,
    CarState,
    Command,
    Grid,
    Start,
)
from torcs_sim.errors import DriveError, WorkerLostError
from torcs_sim.install import Install
from torcs_sim.segment import Segment
from torcs_sim.track import Track

HANG_TIMEOUT_S = 60
MEMORY = "/dev/shm"
THREADED_PIXELS = 100_000  # the software renderer's threads pay off only on pictures larger than this


class Engine:
    """One TORCS world in a process of its own, so that worlds run side by side and a crash is an exception.

    The game belongs to the process that started it. In a forked process, its engine `is_inherited`, and closed.
    """

    def __init__(self, install: Install, camera: Camera | None) -> None:
        self.camera, self._scale, self.is_inherited = camera, 1.0, False
        ours, theirs = socket.socketpair()
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", HANG_TIMEOUT_S, 0))
        self._connection = Connection(ours.detach())
        environment = game_environment(install)
        # These files have no name, so no kill can leave one behind.
        self._log = tempfile.TemporaryFile(dir=MEMORY)  # noqa: SIM115
        with theirs, tempfile.TemporaryFile(dir=MEMORY) as pixels:
            if camera:
                pixels.truncate(math.prod(camera.shape))
                self._pixels = np.frombuffer(mmap.mmap(pixels.fileno(), 0), np.uint8)
                if camera.width * camera.height < THREADED_PIXELS:
                    environment["LP_NUM_THREADS"] = "0"
            descriptors = theirs.fileno(), pixels.fileno()
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "torcs_sim.engine", *map(str, descriptors), json.dumps(camera)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=self._log,
                pass_fds=descriptors,
                env=environment,
                start_new_session=True,  # Ctrl-C is for the caller, who then closes the engine
            )
        self.close = weakref.finalize(self, _end, self.process, self._connection, self._log)
        _engines.add(self)
        self.renderer = self._receive().decode()

    def __getstate__(self) -> NoReturn:
        raise TypeError("a running TORCS cannot be copied or pickled, though an environment can")

    def load_track(self, name: str) -> Track:
        reply = json.loads(self._call(protocol.LOAD_TRACK + name.encode()))
        segments = [Segment(*fields) for fields in reply["segments"]]
        return Track(name, segments, reply["width_m"], tuple(reply["pole_m"]))

    def line_up(self, cars: int, grid: Grid) -> list[list[float]]:
        """As `World.line_up`."""
        return json.loads(self._call(protocol.GRID + json.dumps([cars, grid]).encode()))

    def place_cars(self, starts: Sequence[Start], fuel: bool, grid_laps: int) -> list[CarSpec]:
        """As `World.place_cars`."""
        reply = self._call(protocol.PLACE_CARS + json.dumps([starts, fuel, grid_laps]).encode())
        return [CarSpec(*fields) for fields in json.loads(reply)]

    def advance(
        self, ticks: int, commands: Sequence[Command] = (), scale: float = 1.0, viewer: int = 0
    ) -> list[CarState]:
        """Run the physics, then draw the view of car `viewer` at `scale` of the camera's size, or with 0, nothing.

        Without commands, cars keep their last ones.
        """
        self._scale = min(scale, 1.0)
        packed = b"".join([COMMAND.pack(*command) for command in commands])
        reply = self._call(protocol.ADVANCE + ADVANCE_HEADER.pack(ticks, self._scale, viewer) + packed)
        return [CarState._make(fields) for fields in CAR_STATE.iter_unpack(reply)]

    def ask(self, robot: str, since_s: float) -> list[float]:
        """As `World.ask`."""
        return json.loads(self._call(protocol.ASK + json.dumps([robot, since_s]).encode()))

    def frame(self) -> np.ndarray:
        """A copy of the last picture drawn, as RGB."""
        assert self.camera
        if self.is_inherited:
            raise self._lost()
        shape = self.camera.scaled(self._scale).shape
        return self._pixels[: math.prod(shape)].reshape(shape)[::-1].copy()

    def _call(self, request: bytes) -> bytes:
        try:
            self._connection.send_bytes(request)
        except OSError:
            raise self._lost() from None
        return self._receive()

    def _receive(self) -> bytes:
        try:
            reply = self._connection.recv_bytes()
        except BlockingIOError:
            self.process.kill()
            self.close()
            raise WorkerLostError(f"TORCS did not answer for {HANG_TIMEOUT_S} s") from None
        except EOFError, OSError:
            raise self._lost() from None
        except KeyboardInterrupt:
            self.close()  # the reply would be taken for the next request's
            raise
        if reply[:1] == protocol.FAILED:
            raise DriveError(reply[1:].decode())
        return reply[1:]

    def _disown(self) -> None:
        self.is_inherited = True
        self.close.detach()
        self._connection.close()  # or the game would not see its owner close it
        self._log.close()

    def _lost(self) -> DriveError:
        if self.is_inherited:
            return DriveError(
                "this episode's game belongs to the process that was forked: call reset() to get a new one"
            )
        if not self.close.alive:
            return WorkerLostError("this TORCS has been closed")
        status = self.process.wait()
        self._log.seek(0)
        last_words = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        self.close()
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}: {last_words}"
        return WorkerLostError(f"TORCS died ({cause})")


_engines = weakref.WeakSet[Engine]()


def _disown_engines() -> None:
    for engine in _engines:
        engine._disown()


os.register_at_fork(after_in_child=_disown_engines)


def game_environment(install: Install) -> dict[str, str]:
    """The variables for a process that holds a `World`.

    The game's libtxml is an old expat under the same symbols, and half the tracks crash with the system's, which some
    Pythons link. Only preloading comes before those: RTLD_DEEPBIND does not, since libtgf does not name libtxml.
    The price is that Python's own XML parsers must not be used in that process.
    """
    ahead = {"LD_PRELOAD": "libtxml.so", "LD_LIBRARY_PATH": str(install.lib / "lib")}
    joined = {name: os.pathsep.join(filter(None, [ours, os.environ.get(name)])) for name, ours in ahead.items()}
    return {**os.environ, **joined, "OPENBLAS_NUM_THREADS": "1"}


def _end(process: subprocess.Popen[bytes], connection: Connection, log: IO[bytes]) -> None:
    connection.close()
    try:
        process.wait(timeout=5)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
    log.close()
