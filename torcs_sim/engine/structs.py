"""The parts of TORCS 1.3.7's C structures that we use, at their 64-bit offsets.

The originals are in the game's car.h, track.h, raceman.h, robot.h, tgf.h, grscreen.h and simuv2/carstruct.h.
"""

import ctypes
from ctypes import CFUNCTYPE, c_byte, c_char, c_double, c_float, c_int, c_void_p
from typing import Any

RIGHT_BEND, LEFT_BEND = 1, 2
RACE_RUNNING, RACE_COUNTDOWN = 1, 16
SLOTS = 10  # drivers in a robot's module
SEMI_PRO = 2
HIT_BARRIER_OR_CAR = 0x02 | 0x04


def structure(name: str, size: int, **fields: tuple[int, Any]) -> Any:
    """A C structure of `size` bytes in which only the given (offset, type) fields have names."""
    members: list[tuple[str, Any]] = []
    filled = 0
    for field, (offset, kind) in fields.items():
        members += [(f"_gap_{filled}", c_byte * (offset - filled)), (field, kind)]
        filled = offset + ctypes.sizeof(kind)
    members.append(("_tail", c_byte * (size - filled)))
    return type(name, (ctypes.Structure,), {"_fields_": members})


Surface = structure("tTrackSurface", 40, friction=(16, c_float))
TrackSegment = structure(
    "tTrackSeg",
    264,
    kind=(12, c_int),
    length=(24, c_float),
    from_start=(40, c_float),
    radius=(44, c_float),
    left_corner=(72, c_float * 3),
    right_corner=(84, c_float * 3),
    heading=(120, c_float),
    surface=(200, ctypes.POINTER(Surface)),
    next=(232, c_void_p),
)
Track = structure(
    "tTrack", 248, segment_count=(48, c_int), length=(56, c_float), width=(60, c_float), last_segment=(144, c_void_p)
)
TrackPosition = structure(
    "tTrkLocPos", 32, segment=(0, c_void_p), to_start=(12, c_float), to_right=(16, c_float), to_middle=(20, c_float)
)
Wheel = structure("tWheelState", 88, spin=(24, c_float))
Controls = structure(
    "tCarCtrl",
    20,
    steer=(0, c_float),
    accelerate=(4, c_float),
    brake=(8, c_float),
    clutch=(12, c_float),
    gear=(16, c_int),
)
Car = structure(
    "tCarElt",
    2672,
    index=(0, c_int),
    model=(68, c_char * 32),
    skill=(144, c_int),
    steer_lock=(200, c_float),
    wheel_radius=(272, c_float),
    position=(328, c_float * 3),
    roll=(340, c_float),
    pitch=(344, c_float),
    yaw=(348, c_float),
    velocity=(352, c_float * 3),
    on_track=(544, TrackPosition),
    state=(576, c_int),
    laps=(736, c_int),
    laps_left=(744, c_int),
    rank=(748, c_int),
    raced=(784, c_float),
    from_start=(788, c_float),
    driver_params=(840, c_void_p),
    params=(848, c_void_p),
    slot=(856, c_int),
    module=(860, c_char * 32),
    wheels=(896, Wheel * 4),
    gear=(1344, c_int),
    fuel=(1348, c_float),
    engine_speed=(1352, c_float),
    red_line=(1356, c_float),
    max_torque=(1372, c_float),
    gear_ratios=(1380, c_float * 10),
    gear_count=(1420, c_int),
    gear_offset=(1424, c_int),
    collisions=(1460, c_int),
    damage=(1496, c_int),
    controls=(1536, Controls),
)
Situation = structure(
    "tSituation",
    64,
    car_count=(0, c_int),
    laps=(4, c_int),
    state=(8, c_int),
    dt=(32, c_double),
    time=(40, c_double),
    cars=(56, c_void_p),
)
ModuleInfo = structure("tModInfo", 40, init=(16, CFUNCTYPE(c_int, c_int, c_void_p)), slot=(28, c_int))
Robot = structure(
    "tRobotItf",
    56,
    new_track=(0, CFUNCTYPE(None, c_int, *[c_void_p] * 4)),
    new_race=(8, CFUNCTYPE(None, c_int, c_void_p, c_void_p)),
    drive=(24, CFUNCTYPE(None, c_int, c_void_p, c_void_p)),
    shutdown=(40, CFUNCTYPE(None, c_int)),
    slot=(48, c_int),
)
RaceInfo = structure("tRmInfo", 400, track=(16, c_void_p))
Screen = structure("cGrScreen", 280, car=(8, c_void_p), width=(252, c_int), height=(256, c_int))
PhysicsWheel = structure("tWheel", 384, spin=(156, c_float), previous_spin=(160, c_float))
PhysicsCar = structure("tCar", 3472, controls=(0, c_void_p), wheels=(392, PhysicsWheel * 4))
