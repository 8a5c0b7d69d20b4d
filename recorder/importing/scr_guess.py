"""Telling apart the columns of an SCR log that has no headings, by how they move with one another."""

import itertools
from collections.abc import Iterable

import numpy as np

RAYS = 19
LAG_ROWS = 5
MIN_ROWS = 200
MAX_CONTROL = 1.5
MAX_OFF = 0.2  # between trackPos and what the outer range finders make of it
SURE, LIKELY = 0.8, 0.25  # correlations: of what geometry ties together, and of a control with its effect


def guess_columns(numbers: np.ndarray) -> dict[str, int]:
    """The column of each sensor and action that stands out, and of the first range finder. NaN stands for text."""
    columns = np.nan_to_num(numbers).T
    if len(numbers) < MIN_ROWS or (first := _range_finders(columns)) is None:
        return {}
    rays = columns[first : first + RAYS]
    seen = (rays > 0).all(0)
    steady = (seen[LAG_ROWS:] & seen[:-LAG_ROWS])[::LAG_ROWS]
    free = {
        index: each for index, each in enumerate(columns) if not first <= index < first + RAYS and np.ptp(each[seen])
    }
    found = {"track": first}

    def changes(values: np.ndarray) -> np.ndarray:
        return np.diff(values[::LAG_ROWS])[steady]

    def levels(values: np.ndarray) -> np.ndarray:
        return values[LAG_ROWS // 2 :: LAG_ROWS][: len(steady)][steady]

    def claim(name: str, scores: Iterable[tuple[float, int]], least: float) -> np.ndarray | None:
        score, index = max(scores, default=(-1.0, 0))
        if score < least:
            return None
        found[name] = index
        return free.pop(index)

    left, right = rays[0, seen], rays[-1, seen]
    sides = (right - left) / (right + left)
    near = {i: each[seen] for i, each in free.items() if np.median(abs(each[seen] - sides)) < MAX_OFF}
    track_pos = claim("trackPos", ((_tie(each, sides), i) for i, each in near.items() if abs(each).max() < 1.1), SURE)
    if track_pos is None:
        return {}
    drift = changes(track_pos)
    angle = claim("angle", ((_tie(-levels(each), drift), i) for i, each in free.items()), SURE / 2)
    if angle is None:
        return {}
    for wheels in [range(i, i + 4) for i in free if _are_wheels([free.get(each) for each in range(i, i + 4)])][-1:]:
        found["wheelSpinVel"] = wheels[0]
        for index in wheels:
            del free[index]
    smooth = {
        i: each
        for i, each in free.items()
        if each.max() < 400 and np.mean(changes(each) < 0) > 0.02 < np.mean(changes(each) > 0)
    }
    speeds = {
        i: each for i, each in smooth.items() if np.quantile(each, 0.2) >= 0 and np.mean(changes(each) == 0) < 0.3
    }
    speed = claim("speedX", ((_tie(-levels(each * angle), drift), i) for i, each in speeds.items()), SURE / 2)
    if speed is None:
        return {}
    claim("curLapTime", ((np.mean(abs(np.diff(each) - 0.021) < 0.0015), i) for i, each in free.items()), 0.95)
    for name, wraps in ("distFromStart", True), ("distRaced", False):
        odometers = {i: each for i, each in free.items() if (np.diff(each).min() < -100 and each.min() >= 0) == wraps}
        claim(name, ((_tie(changes(each), levels(speed)), i) for i, each in odometers.items()), 0.95)

    # An edge ahead that bends left brings the rays on the right up short, and lets those on the left run on.
    bend = (np.log(rays[:9, seen] / rays[0, seen]) - np.log(rays[10:, seen] / rays[-1, seen])).mean(0)
    controls = {i: each.clip(-1, 1) for i, each in free.items() if _is_control(each)}
    swings = -changes(angle) / levels(speed).clip(speed.max() / 10)  # what the road's own bend leaves of a turn
    two_sided = {i: each for i, each in controls.items() if each.min() < 0 < each.max()}
    turns = sorted((max(_tie(each[seen], bend), _tie(levels(each), swings)), i) for i, each in two_sided.items())
    claim("steer", turns, LIKELY + max([0, *(score for score, _ in turns[:-1])]))
    pedals = {i: each for i, each in free.items() if 0 <= each.min() < min(each.max() / 2, 1) and each.max() < 20}
    pulls = [(_tie(levels(each), changes(speed)), i) for i, each in pedals.items()]
    claim("accel", pulls, LIKELY)
    drags = [(-pull, i) for pull, i in pulls if i in free and np.mean(free[i] == 0) > 0.5]
    claim("brake", drags, LIKELY if drags[1:] else 0)  # it may be touched too seldom to show more than its sign
    if "accel" in found and not drags and not columns[(beside := found["accel"] + 1) % len(columns)].any():
        found["brake"] = beside
    return found


def _range_finders(columns: np.ndarray) -> int | None:
    """They reach furthest in the middle, and the two outermost together span the road, wherever the car is on it."""
    spreads = []
    for first in range(len(columns) - RAYS + 1):
        rays = columns[first : first + RAYS]
        if (rays := rays[:, (rays > 0).all(0)]).shape[1] < columns.shape[1] / 3:
            continue
        typical = np.median(rays, 1)
        if typical[8:11].max() > 2 * max(typical[[0, -1]]) and typical.min() > typical[[0, -1]].min() / 1.2:
            low, span, high = np.quantile(rays[0] + rays[-1], [0.25, 0.5, 0.75])
            spreads.append(
                ((high - low) / span + abs(np.log(typical[1] * typical[-1] / typical[0] / typical[-2])) / 4, first)
            )
    spread, first = min(spreads, default=(1.0, 0))
    return first if spread < 0.3 else None


def _is_control(values: np.ndarray) -> bool:
    """A controller may ask for a little more than the server gives, or now and then for far more."""
    return bool(abs(values).max() <= MAX_CONTROL or np.quantile(abs(values), 0.9) <= 1)


def _are_wheels(four: list[np.ndarray | None]) -> bool:
    spins = [each for each in four if each is not None and np.median(each) > 0]
    return len(spins) == 4 and all(np.median(abs(a - b)) < np.median(a) / 5 for a, b in itertools.pairwise(spins))


def _tie(first: np.ndarray, second: np.ndarray) -> float:
    """A correlation that a restart or a crash does not spoil."""
    first, second = (_trimmed(each) for each in (first, second)) if len(first) > 2 else (first, second)
    return float(np.corrcoef(first, second)[0, 1]) if len(first) > 2 and np.ptp(first) and np.ptp(second) else 0.0


def _trimmed(values: np.ndarray) -> np.ndarray:
    low, high = np.quantile(values, [0.01, 0.99])
    return values.clip(low, high) if low < high else values
