"""The UDP ports of SCR servers, on loopback."""

import contextlib
import socket
import time

from torcs_sim.errors import DriveError

LOOPBACK = "127.0.0.1"
MAX_PORT = 65_535


class Ports(contextlib.ExitStack):
    """Those of one `serve-scr`. No other can take them until this closes, even while no game listens on them."""

    def __init__(self) -> None:
        super().__init__()
        self._reserved = {0}  # which stands for any that is free

    def listen(self, port: int, patience_s: float = 0.0) -> socket.socket:
        """`patience_s` is for a game that has been told to stop and still holds the port."""
        if not 0 <= port <= MAX_PORT:
            raise DriveError(f"there is no UDP port {port}: choose one up to {MAX_PORT:,}")
        try:
            self._reserve(port)
            return _bind(port, time.monotonic() + patience_s)
        except OSError as error:
            way_out = "stop what has it, or choose another with --port"
            raise DriveError(f"UDP port {port} cannot be used ({error.strerror}): {way_out}") from None

    def _reserve(self, port: int) -> None:
        """By a name that, like the port, belongs to the network namespace and goes with its process."""
        if port not in self._reserved:
            self.enter_context(socket.socket(socket.AF_UNIX)).bind(f"\0drive-imitate-scr-{port}")
            self._reserved.add(port)


def _bind(port: int, deadline_s: float) -> socket.socket:
    listener = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    while True:
        try:
            listener.bind((LOOPBACK, port))
            return listener
        except OSError:
            if time.monotonic() >= deadline_s:
                listener.close()
                raise
            time.sleep(0.02)
