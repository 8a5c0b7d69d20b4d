"""replay-laps --scr: a policy that was trained on sensors, racing on an SCR server."""

import contextlib
from typing import Any

import numpy as np

from drive_imitate.config import ReplayConfig
from drive_imitate.rollouts.code_text import describe_code
from drive_imitate.rollouts.driver import Eyes, PolicyDriver
from drive_imitate.runs.run import Run
from recorder.console import say
from recorder.loop import Driver, drive
from torcs_sim.env import Observation, TorcsEnv
from torcs_sim.errors import DriveError
from torcs_sim.scr.client import ScrEnv
from torcs_sim.scr.remote import INDEX, SensorDriver
from torcs_sim.tasks import DEFAULT_CAR, Lap

ROLLING_MPS = 15.0  # the slowest start that training gives a policy


class Escorted:
    """A script does what the policy has never had to: pull away, unless it is `rolling` or knows how; and come back
    from further than `reach` half widths from the middle."""

    def __init__(self, policy: Driver, script: Driver, rolling: bool, reach: float) -> None:
        self._policy, self._script, self._rolling, self._reach = policy, script, rolling, reach
        self.scripted_steps = 0

    def __call__(self, observation: Observation) -> np.ndarray:
        self._rolling = self._rolling or observation["aux"][0] >= ROLLING_MPS
        if self._rolling and abs(observation["sensors"][INDEX["trackPos"]]) <= self._reach:
            return self._policy(observation)
        self.scripted_steps += 1
        return self._script(observation)


def race_on_server(run: Run, code: np.ndarray, config: ReplayConfig) -> list[dict[str, Any]]:
    spec, endings = run.spec, []
    if spec.observe != "sensors":
        raise DriveError(f"an SCR server sends no picture, and {run.folder} needs one: train with --observe sensors")
    with TorcsEnv(track=spec.track, car=spec.car or DEFAULT_CAR, traffic=0, observe="sensors") as local:
        local.reset(seed=0)
        gearbox, has_learnt_laps = local.race.specs[0], bool(run.styles and run.provenance.get("kept_iteration"))
        reach = 1 + has_learnt_laps * 2 * Lap.verge_m / local.race.track.width_m
    assert config.scr
    say(f"Racing {run.folder}, {describe_code(code, run.policy.codes)}, on the SCR server at {config.scr}")
    with contextlib.closing(ScrEnv(config.scr, gearbox, spec.angles_deg, spec.dt_s, config.steps)) as env:
        for index in range(config.episodes or 1):
            script = SensorDriver(env, None, np.random.default_rng([config.seed, index]))
            policy = PolicyDriver(run.policy.actor(), Eyes(spec, None), code)
            driver = Escorted(policy, script, has_learnt_laps or spec.simulator != "torcs", reach)
            driven = drive(env, driver, 0)
            laps_s = dict.fromkeys(float(each["sensors"][INDEX["lastLapTime"]]) for each in driven.observations)
            times = "".join(f"; a lap in {lap_s:.2f} s" for lap_s in laps_s if lap_s)
            say(
                f"Race {index + 1}: {driven.outcome} after {driven.infos[-1]['distance_m']:.0f} m{times}. "
                f"A script drove {driver.scripted_steps} of {len(driven.actions)} steps, at the start or off the road"
            )
            endings.append(driven.infos[-1] | {"scripted_steps": driver.scripted_steps})
    return endings
