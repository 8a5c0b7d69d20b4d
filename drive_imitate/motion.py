"""How the picture moves, which shows steering and speed in any scenery, and alike in a video and the game."""

import itertools

import cv2
import numpy as np

GRID = 13, 7  # columns and rows
BLUR_PIXELS = 1.0  # the game's small frames flicker where a video's are smooth


def motion_of(frames: np.ndarray | None) -> np.ndarray:
    """The optical flow back from each frame to the one before, in pixels: (T, rows, columns, 2)."""
    assert frames is not None
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    greys = (cv2.GaussianBlur(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), (0, 0), BLUR_PIXELS) for frame in frames)
    flows = (flow.calc(later, earlier, None) for earlier, later in itertools.pairwise(greys))  # type: ignore[call-overload]
    return np.array([cv2.resize(each, GRID, interpolation=cv2.INTER_AREA) for each in flows])
