"""drive-imitate doctor."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from drive_imitate.config import DoctorConfig
from feature_cache.devices import find_cuda
from feature_cache.recipe import BACKBONES, cached_weights
from torcs_sim.env import TorcsEnv
from torcs_sim.errors import DriveError
from torcs_sim.install import VERSION, find_torcs

TRACK = "g-track-1"  # one of those that load only with the game's own XML parser
STEPS, LEAST_DISTANCE_M = 10, 5


class Finding(NamedTuple):
    part: str
    works: bool
    needed: bool  # for training from the camera
    words: str  # what was found; or what is wrong, and the fix


def doctor(config: DoctorConfig) -> list[Finding]:
    """Print a line for each part. If one that training needs is broken, raise a `DriveError` after the last."""
    checks: dict[str, tuple[Callable[[], str], bool]] = {
        "TORCS": (_game, True),
        "EGL": (_pictures, True),
        "weights": (_weights, False),
        "CUDA": (_cuda, False),
        "screen": (_screen, False),
        "gamepads": (_gamepads, False),
    }
    findings = []
    for part, (check, needed) in checks.items():
        try:
            findings.append(Finding(part, True, needed, check()))
        except DriveError as error:
            findings.append(Finding(part, False, needed, str(error)))
        print(f"{part:9}{'ok' if findings[-1].works else 'BROKEN' if needed else 'absent':7}{findings[-1].words}")
    if broken := [each.part for each in findings if each.needed and not each.works]:
        raise DriveError(f"{' and '.join(broken)} will not work: apply the first fix above, and run this again")
    return findings


def _game() -> str:
    install = find_torcs()
    with TorcsEnv("lap", TRACK, traffic=0, observe="sensors") as env:
        env.reset(seed=0)  # which checks the structures' layout
        for _ in range(STEPS):
            info = env.step(np.array([0, 0.5, 0], np.float32))[-1]
    if not (distance_m := info["distance_m"]) > LEAST_DISTANCE_M:
        raise DriveError(f"a car drove only {distance_m:.1f} m on {TRACK}: reinstall the stock torcs package")
    contents = f"{len(install.tracks)} tracks, {len(install.cars)} cars and {len(install.robots)} robots"
    return f"{VERSION} in {install.lib}, with {contents}; drove {distance_m:.0f} m on {TRACK}"


def _pictures() -> str:
    with TorcsEnv("turn", observe="camera") as env:
        frame = env.reset(seed=0)[0]["frame"]
    if not frame.std():
        raise DriveError(f"{env.race.engine.renderer} draws nothing: set LIBGL_ALWAYS_SOFTWARE=1")
    return f"{env.race.engine.renderer} draws the game"


def _weights() -> str:
    if not (path := cached_weights(BACKBONES["resnet18"].hub_repository)):
        raise DriveError(
            "ResNet-18's will come from huggingface.co at first use: stay online for that, or pass --weights"
        )
    return f"ResNet-18's are in {path}"


def _cuda() -> str:
    if not (cuda := find_cuda()).usable:
        raise DriveError(f"{cuda.description}: the CPU will do")
    return cuda.description


def _screen() -> str:
    from recorder.viewing.window import require_screen  # pygame is slow to import

    require_screen("use --driver scripted and --video")
    return "a window can be opened"


def _gamepads() -> str:
    import pygame

    pygame.joystick.init()
    if not (names := [pygame.joystick.Joystick(index).get_name() for index in range(pygame.joystick.get_count())]):
        raise DriveError(
            "none is seen: the keyboard will do; or plug one in, and make sure that you can read /dev/input"
        )
    return ", ".join(names)
