"""Following a line at a speed: the controller under the traffic and the scripted driver."""

import math
from collections.abc import Iterable

from torcs_sim.engine.protocol import CarSpec, CarState
from torcs_sim.track import Track

WHEELBASE_M = 2.6
CAR_LENGTH_M = 4.8
LANE_WIDTH_M = 2.6


def steer_to_line(
    track: Track,
    car: CarState,
    spec: CarSpec,
    line_m: float,
    preview_s: float = 0.7,
    lead_s: float = 0.1,
    understeer: float = 0.0,
    slide_share: float = 1.0,
) -> float:
    """Turn with the road, and aim for the point `preview_s` ahead that is `line_m` left of the middle.

    It turns for the bend `lead_s` ahead, and by `understeer` more for each (m/s)², as a car near its limit needs.
    Its course is where its nose points, and `slide_share` of the angle at which it slides.
    """
    ahead_m = 4 + preview_s * max(car.speed_mps, 0)
    course_rad = car.angle_rad + slide_share * math.atan2(car.left_mps, max(car.speed_mps, 5))
    bend = track.curvature_per_m(car.along_m + lead_s * car.speed_mps) * (1 + understeer * car.speed_mps**2)
    correction = 2 * (math.atan2(line_m - car.offset_m, ahead_m) - course_rad) / ahead_m
    return max(-1.0, min(1.0, WHEELBASE_M * (bend + correction) / spec.steer_lock_rad))


def pedals_for(car: CarState, target_mps: float) -> tuple[float, float]:
    """The accelerator and the brake. The cars have no traction control, so slow ones get less throttle."""
    push = 0.2 + 0.12 * (target_mps - car.speed_mps)
    if target_mps < 0.5:
        return 0.0, 0.5
    return max(0.0, min(push, 0.3 + car.speed_mps / 60, 1.0)), max(0.0, min(-0.7 * push, 0.5))


def following_speed_mps(
    track: Track, car: CarState, others: Iterable[CarState], lane_m: float = LANE_WIDTH_M, room_m: float = 3.0
) -> float:
    """The most at which `car` can still stay `room_m` behind whatever is ahead of it in its lane."""
    speed_mps = math.inf
    for other in others:
        gap_m = track.gap_m(car.along_m, other.along_m)
        if gap_m > 0 and abs(other.offset_m - car.offset_m) < lane_m:
            speed_mps = min(speed_mps, other.speed_mps + 0.6 * (gap_m - CAR_LENGTH_M - room_m))
    return speed_mps
