"""A person beside the policy in the window."""

from typing import Any

import numpy as np

from drive_imitate.rollouts.driver import PolicyDriver
from drive_imitate.runs.run import Run
from recorder.viewing.cockpit import Cockpit
from recorder.viewing.controls import Command

KEYS = "Digits: code    Arrows or WASD: take the wheel    Enter: hand it back    Space: pause    Esc: quit"


class CoDriver:
    """Watches, switches the policy's code, and may take the wheel. It is both the episode's watcher and its driver."""

    def __init__(self, cockpit: Cockpit, run: Run) -> None:
        self.cockpit, self.quit, self._has_wheel = cockpit, False, False
        self._codes = {str(number): code for number, code in enumerate(run.codes)}
        self._chosen: np.ndarray | None = None  # a code chosen by key stays for later episodes
        cockpit.hud.keys = KEYS

    def beside(self, driver: PolicyDriver) -> CoDriver:
        self._driver = driver
        self.corrected: list[bool] = []
        if self._chosen is not None:
            driver.code = self._chosen
        return self

    def __call__(self, observation: Any) -> np.ndarray:
        self._has_wheel = self._has_wheel or self.cockpit.controls.touched()
        self.corrected.append(self._has_wheel)
        return (self.cockpit.controls if self._has_wheel else self._driver)(observation)

    def start(self, observation: Any, info: dict[str, Any]) -> bool:
        self.cockpit.place(observation, info)
        if self._has_wheel:  # time to let go of the keys, which would otherwise take the wheel again at once
            self.quit = self.cockpit.count_down((), "The policy drives") == Command.QUIT
        self._has_wheel = False
        self.cockpit.controls.forget_taps()
        return not self.quit

    def step(self, action: np.ndarray, observation: Any, info: dict[str, Any]) -> bool:
        driving = self._driver.describe()
        self.cockpit.hud.status = ["You have the wheel" if self._has_wheel else driving]
        command = self.cockpit.play(action, observation, (Command.CONFIRM, *self._codes))
        if command in self._codes:
            self._driver.code = self._chosen = self._codes[command]
        elif command == Command.CONFIRM:
            self._has_wheel = False
            self.cockpit.controls.forget_taps()
        self.quit = command == Command.QUIT
        return not self.quit
