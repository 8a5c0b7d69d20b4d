"""Both scripts lap every road track in every car, alone. Run as `python -m tools.scripted`; it goes on after a stop."""

import zlib
from functools import partial
from itertools import product

import numpy as np

from recorder.console import with_progress
from tools.experiment import remembered
from torcs_sim.drivers import DRIVERS
from torcs_sim.env import STUCK_M, STUCK_STEPS, TorcsEnv
from torcs_sim.install import find_torcs
from torcs_sim.race import Setup

SCRIPTS = "scripted", "keys"
GETAWAY_M, BEFORE_LINE_M = 50.0, 25.0


def trial(env: TorcsEnv, car: str, script: str, standing: bool = False) -> dict:
    """A lap from a rolling start anywhere, or a getaway from the grid.

    The scripts need no observation, so it steps the race itself, which is much quicker than stepping `env`.
    """
    race, track = env.race, env.race.track
    rng = np.random.default_rng(zlib.crc32(f"{track.name} {car} {script}".encode()))
    starts = env.task.grid(rng, car, 0, BEFORE_LINE_M) if standing else env.task.starts(rng, car, 0)
    race.start(Setup(track.name, starts))
    driver, covered_m, past_edge_m, outcome = DRIVERS[script](env, None, rng), [0.0], -np.inf, None
    while not outcome:
        race.advance(driver({}).tolist())
        covered_m.append(race.covered_m[0])
        past_edge_m = max(past_edge_m, abs(race.cars[0].offset_m) - track.width_m / 2)
        if race.cars[0].collided:
            outcome = "collision"
        elif past_edge_m > env.task.verge_m:
            outcome = "off_road"
        elif len(covered_m) > STUCK_STEPS and covered_m[-1] - covered_m[-1 - STUCK_STEPS] < STUCK_M:
            outcome = "stuck"
        elif covered_m[-1] >= (GETAWAY_M if standing else track.length_m):
            outcome = "finished"
    return {"outcome": outcome, "along_m": race.cars[0].along_m, "time_s": race.time_s, "past_edge_m": past_edge_m}


def main() -> None:
    install = find_torcs()
    tracks = sorted(name for name, path in install.tracks.items() if path.parents[1].name == "road")
    results: dict[str, dict[str, dict]] = {"laps": {}, "getaways": {}}
    for track in with_progress(tracks, "Tracks", len(tracks)):
        with TorcsEnv("lap", track, observe="sensors") as env:
            for kind, car, script in product(results, sorted(install.cars), SCRIPTS):
                name, work = f"{track}/{car}-{script}", partial(trial, env, car, script, standing=kind == "getaways")
                results[kind][name] = remembered(f"scripted/{kind}/{name}", work)
    for kind, trials in results.items():
        finished = [each for each in trials.values() if each["outcome"] == "finished"]
        clean = sum(each["past_edge_m"] <= 0 for each in finished)
        print(f"{len(finished)} of {len(trials)} {kind} finished, {clean} of them without leaving the asphalt")
        for name, each in trials.items():
            if each["outcome"] != "finished":
                print(f"  {name}: {each['outcome']} at {each['along_m']:.0f} m, after {each['time_s']:.0f} s")


if __name__ == "__main__":
    main()
