"""Gamepads, wheels and pedals, and their remembered calibration."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pygame

from recorder.files import write_whole
from torcs_sim.keyboard import steer_limit

STICK_DEAD_ZONE, WHEEL_DEAD_ZONE = 0.08, 0.01  # of an axis's travel; pedals use the first
MIN_TRAVEL = 0.2
PROMPTS = {
    "left": "Steer fully left",
    "right": "Steer fully right",
    "accelerate": "Press the accelerator fully",
    "brake": "Press the brake fully",
}

Positions = Mapping[tuple[str, int], float]  # by device and axis


class Travel(NamedTuple):
    """One direction of one axis. Pedals may be a device of their own, share an axis, or run backwards."""

    device: str
    axis: int
    rest: float
    full: float

    def share(self, positions: Positions, dead_zone: float) -> float:
        moved = (positions.get((self.device, self.axis), self.rest) - self.rest) / (self.full - self.rest)
        return min(1.0, max(0.0, (moved - dead_zone) / (1 - dead_zone)))

    def overlaps(self, other: Travel) -> bool:
        return self[:2] == other[:2] and (self.full > self.rest) == (other.full > other.rest)


def furthest_moved(rest: Positions, now: Positions) -> Travel | None:
    moved = {key: abs(now[key] - rest[key]) for key in rest.keys() & now.keys()}
    key = max(moved, key=moved.__getitem__, default=None)
    return Travel(*key, rest[key], now[key]) if key and moved[key] >= MIN_TRAVEL else None


def calibration_file() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "drive-imitate", "controllers.json")


class Gamepads:
    """Everything that is plugged in, as one set of controls."""

    def __init__(self) -> None:
        pygame.joystick.init()
        self._devices: dict[int, pygame.joystick.JoystickType] = {}
        try:
            stored = json.loads(calibration_file().read_bytes())
            self._calibrations = [{name: Travel(*each[name]) for name in PROMPTS} for each in stored]
        except OSError, ValueError, TypeError, KeyError:  # none yet, or spoilt: a new one takes seconds
            self._calibrations = []

    def plug_in(self, index: int) -> None:
        device = pygame.joystick.Joystick(index)
        self._devices[device.get_instance_id()] = device

    def unplug(self, instance: int) -> None:
        self._devices.pop(instance, None)

    def positions(self) -> Positions:
        devices = self._devices.values()
        return {(each.get_guid(), axis): each.get_axis(axis) for each in devices for axis in range(each.get_numaxes())}

    @property
    def calibration(self) -> dict[str, Travel] | None:
        """The newest one whose devices are all here."""
        present = {each.get_guid() for each in self._devices.values()}
        usable = (each for each in self._calibrations if {travel.device for travel in each.values()} <= present)
        return next(usable, None)

    @property
    def need_calibration(self) -> bool:
        return self.calibration is None and bool(self.positions())

    def remember(self, calibration: dict[str, Travel]) -> None:
        def devices(each: dict[str, Travel]) -> set[str]:
            return {travel.device for travel in each.values()}

        self._calibrations = [
            calibration,
            *(each for each in self._calibrations if devices(each) != devices(calibration)),
        ]
        write_whole(calibration_file(), json.dumps(self._calibrations).encode())

    def action(self, speed_mps: float) -> np.ndarray:
        """A stick's short travel is scaled down with speed, as keys are. A wheel steers as it is turned."""
        if (calibration := self.calibration) is None:
            return np.zeros(3, np.float32)
        positions = self.positions()
        steering = next(each for each in self._devices.values() if each.get_guid() == calibration["left"].device)
        is_wheel = "wheel" in steering.get_name().lower()
        dead_zone, lock = (WHEEL_DEAD_ZONE, 1.0) if is_wheel else (STICK_DEAD_ZONE, steer_limit(speed_mps))
        left, right = (calibration[name].share(positions, dead_zone) for name in ("left", "right"))
        pedals = (calibration[name].share(positions, STICK_DEAD_ZONE) for name in ("accelerate", "brake"))
        return np.array([lock * (left - right), *pedals], np.float32)
