"""A drive in real time with a person in front of it: playing, waiting, pausing and calibrating."""

import math
import time
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from recorder.folder import TaskKind
from recorder.viewing.controls import Command, Controls
from recorder.viewing.gamepad import PROMPTS, Travel, furthest_moved
from recorder.viewing.window import Window

COUNT_S = 0.6
PAUSES = (Command.PAUSE, Command.LOST_FOCUS, Command.UNPLUGGED)


class Cockpit:
    """Deals with pausing and calibrating itself. Methods return the first of the `wanted` commands given, or None.

    Quitting is always wanted.
    """

    def __init__(self, title: str, task: TaskKind, shows_policy_frame: bool = True, chase: bool = False) -> None:
        self.window = Window(title, task, chase)
        self.hud = self.window.hud
        self.controls = Controls()
        self._shows_policy_frame = shows_policy_frame

    def place(self, observation: Any, info: dict[str, Any]) -> None:
        """Show the start of an episode."""
        self._picture = self.window.spectator.start(observation, info)
        self.hud.action = np.zeros(3)
        self._inset(observation)

    def play(self, action: np.ndarray, observation: Any, wanted: Collection[str]) -> str | None:
        """Show one step, which takes as long as the step does."""
        self.hud.action, self.hud.message = action, []
        for picture in self.window.spectator.step(action, observation):
            self.window.show(picture, moving=True)
        self._picture = picture
        self._inset(observation)
        command = self._next_command({*wanted, *PAUSES, Command.CALIBRATE})
        if command in (*PAUSES, Command.CALIBRATE):
            return self._interruption(command, wanted) or self.count_down(wanted)
        return command

    def count_down(self, wanted: Collection[str], note: str = "") -> str | None:
        number = 3
        while number:
            if not self.controls.focused:  # it may have been lost at a prompt, where nothing needs pausing
                self.controls.commands.append(Command.LOST_FOCUS)
            command = self._hold([str(number), *[note] * bool(note)], {*wanted, *PAUSES, Command.CALIBRATE}, COUNT_S)
            number -= 1
            if command in (*PAUSES, Command.CALIBRATE):
                command, number = self._interruption(command, wanted), 3
            if command:
                return command
        self.controls.forget_taps()
        return None

    def ask(self, message: list[str], wanted: Collection[str], seconds: float = math.inf) -> str | None:
        """Stand still with a message, until a command or for `seconds`."""
        while (command := self._hold(message, {*wanted, Command.CALIBRATE}, seconds)) == Command.CALIBRATE:
            self._calibrate()
        return command

    def show_until(self, message: list[str], done: Callable[[], bool]) -> None:
        """Stand still for a moment. Commands given meanwhile stay queued for whatever comes next."""
        self.hud.message = message
        while not done():
            self.window.show(self._picture, moving=False)
            self.controls.poll()

    def close(self) -> None:
        self.window.close()

    def _inset(self, observation: Any) -> None:
        self.hud.policy_frame = observation["frame"] if self._shows_policy_frame else None

    def _interruption(self, cause: str | None, wanted: Collection[str]) -> str | None:
        if cause == Command.CALIBRATE:
            self._calibrate()
        reason = [str(cause)] if cause in (Command.LOST_FOCUS, Command.UNPLUGGED) else []
        command = self.ask(["Paused", *reason, "Space goes on"], {*wanted, Command.PAUSE, Command.CONFIRM})
        return None if command in (Command.PAUSE, Command.CONFIRM) else command

    def _hold(self, message: list[str], wanted: Collection[str], seconds: float = math.inf) -> str | None:
        self.hud.message = message
        end_s = time.perf_counter() + seconds
        while not (command := self._next_command(wanted)) and time.perf_counter() < end_s:
            self.window.show(self._picture, moving=False)
        return command

    def _next_command(self, wanted: Collection[str]) -> str | None:
        self.controls.poll()
        while self.controls.commands:
            if (command := self.controls.commands.popleft()) == Command.QUIT or command in wanted:
                return command
        return None

    def _calibrate(self) -> None:
        """Learn which axis is which by watching each being moved."""
        gamepads, calibration = self.controls.gamepads, dict[str, Travel]()

        def confirmed(prompt: str) -> bool:
            message = [prompt, "Then press Enter, or the controller's first button. R skips the calibration."]
            command = self._hold(message, (Command.CONFIRM, Command.REDO, Command.UNPLUGGED))
            if command == Command.QUIT:
                self.controls.commands.appendleft(command)
            return command == Command.CONFIRM

        if not gamepads.positions() or not confirmed("Let go of the sticks and pedals"):
            return
        rest = gamepads.positions()
        for name, prompt in PROMPTS.items():
            while name not in calibration:
                if not confirmed(f"{prompt}, and hold it"):
                    return
                travel = furthest_moved(rest, gamepads.positions())
                if travel and not any(travel.overlaps(earlier) for earlier in calibration.values()):
                    calibration[name] = travel
        gamepads.remember(calibration)
