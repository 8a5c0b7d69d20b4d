"""Whether a policy that has learnt laps can finish one."""

from dataclasses import replace

import numpy as np

from drive_imitate.config import TrainConfig
from drive_imitate.rollouts.fleet import Fleet
from drive_imitate.run import Run
from recorder.seeds import Purpose
from torcs_sim.env import MAX_STEPS
from torcs_sim.errors import DriveError

TRIES = 4  # for each code


def require_a_lap(run: Run, config: TrainConfig) -> None:
    """It drives validation's starts until one code gets round."""
    scenario, distances_m = replace(run.scenario, laps=1, steps=MAX_STEPS), []
    with Fleet(scenario, run.recipe_on(config), config.workers) as fleet:
        for result in fleet.drive(run.policy, np.tile(run.codes, (TRIES, 1)), Purpose.VALIDATION, config.seed):
            if result.completed:
                return
            distances_m.append(result.telemetry["distance_m"][-1])
    way_out = (
        "let it learn by driving, without --algo bc" if config.algo == "bc" else "give more --env-steps, or more laps"
    )
    raise DriveError(
        f"no code finished a lap in {len(distances_m)} tries, and the furthest got {max(distances_m):.0f} m: "
        f"{run.folder} is kept; for a better one, {way_out}"
    )
