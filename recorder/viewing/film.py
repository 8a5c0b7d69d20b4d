"""Watching into a video."""

from collections.abc import Callable
from typing import Any

import numpy as np

from recorder.mp4 import Mp4
from recorder.viewing.hud import Hud, as_surface
from recorder.viewing.spectator import FRAMES_PER_S, Spectator
from torcs_sim.engine.protocol import Camera
from torcs_sim.env import ROAD_CAMERA
from torcs_sim.race import STEP_S

CAMERA = Camera(512, 384)


class Film:
    """A watcher that needs no screen. `finish` returns the MP4 of all the episodes that it has seen."""

    def __init__(self, track: str, chase: bool = False) -> None:
        self.hud = Hud()
        self.caption: Callable[[], str] = str
        self._spectator = Spectator(track, CAMERA._replace(chase=chase))
        self._video = Mp4(CAMERA.width, CAMERA.height, FRAMES_PER_S)

    def start(self, observation: Any, info: dict[str, Any]) -> bool:
        self._spectator.start(observation, info)
        return True

    def step(self, action: np.ndarray, observation: Any, info: dict[str, Any]) -> bool:
        self.hud.action, self.hud.status = action, [self.caption(), f"{self._spectator.race.time_s + STEP_S:.1f} s"]
        for picture in self._spectator.step(action, observation):
            # The surface shares the picture's memory.
            self.hud.draw(as_surface(picture), self._spectator.race, self._spectator.speed_mps)
            self._video.add(picture)
        return True

    def finish(self) -> bytes:
        return self._video.finish()

    def close(self) -> None:
        self._spectator.close()


class PlainFilm:
    """For a simulator that cannot be mirrored: the frames that the driver sees."""

    def __init__(self, dt_s: float) -> None:
        rows, columns, _ = ROAD_CAMERA.shape
        self._video = Mp4(columns, rows, round(1 / dt_s))

    def start(self, observation: Any, info: dict[str, Any]) -> bool:
        self._video.add(observation["frame"])
        return True

    def step(self, action: np.ndarray, observation: Any, info: dict[str, Any]) -> bool:
        return self.start(observation, info)

    def finish(self) -> bytes:
        return self._video.finish()
