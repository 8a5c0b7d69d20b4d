"""What an SCR race is to be like."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from torcs_sim.engine.protocol import GRID_KEYS, Grid
from torcs_sim.errors import DriveError
from torcs_sim.install import find_torcs
from torcs_sim.race import MAX_CARS, require_traffic
from torcs_sim.tasks import DEFAULT_CAR, Lap


class Game(NamedTuple):
    """One of the two patched games that clients are written for."""

    port: int
    step_s: float
    countdown_s: float  # the part of it that clients see


CHAMPIONSHIP, GYM_TORCS = Game(3001, 0.02, 0.982), Game(3101, 0.2, 0.0)
GAMES = {"championship": CHAMPIONSHIP, "gym-torcs": GYM_TORCS}


@dataclass(frozen=True)
class Rules:
    track: str = Lap.default_track
    car: str = DEFAULT_CAR
    traffic: int = 0
    laps: int | None = None  # None for no end
    seats: tuple[int, ...] = (0,)  # each client's port, counted from the game's, in their order on the grid
    game: Game = CHAMPIONSHIP
    grid: Grid = Grid()  # noqa: RUF009
    real_time: bool = False
    fuel: bool = True
    noisy: bool = False
    vision: bool = False
    seed: int = 0

    def require_possible(self) -> None:
        find_torcs().require_place(self.track, self.car)
        require_traffic(self.traffic, MAX_CARS - len(self.seats))


def read_race_file(path: Path) -> dict[str, Any]:
    """The `Rules` that a TORCS race file sets. Each scr_server in it is a client, and other drivers become traffic."""
    try:
        root = ElementTree.parse(path).getroot()
        race = _value(root, "Races", "1", "name")
        drivers = root.findall("section[@name='Drivers']/section")
        seats = [int(float(_value(each, "idx") or 0)) for each in drivers if _value(each, "module") == "scr_server"]
        abreast, *gaps_m = (
            float(_value(root, race, "Starting Grid", key) or usual)
            for key, usual in zip(GRID_KEYS, Grid(), strict=False)
        )
        return {
            "track": _value(root, "Tracks", "1", "name") or Rules.track,
            "traffic": max(0, len(drivers) - max(1, len(seats))),
            "laps": int(float(_value(root, race, "laps") or 0)) or None,
            "seats": tuple(seats) or Rules.seats,
            "grid": Grid._make([max(1, int(abreast)), *gaps_m, False]),
        }
    except (OSError, ValueError, OverflowError, SyntaxError) as error:
        raise DriveError(f"the race file {path} cannot be read ({error}): correct it, or its path") from None


def _value(root: ElementTree.Element, *names: str) -> str:
    element = root.find("/".join(f"*[@name='{name}']" for name in names))
    return "" if element is None else element.get("val", "")
