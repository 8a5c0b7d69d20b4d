"""The window, and the clock that keeps it in real time."""

import os
import time

import numpy as np
import pygame

from recorder.folder import TaskKind
from recorder.viewing.hud import Hud, as_surface
from recorder.viewing.spectator import FRAMES_PER_S, Bystander, Spectator
from torcs_sim.engine.protocol import Camera
from torcs_sim.errors import DriveError

FIRST_SIZE = 800, 600
CAMERA = Camera(1280, 960, fast=True)
FRAME_S = 1 / FRAMES_PER_S
BUSY_SHARE = 0.6  # of a frame's time; the rest is for the step itself, and for slow frames
MIN_SCALE, FIRST_SCALE = 0.15, 0.3
MAX_LAG_S = 0.1  # a shorter delay is caught up; after a longer one, hurrying would only startle the driver


def has_screen() -> bool:
    drivers = [
        name for name, variable in (("x11", "DISPLAY"), ("wayland", "WAYLAND_DISPLAY")) if os.environ.get(variable)
    ]
    if not drivers:
        return False
    os.environ.setdefault("SDL_VIDEODRIVER", ",".join(drivers))  # or SDL tries the others too, and they complain
    try:
        pygame.display.init()
    except pygame.error:
        return False
    return pygame.display.get_driver() not in ("offscreen", "dummy")


def require_screen(way_out: str) -> None:
    if not has_screen():
        raise DriveError(
            f"there is no screen to open a window on: run this on a desktop or over `ssh -X`, or {way_out}"
        )


class Window:
    """Shows a spectator's pictures 30 times a second, and has them drawn smaller rather than later."""

    def __init__(self, title: str, task: TaskKind, chase: bool = False) -> None:
        self.hud, self._title = Hud(), title
        self.spectator = (
            Spectator(task.track, CAMERA._replace(chase=chase))
            if task.simulator == "torcs" and task.track
            else Bystander(task.dt_s)
        )
        self.spectator.scale = FIRST_SCALE
        os.environ.setdefault("SDL_FRAMEBUFFER_ACCELERATION", "0")  # without a GPU, OpenGL only slows the copy down
        pygame.display.set_caption(title)
        pygame.display.set_mode(FIRST_SIZE, pygame.RESIZABLE)
        self._due_s = self._shown_s = time.perf_counter()

    def show(self, picture: np.ndarray, moving: bool) -> None:
        """Wait until the next frame is due, and show this one."""
        screen = pygame.display.get_surface()
        assert screen
        place = pygame.Rect(0, 0, CAMERA.width, CAMERA.height).fit(screen.get_rect())
        if place != screen.get_rect():
            screen.fill("black")
        view = screen.subsurface(place)
        pygame.transform.scale(as_surface(picture).convert(view), place.size, view)
        self.hud.draw(view, self.spectator.race, self.spectator.speed_mps)
        if (
            caption := ": ".join([self._title, *(self.hud.message or self.hud.status)[:1]])
        ) != pygame.display.get_caption()[0]:
            pygame.display.set_caption(caption)

        now_s = time.perf_counter()
        if moving:
            self._fit_scale(now_s - self._shown_s, place.width)
        self._due_s = self._due_s + FRAME_S if now_s < self._due_s + FRAME_S + MAX_LAG_S else now_s
        time.sleep(max(0.0, self._due_s - now_s))
        self._shown_s = time.perf_counter()
        pygame.display.flip()

    def close(self) -> None:
        pygame.display.quit()
        pygame.joystick.quit()
        self.spectator.close()

    def _fit_scale(self, busy_s: float, width: int) -> None:
        """Nudge the picture's size towards what can be drawn in time."""
        nudge = np.clip(1 + 0.1 * (1 - busy_s / (BUSY_SHARE * FRAME_S)), 0.9, 1.02)
        self.spectator.scale = max(MIN_SCALE, min(self.spectator.scale * float(nudge), width / CAMERA.width, 1.0))
