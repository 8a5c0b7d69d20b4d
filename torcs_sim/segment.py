"""What a track is made of. The engine's process needs it too, and so it does without NumPy."""

from typing import NamedTuple


class Segment(NamedTuple):
    """A straight or an arc of the track's middle line, described at its beginning."""

    start_m: float
    length_m: float
    curvature_per_m: float  # positive to the left
    x_m: float
    y_m: float
    heading_rad: float
    friction: float
