"""The racing line: wide on the way into a bend, and on its inside at the apex."""

import math

import numpy as np

from torcs_sim.track import Track

REACH_M = 45.0  # about how far before and after a bend the line moves for it
SHORTCUT_M = 90.0  # the lower, the more it prefers a short line to a straight one
SWING_M = 5.0  # a line that would stray so far on an endless width uses three quarters of the room that there is


def racing_line(track: Track) -> np.ndarray:
    """For each whole metre of the lap, from -1 (as far right as there is room) to 1 (as far left).

    An offset n bends the path by n'' and shortens it by curvature × n. So the line that is least in squared curvature,
    length and squared offset solves a linear equation, which on a closed track is a filter of the curvature.
    """
    curvature_per_m = track.turn_rad(1)
    squares = (math.tau * np.fft.rfftfreq(len(curvature_per_m))) ** 2  # of the wavenumbers
    gain_m2 = (squares + SHORTCUT_M**-2) / (squares**2 + squares * SHORTCUT_M**-2 + REACH_M**-4)
    return np.tanh(np.fft.irfft(gain_m2 * np.fft.rfft(curvature_per_m), len(curvature_per_m)) / SWING_M)
