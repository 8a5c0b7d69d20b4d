"""Pictures for a log that has none: the game draws the road from each step's place and heading."""

import json
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np

from recorder.importing.log import Maker, aux_of
from recorder.importing.scr_laps import PlacedEpisode
from torcs_sim.engine.protocol import Start
from torcs_sim.env import ROAD_CAMERA
from torcs_sim.errors import DriveError, WorkerLostError
from torcs_sim.race import Race

CLEAR_M = 0.25  # each attempt to get a car out of a barrier moves it this far towards the middle


def drawn(makers: Iterable[Maker], track: str, car: str) -> Iterator[Maker]:
    """One game draws them all, as each is asked for."""
    with closing(Race(track, ROAD_CAMERA)) as race:
        for episode in (episode for make in makers for episode in make()):
            assert isinstance(episode, PlacedEpisode) and episode.sensors and episode.poses is not None
            frames = np.array([_frame(race, car, *pose) for pose in episode.poses.tolist()])
            setup = json.loads(episode.setup or "{}") | {"frames": "drawn", "renderer": race.engine.renderer}
            readings = dict(zip(episode.sensors.units, episode.sensors.values.T, strict=True))
            motion = {
                f"velocity_{axis}": readings[name] / 3.6
                for axis in "yz"
                if (name := f"speed{axis.upper()}") in readings
            }
            motion |= {name: readings[name] for name in readings.keys() & {"damage"}}
            actions = episode.actions.values if episode.actions else None
            aux = aux_of({"velocity_x": episode.telemetry["speed_mps"], **motion}, actions)
            yield partial(list, [replace(episode, frames=frames, aux=aux, setup=json.dumps(setup))])


def _frame(race: Race, car: str, along_m: float, offset_m: float, angle_rad: float, speed_mps: float) -> np.ndarray:
    for clear_m in np.arange(0, abs(offset_m) + CLEAR_M, CLEAR_M):
        start = Start(car, along_m, float(offset_m - np.sign(offset_m) * clear_m), abs(speed_mps), angle_rad=angle_rad)
        try:
            race.engine.place_cars([start], False, 0)
        except WorkerLostError:
            raise
        except DriveError:
            continue
        race.engine.advance(0)
        return race.engine.frame()
    raise DriveError(f"{car} does not fit on {race.track.name} at {along_m:.0f} m: import without --draw-frames")
