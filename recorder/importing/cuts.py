"""Finding where a video does not show one step of driving after another."""

import itertools
import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

BLOCK = 4  # pixels each way, over which a codec's noise averages out
STILL_LEVELS, STILL_STEPS = 0.4, 3  # of 255. At speed, a step changes a picture by 0.7 to 16
FAR_ROWS, JOLT_ROWS = 80, 8  # below these, road markings flash past; and a bump moves the picture by so many
CUT_LEVELS, CUT_RATIOS = 2.0, (1.5, 2.5)  # to the greatest jump nearby, and to the next in case that is a cut too


class Shot(NamedTuple):
    time_s: float
    frame: np.ndarray
    broken_by: str | None = None  # why it does not follow from the one before


class _Change(NamedTuple):
    shot: Shot
    is_still: bool = False
    jump: float = 0


def with_breaks(shots: Iterable[Shot]) -> Iterator[Shot]:
    """Each is judged among the three before it and the three after."""
    padding = [None] * STILL_STEPS
    window = deque[_Change | None](padding, 2 * STILL_STEPS + 1)
    for change in itertools.chain(_changes(shots), padding):
        window.append(change)
        if len(window) == window.maxlen and (middle := window[STILL_STEPS]):
            yield middle.shot._replace(broken_by=_break(middle, list(window)) if window[STILL_STEPS - 1] else None)


def _changes(shots: Iterable[Shot]) -> Iterator[_Change]:
    before = None
    for shot in shots:
        small = cv2.blur(shot.frame.astype(np.float32), (BLOCK, BLOCK))[:, ::BLOCK]
        if before is None:
            yield _Change(shot)
        else:
            yield _Change(shot, bool(abs(small - before).mean() < STILL_LEVELS), _jump(before, small))
        before = small


def _jump(before: np.ndarray, after: np.ndarray) -> float:
    """How far the scenery differs, allowing for a bump and for a change in brightness."""
    far = before[JOLT_ROWS:FAR_ROWS:BLOCK]
    differences = (far - after[top::BLOCK][: len(far)] for top in range(2 * JOLT_ROWS + 1))
    return float(min(abs(each - each.mean()).mean() for each in differences))


def _break(middle: _Change, window: Sequence[_Change | None]) -> str | None:
    """The steps into and out of a freeze go with it, since they may show a menu or make up for lost time."""
    still = [bool(each and each.is_still) for each in window]
    if any(all(still[first : first + STILL_STEPS]) for first in range(len(window) - STILL_STEPS + 1)):
        return "the picture stands still"
    around = [each.jump for each in window if each and each is not middle and each.jump and not each.is_still]
    limits = [ratio * jump for ratio, jump in zip(CUT_RATIOS, sorted(around, reverse=True), strict=False)]
    return "a cut" if middle.jump > max(CUT_LEVELS, min(limits, default=math.inf)) else None
