"""A way of driving in plain, measured words."""

from collections.abc import Mapping, Sequence

import numpy as np

from torcs_sim.circles import fitted_radius_m

Telemetry = Mapping[str, np.ndarray]


def line_m(paths: Sequence[Telemetry]) -> float:
    """Left of the middle, in the second half of an episode."""
    return float(np.mean([np.array_split(path["offset_m"], 2)[1].mean() for path in paths]))


def radius_m(paths: Sequence[Telemetry]) -> float:
    return float(np.mean([fitted_radius_m(path["x_m"], path["y_m"]) for path in paths]))


def describe_paths(paths: Sequence[Telemetry], mode: str) -> str:
    """Such as "keeps 2.1 m left of the middle, 74 km/h". It says only what every path has the numbers for."""
    known = set.intersection(*map(set, paths)) if paths else set()
    if mode == "circles" and known >= {"x_m", "y_m"}:
        turning = np.mean([_turning(path["x_m"] + 1j * path["y_m"]) for path in paths])
        return f"circles {'anticlockwise' if turning > 0 else 'clockwise'} with a radius of {radius_m(paths):.2f} m"
    phrases = []
    if "offset_m" in known and mode == "pass":
        widest_m = np.mean([max(path["offset_m"], key=abs) for path in paths])
        phrases.append(f"swings out to {_side(widest_m)}")
    elif "offset_m" in known:
        phrases.append(f"keeps {_side(line_m(paths))}")
    if "speed_mps" in known:
        phrases.append(f"{3.6 * np.mean([path['speed_mps'].mean() for path in paths]):.0f} km/h")
    return ", ".join(phrases)


def _side(offset_m: float) -> str:
    return f"{abs(offset_m):.1f} m {'left' if offset_m > 0 else 'right'} of the middle"


def _turning(points: np.ndarray) -> float:
    strides = np.diff(points)
    return (strides[1:] * strides[:-1].conj()).imag.sum()
