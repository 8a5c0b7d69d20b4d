"""A race on any SCR server, as an environment with steps of `dt_s` and our automatic gears."""

import select
import socket
import time
from collections import deque
from urllib.parse import urlsplit

import numpy as np
from gymnasium.utils import EzPickle

from torcs_sim.engine.protocol import CarSpec
from torcs_sim.env import STUCK_M, STUCK_STEPS, Observation
from torcs_sim.errors import DriveError
from torcs_sim.scr import messages
from torcs_sim.scr.remote import INDEX, RemoteEnv
from torcs_sim.scr.rules import CHAMPIONSHIP

RETRY_S, PATIENCE_S = 0.5, 20
GRID_PATIENCE_S = 600  # a race begins only when all its clients have come


class ScrEnv(RemoteEnv):
    """An episode ends with the server's race, at `steps`, or when the car is stuck. The road may be left."""

    def __init__(
        self, address: str, gearbox: CarSpec, angles_deg: tuple[float, ...], dt_s: float, steps: int | None
    ) -> None:
        EzPickle.__init__(self, address, gearbox, angles_deg, dt_s, steps)
        super().__init__(steps, dt_s, angles_deg, '{"simulator": "scr"}')
        self._address, self._gearbox, self._racing = address, gearbox, False
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        try:
            parts = urlsplit(f"//{address}")
            self._socket.connect((parts.hostname or "localhost", parts.port or CHAMPIONSHIP.port))
        except (OSError, ValueError) as error:
            self._socket.close()
            raise DriveError(f"{address} is no server's address ({error}): give HOST:PORT") from None
        self._recent_m = deque[float](maxlen=STUCK_STEPS + 1)

    def close(self) -> None:
        self._socket.close()

    def _begin(self) -> Observation:
        if self._racing:
            self._socket.send(messages.compose({"meta": [1]}))
        request, deadline_s = b"SCR" + messages.compose({"init": self.layout.angles_deg}), time.monotonic() + PATIENCE_S
        while not self._identified_by(request):
            if time.monotonic() > deadline_s:
                raise DriveError(f"no SCR server answers at {self._address}: start its race first")
        self._socket.settimeout(GRID_PATIENCE_S)
        if (readings := self._receive()) is None:
            raise DriveError(f"the server at {self._address} ended the race at once: start another")
        self._socket.settimeout(PATIENCE_S)
        self._racing = True
        self._recent_m.clear()
        return {"sensors": readings}

    def _identified_by(self, request: bytes) -> bool:
        self._socket.settimeout(RETRY_S)
        try:
            self._socket.send(request)
            while not self._socket.recv(messages.MAX_BYTES).startswith(messages.IDENTIFIED[:-1]):
                pass  # the rest of the last race
            return True
        except TimeoutError:
            return False
        except OSError:
            time.sleep(RETRY_S)
            return False

    def _drive(self, controls: tuple[float, float, float]) -> tuple[Observation, str | None]:
        """Hold the controls for as many of the server's steps as make one of ours."""
        readings, elapsed_s = self._seen["sensors"], 0.0
        while elapsed_s < 0.95 * self.layout.dt_s:
            gear = self._gearbox.gear_for(readings[INDEX["speedX"]] / 3.6, int(readings[INDEX["gear"]]))
            values = (*controls, gear, 0, messages.NO_FOCUS, 0)
            names = "steer", "accel", "brake", "gear", "clutch", "focus", "meta"
            self._socket.send(messages.compose({name: [value] for name, value in zip(names, values, strict=True)}))
            if (following := self._receive()) is None:
                self._racing = False
                return {"sensors": readings}, "finished"
            gained_s = following[INDEX["curLapTime"]] - readings[INDEX["curLapTime"]]
            elapsed_s += gained_s if gained_s >= 0 else following[INDEX["curLapTime"]]  # a new lap's clock
            readings = following
        if readings[INDEX["curLapTime"]] > 0:  # not in the countdown
            self._recent_m.append(readings[INDEX["distRaced"]])
        stuck = len(self._recent_m) > STUCK_STEPS and self._recent_m[-1] - self._recent_m[0] < STUCK_M
        return {"sensors": readings}, "stuck" if stuck else None

    def _receive(self) -> np.ndarray | None:
        """The newest state, or None at the end of the race. A server does not wait, so older ones may have queued."""
        newest = None
        while newest is None or select.select([self._socket], [], [], 0)[0]:
            try:
                datagram = self._socket.recv(messages.MAX_BYTES)
            except OSError:
                raise DriveError(f"the SCR server at {self._address} has stopped answering: start it again") from None
            if datagram.startswith((messages.SHUTDOWN[:-1], messages.RESTART[:-1])):
                return None
            if (readings := messages.to_readings(messages.parse(datagram))) is not None:
                newest = readings
        return newest
