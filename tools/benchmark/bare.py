"""The floor: the game's physics and renderer in a plain loop, with no socket, sensors or Gymnasium."""

import json
import math
import os
import subprocess
import sys
import time
from collections.abc import Iterable

import numpy as np

from torcs_sim.engine.client import game_environment
from torcs_sim.engine.view import View
from torcs_sim.engine.world import World
from torcs_sim.env import ROAD_CAMERA
from torcs_sim.install import find_torcs
from torcs_sim.race import TICKS_PER_STEP, Race, Setup


class Bare:
    """One episode, ready to be timed again and again in a process of its own."""

    def __init__(self, setup: str, actions: Iterable[np.ndarray]) -> None:
        race, commands = Race((parsed := Setup.from_json(setup)).track, None), []
        race.start(parsed)
        for action in actions:
            commands.append(race.commands(action.tolist()))
            race.advance(action.tolist())
        race.close()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        environment = game_environment(race.install) | {"LP_NUM_THREADS": "0"}
        self._process = subprocess.Popen([sys.executable, "-m", __name__], env=environment, text=True, **pipes)
        print(json.dumps([setup, commands]), file=self._process.stdin, flush=True)

    def step_s(self, draw: bool) -> float:
        print(int(draw), file=self._process.stdin, flush=True)
        return float(self._process.stdout.readline())

    def close(self) -> None:
        self._process.communicate()


def main() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # the game prints
    text, commands = json.loads(input())
    setup, world = Setup.from_json(text), World(find_torcs())
    world.load_track(setup.track)
    view, pixels = View(world, ROAD_CAMERA), memoryview(bytearray(math.prod(ROAD_CAMERA.shape)))
    for line in sys.stdin:
        world.place_cars(setup.starts)
        draw, began = int(line), time.perf_counter()
        for step in commands:
            world.command(step)
            world.advance(TICKS_PER_STEP)
            if draw:
                view.draw(pixels, 1.0)
        print((time.perf_counter() - began) / len(commands), file=replies, flush=True)


if __name__ == "__main__":
    main()
