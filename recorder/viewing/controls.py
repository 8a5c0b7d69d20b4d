"""A person's hands: the window's key events and the gamepads, as commands and as a driver."""

from collections import deque
from enum import StrEnum
from typing import Any

import numpy as np
import pygame

from recorder.viewing.gamepad import Gamepads
from torcs_sim.keyboard import Keys, smooth_keys


class Command(StrEnum):
    """A digit key gives its digit instead."""

    CONFIRM = "confirm"
    REDO = "redo"
    UNDO = "undo"
    PRACTICE = "practice"
    PAUSE = "pause"
    CALIBRATE = "calibrate"
    QUIT = "quit"
    LOST_FOCUS = "The window lost the keyboard"
    UNPLUGGED = "A controller was unplugged"


# By place on the keyboard, so that W, A, S and D keep their shape and digits need no shift on any layout.
DRIVING_KEYS = {
    "left": {pygame.KSCAN_LEFT, pygame.KSCAN_A},
    "right": {pygame.KSCAN_RIGHT, pygame.KSCAN_D},
    "accelerate": {pygame.KSCAN_UP, pygame.KSCAN_W},
    "brake": {pygame.KSCAN_DOWN, pygame.KSCAN_S},
}
DIGIT_KEYS = {getattr(pygame, f"KSCAN_{pad}{digit}"): str(digit) for digit in range(10) for pad in ("", "KP_")}
COMMAND_KEYS = {
    pygame.K_RETURN: Command.CONFIRM,
    pygame.K_KP_ENTER: Command.CONFIRM,
    pygame.K_r: Command.REDO,
    pygame.K_u: Command.UNDO,
    pygame.K_t: Command.PRACTICE,
    pygame.K_SPACE: Command.PAUSE,
    pygame.K_p: Command.PAUSE,
    pygame.K_c: Command.CALIBRATE,
    pygame.K_ESCAPE: Command.QUIT,
}
BUTTONS = {0: Command.CONFIRM, 1: Command.REDO, 2: Command.PAUSE}


class Controls:
    def __init__(self) -> None:
        self.gamepads = Gamepads()
        self.commands: deque[str] = deque()
        self.focused = True
        self._held: set[int] = set()
        self._tapped: set[int] = set()  # since the last action, so that a press shorter than a step counts

    def poll(self) -> None:
        for event in pygame.event.get():
            if command := self._take(event):
                self.commands.append(command)

    def forget_taps(self) -> None:
        self._tapped.clear()

    def touched(self) -> bool:
        """Whether the person is steering or pressing a pedal."""
        return any(self._keys()) or bool(self.gamepads.action(0).any())

    def __call__(self, observation: Any) -> np.ndarray:
        """Drive. Keys ease on from the last action, whoever took it; a gamepad in use overrides them."""
        self.poll()
        speed_mps, previous = float(observation["aux"][0]), observation["aux"][3:6]
        keys, analogue = self._keys(), self.gamepads.action(speed_mps)
        self.forget_taps()
        return analogue if analogue.any() and not any(keys) else smooth_keys(keys, previous, speed_mps)

    def _keys(self) -> Keys:
        return Keys(**{name: bool(places & (self._held | self._tapped)) for name, places in DRIVING_KEYS.items()})

    def _take(self, event: pygame.Event) -> str | None:
        match event.type:
            case pygame.QUIT:
                return Command.QUIT
            case pygame.KEYDOWN:
                self._held.add(event.scancode)
                self._tapped.add(event.scancode)
                return DIGIT_KEYS.get(event.scancode) or COMMAND_KEYS.get(event.key)
            case pygame.KEYUP:
                self._held.discard(event.scancode)
            case pygame.WINDOWFOCUSLOST:
                self.focused = False
                return Command.LOST_FOCUS
            case pygame.WINDOWFOCUSGAINED:
                self.focused = True
            case pygame.JOYBUTTONDOWN:
                return BUTTONS.get(event.button)
            case pygame.JOYDEVICEADDED:
                self.gamepads.plug_in(event.device_index)
                return Command.CALIBRATE if self.gamepads.need_calibration else None
            case pygame.JOYDEVICEREMOVED:
                self.gamepads.unplug(event.instance_id)
                return Command.UNPLUGGED
        return None
