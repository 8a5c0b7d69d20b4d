"""Where a policy drives, and what it sees there."""

from dataclasses import dataclass

import numpy as np

from feature_cache.encoder import Encoder
from torcs_sim import sensors
from torcs_sim.env import AUX_UNITS, Observation, TorcsEnv

# Clocks and odometers would let a policy replay one drive by rote, and the automatic gear would pass for a style.
UNUSED_SENSORS = ("curLapTime", "lastLapTime", "distFromStart", "distRaced", "fuel", "racePos", "gear", "rpm")
VECTOR_COLUMNS = {
    "camera": tuple(AUX_UNITS),
    "sensors": tuple(name for name in sensors.UNITS if name not in UNUSED_SENSORS),
}
NO_FEATURES = np.zeros((0, 0, 0), np.float16)


@dataclass(frozen=True)
class Scenario:
    mode: str
    track: str
    car: str
    traffic: int
    steps: int
    observe: str  # camera or sensors
    columns: tuple[str, ...]  # of aux or of the sensors, which make up the policy's vector

    def __str__(self) -> str:
        return f"{self.mode} on {self.track} in {self.car}, for {self.steps} steps, by the {self.observe}"

    def make_env(self, observe: str | None = None) -> TorcsEnv:
        return TorcsEnv(self.mode, self.track, self.car, self.traffic, self.steps, observe or self.observe)


class Eyes:
    """Turns an observation into the policy's feature map and vector."""

    def __init__(self, scenario: Scenario, encoder: Encoder | None) -> None:
        self._encoder = encoder
        self._table, units = ("aux", AUX_UNITS) if scenario.observe == "camera" else ("sensors", sensors.UNITS)
        self._columns = np.array([list(units).index(name) for name in scenario.columns])

    def __call__(self, observation: Observation) -> tuple[np.ndarray, np.ndarray]:
        features = self._encoder(observation["frame"]) if self._encoder else NO_FEATURES
        return features, observation[self._table][self._columns]
