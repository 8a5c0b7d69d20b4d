"""What one car can do on one track: the limits within which a script laps it."""

import math

import numpy as np

from torcs_sim.engine.protocol import CarSpec, CarState
from torcs_sim.keyboard import CRAWL_MPS, CRAWL_THROTTLE
from torcs_sim.track import GRAVITY_MPS2, Track

CORNERING_SHARE, BRAKING_SHARE, TRACTION_SHARE = 0.6, 0.45, 0.65  # of the grip
BRAKES_SHARE = 0.35  # of what the brakes can do: a key gives 0.6 of it, and the road may run downhill
MAX_BRAKE = 0.6
MAX_YAW_RADPS = 0.5  # in a hairpin or a chicane, steering runs out before grip does
STABLE_MPS = 8.2  # times √(mu × stiffness) of its tyres is the speed above which a car starts to weave
JOLT_M, SETTLING_S = 0.035, 1.0  # a change in ride height between steps, once the car has settled from its start
ROUGH_PACE, ROUGH_FOR_M = 0.7, 300.0  # bumps come together, and a wheel in the air has no grip
EASING = 0.012  # of its pace in a step: braking hard over a bump would lock the wheels

# The autopilot's gains suit a racing car on a wide road. Whatever has at least this much is not held back.
RACING_STIFFNESS, RACING_LIFT_PER_KG, RACING_BRAKES_MPS2, WIDE_ROAD_M = 20.0, 1e-3, 30.0, 15.0
RACING_LOCK_RAD = 0.37  # or less


class Handling:
    """Speeds, pedals and steering gains, from the car's tyres, downforce, power, brakes and steering lock."""

    def __init__(self, track: Track, spec: CarSpec) -> None:
        self._track, self._spec = track, spec
        firmness = min(1.0, spec.tyre_stiffness / RACING_STIFFNESS)
        downforce = min(1.0, spec.lift_per_kg / RACING_LIFT_PER_KG)
        room = min(1.0, track.width_m / WIDE_ROAD_M)  # in which to catch a slide, or land from a bump
        usable = math.sqrt(firmness * room) * (0.75 + 0.25 * downforce)
        self._grip_mps2 = usable * spec.tyre_mu * GRAVITY_MPS2 * _friction_by_metre(track)
        self._speeds_mps = self._speed_profile_mps()
        self._height_m, self._rough_until_m, self._pace = 0.0, -math.inf, 1.0
        self.slide_share = firmness * downforce  # a loose car is steered by its nose, which countersteers a slide
        self.steering_scale = min(1.0, RACING_LOCK_RAD / spec.steer_lock_rad)

    def speed_limit_mps(self, along_m: float) -> float:
        """The most at which the car can take this bend, and brake for the coming ones."""
        return self._speeds_mps[int(along_m % self._track.length_m)]

    def feel_road(self, car: CarState, time_s: float, covered_m: float) -> float:
        """The share of its pace to keep, which is less for a while after a jolt. Call it once a step."""
        if time_s > SETTLING_S and abs(car.height_m - self._height_m) > JOLT_M:
            self._rough_until_m = covered_m + ROUGH_FOR_M
        self._height_m = car.height_m
        self._pace = max(ROUGH_PACE, self._pace - EASING) if covered_m < self._rough_until_m else 1.0
        return self._pace

    def pedals(self, car: CarState, accelerate: float, brake: float) -> tuple[float, float]:
        """No more throttle than the tyres can put down in this gear, and a harder push on weak brakes."""
        spec = self._spec
        thrust_mps2 = spec.power_w_per_kg / spec.top_speeds_mps[spec.gear_for(car.speed_mps, car.gear) - 1]
        traction_mps2 = TRACTION_SHARE * self._grip_mps2[int(car.along_m % self._track.length_m)]
        if accelerate and car.speed_mps < CRAWL_MPS:
            accelerate = CRAWL_THROTTLE
        boost = max(1.0, RACING_BRAKES_MPS2 / spec.braking_mps2)
        return min(accelerate, traction_mps2 / thrust_mps2), min(boost * brake, MAX_BRAKE)

    def _speed_profile_mps(self) -> np.ndarray:
        spec, radii_m = self._spec, 1 / np.maximum(np.abs(self._track.turn_rad(8) / 8), 1e-9)
        squares = np.minimum(CORNERING_SHARE * self._grip_mps2 * radii_m, (MAX_YAW_RADPS * radii_m) ** 2)
        squares = np.minimum(squares, STABLE_MPS**2 * spec.tyre_mu * spec.tyre_stiffness)
        braking_mps2 = np.minimum(BRAKING_SHARE * self._grip_mps2, BRAKES_SHARE * spec.braking_mps2)
        # Twice round, to brake across the start line. Each metre of braking takes 2a off v².
        squares, shed = np.tile(squares, 2), np.tile(2 * braking_mps2, 2).cumsum()
        return np.sqrt(np.minimum.accumulate((squares + shed)[::-1])[::-1] - shed)[: len(radii_m)]


def _friction_by_metre(track: Track) -> np.ndarray:
    starts_m, frictions = np.array([(segment.start_m, segment.friction) for segment in track.segments]).T
    return frictions[starts_m.searchsorted(np.arange(math.ceil(track.length_m)), "right") - 1]
