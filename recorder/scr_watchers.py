"""Videos and demonstrations of the races that serve-scr runs. Each is made from a replay, beside the race."""

import contextlib
import itertools
import json
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from recorder.console import count, say
from recorder.files import locked, require_new, write_locked
from recorder.folder import DemoFolder, TaskKind
from recorder.loop import Drive
from recorder.mp4 import Mp4
from torcs_sim.engine.protocol import Camera
from torcs_sim.env import (
    MAX_STEPS,
    PAST_ACTION_UNITS,
    ROAD_CAMERA,
    STUCK_M,
    STUCK_STEPS,
    TABLE_UNITS,
    Layout,
    aux_of,
    telemetry_of,
)
from torcs_sim.race import STEP_S, Race
from torcs_sim.scr.heat import MOMENT_S, Heat
from torcs_sim.scr.rules import Rules

MOMENTS_PER_STEP, MOMENTS_PER_FRAME = round(STEP_S / MOMENT_S), 2
FRAMES_PER_S = round(1 / MOMENT_S / MOMENTS_PER_FRAME)
SHOT_S = 10  # for which the camera stays behind one car


class Follower:
    """Shows a watcher one race after another, in a thread and a game of its own. `close` waits for it to catch up."""

    def __init__(self, watcher: Videos | Demonstrations) -> None:
        self._watcher, self._thread = watcher, ThreadPoolExecutor(1)
        self._mirror = Race(Rules.track, watcher.camera)
        self._jobs: list[Future[None]] = []

    def follow(self, heat: Heat, ports: Sequence[int]) -> None:
        """If it failed at an earlier race, this raises that error."""
        while self._jobs and self._jobs[0].done():
            self._jobs[0].result()
            del self._jobs[0]
        self._jobs.append(job := self._thread.submit(self._watcher.watch, heat.replay(self._mirror), ports))
        job.add_done_callback(self._report)

    def close(self) -> None:
        with contextlib.closing(self._mirror):
            if not all(job.done() for job in self._jobs):
                say(f"Finishing {self._watcher.path}")
            self._thread.shutdown()
            for job in self._jobs:
                job.result()

    def _report(self, job: Future[None]) -> None:
        if error := job.exception():
            say(f"This race is no longer being written to {self._watcher.path}: {error}")


class Videos:
    """A file for each race, from behind each client's car in turn."""

    camera = Camera(512, 384, chase=True)

    def __init__(self, path: Path) -> None:
        require_new(path, ".mp4")
        self.path = path

    def watch(self, moments: Iterator[Heat], ports: Sequence[int]) -> None:
        from recorder.viewing.hud import Hud, as_surface  # only a video needs pygame

        video, hud = Mp4(self.camera.width, self.camera.height, FRAMES_PER_S), Hud()
        for frame, heat in enumerate(itertools.islice(moments, 0, None, MOMENTS_PER_FRAME)):
            car = (-1 - frame // (SHOT_S * FRAMES_PER_S)) % len(ports)  # the back of the grid sees the whole field
            hud.status = [f"{heat.race.time_s:.1f} s"]
            for place, each in enumerate(heat.standings(), 1):
                finish_s, lap = heat.entrants[each].finish_s, heat.entrants[each].laps + 1
                progress = f"{finish_s:.2f} s" if finish_s else f"lap {lap}"
                hud.status.append(f"{place}. port {ports[each]}, {progress}{'  <' * (each == car)}")
            hud.action = np.array(heat.commands[car][:3] if heat.commands else (0, 0, 0))
            picture, view = heat.race.picture(car), heat.entrants[car].view
            hud.draw(as_surface(picture), view, view.cars[0].speed_mps)  # the surface shares the picture's memory
            video.add(picture)
        with locked(self.path.parent):
            later = (self.path.with_stem(f"{self.path.stem}-{number}") for number in itertools.count(2))
            path = next(each for each in itertools.chain([self.path], later) if not each.exists())
            write_locked(path, video.finish())
        say(f"Wrote {path}")


class Demonstrations:
    """An episode for each lap of each client. Several clients get a folder each, named by the port."""

    camera = ROAD_CAMERA

    def __init__(self, path: Path, rules: Rules) -> None:
        self.path, self._task = path, TaskKind("lap", STEP_S, rules.track, rules.car)
        for folder in path, *filter(Path.is_dir, path.glob("[0-9]*")):
            DemoFolder(folder).prepare(self._task)

    def watch(self, moments: Iterator[Heat], ports: Sequence[int]) -> None:
        folders = [DemoFolder(self.path / str(port) if len(ports) > 1 else self.path) for port in ports]
        if not (heat := next((each for each in moments if each.race.ticks >= 0), None)):
            return
        logs = [LapLog(heat, car, f"scr:{port}", folders[car]) for car, port in enumerate(ports)]
        for _ in moments:
            for log in logs:
                log.add_moment()
        for log in logs:
            log.save()
            say(f"Wrote {count(log.saved, 'episode')} to {log.folder.path}")


class LapLog:
    """One client's driving, in steps of 0.1 s that each have the mean of its actions."""

    def __init__(self, heat: Heat, car: int, driver: str, folder: DemoFolder) -> None:
        self._heat, self._car, self._entrant, self._driver = heat, car, heat.entrants[car], driver
        self.folder, self.saved, self._lap = folder, 0, 0
        self._held: list[Sequence[float]] = []  # in this step
        self._past_actions = (0.0,) * len(PAST_ACTION_UNITS)
        self._begin(self._observe())

    def add_moment(self) -> None:
        self._held.append(self._heat.commands[self._car][:3])
        if len(self._held) < MOMENTS_PER_STEP:
            return
        action, self._held = np.mean(self._held, 0).astype(np.float32), []
        self._past_actions = (*action.tolist(), *self._past_actions[:3])
        drive, seen = self._drive, self._observe()
        drive.actions.append(action)
        drive.observations.append(seen)
        drive.infos.append(self._telemetry())
        if self._is_at_line:
            self.save()
            self._begin(seen)
        elif len(drive.actions) >= STUCK_STEPS and self._gained_m(STUCK_STEPS) < STUCK_M:
            self.save(stuck=True)
            self._begin(seen, is_from_line=False)
        elif len(drive.actions) == MAX_STEPS:
            self.save()
            self._begin(seen, is_from_line=False)

    def save(self, stuck: bool = False) -> None:
        """Standing or reversing is no demonstration, nor are a few moments."""
        drive = self._drive
        if len(drive.actions) >= STUCK_STEPS and self._gained_m(len(drive.actions)) >= STUCK_M:
            outcome = "stuck" if stuck else "finished" if self._is_from_line and self._is_at_line else "stopped"
            drive.infos[-1]["outcome"], drive.terminated = outcome, stuck
            self.folder.add(drive.to_episode("lap", self._driver))
            self.saved += 1

    @property
    def _is_at_line(self) -> bool:
        return self._entrant.past_line_m >= (self._lap + 1) * self._heat.race.track.length_m

    def _begin(self, seen: dict[str, np.ndarray], is_from_line: bool = True) -> None:
        rules, entrant = self._heat.rules, self._entrant
        self._lap = max(self._lap, int(entrant.past_line_m // entrant.view.track.length_m))
        self._start_m, self._is_from_line = entrant.view.covered_m[0], is_from_line or entrant.past_line_m < 0
        place = {"simulator": "torcs", "track": rules.track, "car": rules.car, "traffic": rules.traffic}
        setup = json.dumps({"source": "serve-scr", **place})  # without starts, since mean actions do not replay
        layout = Layout(STEP_S, TABLE_UNITS, entrant.angles_deg)
        self._drive = Drive(layout, [seen], [{**self._telemetry(), "setup": setup}])

    def _gained_m(self, steps: int) -> float:
        return self._drive.infos[-1]["distance_m"] - self._drive.infos[-1 - steps]["distance_m"]

    def _observe(self) -> dict[str, np.ndarray]:
        aux = aux_of(self._entrant.view.cars[0], self._past_actions)
        return {"aux": aux, "sensors": self._entrant.sensors.read(), "frame": self._heat.race.picture(self._car)}

    def _telemetry(self) -> dict[str, Any]:
        view = self._entrant.view
        return telemetry_of(view.cars[0], view.covered_m[0] - self._start_m)
