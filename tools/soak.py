"""A long haul for the game: every track and car, many steps and resets, and workers killed in mid-drive.

Run as `python -m tools.soak [PART ...]`. It saves each part's result, and skips those that are done.
"""

import argparse
import os
import random
import threading
import time
from pathlib import Path

import numpy as np

from recorder.loop import drive
from recorder.workers import Workers
from tools.experiment import remembered
from torcs_sim.drivers import ScriptedDriver
from torcs_sim.env import TorcsEnv
from torcs_sim.install import find_torcs

TENTHS = 10


def everything(share: float = 1.0) -> dict[str, int]:
    """Each track and each car must load, drive for 2 s and draw a picture that changes."""
    install = find_torcs()
    tracks, cars = (sorted(names)[:: round(1 / share)] for names in (install.tracks, install.cars))
    for place in [*({"track": track} for track in tracks), *({"car": car} for car in cars)]:
        with TorcsEnv("lap", traffic=0, steps=20, **place) as env:
            driven = _scripted(env, 0)
        frames = driven.seen("frame")
        assert driven.infos[-1]["distance_m"] > 10, place
        assert frames.std() > 10 and (frames[0] != frames[-1]).mean() > 0.3, place
    return {"tracks": len(tracks), "cars": len(cars)}


def endurance(share: float = 1.0) -> dict[str, list[float]]:
    """A million steps in 20,000 episodes. One episode in 100 is drawn, in a second game."""
    episodes, memory_mb, step_ms = round(20_000 * share / TENTHS), [], []
    with TorcsEnv("pass", steps=50, observe="sensors") as plain, TorcsEnv("pass", steps=50) as drawn:
        for tenth in range(TENTHS):
            began_s, steps = time.perf_counter(), 0
            for episode in range(episodes):
                env = plain if episode % 100 else drawn
                env.reset(seed=tenth * episodes + episode)
                steps += len([env.step(np.array([0, 0.2, 0])) for _ in range(50)])
            step_ms.append(round(1000 * (time.perf_counter() - began_s) / steps, 3))
            pids = os.getpid(), plain.race.engine.process.pid, drawn.race.engine.process.pid
            pages = sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in pids)
            memory_mb.append(round(pages * os.sysconf("SC_PAGE_SIZE") / 1e6, 1))
    return {"memory_mb": memory_mb, "step_ms": step_ms}


def kills(share: float = 1.0) -> dict[str, int]:
    """Each episode's game is killed once, at a random moment, and must give what it gives in peace."""
    count, killed = round(100 * share), set()

    def work(env: TorcsEnv, seed: int) -> bytes:
        if seed not in killed:
            killed.add(seed)
            threading.Timer(random.Random(seed).uniform(0, 0.05), env.race.engine.process.kill).start()
            while True:
                _scripted(env, seed)
        return _scripted(env, seed).seen("sensors").tobytes()

    with Workers(lambda: TorcsEnv("pass", observe="sensors"), 2) as workers:
        under_fire = list(workers.map(work, range(count)))
        assert under_fire == list(workers.map(work, range(count)))
    return {"kills": len(killed)}


def _scripted(env: TorcsEnv, seed: int):
    return drive(env, ScriptedDriver(env, "left", np.random.default_rng(seed)), seed)


def main() -> None:
    parts = {part.__name__: part for part in (everything, endurance, kills)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}; all if none is named")
    for name in parser.parse_args().parts or parts:
        print(name, remembered(f"soak/{name}", parts[name]))


if __name__ == "__main__":
    main()
