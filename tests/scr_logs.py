"""Drives in our own simulator, as an SCR client would log them."""

from contextlib import closing
from functools import cache

import numpy as np

from recorder.config import ImportConfig
from recorder.episode_file import read_episode
from recorder.importing.command import import_demos
from torcs_sim import autopilot, sensors
from torcs_sim.engine.protocol import TICK_S, Start
from torcs_sim.race import Race, Setup
from torcs_sim.scr.messages import SNAKEOIL_ANGLES_DEG

ROW_S = 0.05


@cache
def drive(name="g-track-1", car="car1-trb1", laps=1.0, verge_m=None, angles_deg=SNAKEOIL_ANGLES_DEG):
    """The track, and the log's columns: from the grid, weaving, and with two wheels off the road at `verge_m`."""
    with closing(Race(name, None)) as race:
        track, rows = race.track, []
        race.start(Setup(name, [Start(car, track.length_m - 10, 0, 0)]))
        reader = sensors.Sensors(race, angles_deg)
        reader.restart(from_grid=True)
        while (covered_m := race.covered_m[0]) < laps * track.length_m + 20:
            assert race.time_s < 600, "the car is stuck"
            state, on_verge = race.cars[0], verge_m and 0 < covered_m - verge_m < 80
            line_m = track.width_m * (0.54 if on_verge else 0.2 * np.sin(covered_m / 80))
            accel, brake = autopilot.pedals_for(state, min(35, 0.9 * track.safe_speed_mps(state.along_m)))
            action = autopilot.steer_to_line(track, state, race.specs[0], line_m), min(accel, 0.4), brake
            rows.append([*reader.read(), *action])
            race.advance(action, round(ROW_S / TICK_S))
    columns = dict(zip([*sensors.UNITS, "steer", "accel", "brake"], np.array(rows).T, strict=True))
    return track, without(columns, "opponents")


def imported(source, out="demos", **settings):
    return [read_episode(path) for path in import_demos(ImportConfig(source, source.parent / out, **settings))]


def without(columns, *prefixes):
    return {name: values for name, values in columns.items() if not name.startswith(prefixes)}


def rows_of(columns, rows):
    return {name: values[rows] for name, values in columns.items()}


def noisy(columns):
    """With the championship's noise on the range finders."""
    rng = np.random.default_rng(0)
    ranges = [f"track{index}" for index in range(19)]
    return columns | {name: columns[name] * rng.normal(1, 0.1, len(columns[name])) for name in ranges}


def save(path, columns):
    path.parent.mkdir(exist_ok=True)
    np.savetxt(path, np.column_stack(list(columns.values())), "%.6g", ",", header=",".join(columns), comments="")
    return path
