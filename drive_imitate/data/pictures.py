"""What is taken from frames besides their features."""

import itertools

import cv2
import numpy as np

from drive_imitate.data.trajectory import PICTURE_SHAPE

GRID = 13, 7  # columns and rows
BLUR_PIXELS = 1.0  # the game's small frames flicker where a video's are smooth


def motion_of(frames: np.ndarray | None) -> np.ndarray:
    """The optical flow back from each frame to the one before, in pixels: (T, rows, columns, 2).

    It shows steering and speed in any scenery, where a change of features does not.
    """
    assert frames is not None
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    greys = (cv2.GaussianBlur(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), (0, 0), BLUR_PIXELS) for frame in frames)
    flows = (flow.calc(later, earlier, None) for earlier, later in itertools.pairwise(greys))  # type: ignore[call-overload]
    return np.array([cv2.resize(each, GRID, interpolation=cv2.INTER_AREA) for each in flows])


def small_pictures(frames: np.ndarray | None) -> np.ndarray:
    """What the paper's critic and posterior see of frames."""
    assert frames is not None
    return np.stack([cv2.resize(frame, PICTURE_SHAPE[:2], interpolation=cv2.INTER_AREA) for frame in frames])
