"""One race from the grid, as its SCR clients see it."""

import copy
import math
from collections.abc import Iterator, Sequence
from queue import SimpleQueue

import numpy as np
from numpy.typing import ArrayLike

from torcs_sim.engine.protocol import TICK_S, Camera, Command, Start
from torcs_sim.race import Race, Setup, Viewpoint
from torcs_sim.scr import messages
from torcs_sim.scr.messages import NO_FOCUS, Action
from torcs_sim.scr.rules import CHAMPIONSHIP, GYM_TORCS, Rules
from torcs_sim.sensors import ANGLES_DEG, RangeFinders, Sensors
from torcs_sim.tasks import Lap

FOCUS_FAN_DEG, FOCUS_EVERY_S = (-2, -1, 0, 1, 2), 1.0
NOISE = {"track": 0.1, "opponents": 0.02, "focus": 0.01}  # standard deviations, as shares of a reading
VISION = Camera(64, 64, fast=True)
MOMENT_S = CHAMPIONSHIP.step_s  # of a replay


class Entrant:
    """A client's car."""

    def __init__(self, view: Viewpoint, start_m: float, angles_deg: Sequence[float]) -> None:
        self.view, self._start_m, self.angles_deg = view, start_m, angles_deg
        self.sensors, self._focus = Sensors(view, angles_deg), RangeFinders(view.track, FOCUS_FAN_DEG)
        self.sensors.restart(from_grid=True)
        self.action, self._focus_due_s = Action(gear=0, focus=NO_FOCUS), 0.0
        self.laps = 0  # whole ones
        self.finish_s: float | None = None

    @property
    def past_line_m(self) -> float:
        return self._start_m + self.view.covered_m[0]

    def read_focus(self, on_road: bool) -> list[float]:
        car, time_s = self.view.cars[0], self.view.time_s
        if not on_road or self.action.focus == NO_FOCUS or time_s < self._focus_due_s:
            return [-1] * len(FOCUS_FAN_DEG)
        self._focus_due_s = time_s + FOCUS_EVERY_S
        heading_rad = car.yaw_rad - math.radians(self.action.focus)
        return self._focus.measure(complex(car.x_m, car.y_m), heading_rad, car.along_m).tolist()


class Heat:
    """`angles_deg` has a row for each client.

    As in the game, once the winner has finished, the others do when they next cross the line; and it is over when all
    have, or one has driven a further lap.
    """

    def __init__(self, race: Race, rules: Rules, angles_deg: ArrayLike, rng: np.random.Generator) -> None:
        self.race, self.rules, self._first_rng, self._rng = race, rules, copy.deepcopy(rng), rng
        race.load(rules.track)
        fans, length_m = np.reshape(angles_deg, (-1, len(ANGLES_DEG))).tolist(), race.track.length_m
        grid = rules.grid._replace(abreast=1, is_fixed=True) if rules.game == GYM_TORCS else rules.grid
        places_m = race.engine.line_up(len(fans), grid)
        starts = [Start(rules.car, along_m % length_m, offset_m, 0) for along_m, offset_m in places_m]
        _, *traffic = Lap(race.track).with_traffic(rng, starts[:1], rules.traffic)
        early_ticks = round(rules.game.countdown_s / TICK_S)
        setup = Setup(rules.track, [*starts, *traffic])
        race.start(setup, 0, rules.fuel, grid_laps=(rules.laps or 1) if early_ticks else 0, early_ticks=early_ticks)
        starts_m = [along_m for along_m, _ in places_m]
        starts_m += [starts_m[0] + (each.along_m - starts_m[0]) % length_m for each in traffic]
        self.entrants = [Entrant(Viewpoint(race, car, starts_m), starts_m[car], fan) for car, fan in enumerate(fans)]
        self.commands: list[Command] = []  # the last
        self.over = False
        self._tapes: list[SimpleQueue[list[Command] | None]] = []

    def advance(self) -> None:
        """One step under each entrant's `action`."""
        commands = self.race.commands((0, 0, 0))
        for car, entrant in enumerate(self.entrants):
            steer, accelerate, brake, clutch, gear = entrant.action[:5]
            commands[car] = Command(steer, accelerate, brake, clutch, int(gear))
        for tape in self._tapes:
            tape.put(commands)
        self._run(commands, self.rules.game.step_s)

    def state(self, car: int) -> bytes:
        entrant, rules = self.entrants[car], self.rules
        groups = messages.to_groups(entrant.sensors.read())
        groups["focus"] = entrant.read_focus(on_road=abs(groups["trackPos"][0]) <= 1)
        for name, spread in NOISE.items() if rules.noisy else ():
            groups[name] = [each if each < 0 else each * self._rng.normal(1, spread) for each in groups[name]]
        if rules.game == GYM_TORCS:
            groups["totalDistFromStart"] = [entrant.past_line_m]
            groups["lap"] = [max(0, 1 + entrant.past_line_m // self.race.track.length_m)]
        in_order = {name: groups[name] for name in sorted(groups, key=lambda name: (name == "focus", name))}
        return messages.compose(in_order, self.race.picture(car) if rules.vision else None)

    def standings(self) -> list[int]:
        """The entrants' cars, the leader's first."""

        def place(car: int) -> tuple[float, ...]:
            entrant = self.entrants[car]
            return -entrant.laps, entrant.finish_s or math.inf, -entrant.past_line_m

        return sorted(range(len(self.entrants)), key=place)

    def replay(self, mirror: Race) -> Iterator[Heat]:
        """The same race in a second game, at the start and then every `MOMENT_S`, until this one's `close`.

        Call it before the first step. Another thread can then follow at its own pace, and never holds the race up.
        """
        self._tapes.append(tape := SimpleQueue[list[Command] | None]())

        def moments() -> Iterator[Heat]:
            angles_deg = [entrant.angles_deg for entrant in self.entrants]
            yield (again := Heat(mirror, self.rules, angles_deg, copy.deepcopy(self._first_rng)))
            while commands := tape.get():
                for moment in range(round(self.rules.game.step_s / MOMENT_S)):
                    again._run([] if moment else commands, MOMENT_S)  # only once, since a gear change alters them
                    yield again

        return moments()

    def close(self) -> None:
        for tape in self._tapes:
            tape.put(None)

    def _run(self, commands: list[Command], duration_s: float) -> None:
        self.commands = commands or self.commands
        self.race.run(commands, round(duration_s / TICK_S), scale=0)
        for entrant in self.entrants:
            entrant.view.look()
            if (past_m := entrant.past_line_m - (entrant.laps + 1) * self.race.track.length_m) >= 0:
                self._end_lap(entrant, self.race.time_s - past_m / max(entrant.view.cars[0].speed_mps, 1))
        self.over |= self.race.has_frozen or all(entrant.finish_s for entrant in self.entrants)

    def _end_lap(self, entrant: Entrant, time_s: float) -> None:
        if entrant.finish_s:
            self.over = True
            return
        entrant.laps += 1
        if entrant.laps == self.rules.laps or any(each.finish_s for each in self.entrants):
            entrant.finish_s = time_s
