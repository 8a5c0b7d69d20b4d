"""SCR's datagrams: groups such as `(speedX 12.5)(track 4.9 5.1 ...)`, and three fixed words."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from torcs_sim import sensors

IDENTIFIED, RESTART, SHUTDOWN = b"***identified***\0", b"***restart***\0", b"***shutdown***\0"
MAX_BYTES = 65_535
DEFAULT_ANGLES_DEG = tuple(range(-90, 91, 10))  # for a client that asks for none
SNAKEOIL_ANGLES_DEG = (-45, -19, -12, -7, -4, -2.5, -1.7, -1, -0.5, 0, 0.5, 1, 1.7, 2.5, 4, 7, 12, 19, 45)
NO_FOCUS = 360
SIZES = {name: len(list(same)) for name, same in groupby(name.rstrip("0123456789") for name in sensors.UNITS)}
_GROUP = re.compile(rb"\(\s*(\w+)([^()]*)\)")
_LEVELS = np.array([b"%d" % level for level in range(256)], object)

Groups = Mapping[str, Sequence[float]]


class Action(NamedTuple):
    """The defaults are what the competition's server takes for a group that is missing."""

    steer: float = 0.0
    accel: float = 0.0
    brake: float = 0.0
    clutch: float = 0.0
    gear: float = 1
    focus: float = 0  # degrees, or NO_FOCUS
    meta: float = 0  # 1 asks for a restart

    @classmethod
    def of(cls, groups: Groups) -> Action:
        asked = cls(**{name: values[0] for name, values in groups.items() if name in cls._fields and values})
        steer, accel, brake, clutch, gear = np.clip(asked[:5], (-1, 0, 0, 0, -1), (1, 1, 1, 1, 6)).tolist()
        focus = int(asked.focus) if abs(asked.focus) <= 90 else NO_FOCUS
        return cls(steer, accel, brake, clutch, int(gear), focus, asked.meta)


def parse(datagram: bytes) -> dict[str, list[float]]:
    """A group that holds anything but finite numbers counts as missing."""
    groups = {}
    for name, body in _GROUP.findall(datagram):
        try:
            values = list(map(float, body.split()))
        except ValueError:
            continue
        if all(map(math.isfinite, values)):
            groups[name.decode()] = values
    return groups


def compose(groups: Groups, picture: np.ndarray | None = None) -> bytes:
    """With six significant digits and a closing NUL, as the competition's server writes; clients cut the last byte."""
    text = "".join([f"({name}{' %g' * len(values) % tuple(values)})" for name, values in groups.items()]).encode()
    if picture is not None:
        text += b"(img " + b" ".join(_LEVELS[picture[::-1].ravel()].tolist()) + b")"  # the bottom row comes first
    return text + b"\0"


def to_groups(readings: np.ndarray) -> dict[str, list[float]]:
    """From a vector in the order of `sensors.UNITS`."""
    values = iter(readings.tolist())
    return {name: [next(values) for _ in range(size)] for name, size in SIZES.items()}


def to_readings(groups: Groups) -> np.ndarray | None:
    """The reverse, or None if a sensor is missing."""
    if any(len(groups.get(name, ())) != size for name, size in SIZES.items()):
        return None
    return np.array([value for name in SIZES for value in groups[name]], np.float32)
