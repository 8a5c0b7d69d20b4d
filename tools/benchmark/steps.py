"""A step through `gymnasium.make`, against the bare engine driving the same episode."""

from contextlib import closing
from functools import partial

import gymnasium
import numpy as np

from recorder.loop import drive
from tools.benchmark.bare import Bare
from tools.benchmark.timing import Rows, seconds, side_by_side
from torcs_sim.drivers import ScriptedDriver

WORKLOADS = {
    "turn": ("Torcs/Turn-v0", {}),
    "pass": ("Torcs/Pass-v0", {}),
    "lap of wheel-1 in car5-trb1, 6 other cars": (
        "Torcs/Lap-v0",
        {"track": "wheel-1", "car": "car5-trb1", "steps": 200},
    ),
}


def _step_s(env: gymnasium.Env, actions: list[np.ndarray]) -> float:
    env.reset(seed=0)
    return seconds(lambda: [env.step(action) for action in actions]) / len(actions)


def measure() -> Rows:
    for observe, floor, rounds in (("camera", "physics and render", 5), ("sensors", "physics", 25)):
        for name, (env_id, settings) in WORKLOADS.items():
            with gymnasium.make(env_id, observe=observe, **settings) as env:
                driven = drive(env, ScriptedDriver(env.unwrapped, None, np.random.default_rng(0)), seed=0)
                with closing(Bare(driven.infos[0]["setup"], driven.actions)) as bare:
                    timers = partial(_step_s, env, driven.actions), partial(bare.step_s, draw=observe == "camera")
                    ours_s, bare_s = side_by_side(*timers, rounds=rounds)
            yield (
                f"{observe} step: {name}",
                f"{ours_s * 1e3:.2f} ms, {ours_s / bare_s:.2f}× {floor} ({bare_s * 1e3:.2f} ms)",
            )
