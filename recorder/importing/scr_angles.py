"""Where an SCR log's range finders may have pointed, from how they meet the edges of straights."""

from collections.abc import Sequence

import numpy as np

from recorder.importing.scr_table import Columns, Table
from recorder.importing.scr_units import MIN_ROWS
from torcs_sim import sensors
from torcs_sim.errors import DriveError
from torcs_sim.locating import Poses
from torcs_sim.scr.messages import DEFAULT_ANGLES_DEG, SNAKEOIL_ANGLES_DEG
from torcs_sim.track import Track

Angles = tuple[float, ...]

RAYS = len(sensors.ANGLES_DEG)
USUAL_ANGLES_DEG: list[Angles] = [sensors.ANGLES_DEG, DEFAULT_ANGLES_DEG, SNAKEOIL_ANGLES_DEG]
TOLERANCE, PRECISION = 0.03, 0.008  # of a distance
STRAIGHT_RAD = 0.002  # how far the two edges may seem from parallel
MAX_ROWS, LOOKS = 1000, 100


def present_rays(columns: Columns) -> list[int]:
    return [index for index in range(RAYS) if f"track{index}" in columns]


def stated_angles_deg(table: Table) -> Angles | None:
    """All 19, whichever of them the log has."""
    present, told = present_rays(table.columns), table.angles_deg
    if len(told) == RAYS or not present:
        return tuple(told) if len(told) == RAYS else sensors.ANGLES_DEG
    if told and len(told) != len(present):
        raise DriveError(
            f"{table.path} has {len(present)} range finders, but --angles gives {len(told)}: give one for each"
        )
    return (
        tuple((dict(enumerate(sensors.ANGLES_DEG)) | dict(zip(present, told, strict=True))).values()) if told else None
    )


def usual_angles_deg(columns: Columns) -> tuple[list[Angles], bool]:
    """The sets that most clients use, the likeliest first; and whether the outer rays bear that one out."""
    present, rows = present_rays(columns), _some_rows(columns)
    sides = [[index for index in outer if index in present] for outer in (range(4), range(RAYS - 4, RAYS))]
    if not (sides := [side for side in sides if len(side) > 1]) or not len(columns[f"track{present[0]}"]):
        return USUAL_ANGLES_DEG, False
    logs = np.log(
        np.array([columns.get(f"track{index}", columns[f"track{present[0]}"])[rows] for index in range(RAYS)]).clip(
            0.01
        )
    )
    # Across the road, every ray of a side reaches equally far.
    across = logs + np.log(abs(np.sin(np.radians(USUAL_ANGLES_DEG))).clip(1e-9))[..., None]
    misfits = np.quantile(np.mean([across[:, side].std(1) for side in sides], 0), 0.2, 1)
    return [USUAL_ANGLES_DEG[index] for index in misfits.argsort()], misfits.min() < TOLERANCE


def road_width_m(columns: Columns, angles_deg: Angles) -> float | None:
    """As the outermost rays span it."""
    if len(present := present_rays(columns)) < 2:
        return None
    sines = np.sin(np.radians([angles_deg[present[0]], angles_deg[present[-1]]]))
    ranges_m = np.array([columns[f"track{index}"] for index in (present[0], present[-1])])
    spans_m = abs(sines) @ ranges_m[:, (ranges_m > 0).all(0)]
    return float(np.median(spans_m)) if len(spans_m) and sines.prod() < -0.4 else None


def measured_angles_deg(columns: Columns, width_m: float, usual: Sequence[float]) -> Angles | None:
    """A symmetrical fan, if straights show one that is not the usual one. Rays that they cannot show are as usual."""
    if len(present_rays(columns)) < RAYS or not {"trackPos", "angle"} <= columns.keys():
        return None
    rows = _some_rows(columns)
    offset_m, heading_rad = columns["trackPos"][rows] * width_m / 2, -columns["angle"][rows]
    fan_deg, is_unusual = [], False
    for index in range(RAYS // 2):
        left_m, right_m = (columns[f"track{each}"][rows] for each in (index, RAYS - 1 - index))
        met = (np.minimum(left_m, right_m) > 0.5) & (np.maximum(left_m, right_m) < 0.99 * sensors.RANGE_M)
        # These are sin(a + heading) and sin(a - heading), if the edges are straight.
        left, right = (width_m / 2 - offset_m[met]) / left_m[met], (width_m / 2 + offset_m[met]) / right_m[met]
        angles_rad = np.arcsin(((left + right) / 2 / np.cos(heading_rad[met])).clip(-1, 1))
        straight = abs((left - right) / 2 - np.cos(angles_rad) * np.sin(heading_rad[met])) < STRAIGHT_RAD
        fan_deg.append(abs(usual[index]))
        if straight.sum() >= max(MIN_ROWS, met.sum() / 10):
            angle_rad = float(np.median(angles_rad[straight]))
            if abs(np.sin(angle_rad) / np.sin(np.radians(fan_deg[-1])) - 1) > PRECISION:
                degrees = np.degrees(angle_rad)
                fan_deg[-1], is_unusual = 90 if degrees > 87 else round(degrees, 1 if degrees < 10 else None), True
    return (*(-float(each) for each in fan_deg), 0.0, *map(float, reversed(fan_deg))) if is_unusual else None


def aimed_angles_deg(readings: Columns, poses: Poses, track: Track, angles_deg: Angles) -> Angles:
    """With each ray that clearly pointed elsewhere turned to where the track gives its ranges from those poses."""
    fan_deg = np.unique(np.r_[-90:90.1:0.5, angles_deg])
    finders, on_road = (
        sensors.RangeFinders(track, fan_deg.tolist()),
        np.flatnonzero(abs(poses.offset_m) < track.width_m / 2),
    )
    if len(rows := on_road[:: 1 + len(on_road) // LOOKS]) < MIN_ROWS:
        return angles_deg
    points, yaws_rad = track.points(poses.along_m, poses.offset_m), poses.yaws_rad(track)
    expected_m = np.array(
        [finders.measure(points[row], yaws_rad[row], poses.along_m[row] % track.length_m) for row in rows]
    )
    aimed_deg = list(angles_deg)
    for index in present_rays(readings):
        ratios = readings[f"track{index}"][rows, None].clip(0.01) / expected_m.clip(0.01)
        errors = abs(np.log(ratios)).clip(max=0.3).mean(0)
        if errors[fan_deg.searchsorted(angles_deg[index])] > max(PRECISION, 2 * errors.min()):
            aimed_deg[index] = float(fan_deg[errors.argmin()])
    return tuple(aimed_deg)


def _some_rows(columns: Columns) -> slice:
    return slice(None, None, 1 + len(next(iter(columns.values()))) // MAX_ROWS)
