"""Whether a policy that has learnt laps can finish one."""

from dataclasses import replace

from drive_imitate.rollouts.code_text import describe_code
from drive_imitate.rollouts.collector import Collector
from drive_imitate.runs.run import Run
from feature_cache.config import MachineConfig
from recorder.console import say
from recorder.seeds import Purpose
from torcs_sim.env import MAX_STEPS
from torcs_sim.errors import DriveError

TRIES = 4  # for each code


def require_a_lap(run: Run, config: MachineConfig) -> None:
    """Each code drives validation's starts until it gets round. Say which do not, and refuse the run if none does."""
    spec, distances_m = replace(run.spec, laps=1, steps=MAX_STEPS), []
    codes = failing = [code for number, code in enumerate(run.codes) if number not in run.unused_codes]
    with Collector(spec, run.recipe_on(config), config.workers) as collector:
        for attempt in range(TRIES):
            results = list(
                collector.drive(run.policy.actor(), failing, Purpose.VALIDATION, run.settings.get("seed", 0), attempt)
            )
            failing = [each.rollout.code for each in results if not each.rollout.completed]
            distances_m += [each.telemetry["distance_m"][-1] for each in results]
    if len(failing) < len(codes):
        for code in failing:
            say(f"{describe_code(code, run.policy.codes).capitalize()} finished no lap in {TRIES} tries")
        return
    way_out = (
        "let it learn by driving, without --algo bc"
        if run.settings.get("algo") == "bc"
        else "give more --env-steps, or more laps"
    )
    raise DriveError(
        f"no code finished a lap in {len(distances_m)} tries, and the furthest got {max(distances_m):.0f} m: "
        f"{run.folder} is kept; for a better one, {way_out}"
    )
