"""The game process: `python -m torcs_sim.engine SOCKET_FD PIXELS_FD CAMERA_JSON`. It ends when the socket closes."""

import contextlib
import json
import mmap
import sys
from multiprocessing.connection import Connection

from torcs_sim.engine import protocol
from torcs_sim.engine.protocol import ADVANCE_HEADER, CAR_STATE, COMMAND, Camera, Grid, Start
from torcs_sim.engine.view import View
from torcs_sim.engine.world import World
from torcs_sim.errors import DriveError
from torcs_sim.install import find_torcs


class Server:
    """Answers an `Engine`'s requests."""

    def __init__(self, pixels_fd: int, camera: Camera | None) -> None:
        self.world = World(find_torcs())
        self.view = View(self.world, camera) if camera else None
        self.pixels = memoryview(mmap.mmap(pixels_fd, 0) if camera else b"")
        self.models: list[tuple[str, str]] = []

    def load_track(self, body: bytes) -> bytes:
        if self.view:
            self.view.unload()
        segments = self.world.load_track(body.decode())
        (pole_m,) = self.world.line_up(1, Grid())
        return json.dumps({"segments": segments, "width_m": self.world.track.width, "pole_m": pole_m}).encode()

    def line_up(self, body: bytes) -> bytes:
        cars, grid = json.loads(body)
        return json.dumps(self.world.line_up(cars, Grid(*grid))).encode()

    def place_cars(self, body: bytes) -> bytes:
        placed, *rules = json.loads(body)
        starts = [Start(*fields) for fields in placed]
        models = [(start.car, start.robot) for start in starts]  # each robot has its own paint
        if self.view and models != self.models:
            self.view.unload()
        self.models = models
        return json.dumps(self.world.place_cars(starts, *rules)).encode()

    def ask(self, body: bytes) -> bytes:
        return json.dumps(self.world.ask(*json.loads(body))).encode()

    def advance(self, body: bytes) -> bytes:
        ticks, scale, viewer = ADVANCE_HEADER.unpack_from(body)
        self.world.command(COMMAND.iter_unpack(body[ADVANCE_HEADER.size :]))
        self.world.advance(ticks)
        if self.view and scale:
            self.view.draw(self.pixels, scale, viewer)
        return b"".join([CAR_STATE.pack(*self.world.state(car)) for car in self.world.cars])


def serve(connection: Connection, pixels_fd: int, camera: Camera | None) -> None:
    try:
        server = Server(pixels_fd, camera)
    except DriveError as error:
        connection.send_bytes(protocol.FAILED + str(error).encode())
        return
    connection.send_bytes(protocol.OK + (server.view.canvas.renderer if server.view else "").encode())
    handlers = {
        protocol.LOAD_TRACK: server.load_track,
        protocol.GRID: server.line_up,
        protocol.PLACE_CARS: server.place_cars,
        protocol.ADVANCE: server.advance,
        protocol.ASK: server.ask,
    }
    while True:
        request = connection.recv_bytes()
        try:
            reply = protocol.OK + handlers[request[:1]](request[1:])
        except DriveError as error:
            reply = protocol.FAILED + str(error).encode()
        connection.send_bytes(reply)


if __name__ == "__main__":
    camera_fields = json.loads(sys.argv[3])
    with contextlib.suppress(EOFError, ConnectionError):
        serve(Connection(int(sys.argv[1])), int(sys.argv[2]), Camera(*camera_fields) if camera_fields else None)
