"""The recorder's real window under Xvfb, with a key pressed now and then."""

import os
import tempfile
import threading
import time
from pathlib import Path
from unittest import mock

import numpy as np

from drive_imitate import RecordConfig, record_demos
from recorder.viewing.window import Window
from tools.benchmark.timing import Rows
from tools.virtual_screen import Screen, virtual_screen
from torcs_sim.env import TorcsEnv

WORKLOADS = {"turn": {"mode": "turn"}, "lap in traffic": {"mode": "lap"}}
STEPS, EPISODES = 30, 4


class _Log:
    """Notes when each frame is shown, each key is down, and each action reaches the car."""

    def __init__(self) -> None:
        self.frames: list[tuple[float, bool, int, int]] = []  # when, moving, the picture's width, and its hash
        self.braked_s: list[float] = []
        self.pressed_s: list[float] = []
        self.done = threading.Event()

    def show(self, window: Window, picture: np.ndarray, moving: bool, real=Window.show) -> None:
        real(window, picture, moving)
        self.frames.append((time.perf_counter(), moving, picture.shape[1], hash(picture[::8, ::8].tobytes())))

    def step(self, env: TorcsEnv, action: np.ndarray, real=TorcsEnv.step) -> tuple:
        if action[2] > 0.15:
            self.braked_s.append(time.perf_counter())
        return real(env, action)

    def tap_the_brake(self, screen: Screen) -> None:
        screen.press("Return", when="Ready")
        while not self.done.wait(0.53):
            if self.frames[-1][1]:
                screen.xdotool("key", "--delay", 0, "Down")
                self.pressed_s.append(time.perf_counter())
            else:
                screen.xdotool("key", "Return")  # keeps an episode that left the road


def _record(settings: dict) -> _Log:
    log = _Log()
    with (
        virtual_screen() as screen,
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, DISPLAY=screen.display),
        mock.patch.object(Window, "show", lambda *arguments, **keywords: log.show(*arguments, **keywords)),
        mock.patch.object(TorcsEnv, "step", lambda *arguments: log.step(*arguments)),
    ):
        (hand := threading.Thread(target=log.tap_the_brake, args=[screen])).start()
        record_demos(RecordConfig(episodes=EPISODES, steps=STEPS, seed=0, out=Path(folder), **settings))
        log.done.set()
        hand.join()
    return log


def measure() -> Rows:
    for name, settings in WORKLOADS.items():
        log = _record(settings)
        shown_s, moving, widths, pictures = map(np.array, zip(*log.frames, strict=True))
        driving, gaps_s = moving[1:] & moving[:-1], np.diff(shown_s)
        rate = (pictures[1:] != pictures[:-1])[driving].sum() / gaps_s[driving].sum()
        yield (
            f"window, {name}",
            f"{rate:.1f} distinct frames a second, drawn about {np.median(widths[moving]):.0f} pixels wide",
        )
        after_first_s = gaps_s[moving.argmax() :][~driving[moving.argmax() :]]
        yield "longest wait for a frame between episodes", f"{after_first_s.max():.3f} s"
        still_driving = [each for each in log.pressed_s if moving[shown_s.searchsorted(each) :][:4].sum() == 4]
        delays_s = [min(each for each in log.braked_s if each > pressed - 0.01) - pressed for pressed in still_driving]
        yield (
            "from key to car",
            f"{np.mean(delays_s):.3f} s on average, and at most {max(delays_s):.3f} s, of {len(delays_s)} presses",
        )
