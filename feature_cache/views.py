"""What the ResNet is shown of a frame."""

import functools

import cv2
import numpy as np

from feature_cache.recipe import INPUT_SIZES
from torcs_sim.env import ROAD_CAMERA

BLUR_PIXELS = 1.5
# For the rows and then the columns: the horizon's middle, the sharp part's reach, and how much sharper it is.
HORIZON = (38, 13, 4.0), (100, 35, 1.8)


def resize(frame: np.ndarray, resolution: str) -> np.ndarray:
    if resolution in ("half", "full"):  # the same as below, and quicker
        return cv2.resize(frame, INPUT_SIZES[resolution][::-1], interpolation=cv2.INTER_AREA)
    rows, columns = mixing(resolution)
    shorter = (rows @ frame.reshape(len(frame), -1).astype(np.float32)).reshape(len(rows), -1, 3)
    return (np.tensordot(shorter, columns, (1, 1)).swapaxes(1, 2) + 0.5).astype(np.uint8, order="C")


@functools.cache
def mixing(resolution: str) -> tuple[np.ndarray, np.ndarray]:
    """For the rows and for the columns, each of the frame's pixels' share in each of the ResNet's."""
    axes = zip(ROAD_CAMERA.shape, INPUT_SIZES[resolution], HORIZON, strict=False)
    rows, columns = (_mixing(resolution, *axis) for axis in axes)
    return rows, columns


def _mixing(resolution: str, size: int, wanted: int, horizon: tuple[float, float, float]) -> np.ndarray:
    pixels, (middle, reach, gain) = np.arange(size), horizon
    density = 1 + (resolution == "horizon") * gain * np.exp(-(((pixels - middle) / reach) ** 2) / 2)
    edges = wanted * np.cumulative_sum(density, include_initial=True) / density.sum()
    shares = np.diff((edges - np.arange(wanted)[:, None]).clip(0, 1))
    if resolution == "soft":
        shares = shares @ np.exp(-(((pixels - pixels[:, None]) / BLUR_PIXELS) ** 2) / 2)
    return (shares / shares.sum(1, keepdims=True)).astype(np.float32)
